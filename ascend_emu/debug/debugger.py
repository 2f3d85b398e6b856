"""What `ascend_emu.debug` returns: the engine, with the prompt's commands over it."""

from functools import cached_property

from ascend_emu.debug.answers import Report
from ascend_emu.debug.engine import Engine
from ascend_emu.debug.prompt.commands import Commands
from ascend_emu.debug.prompt.shell import Shell


class Debugger(Engine):
    """Steps through one launch, forwards and backwards, on copies of its arrays.

    Each move returns the new `stop`. `debugger["t[0:8]"]` evaluates an expression; tensors come as NumPy arrays.
    """

    def execute(self, command: str) -> Report:
        """Runs any command of the prompt, and returns what it shows. A bad one raises InputError."""
        return self._commands.run(command)

    def interact(self) -> None:
        """Reads commands until `quit` or the end of input."""
        Shell(self._commands).converse()

    @cached_property
    def _commands(self) -> Commands:
        return Commands(self)
