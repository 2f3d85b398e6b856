"""What `debug` and `dap` share: a target's launches, each with what its results can be judged by."""

import argparse
from collections.abc import Callable, Iterator
from copy import copy
from itertools import repeat

from ascend_emu.cli.program import Program, is_program, opened
from ascend_emu.cli.target import OperatorCall, Script, load
from ascend_emu.debug.history import MOST_RECORDS
from ascend_emu.debug.session import Session
from ascend_emu.debug.standards import Standard, standard_for
from ascend_emu.errors import InputError
from ascend_emu.runtime.launch import Launch, intercept

Take = Callable[[Launch, int, Standard], None]  # with the limit of its recording


def each_launch(target: OperatorCall | Script | Program, args: argparse.Namespace, take: Take) -> None:
    """`take` must leave a script's or a program's arrays as the launch would."""
    limit, other = args.limit or MOST_RECORDS, copy(args)
    other.target = args.against
    if isinstance(target, OperatorCall):
        good = load(other) if args.against and not is_program(args.against) else None
        if args.against and not isinstance(good, OperatorCall):
            raise InputError(f"{args.target} is an operator, so --against must name one too")
        inputs = target.arrays()
        standard = standard_for(target.op, getattr(good, "op", None), inputs, target.attrs, limit)
        return take(target.op.prepare(*inputs, **target.attrs), limit, standard)
    models: Iterator[Session | None] = iter(_recorded(other, limit)) if args.against else repeat(None)
    launches = 0

    def take_next(launch: Launch) -> None:
        nonlocal launches
        launches += 1
        take(launch, limit, Standard(next(models, None)))

    with intercept(take_next, whole_process=True):
        target.run()
    if not launches:
        raise target.launched_nothing()
    return None


def _recorded(args: argparse.Namespace, limit: int) -> list[Session]:
    """Runs the good version to its end."""
    sessions: list[Session] = []

    def keep(launch: Launch) -> None:
        sessions.append(Session(launch, limit))
        sessions[-1].hand_back()

    def run(target: OperatorCall | Script | Program) -> None:
        if isinstance(target, OperatorCall):
            raise InputError(f"{args.target} is an operator; --against must name a script or a program here")
        print(f"Recording {args.target}, the good version.", flush=True)
        with intercept(keep, whole_process=True):
            target.run()
        if not sessions:
            raise target.launched_nothing()

    if is_program(args.target):
        with opened(args) as program:
            run(program)
    else:
        args.compiler = []
        run(load(args))
    return sessions
