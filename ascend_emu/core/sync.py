"""Flags, queue signals, mutexes and barriers.

Records run in program order, so these compute nothing. They say what the device would order: a SIGNAL record posts
all that its pipe has finished on a channel, and a WAIT record holds its pipe until that is done.
"""

from typing import Annotated

from ascend_emu.core.jit.intrinsics import address_of, set_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.channels import FIRST_CHANNEL, channel_of
from ascend_emu.core.machine.diagnostics import NO_OPERAND, problem, report
from ascend_emu.core.machine.memory import announce
from ascend_emu.core.machine.state import (
    ARRIVE,
    EVENT_IDS,
    FLUSH,
    IN_GM,
    IN_UB,
    LEAVE,
    MUTEX_CHANNELS,
    NEXT_CORE,
    QUEUE_CHANNELS,
    SIGNAL,
    Machine,
    OpRow,
)
from ascend_emu.core.stream.ops import Operand, Record, Within

ORDERS = 0  # the option of a fence: see `Machine.fences`
DIRECTION = 0  # of a meeting: 1 arrives, and -1 waits
WHOLE_CACHE = 0  # of a cleaning
MASK_TOO = 0  # of a reset
_SETTINGS, _SETTINGS_END = Machine.mask_low.offset, Machine.on_record.offset  # type: ignore[attr-defined]
ALL_LINES = -1

NEVER_SET = problem(
    "sync",
    "deadlock: {name} waits for id {a}, which nothing sets while it waits",
    "set and wait under the same conditions, and set the flag first",
    fatal=True,
)
SET_TWICE = problem(
    "sync",
    "{name} sets id {a} again before anything has waited for it; a flag is one bit, so one of the two is lost",
    "wait for the flag in between, or use another id",
    note="it was first set here",
)
NEVER_AWAITED = problem(
    "sync",
    "the flag with id {a} is still set when the kernel ends, and would release the next kernel's wait too early",
    "wait for it before returning",
)
LOCKED_TWICE = problem(
    "sync",
    "deadlock: {name} waits for mutex {a}, which is never unlocked before",
    note="it was locked here",
    fatal=True,
)
NOT_LOCKED = problem("sync", "{name}: mutex {a} is not locked", "pair each Unlock with a Lock on the same pipe")
STILL_LOCKED = problem("sync", "mutex {a} is still locked when the kernel ends", "unlock it before returning")
COUNTER_MODE_LEFT_ON = problem(
    "resource",
    "counter mode is still on when the kernel ends, and the next kernel would inherit it",
    "call SetMaskNorm and ResetMask before returning",
)
ATOMIC_MODE_LEFT_ON = problem(
    "resource",
    "atomic mode is still on when the kernel ends, so the next kernel's copies would combine with GM",
    "call DisableDmaAtomic after the last atomic copy",
)
LOOP_MODE_LEFT_ON = problem(
    "resource",
    "loop mode is still on when the kernel ends, so the next kernel's copies would be repeated",
    "call ResetLoopModePara after the last copy that loops",
)


@struct
class CleanRecord(Record):
    dst: Annotated[int, Operand(IN_UB | IN_GM, 1)]


@struct
class MeetingRecord(Record):
    meeting: int


@struct
class SyncRecord(Record):
    index: Annotated[int, Within(0, EVENT_IDS - 1)]


@inlined
def _hang(m: Machine, code: int, index: int, other_site: int) -> None:
    """What follows a deadlock is no news."""
    if not m.hung:
        report(m, code, NO_OPERAND, index, 0, 0, other_site)
    m.hung = m.faulted = 1


@native
def flag(m: Machine, op: OpRow, r: SyncRecord) -> None:
    channel = channel_of(op, r.index)
    if op.role == SIGNAL and m.flags[channel]:
        report(m, SET_TWICE, NO_OPERAND, r.index, 0, 0, m.flags[channel])
    elif op.role != SIGNAL and not m.flags[channel]:
        _hang(m, NEVER_SET, r.index, 0)
    m.flags[channel] = m.site if op.role == SIGNAL else 0


@native
def mutex(m: Machine, op: OpRow, r: SyncRecord) -> None:
    channel = channel_of(op, r.index)
    if op.role == SIGNAL and not m.flags[channel]:
        report(m, NOT_LOCKED, NO_OPERAND, r.index, 0, 0, 0)
    elif op.role != SIGNAL and m.flags[channel]:
        _hang(m, LOCKED_TWICE, r.index, m.flags[channel])
    m.flags[channel] = 0 if op.role == SIGNAL else m.site


@native
def queue_signal(m: Machine, op: OpRow, r: SyncRecord) -> None:
    """`index` is the buffer. Its second channel says that it is free."""
    if op.options[FIRST_CHANNEL] > QUEUE_CHANNELS:
        m.freed[r.index] = m.site if op.role == SIGNAL else 0


@native
def nothing(m: Machine, op: OpRow, r: Record) -> None:
    """For records that only an observer cares about."""


@native
def fence(m: Machine, op: OpRow, r: Record) -> None:
    m.fences = op.options[ORDERS]


@native
def meet(m: Machine, op: OpRow, r: MeetingRecord) -> None:
    announce(m, ARRIVE if op.options[DIRECTION] > 0 else LEAVE, r.meeting, 0, 0, 0, -1, 0)


@native
def clean_cache(m: Machine, op: OpRow, r: CleanRecord) -> None:
    announce(m, FLUSH, ALL_LINES if op.options[WHOLE_CACHE] else r.dst, 0, 0, 0, -1, 0)


@native
def reset_modes(m: Machine, op: OpRow, r: Record) -> None:
    m.atomic_site = 0
    for direction in range(2):
        loops = m.special.loops[direction]
        loops.inner = loops.outer = loops.site = 0
    if op.options[MASK_TOO]:
        m.counter_site, m.mask_low, m.mask_high = 0, -1, -1


@native
def end_kernel(m: Machine, op: OpRow, r: Record) -> None:
    for channel in range(0 if m.hung else QUEUE_CHANNELS):
        if m.flags[channel]:
            m.site = m.flags[channel]
            if channel < MUTEX_CHANNELS:
                report(m, NEVER_AWAITED, NO_OPERAND, channel % EVENT_IDS, 0, 0, 0)
            else:
                report(m, STILL_LOCKED, NO_OPERAND, channel - MUTEX_CHANNELS, 0, 0, 0)
    if m.counter_site:
        m.site = m.counter_site
        report(m, COUNTER_MODE_LEFT_ON, NO_OPERAND, 0, 0, 0, 0)
    if m.atomic_site:
        m.site = m.atomic_site
        report(m, ATOMIC_MODE_LEFT_ON, NO_OPERAND, 0, 0, 0, 0)
    for direction in range(2):
        if m.special.loops[direction].site:
            m.site = m.special.loops[direction].site
            report(m, LOOP_MODE_LEFT_ON, NO_OPERAND, 0, 0, 0, 0)


@struct
class NextCoreRecord(Record):
    core: int
    model: int  # for the checker


@native
def next_core(m: Machine, op: OpRow, r: NextCoreRecord) -> None:
    """Lets an unchecked machine go on with another core's stream."""
    announce(m, NEXT_CORE, r.model, 0, 0, 0, -1, 0)
    set_bytes(address_of(m) + _SETTINGS, 0, _SETTINGS_END - _SETTINGS)
    m.mask_low = m.mask_high = -1
    m.core, m.step = r.core, -1
