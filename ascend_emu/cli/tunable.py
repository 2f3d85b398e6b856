"""The command line's targets as subjects of tuning."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from copy import copy
from pathlib import Path

from ascend_emu.cli import options
from ascend_emu.cli.program import is_program
from ascend_emu.cli.session import session
from ascend_emu.cli.target import OperatorCall
from ascend_emu.cpp.host.flags import SOURCES, parse
from ascend_emu.errors import InputError
from ascend_emu.tune.folders import subject_of
from ascend_emu.tune.sources import Sources
from ascend_emu.tune.space import Choice
from ascend_emu.tune.subjects import FIGURES, Subject

_BLANK = re.compile(r"\{([A-Za-z_]\w*)\}")


@contextmanager
def opened(args: argparse.Namespace) -> Iterator[Subject]:
    if is_program(args.target) or args.target.endswith(".py"):
        yield _Process(args)
        return
    with session(args) as target:
        assert isinstance(target, OperatorCall)
        yield subject_of(target.op, target.arrays(with_reference=bool(target.op.reference)), target.attrs)


class _Process(Subject):
    """A program or a script, which runs whole for each candidate. `{name}` in its arguments stands for a value."""

    def __init__(self, args: argparse.Namespace) -> None:
        if not os.path.isfile(args.target):
            raise InputError(f"{args.target}: no such file")
        self._args, self.name = args, Path(args.target).name
        self._build = (
            parse([args.target, *args.inputs, *args.compiler]) if args.target.lower().endswith(SOURCES) else None
        )
        self.chip = options.chip_of(args, self._build.chip.name if self._build and self._build.chip else "")
        self._blanks = [name for word in (*args.inputs, *args.passed_on) for name in _BLANK.findall(word)]

    def names(self) -> list[str]:
        return [*self._blanks, *FIGURES]

    def sources(self) -> list[Sources]:
        build = self._build
        return [Sources([*(each.path for each in build.sources), *build.forced], build.folders)] if build else []

    def run(self, choice: Choice) -> None:
        if missing := [name for name in self._blanks if name not in choice]:
            raise InputError(f"{{{missing[0]}}} has no value; give it some with --vary")
        args = copy(self._args)
        vars(args).update({name: choice[name] for name in FIGURES if name in choice})
        args.inputs, args.passed_on = ([_filled(x, choice) for x in words] for words in (args.inputs, args.passed_on))
        if self._build and (values := self.in_sources(choice)):
            copies = self.sources()[0].with_values(values)
            args.target, *args.inputs = (
                str(copies.of(each)) if each.lower().endswith(SOURCES) else each for each in (args.target, *args.inputs)
            )
            folders = [f"-I{copies.of(each)}" for each in self._build.folders]
            args.compiler = [*folders, *args.compiler, *(f"-D{name}={x}" for name, x in copies.defines.items())]
        with session(args) as target, _silenced():
            target.run()  # type: ignore[union-attr]


def _filled(word: str, choice: Choice) -> str:
    return _BLANK.sub(lambda found: str(choice[found[1]]), word)


@contextmanager
def _silenced() -> Iterator[None]:
    """What a candidate prints would bury the table. A child process inherits the descriptor."""
    sys.stdout.flush()
    saved = os.dup(1)
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(saved, 1)
            os.close(saved)
