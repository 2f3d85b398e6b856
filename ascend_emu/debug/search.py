"""Runs records one by one in compiled code, until one does something that the debugger is looking for."""

from ctypes import Structure
from typing import Annotated, Any

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, item, peek, poke, set_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.dispatch import perform
from ascend_emu.core.machine.memory import field_of, host_of, place_of, region_of
from ascend_emu.core.machine.state import COMBINE, GM, IN_REGISTERS, OP_ROW, REPEAT, WRITE, Access, Machine, OpRow
from ascend_emu.core.reg.registers import register
from ascend_emu.core.stream import ops
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.ub.specials import COMPARE_REGISTER
from ascend_emu.debug.memory import PAGE
from ascend_emu.debug.nonfinite import first_nonfinite

MAX_RANGES = 16
ANY_CORE = -1
INNER_BITS = 24  # of a position as one number
MOST_WRITES = 8  # that are logged apart for one record


@struct
class Range(Structure):
    """Watched bytes, by their addresses in this process."""

    start: int
    stop: int
    core: int
    first_record: int  # a register lives only for one call
    last_record: int


@struct
class StopConditions(Structure):
    heap: int
    heap_size: int
    dirty: int  # a byte for each page of the heap
    writers: int  # for each page, the first and the last record that has ever written it
    record: int  # of the history
    key: int  # the position, as one number
    access_count: int  # of the last record
    log: int  # if not 0, where each write goes as a key, a start and a stop; those of GM count from GM in the heap
    logged: int

    # What to look for.
    range_count: int
    ranges: Annotated[Any, Range * MAX_RANGES]
    floats: int  # the table of `nonfinite`, or 0
    before: int  # and its copy of memory
    stops_at_reports: int

    # What was found.
    touched: int  # a bit for each range that the last record wrote
    nonfinite: int  # the place of such a result of the last record, or -1


STOP_CONDITIONS = numba_type(StopConditions)


@native
def drive(m: Machine, conditions: StopConditions, words: int, starts: int, index: int, end: int, in_call: bool) -> int:
    """Runs records from `index` to `end`, or to just after one that finds something. Returns the next index."""
    conditions.touched, conditions.nonfinite = 0, -1
    while index < end and not conditions.touched and conditions.nonfinite < 0:
        if not in_call:
            conditions.record = index
        conditions.key = conditions.record << INNER_BITS | index * in_call
        m.probe_hit = m.report_count = conditions.access_count = 0
        perform(m, words + 8 * peek(starts + 8 * index, np.int64))
        while m.resume:  # a call that was too long to expand
            m.fuel = 1 << 30
            perform(m, m.record)
        index += 1
        if m.report_count and conditions.stops_at_reports:
            break
    return index


@native
def observe(m: Machine, op: OpRow, record: int) -> None:
    conditions = item(STOP_CONDITIONS, m.observer_state, 0)
    conditions.access_count = m.access_count
    for k in range(m.access_count):
        access = m.accesses[k]
        if access.kind in (WRITE, COMBINE):
            if access.place >= GM // 2:
                _note_store(m, conditions, access)
            else:
                stop = access.place + (access.count - 1) * access.pitch + access.nbytes
                _note_write(m, conditions, address_of(m) + access.place, stop - access.place)
                _log(conditions, access.place, _whole_repeats(m, op, record, stop))
    for k in range(op.check_count if record and (conditions.range_count or conditions.log) else 0):
        ref = peek(record + 8 * op.checks[k].word, np.int64)
        if op.checks[k].spaces & IN_REGISTERS and region_of(m, ref).space == IN_REGISTERS:
            _note_write(m, conditions, address_of(m) + register(ref), REPEAT)
            if op.checks[k].writes or not op.lanes:  # an unaligned register is both read and written
                _log(conditions, register(ref), register(ref) + REPEAT)
    if record and op.words > 2 and field_of(record, 0) == COMPARE_REGISTER:  # which is no operand
        _log(conditions, register(COMPARE_REGISTER), register(COMPARE_REGISTER) + REPEAT)
    if conditions.floats:
        conditions.nonfinite = first_nonfinite(m, op, record, conditions.floats, conditions.before)


@inlined
def _whole_repeats(m: Machine, op: OpRow, record: int, stop: int) -> int:
    """Where a result would end if its mask left out no lane."""
    if not (record and op.lanes):
        return stop
    start, repeat = place_of(m, field_of(record, 0)), max(op.lanes * op.bits[0] // 8, 1)
    region = region_of(m, field_of(record, 0))
    return max(stop, min(stop + (start - stop) % repeat, region.start + region.size))


@native
def _log(conditions: StopConditions, start: int, stop: int) -> None:
    """Spans may be wider than what was written, so those of one record are joined to keep them few."""
    if not conditions.log:
        return
    for back in range(1, min(conditions.logged, MOST_WRITES) + 1):
        entry = conditions.log + 24 * (conditions.logged - back)
        if peek(entry, np.int64) != conditions.key:
            break
        low, high = peek(entry + 8, np.int64), peek(entry + 16, np.int64)
        is_near = low - REPEAT <= start <= high + REPEAT or back >= MOST_WRITES - 1
        if is_near and (low >= GM) == (start >= GM):
            poke(entry + 8, min(low, start))
            poke(entry + 16, max(high, stop))
            return
    entry, conditions.logged = conditions.log + 24 * conditions.logged, conditions.logged + 1
    poke(entry, conditions.key)
    poke(entry + 8, start)
    poke(entry + 16, stop)


@native
def last_cover(log: int, count: int, byte: int, end: int) -> int:
    """The key of the last write in a log that covers a byte and comes before the key `end`; or -1."""
    low = 0
    while low < count:
        middle = (low + count) // 2
        if peek(log + 24 * middle, np.int64) < end:
            low = middle + 1
        else:
            count = middle
    for entry in range(log + 24 * (count - 1), log - 1, -24):
        if peek(entry + 8, np.int64) <= byte < peek(entry + 16, np.int64):
            return peek(entry, np.int64)
    return -1


@native
def _note_write(m: Machine, conditions: StopConditions, address: int, nbytes: int) -> None:
    for k in range(conditions.range_count):
        watched = conditions.ranges[k]
        alive = watched.first_record <= conditions.record <= watched.last_record
        if alive and address < watched.stop and watched.start < address + nbytes and watched.core in (m.core, ANY_CORE):
            conditions.touched |= 1 << k


@native
def _note_store(m: Machine, conditions: StopConditions, access: Access) -> None:
    region = region_of(m, access.region)
    for burst in range(access.count):
        place = access.place + burst * access.pitch
        start, stop = max(place, region.start), min(place + access.nbytes, region.start + region.size)
        if start < stop:
            address = host_of(m, start)
            _note_write(m, conditions, address, stop - start)
            _log(conditions, GM + address - conditions.heap, GM + address - conditions.heap + stop - start)
            set_bytes(address + conditions.heap_size, 0, stop - start)
            for page in range(
                (address - conditions.heap) // PAGE, (address - conditions.heap + stop - start - 1) // PAGE + 1
            ):
                _note_page(conditions, page)


@inlined
def _note_page(conditions: StopConditions, page: int) -> None:
    poke(conditions.dirty + page, np.uint8(1))
    poke(conditions.dirty + page + conditions.heap_size // PAGE, np.uint8(1))
    writers = conditions.writers + 16 * page
    poke(writers, min(peek(writers, np.int64), conditions.record))
    poke(writers + 8, max(peek(writers + 8, np.int64), conditions.record))


@native
def _list_starts(rows: int, words: int, count: int, starts: int) -> int:
    at = found = 0
    while at < count:
        poke(starts + 8 * found, at)
        at += item(OP_ROW, rows, peek(words + 8 * at, np.int64)).words
        found += 1
    return found


def record_starts(words: Array) -> Array:
    """The word at which each record of a stream starts."""
    starts = np.empty(len(words) // 2, np.int64)
    return starts[: _list_starts(ops.ROWS_ADDRESS, words.ctypes.data, len(words), starts.ctypes.data)].copy()
