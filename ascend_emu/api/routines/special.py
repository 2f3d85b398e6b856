"""The error function and its complement. float16 is widened."""

from dataclasses import dataclass
from enum import IntEnum

from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.routines.pointwise import unary
from ascend_emu.api.routines.series import clip, fused_horner, horner, ties_away, with_sign
from ascend_emu.dtypes import F32
from ascend_emu.isa.types import FLOAT

# The vendor's figures for erf(x) / x in powers of x^2, and for erfc(x) exp(x^2) in powers of x.
_ERF_ABOVE = (0.053443748819, 7.5517016694, 101.62808918, 1393.8061484, 5063.7915060, 29639.384698)
_ERF_BELOW = (1, 31.212858877, 398.56963806, 3023.1248150, 13243.365831, 26267.224157)
# fmt: off
_ERFC_ABOVE = (1.735313680e-8, -9.856738394e-7, 2.517003236e-5, -3.848015171e-4, 0.5681528564, 5.245623129,
               21.07740710, 42.12761755, 43.80524149)
_ERFC_BELOW = (1, 9.349684299, 37.56930664, 80.58268949, 91.55653738, 43.80524152)
# For erf(x) / x - 1 in powers of x^2, and past the seam for -log2(erfc(x)) / x - 1 in powers of x.
_NEAR = (8.4834945e-05, -0.00082130916, 0.005213489, -0.026868774, 0.11284005, -0.37612665, 0.12837915)
_FAR = (0.000112198715, -0.0013275252, 0.008396535, -0.040246584, 0.15950431, 0.9129177, 0.62906003)
# fmt: on
_SEAM = 1.00296


class ErfAlgo(IntEnum):
    PADE_APPROXIMATION = 0
    SUBSECTION_POLYNOMIAL_APPROXIMATION = 1


@dataclass
class ErfConfig:
    algo: ErfAlgo = ErfAlgo.PADE_APPROXIMATION


@Formula
def erf(v: Values, x: Value) -> Value:
    """dst = erf(src)."""
    t = clip(v, v.Widen(x), 3.92)
    return ties_away(v, horner(t * t, _ERF_ABOVE) * t / horner(t * t, _ERF_BELOW), x.dtype)


@Formula
def piecewise_erf(v: Values, x: Value) -> Value:
    x = v.Widen(x)
    is_far = abs(x) >= _SEAM
    terms = [v.Select(is_far, far, near) for far, near in zip(_FAR, _NEAR, strict=True)]
    factor = v.Select(is_far, -abs(x), x)
    y = v.Fma(fused_horner(v, v.Select(is_far, abs(x), x * x), terms), factor, factor)
    return v.Select(abs(x) < _SEAM, y, with_sign(1 - v.Exp(y * v.Ln(v.Duplicate(2, F32))), x))


@Formula
def erfc(v: Values, x: Value) -> Value:
    """dst = 1 - erf(src)."""
    t = clip(v, v.Widen(x), 10)
    size = abs(t) + 2.0**-62
    sign, above, below = t / size, horner(size, _ERFC_ABOVE), horner(size, _ERFC_BELOW)
    if v.in_registers:
        return v.Exp(-(size * size)) * sign * above / below + (1 - sign)
    return ties_away(v, above / below * v.Exp(size * size * -1) * sign + (sign * -1 + 1), x.dtype)


Erf, Erfc = unary("Erf", erf, second=(piecewise_erf, FLOAT)), unary("Erfc", erfc)
