"""Fills that the vendor's JSON case files ask for, such as `normal(0,1)`.

They come from NumPy's legacy generator, whose streams are the same in every version.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState

from ascend_emu.errors import InputError


def _uniform(source: RandomState, low: float, high: float, size: int) -> Any:
    unit = source.random_sample(size)
    return low * (1 - unit) + high * unit


def _softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(initial=-np.inf))
    return powers / powers.sum()


def _triangular(source: RandomState, low: float, high: float, size: int) -> Any:
    return low + (high - low) * source.triangular(0, source.random_sample(), 1, size)


def _of_uniform(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda *parameters: function(_uniform(*parameters))


# Each takes a generator, two parameters and a size.
DRAWS: dict[str, Callable[..., Any]] = {
    "uniform": _uniform,
    "normal": lambda source, mean, deviation, size: source.normal(mean, abs(deviation), size),
    "laplace": lambda source, mean, scale, size: source.laplace(mean, abs(scale), size),
    "beta": lambda source, a, b, size: source.beta(abs(a) + 1e-4, abs(b) + 1e-4, size),
    "triangular": _triangular,
    "relu": _of_uniform(lambda x: np.maximum(x, 0)),
    "sigmoid": _of_uniform(lambda x: 1 / (1 + np.exp(-x))),
    "softmax": _of_uniform(_softmax),
    "tanh": _of_uniform(np.tanh),
}
_ALL_AT_ONCE = ("triangular", "softmax")  # their values depend on each other


@dataclass(frozen=True)
class Distribution:
    """One of `DRAWS` with its two parameters; or `values`, which are repeated in turn."""

    name: str
    parameters: tuple[float, ...]

    def __post_init__(self) -> None:
        if self.name == "values":
            if not self.parameters:
                raise InputError("values(...) takes at least one number")
        elif self.name not in DRAWS:
            raise InputError(f"unknown distribution {self.name!r}; choose from {', '.join(DRAWS)}")
        elif len(self.parameters) != 2 or not all(map(math.isfinite, self.parameters)):
            raise InputError(f"{self.name} takes two finite numbers")

    def __str__(self) -> str:
        return f"{self.name}({','.join(map(repr, self.parameters))})"

    def draw(self, bits: np.random.PCG64, size: int, chunk: int) -> Iterator[np.ndarray[Any, Any]]:
        """The values, a chunk at a time where they can be: in float64, or in 64-bit integers where those are given."""
        if self.name == "values":
            whole = all(isinstance(each, int) for each in self.parameters)
            exact = np.uint64 if whole and max(self.parameters) >= 2**63 else np.int64
            yield np.resize(np.array(self.parameters, exact if whole else np.float64), size)
            return
        source, step = RandomState(bits), max(size, 1) if self.name in _ALL_AT_ONCE else chunk
        for start in range(0, size, step):
            yield DRAWS[self.name](source, *map(float, self.parameters), min(step, size - start))
