"""Judges the log of a launch's accesses to GM."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ascend_emu.check import cache
from ascend_emu.check.messages import LINE, Findings
from ascend_emu.check.signals import unordered
from ascend_emu.check.state import S
from ascend_emu.check.traffic import (
    Pairs,
    Runs,
    contested,
    every_turn,
    gaps,
    join,
    nearest,
    pair_up,
    runs_of,
    telling_turns,
    visits,
)
from ascend_emu.core.machine.state import BLOCK, COMBINE, READ, WRITE
from ascend_emu.core.stream.regions import Array, Regions
from ascend_emu.errors import Fault

_CONFLICTS = np.zeros((4, 4), bool)
for _kind in (WRITE, COMBINE):
    _CONFLICTS[_kind] = _CONFLICTS[:, _kind] = True
_CONFLICTS[COMBINE, COMBINE], _CONFLICTS[LINE, LINE] = False, True


class GmAnalysis:
    """`epochs` gives, for each entry, how many barriers between all cores came before it."""

    def __init__(self, log: Array, epochs: Array, regions: Regions, bases: Sequence[int], auto_sync: bool) -> None:
        self.log, self.epochs, self.auto_sync = log, epochs, auto_sync
        self.starts = np.array(bases)
        self.stops = self.starts + [regions[region].size for region in range(len(bases))]
        # Arrays that overlap are of one group, and region 0 is of group 0.
        self.groups = (self.starts[:, None] >= np.unique(self.starts[~self._inside_another()])).sum(axis=1) - 1
        self.findings = Findings(log, regions, bases)
        self.excused_by_data = False

    def _inside_another(self) -> Array:
        return np.any(
            (self.starts < self.starts[:, None]) & (self.starts[:, None] < self.stops) & (self.starts >= 0), 1
        )

    def races(self) -> list[Fault]:
        log, groups = self.log, self.groups[self.log["region"]]
        written = [np.flatnonzero(groups == group) for group in np.unique(groups[(log["kind"] != READ) & (groups > 0)])]
        parts = [runs_of(log, *telling_turns(log, entries), self.starts, self.stops) for entries in written]
        return self._races(join(parts)) if parts else []

    def _races(self, runs: Runs) -> list[Fault]:
        log = self.log
        scalar = log["pipe"][runs.entry] == S
        apart = cache.with_lines(runs, scalar & (runs.kind == WRITE))
        # Each epoch gets addresses of its own.
        shift = self.epochs[apart.entry] * (span := int(self.stops.max()) + cache.LINE_BYTES)
        apart = contested(apart._replace(start=apart.start + shift, stop=apart.stop + shift))
        parts = [pairs.only(self._may_race(pairs)) for cut in visits(apart) for pairs in _conflicts(cut)]
        if sum(len(part.later) for part in parts):
            pairs = Pairs(*map(np.concatenate, zip(*parts, strict=True)))
            pairs = pairs._replace(start=pairs.start % span, stop=pairs.stop % span)
            pairs = pairs.only(unordered(log, pairs))
            if faults := self.findings.races(pairs.only(~self._agree(pairs))):
                return faults
        return cache.incoherence(log, contested(runs), self.findings) if scalar.any() else []

    def _may_race(self, pairs: Pairs) -> Array:
        """Whether the cores differ, or else the core's own flags leave the two in no fixed order."""
        log, earlier, later = self.log, pairs.earlier, pairs.later
        first, second = log["pipe"][earlier], log["pipe"][later]
        ordered = (earlier == later) | (log["time"][earlier] <= log["finished"][later, first])
        ordered |= (first == S) & ((second == S) | (pairs.earlier_kind != WRITE))
        ordered |= (pairs.earlier_kind == LINE) | (pairs.later_kind == LINE)
        by_value = ((first == S) & (pairs.earlier_kind != COMBINE)) | ((second == S) & (pairs.later_kind != COMBINE))
        ordered |= self.auto_sync & by_value
        return (log["core"][earlier] != log["core"][later]) | ~ordered

    def _agree(self, pairs: Pairs) -> Array:
        """Copies that overlap with the same bytes, as a tail that steps back does, may land in either order."""
        log, earlier, later = self.log, pairs.earlier, pairs.later
        repeats = (log["repeated"][later] == log["time"][earlier]) & (log["core"][earlier] == log["core"][later])
        agree = repeats | (log["zeros"][earlier] & log["zeros"][later] > 0)
        small = (log["has_edges"][earlier] & log["has_edges"][later] > 0) & (pairs.stop - pairs.start < BLOCK)
        for k in np.flatnonzero(small & ~agree):
            ours, theirs = (_edge(log[entry[k]], pairs.start[k], pairs.stop[k]) for entry in (earlier, later))
            agree[k] = ours is not None and ours == theirs
        self.excused_by_data |= bool(agree.any())
        return agree

    def unwritten(self, outputs: Collection[int], workspace: int, kernel_site: int) -> list[Fault]:
        """Outputs with gaps; and uses of output or workspace that nothing has written. The arguments are regions."""
        log, faults = self.log, []
        for region in filter(None, (*outputs, workspace)):
            runs = runs_of(log, *every_turn(log, np.flatnonzero(log["region"] == region)), self.starts, self.stops)
            if region in outputs:
                writes = runs.only(runs.kind != READ)
                faults += self.findings.gaps(
                    region, kernel_site, writes, *gaps(writes, self.starts[region], self.stops[region])
                )
            # Copies from the workspace are followed lane by lane; one from an output may just keep a block's rest.
            copied = (runs.kind == READ) & (log["pipe"][runs.entry] != S)
            runs = runs.only(~copied | ((region in outputs) & (runs.stop - runs.start > BLOCK)))
            for cut in visits(runs) if (runs.kind != WRITE).any() else ():
                blind = (cut.kind != WRITE) & (nearest(cut, cut.kind != READ) < 0)
                informed = cut.entry[~blind & (cut.kind == READ)]
                faults += self.findings.blind_uses(cut.only(blind & ~np.isin(cut.entry, informed)))
        return faults


def _conflicts(cut: Runs) -> Iterator[Pairs]:
    """Each visit, with the nearest one on either side of each kind that it conflicts with.

    Order is transitive, so if any two visits race then so do two of these.
    """
    for kind in np.unique(cut.kind):
        rivals, marked = _CONFLICTS[kind][cut.kind], cut.kind == kind
        before, after = nearest(cut, marked), nearest(cut, marked, backward=True)
        chosen = np.flatnonzero(rivals & (before >= 0))
        yield pair_up(cut, before[chosen], chosen)
        chosen = np.flatnonzero(rivals & (after >= 0) & ~marked)
        yield pair_up(cut, chosen, after[chosen])


def _edge(entry: np.void, start: int, stop: int) -> bytes | None:
    """What a copy wrote to these bytes, if they lie within a block of either end."""
    head, tail = start - entry["address"], start - (entry["address"] + entry["nbytes"] - BLOCK)
    at = head if head + stop - start <= BLOCK else BLOCK + tail if tail >= 0 else None
    return None if at is None else bytes(entry["edges"][at : at + stop - start])
