"""Puts what went wrong into words, one fault for each cause."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ascend_emu.core.machine.diagnostics import TEMPLATES, FaultTemplate
from ascend_emu.core.machine.dispatch import MISALIGNED
from ascend_emu.core.machine.memory import PAST_ARRAY
from ascend_emu.core.machine.state import IN_GM, RawFault
from ascend_emu.core.stream.ops import OPS, Op, Operand
from ascend_emu.core.stream.regions import Extent, Regions
from ascend_emu.core.stream.sites import UNKNOWN, site_at, stack_of, user_stack
from ascend_emu.errors import Caller, Fault, Kind, Note, Thread
from ascend_emu.isa.control import LOAD_ALIGN, STORE_ALIGN
from ascend_emu.isa.instruction import Unit

_PARTICULARS = re.compile(r"[-\d\]]|`.*?` \[|the ")  # numbers, and whether a tensor's name is known


class Place(NamedTuple):
    file: str
    line: int
    function: str
    stack: tuple[Caller, ...]


def place_of(site: int, call_site: int = 0) -> Place:
    """The user's line for a site, with its callers."""
    first, *callers = user_stack(site, call_site) or stack_of(site, call_site) or [UNKNOWN]
    return Place(first.file, first.line, first.function, tuple(Caller(*each[:3]) for each in callers))


def spelt_at(site: int, call_site: int = 0) -> Callable[[str], str]:
    """What puts a message into the language of the user's line."""
    return next(iter(user_stack(site, call_site)), UNKNOWN).spell


def note_at(site: int, message: str, call_site: int = 0) -> list[Note]:
    file, line, _, stack = place_of(site, call_site)
    return [Note(file, line, message, stack)] if line else []


def routine_note(site: int, call_site: int = 0) -> list[Note]:
    """The line within one of the emulator's routines, if the site lies in one that is in the user's language."""
    inner = next(iter(stack_of(site, call_site)), UNKNOWN)
    is_shown = inner.in_routine and inner.spell is spelt_at(site, call_site)
    return [Note(inner.file, inner.line, f"inside {inner.function}")] if is_shown else []


def fault_at(
    site: int, kind: Kind, message: str, core: int, notes: Sequence[Note] = (), call_site: int = 0, **details: Any
) -> Fault:
    (file, line, function, stack), notes = place_of(site, call_site), (*notes, *routine_note(site, call_site))
    spell = spelt_at(site, call_site)
    notes = tuple(replace(note, message=spell(note.message)) for note in notes)
    details["cure"] = spell(details.get("cure", ""))
    return Fault(kind, spell(message), file, line, core, notes=notes, function=function, stack=stack, **details)


def describe(extent: Extent, site: int, op: Op, operand: str | None) -> str:
    """A tensor of UB as the kernel's call spells it, if that can be told; arrays have their parameter's name."""
    operands = [label for label, rule in zip(op.labels, op.rules, strict=True) if label and isinstance(rule, Operand)]
    operands, call = [*dict.fromkeys(operands)], site_at(site)
    names = call.operand_names if call.callee == op.name.rpartition(".")[2] else ()
    if extent.space == IN_GM or operand not in operands[: len(names)]:
        return extent.label
    name = names[operands.index(operand)]
    return f"`{name}` [{extent.label.removeprefix('the ')}]" if name else extent.label


def name_at(site: int, op: Op) -> str:
    """The call's own name, if it is one of the C API, which names all instructions otherwise."""
    callee = site_at(site).callee
    return callee if callee.startswith("asc_") else op.name


def _cure(problem: FaultTemplate, op: Op, extent: Extent) -> str:
    """The template's, unless the instruction or the tensor calls for another."""
    if problem is TEMPLATES[MISALIGNED] and op.instruction is LOAD_ALIGN:
        return "Reg.Load and Reg.LoadUnAlign load from any element; or keep the offset a multiple of {c} bytes"
    if problem is TEMPLATES[MISALIGNED] and op.instruction is STORE_ALIGN:
        return "Reg.Store and Reg.StoreUnAlign store at any element; or keep the offset a multiple of {c} bytes"
    if problem is TEMPLATES[PAST_ARRAY] and "workspace" in extent.label.lower():
        return "ask for a larger workspace in the tiling's plan, or check the offset of each core's share"
    if problem is TEMPLATES[PAST_ARRAY] and op.unit is not Unit.DMA:
        return "keep the index within the array"
    return problem.cure


def explain(report: RawFault, core: int, regions: Regions) -> Fault:
    problem, op, extent = TEMPLATES[report.problem], OPS[report.op], regions[report.region]
    operand = op.labels[report.word] if report.word < len(op.labels) else None
    if problem.kind == "overlap" and operand and op.writes(report.word):  # a source that is the destination itself
        operand = "src" if "src" in op.labels else "a source"
    thread = Thread.unpacked(report.c) if "{thread}" in problem.message else None
    words = {
        "name": name_at(report.site, op),
        "operand": operand or "an operand",
        "tensor": describe(extent, report.site, op, operand),
        "size": extent.size,
        "low": report.a - extent.start,
        "high": report.b - extent.start,
        "a": report.a,
        "b": report.b,
        "c": report.c,
        "thread": thread,
    }
    notes = note_at(report.other_site, problem.note.format(**words), report.call_site) if report.other_site else []
    if problem.ranged and extent.site:
        notes += note_at(extent.site, f"{extent.label} has {extent.size} bytes from UB byte {extent.start}")
    base = extent.start if extent.space == IN_GM else 0
    return fault_at(
        report.site,
        problem.kind,
        problem.message.format(**words),
        core,
        notes,
        report.call_site,
        cure=_cure(problem, op, extent).format(**words),
        tensor=extent.label if report.region else "",
        bytes=(report.a - base, report.b - base) if problem.ranged and report.region else None,
        count=report.count,
        severity=problem.severity,
        step=report.step,
        thread=thread,
    )


def merge(faults: Iterable[Fault]) -> list[Fault]:
    """The same trouble on the same lines under the same callers is one fault, whichever cores and tiles it struck."""
    merged: dict[object, Fault] = {}
    for fault in sorted(faults, key=lambda fault: (fault.core, fault.step < 0, fault.step)):
        wording = _PARTICULARS.sub("", fault.message)
        places = [(fault.file, fault.line, fault.stack), *((n.file, n.line, n.stack) for n in fault.notes[:1])]
        cause = (fault.kind, fault.severity, fault.waiver, wording, *places)
        known = merged.get(cause)
        merged[cause] = replace(known, count=known.count + fault.count) if known else fault
    return list(merged.values())
