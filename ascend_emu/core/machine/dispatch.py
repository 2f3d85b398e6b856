"""Runs records: checks their fields, calls their handlers, and tells the observer."""

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, call, item, peek, set_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import Buffer
from ascend_emu.core.machine.diagnostics import MAKE_AFRESH, NO_OPERAND, problem, report
from ascend_emu.core.machine.memory import abandon, is_stale, place_of, region_of
from ascend_emu.core.machine.state import (
    BLOCK,
    IN_GM,
    JUNK_BYTE,
    MAX_REPORTS,
    OP_ROW,
    REGISTERS,
    SHADOW,
    Machine,
)

TOO_WIDE = problem(
    "parameter",
    "{name}: {operand} is {a}, but its field holds {b} to {c}",
    "the device would silently keep the low bits: split the call, or mend the arithmetic behind the value",
    fatal=True,
)
WRONG_SPACE = problem(
    "parameter",
    "{name}: {operand} cannot be {tensor}",
    "vector instructions work on UB: bring GM data in with DataCopy",
    fatal=True,
)
STALE = problem("bounds", "{name}: an operand was made in an earlier launch", MAKE_AFRESH, fatal=True)
MISALIGNED = problem(
    "alignment",
    "{name}: {operand} ({tensor}) starts at UB byte {a}, which is {b} past a multiple of {c}",
    "round offsets and sizes up to {c} bytes",
)
AFTER_FREE = problem(
    "bounds",
    "{name}: {operand} ({tensor}) is used after FreeTensor",
    "free a tensor after its last use",
    note="it was freed here",
)

_MANY_REPORTS = MAX_REPORTS // 2
_FUEL, _RECORD_FUEL = 1 << 16, 16  # in register instructions
_STATE, _STATE_END = Machine.mask_low.offset, Machine.probe_hit.offset + 8  # type: ignore[attr-defined]


@native
def perform(m: Machine, record: int) -> None:
    op = item(OP_ROW, m.ops, peek(record, np.int64))
    m.op, m.site, m.record = op.id, peek(record + 8, np.int64), record
    sound = True
    for k in range(op.check_count):
        check = op.checks[k]
        value = peek(record + 8 * check.word, np.int64)
        if not check.spaces:
            if not check.low <= value <= check.high:
                if sound:  # one wrong count often makes several fields wrong
                    known = m.report_count
                    report(m, TOO_WIDE, NO_OPERAND, value, check.low, check.high, 0)
                    if m.report_count > known:
                        m.reports[known].word = check.word
                sound = False
            continue
        region = region_of(m, value)
        if is_stale(m, value):
            report(m, STALE, NO_OPERAND, 0, 0, 0, 0)
            sound = False
        elif not region.space & check.spaces:
            report(m, WRONG_SPACE, value, 0, 0, 0, 0)
            sound = False
        elif region.space != IN_GM:
            place = place_of(m, value)
            if place & check.alignment - 1:
                report(m, MISALIGNED, value, place, place & check.alignment - 1, check.alignment, 0)
            if m.freed[region.buffer]:
                report(m, AFTER_FREE, value, 0, 0, 0, m.freed[region.buffer])
    m.repeats = 0
    if sound:
        call(op.handler, m, op, record)
    else:
        abandon(m, op, record)
    if m.observer and (sound or op.flow):
        call(m.observer, m, op, record)
        m.access_count = 0


@inlined
def needs_python(m: Machine, faulted: int) -> bool:
    """To look for Ctrl-C, to collect reports, or to clear `m.faulted` again if the fault that has set it is waived."""
    return m.fuel <= 0 or m.faulted != faulted or m.report_count >= _MANY_REPORTS


@native
def execute(m: Machine, stream: Buffer, at: int, end: int) -> int:
    """Runs a stream from byte `at` to `end`, or until something pauses it. Returns where it stopped."""
    m.pause, m.fuel, faulted = 0, _FUEL, m.faulted
    while at < end and not (m.pause or needs_python(m, faulted)):
        if m.on_record and not m.resume:
            call(m.on_record, m, stream + at, stream + end)
        if m.skipped or m.fuel <= 0:
            at, m.skipped, m.fuel = at + m.skipped, 0, m.fuel - _RECORD_FUEL
            continue
        perform(m, stream + at)
        if not m.resume:
            at += 8 * item(OP_ROW, m.ops, peek(stream + at, np.int64)).words
            m.step, m.fuel = m.step + 1, m.fuel - _RECORD_FUEL
    return at


@native
def power_on(m: Machine, fresh_memory: bool) -> None:
    """The launch state. A replay that has passed the checks never sees junk, and needs no fresh memory."""
    set_bytes(address_of(m) + _STATE, 0, _STATE_END - _STATE)
    m.mask_low = m.mask_high = -1
    if fresh_memory:
        set_bytes(address_of(m), JUNK_BYTE, m.ub_bytes)
    if m.checking:
        blocks = min(m.ub_bytes + BLOCK - 1, REGISTERS) // BLOCK
        set_bytes(address_of(m) + SHADOW, 0xFF, m.ub_bytes)
        set_bytes(address_of(m.suspect), 1, blocks)
        set_bytes(address_of(m.origin), 0, 8 * blocks)
