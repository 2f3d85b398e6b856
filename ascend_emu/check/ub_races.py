"""Follows a core's records, and finds accesses to UB that nothing orders.

Each pipe has a vector clock. A signal posts its pipe's clock and a wait takes it over; two accesses to one byte race
if one writes and the earlier has not finished by the later one's clock.
"""

import numpy as np

from ascend_emu.check.gm_log import log_access, log_signal, note_examined
from ascend_emu.check.stamps import AUTHOR_MASK, enrol, first_since, imprint, imprint_runs, stamp_at
from ascend_emu.check.state import CHECKER_STATE, IMPLIED, MAX_RACES, PIPES, PLANES, CheckerState, S, V
from ascend_emu.core.jit.intrinsics import call, item, peek
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.machine.channels import channel_of
from ascend_emu.core.machine.memory import field_of, place_of, region_of
from ascend_emu.core.machine.state import (
    AWAITED,
    BARRIER,
    GM,
    IN_UB,
    MUTEX_CHANNELS,
    OP_ROW,
    QUEUE_CHANNELS,
    REGION_MASK,
    REGISTERS,
    SIGNAL,
    WRITE,
    Access,
    Machine,
    OpRow,
)


@native
def observe(m: Machine, op: OpRow, record: int) -> None:
    w = item(CHECKER_STATE, m.observer_state, 0)
    if not w.started:
        w.started, w.call.site, w.loaded[1], w.span_count = 1, 0, 0, 0
        _drain(w, PIPES)
        for plane in range(PLANES):
            w.lowest[plane], w.highest[plane] = REGISTERS, 0
    if m.call_site or w.call.site:
        call(w.follow_call, m, op, record)
        if op.flow:
            return
    # Where V can race with itself, writes go first: the stamps of an instruction's reads would hide older ones.
    strict = not (w.auto_sync or m.orders_vector)
    for turn in range(1 - strict, 2):
        for k in range(m.access_count):
            access = m.accesses[k]
            if (strict and access.kind == WRITE) == turn:
                continue
            if access.place >= GM // 2:
                log_access(m, w, op.pipe, k)
            elif access.place >= 0:
                visit(m, w, op, access, 0)
    if not record:
        return
    if m.meeting or m.cleaned:
        log_signal(m, w, op.pipe)
    elif op.role == BARRIER:
        _drain(w, op.pipe)
    elif op.role == AWAITED:
        _post(w, IMPLIED, op.pipe, w.now)
        _wait(w, IMPLIED, S)
    elif op.role:
        channel = channel_of(op, field_of(record, 0))
        if op.role == SIGNAL:
            _post(w, channel, op.pipe, w.now)
        elif not MUTEX_CHANNELS <= channel < QUEUE_CHANNELS or w.signallers[channel] != op.pipe:
            _wait(w, channel, op.pipe)
            for other in range(PIPES if channel >= QUEUE_CHANNELS else 0):  # a later queue may get this buffer's number
                w.channels[channel, other] = 0
    w.now += 1


@native
def _post(w: CheckerState, channel: int, pipe: int, time: int) -> None:
    for other in range(PIPES):
        w.channels[channel, other] = time if other == pipe else w.clocks[pipe, other]
    w.signallers[channel] = pipe


@native
def _wait(w: CheckerState, channel: int, waiter: int) -> None:
    """The scalar unit issues everything, so what it has waited for comes before all that follows."""
    for pipe in range(PIPES):
        if waiter in (S, pipe):
            for other in range(PIPES):
                w.clocks[pipe, other] = max(w.clocks[pipe, other], w.channels[channel, other])


@native
def _drain(w: CheckerState, barred: int) -> None:
    for pipe in range(PIPES):
        for other in range(PIPES):
            if barred == PIPES or barred == pipe == other:
                w.clocks[pipe, other] = w.now
    w.now += 1


@inlined
def _finished(m: Machine, w: CheckerState, pipe: int, plane: int, writes: int) -> int:
    """The time up to which the accesses of a plane come before one on `pipe`."""
    if plane // 2 != pipe or pipe > V:
        return w.clocks[pipe, plane // 2]
    return w.now if pipe == S or w.auto_sync or m.orders_vector else w.clocks[V, V]


@native
def visit(m: Machine, w: CheckerState, op: OpRow, access: Access, register: int) -> None:
    plane, region = 2 * op.pipe + (access.kind == WRITE), region_of(m, access.region)
    stamp = enrol(w, access.site, m.call_site, access.op, register)
    nbytes, count = access.nbytes, access.count
    if access.pitch == nbytes:
        nbytes, count = nbytes * count, 1
    first, end = access.place, access.place + (count - 1) * access.pitch + nbytes
    inside = region.start <= first and end <= min(region.start + region.size, REGISTERS)
    if count > 1 and inside and _is_clear(m, w, plane, first, end):
        imprint_runs(w, plane, access, stamp)
        return
    for run in range(count):
        # What lies outside the tensor has been reported as such.
        place = access.place + run * access.pitch
        start, stop = max(place, region.start), min(place + nbytes, region.start + region.size, REGISTERS)
        if start >= stop:
            continue
        _check(m, w, access, stamp, plane, start, stop)
        if plane == 2 * S:  # the value has arrived before anything else is issued
            note_examined(m, w, access)
        else:
            imprint(w, plane, start, stop, stamp)


@native
def _is_clear(m: Machine, w: CheckerState, ours: int, start: int, stop: int) -> bool:
    """Whether nothing could race anywhere in a stretch, so that its many short runs need no look of their own."""
    for plane in range(1 - ours % 2, PLANES, 2 - ours % 2):
        finished = _finished(m, w, ours // 2, plane, ours % 2)
        if w.latest[plane] > finished and first_since(w, plane, start, stop, finished) >= 0:
            return False
    return True


@native
def _check(m: Machine, w: CheckerState, access: Access, stamp: int, ours: int, start: int, stop: int) -> None:
    """Reports the latest rival first, since ordering that one may order the others."""
    pipe, writes = ours // 2, ours % 2
    while True:
        rival, theirs, place = 0, 0, 0
        for plane in range(1 - writes, PLANES, 2 - writes):
            finished = _finished(m, w, pipe, plane, writes)
            if w.latest[plane] <= finished or start >= w.highest[plane] or stop <= w.lowest[plane]:
                continue
            found = first_since(w, plane, start, stop, finished)
            other = stamp_at(w, plane, found) if found >= 0 else 0
            if other > rival:
                rival, theirs, place = other, plane, found
        if not rival:
            return
        if not (w.auto_sync and S in (pipe, theirs // 2)) and not m.hung:
            report_race(m, w, access, stamp, ours, theirs, place, stop)
        # From here on, as if the missing flag were there: the compiler inserts it, or it has been reported.
        _post(w, IMPLIED, theirs // 2, w.now - 1)
        _wait(w, IMPLIED, pipe)


@native
def report_race(
    m: Machine, w: CheckerState, access: Access, stamp: int, plane: int, rival: int, start: int, stop: int
) -> None:
    later, earlier = stamp >> 1 & AUTHOR_MASK, stamp_at(w, rival, start) >> 1 & AUTHOR_MASK
    for k in range(w.race_count):
        if w.races[k].later == later and w.races[k].earlier == earlier:
            w.races[k].count += 1
            return
    if w.race_count == MAX_RACES:
        return
    race, end = w.races[w.race_count], start
    while end < stop and stamp_at(w, rival, end) >> 1 & AUTHOR_MASK == earlier:
        end += 1
    w.race_count += 1
    op, race.word = item(OP_ROW, m.ops, access.op), 0
    for k in range(op.check_count):
        if op.flow:  # its record is gone, but a register instruction has only one operand in UB
            race.word = op.checks[k].word if op.checks[k].spaces == IN_UB else race.word
            continue
        ref = peek(m.record + 8 * op.checks[k].word, np.int64)
        if op.checks[k].spaces and ref & REGION_MASK == access.region and place_of(m, ref) <= start:
            race.word = race.word if race.word and plane % 2 else op.checks[k].word
    race.later, race.earlier, race.later_plane, race.earlier_plane = later, earlier, plane, rival
    race.region, race.start, race.stop, race.step, race.count = access.region, start, end, m.step, 1
