"""Where in the source the time goes."""

import linecache
from collections import Counter
from typing import NamedTuple

import numpy as np

from ascend_emu.core.stream.faults import spots
from ascend_emu.core.stream.sites import SITES
from ascend_emu.timing.events import PIPES, Kind
from ascend_emu.timing.model import Work


class Line(NamedTuple):
    file: str
    line: int
    pipe: str
    us: float  # the mean over the cores
    calls: int  # on all cores

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()


def place_of(site: int) -> tuple[str, int]:
    spot = spots(site)[0]
    return (spot.file, spot.line) if spot else ("<kernel>", 0)


def hot_lines(work: Work) -> list[Line]:
    """Hottest first. Within a vector function, a cycle goes to the instruction whose result the engine awaited."""
    events, cycle = work.events[(work.events["busy"] > 0) & (work.events["site"] > 0)], 1000 / work.chip.clock_mhz
    walks = np.where(events["kind"] == Kind.VECTOR, events["place"], 0)
    repeats = np.bincount(walks)
    inside = np.zeros(len(repeats))
    times: dict[tuple[str, int, str], float] = Counter()  # type: ignore[assignment]
    calls: Counter[tuple[str, int, str]] = Counter()
    for walk, site, cycles in work.shares.tolist():
        if SITES[site].user is None:  # a library's own function counts for the line that calls it
            continue
        inside[walk] += cycles * cycle
        times[*place_of(site), "vec"] += cycles * cycle * int(repeats[walk])
        calls[*place_of(site), "vec"] += int(repeats[walk])
    groups = 4 * events["site"].astype(np.int64) + events["pipe"]
    totals, counts = np.bincount(groups, events["busy"] - inside[walks]), np.bincount(groups)
    for group in np.flatnonzero(counts).tolist():
        times[*place_of(group // 4), PIPES[group % 4]] += float(totals[group])
        calls[*place_of(group // 4), PIPES[group % 4]] += int(counts[group])
    lines = [Line(*key, time / len(work.bounds) / 1000, calls[key]) for key, time in times.items()]
    return sorted(lines, key=lambda line: -line.us)
