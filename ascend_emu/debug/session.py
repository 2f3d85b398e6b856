"""Moving through a recorded launch: where each command ends up, and why it stops there."""

import heapq
from collections.abc import Iterator
from itertools import repeat
from operator import itemgetter

import numpy as np

from ascend_emu.debug.breakpoints import (
    ELSEWHERE,
    Breakpoint,
    Hit,
    NonFinite,
    Point,
    breakpoint_at,
    position_of,
    require_names,
    step_of,
)
from ascend_emu.debug.checkpoints import Checkpoints
from ascend_emu.debug.elements import Elements
from ascend_emu.debug.expressions import UnknownName
from ascend_emu.debug.history import MOST_RECORDS, History
from ascend_emu.debug.positions import START, Position, Positions
from ascend_emu.debug.recorder import CutShort
from ascend_emu.debug.rivals import other_access
from ascend_emu.debug.scope import Scope, innermost
from ascend_emu.debug.search import MAX_RANGES
from ascend_emu.debug.watches import Watch, running_hits
from ascend_emu.errors import Fault, InputError, Thread
from ascend_emu.runtime.launch import Launch

_LOOK_AHEAD = 2000  # instructions, for a name that `watch` is given too early


class Session:
    def __init__(self, launch: Launch, limit: int = MOST_RECORDS) -> None:
        self.launch, self.history = launch, History(launch, limit)
        self.positions = Positions(self.history)
        self.checkpoints = Checkpoints(self.positions)
        self.points: list[Point] = []
        self.hits: list[Hit] = []  # the reasons for this stop
        self.goal = START  # where the last move would have ended without them
        self._numbered = 0
        self._faults: dict[Fault, Position] = {}
        self._left: dict[int, Position] = {}  # where `switch` left each core
        self._race: tuple[Position, Position] | None = None
        self._rivals: tuple[tuple[Position, Thread], ...] = ()  # the same, between threads
        self.scope = Scope(self.checkpoints, START)
        self.restart()

    @property
    def position(self) -> Position:
        return self.scope.position

    def restart(self) -> None:
        first, before = self.positions.first, Position(-1)
        found = (*self._fixed_hits(before, first, True), *self._breakpoint_hits(before, first, True))
        self._arrive(first, [hit._replace(point=point) for point, hit in found])

    def step(self, count: int) -> None:
        """So many instructions forward, or if negative back."""
        self.run_to(self.positions.shifted(self.position, count))

    def leave(self, *, whole_call: bool) -> None:
        """Runs until the chosen frame has left its line, or has returned."""
        depth = self.scope.depth
        target, lasting = self.positions.leaving(self.position, depth, whole_call=whole_call)
        self.run_to(target, min(depth, max(lasting - 1, 0)))

    def step_in(self) -> None:
        """Runs until the innermost of the user's frames is on another line, or another frame is innermost."""
        if self.scope.depth < innermost(self.scope.stack):
            return self._arrive(self.position, [], self.scope.depth + 1)
        before, depth = self.position, self.scope.depth
        for at in self.positions.scan(before, True, self.positions.on_core(self.scope.core)):
            is_deeper = innermost(self.positions.stack(at, with_values=False)) > depth
            if is_deeper or self.positions.continuity(before, at)[1] <= depth:
                return self.run_to(at)
            before = at
        self.step(1)

    def reverse_next(self) -> None:
        """Runs backwards to the start of the chosen frame's line, or if it stands there, of the line before."""
        self.run_to(*self.positions.line_before(self.position, self.scope.depth))

    def until(self, where: str | None) -> None:
        """Runs to a place, or with none to a later line than this; but no further than the chosen frame's end."""
        start, depth = self.scope.frame, self.scope.depth
        if where:
            point = breakpoint_at(self.positions, where, start, None, None)
            self.points.append(point)
            try:
                self.leave(whole_call=True)
            finally:
                self.points[:] = [each for each in self.points if each is not point]
            self.hits = [hit for hit in self.hits if hit.point is not point]
            return
        self.leave(whole_call=False)
        while start and not self.hits and self.position < self.positions.end and self.scope.depth == depth:
            if not (now := self.scope.frame) or now.call != start.call or now.line > start.line:
                break
            self.leave(whole_call=False)

    def other_access(self) -> None:
        """Goes between the two accesses of the race at which execution has stopped."""
        if self._rivals and (self.position, self.positions.threads.chosen) in self._rivals:
            at, rival = self._rivals[(self.position, self.positions.threads.chosen) == self._rivals[0]]
            self.choose(rival)
            return self.jump(at)
        if self._race and self.position in self._race:
            return self.jump(self._race[self.position == self._race[0]])
        fault = next((hit.fault for hit in self.hits if hit.fault and hit.fault.kind == "race"), None)
        if fault is None:
            raise InputError("execution has not stopped at a race; `continue` runs to the next fault")
        if fault.thread and fault.notes and (thread := fault.notes[0].thread):
            threads, note = self.positions.threads, fault.notes[0]
            record = threads.nearest_with(thread, self.position.record, backwards=True)
            other = Position(record, step_of(threads.run(record, thread), note.file, note.line, fault))
            self._rivals = (self.position, threads.chosen), (other, thread)
            self.choose(thread)
            return self.jump(other)
        self._race = self.position, other_access(self.checkpoints, fault, self.position)
        self.jump(self._race[1])

    def run_to(self, target: Position, depth: int | None = None) -> None:
        """Goes to a position, or to the first thing on the way that stops execution."""
        start, forward, self.goal = self.position, target > self.position, target
        if target == start:
            self._arrive(target, [], depth)
            return
        found: list[tuple[Point | None, Hit]] = []
        for search in (self._fixed_hits, self._breakpoint_hits, self._running_hits):
            for point, hit in search(start, target, forward):
                if hit.position != start and (hit.position <= target if forward else hit.position >= target):
                    target = hit.position
                    found.append((point, hit))
        found = [(point, hit) for point, hit in found if hit.position == target]
        for point, _ in found:
            if point:
                point.hits += 1
        self.points[:] = [each for each in self.points if not (each.is_temporary and each.hits)]
        hits = [hit._replace(point=point) for point, hit in found]
        if target.inner == ELSEWHERE:
            target, hits = self._turn_to(hits)
        self._arrive(target, hits, depth if not found else found[-1][1].depth)

    def _turn_to(self, hits: list[Hit]) -> tuple[Position, list[Hit]]:
        """Follows the thread of the first fault. The others of its call are told with it, and not again."""
        fault, record = next(hit.fault for hit in hits if hit.fault), hits[0].position.record
        assert fault.thread
        told = [each for each, at in self._faults.items() if at.record == record]
        self.choose(fault.thread)
        target = position_of(self.checkpoints, fault)
        self._faults |= dict.fromkeys(told, target)
        return target, [hit._replace(position=target) for hit in hits]

    def choose(self, thread: Thread) -> None:
        """The caller moves, since steps now mean something else."""
        if thread != self.positions.threads.chosen:
            self.positions.threads.chosen, self._faults, self._left = thread, {}, {}

    def follow(self, thread: Thread) -> None:
        """Goes to a thread's first step on this line; or else to its start."""
        record, frame = self.positions.threads.nearest_with(thread, self.position.record), self.scope.frame
        self.choose(thread)
        run = self.positions.threads.run(record, thread)
        stacks = (run.function.stacks[number] for number in run.issues[1:])
        same = (
            step for step, stack in enumerate(stacks, 1) if frame and stack and stack[-1].site[:2] == frame.site[:2]
        )
        self.jump(Position(record, next(same, 1)))

    def jump(self, target: Position) -> None:
        """Goes to a position, whatever lies on the way."""
        self._arrive(target, [])

    def place_of(self, core: int) -> Position:
        """Where a core was left; else its next instruction, or its end if it has none."""
        self._require_core(core)
        records, here = self.positions.on_core(core), self.position
        if core == self.scope.core:
            return here
        if not len(records):
            raise InputError(f"core {core} issued nothing before the launch ended")
        ahead = next(self.positions.scan(here, True, records), None)
        return self._left.get(core) or ahead or next(self.positions.scan(here, False, records))

    def switch(self, core: int) -> None:
        here, target = self.position, self.place_of(core)
        if target == self.positions.end:
            target = self._left.get(core) or self.positions.previous_on_core(here) or here
        if target != here:
            left = self._left | ({self.scope.core: here} if here < self.positions.end else {})
            self.jump(target)
            self._left = left

    def select(self, depth: int) -> None:
        if not 0 <= depth < len(self.scope.stack):
            raise InputError("there is no such frame; `bt` lists them")
        self.scope = Scope(self.checkpoints, self.position, depth)

    def add_breakpoint(self, where: str, condition: str | None, core: int | None) -> Point:
        self._require_core(core)
        return self._add(breakpoint_at(self.positions, where, self.scope.frame, condition, core))

    def add_watch(self, expression: str, condition: str | None, core: int | None) -> Point:
        self._require_core(core)
        if sum(isinstance(each, Watch) for each in self.points) == MAX_RANGES:
            raise InputError(f"there can be {MAX_RANGES} watchpoints; delete one first")
        scope, elements = self._first_meaning(expression)
        if not isinstance(elements, Elements) or not len(elements):
            raise InputError(
                "watch takes elements of a tensor or register, as in `watch y[5]`; for a scalar, use `break ... if`"
            )
        return self._add(Watch.of(scope, expression, elements, condition, core))

    def inherit(self, earlier: "Session") -> None:
        """Takes over another launch's breakpoints. One that names nothing here waits for a later launch."""
        self._numbered = earlier._numbered
        for old in earlier.points:
            if not isinstance(old, Watch):
                try:
                    new = breakpoint_at(self.positions, old.what, None, old.condition, old.core)
                except InputError:
                    new = Point(old.what, old.condition, old.core)
                new.number, new.enabled, new.hits = old.number, old.enabled, old.hits
                new.is_temporary = old.is_temporary
                self.points.append(new)

    def hand_back(self) -> None:
        """Leaves the launch's own arrays as running it would have, and raises what that would have."""
        if isinstance(self.history.outcome.error, CutShort):
            self.launch.run()
            return
        self.checkpoints.seek(self.positions.end)
        for original, copy in zip(self.launch.arrays, self.history.heap.arrays, strict=True):
            if copy.flags.writeable:
                np.copyto(original, copy.view(original.dtype))  # type: ignore[arg-type]
        self.launch.unpack()
        self.launch.footprint = self.history.footprint
        self.launch.conclude(self.history.outcome)

    def point(self, number: int) -> Point:
        for point in self.points:
            if point.number == number:
                return point
        raise InputError(f"there is no breakpoint {number}; `info breakpoints` lists them")

    def _add(self, point: Point) -> Point:
        if point.condition:
            require_names(self.scope, point.condition)
        self._numbered = point.number = self._numbered + 1
        self.points.append(point)
        return point

    def _first_meaning(self, expression: str) -> tuple[Scope, object]:
        """An expression's value here, or if it names a variable that is yet to be set, as soon as it has one."""
        try:
            return self.scope, self.scope.evaluate(expression)
        except UnknownName:
            for at, _ in zip(self.positions.scan(self.position), range(_LOOK_AHEAD), strict=False):
                try:
                    scope = Scope(self.checkpoints, at)
                    return scope, scope.evaluate(expression)
                except UnknownName:
                    continue
            raise

    def _require_core(self, core: int | None) -> None:
        if core is not None and not 0 <= core < self.launch.block_dim:
            raise InputError(f"there is no core {core}; this launch has cores 0 to {self.launch.block_dim - 1}")

    def _arrive(self, target: Position, hits: list[Hit], depth: int | None = None) -> None:
        self.checkpoints.seek(target)
        if self.positions.core(target) != self.scope.core:
            self._left = {}
        self.scope, self.hits = Scope(self.checkpoints, target, depth), hits

    def _faults_in(self, low: Position, high: Position) -> list[Hit]:
        hits = []
        for fault in self.history.outcome.faults:
            if (
                fault.severity == "error"
                and low.record <= self.history.record_at(fault.core, fault.step) <= high.record
            ):
                if fault not in self._faults:
                    self._faults[fault] = position_of(self.checkpoints, fault)
                hits.append(Hit(self._faults[fault], "Fault", fault=fault))
        return [hit for hit in hits if low <= hit.position <= high]

    def _fixed_hits(self, start: Position, target: Position, forward: bool) -> list[tuple[None, Hit]]:
        low, high = sorted((start, target))
        traps = [record for record in self.history.traps if low.record <= record <= high.record]
        called = [Hit(self.positions.at_or_after(Position(record)), "breakpoint() was called") for record in traps]
        return [(None, hit) for hit in (*self._faults_in(low, high), *called)]

    def _breakpoint_hits(self, start: Position, target: Position, forward: bool) -> Iterator[tuple[Point, Hit]]:
        points = [each for each in self.points if each.enabled and isinstance(each, Breakpoint)]
        streams = [zip(each.candidates(self.positions, start, forward), repeat(each)) for each in points]
        for at, point in heapq.merge(*streams, key=itemgetter(0), reverse=not forward):
            if at > target if forward else at < target:
                return
            if hit := point.hit(self.checkpoints, at):
                target = at
                yield point, hit

    def _running_hits(self, start: Position, target: Position, forward: bool) -> list[tuple[Point, Hit]]:
        points = [each for each in self.points if each.enabled and isinstance(each, Watch | NonFinite)]
        if not points:
            return []
        if forward:
            end = min(self.positions.following(target), self.positions.end)
            return list(running_hits(self.checkpoints, points, start, end, True))
        for window in self.checkpoints.windows(start, target):
            if found := list(running_hits(self.checkpoints, points, *window, False)):
                return found[::-1]
        return []
