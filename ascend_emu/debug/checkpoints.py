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

from ascend_emu.core.jit.lists import reserve
from ascend_emu.core.jit.structs import allocate
from ascend_emu.core.machine.state import (
    GM,
    JUNK_BYTE,
    MEMORY_BYTES,
    READ,
    REGISTER_COUNT,
    REGISTERS,
    SHADOW,
    Access,
    Machine,
)
from ascend_emu.core.reg.registers import forget
from ascend_emu.core.simt.state import STALLED, Block
from ascend_emu.core.stream import ops
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.runner import Execution
from ascend_emu.debug.memory import PAGE, RELEASE_SECONDS, Paged, Pages, held_bytes
from ascend_emu.debug.positions import START, Position, Positions
from ascend_emu.debug.search import MOST_WRITES, Range, StopConditions, drive, observe

HISTORY_BYTES = 128 << 20
_MOST_CHECKPOINTS = 256
_SPACING, _WIDEST_SPACING = 0.004, 0.1  # seconds of work between checkpoints; it widens when they are thinned
_RECORDS, _INNER_RECORDS = 256, 8192  # between looks at the clock
_STATE_BYTES = Machine.reports.offset


Feed = tuple[int, int]  # a place and a length


class Checkpoint(NamedTuple):
    position: Position
    heap: Pages
    machines: dict[int, Pages]  # of the cores that have started and not ended
    stalled: dict[int, bytes]  # of those whose threads wait for another core, `Machine.warps`


class Effect(NamedTuple):
    """What one record did."""

    accesses: list[Access]
    lanes: list[tuple[int, int]] | None  # the active ones of its last repeat, as start and stop
    repeats: int


class Checkpoints:
    def __init__(self, positions: Positions) -> None:
        self.positions, self.heap, history = positions, positions.history.heap, positions.history
        # Checks are always on, since they are what tells junk from values. They change no result.
        self._execution = Execution(history.launch.settings.chip, history.regions, self.heap.arrays, checking=True)
        ops.link()
        self.machine = machine = self._execution.open(0)
        self.memory = np.frombuffer(memoryview(machine), np.uint8, _STATE_BYTES)
        self.writers = np.tile(np.array([len(history), -1]), (self.heap.size // PAGE, 1))
        self.conditions: StopConditions = allocate(StopConditions)
        self.conditions.heap, self.conditions.heap_size = self.heap.bytes.ctypes.data, self.heap.size
        self.conditions.dirty, self.conditions.writers = self.heap.dirty.ctypes.data, self.writers.ctypes.data
        machine.fusing = False
        history.regions.attach(machine)
        machine.observer, machine.observer_state = observe.address, ctypes.addressof(self.conditions)
        unused = slice(machine.ub_bytes, MEMORY_BYTES)  # another launch may have left something there
        self.memory[unused], self.memory[SHADOW:][unused] = JUNK_BYTE, 0
        forget(machine, REGISTERS, REGISTER_COUNT)
        self._state = Paged(self.memory)
        self._all = range(len(self._state.pages))
        self._fresh = self._state.save(self._all)
        self._parked: dict[int, Pages] = {}
        self._stalled: dict[int, bytes] = {}
        positions.threads.player = self
        if positions.threads.may_stall:  # they point into the list, which so must never move
            reserve.entry(machine.warps, positions.threads.most_bytes)
        # Where a run of records must end: at a call, and where another core takes over.
        self.breaks = np.append(
            np.flatnonzero(positions.is_call | (np.diff(history.cores, prepend=-1) != 0)), len(history)
        )
        self.position = START
        self.saved: list[Checkpoint] = []
        self._spacing, self._work, self._since, self._forgotten = _SPACING, 0.0, START, 0
        self._released = 0.0
        self._before: Array | None = None
        self._log = np.empty((_INNER_RECORDS * MOST_WRITES, 3), np.int64)
        self._take_over()
        self.mark()

    def seek(self, target: Position) -> None:
        """The steps of a thread all lie before its call."""
        target = Position(target.record) if self.positions.is_threads(target.record) else target
        nearest = self.saved[self._nearest(target)]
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
        if index < 0 or self.saved[index].position != self.position:
            machines = self._parked | {self.machine.core: self._state.save(self._all)}
            index += 1
            self.saved.insert(index, Checkpoint(self.position, self.heap.snapshot(), machines, dict(self._stalled)))
        made = self.saved[index]
        if self.history_bytes > HISTORY_BYTES or len(self.saved) > _MOST_CHECKPOINTS:
            self._thin()
        return made

    def restore(self, checkpoint: Checkpoint) -> None:
        self.position = Position(len(self.positions.history) + 1)  # nowhere, should Ctrl-C strike now
        self.heap.restore(checkpoint.heap)
        self._parked, self._stalled = dict(checkpoint.machines), dict(checkpoint.stalled)
        self._load(self.positions.core(checkpoint.position))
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
        conditions = self.conditions
        conditions.ranges[: len(ranges)] = ranges
        with self._hunting():
            conditions.range_count, conditions.stops_at_reports = len(ranges), reports
            if floats is not None:
                self._before = self.memory[: MEMORY_BYTES + 8].copy()
                conditions.floats, conditions.before = ctypes.addressof(floats), self._before.ctypes.data
            while self.position < end:
                last = self._run_some(end, marking=not reports)
                if conditions.touched or conditions.nonfinite >= 0 or (reports and self.machine.report_count):
                    return last
        return None

    def writes(self, start: Position, end: Position) -> Array:
        """The log of the records between two positions; see `StopConditions`."""
        self.seek(start)
        conditions, parts = self.conditions, [self._log[:0]]
        with self._hunting():
            while self.position < end:
                conditions.log, conditions.logged = self._log.ctypes.data, 0
                self._run_some(end)
                parts.append(self._log[: conditions.logged].copy())
        return np.concatenate(parts)

    def is_ever_written(self, place: int) -> bool:
        """Whether a byte of GM lies near one that a record has written, of those that have run so far."""
        return bool(self.writers[(self.heap.offsets[place // GM - 1] + place % GM) // PAGE, 1] >= 0)

    def perform(self, at: Position, probe: int = -1) -> Effect:
        """Runs the one record at a position."""
        self.seek(at)
        machine = self.machine
        machine.run_count, machine.feed_count = -1, 0
        self._run_some(self.positions.following(at), probe, marking=False)
        runs = machine.runs[: 2 * max(machine.run_count, 0)]
        return Effect(
            [Access.from_buffer_copy(each) for each in machine.accesses[: self.conditions.access_count]],
            list(zip(runs[::2], runs[1::2], strict=True)) if machine.run_count >= 0 else None,
            machine.repeats,
        )

    @contextmanager
    def aside(self, record: int) -> Iterator[None]:
        """Goes to a record, for `run_record`, and afterwards back."""
        here = self.position
        self.seek(Position(record))
        before = self.mark()
        try:
            yield
        finally:
            self.restore(before)
        if here <= self.positions.end:
            self.seek(here)

    def run_record(self, record: int, probe: int) -> None:
        while self.position.record <= record:
            self._run_some(Position(record + 1), probe, marking=False)

    def probe(self, at: Position, places: Sequence[int]) -> tuple[list[list[Feed] | None], Effect]:
        """Runs a record once for each byte. Gives what fed each, or None for one that it does not write."""
        self.seek(at)
        before, machine, found = self.memory[: len(self.memory) * (len(places) > 1)].copy(), self.machine, []
        effect, after = self.perform(at, places[0]), self.position
        writes_gm = any(each.place >= GM and each.kind != READ for each in effect.accesses)
        for k, place in enumerate(places):
            if k and writes_gm:
                self.seek(at)
                self.mark()
            elif k:
                self.memory[:], self.position = before, at
            if k:
                machine.feed_count = 0
                self._run_some(after, place, marking=False)
            feeds = machine.feeds[: machine.feed_count]
            found.append([(each.place, each.nbytes) for each in feeds] if machine.probe_hit else None)
        return found, effect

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
            self.conditions.range_count = self.conditions.floats = self.conditions.stops_at_reports = 0
            self.conditions.log = 0
            self._before = None

    def _nearest(self, target: Position) -> int:
        return bisect_right(self.saved, target, key=attrgetter("position")) - 1

    def _run_some(self, target: Position, probe: int = -1, marking: bool = True) -> Position:
        """Runs towards a target, on one core. Returns the position of the last record that ran."""
        if marking and self._work > self._spacing:
            self._mark_progress()
        began = time.perf_counter()
        self._take_over()
        (record, inner), history, machine = self.position, self.positions.history, self.machine
        inside = self.positions.expansion(record)
        self.position = Position(len(history) + 1)  # nowhere, should Ctrl-C strike now
        machine.probe, self.conditions.record = probe, record
        if inside:
            end = min(target.inner if target.record == record else len(inside), inner + _INNER_RECORDS)
            inner = drive(
                machine, self.conditions, inside.words.ctypes.data, inside.starts.ctypes.data, inner, end, True
            )
            last, after = Position(record, inner - 1), Position(record, inner)
            after = after if inner < len(inside) else Position(record + 1)
        else:
            end = min(target.record, int(self.breaks[self.breaks.searchsorted(record, "right")]), record + _RECORDS)
            end = self._restore_threads(record, end)
            record = drive(
                machine, self.conditions, history.words.ctypes.data, history.starts.ctypes.data, record, end, False
            )
            last, after = Position(record - 1), Position(record)
            self._save_threads(record - 1)
        machine.probe, self.position = -1, after
        now = time.perf_counter()
        self._work += now - began
        if now > self._released + RELEASE_SECONDS:
            self.heap.release()
            self._released = time.perf_counter()
        return last

    def _restore_threads(self, record: int, end: int) -> int:
        """All cores share one machine. Returns where to stop, so that threads which wait can be put by."""
        threads, warps = self.positions.threads, self.machine.warps
        if not threads.may_stall:
            return end
        if data := self._stalled.pop(self.machine.core, b""):
            ctypes.memmove(warps.address, data, len(data))
        return min(end, record + 1 + int(np.append(threads.is_part[record:end], True).argmax()))

    def _save_threads(self, record: int) -> None:
        threads, address = self.positions.threads, self.machine.warps.address
        if threads.may_stall and threads.is_part[record] and (block := Block.from_address(address)).status == STALLED:
            self._stalled[self.machine.core] = ctypes.string_at(address, block.free_frame - address)

    def _mark_progress(self) -> None:
        if self.saved[self._nearest(self.position)].position <= self._since:
            self.mark()
        self._since, self._work = self.position, 0

    def _take_over(self) -> None:
        """Puts the core whose turn it is on the machine."""
        old, new, position = self.machine.core, self.positions.core(self.position), self.position
        if old != new:
            self.position = Position(len(self.positions.history) + 1)
            if len(records := self.positions.history.records_of[old]) and records[-1] >= position.record:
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
        while (kept := self._held()) > HISTORY_BYTES * 2 // 3 or len(self.saved) > _MOST_CHECKPOINTS * 2 // 3:
            if len(self.saved) < 3:
                break
            for _ in range(1 + len(self.saved) // 6):
                *at, now = (
                    each.record + each.inner / 2**20 for each in (*(c.position for c in self.saved), self.position)
                )
                ends = np.array([*at, max(at[-1], now) + 1])
                gaps = (ends[2:] - ends[:-2]) / (np.abs(ends[1:-1] - now) + 2**-20)
                del self.saved[1 + int(gaps.argmin())]
            if kept > HISTORY_BYTES * 2 // 3:
                self._spacing = min(self._spacing * 1.2, _WIDEST_SPACING)
        self._forgotten += self.history_bytes - min(kept, HISTORY_BYTES * 2 // 3)

    def _held(self) -> int:
        lists = {id(pages): pages for each in self.saved for pages in (each.heap, *each.machines.values())}
        return sum(map(held_bytes, {id(page): page for page in chain.from_iterable(lists.values())}.values()))
