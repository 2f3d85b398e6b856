"""Order between cores that meet at no barrier: one signals, or writes a flag in GM, and another waits for that."""

from dataclasses import dataclass

import numpy as np

from ascend_emu.check.entries import PIPES, Entry, Overwritten, S
from ascend_emu.check.gm_index import GmIndex
from ascend_emu.core.stream.regions import Array

_SEEN = PIPES  # a further column: the time of the latest flag that a core has been seen to write
_NOTHING = np.zeros((0, PIPES + 1), np.int64)
_WORTH_PRUNING = 256


@dataclass(slots=True)
class _Meeting:
    posted: Array
    untaken: int = 0


class Signals:
    """A core's *knowledge* says, for each other core, how far its pipes have come. It is replaced, never changed."""

    def __init__(self, index: GmIndex) -> None:
        self._index = index
        self._numbers: dict[int, int] = {}  # of each core's knowledge
        self._tables = {0: _NOTHING}
        self._made, self._limit = 0, _WORTH_PRUNING
        self._meetings: dict[int, _Meeting] = {}
        self._seen: dict[tuple[int, int], int] = {}  # by core and site, the time of the last flag that was seen

    def number_of(self, core: int) -> int:
        return self._numbers.get(core, 0)

    def of(self, core: int) -> Array:
        return self._tables[self.number_of(core)]

    def covers(self, knowledge: Array, other: Entry | Overwritten) -> bool:
        """A flag has been written once it has been seen, whatever its pipe still has in hand."""
        if other.core >= len(knowledge):
            return False
        known = knowledge[other.core]
        if other.time <= known[other.pipe]:
            return True
        return bool(other.time <= known[_SEEN]) and other.time <= self._seen.get((other.core, other.site), 0)

    def observe(self, core: int, write: Entry) -> None:
        """A core has seen what another wrote, and so comes after all that had finished before that."""
        self._seen[write.core, write.site] = max(write.time, self._seen.get((write.core, write.site), 0))
        self._learn(core, self._released(self._tables.get(write.knowledge, _NOTHING), write, _SEEN))

    def arrive(self, signal: Entry) -> None:
        meeting = self._meetings.setdefault(signal.address, _Meeting(_NOTHING))
        meeting.posted = _joined(meeting.posted, self._released(self.of(signal.core), signal, signal.pipe))
        meeting.untaken += 1

    def leave(self, signal: Entry) -> None:
        """No more cores wait at a meeting than arrive there."""
        if meeting := self._meetings.get(signal.address):
            self._learn(signal.core, meeting.posted)
            meeting.untaken -= 1
            if not meeting.untaken:
                del self._meetings[signal.address]

    def forget(self, core: int) -> None:
        self._numbers.pop(core, None)

    @staticmethod
    def _released(knowledge: Array, entry: Entry, column: int) -> Array:
        """The scalar unit has done with all that it issued before."""
        own = np.zeros((entry.core + 1, PIPES + 1), np.int64)
        own[-1, :PIPES] = entry.finished[:]
        own[-1, S] = own[-1, column] = entry.time
        return _joined(knowledge, own)

    def _learn(self, core: int, news: Array) -> None:
        old = self.of(core)
        if np.array_equal(new := _joined(old, news), old):
            return
        if len(self._tables) > self._limit:
            nodes = self._index.nodes()
            held = {0, *self._numbers.values(), *np.unique(nodes["entry"]["knowledge"][nodes["is_live"] > 0]).tolist()}
            self._tables = {number: table for number, table in self._tables.items() if number in held}
            self._limit = 2 * len(self._tables) + _WORTH_PRUNING + len(nodes) // 64
        self._made += 1
        self._tables[self._made], self._numbers[core] = new, self._made


def _joined(one: Array, other: Array) -> Array:
    short, long = sorted((one, other), key=len)
    joined = long.copy()
    np.maximum(long[: len(short)], short, out=joined[: len(short)])
    return joined
