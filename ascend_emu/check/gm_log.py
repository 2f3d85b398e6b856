"""Writes down a core's accesses to GM, to be judged once all cores have run."""

import ctypes

import numpy as np

from ascend_emu.check.state import (
    CHECKER_STATE,
    ENTRY,
    EXAMINE,
    FLUSH,
    LOG_ENTRIES,
    MTE2,
    PIPES,
    RECENT,
    CheckerState,
    Entry,
    S,
)
from ascend_emu.core.jit.intrinsics import address_of, call, copy_bytes, item, peek, poke, set_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import Buffer
from ascend_emu.core.machine.memory import region_of
from ascend_emu.core.machine.shadow import UNWRITTEN, mark_junk, origin_here
from ascend_emu.core.machine.state import (
    BLOCK,
    GM,
    IN_GM,
    OVER_READ,
    READ,
    REGION_BITS,
    REGION_MASK,
    WRITE,
    Access,
    Machine,
)
from ascend_emu.core.sync import ALL_LINES

_ENTRY_BYTES = ctypes.sizeof(Entry)


@native
def _open_entry(m: Machine, w: CheckerState, pipe: int, kind: int) -> None:
    w.log_count = min(w.log_count + 1, LOG_ENTRIES)
    m.pause |= w.log_count >= LOG_ENTRIES // 16
    entry = w.log[w.log_count - 1]
    set_bytes(address_of(entry), 0, _ENTRY_BYTES)
    entry.kind, entry.core, entry.pipe, entry.time = kind, m.core, pipe, w.now
    entry.site, entry.op, entry.step = m.site, m.op, m.step
    copy_bytes(address_of(entry.finished), address_of(w.clocks) + 8 * PIPES * pipe, 8 * PIPES)


@inlined
def log_signal(m: Machine, w: CheckerState, pipe: int) -> None:
    """A core's arrival at a meeting counts as a write there, and its wait as a poll."""
    meeting, cleaned = m.meeting, m.cleaned
    m.meeting = m.cleaned = 0
    _open_entry(m, w, pipe, FLUSH if cleaned else WRITE if meeting > 0 else READ)
    entry = w.log[w.log_count - 1]
    if meeting:
        entry.address, entry.finished[pipe] = abs(meeting), w.now
    elif cleaned == ALL_LINES:
        entry.address = ALL_LINES
    elif region_of(m, cleaned).space == IN_GM and peek(w.bases + 8 * (cleaned & REGION_MASK), np.int64) >= 0:
        entry.address = peek(w.bases + 8 * (cleaned & REGION_MASK), np.int64) + (cleaned >> REGION_BITS)


@native
def log_access(m: Machine, w: CheckerState, pipe: int, k: int) -> None:
    access, kind = m.accesses[k], m.accesses[k].kind
    base = peek(w.bases + 8 * access.region, np.int64)
    if pipe == MTE2:
        w.loaded[1] = 0
    if base < 0:
        return
    _open_entry(m, w, pipe, kind)
    entry = w.log[w.log_count - 1]
    entry.region, entry.address = access.region, base + access.place - region_of(m, access.region).start
    entry.nbytes, entry.pitch, entry.count = access.nbytes, access.pitch, access.count
    if kind == OVER_READ:  # only its ends are sure to be read
        entry.nbytes, entry.pitch, entry.count, entry.kind = 1, access.nbytes - 1, 2, READ
    elif access.pitch == access.nbytes:
        entry.nbytes, entry.count = access.nbytes * access.count, 1
    # A plain copy names its source, and then a destination of the same shape.
    partner = k + 1 if kind == READ else k - 1
    other = m.accesses[partner if 0 <= partner < m.access_count else k]
    is_copy = pipe != S and other.place < GM // 2 and other.nbytes >= access.nbytes and other.count == access.count
    if is_copy and kind == READ:
        w.loaded[0], w.loaded[1] = other.place, other.place + (other.count - 1) * other.pitch + other.nbytes
        w.load_time, w.examiner = w.now, 0
    elif is_copy and kind == WRITE:
        _describe_store(m, w, entry, access, other)
    if access.region == w.workspace and kind != OVER_READ and (is_copy or kind != READ):
        call(w.follower, m, access, other)


@inlined
def note_examined(m: Machine, w: CheckerState, access: Access) -> None:
    """A kernel may poll GM by copying it to UB and reading that."""
    if w.loaded[0] <= access.place < w.loaded[1] and w.examiner != access.site:
        _open_entry(m, w, S, EXAMINE)
        w.log[w.log_count - 1].address, w.examiner = w.load_time, access.site


@native
def _describe_store(m: Machine, w: CheckerState, entry: Entry, to: Access, source: Access) -> None:
    """Keeps enough of the data to tell later whether overlapping stores agree."""
    data, last = address_of(m) + source.place, w.stores[to.region % RECENT]
    if to.count == 1:
        edge, zeros = min(to.nbytes, BLOCK), 0
        copy_bytes(address_of(entry.edges), data, edge)
        copy_bytes(address_of(entry.edges) + 2 * BLOCK - edge, data + to.nbytes - edge, edge)
        while zeros < to.nbytes and not peek(data + zeros, np.uint8):
            zeros += 1
        entry.has_edges, entry.zeros = 1, zeros == to.nbytes
    back = entry.address - last.address
    if 0 <= back < last.nbytes and last.count == to.count and (to.count == 1 or last.pitch == to.pitch):
        shared, differ = min(last.nbytes - back, to.nbytes), 0
        for run in range(to.count):
            ours, theirs = data + run * source.pitch, address_of(m) + last.source + back + run * last.source_pitch
            for k in range(shared):
                differ |= peek(ours + k, np.uint8) ^ peek(theirs + k, np.uint8)
        entry.repeated = 0 if differ else last.time
    last.address, last.nbytes, last.pitch, last.count = entry.address, to.nbytes, to.pitch, to.count
    last.source, last.source_pitch, last.time = source.place, source.pitch, w.now


@native
def follow_workspace(m: Machine, access: Access, to: Access) -> None:
    """What is copied from workspace that nobody has written is junk."""
    region, shadow = region_of(m, access.region), item(CHECKER_STATE, m.observer_state, 0).written
    for run in range(access.count):
        start = access.place - region.start + run * access.pitch
        at, stop = max(start, 0), min(start + access.nbytes, region.size)
        if access.kind != READ:
            set_bytes(shadow + at, 1, max(stop - at, 0))
            continue
        written = np.uint8(1)
        for k in range(stop - at):
            written = np.uint8(written & peek(shadow + at + k, np.uint8))
        while at < stop and not written:
            first = at
            while at < stop and not peek(shadow + at, np.uint8):
                at += 1
            if at > first:
                mark_junk(
                    m, to.place + run * to.pitch + first - start, at - first, origin_here(m, UNWRITTEN, to.region)
                )
            at += 1


@native
def is_tidy(log: Buffer, count: int, table: int) -> bool:
    """Whether a short log holds only copies, of which any that overlap are in order on one core.

    `table` has two words for each region: how many bytes have been written, and whether any have been read.
    """
    for k in range(count):
        entry = item(ENTRY, log, k)
        end = entry.address + (entry.count - 1) * entry.pitch + entry.nbytes
        if entry.kind == READ:
            poke(table + 16 * entry.region + 8, 1)
        elif entry.kind == EXAMINE:
            continue
        elif entry.kind != WRITE or entry.pipe == S or (entry.count > 1 and entry.pitch < entry.nbytes):
            return False
        else:
            poke(table + 16 * entry.region, peek(table + 16 * entry.region, np.int64) + entry.count * entry.nbytes)
        for j in range(count if entry.kind == WRITE else 0):
            other = item(ENTRY, log, j)
            reach = other.address + (other.count - 1) * other.pitch + other.nbytes
            apart = other.address >= end or reach <= entry.address or j == k or not other.region
            read_first = other.kind == READ and other.core == entry.core and other.time <= entry.finished[other.pipe]
            if other.pitch < 0 or not (apart or read_first):
                return False
    return True
