"""The debugger as a Python object."""

import io
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from rich.console import Console
from rich.text import Text

from ascend_emu.chips import whole_number
from ascend_emu.debug import views
from ascend_emu.debug.breakpoints import Point
from ascend_emu.debug.changes import changes
from ascend_emu.debug.decoding import instruction
from ascend_emu.debug.elements import Elements
from ascend_emu.debug.history import MOST_RECORDS
from ascend_emu.debug.positions import Position
from ascend_emu.debug.recorder import CutShort
from ascend_emu.debug.session import Session
from ascend_emu.debug.why import Link, trace
from ascend_emu.errors import Fault, InputError, KernelFault
from ascend_emu.runtime.launch import Launch

_MOST_STEPS = 1 << 62


class Report(str):
    """Text that a notebook or a terminal shows in colour."""

    styled: Text

    @classmethod
    def of(cls, lines: Iterable[Text]) -> "Report":
        styled = Text("\n").join(lines)
        report = cls(styled.plain)
        report.styled = styled
        return report

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        console = Console(file=io.StringIO(), record=True, force_jupyter=False)
        console.print(self.styled, soft_wrap=True)
        return console.export_html(inline_styles=True, code_format="<pre>{code}</pre>")


@dataclass(frozen=True, repr=False)
class Stop:
    """Where execution stands: before `instruction`, which is None once the launch has ended."""

    core: int
    file: str
    line: int
    function: str
    instruction: str | None
    reasons: tuple[str, ...]  # the breakpoints and watchpoints that were hit
    faults: tuple[Fault, ...]  # those of this instruction
    report: Report
    output: str  # what the kernel has printed, and been warned of, on the way here

    def __repr__(self) -> str:
        return self.report

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


class Chain(list[Link]):
    """The links behind a value, the latest first."""

    @property
    def inputs(self) -> dict[str, np.generic]:
        """The elements of the launch's inputs that it comes from."""
        return {link.element: link.value for link in self if link.is_input}

    @property
    def report(self) -> Report:
        return Report.of(views.chain(self))

    def __repr__(self) -> str:
        return self.report

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


class Engine:
    """The moves and questions of a debugger, as plain data. The prompt and the adapter are layers over it."""

    def __init__(self, launch: Launch, limit: int = MOST_RECORDS) -> None:
        self.session = Session(launch, whole_number("limit", limit, 1, _MOST_STEPS))
        self.chain = Chain()  # the answer to the last `why`
        self.stop = self._describe([], Position(-1))

    def __repr__(self) -> str:
        return f"<Debugger of {self.session.launch.name}>\n{self.stop}"

    def __getitem__(self, expression: str) -> Any:
        value = self.session.scope.evaluate(expression)
        return value.numpy()[()] if isinstance(value, Elements) else value

    @property
    def ended(self) -> bool:
        return self.session.position == self.session.positions.end

    @property
    def faults(self) -> list[Fault]:
        """All that the launch has, wherever execution stands."""
        return list(self.session.history.outcome.faults)

    def step(self, count: int = 1) -> Stop:
        """Runs instructions, going into vector functions, and from the end of one core to the next."""
        return self._move(self.session.step, whole_number("the count", count, 0, _MOST_STEPS))

    def back(self, count: int = 1) -> Stop:
        """Undoes instructions."""
        return self._move(self.session.step, -whole_number("the count", count, 0, _MOST_STEPS))

    def next(self, count: int = 1) -> Stop:
        """Runs lines of the chosen frame, with all that they call."""
        return self._by_lines(partial(self.session.leave, whole_call=False), count)

    def reverse_next(self, count: int = 1) -> Stop:
        """Undoes lines of the chosen frame."""
        return self._by_lines(self.session.reverse_next, count)

    def _by_lines(self, move: Callable[[], None], count: int) -> Stop:
        def lines(count: int) -> None:
            for _ in range(count):
                before = self.session.position
                move()
                if self.session.hits or self.session.position == before:
                    break

        return self._move(lines, whole_number("the count", count, 0, _MOST_STEPS))

    def step_in(self) -> Stop:
        """Runs to the next line of the user's, going into any function that this one calls."""
        return self._move(self.session.step_in)

    def until(self, where: str | int | None = None) -> Stop:
        """Runs to a place, or out of a loop to a later line; but no further than the chosen frame's end."""
        return self._move(self.session.until, None if where is None else str(where))

    def other_access(self) -> Stop:
        """At a race, goes to its other access, and from there back."""
        return self._jump(self.session.other_access)

    def stay(self) -> Stop:
        """Brings the machine back to where execution stands, after a move was interrupted."""
        return self._jump(self.session.jump, self.session.position)

    def finish(self) -> Stop:
        """Runs until the chosen frame returns."""
        return self._move(lambda: self.session.leave(whole_call=True))

    def cont(self, count: int = 1) -> Stop:
        """Runs to the next breakpoint, watchpoint or fault, so many times, or to the end."""

        def stops(count: int) -> None:
            while count and not self.ended:
                self.session.run_to(self.session.positions.end)
                count -= 1

        return self._move(stops, whole_number("the count", count, 0, _MOST_STEPS))

    def reverse_continue(self) -> Stop:
        """Runs backwards to the previous breakpoint, watchpoint or fault, or to the start."""
        return self._move(self.session.run_to, self.session.positions.first)

    def restart(self) -> Stop:
        """Goes to the first instruction."""
        return self._jump(self.session.restart)

    def core(self, number: int) -> Stop:
        """Goes to where a core was left; else to its next instruction, or to its end if it has ended."""
        return self._jump(self.session.switch, number)

    def goto(self, link: Link) -> Stop:
        """Goes to the instruction of a link that `why` gave."""
        if link.position is None:
            raise InputError(f"no instruction wrote {link.element}")
        return self._jump(self.session.jump, link.position)

    def break_at(
        self, where: str | int, condition: str | None = None, *, core: int | None = None, temporary: bool = False
    ) -> Point:
        """`where` is an instruction, a function, "file.py:12", a line of the current file, or "nan"."""
        point = self.session.add_breakpoint(str(where), condition, core)
        point.is_temporary = temporary
        return point

    def watch(self, elements: str, condition: str | None = None, *, core: int | None = None) -> Point:
        """Stops when any of some elements changes."""
        return self.session.add_watch(elements, condition, core)

    def delete(self, point: Point) -> None:
        self.session.points.remove(self.session.point(point.number))

    def why(self, element: str, *, everything: bool = False) -> Chain:
        """The instructions behind an element. Of a reduction's sources a few are followed, or `everything`."""
        scope = self.session.scope
        chosen = scope.evaluate(element)
        if not isinstance(chosen, Elements) or len(chosen) != 1:
            raise InputError("why takes one element of a tensor or register, as in `why y[1234]`")
        try:
            self.chain = Chain(trace(scope, chosen.origin + chosen.span()[0], chosen.dtype, everything=everything))
        finally:
            self.session.checkpoints.seek(scope.position)
        return self.chain

    def _jump(self, move: Callable[..., None], *arguments: Any) -> Stop:
        move(*arguments)
        self.stop = self._describe([])
        return self.stop

    def _move(self, move: Callable[..., None], *arguments: Any) -> Stop:
        session, before = self.session, self.session.scope
        session.checkpoints.seek(before.position)
        old = session.checkpoints.mark()
        move(*arguments)
        lines: list[Text] = []
        if session.position != before.position:
            lines += changes(before, old, session.scope, session.checkpoints.mark())
        elif not self.ended and session.position == session.positions.first:
            lines.append(Text("This is the first instruction."))
        self.stop = self._describe(lines, before.position)
        return self.stop

    def _output(self, since: Position) -> views.Lines:
        """What the kernel has printed, and been warned of, on the way here."""
        history, now = self.session.history, self.session.position.record
        if text := "".join(text for record, text in history.output if since.record < record <= now):
            yield Text(text.removesuffix("\n"))
        for fault in history.outcome.faults:
            if fault.severity == "warning" and since.record < history.record_at(fault.core, fault.step) <= now:
                yield Text(str(fault), "yellow")

    def _describe(self, news: list[Text], since: Position | None = None) -> Stop:
        session, scope = self.session, self.session.scope
        output = [] if since is None else [*self._output(since)]
        lines = [*output, *news]
        faults = tuple(hit.fault for hit in session.hits if hit.fault)
        reasons = tuple(hit.reason for hit in session.hits if not hit.fault)
        lines += [*(Text(reason, "bold") for reason in reasons), *(Text(str(fault), "red") for fault in faults)]
        if self.ended:
            lines += self._ending()
        else:
            lines += [*views.location(scope), *instruction(scope)]
        name = None if self.ended else session.positions.record(scope.position)[0].name
        where = (scope.frame.file, scope.frame.line, scope.frame.name) if scope.frame else ("", 0, "")
        return Stop(scope.core, *where, name, reasons, faults, Report.of(lines), "".join(f"{x}\n" for x in output))

    def _ending(self) -> views.Lines:
        history = self.session.history
        error, count = history.outcome.error, sum(fault.severity == "error" for fault in history.outcome.faults)
        if isinstance(error, CutShort):
            yield Text(f"The recording ends here: {error}.", "red")
        elif error and not isinstance(error, KernelFault):
            yield Text(f"The kernel raised {''.join(traceback.format_exception_only(error)).strip()}", "red")
        else:
            yield Text(f"The launch has ended{f' with {count} fault' + 's' * (count > 1) if count else ''}.")
        if history.last_stack:
            yield from views.location(self.session.scope)
