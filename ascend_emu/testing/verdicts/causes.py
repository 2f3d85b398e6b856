"""Where the error of a failed output enters, as the debugger finds it."""

from dataclasses import replace

from ascend_emu.core.machine.state import GM
from ascend_emu.dtypes import FLOATS
from ascend_emu.runtime.launch import Launch
from ascend_emu.testing.numerics.report import Comparison

_MOST_BYTES, _MOST_RECORDS, _MOST_VALUES = 32 << 20, 100_000, 40_000  # a recording copies the arrays


def find_causes(launch: Launch, comparisons: list[Comparison]) -> None:
    """Adds a cause to each output of floats whose worst element was written, unless the launch is large."""
    failed = [(k, each) for k, each in zip(launch.outputs, comparisons, strict=True) if each.worst and not each.ok]
    failed = [(k, each) for k, each in failed if each.worst[0].writer and launch.arguments[k].dtype in FLOATS]
    if not failed or sum(each.nbytes for each in launch.arrays) > _MOST_BYTES:
        return
    from ascend_emu.debug.answers import Errors
    from ascend_emu.debug.rounding import rank
    from ascend_emu.debug.session import Session
    from ascend_emu.debug.sources import Element

    session = Session(replace(launch.afresh(), settings=replace(launch.settings, check=False)), _MOST_RECORDS)
    if session.history.outcome.error:
        return
    session.jump(session.positions.end)
    for argument, comparison in failed:
        worst, dtype = comparison.worst[0], launch.arguments[argument].dtype
        element = Element(GM * (launch.positions.index(argument) + 1) + worst.flat * dtype.itemsize, dtype)
        link, exact, culprits, is_whole = rank(session.scope, element, _MOST_VALUES)
        comparison.cause = Errors(link, exact, worst.expected, culprits, is_whole).headline
