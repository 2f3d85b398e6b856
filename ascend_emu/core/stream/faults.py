"""Puts what went wrong into words, one fault for each cause."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ascend_emu.api.python.source import argument_names
from ascend_emu.core.machine.diagnostics import TEMPLATES
from ascend_emu.core.machine.state import IN_GM, RawFault
from ascend_emu.core.stream.ops import OPS, Op, Operand
from ascend_emu.core.stream.regions import Extent, Regions
from ascend_emu.core.stream.sites import SITES, Spot
from ascend_emu.errors import Fault, Kind, Note

_PARTICULARS = re.compile(r"[-\d\]]|`.*?` \[|the ")  # numbers, and whether a tensor's name is known


def spots(site: int, call_site: int = 0) -> tuple[Spot | None, list[tuple[Spot, str]]]:
    """The user's line for a site, and the lines inside or around it."""
    (user, routine), caller = SITES[site], SITES[call_site].user
    others = [(routine, f"inside {routine.code.co_name}")] if routine else []
    if user and caller:
        others.append((caller, "the vector function was called here"))
    return user or caller or routine, others


def note_at(site: int, message: str, call_site: int = 0) -> list[Note]:
    spot = spots(site, call_site)[0]
    return [Note(spot.file, spot.line, message)] if spot else []


def fault_at(
    site: int, kind: Kind, message: str, core: int, notes: Sequence[Note] = (), call_site: int = 0, **details: Any
) -> Fault:
    spot, others = spots(site, call_site)
    around = [Note(other.file, other.line, text) for other, text in others]
    file, line = (spot.file, spot.line) if spot else ("<kernel>", 0)
    return Fault(kind, message, file, line, core, notes=(*notes, *around), **details)


def describe(extent: Extent, site: int, op: Op, operand: str | None) -> str:
    """A tensor of UB as the kernel's call spells it, if that can be told; arrays have their parameter's name."""
    operands = [label for label, rule in zip(op.labels, op.rules, strict=True) if label and isinstance(rule, Operand)]
    operands, names = [*dict.fromkeys(operands)], argument_names(site, op.name)
    if extent.space == IN_GM or operand not in operands[: len(names)]:
        return extent.label
    name = names[operands.index(operand)]
    return f"`{name}` [{extent.label.removeprefix('the ')}]" if name else extent.label


def explain(report: RawFault, core: int, regions: Regions) -> Fault:
    problem, op, extent = TEMPLATES[report.problem], OPS[report.op], regions[report.region]
    operand = op.labels[report.word] if report.word < len(op.labels) else None
    words = {
        "name": op.name,
        "operand": operand or "an operand",
        "tensor": describe(extent, report.site, op, operand),
        "size": extent.size,
        "low": report.a - extent.start,
        "high": report.b - extent.start,
        "a": report.a,
        "b": report.b,
        "c": report.c,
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
        cure=problem.cure.format(**words),
        tensor=extent.label if report.region else "",
        bytes=(report.a - base, report.b - base) if problem.ranged and report.region else None,
        count=report.count,
        severity=problem.severity,
        step=report.step,
    )


def merge(faults: Iterable[Fault]) -> list[Fault]:
    """The same trouble on the same lines is one fault, whichever cores, tiles and buffers it struck."""
    merged: dict[object, Fault] = {}
    for fault in sorted(faults, key=lambda fault: (fault.core, fault.step < 0, fault.step)):
        wording = _PARTICULARS.sub("", fault.message)
        cause = (fault.kind, fault.file, fault.line, wording, *((note.file, note.line) for note in fault.notes[:1]))
        known = merged.get(cause)
        merged[cause] = replace(known, count=known.count + fault.count) if known else fault
    return list(merged.values())
