"""The outcome of comparing one output with what was expected, as data and as text."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ascend_emu.testing.inputs.values import Array

ULP_STEPS = (1, 2, 4, 16, 256)
BUCKETS = ("nearest", *(f"<= {step} ulp" for step in ULP_STEPS), f"> {ULP_STEPS[-1]} ulp", "NaN or inf")


@dataclass
class Element:
    index: tuple[int, ...]
    flat: int
    actual: float
    expected: float
    ulps: float
    inputs: dict[str, float]
    writer: dict[str, Any] | None = None  # its core, tile, file, line and function, and the stack of its callers

    @property
    def stack(self) -> list[dict[str, Any]]:
        return self.writer["stack"] if self.writer else []

    def to_dict(self) -> dict[str, Any]:
        return vars(self)

    def describe(self, name: str, callers: bool = True) -> str:
        off = f" ({self.ulps:+.4g} ulp)" if np.isfinite(self.ulps) else ""
        text = f"{name}{list(self.index)} = {_show(self.actual)}, expected {_show(self.expected)}{off}"
        if self.inputs:
            text += " for " + ", ".join(f"{key}={_show(value)}" for key, value in self.inputs.items())
        if self.writer:
            text += "\n  written by core {core}, tile {tile}, at {file}:{line}".format_map(self.writer)
        for caller in self.stack if callers else ():
            text += "\n    called from {file}:{line}, in {function}".format_map(caller)
        return text


@dataclass
class Comparison:
    name: str
    reasons: list[str] = field(default_factory=list)  # why it fails
    bound: str = ""
    size: int = 0
    outside: int = 0
    max_ulps: float = 0
    mean_ulps: float = 0
    max_absolute: float = 0
    histogram: dict[str, int] = field(default_factory=dict)
    worst: list[Element] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    cause: str = ""  # of the worst element's error
    zeros_pass: bool = False  # whether an output of zeros would pass as well
    wrong: Array | None = field(default=None, repr=False)  # a flat mask of the elements at fault

    @property
    def ok(self) -> bool:
        return not self.reasons

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok} | {key: value for key, value in vars(self).items() if key != "wrong"}

    def _errors(self) -> str:
        return f"max {self.max_ulps:.4g} ulp, max {self.max_absolute:.3g} absolute, mean {self.mean_ulps:+.3g} ulp"

    def __str__(self) -> str:
        if self.ok:
            spared = f", {self.outside:,} outside" if self.outside else ""
            weak = "; zeros would pass too" if self.zeros_pass else ""
            return f"{self.name}: ok, {self._errors()} ({self.bound}{spared}){weak}"
        lines = [f"{self.name}: {'; '.join(self.reasons)}"]
        if self.histogram:
            lines += [f"  bound    {self.bound}", *(f"  pattern  {pattern}" for pattern in self.patterns)]
            lines += [f"  cause    {self.cause}"] * bool(self.cause)
            lines += [f"  error    {self._errors()}"]
            for bucket, count in self.histogram.items():
                if count:
                    lines.append(f"    {bucket:<11}{count:>12,}  {'#' * -(-30 * count // self.size)}")
            lines.append("  worst")
            for number, each in enumerate(self.worst):
                is_new = not number or each.stack != self.worst[number - 1].stack
                lines += [f"    {line}" for line in each.describe(self.name, callers=is_new).split("\n")]
        return "\n".join(lines)


def _show(value: float) -> str:
    return repr(float(f"{value:.9g}")) if isinstance(value, float) else str(value)
