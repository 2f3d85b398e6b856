"""NDDMA: a copy from GM to UB over up to five axes, with any strides and with padding."""

from typing import Annotated

import numpy as np

from ascend_emu.core.dma.transfers import load_burst
from ascend_emu.core.jit.intrinsics import address_of, copy_bytes, peek, poke
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.diagnostics import NO_OPERAND, problem, report
from ascend_emu.core.machine.memory import NOWHERE, announce, host_of, locate, probed, region_of, touch
from ascend_emu.core.machine.moves import copy_elements, spread_bits, store_element
from ascend_emu.core.machine.shadow import mark_sound
from ascend_emu.core.machine.state import IN_GM, IN_UB, OVER_READ, READ, REGION_BITS, WRITE, Machine, OpRow
from ascend_emu.core.stream.ops import ELEMENT, Operand, Record

AXES = 5
THROUGH_CACHE = 2  # an option, which no other copy has
SRC_STRIDE, DST_STRIDE, SIZE, LEFT, RIGHT = range(5)  # the arrays that follow the record, each of AXES words
_LIMITS = (2**40 - 1, 2**20 - 1, 2**20 - 1, 255, 255)
_MOST_ELEMENTS = 1 << 24  # far more than UB holds: only a destination that overlaps itself could ask for more

AXIS_TOO_WIDE = problem(
    "parameter", "{name}: axis {b} has a stride, size or padding of {a}, where its field holds 0 to {c}", fatal=True
)
TOO_MANY = problem("parameter", "{name} would move more than {a} elements into UB", fatal=True)


@struct
class NdDmaRecord(Record):
    dst: Annotated[int, Operand(IN_UB, ELEMENT, writes=True)]
    src: Annotated[int, Operand(IN_GM)]
    constantValue: int
    isNearestValueMode: int


@inlined
def _get(r: NdDmaRecord, array: int, axis: int) -> int:
    return peek(address_of(r) + 8 * (6 + AXES * array + axis), np.int64)


@inlined
def _padded(r: NdDmaRecord, axis: int) -> int:
    return _get(r, LEFT, axis) + _get(r, SIZE, axis) + _get(r, RIGHT, axis)


@native
def nddma(m: Machine, op: OpRow, r: NdDmaRecord) -> None:
    elements, dst_last, src_last, dense = 1, 0, 0, True
    for axis in range(AXES):
        for array in range(5):
            if not 0 <= _get(r, array, axis) <= _LIMITS[array]:
                report(m, AXIS_TOO_WIDE, NO_OPERAND, _get(r, array, axis), axis, _LIMITS[array], 0)
                return
        size = _get(r, SIZE, axis)
        dense &= _padded(r, axis) == size and (size == 1 or _get(r, DST_STRIDE, axis) == elements)
        elements = min(elements * _padded(r, axis) if size else 0, _MOST_ELEMENTS)
        dst_last += (_padded(r, axis) - 1) * _get(r, DST_STRIDE, axis)
        src_last += min((size - 1) * _get(r, SRC_STRIDE, axis), 1 << 56)
    if not elements:
        return
    dst, reach = locate(m, r.dst, 0, (dst_last + 1) * op.width), (src_last + 1) * op.width
    if dst == NOWHERE:
        return
    if elements == _MOST_ELEMENTS:
        report(m, TOO_MANY, NO_OPERAND, elements, 0, 0, 0)
        return
    src = locate(m, r.src, 0, reach)
    touch(m, r.src, OVER_READ, src, reach, 0, 1)
    if m.on_traffic:
        _announce_source(m, r, op.width)
    m.repeats = elements // _padded(r, 0)
    inside = 0 <= r.src >> REGION_BITS <= region_of(m, r.src).size - reach
    if not (dense and inside and m.probe < 0):
        _by_row(m, op, r, dst, src, inside and m.probe < 0)
        return
    touch(m, r.dst, WRITE, dst, elements * op.width, 0, 1)
    if m.checking:
        mark_sound(m, dst, elements * op.width)
    if m.executing:
        _by_plane(r, address_of(m) + dst, host_of(m, src), op.width)


@native
def empty_cache(m: Machine, op: OpRow, r: Record) -> None:
    m.special.nddma_emptied += 1


@native
def _announce_source(m: Machine, r: NdDmaRecord, width: int) -> None:
    """As few sets of runs as may be: axes that leave no gap join into one run, and the longest other one repeats it."""
    run, done, longest, sets = 1, 0, -1, 1
    for _ in range(AXES):
        for axis in range(AXES):
            if not done >> axis & 1 and (_get(r, SRC_STRIDE, axis) <= run or _get(r, SIZE, axis) == 1):
                run, done = run + (_get(r, SIZE, axis) - 1) * _get(r, SRC_STRIDE, axis), done | 1 << axis
    for axis in range(AXES):
        if not done >> axis & 1:
            sets *= _get(r, SIZE, axis)
            longest = axis if longest < 0 or _get(r, SIZE, axis) > _get(r, SIZE, longest) else longest
    pitch, count = (_get(r, SRC_STRIDE, longest), _get(r, SIZE, longest)) if longest >= 0 else (0, 1)
    for number in range(sets // count):
        offset, rest = 0, number
        for axis in range(AXES):
            if not done >> axis & 1 and axis != longest:
                rest, index = divmod(rest, _get(r, SIZE, axis))
                offset += index * _get(r, SRC_STRIDE, axis)
        if offset * width < region_of(m, r.src).size - (r.src >> REGION_BITS):
            announce(m, READ, r.src + (offset * width << REGION_BITS), run * width, pitch * width, count, -1, 0)


@native
def _by_row(m: Machine, op: OpRow, r: NdDmaRecord, dst: int, src: int, plainly: bool) -> None:
    """Any strides and padding. Unless it may copy `plainly`, each element is bounded and traced."""
    width, left, size, padded = op.width, _get(r, LEFT, 0), _get(r, SIZE, 0), _padded(r, 0)
    to_step, step = _get(r, DST_STRIDE, 0) * width, _get(r, SRC_STRIDE, 0) * width
    for row in range(m.repeats):
        to, source, rest, is_padding = dst, src, row, False
        for axis in range(1, AXES):
            if _padded(r, axis) > 1:
                rest, index = divmod(rest, _padded(r, axis))
                nearest = min(max(index - _get(r, LEFT, axis), 0), _get(r, SIZE, axis) - 1)
                is_padding |= nearest != index - _get(r, LEFT, axis)
                to += index * _get(r, DST_STRIDE, axis) * width
                source += nearest * _get(r, SRC_STRIDE, axis) * width
        nbytes, pieces = (padded * width, 1) if to_step == width else (width, padded)
        touch(m, r.dst, WRITE, to, nbytes, to_step, pieces)
        if not m.executing:
            continue
        for piece in range(pieces if m.checking else 0):
            mark_sound(m, to + piece * to_step, nbytes)
        constant = is_padding and not r.isNearestValueMode
        index = 0
        while index < padded:
            at, nearest = to + index * to_step, min(max(index - left, 0), size - 1)
            if plainly and index == left and not constant:
                copy_elements(address_of(m) + at, to_step, host_of(m, source), step, size, width)
                index += size - 1
            elif constant or (nearest != index - left and not r.isNearestValueMode):
                store_element(address_of(m) + at, r.constantValue, width)
                probed(m, at, width)
            else:
                load_burst(m, at, r.src, source + nearest * step, width)
            index += 1


@native
def _by_plane(r: NdDmaRecord, to: int, source: int, width: int) -> None:
    columns, rows = _get(r, SIZE, 0), _get(r, SIZE, 1)
    step, pitch = _get(r, SRC_STRIDE, 0) * width, _get(r, SRC_STRIDE, 1) * width
    for i in range(_get(r, SIZE, 4)):
        for j in range(_get(r, SIZE, 3)):
            for k in range(_get(r, SIZE, 2)):
                offset = i * _get(r, SRC_STRIDE, 4) + j * _get(r, SRC_STRIDE, 3) + k * _get(r, SRC_STRIDE, 2)
                _plane(to, source + offset * width, rows, columns, pitch, step, width)
                to += rows * columns * width


@native
def _plane(to: int, source: int, rows: int, columns: int, pitch: int, step: int, width: int) -> None:
    if not pitch and not step:
        rows, columns = rows * columns, 1
    row = columns * width
    if not pitch and rows > 1:  # every row is the first: copy ever more of them
        _rows(to, source, 1, columns, 0, step, width)
        done = row
        while done < rows * row:
            copy_bytes(to + done, to, min(done, rows * row - done))
            done *= 2
    else:
        _rows(to, source, rows, columns, pitch, step, width)


@native
def _rows(to: int, source: int, rows: int, columns: int, pitch: int, step: int, width: int) -> None:
    row = columns * width
    if step == width and row >= 16:
        for i in range(rows):
            copy_bytes(to + i * row, source + i * pitch, row)
        return
    done = 0
    if not step:
        # Whole words of the repeated element. Each row's last word spills into the next row, which then mends it.
        done = max(0, rows - 1 - 16 // row)
        for i in range(done):
            word = spread_bits(_element(source + i * pitch, width), width)
            for at in range(to + i * row, to + (i + 1) * row, 16):
                poke(at, word)
                poke(at + 8, word)
    for i in range(done, rows):
        copy_elements(to + i * row, width, source + i * pitch, step, columns, width)


@inlined
def _element(address: int, width: int) -> int:
    if width >= 4:
        return np.int64(peek(address, np.uint32)) if width == 4 else peek(address, np.int64)  # type: ignore[return-value]
    return np.int64(peek(address, np.uint16)) if width == 2 else np.int64(peek(address, np.uint8))  # type: ignore[return-value]
