"""Turning a command's TARGET and INPUTs into something to run."""

import argparse
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascend_emu import pyasc
from ascend_emu.chips import Chip
from ascend_emu.cli.options import chip_of
from ascend_emu.errors import EmulatorError, InputError
from ascend_emu.testing.inputs.calls import Call
from ascend_emu.testing.inputs.targets import Target

if TYPE_CHECKING:
    from ascend_emu.timing.operator import Operator


@dataclass(frozen=True)
class Script:
    path: Path
    argv: tuple[str, ...]
    noun = "script"

    def run(self) -> None:
        """Run it as `python script.py` would."""
        saved = sys.argv, sys.path[:]
        sys.argv = [str(self.path), *self.argv]
        sys.path.insert(0, str(self.path.resolve().parent))
        try:
            with pyasc.installed():
                runpy.run_path(str(self.path), run_name="__main__")
        except SystemExit as leaving:
            if leaving.code:
                raise EmulatorError(f"{self.path} exited with {leaving.code!r}") from None
        finally:
            sys.argv, sys.path[:] = saved

    def launched_nothing(self) -> InputError:
        return InputError(f"{self.path} launched no kernel; if you meant an operator in it, write {self.path}:NAME")


@dataclass(frozen=True)
class OperatorCall:
    op: "Operator"
    call: Call
    chip: Chip

    @property
    def attrs(self) -> dict[str, Any]:
        return self.call.attrs

    def specs(self) -> list[Any]:
        """The inputs as `Spec`s (or numbers, or None). Nothing is allocated."""
        return self.call.specs()

    def arrays(self, *, with_reference: bool = False) -> list[Any]:
        """The inputs, read or filled, unless they and the outputs would not fit in memory."""
        return self.call.arrays(self.op, with_reference=with_reference)


def load(args: argparse.Namespace) -> OperatorCall | Script:
    """What the arguments of `options.add_target` and `options.add_chip` name."""
    chip = chip_of(args)
    if args.compiler:
        raise InputError(f"{args.compiler[0]} is for C++, and {args.target} is not")
    if args.target.endswith(".py"):
        if not Path(args.target).is_file():
            raise InputError(f"{args.target}: no such file")
        return Script(Path(args.target), (*args.inputs, *args.passed_on))
    op = Target.named(args.target).load()
    return OperatorCall(op, Call.parse(op, [*args.inputs, *args.passed_on], args.seed), chip)
