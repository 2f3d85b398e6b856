"""Runs a traced vector function: its loops and scalar arithmetic, and through them its records.

A program is a frame of words and a list of steps. The frame holds constants, arguments, variables and whole records;
arithmetic writes straight into the records' fields. What runs is therefore what a plain call would have issued.
"""

from ctypes import Structure

import numpy as np

from ascend_emu.core.jit.hot import HOT_LOOP
from ascend_emu.core.jit.intrinsics import address_of, call, copy_bytes, item, peek, poke
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.diagnostics import NO_OPERAND, problem, report
from ascend_emu.core.machine.dispatch import needs_python, perform
from ascend_emu.core.machine.state import OP_ROW, REGISTERS, Machine, OpRow
from ascend_emu.core.program import ir
from ascend_emu.core.program.guards import PLAN, run_compiled
from ascend_emu.core.reg.registers import forget
from ascend_emu.core.stream.ops import Record, UInt16

STEPS, FRAME, FRAME_SIZE, REGISTERS_USED, IS_REPEATABLE = range(5)  # options of a call's op
ENTERS = 0  # the option of the marks round a plain call

# The action of a term is a step too: frame[a] = frame[b] (action) frame[c]. In a loop, a is the index and b the limit.
RUN = 11  # the record at frame[a]
ENTER = 12  # start a loop
COMPILED = 13  # run as many of its iterations as the plan at address c can
LEAVE = 14  # go to step c if it has ended
AGAIN = 15  # count an iteration, and go to step c
STOP = 16

_ENDLESS_ITERATIONS = 1 << 30  # in one call; about a second on the device
_ITERATIONS_AFTER_A_FAULT = 1 << 22  # a wrong count has shown itself, and the user is waiting to be told

ZERO_DIVISOR = problem("parameter", "the vector function divides a scalar by zero", fatal=True)
ENDLESS = problem(
    "resource", "the vector function has not ended, and its loops ask for over {a} iterations", fatal=True
)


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
    """The call's arguments follow the record's head, and open the frame.

    When Python is needed this leaves `m.resume` set, and goes on from there when the record is run again.
    """
    if not (m.executing or m.capture or m.call_site):  # a dry run's observer sets `call_site` to be shown the body
        return
    frame, site, at, trouble, faulted = address_of(m.frame), m.site, m.resume, 0, m.faulted
    if not at:
        copy_bytes(frame, op.options[FRAME], 8 * op.options[FRAME_SIZE])
        copy_bytes(frame, address_of(r) + 16, 8 * (op.words - 2))
        m.iterations_begun = 0
    checking, observer, fuel = m.checking, m.observer, m.fuel
    may_recall = checking and m.fusing and m.recall and op.options[IS_REPEATABLE]
    if may_recall and not at and item(HOT_LOOP, m.recall, 0).address:
        call(item(HOT_LOOP, m.recall, 0).address, m, op, r)
    if m.is_vouched:
        m.checking = m.observer = 0
    if not at and m.executing and not m.capture:
        forget(m, REGISTERS, op.options[REGISTERS_USED])
    m.call_site, m.resume, most = site, 0, 0
    while not (trouble or m.resume):
        step = item(STEP, op.options[STEPS], at)
        at += 1
        action = step.action
        if action < RUN:
            trouble = _calculate(m, step)
        elif action == RUN:
            m.fuel -= 1
            if m.capture:
                _capture(m, frame + 8 * step.a)
            else:
                if m.on_record:
                    call(m.on_record, m, frame + 8 * step.a, 0)
                perform(m, frame + 8 * step.a)
                m.resume = at if needs_python(m, faulted) else 0
        elif action == LEAVE:
            at = at if m.frame[step.a] < m.frame[step.b] else step.c
        elif action == AGAIN:
            m.frame[step.a] += 1
            m.fuel, at = m.fuel - 1, step.c
            m.resume = at if m.fuel <= 0 else 0
        elif action == STOP:
            break
        else:
            most = _ITERATIONS_AFTER_A_FAULT if m.faulted else _ENDLESS_ITERATIONS
            if action == COMPILED:
                run_compiled(m, item(PLAN, step.c, 0), step.a, m.frame[step.b], most - m.iterations_begun)
            else:
                m.frame[step.a], m.frame[step.b] = 0, m.frame[step.b] if m.frame[step.b] <= ir.MOST_ITERATIONS else 0
                m.iterations_begun += max(m.frame[step.b], 0)
                trouble = ENDLESS if m.iterations_begun > most else 0
    m.op, m.site, m.record, m.call_site, m.repeats = op.id, site, address_of(r), site if m.resume else 0, 0
    if m.is_vouched:
        m.checking, m.observer, m.is_vouched, m.fences, m.idle_bytes = checking, observer, m.resume, 0, 0
    elif may_recall and not item(HOT_LOOP, m.recall, 0).address:
        recall = item(HOT_LOOP, m.recall, 0)
        recall.patience -= fuel - m.fuel
        m.wanted = m.wanted or (recall.number if recall.patience < 0 else 0)
    if trouble:
        while item(STEP, op.options[STEPS], at).action not in (RUN, STOP):
            at += 1
        step = item(STEP, op.options[STEPS], at)
        if step.action == RUN and trouble != ENDLESS:  # the instruction that the scalar was meant for
            m.site, m.call_site = m.frame[step.a + 1], site
        report(m, trouble, NO_OPERAND, most, 0, 0, 0)
        m.site, m.call_site, m.faulted = site, 0, 1


@inlined
def _calculate(m: Machine, step: Step) -> int:
    """Returns a problem, or 0. Sums and products wrap: the front end sees to it that they may."""
    action, left, right = step.action, m.frame[step.b], m.frame[step.c]
    if action == ir.ADD:
        m.frame[step.a] = left + right
    elif action == ir.MULTIPLY:
        m.frame[step.a] = left * right
    elif action == ir.SUBTRACT:
        m.frame[step.a] = left - right
    elif action in (ir.MINIMUM, ir.MAXIMUM):
        m.frame[step.a] = min(left, right) if action == ir.MINIMUM else max(left, right)
    elif action in (ir.DIVIDE, ir.MODULO):
        if not right:
            return ZERO_DIVISOR
        m.frame[step.a] = left // right if action == ir.DIVIDE else left % right
    elif action == ir.AS_FLOAT:
        poke(address_of(m.frame) + 8 * step.a, float(left))
    else:
        m.frame[step.a] = left & right if action == ir.AND else left | right if action == ir.OR else left ^ right
    return 0


@native
def _capture(m: Machine, record: int) -> None:
    """Past `capture_end` this only counts, so that a caller can learn how much room to bring."""
    nbytes = 8 * item(OP_ROW, m.ops, peek(record, np.int64)).words
    if m.capture + nbytes <= m.capture_end:
        copy_bytes(m.capture, record, nbytes)
    m.capture += nbytes
