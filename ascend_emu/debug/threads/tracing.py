"""Runs a call again, with code that logs one thread."""

import ctypes
import math
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from ascend_emu.core.jit.structs import numpy_type
from ascend_emu.core.machine.state import Machine
from ascend_emu.core.simt.blocks import CallRecord
from ascend_emu.core.simt.calls import CallOp
from ascend_emu.core.simt.state import Block, Note, Watcher
from ascend_emu.core.simt.warps import NOTE_BYTES
from ascend_emu.core.stream.ops import OPS
from ascend_emu.debug.calls import record_at
from ascend_emu.debug.history import History
from ascend_emu.debug.threads.runs import Run
from ascend_emu.errors import InputError, Thread
from ascend_emu.isa.instruction import Unit


class Player(Protocol):
    """What this needs of `Checkpoints`."""

    machine: Machine

    def aside(self, record: int) -> Any: ...
    def run_record(self, record: int, probe: int) -> None: ...


class Threads:
    """In each call one thread is followed: the chosen one, or the nearest to it that the call has."""

    player: Player

    def __init__(self, history: History) -> None:
        self._history, self.chosen, self.run = history, Thread(0, 0), lru_cache(64)(self._run)
        used = [OPS[each] for each in np.unique(history.ops).tolist()]
        self.ops = [op for op in used if isinstance(op, CallOp)]
        self.is_start = np.isin(history.ops, [op.id for op in self.ops])
        self.is_part = np.isin(history.ops, [op.id for op in used if op.unit is Unit.THREADS])  # or it carries on
        self.may_stall = bool((self.is_part & ~self.is_start).any())
        self.most_bytes = max((op.most_bytes for op in self.ops), default=0)

    def call(self, record: int) -> CallRecord:
        return CallRecord.from_buffer_copy(self._history.words.data, 8 * self._history.starts[record])

    def followed(self, record: int) -> Thread:
        call, (block, *axes) = self.call(record), self.chosen
        sizes = call.threads_x, call.threads_y, call.threads_z
        within = (min(at, size - 1) for at, size in zip(axes, sizes, strict=True))
        return Thread(block if call.block <= block < call.end_block else call.block, *within)

    def nearest_with(self, thread: Thread, record: int, *, backwards: bool = False) -> int:
        """The first call from a record on that has a thread; or else the nearest on the other side."""
        starts = np.flatnonzero(self.is_start)
        sides = [starts[starts >= record], starts[starts <= record][::-1]]
        for each in map(int, np.concatenate(sides[::-1] if backwards else sides)):
            call = self.call(each)
            is_inside = all(
                0 <= at < size
                for at, size in zip(thread[1:], (call.threads_x, call.threads_y, call.threads_z), strict=True)
            )
            if is_inside and call.block <= thread.block < call.end_block:
                return each
        if not len(starts):
            raise InputError("this launch runs no SIMT function")
        call = self.call(int(starts[0]))
        blocks, shape = (
            math.prod((call.blocks_x, call.blocks_y, call.blocks_z)),
            (call.threads_x, call.threads_y, call.threads_z),
        )
        raise InputError(
            f"no call has a {thread}; the first has {blocks} blocks of {' x '.join(map(str, shape))} threads"
        )

    def parts(self, record: int) -> list[int]:
        """The records of the call that a record belongs to. It has several if it has waited for others."""
        own = self._history.records_of[self._history.cores[record]]
        own = own[self.is_part[own]]
        first = last = int(np.searchsorted(own, record))
        while not self.is_start[own[first]]:
            first -= 1
        while last + 1 < len(own) and not self.is_start[own[last + 1]]:
            last += 1
        return [*map(int, own[first : last + 1])]

    def _run(self, start: int, thread: Thread, probe: int = -1) -> Run:
        """With a `probe`, each note has the thread that last wrote that byte."""
        history, call, parts, machine = self._history, self.call(start), self.parts(start), self.player.machine
        op, words = record_at(history.words, history.starts[start])
        assert isinstance(op, CallOp)
        number = (thread.z * call.threads_y + thread.y) * call.threads_x + thread.x
        watcher = Watcher(program=ctypes.addressof(op.compiled.traced), block=thread.block, thread=number)
        logs = []
        with self.player.aside(start):
            for record in range(start, parts[-1] + 1):
                machine.threads_watcher = ctypes.addressof(watcher) * (record == start)
                try:
                    self.player.run_record(record, probe)
                finally:
                    machine.threads_watcher = 0
                if record in parts:
                    logs.append(np.frombuffer(machine.thread_log.take(NOTE_BYTES), numpy_type(Note)))
        notes, records = np.concatenate(logs), np.repeat(parts, [*map(len, logs)])
        if not len(notes):  # its block never started, since another hung
            notes, records = np.zeros(1, notes.dtype), np.array([start])
        return Run(op, words, thread, history.regions, notes, records)

    def writer(self, record: int, place: int) -> Thread | None:
        """The last to write a byte in one record."""
        with self.player.aside(record):
            self.player.run_record(record, place)
            machine = self.player.machine
            return (
                Thread.unpacked(Block.from_address(machine.warps.address).probe_thread) if machine.probe_hit else None
            )
