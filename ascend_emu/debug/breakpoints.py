"""Breakpoints and faults: the stops that can be read off the history."""

import linecache
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.api.python.tracer import Call
from ascend_emu.core.machine.state import GM, REGION_BITS
from ascend_emu.core.simt.calls import CallOp
from ascend_emu.core.stream.faults import explain
from ascend_emu.core.stream.ops import OPS, Op
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.stacks import Frame, Stack
from ascend_emu.debug.calls import Expansion, is_instruction
from ascend_emu.debug.checkpoints import Checkpoints
from ascend_emu.debug.copies import Copy
from ascend_emu.debug.expressions import CONSTANTS, UnknownName, compiled, hint, names_in
from ascend_emu.debug.positions import Position, Positions, function_in
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.threads import runs
from ascend_emu.debug.threads.runs import Run
from ascend_emu.errors import Fault, InputError
from ascend_emu.isa import control
from ascend_emu.isa.instruction import INSTRUCTIONS

ELSEWHERE = 1 << 30  # as a step: a fault of a thread that is not the followed one comes after all its steps


class Hit(NamedTuple):
    position: Position
    reason: str
    depth: int | None = None  # of the frame to show
    fault: Fault | None = None
    point: "Point | None" = None


@dataclass
class Point:
    """A breakpoint or a watch."""

    what: str
    condition: str | None = None
    core: int | None = None
    number: int = 0
    enabled: bool = True
    hits: int = 0
    is_temporary: bool = False  # it goes once it is hit

    def __post_init__(self) -> None:
        if self.condition is not None:
            compiled(self.condition)

    def __str__(self) -> str:
        core = "" if self.core is None else f" on core {self.core}"
        return f"{self.title}: {self.what}{core}" + (f" if {self.condition}" if self.condition else "")

    __repr__ = __str__

    @property
    def title(self) -> str:
        return f"{'Temporary b' if self.is_temporary else 'B'}reakpoint {self.number}"

    def judge(self, checkpoints: Checkpoints, hit: Hit) -> Hit | None:
        """The hit, if the condition holds. One that fails stops too, and says how, unless a name is yet to be set."""
        if self.core not in (None, checkpoints.positions.core(hit.position)):
            return None
        try:
            holds = self.condition is None or np.any(
                Scope(checkpoints, hit.position, hit.depth).evaluate(self.condition)
            )
        except UnknownName:
            return None
        except InputError as error:
            return hit._replace(reason=f"{hit.reason}, whose condition failed: {error}")
        return hit if holds else None


class NonFinite(Point):
    """`break nan`."""


@dataclass(repr=False)
class Breakpoint(Point):
    """Stops before an instruction of some name, the first instruction of a line, or the first of a function."""

    of_op: Callable[[Op], bool] | None = None
    of_frame: Callable[[Frame], bool] | None = None
    whole_call: bool = False
    _records: dict[Positions, Array] = field(default_factory=dict)

    def matches(self, op: Op, stack: Stack) -> bool:
        return is_instruction(op) and (self.of_op(op) if self.of_op else any(map(self.of_frame, stack)))  # type: ignore[arg-type]

    def candidates(self, positions: Positions, start: Position, forward: bool) -> Iterator[Position]:
        @cache
        def chosen(function: Any) -> Array:
            return np.array([*map(self.matches, (issue.op for issue in function.issues), function.stacks), False])

        def within(inside: Expansion | Run) -> Array:
            return np.union1d(
                inside.shown[: bool(self.of_frame)], np.flatnonzero(chosen(inside.function)[inside.issues])
            )

        def is_chosen(op: Op) -> bool:
            if isinstance(op, Call | CallOp):
                return bool(chosen(function_in(op)).any())
            return bool(self.of_op and self.of_op(op))

        if positions not in self._records:
            fitting = positions.where(is_chosen)
            if of_frame := self.of_frame:
                fitting |= np.array([any(map(of_frame, stack)) for stack in positions.history.stacks], bool)
            self._records[positions] = positions.shown[fitting[positions.shown]]
        records = self._records[positions]
        if self.core is not None:
            records = records[positions.history.cores[records] == self.core]
        return positions.scan(start, forward, records, within)

    def hit(self, checkpoints: Checkpoints, at: Position) -> Hit | None:
        positions, depth = checkpoints.positions, None
        if self.of_op and not at.inner and positions.is_threads(at.record):
            return None
        if self.of_frame:
            stack, before = positions.stack(at, with_values=False), positions.previous_on_core(at)
            if positions.record(at)[0].instruction is control.END:
                return None
            entered = 0 if before is None else positions.continuity(before, at)[not self.whole_call]
            depth = next((k for k in range(entered, len(stack)) if self.of_frame(stack[k])), None)
            if depth is None:
                return None
        return self.judge(checkpoints, Hit(at, str(self), depth))


def breakpoint_at(
    positions: Positions, where: str, frame: Frame | None, condition: str | None, core: int | None
) -> Point:
    """`where` is an instruction, a function, `file.py:line`, a line of the frame's file, or `nan`."""
    if where.lower() in ("nan", "inf"):
        return NonFinite("nan", condition, core)
    frames, functions = positions.frames, positions.functions
    if match := re.fullmatch(r"(?:(.+):)?(\d+)", where):
        file = _file(match[1] or (frame.file if frame else ""), sorted({each.file for each in frames}))
        line = min((each.line for each in frames if each.file == file and each.line >= int(match[2])), default=None)
        if line is None:
            raise InputError(f"no line of {os.path.basename(file)} from {match[2]} on issues an instruction")
        if not _is_same_block(file, int(match[2]), line):
            raise InputError(f"this launch issues no instruction at or just after {os.path.basename(file)}:{match[2]}")
        what = f"{os.path.basename(file)}:{line}"
        return Breakpoint(what, condition, core, of_frame=lambda each: each.line == line and each.file == file)
    name = re.sub(r"^(Reg|MicroAPI)::", "Reg.", re.sub(r"^(ae|asc|AscendC)(\.|::)", "", where))
    ops = [OPS[each] for each in np.unique(positions.history.ops[~positions.threads.is_part])] + [
        issue.op for each in functions for issue in each.issues
    ]
    issued = {spelling for op in ops if is_instruction(op) for spelling in _spellings(op)}
    called = {spelling for each in frames for spelling in (each.name, each.site.function)}
    if name in called and name not in issued:
        return Breakpoint(
            name,
            condition,
            core,
            of_frame=lambda each: name in (each.name, each.site.function),
            whole_call=True,
        )
    known = issued | {
        spelling for each in INSTRUCTIONS for spelling in (each, each.removeprefix("Reg."), f"Reg.{each}")
    }
    spelt = next((each for each in sorted(known) if _plain(each) == _plain(name)), None)
    if spelt is None:
        advice = hint(name, sorted(issued | called)) or "; give an instruction, a function, FILE:LINE or nan"
        raise InputError(f"this launch has no instruction or function {where}{advice}")
    return Breakpoint(spelt, condition, core, of_op=lambda op: is_instruction(op) and spelt in _spellings(op))


def require_names(scope: Scope, condition: str) -> None:
    """A name that no instruction has, as after a slip of the finger, would make a condition false everywhere."""
    frames, missing = scope.positions.frames, [x for x in names_in(condition) if not (scope.has(x) or x in CONSTANTS)]
    if not missing:
        return
    known = {name for frame in frames for name in (*frame.names, *frame.module)}
    known.update(*(function.names for function in scope.positions.functions if isinstance(function, runs.Function)))
    for frame in frames:
        this = dict(zip(frame.names, frame.values, strict=False)).get("this")
        known.update(vars(this) if type(this) is Copy else ())
    for name in missing:
        if name not in known:
            raise InputError(f"this launch has no variable {name}{hint(name, sorted(known))}")


def _is_same_block(file: str, asked: int, found: int) -> bool:
    """Whether a breakpoint may slide down so far. A line that is less indented than both would end the block."""
    lines = [each for each in linecache.getlines(file)[asked - 1 : found] if each.strip() and each[0] != "#"]
    indents = [len(each) - len(each.lstrip()) for each in lines]
    return not indents or min(indents) == min(indents[0], indents[-1])


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _spellings(op: Op) -> set[str]:
    return {each for name in (op.name, op.instruction.name) for each in (name, name.removeprefix("Reg."))}


def _file(name: str, files: list[str]) -> str:
    parts = Path(name).parts
    found = [each for each in files if Path(each).resolve() == Path(name).resolve()]
    found = found or [each for each in files if Path(each).parts[-len(parts) :] == parts]
    if len(found) != 1:
        listed = ", ".join(found or map(os.path.basename, files))
        raise InputError(f"{name} is {'ambiguous' if found else 'not a file of this kernel'}; choose from {listed}")
    return found[0]


def position_of(checkpoints: Checkpoints, fault: Fault) -> Position:
    """A fault knows its record. Within a vector function, the instruction is the first to report it again."""
    positions = checkpoints.positions
    at = Position(positions.history.record_at(fault.core, fault.step))
    if fault.thread and at < positions.end and positions.threads.is_part[at.record]:
        call = positions.threads.parts(at.record)[0]
        if positions.threads.followed(call) != fault.thread:
            return Position(call, ELSEWHERE)
        return Position(call, step_of(positions.threads.run(call, fault.thread), fault.file, fault.line, fault))
    if not (inside := positions.expansion(at.record)):
        return _in_plain_call(positions, at, fault)
    start, end = at, Position(at.record + 1)
    while found := checkpoints.search(start, end, reports=True):
        start, machine = checkpoints.position, checkpoints.machine
        for report in machine.reports[: machine.report_count]:
            again = explain(report, fault.core, positions.history.regions)
            if (again.kind, again.file, again.line) == (fault.kind, fault.file, fault.line):
                return found
    lines = [_holds(stack, fault) for stack in inside.function.stacks]
    on_line = inside.shown[np.array(lines, bool)[inside.issues[inside.shown]]]
    return Position(at.record, int(on_line[0])) if len(on_line) else positions.at_or_after(at)


def step_of(run: Run, file: str, line: int, fault: Fault) -> int:
    """Of the steps on a line: the first that touches the fault's bytes; or else the last, as for a hang."""
    here = np.array([*(bool(stack) and stack[-1].site[:2] == (file, line) for stack in run.function.stacks), False])
    steps = np.flatnonzero(here[run.issues]).tolist() or [len(run.shown)]
    for step in steps if fault.bytes else ():
        if run.instruction(index := run.indices[step]).opcode in ("load", "store", "atomic", "copy", "fill"):
            word, nbytes = run.span(index)
            if (ref := run.ref_of(word)) is not None and fault.bytes and run.regions[ref].label == fault.tensor:
                start = (ref >> REGION_BITS) + run.regions[ref].start % GM
                if start < fault.bytes[1] and fault.bytes[0] < start + nbytes:
                    return int(step)
    spoilt = [step for step in steps if run.notes["is_junk"][run.starts[step] : run.starts[step + 1]].any()]
    return int(spoilt[0] if spoilt else steps[-1])


def _holds(stack: Stack, fault: Fault) -> bool:
    return any((each.file, each.line) == (fault.file, fault.line) for each in stack)


def _in_plain_call(positions: Positions, at: Position, fault: Fault) -> Position:
    """A race in a vector function that was not traced is found at its end. It is shown where its line first ran."""
    history, found = positions.history, at
    if at.record < len(history) and OPS[history.ops[at.record]].instruction is control.LEAVE:
        for record in map(int, history.records_of[fault.core][fault.step :: -1]):
            if OPS[history.ops[record]].instruction is control.ENTER:
                break
            found = Position(record) if _holds(history.stacks[record], fault) else found
    return found
