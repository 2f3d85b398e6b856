"""NDDMA reads GM through a cache of its own on each core, which no write reaches and only NdDmaDci empties.

Entries are judged in an order that the kernel allows. So of accesses that do not race, the one judged later is later.
"""

from collections.abc import Iterable, Iterator

from ascend_emu.check.entries import Entry, end_of, is_idle
from ascend_emu.check.findings import Finding, Why
from ascend_emu.check.gm_index import GmIndex, Hit


class NdDmaCaches:
    def __init__(self, index: GmIndex) -> None:
        self._index = index
        self._outdated: dict[tuple[int, int], list[tuple[Entry, Entry]]] = {}  # by core and filling: a read, a write

    def note(self, write: Entry, hits: Iterable[Hit]) -> None:
        for read in (hit.entry for hit in hits if hit.entry.filling and not is_idle(write)):
            self._outdated.setdefault((read.core, read.filling), []).append((read, write))
            self._index.state.has_outdated = True

    def stale(self, read: Entry) -> Iterator[Finding]:
        """For each write, the first bytes that this read could get as they were before it."""
        for fetch, write in self._outdated.get((read.core, read.filling), ()):
            written = _within(write, [(read.address, end_of(read))])
            if shared := next(_within(read, _within(fetch, written)), None):
                yield Finding(Why.OUTDATED if write.core != read.core else Why.OWN_OUTDATED, write, read, *shared)


def _within(entry: Entry, spans: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The parts of these spans that it touches."""
    for start, stop in spans:
        first = max(0, (start - entry.address - entry.nbytes) // entry.pitch + 1)
        for at in range(entry.address + first * entry.pitch, min(stop, end_of(entry)), entry.pitch):
            yield max(at, start), min(at + entry.nbytes, stop)
