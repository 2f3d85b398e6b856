"""Plain models of the casts to floats of 8 and 4 bits."""

import math

import numpy as np
import pytest

import ascend_emu as ae
from ascend_emu.dtypes import E1M2, HIF8

Mode = ae.RoundMode
needs_en_dtypes = pytest.mark.skipif(bool(HIF8.names), reason="en_dtypes is not installed")
FLOAT4 = ["float4_e2m1fn", pytest.param("float4_e1m2", marks=needs_en_dtypes)]


def to_float4(x, dtype, mode):
    """The nearer, or the chosen, of the two values of the type that lie round each number."""
    sizes = np.arange(8) / 4 if dtype == E1M2 else np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    x = np.where(np.isnan(x), 0, x.astype(np.float64))
    size = np.minimum(abs(x), sizes[-1])
    above = np.searchsorted(sizes, size)
    below = above - (sizes[above] > size)
    lean = (size - sizes[below]) - (sizes[above] - size)
    up = {
        Mode.CAST_RINT: (lean > 0) | ((lean == 0) & (below % 2 == 1)),
        Mode.CAST_ROUND: lean >= 0,
        Mode.CAST_FLOOR: x < 0,
        Mode.CAST_CEIL: x > 0,
        Mode.CAST_TRUNC: False,
    }[mode]
    return np.copysign(sizes[np.where(up, above, below)], x).astype(dtype)


def _hybrid(value, digits):
    """One number, by the rule on the manual's page for Cast. `digits` is the length of its type's fraction."""
    if value == 0 or not math.isfinite(value):
        return value
    exponent = math.frexp(value)[1] - 1
    if abs(exponent) < 4 or exponent > 15:
        return value  # NumPy's own rounding, with ties away from zero, is right for these
    if exponent < -23:
        return 0
    significand = int(math.ldexp(abs(value), digits - exponent))
    kept = 2 if abs(exponent) < 8 else 1 if abs(exponent) < 16 else 0 if exponent > -23 else -1
    width, threshold = (14, significand % 2**14) if digits == 23 else (2, significand % 2 * 2 + 1)
    whole, rest = divmod(significand, 2 ** (digits - kept))
    return math.copysign(math.ldexp(whole + (rest >> digits - kept - width >= threshold), exponent - kept), value)


def to_hifloat8(x, mode):
    if mode == Mode.CAST_HYBRID:
        x = np.array([_hybrid(float(each), np.finfo(x.dtype).nmant) for each in x])
    return x.astype(np.float32).astype(HIF8)


def pairs(x):
    """The bytes that hold these 4-bit elements."""
    halves = x.view(np.uint8) & 15
    return halves[::2] | halves[1::2] << 4


def every(dtype):
    dtype = np.dtype(dtype)
    return np.arange(16 if "4_" in dtype.name else 256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)


def quotient(x, y, part):
    """Smith's method, rounded at each step."""
    a, b, c, d = (each.astype(np.complex64).view(np.float32)[k::2].astype(part) for each in (x, y) for k in (0, 1))
    flat = abs(c) >= abs(d)
    ratio = np.where(flat, d / c, c / d)
    scale = part(1) / np.where(flat, c + d * ratio, d + c * ratio)
    return np.where(flat, a + b * ratio, a * ratio + b) * scale, np.where(flat, b - a * ratio, b * ratio - a) * scale
