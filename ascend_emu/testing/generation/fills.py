"""The odd values that generated cases hold."""

import math
from collections.abc import Sequence

import ml_dtypes
import numpy as np

from ascend_emu.dtypes import F16, FLOATS, DType, Spec
from ascend_emu.testing.inputs.values import Range

ROW_FILLS = 5
_SCALARS = (0, 1, 2, 3, -1, -2, 0.5, -0.5, 4, 7, -3, 2.5, 100, -0.0, math.inf, -math.inf, math.nan)


def row_fills(dtype: DType) -> list[Range | str]:
    """For an operator that combines elements: one kind at a time, and none whose square overflows."""
    if dtype not in FLOATS:
        return ["", "", "", "wide", "special"]
    least, large = float(ml_dtypes.finfo(dtype).smallest_subnormal), 100.0 if dtype == F16 else 1e12
    with_extras = [(0.0, -0.0, least, -least), (math.nan,), (math.inf, -math.inf)]
    return [*(Range(-4, 4, extras) for extras in with_extras), Range(-large, large), Range(-1 / large, 1 / large)]


def scalars(dtype: DType, domain: Sequence[float] | str) -> list[Range]:
    """For a lone element, which a kernel may read and branch on."""
    extremes = [int(np.iinfo(dtype).max)] if dtype.kind in "iu" else []
    usual = (value for value in (*_SCALARS, *extremes) if dtype in FLOATS or type(value) is int)
    return [Range(value, value) for value in (*usual, *(() if isinstance(domain, str) else domain))]


def within(domain: Sequence[float], spec: Spec, wanted: Range | str) -> Range:
    """A lone element is the constant that is wanted, if it may be; or else an ordinary value.

    Drawn by chance it would be alike in every case, and often a bound, such as a learning rate of 0.
    """
    low, high, *extras = domain
    if spec.size != 1:
        return Range(low, high, tuple(extras))
    if isinstance(wanted, Range) and wanted.low is wanted.high and (low <= wanted.low <= high or wanted.low in extras):
        return wanted
    first, last = max(low, min(high, 0) - 8), min(high, max(low, 0) + 8)
    value = first + (last - first) * 0.7
    value = value if spec.dtype in FLOATS else min(math.ceil(value), high)
    return Range(value, value)
