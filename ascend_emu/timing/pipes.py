"""Gives each event its start and its end.

The scalar unit issues in program order, and each pipe works through its own events in order. A core goes as far as it
can alone; its copies then queue for L2 and HBM with those of all other cores, earliest first.
"""

from ctypes import Structure, c_double
from typing import Annotated, Any

from ascend_emu.chips import MAX_CORES
from ascend_emu.core.jit.intrinsics import item
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.state import GM
from ascend_emu.timing.events import EVENT, HBM, L2, MTE2, MTE3, WAITING, Event, Kind, S, V
from ascend_emu.timing.figures import Figures, Real

_NEVER = 1e300
_LOAD_NS = 2000  # the span over which HBM's load is averaged
_SCALAR_LINE = 64  # bytes in a line of the scalar unit's data cache
_SCALAR_LINES = 512
_STAGGER = 197  # lines; without it, x[i] and y[i] would always push each other out
_L2_LINES = 4099


@struct
class PipeState(Structure):
    cursor: int  # its next event
    free: Real  # when it can start that
    done: Real  # when all that it has started will have ended
    busy: Real
    freer: int  # the events that set `free` and `done`
    ender: int


@struct
class CoreState(Structure):
    first: int
    stop: int
    started: Real
    cold_fetch: Real  # how long the next vector call waits for its code
    has_arrived: int  # at the SyncAll in hand
    pipes: Annotated[Any, PipeState * 4]
    lines: Annotated[Any, c_double * _SCALAR_LINES]


@struct
class Meeting(Structure):
    awaited: int  # cores that have yet to signal
    time: Real
    cause: int  # of the last signal


@struct
class L2Line(Structure):
    number: int
    core: int  # that touched it last
    free: Real


@struct
class Simulation(Structure):
    figures: Annotated[Any, Figures]
    cycle: Real  # in nanoseconds
    head_start: Real  # before the first core starts
    events: int  # addresses
    cores: int
    meetings: int
    core_count: int
    has_news: int  # a meeting has become complete
    l2_free: Real
    l2_busy: Real
    hbm_free: Real
    hbm_busy: Real
    hbm_load: Real  # the share of the time before `load_time` for which it was busy
    load_time: Real
    lines: Annotated[Any, L2Line * _L2_LINES]  # that short copies have touched lately
    requests: Annotated[Any, c_double * (2 * MAX_CORES)]  # when each copying pipe can start its next copy


CORE_STATE, MEETING = numba_type(CoreState), numba_type(Meeting)


@inlined
def _occupy(pipe: PipeState, event: Event, start: float, free: float, end: float) -> None:
    end, pipe.freer, pipe.ender = max(end, pipe.done), pipe.cursor, pipe.cursor
    event.start, event.end, event.busy = start, end, end - max(start, pipe.done)
    pipe.busy += end - max(start, pipe.done)
    pipe.free, pipe.done = free, end


@inlined
def _hold(pipe: PipeState, event: Event, start: float, end: float) -> None:
    event.start, event.end, pipe.freer = start, end, pipe.cursor
    if end >= pipe.done:
        pipe.ender = pipe.cursor
    pipe.free, pipe.done = end, max(pipe.done, end)


@inlined
def _drained(core: CoreState) -> float:
    """When all that has been issued will have ended, if that is known yet."""
    done = 0.0
    for pipe in range(4):
        done = max(done, core.pipes[pipe].done if core.pipes[pipe].cursor == core.pipes[S].cursor else _NEVER)
    return done


@inlined
def _last_to_end(core: CoreState) -> int:
    """The cause of `_drained`."""
    cause, done = ~core.pipes[S].cursor, core.pipes[S].done
    for pipe in range(V, MTE3 + 1):
        if core.pipes[pipe].done > done:
            cause, done = core.pipes[pipe].ender, core.pipes[pipe].done
    return cause


@inlined
def issue_time(sim: Simulation, event: Event) -> float:
    cycles = sim.figures.queue_cycles if event.queued else sim.figures.flag_cycles
    if event.kind == Kind.VECTOR or event.kind == Kind.LOAD or event.kind == Kind.STORE:
        cycles = sim.figures.call_cycles
    return sim.cycle * cycles + event.is_new * sim.figures.code_ns


@inlined
def _ready(sim: Simulation, at: int, event: Event) -> float:
    return item(EVENT, sim.events, at - event.after).end if event.after else 0.0


@inlined
def _post(sim: Simulation, event: Event, time: float, cause: int) -> None:
    meeting = item(MEETING, sim.meetings, event.place)
    if time > meeting.time:
        meeting.cause = cause
    meeting.awaited, meeting.time = meeting.awaited - 1, max(meeting.time, time)
    sim.has_news |= meeting.awaited == 0


@inlined
def _met(sim: Simulation, event: Event) -> float:
    meeting = item(MEETING, sim.meetings, event.place)
    return _NEVER if meeting.awaited else meeting.time + (1 - event.bypass) * sim.figures.sync_all_ns


@native
def _issue(sim: Simulation, core: CoreState) -> None:
    """Runs the scalar unit until it must wait for something whose time is not yet known."""
    scalar, figures, cycle = core.pipes[S], sim.figures, sim.cycle
    while scalar.cursor < core.stop:
        event = item(EVENT, sim.events, scalar.cursor)
        kind, now = event.kind, scalar.free
        if not event.opens and item(EVENT, sim.events, scalar.cursor - 1).awaited:
            now = max(now, item(EVENT, sim.events, scalar.cursor - 1).end + cycle * figures.handoff_cycles)
            if now >= _NEVER:
                return
            item(EVENT, sim.events, scalar.cursor - 1).idle = now - scalar.free
        cost = issue_time(sim, event)
        if event.pipe != S:
            event.start = scalar.free = scalar.done = now + cost
            scalar.busy += cost
            scalar.cursor += 1
            continue
        ready, cause = max(now, _ready(sim, scalar.cursor, event)), scalar.cursor - event.after
        if kind == Kind.SET_UP:
            cost = figures.set_up_ns
        elif kind == Kind.COMPUTE:
            cost = cycle * event.work
        elif kind == Kind.ACCESS:
            vector, cost = core.pipes[V], cycle * event.work
            handed_over = vector.done + cycle * figures.handoff_cycles
            if handed_over > ready:
                cause = vector.ender
            ready = max(ready, handed_over if vector.cursor == scalar.cursor else _NEVER)
        elif kind == Kind.FETCH:
            line = event.place // _SCALAR_LINE
            slot = (line + event.place // GM * _STAGGER) % _SCALAR_LINES
            is_cached = core.lines[slot] == line and not event.bypass
            cost = cycle * event.work if is_cached else figures.l2_latency_ns
            core.lines[slot] = line
        elif kind == Kind.DRAIN or kind == Kind.END:
            ready, cause = _drained(core), _last_to_end(core)
        elif kind == Kind.POST:
            _post(sim, event, now, ~scalar.cursor)
            cost *= 1 - event.bypass
        elif kind == Kind.TAKE:
            ready, cause = max(now, _met(sim, event)), item(MEETING, sim.meetings, event.place).cause
        elif kind == Kind.MEET:
            if not core.has_arrived and _drained(core) < _NEVER:
                _post(sim, event, _drained(core), _last_to_end(core))
                core.has_arrived = True
            ready, cause = _met(sim, event), item(MEETING, sim.meetings, event.place).cause
        if ready >= _NEVER:
            return
        core.has_arrived, event.idle, event.cause = False, ready - now, cause if ready > now else ~scalar.cursor
        if kind in WAITING:
            _hold(scalar, event, now, ready)
        else:
            _occupy(scalar, event, ready, ready + cost, ready + cost)
        scalar.cursor += 1


@native
def _work(sim: Simulation, index: int, number: int) -> None:
    """Runs one pipe up to its next copy, or until it must wait for something whose time is not yet known."""
    core, figures = item(CORE_STATE, sim.cores, index), sim.figures
    pipe = core.pipes[number]
    while pipe.cursor < core.pipes[S].cursor:
        event = item(EVENT, sim.events, pipe.cursor)
        if event.pipe == number:
            kind, now = event.kind, max(event.start, pipe.free)
            ready = max(now, _ready(sim, pipe.cursor, event))
            if ready >= _NEVER:
                return
            event.cause = pipe.freer if pipe.free > event.start else ~pipe.cursor
            if ready > now:
                event.cause = pipe.cursor - event.after
            event.idle = ready - now if kind == Kind.WAIT else 0.0
            if kind == Kind.LOAD or kind == Kind.STORE:
                sim.requests[2 * index + number - MTE2] = ready
                return
            if kind == Kind.VECTOR:
                work = event.work + event.stall + figures.function_cycles
                work = max(work, figures.least_function_cycles - event.latency)
                issued, core.cold_fetch = ready + core.cold_fetch + sim.cycle * work, 0.0
                unhidden = min(event.latency, figures.overlap_cycles or event.latency)
                _occupy(pipe, event, ready, issued + sim.cycle * unhidden, issued + sim.cycle * event.latency)
            elif kind == Kind.WAIT:
                _hold(pipe, event, now, ready)
            else:
                if pipe.done > now:
                    now, event.cause = pipe.done, pipe.ender
                event.start = event.end = now
                if kind == Kind.POST:
                    _post(sim, event, now, pipe.cursor)
                elif kind != Kind.SIGNAL:  # which waits for earlier work too, but holds up no later work
                    _hold(pipe, event, now, now)
        pipe.cursor += 1


@native
def _advance(sim: Simulation, index: int) -> None:
    core, before, progress = item(CORE_STATE, sim.cores, index), -2, -1
    while progress > before:
        _issue(sim, core)
        before, progress = progress, core.pipes[S].cursor
        for number in range(V, MTE3 + 1):
            _work(sim, index, number)
            progress += core.pipes[number].cursor


@inlined
def _turn_at_line(sim: Simulation, number: int, core: int, start: float) -> float:
    """Different cores are served one by one."""
    line = sim.lines[number % _L2_LINES]
    turn = max(start, line.free) if line.number == number and line.core != core else start
    line.number, line.core, line.free = number, core, turn + sim.figures.line_ns
    return turn


@native
def _serve(sim: Simulation, request: int) -> None:
    pipe, figures = item(CORE_STATE, sim.cores, request // 2).pipes[MTE2 + request % 2], sim.figures
    event, start = item(EVENT, sim.events, pipe.cursor), sim.requests[request]
    free = start + max(event.work / figures.core_gbs, sim.cycle * figures.copy_cycles)
    in_l2 = event.nbytes * event.count / figures.l2_gbs
    sim.l2_free, sim.l2_busy = max(sim.l2_free, start) + in_l2, sim.l2_busy + in_l2
    event.limit, free = L2 if sim.l2_free > free else 0, max(free, sim.l2_free)
    if event.nbytes * event.count < figures.sector_bytes:
        turn = _turn_at_line(sim, event.place // int(figures.sector_bytes), request // 2, start)
        event.limit, free = L2 if turn > free else event.limit, max(free, turn)
    per_burst = figures.bypass_bytes if event.bypass else figures.burst_bytes
    per_burst += event.lockstep * figures.lockstep_bytes
    overhead = event.misses * per_burst + event.straddles * figures.sector_bytes
    in_hbm = (event.missed + overhead + event.evicted * figures.write_back_cost) / figures.hbm_gbs
    if in_hbm:
        kept = _LOAD_NS / (_LOAD_NS + max(0.0, start - sim.load_time))
        sim.hbm_load, sim.load_time = kept * (sim.hbm_load + in_hbm / _LOAD_NS), start
        sim.hbm_free, sim.hbm_busy = max(sim.hbm_free, start) + in_hbm, sim.hbm_busy + in_hbm
        event.limit, free = HBM if sim.hbm_free > free else event.limit, max(free, sim.hbm_free)
    latency = figures.store_latency_ns if event.kind == Kind.STORE else figures.l2_latency_ns
    if event.missed:
        latency = figures.hbm_latency_ns + figures.loaded_latency_ns * min(sim.hbm_load, 1.0)
    _occupy(pipe, event, start, free, free + latency)
    pipe.cursor += 1
    sim.requests[request] = _NEVER


@native
def simulate(sim: Simulation) -> None:
    for index in range(sim.core_count):
        core = item(CORE_STATE, sim.cores, index)
        core.started = core.pipes[S].free = sim.head_start + index * sim.figures.dispatch_ns
        for at in range(core.first, core.stop):
            event = item(EVENT, sim.events, at)
            event.end, event.opens = _NEVER, at == core.first
        for number in range(4):
            core.pipes[number].cursor = core.first
        sim.requests[2 * index] = sim.requests[2 * index + 1] = _NEVER
    sim.has_news = True
    while True:
        while sim.has_news:
            sim.has_news = False
            for index in range(sim.core_count):
                _advance(sim, index)
        earliest, time = 0, _NEVER
        for request in range(2 * sim.core_count):
            if sim.requests[request] < time:
                earliest, time = request, sim.requests[request]
        if time == _NEVER:
            return
        _serve(sim, earliest)
        _advance(sim, earliest // 2)
