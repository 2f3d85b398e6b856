"""A step of a thread in words."""

import numpy as np

from ascend_emu.debug.elements import number
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.threads.runs import Run, action_of, as_bytes
from ascend_emu.dtypes import FLOATS, DType


def dtype_at(scope: Scope, run: Run, index: int) -> DType:
    """Of an access. Integers take their sign from the variable that holds them."""
    dtype, place = run.dtype(index), run.place_of(run.span(index)[0])
    held = None if place is None or dtype in FLOATS else scope.holder(place)
    return held.view.dtype if held and held.view.dtype.itemsize == dtype.itemsize else dtype


def _place(scope: Scope, run: Run, word: int, dtype: DType) -> str:
    if (ref := run.ref_of(word)) is None:
        return "its own memory"
    extent, place = run.regions[ref], run.place_of(word) or 0
    if extent.start <= place < extent.start + extent.size:
        return scope.element_name(place, dtype)
    return f"{extent.label}[{(place - extent.start) // dtype.itemsize}], which is out of bounds"


def _shown(bits: int, is_junk: bool, dtype: DType) -> str:
    return "junk" if is_junk else number(np.frombuffer(as_bytes(bits, dtype.itemsize), dtype)[0])


def describe(scope: Scope, run: Run, step: int) -> tuple[str, str]:
    """Its action, if it has one, and the details of that."""
    each = run.instruction(index := int(run.indices[step]))
    action = action_of(each)
    if each.opcode in ("copy", "fill"):
        word, nbytes = run.span(index)
        return action, f" of {nbytes} bytes to {_place(scope, run, word, np.dtype(np.uint8))}"
    if each.opcode not in ("load", "store", "atomic"):
        return action, f", which gives {_shown(*run.result(index), run.dtype(index))}" if action and each.name else ""
    dtype = dtype_at(scope, run, index)
    place = _place(scope, run, run.span(index)[0], dtype)
    if each.opcode == "store":
        return action, f" of {_shown(*run.value(each.operands[0], index), dtype)} to {place}"
    if place.endswith("bounds"):
        return action, f" from {place}"
    return (
        action,
        f" {'from' if each.opcode == 'load' else 'on'} {place}, which holds {_shown(*run.result(index), dtype)}",
    )
