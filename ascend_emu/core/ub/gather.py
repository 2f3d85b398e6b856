"""Moves by tables of byte offsets: Gather, Scatter and Gatherb."""

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, peek
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.diagnostics import problem, report
from ascend_emu.core.machine.memory import NOWHERE, consume, covers, feed, locate, move, place_of, read_bits
from ascend_emu.core.machine.moves import arrived, carry, copy_element, is_watched, keep_apart
from ascend_emu.core.machine.shadow import is_suspect
from ascend_emu.core.machine.state import BLOCK, REPEAT, Machine, OpRow
from ascend_emu.core.stream.ops import InUB, Record, ToUB, UInt8, UInt16, UInt32
from ascend_emu.core.ub.extent import COUNT, activate_extent, all_active
from ascend_emu.core.ub.masks import demand_normal_mode, warn_if_idle
from ascend_emu.core.ub.walk import activate_first

SCATTERS, OFFSET_LIMIT = 0, 1  # options

ODD_OFFSET = problem(
    "alignment",
    "{name}: {operand} ({tensor}) leads to byte {a}, which is no multiple of {b}",
    "offsets and the base count bytes: multiply each index by the element's size",
)
SAME_OFFSET = problem(
    "overlap",
    "{name}: {operand} ({tensor}) sends different values to byte {a}, and the device does not promise which stays",
    "make the offsets differ, or mask the spare lanes off",
    severity="warning",
)
FAR_OFFSET = problem("parameter", "{name}: {operand} ({tensor}) holds {a}, but this chip takes offsets below {b}")


@struct
class IndexedRecord(Record):
    dense: InUB
    indexed: InUB
    offsets: InUB
    base: UInt32
    given: int
    low: int
    high: int
    repeatTime: UInt8
    repStride: UInt16


@struct
class BlocksRecord(Record):
    dst: ToUB
    src: InUB
    offset: InUB
    repeatTime: UInt8
    dstBlkStride: UInt8
    dstRepStride: UInt16


@inlined
def _offset(m: Machine, offsets: int, k: int) -> int:
    return np.int64(peek(address_of(m) + offsets + 4 * k, np.uint32))  # type: ignore[return-value]


@native
def _survey(m: Machine, ref: int, offsets: int, count: int, base: int, width: int) -> None:
    """Uses `count` offsets, and leaves the least and the greatest in `m.arguments`."""
    consume(m, ref, offsets, 4 * count)
    m.data_dependent = 1
    low, high, joined = np.uint32(0xFFFFFFFF), np.uint32(0), np.uint32(0)
    for k in range(count):
        offset = peek(address_of(m) + offsets + 4 * k, np.uint32)
        low, high, joined = min(low, offset), max(high, offset), np.uint32(joined | offset)
    m.arguments[0], m.arguments[1] = (low, high) if m.executing else (np.uint32(0), np.uint32(0))
    for k in range(count if m.executing and (np.int64(joined) | base) & width - 1 and not m.faulted else 0):
        if (base + _offset(m, offsets, k)) % width:
            report(m, ODD_OFFSET, ref, base + _offset(m, offsets, k), width, 0, 0)
            return


@native
def move_indexed(m: Machine, op: OpRow, r: IndexedRecord) -> None:
    lanes = min(REPEAT // op.width, 128)
    if r.given == COUNT:
        demand_normal_mode(m)
    repeats, tail = activate_extent(m, r, lanes)
    if r.given == COUNT or (all_active(m, lanes) and r.repStride * BLOCK == lanes * op.width):
        if m.repeats:
            _move_span(m, op, r, 0, 0, repeats * lanes + tail)
        return
    for repeat in range(m.repeats):
        if repeat == repeats:
            activate_first(m, tail)
        for run in range(m.run_count):
            lane, stop = m.runs[2 * run], m.runs[2 * run + 1]
            if not _move_span(
                m, op, r, repeat * r.repStride * BLOCK + lane * op.width, repeat * lanes + lane, stop - lane
            ):
                return


@native
def _move_span(m: Machine, op: OpRow, r: IndexedRecord, byte: int, first: int, count: int) -> bool:
    """Moves `count` elements that lie side by side from `byte` of the dense operand, by the offsets from `first`."""
    width, nbytes = op.width, count * op.width
    dense, offsets = locate(m, r.dense, byte, byte + nbytes), locate(m, r.offsets, 4 * first, 4 * (first + count))
    if dense == NOWHERE or offsets == NOWHERE:
        return False
    dense, offsets = dense + byte, offsets + 4 * first
    _survey(m, r.offsets, offsets, count, r.base, width)
    low, high = m.arguments[0], m.arguments[1]
    if locate(m, r.indexed, r.base + low, r.base + high + width) == NOWHERE:
        return False
    if high >= op.options[OFFSET_LIMIT]:
        report(m, FAR_OFFSET, r.offsets, high, op.options[OFFSET_LIMIT], 0, 0)
    start = place_of(m, r.indexed) + r.base
    if m.checking and start + low < dense + nbytes and dense < start + high + width:
        for k in range(count):
            if op.options[SCATTERS]:
                keep_apart(m, start + _offset(m, offsets, k), width, r.dense, dense, nbytes)
            else:
                keep_apart(m, dense, nbytes, r.indexed, start + _offset(m, offsets, k), width)
    if op.options[SCATTERS]:
        _scatter(m, op, r, dense, start, offsets, count)
        return True
    watched = is_watched(m, r.indexed, start + low, high - low + width)
    if watched or (offsets < dense + nbytes and dense < offsets + 4 * count):
        for k in range(count):
            # The offsets may be overwritten on the way, and must still lead nowhere else.
            carry(m, watched, r.indexed, dense + k * width, start + max(low, min(high, _offset(m, offsets, k))), width)
            if covers(dense + k * width, width, m.probe):
                feed(m, offsets + 4 * k, 4)
    elif m.executing:
        for k in range(count):
            copy_element(address_of(m) + dense + k * width, address_of(m) + start + _offset(m, offsets, k), width)
    arrived(m, watched, r.dense, dense, nbytes)
    return True


@native
def _scatter(m: Machine, op: OpRow, r: IndexedRecord, source: int, start: int, offsets: int, count: int) -> None:
    width, low, high = op.width, m.arguments[0], m.arguments[1]
    watched = is_watched(m, r.dense, source, count * width)
    watched |= m.checking != 0 and is_suspect(m, start + low, high - low + width)
    for k in range(count if m.executing else 0):
        to = start + max(low, min(high, _offset(m, offsets, k)))
        carry(m, watched, r.dense, to, source + k * width, width)
        if covers(to, width, m.probe):
            feed(m, offsets + 4 * k, 4)
    for k in range(count if m.executing and m.checking and not m.faulted else 0):
        offset = max(low, min(high, _offset(m, offsets, k)))
        if read_bits(m, start + offset, width) != read_bits(m, source + k * width, width):
            report(m, SAME_OFFSET, r.offsets, r.base + offset, 0, 0, 0)
            break
    arrived(m, watched, r.indexed, start + low, high - low + width)


@native
def gather_blocks(m: Machine, op: OpRow, r: BlocksRecord) -> None:
    m.repeats, block, count = r.repeatTime, max(r.dstBlkStride, 1) * BLOCK, 8 * r.repeatTime
    if m.has_mask_register:
        m.mask_low = m.mask_high = -1
    warn_if_idle(m, not count)
    if not count:
        return
    dst = locate(m, r.dst, 0, (r.repeatTime - 1) * r.dstRepStride * BLOCK + 7 * block + BLOCK)
    offsets = locate(m, r.offset, 0, 4 * count)
    if dst == NOWHERE or offsets == NOWHERE:
        return
    _survey(m, r.offset, offsets, count, 0, BLOCK)
    low, high = m.arguments[0], m.arguments[1]
    src = locate(m, r.src, low, high + BLOCK)
    for k in range(count if src != NOWHERE else 0):
        to, source = (
            dst + k // 8 * r.dstRepStride * BLOCK + k % 8 * block,
            src + max(low, min(high, _offset(m, offsets, k))),
        )
        keep_apart(m, to, BLOCK, r.src, src + low, high - low + BLOCK)
        move(m, r.dst, to, r.src, source, BLOCK)
