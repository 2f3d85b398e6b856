"""The instructions of a recorded launch as one sequence, in which to find positions. Nothing here runs any."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.api.python.tracer import Call
from ascend_emu.core.simt.calls import CallOp
from ascend_emu.core.stream.ops import OPS, Op
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.stacks import Frame, Stack, shared_depths
from ascend_emu.debug.calls import Expansion, Function, expand, function_of, is_instruction, record_at
from ascend_emu.debug.history import History
from ascend_emu.debug.threads import runs
from ascend_emu.debug.threads.runs import Run
from ascend_emu.debug.threads.tracing import Threads
from ascend_emu.debug.threads.variables import stack_at
from ascend_emu.isa import control


class Position(NamedTuple):
    """Before a record of the history; in a call, before a record of its expansion or a step of its thread."""

    record: int
    inner: int = 0


START = Position(0)


class Positions:
    def __init__(self, history: History) -> None:
        self.history, self.end = history, Position(len(history))
        self.is_call = self.where(lambda op: isinstance(op, Call))
        self.threads = Threads(history)
        self._is_shown = self.is_call | self.threads.is_start | self.where(is_instruction) & ~self.threads.is_part
        self.shown = np.flatnonzero(self._is_shown)
        self._expand, self.on_core = lru_cache(16)(expand), lru_cache(4)(self._on_core)

    @cached_property
    def first(self) -> Position:
        return next(self.scan(Position(-1)), self.end)

    @cached_property
    def functions(self) -> list[Function | runs.Function]:
        """The vector and SIMT functions that are called."""
        return [function_in(OPS[each]) for each in np.unique(self.history.ops[self.is_call | self.threads.is_start])]

    @cached_property
    def frames(self) -> list[Frame]:
        """One for each site and set of variables."""
        stacks = chain(self.history.stacks, *(function.stacks for function in self.functions))
        return [*{(id(each.site), id(each.names)): each for stack in stacks for each in stack}.values()]

    def where(self, test: Callable[[Op], bool]) -> Array:
        """For each record of the history, whether its op passes a test."""
        return np.isin(self.history.ops, [each for each in np.unique(self.history.ops).tolist() if test(OPS[each])])

    def expansion(self, record: int) -> Expansion | None:
        if record >= len(self.history) or not self.is_call[record]:
            return None
        start = self.history.starts[record]
        return self._expand(self.history.words[start : start + len(OPS[self.history.ops[record]].codes)].tobytes())

    def is_threads(self, record: int) -> bool:
        return 0 <= record < len(self.history) and bool(self.threads.is_start[record])

    def run(self, at: Position) -> Run | None:
        """That of the followed thread, if the position is one of its steps."""
        is_step = at.inner and self.is_threads(at.record)
        return self.threads.run(at.record, self.threads.followed(at.record)) if is_step else None

    def core(self, at: Position) -> int:
        history = self.history
        if at < self.end:
            return int(history.cores[at.record])
        return history.last_core if history.last_core is not None else int(history.cores[-1]) if len(history) else 0

    def record(self, at: Position) -> tuple[Op, dict[str, Any]]:
        """The op at a position, and its fields."""
        op, words = self.encoded(at)
        return op, op.fields(words)

    def encoded(self, at: Position) -> tuple[Op, bytes]:
        inside = self.expansion(at.record)
        return inside.encoded(at.inner) if inside else record_at(self.history.words, self.history.starts[at.record])

    def stack(self, at: Position, *, with_values: bool = True, run: Run | None = None) -> Stack:
        """`run` is that of another thread than the followed one."""
        if run := run or self.run(at):
            outer = self.history.stacks[at.record]
            outer = outer if _has_own(outer) else ()
            return outer + (stack_at(run, at.inner) if with_values else run.frames(at.inner))
        if at >= self.end:
            return self.history.last_stack or (self.history.stacks[-1] if len(self.history) else ())
        outer, inside = self.history.stacks[at.record], self.expansion(at.record)
        if not inside or inside.issues[at.inner] < 0:
            return outer
        return outer + (inside.stack(at.inner) if with_values else inside.function.stacks[inside.issues[at.inner]])

    def following(self, at: Position) -> Position:
        """The next record, be it an instruction or not."""
        inside = self.expansion(at.record)
        return Position(at.record, at.inner + 1) if inside and at.inner + 1 < len(inside) else Position(at.record + 1)

    def scan(
        self,
        start: Position,
        forward: bool = True,
        records: Array | None = None,
        within: Callable[[Any], Array] = lambda inside: inside.shown,
    ) -> Iterator[Position]:
        """The instructions after or before a position, nearest first. `records` and `within` narrow the choice."""
        records = self.shown if records is None else records
        split = np.searchsorted(records, start.record, "left" if forward else "right")
        for record in map(int, records[split:] if forward else records[:split][::-1]):
            inside, is_threads = self.expansion(record), self.is_threads(record)
            inner = self._steps(record, within) if is_threads else within(inside) if inside else _ONLY
            if record == start.record:
                inner = inner[inner > start.inner] if forward else inner[inner < start.inner]
            for index in inner if forward else inner[::-1]:
                yield Position(record, int(index))

    def _steps(self, record: int, within: Callable[[Any], Array]) -> Array:
        """The call comes first, unless it is a whole kernel and so has no line."""
        steps = within(self.run(Position(record, 1)))
        return np.append(_ONLY, steps) if _has_own(self.history.stacks[record]) else steps

    def shifted(self, start: Position, count: int) -> Position:
        """So many instructions later or earlier, or as far as there are any."""
        if not count:
            return start
        beyond = self.end if count > 0 else self.first
        return next(islice(self.scan(start, count > 0), min(abs(count), 1 << 62) - 1, None), beyond)

    def at_or_after(self, at: Position) -> Position:
        return next(self.scan(Position(at.record, at.inner - 1)), self.end)

    def _on_core(self, core: int) -> Array:
        records = self.history.records_of[core]
        return records[self._is_shown[records]]

    def previous_on_core(self, at: Position) -> Position | None:
        return next(self.scan(at, False, self.on_core(self.core(at))), None)

    def continuity(self, before: Position, after: Position) -> tuple[int, int]:
        """For two instructions that follow each other on a core: `shared_depths` of their stacks."""
        if self.record(after)[0].instruction is control.END:
            return 0, 0
        if self.run(before) or self.run(after):
            return shared_depths(*(self.stack(each, with_values=False) for each in (before, after)))
        stacks, inside = self.history.stacks, self.expansion(after.record)
        if not inside or before.record != after.record:
            return shared_depths(stacks[before.record], stacks[after.record])
        inner, outer = inside.function.stacks, len(stacks[after.record])
        calls, lines = shared_depths(inner[inside.issues[before.inner]], inner[inside.issues[after.inner]])
        if (depth := inside.looping_depth(before.inner, after.inner)) is not None:
            calls, lines = min(calls, depth), min(lines, max(depth - 1, 0))
        return outer + calls, outer + lines

    def _outer(self, record: int) -> int:
        """How many frames lie round those of a call."""
        stack = self.history.stacks[record]
        return len(stack) if _has_own(stack) or not self.is_threads(record) else 0

    def leaving(self, start: Position, depth: int, *, whole_call: bool) -> tuple[Position, int]:
        """The core's first instruction after a frame has left its line or its call, and how many calls have lasted."""
        if start >= self.end:
            return start, depth + 1
        records, before, lasting = self.on_core(self.core(start)), start, depth + 1

        def within(inside: Expansion | Run) -> Array:
            return inside.shown[:1] if depth < self._outer(before.record) + whole_call else inside.shown

        for at in self.scan(start, True, records, within):
            calls, lines = self.continuity(before, at)
            before, lasting = at, min(lasting, calls)
            if (calls if whole_call else lines) <= depth:
                return at, lasting
        return (self.shifted(start, 1) if before == start else self.end), 0

    def line_before(self, start: Position, depth: int) -> tuple[Position, int]:
        """The start of the line that a frame ran last, and that frame's depth; a caller's, if it has run none."""
        at = self.previous_on_core(start) or start
        if at == start:
            return self.shifted(start, -1), depth
        if start < self.end and self.record(start)[0].instruction is not control.END:
            depth = min(depth, max(self.continuity(at, start)[0] - 1, 0))

        def within(inside: Expansion | Run) -> Array:
            return inside.shown[:1] if depth < self._outer(at.record) else inside.shown

        for before in self.scan(at, False, self.on_core(self.core(start)), within):
            if self.continuity(before, at)[1] <= depth:
                break
            at = before
        return at, depth


def function_in(op: Op) -> Function | runs.Function:
    return runs.function_of(op) if isinstance(op, CallOp) else function_of(op)


def _has_own(stack: Stack) -> bool:
    return not all(frame.site.in_routine for frame in stack)


_ONLY = np.zeros(1, int)
