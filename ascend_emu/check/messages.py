"""Puts the checker's findings into words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ascend_emu.check.state import CheckerState, Race
from ascend_emu.check.traffic import Pairs, Runs
from ascend_emu.core.machine.state import COMBINE, OVER_READ, READ, WRITE
from ascend_emu.core.stream.faults import describe, fault_at, note_at, routine_note
from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.regions import Array, Regions
from ascend_emu.errors import Fault, Kind, Note
from ascend_emu.isa.enums import Pipe

LINE = OVER_READ  # as a kind of run: the cache line of a scalar store
_VERBS = {READ: "reads", WRITE: "writes", COMBINE: "atomically updates", LINE: "writes"}
_FLUSH = "DataCacheCleanAndInvalid"


def _hazard(earlier: int, later: int) -> str:
    return f"{'read' if later == READ else 'write'} after {'read' if earlier == READ else 'write'}"


def _flag_between(earlier: Pipe, later: Pipe) -> str:
    if earlier == later:
        return f"put PipeBarrier(PIPE_{later.name}) between the two"
    queue = "" if Pipe.S in (earlier, later) else ", or hand the buffer over through a queue between these pipes"
    return f"put SetFlag and WaitFlag for HardEvent.{earlier.name}_{later.name} between the two{queue}"


def race_in_ub(state: CheckerState, race: Race, core: int, regions: Regions) -> Fault:
    this, other, extent = state.authors[race.later], state.authors[race.earlier], regions[race.region]
    (pipe, kind), (rival, rival_kind) = divmod(race.later_plane, 2), divmod(race.earlier_plane, 2)
    op = OPS[this.op]
    tensor = describe(extent, this.site, op, op.labels[race.word] if race.word < len(op.labels) else None)
    message = (
        f"{_hazard(rival_kind, kind)}: {op.name} {_VERBS[kind]} bytes {race.start - extent.start} to "
        f"{race.stop - extent.start} of {tensor} on {Pipe(pipe).name}, "
        f"while {Pipe(rival).name} may still be at work there"
    )
    cure = _flag_between(Pipe(rival), Pipe(pipe))
    if pipe == rival and this.call_site:
        ends = ", ".join(f"MemType.VEC_{'STORE' if each == WRITE else 'LOAD'}" for each in (rival_kind, kind))
        cure = f"put Reg.LocalMemBar({ends}) between the two"
    note = f"{OPS[other.op].name} {_VERBS[rival_kind]} them on {Pipe(rival).name}, and nothing orders the two"
    notes = note_at(other.site, note, other.call_site)
    if other.call_site != this.call_site:
        notes += routine_note(other.site, other.call_site)
    details = {
        "cure": cure,
        "tensor": extent.label,
        "bytes": (race.start, race.stop),
        "count": race.count,
        "step": race.step,
    }
    return fault_at(this.site, "race", message, core, notes, this.call_site, **details)


class Findings:
    """About GM: one fault for each pair of lines."""

    def __init__(self, log: Array, regions: Regions, bases: Sequence[int]) -> None:
        self.log, self.regions, self.bases = log, regions, bases

    def _fault(
        self, entry: Any, kind: Kind, text: str, start: int, stop: int, notes: Sequence[Note] = (), **details: Any
    ) -> Fault:
        region = int(entry["region"])
        tensor, low, high = self.regions[region].label, int(start - self.bases[region]), int(stop - self.bases[region])
        access = f"{OPS[entry['op']].name} {_VERBS[int(entry['kind'])]} bytes {low} to {high} of {tensor}"
        details |= {"tensor": tensor, "bytes": (low, high), "step": int(entry["step"])}
        return fault_at(int(entry["site"]), kind, text.replace("{}", access), int(entry["core"]), notes, **details)

    def _causes(self, pairs: Pairs) -> Iterator[tuple[Any, Any, int, int, int]]:
        """For each pair of lines: its first pair of entries, the bytes that these share, and how often it struck."""
        log = self.log
        pairs = pairs.only(np.lexsort((pairs.start, pairs.earlier, pairs.later)))
        sites = np.sort([log["site"][pairs.earlier], log["site"][pairs.later]], axis=0)
        keys = (sites[0] << 32 | sites[1]) << 1 | (log["core"][pairs.earlier] != log["core"][pairs.later])
        for key in np.unique(keys):
            alike = pairs.only(keys == key)
            first = alike.only((alike.earlier == alike.earlier[0]) & (alike.later == alike.later[0]))
            start, stop = _first_stretch(first.start, first.stop)
            yield log[first.earlier[0]], log[first.later[0]], start, stop, len(np.unique(alike.later))

    def races(self, pairs: Pairs) -> list[Fault]:
        by_line = (pairs.earlier_kind == LINE) | (pairs.later_kind == LINE)
        both = pairs.earlier * len(self.log) + pairs.later
        shared_lines = pairs.only(by_line & ~np.isin(both, both[~by_line]))
        return [
            *(self._race(*cause) for cause in self._causes(pairs.only(~by_line))),
            *(self._shared_line(*cause) for cause in self._causes(shared_lines)),
        ]

    def _race(self, earlier: Any, later: Any, start: int, stop: int, count: int) -> Fault:
        pipe, rival = Pipe(later["pipe"]), Pipe(earlier["pipe"])
        text, where = f"{_hazard(earlier['kind'], later['kind'])}: {{}} on {pipe.name}", f"on {rival.name}"
        text, cure = f"{text}, while {rival.name} may still be at work there", _flag_between(rival, pipe)
        if earlier["core"] != later["core"]:
            text, where = (
                f"two cores clash: {{}}, which core {earlier['core']} also touches",
                f"on core {earlier['core']}",
            )
            cure = "give each core bytes of its own, or put SyncAll between the two"
        note = f"{OPS[earlier['op']].name} {_VERBS[int(earlier['kind'])]} them {where}, and nothing orders the two"
        return self._fault(later, "race", text, start, stop, note_at(earlier["site"], note), cure=cure, count=count)

    def _shared_line(self, earlier: Any, later: Any, start: int, stop: int, count: int) -> Fault:
        text = f"{{}}, in a 64-byte cache line that core {earlier['core']} also writes; a scalar store goes back to GM "
        text += "as the whole line, so one of the two can be lost"
        notes = note_at(earlier["site"], f"core {earlier['core']} writes to the line here")
        cure = "keep the cores' scalar stores 64 bytes apart, or write with DataCopyPad"
        start, stop = later["address"], later["address"] + later["nbytes"]
        return self._fault(later, "race", text, start, stop, notes, cure=cure, count=count)

    def dirty(self, pairs: Pairs) -> list[Fault]:
        text = "{}, which may still be in the cache of the scalar unit that stored them"
        return self._warnings(pairs, text, f"call {_FLUSH} after the store")

    def stale(self, pairs: Pairs) -> list[Fault]:
        text = "{} through a cache line that it fetched before they were written, and may get the old value"
        return self._warnings(pairs, text, f"call {_FLUSH} before the read")

    def _warnings(self, pairs: Pairs, text: str, cure: str) -> list[Fault]:
        faults = []
        for earlier, later, start, stop, count in self._causes(pairs):
            notes = note_at(earlier["site"], f"core {earlier['core']} writes them here")
            faults.append(
                self._fault(later, "race", text, start, stop, notes, cure=cure, count=count, severity="warning")
            )
        return faults

    def blind_uses(self, runs: Runs) -> list[Fault]:
        sites, faults = self.log["site"][runs.entry], []
        for site in np.unique(sites):
            alike = runs.only(sites == site)
            first = alike.only(alike.entry == alike.entry.min())
            text, cure = "{}, which hold junk: nothing has written them", "write them first, such as with zeros"
            stretch, count = _first_stretch(first.start, first.stop), len(np.unique(alike.entry))
            faults.append(
                self._fault(self.log[first.entry[0]], "uninitialized", text, *stretch, cure=cure, count=count)
            )
        return faults

    def gaps(self, region: int, site: int, writes: Runs, starts: Array, stops: Array) -> list[Fault]:
        """An output's unwritten bytes, blamed on the write beside the first of them; or with none, on `site`."""
        if not len(starts):
            return []
        extent, low, high = (
            self.regions[region],
            int(starts[0] - self.bases[region]),
            int(stops[0] - self.bases[region]),
        )
        more = f", and {int((stops - starts).sum())} bytes in all" if len(starts) > 1 else ""
        message = f"the output {extent.label} has {extent.size} bytes, and nothing writes bytes {low} to {high}{more}"
        core = 0
        if len(writes.entry):
            beside = writes.entry[np.argmax(writes.stop == starts[0] if low else writes.start == stops[0])]
            site, core = self.log[["site", "core"]][beside].tolist()
        cure = "check the tail, and that the cores' shares add up to the whole"
        return [fault_at(site, "uninitialized", message, core, cure=cure, tensor=extent.label, bytes=(low, high))]


def _first_stretch(starts: Array, stops: Array) -> tuple[int, int]:
    """Of pieces in order of address, as many as touch each other."""
    breaks = np.flatnonzero(starts[1:] > stops[:-1])
    return int(starts[0]), int(stops[breaks[0] if len(breaks) else -1])
