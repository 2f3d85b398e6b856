"""Reductions over UB: of each pair, block or repeat, and of a whole tensor."""

from typing import Annotated

import numpy as np

from ascend_emu.core.handlers.extent import COUNT, activate_extent, all_active
from ascend_emu.core.handlers.specials import LAST_EXTREME, LAST_INDEX, LAST_SUM
from ascend_emu.core.handlers.tree import fold
from ascend_emu.core.handlers.walk import activate_first, has_active, lane_place, piece_end, reach, visit
from ascend_emu.core.jit import inlined, native
from ascend_emu.core.layout import struct
from ascend_emu.core.machine import BLOCK, REPEAT, SCRATCH, WRITE, Machine, OpRow
from ascend_emu.core.memory import NOWHERE, covers, feed, locate, probed, produce, read_bits, spoil, touch
from ascend_emu.core.moves import copy_element, spread_bits, store_element
from ascend_emu.core.ops import InUB, Record, UInt8, UInt16, Within
from ascend_emu.core.pointers import address_of, copy_bytes, poke
from ascend_emu.core.problems import NO_OPERAND, problem, report
from ascend_emu.core.shadow import CLOBBERED, demand_sound, mark_sound

# Options: the bits of an inactive lane; of infinity, or 0 for integers; the lanes that make a result; flags.
NEUTRAL, INFINITY, GROUP, FLAGS = range(4)
VALUE, INDEX, INDEX_FIRST, SUMS, SIGNED, KEEPS_IDLE, IN_SEQUENCE = (1 << bit for bit in range(7))

MOST_REPEATS = 8192
_BATCH = 32  # repeats that are staged at once
_STAGE, _RESULTS = SCRATCH, SCRATCH + 24 * 1024

TOO_MANY = problem("parameter", "{name}: {a} repeats are more than the {b} that it can combine", fatal=True)


@struct
class PartsRecord(Record):
    dst: InUB
    src: InUB
    given: int
    low: int
    high: int
    repeatTime: UInt8
    dstRepStride: UInt16
    srcBlkStride: UInt16
    srcRepStride: UInt16


@struct
class WholeRecord(Record):
    dst: InUB
    src: InUB
    sharedTmpBuffer: InUB
    given: int
    low: int
    high: int
    repeatTime: Annotated[int, Within(0, MOST_REPEATS)]
    srcRepStride: UInt16


@native
def _open(m: Machine, op: OpRow, src: int, block: int, repeat: int, repeats: int, tail: int) -> bool:
    """Locates the source, and declares that its active lanes are used. The active lanes stay as they are."""
    strides = m.strides[1]
    strides.ref, strides.block, strides.repeat = src, block * BLOCK, repeat * BLOCK
    needed = reach(m, op, 1, repeats, m.runs[2 * m.run_count - 1])
    strides.place = locate(m, src, 0, max(needed, reach(m, op, 1, repeats + 1, tail) if tail else 0))
    if strides.place == NOWHERE:
        return False
    if repeats and (m.checking or m.observer):
        _use(m, op, 0, repeats)
    if tail and (m.checking or m.observer):
        activate_first(m, tail)
        _use(m, op, repeats, 1)
        activate_first(m, op.lanes)
    return True


@native
def _use(m: Machine, op: OpRow, first: int, repeats: int) -> None:
    if not visit(m, op, 1, first, repeats, False):
        return
    for repeat in range(first, first + repeats):
        for run in range(m.run_count):
            byte, stop = m.runs[2 * run] * op.bits[1] // 8, m.runs[2 * run + 1] * op.bits[1] // 8
            while byte < stop:
                nbytes = piece_end(m, 1, byte, stop) - byte
                demand_sound(m, lane_place(m, op, 1, repeat, byte * 8 // op.bits[1]), nbytes, m.strides[1].ref)
                byte += nbytes


@inlined
def _fill_neutral(m: Machine, op: OpRow, place: int, nbytes: int) -> None:
    word = spread_bits(op.options[NEUTRAL], op.bits[0] // 8)
    for k in range((nbytes + 7) // 8):
        poke(address_of(m) + place + 8 * k, word)


@native
def _fold_repeats(m: Machine, op: OpRow, first: int, repeats: int, group: int) -> None:
    """Leaves at `_STAGE` the results of at most `_BATCH` repeats."""
    strides, base, width = m.strides[1], address_of(m), op.bits[1] // 8
    pitch = op.lanes * op.bits[0] // 8
    if all_active(m, op.lanes) and strides.block == BLOCK and strides.repeat == pitch == REPEAT:
        fold(m, op, _STAGE, strides.place + first * REPEAT, repeats * REPEAT, group)
        return
    _fill_neutral(m, op, _STAGE, repeats * pitch)
    sign = 0x8000 if op.options[FLAGS] & SIGNED else 0
    for run in range(m.run_count):
        byte, stop = m.runs[2 * run] * width, m.runs[2 * run + 1] * width
        while byte < stop:
            nbytes, source = piece_end(m, 1, byte, stop) - byte, lane_place(m, op, 1, first, byte // width)
            for to in range(base + _STAGE, base + _STAGE + repeats * pitch, pitch):
                if pitch == REPEAT:
                    copy_bytes(to + byte, base + source, nbytes)
                else:  # sums of 16-bit integers are 32 bits wide
                    for k in range(0, nbytes, 2):
                        poke(to + 2 * (byte + k), np.int32((read_bits(m, source + k, 2) ^ sign) - sign))
                source += strides.repeat
            byte += nbytes
    fold(m, op, _STAGE, _STAGE, repeats * pitch, group)


@native
def _find(m: Machine, op: OpRow, place: int, count: int, bits: int) -> int:
    """The first of `count` elements that is `bits`, or `count`. Any NaN will do for a NaN."""
    size, infinity = (1 << 8 * op.width - 1) - 1, op.options[INFINITY]
    if infinity and bits & size > infinity:
        for k in range(count):
            if read_bits(m, place + k * op.width, op.width) & size > infinity:
                return k
        return count
    for k in range(count):
        if read_bits(m, place + k * op.width, op.width) == bits:
            return k
    return count


@native
def _first_lane(m: Machine, op: OpRow, repeat: int, bits: int) -> int:
    for run in range(m.run_count):
        lane = m.runs[2 * run]
        while lane < m.runs[2 * run + 1]:
            count = piece_end(m, 1, lane * op.width, m.runs[2 * run + 1] * op.width) // op.width - lane
            found = _find(m, op, lane_place(m, op, 1, repeat, lane), count, bits)
            if found < count:
                return lane + found
            lane += count
    return 0


@native
def _feed_lanes(m: Machine, op: OpRow, repeat: int, start: int, stop: int) -> None:
    width = op.bits[1] // 8
    for run in range(m.run_count):
        byte, end = max(start, m.runs[2 * run]) * width, min(stop, m.runs[2 * run + 1]) * width
        while byte < end:
            nbytes = piece_end(m, 1, byte, end) - byte
            feed(m, lane_place(m, op, 1, repeat, byte // width), nbytes)
            byte += nbytes


@inlined
def result_bytes(flags: int, width: int) -> int:
    """Of one result: a value, a value and an index, or a 32-bit index alone."""
    return width if not flags & INDEX else 2 * width if flags & VALUE else 4


@native
def reduce_parts(m: Machine, op: OpRow, r: PartsRecord) -> None:
    repeats, tail = activate_extent(m, r, op.lanes)
    if not m.repeats or not _open(m, op, r.src, r.srcBlkStride, r.srcRepStride, repeats, tail):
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
    for first in range(0, repeats, _BATCH):
        _reduce_batch(m, op, first, min(_BATCH, repeats - first))
    if tail:
        activate_first(m, tail)
        _reduce_batch(m, op, repeats, 1)


@native
def _reduce_batch(m: Machine, op: OpRow, first: int, repeats: int) -> None:
    group, flags = op.options[GROUP], op.options[FLAGS]
    parts, results = op.lanes // group, _STAGE
    if m.executing:
        _fold_repeats(m, op, first, repeats, group)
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
            _feed_lanes(m, op, first + k, part * group, (part + 1) * group)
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
        bits, to = read_bits(m, _STAGE + k * width, width), base + _RESULTS + k * size
        lane = _first_lane(m, op, first + k, bits)
        store_element(
            to + (width if flags & VALUE and not flags & INDEX_FIRST else 0), lane, width if flags & VALUE else 4
        )
        if flags & VALUE:
            store_element(to + (width if flags & INDEX_FIRST else 0), bits, width)
    if not m.has_registers:
        _note_extreme(m, op, first, repeats)
    return _RESULTS if flags & INDEX else _STAGE


@native
def _note_extreme(m: Machine, op: OpRow, first: int, repeats: int) -> None:
    """The older chips keep the extreme of all repeats, and its index, in a special register."""
    work, width = _STAGE + 4 * REPEAT, op.width
    _fill_neutral(m, op, work, REPEAT)
    if first:
        store_element(address_of(m) + work, m.special[LAST_EXTREME], width)
    copy_bytes(address_of(m) + work + width, address_of(m) + _STAGE, repeats * width)
    fold(m, op, work, work, 2 * _BATCH * width, 2 * _BATCH)
    bits = read_bits(m, work, width)
    if not first or bits != m.special[LAST_EXTREME]:
        repeat = first + min(_find(m, op, _STAGE, repeats, bits), repeats - 1)
        m.special[LAST_EXTREME], m.special[LAST_INDEX] = bits, repeat * op.lanes + _first_lane(m, op, repeat, bits)


@native
def reduce_whole(m: Machine, op: OpRow, r: WholeRecord) -> None:
    counts = r.given == COUNT or m.counter_site != 0
    repeats, tail = activate_extent(m, r, op.lanes)
    flags, width, total = op.options[FLAGS], op.width, m.repeats
    if total > MOST_REPEATS * 4 // max(width, 4):
        report(m, TOO_MANY, NO_OPERAND, total, MOST_REPEATS * 4 // max(width, 4), 0, 0)
        m.derailed = 1
        return
    if not total or not _open(m, op, r.src, 1, r.srcRepStride, repeats, tail):
        return
    dst = locate(m, r.dst, 0, result_bytes(flags, width))
    by_lane = flags & SUMS != 0 and m.has_registers != 0 and counts and 1 < total <= 4
    bits = index = 0
    if m.executing:
        bits = _sum_by_lane(m, op, repeats, tail) if by_lane else _reduce_repeats(m, op, repeats, tail)
        if flags & INDEX or (not flags & SUMS and covers(dst, width, m.probe)):
            repeat = min(_find(m, op, _RESULTS, total, bits), total - 1)
            if repeat == repeats:
                activate_first(m, tail)
            index = repeat * r.srcRepStride * (BLOCK // width) + _first_lane(m, op, repeat, bits)
        m.special[LAST_SUM if flags & SUMS else LAST_EXTREME] = bits
    if not (flags & IN_SEQUENCE or by_lane or (m.has_registers and (not flags & SUMS or total == 1 or width == 8))):
        nbytes = total * width * (1 if flags & SUMS else 2)
        work = locate(m, r.sharedTmpBuffer, 0, nbytes)
        if work != NOWHERE:
            spoil(m, r.sharedTmpBuffer, work, nbytes, CLOBBERED)
    if dst == NOWHERE:
        return
    if produce(m, r.dst, dst, result_bytes(flags, width)):
        _feed_whole(m, op, repeats, tail, index)
    store_element(address_of(m) + dst, bits, width)
    if flags & INDEX:
        store_element(address_of(m) + dst + width, index, width)


@native
def _feed_whole(m: Machine, op: OpRow, repeats: int, tail: int, index: int) -> None:
    """A sum comes from every lane, and an extreme from the lane that won."""
    if not op.options[FLAGS] & SUMS:
        feed(m, m.strides[1].place + index * op.width, op.width)
        return
    for repeat in range(repeats + (tail > 0)):
        _feed_lanes(m, op, repeat, 0, op.lanes if repeat < repeats else tail)


@native
def _reduce_repeats(m: Machine, op: OpRow, repeats: int, tail: int) -> int:
    """Leaves the result of each repeat at `_RESULTS`, and returns the bits of their result."""
    base, width, count = address_of(m), op.width, repeats + (tail > 0)
    for first in range(0, repeats, _BATCH):
        _fold_repeats(m, op, first, min(_BATCH, repeats - first), op.lanes)
        copy_bytes(base + _RESULTS + first * width, base + _STAGE, _BATCH * width)
    if tail:
        activate_first(m, tail)
        _fold_repeats(m, op, repeats, 1, op.lanes)
        copy_element(base + _RESULTS + repeats * width, base + _STAGE, width)
        activate_first(m, op.lanes)
    if op.options[FLAGS] & IN_SEQUENCE:
        copy_element(base + _STAGE, base + _RESULTS, width)
        for k in range(1, count):
            copy_element(base + _STAGE + width, base + _RESULTS + k * width, width)
            fold(m, op, _STAGE, _STAGE, 2 * width, 2)
        return read_bits(m, _STAGE, width)
    source = _RESULTS
    while count > 1:
        _fill_neutral(m, op, source + count * width, REPEAT)
        count = (count + op.lanes - 1) // op.lanes
        fold(m, op, _STAGE, source, count * REPEAT, op.lanes)
        source = _STAGE
    return read_bits(m, source, width)


@native
def _sum_by_lane(m: Machine, op: OpRow, repeats: int, tail: int) -> int:
    """3510 adds up to four repeats lane by lane first: the same tree, over the repeats interleaved."""
    base, width = address_of(m), op.width
    nothing = spread_bits(1 << 8 * width - 1, width) if op.options[INFINITY] else 0  # adding -0 changes no float
    for k in range(4 * REPEAT // 8):
        poke(base + _STAGE + 8 * k, nothing)
    for repeat in range(repeats + (tail > 0)):
        source = base + m.strides[1].place + repeat * m.strides[1].repeat
        for lane in range(op.lanes if repeat < repeats else tail):
            copy_element(base + _STAGE + (4 * lane + repeat) * width, source + lane * width, width)
    fold(m, op, _STAGE, _STAGE, 4 * REPEAT, 4 * op.lanes)
    return read_bits(m, _STAGE, width)
