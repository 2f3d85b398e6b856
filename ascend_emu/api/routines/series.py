"""Polynomials, signs and roundings, for formulas."""

from collections.abc import Sequence

from ascend_emu.api.formula import Value, Values
from ascend_emu.dtypes import F32, U32, DType
from ascend_emu.isa.enums import RoundMode

Coefficients = Sequence[float | Value]  # the highest power comes first

SIGN = 0x80000000


def horner(x: Value, coefficients: Sequence[float]) -> Value:
    """Each product is rounded."""
    y = (x if coefficients[0] == 1 else x * coefficients[0]) + coefficients[1]
    for coefficient in coefficients[2:]:
        y = y * x + coefficient
    return y


def fused_horner(v: Values, x: Value, coefficients: Coefficients) -> Value:
    y = v.Fma(coefficients[0], x, coefficients[1])
    for coefficient in coefficients[2:]:
        y = v.Fma(y, x, coefficient)
    return y


def clip(v: Values, x: Value, limit: float) -> Value:
    return v.Max(v.Min(x, limit), -limit)


def floor(v: Values, x: Value) -> Value:
    return v.Truncate(x, RoundMode.CAST_FLOOR)


def with_sign(magnitude: Value, x: Value) -> Value:
    """A float32 that is not negative, given the sign of x."""
    return magnitude | x & SIGN


def soft_sign(x: Value) -> Value:
    """The sign by division. It is 0 at 0, and NaN where the scaling overflows."""
    scale = 2.0**62 if x.dtype == F32 else 2.0**15
    return x * scale / (abs(x * scale) + 1 / scale)


def quiet_nan(v: Values) -> Value:
    """The NaN that the vendor's routines write as a constant, which is not the one that arithmetic gives."""
    return v.Reinterpret(v.Duplicate(0x7FC00000, U32), F32)


def saturated(v: Values, y: Value, dtype: DType) -> Value:
    """Narrowed by a cast whose trait is to saturate."""
    return v.Cast(y, dtype, saturate=True)


def ties_away(v: Values, y: Value, dtype: DType) -> Value:
    """Narrowed as some routines do it on arch 2201 alone."""
    return v.Cast(y, dtype, RoundMode.CAST_ROUND if v.arch == 2201 else RoundMode.CAST_RINT)
