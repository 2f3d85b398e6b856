"""The scalar unit reaches GM through a cache of its own, which neither copies nor other cores can see into.

A read may miss any write that had not come before its line was fetched. A store reaches GM only when its whole line
goes back, which undoes any such write to that line.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle

from ascend_emu.check.entries import LINE, LINE_BYTES, NEVER, Entry, Overwritten, is_idle
from ascend_emu.check.gm_index import HOT_LINES, GmIndex, Hit, add_store, file, forget
from ascend_emu.check.gm_search import search
from ascend_emu.check.signals import Signals
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.sync import ALL_LINES

_LINES = 2048  # four times the device's 32 KB, so that a line is dropped here only once it surely has been there


@dataclass(slots=True)
class Line:
    """What had come before it was fetched."""

    fetch: Entry
    knowledge: Array
    dirty: int = 0  # its node, until it goes back


class Caches:
    def __init__(self, index: GmIndex, signals: Signals) -> None:
        self._index, self._signals = index, signals
        self._lines: dict[int, OrderedDict[int, Line]] = defaultdict(OrderedDict)  # by core; the last used last
        self._slots = cycle(range(HOT_LINES))

    def line_of(self, access: Entry) -> Line:
        """Fetches it if need be."""
        lines, number = self._lines[access.core], access.address // LINE_BYTES
        if number in lines:
            lines.move_to_end(number)
            return lines[number]
        line = lines[number] = Line(access, self._signals.of(access.core))
        return line

    def refresh(self, access: Entry) -> None:
        """Takes a line as fetched just now."""
        line = self.line_of(access)
        line.fetch, line.knowledge = access, self._signals.of(access.core)

    def holds(self, line: Line, write: Entry | Overwritten) -> bool:
        fetch = line.fetch
        if write.epoch != fetch.epoch:
            return write.epoch < fetch.epoch
        if write.core != fetch.core:
            return self._signals.covers(line.knowledge, write)
        is_awaited = self._index.state.auto_sync or write.pipe == fetch.pipe
        return write.time <= (fetch.time if is_awaited else fetch.finished[write.pipe])

    def missed(self, line: Line, hits: Iterable[Hit]) -> list[Hit]:
        """The writes that a line may lack. Another core's store counts from when its line went back."""
        writes = (hit for hit in hits if hit.entry.kind == LINE or not (hit.entry.is_cached or is_idle(hit.entry)))
        return [hit for hit in writes if not self.holds(line, hit.entry)]

    def store(self, store: Entry) -> list[Hit]:
        """Returns the writes that the line will undo, if it was clean."""
        line, index, offset = self.line_of(store), self._index, store.address % LINE_BYTES
        if line.dirty:
            add_store(index.entry(line.dirty), store)
            return []
        whole = Entry.from_buffer_copy(store)
        whole.kind, whole.address, whole.local, whole.burst = LINE, store.address - offset, offset, store.nbytes
        whole.nbytes = whole.pitch = LINE_BYTES
        search.entry(index.state, whole)
        undone = self.missed(line, index.hits())
        whole.time = whole.epoch = NEVER
        index.reserve(1)
        line.dirty = file.entry(index.state, whole)
        return undone

    def trim(self, now: Entry) -> None:
        if len(lines := self._lines[now.core]) > _LINES:
            self._send_back(lines.popitem(last=False)[1], now)

    def make_hot(self, access: Entry) -> None:
        """Hot lines take turns, so one that stays in use comes back here, and keeps its place in the cache."""
        lines, number, hot = self._lines[access.core], access.address // LINE_BYTES, self._index.state.hot
        known = (each for each in hot if each.number == number and each.core == access.core)
        slot = next(known, None) or hot[next(self._slots)]
        slot.core, slot.number, slot.dirty = access.core, number, lines[number].dirty

    def flush(self, now: Entry) -> None:
        lines = self._lines[now.core]
        for number in sorted(lines) if now.address == ALL_LINES else lines.keys() & {now.address // LINE_BYTES}:
            self._send_back(lines.pop(number), now)

    def end(self, core: int, time: int, epoch: int) -> None:
        """The compiler ends every kernel with a flush."""
        if core in self._lines:
            self.flush(Entry(address=ALL_LINES, core=core, time=time, epoch=epoch))
            del self._lines[core]

    def _send_back(self, line: Line, now: Entry) -> None:
        for each in self._index.state.hot:
            if each.number == line.fetch.address // LINE_BYTES:
                each.number = 0
        if line.dirty:
            index = self._index
            whole = Entry.from_buffer_copy(index.entry(line.dirty))
            whole.time, whole.epoch = now.time, now.epoch
            forget.entry(index.state, line.dirty)
            file.entry(index.state, whole)
