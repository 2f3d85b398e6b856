"""What each operator should give, in plain NumPy. Float results are float64, not rounded to the output's dtype."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_quietly = np.errstate(all="ignore")


@_quietly
def silu(x: Array) -> Array:
    wide = x.astype(np.float64)
    return np.asarray(wide / (1 + np.exp(-wide)))


@_quietly
def silu_grad(dy: Array, x: Array) -> Array:
    wide = x.astype(np.float64)
    sigmoid = 1 / (1 + np.exp(-wide))
    return np.asarray(dy.astype(np.float64) * sigmoid * (1 + wide * (1 - sigmoid)))


@_quietly
def lerp(start: Array, end: Array, weight: Array) -> Array:
    """Measured from the nearer end, as PyTorch defines it; that decides the result where an end is infinite."""
    a, b, w = (each.astype(np.float64) for each in (start, end, weight))
    return np.where(w < 0.5, a + w * (b - a), b - (1 - w) * (b - a))


@_quietly
def pow(base: Array, exponent: Array) -> Array:
    if base.dtype.kind in "iu":
        x, b = base.astype(np.int64), exponent.astype(np.int64)
        reciprocal = np.where(abs(x) == 1, np.where(b % 2, x, 1), 0)
        return np.where(b < 0, reciprocal, np.power(x, np.maximum(b, 0))).astype(base.dtype)
    wide, power = base.astype(np.float64), exponent.astype(np.float64)
    if power.size == 1 and abs(power.item()) == 0.5:  # a square root, which differs from pow at -0 and -inf
        return np.where(power > 0, np.sqrt(wide), 1 / np.sqrt(wide))
    return np.asarray(np.float_power(wide, power))


@_quietly
def relu_v2(x: Array) -> tuple[Array, Array]:
    wide = x.astype(x.dtype if x.dtype.kind in "iu" else np.float64)
    mask = np.packbits(wide > 0, bitorder="little").reshape(*x.shape[:-1], x.shape[-1] // 8)
    return np.where(wide <= 0, 0, wide), mask
