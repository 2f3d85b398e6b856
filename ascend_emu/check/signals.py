"""Order between cores that meet at no barrier: one signals, or writes a flag in GM, and another waits for that."""

from bisect import bisect_right
from collections import defaultdict

import numpy as np

from ascend_emu.check.state import EXAMINE, PIPES, S
from ascend_emu.check.traffic import Pairs
from ascend_emu.core.machine.state import COMBINE, READ, WRITE
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.sites import is_poll

_TIME_BITS = 46
Flag = tuple[int, int]  # the bytes that are polled; or a meeting's number and 0


def unordered(log: Array, pairs: Pairs) -> Array:
    """Which of these pairs no chain of signals between cores orders. A poll does not race with the flag's writer."""
    apart = log["core"][pairs.earlier] != log["core"][pairs.later]
    polls = _polls(log)
    atomic = (log["pipe"] == S) & (log["kind"] == COMBINE)  # counters and locks
    polling = apart & (polls[pairs.earlier] | polls[pairs.later])
    racing = ~polling
    if (apart & racing).any():
        involved = np.concatenate([pairs.earlier[polling], pairs.later[polling], np.flatnonzero(atomic)])
        knowledge = Knowledge(log, polls | atomic, involved[(polls | atomic)[involved]])
        for k in np.flatnonzero(apart & racing).tolist():
            racing[k] = not knowledge.orders(int(pairs.earlier[k]), int(pairs.later[k]))
    return racing


def _polls(log: Array) -> Array:
    """The reads whose value a loop waits for: the scalar unit's own, and copies that it then looks at."""
    kind, moments = log["kind"], log["core"] << _TIME_BITS
    reads = (log["pipe"] == S) & ((kind == EXAMINE) | ((log["region"] > 0) & (kind != WRITE)))
    reads &= np.isin(log["site"], [site for site in np.unique(log["site"][reads]).tolist() if is_poll(site)])
    copies = np.isin(moments + log["time"], (moments + log["address"])[reads & (kind == EXAMINE)])
    return (reads | copies) & (log["region"] > 0)


class Knowledge:
    """For each core, how far the pipes of the others are known to have come, after each of its waits."""

    def __init__(self, log: Array, polls: Array, contested: Array) -> None:
        self.cores, self.pipes, self.times = (log[field].tolist() for field in ("core", "pipe", "time"))
        self.flags_of = _flags_by_entry(log, polls, contested)
        self.rows = {core: row for row, core in enumerate({self.cores[entry] for entry in self.flags_of})}
        nothing = np.zeros((len(self.rows), PIPES), np.int64)
        self.waits: dict[int, list[int]] = defaultdict(lambda: [-1])
        self.known: dict[int, list[Array]] = defaultdict(lambda: [nothing])
        self.reads: dict[tuple[Flag, int], list[int]] = defaultdict(list)
        posted: dict[Flag, Array] = defaultdict(lambda: nothing)
        for entry in sorted(self.flags_of):
            core = self.cores[entry]
            for flag in self.flags_of[entry]:
                known = np.maximum(self.known[core][-1], posted[flag])
                if log["kind"][entry] == READ or polls[entry]:
                    self.reads[flag, core].append(entry)
                    if (known != self.known[core][-1]).any():
                        self.waits[core].append(entry)
                        self.known[core].append(known.copy())
                if log["kind"][entry] != READ:
                    own = known[self.rows[core]]
                    np.maximum(own, log["finished"][entry], out=own)
                    own[S] = self.times[entry] if self.pipes[entry] == S else own[S]
                    posted[flag] = known

    def orders(self, earlier: int, later: int) -> bool:
        core, row = self.cores[later], self.rows.get(self.cores[earlier])
        known = self.known[core][bisect_right(self.waits[core], later) - 1]
        if row is not None and known[row, self.pipes[earlier]] >= self.times[earlier]:
            return True
        # The write of a flag has finished once it has been seen, whatever its pipe still has in hand.
        reads = (self.reads[flag, core] for flag in self.flags_of.get(earlier, ()))
        return any(bisect_right(each, earlier) < bisect_right(each, later) for each in reads)


def _flags_by_entry(log: Array, polls: Array, contested: Array) -> dict[int, list[Flag]]:
    """The entries that write or poll a flag."""
    start, in_memory, writes = log["address"], log["region"] > 0, log["kind"] != READ
    stop = start + (log["count"] - 1) * log["pitch"] + log["nbytes"]
    meetings = np.flatnonzero(~in_memory & (log["kind"] >= READ)).tolist()
    found = defaultdict(list, {entry: [(int(start[entry]), 0)] for entry in meetings})
    for low, high in set(zip(start[contested].tolist(), stop[contested].tolist(), strict=True)):
        touching = (writes & in_memory & (start < high) & (stop > low)) | (polls & (start == low) & (stop == high))
        for entry in np.flatnonzero(touching).tolist():
            found[entry].append((low, high))
    return dict(found)
