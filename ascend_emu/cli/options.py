"""Arguments that several commands share."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Literal

from ascend_emu.chips import CHIPS, DEFAULT_CHIP, Chip, chip
from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.targets import Build

CHECKS: dict[str, bool | Literal["warn"]] = {"on": True, "warn": "warn", "off": False}

_COMPILER_OPTIONS = (
    ("-I", "DIR", "a folder of C++ headers"),
    ("-D", "NAME[=VALUE]", "define a C++ macro"),
    ("-L", "DIR", "a folder of libraries"),
    ("-l", "NAME", "link a library, such as gtest"),
    ("--npu-arch", "dav-N", "build for this architecture, in place of --chip"),
)
_INPUTS_HELP = """\
inputs:
  float16:64x1024         filled from --seed (`float16:` has rank 0)
  float16:64x1024:FILL    a constant, LOW..HIGH, normal(0,1), uniform(-1,1), values(1,2,3), `wide` or `special`
  2.5                     a number
  x.npy                   also x.safetensors[:NAME] and x.pt[:NAME]
  x.bin:float16:64x1024   raw bytes, with their dtype and shape
  none                    an optional input that is left out
  eps=1e-5                an attribute, or an input by name
"""


def add_target(parser: argparse.ArgumentParser, *, programs: bool = True) -> None:
    """What to run, and on what. `cli.session` reads these, and those of `add_chip`."""
    what, given = "an operator's folder, an installed operator, or file.py:name", "the operator's inputs and attributes"
    if programs:
        what = f"C++ source, an executable from `cc`, script.py, {what}"
        given = f"more C++ files, or {given}; a program's own arguments go after --"
    parser.add_argument("target", metavar="TARGET", help=what)
    parser.add_argument("inputs", metavar="INPUT", nargs="*", default=[], help=given)
    add_build(parser, programs=programs)
    add_seed(parser)
    parser.epilog = _INPUTS_HELP


def add_build(parser: argparse._ActionsContainer, *, programs: bool = False) -> None:
    """For C++. `build_of` reads those of an operator's folder."""
    add = parser.add_argument
    for flag, metavar, purpose in _COMPILER_OPTIONS if programs else _COMPILER_OPTIONS[:2]:
        spelled = partial(str.__add__, f"{flag}=" if flag.startswith("--") else flag)
        add(flag, action="append", dest="compiler", type=spelled, metavar=metavar, help=purpose)
    add("--library", action="append", default=[], metavar="DIR", help="a folder of host sources that an operator uses")
    parser.set_defaults(compiler=[])


def add_reference(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--reference", metavar="FILE.py:NAME", help="judges an operator's folder, in place of its golden"
    )


def build_of(args: argparse.Namespace) -> Build:
    if others := [each for each in args.compiler if each[:2] not in ("-I", "-D")]:
        raise InputError(f"{others[0]} is for C++ programs, and not for operators")
    includes, defines = (tuple(each[2:] for each in args.compiler if each[:2] == flag) for flag in ("-I", "-D"))
    return Build(includes, tuple(args.library), defines, getattr(args, "reference", None))


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=at_least(0), default=0, metavar="N", help="of generated inputs (default 0)")


def add_chip(parser: argparse.ArgumentParser) -> None:
    known = ", ".join(each.name for each in CHIPS)
    parser.add_argument("--chip", metavar="NAME", help=f"{known} (default {DEFAULT_CHIP})")
    parser.add_argument("--cores", type=int, metavar="N", help="override the chip's number of vector cores")
    parser.add_argument("--ub-bytes", type=int, metavar="N", help="override the size of UB")


def chip_of(args: argparse.Namespace, default: str = "") -> Chip:
    figures = {name: getattr(args, name, None) for name in ("cores", "ub_bytes", "clock_mhz", "l2_mib")}
    return chip(args.chip or default or DEFAULT_CHIP, **figures)


def add_launch_mode(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--launch",
        choices=("op_profiler", "repeated", "first"),
        default="op_profiler",
        help="L2 is cold (the default), L2 is warm, or it is a process's first launch",
    )


def add_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", choices=CHECKS, default="on", help="`warn` reports faults and carries on")


def check_of(args: argparse.Namespace) -> bool | Literal["warn"]:
    return CHECKS[args.check]


def add_tolerance(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tolerance",
        choices=("default", "exact", "mixed", "relative", "close"),
        help="judge by this, not by the operator's or the row's own bound; the last three are the vendor's criteria",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return integer
