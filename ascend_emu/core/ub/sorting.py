"""Sort32 and MrgSort. A record is 8 bytes: a score, and from byte 4 an index. Equal scores keep their order."""

from typing import Annotated

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, peek, poke
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import NOWHERE, consume, field_of, locate, read_bits
from ascend_emu.core.machine.moves import arrived, carry, is_watched, keep_apart
from ascend_emu.core.machine.shadow import demand_sound, mark_sound
from ascend_emu.core.machine.state import IN_UB, REPEAT, SCRATCH, Machine, OpRow
from ascend_emu.core.stream.ops import InUB, Operand, Record, ToUB, UInt8, Within
from ascend_emu.core.ub.masks import warn_if_idle

RECORD = 8
_EXHAUSTED = -(1 << 62)

LISTS, SIZE, SCORE = range(3)  # the options of a merge: its lists, the bytes of a record, and where its score lies
UNCOUNTED = -1  # as the counts of a merge that did not suspend
Records = Annotated[int, Operand(IN_UB, RECORD)]
Length = Annotated[int, Within(0, 4095)]


@struct
class SortRecord(Record):
    dst: ToUB
    src0: InUB
    src1: InUB
    repeatTime: UInt8


@struct
class MergeRecord(Record):
    dst: ToUB
    src1: Records
    src2: Records
    src3: Records
    src4: Records
    length1: Length
    length2: Length
    length3: Length
    length4: Length
    ifExhaustedSuspension: int
    repeatTimes: UInt8


@inlined
def score_key(m: Machine, place: int, width: int) -> int:
    """An integer that orders as the score does. The two zeros are equal, and NaN is assumed to be the greatest."""
    bits, sign = read_bits(m, place, width), 1 << 8 * width - 1
    size = bits & sign - 1
    return sign - 1 if size > (0x7C00 if width == 2 else 0x7F800000) else -size if bits & sign else size


@native
def sort32(m: Machine, op: OpRow, r: SortRecord) -> None:
    count, width, keys = 32 * r.repeatTime, op.width, address_of(m) + SCRATCH
    warn_if_idle(m, not count)
    dst, scores = locate(m, r.dst, 0, count * RECORD), locate(m, r.src0, 0, count * width)
    indices = locate(m, r.src1, 0, count * 4)
    if not count or dst == NOWHERE or scores == NOWHERE or indices == NOWHERE:
        return
    keep_apart(m, dst, count * RECORD, r.src0, scores, count * width)
    keep_apart(m, dst, count * RECORD, r.src1, indices, count * 4)
    consume(m, r.src0, scores, count * width)
    m.repeats, watched = r.repeatTime, is_watched(m, r.src1, indices, count * 4)
    if watched and m.checking:
        m.data_dependent = 1
        mark_sound(m, dst, count * RECORD)
    for first in range(0, count if m.executing else 0, 32):
        for k in range(32):
            poke(keys + 8 * k, score_key(m, scores + (first + k) * width, width) * 32 - k)
        for k in range(32):
            rank, key = 0, peek(keys + 8 * k, np.int64)
            for other in range(32):
                rank += peek(keys + 8 * other, np.int64) > key
            to = dst + (first + rank) * RECORD
            poke(address_of(m) + to, np.int32(0))
            carry(m, watched, r.src0, to, scores + (first + k) * width, width)
            carry(m, watched, r.src1, to + 4, indices + 4 * (first + k), 4)
    arrived(m, watched, r.dst, dst, count * RECORD)


@native
def merge(m: Machine, op: OpRow, r: MergeRecord) -> None:
    """In `m.arguments` each list has its place, its end and its first key."""
    lists, nbytes, watched = op.options[LISTS], 0, False
    for k in range(lists):
        nbytes += op.options[SIZE] * field_of(address_of(r), 5 + k)
    warn_if_idle(m, not r.repeatTimes)
    dst = locate(m, r.dst, 0, nbytes * r.repeatTimes)
    if dst == NOWHERE:
        return
    to = dst
    for repeat in range(r.repeatTimes):
        for k in range(lists):
            ref, size = field_of(address_of(r), 1 + k), op.options[SIZE] * field_of(address_of(r), 5 + k)
            place = locate(m, ref, repeat * nbytes, repeat * nbytes + size)
            if place == NOWHERE:
                return
            m.arguments[k], m.arguments[4 + k] = place + repeat * nbytes, place + repeat * nbytes + size
            keep_apart(m, dst, nbytes * r.repeatTimes, ref, m.arguments[k], size)
            watched |= size > 0 and is_watched(m, ref, m.arguments[k], size) != 0
        end = _merge_lists(m, op, r, to, watched) if m.executing else to + nbytes
        arrived(m, watched, r.dst, to, end - to)
        to += nbytes
    m.repeats = (nbytes * r.repeatTimes + REPEAT - 1) // REPEAT
    if r.ifExhaustedSuspension or (watched and m.checking):
        m.data_dependent = 1
    m.special.merged_counts = 0 if r.ifExhaustedSuspension else UNCOUNTED
    for k in range(lists if r.repeatTimes and r.ifExhaustedSuspension else 0):
        used = field_of(address_of(r), 5 + k) - (m.arguments[4 + k] - m.arguments[k]) // op.options[SIZE]
        m.special.merged_counts |= used << 16 * k


@inlined
def _head(m: Machine, op: OpRow, k: int) -> int:
    """The key of a list's next record, with the list in its low bits so that an earlier list wins a tie."""
    if m.arguments[k] >= m.arguments[4 + k]:
        return _EXHAUSTED
    return score_key(m, m.arguments[k] + op.options[SCORE], op.width) * 4 + 3 - k


@native
def _merge_lists(m: Machine, op: OpRow, r: MergeRecord, to: int, watched: bool) -> int:
    """Returns the end of what it wrote."""
    width, heads = op.width, m.arguments
    for k in range(4):
        heads[8 + k] = _head(m, op, k) if k < op.options[LISTS] else _EXHAUSTED
        if r.ifExhaustedSuspension and k < op.options[LISTS] and heads[8 + k] == _EXHAUSTED:
            return to
    while True:
        best = max(max(heads[8], heads[9]), max(heads[10], heads[11]))
        if best == _EXHAUSTED:
            return to
        k = 3 - (best & 3)
        if watched and m.checking:
            demand_sound(m, heads[k] + op.options[SCORE], width, field_of(address_of(r), 1 + k))
        for at in range(0, op.options[SIZE], 8):
            carry(m, watched, field_of(address_of(r), 1 + k), to + at, heads[k] + at, 8)
        to += op.options[SIZE]
        heads[k] += op.options[SIZE]
        heads[8 + k] = _head(m, op, k)
        if r.ifExhaustedSuspension and heads[8 + k] == _EXHAUSTED:
            return to
