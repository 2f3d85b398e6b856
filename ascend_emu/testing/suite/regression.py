"""A whole regression run: gather the cases, run them on a pool, hold them to a baseline, shrink the failures."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ascend_emu.chips import Chip, chip
from ascend_emu.core.stream import waivers
from ascend_emu.errors import InputError
from ascend_emu.runtime.settings import SETTINGS, Settings
from ascend_emu.testing.casefiles.reading import CaseFile, is_case_file
from ascend_emu.testing.folders.rows import bind_row
from ascend_emu.testing.folders.suites import KINDS, suite_for
from ascend_emu.testing.inputs.targets import Build, Target, installed, operators_in
from ascend_emu.testing.suite.pools import DaskPool, Job, LocalPool, Lost
from ascend_emu.testing.suite.shrinking import shrink
from ascend_emu.testing.verdicts import drift
from ascend_emu.testing.verdicts.baseline import Baseline, Records, section
from ascend_emu.testing.verdicts.case import Case, Suite
from ascend_emu.testing.verdicts.results import Result

Progress = Callable[[str, int, int], None]  # what is going on, how much of it is done, and of how much

_SHRUNK_IN_A_SUITE = 3
_GENERATING = "generating cases"


@dataclass
class Regression:
    pool: LocalPool | DaskPool
    settings: Settings
    seed: int
    tolerance: str | None
    match: str
    shard: tuple[int, int]
    progress: Progress
    build: Build = field(default_factory=Build)  # for folders,
    kinds: Sequence[str] = KINDS  # and which of their cases are wanted
    suites: list[Suite] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    typical: list[Result] = field(default_factory=list)  # the failures that stand for the rest
    unused_waivers: list[str] = field(default_factory=list)
    chips: list[Chip] = field(default_factory=list)  # of each suite
    _titles: dict[str, str] = field(default_factory=dict)  # of each suite's section in a baseline
    _cases: dict[int, Case] = field(default_factory=dict)  # by the index of their results

    def gather(self, sources: Sequence[str], operators: Sequence[str] = (), encoding: str = "utf-8-sig") -> None:
        """`sources` are operators and case files; none means every installed operator. Each may end in `@CHIP`."""
        own = dict(_with_name(each, self.build) for each in operators)
        given = map(self._with_chip, sources or installed())
        wanted = list(dict.fromkeys((each, on) for text, on in given for each in operators_in(text, self.build)))
        opened = [
            CaseFile.open(Path(text), encoding) if is_case_file(text) else Target.named(text, self.build)
            for text, _ in wanted
        ]
        if self.build != Build() and not any(getattr(each, "build", None) for each in (*opened, *own.values())):
            raise InputError("-I, -D, --library and --reference are for an operator's folder, and no target is one")
        # The operator's own code runs only in workers, where it cannot end or hang the judge.
        picked: dict[str, Any] = {"kinds": self.kinds, "match": self.match, "encoding": encoding}
        jobs = [
            partial(each.suite, on, self.seed, own, bind_row)
            if isinstance(each, CaseFile)
            else partial(
                suite_for,
                each,
                on,
                self.seed,
                is_chosen=self.settings.is_chip_named or on != self.settings.chip,
                **picked,
            )
            for each, (_, on) in zip(opened, wanted, strict=True)
        ]
        found = dict(self._map(_GENERATING, jobs))
        for index, (text, on) in enumerate(wanted):
            suite, name = found[index], opened[index].name
            if isinstance(suite, Lost) and suite.bad_call and sources and len(wanted) <= len(sources):
                hint = f"\nIf it is for another chip, name that, as in {text}@CHIP"
                raise InputError(suite.reason + hint * (f" on {on}" in suite.reason))
            lost = isinstance(suite, Lost) and Suite(name, [Result(name, _GENERATING, "error", [suite.reason])])
            self._add(lost or suite, on if lost else suite.chip or on)
        if twice := [name for name, count in Counter(suite.name for suite in self.suites).items() if count > 1]:
            raise InputError(f"two targets are called {twice[0]}; run them one at a time")

    def _with_chip(self, source: str) -> tuple[str, Chip]:
        text, _, name = source.rpartition("@")
        return (text, chip(name)) if text and re.fullmatch(r"\w+", name) else (source, self.settings.chip)

    def _add(self, suite: Suite, on: Chip) -> None:
        """A suite for another chip says so in its name, and shares its records with a run under `--chip`."""
        title = section(suite.name, on, self.seed)
        if on != self.settings.chip:
            suite.name += f"@{on}"
            suite.cases = [replace(case, suite=suite.name) for case in suite.cases]
        self.suites.append(suite)
        self.chips.append(on)
        self._titles[suite.name] = title

    def selected(self) -> list[Case | Result]:
        """A suite whose cases could not be generated is an error in every shard and for every `match`."""
        number, count = self.shard
        every = [case for suite in self.suites for case in suite.cases]
        matching = [case for case in every if self.match in f"{case.suite} {case.name}"][number - 1 :: count]
        chosen = set(map(id, matching))
        return [case for case in every if id(case) in chosen or case.name == _GENERATING]

    def run(self, *, cycles: bool = False) -> None:
        for case in self.selected():
            if isinstance(case, Case):
                judged = replace(case, rules=self.tolerance, lenient=False, limit=None) if self.tolerance else case
                self._cases[len(self.results)] = replace(judged, check=self.settings.check)
            self.results.append(case if isinstance(case, Result) else Result(case.suite, case.name, "error"))
        places = list(self._cases)
        jobs, known = [partial(_run, case, cycles) for case in self._cases.values()], set(self.settings.waivers)
        for index, outcome in self._map("running cases", jobs, places):
            if isinstance(outcome, Lost):
                self.results[places[index]].problems.append(outcome.reason)
            else:
                self.results[places[index]] = outcome[0]
                known.update(outcome[1])
        if self.settings.check:
            needed = [(fault.kind, fault.waiver) for each in self.results for fault in each.faults]
            self.unused_waivers = waivers.unused(known, needed)
        self._shrink()
        self._advise()

    def _shrink(self) -> None:
        """The smallest few failures of each suite, with different keys: the rest most likely have the same cause."""
        chosen: dict[str, dict[int | None, int]] = {}
        for place in sorted(self._cases, key=lambda place: self._cases[place].size):
            result = self.results[place]
            by_key = chosen.setdefault(result.suite, {})
            if result.status == "failed" and len(by_key) < _SHRUNK_IN_A_SUITE:
                by_key.setdefault(result.key, place)
        places = [place for by_key in chosen.values() for place in by_key.values()]
        jobs = [partial(shrink, self._cases[at], self.results[at]) for at in places]
        for index, smaller in self._map("shrinking failures", jobs, places):
            self.results[places[index]].shrunk = smaller if isinstance(smaller, Result) else None
        self.typical = [self.results[place] for place in places]

    def _advise(self) -> None:
        for suite in (each for each in self.suites if each.reached):
            failed = [at for at, result in enumerate(self.results) if result.bad and result.suite == suite.name]
            if failed and all(self.results[at].outputs and self._cases[at].has_odd_values for at in failed):
                suite.notes.append(
                    "only large or special values fail; if that is by design, give it domain= or tolerance="
                )

    def recall(self, baseline: Baseline) -> None:
        """Add the cases that only the baseline knows."""
        jobs = [partial(drift.with_recorded, suite, self._records(baseline, suite)) for suite in self.suites]
        for index, suite in self._map("reading the baseline", jobs):
            if isinstance(suite, Lost):
                raise InputError(f"the cases of {baseline.path} cannot be made: {suite.reason}")
            self.suites[index] = suite

    def hold_to(self, baseline: Baseline, slowdown: float = drift.SLOWDOWN) -> None:
        for suite in self.suites:
            records = self._records(baseline, suite)
            if advice := drift.advice(records):
                suite.notes.append(advice)
            for result in self._results_of(suite):
                drift.hold(result, records.get(result.name), slowdown, may_be_new=bool(advice))

    def update(self, baseline: Baseline) -> None:
        for suite in self.suites:
            if dropped := drift.record(baseline, self._titles[suite.name], suite, self._results_of(suite), self.match):
                suite.notes.append(f"{len(dropped)} records are dropped, as their cases are gone; one is {dropped[0]}")
        baseline.save()

    def _records(self, baseline: Baseline, suite: Suite) -> Records:
        return baseline.sections.get(self._titles[suite.name], {})

    def _results_of(self, suite: Suite) -> list[Result]:
        return [result for result in self.results if result.suite == suite.name]

    def _map(self, what: str, jobs: Sequence[Job], places: Sequence[int] = ()) -> Iterator[tuple[int, Any]]:
        """`places` are those of the jobs' cases."""
        if jobs:
            self.progress(what, 0, len(jobs))
            jobs = [partial(_under, self.settings, job) for job in jobs]
            for done, outcome in enumerate(self.pool.map(jobs, [_memory_for(self._cases[at]) for at in places]), 1):
                self.progress(what, done, len(jobs))
                yield outcome


def _run(case: Case, cycles: bool) -> tuple[Result, list[waivers.Waiver]]:
    """With the waivers that only a worker can know of."""
    return case.run(cycles=cycles), waivers.known()


def _with_name(operator: str, build: Build) -> tuple[str, Target]:
    """`file.py:name`, perhaps after `NAME=` for what case files call it."""
    alias = re.match(r"(\w+)=", operator)
    target = Target.named(operator[alias.end() :] if alias else operator, build)
    return alias[1] if alias else target.name, target


def _memory_for(case: Case) -> int:
    """Its inputs, outputs as large as they broadcast to, and a reference in float64 with its temporaries."""
    specs = [each.spec for each in case.call.tensors() if not case.is_walk]
    try:
        largest = math.prod(np.broadcast_shapes(*(spec.shape for spec in specs)))
    except ValueError:
        largest = max(spec.size for spec in specs)
    return sum(spec.nbytes + 8 * spec.size for spec in specs) + 32 * largest


def _under(settings: Settings, job: Job) -> object:
    with SETTINGS.holding(settings):
        return job()
