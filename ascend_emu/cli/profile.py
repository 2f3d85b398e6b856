"""Estimate how long a program's launches or an operator take on the device, and why.

examples:
  ascend-emu profile add.asc --chip Ascend910B1
  ascend-emu profile silu float16:4096x1024
  ascend-emu profile lerp float32:4096x1024 float32:1024 0.5 --chip Ascend910B1 -o report
  ascend-emu profile my_kernel.py --launch repeated
"""

import argparse
import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from ascend_emu.cli import options, settings
from ascend_emu.cli.output import print_json
from ascend_emu.cli.session import session
from ascend_emu.errors import InputError, KernelFault, NeedsData

if TYPE_CHECKING:
    from ascend_emu.cli.program import Program
    from ascend_emu.cli.target import OperatorCall, Script
    from ascend_emu.runtime.launch import Launch
    from ascend_emu.timing.estimate import Estimate


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="DIR", help="write the profiler's CSV files, trace.json and profile.html")
    options.add_launch_mode(parser)
    options.add_chip(parser)
    add("--clock-mhz", type=float, metavar="F", help="override the clock")
    add("--l2-mib", type=float, metavar="N", help="override the size of L2")
    settings.add_settings(parser)
    options.add_json(parser)


def execute(args: argparse.Namespace) -> int:
    if args.output and args.output.exists() and not args.output.is_dir():
        raise InputError(f"-o takes a folder, and {args.output} is a file")
    with session(args) as target:
        from ascend_emu.cli.target import OperatorCall

        estimates = [_of_operator(target, args)] if isinstance(target, OperatorCall) else _of_launches(target, args)
    reports, ok = [], args.check == "warn" or not any(each.faults for each in estimates)
    for number, estimate in enumerate(estimates):
        written = estimate.save(args.output / (str(number) if len(estimates) > 1 else "")) if args.output else []
        if args.json:
            reports.append({**estimate.to_dict(), "written": written})
        else:
            print("\n" * bool(number) + str(estimate))
            if written:
                print(f"wrote    {written[0].parent}: {', '.join(path.name for path in written)}")
    if args.json:
        print_json({"ok": ok, **(reports[0] if isinstance(target, OperatorCall) else {"launches": reports})})
    return 0 if ok else 1


def _of_operator(target: "OperatorCall", args: argparse.Namespace) -> "Estimate":
    """The inputs are read or filled only if the kernel looks at them."""
    from ascend_emu.cli.progress import launch_progress

    with launch_progress():
        try:
            return target.op.estimate(*target.specs(), launch=args.launch, **target.attrs)
        except NeedsData:
            return target.op.estimate(*target.arrays(), launch=args.launch, **target.attrs)


def _of_launches(target: "Script | Program", args: argparse.Namespace) -> list["Estimate"]:
    """Each launch also runs, since the program may use its results."""
    from ascend_emu.cli.progress import launch_progress
    from ascend_emu.runtime.launch import intercept
    from ascend_emu.timing.estimate import estimate_launch

    estimates = []

    def profile(launch: "Launch") -> None:
        with launch_progress():
            with redirect_stdout(io.StringIO()):  # the run prints the same
                estimates.append(found := estimate_launch(launch, args.launch, is_sound=launch.settings.check is True))
            try:
                launch.run()
            except KernelFault as error:  # a test may carry on
                found.faults = [*error.faults]
                raise

    with intercept(profile, whole_process=True):
        target.run()
    if not estimates:
        raise target.launched_nothing()
    return estimates
