"""The observer that turns a stream into events."""

from ctypes import Structure, c_int8, c_int64
from typing import Annotated, Any

import numpy as np

from ascend_emu.core.dma.scalar import BYPASSES, SIDES, ArithmeticRecord
from ascend_emu.core.jit.intrinsics import address_of, call, item, peek, set_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.channels import channel_of
from ascend_emu.core.machine.memory import field_of
from ascend_emu.core.machine.state import (
    AWAITED,
    CHANNELS,
    COMBINE,
    GM,
    OVER_READ,
    READ,
    REGION_MASK,
    REPEAT,
    WRITE,
    Machine,
    OpRow,
)
from ascend_emu.isa.enums import CacheRwMode, Pipe
from ascend_emu.timing.banks import conflict_factor
from ascend_emu.timing.engine import Engine, begin, schedule
from ascend_emu.timing.events import EVENT, Event, Kind, S, V
from ascend_emu.timing.figures import Figures
from ascend_emu.timing.prices import THROUGH_REGISTERS, Price

_RECENT = 32  # spans of UB that a pipe remembers
_ARRAYS = 1 << 10
_SITES = 1 << 16
_WALKS = 1 << 12
MAX_SHARES = 1 << 14


@struct
class Span(Structure):
    low: int
    high: int
    writes: int
    event: int


@struct
class Walk(Structure):
    """A call of a vector function that has been scheduled. One with the same arguments takes as long."""

    key: int
    number: int
    cycles: int
    assumed_cycles: int


@struct
class Share(Structure):
    """The cycles of a walk that ended with an instruction from one site."""

    walk: int
    site: int
    cycles: int


@struct
class EventRecorder(Structure):
    events: int  # address
    count: int
    core_start: int
    block_start: int  # the first event of the block in hand
    prices: int  # address
    figures: Annotated[Any, Figures]
    is_counted: int  # the kernel's language tells of its arithmetic
    last_read: int  # the latest event that a further GetValue can overlap
    auto_sync: int
    barriers: int  # between all cores, in this block so far
    gm_bytes: int  # of the copy in hand
    ub_bytes: int
    gathers: int
    walks_made: int
    is_walking: int
    assumed_cycles: int  # of the walk in hand
    share_count: int
    first_share: int  # of the walk in hand
    signals: Annotated[Any, c_int64 * CHANNELS]  # the last event on each
    uncached: Annotated[Any, c_int8 * _ARRAYS]  # for each, the `CacheRwMode` that bypasses L2
    visits: Annotated[Any, c_int64 * _SITES]  # by site, the last event from there
    span_counts: Annotated[Any, c_int64 * 4]
    spans: Annotated[Any, Span * (4 * _RECENT)]
    walks: Annotated[Any, Walk * _WALKS]
    shares: Annotated[Any, Share * MAX_SHARES]
    engine: Annotated[Any, Engine]


EVENT_RECORDER, PRICE, COUNTS = map(numba_type, (EventRecorder, Price, ArithmeticRecord))


@native
def observe(m: Machine, op: OpRow, record: int) -> None:
    w = item(EVENT_RECORDER, m.observer_state, 0)
    price, event = item(PRICE, w.prices, op.id), item(EVENT, w.events, w.count)
    kind = price.kind
    if kind == Kind.LOAD or kind == Kind.STORE:
        _measure_copy(w, m, event, kind == Kind.LOAD, record != 0)
    if not record or kind == Kind.NOTHING:
        return
    if kind >= Kind.REGISTER:
        retired = w.engine.retired
        schedule(w.engine, m, price, record)
        _share(w, m.site, w.engine.retired - retired)
        w.assumed_cycles += price.assumed * (w.engine.retired - retired)
        return
    if kind != Kind.LEAVE:
        event.op, event.site, event.kind, event.queued = op.id, m.site, kind, price.queued
        event.assumed = max(event.assumed, price.assumed)
        event.pipe = S if kind == Kind.SETTING or op.pipe == Pipe.ALL else op.pipe
    if kind == Kind.ENTER:
        _begin_walk(w)
        return
    if kind == Kind.CALL:
        _time_call(w, m, op, record)
        if m.resume:
            return
    elif kind == Kind.LEAVE:
        event.kind, event.work, event.place = Kind.VECTOR.value, w.engine.retired, w.walks_made
        event.assumed = w.assumed_cycles / max(w.engine.retired, 1)
    elif kind == Kind.VECTOR:
        _time_vector(w, m, op, price)
    elif kind == Kind.ACCESS:
        _time_access(w, m, event)
    elif kind == Kind.COMPUTE:
        _time_arithmetic(w, item(COUNTS, record, 0), event)
    else:
        _connect(w, op, record, event)
    if kind != Kind.COMPUTE:
        event.is_new, w.visits[event.site % _SITES] = w.visits[event.site % _SITES] <= w.core_start, w.count
    if w.auto_sync and m.access_count:
        _order(w, m, event.pipe)
    w.count += 1


@inlined
def _time_access(w: EventRecorder, m: Machine, event: Event) -> None:
    access, figures = m.accesses[0], w.figures
    if m.access_count and access.place >= GM:
        event.kind, event.place, event.bypass = Kind.FETCH.value, access.place, access.kind == COMBINE
        event.assumed = event.bypass
    if m.access_count and access.kind == READ:
        event.work, w.last_read = 1 if w.last_read == w.count - 1 else figures.read_cycles, w.count
    else:
        event.work = figures.write_cycles
    event.work += 0 if w.is_counted else figures.uncounted_cycles


@inlined
def _time_arithmetic(w: EventRecorder, counts: ArithmeticRecord, event: Event) -> None:
    figures, w.is_counted = w.figures, True
    event.work = counts.floats * figures.float_cycles + counts.divisions * figures.division_cycles
    if w.last_read == w.count - 1 and not event.work:  # it only works out the next address
        w.last_read = w.count
    event.work += counts.integers * figures.integer_cycles


@inlined
def _connect(w: EventRecorder, op: OpRow, record: int, event: Event) -> None:
    """Notes what a record says about others."""
    kind = event.kind
    field = field_of(record, 0) if op.words > 2 else 0
    if kind == Kind.SIGNAL:
        w.signals[channel_of(op, field)] = w.count
    elif kind == Kind.WAIT:
        signal = w.signals[channel_of(op, field)]
        event.after = w.count - signal if signal > w.block_start else 0
    elif kind == Kind.MEET:
        w.barriers += 1
        event.place = -w.barriers
    elif kind == Kind.POST or kind == Kind.TAKE:
        event.place = field
    elif kind == Kind.HINT:
        array = (field & REGION_MASK) % _ARRAYS
        w.uncached[array] = w.uncached[array] & ~op.options[SIDES] | op.options[SIDES] * op.options[BYPASSES]


@native
def begin_block(w: EventRecorder) -> None:
    set_bytes(address_of(w.uncached), 0, _ARRAYS)
    w.block_start, w.barriers = w.count, 0
    w.count += 1  # an event that is all zeros is a block's set-up


@inlined
def _begin_walk(w: EventRecorder) -> None:
    begin(w.engine)
    w.walks_made += 1
    w.first_share, w.assumed_cycles = w.share_count, 0


@native
def _share(w: EventRecorder, site: int, cycles: int) -> None:
    if not cycles:
        return
    for k in range(w.share_count - 1, w.first_share - 1, -1):
        if w.shares[k].site == site:
            w.shares[k].cycles += cycles
            return
    if w.share_count < MAX_SHARES:
        share = w.shares[w.share_count]
        share.walk, share.site, share.cycles = w.walks_made, site, cycles
        w.share_count += 1


@native
def _time_call(w: EventRecorder, m: Machine, op: OpRow, record: int) -> None:
    key = op.id + 1
    for word in range(1, op.words):  # with the site, since shares of a walk name their callers
        key = (key ^ key >> 29) * 0x2545F4914F6CDD1D + peek(record + 8 * word, np.int64)
    walk = w.walks[(key * 0x2545F4914F6CDD1D >> 40) % _WALKS]
    if walk.key != key and not w.is_walking:
        _begin_walk(w)
        m.call_site, w.is_walking = -1, 1  # a dry run enters the function only for an observer that asks
        call(op.handler, m, op, record)
    if w.is_walking and not m.resume:  # a long call is suspended, and its record comes again
        walk.key, walk.number, walk.cycles, w.is_walking = key, w.walks_made, w.engine.retired, 0
        walk.assumed_cycles = w.assumed_cycles
    event = item(EVENT, w.events, w.count)
    event.kind, event.work, event.place = Kind.VECTOR.value, walk.cycles, walk.number
    event.assumed = walk.assumed_cycles / max(walk.cycles, 1)


@native
def _time_vector(w: EventRecorder, m: Machine, op: OpRow, price: Price) -> None:
    event, repeats, cycles = item(EVENT, w.events, w.count), m.repeats, price.cycles
    if not price.lanewise:  # a copy counts bursts
        repeats = max(repeats, (_bytes_in_ub(m) + REPEAT - 1) // REPEAT)
    event.latency, event.awaited = price.latency, op.role == AWAITED
    if m.has_registers:  # a vector function of its own: load, operate, store
        sources, event.latency = 0, price.latency + THROUGH_REGISTERS
        for k in range(1, op.operands if price.lanewise else 0):
            sources += op.bits[k] > 1
        cycles = max(cycles if price.single else cycles / 2, 1 if sources < 2 else (sources + 2) // 2)
    event.work = repeats * cycles
    if price.lanewise and repeats:
        event.stall = event.work * (conflict_factor(m, op, event) - 1)


@inlined
def _bytes_in_ub(m: Machine) -> int:
    """What the instruction wrote there."""
    total = 0
    for k in range(m.access_count):
        access = m.accesses[k]
        if access.place < GM and access.kind == WRITE:
            total += access.nbytes * access.count
    return total


@native
def _measure_copy(w: EventRecorder, m: Machine, event: Event, is_load: bool, is_whole: bool) -> None:
    """Further bursts in GM are taken to follow the pattern of the first."""
    for k in range(m.access_count):
        access = m.accesses[k]
        if access.place < GM:
            continue
        if not w.gm_bytes:
            event.place, event.pitch, event.region = access.place, access.pitch, access.region
            event.assumed = access.kind == COMBINE
            event.nbytes, w.gathers = min(access.nbytes, 1 << 30), access.kind == OVER_READ
        elif w.gm_bytes == event.nbytes:
            event.pitch = max(0, access.place - event.place)
        w.gm_bytes += access.nbytes * access.count
    w.ub_bytes += _bytes_in_ub(m)
    if not is_whole:
        return
    if w.gm_bytes and w.gathers:  # it picks from these bytes, and may repeat them
        event.work, event.nbytes, event.count = w.ub_bytes, min(event.nbytes, w.ub_bytes), 1
    elif w.gm_bytes:
        event.count = w.gm_bytes // event.nbytes
    side = CacheRwMode.READ if is_load else CacheRwMode.WRITE
    event.bypass = w.uncached[event.region % _ARRAYS] & side.value != 0
    w.gm_bytes = w.ub_bytes = 0


@native
def _order(w: EventRecorder, m: Machine, pipe: int) -> None:
    """The compiler's own synchronisation: the scalar unit waits for any pipe, and V for V, if they share bytes."""
    latest = w.block_start
    for k in range(min(m.access_count, _RECENT)):
        access = m.accesses[k]
        if access.place >= GM:
            continue
        low, high = access.place, access.place + (access.count - 1) * access.pitch + access.nbytes
        writes = access.kind != READ and access.kind != OVER_READ
        for other in range(V, 4 if pipe == S else V + 1 if pipe == V else V):
            for age in range(1, _RECENT + 1):
                span = w.spans[other * _RECENT + (w.span_counts[other] - age) % _RECENT]
                if span.event <= latest:
                    break
                if span.low < high and low < span.high and (writes or span.writes) and span.event < w.count:
                    latest = span.event
        if pipe != S:
            span = w.spans[pipe * _RECENT + w.span_counts[pipe] % _RECENT]
            span.low, span.high, span.writes, span.event = low, high, writes, w.count
            w.span_counts[pipe] += 1
    if latest > w.block_start:
        item(EVENT, w.events, w.count).after = w.count - latest
