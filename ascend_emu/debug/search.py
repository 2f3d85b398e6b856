"""Runs records one by one in compiled code, until one does something that the debugger is looking for."""

from ctypes import Structure
from typing import Annotated, Any

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, item, peek, poke, set_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.dispatch import perform
from ascend_emu.core.machine.memory import host_of, region_of
from ascend_emu.core.machine.state import COMBINE, GM, IN_REGISTERS, OP_ROW, REPEAT, WRITE, Access, Machine, OpRow
from ascend_emu.core.reg.registers import register
from ascend_emu.core.stream import ops
from ascend_emu.core.stream.regions import Array
from ascend_emu.debug.memory import PAGE
from ascend_emu.debug.nonfinite import first_nonfinite

MAX_RANGES = 16
ANY_CORE = -1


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
    access_count: int  # of the last record

    # What to look for.
    range_count: int
    ranges: Annotated[Any, Range * MAX_RANGES]
    floats: int  # the table of `nonfinite`, or 0
    before: int  # and its copy of memory
    stops_at_reports: int

    # What was found.
    touched: int  # a bit for each range that the last record wrote
    nonfinite: int  # the place of such a result of the last record, or -1
    probe_writer: int  # the index of the last record that wrote the probe, or -1


STOP_CONDITIONS = numba_type(StopConditions)


@native
def drive(m: Machine, conditions: StopConditions, words: int, starts: int, index: int, end: int, in_call: bool) -> int:
    """Runs records from `index` to `end`, or to just after one that finds something. Returns the next index."""
    conditions.touched, conditions.nonfinite, conditions.probe_writer = 0, -1, -1
    while index < end and not conditions.touched and conditions.nonfinite < 0:
        if not in_call:
            conditions.record = index
        m.probe_hit = m.report_count = conditions.access_count = 0
        perform(m, words + 8 * peek(starts + 8 * index, np.int64))
        while m.resume:  # a call that was too long to expand
            m.fuel = 1 << 30
            perform(m, m.record)
        if m.probe_hit:
            conditions.probe_writer = index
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
            elif conditions.range_count:
                reach = (access.count - 1) * access.pitch + access.nbytes
                _note_write(m, conditions, address_of(m) + access.place, reach)
    for k in range(op.check_count if conditions.range_count and record else 0):
        ref = peek(record + 8 * op.checks[k].word, np.int64)
        if op.checks[k].spaces & IN_REGISTERS and region_of(m, ref).space == IN_REGISTERS:
            _note_write(m, conditions, address_of(m) + register(ref), REPEAT)
    if conditions.floats:
        conditions.nonfinite = first_nonfinite(m, op, record, conditions.floats, conditions.before)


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
