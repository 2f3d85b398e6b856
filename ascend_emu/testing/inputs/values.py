"""Seeded input values.

They are the same on any host and NumPy version: they come from PCG64's raw bits through exact arithmetic, and never
from a distribution method or libm.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

from ascend_emu.dtypes import (
    BF16,
    BOOL,
    E8M0,
    F32,
    MINIFLOATS,
    PACKED,
    PARTS,
    REALS,
    DType,
    Spec,
    finfo,
)
from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.distributions import Distribution

Array = np.ndarray[Any, Any]

FILLS = ("", "wide", "special", "shuffled")
_NUMBER = r"[-+]?(?:inf|nan|(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)"
_CHUNK = 1 << 16
_MOST_PLANTED = 10**7  # the vendor's test kit plants no values in a larger tensor


@dataclass(frozen=True)
class Range:
    """Uniform values, with the bounds and the extras planted in a quarter of the places, as in the vendor's cases."""

    low: float
    high: float
    extras: tuple[float, ...] = ()

    def __str__(self) -> str:
        bounds = repr(self.low) if repr(self.low) == repr(self.high) else f"{self.low!r}..{self.high!r}"
        return ",".join([bounds, *map(repr, self.extras)])


@dataclass(frozen=True)
class Filled:
    """An input that is made from a seed."""

    spec: Spec
    fill: Range | Distribution | str = ""

    @classmethod
    def parse(cls, text: str) -> "Filled":
        """`float16:64x1024`, perhaps followed by `:wide`, `:special`, `:0.5`, `:-1..1,nan` or `:normal(0,1)`."""
        dtype, shape, fill = [*text.split(":", 2), "", ""][:3]
        spec = Spec(parse_shape(shape), dtype)
        if fill in FILLS:
            return cls(spec, fill)
        if drawn := re.fullmatch(rf"(\w+)\(({_NUMBER}(,{_NUMBER})*)\)", fill):
            return cls(spec, Distribution(drawn[1], tuple(map(number, drawn[2].split(",")))))
        bounds, *extras = fill.split(",")
        low, _, high = bounds.partition("..")
        try:
            return cls(spec, Range(number(low), number(high or low), tuple(map(number, extras))))
        except ValueError:
            raise InputError(
                f"{text}: the fill is a constant, LOW..HIGH[,EXTRA...], wide, special, shuffled or such as normal(0,1)"
            ) from None

    def __str__(self) -> str:
        return f"{self.spec}:{self.fill}" if self.fill else str(self.spec)

    @property
    def is_odd(self) -> bool:
        """Whether it holds special values, or very large or small ones."""
        if not isinstance(self.fill, Range):
            return self.fill in ("wide", "special")
        return bool(self.fill.extras) or not 0.01 < max(abs(self.fill.low), abs(self.fill.high)) < 100

    def array(self, seed: int, position: int) -> Array:
        """The values for the input at `position` among an operator's inputs."""
        size, dtype = self.spec.size, self.spec.dtype
        if dtype in PARTS:  # the fill is that of each part
            parts = replace(self, spec=Spec((*self.spec.shape, 2), PARTS[dtype])).array(seed, position)
            return parts.view(dtype).reshape(self.spec.shape)
        source = np.random.PCG64([seed, position, size])
        flat = np.empty(size, dtype)
        with np.errstate(all="ignore"):
            if isinstance(self.fill, Distribution):
                start = 0
                for drawn in self.fill.draw(source, size, _CHUNK):
                    is_whole = drawn.dtype not in REALS and dtype not in REALS
                    flat[start : start + len(drawn)] = drawn if is_whole else _cast(drawn.astype(np.float64), dtype)
                    start += len(drawn)
                return flat.reshape(self.spec.shape)
            if self.fill == "shuffled":  # indices, no two of which are alike
                return np.argsort(source.random_raw(size), kind="stable").astype(dtype).reshape(self.spec.shape)
            for start in range(0, size, _CHUNK):
                bits = source.random_raw(min(_CHUNK, size - start))
                if isinstance(self.fill, Range):
                    part = _in_range(self.fill, bits, dtype, plant=size <= _MOST_PLANTED)
                elif self.fill == "special":
                    part = _in_turn(specials(dtype), np.arange(start, start + len(bits)), position)
                else:
                    part = _wide(bits, dtype) if self.fill else _ordinary(bits, dtype)
                flat[start : start + len(bits)] = part
        return flat.reshape(self.spec.shape)


def number(text: str) -> float:
    """An int where the text is one, so that 64-bit values stay exact."""
    return int(text) if re.fullmatch(r"[+-]?\d{1,20}", text) else float(text)


def parse_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"(\d{1,20}([xX×,]\d{1,20}){0,63})?", text):  # noqa: RUF001
        raise InputError(f"{text!r} is not a shape; write one as 64x1024, and nothing for rank 0")
    return tuple(map(int, re.findall(r"\d+", text)))


@cache
def specials(dtype: DType) -> Array:
    """The values at which arithmetic goes wrong."""
    if dtype not in REALS:
        low, high = limits(dtype)
        near = [0, 1, 2, 3, 7, 8, 31, 32, 100, high // 2, high // 2 + 1, high - 1, high]
        return np.array(sorted({v for n in near for v in (n, -n, -n - 1) if low <= v <= high}), dtype)
    info = finfo(dtype)
    least, tiny, eps, most = map(float, (info.smallest_subnormal, info.smallest_normal, info.eps, info.max))
    both_signs = [0.0, least, tiny - least, tiny, 0.5, 1.0, 2.0, 3.0, most, math.inf]
    return _cast(np.array([*both_signs, *(-v for v in both_signs), 0.5 - eps / 4, 1 + eps, 20.0, math.nan]), dtype)


def _in_turn(values: Array, index: Array, position: int) -> Array:
    """Inputs count like the digits of a number, so that every combination of three of them occurs."""
    return values[(index // len(values) ** (position % 3) + position // 3) % len(values)]


def _ordinary(bits: Array, dtype: DType) -> Array:
    if dtype in REALS:
        return _cast(8 * _unit(bits) - 4, dtype)
    low, high = limits(dtype)
    return _cast(np.floor(max(low, -9) + (min(high, 9) - max(low, -9) + 1) * _unit(bits)), dtype)


def _wide(bits: Array, dtype: DType) -> Array:
    """Half are of moderate size, an eighth are special, and the rest are any bit pattern."""
    if dtype == BOOL:
        return _ordinary(bits, dtype)
    width, pick, eighth = 4 if dtype in PACKED else 8 * dtype.itemsize, _pick(bits), bits & 7
    patterns = (bits >> (64 - width)).astype(f"u{dtype.itemsize}").view(dtype)
    if dtype in REALS:
        moderate = _cast(np.ldexp(2 * _unit(bits) - 1, (pick % 16 - 7).astype(np.int32)), dtype)
        patterns = np.where(np.isnan(patterns), moderate, patterns)  # hosts differ on signalling NaNs
    else:
        moderate = patterns if dtype in PACKED else patterns >> (pick % width).astype(dtype)
    special = specials(dtype)[pick % len(specials(dtype))]
    return np.where(eighth == 0, special, np.where(eighth < 4, patterns, moderate))


def _in_range(span: Range, bits: Array, dtype: DType, plant: bool) -> Array:
    planted = np.array([_exactly(value, dtype) for value in (span.low, span.high, *span.extras)])
    least, most = limits(dtype)
    low, high = (np.nan_to_num(float(bound), posinf=most, neginf=least) for bound in (span.low, span.high))
    if span.low == span.high or (math.isnan(span.low) and math.isnan(span.high)):
        values = np.full(len(bits), planted[0])
    elif dtype in REALS and low < 0 < high and max(-low, high) >= 0.99 * most:
        decades = _decades(dtype)
        values = _cast((2 * _unit(bits) - 1) * decades[_pick(bits) % len(decades)], dtype)
    else:
        unit = _unit(bits)
        values = _cast(low * (1 - unit) + high * unit, dtype)
    if plant:
        places = np.flatnonzero(bits & 3 == 0)
        values[places] = planted[np.arange(len(places)) % len(planted)]
        if len(planted) < len(bits) <= 16 * len(planted):  # chance alone might leave one out of so few
            values[np.argsort(bits)[: len(planted)]] = planted
    return values


def _decades(dtype: DType) -> Array:
    info = finfo(dtype)
    first, last = (int(math.log10(float(bound))) for bound in (info.smallest_normal, info.max))
    return np.array([float(f"1e{exponent}") for exponent in range(min(first + 1, last), last + 1)])


def _unit(bits: Array) -> Array:
    return (bits >> 24).astype(np.int64) * 2.0**-40


def _pick(bits: Array) -> Array:
    return (bits >> 3 & 0xFFFF).astype(np.int64)


def limits(dtype: DType) -> tuple[Any, Any]:
    dtype = PARTS.get(dtype, dtype)
    if dtype in REALS:
        return float(finfo(dtype).min), float(finfo(dtype).max)
    return (0, 1) if dtype == BOOL else (ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max)


def _exactly(value: float, dtype: DType) -> Any:
    if dtype in REALS:
        return _cast(np.array(float(value)), dtype)[()]
    whole = value if math.isfinite(value) else 0 if math.isnan(value) else limits(dtype)[value > 0]
    return np.array(int(whole) % 2**64, np.uint64).astype(dtype)[()]


def _cast(values: Array, dtype: DType) -> Array:
    """Convert float64 values by steps that C defines: integers are truncated and then wrap around."""
    if dtype in MINIFLOATS:  # so few values are finite that a range would mostly miss them
        finite = np.clip(np.abs(values) if dtype == E8M0 else values, *limits(dtype))
        return np.where(np.isfinite(values), finite, values).astype(F32).astype(dtype)
    if dtype in REALS:
        return (values.astype(F32) if dtype == BF16 else values).astype(dtype)
    return np.clip(values, -(2.0**63), 2.0**63 - 1024).astype(np.int64).astype(dtype)
