"""The prompt: gdb's commands, with history, completion and help."""

import cmd
import inspect
import linecache
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import platformdirs
from rich.console import Console
from rich.text import Text

from ascend_emu.core.machine import GM, REGISTERS
from ascend_emu.debug import info, views
from ascend_emu.debug.copies import leaves
from ascend_emu.debug.debugger import Debugger, Report, Stop
from ascend_emu.debug.decoding import instruction
from ascend_emu.debug.elements import Elements
from ascend_emu.debug.scope import hint, source_of
from ascend_emu.debug.views import Lines
from ascend_emu.dtypes import DType, as_dtype
from ascend_emu.errors import InputError
from ascend_emu.isa.instruction import INSTRUCTIONS

_SHORT = {
    "s": "step",
    "si": "step",
    "stepi": "step",
    "n": "next",
    "c": "continue",
    "r": "run",
    "b": "break",
    "rs": "back",
    "reverse-step": "back",
    "rc": "reverse-continue",
    "d": "delete",
    "p": "print",
    "l": "list",
    "i": "info",
    "f": "frame",
    "where": "bt",
    "backtrace": "bt",
    "thread": "core",
    "h": "help",
    "?": "help",
    "q": "quit",
    "exit": "quit",
}
_OTHER_TOPICS = {
    "registers": "regs",
    "r": "regs",
    "b": "breakpoints",
    "watchpoints": "breakpoints",
    "threads": "cores",
    "args": "tiling",
}
_REPEATED = ("step", "next", "back", "continue", "reverse-continue", "finish", "list", "up", "down")
_SIZES = {"b": 8, "h": 16, "w": 32, "g": 64}
_MOST_BYTES = 1 << 16  # that `x` shows


class Quit(Exception):
    """The user has left, or the input has ended."""


class Resume(Exception):
    """The user has let a script go on past a launch that has ended."""


class Shell(cmd.Cmd):
    """Each `do_` method gives the lines to show. Its docstring is its usage, then its help."""

    prompt = "(ae) "

    def __init__(self, debugger: Debugger, commands: Iterable[str] = ()) -> None:
        super().__init__()
        self.debugger, self.pending = debugger, list(commands)
        self.resumable = False
        self._last, self._listed = "", 0
        self._displays: list[str] = []

    def run(self, line: str) -> Report:
        word, argument = _split(line)
        if not word:
            return Report.of([])
        name = _command(word)
        self._last, self._listed = (
            name + " " + argument * (name != "list") if name in _REPEATED else "",
            self._listed * (name == "list"),
        )
        self.debugger.session.timeline.seek(self.debugger.session.position)
        return Report.of(getattr(self, f"do_{name.replace('-', '_')}")(argument) or ())

    def follow(self, debugger: Debugger) -> "Shell":
        """Moves on to a script's next launch, with the breakpoints that mean something there."""
        debugger.session.inherit(self.debugger.session)
        self.debugger = debugger
        return self

    def converse(self, greet: bool = True) -> bool:
        """Returns whether a script should go on to its next launch."""
        console = Console(soft_wrap=True, highlight=False, force_jupyter=False)
        if greet:
            console.print(self.debugger.stop.report.styled)
        with self._line_editing():
            while True:
                try:
                    if report := self.run(self._read()):
                        console.print(report.styled)
                except (Quit, Resume) as leaving:
                    return isinstance(leaving, Resume)
                except InputError as error:
                    console.print(Text(str(error), "red"))
                except BrokenPipeError:
                    raise
                except Exception:  # a bug of the debugger's must not cost the session
                    traceback.print_exc()
                except KeyboardInterrupt:
                    console.print("\nInterrupted. `quit` leaves the debugger.")

    def _read(self) -> str:
        if self.pending:
            print(self.prompt + self.pending[0])
            return self.pending.pop(0)
        try:
            line = input(self.prompt)
        except (EOFError, OSError):
            print()
            raise Quit from None
        if not sys.stdin.isatty():
            print(line)
            return line
        return line if line.strip() else self._last

    @contextmanager
    def _line_editing(self) -> Iterator[None]:
        if not sys.stdin.isatty() or sys.platform == "win32":
            yield
            return
        import readline

        history, before = (
            platformdirs.user_state_path("ascend-emu") / "debug_history",
            (readline.get_completer(), readline.get_completer_delims()),
        )
        readline.set_completer(self.complete)
        readline.set_completer_delims(" \t()[],=+*/<>")
        readline.parse_and_bind("bind ^I rl_complete" if "libedit" in str(readline.__doc__) else "tab: complete")
        readline.set_history_length(1000)
        with suppress(OSError):
            readline.clear_history()
            readline.read_history_file(history)
        try:
            yield
        finally:
            readline.set_completer(before[0])
            readline.set_completer_delims(before[1])
            with suppress(OSError):
                history.parent.mkdir(parents=True, exist_ok=True)
                readline.write_history_file(history)

    def completenames(self, text: str, *ignored: Any) -> list[str]:
        return [f"{name} " for name in COMMANDS if name.startswith(text)]

    def completedefault(self, *arguments: Any) -> list[str]:
        text, line = arguments[:2]
        scope, name = self.debugger.session.scope, ""
        with suppress(InputError):
            name = _command(_split(line)[0])
        words = [*scope, *(path for each in scope.variables.items() for path, _ in leaves(*each) if "[" not in path)]
        if name == "break" and " if " not in line:
            words = [*(each for each in INSTRUCTIONS if " " not in each), "nan", "core", "if"]
            words += [
                word for frame in scope.scene for word in (frame.code.co_name, str(frame).rpartition(":")[0] + ":")
            ]
        choices: Iterable[str] = {"info": info.TOPICS, "help": COMMANDS}.get(name, words)
        return sorted({each for each in choices if each.startswith(text)})

    complete_help = completedefault

    def _shown(self, stop: Stop) -> Lines:
        yield stop.report.styled
        if self.resumable and self.debugger.ended:
            yield Text("`continue` lets the script go on.", "dim")
        for expression in self._displays:
            with suppress(InputError):
                yield from self.do_print(expression)

    def do_step(self, argument: str) -> Lines:
        """step [N]
        Run N instructions, also inside a vector function and its iterations."""
        return self._shown(self.debugger.step(_count(argument)))

    def do_next(self, argument: str) -> Lines:
        """next [N]
        Run N lines of the chosen frame, with all that they call."""
        return self._shown(self.debugger.next(_count(argument)))

    def do_finish(self, argument: str) -> Lines:
        """finish
        Run until the chosen frame returns."""
        return self._shown(self.debugger.finish())

    def do_continue(self, argument: str) -> Lines:
        """continue [N]
        Run to the Nth next breakpoint, watchpoint or fault, or to the end.
        At the end of a script's launch, let the script go on to its next one."""
        if self.debugger.ended and self.resumable:
            raise Resume
        stop = self.debugger.cont(_count(argument))
        return self._shown(stop)

    def do_back(self, argument: str) -> Lines:
        """back [N]
        Undo N instructions: UB, masks, registers and GM are as they were."""
        return self._shown(self.debugger.back(_count(argument)))

    def do_reverse_continue(self, argument: str) -> Lines:
        """reverse-continue
        Run backwards to the previous breakpoint, watchpoint or fault, or to the start."""
        return self._shown(self.debugger.reverse_continue())

    def do_run(self, argument: str) -> Lines:
        """run
        Start again, and run as `continue` does."""
        self.debugger.restart()
        return self._shown(self.debugger.cont())

    def do_break(self, argument: str) -> Lines:
        """break WHERE [core N] [if CONDITION]
        Stop before an instruction (Exp), a line (file.py:12, or 12) or a function.
        `break nan` stops where a NaN or inf arises from finite values.
        The condition is Python, over the kernel's variables: break Exp if i == 3 and x[0] < 0"""
        where, condition, core = _qualified(argument)
        where = where or str(self.debugger.stop.line)
        yield Text(str(self.debugger.break_at(where, condition, core=core)))

    def do_watch(self, argument: str) -> Lines:
        """watch ELEMENTS [core N] [if CONDITION]
        Stop when an element changes: watch t[5], or watch y[0:64].
        UB is watched on the current core, and a register until its vector function returns."""
        elements, condition, core = _qualified(_needed(argument, "watch t[5]"))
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
        return [session.point(number) for number in sorted({*map(_count, argument.split())})] or list(session.points)

    def do_print(self, argument: str) -> Lines:
        """print[/x|/t] EXPRESSION
        Show a tensor, a register, a scalar or any Python expression; /x in hex, /t in binary.
        t[5] and t[8:16] count flat elements, y[3, 4] uses an array's shape, and t.view(int32) changes the type."""
        style, expression = _format(argument)
        if style not in ("", "d", "f", "x", "t"):
            raise InputError(f"print has no format /{style}; choose /d, /x or /t")
        shown = self.debugger.session.scope.evaluate(_needed(expression, "print t[0:8]"))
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
        letters, expression = _format(argument)
        count, dtype, style = _raw_format(letters)
        scope = self.debugger.session.scope
        given = scope.evaluate(_needed(expression, "x/16xw 0x100"))
        if not isinstance(given, Elements):
            if not isinstance(given, int) or not 0 <= given < len(scope.ub()):
                raise InputError(f"an address is a tensor, or a byte of UB from 0 to {len(scope.ub()) - 1}")
            given = scope.ub()[given]
        place = given.origin + given.span()[0]
        end = given.origin + given.whole_bytes if place >= REGISTERS else len(scope.ub())
        memory = scope.timeline.bytes_at(place, min(count * dtype.itemsize, end - place, _MOST_BYTES))[0]
        return views.raw(memory, place % GM, dtype, style)

    def do_why(self, argument: str) -> Lines:
        """why[/a] ELEMENT
        Show the instructions that produced an element, back to the inputs: why y[1234].
        Of a reduction's many sources a few are followed; /a follows all. `goto N` goes to line #N of the answer."""
        style, element = _format(argument)
        yield self.debugger.why(_needed(element, "why y[1234]"), everything=style == "a").report.styled

    def do_goto(self, argument: str) -> Lines:
        """goto N
        Go to the instruction numbered #N by the last `why`."""
        number = _count(_needed(argument, "goto 2").removeprefix("#"))
        if not 1 <= number <= len(self.debugger.chain):
            raise InputError(f"the last `why` has no #{number}")
        return self._shown(self.debugger.goto(self.debugger.chain[number - 1]))

    def do_info(self, argument: str) -> Lines:
        """info TOPIC
        Show the mask, queues, flags, regs, tiling, ub, locals, breakpoints, cores or faults."""
        if not argument:
            return views.table((f"info {name}", topic.__doc__) for name, topic in info.TOPICS.items())
        return info.TOPICS[_chosen(argument, list(info.TOPICS), _OTHER_TOPICS, "topic", "info")](self.debugger.session)

    def do_list(self, argument: str) -> Lines:
        """list [LINE]
        Show the source around the current line, or around another. Again, show what follows."""
        frame = self.debugger.session.scope.frame
        if frame is None or not source_of(frame):
            raise InputError("there is no source to show here")
        first = max(1, (_count(argument.rpartition(":")[2]) if argument else frame.line) - 5)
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
            for number, frame in enumerate(reversed(scope.scene))
        )

    def do_frame(self, argument: str) -> Lines:
        """frame [N]
        Choose frame #N of `bt` for `print`, `next` and `finish`, and show where execution stands."""
        session = self.debugger.session
        if argument:
            session.select(len(session.scope.scene) - 1 - _count(argument))
        yield from views.location(session.scope)
        yield from () if self.debugger.ended else instruction(session.scope)

    def do_up(self, argument: str) -> Lines:
        """up [N]
        Choose the caller's frame."""
        self.debugger.session.select(self.debugger.session.scope.depth - _count(argument))
        return views.location(self.debugger.session.scope)

    def do_down(self, argument: str) -> Lines:
        """down [N]
        Choose the callee's frame."""
        self.debugger.session.select(self.debugger.session.scope.depth + _count(argument))
        return views.location(self.debugger.session.scope)

    def do_core(self, argument: str) -> Lines:
        """core [N]
        Go to where core N was left; else to its next instruction, or to its end if it has ended."""
        return self._shown(self.debugger.core(_count(argument))) if argument else info.cores(self.debugger.session)

    def do_help(self, arg: str) -> Lines:  # type: ignore[override]
        """help [COMMAND]
        List the commands, or describe one."""
        if arg:
            yield Text(_help(_command(arg.split()[0])))
            return
        short = {
            name: min((word for word in _SHORT if _SHORT[word] == name and word != "?"), key=len, default="")
            for name in COMMANDS
        }
        yield from views.table(
            (Text(usage, "bold"), short[name], summary)
            for name in COMMANDS
            for usage, summary, *_ in [_help(name).splitlines()]
        )
        yield Text("A command may be cut short, and an empty line repeats a move.")

    def do_quit(self, argument: str) -> None:
        """quit
        Leave the debugger."""
        raise Quit


COMMANDS = [name[3:].replace("_", "-") for name in vars(Shell) if name.startswith("do_")]


def _help(name: str) -> str:
    return str(inspect.getdoc(getattr(Shell, f"do_{name.replace('-', '_')}")))


def _split(line: str) -> tuple[str, str]:
    match = re.fullmatch(r"\s*(?:#.*|([\w-]+|\S)\s*(.*?))?\s*", line, re.DOTALL)
    return (match[1] or "", match[2] or "") if match else ("", "")


def _command(word: str) -> str:
    return _chosen(word.replace("_", "-"), COMMANDS, _SHORT, "command", "help")


def _chosen(word: str, names: list[str], others: dict[str, str], kind: str, lister: str) -> str:
    word = others.get(word.lower(), word.lower())
    fitting = [word] if word in names else [name for name in names if name.startswith(word)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise InputError(f"{word!r} could be {' or '.join(fitting)}")
    raise InputError(f"there is no {kind} {word!r}{hint(word, names) or f'; `{lister}` lists them'}")


def _count(argument: str) -> int:
    if not re.fullmatch(r"[0-9]{0,18}", argument):
        raise InputError(f"{argument!r} is not a whole number from 0 up")
    return int(argument or 1)


def _needed(argument: str, example: str) -> str:
    if not argument:
        raise InputError(f"this command needs an argument, as in `{example}`")
    return argument


def _format(argument: str) -> tuple[str, str]:
    match = re.fullmatch(r"/(\w*)\s*(.*)", argument, re.DOTALL)
    return (match[1], match[2]) if match else ("", argument)


def _qualified(argument: str) -> tuple[str, str | None, int | None]:
    """Takes `core N` and `if CONDITION`, in either order, off the end."""
    core = re.search(r"(?:^|\s)(?:on\s+)?(?:core|thread)\s+(-?[0-9]{1,18})(?=\s+if\s|$)", argument)
    rest = argument[: core.start()] + argument[core.end() :] if core else argument
    what, *condition = re.split(r"(?:^|\s)if(?:\s+|$)", rest, maxsplit=1)
    return what.strip(), condition[0] if condition else None, int(core[1]) if core else None


def _raw_format(letters: str) -> tuple[int, DType, str]:
    digits = letters[: len(letters) - len(letters.lstrip("0123456789"))]
    count, letters = _count(digits or "16"), letters[len(digits) :]
    if not re.fullmatch(r"[xduftbhwg]{0,2}", letters):
        return count, as_dtype(letters), ""
    style = next((each for each in letters if each not in _SIZES), "x")
    bits = next((_SIZES[each] for each in letters if each in _SIZES), 32)
    return count, as_dtype({"d": "int", "f": "float"}.get(style, "uint") + str(bits)), style
