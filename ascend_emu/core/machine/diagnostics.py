"""How a kernel's faults are raised: `Misuse` from Python, and `report` with a `problem` from compiled code."""

import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ascend_emu.core.jit.intrinsics import item, peek
from ascend_emu.core.jit.native import native
from ascend_emu.core.machine.state import MAX_REPORTS, OP_ROW, REGION_MASK, Machine
from ascend_emu.errors import EmulatorError, Kind

NO_OPERAND = -1
MAKE_AFRESH = "make tensors, queues and buffers inside the kernel, and keep none in a global or a cache"


class Misuse(EmulatorError):
    """A call that cannot even be encoded. A launch turns it into a `KernelFault` at the caller's line."""

    def __init__(self, kind: Kind, message: str, cure: str = "", notes: tuple[tuple[int, str], ...] = ()) -> None:
        super().__init__(f"{message}; {cure}" if cure else message)
        self.kind, self.message, self.cure, self.notes = kind, message, cure, notes  # notes: (site, text)
        self.site = 0  # where it happened, once that is known


@dataclass(frozen=True)
class FaultTemplate:
    kind: Kind
    message: str
    cure: str
    note: str
    ranged: bool
    fatal: bool
    severity: Literal["error", "warning"]


TEMPLATES: dict[int, FaultTemplate] = {}


def problem(
    kind: Kind,
    message: str,
    cure: str = "",
    *,
    note: str = "",
    ranged: bool = False,
    fatal: bool = False,
    severity: Literal["error", "warning"] = "error",
) -> int:
    """Declares something that compiled code can report, and returns its code.

    The texts may use {name} (the instruction), {operand}, {tensor}, {size} (the tensor's bytes), and the report's
    {a}, {b} and {c}; or {thread}, which c then holds. If `ranged`, a and b are places, and {low} and {high} the same
    from the tensor's start. `note` is said of the report's other site. A `fatal` problem is reported even with checks
    off.
    """
    code = zlib.crc32(message.encode())
    TEMPLATES[code] = FaultTemplate(kind, message, cure, note, ranged, fatal, severity)
    return code


@native
def report(m: Machine, code: int, ref: int, a: int, b: int, c: int, other_site: int) -> None:
    """Files a problem with the instruction in hand. `ref` is the operand at fault, or NO_OPERAND."""
    word = 0
    for k in range(item(OP_ROW, m.ops, m.op).words - 1, 1, -1):
        if ref != NO_OPERAND and peek(m.record + 8 * k, np.int64) == ref:
            word = k
    report_field(m, code, ref, word, a, b, c, other_site)


@native
def report_field(m: Machine, code: int, ref: int, word: int, a: int, b: int, c: int, other_site: int) -> None:
    """As `report`, where the word of the record that is at fault is known."""
    m.reported += 1
    for k in range(m.report_count):
        known = m.reports[k]
        is_here = known.site == m.site and known.call_site == m.call_site
        if known.problem == code and is_here and known.word == word and known.other_site == other_site:
            known.count += 1
            return
    if m.report_count == MAX_REPORTS:
        return
    new = m.reports[m.report_count]
    m.report_count += 1
    new.problem, new.site, new.call_site, new.op, new.word = code, m.site, m.call_site, m.op, word
    new.region = 0 if ref == NO_OPERAND else ref & REGION_MASK
    new.a, new.b, new.c, new.other_site, new.step, new.count = a, b, c, other_site, m.step, 1
