"""Step through a program's launches or an operator, forwards and backwards.

examples:
  ascend-emu debug add.asc -ex 'break Add' -ex continue
  ascend-emu debug lerp float16:300x70 float16:70 float16:1
  ascend-emu debug my_kernel.py -ex 'break nan' -ex continue
  ascend-emu debug silu float32:5000 -ex continue -ex 'why y[1234]' --batch
"""

import argparse
import traceback
from typing import TYPE_CHECKING

from ascend_emu.cli import options, settings
from ascend_emu.cli.session import session

if TYPE_CHECKING:
    from ascend_emu.cli.program import Program
    from ascend_emu.cli.target import Script
    from ascend_emu.debug.debugger import Debugger
    from ascend_emu.runtime.launch import Launch


class _Leave(BaseException):
    """Ends a script. Not an Exception, so that the script's own handlers cannot swallow it."""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    add = parser.add_argument
    add("-ex", action="append", default=[], dest="commands", metavar="CMD", help="run a command first; repeatable")
    add("--batch", "-batch", action="store_true", help="leave after the -ex commands, without reading any more")
    add("--limit", type=options.at_least(1), metavar="N", help="record at most this many instructions of a launch")
    options.add_chip(parser)
    settings.add_settings(parser)


def execute(args: argparse.Namespace) -> int:
    commands = [*args.commands, *["quit"] * args.batch]
    with session(args) as target:
        from ascend_emu.cli.target import OperatorCall
        from ascend_emu.debug.prompt.commands import Commands
        from ascend_emu.debug.prompt.shell import Shell

        if isinstance(target, OperatorCall):
            debugger = _record(target.op.prepare(*target.arrays(), **target.attrs), args.limit)
            Shell(Commands(debugger), commands).converse()
        else:
            _debug_launches(target, commands, args.limit)
    return 0


def _record(launch: "Launch", limit: int | None) -> "Debugger":
    from ascend_emu.cli.progress import launch_progress
    from ascend_emu.debug.debugger import Debugger
    from ascend_emu.debug.history import MOST_RECORDS

    with launch_progress():
        debugger = Debugger(launch, limit or MOST_RECORDS)
    print(f"Debugging {launch.name} on {launch.settings.chip.name}, block_dim {launch.block_dim}. Try `help`.")
    return debugger


def _debug_launches(target: "Script | Program", commands: list[str], limit: int | None) -> None:
    """The prompt opens at each launch. After the last has ended, it returns to that one."""
    from ascend_emu.debug.prompt.commands import Commands
    from ascend_emu.debug.prompt.shell import Shell
    from ascend_emu.runtime.launch import intercept

    shell: Shell | None = None

    def stop_at(launch: "Launch") -> None:
        nonlocal shell
        debugger = _record(launch, limit)
        if shell:
            debugger.session.inherit(shell.commands.debugger.session)
        shell = shell or Shell(Commands(debugger), commands)
        shell.commands.debugger, shell.commands.resumable = debugger, True
        if not shell.converse():
            raise _Leave
        debugger.session.hand_back()

    try:
        with intercept(stop_at, whole_process=True):
            target.run()
        print(f"The {target.noun} has ended.")
    except _Leave:
        return
    except Exception as error:
        if shell is None:
            raise
        print(f"The {target.noun} has ended with {''.join(traceback.format_exception_only(error)).strip()}")
    if shell is None:
        raise target.launched_nothing()
    shell.commands.resumable = False
    shell.converse(greet=False)
