"""Runs a formula one instruction at a time over UB. Each intermediate value has a plane of scratch while it lives."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from ascend_emu.api import casts, elementwise, selection
from ascend_emu.api.formula.cursor import cursor, running
from ascend_emu.api.formula.program import MOST_PROGRAMS, Program, Slot, Step, lifetimes
from ascend_emu.api.masks import MASK_PLACEHOLDER, in_repeats
from ascend_emu.api.sync import PIPE_V, PipeBarrier
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import BOOL, U8, U16, DType
from ascend_emu.isa.enums import SELMODE

_ON_16_BITS = ("And", "Or", "Not")  # the older chips have these for no other width
_SELECTION = ("Compare", "Compares", "Select")  # these ignore a mask that was set beforehand


class Layout(NamedTuple):
    bits: list[int]  # an element of each plane
    planes: dict[int, int]  # by slot


def _bits(dtype: DType) -> int:
    return 1 if dtype == BOOL else 8 * dtype.itemsize


def _up(size: int, step: int) -> int:
    return -(-size // step) * step


def in_whole_repeats(count: int, dtype: DType) -> int:
    return _up(count, REPEAT // dtype.itemsize)


@lru_cache(MOST_PROGRAMS)
def layout_of(program: Program) -> Layout:
    """A step works in place where it is the last to read a plane as wide as its result."""
    layout, last_uses = Layout([], {}), lifetimes(program).last
    results = {slot.number for slot in program.results}
    free: list[int] = []
    for index, step in enumerate(program.steps):
        bits = _bits(step.result.dtype)
        spent = {
            layout.planes[slot.number]: _bits(slot.dtype)
            for slot in step.sources
            if last_uses[slot.number] == index and slot.number in layout.planes
        }
        if step.result.number not in results:
            usable = [plane for plane, width in spent.items() if width == bits]
            usable += sorted(
                (plane for plane in free if bits <= layout.bits[plane] <= 4 * bits), key=layout.bits.__getitem__
            )
            if not usable:
                usable.append(len(layout.bits))
                layout.bits.append(bits)
            layout.planes[step.result.number] = usable[0]
        free = [plane for plane in (*free, *spent) if plane != layout.planes.get(step.result.number)]
    return layout


def run(
    program: Program, count: int, results: Sequence[LocalTensor], sources: Sequence[Any], scratch: LocalTensor
) -> None:
    layout, scratch = layout_of(program), scratch.ReinterpretCast(U8)
    # A round starts on a whole block of every operand, and a plane holds the whole repeats that are compared.
    compared = [step.sources[0].dtype for step in program.steps if step.result.dtype == BOOL]
    packs_bits = any(slot.dtype == BOOL for slot in program.results)
    step = 8 * BLOCK if packs_bits else max((REPEAT // dtype.itemsize for dtype in compared), default=BLOCK)
    size = _round_size(layout.bits, _up(count, step), step, scratch.GetSize())
    starts = [sum(_plane_bytes(bits, size) for bits in layout.bits[:plane]) for plane in range(len(layout.bits))]
    tensors = {number: scratch[starts[plane]] for number, plane in layout.planes.items()}
    for first in range(0, count, size):
        tensors |= {slot.number: sources[slot.number][first] for slot in program.inputs}
        for slot, dst in zip(program.results, results, strict=True):
            tensors[slot.number] = dst.ReinterpretCast(U8)[first * _bits(slot.dtype) // 8]
        with running(program, current().here()):
            _run_round(program.steps, min(size, count - first), tensors, sources)


def _plane_bytes(bits: int, size: int) -> int:
    return _up(size * bits // 8, BLOCK)


def _round_size(planes: Sequence[int], wanted: int, step: int, available: int) -> int:
    for size in range(max(wanted, step), 0, -step):
        needed = sum(_plane_bytes(bits, size) for bits in planes)
        if needed <= available:
            return size
    message = f"this routine needs at least {needed} bytes of scratch, and has {available}"
    raise Misuse("resource", message, "pass a larger scratch tensor, or leave more of UB free")


def _run_round(steps: Sequence[Step], count: int, tensors: dict[int, LocalTensor], sources: Sequence[Any]) -> None:
    has_registers, position = current().ops.mode.has_registers, cursor()
    position.held, position.loop = tensors, {"count": count}

    def issue(step: Step, at: int, *extent: int, as_dtype: DType | None = None, **form: bool) -> None:
        def view(slot: Slot) -> LocalTensor:
            return tensors[slot.number].ReinterpretCast(as_dtype or (U8 if slot.dtype == BOOL else slot.dtype))[at]

        primitive = getattr(
            selection if step.name in _SELECTION else casts if step.name == "Cast" else elementwise, step.name
        )
        options = step.arguments(sources)
        if step.name == "Select":
            options.append(SELMODE.VSEL_TENSOR_SCALAR_MODE if options else SELMODE.VSEL_TENSOR_TENSOR_MODE)
        position.move_to(step)
        primitive(*map(view, (step.result, *step.sources)), *options, *extent, **form)
        if not has_registers:
            PipeBarrier(PIPE_V)
        position.move_to(None)

    for walk, group in groupby(steps, key=partial(_walk, has_registers)):
        run_of_steps = list(group)
        if walk is None:
            for step in run_of_steps:
                whole = step.result.dtype == BOOL and not has_registers
                issue(step, 0, in_whole_repeats(count, step.sources[0].dtype) if whole else count)
            continue
        width, lanes_an_element = walk
        for at, repeats in in_repeats(count * lanes_an_element, f"uint{8 * width}"):
            for step in run_of_steps:
                issue(
                    step,
                    at,
                    MASK_PLACEHOLDER,
                    repeats,
                    as_dtype=U16 if step.name in _ON_16_BITS else None,
                    isSetMask=False,
                )


def _walk(has_registers: bool, step: Step) -> tuple[int, int] | None:
    """The bytes of a lane and the lanes of an element under which a step runs in repeats; None for the count form."""
    if has_registers or step.name in _SELECTION:
        return None
    width = max(slot.dtype.itemsize for slot in (step.result, *step.sources))
    return (2, width // 2) if step.name in _ON_16_BITS else (width, 1)
