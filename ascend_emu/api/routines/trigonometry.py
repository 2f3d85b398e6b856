"""The circular and hyperbolic functions and their inverses. float16 is computed in float32."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.routines.overloads import ONLY_3510, Scratch, require_types, routine
from ascend_emu.api.routines.pointwise import apply, unary
from ascend_emu.api.routines.series import clip, polynomial, with_sign
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.types import FLOAT

# The vendor's figures: pi in parts whose multiples are exact, and sin(r) / r in powers of r^2.
_PI_PARTS = (3.140625, 0.0009670257568359375, 6.2771141529083251953125e-7, 1.21644916362129e-10, -1.02917674382752e-13)
_SINE = (2.604926501e-6, -1.980894471e-4, 8.333049340e-3, -0.1666665792, 1)
# Fits of f(x) / x in powers of x^2, at Chebyshev points: up to 0.5, 1 and 0.6.
_ARCSINE = (0.042499125, 0.023943283, 0.045531627, 0.074946, 0.16666785, 1)
_ARCTANGENT = (2.7817078e-3, -0.015793836, 0.042241037, -0.07465779, 0.10622653, -0.1419892, 0.19992018, -0.33333045, 1)
_TANH = (-0.00584539, 0.020747494, -0.053766757, 0.13331664, -0.3333328, 1)
_TURNS = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410  # 2^192 / (2 pi)
_NEAR = 65504  # the manual's limit for the reduction by _PI_PARTS


class SinAlgo(IntEnum):
    POLYNOMIAL_APPROXIMATION = 0
    RADIAN_REDUCTION = 1


class TanhAlgo(IntEnum):
    INTRINSIC = 0
    SUBSECTION_COMPENSATION = 1


class AtanAlgo(IntEnum):
    TAYLOR_EXPANSION = 0
    POLYNOMIAL_APPROXIMATION = 1


@dataclass
class SinConfig:
    algo: SinAlgo = SinAlgo.POLYNOMIAL_APPROXIMATION


@dataclass
class TanhConfig:
    algo: TanhAlgo = TanhAlgo.INTRINSIC


@dataclass
class AtanConfig:
    algo: AtanAlgo = AtanAlgo.TAYLOR_EXPANSION


CosAlgo, CosConfig = SinAlgo, SinConfig


def nearest(v: Values, x: Value) -> Value:
    return v.Truncate(x, RoundMode.CAST_RINT)


def near_sine(v: Values, r: Value) -> Value:
    """For r within a quarter turn of 0."""
    return r * polynomial(v, r * r, _SINE)


def _turns(v: Values, x: Value) -> tuple[Value, Value]:
    """x / 2 pi, less its whole turns, as the sum of two floats. It needs a fused multiply-add."""
    high = low = v.Duplicate(0, x.dtype)
    for end in range(24, 193, 24):
        shift = 64 * (end > 96)  # keeps the last digits of the constant from underflowing
        scaled, digits = x * 2.0**-shift if shift else x, (_TURNS >> 192 - end & 0xFFFFFF) * 2.0 ** (shift - end)
        product = scaled * digits
        for term in (product, v.Fma(scaled, digits, -product)):
            fraction = term - nearest(v, term)
            total = high + fraction
            taken = total - high
            low, high = low + ((high - (total - taken)) + (fraction - taken)), total - nearest(v, total)
    return high, low


def _sine(v: Values, x: Value, ahead: float, precise: bool) -> Value:
    """sin(x + ahead * pi). With x + ahead * pi = k * pi + r, that is sin(r), negated if k is odd."""
    k = nearest(v, v.Fma(x, 1 / math.pi, ahead) if ahead else x * (1 / math.pi))
    r, multiple = x, k - ahead if ahead else k
    for part in _PI_PARTS:
        r = v.Fma(multiple, -part, r)
    if precise:
        high, low = _turns(v, x)
        far_k, is_near = nearest(v, v.Fma(high, 2, ahead)), abs(x) <= _NEAR
        far_r = (v.Fma(far_k - ahead, -0.5, high) + low) * (2 * math.pi)
        k, r = v.Select(is_near, k, far_k), v.Select(is_near, r, far_r)
    sign = v.Fma(v.Fma(v.Truncate(k * 0.5, RoundMode.CAST_FLOOR), -2, k), -2, 1)
    return clip(v, near_sine(v, r) * sign, 1)


@Formula
def sin(v: Values, x: Value, *, precise: bool = False) -> Value:
    """dst = sin(src), for |src| up to 65504; or for any, with arch 3510's RADIAN_REDUCTION."""
    return _sine(v, v.Widen(x), 0, precise)


@Formula
def cos(v: Values, x: Value, *, precise: bool = False) -> Value:
    """dst = cos(src), for |src| up to 65504; or for any, with arch 3510's RADIAN_REDUCTION."""
    return _sine(v, v.Widen(x), 0.5, precise)


@Formula
def sin_cos(v: Values, x: Value) -> tuple[Value, Value]:
    return _sine(v, v.Widen(x), 0, True), _sine(v, v.Widen(x), 0.5, True)


@Formula
def tan(v: Values, x: Value) -> Value:
    """dst = tan(src), for |src| up to 65504."""
    return _sine(v, v.Widen(x), 0, False) / _sine(v, v.Widen(x), 0.5, False)


def _small_arcsine(v: Values, a: Value) -> Value:
    """asin(a) up to a = 0.5, and past that acos(a) / 2."""
    square = v.Min(a * a, v.Fma(a, -0.5, 0.5))
    return v.Select(a <= 0.5, a, v.Sqrt(square)) * polynomial(v, square, _ARCSINE)


@Formula
def asin(v: Values, x: Value) -> Value:
    """dst = the arcsine of src."""
    x = v.Widen(x)
    y = _small_arcsine(v, abs(x))
    return with_sign(v, v.Select(abs(x) <= 0.5, y, v.Fma(y, -2, math.pi / 2)), x)


@Formula
def acos(v: Values, x: Value) -> Value:
    """dst = the arccosine of src."""
    x = v.Widen(x)
    y = with_sign(v, _small_arcsine(v, abs(x)), x)
    return v.Select(abs(x) <= 0.5, math.pi / 2 - y, v.Fma(y, 2, v.Select(x < 0, math.pi, 0)))


@Formula
def atan(v: Values, x: Value, *, precise: bool = False) -> Value:
    """dst = the arctangent of src. Both of the vendor's algorithms give the same result here."""
    x = v.Widen(x)
    t = v.Min(abs(x), 1 / abs(x))
    y = t * polynomial(v, t * t, _ARCTANGENT)
    return with_sign(v, v.Select(abs(x) <= 1, y, math.pi / 2 - y), x)


@Formula
def sinh(v: Values, x: Value) -> Value:
    """dst = sinh(src). Near 0 its error is absolute."""
    x = v.Widen(x)
    return v.Exp(x - math.log(2)) - v.Exp(-x - math.log(2))


@Formula
def cosh(v: Values, x: Value) -> Value:
    """dst = cosh(src)."""
    half = v.Exp(abs(v.Widen(x)) - math.log(2))
    return half + 0.25 / half


@Formula
def tanh(v: Values, x: Value, *, precise: bool = False) -> Value:
    """dst = tanh(src). Near 0 its error is absolute, except with arch 3510's SUBSECTION_COMPENSATION."""
    x = v.Widen(x)
    growth = v.Exp(clip(v, x, 8.8) * 2)
    y = (growth - 1) / (growth + 1)
    return v.Select(abs(x) < 0.6, x * polynomial(v, x * x, _TANH), y) if precise else y


@Formula
def asinh(v: Values, x: Value) -> Value:
    """dst = asinh(src), for |src| up to 65504. Near 0 its error is absolute."""
    x = v.Widen(x)
    return with_sign(v, v.Ln(abs(x) + v.Sqrt(x * x + 1)), x)


@Formula
def acosh(v: Values, x: Value) -> Value:
    """dst = acosh(src), for src from 1 to 65504."""
    x = v.Widen(x)
    return v.Ln(x + v.Sqrt(v.Fma(x, x, -1)))


@Formula
def atanh(v: Values, x: Value) -> Value:
    """dst = atanh(src). Near 0 its error is absolute."""
    x = v.Widen(x)
    return v.Ln((x + 1) / (1 - x)) * 0.5


Sin, Cos, Tan = unary("Sin", sin), unary("Cos", cos), unary("Tan", tan)
Asin, Acos, Atan = unary("Asin", asin), unary("Acos", acos), unary("Atan", atan)
Sinh, Cosh, Tanh = unary("Sinh", sinh), unary("Cosh", cosh), unary("Tanh", tanh)
Asinh, Acosh, Atanh = unary("Asinh", asinh), unary("Acosh", acosh), unary("Atanh", atanh)


@routine(arches=ONLY_3510)
def SinCos(
    dst0: LocalTensor, dst1: LocalTensor, src: LocalTensor, sharedTmpBuffer: Scratch, count: int, *, config: Any = None
) -> None:
    """dst0 = sin(src) and dst1 = cos(src), for any src."""
    require_types("SinCos", FLOAT, dst0, dst1, src)
    apply("SinCos", sin_cos, [dst0, dst1], [src], sharedTmpBuffer, count)
