"""The inverse circular functions, and the hyperbolic ones with their inverses. Most widen float16."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.routines.pointwise import unary
from ascend_emu.api.routines.series import clip, fused_horner, horner, saturated, soft_sign, ties_away, with_sign
from ascend_emu.dtypes import F16, F32, S8, S32
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.types import FLOAT

# In powers of x^2, for f(x) / x: two Taylor series; and for (f(x) / x - 1) / x^2, the vendor's fits.
_ARCSINE = [math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(7, -1, -1)]
_ARCTANGENT = [(-1) ** n / (2 * n + 1) for n in range(6, -1, -1)]
# fmt: off
_FITTED_ARCTANGENT = (2.45002890e-3, -0.0143969795, 0.0398497507, -0.0725297481, 0.105184801, -0.141718030,
                      0.199887753, -0.333329409)
# fmt: on
_FITTED_TANH = (0.0157296831, -0.0523029624, 0.133152977, -0.333327681)


class TanhAlgo(IntEnum):
    INTRINSIC = 0
    SUBSECTION_COMPENSATION = 1


class AtanAlgo(IntEnum):
    TAYLOR_EXPANSION = 0
    POLYNOMIAL_APPROXIMATION = 1


@dataclass
class TanhConfig:
    algo: TanhAlgo = TanhAlgo.INTRINSIC


@dataclass
class AtanConfig:
    algo: AtanAlgo = AtanAlgo.TAYLOR_EXPANSION


def _is_near(v: Values, size: Value) -> Value:
    """1 below the square root of a half, and 0 from there on."""
    excess = v.Min(size, math.sqrt(0.5)) - math.sqrt(0.5)
    return v.Cast(v.Cast(excess, S8 if size.dtype == F16 else S32, RoundMode.CAST_FLOOR), size.dtype) * -1


def _arcsine(v: Values, x: Value) -> Value:
    """In float32: the series at x, or a quarter turn less the series at sqrt(1 - x^2)."""
    wide = v.Widen(x)
    rest = wide * -1 * wide + 1
    if x.dtype == F32:
        root = v.Sqrt(rest)
        far = horner(root * root, _ARCSINE) * root * -1 + math.pi / 2
        series, size = horner(x * x, _ARCSINE), v.Sqrt(x * x)
    else:
        terms = np.array(_ARCSINE, F16).tolist() if v.in_registers else _ARCSINE
        far = horner(rest, terms) * v.Sqrt(rest) * -1 + math.pi / 2
        size = abs(x)
        series = horner(size * size, _ARCSINE)
    near, is_near = series * size, _is_near(v, size)
    return (v.Widen(near * is_near) + far * v.Widen(is_near * -1 + 1)) * v.Widen(soft_sign(x))


@Formula
def asin(v: Values, x: Value) -> Value:
    """dst = the arcsine of src."""
    return saturated(v, _arcsine(v, x), x.dtype)


@Formula
def acos(v: Values, x: Value) -> Value:
    """dst = the arccosine of src."""
    return saturated(v, (_arcsine(v, x) - math.pi / 2) * -1, x.dtype)


def _arctangent(v: Values, t: Value, order: int) -> Value:
    square, terms = t * t, _ARCTANGENT[-1 - order :]
    if not v.in_registers:
        return horner(square, terms) * t
    # The vendor's register form repeats the highest coefficient, and at order 6 skips a multiplication.
    y = square * terms[0]
    y = (y + terms[0]) * square + terms[1] + terms[2] if order == 6 else y + terms[0]
    for term in terms[-4:]:
        y = y * square + term
    return y * t


def _turned_back(t: Value, tangent: float) -> Value:
    return abs((t - tangent) / ((t if tangent == 1 else t * tangent) + 1))


@Formula
def atan(v: Values, x: Value) -> Value:
    """dst = the arctangent of src. Arch 3510's POLYNOMIAL_APPROXIMATION takes float32 alone."""
    x, eighth = clip(v, v.Widen(x), 10000), math.pi / 8
    size = abs(x)
    y = v.Min(_arctangent(v, size, 4), _arctangent(v, _turned_back(size, math.tan(eighth)), 4) + eighth)
    size = _turned_back(size, 1)
    y = v.Min(y, _arctangent(v, size, 4) + 2 * eighth)
    return v.Min(y, _arctangent(v, _turned_back(size, math.tan(eighth)), 6) + eighth + 2 * eighth) * soft_sign(x)


@Formula
def fitted_atan(v: Values, x: Value) -> Value:
    is_far = abs(x) >= 1
    t = v.Select(is_far, 1 / abs(x), abs(x))
    y = v.Fma(fused_horner(v, t * t, _FITTED_ARCTANGENT) * (t * t), t, t)
    return with_sign(v.Select(is_far, v.Fma(1.68325555, 0.933189452, -y), y), x)  # the product is pi / 2


@Formula
def sinh(v: Values, x: Value) -> Value:
    """dst = sinh(src). Near 0 its error is absolute."""
    x = v.Widen(x)
    if v.in_registers:
        half = v.Exp(x - math.log(2))
        return half - 0.25 / half
    falling = v.Exp(-x - math.log(2))
    return v.Exp(x - math.log(2)) - falling


@Formula
def cosh(v: Values, x: Value) -> Value:
    """dst = cosh(src)."""
    half = v.Exp(v.Widen(x) - math.log(2))
    return ties_away(v, half + 0.25 / half, x.dtype)


def _by_growth(v: Values, x: Value) -> Value:
    growth = v.Exp(x * 2)
    return (growth - 1) / (growth + 1)


@Formula
def tanh(v: Values, x: Value) -> Value:
    """dst = tanh(src). Near 0 its error is absolute, except with arch 3510's SUBSECTION_COMPENSATION."""
    return _by_growth(v, clip(v, v.Widen(x), 8.8))


@Formula
def fitted_tanh(v: Values, x: Value) -> Value:
    x = v.Widen(x)
    series = fused_horner(v, x * x, (horner(x * x, _FITTED_TANH[:2]), *_FITTED_TANH[2:]))
    return v.Select(abs(x) < 0.55, v.Fma(series * (x * x), x, x), _by_growth(v, v.Min(x, 20)))


@Formula
def asinh(v: Values, x: Value) -> Value:
    """dst = asinh(src), for |src| up to 65504. Near 0 its error is absolute."""
    x = v.Widen(x)
    y = v.Ln(v.Sqrt(x * x + 1) + abs(x))
    return v.Select(x < 0, y * -1, y) if v.in_registers else y * soft_sign(x)


@Formula
def acosh(v: Values, x: Value) -> Value:
    """dst = acosh(src), for src from 1 to 65504."""
    x = v.Widen(x)
    growth = v.Sqrt(x * x - 1) + x
    return v.Ln(growth if v.in_registers else growth * (growth / growth))  # which makes NaN of 0 and infinity


@Formula
def atanh(v: Values, x: Value) -> Value:
    """dst = atanh(src). Near 0 its error is absolute."""
    x = v.Widen(x)
    return v.Ln((x + 1) / (1 - x if v.in_registers else x * -1 + 1)) * 0.5


Asin, Acos, Atan = unary("Asin", asin), unary("Acos", acos), unary("Atan", atan, second=(fitted_atan, {F32}))
Sinh, Cosh, Tanh = unary("Sinh", sinh), unary("Cosh", cosh), unary("Tanh", tanh, second=(fitted_tanh, FLOAT))
Asinh, Acosh, Atanh = unary("Asinh", asinh), unary("Acosh", acosh), unary("Atanh", atanh)
