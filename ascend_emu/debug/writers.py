"""Finds the record that last wrote a byte. A log of writes names candidates, and running one with a probe decides."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ascend_emu.core.machine.state import GM, REGISTERS
from ascend_emu.core.stream.regions import Array
from ascend_emu.debug.checkpoints import Checkpoints
from ascend_emu.debug.memory import PAGE
from ascend_emu.debug.positions import Position
from ascend_emu.debug.search import INNER_BITS, last_cover

_STRETCH = 256  # records in one log


class Candidate(NamedTuple):
    position: Position
    places: list[int]  # of the byte; there are several if arrays share it


class Writers:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints, self._positions = checkpoints, checkpoints.positions
        count, calls = len(self._positions.history), np.flatnonzero(self._positions.is_call)
        self._starts = np.unique(np.concatenate([checkpoints.breaks, calls + 1, np.arange(0, count, _STRETCH)]))
        self._cores = self._positions.history.cores[self._starts[:-1]]
        self._logs: dict[tuple[int, bool], tuple[Array, int]] = {}  # by stretch and space, with their addresses
        self._choices: dict[tuple[int, int, int], list[int]] = {}

    def candidate(self, core: int, place: int, end: Position) -> Candidate | None:
        """The last record before `end` that may have written a byte, as a core sees it."""
        heap, first, last, places = self._checkpoints.heap, 0, end.record - (not end.inner), [place]
        if in_gm := place >= GM:
            offset, core = heap.offsets[place // GM - 1] + place % GM, -1
            first, latest = self._checkpoints.writers[offset // PAGE].tolist()
            last, place = min(last, latest), GM + offset
            arrays = enumerate(zip(heap.offsets, heap.arrays, strict=True), 1)
            places = [GM * k + offset - start for k, (start, each) in arrays if 0 <= offset - start < each.nbytes]
        elif place >= REGISTERS and self._positions.expansion(end.record):
            first = end.record
        for log, address in self._backwards(core, first, last, in_gm) if first <= last else ():
            if (key := last_cover(address, len(log), place, end.record << INNER_BITS | end.inner)) >= 0:
                return Candidate(Position(*divmod(key, 1 << INNER_BITS)), places)
        return None

    def _backwards(self, core: int, first: int, last: int, in_gm: bool) -> Iterator[tuple[Array, int]]:
        """The machine runs only forwards, so the further back a search goes, the more is logged at once."""
        if (core, first, last) not in self._choices:
            chosen = (self._starts[1:] > first) & (self._starts[:-1] <= last) & ((self._cores == core) | in_gm)
            self._choices[core, first, last] = np.flatnonzero(chosen)[::-1].tolist()
        stretches = self._choices[core, first, last]
        for k, stretch in enumerate(stretches):
            if (stretch, in_gm) not in self._logs:
                for each in reversed(stretches[k : 4 * k + 1]):
                    self._log(each, in_gm)
            yield self._logs[stretch, in_gm]

    def _log(self, stretch: int, in_gm: bool) -> None:
        if (stretch, in_gm) not in self._logs:
            log = self._checkpoints.writes(*map(Position, self._starts[stretch : stretch + 2].tolist()))
            log = log[(log[:, 1] >= GM) == in_gm]
            self._logs[stretch, in_gm] = log, log.ctypes.data
