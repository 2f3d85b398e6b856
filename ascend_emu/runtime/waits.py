"""Cores that wait for each other, and how a deadlock is told from a long wait."""

from collections.abc import Hashable
from typing import NamedTuple

from ascend_emu.core.stream.faults import fault_at, note_at
from ascend_emu.core.stream.scalar_unit import Meeting
from ascend_emu.core.stream.sites import is_poll
from ascend_emu.errors import Fault

BARRIER = Meeting(0)  # SyncAll over the whole launch, which the scheduler ends itself
FUTILE_POLLS = 50_000  # in a row, with nothing new on any core
_OTHER_READS = 32  # count as one poll, where the source shows no loop that waits for them
_REMEMBERED_READS = 1 << 14
_LISTED_CORES = 8


class Wait(NamedTuple):
    what: str
    site: int
    step: int
    meeting: Meeting | None = None  # or else the core polls, and may run again at any time
    arrivals: int = 0

    def is_over(self) -> bool:
        return self.meeting is not None and self.meeting.arrivals >= self.arrivals


class Polls:
    """A core is polling if it repeats the same instructions and reads the same value as before."""

    def __init__(self) -> None:
        self._reads: dict[int, dict[Hashable, int]] = {}  # for each core, the turn in which it last made each read
        self._turn = self._repeats = 0

    def should_yield(self, core: int, read: Hashable, site: int) -> bool:
        reads = self._reads.setdefault(core, {})
        last, reads[read] = reads.get(read), self._turn
        if last is None:
            self._repeats = 0
            if len(reads) > _REMEMBERED_READS:
                reads.clear()
            return False
        waits = is_poll(site)
        self._repeats += _OTHER_READS if waits else 1
        yields = last == self._turn if waits else self._repeats % 1024 == 1023
        self._turn += yields
        return yields

    def moved(self) -> None:
        self._repeats = 0

    def forget(self, core: int) -> None:
        self._repeats = 0
        self._reads.pop(core, None)

    def are_futile(self) -> bool:
        return self._repeats >= FUTILE_POLLS * _OTHER_READS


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
    cure = "see that every core signals as often as the others wait, on every path"
    return fault_at(site, "sync", f"deadlock: {'; '.join(parts)}", cores[0], notes, cure=cure, step=first.step)


def _listed(cores: list[int], each: bool = False) -> str:
    if len(cores) == 1:
        return f"core {cores[0]}"
    more = f" and {len(cores) - _LISTED_CORES} more" if len(cores) > _LISTED_CORES else ""
    return f"{'each of ' if each else ''}cores {', '.join(map(str, cores[:_LISTED_CORES]))}{more}"
