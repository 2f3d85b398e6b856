"""What the default bound is widened by for an operator, whose reference can be asked about other inputs.

Each part excuses what the device's arithmetic does to any kernel, however well written.
"""

from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ascend_emu.dtypes import BF16, F16, F32, F64, FLOATS
from ascend_emu.testing.inputs.values import Array, limits
from ascend_emu.testing.numerics.bounds import DEFAULTS, scale
from ascend_emu.testing.numerics.compare import compare

Reference = Callable[[Sequence[Any]], Array]

_INPUT_ULPS = {F16: 1, BF16: 1, F32: 8}  # a float32 kernel may chain several steps; narrower ones mostly widen first
_NUDGES = 4


@np.errstate(all="ignore")
def allowance(output: Array, expected: Array, inputs: Sequence[Any], reference: Reference) -> Any:
    """For each element; infinite where it is not to be judged."""
    if output.dtype not in FLOATS:  # a float reference does not say whether an integer wraps or saturates
        low, high = limits(output.dtype)
        beyond = expected.dtype in FLOATS and np.isfinite(expected) & ((expected < low) | (expected > high))
        return np.where(beyond, np.inf, 0)
    floats = {n: each for n, each in enumerate(inputs) if each is not None and each.dtype in _INPUT_ULPS}
    # A tiny result of ordinary inputs, as of ln(1 + exp(-20)), has passed through values of ordinary size.
    slack: Any = DEFAULTS[output.dtype][1] * max(0, max(map(scale, floats.values()), default=0) - scale(expected))
    for position in floats:
        slack = slack + _sensitivity(expected.astype(F64), inputs, position, reference)
    flushed = [_flushed(each) if n in floats else each for n, each in enumerate(inputs)]
    if any(flushed[n].tobytes() != floats[n].tobytes() for n in floats):
        other = reference(flushed)
        found, excused = compare(output, other, slack=slack), np.array(other != expected)
        if found.outside and found.wrong is not None:
            excused.flat[found.wrong] = False
        slack = np.where(excused, np.inf, slack)
    return slack


def _flushed(values: Array) -> Array:
    """Div, Sqrt and Ln on the 950 take a subnormal for zero."""
    tiny = np.abs(values) < ml_dtypes.finfo(values.dtype).smallest_normal
    return np.where(tiny, values * values.dtype.type(0), values)


def _sensitivity(expected: Array, inputs: Sequence[Any], position: int, reference: Reference) -> Array:
    """How far the reference moves when one input moves by its last bits.

    Where terms cancel, no kernel is accurate in ulps of the result; this tells such elements from wrong ones.
    The smaller of two opposite moves counts, so that a step, as at a threshold, excuses nothing.
    """
    given, most = inputs[position], np.zeros(expected.shape)

    def moved(towards: Array) -> Array:
        nudged = np.asarray(np.nextafter(given, towards.astype(given.dtype)))
        return np.abs(reference([*inputs[:position], nudged, *inputs[position + 1 :]]).astype(F64) - expected)

    bits = np.random.PCG64(position).random_raw(given.size).reshape(given.shape)
    for nudge in range(_NUDGES):
        towards = np.where(bits >> nudge & 1, np.inf, -np.inf)
        most = np.fmax(most, np.minimum(moved(towards), moved(-towards)))
    return _INPUT_ULPS[given.dtype] * np.where(np.isfinite(most), most, 0)
