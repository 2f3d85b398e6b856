"""Which bytes of each copy go to HBM: a set-associative L2 that writes back its least recently used lines.

The cores take turns, a copy at a time. That is close to their true order, and leaves the traffic independent of time.
"""

from ctypes import Structure

import numpy as np

from ascend_emu.core.jit.intrinsics import item, peek, poke
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.timing.events import EVENT, Event, Kind

LINE = 512
_PAGE_LINES = 64  # these fall in neighbouring sets; pages are scattered
# A way holds `line << 8 | dirty << 4 | valid`, with a bit of each for each sector.


@struct
class Cache(Structure):
    tags: int  # address; in a set, the most recently used way comes first
    sets: int
    ways: int
    sector: int
    events: int  # address
    cursors: int  # address: for each core, its next event and its end
    cores: int


@inlined
def _ones(bits: int) -> int:
    return (bits & 1) + (bits >> 1 & 1) + (bits >> 2 & 1) + (bits >> 3 & 1)


@inlined
def _use(cache: Cache, line: int, sectors: int, writes: bool) -> tuple[int, int]:
    """How many sectors had to be fetched, and how many written back."""
    scattered = (line // _PAGE_LINES * 0x2545F4914F6CDD1D ^ line // _PAGE_LINES) >> 20
    scattered = (scattered ^ scattered >> 17) * 0x2545F4914F6CDD1D >> 24 & 0xFFFFFFF
    first = cache.tags + 8 * cache.ways * ((scattered + line % _PAGE_LINES) % cache.sets)
    held = 0
    for at in range(first, first + 8 * cache.ways, 8):
        pushed, held = held, peek(at, np.int64)
        poke(at, pushed)
        if held >> 8 == line or not held:
            break
    state, evicted = (held & 255, 0) if held >> 8 == line else (0, _ones(held >> 4))
    poke(first, line << 8 | state | sectors | (sectors << 4 if writes else 0))
    return 0 if writes else _ones(sectors & ~state), evicted


@native
def _copy(cache: Cache, event: Event) -> None:
    sector, writes = cache.sector, event.kind == Kind.STORE
    per_line = LINE // sector
    nbytes, count = event.nbytes, event.count
    if event.pitch == nbytes and nbytes < sector:  # short bursts that lie end to end share their sectors
        nbytes, count = nbytes * count, 1
    touched = missed = evicted = misses = straddles = 0
    for burst in range(count if nbytes else 0):
        start = event.place + burst * event.pitch
        low, high = start // sector, (start + nbytes - 1) // sector + 1
        fetched = 0
        for line in range(low // per_line, low // per_line if event.bypass else (high - 1) // per_line + 1):
            sectors = (1 << min(high - line * per_line, per_line)) - (1 << max(low - line * per_line, 0))
            wanted, lost = _use(cache, line, sectors, writes)
            fetched += wanted
            evicted += lost * sector
        touched += high - low
        missed += fetched * sector
        if fetched or event.bypass:
            misses += 1
            straddles += (high - low - 1) * sector >= nbytes
    if event.bypass:
        missed, evicted = (0, nbytes * count) if writes else (nbytes * count, 0)
    event.work = max(event.work, touched * sector)
    event.missed, event.evicted, event.misses, event.straddles = missed, evicted, misses, straddles


@native
def run_copies(cache: Cache) -> None:
    left = True
    while left:
        left, last_place = False, 0
        for cursor in range(cache.cursors, cache.cursors + 16 * cache.cores, 16):
            at, end = peek(cursor, np.int64), peek(cursor + 8, np.int64)
            while at < end:
                event = item(EVENT, cache.events, at)
                at += 1
                if event.kind == Kind.LOAD or event.kind == Kind.STORE:
                    _copy(cache, event)
                    event.lockstep, last_place, left = event.place == last_place, event.place, True
                    break
            poke(cursor, at)
