"""Holding each element of an output to its bound, in one pass over it."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from ascend_emu.dtypes import BOOL, F64, REALS
from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.values import Array, limits
from ascend_emu.testing.numerics.bounds import Bound, bound_for
from ascend_emu.testing.numerics.report import BUCKETS, ULP_STEPS
from ascend_emu.testing.numerics.stretches import stretches
from ascend_emu.testing.numerics.ulps import Errors, measure, rounds_to_zero

WORST = 5
_CHANCE_ULPS = 4  # a result this near to the right one may equal what was there before by chance


class Widening(Protocol):
    """More room for the elements that miss their bound."""

    name: str
    estimate: float | None  # a slack for all the remaining elements, once the output has failed anyway

    def slack(self, places: Array, got: Array, wanted: Array, excess: Array) -> Array:
        """For the elements at these flat indices, which miss by `excess`. An infinite slack excuses even NaN."""


class Tally:
    """Call its methods with NumPy's floating-point warnings off."""

    def __init__(
        self,
        actual: Array,
        expected: Array,
        bound: Bound,
        widening: Widening | None = None,
        before: Array | None = None,
    ) -> None:
        self.actual, self.expected, self.bound, self.widening = actual, expected, bound, widening
        self.before = None if before is None else np.broadcast_to(before, actual.shape)
        self.wrong = np.zeros(actual.size, bool)  # its pages are not touched unless something is wrong
        self.worst: list[tuple[float, int]] = []  # errors in ulps, and flat indices
        self.counts = np.zeros(len(BUCKETS), np.int64)
        self.outside = self.past_limit = self.nans = self.unwritten = self.excused = 0
        self.total_ulps = self.max_ulps = self.max_absolute = self.mean_relative = 0.0
        self.excused_nan = self.wants_number = self.has_number = self.wants_sign = self.has_sign = False

    def run(self, *, until_failure: bool = False) -> "Tally":
        start = 0
        for got, wanted, bound in self._stretches():
            errors = measure(got, wanted, round_expected=bound.rounds_expected)
            outside = self._judge(start, got, wanted, errors, bound)
            off = np.abs(ulps := errors.ulps)
            if outside.any():
                self._note_wrong(start, got, wanted, ulps, off, outside)
                if until_failure and self.outside > bound.share * self.actual.size:
                    break
            self._note_errors(errors, ulps, off)
            if bound.wants_substance and not self.has_sign and not self.outside:
                self._note_substance(got, wanted)
            start += len(got)
        return self

    def reasons(self) -> list[str]:
        """Why the output fails."""
        bound, size, found = self.bound, self.actual.size, []
        if self.outside > bound.share * size:
            found.append(f"{self.outside:,} of {size:,} elements are outside the bound")
        else:
            kinds = {"are NaN or should be": self.nans, "were never written": self.unwritten}
            found += [f"{n:,} elements {kind}, which no tolerated fraction covers" for kind, n in kinds.items() if n]
        if self.past_limit:
            found.append(f"{self.past_limit:,} elements are off by more than {bound.limit} and 32 ulp")
        if self.mean_relative >= bound.mean_relative:
            found.append(f"the mean relative error is {self.mean_relative:.3g}, not below {bound.mean_relative:.3g}")
        if not found and ((self.wants_sign and not self.has_sign) or (self.wants_number and not self.has_number)):
            found.append("every result is zero, NaN or of the wrong sign, which only a declared tolerance excuses")
        return found

    @property
    def needs_widening(self) -> bool:
        return self.excused_nan or self.outside + self.excused > self.bound.share * self.actual.size

    def _stretches(self) -> Iterator[tuple[Array, Array, Bound]]:
        """The elements of each stretch, and their own bound."""
        bound, shape = self.bound, self.actual.shape
        varying = {name: size for name in ("ulps", "rtol", "atol") if np.ndim(size := getattr(bound, name))}
        arrays = bound.per_element.arrays if bound.per_element else varying.values()
        for got, wanted, *parts in stretches(self.actual, self.expected, *(_spread(each, shape) for each in arrays)):
            if bound.per_element:
                yield got, wanted, bound_for(bound.per_element.rule(*parts), got.dtype, wanted)
            else:
                sizes: dict[str, Any] = dict(zip(varying, parts, strict=True))
                yield got, wanted, replace(bound, **sizes) if sizes else bound

    def _judge(self, start: int, got: Array, wanted: Array, errors: Errors, bound: Bound) -> Array:
        """Which elements are outside the bound. Those that are not judged lose their errors."""
        distance, allowed = np.abs(errors.difference), bound.allowed(errors)
        estimate = self.widening.estimate if self.widening else None
        if estimate:
            allowed += estimate
        outside = (distance > allowed) | (distance == np.inf)
        if bound.nearest_passes:
            outside &= ~errors.nearest
        if np.max(bound.atol) == np.inf:
            _unjudge(np.broadcast_to(bound.atol == np.inf, outside.shape), errors, outside)
        if self.widening and estimate is None and outside.any():
            places = np.flatnonzero(outside)
            excess = np.where(distance == np.inf, np.inf, distance - allowed)[places]
            slack = self.widening.slack(start + places, got[places], wanted[places], excess)
            excused = places[excess <= slack]
            outside[excused] = False
            self.excused += len(excused)
            self.excused_nan |= bool((np.isnan(got[excused]) != np.isnan(wanted[excused])).any())
            _unjudge(places[slack == np.inf], errors, outside)
        if bound.signed_zeros and got.dtype in REALS:
            zeros = np.flatnonzero((errors.expected == 0) & (bound.atol != np.inf))
            a, g = got[zeros], wanted[zeros]
            outside[zeros] |= (a == 0) & (g == 0) & (np.signbit(a) != np.signbit(g))
        return outside

    def _note_wrong(self, start: int, got: Array, wanted: Array, ulps: Array, off: Array, outside: Array) -> None:
        self.wrong[start : start + len(got)] = outside
        self.outside += int(np.count_nonzero(outside))
        if self.bound.share and self.outside <= self.bound.share * self.actual.size:
            self.nans += int(np.count_nonzero(outside & (np.isnan(got) != np.isnan(wanted))))
            if self.before is not None:
                far = np.flatnonzero(outside & (off > _CHANCE_ULPS))
                self.unwritten += int(np.count_nonzero(got[far] == self.before.flat[start + far]))
        places = np.flatnonzero(outside & (off > (abs(self.worst[-1][0]) if len(self.worst) == WORST else -1)))
        if len(places) > WORST:
            places = places[off[places] >= np.partition(off[places], -WORST)[-WORST]]
        for place in places[np.argsort(-off[places], kind="stable")[:WORST]]:
            self.worst.append((float(ulps[place]), start + int(place)))
        self.worst = sorted(self.worst, key=lambda each: -abs(each[0]))[:WORST]

    def _note_errors(self, errors: Errors, ulps: Array, off: Array) -> None:
        distance = np.abs(errors.difference)
        most, inexact = off.max(), ~errors.nearest
        steps = (*ULP_STEPS, sys.float_info.max)
        beyond = [np.count_nonzero(off > step) if most > step else 0 for step in steps]
        self.counts -= np.diff([len(off), np.count_nonzero(inexact), *beyond, 0])
        if self.bound.limit is not None:
            self.past_limit += int(np.count_nonzero(distance > np.maximum(self.bound.limit, 32 * errors.ulp)))
        if self.bound.mean_relative < np.inf:
            self.mean_relative += (distance / (np.abs(errors.expected) + 1e-7)).sum() / self.actual.size
        if most == np.inf:
            finite = np.flatnonzero(off < np.inf)
            ulps, distance, most = ulps[finite], distance[finite], off[finite].max(initial=0)
        self.total_ulps += float(ulps.sum())
        self.max_ulps = max(self.max_ulps, float(most))
        self.max_absolute = max(self.max_absolute, distance.max(initial=0))

    def _note_substance(self, got: Array, wanted: Array) -> None:
        """Looks for one result that shows the output not to be all zeros, all NaN or all of the wrong sign."""
        a, g = got.astype(F64), wanted.astype(F64)
        number = ~np.isnan(g)
        telling, right = number & ~rounds_to_zero(g, got.dtype), np.sign(a) == np.sign(g)
        if got.dtype not in REALS and got.dtype != BOOL:  # an integer may saturate or wrap
            right |= (a == np.clip(g, *limits(got.dtype))) | ((a - np.rint(g)) % 256.0**got.itemsize == 0)
        self.wants_number |= bool(number.any())
        self.has_number |= bool((number & ~np.isnan(a)).any())
        self.wants_sign |= bool(telling.any())
        self.has_sign |= bool((telling & right).any())


def _unjudge(which: Array, errors: Errors, outside: Array) -> None:
    outside[which], errors.difference[which], errors.nearest[which] = False, 0, True


def _spread(size: Array, shape: tuple[int, ...]) -> Array:
    try:
        return np.broadcast_to(size, shape)
    except ValueError:
        raise InputError(f"a tolerance of shape {np.shape(size)} does not fit an output of shape {shape}") from None
