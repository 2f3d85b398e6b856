"""Runs a traced vector function: its loops and scalar arithmetic, and through them its records.

A program is a frame of words and a list of steps. The frame holds constants, arguments, variables and whole records;
arithmetic writes straight into the records' fields. What runs is therefore what a plain call would have issued.
"""

from ctypes import Structure
from typing import Any

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, copy_bytes, item, peek, poke
from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.diagnostics import NO_OPERAND, problem, report
from ascend_emu.core.machine.dispatch import perform
from ascend_emu.core.machine.state import OP_ROW, REGISTERS, Machine, OpRow
from ascend_emu.core.reg.registers import forget
from ascend_emu.core.stream.ops import Record, UInt16

STEPS, FRAME, FRAME_SIZE, REGISTERS_USED = range(4)  # options of a call's op
ENTERS = 0  # the option of the marks round a plain call

# frame[a] = frame[b] (op) frame[c]
ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO, MINIMUM, MAXIMUM, AND, OR, XOR = range(10)
AS_FLOAT = 10  # frame[a] = the bits of frame[b] as a double
RUN = 11  # the record at frame[a]
LEAVE = 12  # go to step c unless frame[a] < frame[b]
AGAIN = 13  # frame[a] += 1, and go to step c
STOP = 14

_MOST_RECORDS = 1 << 26  # seconds of work; UB holds a thousand registers' worth of data
_DIVIDED_BY_ZERO, _OVERFLOWED = -1, -2  # as the budget that is left

OVERFLOW = problem("parameter", "a scalar or an address in the vector function does not fit 64 bits", fatal=True)
ENDLESS = problem("resource", "the vector function has run {a} instructions without ending", fatal=True)
ZERO_DIVISOR = problem("parameter", "the vector function divides a scalar by zero", fatal=True)


@struct
class Step(Structure):
    action: int
    a: int
    b: int
    c: int


@struct
class LoopRecord(Record):
    count: UInt16


STEP = numba_type(Step)


@native
def enter_loop(m: Machine, op: OpRow, r: LoopRecord) -> None:
    """Only its field's check matters."""


@native
def mark_plain_call(m: Machine, op: OpRow, r: Record) -> None:
    """Opens, or without the option closes, the records of a vector function that was not traced."""
    m.call_site = m.site if op.options[ENTERS] else 0


@native
def run_program(m: Machine, op: OpRow, r: Record) -> None:
    """The call's arguments follow the record's head, and open the frame."""
    if not (m.executing or m.capture or m.call_site):  # a dry run's observer sets `call_site` to be shown the body
        return
    frame, at, budget, site = address_of(m.frame), 0, _MOST_RECORDS, m.site
    copy_bytes(frame, op.options[FRAME], 8 * op.options[FRAME_SIZE])
    copy_bytes(frame, address_of(r) + 16, 8 * (op.words - 2))
    if m.executing and not m.capture:
        forget(m, REGISTERS, op.options[REGISTERS_USED])
    m.call_site = site
    while budget > 0:
        step = item(STEP, op.options[STEPS], at)
        at += 1
        action = step.action
        if action == RUN:
            budget -= 1
            if m.capture:
                _capture(m, frame + 8 * step.a)
            else:
                perform(m, frame + 8 * step.a)
        elif action == LEAVE:
            if m.frame[step.a] >= m.frame[step.b] or m.frame[step.b] > 0xFFFF:
                at = step.c
        elif action == AGAIN:
            m.frame[step.a] += 1
            budget -= 1
            at = step.c
        elif action == STOP:
            break
        else:
            left, right = m.frame[step.b], m.frame[step.c]
            if action == ADD:
                m.frame[step.a] = left + right
            elif action == MULTIPLY:
                m.frame[step.a] = left * right
                budget = _OVERFLOWED if abs(float(left) * float(right)) >= 2.0**63 else budget
            elif action == SUBTRACT:
                m.frame[step.a] = left - right
            elif action == MAXIMUM:
                m.frame[step.a] = max(left, right)
            elif action == MINIMUM:
                m.frame[step.a] = min(left, right)
            elif action in (AND, OR):
                m.frame[step.a] = left & right if action == AND else left | right
            elif action == XOR:
                m.frame[step.a] = left ^ right
            elif action == AS_FLOAT:
                poke(frame + 8 * step.a, float(left))
            elif right:
                m.frame[step.a] = left // right if action == DIVIDE else left % right
            else:
                budget = _DIVIDED_BY_ZERO
    m.op, m.site, m.record, m.call_site, m.repeats = op.id, site, address_of(r), 0, 0
    if budget <= 0:
        code = ZERO_DIVISOR if budget == _DIVIDED_BY_ZERO else OVERFLOW if budget == _OVERFLOWED else ENDLESS
        report(m, code, NO_OPERAND, _MOST_RECORDS, 0, 0, 0)
        m.faulted = 1


@native
def _capture(m: Machine, record: int) -> None:
    """Past `capture_end` this only counts, so that a caller can learn how much room to bring."""
    nbytes = 8 * item(OP_ROW, m.ops, peek(record, np.int64)).words
    if m.capture + nbytes <= m.capture_end:
        copy_bytes(m.capture, record, nbytes)
    m.capture += nbytes


def call_options(steps: Any, frame: Any, registers: int) -> dict[int, int]:
    """`steps` and `frame` are arrays that the op keeps alive."""
    addresses = {STEPS: steps.buffer_info()[0], FRAME: frame.buffer_info()[0]}
    return addresses | {FRAME_SIZE: len(frame), REGISTERS_USED: registers}
