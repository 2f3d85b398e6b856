"""Step through a program's launches or an operator, forwards and backwards.

examples:
  ascend-emu debug add.asc -ex 'break Add' -ex continue
  ascend-emu debug lerp float16:300x70 float16:70 float16:1
  ascend-emu debug my_kernel.py -ex 'break nan' -ex continue
  ascend-emu debug silu float32:5000 -ex continue -ex 'why y[1234]' --batch
  ascend-emu debug new.asc --against old.asc -ex wrong
"""

import argparse
import traceback
from typing import TYPE_CHECKING

from ascend_emu.cli import options, settings
from ascend_emu.cli.session import session

if TYPE_CHECKING:
    from ascend_emu.debug.standards import Standard
    from ascend_emu.runtime.launch import Launch


class _Leave(BaseException):
    """Ends the target. Not an Exception, so that the script's own handlers cannot swallow it."""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_target(parser)
    add = parser.add_argument
    add("-ex", action="append", default=[], dest="commands", metavar="CMD", help="run a command first; repeatable")
    add("--batch", "-batch", action="store_true", help="leave after the -ex commands, without reading any more")
    add("--limit", type=options.at_least(1), metavar="N", help="record at most this many instructions of a launch")
    add("--against", metavar="TARGET", help="a good version, which takes the same arguments, for the command `wrong`")
    options.add_chip(parser)
    settings.add_settings(parser)


def execute(args: argparse.Namespace) -> int:
    """The prompt opens at each launch. After a script's or a program's last has ended, it returns to that one."""
    with session(args) as target:
        from ascend_emu.cli.progress import launch_progress
        from ascend_emu.cli.recording import each_launch
        from ascend_emu.debug.debugger import Debugger
        from ascend_emu.debug.prompt.commands import Commands
        from ascend_emu.debug.prompt.shell import Shell

        shell: Shell | None = None
        noun = getattr(target, "noun", "")  # of what goes on after a launch

        def stop_at(launch: "Launch", limit: int, standard: "Standard") -> None:
            nonlocal shell
            with launch_progress():
                debugger = Debugger(launch, limit, standard)
            print(f"Debugging {launch.name} on {launch.settings.chip.name}, block_dim {launch.blocks}. Try `help`.")
            if shell:
                debugger.session.inherit(shell.commands.debugger.session)
            shell = shell or Shell(Commands(debugger), [*args.commands, *["quit"] * args.batch])
            shell.commands.debugger, shell.commands.waiting = debugger, noun
            if not shell.converse():
                raise _Leave
            debugger.session.hand_back()

        try:
            each_launch(target, args, stop_at)
            print(f"The {noun} has ended.")
        except _Leave:
            return 0
        except Exception as error:
            if shell is None or not noun:
                raise
            print(f"The {noun} has ended with {''.join(traceback.format_exception_only(error)).strip()}")
        assert shell
        shell.commands.waiting = ""
        shell.converse(greet=False)
    return 0
