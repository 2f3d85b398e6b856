"""Step through an operator or a script's launches, forwards and backwards.

examples:
  ascend-emu debug lerp float16:300x70 float16:70 float16:1
  ascend-emu debug my_kernel.py -ex 'break nan' -ex continue
  ascend-emu debug silu float32:5000 -ex continue -ex 'why y[1234]' --batch
"""

import argparse
import traceback
from typing import TYPE_CHECKING

from ascend_emu.cli import options, settings

if TYPE_CHECKING:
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
    from ascend_emu.cli.target import Script, load
    from ascend_emu.debug.prompt.commands import Commands
    from ascend_emu.debug.prompt.shell import Shell

    commands = [*args.commands, *["quit"] * args.batch]
    with settings.applied(args, options.chip_of(args)):
        target = load(args)
        if isinstance(target, Script):
            _debug_script(target, commands, args.limit)
        else:
            debugger = _record(target.op.prepare(*target.arrays(), **target.attrs), args.limit)
            Shell(Commands(debugger), commands).converse()
    return 0


def _record(launch: "Launch", limit: int | None) -> "Debugger":
    from ascend_emu.cli.progress import launch_progress
    from ascend_emu.debug.debugger import Debugger
    from ascend_emu.debug.history import MOST_RECORDS

    with launch_progress():
        debugger = Debugger(launch, limit or MOST_RECORDS)
    print(f"Debugging {launch.name} on {launch.settings.chip.name}, block_dim {launch.block_dim}. Try `help`.")
    return debugger


def _debug_script(script: "Script", commands: list[str], limit: int | None) -> None:
    """The prompt opens at each launch. After the script's end it returns to the last one."""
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
            script.run()
        print("The script has ended.")
    except _Leave:
        return
    except Exception as error:
        if shell is None:
            raise
        print(f"The script has ended with {''.join(traceback.format_exception_only(error)).strip()}")
    if shell is None:
        raise script.launched_nothing()
    shell.commands.resumable = False
    shell.converse(greet=False)
