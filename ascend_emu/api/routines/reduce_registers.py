"""Reductions of a matrix in registers, in the vendor's order: halves are folded together, and up to 16 registers meet
in one tree."""

from typing import Any

import numpy as np

from ascend_emu.api import reg
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.rows import pieces
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.dtypes import BF16, DType
from ascend_emu.isa.enums import ReduceType
from ascend_emu.isa.reductions import neutral
from ascend_emu.sizes.questions import LANES, down, floor_power

MOST_TURNS = 0xFFFF  # of a hardware loop
KINDS = {"Add": ReduceType.SUM, "Max": ReduceType.MAX, "Min": ReduceType.MIN}
_WAYS = 16


def _lanes(dtype: DType) -> int:
    return REPEAT // dtype.itemsize


def _is_aligned(pitch: int, dtype: DType) -> bool:
    return pitch * dtype.itemsize % BLOCK == 0


def _has_instruction(name: str, dtype: DType) -> bool:
    return name in KINDS and dtype.itemsize > 1 and dtype != BF16


def load(src: Pointer, aligned: bool = True) -> Any:
    register = reg.RegTensor(src.dtype)
    (reg.LoadAlign if aligned else reg.Load)(register, src)
    return register


def _tree(name: str, registers: list[Any], mask: reg.MaskReg) -> Any:
    """Each level combines the first half with the second."""
    while half := len(registers) // 2:
        for first, second in zip(registers[:half], registers[half:], strict=True):
            getattr(reg, name)(first, first, second, mask)
        registers = registers[:half]
    return registers[0]


@vector_function
def _fold(
    dst: Pointer,
    src: Pointer,
    rows: int,
    to: int,
    pitch: int,
    count: int,
    gap: int,
    ways: int,
    name: str,
    aligned: bool,
) -> None:
    """`count` elements of each row, combined with those that lie 1 to `ways - 1` gaps further on."""
    lanes, every = _lanes(src.dtype), reg.CreateMask(src.dtype)
    whole = (count - 1) // lanes

    def combined(at: Any, mask: reg.MaskReg) -> Any:
        return _tree(name, [load(src + at + way * gap, aligned) for way in range(ways)], mask)

    for row in reg.range(rows):
        if aligned:
            left = reg.Counter(count)
            for i in reg.range(whole + 1):
                mask = reg.UpdateMask(left, src.dtype)
                reg.StoreAlign(dst + row * to + i * lanes, combined(row * pitch + i * lanes, mask), mask)
        else:
            for i in reg.range(whole):
                reg.Store(dst + row * to + i * lanes, combined(row * pitch + i * lanes, every), lanes)
            reg.Store(
                dst + row * to + whole * lanes, combined(row * pitch + whole * lanes, every), count - whole * lanes
            )


@vector_function
def _across(dst: Pointer, src: Pointer, rows: int, pitch: int, last: int, ways: int, name: str, aligned: bool) -> None:
    """An element for each row of `ways` registers, the final one of which has `last` lanes."""
    dtype, lanes, every = src.dtype, _lanes(src.dtype), reg.CreateMask(src.dtype)
    tail, idle = reg.UpdateMask(reg.Counter(last), dtype), reg.RegTensor(dtype)
    reg.Duplicate(idle, np.array(neutral(dtype, KINDS[name]) if name in KINDS else 1, dtype).item())
    is_direct, stream, to = _has_instruction(name, dtype), reg.UnalignRegForStore(), dst + 0
    for row in reg.range(rows):
        parts = [load(src + row * pitch + way * lanes, aligned) for way in range(ways)]
        if not is_direct or (ways > 1 and dtype.itemsize == 8):
            reg.Select(parts[-1], parts[-1], idle, tail)
        total = _tree(name, parts, every)
        if is_direct:
            reg.Reduce(total, total, tail if ways == 1 else every, type=KINDS[name])
        else:
            even, odd = reg.RegTensor(dtype), reg.RegTensor(dtype)
            for _ in range(lanes.bit_length() - 1):
                reg.DeInterleave(even, odd, total, total)
                getattr(reg, name)(total, even, odd, every)
        reg.StoreUnAlign(to, total, stream, 1)
    reg.StoreUnAlignPost(to, stream, 0)


@vector_function
def _by_blocks(dst: Pointer, src: Pointer, rows: int, blocks: int, name: str) -> None:
    """Eight rows of a few blocks at a time. The results of a last, short group are made up with zeros."""
    block, stream, to = BLOCK // src.dtype.itemsize, reg.UnalignRegForStore(), dst + 0
    left, total, part = reg.Counter(rows * block), reg.RegTensor(src.dtype), reg.RegTensor(src.dtype)
    for group in reg.range((rows + 7) // 8):
        mask = reg.UpdateMask(left, src.dtype)
        for k in range(blocks):
            at = src + (8 * group * blocks + k) * block
            reg.LoadAlign(part if k else total, at, blocks, mask, dataMode=reg.DataCopyMode.DATA_BLOCK_COPY)
            if k:
                getattr(reg, name)(total, part, total, mask)
        del k, at  # or the trace would take them for variables that the loop carries
        reg.ReduceDataBlock(total, total, mask, type=KINDS[name])
        reg.StoreUnAlign(to, total, stream, 8)
    reg.StoreUnAlignPost(to, stream, 0)


def across(name: str, dst: Pointer, src: Pointer, rows: int, pitch: int, width: int) -> None:
    """For rows of at most a register, or of a power of two of them."""
    ways, aligned = -(-width // _lanes(src.dtype)), _is_aligned(pitch, src.dtype)
    for first, count in pieces(rows, MOST_TURNS):
        last = width - (ways - 1) * _lanes(src.dtype)
        _across(dst + first, src + first * pitch, count, pitch, last, ways, name, aligned)


def _combine(name: str, dst: Pointer, src: Pointer, count: int, gap: int, ways: int, aligned: bool = True) -> None:
    if count:
        _fold(dst, src, 1, 0, 0, count, gap, ways, name, aligned)


def _is_short(width: int, dtype: DType) -> bool:
    """The vendor keeps 64-bit elements in pairs of registers."""
    return width <= max(_lanes(dtype), LANES)


def row_scratch(rows: int, width: int, dtype: DType, ragged: bool) -> int:
    """In bytes, unless the source is reused. The steps for `ragged` rows always fold those in the source."""
    is_needed = (not ragged or _is_aligned(width, dtype)) and not _is_short(width, dtype)
    return rows * floor_power(width - 1) * dtype.itemsize if is_needed else 0


def column_scratch(rows: int, width: int, dtype: DType) -> int:
    is_direct = rows == 1 or (rows == 2 and not _lanes(dtype) // 2 < width <= _lanes(dtype))
    return floor_power(rows - 1) * width * dtype.itemsize if _is_aligned(width, dtype) and not is_direct else 0


def reduce_each_row(
    name: str, dst: Pointer, src: Pointer, work: Pointer | None, rows: int, width: int, ragged: bool
) -> None:
    """Without `work`, the source is folded in its own place. Routines that take `ragged` rows also take short ones
    eight at a time."""
    dtype, lanes, aligned = src.dtype, _lanes(src.dtype), not ragged or _is_aligned(width, src.dtype)
    if width == 1:
        _combine(name, dst, src, rows, 0, 1)
    elif ragged and aligned and width < lanes // 2 and _has_instruction(name, dtype) and dtype.itemsize < 8:
        _by_blocks(dst, src, rows, width * dtype.itemsize // BLOCK, name)
    elif _is_short(width, dtype):
        across(name, dst, src, rows, width, width)
    else:
        main = floor_power(width if work is None else width - 1)
        tail, pitch = width - main, width if work is None else main
        if work is None:
            work = src
            _fold(src, src, rows * bool(tail), pitch, pitch, tail, main, 2, name, aligned)
        else:
            _fold_into_scratch(name, work, src, rows, width, main)
        while main >= _WAYS * lanes:
            main //= _WAYS
            # Aligned rows are gathered from neighbouring registers, and others from all along the row.
            for at in range(0, main, lanes) if aligned else [0]:
                extent = (lanes, lanes) if aligned else (main, main)
                _fold(work + at, work + _WAYS * at, rows, pitch, pitch, *extent, _WAYS, name, aligned)
        across(name, dst, work, rows, pitch, main)


@vector_function
def _onto_first(work: Pointer, src: Pointer, rows: int, to: int, pitch: int, count: int, name: str) -> None:
    mask = reg.UpdateMask(reg.Counter(count), src.dtype)
    for row in reg.range(rows):
        reg.StoreAlign(work + row * to, _tree(name, [load(work + row * to), load(src + row * pitch)], mask), mask)


def _fold_into_scratch(name: str, work: Pointer, src: Pointer, rows: int, width: int, main: int) -> None:
    """The tail's whole registers meet the first of the row, and its last lanes meet the very first."""
    whole = down(width - main, _lanes(src.dtype))
    if whole:
        _fold(work, src, rows, main, width, whole, main, 2, name, True)
    if whole < main:
        _fold(work + whole, src + whole, rows, main, width, main - whole, 0, 1, name, True)
    if rest := width - main - whole:
        _onto_first(work, src + main + whole, rows, main, width, rest, name)


def reduce_each_column(name: str, dst: Pointer, src: Pointer, work: Pointer | None, rows: int, width: int) -> None:
    lanes, aligned = _lanes(src.dtype), _is_aligned(width, src.dtype)
    main = floor_power(rows if work is None else rows - 1)
    tail = (rows - main) * width
    if work is not None:
        _combine(name, work + tail, src + tail, main * width - tail, 0, 1)
    work = src if work is None else work
    _combine(name, work, src, tail, main * width, 2, aligned)
    while main >= _WAYS:
        main //= _WAYS
        if aligned and lanes // 2 < width <= lanes:  # neighbouring rows meet
            _fold(work, work, main, width, _WAYS * width, width, width, _WAYS, name, True)
        else:
            _combine(name, work, work, main * width, main * width, _WAYS, aligned)
    _combine(name, dst, work, width, width, main, aligned)
