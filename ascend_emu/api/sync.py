"""Flags, barriers and mutexes."""

from ascend_emu.core.core import current
from ascend_emu.core.handlers import sync
from ascend_emu.core.machine import BARRIER, EVENT_IDS, MUTEX_CHANNELS, SIGNAL, WAIT
from ascend_emu.core.ops import Op, Within
from ascend_emu.core.problems import Misuse
from ascend_emu.isa import control
from ascend_emu.isa.enums import HardEvent, Pipe
from ascend_emu.isa.instruction import Instruction
from ascend_emu.isa.mode import Mode

PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL = Pipe
EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 = range(EVENT_IDS)


def _flag_op(mode: Mode, instruction: Instruction, event: HardEvent) -> Op:
    if not isinstance(event, HardEvent):
        raise Misuse("parameter", f"{instruction.name} takes a HardEvent first, not {event!r}")
    setter, waiter = event.pipes
    pipe, role = (setter, SIGNAL) if instruction is control.SET_FLAG else (waiter, WAIT)
    name, options = f"{instruction.name}({event.name})", ((4 * setter + waiter) * EVENT_IDS, 1)
    return Op(instruction, sync.flag, name=name, pipe=pipe, role=role, options=options, labels={"index": "eventID"})


def _barrier_op(mode: Mode, instruction: Instruction, pipe: Pipe) -> Op:
    if pipe not in (Pipe.V, Pipe.MTE2, Pipe.MTE3, Pipe.ALL):
        raise Misuse("parameter", f"there is no barrier for {pipe!r}", "use PIPE_V, PIPE_MTE2, PIPE_MTE3 or PIPE_ALL")
    return Op(instruction, sync.nothing, pipe=Pipe(pipe), role=BARRIER)


def _mutex_op(mode: Mode, instruction: Instruction, pipe: Pipe) -> Op:
    if mode.arch not in instruction.arches:
        raise Misuse("parameter", f"arch {mode.arch} has no mutexes", "use SetFlag and WaitFlag")
    if pipe not in (Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3):
        raise Misuse("parameter", f"{instruction.name} takes one pipe first, not {pipe!r}")
    role, rules, labels = WAIT if instruction is control.LOCK else SIGNAL, {"index": Within(0, 27)}, {"index": "id"}
    return Op(
        instruction, sync.mutex, pipe=Pipe(pipe), role=role, options=(MUTEX_CHANNELS, 1), rules=rules, labels=labels
    )


def SetFlag(event: HardEvent, eventID: int) -> None:
    """For the event A_B: sets the flag once pipe A has finished its earlier work."""
    core = current()
    core.issue(core.ops[_flag_op, control.SET_FLAG, event], eventID)


def WaitFlag(event: HardEvent, eventID: int) -> None:
    """For the event A_B: holds pipe B until the flag is set, and clears it."""
    core = current()
    core.issue(core.ops[_flag_op, control.WAIT_FLAG, event], eventID)


def PipeBarrier(pipe: Pipe) -> None:
    """Lets a pipe finish its earlier work before it starts more. PIPE_ALL does so across all pipes."""
    core = current()
    core.issue(core.ops[_barrier_op, control.PIPE_BARRIER, pipe])


def SyncAll() -> None:
    """Finishes this core's work, then waits until every core of the launch has done the same."""
    core = current()
    core.issue(core.ops[_barrier_op, control.SYNC_ALL, Pipe.ALL])
    core.grid.meet(core)


class Mutex:
    """Per-buffer locks between pipes, on 3510. Ids run from 0 to 27."""

    @staticmethod
    def Lock(pipe: Pipe, id: int) -> None:
        """Holds `pipe` until the last holder in program order has unlocked."""
        core = current()
        core.issue(core.ops[_mutex_op, control.LOCK, pipe], id)

    @staticmethod
    def Unlock(pipe: Pipe, id: int) -> None:
        """Releases the lock once `pipe` has finished its earlier work."""
        core = current()
        core.issue(core.ops[_mutex_op, control.UNLOCK, pipe], id)
