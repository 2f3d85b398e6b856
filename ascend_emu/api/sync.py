"""Flags, barriers and mutexes within a core."""

from enum import IntEnum

from ascend_emu.api.events import MUTEXES, take_mutex
from ascend_emu.api.tensors import Tensor
from ascend_emu.core import sync
from ascend_emu.core.machine.channels import channels
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import AWAITED, BARRIER, EVENT_IDS, MUTEX_CHANNELS, SIGNAL, WAIT
from ascend_emu.core.stream.ops import Op, Within, require_call
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.core.stream.stalls import Stall
from ascend_emu.isa import control
from ascend_emu.isa.enums import HardEvent, Pipe
from ascend_emu.isa.instruction import Instruction
from ascend_emu.isa.mode import Mode

PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL = Pipe
EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 = _IDS = range(EVENT_IDS)
CacheLine = IntEnum("CacheLine", "SINGLE_CACHE_LINE ENTIRE_DATA_CACHE", start=0)
DcciDst = IntEnum("DcciDst", "CACHELINE_ALL CACHELINE_UB CACHELINE_OUT CACHELINE_ATOMIC", start=0)
MemDsbT = IntEnum("MemDsbT", "ALL DDR UB SEQ", start=0)

_V_V = HardEvent.V_V
_CHANNELS = {event: (4 * event.pipes[0] + event.pipes[1]) * EVENT_IDS for event in HardEvent}  # of id 0


def _flag_op(mode: Mode, instruction: Instruction, event: HardEvent) -> Op:
    if not isinstance(event, HardEvent):
        raise Misuse("parameter", f"{instruction.name} takes a HardEvent first, not {event!r}")
    setter, waiter = event.pipes
    pipe, role = (setter, SIGNAL) if instruction is control.SET_FLAG else (waiter, WAIT)
    name, options = f"{instruction.name}({event.name})", channels(_CHANNELS[event])
    return Op(instruction, sync.flag, name=name, pipe=pipe, role=role, options=options, labels={"index": "eventID"})


def barrier_op(mode: Mode, instruction: Instruction, pipe: Pipe) -> Op:
    if pipe not in (Pipe.V, Pipe.MTE2, Pipe.MTE3, Pipe.ALL):
        raise Misuse("parameter", f"there is no barrier for {pipe!r}", "use PIPE_V, PIPE_MTE2, PIPE_MTE3 or PIPE_ALL")
    return Op(instruction, sync.nothing, pipe=Pipe(pipe), role=BARRIER)


def _scalar_barrier_op(mode: Mode) -> Op:
    require_call(mode, control.DATA_SYNC_BARRIER)
    return Op(control.DATA_SYNC_BARRIER, sync.nothing, role=AWAITED)


def _clean_op(mode: Mode, entireType: CacheLine) -> Op:
    return Op(
        control.CLEAN_CACHE, sync.clean_cache, options={sync.WHOLE_CACHE: entireType == CacheLine.ENTIRE_DATA_CACHE}
    )


def _mutex_op(mode: Mode, instruction: Instruction, pipe: Pipe) -> Op:
    if mode.arch not in instruction.arches:
        raise Misuse("parameter", f"arch {mode.arch} has no mutexes", "use SetFlag and WaitFlag")
    if pipe not in (Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3):
        raise Misuse("parameter", f"{instruction.name} takes one pipe first, not {pipe!r}")
    role, rules, labels = (
        WAIT if instruction is control.LOCK else SIGNAL,
        {"index": Within(0, MUTEXES - 1)},
        {"index": "id"},
    )
    return Op(
        instruction,
        sync.mutex,
        pipe=Pipe(pipe),
        role=role,
        options=channels(MUTEX_CHANNELS),
        rules=rules,
        labels=labels,
    )


def SetFlag(event: HardEvent, eventID: int) -> None:
    """For the event A_B: sets the flag once pipe A has finished its earlier work."""
    if event is _V_V:  # it is a barrier, and no flag
        PipeBarrier(Pipe.V)
        return
    core = current()
    op = core.ops[_flag_op, control.SET_FLAG, event]
    core.issue(op, eventID)
    channel = _CHANNELS[event] + eventID
    core.flags[channel] = core.flags.get(channel, 0) + 1
    if core.pipe:
        core.pipe.warn_if_held(event, eventID)


def WaitFlag(event: HardEvent, eventID: int) -> None:
    """For the event A_B: holds pipe B until the flag is set, and clears it."""
    if event is _V_V:
        return
    core = current()
    op = core.ops[_flag_op, control.WAIT_FLAG, event]
    channel = _CHANNELS[event] + eventID if eventID in _IDS else -1
    pending = core.flags.get(channel, 0)
    if pending <= 0 <= channel and not core.stall:
        core.stall = Stall(core.flags, len(core.records))
    core.flags[channel] = pending - 1
    core.issue(op, eventID)
    if core.pipe:
        core.pipe.warn_if_held(event, eventID)


def PipeBarrier(pipe: Pipe) -> None:
    """Lets a pipe finish its earlier work before it starts more. PIPE_ALL does so across all pipes."""
    core = current()
    core.issue(core.ops[barrier_op, control.PIPE_BARRIER, pipe])


def DataSyncBarrier(arg0: MemDsbT = MemDsbT.ALL) -> None:
    """Lets the scalar unit finish its own accesses to memory before it issues more. It waits for no other pipe."""
    core = current()
    core.issue(core.ops[_scalar_barrier_op,])


def DataCacheCleanAndInvalid(
    dst: Tensor, *, entireType: CacheLine = CacheLine.SINGLE_CACHE_LINE, dcciDst: DcciDst = DcciDst.CACHELINE_OUT
) -> None:
    """Sends the scalar unit's stores to the 64-byte line of `dst` back to GM, and has its next read fetch afresh."""
    core = current()
    core.issue(core.ops[_clean_op, entireType], dst.ref)


class TQueSync:
    """SetFlag and WaitFlag, with the event given by its two pipes."""

    def __init__(self, src: Pipe, dst: Pipe) -> None:
        name = f"{Pipe(src).name}_{Pipe(dst).name}"
        if name not in HardEvent.__members__:
            raise Misuse("parameter", f"there is no event {name}")
        self._event = HardEvent[name]

    def SetFlag(self, id: int) -> None:
        SetFlag(self._event, id)

    def WaitFlag(self, id: int) -> None:
        WaitFlag(self._event, id)


def _reserved() -> set[int]:
    core = current()
    return core.pipe.mutexes() if core.pipe else core.private.mutexes


def AllocMutexID() -> int:
    """Reserves an id for `Mutex` until `ReleaseMutexID`. Each buffer of a queue has one too."""
    return take_mutex(_reserved())


def ReleaseMutexID(id: int) -> None:
    _reserved().discard(id)


class Mutex:
    """Per-buffer locks between pipes, on 3510. Ids run from 0 to 27."""

    @staticmethod
    def Lock(pipe: Pipe, id: int) -> None:
        """Holds `pipe` until the last holder in program order has unlocked."""
        core = current()
        core.issue(core.ops[_mutex_op, control.LOCK, pipe], id)
        if core.pipe:
            core.pipe.warn_if_locked(id)

    @staticmethod
    def Unlock(pipe: Pipe, id: int) -> None:
        """Releases the lock once `pipe` has finished its earlier work."""
        core = current()
        core.issue(core.ops[_mutex_op, control.UNLOCK, pipe], id)
