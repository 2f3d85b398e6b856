"""Races in GM, one for each pair of lines, with how often they struck."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import NamedTuple

from ascend_emu.check.entries import LINE, Entry
from ascend_emu.check.gm_index import Hit
from ascend_emu.core.machine.state import READ
from ascend_emu.core.stream.waivers import Faults
from ascend_emu.errors import Fault


class Why(IntEnum):
    RACE = auto()
    LUCK = auto()  # two copies overlap, and agree only on this data
    SUM = auto()  # atomic updates whose order shows in the result
    SHARED_LINE = auto()
    DIRTY = auto()
    STALE = auto()
    OUTDATED = auto()  # in NDDMA's cache, by another core
    OWN_OUTDATED = auto()
    BLIND = auto()  # a use of junk, for which both entries are the same
    PADDED = auto()  # the same, beside bytes that are written


Cause = tuple[Why, int, int, bool]


class Finding(NamedTuple):
    why: Why
    earlier: Entry
    later: Entry
    start: int
    stop: int

    @classmethod
    def of(cls, why: Why, hit: Hit, later: Entry) -> "Finding":
        return cls(why, hit.entry, later, hit.start, hit.stop)

    @classmethod
    def race(cls, hit: Hit, later: Entry) -> "Finding":
        why = Why.RACE if hit.entry.kind != LINE else Why.DIRTY if later.kind == READ else Why.SHARED_LINE
        return cls.of(why, hit, later)

    @classmethod
    def races(cls, hits: list[Hit], later: Entry) -> list["Finding"]:
        """That a store's line is late is no news, if the store itself is."""
        cores = {hit.entry.core for hit in hits if hit.entry.kind != LINE}
        return [cls.race(hit, later) for hit in hits if hit.entry.kind != LINE or hit.entry.core not in cores]

    @classmethod
    def stale(cls, hit: Hit, later: Entry) -> "Finding":
        return cls.of(Why.STALE, hit, later)

    @property
    def cause(self) -> Cause:
        one, other = self.earlier.site, self.later.site
        return self.why, min(one, other), max(one, other), self.earlier.core != self.later.core


@dataclass(slots=True)
class _Strikes:
    first: Finding
    latest: Entry
    count: int = 1


class Tally(dict[Cause, _Strikes]):
    def add(self, *findings: Finding) -> None:
        for finding in findings:
            if (strikes := self.get(cause := finding.cause)) is None:
                self[cause] = _Strikes(finding, finding.later)
            elif strikes.latest is not finding.later:
                strikes.latest, strikes.count = finding.later, strikes.count + 1

    def take_over(self, other: "Tally") -> None:
        for cause, strikes in other.items():
            if (known := self.setdefault(cause, strikes)) is not strikes:
                known.count += strikes.count
        other.clear()


class Findings:
    """Each becomes a fault when it first strikes, so that a launch that ends early has it too."""

    def __init__(self, faults: Faults, explain: Callable[[Finding], Fault]) -> None:
        self._faults, self._explain = faults, explain
        self._tally = Tally()
        self._filed: dict[Cause, Fault] = {}
        self._waived: dict[int, bool] = {}  # by site

    def file(self, *findings: Finding) -> None:
        if findings:
            self._tally.add(*findings)
            self._publish(finding.cause for finding in findings)

    def file_all(self, tally: Tally) -> None:
        causes = list(tally)
        self._tally.take_over(tally)
        self._publish(causes)

    def _publish(self, causes: Iterable[Cause]) -> None:
        for cause in causes:
            is_news = cause[0] == Why.RACE or (Why.RACE, *cause[1:]) not in self._filed
            if is_news and cause not in self._filed:
                self._filed[cause] = self._explain(self._tally[cause].first)
                self._faults.append(self._filed[cause])

    def is_waived(self, finding: Finding) -> bool:
        if (site := finding.later.site) not in self._waived:
            self._waived[site] = self._faults.may_waive_races() and bool(self._faults.waiver(self._explain(finding)))
        return self._waived[site]

    def repeats(self) -> list[Fault]:
        """The strikes after the first."""
        counts = ((fault, self._tally[cause].count - 1) for cause, fault in self._filed.items())
        return [replace(fault, count=count) for fault, count in counts if count]

    def faults_of(self, tally: Tally) -> list[Fault]:
        return [replace(self._explain(strikes.first), count=strikes.count) for strikes in tally.values()]
