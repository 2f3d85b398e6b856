"""What a bound that nobody chose for an operator is widened by.

Each part excuses what the device's arithmetic does to any kernel, however well written. None can excuse a whole
output of zeros, NaN or the wrong sign, which the default bound refuses apart from its elements.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np

from ascend_emu.dtypes import F32, F64, FLOATS, DType
from ascend_emu.testing.inputs.values import Array, limits
from ascend_emu.testing.numerics.bounds import DEFAULTS, scale
from ascend_emu.testing.numerics.ulps import measure, rounds_to_zero, ulp_at
from ascend_emu.testing.verdicts.sensitivity import Rows, Sensitivity, is_float
from ascend_emu.tolerance import PerElement, Tolerance

OWN_ATOL = "the operator's own atol"

_ABSORBED, _FLUSHED = 1 / 64, 1 / 4  # the most that each may cost, as a share of the largest expected value
_TIE = 1 / 64  # the farthest from a tie that a value may lie, and still be rounded the other way
_MOST_ROWS = 4096  # a kernel that sums more in one chain should sum in stages
_EXAMINED = 1 << 16  # elements of rows that have failed; for the rest of the output, the allowance is only estimated
_OVERHEAD = 1 << 10  # the elements that cost as much as asking at all


class DeviceAllowance:
    """Widens the default bound, by asking the reference about other inputs."""

    def __init__(self, output: Array, expected: Array, rows: Callable[[], Rows]) -> None:
        self.output, self.expected, self.find_rows = output, expected, rows
        self.name = "what cancellation and flushing explain"
        self.asked = self.failed = 0  # rows, and elements
        self.estimate: float | None = None
        self.latest: tuple[bytes, Sensitivity] | None = None

    def slack(self, places: Array, got: Array, wanted: Array, excess: Array) -> Array:
        if got.dtype not in FLOATS:
            return _for_integers(wanted.astype(F64), got.dtype) if wanted.dtype in FLOATS else np.zeros(len(places))
        size = np.abs(wanted.astype(F64))
        flushed = (got == 0) & (size < min(float(ml_dtypes.finfo(got.dtype).smallest_normal), _FLUSHED * self._scale))
        slack = np.where(flushed, size, self._absorbed)
        if self._growth:
            slack += self._growth * ulp_at(np.where(size < np.inf, size, 0), F32)
        doubtful, factor = np.flatnonzero(excess > slack), max(1, self._growth / 4)
        if not len(doubtful):
            return slack
        if self._rows.uncut and self.asked >= self._rows.count and not self.failed:
            self._rows, self.latest = self._rows.uncut, None  # each column comes up again in every row
        left = np.ones(len(doubtful), bool)
        for rows, members, within in self._rows.batches(places[doubtful]):
            at, sensitivity, left[members] = doubtful[members], self._sensitivity(rows), False
            slack[at] = self._with_flushing(sensitivity, within, got[at], slack[at])
            if not (hopeless := sensitivity.is_hopeless(excess[at] - slack[at])):
                slack[at] += factor * sensitivity.moves(within, (excess[at] - slack[at]) / factor)
                slack[at] = self._with_flushing(sensitivity, within, got[at], slack[at])
            if self._rows.axes and (excess[at] > slack[at]).any():
                self.failed += max(_OVERHEAD, *(each.size for each in (sensitivity.base, *sensitivity.floats.values())))
            if hopeless or self.failed > _EXAMINED:
                self.estimate = self._absorbed + sensitivity.largest_move
                self.name += ", estimated after the first failures"
                slack[doubtful[left]] += sensitivity.largest_move
                break
        return slack

    def _with_flushing(self, sensitivity: Sensitivity, places: Array, got: Array, slack: Array) -> Array:
        """An element is not judged if it is what the reference gives with subnormal inputs taken for zero."""
        if (other := sensitivity.flushed) is None:
            return slack
        (ulps, atol), errors = DEFAULTS[got.dtype], measure(got, other[places])
        matches = np.abs(errors.difference) <= ulps * errors.ulp + atol * self._scale + slack
        return np.where(matches & (other[places] != sensitivity.base[places]), np.inf, slack)

    @cached_property
    def _scale(self) -> float:
        return scale(self.expected)

    @cached_property
    def _absorbed(self) -> float:
        """A small result of ordinary inputs, as of ln(1 + exp(-9)), has passed through values of ordinary size."""
        ordinary = max((scale(each) for each in self._rows.inputs if is_float(each)), default=0)
        absorbed = DEFAULTS[self.output.dtype][1] * max(0, ordinary - self._scale)
        if rounds_to_zero(np.array(self._scale), self.output.dtype):  # there is no result that this could hide
            return absorbed
        few = 1 / (1 + self.output.size)  # the largest of a few results may be small by chance
        return min(absorbed, max(_ABSORBED, few) * self._scale)

    @cached_property
    def _growth(self) -> float:
        """Of the error of a float32 sum that takes in one row after another, as the gradient of a weight does."""
        output, inputs = self.output, (self._rows.uncut or self._rows).inputs
        summed = [each for each in inputs if is_float(each) and each.ndim > 1 and each.size > output.size]
        rows = max((math.prod(each.shape[:-1]) for each in summed if each.shape[:1] != output.shape[:1]), default=0)
        return math.sqrt(min(rows, _MOST_ROWS)) if output.dtype == F32 else 0

    @cached_property
    def _rows(self) -> Rows:
        return self.find_rows()

    def _sensitivity(self, rows: Array) -> Sensitivity:
        """A long row spans many calls, so the latest rows are kept."""
        if not self.latest or self.latest[0] != rows.tobytes():
            self.latest = rows.tobytes(), Sensitivity(self._rows, rows)
            self.asked += len(rows)
        return self.latest[1]


def _for_integers(wanted: Array, dtype: DType) -> Array:
    """A float reference does not say whether an integer wraps or saturates. Close to a tie, float32 may go either way.

    An exact tie is no matter of precision, but of the rounding mode.
    """
    low, high = limits(dtype)
    near_tie = 0.5 + np.minimum(DEFAULTS[F32][0] * ulp_at(wanted, F32), _TIE)
    beyond = np.isfinite(wanted) & ((wanted < low) | (wanted > high))
    return np.where(beyond, np.inf, np.where(wanted % 1 == 0.5, 0, near_tie))


class OwnAtol:
    """Widens a case file's default bound. The vendor's references work in float32, and so overflow and cancel where
    its kernels do; ours do not."""

    name = OWN_ATOL
    estimate: float | None = None

    def __init__(self, shape: tuple[int, ...], declared: Callable[[], Any]) -> None:
        self.shape, self.declared = shape, declared

    def slack(self, places: Array, got: Array, wanted: Array, excess: Array) -> Array:
        own = self.declared()
        if isinstance(own, PerElement):
            own = own.rule(*(np.broadcast_to(each, self.shape).flat[places] for each in own.arrays))
            return np.broadcast_to(0 if own.atol is None else own.atol, len(places))
        atol = own.atol if isinstance(own, Tolerance) and own.atol is not None else 0
        return np.broadcast_to(atol, self.shape).flat[places]
