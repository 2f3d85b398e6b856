"""Runs a launch once, on copies of its arrays, and keeps each record with the scene in which it was issued."""

import io
import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.core.core import Core, current
from ascend_emu.core.ops import Op
from ascend_emu.core.regions import Array
from ascend_emu.core.sites import KNOWN_SITES
from ascend_emu.debug.driver import record_starts
from ascend_emu.debug.memory import Heap
from ascend_emu.debug.scenes import Camera, Scene
from ascend_emu.errors import EmulatorError, InputError
from ascend_emu.isa import control
from ascend_emu.runtime.launch import Launch

MOST_RECORDS = 500_000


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


class _Witness:
    """Stands in for one core's `issue` and `sites`, and so sees every record being issued."""

    new_camera = Camera  # for a trace

    def __init__(self, core: Core, tape: "Tape") -> None:
        self.core, self.tape, self.camera = core, tape, Camera(Tape._run_core.__code__)
        self.scenes: defaultdict[int, list[Scene]] = defaultdict(list)  # by op: a stall reorders only different ops
        self.layouts = {0: Layout()}  # by the step from which each holds
        self.idle: set[int] = set()  # steps that wait for a queue's buffer without taking it
        self._buffers: list[int] = []
        self._site = 0

    @property
    def step(self) -> int:
        return self.core.handed_in + len(self.core.records)

    def issue(self, op: Op, *fields: Any) -> int:
        core, caller = self.core, sys._getframe(2)
        self._take_room(1)
        self.scenes[op.id].append(scene := self.camera())
        if core.pipe and core.pipe.buffers != self._buffers:
            self._buffers = list(core.pipe.buffers)
            queues = (Queue(each, tuple((slot.number, slot.ref) for slot in each.slots)) for each in core.pipe.queues)
            self.layouts[self.step] = Layout(tuple(self._buffers), tuple(queues))
        if op.instruction is control.ALLOC_TENSOR and sys._getframe(1).f_code.co_name != "AllocTensor":
            self.idle.add(self.step)
        self._site = KNOWN_SITES[id(caller.f_code) + caller.f_lasti]
        site = Core.issue(core, op, *fields)
        if core.records and scene and (scene[-1].is_formula or scene[-1].is_routine):
            inner = takewhile(lambda frame: frame.is_formula or frame.is_routine, reversed(scene))
            self.tape.inner_frames[id(core.records[-1])] = core.records[-1], op.id, tuple(inner)[::-1]
        return site

    def __getitem__(self, key: int) -> int:
        return self._site

    def see_again(self, records: list[bytes]) -> None:
        """A routine repeats its records without running. Its frames are as they were, and its callers' are new."""
        self._take_room(len(records))
        outer = self.camera()
        depth = max((k + 1 for k, frame in enumerate(outer) if not frame.is_routine), default=0)
        for record in records:
            _, op, inner = self.tape.inner_frames.get(id(record)) or (
                record,
                int.from_bytes(record[:8], sys.byteorder),
                (),
            )
            self.scenes[op].append(outer[:depth] + inner)

    def _take_room(self, count: int) -> None:
        self.tape.room -= count
        if self.tape.room < 0:
            raise _Full


class _Output(io.TextIOBase):
    def __init__(self, tape: "Tape") -> None:
        self._tape = tape

    def write(self, text: str) -> int:
        self._tape._note(text)
        return len(text)


class Tape:
    """Records are numbered in the order in which they run, across all cores. A core's own count is its step."""

    def __init__(self, launch: Launch, limit: int = MOST_RECORDS) -> None:
        originals = [each for each in launch.arrays if isinstance(each, np.ndarray)]
        if len(originals) < len(launch.arrays):
            raise InputError("a Spec holds no data to debug; pass an array")
        self.launch, self.room, self._limit = launch, limit, limit
        unwritten = [n for n, k in enumerate(launch.positions) if k in launch.outputs or k == launch.workspace]
        self.heap = Heap(originals, unwritten)
        self._witnesses: dict[int, _Witness] = {}
        self.inner_frames: dict[int, tuple[bytes, int, Scene]] = {}  # of the records that routines issue, by id
        self._notes: list[tuple[int, int, str | None]] = []
        self.last_scene: Scene = ()  # where the kernel raised, if it did
        self.last_core: int | None = None
        with redirect_stdout(_Output(self)), self._catching_breakpoints():  # type: ignore[type-var]
            self.outcome = self._on_copies().attempt(keep_bytes=math.inf, prepare=self._prepare)
        self.heap.reset()
        self.inner_frames.clear()
        assert self.outcome.recording
        self.regions = self.outcome.recording.regions
        segments = list(self.outcome.recording.segments())
        self.words = np.frombuffer(b"".join(segment.words for segment in segments), np.int64)
        self.starts = record_starts(self.words)
        self.ops = self.words[self.starts]
        ends = np.searchsorted(self.starts, np.cumsum([len(segment.words) // 8 for segment in segments]))
        self.cores = np.repeat(np.array([segment.core for segment in segments], int), np.diff(ends, prepend=0))
        order = np.argsort(self.cores, kind="stable")
        self.records_of: list[Array] = np.split(order, np.searchsorted(self.cores[order], range(1, launch.block_dim)))
        self.scenes: list[Scene] = [()] * len(self)
        for core, witness in self._witnesses.items():
            waiting, scene = {op: iter(scenes) for op, scenes in witness.scenes.items()}, Scene()
            for record, op in zip(
                self.records_of[core].tolist(), self.ops[self.records_of[core]].tolist(), strict=True
            ):
                self.scenes[record] = scene = next(waiting[op]) if op in waiting else scene[:1]
            witness.scenes.clear()
        notes = sorted(((self.record_at(core, step), text) for core, step, text in self._notes), key=lambda n: n[0])
        self.output = [(record, text) for record, text in notes if text is not None]
        self.traps = [record for record, text in notes if text is None]  # calls of breakpoint()

    def __len__(self) -> int:
        return len(self.starts)

    def record_at(self, core: int, step: int) -> int:
        """The end of the tape, if the core never came to that step."""
        known = 0 <= core < len(self.records_of) and 0 <= step < len(self.records_of[core])
        return int(self.records_of[core][step]) if known else len(self)

    def step_of(self, core: int, record: int) -> int:
        return int(np.searchsorted(self.records_of[core], record))

    def layout(self, core: int, record: int) -> tuple[Layout, set[int]]:
        """The layout of a core's UB, and the steps whose AllocTensor takes no buffer."""
        witness, now = self._witnesses.get(core), self.step_of(core, record)
        if witness is None:
            return Layout(), set()
        return witness.layouts[max(step for step in witness.layouts if step <= now)], witness.idle

    def _on_copies(self) -> Launch:
        """The launch carries on past faults, on one thread, so that the order of the records is that of their work."""
        launch = self.launch
        arguments = list(launch.arguments)
        for position, copy in zip(launch.positions, self.heap.arrays, strict=True):
            arguments[position] = copy
        settings = replace(launch.settings, check="warn" if launch.settings.check else False, threads=1)
        return replace(launch, kernel=self._run_core, arguments=arguments, settings=settings)

    def _prepare(self, core: Core) -> None:
        witness: Any = self._witnesses.setdefault(core.index, _Witness(core, self))
        core.witness, core.sites, core.issue = witness, witness, witness.issue  # type: ignore[method-assign]

    def _run_core(self, *arguments: Any) -> None:
        core = current()
        try:
            self.launch.kernel(*arguments)
        except (Exception, KeyboardInterrupt, SystemExit, _Full) as error:
            self.last_scene, self.last_core = self._witnesses[core.index].camera.of_error(error), core.index
            core.look()
            if isinstance(error, Exception):
                raise
            if isinstance(error, _Full):
                raise CutShort(f"the kernel has issued {self._limit} instructions without ending") from None
            raise CutShort(f"the kernel was stopped by {type(error).__name__}") from None

    def _note(self, text: str | None) -> None:
        core = current()
        if isinstance(core, Core):  # a trace is no run
            self._notes.append((core.index, self._witnesses[core.index].step, text))

    @contextmanager
    def _catching_breakpoints(self) -> Iterator[None]:
        hook, sys.breakpointhook = sys.breakpointhook, lambda *_, **__: self._note(None)
        try:
            yield
        finally:
            sys.breakpointhook = hook
