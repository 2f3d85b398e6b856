"""An estimate as text, for the terminal."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from ascend_emu.timing.lines import Line
from ascend_emu.timing.path import Wait
from ascend_emu.timing.result import Result

_LINES_SHOWN = 6
_NOTABLE = 0.02  # a share of the task
_DOUBTFUL = 0.2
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
    spread = f"from {min(times):,.2f} to {max(times):,.2f} us, mean {fmean(times):,.2f}"
    return f"{used}: {spread}; core {estimate.last_core} ends last"


def _bar(name: str, us: float, task_us: float) -> str:
    filled = round(_BAR * min(us / task_us, 1))
    return f"{name:<7}{'#' * filled}{'.' * (_BAR - filled)} {us / task_us:4.0%} {us:12,.2f} us"


def _where(file: str, line: int) -> str:
    return f"{Path(file).name}:{line}"


def _hot_line(line: Line, task_us: float, width: int) -> Iterator[str]:
    yield f"{line.us / task_us:4.0%} {line.pipe:<7}{_where(line.file, line.line):<{width}}  {line.source}"
    if line.stack:
        yield f"{'':12}  from {', '.join(_where(each.file, each.line) for each in line.stack)}"


def verdict(estimate: Result) -> str:
    """What the checks say, unless they have passed."""
    if estimate.unchecked:
        return f"The kernel was not checked, since {estimate.unchecked}."
    if not estimate.faults:
        return ""
    first, more = estimate.faults[0], len(estimate.faults) - 1
    fault = f"{_where(first.file, first.line)}: {first.kind}: {first.message}" + f" (and {more} more)" * bool(more)
    return f"The kernel has a fault, and may take longer once it is mended: {fault}"


def confidence(estimate: Result) -> str:
    (low, high), share = estimate.range_us, estimate.assumed_us / estimate.task_us
    text = f"An estimate: a device is likely to take from {low:,.2f} to {high:,.2f} us."
    if share < _DOUBTFUL:
        return text
    where = _where(*estimate.most_assumed[:2])
    return f"{text} But {share:.0%} of the time rests on costs that are only assumed, most of all at {where}."


def _path(estimate: Result) -> Iterator[str]:
    task, width = estimate.task_us, max((len(_where(*each[:2])) for each in estimate.path[:_LINES_SHOWN]), default=0)
    parts = sorted(estimate.path_us.items(), key=lambda each: -each[1])
    yield ", ".join(f"{us / task:.0%} {name}" for name, us in parts if us >= _NOTABLE * task)
    for file, line, resource, us, stack in estimate.path[:_LINES_SHOWN]:
        yield from _hot_line(Line(file, line, resource, us, 0, stack), task, width) if us >= _NOTABLE * task else ()


def notable_waits(estimate: Result) -> list[Wait]:
    return [each for each in estimate.waits[:_LINES_SHOWN] if each.us >= _NOTABLE * estimate.task_us]


def _waits(estimate: Result) -> Iterator[str]:
    for each in notable_waits(estimate):
        is_other = each.set_line and (each.set_file, each.set_line) != (each.file, each.line)
        other = f"waits for {_where(each.set_file, each.set_line)}" if is_other else "waits"
        yield f"{each.us / estimate.task_us:4.0%} {each.pipe:<7}{_where(each.file, each.line)}  {each.name} {other}"


def summary(estimate: Result) -> str:
    lines, task = estimate.lines[:_LINES_SHOWN], estimate.task_us
    width = max((len(_where(each.file, each.line)) for each in lines), default=0)
    advice = [f"{_where(each.file, each.line)}: " * bool(each.line) + each.message for each in estimate.advice]
    means = ["(means over the cores, as are the hottest lines)"] * (len(estimate.core_us) > 1)
    sections = {
        "kernel": [headline(estimate), *textwrap.wrap(estimate.signature, _WIDTH)],
        "checks": textwrap.wrap(verdict(estimate), _WIDTH),
        "task": [f"{task:,.2f} us, {estimate.cycles:,} cycles at {estimate.chip.clock_mhz:g} MHz"],
        "range": textwrap.wrap(confidence(estimate), _WIDTH),
        "pipes": [*(_bar(*each, task) for each in estimate.pipe_us.items()), *means],
        "memory": [_bar(*each, task) for each in estimate.memory_us.items()],
        "cores": [balance(estimate)],
        "hottest": [row[:_WIDTH] for each in lines for row in _hot_line(each, task, width)],
        "path": [row[:_WIDTH] for row in _path(estimate)],
        "waits": [*_waits(estimate)],
        "bound": [estimate.explanation],
        "try": [
            row for text in advice for row in textwrap.wrap(text, _WIDTH, initial_indent="- ", subsequent_indent="  ")
        ],
    }
    return "\n".join(
        f"{'' if k else label:<{_LABEL}} {row}" for label, rows in sections.items() for k, row in enumerate(rows)
    )
