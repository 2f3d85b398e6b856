"""Puts the checker's findings into words."""

from typing import Any

from ascend_emu.check.entries import LINE, Entry
from ascend_emu.check.findings import Finding, Why
from ascend_emu.check.state import CheckerState, Race
from ascend_emu.core.machine.state import COMBINE, READ, WRITE
from ascend_emu.core.stream.faults import describe, fault_at, name_at, note_at, routine_note
from ascend_emu.core.stream.ops import OPS, Op
from ascend_emu.core.stream.regions import Extent, Regions
from ascend_emu.errors import Fault, Kind
from ascend_emu.isa.control import GET_VALUE, SET_VALUE
from ascend_emu.isa.enums import Pipe

VERBS = {READ: "reads", WRITE: "writes", COMBINE: "atomically updates", LINE: "writes"}
FRESH = "fill it first, as with aclrtMemset: new memory tends to hold zeros, but nothing promises that"
_FLUSH = "DataCacheCleanAndInvalid"


def hazard(earlier: int, later: int) -> str:
    return f"{'read' if later == READ else 'write'} after {'read' if earlier == READ else 'write'}"


def _flag_between(earlier: Pipe, later: Pipe) -> str:
    if earlier == later:
        return f"put PipeBarrier(PIPE_{later.name}) between the two"
    queue = "" if Pipe.S in (earlier, later) else ", or hand the buffer over through a queue between these pipes"
    return f"put SetFlag and WaitFlag for HardEvent.{earlier.name}_{later.name} between the two{queue}"


def _mem_type(op: Op, kind: int) -> str:
    unit = "SCALAR" if op.instruction in (GET_VALUE, SET_VALUE) else "VEC"
    return f"MemType.{unit}_{'STORE' if kind == WRITE else 'LOAD'}"


def _doing(site: int, op: int, kind: int) -> str:
    return f"{name_at(site, OPS[op])} {VERBS[kind]}"


def _meanwhile(pipe: Pipe, rival: Pipe) -> str:
    if pipe == rival:
        return f"on {pipe.name}, where an earlier instruction may not have finished with them"
    return f"on {pipe.name}, while {rival.name} may still be at work there"


def race_in_ub(state: CheckerState, race: Race, core: int, regions: Regions) -> Fault:
    this, other, extent = state.authors[race.later], state.authors[race.earlier], regions[race.region]
    (pipe, kind), (rival, rival_kind) = divmod(race.later_plane, 2), divmod(race.earlier_plane, 2)
    op = OPS[this.op]
    tensor = describe(extent, this.site, op, op.labels[race.word] if race.word < len(op.labels) else None)
    message = (
        f"{hazard(rival_kind, kind)}: {_doing(this.site, this.op, kind)} bytes {race.start - extent.start} to "
        f"{race.stop - extent.start} of {tensor} {_meanwhile(Pipe(pipe), Pipe(rival))}"
    )
    cure = _flag_between(Pipe(rival), Pipe(pipe))
    if pipe == rival and this.call_site:
        ends = f"{_mem_type(OPS[other.op], rival_kind)}, {_mem_type(op, kind)}"
        cure = f"put Reg.LocalMemBar({ends}) between the two"
    note = f"{_doing(other.site, other.op, rival_kind)} them on {Pipe(rival).name}, and nothing orders the two"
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


def race_in_gm(regions: Regions, arrays: Any, finding: Finding) -> Fault:
    """`arrays` is the table of `entries.Array`."""
    why, earlier, later, start, stop = finding
    if why is Why.SHARED_LINE and later.is_cached:
        start, stop = later.address, later.address + later.nbytes
    tensor, base = regions[later.region].label, arrays[later.region].base
    access = f"{_doing(later.site, later.op, later.kind)} bytes {start - base} to {stop - base} of {tensor}"
    text, note, cure = _WORDS.get(why, _race)(earlier, later, why)
    kind: Kind = "uninitialized" if why >= Why.BLIND else "race"
    details: dict[str, Any] = {"cure": cure, "tensor": tensor, "bytes": (start - base, stop - base), "step": later.step}
    details["severity"] = "warning" if why in (Why.PADDED, Why.OWN_OUTDATED) else "error"
    notes = note_at(earlier.site, note) if note else []
    return fault_at(later.site, kind, text.replace("{}", access), later.core, notes, **details)


_ASIDES = {
    Why.LUCK: "; the two write the same bytes on this data, but would not on other data",
    Why.SUM: "; the result depends on which comes first, and it was asked to be deterministic",
}


def _race(earlier: Entry, later: Entry, why: Why) -> tuple[str, str, str]:
    pipe, rival = Pipe(later.pipe), Pipe(earlier.pipe)
    text = f"{hazard(earlier.kind, later.kind)}: {{}} {_meanwhile(pipe, rival)}"
    where, cure = f"on {rival.name}", _flag_between(rival, pipe)
    if earlier.core != later.core:
        text, where = f"two cores clash: {{}}, which core {earlier.core} also touches", f"on core {earlier.core}"
        cure = "give each core bytes of its own, or put SyncAll between the two"
    note = f"{_doing(earlier.site, earlier.op, earlier.kind)} them {where}, and nothing orders the two"
    return text + _ASIDES.get(why, ""), note, cure


def _shared_line(earlier: Entry, later: Entry, why: Why) -> tuple[str, str, str]:
    who = "this core" if earlier.core == later.core else f"core {earlier.core}"
    text = f"{{}}, in a 64-byte cache line that {who} also writes; a scalar store goes back to GM as the whole line, "
    cure = f"keep other writes 64 bytes from a scalar store, write with DataCopyPad, or put {_FLUSH} between the two"
    return text + "so one of the two can be lost", f"{who} writes to the line here", cure


def _incoherence(earlier: Entry, later: Entry, why: Why) -> tuple[str, str, str]:
    note = f"core {earlier.core} writes them here"
    if why is Why.DIRTY:
        text = "{}, which may still be in the cache of the scalar unit that stored them"
        return text, note, f"call {_FLUSH} after the store"
    text = "{} through a cache line that it fetched before they were written, and may get the old value"
    return text, note, f"call {_FLUSH} before the read"


def _outdated(earlier: Entry, later: Entry, why: Why) -> tuple[str, str, str]:
    text = "{} through NDDMA's cache, which fetched them before they were written, and may get the old values"
    return text, f"core {earlier.core} writes them here", "call NdDmaDci before the copy"


_WORDS = {
    Why.OUTDATED: _outdated,
    Why.OWN_OUTDATED: _outdated,
    Why.SHARED_LINE: _shared_line,
    Why.DIRTY: _incoherence,
    Why.STALE: _incoherence,
    Why.BLIND: lambda *_: ("{}, which hold junk: nothing has written them", "", "write them first, such as with zeros"),
    Why.PADDED: lambda *_: ("{}, which nothing has written; unless they are padding, results hold junk", "", FRESH),
}


def gap_in_output(output: Extent, start: int, stop: int, total: int, site: int, core: int) -> Fault:
    more = f", and {total} bytes in all" if total > stop - start else ""
    message = f"the output {output.label} has {output.size} bytes, and nothing writes bytes {start} to {stop}{more}"
    cure = "check the tail, and that the cores' shares add up to the whole"
    return fault_at(site, "uninitialized", message, core, cure=cure, tensor=output.label, bytes=(start, stop))
