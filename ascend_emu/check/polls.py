"""Tells a poll from a race, by what the core does.

A read that races with another core's write is given the old value, as it could be on the device. If the core carries
on, that was a race. If it keeps reading the address and does nothing new, it is waiting: it is then given the new
value, and comes after all that the writer had finished. It must stop waiting on a value that has changed, or else it
was only a loop that happens to read one address.

A read that may be stale in the scalar cache is tried in the same way.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from ascend_emu.check.cache import Caches, Line
from ascend_emu.check.entries import NEVER, OVERWRITTEN_BYTES, Entry, Overwritten
from ascend_emu.check.findings import Finding, Findings, Tally
from ascend_emu.check.gm_index import Hit
from ascend_emu.check.signals import Signals
from ascend_emu.core.jit.structs import numpy_type
from ascend_emu.core.machine.state import JUNK_BYTE

_PATIENCE = 4  # idle turns before a call is first taken to be waiting
_MOST_NEWS = 4096  # reads of other things, or other racing reads, after which a core has carried on
_REMEMBERED = 1 << 16  # parts of short writes


Operand = tuple[int, int]  # the site of a scalar read, and its ref
Turn = dict[Operand, int]  # the reads of one turn of a loop, with the bits that they got


class Reading(Enum):
    """How a scalar read stands to the core's earlier ones at that call and address, after the same work."""

    NEW = auto()
    CHANGED = auto()
    SAME = auto()
    IDLE = auto()  # it ends a turn in which the core has done nothing that it had not just done


@dataclass(slots=True)
class Suspect:
    """The reads of one address that are races, unless the core turns out to wait."""

    read: Entry  # the latest
    born: int
    rivals: list[Hit] = field(default_factory=list)  # the writes that race with it
    line: Line | None = None  # that served it, if that was in the cache already
    races: Tally = field(default_factory=Tally)
    stale: Tally = field(default_factory=Tally)
    stale_bits: int | None = None
    old: dict[tuple[int, int], int] = field(default_factory=dict)  # by address and knowledge


@dataclass(slots=True)
class _Reader:
    suspects: dict[tuple[int, int], Suspect] = field(default_factory=dict)  # by address and length, oldest first
    news: int = 0
    turns: int = 0  # idle ones, since it last did anything new
    since: int = 0  # the step at which the last of them began
    turn: Turn = field(default_factory=dict)  # the last of them
    is_waiting: bool = False  # it has idled for long enough to be given new values
    flags: set[int] = field(default_factory=set)  # the addresses that it has waited for
    # Races that are polls if the wait in hand ends on a change.
    granted: Tally = field(default_factory=Tally)
    watched: set[int] = field(default_factory=set)
    change: Hashable = None
    has_stayed: bool = False


class Journal:
    """What the latest short writes have replaced."""

    def __init__(self) -> None:
        self._parts = bytearray()

    def extend(self, parts: bytes) -> None:
        self._parts += parts
        if len(self._parts) > 2 * _REMEMBERED * OVERWRITTEN_BYTES:
            del self._parts[: -_REMEMBERED * OVERWRITTEN_BYTES]

    def rewind(self, address: int, width: int, bits: int, knows: Callable[[Overwritten], bool]) -> int:
        """An element without the writes that the reader does not know of. A flag that is not on record was 0."""
        parts = np.frombuffer(self._parts, numpy_type(Overwritten))[-_REMEMBERED:]
        parts = parts[(parts["address"] < address + width) & (address < parts["address"] + parts["nbytes"])]
        old: dict[int, int] = {}
        for part in map(Overwritten.from_buffer_copy, parts):
            is_known = knows(part)
            for at in range(max(address, part.address), min(address + width, part.address + part.nbytes)):
                old.pop(at, None) if is_known else old.setdefault(at, part.old[at - part.address])
        if not old or [*old.values()] == [JUNK_BYTE] * width:
            return 0
        new = bits.to_bytes(8, "little", signed=bits < 0)
        return int.from_bytes(bytes(old.get(address + k, new[k]) for k in range(width)), "little", signed=width == 8)


class Polls:
    def __init__(self, signals: Signals, caches: Caches, findings: Findings) -> None:
        self._signals, self._caches, self._findings = signals, caches, findings
        self.journal = Journal()
        self.readers: dict[int, _Reader] = {}
        self._proven: set[int] = set()  # sites that have waited

    def _reader(self, core: int) -> _Reader:
        return self.readers[core] if core in self.readers else self.readers.setdefault(core, _Reader())

    def is_undecided(self, core: int) -> bool:
        return core in self.readers and bool(self.readers[core].suspects)

    def suspect(self, read: Entry, rivals: list[Hit], line: Line | None, missed: list[Hit]) -> None:
        """Hears of each read that races with other cores' writes, or that the cache may hide `missed` from."""
        reader, key = self._reader(read.core), (read.address, read.nbytes)
        races, stale = Finding.races(rivals, read), [Finding.stale(hit, read) for hit in missed]
        is_flag = read.address in reader.flags
        could_wait = reader.turns or is_flag or all(hit.entry.is_short for hit in (*rivals, *missed))
        if not could_wait or any(map(self._findings.is_waived, (*races, *stale))):
            self._findings.file(*races, *stale)
            return
        if key not in reader.suspects and not (rivals or missed):
            return
        suspect = reader.suspects.setdefault(key, Suspect(read, reader.news))
        suspect.read, suspect.rivals, suspect.line = read, rivals, line
        suspect.races.add(*() if is_flag else races)  # an older value may do for a wait, as that of a counter does
        suspect.stale.add(*stale)
        if len(reader.suspects) > _MOST_NEWS:
            self._convict(reader, next(iter(reader.suspects)))

    def excuses(self, hit: Hit, write: Entry) -> bool:
        """Whether a write may land while another core makes this read. The latest reads are to be asked about first."""
        reader = self.readers.get(hit.entry.core)
        if reader and reader.turns and (hit.entry.step >= reader.since or hit.run in reader.watched):
            reader.watched.add(hit.run)
            reader.granted.add(Finding.race(hit, write))
            reader.has_stayed = True
            return True
        return reader is not None and hit.run in reader.flags

    def deliver(self, core: int, operand: Operand, width: int, bits: int, source: Callable[[Entry], int | None]) -> int:
        """What a scalar read gets. `source` gives its address within a read of GM, or -1 if it comes of that."""
        reader, delivered = self.readers[core], bits
        for key, suspect in list(reader.suspects.items()):
            if (address := source(suspect.read)) is None:
                continue
            rivals = [hit for hit in suspect.rivals if address < 0 or _touches(hit.entry, address, width)]
            if not suspect.stale:
                suspect.stale_bits = None
            elif suspect.line:
                suspect.stale_bits = self._old(suspect, address, width, bits)
                if suspect.read.address in reader.flags and 0 <= suspect.stale_bits < bits:
                    suspect.stale.clear()  # a counter that has been waited for, and has since gone up
            if suspect.line and reader.turns > _PATIENCE:  # it would wait for ever
                suspect.stale.add(*(Finding.stale(hit, suspect.read) for hit in suspect.rivals))
                self._findings.file_all(suspect.stale)
                self._accept(reader, key)
            elif suspect.stale_bits is not None and (suspect.line or not reader.turns):
                delivered = suspect.stale_bits
            elif not suspect.line and ((reader.is_waiting and operand in reader.turn) or not suspect.rivals):
                if suspect.rivals or suspect.stale_bits is not None:
                    self._accept(reader, key)
            elif rivals and all(hit.entry.is_short for hit in rivals):
                if address < 0 and not suspect.races:
                    suspect.races.add(*Finding.races(rivals, suspect.read))
                delivered = 0 if address < 0 else self._old(suspect, address, width, bits)
        return delivered

    def _old(self, suspect: Suspect, address: int, width: int, bits: int) -> int:
        read, line, signals = suspect.read, suspect.line, self._signals

        def knows(part: Overwritten) -> bool:
            if line and (part.core, part.pipe) != (read.core, read.pipe):
                return self._caches.holds(line, part)
            is_earlier = part.epoch < read.epoch or part.core == read.core or bool(part.is_atomic and read.is_atomic)
            return is_earlier or signals.covers(signals.of(read.core), part)

        if (key := (address, signals.number_of(read.core))) not in suspect.old:
            suspect.old[key] = self.journal.rewind(address, width, bits, knows)
        return suspect.old[key]

    def _accept(self, reader: _Reader, key: tuple[int, int]) -> None:
        suspect = reader.suspects.pop(key)
        read = suspect.read
        for hit in suspect.rivals:
            if hit.entry.time == NEVER:
                self._findings.file(Finding.race(hit, read))
            else:
                self._signals.observe(read.core, hit.entry)
        if read.is_cached:
            self._caches.refresh(read)
        reader.watched.add(read.address)
        reader.granted.take_over(suspect.races)
        reader.has_stayed |= reader.turns > 0

    def idles(self, core: int, since: int, turn: Turn, flags: Iterable[int]) -> None:
        """A core has made the reads of a turn just as before. Those of GM were of the addresses `flags`."""
        reader = self._reader(core)
        if reader.turn.keys().isdisjoint(turn):
            self._end_wait(reader)
        reader.turns, reader.since, reader.turn = reader.turns + 1, since, {**turn}
        if reader.turns >= _PATIENCE or any(site in self._proven for site, _ in turn):
            reader.is_waiting = True
            reader.watched.update(flags)

    def hears(self, core: int, operand: Operand, bits: int, key: Hashable, reading: Reading) -> None:
        """`key` stands for the operand and the work that led up to the read."""
        reader = self.readers[core]
        if reading is Reading.NEW:
            reader.news += 1
            if reader.change and not reader.has_stayed:
                self._end_wait(reader)
            oldest = next(iter(reader.suspects), None)
            if oldest and reader.news - reader.suspects[oldest].born > _MOST_NEWS:
                self._convict(reader, oldest)
        if reading in (Reading.NEW, Reading.CHANGED):
            reader.turns = 0
        if reader.turn.get(operand, bits) != bits:
            reader.turn[operand], reader.change, reader.has_stayed = bits, key, False
            reader.flags |= reader.watched
        elif key == reader.change:
            reader.has_stayed = True

    def conclude(self, core: int, *, is_cut_short: bool = False) -> None:
        """A core has ended, or has come to a barrier. One that is cut short while it waits has done no wrong."""
        if (reader := self.readers.get(core)) and not (is_cut_short and reader.turns):
            self._end_wait(reader)
            for key in list(reader.suspects):
                self._convict(reader, key)

    def _end_wait(self, reader: _Reader) -> None:
        if reader.granted and (reader.has_stayed or not reader.change):
            self._findings.file_all(reader.granted)
            reader.flags -= reader.watched
        elif reader.granted:
            self._proven.update(site for site, _ in reader.turn)
        reader.granted, reader.turn, reader.watched = Tally(), {}, set()
        reader.turns, reader.is_waiting, reader.change, reader.has_stayed = 0, False, None, False

    def _convict(self, reader: _Reader, key: tuple[int, int]) -> None:
        suspect = reader.suspects.pop(key)
        self._findings.file_all(suspect.races)
        self._findings.file_all(suspect.stale)


def _touches(entry: Entry, address: int, width: int) -> bool:
    run, into = divmod(address + width - 1 - entry.address, entry.pitch)
    return 0 <= run < entry.count and into < entry.nbytes + width - 1
