"""Which accesses of threads come before which.

Two are in order if one thread made both; if a barrier or a new call of their block lies between, or a barrier or a
signal between their cores; or if the first was followed by a fence, and the second's warp has since polled or updated
something that was written after that fence. A warp fences and polls as one.
"""

import numpy as np

from ascend_emu.check.threads.state import (
    APART,
    IN_BLOCK,
    IN_WARP,
    LEDGER,
    ORDERED,
    OWNER_WORDS,
    RELEASES,
    RUN,
    RUN_BYTES,
    THREAD_SHIFT,
    TIME_SHIFT,
    Run,
    Sight,
)
from ascend_emu.core.jit.intrinsics import item, load, store
from ascend_emu.core.jit.lists import append, calloc
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.simt.state import (
    BARRIER,
    FENCE,
    FINISH,
    LANES,
    MAX_THREADS,
    MAX_WARPS,
    RESUME,
    START,
    WARP_FENCE,
    Block,
    machine_of,
)

_OWN = -1


@native
def move_on(s: Sight, b: Block, event: int) -> None:
    if event == FINISH:
        return
    ledger, warp = item(LEDGER, s.ledger, 0), b.first_thread // LANES
    ledger.now = now = ledger.now + 1
    if event in (START, RESUME):
        run = item(RUN, append(ledger.runs, RUN_BYTES), 0)
        run.time, run.block, run.core, run.entry_time, run.entry_op = (
            now,
            b.block,
            s.core,
            s.entry_time,
            machine_of(b).op,
        )
        run.sites, run.threads_x, run.threads_y = b.sites, b.block_dim[0], b.block_dim[1]
        s.own_since = s.own_since if event == START and ledger.last_block == b.block == s.block else now
        s.resumed, ledger.last_block = now, b.block
    if event in (START, BARRIER):
        latest = 0
        for k in range(MAX_WARPS if s.block == b.block else 0):
            latest = max(latest, s.acquired[k])
        for k in range(MAX_WARPS):
            s.acquired[k] = latest
        s.phase, s.block, s.begun = now, b.block, now if event == START else s.begun
    elif event != RESUME:
        s.joined[warp], s.fenced[warp] = now, s.fenced[warp] if event == WARP_FENCE else now
        ledger.has_fenced |= event != WARP_FENCE
    if event == FENCE:
        ledger.fences = ledger.fences or calloc(b.grid_dim[0] * b.grid_dim[1] * b.grid_dim[2], 8 * OWNER_WORDS)
        ledger.is_exhausted |= ledger.fences == 0
        if ledger.fences:
            store(ledger.fences, b.block * OWNER_WORDS + warp, now)
            store(ledger.fences, b.block * OWNER_WORDS + MAX_WARPS, s.phase)


@inlined
def run_at(s: Sight, time: int) -> Run:
    runs = item(LEDGER, s.ledger, 0).runs
    low, high = s.run, s.run + 1
    if item(RUN, runs.address, low).time > time:
        low = 0
    elif high < runs.count and item(RUN, runs.address, high).time <= time:
        high = runs.count
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if item(RUN, runs.address, middle).time <= time else (low, middle)
    s.run = low
    return item(RUN, runs.address, low)


@native
def look_back(s: Sight, stamp: int, acquired: int) -> int:
    """How an access of an earlier run stands to this one."""
    time, fences = stamp >> TIME_SHIFT, item(LEDGER, s.ledger, 0).fences
    run, warp = run_at(s, time), (stamp >> THREAD_SHIFT) % MAX_THREADS // LANES
    if run.block == s.block:
        return _OWN
    if run.core < s.known_count and run.entry_time <= load(s.known, run.core, np.int64):
        return ORDERED
    if fences and time <= acquired:
        first = fences + 8 * run.block * OWNER_WORDS
        fenced = max(load(first, warp, np.int64), load(first, MAX_WARPS, np.int64))
        if time < min(fenced, acquired) or (stamp & RELEASES == RELEASES and load(first, warp, np.int64)):
            return ORDERED
    return APART


@inlined
def distance(s: Sight, stamp: int, thread: int, floor: int) -> int:
    """How an earlier access stands to one by this thread. All before the time `floor` is in order."""
    time, other, warp = stamp >> TIME_SHIFT, stamp >> THREAD_SHIFT & MAX_THREADS - 1, thread >> 5
    if time < floor:
        return ORDERED
    if time < s.resumed:
        if time >= s.own_since:
            return ORDERED
        if not s.looks_back and s.acquired[warp] < time:
            return APART
        found = look_back(s, stamp, s.acquired[warp])
        if found != _OWN:
            return found
    if time < s.phase or other == thread:
        return ORDERED
    if other >> 5 == warp:
        return ORDERED if time < s.joined[warp] else IN_WARP
    is_handed_over = time < min(s.fenced[other >> 5], s.acquired[warp])
    return ORDERED if is_handed_over or (stamp & RELEASES == RELEASES and time <= s.acquired[warp]) else IN_BLOCK
