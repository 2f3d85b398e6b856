"""Brings one machine to any position of a recorded launch, by running records again from the nearest checkpoint."""

import ctypes
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.core import ops
from ascend_emu.core.execution import Execution
from ascend_emu.core.handlers.registers import forget
from ascend_emu.core.layout import allocate
from ascend_emu.core.machine import GM, JUNK_BYTE, MEMORY_BYTES, REGISTER_COUNT, REGISTERS, SHADOW, Access, Machine
from ascend_emu.core.regions import Array
from ascend_emu.debug.course import START, Course, Position
from ascend_emu.debug.driver import Hunt, Range, drive, observe
from ascend_emu.debug.memory import PAGE, Paged, Pages

HISTORY_BYTES = 200 << 20
_MOST_CHECKPOINTS = 256
_SPACING, _WIDEST_SPACING = 0.004, 0.1  # seconds of work between checkpoints; it widens when they are thinned
_RECORDS, _INNER_RECORDS = 256, 8192  # between looks at the clock
_STATE_BYTES = Machine.reports.offset


class Checkpoint(NamedTuple):
    position: Position
    heap: Pages
    machines: dict[int, Pages]  # of the cores that have started and not ended


class Effect(NamedTuple):
    """What one record did."""

    accesses: list[Access]
    lanes: list[tuple[int, int]] | None  # the active ones of its last repeat, as start and stop
    repeats: int
    feeds: list[tuple[int, int]]  # of the probed byte


class Timeline:
    def __init__(self, course: Course) -> None:
        self.course, self.heap, tape = course, course.tape.heap, course.tape
        # Checks are always on, since they are what tells junk from values. They change no result.
        self._execution = Execution(tape.launch.settings.chip, tape.regions, self.heap.arrays, checking=True)
        ops.link()
        self.machine = machine = self._execution.open(0)
        self.memory = np.frombuffer(memoryview(machine), np.uint8, _STATE_BYTES)
        self.writers = np.tile(np.array([len(tape), -1]), (self.heap.size // PAGE, 1))
        self.hunt: Hunt = allocate(Hunt)
        self.hunt.heap, self.hunt.heap_size = self.heap.bytes.ctypes.data, self.heap.size
        self.hunt.dirty, self.hunt.writers = self.heap.dirty.ctypes.data, self.writers.ctypes.data
        machine.regions, machine.fusing = tape.regions.table.buffer_info()[0], False
        machine.observer, machine.observer_state = observe.address, ctypes.addressof(self.hunt)
        unused = slice(machine.ub_bytes, MEMORY_BYTES)  # another launch may have left something there
        self.memory[unused], self.memory[SHADOW:][unused] = JUNK_BYTE, 0
        forget(machine, REGISTERS, REGISTER_COUNT)
        self._state = Paged(self.memory)
        self._all = range(len(self._state.pages))
        self._fresh = self._state.save(self._all)
        self._parked: dict[int, Pages] = {}
        # Where a run of records must end: at a call, and where another core takes over.
        self._breaks = np.append(np.flatnonzero(course.is_call | (np.diff(tape.cores, prepend=-1) != 0)), len(tape))
        self.position = START
        self.checkpoints: list[Checkpoint] = []
        self._spacing, self._work, self._since, self._forgotten = _SPACING, 0.0, START, 0
        self._before: Array | None = None
        self._take_over()
        self.mark()

    def seek(self, target: Position) -> None:
        nearest = self.checkpoints[self._nearest(target)]
        if not nearest.position <= self.position <= target:
            self.restore(nearest)
        while self.position < target:
            # Checkpoints close in on the target, so that steps back from it are quick.
            short = (target.record - self.position.record) // 4
            nearly = Position(target.record - short) if short else target
            while self.position < nearly:
                self._run_some(nearly)
            if self._work > _SPACING and short:
                self._mark_progress()
        self._take_over()

    def mark(self) -> Checkpoint:
        """A checkpoint here."""
        self._take_over()
        index = self._nearest(self.position)
        if index < 0 or self.checkpoints[index].position != self.position:
            machines = self._parked | {self.machine.core: self._state.save(self._all)}
            index += 1
            self.checkpoints.insert(index, Checkpoint(self.position, self.heap.snapshot(), machines))
        made = self.checkpoints[index]
        if self.history_bytes > HISTORY_BYTES or len(self.checkpoints) > _MOST_CHECKPOINTS:
            self._thin()
        return made

    def restore(self, checkpoint: Checkpoint) -> None:
        self.position = Position(len(self.course.tape) + 1)  # nowhere, should Ctrl-C strike now
        self.heap.restore(checkpoint.heap)
        self._parked = dict(checkpoint.machines)
        self._load(self.course.core(checkpoint.position))
        self.position, self._since, self._work = checkpoint.position, checkpoint.position, 0

    @property
    def history_bytes(self) -> int:
        """At least what the checkpoints hold."""
        return self._state.copied + self.heap.copied - self._forgotten

    def search(
        self,
        start: Position,
        end: Position,
        ranges: Sequence[Range] = (),
        *,
        floats: Any = None,
        reports: bool = False,
    ) -> Position | None:
        """Runs to just after the first record that does what is asked, and returns where that is. See `hunt`."""
        self.seek(start)
        hunt = self.hunt
        hunt.ranges[: len(ranges)] = ranges
        with self._hunting():
            hunt.range_count, hunt.stops_at_reports = len(ranges), reports
            if floats is not None:
                self._before = self.memory[: MEMORY_BYTES + 8].copy()
                hunt.floats, hunt.before = ctypes.addressof(floats), self._before.ctypes.data
            while self.position < end:
                last = self._run_some(end, marking=not reports)
                if hunt.touched or hunt.nonfinite >= 0 or (reports and self.machine.report_count):
                    return last
        return None

    def last_writer(self, place: int, start: Position, end: Position) -> Position | None:
        """The last record between two positions that writes a byte."""
        self.seek(start)
        self.mark()
        found = None
        while self.position < end:
            record = self.position.record
            self._run_some(end, place)
            if (index := self.hunt.probe_writer) >= 0:
                found = Position(record, index) if self.course.expansion(record) else Position(index)
        return found

    def perform(self, at: Position, probe: int = -1) -> Effect:
        """Runs the one record at a position."""
        self.seek(at)
        machine = self.machine
        machine.run_count, machine.feed_count = -1, 0
        self._run_some(self.course.following(at), probe, marking=False)
        runs = machine.runs[: 2 * max(machine.run_count, 0)]
        return Effect(
            [Access.from_buffer_copy(each) for each in machine.accesses[: self.hunt.access_count]],
            list(zip(runs[::2], runs[1::2], strict=True)) if machine.run_count >= 0 else None,
            machine.repeats,
            [(each.place, each.nbytes) for each in machine.feeds[: machine.feed_count]],
        )

    def bytes_at(self, place: int, nbytes: int) -> tuple[Array, Array]:
        """Live views of memory and of its junk bits."""
        memory, shadow = self.memory, SHADOW
        if place >= GM:
            memory, shadow, place = self.heap.bytes, self.heap.size, self.heap.offsets[place // GM - 1] + place % GM
        return memory[place : place + nbytes], memory[shadow + place : shadow + place + nbytes]

    def windows(self, end: Position, floor: Position = START) -> Iterator[tuple[Position, Position]]:
        """Ever longer stretches, backwards from `end`. They start on round numbers, so that checkpoints are reused."""
        width = 1
        while end > floor:
            if end.inner:
                start = Position(end.record, (end.inner - 1) // (128 * width) * 128 * width)
            else:
                start = Position((end.record - 1) // width * width)
            yield max(start, floor), end
            width = 1 if end.inner and not start.inner else 4 * width
            end = start

    @contextmanager
    def _hunting(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.hunt.range_count = self.hunt.floats = self.hunt.stops_at_reports = 0
            self._before = None

    def _nearest(self, target: Position) -> int:
        return bisect_right(self.checkpoints, target, key=attrgetter("position")) - 1

    def _run_some(self, target: Position, probe: int = -1, marking: bool = True) -> Position:
        """Runs towards a target, on one core. Returns the position of the last record that ran."""
        if marking and self._work > self._spacing:
            self._mark_progress()
        began = time.perf_counter()
        self._take_over()
        (record, inner), tape, machine = self.position, self.course.tape, self.machine
        inside = self.course.expansion(record)
        self.position = Position(len(tape) + 1)  # nowhere, should Ctrl-C strike now
        machine.probe, self.hunt.record = probe, record
        if inside:
            end = min(target.inner if target.record == record else len(inside), inner + _INNER_RECORDS)
            inner = drive(machine, self.hunt, inside.words.ctypes.data, inside.starts.ctypes.data, inner, end, True)
            last, after = Position(record, inner - 1), Position(record, inner)
            after = after if inner < len(inside) else Position(record + 1)
        else:
            end = min(target.record, int(self._breaks[self._breaks.searchsorted(record, "right")]), record + _RECORDS)
            record = drive(machine, self.hunt, tape.words.ctypes.data, tape.starts.ctypes.data, record, end, False)
            last, after = Position(record - 1), Position(record)
        machine.probe, self.position = -1, after
        self._work += time.perf_counter() - began
        return last

    def _mark_progress(self) -> None:
        if self.checkpoints[self._nearest(self.position)].position <= self._since:
            self.mark()
        self._since, self._work = self.position, 0

    def _take_over(self) -> None:
        """Puts the core whose turn it is on the machine."""
        old, new, position = self.machine.core, self.course.core(self.position), self.position
        if old != new:
            self.position = Position(len(self.course.tape) + 1)
            if len(records := self.course.tape.records_of[old]) and records[-1] >= position.record:
                self._parked[old] = self._state.save(self._all)
            self._load(new)
            self.position = position

    def _load(self, core: int) -> None:
        self._state.load(self._parked.pop(core, self._fresh), self._all)
        self.machine.core = core
        if self._before is not None:
            self._before[:] = self.memory[: len(self._before)]

    def _thin(self) -> None:
        """Keeps checkpoints the denser the nearer they are to here, since that is where the next move will be."""
        while (kept := self._held()) > HISTORY_BYTES * 2 // 3 or len(self.checkpoints) > _MOST_CHECKPOINTS * 2 // 3:
            if len(self.checkpoints) < 3:
                break
            for _ in range(1 + len(self.checkpoints) // 6):
                *at, now = (
                    each.record + each.inner / 2**20
                    for each in (*(c.position for c in self.checkpoints), self.position)
                )
                ends = np.array([*at, max(at[-1], now) + 1])
                gaps = (ends[2:] - ends[:-2]) / (np.abs(ends[1:-1] - now) + 2**-20)
                del self.checkpoints[1 + int(gaps.argmin())]
            if kept > HISTORY_BYTES * 2 // 3:
                self._spacing = min(self._spacing * 1.2, _WIDEST_SPACING)
        self._forgotten += self.history_bytes - min(kept, HISTORY_BYTES * 2 // 3)

    def _held(self) -> int:
        lists = {id(pages): pages for each in self.checkpoints for pages in (each.heap, *each.machines.values())}
        return PAGE * len(set(map(id, chain.from_iterable(lists.values()))))
