"""A WaitFlag that is issued before its SetFlag holds up only its own pipe, while the others run on.

Records run in the order of the stream, so those of a waiting pipe are moved behind the SetFlag that releases it.
Threads that wait for their own scalar unit hold up V in the same way.
"""

from collections import Counter
from typing import Protocol

from ascend_emu.core.machine.channels import channel_of
from ascend_emu.core.machine.state import AWAITED, MUTEX_CHANNELS, SIGNAL, WAIT, Machine
from ascend_emu.core.stream.ops import OPS
from ascend_emu.isa import control
from ascend_emu.isa.enums import Pipe

_FOLLOWS = {control.SET_PAD_VALUE: Pipe.MTE2, control.SET_ATOMIC: Pipe.MTE3}  # settings, and the pipe that uses them


class Threads(Protocol):
    """A call of a SIMT function, as its last record has left it."""

    ops: tuple[int, int]  # of its records
    site: int  # at which its threads wait, or 0
    is_stalled: bool
    is_futile: bool  # they spin just as they did the time before

    def carry_on(self, is_served: bool) -> bytes:
        """The record that resumes it."""

    def look(self, machine: Machine) -> None:
        """One of its records has run."""


class Stall:
    def __init__(self, flags: dict[int, int], first: int) -> None:
        """`flags` are those that are set before record `first` of the core's next segment."""
        self.flags, self.first = Counter(flags), first
        self.held: list[bytes] = []
        self.pipes: set[int] = set()  # that wait
        self.channels: set[int] = set()  # on which a held record signals or waits
        self.awaited: set[int] = set()  # flags that are the first thing their pipe waits for
        self.busy: set[int] = set()  # pipes that no flag releases

    def occupy_vector(self) -> None:
        self.busy = {Pipe.V}

    def free_vector(self) -> list[bytes]:
        """What can run now."""
        self.busy = set()
        return self.reorder(self._release())

    def stops_scalar(self, record: bytes) -> bool:
        pipe, role, channel = _meaning(record)
        if role == AWAITED or OPS[memoryview(record).cast("q")[0]].instruction is control.GET_VALUE:
            return pipe in self.busy or pipe in self.pipes
        return pipe == Pipe.ALL or (pipe == Pipe.S and self._must_wait(pipe, role, channel))

    def reorder(self, records: list[bytes]) -> list[bytes]:
        """What can run now. If the scalar unit would have to wait, all does, and the wait reports its deadlock."""
        ready, pending, self.first = records[: self.first], records[self.first :][::-1], 0
        while pending:
            record = pending.pop()
            pipe, role, channel = _meaning(record)
            is_behind = pipe in self.pipes or pipe in self.busy or (pipe == Pipe.ALL and self.held)
            blocked = is_behind or self._must_wait(pipe, role, channel)
            if blocked and pipe in (Pipe.S, Pipe.ALL):
                return [*ready, *self._release(), record, *reversed(pending)]
            if blocked:
                self.held.append(record)
                self.pipes.add(pipe)
                self.channels.add(channel)
                continue
            ready.append(record)
            if 0 <= channel < MUTEX_CHANNELS:
                self.flags[channel] += 1 if role == SIGNAL else -1
                if channel in self.awaited:
                    pending += reversed(self._release())
        return ready

    def _must_wait(self, pipe: int, role: int, channel: int) -> bool:
        if role != WAIT:
            return False
        if channel >= MUTEX_CHANNELS:
            return channel in self.channels
        if self.flags[channel] <= 0:
            self.awaited.add(channel)
        return self.flags[channel] <= 0

    def _release(self) -> list[bytes]:
        held, self.held = self.held, []
        self.pipes, self.channels, self.awaited = set(), set(), set()
        return held


def _meaning(record: bytes) -> tuple[int, int, int]:
    words = memoryview(record).cast("q")
    op = OPS[words[0]]
    row = op.row
    channel = channel_of(row, words[2]) if row.role in (SIGNAL, WAIT) else -1
    pipe = Pipe.ALL if op.instruction is control.END else _FOLLOWS.get(op.instruction, op.pipe)
    return pipe, row.role, channel
