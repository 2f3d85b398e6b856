"""The C library's functions on float64 lanes, which threads round to their own types.

Each is a series or a fraction whose coefficients are exact ratios, so every host gives the same bits. They are good
to about twelve digits over the range of float32.
"""

import math
from fractions import Fraction
from itertools import accumulate
from typing import Any

import numpy as np

from ascend_emu.dtypes import F64, S64
from ascend_emu.isa.arithmetic import polynomial
from ascend_emu.isa.lanes import Lanes, where

LN2, LN10, ROOT_PI = 0.6931471805599453, 2.302585092994046, 1.772453850905516
_LN2_REST, _EULER, _LN_ROOT_TAU = 2.3190468138462996e-17, 0.5772156649015329, 0.9189385332046728
_ONE_OVER_PI = 0x517CC1B727220A94FE13ABE8FA9A6EE06DB14ACC9E21C820FF28B1D5EF5DE2B0  # times 2 ** 256
_ROUNDER = 1.5 * 2**52


def _series(x: Lanes, coefficients: Any) -> Lanes:
    """Lowest power first."""
    return polynomial(x, *map(float, reversed([*coefficients])))


def _over(numerator: float, x: Lanes) -> Lanes:
    return x.like(numerator) / x


def _root(x: Lanes) -> Lanes:
    return x.call("sqrt")


def signed_as(size: Lanes, x: Lanes) -> Lanes:
    return size.call("copysign", x)


def _is_negative(x: Lanes) -> Lanes:
    return x.emit("bitcast", S64) < 0


def _clipped(x: Lanes, limit: float) -> Lanes:
    return where(x > limit, limit, where(x < -limit, -limit, x))


def _modulo(x: Lanes, period: int) -> Lanes:
    return x - (x * (1 / period)).call("floor") * period


def power_of_two(n: Lanes) -> Lanes:
    """Of whole numbers within float64's range."""
    return ((n + _ROUNDER).emit("bitcast", S64) + 1023 << 52).view(F64)


def exponent(x: Lanes) -> Lanes:
    return ((x.emit("bitcast", S64) >> 52 & 0x7FF) - 1023).emit("sitofp", F64)


def exp(x: Lanes) -> Lanes:
    clipped = _clipped(x, 700)
    n = (clipped * (1 / LN2)).call("rint")
    r = n.call("fma", -_LN2_REST, n.call("fma", -LN2, clipped))
    result = _series(r, (1 / math.factorial(k) for k in range(13))) * power_of_two(n)
    return where(x > 700, np.inf, where(x < -700, 0, result))


def expm1(x: Lanes) -> Lanes:
    return where(abs(x) < 0.01, x * _series(x, (1 / math.factorial(k) for k in range(1, 7))), exp(x) - 1)


def log(x: Lanes) -> Lanes:
    n = exponent(x * math.sqrt(2))
    m = x * power_of_two(-n)
    s = (m - 1) / (m + 1)
    result = n.call("fma", LN2, s * _series(s * s, (2 / k for k in range(1, 22, 2))))
    return where(x > 0, where(x < np.inf, result, np.inf), where(x.equals(0), -np.inf, x.like(np.nan)))


def log1p(x: Lanes) -> Lanes:
    u = x + 1
    return where(u.equals(1), x, log(u) * where(abs(x) < 0.5, x / (u - 1), 1))


def power(x: Lanes, y: Lanes) -> Lanes:
    size, is_whole = exp(log(abs(x)) * y), y.call("rint").equals(y)
    size = where(abs(x).equals(1) & ~y.is_nan(), 1, size)
    result = where(_is_negative(x) & _modulo(y, 2).equals(1), -size, size)
    result = where((x < 0) & (x > -np.inf) & ~is_whole, np.nan, result)
    return where(y.equals(0) | x.equals(1), 1, result)


def cbrt(x: Lanes) -> Lanes:
    return signed_as(exp(log(abs(x)) / 3), x)


def _on_circle(quarters: Lanes, rest: Lanes) -> tuple[Lanes, Lanes]:
    """The sine and cosine of so many quarter turns, and `rest` times pi."""
    r, quadrant = rest * math.pi, _modulo(quarters, 4)
    sine = r * _series(r * r, (Fraction((-1) ** k, math.factorial(2 * k + 1)) for k in range(8)))
    cosine = _series(r * r, (Fraction((-1) ** k, math.factorial(2 * k)) for k in range(9)))
    swaps = quadrant.equals(1) | quadrant.equals(3)
    sine, cosine = where(swaps, cosine, sine), where(swaps, sine, cosine)
    return where(quadrant >= 2, -sine, sine), where(quadrant.equals(1) | quadrant.equals(2), -cosine, cosine)


def sincospi(x: Lanes) -> tuple[Lanes, Lanes]:
    quarters = (x * 2).call("rint")
    sine, cosine = _on_circle(quarters, x - quarters * 0.5)
    return where(sine.equals(0), signed_as(sine, x), sine), cosine + 0.0


def sincos(x: Lanes) -> tuple[Lanes, Lanes]:
    """1 / pi comes in parts so short that their products with a float32 are exact, and lose only whole turns."""
    quarters = rest = x.like(0)
    for shift in range(256 - 28, 0, -28)[:8]:
        part = x * math.ldexp(_ONE_OVER_PI >> shift & (1 << 28) - 1, shift - 256)
        rest = rest + (part - (part * 0.5).call("rint") * 2)
        whole = (rest * 2).call("rint")
        quarters, rest = quarters + whole, rest - whole * 0.5
    sine, cosine = _on_circle(quarters, rest)
    return where(x.equals(0), x, sine), cosine


def atan2(y: Lanes, x: Lanes) -> Lanes:
    is_steep = abs(y) > abs(x)
    ratio = where(is_steep, abs(x), abs(y)) / where(is_steep, abs(y), abs(x))
    ratio = where(abs(x).equals(abs(y)), where(x.equals(0), 0, x.like(1)), ratio)
    for _ in range(2):  # each halves the angle
        ratio = ratio / (_root(ratio * ratio + 1) + 1)
    angle = ratio * _series(ratio * ratio, (4 * (-1) ** k / (2 * k + 1) for k in range(10)))
    angle = where(is_steep, -angle + math.pi / 2, angle)
    return signed_as(where(_is_negative(x), -angle + math.pi, angle), y)


def other_side(x: Lanes) -> Lanes:
    """Of a right triangle whose hypotenuse is 1."""
    return _root((-x + 1) * (x + 1))


def sinh(x: Lanes) -> Lanes:
    e = expm1(abs(_clipped(x, 700)))
    return signed_as((e + e / (e + 1)) * 0.5, x)


def cosh(x: Lanes) -> Lanes:
    e = exp(abs(x))
    return (e + _over(1, e)) * 0.5


def tanh(x: Lanes) -> Lanes:
    e = expm1(abs(_clipped(x, 40)) * 2)
    return signed_as(e / (e + 2), x)


def asinh(x: Lanes) -> Lanes:
    a = abs(x)
    return signed_as(where(a.equals(np.inf), a, log1p(a + a * a / (_root(a * a + 1) + 1))), x)


def acosh(x: Lanes) -> Lanes:
    return where(x < 1, np.nan, log1p(x - 1 + _root((x - 1) * (x + 1))))


def atanh(x: Lanes) -> Lanes:
    return signed_as(log1p(abs(x) * 2 / (-abs(x) + 1)) * 0.5, x)


def _error_functions(a: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """erf, erfc and erfcx of numbers that are not negative: by a series near 0, and else by a continued fraction."""
    decay, is_near, fraction = exp(-a * a), a < 2.5, a
    terms = accumulate(range(1, 40), lambda term, k: term * Fraction(2, 2 * k + 1), initial=Fraction(2))
    near = a * _series(a * a, terms) * decay / ROOT_PI
    for k in range(32, 0, -1):
        fraction = a + _over(k / 2, fraction)
    far = _over(1 / ROOT_PI, fraction)
    tail = where(is_near, -near + 1, far * decay)
    return where(is_near, near, -tail + 1), tail, where(is_near, tail / decay, far)


def erf(x: Lanes) -> Lanes:
    return signed_as(_error_functions(abs(x))[0], x)


def erfc(x: Lanes) -> Lanes:
    tail = _error_functions(abs(x))[1]
    return where(x < 0, -tail + 2, tail)


def erfcx(x: Lanes) -> Lanes:
    scaled = _error_functions(abs(x))[2]
    return where(x < 0, exp(x * x) * 2 - scaled, scaled)


def _inverse_error(p: Lanes, q: Lanes) -> Lanes:
    """Where erf is p and erfc is q, which lie from 0 to 1. Winitzki's guess, and then Halley's steps."""
    logarithm = log(q * (p + 1))
    middle = logarithm * 0.5 + 2 / (math.pi * 0.147)
    z = _root(abs(_root(middle * middle - logarithm / 0.147) - middle))
    z = where(p < 0.01, p * (ROOT_PI / 2), z)
    for _ in range(3):
        body, tail, _scaled = _error_functions(z)
        step = where(p < 0.5, body - p, q - tail) * exp(z * z) * (ROOT_PI / 2)
        z = z - step / (z * step + 1)
    return where(q.equals(0), np.inf, z)


def erfinv(x: Lanes) -> Lanes:
    return signed_as(_inverse_error(abs(x), -abs(x) + 1), x)


def erfcinv(x: Lanes) -> Lanes:
    return signed_as(_inverse_error(abs(x - 1), where(x > 1, -x + 2, x)), -x + 1)


def lgamma(x: Lanes) -> Lanes:
    """Stirling's series, eight steps further on; and the reflection of that below 0."""
    a, product = abs(x), x.like(1)
    for k in range(8):
        product = product * where(a < 8, a + k, 1)
    z = where(a < 8, a + 8, a)
    terms = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400)
    result = (z - 0.5) * log(z) - z + _LN_ROOT_TAU + _series(_over(1, z * z), terms) / z - log(product)
    result = where(x < 0, log(_over(math.pi, abs(a * sincospi(a)[0]))) - result, result)
    return where(a.equals(np.inf), a, where(x.equals(1) | x.equals(2), 0, result))


def tgamma(x: Lanes) -> Lanes:
    size, floor = exp(lgamma(x)), x.call("floor")
    result = where(x < 0, where(_modulo(floor, 2).equals(1), -size, size), signed_as(size, x))
    return where((x < 0) & floor.equals(x), np.nan, result)


def _bessel_terms(order: int, count: int) -> list[Fraction]:
    return [Fraction(1, math.factorial(k) * math.factorial(k + order)) for k in range(count)]


def _hankel_terms(order: int) -> list[Fraction]:
    ratios = (Fraction(4 * order**2 - (2 * k - 1) ** 2, 8 * k) for k in range(1, 24))
    return [*accumulate(ratios, lambda term, ratio: term * ratio, initial=Fraction(1))]


def bessel_i(x: Lanes, order: int) -> Lanes:
    a = abs(_clipped(x, 600))
    near = _series(a * a * 0.25, _bessel_terms(order, 32)) * (a * 0.5 if order else 1)
    size = where(a < 14, near, _series(_over(-1, a), _hankel_terms(order)) * exp(a) / _root(a * math.tau))
    return signed_as(size, x) if order else size


def bessel_j_y(x: Lanes, order: int) -> tuple[Lanes, Lanes]:
    a, terms, far = abs(x), _bessel_terms(order, 32), _hankel_terms(order)
    square, lead = a * a * -0.25, a * 0.5 if order else a.like(1)
    harmonic = [*accumulate((Fraction(1, k) for k in range(1, 34)), initial=Fraction(0))]
    first = _series(square, terms) * lead
    rest = _series(square, (term * (harmonic[k] + harmonic[k + order]) for k, term in enumerate(terms))) * lead
    second = (first * (log(a * 0.5) + _EULER) * 2 - rest - (_over(2, a) if order else 0)) / math.pi

    sine, cosine = sincos(a)
    sine, cosine = (-sine - cosine, sine - cosine) if order else (sine - cosine, sine + cosine)
    p, q, scale = _series(_over(-1, a * a), far[::2]), _series(_over(-1, a * a), far[1::2]) / a, _root(a * math.pi)
    first = where(a < 14, first, where(a.equals(np.inf), 0, (p * cosine - q * sine) / scale))
    second = where(a < 14, second, where(a.equals(np.inf), 0, (p * sine + q * cosine) / scale))
    second = where(x < 0, np.nan, where(a.equals(0), -np.inf, second))
    return where(_is_negative(x), -first, first) if order else first, second


def fmod(x: Lanes, y: Lanes) -> Lanes:
    """It is exact, so the host's own serves."""
    return Lanes(x.unit, x.unit.builder.frem(x.value, y.value), F64, raw_nan=True)


def remquo(x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """IEEE's remainder, and the low three bits of its quotient."""
    rest = fmod(abs(x), abs(y) * 8)
    quotient = (rest / abs(y)).call("rint")
    rest = where(quotient.equals(0), rest, rest - quotient * abs(y))
    return where(_is_negative(x), -rest, rest), signed_as(_modulo(quotient, 8), x * y)


def norm(*sides: Lanes) -> Lanes:
    total, is_infinite = sides[0] * sides[0], abs(sides[0]).equals(np.inf)
    for side in sides[1:]:
        total, is_infinite = total + side * side, is_infinite | abs(side).equals(np.inf)
    return where(is_infinite, np.inf, _root(total))
