"""Breakpoints and faults: the stops that can be read off the tape."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ascend_emu.api.reg.tracer import Call
from ascend_emu.core.faults import explain
from ascend_emu.core.ops import OPS, Op
from ascend_emu.core.regions import Array
from ascend_emu.debug.calls import Expansion, Function, function_of, is_instruction
from ascend_emu.debug.course import Course, Position
from ascend_emu.debug.scenes import Frame, Scene
from ascend_emu.debug.scope import Scope, UnknownName, compiled, hint
from ascend_emu.debug.timeline import Timeline
from ascend_emu.errors import Fault, InputError
from ascend_emu.isa import control
from ascend_emu.isa.instruction import INSTRUCTIONS


class Hit(NamedTuple):
    position: Position
    reason: str
    depth: int | None = None  # of the frame to show
    fault: Fault | None = None


@dataclass
class Point:
    """A breakpoint or a watch."""

    what: str
    condition: str | None = None
    core: int | None = None
    number: int = 0
    enabled: bool = True
    hits: int = 0

    def __post_init__(self) -> None:
        if self.condition is not None:
            compiled(self.condition)

    def __str__(self) -> str:
        core = "" if self.core is None else f" on core {self.core}"
        return f"{self.title}: {self.what}{core}" + (f" if {self.condition}" if self.condition else "")

    __repr__ = __str__

    @property
    def title(self) -> str:
        return f"Breakpoint {self.number}"

    def judge(self, timeline: Timeline, hit: Hit) -> Hit | None:
        """The hit, if the condition holds. One that fails stops too, and says how, unless a name is yet to be set."""
        if self.core not in (None, timeline.course.core(hit.position)):
            return None
        try:
            holds = self.condition is None or np.any(Scope(timeline, hit.position, hit.depth).evaluate(self.condition))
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
    _records: dict[Course, Array] = field(default_factory=dict)

    def matches(self, op: Op, scene: Scene) -> bool:
        return is_instruction(op) and (self.of_op(op) if self.of_op else any(map(self.of_frame, scene)))  # type: ignore[arg-type]

    def candidates(self, course: Course, start: Position, forward: bool) -> Iterator[Position]:
        @cache
        def chosen(function: Function) -> Array:
            return np.array([*map(self.matches, (issue.op for issue in function.issues), function.scenes), False])

        def within(inside: Expansion) -> Array:
            return np.union1d(
                inside.shown[: bool(self.of_frame)], np.flatnonzero(chosen(inside.function)[inside.issues])
            )

        def is_chosen(op: Op) -> bool:
            if isinstance(op, Call):
                return bool(chosen(function_of(op)).any())
            return bool(self.of_op and self.of_op(op))

        if course not in self._records:
            fitting = course.where(is_chosen)
            if of_frame := self.of_frame:
                fitting |= np.array([any(map(of_frame, scene)) for scene in course.tape.scenes], bool)
            self._records[course] = course.shown[fitting[course.shown]]
        records = self._records[course]
        if self.core is not None:
            records = records[course.tape.cores[records] == self.core]
        return course.scan(start, forward, records, within)

    def hit(self, timeline: Timeline, at: Position) -> Hit | None:
        course, depth = timeline.course, None
        if self.of_frame:
            scene, before = course.scene(at, with_values=False), course.previous_on_core(at)
            if course.record(at)[0].instruction is control.END:
                return None
            entered = 0 if before is None else course.continuity(before, at)[not self.whole_call]
            depth = next((k for k in range(entered, len(scene)) if self.of_frame(scene[k])), None)
            if depth is None:
                return None
        return self.judge(timeline, Hit(at, str(self), depth))


def breakpoint_at(course: Course, where: str, frame: Frame | None, condition: str | None, core: int | None) -> Point:
    """`where` is an instruction, a function, `file.py:line`, a line of the frame's file, or `nan`."""
    if where.lower() in ("nan", "inf"):
        return NonFinite("nan", condition, core)
    functions = [function_of(OPS[each]) for each in np.unique(course.tape.ops[course.is_call])]
    scenes = [*course.tape.scenes, *(scene for function in functions for scene in function.scenes)]
    frames = {(id(each.code), each.offset): each for scene in scenes for each in scene}.values()
    if match := re.fullmatch(r"(?:(.+):)?(\d+)", where):
        file = _file(match[1] or (frame.file if frame else ""), sorted({each.file for each in frames}))
        line = min((each.line for each in frames if each.file == file and each.line >= int(match[2])), default=None)
        if line is None:
            raise InputError(f"no line of {os.path.basename(file)} from {match[2]} on issues an instruction")
        what = f"{os.path.basename(file)}:{line}"
        return Breakpoint(what, condition, core, of_frame=lambda each: each.line == line and each.file == file)
    name = re.sub(r"^(ae|asc|AscendC)(\.|::)", "", where)
    ops = [OPS[each] for each in np.unique(course.tape.ops)] + [issue.op for each in functions for issue in each.issues]
    issued = {spelling for op in ops if is_instruction(op) for spelling in _spellings(op)}
    called = {spelling for each in frames for spelling in (each.code.co_name, each.code.co_qualname)}
    if name in called and name not in issued:
        return Breakpoint(
            name,
            condition,
            core,
            of_frame=lambda each: name in (each.code.co_name, each.code.co_qualname),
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


def position_of(timeline: Timeline, fault: Fault) -> Position:
    """A fault knows its record. Within a vector function, the instruction is the first to report it again."""
    course = timeline.course
    at = Position(course.tape.record_at(fault.core, fault.step))
    if not (inside := course.expansion(at.record)):
        return at
    start, end = at, Position(at.record + 1)
    while found := timeline.search(start, end, reports=True):
        start, machine = timeline.position, timeline.machine
        for report in machine.reports[: machine.report_count]:
            again = explain(report, fault.core, course.tape.regions)
            if (again.kind, again.file, again.line) == (fault.kind, fault.file, fault.line):
                return found
    lines = [
        any((each.file, each.line) == (fault.file, fault.line) for each in scene) for scene in inside.function.scenes
    ]
    on_line = inside.shown[np.array(lines, bool)[inside.issues[inside.shown]]]
    return Position(at.record, int(on_line[0])) if len(on_line) else course.at_or_after(at)
