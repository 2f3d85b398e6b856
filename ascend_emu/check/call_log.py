"""The log of a vector function's instructions, and which bytes of UB they really used.

A load has no mask, and at a tail it reaches past what the kernel means to read. Which of its lanes matter shows only
later, so the log is read backwards: a lane is used if it gets through the masks on its way to a store, a reduction
or an index. Usage is a length, since masks nearly always enable the first lanes.
"""

import ctypes

import numpy as np

from ascend_emu.check.stamps import AUTHOR_MASK, enrol
from ascend_emu.check.state import CallLog, CheckerState, Event
from ascend_emu.core.jit.intrinsics import address_of, copy_bytes, item, peek, set_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.machine.memory import field_of, region_of
from ascend_emu.core.machine.state import (
    IN_REGISTERS,
    LANEWISE,
    OP_ROW,
    READ,
    REGION_BITS,
    REGION_MASK,
    REGISTER_COUNT,
    REPEAT,
    WIRED,
    WRITE,
    Machine,
    OpRow,
)
from ascend_emu.core.reg.permute import LANES, SOURCE_BYTES, TABLE
from ascend_emu.isa.cross_lane import SIGN, ZERO

NONE = REGISTER_COUNT  # as a register
_UNREAD = -1  # as a demand. A result that nothing reads counts as used, since a kernel computes nothing in vain
_UNKNOWN = -1 << 30
_EVENT_BYTES = ctypes.sizeof(Event)


@inlined
def _number(ref: int) -> int:
    return (ref >> REGION_BITS) // REPEAT % REGISTER_COUNT


@inlined
def mixed(key: int, word: int) -> int:
    return (key ^ key >> 29) * 0x2545F4914F6CDD1D + word


@inlined
def open_call(log: CallLog) -> None:
    log.count = log.loop_end = log.key = log.is_cut = log.instructions = log.uses_junk = 0
    set_bytes(address_of(log.names), 0, 4 * REGISTER_COUNT)
    set_bytes(address_of(log.extents), 0xFF, 2 * REGISTER_COUNT)


@inlined
def log_declaration(log: CallLog, record: int) -> None:
    number = _number(field_of(record, 0))
    log.names[number], log.extents[number] = field_of(record, 1), -1


@native
def log_instruction(m: Machine, w: CheckerState, op: OpRow, record: int) -> None:
    """A compiled loop shows each instruction once. It goes in as the last iteration, after a gap for the others."""
    log, earlier = w.call, m.iterations - 1 if m.period else 0
    if m.period and log.count >= log.loop_end:
        log.count += earlier * m.period
        log.loop_end = log.count + m.period
    e, extent = log.events[log.count], REPEAT - m.idle_bytes
    if op.mask and log.extents[_number(peek(record + 8 * op.mask, np.int64))] >= 0:
        extent = min(extent, log.extents[_number(peek(record + 8 * op.mask, np.int64))])
    e.op, e.fences, e.period, e.earlier, e.demand = op.id, m.fences, max(m.period, 1), earlier, _UNKNOWN
    e.moved, e.results[0], e.results[1], e.source_count, e.stores, e.nbytes = NONE, NONE, NONE, 0, 0, 0
    m.fences = m.idle_bytes = e.region = 0
    log.instructions += 1
    key = (op.id << 16 | extent) << 32 | earlier
    for k in range(op.check_count):
        check = op.checks[k]
        if check.spaces != IN_REGISTERS:
            e.stores |= check.writes
            e.region = peek(record + 8 * check.word, np.int64) & REGION_MASK if check.spaces else e.region
            continue
        number = _number(peek(record + 8 * check.word, np.int64))
        e.moved = number if e.moved == NONE else e.moved
        if check.writes:
            e.results[int(e.results[0] != NONE)] = number
        else:
            number = number if log.extents[number] >= 0 else NONE  # what was never written holds nothing of any load
            e.sources[e.source_count] = number
            e.caps[e.source_count] = REPEAT if check.word in (op.mask, op.unmasked) else extent
            e.source_count += 1
        key = mixed(key, number)
    if e.stores and log.extents[e.moved] < 0:  # an unaligned stream starts
        e.results[0] = e.moved
    log.extents[e.results[0]] = log.extents[e.results[1]] = REPEAT if op.unmasked else extent
    for k in range(m.access_count):  # a gather has an event for each, and only the last has its result
        access, name = m.accesses[k], log.names[e.moved] or e.moved + 1
        tensor = region_of(m, access.region)
        if k:
            copy_bytes(address_of(e) + _EVENT_BYTES, address_of(e), _EVENT_BYTES)
            e.results[0] = NONE
            log.count += 1
            e = log.events[log.count]
        e.author = enrol(w, access.site, m.call_site, op.id, name) >> 1 & AUTHOR_MASK
        e.kind, e.region, e.nbytes, e.stride = access.kind, access.region, access.nbytes, access.pitch
        e.place = access.place + earlier * access.pitch
        key = mixed(key, (name << 32) + e.nbytes)
        key = mixed(mixed(key, (e.place << 32) + e.stride), (tensor.start << 32) + tensor.size)
    log.count += 1
    log.key = mixed(log.key, key)


@native
def trace_back(m: Machine, w: CheckerState, thorough: bool) -> None:
    """Gives each access the bytes that it used, and gathers those into runs, the latest first.

    The gap before a compiled loop is filled only until the iterations are alike, unless this is to be `thorough`.
    """
    log = w.call
    set_bytes(address_of(log.demands), 0xFF, 2 * REGISTER_COUNT)
    log.run_count, end = 0, log.count
    while end:
        period, left = log.events[end - 1].period, log.events[end - 1].earlier
        while True:
            is_steady = not thorough
            for k in range(end - 1, end - period - 1, -1):
                is_steady &= _step_back(m, log, log.events[k])
                if log.events[k].used:
                    is_steady &= _join_run(w, log, k)
            end -= period
            if is_steady or not left:
                break
            left -= 1
            copy_bytes(address_of(log.events[end - period]), address_of(log.events[end]), period * _EVENT_BYTES)
            for k in range(end - period, end):
                log.events[k].place -= log.events[k].stride
        for k in range(end, end + period if left else end):
            e = log.events[k]
            if e.used:
                run = log.runs[w.authors[e.author].run].access
                run.place -= left * e.stride
                run.nbytes += left * e.stride if run.count == 1 else 0
                run.count += left if run.count > 1 else 0
        end -= left * period


@inlined
def _step_back(m: Machine, log: CallLog, e: Event) -> bool:
    """Hands the demand for an event's results on to its sources. True if it is as in the next iteration."""
    op = item(OP_ROW, m.ops, e.op)
    first = _UNREAD if e.results[0] == NONE else log.demands[e.results[0]]
    second = first if e.results[1] == NONE else log.demands[e.results[1]]
    log.demands[e.results[0]] = log.demands[e.results[1]] = _UNREAD
    if first == second == _UNREAD or op.flow not in (LANEWISE, WIRED):
        first = second = REPEAT
    is_steady, e.demand = e.demand == first * 1024 + second, first * 1024 + second
    slot, used, demand = REPEAT // op.lanes if op.lanes else op.width, e.nbytes, max(first, second)
    if op.flow == WIRED:
        first, second = _wired_back(op, first, second)
        used = (REPEAT + second if second else first) if e.region and not e.stores else used
    elif op.flow == LANEWISE and e.region and not e.stores:
        used = ((first + slot - 1) // slot * op.bits[1] + 7) // 8
    log.uses_junk |= used > e.nbytes or (e.stores != 0 and not used)
    e.used = min(used, e.nbytes)
    for k in range(e.source_count):
        wanted = min(demand, e.caps[k]) + slot - 1 & -slot
        if op.flow == WIRED:
            wanted = REPEAT if k > (op.options[SOURCE_BYTES] > REPEAT) else second if k else first
        log.demands[e.sources[k]] = max(log.demands[e.sources[k]], wanted)
        log.uses_junk |= wanted > 0 and e.sources[k] == NONE
    return is_steady


@inlined
def _wired_back(op: OpRow, first: int, second: int) -> tuple[int, int]:
    """How much of its two sources a wiring needs, for so much of its two results."""
    nbytes, low, high = op.options[SOURCE_BYTES], 0, 0
    if min(first, second) == REPEAT or (nbytes == op.width and first > 0):
        return min(nbytes, REPEAT), max(nbytes - REPEAT, 0)
    for lane in range(op.options[LANES]):
        wire, byte = peek(op.options[TABLE] + 2 * lane, np.int16), lane * op.width
        if wire != ZERO and byte % REPEAT < (first if byte < REPEAT else second):
            reach = (wire % SIGN + 1) * op.width
            low, high = (max(low, reach), high) if reach <= REPEAT else (low, max(high, reach - REPEAT))
    return low, high


@inlined
def _join_run(w: CheckerState, log: CallLog, k: int) -> bool:
    """Adds an access to the last run of its author. True if that of each earlier iteration would join it likewise."""
    e = log.events[k]
    author = w.authors[e.author]
    if author.run < log.run_count and log.runs[author.run].author == e.author:
        run = log.runs[author.run]
        access, follows, run.event = run.access, run.event == k + e.period, k
        gap = access.place - e.place
        if access.region == e.region and access.count == 1 and -access.nbytes <= gap <= e.used:
            access.nbytes = max(access.nbytes + gap, e.used) - min(gap, 0)
            access.place -= max(gap, 0)
            return follows and access.place == e.place and 0 <= e.stride <= e.used
        if access.region == e.region and access.nbytes == e.used < gap and (access.count == 1 or gap == access.pitch):
            access.place, access.pitch, access.count = e.place, gap, access.count + 1
            return follows and gap == e.stride
    run, author.run = log.runs[log.run_count], log.run_count
    log.run_count += 1
    run.author, run.event, access = e.author, k, run.access
    access.place, access.nbytes, access.pitch, access.count = e.place, e.used, 0, 1
    access.kind, access.region, access.site, access.op = WRITE if e.kind == WRITE else READ, e.region, author.site, e.op
    return False
