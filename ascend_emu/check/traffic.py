"""The accesses of a launch to GM, as arrays, and the pairs of them that touch the same bytes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from ascend_emu.core.machine.state import READ
from ascend_emu.core.stream.regions import Array

_WINDOW = 1 << 20  # how many visits to segments are held at once


class Runs(NamedTuple):
    """Stretches of consecutive bytes, in the order of the log."""

    entry: Array
    kind: Array
    start: Array
    stop: Array

    def only(self, chosen: Array) -> Self:
        return type(self)(*(column[chosen] for column in self))


class Pairs(NamedTuple):
    """Two entries of the log, and bytes that both touch."""

    earlier: Array
    later: Array
    earlier_kind: Array
    later_kind: Array
    start: Array
    stop: Array

    def only(self, chosen: Array) -> Self:
        return type(self)(*(column[chosen] for column in self))


def spread(counts: Array) -> tuple[Array, Array]:
    """Each index as often as its count says, and beside it 0, 1, 2 and so on."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def join(parts: Sequence[Runs]) -> Runs:
    runs = Runs(*map(np.concatenate, zip(*parts, strict=True)))
    return runs.only(np.argsort(runs.entry, kind="stable"))


def every_turn(log: Array, entries: Array) -> tuple[Array, Array]:
    """The entry of each run, and which of that entry's runs it is."""
    owner, turn = spread(log["count"][entries])
    return entries[owner], turn


def telling_turns(log: Array, entries: Array) -> tuple[Array, Array]:
    """Fewer runs, that overlap wherever `every_turn` would.

    Two entries of one pitch that overlap do so in the first run of one of them, so only the rows there matter.
    """
    address, nbytes, pitch, count = (log[field][entries] for field in ("address", "nbytes", "pitch", "count"))
    strided = count > 1
    if not strided.any() or np.ptp(pitch[strided]) or (nbytes > pitch)[strided].any():
        return every_turn(log, entries)
    first, last = address // pitch[strided][0], (address + nbytes) // pitch[strided][0]
    if (last - first).sum() > count.sum():
        return every_turn(log, entries)
    owner, turn = spread(last - first + 2)
    rows = np.unique(first[owner] - 1 + turn)
    low = np.searchsorted(rows, first)
    owner, turn = spread(np.searchsorted(rows, first + count) - low)
    return entries[owner], rows[low[owner] + turn] - first[owner]


def runs_of(log: Array, entry: Array, turn: Array, starts: Array, stops: Array) -> Runs:
    """`starts` and `stops` bound each region: what lies outside has been reported as such."""
    start, region = log["address"][entry] + turn * log["pitch"][entry], log["region"][entry]
    stop = np.minimum(start + log["nbytes"][entry], stops[region])
    runs = Runs(entry, log["kind"][entry], np.maximum(start, starts[region]), stop)
    return runs.only(runs.start < runs.stop)


def _clusters(runs: Runs) -> tuple[Array, Array, Array]:
    """The runs by address, how far they reach so far, and which of them overlap none before."""
    order = np.argsort(runs.start, kind="stable")
    reach = np.maximum.accumulate(runs.stop[order])
    opens = np.ones(len(order), bool)
    opens[1:] = runs.start[order[1:]] >= reach[:-1]
    return order, reach, opens


def contested(runs: Runs) -> Runs:
    """Leaves out most of the runs that can be in no conflict."""
    order, _, opens = _clusters(runs)
    cluster, kept = np.cumsum(opens) - 1, np.zeros(len(order), bool)
    kept[order] = ((np.bincount(cluster) > 1) & (np.bincount(cluster, runs.kind[order] != READ) > 0))[cluster]
    return runs.only(kept)


def gaps(runs: Runs, start: int, stop: int) -> tuple[Array, Array]:
    """Where each stretch between `start` and `stop` that no run covers starts and stops."""
    order, reach, _ = _clusters(runs)
    starts, stops = np.append(start, reach), np.append(runs.start[order], stop)
    return starts[starts < stops], stops[starts < stops]


def visits(runs: Runs) -> Iterator[Runs]:
    """The runs cut wherever any of them starts or stops, by address and then as in the log; a part at a time."""
    edges = np.unique(np.concatenate([runs.start, runs.stop]))
    low, high = np.searchsorted(edges, runs.start), np.searchsorted(edges, runs.stop)
    depth = np.cumsum(np.bincount(low, minlength=len(edges)) - np.bincount(high, minlength=len(edges)))
    cuts = [0, *np.flatnonzero(np.diff(np.cumsum(depth) // _WINDOW)) + 1, len(edges)]
    for first, last in pairwise(cuts):
        begin = np.maximum(low, first)
        run, turn = spread(np.maximum(np.minimum(high, last) - begin, 0))
        segment = begin[run] + turn
        order = np.argsort(segment, kind="stable")
        run, segment = run[order], segment[order]
        yield Runs(runs.entry[run], runs.kind[run], edges[segment], edges[segment + 1])


def nearest(cut: Runs, marked: Array, *, backward: bool = False) -> Array:
    """For each of `visits`, the last marked one before it on the same bytes, or the first after it; else -1."""
    if backward:
        found = nearest(cut.only(np.arange(len(marked))[::-1]), marked[::-1])[::-1]
        return np.where(found < 0, -1, len(marked) - 1 - found)
    found = np.append(-1, np.maximum.accumulate(np.where(marked, np.arange(len(marked)), -1)))[:-1]
    return np.where(cut.start[found] == cut.start, found, -1)


def pair_up(cut: Runs, earlier: Array, later: Array) -> Pairs:
    return Pairs(
        cut.entry[earlier], cut.entry[later], cut.kind[earlier], cut.kind[later], cut.start[later], cut.stop[later]
    )
