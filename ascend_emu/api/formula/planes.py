"""Runs a formula one instruction at a time over UB. Each intermediate value has a plane of scratch while it lives."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from ascend_emu.api import casts, elementwise, forms, selection
from ascend_emu.api.formula.cursor import cursor, running
from ascend_emu.api.formula.program import MOST_PROGRAMS, Program, Slot, Step, lifetimes
from ascend_emu.api.masks import PLACEHOLDER_WORDS, Mask, in_repeats
from ascend_emu.api.sync import PIPE_V, PipeBarrier
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import BOOL, U8, U16, DType
from ascend_emu.isa.enums import SELMODE

_ON_16_BITS = ("And", "Or", "Not")  # the older chips have these for no other width
_SELECTION = ("Compare", "Compares", "Select")  # these ignore a mask that was set beforehand
_DESTINATION = -1  # among the planes


class Manner(NamedTuple):
    """How a routine of the vendor's goes about its steps, for a formula that stands for it."""

    elements: int  # in a round
    bits: int  # of scratch that an element takes
    closes: bool  # with a barrier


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
def layout_of(program: Program, wanted: int = 0, borrowed_from: int | None = None) -> Layout:
    """A step works in place where it is the last to read a plane as wide as its result.

    Planes are opened until an element takes the `wanted` bits. Beyond that, the destination serves as one from the
    step `borrowed_from`.
    """
    layout, last_uses = Layout([], {}), lifetimes(program).last
    results = {slot.number for slot in program.results}
    compared = _compared(program)
    free: list[int] = []
    wanted -= 32 * bool(compared)  # which leaves room for the masks
    for index, step in enumerate(program.steps):
        number, bits = step.result.number, _bits(step.result.dtype)
        spent = {
            layout.planes[slot.number]: _bits(slot.dtype)
            for slot in step.sources
            if last_uses[slot.number] == index and slot.number in layout.planes
        }
        free += [_DESTINATION] * (index == borrowed_from)
        if number not in results:
            usable = [plane for plane, width in spent.items() if width == bits and plane != _DESTINATION]
            fitting = [plane for plane in free if plane != _DESTINATION and bits <= layout.bits[plane] <= 4 * bits]
            usable += sorted(fitting, key=layout.bits.__getitem__)
            if _DESTINATION in (*free, *spent) and bits == _bits(program.results[0].dtype) and number not in compared:
                usable.append(_DESTINATION)
            if not usable or 1 < bits <= wanted - sum(each for each in layout.bits if each > 1):
                usable = [len(layout.bits)]
                layout.bits.append(bits)
            layout.planes[number] = usable[0]
        free = [plane for plane in (*free, *spent) if plane != layout.planes.get(number)]
    return layout


def run(
    program: Program,
    count: int,
    results: Sequence[LocalTensor],
    sources: Sequence[Any],
    scratch: LocalTensor,
    manner: Manner | None,
) -> None:
    scratch = scratch.ReinterpretCast(U8)
    layout = layout_of(program, manner.bits, _free_from(program, results, sources)) if manner else layout_of(program)
    # A round starts on a whole block of every operand. Whole repeats are compared, whatever the count.
    compared = [step.sources[0].dtype for step in program.steps if step.result.dtype == BOOL]
    packs_bits = any(slot.dtype == BOOL for slot in program.results)
    whole = 8 * BLOCK if packs_bits else max((REPEAT // dtype.itemsize for dtype in compared), default=BLOCK)
    if manner:
        block = BLOCK // min(slot.dtype.itemsize for slot in (*program.inputs, *program.results))
        most = min(manner.elements, 8 * scratch.GetSize() // sum(layout.bits)) if layout.bits else manner.elements
        sizes = ((size, REPEAT if compared and size % whole else 0) for size in range(_up(most or 1, block), 0, -block))
    else:
        sizes = ((size, 0) for size in range(max(_up(count, whole), whole), 0, -whole))
    size = _round_size(layout.bits, sizes, scratch.GetSize())
    starts, top = {}, 0
    for plane in sorted(
        range(len(layout.bits)), key=lambda plane: layout.bits[plane] > 1
    ):  # no comparison runs into a mask
        starts[plane], top = top, top + _plane_bytes(layout.bits[plane], size)
    for first in range(0, count, size):
        tensors = {slot.number: sources[slot.number][first] for slot in program.inputs}
        for slot, dst in zip(program.results, results, strict=True):
            tensors[slot.number] = dst.ReinterpretCast(U8)[first * _bits(slot.dtype) // 8]
        for number, plane in layout.planes.items():
            tensors[number] = results[0][first] if plane == _DESTINATION else scratch[starts[plane]]
        with running(program, current().here()):
            _run_round(program.steps, min(size, count - first), tensors, sources, manner)


def overreads(program: Program, count: int | None, sources: Sequence[Any]) -> bool:
    """Whether a comparison may reach past a source. None is for rounds that need not be whole repeats."""
    tensors = [sources[slot.number] for slot in program.inputs if slot.number in _compared(program)]
    return any(count is None or each.room() < in_whole_repeats(count, each.dtype) for each in tensors)


@lru_cache(MOST_PROGRAMS)
def _compared(program: Program) -> frozenset[int]:
    return frozenset(slot.number for step in program.steps if step.result.dtype == BOOL for slot in step.sources)


def _free_from(program: Program, results: Sequence[LocalTensor], sources: Sequence[Any]) -> int | None:
    """The first step that may overwrite a single destination."""
    start, last_uses = int(results[0].GetPhyAddr()), lifetimes(program).last
    shared = [slot.number for slot in program.inputs if int(sources[slot.number].GetPhyAddr()) == start]
    return None if results[1:] else max((last_uses[number] for number in shared), default=0)


def _plane_bytes(bits: int, size: int) -> int:
    return _up(size * bits // 8, BLOCK)


def _round_size(planes: Sequence[int], sizes: Iterable[tuple[int, int]], available: int) -> int:
    """The first size whose planes fit, with so many bytes to spare."""
    for size, spare in sizes:
        needed = spare + sum(_plane_bytes(bits, size) for bits in planes)
        if needed <= available:
            return size
    message = f"this formula needs at least {needed} bytes of scratch, and has {available}"
    raise Misuse("resource", message, "pass a larger scratch tensor, or leave more of UB free")


def _run_round(
    steps: Sequence[Step], count: int, tensors: dict[int, LocalTensor], sources: Sequence[Any], manner: Manner | None
) -> None:
    has_registers, position = current().ops.mode.has_registers, cursor()
    position.held, position.loop = tensors, {"count": count}

    def issue(step: Step, at: int, *extent: Mask, as_dtype: DType | None = None, **form: bool) -> None:
        def view(slot: Slot) -> LocalTensor:
            return tensors[slot.number].ReinterpretCast(as_dtype or (U8 if slot.dtype == BOOL else slot.dtype))[at]

        primitive = getattr(
            selection if step.name in _SELECTION else casts if step.name == "Cast" else elementwise, step.name
        )
        options = step.arguments(sources)
        if step.name == "Select":
            options.append(SELMODE.VSEL_TENSOR_SCALAR_MODE if options else SELMODE.VSEL_TENSOR_TENSOR_MODE)
            primitive = _select_without_reserve if manner else primitive
        position.move_to(step)
        primitive(*map(view, (step.result, *step.sources)), *options, *extent, **form)
        if not has_registers and (step is not steps[-1] or not manner or manner.closes):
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
                    PLACEHOLDER_WORDS,
                    repeats,
                    as_dtype=U16 if step.name in _ON_16_BITS else None,
                    isSetMask=False,
                )


def _select_without_reserve(
    dst: LocalTensor, bits: LocalTensor, yes: LocalTensor, no: Any, mode: SELMODE, count: int
) -> None:
    """The vendor's routines keep Select's operands in their own scratch, not in the end of UB."""
    core, tensors = current(), [yes, no] if isinstance(no, LocalTensor) else [yes]
    op = core.ops[selection.select_op, False, forms.PLAIN, mode, dst.dtype, *(each.dtype for each in tensors)]
    refs = [each.ref for each in (dst, bits, *tensors)]
    core.issue(op, *forms.operand_fields(refs, 0 if tensors[1:] else no), count)


def _walk(has_registers: bool, step: Step) -> tuple[int, int] | None:
    """The bytes of a lane and the lanes of an element under which a step runs in repeats; None for the count form."""
    if has_registers or step.name in _SELECTION:
        return None
    width = max(slot.dtype.itemsize for slot in (step.result, *step.sources))
    return (2, width // 2) if step.name in _ON_16_BITS else (width, 1)
