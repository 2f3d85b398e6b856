"""Polynomials and signs, for formulas."""

from collections.abc import Sequence

from ascend_emu.api.formula import Value, Values
from ascend_emu.dtypes import U32

_SIGN = 0x80000000


def polynomial(v: Values, x: Value, coefficients: Sequence[float]) -> Value:
    """By Horner's rule. The highest power comes first."""
    y = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        y = v.Fma(y, x, coefficient)
    return y


def clip(v: Values, x: Value, limit: float) -> Value:
    return v.Max(v.Min(x, limit), -limit)


def with_sign(v: Values, magnitude: Value, x: Value) -> Value:
    """A float32 that is not negative, given the sign of x."""
    return v.Reinterpret(v.Reinterpret(magnitude, U32) | v.Reinterpret(x, U32) & _SIGN, magnitude.dtype)
