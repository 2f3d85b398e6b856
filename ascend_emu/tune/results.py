"""What a search has found, as data, as a table and as a plot."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascend_emu.chips import Chip
from ascend_emu.errors import InputError
from ascend_emu.saving import replacing
from ascend_emu.timing.estimate import Estimate
from ascend_emu.tune.space import Choice, Space, size

PLOT_FORMATS = (".png", ".svg", ".pdf")
_ROWS, _REASONS, _BAR, _LINES = 15, 5, 24, 10


@dataclass
class Candidate:
    parameters: Choice
    task_us: float  # of all its launches; infinite if it could not run
    bound: str = ""
    problem: str = ""  # why it is rejected

    @property
    def title(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.parameters.items())

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"task_us": self.task_us if math.isfinite(self.task_us) else None}


@dataclass(repr=False)
class Tuning:
    name: str
    chip: Chip
    space: Space
    tried: list[Candidate]
    original: Candidate  # with nothing varied
    judged_by: str
    estimates: list[Estimate]  # of the best candidate's launches

    @property
    def ranked(self) -> list[Candidate]:
        """Those that were not rejected, the fastest first. Only the first has had its results compared."""
        return sorted((each for each in self.tried if not each.problem), key=lambda each: each.task_us)

    @property
    def rejected(self) -> list[Candidate]:
        return [each for each in self.tried if each.problem]

    @property
    def best(self) -> Candidate | None:
        return next(iter(self.ranked), None)

    def to_dict(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("name", "best", "original", "judged_by", "ranked", "rejected")}
        return {"ok": self.best is not None, "chip": self.chip.name, **plain}

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        ranked, of = self.ranked, f" of {size(self.space):,}" * (size(self.space) > len(self.tried))
        yield f"{self.name} on {self.chip.name}: {len(self.tried)}{of} candidates, {len(self.rejected)} rejected"
        if shown := ranked[:_ROWS]:
            rows = [["", *self.space, "us", "bound", ""]]
            for rank, each in enumerate(shown, 1):
                bar = "#" * max(1, round(_BAR * each.task_us / shown[-1].task_us))
                rows.append([str(rank), *map(str, each.parameters.values()), f"{each.task_us:,.2f}", each.bound, bar])
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            yield from ("  ".join([*map(str.rjust, row[:-1], widths), row[-1]]).rstrip() for row in rows)
        if len(ranked) > _ROWS:
            yield f"... and {len(ranked) - _ROWS} more, up to {ranked[-1].task_us:,.2f} us"
        reasons: dict[str, list[Candidate]] = {}
        for each in sorted(self.rejected, key=lambda each: each.task_us):
            reasons.setdefault("".join(letter for letter in each.problem if not letter.isdigit()), []).append(each)
        for first, *others in list(reasons.values())[:_REASONS]:
            yield f"rejected {first.title}{f' and {len(others)} more' * bool(others)}: {first.problem}"
        for name in self._idle():
            yield f"note: {name} made no difference to any estimate"
        if best := self.best:
            gain = f", against {self.original.task_us:,.2f} us as it is" * (not self.original.problem)
            yield f"best: {best.title}, at {best.task_us:,.2f} us{gain}. It agrees with {self.judged_by}."
        else:
            yield "No candidate is both free of faults and right."

    def _idle(self) -> Iterator[str]:
        """Such as a macro whose name is misspelt."""
        for name in self.space:
            times: dict[str, list[float]] = {}
            for each in self.ranked:
                times.setdefault(_others(each, name), []).append(each.task_us)
            if any(len(each) > 1 for each in times.values()) and all(len({*each}) == 1 for each in times.values()):
                yield name

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Time against the parameter with the most values. Each line is one of the best choices of the others."""
        from matplotlib.figure import Figure

        check_plot(path := Path(path))
        axis, lines = max(self.space, key=lambda name: len(self.space[name])), dict[str, list[Candidate]]()
        for each in self.ranked:
            lines.setdefault(_others(each, axis), []).append(each)
        figure, values = Figure((8, 4.5), layout="constrained"), self.space[axis]
        plot = figure.subplots()
        for k, (label, line) in enumerate(lines.items()):
            points = sorted((values.index(each.parameters[axis]), each.task_us) for each in line)
            style = {"label": _literal(label)} if k < _LINES else {"color": "0.85", "zorder": 1}
            plot.plot(*zip(*points, strict=True), marker="o", markersize=4, **style)
        if not self.original.problem:
            plot.axhline(self.original.task_us, color="grey", linestyle=":", label="as it is")
        if best := self.best:
            plot.plot(values.index(best.parameters[axis]), best.task_us, "k*", markersize=13, label="best")
            plot.set_ylim(0, 1.05 * min(self.ranked[-1].task_us, 5 * best.task_us))
            figure.legend(loc="outside right upper", fontsize=8)
        ticks = range(0, len(values), len(values) // 12 + 1)
        plot.set_xticks(ticks, [_literal(values[k]) for k in ticks])
        plot.set(xlabel=axis, ylabel="estimated time (µs)", title=_literal(f"{self.name} on {self.chip.name}"))
        with replacing(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower(), dpi=110)


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"a plot is saved as {', '.join(PLOT_FORMATS)}, and {path} is none of those")


def _others(candidate: Candidate, name: str) -> str:
    return " ".join(f"{key}={value}" for key, value in candidate.parameters.items() if key != name)


def _literal(value: Any) -> str:
    """Matplotlib would read dollar signs as mathematics."""
    return str(value).replace("$", r"\$")
