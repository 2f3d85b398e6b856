"""The signature of a wrong rounding mode."""

import numpy as np

from ascend_emu.dtypes import finfo
from ascend_emu.testing.inputs.values import Array
from ascend_emu.testing.numerics.ulps import measure

_SAMPLE = 1 << 13
_STRAYS = 0.01  # the share of the results that may contradict an explanation


def one_way_rounding(actual: Array, expected: Array) -> str:
    """Says so if the results look rounded in one direction, as by CAST_CEIL, CAST_FLOOR or CAST_TRUNC.

    Such errors fill one side of zero, up to 1 ulp, and leave the other side empty. Inexact arithmetic scatters to
    both sides. A rounded constant leans to one side too, so it must be ruled out.
    """
    sample = slice(None, None, actual.size // _SAMPLE | 1)
    errors = measure(actual.flat[sample], expected.flat[sample])
    _, distinct = np.unique(errors.expected, return_index=True)  # a repeated value is no further evidence
    wanted, ulps, ulp = errors.expected[distinct], errors.ulps[distinct], errors.ulp[distinct]
    telling = np.isfinite(ulps) & (ulp > float(finfo(actual.dtype).smallest_subnormal)) & (wanted != 0)
    between = telling & (wanted % ulp != 0)
    if between.any():
        telling, least_share = between, 0.25
    elif actual.dtype.itemsize == 2:
        least_share = 0.35
    else:  # against rounded float32 values, a rounded constant looks just the same
        return ""
    ulps, sign, relative_ulp = ulps[telling], np.sign(wanted[telling]), ulp[telling] / np.abs(wanted[telling])
    for way, signed in {"up": ulps, "down": -ulps, "toward zero": -ulps * sign, "away from zero": ulps * sign}.items():
        wrong, strays = np.count_nonzero(signed > 0.5), np.count_nonzero((signed < -0.02) | (signed > 1.02))
        if wrong >= max(16, least_share * len(ulps)) and strays <= _STRAYS * len(ulps):
            if _strays_from_a_factor(ulps * sign, relative_ulp) <= strays + _STRAYS * len(ulps):
                return ""
            return f"{wrong / len(ulps):.0%} of the results are rounded wrongly, all {way}: check the rounding mode"
    return ""


def _strays_from_a_factor(outward: Array, relative_ulp: Array) -> int:
    """How many results are not `expected * factor` rounded to nearest, for the one factor that explains most.

    `sum * float32(1 / 768)` has the very bits of `sum / 768` rounded away from zero, and no mode is at fault.
    Each result allows an interval of factors; this counts the intervals that miss the most crowded point.
    """
    lows, highs = np.sort((outward - 0.5) * relative_ulp), np.sort((outward + 0.5) * relative_ulp)
    holding = np.arange(1, len(lows) + 1) - np.searchsorted(highs, lows)
    return len(lows) - int(holding.max())
