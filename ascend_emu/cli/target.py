"""Turning a command's TARGET and INPUTs into something to run."""

import argparse
import runpy
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascend_emu import pyasc
from ascend_emu.chips import Chip
from ascend_emu.cli.options import build_of, chip_of
from ascend_emu.errors import EmulatorError, InputError
from ascend_emu.testing.inputs.calls import Call
from ascend_emu.testing.inputs.targets import Build, Target, is_folder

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
    target: Target

    @property
    def attrs(self) -> dict[str, Any]:
        return self.call.attrs

    def specs(self) -> list[Any]:
        """The inputs as `Spec`s (or numbers, or None). Only those that host code reads are allocated."""
        return self.call.outline(self.op)

    def arrays(self, *, with_reference: bool = False) -> list[Any]:
        """The inputs, read or filled, unless they and the outputs would not fit in memory."""
        return self.call.arrays(self.op, with_reference=with_reference)


def load(args: argparse.Namespace) -> OperatorCall | Script:
    """What the arguments of `options.add_target` and `options.add_chip` name."""
    chip = chip_of(args)
    if args.compiler and not is_folder(args.target):
        raise InputError(f"{args.compiler[0]} is for C++, and {args.target} is not")
    if (build := build_of(args)) != Build() and not is_folder(args.target):
        raise InputError(f"--library and --reference are for an operator's folder, and {args.target} is none")
    if args.target.endswith(".py"):
        if not Path(args.target).is_file():
            raise InputError(f"{args.target}: no such file")
        return Script(Path(args.target), (*args.inputs, *args.passed_on))
    target = replace(Target.named(args.target, build), chip=chip if args.chip else None)
    op = target.load()
    chip = chip_of(args, (chip if args.chip else op.take_settings({}).chip).name)  # the operator may lack the usual one
    call = Call.parse(op, [*args.inputs, *args.passed_on], args.seed)
    if op.domain:
        from ascend_emu.testing.generation.probe import Probe  # which is slow to import

        call = Probe(op, chip, args.seed).completed(call)
    return OperatorCall(op.on(chip), call, chip, target)
