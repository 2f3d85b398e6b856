"""Scalar accesses within a vector function. They run on V among its loads and stores, and need LocalMemBar too.

The checker knows only loads and stores. So a barrier with a scalar side counts only beside such a scalar access.
"""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from ascend_emu.core import sync
from ascend_emu.core.dma import scalar
from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.scalar_unit import ScalarUnit
from ascend_emu.dtypes import DType
from ascend_emu.isa import control
from ascend_emu.isa.enums import Pipe
from ascend_emu.isa.instruction import Unit
from ascend_emu.isa.mode import Mode

LOAD, STORE = 0, 1
Order = tuple[int, int]  # the kinds of the earlier access and of the later


@dataclass
class _Call:
    made: frozenset[int] = frozenset()  # the kinds of its scalar accesses so far
    promised: frozenset[Order] = frozenset()  # by barriers, to the next scalar access of the later kind


_calls: WeakKeyDictionary[Any, _Call] = WeakKeyDictionary()


def fence_op(mode: Mode, orders: frozenset[Order]) -> Op:
    bits = sum(1 << 2 * earlier + later for earlier, later in orders)
    return Op(control.LOCAL_MEM_BAR, sync.fence, options={sync.ORDERS: bits & ~1})  # loads keep their order anyway


def from_scalars(core: ScalarUnit, orders: frozenset[Order]) -> frozenset[Order]:
    """Those that a barrier after scalar accesses has to set."""
    return frozenset(each for each in orders if each[0] in _calls.get(core.scope, _Call()).made)


def to_scalars(core: ScalarUnit, orders: frozenset[Order]) -> None:
    if core.call_site:  # a trace holds no scalar access
        _calls.setdefault(core.scope, _Call()).promised |= orders


def _access_op(mode: Mode, kind: int, dtype: DType) -> Op:
    instruction, handler = (control.SET_VALUE, scalar.set_value) if kind else (control.GET_VALUE, scalar.get_value)
    return Op(instruction, handler, dtype, unit=Unit.REG, pipe=Pipe.V, name=instruction.name)


def access_op(core: ScalarUnit, kind: int, dtype: DType) -> Op:
    """The op to issue next, once the barriers that were promised to it have been."""
    call = _calls.setdefault(core.scope, _Call())
    if due := frozenset(each for each in call.promised if each[1] == kind):
        core.issue(core.ops[fence_op, due])
    call.made, call.promised = call.made | {kind}, call.promised - due
    return core.ops[_access_op, kind, dtype]
