"""The prompt, with history and completion."""

import cmd
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import platformdirs
from rich.console import Console
from rich.text import Text

from ascend_emu.debug import info
from ascend_emu.debug.copies import leaves
from ascend_emu.debug.prompt.commands import COMMANDS, Commands, Quit, Resume, command_named
from ascend_emu.debug.prompt.syntax import split_command
from ascend_emu.errors import InputError
from ascend_emu.isa.instruction import INSTRUCTIONS


class Shell(cmd.Cmd):
    prompt = "(ae) "

    def __init__(self, commands: Commands, pending: Iterable[str] = ()) -> None:
        """`pending` lines are run before any is read."""
        super().__init__()
        self.commands, self.pending = commands, list(pending)

    def converse(self, greet: bool = True) -> bool:
        """Returns whether a script should go on to its next launch."""
        console = Console(soft_wrap=True, highlight=False, force_jupyter=False)
        if greet:
            console.print(self.commands.debugger.stop.report.styled)
        with self._line_editing():
            while True:
                try:
                    if report := self.commands.run(self._read()):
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
            if sys.stdin.closed:  # by the script
                raise EOFError
            line = input(self.prompt)
        except (EOFError, OSError):
            print()
            raise Quit from None
        if not sys.stdin.isatty():
            print(line)
            return line
        return line if line.strip() else self.commands.again

    @contextmanager
    def _line_editing(self) -> Iterator[None]:
        if sys.stdin.closed or not sys.stdin.isatty() or sys.platform == "win32":
            yield
            return
        import readline

        history, before = (
            platformdirs.user_state_path("ascend-emu") / "debug_history",
            (readline.get_completer(), readline.get_completer_delims()),
        )
        readline.set_completer(self.complete)  # type: ignore[arg-type]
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
        scope, name = self.commands.debugger.session.scope, ""
        with suppress(InputError):
            name = command_named(split_command(line)[0])
        words = [*scope, *(path for each in scope.variables.items() for path, _ in leaves(*each) if "[" not in path)]
        if name == "break" and " if " not in line:
            words = [*(each for each in INSTRUCTIONS if " " not in each), "nan", "core", "if"]
            words += [word for frame in scope.stack for word in (frame.name, str(frame).rpartition(":")[0] + ":")]
        choices: Iterable[str] = {"info": info.TOPICS, "help": COMMANDS}.get(name, words)
        return sorted({each for each in choices if each.startswith(text)})

    complete_help = completedefault
