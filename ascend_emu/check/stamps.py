"""Who last read and wrote each byte of UB, on each pipe, and when.

A stamp is a time and an author. Each block has one, that of its latest access; if its bytes differ, the block is
marked SPLIT and each byte has its own. An access therefore costs the same however long the run has been.
Those of V wait in a list until someone looks, since a kernel goes over the same few tensors again and again.
"""

import ctypes

import numpy as np

from ascend_emu.check.entries import V
from ascend_emu.check.state import AUTHOR_BITS, AUTHOR_BUCKETS, MAX_SPANS, PLANE_BLOCKS, PLANE_BYTES, CheckerState, Span
from ascend_emu.core.jit.intrinsics import address_of, copy_bytes, load, peek, poke, store
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.machine.state import BLOCK, Access

SPLIT = 1
TIME_SHIFT = AUTHOR_BITS + 1
AUTHOR_MASK = (1 << AUTHOR_BITS) - 1
_LONG = 4 * BLOCK
_SPAN_BYTES = ctypes.sizeof(Span)


@native
def enrol(w: CheckerState, site: int, call_site: int, op: int, register: int) -> int:
    """The stamp of an instruction that runs now."""
    bucket = (site * 40503 + call_site * 9973 + op * 613 + register * 127) % AUTHOR_BUCKETS
    index = w.buckets[bucket]
    while index:
        author = w.authors[index]
        if author.site == site and author.call_site == call_site and author.op == op and author.register == register:
            break
        index = author.next
    if not index:
        index = w.author_count = min(w.author_count + 1, AUTHOR_MASK)  # `Checker` refuses to go on from there
        author = w.authors[index]
        author.site, author.call_site, author.op, author.register = site, call_site, op, register
        if index < AUTHOR_MASK:
            author.next, w.buckets[bucket] = w.buckets[bucket], index
    return w.now << TIME_SHIFT | index << 1


@inlined
def stamp_at(w: CheckerState, plane: int, place: int) -> int:
    stamp = w.by_block[plane * PLANE_BLOCKS + place // BLOCK]
    return w.by_byte[plane * PLANE_BYTES + place] if stamp & SPLIT else stamp


@native
def last_touched(w: CheckerState, plane: int, place: int) -> int:
    catch_up(w)
    return stamp_at(w, plane, place) >> TIME_SHIFT


@inlined
def next_change(w: CheckerState, plane: int, place: int) -> int:
    """The next byte that could have another stamp."""
    return place + (1 if w.by_block[plane * PLANE_BLOCKS + place // BLOCK] & SPLIT else BLOCK - place % BLOCK)


@native
def first_since(w: CheckerState, plane: int, start: int, stop: int, time: int) -> int:
    """The first of these bytes that was touched after `time` and before now, or -1."""
    if plane // 2 == V:
        catch_up(w)
    blocks, newest = address_of(w.by_block) + 8 * (plane * PLANE_BLOCKS + start // BLOCK), 0
    for k in range((stop + BLOCK - 1) // BLOCK - start // BLOCK):
        newest = max(newest, load(blocks, k, np.int64))
    place = start if newest >> TIME_SHIFT > time else stop
    while place < stop:
        if time < stamp_at(w, plane, place) >> TIME_SHIFT < w.now:
            return place
        place = next_change(w, plane, place)
    return -1


@native
def imprint(w: CheckerState, plane: int, start: int, stop: int, stamp: int) -> None:
    w.latest[plane] = w.now
    w.lowest[plane], w.highest[plane] = min(w.lowest[plane], start), max(w.highest[plane], stop)
    if plane // 2 != V:
        _fill(w, plane, start, stop, stamp)
        return
    for k in range(w.span_count - 1, -1, -1):
        if w.spans[k].start == start and w.spans[k].stop == stop and w.spans[k].plane == plane:
            w.span_count -= 1
            at = address_of(w.spans[k])
            copy_bytes(at, at + _SPAN_BYTES, (w.span_count - k) * _SPAN_BYTES)
            break
    span = w.spans[w.span_count]
    span.plane, span.start, span.stop, span.stamp = plane, start, stop, stamp
    w.span_count += 1
    if w.span_count == MAX_SPANS or stop - start < _LONG:
        catch_up(w)


@native
def imprint_runs(w: CheckerState, plane: int, access: Access, stamp: int) -> None:
    end = access.place + (access.count - 1) * access.pitch + access.nbytes
    w.latest[plane] = w.now
    w.lowest[plane], w.highest[plane] = min(w.lowest[plane], access.place), max(w.highest[plane], end)
    catch_up(w)
    for run in range(access.count):
        start = access.place + run * access.pitch
        _fill(w, plane, start, start + access.nbytes, stamp)


@native
def catch_up(w: CheckerState) -> None:
    for k in range(w.span_count):
        _fill(w, w.spans[k].plane, w.spans[k].start, w.spans[k].stop, w.spans[k].stamp)
    w.span_count = 0


@native
def _fill(w: CheckerState, plane: int, start: int, stop: int, stamp: int) -> None:
    while start < stop:
        block = address_of(w.by_block) + 8 * (plane * PLANE_BLOCKS + start // BLOCK)
        whole = 0 if start % BLOCK else (stop - start) // BLOCK
        for k in range(whole):
            store(block, k, stamp)
        start += whole * BLOCK
        if not whole:
            first, old = start - start % BLOCK, peek(block, np.int64)
            row, end = address_of(w.by_byte) + 8 * (plane * PLANE_BYTES + first), min(stop, first + BLOCK)
            for k in range(0 if old & SPLIT else BLOCK):
                store(row, k, old)
            for k in range(start - first, end - first):
                store(row, k, stamp)
            poke(block, max(old, stamp) | SPLIT)
            start = end
