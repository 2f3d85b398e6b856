"""Judging an array against the expected one, element by element."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ascend_emu.dtypes import ALL, BF16, F16, F32, F64, FLOATS, PARTS, S4, S8, as_dtype
from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.files import as_array
from ascend_emu.testing.inputs.values import Array
from ascend_emu.testing.numerics.bounds import DEFAULTS, Bound, Rule, bound_for, scale
from ascend_emu.testing.numerics.patterns import patterns
from ascend_emu.testing.numerics.report import BUCKETS, Comparison, Element
from ascend_emu.testing.numerics.rounding import one_way_rounding
from ascend_emu.testing.numerics.stretches import STRETCH
from ascend_emu.testing.numerics.tally import Tally, Widening
from ascend_emu.testing.numerics.ulps import ulp_at
from ascend_emu.tolerance import Tolerance

Inputs = Mapping[str, Any] | Sequence[Any]

_EXACT = Bound("exact", nearest_passes=True)
_COMPLEX = PARTS | {np.dtype(np.complex128): F64}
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
    actual: Any,
    expected: Any,
    tolerance: Rule = None,
    *,
    inputs: Inputs = (),
    name: str = "actual",
    widening: Widening | None = None,
    before: Array | None = None,
) -> Comparison:
    """What `assert_close` finds, as data, which is true only if it passes.

    `widening` is asked about the elements that miss their bound. `before` is what unwritten elements hold.
    """
    got, wanted = _numbers(actual, True), _numbers(expected, True)
    if got.shape != wanted.shape:
        return Comparison(name, [f"its shape is {got.shape}, but {wanted.shape} was expected"])
    if got.dtype in _COMPLEX:
        return _compare_parts(got, wanted.astype(np.complex128), tolerance, name)
    if wanted.dtype in _COMPLEX:
        return Comparison(name, [f"its dtype is {got.dtype}, but {wanted.dtype} was expected"])
    if wanted.dtype in _TOO_COARSE.get(got.dtype, ()):
        return Comparison(name, [f"its dtype is {got.dtype}, but {wanted.dtype} was expected"])
    bound = bound_for(tolerance, got.dtype, wanted)
    tally = Tally(got, wanted, bound, widening, before).run()
    result = Comparison(
        name,
        tally.reasons(),
        f"{bound} + {widening.name}" if widening and tally.needs_widening else str(bound),
        got.size,
        tally.outside,
        tally.max_ulps,
        tally.total_ulps / max(got.size - int(tally.counts[-1]), 1),
        float(tally.max_absolute),
        dict(zip(BUCKETS, tally.counts.tolist(), strict=True)),
    )
    misrounded = result.histogram["nearest"] < got.size
    if misrounded and bound.bias and got.dtype in FLOATS and (bias := one_way_rounding(got, wanted)):
        result.reasons.append(bias)
    if not result.ok:
        _explain(result, tally, _aligned(inputs, got.shape))
    elif got.size:
        zeros = np.broadcast_to(got.dtype.type(0), got.shape)
        wider = None if bound.wants_substance else widening  # which zeros fail, however wide it is
        result.zeros_pass = not Tally(zeros, wanted, bound, wider).run(until_failure=True).reasons()
    return result


def _compare_parts(got: Array, wanted: Array, rule: Rule, name: str) -> Comparison:
    """As real numbers, with a last axis for the two parts. By default their ulps are those of the modulus."""
    part = _COMPLEX[got.dtype]
    if rule is None or rule == "default":
        ulps, atol = DEFAULTS[part]
        modulus = np.nan_to_num(np.abs(wanted), posinf=0)
        rule = Tolerance(ulps=0, atol=(ulps * ulp_at(np.asarray(modulus), part) + atol * scale(modulus))[..., None])
    actual, expected = (np.ascontiguousarray(each).reshape(*got.shape, 1) for each in (got, wanted))
    return compare(actual.view(part), expected.view(F64), rule, name=name)


def _numbers(value: Any, may_be_complex: bool = False) -> Array:
    array = as_array(value)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    if array.dtype == "V2":  # what np.load makes of bfloat16
        return array.view(BF16)
    if array.dtype == np.longdouble:
        return array.astype(F64)
    if array.dtype in ALL or (may_be_complex and array.dtype in _COMPLEX):
        return array
    if array.itemsize == 1 and array.dtype.kind in "Vf" and array.dtype.isbuiltin:
        return array.astype(S8) if array.dtype == S4 else array.view(as_dtype(array.dtype))
    raise InputError(f"only numbers can be compared, not {type(value).__name__} of dtype {array.dtype}")


def _explain(result: Comparison, tally: Tally, inputs: dict[str, Array]) -> None:
    """Show the elements at fault: those outside the bound, or if none is, early ones not correctly rounded."""
    actual, expected = tally.actual, tally.expected
    if tally.outside:
        result.patterns = patterns(tally.wrong, actual, inputs)
    else:
        tally = Tally(actual.flat[: 64 * STRETCH], expected.flat[: 64 * STRETCH], _EXACT).run()
    result.wrong = tally.wrong
    for off, flat in tally.worst:
        index = tuple(map(int, np.unravel_index(flat, actual.shape)))
        given = {name: array[index].item() for name, array in inputs.items()}
        result.worst.append(Element(index, flat, actual[index].item(), expected[index].item(), off, given))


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
