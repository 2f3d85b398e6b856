"""Arguments that several commands share."""

import argparse
from collections.abc import Callable
from typing import Literal

from ascend_emu.chips import CHIPS, DEFAULT_CHIP, Chip, chip

CHECKS: dict[str, bool | Literal["warn"]] = {"on": True, "warn": "warn", "off": False}

_INPUTS_HELP = """\
inputs:
  float16:64x1024         filled from --seed (`float16:` has rank 0)
  float16:64x1024:FILL    FILL is a constant, LOW..HIGH, `wide` or `special`
  2.5                     a number
  x.npy                   also x.safetensors[:NAME] and x.pt[:NAME]
  x.bin:float16:64x1024   raw bytes, with their dtype and shape
  none                    an optional input that is left out
  eps=1e-5                an attribute, or an input by name
"""


def add_target(parser: argparse.ArgumentParser, *, scripts: bool = True) -> None:
    """What to run, and on what. `cli.target.load` reads these, and those of `add_chip`."""
    what = "an installed operator, or file.py:name" + (", or script.py" if scripts else "")
    given = "the operator's inputs and attributes" + ("; a script's own arguments go after --" if scripts else "")
    parser.add_argument("target", metavar="TARGET", help=what)
    parser.add_argument("inputs", metavar="INPUT", nargs="*", default=[], help=given)
    add_seed(parser)
    parser.epilog = _INPUTS_HELP


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=at_least(0), default=0, metavar="N", help="of generated inputs (default 0)")


def add_chip(parser: argparse.ArgumentParser) -> None:
    known = ", ".join(each.name for each in CHIPS)
    parser.add_argument("--chip", metavar="NAME", help=f"{known} (default {DEFAULT_CHIP})")
    parser.add_argument("--cores", type=int, metavar="N", help="override the chip's number of vector cores")
    parser.add_argument("--ub-bytes", type=int, metavar="N", help="override the size of UB")


def chip_of(args: argparse.Namespace) -> Chip:
    return chip(args.chip or DEFAULT_CHIP, cores=args.cores, ub_bytes=args.ub_bytes)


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
