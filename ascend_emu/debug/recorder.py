"""Watches a kernel's Python as it runs: the stack of each record, the layout of UB, prints and breakpoints."""

import gc
import io
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import Any, NamedTuple

from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.scalar_unit import ScalarUnit, current
from ascend_emu.core.stream.sites import KNOWN_SITES
from ascend_emu.debug.stacks import Stack, StackSampler
from ascend_emu.errors import EmulatorError
from ascend_emu.isa import control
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
        self._launch, self._limit, self.room = launch, limit, limit
        self.witnesses: dict[int, Witness] = {}
        self.notes: list[tuple[int, int, str | None]] = []  # a core, its step, and a print or else a breakpoint()
        self.last_core: int | None = None  # the one that raised,
        self.last_stack: Stack = ()  # and where
        self.routine_stacks: dict[int, tuple[bytes, Stack]] = {}  # by the id of a record that a routine issued
        self.recalled: dict[int, tuple[list[bytes], dict[int, list[Stack]]]] = {}  # by the id of their list, then by op

    def run(self) -> Outcome:
        with redirect_stdout(self), self._watching():
            return replace(self._launch, kernel=self._run_core).attempt(keep_bytes=math.inf, prepare=self._prepare)

    def write(self, text: str | None) -> int:
        if isinstance(core := current(), ScalarUnit):  # a trace is no run
            self.notes.append((core.index, self.witnesses[core.index].step, text))
        return len(text or "")

    @contextmanager
    def _watching(self) -> Iterator[None]:
        hook, sys.breakpointhook, collecting = sys.breakpointhook, lambda *_, **__: self.write(None), gc.isenabled()
        gc.disable()  # stacks are many and none is garbage: looking for cycles would take a third of the time
        try:
            yield
        finally:
            sys.breakpointhook, self.routine_stacks, self.recalled = hook, {}, {}
            if not gc.get_freeze_count():  # makes them old at once, which spares the first steps a long pause
                gc.freeze()
                gc.unfreeze()
            if collecting:
                gc.enable()

    def _prepare(self, core: ScalarUnit) -> None:
        witness: Any = self.witnesses.setdefault(core.index, Witness(core, self))
        core.witness, core.sites, core.issue = witness, witness, witness.issue  # type: ignore[method-assign]

    def _run_core(self, *arguments: Any) -> None:
        core = current()
        try:
            self._launch.kernel(*arguments)
        except (Exception, KeyboardInterrupt, SystemExit, _Full) as error:
            self.last_core, self.last_stack = core.index, self.witnesses[core.index].sampler.of_error(error)
            core.look()  # what it has issued is then part of the recording
            if isinstance(error, Exception):
                raise
            if isinstance(error, _Full):
                raise CutShort(f"the kernel has issued {self._limit} instructions without ending") from None
            raise CutShort(f"the kernel was stopped by {type(error).__name__}") from None


class Witness:
    """Stands in for one core's `issue` and `sites`, and so sees every record being issued."""

    new_sampler = StackSampler  # for a trace

    def __init__(self, core: ScalarUnit, recorder: Recorder) -> None:
        self._core, self._recorder, self.sampler = core, recorder, StackSampler(Recorder._run_core.__code__)
        self.layouts = {0: Layout()}  # by the step from which each holds
        self.idle: set[int] = set()  # steps that wait for a queue's buffer without taking it
        self._stacks: defaultdict[int, list[Stack]] = defaultdict(list)  # by op: a stall reorders only different ops
        self._buffers: list[int] = []
        self._site = 0

    @property
    def step(self) -> int:
        return self._core.handed_in + len(self._core.records)

    def issue(self, op: Op, *fields: Any) -> int:
        core, caller = self._core, sys._getframe(2)
        self._take_room(1)
        self._stacks[op.id].append(stack := self.sampler())
        if core.pipe and core.pipe.buffers != self._buffers:
            self._buffers = list(core.pipe.buffers)
            queues = (Queue(each, tuple((slot.number, slot.ref) for slot in each.slots)) for each in core.pipe.queues)
            self.layouts[self.step] = Layout(tuple(self._buffers), tuple(queues))
        if op.instruction is control.ALLOC_TENSOR and sys._getframe(1).f_code.co_name != "AllocTensor":
            self.idle.add(self.step)
        self._site = KNOWN_SITES[key := id(caller.f_code) + caller.f_lasti]
        site = ScalarUnit.issue(core, op, *fields)
        if core.records and stack and (key not in KNOWN_SITES or not stack[-1].offset):
            self._recorder.routine_stacks[id(core.records[-1])] = core.records[-1], stack
        return site

    def __getitem__(self, key: int) -> int:
        return self._site

    def see_again(self, records: list[bytes]) -> None:
        """A routine repeats its records without running. Its frames are as they were, and its callers' are new."""
        self._take_room(len(records))
        outer, known = _split(self.sampler())[0], self._recorder.recalled
        if id(records) not in known:
            known[id(records)] = records, defaultdict(list)
            for record in records:
                stack = self._recorder.routine_stacks.get(id(record), (record, ()))[1]
                known[id(records)][1][memoryview(record).cast("q")[0]].append(_split(stack)[1])
        for op, inner in known[id(records)][1].items():
            self._stacks[op] += [outer + frames for frames in inner]

    def hand_over(self, ops: Iterable[int]) -> Iterator[Stack]:
        """The stack of each of the core's records. Its end, which no call issued, gets the kernel's frame."""
        waiting, stack = {op: iter(stacks) for op, stacks in self._stacks.items()}, Stack()
        self._stacks.clear()
        for op in ops:
            yield (stack := next(waiting[op], stack) if op in waiting else stack[:1])

    def _take_room(self, count: int) -> None:
        self._recorder.room -= count
        if self._recorder.room < 0:
            raise _Full


def _split(stack: Stack) -> tuple[Stack, Stack]:
    """The frames of the kernel, and those of the routine or formula that it has called."""
    depth = max((k + 1 for k, frame in enumerate(stack) if frame.offset and not frame.is_routine), default=0)
    return stack[:depth], stack[depth:]
