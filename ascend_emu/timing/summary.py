"""An estimate as text, for the terminal."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from ascend_emu.timing.lines import Line
from ascend_emu.timing.result import Result

_LINES_SHOWN = 6
_BAR, _LABEL, _WIDTH = 30, 8, 110
LAUNCHES = {"op_profiler": "L2 cold", "first": "a process's first launch", "repeated": "L2 warm"}


def headline(estimate: Result) -> str:
    blocks = f"{estimate.block_dim} block{'s' * (estimate.block_dim > 1)}"
    return f"{estimate.name} on {estimate.chip}, {blocks}, {LAUNCHES[estimate.launch]}"


def balance(estimate: Result) -> str:
    times = estimate.core_us
    used = f"{len(times)} of {estimate.chip.cores} cores"
    if len(times) == 1:
        return used
    slowest = f"{max(times):,.2f} us (core {times.index(max(times))})"
    return f"{used}: from {min(times):,.2f} to {slowest}, mean {fmean(times):,.2f}"


def _bar(name: str, us: float, task_us: float) -> str:
    filled = round(_BAR * min(us / task_us, 1))
    return f"{name:<7}{'#' * filled}{'.' * (_BAR - filled)} {us / task_us:4.0%} {us:12,.2f} us"


def _where(file: str, line: int) -> str:
    return f"{Path(file).name}:{line}"


def _hot_line(line: Line, task_us: float, width: int) -> Iterator[str]:
    yield f"{line.us / task_us:4.0%} {line.pipe:<7}{_where(line.file, line.line):<{width}}  {line.source}"
    if line.stack:
        yield f"{'':12}  from {', '.join(_where(each.file, each.line) for each in line.stack)}"


def summary(estimate: Result) -> str:
    lines, task = estimate.lines[:_LINES_SHOWN], estimate.task_us
    width = max((len(_where(each.file, each.line)) for each in lines), default=0)
    advice = [f"{_where(each.file, each.line)}: " * bool(each.line) + each.message for each in estimate.advice]
    sections = {
        "kernel": [headline(estimate)],
        "task": [f"{task:,.2f} us, {estimate.cycles:,} cycles at {estimate.chip.clock_mhz:g} MHz (an estimate)"],
        "pipes": [_bar(*each, task) for each in estimate.pipe_us.items()],
        "memory": [_bar(*each, task) for each in estimate.memory_us.items()],
        "cores": [balance(estimate)],
        "hottest": [row[:_WIDTH] for each in lines for row in _hot_line(each, task, width)],
        "bound": [estimate.explanation],
        "try": [
            row for text in advice for row in textwrap.wrap(text, _WIDTH, initial_indent="- ", subsequent_indent="  ")
        ],
    }
    return "\n".join(
        f"{'' if k else label:<{_LABEL}} {row}" for label, rows in sections.items() for k, row in enumerate(rows)
    )
