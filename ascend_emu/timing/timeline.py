"""Events as slices that can be drawn: within a pipe, none overlaps another."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.core.stream.faults import place_of, spelt_at
from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.sites import stack_of, user_stack
from ascend_emu.timing.events import PIPES, WAITING, Kind
from ascend_emu.timing.lines import is_in_body
from ascend_emu.timing.model import Times, Work
from ascend_emu.timing.threads.pricing import shares

_FIELDS = ["start", "end", "kind", "pipe", "op", "site", "after", "cause", "idle", "place"]
_FIELDS += ["nbytes", "count", "region", "work", "stall", "missed"]  # for details
_COPIES = (Kind.LOAD, Kind.STORE)
_INTERVALS = 200  # over which a load is given

SourceLine = tuple[str, int]


class Label(NamedTuple):
    """All that a slice has but its times. Most slices share theirs with many."""

    name: str
    detail: str
    waits: bool
    lines: tuple[SourceLine, ...]  # its hottest first, then any others within it, and their callers
    ended_by: SourceLine | None  # if it is a wait


class Slice(NamedTuple):
    pipe: int
    start: float  # in nanoseconds
    end: float
    label: Label
    cause: int  # the index of the slice for which it waits, or -1


def shown(work: Work, times: Times, most: int) -> dict[int, list[Slice]]:
    """The slices of as many whole cores as make `most`, the last to end first; or else that one's first."""
    cores, labels = dict[int, list[Slice]](), _Labels(work)
    for core in np.argsort(-times.ends, kind="stable").tolist():
        first, stop = work.bounds[core].tolist()
        if cores and stop - first > most:
            break
        cores[core] = list(_slices(work, labels, first, min(stop, first + most)))
        most -= stop - first
    return cores


def omissions(work: Work, cores: dict[int, list[Slice]]) -> str:
    drawn = sum(map(len, cores.values()))
    if drawn == len(work.events):
        return ""
    whose = f"the {len(cores)} cores that end" if len(cores) > 1 else "the core that ends"
    return f"The timeline holds {drawn:,} of {len(work.events):,} instructions, from {whose} last."


def loads(work: Work, times: Times, core: int) -> list[list[int]]:
    """For each pipe, the percentage of each of equal parts of the task for which it is busy."""
    events, edges, found = work.events[slice(*work.bounds[core])], np.linspace(0, times.task, _INTERVALS + 1), []
    for pipe in range(len(PIPES)):
        chosen = (events["pipe"] == pipe) & (events["busy"] > 0)
        ends, busy = events["end"][chosen], events["busy"][chosen].astype(float)
        moments, totals = (np.column_stack([each - busy, each]).ravel() for each in (ends, busy.cumsum()))
        so_far = np.interp(edges, np.append(0, moments), np.append(0, totals))
        found.append(np.rint(100 * np.diff(so_far) / edges[1]).astype(int).tolist())
    return found


def _slices(work: Work, labels: "_Labels", first: int, stop: int) -> Iterator[Slice]:
    reached, events = [0.0] * len(PIPES), work.events[first:stop][_FIELDS]
    for index, values in enumerate(events.tolist()):
        event = dict(zip(_FIELDS, values, strict=True))
        pipe, cause = event["pipe"], -1
        start = max(event["start"], reached[pipe])
        reached[pipe] = max(event["end"], start)
        if event["kind"] in WAITING:
            cause = first + index - event["after"] if event["after"] else event["cause"] if event["idle"] > 0 else -1
        yield Slice(pipe, start, reached[pipe], labels.of(event, cause), cause - first if first <= cause < stop else -1)


class _Labels:
    def __init__(self, work: Work) -> None:
        self._work, self._make = work, cache(self._new)
        self._in_walk: dict[int, list[int]] = defaultdict(list)  # the sites of a function's body, hottest first
        self._in_threads: dict[int, list[int]] = defaultdict(list)  # by the site of the call
        for walk, site, _ in sorted(work.shares.tolist(), key=lambda each: -each[2]):
            self._in_walk[walk].append(site)
        for each in sorted(shares(work.events, work.threads), key=lambda each: -each.nanoseconds):
            self._in_threads[each.call_site].append(each.site)

    def of(self, event: dict[str, Any], cause: int) -> Label:
        kind, other = event["kind"], int(self._work.events["site"][cause]) if cause >= 0 else 0
        walk = event["place"] if kind == Kind.VECTOR else 0
        return self._make(kind, event["op"], event["site"], walk, other, self._detail(event))

    def _new(self, kind: int, op: int, site: int, walk: int, other: int, detail: str) -> Label:
        inner = self._in_walk[walk] or (self._in_threads[site] if kind == Kind.VECTOR else [])
        # What a formula loads and stores counts for its call.
        stacks = [user_stack(each) if is_in_body(each) else user_stack(site)[:1] for each in inner]
        lines = dict.fromkeys(each[:2] for stack in (*stacks, user_stack(site)) for each in stack)
        name = "set-up" if kind == Kind.SET_UP else spelt_at(site)(OPS[op].name)
        if inner:  # the name that the user knows it by
            routines = [each.function for each in stack_of(site) if each.in_routine]
            name = next((stack[-1].function for stack in map(user_stack, inner) if stack), [name, *routines][-1])
        return Label(name, detail, kind in WAITING, tuple(lines), place_of(other)[:2] if other else None)

    def _detail(self, event: dict[str, Any]) -> str:
        if event["kind"] in _COPIES and event["count"]:
            way, array = "from" if event["kind"] == Kind.LOAD else "to", self._work.regions[event["region"]].label
            return f"{event['count']} x {event['nbytes']} bytes {way} {array}" + ", through HBM" * bool(event["missed"])
        if event["kind"] == Kind.VECTOR:
            conflicts = f", and {event['stall']:.0f} in bank conflicts" if event["stall"] else ""
            return f"{event['work']:.0f} cycles of work{conflicts}"
        return ""
