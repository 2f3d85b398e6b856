"""Reduces a whole tensor to one result."""

from typing import Annotated

from ascend_emu.core.jit.intrinsics import address_of, copy_bytes, poke
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.diagnostics import NO_OPERAND, problem, report
from ascend_emu.core.machine.memory import NOWHERE, covers, feed, locate, produce, read_bits, spoil
from ascend_emu.core.machine.moves import copy_element, spread_bits, store_element
from ascend_emu.core.machine.shadow import CLOBBERED
from ascend_emu.core.machine.state import BLOCK, REPEAT, Machine, OpRow
from ascend_emu.core.stream.ops import InUB, Record, ToUB, UInt16, Within
from ascend_emu.core.ub.extent import COUNT, activate_extent
from ascend_emu.core.ub.masks import demand_normal_mode, enable_first, end_count_form
from ascend_emu.core.ub.reductions import (
    BATCH,
    FLAGS,
    IN_SEQUENCE,
    INDEX,
    INFINITY,
    RESULTS,
    STAGE,
    SUMS,
    feed_lanes,
    fill_neutral,
    find_bits,
    first_lane,
    fold_repeats,
    open_source,
    result_bytes,
)
from ascend_emu.core.ub.tree import fold
from ascend_emu.core.ub.walk import activate_first

MOST_REPEATS = 8192
_EVEN_LANES = 0x5555_5555_5555_5555

TOO_MANY = problem("parameter", "{name}: {a} repeats are more than the {b} that it can combine", fatal=True)


@struct
class WholeRecord(Record):
    dst: ToUB
    src: InUB
    sharedTmpBuffer: ToUB
    given: int
    low: int
    high: int
    repeatTime: Annotated[int, Within(0, MOST_REPEATS)]
    srcRepStride: UInt16


@native
def reduce_whole(m: Machine, op: OpRow, r: WholeRecord) -> None:
    counts = r.given == COUNT or m.counter_site != 0
    repeats, tail = activate_extent(m, r, op.lanes)
    flags, width, total = op.options[FLAGS], op.width, m.repeats
    if r.given == COUNT and flags & IN_SEQUENCE and total:
        end_count_form(m)
    elif r.given == COUNT and not flags & IN_SEQUENCE:
        demand_normal_mode(m)
    # Before 3510, a count is covered as whole repeats and then a tail, whose two results are combined last.
    split = r.given == COUNT and repeats > 0 and tail > 0 and not (flags & IN_SEQUENCE or m.has_registers)
    if m.has_mask_register and total > 1 and not flags & IN_SEQUENCE:
        _leave_mask(m, op, total, split)
    if total > MOST_REPEATS * 4 // max(width, 4):
        report(m, TOO_MANY, NO_OPERAND, total, MOST_REPEATS * 4 // max(width, 4), 0, 0)
        m.faulted = 1
        return
    if not total or not open_source(m, op, r.src, 1, r.srcRepStride, repeats, tail):
        return
    dst = locate(m, r.dst, 0, result_bytes(flags, width))
    by_lane = flags & SUMS != 0 and m.has_registers != 0 and counts and 1 < total <= 4
    bits = index = 0
    if m.executing:
        bits = _sum_by_lane(m, op, repeats, tail) if by_lane else _reduce_repeats(m, op, repeats, tail, split)
        if flags & INDEX or (not flags & SUMS and covers(dst, width, m.probe)):
            repeat = min(find_bits(m, op, RESULTS, total, bits), total - 1)
            if repeat == repeats:
                activate_first(m, tail)
            index = repeat * r.srcRepStride * (BLOCK // width) + first_lane(m, op, repeat, bits)
        if flags & SUMS:
            m.special.last_sum = bits
        else:
            m.special.last_extreme = bits
    unused = flags & IN_SEQUENCE or by_lane or (m.has_registers and (not flags & SUMS or total == 1 or width == 8))
    nbytes = 0 if unused else max(_work_bytes(op, total - split), 2 * width * split)
    if nbytes:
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


@inlined
def _work_bytes(op: OpRow, repeats: int) -> int:
    """A result for each repeat. An index is traced back through the levels, so each of those keeps its own blocks."""
    if op.options[FLAGS] & SUMS:
        return repeats * op.width
    pairs, start = repeats, 0
    while op.options[FLAGS] & INDEX and pairs > 1:
        start += (2 * pairs * op.width + BLOCK - 1) // BLOCK * BLOCK
        pairs = (2 * pairs + op.lanes - 1) // op.lanes
    return 0 if op.options[FLAGS] & INDEX and repeats == 1 else start + 2 * pairs * op.width


@inlined
def _leave_mask(m: Machine, op: OpRow, repeats: int, split: bool) -> None:
    """The mask of the vendor's last step."""
    if split:
        enable_first(m, 2)
    elif not op.options[FLAGS] & SUMS:  # values alternate with indices
        pairs = (2 * repeats + op.lanes - 1) // op.lanes
        enable_first(m, 2 * (repeats if pairs == 1 and op.options[FLAGS] & INDEX else pairs))
        m.mask_low, m.mask_high = m.mask_low & _EVEN_LANES, m.mask_high & _EVEN_LANES
    elif repeats > op.lanes:
        enable_first(m, (repeats + op.lanes - 1) // op.lanes)
    else:
        m.mask_low, m.mask_high = repeats, 0  # a count, left behind in normal mode


@native
def _feed_whole(m: Machine, op: OpRow, repeats: int, tail: int, index: int) -> None:
    """A sum comes from every lane, and an extreme from the lane that won."""
    if not op.options[FLAGS] & SUMS:
        feed(m, m.strides[1].place + index * op.width, op.width)
        return
    for repeat in range(repeats + (tail > 0)):
        feed_lanes(m, op, repeat, 0, op.lanes if repeat < repeats else tail)


@native
def _reduce_repeats(m: Machine, op: OpRow, repeats: int, tail: int, split: bool) -> int:
    """Leaves the result of each repeat at `RESULTS`, and returns the bits of their result."""
    base, width, count = address_of(m), op.width, repeats + (tail > 0)
    for first in range(0, repeats, BATCH):
        fold_repeats(m, op, first, min(BATCH, repeats - first), op.lanes)
        copy_bytes(base + RESULTS + first * width, base + STAGE, BATCH * width)
    if tail:
        activate_first(m, tail)
        fold_repeats(m, op, repeats, 1, op.lanes)
        copy_element(base + RESULTS + repeats * width, base + STAGE, width)
        activate_first(m, op.lanes)
    if op.options[FLAGS] & IN_SEQUENCE:
        copy_element(base + STAGE, base + RESULTS, width)
        for k in range(1, count):
            copy_element(base + STAGE + width, base + RESULTS + k * width, width)
            fold(m, op, STAGE, STAGE, 2 * width, 2)
        return read_bits(m, STAGE, width)
    source, last = RESULTS, read_bits(m, RESULTS + (count - 1) * width, width)
    apart = split and op.options[FLAGS] & SUMS != 0
    count -= apart
    while count > 1:
        fill_neutral(m, op, source + count * width, REPEAT)
        count = (count + op.lanes - 1) // op.lanes
        fold(m, op, STAGE, source, count * REPEAT, op.lanes)
        source = STAGE
    if apart:
        store_element(base + source + width, last, width)
        fold(m, op, STAGE, source, 2 * width, 2)
        source = STAGE
    return read_bits(m, source, width)


@native
def _sum_by_lane(m: Machine, op: OpRow, repeats: int, tail: int) -> int:
    """3510 adds up to four repeats lane by lane first: the same tree, over the repeats interleaved."""
    base, width = address_of(m), op.width
    nothing = spread_bits(1 << 8 * width - 1, width) if op.options[INFINITY] else 0  # adding -0 changes no float
    for k in range(4 * REPEAT // 8):
        poke(base + STAGE + 8 * k, nothing)
    for repeat in range(repeats + (tail > 0)):
        source = base + m.strides[1].place + repeat * m.strides[1].repeat
        for lane in range(op.lanes if repeat < repeats else tail):
            copy_element(base + STAGE + (4 * lane + repeat) * width, source + lane * width, width)
    fold(m, op, STAGE, STAGE, 4 * REPEAT, 4 * op.lanes)
    return read_bits(m, STAGE, width)
