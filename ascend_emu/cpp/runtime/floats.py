"""Floats of every width are Python's, rounded after each operation. A double has enough digits to make that exact."""

import math
import struct
from collections.abc import Callable
from ctypes import c_float
from typing import Any

import numpy as np

from ascend_emu.cpp.runtime.integers import signed
from ascend_emu.cpp.runtime.unset import Unset

FRACTION_BITS = {"half": 10, "bfloat": 7, "float": 23, "double": 52}
EXPONENT_BITS = {"half": 5, "bfloat": 8, "float": 8, "double": 11}
_DOUBLE, _WORD = struct.Struct("<d"), struct.Struct("<Q")


def _narrowing(name: str) -> Callable[[float], float]:
    digits, top = FRACTION_BITS[name] + 1, 1 << EXPONENT_BITS[name] - 1

    def rounded(value: float) -> float:
        if not math.isfinite(value):
            return value + 0
        unit = max(math.frexp(value)[1], 3 - top) - digits
        count = round(math.ldexp(abs(value), -unit))
        return math.copysign(math.inf if count.bit_length() + unit > top else math.ldexp(count, unit), value)

    return rounded


def _to_float(value: float) -> float:
    return c_float(value).value


ROUND = {"half": _narrowing("half"), "bfloat": _narrowing("bfloat"), "float": _to_float, "double": float}


def from_bits(bits: Any, name: str) -> Any:
    """A NaN keeps its payload, so that bits survive a stay in a float."""
    if type(bits) is Unset:
        return Unset(bits.origin)
    low, high = FRACTION_BITS[name], EXPONENT_BITS[name]
    sign, exponent, fraction = bits >> low + high & 1, bits >> low & (1 << high) - 1, bits & (1 << low) - 1
    if exponent == (1 << high) - 1:
        return _DOUBLE.unpack(_WORD.pack(sign << 63 | 0x7FF << 52 | fraction << 52 - low))[0]
    size = math.ldexp(fraction | bool(exponent) << low, max(exponent, 1) - (1 << high - 1) + 1 - low)
    return -size if sign else size


def to_bits(value: Any, name: str) -> Any:
    if type(value) is Unset:
        return Unset(value.origin)
    low, high = FRACTION_BITS[name], EXPONENT_BITS[name]
    word = _WORD.unpack(_DOUBLE.pack(value))[0]
    if math.isfinite(value):
        bias = (1 << high - 1) - 1
        exponent = max(math.frexp(value)[1] - 1 + bias, 1) if value else 1
        size = (exponent - 1 << low) + int(math.ldexp(abs(value), low + bias - exponent))
    else:
        size = (1 << high) - 1 << low | (word >> 52 - low & (1 << low) - 1 or math.isnan(value) << low - 1)
    return signed(word >> 63 << low + high | size, low + high + 1)


def from_integer(value: int, name: str) -> float:
    """Bits that a double cannot hold are kept as one sticky bit, or a narrower type would be rounded twice."""
    extra = 0 if name == "double" else max(abs(value).bit_length() - 53, 0)
    kept = abs(value) >> extra | bool(abs(value) & (1 << extra) - 1)
    return ROUND[name](math.copysign(kept << extra, value))


def truncate(value: float, bits: int, is_signed: bool) -> int:
    """C leaves a value out of range undefined. It saturates here, and NaN gives 0, as in the vector unit's casts."""
    low, high = (-1 << bits - 1, (1 << bits - 1) - 1) if is_signed else (0, (1 << bits) - 1)
    return 0 if math.isnan(value) else int(signed(int(min(max(value, low), high)), bits))


def with_numpy(function: Callable[..., Any], *values: float) -> float:
    """For results that Python refuses and IEEE 754 defines."""
    with np.errstate(all="ignore"):
        return float(function(*map(float, values)))
