"""Search tile sizes, buffer counts, core counts and C++ macros, by checked estimates.

examples:
  ascend-emu tune add.asc --vary TILE=1024..16384x2 --vary BUFFERS=1,2 -o tuning.png
  ascend-emu tune ops.py:clip float32:4096x1024 --vary tile=2048..8192+1024 --vary cores=8,16,48
  ascend-emu tune script.py --vary tile=1024,4096 -- --tile {tile}
  ascend-emu tune silu float16:4096x1024
"""

import argparse
from pathlib import Path

from ascend_emu.cli import options, settings
from ascend_emu.cli.output import print_json


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    add = parser.add_argument
    values = "a parameter and its values: 1,2,4 or 1..4 or 8..48+8 or 512..8192x2; repeatable"
    add("--vary", action="append", default=[], metavar="NAME=VALUES", help=values)
    add("--budget", type=options.at_least(1), metavar="N", help="try at most this many candidates (default 500)")
    add("-o", "--output", type=Path, metavar="FILE", help="draw a plot, as .png, .svg or .pdf")
    options.add_launch_mode(parser)
    options.add_chip(parser)
    settings.add_settings(parser)
    options.add_json(parser)


def execute(args: argparse.Namespace) -> int:
    from ascend_emu.cli.progress import progress_bar
    from ascend_emu.cli.tunable import opened
    from ascend_emu.saving import check_outputs
    from ascend_emu.tune import space
    from ascend_emu.tune.results import check_plot
    from ascend_emu.tune.search import search

    vary = space.parse(args.vary)
    if args.output:
        check_plot(args.output)
        check_outputs({"-o": args.output})
    with opened(args) as subject, progress_bar() as progress:
        found = search(subject, vary, args.budget, args.launch, progress)
    if args.output:
        found.plot(args.output)
    if args.json:
        print_json(found.to_dict())
    else:
        print(found, *[f"wrote {args.output}"] * bool(args.output), sep="\n")
    return int(found.best is None)
