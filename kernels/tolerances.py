"""How far each operator's arithmetic may lie from its reference, worked out from the steps that it takes.

Results are computed in float32 and rounded once to the output's dtype, so each bound is half an ulp for that, plus
the float32 error. An infinite allowance marks inputs for which the vendor's own arithmetic overflows or flushes.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ascend_emu as ae
from ascend_emu.tolerance import PerElement

Array = NDArray[Any]

EXACT = ae.Tolerance(ulps=0, signed_zeros=True)
_EPSILON, _TINY = 2.0**-23, 2.0**-126  # of float32; Exp, Div and Sqrt flush what is smaller than _TINY
_LARGEST = float(np.finfo(np.float32).max)
_FUSING_ARCH = 3510


def silu(x: Array, *, chip: ae.Chip) -> PerElement:
    return ae.Tolerance.per_element(_silu, x)


def silu_grad(dy: Array, x: Array, *, chip: ae.Chip) -> PerElement:
    return ae.Tolerance.per_element(_silu_grad, dy, x)


def lerp(start: Array, end: Array, weight: Array, *, chip: ae.Chip) -> PerElement:
    return ae.Tolerance.per_element(partial(_lerp, chip=chip), start, end, weight)


def pow(base: Array, exponent: Array, *, chip: ae.Chip) -> ae.Tolerance | PerElement:
    if base.dtype.kind in "iu":
        return EXACT
    scalar = float(exponent.item()) if exponent.size == 1 else None
    return ae.Tolerance.per_element(partial(_pow, chip=chip, scalar=scalar), base, exponent)


def _silu(x: Array) -> ae.Tolerance:
    """Where exp(-x) overflows, the result is -0. Float16 takes every step in float16."""
    if x.dtype == np.float16:
        return ae.Tolerance(ulps=2.5, atol=np.where(x < -11, 2e-4, 2.0**-14), signed_zeros=True)
    return ae.Tolerance(ulps=0.5, rtol=2 * _EPSILON, atol=25 * _TINY, signed_zeros=True)


def _silu_grad(dy: Array, x: Array) -> ae.Tolerance:
    """The two terms of 1 + x * (1 - s) cancel near x = -1.28, and s is flushed to 0 below x = -87."""
    size, wide = np.abs(dy.astype(np.float64)), x.astype(np.float64)
    cancelling = 2 * _EPSILON * (1 + np.minimum(np.abs(wide), 20)) / (1 + np.exp(-wide))
    atol = np.where(wide < -87, size * 128 * _TINY, _finite(size * cancelling) + _EPSILON * _TINY)
    return ae.Tolerance(ulps=0.5, rtol=2 * _EPSILON, atol=np.where(np.isnan(atol), 0, atol))


def _lerp(start: Array, end: Array, weight: Array, chip: ae.Chip) -> ae.Tolerance:
    """The span and weight - 1 are rounded before one step, which only the 950 fuses.

    Where nothing is rounded, even a tie must go the right way.
    """
    a, b, w = (each.astype(np.float64) for each in (start, end, weight))
    span, step = b - a, np.where(w < 0.5, w, w - 1)
    error = np.abs(step) * _rounding(span) + np.abs(span) * _rounding(step)
    overflows = np.isinf(_rounding(span))
    if chip.arch != _FUSING_ARCH:
        error += np.abs(step * span) * _EPSILON / 2 + _EPSILON * _TINY
        overflows |= np.isfinite(step * span) & (np.abs(step * span) * (1 + _EPSILON) > _LARGEST)
    if start.dtype != np.float32:
        error += _rounding(np.where(w < 0.5, a, b) + step * span)
    atol = np.where(overflows, np.inf, 2 * _finite(error))
    return ae.Tolerance(ulps=np.where((atol > 0) | (start.dtype == np.float32), 0.5001, 0), atol=atol)


def _pow(base: Array, exponent: Array, chip: ae.Chip, scalar: float | None) -> ae.Tolerance:
    """Power gives inf a little early. The shortcuts that divide or take a root flush a subnormal operand."""
    size, power = np.abs(base.astype(np.float64)), exponent.astype(np.float64)
    doublings, rtol = power * np.log2(size), 3 * _EPSILON
    excused = np.abs(doublings - 128) < 1e-4
    if chip.arch != _FUSING_ARCH:  # exp(b * ln(x)), where the rounding of the product grows with its size
        rtol = _EPSILON * (3 + np.minimum(np.abs(_finite(doublings)), 150))
    if scalar in (0.5, -0.5, -1, -2):
        excused |= (size > 0) & ((size * size if scalar == -2 else size) < _TINY)
    return ae.Tolerance(ulps=0.5, rtol=rtol, atol=np.where(excused, np.inf, _TINY), signed_zeros=True)


def _rounding(exact: Array) -> Array:
    return np.abs(exact.astype(np.float32) - exact)


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)
