"""Where in the source the time goes."""

import linecache
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np

from ascend_emu.core.stream.faults import Place, place_of
from ascend_emu.core.stream.sites import user_stack
from ascend_emu.errors import Caller
from ascend_emu.timing.events import PIPES, Kind
from ascend_emu.timing.model import Work
from ascend_emu.timing.threads.pricing import shares


class Line(NamedTuple):
    file: str
    line: int
    pipe: str
    us: float  # the mean over the cores
    calls: int  # on all cores
    stack: tuple[Caller, ...] = ()  # a line has an entry for each way in which it is reached

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()


def is_in_body(site: int) -> bool:
    """Whether it is a statement of the user's. A routine's steps and a formula's loads count for their call instead."""
    return any(not each.defines for each in user_stack(site)[:1])


def hot_lines(work: Work) -> list[Line]:
    """Hottest first. Within a vector function, a cycle goes to the instruction whose result the engine awaited."""
    events, cycle = work.events[(work.events["busy"] > 0) & (work.events["site"] > 0)], 1000 / work.chip.clock_mhz
    walks = np.where(events["kind"] == Kind.VECTOR, events["place"], 0)
    repeats, call_sites = np.bincount(walks), np.zeros(walks.max(initial=0) + 1, np.int64)
    inside, call_sites[walks] = np.zeros(len(repeats)), events["site"]
    times: dict[tuple[Place, str], float] = Counter()  # type: ignore[assignment]
    calls: Counter[tuple[Place, str]] = Counter()
    place_at = cache(place_of)
    for walk, site, cycles in work.shares.tolist():
        if is_in_body(site):
            key = place_at(site, int(call_sites[walk])), "vec"
            inside[walk] += cycles * cycle
            times[key] += cycles * cycle * int(repeats[walk])
            calls[key] += int(repeats[walk])
    groups = 4 * events["site"].astype(np.int64) + events["pipe"]
    totals, counts = np.bincount(groups, events["busy"] - inside[walks]), np.bincount(groups)
    for group in np.flatnonzero(counts).tolist():
        key = place_at(group // 4), PIPES[group % 4]
        times[key] += float(totals[group])
        calls[key] += int(counts[group])
    for site, call_site, spot, time in shares(work.events, work.threads):
        key = place_at(site, call_site), "vec"
        times[key] += time
        calls[key] += int(spot["accesses"])
        if call_site:
            times[place_at(call_site), "vec"] -= time
    lines = [
        Line(place.file, place.line, pipe, time / len(work.bounds) / 1000, calls[place, pipe], place.stack)
        for (place, pipe), time in times.items()
    ]
    return sorted(lines, key=lambda line: -line.us)
