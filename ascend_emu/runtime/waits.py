"""Cores that wait for each other, and how a deadlock is told from a long wait."""

import zlib
from collections.abc import Callable, Hashable
from typing import NamedTuple

from ascend_emu.check.polls import Operand, Reading, Turn
from ascend_emu.core.stream.faults import fault_at, note_at
from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.scalar_unit import Meeting, ScalarUnit
from ascend_emu.errors import Fault
from ascend_emu.isa.control import ARITHMETIC

BARRIER = Meeting(0)  # SyncAll over the whole launch, which the scheduler ends itself
FUTILE_POLLS = 50_000  # in a row, with nothing new on any core
_WHILE_COUNTING = 32  # times as many, if the kernel's variables keep changing, as in a loop that will end
_BUSY_READS = 1024  # of one operand by one call, after which the work between them no longer tells them apart
_REMEMBERED_READS = 1 << 14
_LISTED_CORES = 8


class Wait(NamedTuple):
    what: str
    site: int
    step: int
    meeting: Meeting | None = None  # or else the core polls, and may run again at any time
    arrivals: int = 0
    may_overtake: bool = False  # its threads wait, and its scalar unit could go on
    threads_site: int = 0  # where the threads spin that its scalar unit has overtaken

    def is_over(self) -> bool:
        return self.meeting is not None and self.meeting.arrivals >= self.arrivals


class Reads:
    """A core's scalar reads. It is idle while it repeats the same instructions and reads the same values as before."""

    def __init__(self) -> None:
        self.work = 0  # a checksum of the records since its last read,
        self.summed = 0  # and how many of those in hand that includes
        self.is_stuck = False  # the last read changed nothing at all
        self.turns = 0  # idle ones in a row
        self.turn: Turn = {}  # what it has read since it last did anything new
        self.since = 0  # the step at which the last began
        self.key: Hashable = None  # of the last read
        self._last: dict[Hashable, tuple[int, int, int]] = {}  # by key: its value, work and step
        self._counts: dict[Operand, int] = {}
        self._news = -1  # the step of the last read that had any
        self._anchor: Hashable = None  # the read that ends each turn

    def add_work(self, core: ScalarUnit) -> None:
        new, self.summed = core.records[self.summed :], len(core.records)
        if core.is_timed:  # a poll stays one, however long it backs off
            new = [each for each in new if each and OPS[memoryview(each).cast("q")[0]].instruction is not ARITHMETIC]
        self.work = zlib.crc32(b"".join(new), self.work)

    def note(self, site: int, ref: int, bits: int, work: int, step: int) -> Reading:
        if len(self._last) > _REMEMBERED_READS:
            self._last, self._counts = {}, {}
        operand = site, ref
        count = self._counts[operand] = self._counts.get(operand, 0) + 1
        self.key = key = (site, ref, work) if count < _BUSY_READS else operand
        last, self._last[key] = self._last.get(key), (bits, work, step)
        if last is None or last[0] != bits:
            self.is_stuck, self.turns, self.turn, self._news, self._anchor = False, 0, {operand: bits}, step, None
            return Reading.NEW if last is None else Reading.CHANGED
        self.turn[operand] = bits
        self.is_stuck = last[1] == work
        if last[2] < self._news or self._anchor not in (None, key):
            return Reading.SAME
        self.turns, self.since, self._anchor = self.turns + 1, last[2], key
        return Reading.IDLE


class Futility:
    """Counts the reads in a row that have changed nothing on any core."""

    def __init__(self) -> None:
        self.reads = 0
        self._states: list[Hashable] = []

    def reset(self) -> None:
        self.reads = 0
        self._states.clear()

    def is_due(self) -> bool:
        return self.reads >= (len(self._states) + 1) * FUTILE_POLLS // 2

    def is_final(self, state: Callable[[], Hashable]) -> bool:
        """`state` gives the variables of the cores that poll."""
        if not self.is_due():
            return False
        self._states.append(now := state())
        return now in self._states[:-1] or len(self._states) >= 2 * _WHILE_COUNTING


def deadlock(waits: dict[int, Wait], started: int, block_dim: int) -> Fault:
    """Says who waits for what, and who will never come."""
    groups: dict[tuple[int, str], list[int]] = {}
    for core, wait in sorted(waits.items()):
        groups.setdefault((wait.site, wait.what), []).append(core)
    ((site, what), cores), *others = groups.items()
    first, parts = waits[cores[0]], []
    if not first.meeting:
        what += ", which nothing changes"
    elif first.meeting is not BARRIER:
        what += f", where {first.meeting.arrivals} of {first.arrivals} signals have come"
    parts.append(f"{_listed(cores, each=True)} {what}")
    if ended := [core for core in range(started) if core not in waits]:
        parts.append(f"{_listed(ended)} already ended")
    if started < block_dim:
        parts.append(f"{_listed([*range(started, block_dim)])} cannot start until another ends")
    notes = [
        note for (other, text), group in others for note in note_at(other, f"{_listed(group, each=True)} {text} here")
    ]
    spins = dict.fromkeys(wait.threads_site for _, wait in sorted(waits.items()) if wait.threads_site)
    notes += [note for spin in spins for note in note_at(spin, "threads spin here meanwhile")]
    cure = "see that every core signals as often as the others wait, on every path"
    return fault_at(site, "sync", f"deadlock: {'; '.join(parts)}", cores[0], notes, cure=cure, step=first.step)


def _listed(cores: list[int], each: bool = False) -> str:
    if len(cores) == 1:
        return f"core {cores[0]}"
    more = f" and {len(cores) - _LISTED_CORES} more" if len(cores) > _LISTED_CORES else ""
    return f"{'each of ' if each else ''}cores {', '.join(map(str, cores[:_LISTED_CORES]))}{more}"
