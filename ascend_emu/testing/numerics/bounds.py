"""The rules that an output is judged by: the default, a declared tolerance, or one of the vendor's criteria."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ascend_emu.dtypes import BF16, F16, F32, F64, MINIFLOATS, REALS, DType
from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.values import Array
from ascend_emu.testing.numerics.stretches import largest
from ascend_emu.testing.numerics.ulps import Errors
from ascend_emu.tolerance import PerElement, Tolerance

# Ulps, and an absolute allowance for results near zero. Float16's is its smallest normal: the device flushes below it.
DEFAULTS = {F16: (3, 2.0**-14), BF16: (2, 2.0**-20), F32: (8, 2.0**-20), F64: (8, 2.0**-49)}
DEFAULTS |= dict.fromkeys(MINIFLOATS, (1, 0))  # one step, which a last bit of float32 can decide
CRITERIA = ("default", "exact", "mixed", "relative", "close")

_MIXED = {F16: (2.0**-9, 2.0**-9, 0.1), BF16: (2.0**-6, 2.0**-6, 1.0), F32: (2.0**-10, 2.0**-16, 0.01)}
_RELATIVE = {F16: 2.0**-10, BF16: 2.0**-7, F32: 2.0**-13}


@dataclass(frozen=True)
class Close:
    """The vendor's criterion for case files: a fraction `ptol` of the elements may miss `atol + rtol * abs(expected)`.

    Both default to 0.001 for 16-bit floats and to 0.0001 otherwise.
    """

    rtol: float | None = None
    ptol: float | None = None
    atol: float = 1e-8


Rule = Tolerance | PerElement | Close | str | None


@dataclass(frozen=True)
class Bound:
    """Any rule, made concrete for one output."""

    name: str
    ulps: Any = 0
    rtol: Any = 0
    atol: Any = 0
    bias: bool = False
    signed_zeros: bool = False
    nearest_passes: bool = False
    rounds_expected: bool = False
    share: float = 0  # of the elements, which may lie outside
    limit: float | None = None  # that none of those may pass, unless it is within 32 ulp
    mean_relative: float = math.inf
    wants_substance: bool = False  # whether an output of zeros, NaN or the wrong sign fails, however small it is
    per_element: PerElement | None = None  # gives the sizes anew for each stretch of the output

    def allowed(self, errors: Errors) -> Array:
        """How far each element may be off."""
        allowed = self.ulps * errors.ulp + self.atol
        return allowed + self.rtol * np.abs(errors.expected) if np.any(self.rtol) else allowed

    def __str__(self) -> str:
        terms = [(self.ulps, " ulp"), (self.rtol, " of the expected value"), (self.atol, "")]
        spelled = [f"{size:.3g}{unit}" for size, unit in terms if np.ndim(size) == 0 and size]
        if any(np.ndim(size) for size, _ in terms):
            spelled.append("an allowance for each element")
        but = f" for all but {100 * self.share:g}%" if self.share else ""
        return f"{self.name}: {' + '.join(spelled) or 'exact'}{but}"


def bound_for(rule: Rule, dtype: DType, expected: Array) -> Bound:
    if isinstance(rule, PerElement):
        first = rule.rule(*(each.flat[:1] for each in np.broadcast_arrays(*rule.arrays)))
        return replace(bound_for(first, dtype, expected), per_element=rule)
    if not isinstance(rule, Tolerance | Close | None) and rule not in CRITERIA:
        raise InputError(f"a tolerance is a Tolerance, a Close or one of {', '.join(CRITERIA)}; not {rule!r}")
    if rule is None or rule == "default" or (dtype in MINIFLOATS and rule in ("mixed", "relative")):
        rule = Tolerance()
    elif rule == "exact":
        rule = Tolerance(ulps=0, signed_zeros=True)
    if isinstance(rule, Tolerance):
        return _declared(rule, dtype, expected)
    if dtype not in REALS:
        return Bound("integers")
    if rule == "mixed":
        rtol, atol, limit = _MIXED.get(dtype, _MIXED[F32])
        return Bound("mixed", rtol=rtol, atol=atol, share=0.01, limit=limit)
    if rule == "relative":
        mean = _RELATIVE.get(dtype, _RELATIVE[F32])
        return Bound("relative", rtol=10 * mean, atol=10 * mean * 1e-7, mean_relative=mean)
    close, usual = rule if isinstance(rule, Close) else Close(), 1e-3 if dtype.itemsize == 2 else 1e-4
    rtol, share = (usual if given is None else given for given in (close.rtol, close.ptol))
    return Bound("close", rtol=rtol, atol=close.atol, share=share, rounds_expected=True)


def _declared(rule: Tolerance, dtype: DType, expected: Array) -> Bound:
    name, (ulps, rtol, atol) = "tolerance", (0 if size is None else size for size in (rule.ulps, rule.rtol, rule.atol))
    if rule.ulps is rule.rtol is rule.atol is None:
        name, (ulps, atol) = "default", DEFAULTS.get(dtype, (0, 0))
        atol *= scale(expected) if atol else 0
    return Bound(
        name, ulps, rtol, atol, rule.bias, rule.signed_zeros, nearest_passes=True, wants_substance=name == "default"
    )


def scale(values: Array) -> float:
    """The largest finite magnitude, up to 1: a tensor of tiny values is not excused for being all wrong."""
    return largest(values, 1)
