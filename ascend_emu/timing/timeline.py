"""Events as slices that can be drawn: within a pipe, none overlaps another."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ascend_emu.core.stream.faults import place_of
from ascend_emu.core.stream.ops import OPS
from ascend_emu.timing.events import Kind
from ascend_emu.timing.model import Times, Work

_IDLE = (Kind.WAIT, Kind.DRAIN, Kind.MEET, Kind.TAKE, Kind.END)
_FIELDS = [
    "start",
    "end",
    "kind",
    "pipe",
    "op",
    "site",
    "after",
    "nbytes",
    "count",
    "region",
    "work",
    "stall",
    "missed",
]


class Slice(NamedTuple):
    pipe: int
    start: float  # in nanoseconds
    end: float
    name: str
    file: str
    line: int
    detail: str
    waits: bool
    cause: int  # the index of the slice that set the flag for which it waits, or -1


def shown(work: Work, times: Times, most: int) -> dict[int, list[Slice]]:
    """The slices of as many whole cores as make `most`, the slowest first; or else that one's first."""
    cores: dict[int, list[Slice]] = {}
    for core in dict.fromkeys([int(times.ends.argmax()), *range(len(work.bounds))]):
        first, stop = work.bounds[core].tolist()
        if not cores or stop - first <= most:
            cores[core] = list(_slices(work, first, min(stop, first + most)))
            most -= stop - first
    return cores


def omissions(work: Work, cores: dict[int, list[Slice]]) -> str:
    drawn = sum(map(len, cores.values()))
    if drawn == len(work.events):
        return ""
    return f"The timeline holds {drawn:,} of {len(work.events):,} instructions, from {len(cores)} of the cores."


def _slices(work: Work, first: int, stop: int) -> Iterator[Slice]:
    reached, places = [0.0] * 4, {}
    for index, values in enumerate(work.events[first:stop][_FIELDS].tolist()):
        event = dict(zip(_FIELDS, values, strict=True))
        kind, pipe, site = event["kind"], event["pipe"], event["site"]
        start = max(event["start"], reached[pipe])
        reached[pipe] = max(event["end"], start)
        if site not in places:
            places[site] = place_of(site)[:2]
        name = "set-up" if kind == Kind.SET_UP else OPS[event["op"]].name
        cause = index - event["after"] if kind == Kind.WAIT and event["after"] else -1
        yield Slice(pipe, start, reached[pipe], name, *places[site], _detail(work, event), kind in _IDLE, cause)


def _detail(work: Work, event: dict[str, Any]) -> str:
    if event["kind"] in (Kind.LOAD, Kind.STORE) and event["count"]:
        way = "from" if event["kind"] == Kind.LOAD else "to"
        source = ", through HBM" if event["missed"] else ""
        return f"{event['count']} x {event['nbytes']} bytes {way} {work.regions[event['region']].label}{source}"
    if event["kind"] == Kind.VECTOR:
        conflicts = f", and {event['stall']:.0f} in bank conflicts" if event["stall"] else ""
        return f"{event['work']:.0f} cycles of work{conflicts}"
    return ""
