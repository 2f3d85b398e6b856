"""The options that say how launches are checked."""

import argparse
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from ascend_emu.chips import Chip
from ascend_emu.cli import options


def add_settings(parser: argparse.ArgumentParser) -> None:
    options.add_check(parser)
    add = parser.add_argument
    add(
        "--auto-sync",
        choices=("on", "off"),
        help="assume the ordering that the vendor's compiler inserts (default: as the operator says, or on)",
    )
    add("--deterministic", action="store_true", help="a result that depends on an unpromised order is a race")
    add("--waivers", action="append", default=[], type=Path, metavar="FILE", help="faults that are accepted, in TOML")


def applied(args: argparse.Namespace, chip: Chip) -> AbstractContextManager[None]:
    """While it lasts, every launch of the process has these options for its defaults."""
    from ascend_emu.runtime.settings import SETTINGS, current_settings

    chosen = current_settings(
        chip=chip,
        check=options.check_of(args),
        threads=getattr(args, "threads", None),
        auto_sync=args.auto_sync and args.auto_sync == "on",
        deterministic=args.deterministic or None,
        waivers=args.waivers,
    )
    return SETTINGS.holding(replace(chosen, is_chip_named=bool(args.chip)), whole_process=True)
