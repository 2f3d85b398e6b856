"""The commands of the prompt, which follow gdb's."""

import inspect
import linecache
import re
from contextlib import suppress
from typing import Any

from rich.text import Text

from ascend_emu.core.machine.state import GM, REGISTERS
from ascend_emu.debug import info, views
from ascend_emu.debug.answers import Report
from ascend_emu.debug.decoding import instruction
from ascend_emu.debug.elements import Elements
from ascend_emu.debug.engine import Engine, Stop
from ascend_emu.debug.prompt.syntax import (
    chosen,
    count_in,
    needed,
    raw_format,
    split_command,
    split_format,
    split_qualifiers,
)
from ascend_emu.debug.scope import source_of
from ascend_emu.debug.views import Lines
from ascend_emu.errors import InputError

_SPELLINGS = {  # the first is the one that `help` shows
    "step": "s si stepi",
    "next": "n ni nexti",
    "continue": "c",
    "back": "rs reverse-step",
    "reverse-continue": "rc",
    "reverse-next": "rn",
    "until": "u",
    "tbreak": "tb",
    "run": "r",
    "break": "b",
    "delete": "d",
    "print": "p",
    "list": "l",
    "info": "i",
    "bt": "where backtrace",
    "frame": "f",
    "help": "h ?",
    "quit": "q exit",
}
_SHORT = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
_OTHER_TOPICS = {"registers": "regs", "watchpoints": "breakpoints", "threads": "cores", "args": "tiling"}
_REPEATED = (
    "step",
    "next",
    "back",
    "reverse-next",
    "until",
    "continue",
    "reverse-continue",
    "finish",
    "list",
    "up",
    "down",
)
_MOST_BYTES = 1 << 16  # that `x` shows


class Quit(Exception):
    """The user has left, or the input has ended."""


class Resume(Exception):
    """The user has let a script go on past a launch that has ended."""


class Commands:
    """Each `do_` method gives the lines to show. Its docstring is its usage, then its help."""

    def __init__(self, debugger: Engine) -> None:
        self.debugger = debugger
        self.waiting = ""  # "script" or "program", if one waits for the launch to end
        self.again = ""  # what an empty line does
        self._listed = 0  # the line at which `list` goes on
        self._displays: list[str] = []

    def run(self, line: str) -> Report:
        word, argument = split_command(line)
        if not word:
            return Report.of([])
        name = command_named(word)
        self.again = name if name == "list" else line if name in _REPEATED else ""
        self._listed = self._listed if name == "list" else 0
        self.debugger.session.checkpoints.seek(self.debugger.session.position)
        return Report.of(getattr(self, f"do_{name.replace('-', '_')}")(argument) or ())

    def _shown(self, stop: Stop) -> Lines:
        yield stop.report.styled
        if self.waiting and self.debugger.ended:
            yield Text(f"`continue` lets the {self.waiting} go on.", "dim")
        for expression in self._displays:
            with suppress(InputError):
                yield from self.do_print(expression)

    def do_step(self, argument: str) -> Lines:
        """step [N]
        Run N instructions, also inside a vector function and its iterations."""
        return self._shown(self.debugger.step(count_in(argument)))

    def do_next(self, argument: str) -> Lines:
        """next [N]
        Run N lines of the chosen frame, with all that they call."""
        return self._shown(self.debugger.next(count_in(argument)))

    def do_finish(self, argument: str) -> Lines:
        """finish
        Run until the chosen frame returns."""
        return self._shown(self.debugger.finish())

    def do_until(self, argument: str) -> Lines:
        """until [WHERE]
        Run to a place that `break` takes, or with none out of this loop; but not past the chosen frame's end."""
        return self._shown(self.debugger.until(argument or None))

    def do_continue(self, argument: str) -> Lines:
        """continue [N]
        Run to the Nth next breakpoint, watchpoint or fault, or to the end.
        At the end of a script's launch, let the script go on to its next one."""
        if self.debugger.ended and self.waiting:
            raise Resume
        stop = self.debugger.cont(count_in(argument))
        return self._shown(stop)

    def do_back(self, argument: str) -> Lines:
        """back [N]
        Undo N instructions: UB, masks, registers and GM are as they were."""
        return self._shown(self.debugger.back(count_in(argument)))

    def do_reverse_next(self, argument: str) -> Lines:
        """reverse-next [N]
        Undo N lines of the chosen frame, with all that they called."""
        return self._shown(self.debugger.reverse_next(count_in(argument)))

    def do_reverse_continue(self, argument: str) -> Lines:
        """reverse-continue
        Run backwards to the previous breakpoint, watchpoint or fault, or to the start."""
        return self._shown(self.debugger.reverse_continue())

    def do_run(self, argument: str) -> Lines:
        """run
        Start again, and run as `continue` does."""
        stop = self.debugger.restart()
        return self._shown(stop if stop.reasons or stop.faults else self.debugger.cont())

    def do_break(self, argument: str, temporary: bool = False) -> Lines:
        """break WHERE [core N] [if CONDITION]
        Stop before an instruction (Exp), a line (file.py:12, or 12) or a function.
        `break nan` stops where a NaN or inf arises from finite values.
        The condition is Python, over the kernel's variables: break Exp if i == 3 and x[0] < 0"""
        where, condition, core = split_qualifiers(argument)
        where = where or str(self.debugger.stop.line)
        yield Text(str(self.debugger.break_at(where, condition, core=core, temporary=temporary)))

    def do_tbreak(self, argument: str) -> Lines:
        """tbreak WHERE [core N] [if CONDITION]
        Set a breakpoint that is deleted once it has been hit."""
        return self.do_break(argument, temporary=True)

    def do_watch(self, argument: str) -> Lines:
        """watch ELEMENTS [core N] [if CONDITION]
        Stop when an element changes: watch t[5], or watch y[0:64].
        UB is watched on the current core, and a register until its vector function returns."""
        elements, condition, core = split_qualifiers(needed(argument, "watch t[5]"))
        yield Text(str(self.debugger.watch(elements, condition, core=core)))

    def do_delete(self, argument: str) -> None:
        """delete [N ...]
        Delete breakpoints and watchpoints, or all of them."""
        for point in self._points(argument):
            self.debugger.delete(point)

    def do_disable(self, argument: str) -> None:
        """disable [N ...]
        Keep breakpoints, but do not stop at them."""
        for point in self._points(argument):
            point.enabled = False

    def do_enable(self, argument: str) -> None:
        """enable [N ...]
        Stop at them again."""
        for point in self._points(argument):
            point.enabled = True

    def _points(self, argument: str) -> list[Any]:
        session = self.debugger.session
        return [session.point(number) for number in sorted({*map(count_in, argument.split())})] or list(session.points)

    def do_print(self, argument: str) -> Lines:
        """print[/x|/t] EXPRESSION
        Show a tensor, a register, a scalar or any Python expression; /x in hex, /t in binary.
        t[5] and t[8:16] count flat elements, y[3, 4] uses an array's shape, and t.view(int32) changes the type."""
        style, expression = split_format(argument)
        if style not in ("", "d", "f", "x", "t"):
            raise InputError(f"print has no format /{style}; choose /d, /x or /t")
        shown = self.debugger.session.scope.evaluate(needed(expression, "print t[0:8]"))
        return views.value(expression, shown, style if style in ("x", "t") else "")

    def do_display(self, argument: str) -> Lines:
        """display[/x|/t] [EXPRESSION]
        Print an expression at each stop. Without one, forget them all."""
        lines = list(self.do_print(argument)) if argument else []
        self._displays = [*self._displays, argument] if argument else []
        return iter(lines)

    def do_x(self, argument: str) -> Lines:
        """x[/COUNT FORMAT] ADDRESS
        Show raw memory, junk or not, from a byte of UB or an element of any tensor: x/16xw 0x100, x/8float16 t[32].
        FORMAT is a dtype; or x, d, u, f or t, and a size of b, h, w or g."""
        letters, expression = split_format(argument)
        count, dtype, style = raw_format(letters)
        scope = self.debugger.session.scope
        given = scope.evaluate(needed(expression, "x/16xw 0x100"))
        if not isinstance(given, Elements):
            if not isinstance(given, int) or not 0 <= given < len(scope.ub()):
                raise InputError(f"an address is a tensor, or a byte of UB from 0 to {len(scope.ub()) - 1}")
            given = scope.ub()[given]
        place = given.origin + given.span()[0]
        end = given.origin + given.whole_bytes if place >= REGISTERS else len(scope.ub())
        memory = scope.checkpoints.bytes_at(place, min(count * dtype.itemsize, end - place, _MOST_BYTES))[0]
        return views.raw(memory, place % GM, dtype, style)

    def do_why(self, argument: str) -> Lines:
        """why[/a|/DEPTH] ELEMENT
        Show the instructions that produced an element, back to the inputs: why y[1234].
        Of a reduction's many sources a few are followed; /a follows all, and /3 goes only three instructions back.
        `goto N` goes to line #N of the answer."""
        style, element = split_format(argument)
        depth = count_in(style.strip("a")) if style.strip("a") else None
        yield self.debugger.why(needed(element, "why y[1234]"), everything="a" in style, depth=depth).report.styled

    def do_errors(self, argument: str) -> Lines:
        """errors [ELEMENT]
        Compute an element again in float64, and rank the lines by the error that each adds.
        With no element, take the result that is furthest from the operator's reference."""
        yield self.debugger.errors(argument or None).report.styled

    def do_wrong(self, argument: str) -> Lines:
        """wrong [ELEMENT]
        Go to the first wrong value behind a result, by comparing with the good version that --against names."""
        if found := self.debugger.first_wrong(element=argument or None):
            yield found.report.styled
            yield from self._shown(self.debugger.stop)
        else:
            yield Text(f"{argument or 'Every result'} is the same as in the good version.")

    def do_goto(self, argument: str) -> Lines:
        """goto N
        Go to the instruction numbered #N by the last `why` or `errors`."""
        number = count_in(needed(argument, "goto 2").removeprefix("#"))
        if not 1 <= number <= len(self.debugger.chain):
            raise InputError(f"the last answer has no #{number}")
        return self._shown(self.debugger.goto(self.debugger.chain[number - 1]))

    def do_other(self, argument: str) -> Lines:
        """other
        At a race, go to its other access. Again, come back."""
        return self._shown(self.debugger.other_access())

    def do_info(self, argument: str) -> Lines:
        """info TOPIC
        Show the mask, queues, flags, regs, tiling, ub, locals, breakpoints, cores or faults."""
        if not argument:
            return views.table((f"info {name}", topic.__doc__) for name, topic in info.TOPICS.items())
        return info.TOPICS[chosen(argument, list(info.TOPICS), _OTHER_TOPICS, "topic", "info")](self.debugger.session)

    def do_list(self, argument: str) -> Lines:
        """list [LINE]
        Show the source around the current line, or around another. Again, show what follows."""
        frame = self.debugger.session.scope.frame
        if frame is None or not source_of(frame):
            raise InputError("there is no source to show here")
        first = max(1, (count_in(argument.rpartition(":")[2]) if argument else frame.line) - 5)
        first = first if argument or not self._listed else self._listed
        self._listed, length = first + 10, len(linecache.getlines(frame.file))
        if first > length:
            raise InputError(f"{frame.file} has {length} lines")
        for line in range(first, min(first + 10, length + 1)):
            yield views.source_line(frame, line, "=> " if line == frame.line else "   ")

    def do_bt(self, argument: str) -> Lines:
        """bt
        Show the calls that led here, the innermost first."""
        scope = self.debugger.session.scope
        return views.table(
            (f"{'*' if frame is scope.frame else ' '}#{number}", views.frame_title(frame), source_of(frame).strip())
            for number, frame in enumerate(reversed(scope.stack))
        )

    def do_frame(self, argument: str) -> Lines:
        """frame [N]
        Choose frame #N of `bt` for `print`, `next` and `finish`, and show where execution stands."""
        session = self.debugger.session
        if argument:
            session.select(len(session.scope.stack) - 1 - count_in(argument))
        yield from views.location(session.scope)
        yield from () if self.debugger.ended else instruction(session.scope)

    def do_up(self, argument: str) -> Lines:
        """up [N]
        Choose the caller's frame."""
        self.debugger.session.select(self.debugger.session.scope.depth - count_in(argument))
        return views.location(self.debugger.session.scope)

    def do_down(self, argument: str) -> Lines:
        """down [N]
        Choose the callee's frame."""
        self.debugger.session.select(self.debugger.session.scope.depth + count_in(argument))
        return views.location(self.debugger.session.scope)

    def do_core(self, argument: str) -> Lines:
        """core [N]
        Go to where core N was left; else to its next instruction, or to its end if it has ended."""
        return self._shown(self.debugger.core(count_in(argument))) if argument else info.cores(self.debugger.session)

    def do_thread(self, argument: str) -> Lines:
        """thread [X[,Y[,Z]]] [block N]
        Follow one thread of SIMT functions, which steps and breakpoints then go by. With no SIMT, this is `core`."""
        threads = self.debugger.session.positions.threads
        if not threads.ops:
            return self.do_core(argument)
        if not argument:
            return iter([Text(f"Following {self.debugger.stop.thread or threads.chosen}.")])
        if not (given := re.fullmatch(r"\(?(\d+(?:, *\d+){0,2})?\)? *(?:(?:of )?block (\d+))?", argument)):
            raise InputError("name a thread, as in `thread 5`, `thread 3,1` or `thread 5 block 2`")
        axes = [*map(int, given[1].split(","))] if given[1] else threads.chosen[1:]
        return self._shown(self.debugger.thread(*axes, block=int(given[2]) if given[2] else None))

    def do_help(self, argument: str) -> Lines:
        """help [COMMAND]
        List the commands, or describe one."""
        if argument:
            yield Text(_help(command_named(argument.split()[0])))
            return
        for name in COMMANDS:
            usage, summary, *_ = _help(name).splitlines()
            short = "".join(f" ({word})" for word in _SPELLINGS.get(name, "").split()[:1])
            yield Text.assemble((usage, "bold"), short, f"\n    {summary}")
        yield Text("A command may be cut short, and an empty line repeats a move.")

    def do_quit(self, argument: str) -> None:
        """quit
        Leave the debugger."""
        raise Quit


COMMANDS = [name[3:].replace("_", "-") for name in vars(Commands) if name.startswith("do_")]


def _help(name: str) -> str:
    return str(inspect.getdoc(getattr(Commands, f"do_{name.replace('-', '_')}")))


def command_named(word: str) -> str:
    return chosen(word.replace("_", "-"), COMMANDS, _SHORT, "command", "help")
