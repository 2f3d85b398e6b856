"""The debugger as a Python object."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.text import Text

from ascend_emu.chips import whole_number
from ascend_emu.core.stream.regions import Array
from ascend_emu.debug import counterparts, rounding, views
from ascend_emu.debug.answers import Chain, Divergence, Errors, Report
from ascend_emu.debug.breakpoints import Point
from ascend_emu.debug.changes import changes
from ascend_emu.debug.decoding import instruction
from ascend_emu.debug.elements import Elements
from ascend_emu.debug.history import MOST_RECORDS
from ascend_emu.debug.positions import Position
from ascend_emu.debug.recorder import CutShort
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.session import Session
from ascend_emu.debug.sources import Element
from ascend_emu.debug.standards import Standard
from ascend_emu.debug.why import Link, trace
from ascend_emu.dtypes import FLOATS
from ascend_emu.errors import Fault, InputError, KernelFault, Thread
from ascend_emu.runtime.arrays import as_array
from ascend_emu.runtime.launch import Launch

_MOST_STEPS = 1 << 62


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
    thread: Thread | None = None  # within a SIMT function

    def __repr__(self) -> str:
        return self.report

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


class Engine:
    """The moves and questions of a debugger, as plain data. The prompt and the adapter are layers over it."""

    def __init__(self, launch: Launch, limit: int = MOST_RECORDS, standard: Standard | None = None) -> None:
        self.session = Session(launch, whole_number("limit", limit, 1, _MOST_STEPS))
        self.standard = standard or Standard()
        self.chain = Chain()  # the lines of the last answer, for `goto`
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

    def thread(self, x: int, y: int = 0, z: int = 0, *, block: int | None = None) -> Stop:
        """Follows a thread of SIMT functions, from this line if it comes here. By default the block stays."""
        threads, record = self.session.positions.threads, self.session.position.record
        if block is None:
            block = (
                threads.followed(record).block if self.session.positions.is_threads(record) else self.session.scope.core
            )
        numbers = (whole_number("a thread's number", each, 0, _MOST_STEPS) for each in (block, x, y, z))
        return self._jump(self.session.follow, Thread(*numbers))

    def goto(self, link: Link) -> Stop:
        """Goes to the instruction of a link that `why` or `errors` gave."""
        if link.position is None:
            raise InputError(f"no instruction wrote {link.element}")
        self.session.choose(link.thread or self.session.positions.threads.chosen)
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

    def why(self, element: str, *, everything: bool = False, depth: int | None = None) -> Chain:
        """The instructions behind an element, as far back as `depth`. Of many sources a few are followed."""
        depth = None if depth is None else whole_number("the depth", depth, 1, _MOST_STEPS)
        with self._staying() as scope:
            self.chain = Chain(trace(scope, self._one(element, "why"), everything=everything, depth=depth))
        return self.chain

    def errors(self, element: str | None = None, *, expected: Any = None) -> Errors:
        """Ranks lines by the error that each adds to an element.

        With no element, it takes the result that is furthest from `expected`, or else from the operator's reference.
        """
        with self._staying() as scope:
            if element is not None:
                chosen, wanted = self._one(element, "errors"), None
            else:
                scope = Scope(scope.checkpoints, scope.positions.end)
                if not (worst := counterparts.worst_element(scope.checkpoints, self._expected(expected))):
                    raise InputError("every result is exactly as expected; name an element, as in `errors y[1234]`")
                chosen, wanted = worst
            link, exact, culprits, is_whole = rounding.rank(scope, chosen)
        if link.value.dtype not in FLOATS:
            raise InputError(f"{link.element} is no float; `why {link.element}` leads to those that it is made of")
        self.chain = Chain(culprits)
        return Errors(link, exact, wanted, culprits, is_whole)

    def first_wrong(self, good: "Engine | None" = None, element: str | None = None) -> Divergence | None:
        """Goes to the first instruction behind a wrong result whose value is not that of a good version.

        `good` debugs that version on the same inputs. If the results agree it returns None, and stays.
        """
        model = good.session if good else self.standard.good
        if model is None:
            raise InputError("there is no good version to compare with; name one with --against, or with against=")
        with self._staying() as scope:
            chosen = element and self._one(element, "wrong", Scope(scope.checkpoints, scope.positions.end))
            found = counterparts.divergence(scope.checkpoints, model.checkpoints, chosen or None)
        if found:
            self._jump(self.session.jump, found.wrong.position or self.session.positions.end)
        return found

    def _expected(self, given: Any) -> dict[int, Array]:
        """An array for each result. Those of a kernel are its arrays, and the expected ones are the last of them."""
        if given is None and self.standard.reference:
            given = self.standard.reference()
        if given is None:
            raise InputError("there is no reference to go by; name an element, as in `errors y[1234]`")
        arrays = [as_array(each, "expected") for each in (given if isinstance(given, tuple | list) else [given])]
        return dict(zip(counterparts.results(self.session.checkpoints)[-len(arrays) :], arrays, strict=False))

    def _one(self, expression: str, command: str, scope: Scope | None = None) -> Element:
        chosen = (scope or self.session.scope).evaluate(expression)
        if not isinstance(chosen, Elements) or len(chosen) != 1:
            raise InputError(f"{command} takes one element of a tensor or register, as in `{command} y[1234]`")
        return Element(chosen.origin + chosen.span()[0], chosen.dtype)

    @contextmanager
    def _staying(self) -> Iterator[Scope]:
        try:
            yield self.session.scope
        finally:
            self.session.checkpoints.seek(self.session.position)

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
        if scope.run:
            name = scope.run.function.issues[scope.run.issues[scope.position.inner]].op.name
        where = (scope.frame.file, scope.frame.line, scope.frame.name) if scope.frame else ("", 0, "")
        return Stop(
            scope.core,
            *where,
            name,
            reasons,
            faults,
            Report.of(lines),
            "".join(f"{x}\n" for x in output),
            scope.run.thread if scope.run else None,
        )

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
