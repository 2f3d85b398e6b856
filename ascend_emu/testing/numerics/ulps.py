"""Errors in units in the last place."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ascend_emu.dtypes import BOOL, F64, HIF8, REALS, DType, finfo
from ascend_emu.testing.inputs.values import Array


class Errors(NamedTuple):
    """For each element of a stretch of output."""

    expected: Array  # as float64, and 0 where it is not finite
    difference: Array  # 0 where NaN or inf matches, and inf where it does not
    ulp: Array
    nearest: Array  # whether it is the expected value, correctly rounded

    @property
    def ulps(self) -> Array:
        return self.difference / self.ulp


@cache
def _format(dtype: DType) -> tuple[float, float, float]:
    info = finfo(dtype)
    return float(info.eps), float(info.smallest_subnormal), float(info.max)


def ulp_at(values: Array, dtype: DType) -> Array:
    """The spacing of `dtype` at each float64 value."""
    eps, least, _ = _format(dtype)
    power_of_two = (values.view(np.int64) & 0x7FF0_0000_0000_0000).view(np.float64)
    if dtype == HIF8:  # it loses a bit of fraction at each of these distances from 1
        distance = np.abs(np.frexp(power_of_two)[1] - 1)
        return np.maximum(power_of_two * eps * 2 ** np.searchsorted([3, 7, 15], distance), least)
    return np.maximum(power_of_two * eps, least)


def measure(actual: Array, expected: Array, *, round_expected: bool = False) -> Errors:
    """Call it with NumPy's floating-point warnings off."""
    got, wanted = actual.astype(F64), expected.astype(F64)
    if actual.dtype not in REALS:
        same = actual == (np.rint(wanted) if expected.dtype in REALS and actual.dtype != BOOL else expected)
        difference = np.nan_to_num(got - wanted, nan=np.inf, posinf=np.inf, neginf=np.inf)
        difference = np.where(same, 0, np.where(difference == 0, 1, difference))  # float64 drops low bits
        return Errors(np.nan_to_num(wanted, posinf=0, neginf=0), difference, np.ones(len(got)), same)

    ulp = ulp_at(wanted, actual.dtype)
    rounded = np.rint(wanted / ulp) * ulp
    nearest, difference = got == rounded, got - (rounded if round_expected else wanted)
    eps, _, most = _format(actual.dtype)
    np.copyto(difference, np.inf, where=~np.isfinite(got))
    odd = np.flatnonzero(~(np.abs(wanted) <= most))
    if len(odd):
        a, g = got[odd], wanted[odd]
        overflows = np.isinf(a) & (a * g > 0) & (np.abs(rounded[odd]) > most)
        matches = (a == g) | (np.isnan(a) & np.isnan(g)) | overflows
        # The largest finite value may still be within the bound of one that only just overflows.
        finite = np.isfinite(difference[odd]) & (np.abs(rounded[odd]) <= most * (1 if round_expected else 1 + 32 * eps))
        difference[odd] = np.where(finite, difference[odd], np.where(matches, 0, np.inf))
        nearest[odd] = matches | (finite & nearest[odd])
        wanted[odd[~finite]], ulp[odd[~finite]] = 0, 1
    return Errors(wanted, difference, ulp, nearest)


def rounds_to_zero(values: Array, dtype: DType) -> Array:
    """Whether each float64 value is zero once it is rounded to `dtype`."""
    return np.abs(values) <= (_format(dtype)[1] / 2 if dtype in REALS else 0.5)
