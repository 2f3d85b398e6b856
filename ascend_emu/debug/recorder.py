"""Watches a kernel's Python as it runs: the stack of each record, the layout of UB, prints and breakpoints."""

import gc
import io
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

from ascend_emu.api.python.sampler import StackSampler
from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.scalar_unit import ScalarUnit, current
from ascend_emu.core.stream.stacks import Stack
from ascend_emu.debug.copies import Copier
from ascend_emu.errors import EmulatorError
from ascend_emu.runtime.launch import Launch, Outcome


class Queue(NamedTuple):
    owner: Any
    buffers: tuple[tuple[int, int], ...]  # the number and the ref of each


class Layout(NamedTuple):
    """How a TPipe has laid out UB."""

    buffers: tuple[int, ...] = ()
    queues: tuple[Queue, ...] = ()


class CutShort(EmulatorError):
    """The kernel had not ended when the recording did."""


class _Full(BaseException):
    """Not an Exception, so that a kernel's own handlers cannot swallow it."""


class Recorder(io.TextIOBase):
    """It is standard output while the kernel runs."""

    def __init__(self, launch: Launch, limit: int) -> None:
        """The launch becomes its own."""
        self._launch, self._kernel, self._limit, self.room = launch, launch.kernel, limit, limit
        launch.kernel, launch.unwatched = self._run_core, launch.kernel
        self.witnesses: dict[int, Witness] = {}
        self.notes: list[tuple[int, int, str | None]] = []  # a core, its step, and a print or else a breakpoint()
        self.last_core: int | None = None  # the one that raised,
        self.last_stack: Stack = ()  # and where

    def run(self) -> Outcome:
        with redirect_stdout(self), self._watching():
            return self._launch.attempt(keep_bytes=math.inf, prepare=self._prepare)

    def write(self, text: str | None) -> int:
        if isinstance(core := current(), ScalarUnit) and isinstance(core.listener, Witness):  # a trace is no run
            self.notes.append((core.index, self.witnesses[core.index].step, text))
        return len(text or "")

    @contextmanager
    def _watching(self) -> Iterator[None]:
        hook, sys.breakpointhook, collecting = sys.breakpointhook, lambda *_, **__: self.write(None), gc.isenabled()
        gc.disable()  # stacks are many and none is garbage: looking for cycles would take a third of the time
        try:
            yield
        finally:
            sys.breakpointhook = hook
            if not gc.get_freeze_count():  # makes them old at once, which spares the first steps a long pause
                gc.freeze()
                gc.unfreeze()
            if collecting:
                gc.enable()

    def _prepare(self, core: ScalarUnit) -> None:
        core.listener = self.witnesses[core.index] = Witness(core, self)

    def _run_core(self, *arguments: Any) -> None:
        core = current()
        try:
            self._kernel(*arguments)
        except (Exception, KeyboardInterrupt, SystemExit, _Full) as error:
            self.last_core, self.last_stack = core.index, self.witnesses[core.index].sampler.of_error(error)
            core.look()  # what it has issued is then part of the recording
            if isinstance(error, Exception):
                raise
            if isinstance(error, _Full):
                raise CutShort(f"the kernel has issued {self._limit} instructions without ending") from None
            raise CutShort(f"the kernel was stopped by {type(error).__name__}") from None


class Witness:
    """The listener of one core."""

    def __init__(self, core: ScalarUnit, recorder: Recorder) -> None:
        self._core, self._recorder, self.sampler = core, recorder, self.new_sampler()
        self.layouts = {0: Layout()}  # by the step from which each holds
        self._heard: list[tuple[int, Stack]] = []  # the op of each record, as they were issued
        self._buffers: list[int] = []

    @property
    def step(self) -> int:
        return self._core.handed_in + len(self._core.records)

    def new_sampler(self) -> StackSampler:
        return StackSampler(Copier())

    def hear(self, op: Op, site: int, fields: tuple[Any, ...]) -> bool:
        self._take_room(1)
        self._heard.append((op.id, self.sampler()))
        if (pipe := self._core.pipe) and pipe.buffers != self._buffers:
            self._buffers = list(pipe.buffers)
            queues = (Queue(each, tuple((slot.number, slot.ref) for slot in each.slots)) for each in pipe.queues)
            self.layouts[self.step] = Layout(tuple(self._buffers), tuple(queues))
        return False

    def memo(self, count: int) -> list[tuple[int, Stack]]:
        """The frames within a routine, which will be the same each time."""
        depth = len(self.sampler())
        return [(op, stack[depth:]) for op, stack in self._heard[len(self._heard) - count :]]

    def hear_again(self, memo: list[tuple[int, Stack]]) -> None:
        self._take_room(len(memo))
        outer = self.sampler()
        self._heard += [(op, outer + inner) for op, inner in memo]

    def hand_over(self, ops: Iterable[int]) -> Iterator[Stack]:
        """The stack of each of the core's records. Its end, which no call issued, gets the kernel's frame."""
        waiting, stack = defaultdict[int, list[Stack]](list), Stack()  # by op: a stall reorders only different ops
        while self._heard:
            op, heard = self._heard.pop()
            waiting[op].append(heard)
        for op in ops:
            yield (stack := waiting[op].pop() if waiting[op] else stack[:1])

    def _take_room(self, count: int) -> None:
        self._recorder.room -= count
        if self._recorder.room < 0:
            raise _Full
