"""Judging an array against the expected one, element by element."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ascend_emu.dtypes import ALL, BF16, F16, F32, F64, FLOATS
from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.files import as_array
from ascend_emu.testing.inputs.values import Array
from ascend_emu.testing.numerics.bounds import Bound, Rule, bound_for
from ascend_emu.testing.numerics.patterns import patterns
from ascend_emu.testing.numerics.report import BUCKETS, ULP_STEPS, Comparison, Element
from ascend_emu.testing.numerics.ulps import Errors, measure, one_way_rounding
from ascend_emu.tolerance import Tolerance

Inputs = Mapping[str, Any] | Sequence[Any]

_CHUNK = 1 << 14  # small enough for the float64 temporaries to stay in the cache
_WORST = 5
_TOO_COARSE = {F16: {BF16}, BF16: {F16}, F32: {F16, BF16}, F64: {F16, BF16, F32}}


def assert_close(actual: Any, expected: Any, tolerance: Rule = None, *, inputs: Inputs = (), **bound: Any) -> None:
    """Raise an AssertionError that explains the difference, unless every element is within the bound.

    `expected` has the dtype of `actual`, or a more precise one. Both may be tuples of outputs. `tolerance` is a
    `Tolerance`, whose fields may be given as keywords instead, or the name of a criterion. The `inputs` are shown
    beside the worst elements.
    """
    __tracebackhide__ = True
    if bound and tolerance is not None:
        raise InputError(f"give either a tolerance or {', '.join(bound)}, not both")
    rule = Tolerance(**bound) if bound else tolerance
    if not isinstance(actual, tuple):
        found = [compare(actual, expected, rule, inputs=inputs)]
    elif isinstance(expected, tuple | list) and len(expected) == len(actual):
        pairs = enumerate(zip(actual, expected, strict=True))
        found = [compare(*pair, rule, inputs=inputs, name=f"output{number}") for number, pair in pairs]
    else:
        raise AssertionError(f"there are {len(actual)} outputs, but not as many expected values")
    if failed := [str(each) for each in found if not each.ok]:
        raise AssertionError("\n".join(failed))


@np.errstate(all="ignore")
def compare(
    actual: Any, expected: Any, tolerance: Rule = None, *, inputs: Inputs = (), name: str = "actual", slack: Any = 0
) -> Comparison:
    """What `assert_close` finds, as data. `slack` is added to the bound of each element."""
    got, wanted = _numbers(actual), _numbers(expected)
    if got.shape != wanted.shape:
        return Comparison(name, [f"its shape is {got.shape}, but {wanted.shape} was expected"])
    if wanted.dtype in _TOO_COARSE.get(got.dtype, ()):
        return Comparison(name, [f"its dtype is {got.dtype}, but {wanted.dtype} was expected"])
    bound = bound_for(tolerance, got.dtype, wanted)
    named, bound = str(bound), replace(bound, atol=bound.atol + slack)
    flat, flat_wanted = got.reshape(-1), wanted.reshape(-1)
    result = _tally(Comparison(name, bound=named, size=got.size), got, flat_wanted, bound)
    misrounded = result.histogram["nearest"] < got.size
    if misrounded and bound.bias and got.dtype in FLOATS and (bias := one_way_rounding(flat, flat_wanted)):
        result.reasons.append(bias)
    if not result.ok:
        _explain(result, got, flat_wanted, bound, _aligned(inputs, got.shape))
    return result


def _numbers(value: Any) -> Array:
    array = as_array(value)
    if array.dtype == "V2":  # what np.load makes of bfloat16
        return array.view(BF16)
    if array.dtype == np.longdouble:
        return array.astype(F64)
    if array.dtype not in ALL:
        raise InputError(f"only real numbers can be compared, not {type(value).__name__} of dtype {array.dtype}")
    return array


def _stretches(actual: Array, expected: Array, bound: Bound) -> Iterator[tuple[int, Errors, Array]]:
    """For each stretch of the output: where it starts, its errors, and which of them are outside the bound."""
    flat = actual.reshape(-1)
    sizes = [_spread(size, actual.shape) for size in (bound.ulps, bound.rtol, bound.atol)]
    for start in range(0, flat.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        errors = measure(flat[part], expected[part], round_expected=bound.rounds_expected)
        ulps, rtol, atol = (size[part] if np.ndim(size) else size for size in sizes)
        distance, allowed = np.abs(errors.difference), ulps * errors.ulp + rtol * np.abs(errors.expected) + atol
        outside = (distance > allowed) | (distance == np.inf)
        if bound.nearest_passes:
            outside &= ~errors.nearest
        if bound.signed_zeros and flat.dtype in FLOATS:
            outside |= (
                (flat[part] == 0) & (expected[part] == 0) & (np.signbit(flat[part]) != np.signbit(expected[part]))
            )
        if np.max(atol) == np.inf:
            excused = np.broadcast_to(atol == np.inf, outside.shape)
            outside[excused], errors.difference[excused], errors.nearest[excused] = False, 0, True
        yield start, errors, outside


def _spread(size: Any, shape: tuple[int, ...]) -> Any:
    try:
        return np.broadcast_to(size, shape).reshape(-1) if np.ndim(size) else float(size)
    except ValueError:
        raise InputError(f"a tolerance of shape {np.shape(size)} does not fit an output of shape {shape}") from None


def _tally(result: Comparison, actual: Array, expected: Array, bound: Bound) -> Comparison:
    counts, total, relative, beyond = np.zeros(len(BUCKETS), np.int64), 0.0, 0.0, 0
    for _, errors, outside in _stretches(actual, expected, bound):
        result.outside += int(np.count_nonzero(outside))
        ulps = errors.ulps
        wrong = np.abs(ulps[~errors.nearest])
        counts += np.bincount(1 + np.searchsorted([*ULP_STEPS, sys.float_info.max], wrong), minlength=len(BUCKETS))
        if len(wrong) and wrong.max() == np.inf:
            ulps[np.isinf(ulps)] = 0
        total, result.max_ulps = total + ulps.sum(), float(max(result.max_ulps, ulps.max(), -ulps.min()))
        result.max_absolute = max(result.max_absolute, float(np.abs(ulps * errors.ulp).max()))
        if bound.limit is not None:
            beyond += int(np.count_nonzero(np.abs(errors.difference) > np.maximum(bound.limit, 32 * errors.ulp)))
        if bound.mean_relative < np.inf:
            relative += (np.abs(errors.difference) / (np.abs(errors.expected) + 1e-7)).sum() / actual.size
    counts[0] = actual.size - counts.sum()
    result.histogram = dict(zip(BUCKETS, counts.tolist(), strict=True))
    result.mean_ulps = float(total / max(actual.size - counts[-1], 1))
    if result.outside > bound.share * actual.size:
        result.reasons.append(f"{result.outside:,} of {actual.size:,} elements are outside the bound")
    if beyond:
        result.reasons.append(f"{beyond:,} elements are off by more than {bound.limit} and 32 ulp")
    if relative >= bound.mean_relative:
        result.reasons.append(f"the mean relative error is {relative:.3g}, not below {bound.mean_relative:.3g}")
    return result


def _explain(result: Comparison, actual: Array, expected: Array, bound: Bound, inputs: dict[str, Array]) -> None:
    """Find the elements at fault: those outside the bound, or if there are none, those not correctly rounded."""
    wrong, worst = [], []
    for start, errors, outside in _stretches(actual, expected, bound):
        places = np.flatnonzero(outside if result.outside else ~errors.nearest)
        wrong.append(start + places)
        ulps = errors.ulps[places]
        worst += [(float(ulps[i]), start + int(places[i])) for i in np.argsort(-np.abs(ulps), kind="stable")[:_WORST]]
    for off, flat in sorted(worst, key=lambda each: -abs(each[0]))[:_WORST]:
        index = tuple(map(int, np.unravel_index(flat, actual.shape)))
        given = {name: array[index].item() for name, array in inputs.items()}
        result.worst.append(Element(index, flat, actual[index].item(), expected[flat].item(), off, given))
    result.wrong = np.concatenate(wrong)
    if result.outside:
        result.patterns = patterns(result.wrong, actual, inputs)


def _aligned(inputs: Inputs, shape: tuple[int, ...]) -> dict[str, Array]:
    """Those inputs that have a value for each element of the output."""
    if hasattr(inputs, "shape"):
        inputs = [inputs]
    named = inputs if isinstance(inputs, Mapping) else {f"input{n}": each for n, each in enumerate(inputs)}
    aligned = {}
    for name, value in named.items():
        with suppress(ValueError):
            aligned[name] = np.broadcast_to(_numbers(value), shape)
    return aligned
