"""C++ programs as targets: source files, which are built first, or an executable that `cc` has made."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from ascend_emu.chips import Chip, chip
from ascend_emu.cli.options import chip_of
from ascend_emu.cli.progress import build_progress
from ascend_emu.cpp.host.flags import SOURCES, parse
from ascend_emu.errors import InputError


@dataclass(frozen=True)
class Program:
    path: Path
    executable: Path
    argv: tuple[str, ...]
    choose_chip: Callable[[str], Chip]
    noun = "program"

    def run(self) -> None:
        from ascend_emu.cpp.host import process

        process.run(self.executable, self.argv, self.choose_chip)

    def launched_nothing(self) -> InputError:
        return InputError(f"{self.path} launched no kernel")


def is_program(target: str) -> bool:
    if target.lower().endswith(SOURCES):
        return True
    if target.endswith(".py") or not os.path.isfile(target):
        return False
    from ascend_emu.testing.inputs.targets import installed

    return target not in installed()


@contextmanager
def opened(args: argparse.Namespace) -> Iterator[Program]:
    path = Path(args.target)
    if args.library or getattr(args, "reference", None):
        raise InputError(f"--library and --reference are for an operator's folder, and {path} is a program")

    def choose_chip(built_for: str) -> Chip:
        chosen = chip_of(args, built_for)
        if built_for and chosen.arch != chip(built_for).arch:
            raise InputError(f"{path} was built for dav-{chip(built_for).arch}, and {chosen} is a dav-{chosen.arch}")
        return chosen

    if path.suffix.lower() in SOURCES:
        with tempfile.TemporaryDirectory() as scratch:
            executable = Path(scratch, path.stem)
            _build(args, executable)
            yield Program(path, executable, (str(path.with_suffix("")), *args.passed_on), choose_chip)
    elif args.compiler:
        raise InputError(f"{args.compiler[0]} is for source files, and {path} is built already")
    elif not os.access(path, os.X_OK):
        raise InputError(f"{path} is not an executable, a script, or a source file ({', '.join(SOURCES)})")
    else:
        yield Program(path, path, (args.target, *args.inputs, *args.passed_on), choose_chip)


def _build(args: argparse.Namespace, executable: Path) -> None:
    from ascend_emu.cpp.host.build import build
    from ascend_emu.cpp.host.home import home
    from ascend_emu.cpp.prepare import prepare

    if strays := [each for each in args.inputs if not each.lower().endswith((*SOURCES, ".o", ".a", ".so"))]:
        raise InputError(f"{strays[0]} is not a source file or a library; the program's own arguments go after --")
    options = parse([args.target, *args.inputs, *args.compiler, *(["--chip", args.chip] if args.chip else [])])
    options.output, options.relocatable = executable, len(options.sources) > 1
    with build_progress():
        home()  # not in a thread, since making it imports much
    # Compiling, preparing the kernels and importing the emulator take about a second each, so they overlap.
    with ThreadPoolExecutor() as pool, _switching_often():
        building = pool.submit(build, options, lambda ir: pool.submit(prepare, ir))
        import_module("ascend_emu.cpp.host.device")
        building.result()


@contextmanager
def _switching_often() -> Iterator[None]:
    """A thread that drains a pipe would otherwise wait 5 ms for its turn after every read."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
