"""The scalar unit reaches GM through a cache of its own, which neither copies nor other cores can see into."""

from collections import defaultdict

import numpy as np

from ascend_emu.check.messages import LINE, Findings
from ascend_emu.check.state import FLUSH, S
from ascend_emu.check.traffic import Runs, join, nearest, pair_up, visits
from ascend_emu.core.machine.state import COMBINE, READ, WRITE
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.sites import is_poll
from ascend_emu.core.sync import ALL_LINES
from ascend_emu.errors import Fault

LINE_BYTES = 64


def with_lines(runs: Runs, stores: Array) -> Runs:
    """Adds the whole line of each scalar store, since that is what goes back to GM."""
    if not stores.any():
        return runs
    entry, start = runs.entry[stores], runs.start[stores] // LINE_BYTES * LINE_BYTES
    lines = Runs(entry, np.full(len(entry), LINE), start, start + LINE_BYTES)
    return join([runs, lines])


def incoherence(log: Array, runs: Runs, findings: Findings) -> list[Fault]:
    """Reads that are in order, and may still miss the last write for want of DataCacheCleanAndInvalid."""
    cached = (log["pipe"] == S) & (log["kind"] != COMBINE) & ((log["region"] > 0) | (log["kind"] == FLUSH))
    fetched, flushed = _lifetimes(log, np.flatnonzero(cached))
    faults = []
    for cut in visits(runs):
        writer = nearest(cut, cut.kind != READ)
        reads = np.flatnonzero((cut.kind != WRITE) & (writer >= 0))
        pairs = pair_up(cut, writer[reads], reads)
        wrote, read = cached[pairs.earlier], cached[pairs.later]
        outside = ~(wrote & read) | (log["core"][pairs.earlier] != log["core"][pairs.later])
        dirty = outside & wrote & (flushed[pairs.earlier] > pairs.later)
        faults += findings.dirty(pairs.only(dirty))
        faults += findings.stale(pairs.only(outside & read & ~dirty & (fetched[pairs.later] < pairs.earlier)))
    return faults


def _lifetimes(log: Array, scalar: Array) -> tuple[Array, Array]:
    """For each scalar access, the entry that brought its line into the cache, and the one that sent it back."""
    fetched, flushed = np.arange(len(log)), np.full(len(log), len(log))
    caches: dict[int, dict[int, list[int]]] = defaultdict(dict)
    last: dict[int, tuple[int, int]] = {}
    for entry, (core, kind, address, site) in zip(
        scalar.tolist(), log[["core", "kind", "address", "site"]][scalar].tolist(), strict=True
    ):
        lines, again, last[core] = caches[core], last.get(core) == (site, address), (site, address)
        if kind != FLUSH:
            users = lines.setdefault(address // LINE_BYTES, [])
            users.append(entry)
            if kind == READ and (again or not is_poll(site)):  # a poll that invalidates may miss on its first turn
                fetched[entry] = users[0]
            continue
        for line in [*lines] if address == ALL_LINES else [address // LINE_BYTES]:
            flushed[lines.pop(line, [])] = entry
    return fetched, flushed
