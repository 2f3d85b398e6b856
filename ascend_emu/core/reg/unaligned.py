"""Streams of unaligned loads and stores.

An unaligned register is held as a vector register: a block of data, then two words that say which bytes of UB it
stands for. A fresh one stands for none.
"""

from typing import Annotated

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, peek, poke
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.diagnostics import problem, report
from ascend_emu.core.machine.memory import NOWHERE, covers, locate, move, place_of
from ascend_emu.core.machine.shadow import first_junk, mark_junk, mark_sound, origin_of
from ascend_emu.core.machine.state import BLOCK, IN_UB, REPEAT, SCRATCH, Machine, OpRow
from ascend_emu.core.reg.registers import LanesRecord, load, register
from ascend_emu.core.stream.ops import ELEMENT, InRegister, Operand, Record

WHERE = 0  # the option that says where a store goes:
BY_POINTER, BY_AR, ANYWHERE = range(3)

NOT_PREPARED = problem(
    "uninitialized",
    "{name} starts at UB byte {a}, within a block that its unaligned register does not hold",
    "call LoadUnAlignPre at the start of each contiguous stream",
)
LEFT_BEHIND = problem(
    "parameter",
    "{name} is at UB byte {a}, but its unaligned register holds back {b} bytes that end at byte {c}",
    "end each contiguous stream with StoreUnAlignPost at the address where it stopped",
)
STALE_AR = problem(
    "uninitialized",
    "{name} stores at the offset in the AR register, which still holds whatever an earlier kernel left there",
    "call ClearSpr first",
)
NOT_SQUEEZED = problem(
    "parameter",
    "{name} takes its count from a Squeeze with STORE_REG, and there has been none since the last such store",
    "call the two in turn, or give a count",
)


@struct
class StreamRecord(Record):
    address: Annotated[int, Operand(IN_UB, ELEMENT)]
    ureg: InRegister
    src: InRegister
    count: int


@inlined
def _hold(m: Machine, ureg: int, start: int, stop: int) -> None:
    poke(address_of(m) + register(ureg) + BLOCK, start)
    poke(address_of(m) + register(ureg) + BLOCK + 8, stop)


@inlined
def _held(m: Machine, ureg: int) -> tuple[int, int]:
    at = address_of(m) + register(ureg) + BLOCK
    start, stop = peek(at, np.int64), peek(at + 8, np.int64)
    return (start, stop) if 0 <= start < m.ub_bytes and start < stop <= start + BLOCK else (0, 0)


@native
def prepare_loads(m: Machine, op: OpRow, r: StreamRecord) -> None:
    m.repeats = 1
    block = place_of(m, r.address) & -BLOCK
    _hold(m, r.ureg, block, block + BLOCK)


@native
def load_next(m: Machine, op: OpRow, r: LanesRecord) -> None:
    """`b` is the unaligned register, and `scalar` the bytes from here to the next load."""
    place, (start, stop) = place_of(m, r.a), _held(m, r.b)
    if place % BLOCK and not start <= place < stop and m.executing:
        report(m, NOT_PREPARED, r.a, place, 0, 0, 0)
    block = place + r.scalar & -BLOCK
    _hold(m, r.b, block, block + BLOCK)
    load(m, op, r)


@native
def store_first(m: Machine, op: OpRow, r: StreamRecord) -> None:
    m.repeats, m.idle_bytes = 1, REPEAT - r.count * op.width
    place = locate(m, r.address, 0, r.count * op.width)
    if place != NOWHERE and r.count:
        move(m, r.address, place, r.src, register(r.src), r.count * op.width)


@native
def _held_before(m: Machine, r: StreamRecord, place: int) -> int:
    """Where the bytes start that were held back for a store at `place`."""
    start, stop = _held(m, r.ureg)
    if start == stop or not m.executing:
        return place
    if stop == place:
        return start
    report(m, LEFT_BEHIND, r.address, place, stop - start, stop, 0)
    m.faulted = 1
    return place


@native
def _append(m: Machine, r: StreamRecord, offset: int, source: int, nbytes: int) -> None:
    place = locate(m, r.address, offset, offset + nbytes)
    if place == NOWHERE or not nbytes:
        return
    place += offset
    start, stop, held = _held_before(m, r, place), place + nbytes, register(r.ureg)
    if stop & -BLOCK > start:
        if start < place:
            move(m, r.address, start, r.ureg, held + start % BLOCK, place - start)
        start = stop & -BLOCK
        move(m, r.address, place, r.src, source, start - place)
    rest = max(start, place)
    if rest < stop:
        move(m, r.ureg, held + rest % BLOCK, r.src, source + rest - place, stop - rest)
    _hold(m, r.ureg, start, stop)


@native
def append(m: Machine, op: OpRow, r: StreamRecord) -> None:
    m.repeats = 1
    if op.options[WHERE] == BY_POINTER:
        m.idle_bytes = REPEAT - r.count * op.width
        _append(m, r, 0, register(r.src), r.count * op.width)
        return
    if not m.special.has_appended:
        report(m, STALE_AR, r.address, 0, 0, 0, 0)
    elif not m.special.has_squeezed:
        report(m, NOT_SQUEEZED, r.address, 0, 0, 0, 0)
    _append(m, r, m.special.appended, register(r.src), m.special.squeezed)
    m.special.appended += m.special.squeezed
    m.special.squeezed = m.special.has_squeezed = 0


@native
def append_mask(m: Machine, op: OpRow, r: StreamRecord) -> None:
    """A bit for each lane."""
    m.repeats = 1
    mask, span = register(r.src), 8 * op.width
    for byte in range(REPEAT // span):
        bits, junk = 0, -1
        for bit in range(8):
            lane = mask + byte * span + bit * op.width
            bits |= (m.memory[lane] & 1) << bit
            junk = max(junk, first_junk(m, lane, 1) if m.checking else -1)
        m.memory[SCRATCH + byte] = bits
        if junk >= 0:
            mark_junk(m, SCRATCH + byte, 1, origin_of(m, junk, r.src))
        elif m.checking:
            mark_sound(m, SCRATCH + byte, 1)
    _append(m, r, 0, SCRATCH, REPEAT // span)
    if m.feed_count and covers(SCRATCH, BLOCK, m.feeds[0].place):
        m.feeds[0].place, m.feeds[0].nbytes = mask + (m.feeds[0].place - SCRATCH) * span, span


@native
def flush(m: Machine, op: OpRow, r: StreamRecord) -> None:
    m.repeats = 1
    start, stop = _held(m, r.ureg)
    if op.options[WHERE] != ANYWHERE:
        stop = place_of(m, r.address) + (m.special.appended if op.options[WHERE] == BY_AR else 0)
        start = _held_before(m, r, stop)
    if start < stop and m.executing:
        move(m, r.address, start, r.ureg, register(r.ureg) + start % BLOCK, stop - start)
    _hold(m, r.ureg, 0, 0)


@native
def clear_ar(m: Machine, op: OpRow, r: Record) -> None:
    m.repeats = 1
    m.special.appended = m.special.squeezed = m.special.has_squeezed = 0
    m.special.has_appended = 1
