"""The error and gamma functions. float16 is computed in float32."""

import math
from dataclasses import dataclass
from enum import IntEnum

from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.routines.pointwise import unary
from ascend_emu.api.routines.series import clip, polynomial, with_sign
from ascend_emu.api.routines.trigonometry import near_sine, nearest

# The vendor's figures for erf(x) / x in powers of x^2, and for erfc(x) exp(x^2) in powers of x.
_ERF_ABOVE = (0.053443748819, 7.5517016694, 101.62808918, 1393.8061484, 5063.7915060, 29639.384698)
_ERF_BELOW = (1, 31.212858877, 398.56963806, 3023.1248150, 13243.365831, 26267.224157)
# fmt: off
_ERFC_ABOVE = (1.735313680e-8, -9.856738394e-7, 2.517003236e-5, -3.848015171e-4, 0.5681528564, 5.245623129,
               21.07740710, 42.12761755, 43.80524149)
_ERFC_BELOW = (1, 9.349684299, 37.56930664, 80.58268949, 91.55653738, 43.80524152)
# Fits at Chebyshev points: erf(x) / x in powers of x^2 up to 1; and for x from 1 to 8, in powers of ln x,
# lgamma and digamma divided by the factors of their roots.
_ERF_NEAR = (7.847259e-5, -8.008189e-4, 5.188099e-3, -0.026853692, 0.112835824, -0.37612626, 1.1283791)
_LGAMMA = (4.3016757e-6, -2.747985e-5, 1.9446014e-5, 4.9649534e-6, -6.114939e-4, 0.032816287, -0.24525231, 0.5772157)
_DIGAMMA = (-5.9072776e-5, 9.07603e-4, -6.545527e-3, 0.029981924, -0.104570076, 0.3251329, -0.85469437, 1.2503802)
# fmt: on
_ROOT, _ROOT_LOW = 1.4616321325302124, 1.243815e-8  # of digamma
_FAR = 8  # from here the asymptotic series serve


class ErfAlgo(IntEnum):
    PADE_APPROXIMATION = 0
    SUBSECTION_POLYNOMIAL_APPROXIMATION = 1


@dataclass
class ErfConfig:
    algo: ErfAlgo = ErfAlgo.PADE_APPROXIMATION


def _tail(v: Values, x: Value) -> Value:
    """erfc(|x|)."""
    a = v.Min(abs(x), 10)
    return v.Exp(-a * a) * (polynomial(v, a, _ERFC_ABOVE) / polynomial(v, a, _ERFC_BELOW))


@Formula
def erf(v: Values, x: Value, *, precise: bool = False) -> Value:
    """dst = erf(src)."""
    x = v.Widen(x)
    if precise:
        return v.Select(abs(x) < 1, x * polynomial(v, x * x, _ERF_NEAR), with_sign(v, 1 - _tail(v, x), x))
    x = clip(v, x, 3.92)
    return x * polynomial(v, x * x, _ERF_ABOVE) / polynomial(v, x * x, _ERF_BELOW)


@Formula
def erfc(v: Values, x: Value) -> Value:
    """dst = 1 - erf(src)."""
    x = v.Widen(x)
    return v.Select(x < 0, 2 - _tail(v, x), _tail(v, x))


def _from_one(v: Values, a: Value) -> tuple[Value, Value]:
    """y - 1 without rounding, and ln y; where y is a, or a + 1 if that is below 1."""
    past_one = v.Select(a < 1, a, a - 1)
    return past_one, v.Ln(past_one + 1)


@Formula
def lgamma(v: Values, x: Value) -> Value:
    """dst = ln |gamma(src)|."""
    x = v.Widen(x)
    a = abs(x)
    past_one, ln_y = _from_one(v, a)
    near = past_one * (past_one - 1) * polynomial(v, ln_y, _LGAMMA) - v.Ln(v.Min(a, 1))
    stirling = polynomial(v, 1 / (a * a), (1 / 1260, -1 / 360, 1 / 12)) / a + (math.log(2 * math.pi) - 1) / 2
    y = v.Select(a < _FAR, near, v.Fma(a - 0.5, ln_y - 1, stirling))
    sine = near_sine(v, abs(a - nearest(v, a)) * math.pi)
    y = v.Select(x < 0, math.log(math.pi) - v.Ln(sine) - v.Ln(a) - y, y)
    return v.Select((a == math.inf) | ((x < 0) & (sine == 0)), math.inf, y)


@Formula
def digamma(v: Values, x: Value) -> Value:
    """dst = the derivative of ln gamma at src."""
    x = v.Widen(x)
    a = v.Select(x < 0, 1 - x, x)
    past_one, ln_y = _from_one(v, a)
    near = (past_one - (_ROOT - 1) - _ROOT_LOW) * polynomial(v, ln_y, _DIGAMMA) - v.Select(a < 1, 1 / a, 0)
    y = v.Select(a < _FAR, near, ln_y - polynomial(v, 1 / a, (1 / 252, 0, -1 / 120, 0, 1 / 12, 1 / 2, 0)))
    fraction = x - nearest(v, x)
    cotangent = near_sine(v, (0.5 - abs(fraction)) * math.pi) / near_sine(v, fraction * math.pi)
    return v.Select(x < 0, v.Select(fraction == 0, math.nan, v.Fma(cotangent, -math.pi, y)), y)


Erf, Erfc = unary("Erf", erf), unary("Erfc", erfc)
Lgamma, Digamma = unary("Lgamma", lgamma), unary("Digamma", digamma)
