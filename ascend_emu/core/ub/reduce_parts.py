"""Reduces each pair, block or repeat."""

from ascend_emu.core.jit.intrinsics import address_of, copy_bytes
from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import NOWHERE, locate, probed, read_bits, touch
from ascend_emu.core.machine.moves import store_element
from ascend_emu.core.machine.shadow import mark_sound
from ascend_emu.core.machine.state import REPEAT, WRITE, Machine, OpRow
from ascend_emu.core.stream.ops import InUB, Record, ToUB, UInt8, UInt16
from ascend_emu.core.ub.extent import activate_extent
from ascend_emu.core.ub.reductions import (
    BATCH,
    FLAGS,
    GROUP,
    INDEX,
    INDEX_FIRST,
    KEEPS_IDLE,
    RESULTS,
    STAGE,
    SUMS,
    VALUE,
    feed_lanes,
    fill_neutral,
    find_bits,
    first_lane,
    fold_repeats,
    open_source,
    result_bytes,
)
from ascend_emu.core.ub.tree import fold
from ascend_emu.core.ub.walk import activate_first, has_active


@struct
class PartsRecord(Record):
    dst: ToUB
    src: InUB
    given: int
    low: int
    high: int
    repeatTime: UInt8
    dstRepStride: UInt16
    srcBlkStride: UInt16
    srcRepStride: UInt16


@native
def reduce_parts(m: Machine, op: OpRow, r: PartsRecord) -> None:
    repeats, tail = activate_extent(m, r, op.lanes)
    if not m.repeats or not open_source(m, op, r.src, r.srcBlkStride, r.srcRepStride, repeats, tail):
        return
    group, size = op.options[GROUP], result_bytes(op.options[FLAGS], op.width)
    nbytes = op.lanes // group * size
    pitch, last = r.dstRepStride * nbytes, nbytes
    if op.options[FLAGS] & KEEPS_IDLE:
        last = ((tail or m.runs[2 * m.run_count - 1]) + group - 1) // group * size
    dst = locate(
        m, r.dst, 0, max((m.repeats - 1) * pitch + last, (repeats - 1) * pitch + nbytes if tail and repeats else 0)
    )
    if dst == NOWHERE:
        return
    m.strides[0].ref, m.strides[0].place, m.strides[0].repeat = r.dst, dst, pitch
    for first in range(0, repeats, BATCH):
        _reduce_batch(m, op, first, min(BATCH, repeats - first))
    if tail:
        activate_first(m, tail)
        _reduce_batch(m, op, repeats, 1)


@native
def _reduce_batch(m: Machine, op: OpRow, first: int, repeats: int) -> None:
    group, flags = op.options[GROUP], op.options[FLAGS]
    parts, results = op.lanes // group, STAGE
    if m.executing:
        fold_repeats(m, op, first, repeats, group)
        if parts == 1 and not flags & SUMS:
            results = _add_indices(m, op, first, repeats)
    start = 0
    for part in range(parts + 1):
        if part == parts or (flags & KEEPS_IDLE and not has_active(m, part * group, (part + 1) * group)):
            if start < part:
                _store_parts(m, op, results, first, repeats, start, part)
            start = part + 1


@native
def _store_parts(m: Machine, op: OpRow, results: int, first: int, repeats: int, start: int, stop: int) -> None:
    """Writes results `start` to `stop` of each repeat."""
    dst, group, size = m.strides[0], op.options[GROUP], result_bytes(op.options[FLAGS], op.width)
    place, nbytes, apart = (
        dst.place + first * dst.repeat + start * size,
        (stop - start) * size,
        op.lanes // group * size,
    )
    for k in range(repeats if m.probe >= 0 else 0):
        if probed(m, place + k * dst.repeat, nbytes):
            part = start + (m.probe - place - k * dst.repeat) // size
            feed_lanes(m, op, first + k, part * group, (part + 1) * group)
    if nbytes == dst.repeat == apart:
        nbytes, repeats = nbytes * repeats, 1
    touch(m, dst.ref, WRITE, place, nbytes, dst.repeat, repeats)
    for k in range(repeats if m.executing else 0):
        copy_bytes(address_of(m) + place + k * dst.repeat, address_of(m) + results + k * apart + start * size, nbytes)
        if m.checking:
            mark_sound(m, place + k * dst.repeat, nbytes)


@native
def _add_indices(m: Machine, op: OpRow, first: int, repeats: int) -> int:
    """Puts each repeat's extreme together with its lane, as the call asks. Returns the place of the results."""
    flags, width, base = op.options[FLAGS], op.width, address_of(m)
    size = result_bytes(flags, width)
    for k in range(repeats if flags & INDEX else 0):
        bits, to = read_bits(m, STAGE + k * width, width), base + RESULTS + k * size
        lane = first_lane(m, op, first + k, bits)
        store_element(
            to + (width if flags & VALUE and not flags & INDEX_FIRST else 0), lane, width if flags & VALUE else 4
        )
        if flags & VALUE:
            store_element(to + (width if flags & INDEX_FIRST else 0), bits, width)
    if not m.has_registers:
        _note_extreme(m, op, first, repeats)
    return RESULTS if flags & INDEX else STAGE


@native
def _note_extreme(m: Machine, op: OpRow, first: int, repeats: int) -> None:
    """The older chips keep the extreme of all repeats, and its index, in a special register."""
    work, width = STAGE + 4 * REPEAT, op.width
    fill_neutral(m, op, work, REPEAT)
    if first:
        store_element(address_of(m) + work, m.special.last_extreme, width)
    copy_bytes(address_of(m) + work + width, address_of(m) + STAGE, repeats * width)
    fold(m, op, work, work, 2 * BATCH * width, 2 * BATCH)
    bits = read_bits(m, work, width)
    if not first or bits != m.special.last_extreme:
        repeat = first + min(find_bits(m, op, STAGE, repeats, bits), repeats - 1)
        m.special.last_extreme, m.special.last_index = bits, repeat * op.lanes + first_lane(m, op, repeat, bits)
