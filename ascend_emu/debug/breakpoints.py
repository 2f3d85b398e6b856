"""What makes execution stop. Breakpoints are found by reading the tape; watches and NaNs by running it."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ascend_emu.core.faults import explain
from ascend_emu.core.machine import GM, REGISTERS
from ascend_emu.core.ops import OPS, Op
from ascend_emu.core.regions import Array
from ascend_emu.debug.calls import Expansion, Function, function_of, is_instruction
from ascend_emu.debug.course import Course, Position
from ascend_emu.debug.driver import ANY_CORE, Range
from ascend_emu.debug.elements import Elements
from ascend_emu.debug.scenes import Frame, Scene
from ascend_emu.debug.scope import Scope, UnknownName, compiled, hint
from ascend_emu.debug.timeline import Timeline
from ascend_emu.debug.why import birth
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

        if course not in self._records:
            tape, calls = (
                course.tape,
                course.where(lambda op: op.instruction is control.CALL and chosen(function_of(op)).any()),
            )
            own = course.where(self.of_op) if self.of_op else [any(map(self.of_frame, each)) for each in tape.scenes]  # type: ignore[arg-type]
            self._records[course] = np.intersect1d(course.shown, np.flatnonzero(calls | np.asarray(own, bool)))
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


@dataclass(repr=False)
class Watch(Point):
    """Stops after an instruction changes some elements. In UB they are one core's; a register lasts for its call."""

    elements: Elements = field(kw_only=True)
    range: Range = field(kw_only=True)

    @classmethod
    def of(cls, scope: Scope, expression: str, elements: Elements, condition: str | None, core: int | None) -> "Watch":
        course, (start, stop), record = scope.course, elements.span(), scope.position.record
        address = scope.timeline.bytes_at(elements.origin + start, 1)[0].ctypes.data
        life = (0, len(course.tape))
        if elements.origin < GM and core is None:
            core = scope.core
        if REGISTERS <= elements.origin < GM:
            exits = np.flatnonzero(course.where(lambda op: op.instruction is control.LEAVE)[record:])
            life = (record, record if course.is_call[record] or not len(exits) else record + int(exits[0]))
        watched = Range(address, address + stop - start, ANY_CORE if core is None else core, *life)
        return cls(expression, condition, core, elements=elements, range=watched)

    @property
    def title(self) -> str:
        return f"Watchpoint {self.number}"

    def judge(self, timeline: Timeline, hit: Hit) -> Hit | None:
        return Point(self.what, self.condition).judge(timeline, hit)  # the range has seen to the core

    def reading(self) -> tuple[bytes, str]:
        return self.elements.numpy().tobytes() + self.elements.is_junk().tobytes(), repr(self.elements).split("= ")[-1]


def running_hits(
    timeline: Timeline, points: list[Point], start: Position, end: Position, forward: bool
) -> Iterator[tuple[Point, Hit]]:
    """What the records from `start` to before `end` set off. Going forward, a watch stops after its writer."""
    course, watches = timeline.course, [each for each in points if isinstance(each, Watch)]
    nans = [each for each in points if isinstance(each, NonFinite)]
    readings: dict[int, tuple[bytes, str]] = {}
    while at := timeline.search(start, end, [each.range for each in watches], nonfinite=bool(nans)):
        start, touched, place = timeline.position, timeline.hunt.touched, timeline.hunt.nonfinite
        after = {k: each.reading() for k, each in enumerate(watches) if touched >> k & 1}
        if after.keys() - readings.keys():
            timeline.seek(at)
            readings |= {k: watches[k].reading() for k in after}
        for point in nans if place >= 0 else ():
            if hit := point.judge(timeline, Hit(at, f"{point.title}: ")):
                yield point, hit._replace(reason=hit.reason + birth(timeline, at, place))
        for k, new in after.items():
            old, readings[k], (op, _) = readings[k], new, course.record(at)
            if old[0] != new[0] and is_instruction(op):
                writer = f"{op.name} at {Scope(timeline, at).frame}"
                change = f"{watches[k].title}: {watches[k].what}: {old[1]} -> {new[1]}, by {writer}"
                if hit := watches[k].judge(timeline, Hit(course.shifted(at, 1), f"{change} on core {course.core(at)}")):
                    yield watches[k], hit if forward else hit._replace(position=at)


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
