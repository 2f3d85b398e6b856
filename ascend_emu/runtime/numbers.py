"""Python numbers among an operator's inputs. Each becomes a tensor of rank 0, and so needs a dtype."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.core.stream.regions import Array
from ascend_emu.dtypes import F32, F64, FLOATS, S32, S64, DType, Spec
from ascend_emu.errors import InputError
from ascend_emu.runtime.arrays import spec_of
from ascend_emu.runtime.lists import map_tensors, spread


class Route(NamedTuple):
    """What an operator does with a call that it takes."""

    outputs: object
    kernel: object  # differs if the operator tells two sets of dtypes apart
    is_meant: bool  # the operator declares these dtypes, or none


def is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def typed(operands: list[Any], names: Sequence[str], route: Callable[[list[Any]], Route | None]) -> list[Any]:
    """With each number in the dtype of the first tensor; or in another, if that has a kernel and loses less of it.

    An operator that never looks at a number's dtype has one kernel for both, and would misread the other.
    """
    numbers = {k: each for k, each in enumerate(operands) if is_number(each)}
    if not numbers:
        return operands
    specs = map_tensors(spec_of, operands)
    chosen, *others = _choices(numbers, next((each.dtype for each in spread(specs) if isinstance(each, Spec)), F32))

    def route_of(dtypes: dict[int, DType]) -> Route | None:
        return route([Spec((), dtypes[k]) if k in dtypes else each for k, each in enumerate(specs)])

    def cost(dtypes: dict[int, DType], found: Route | None) -> tuple[Any, ...]:
        errors = sorted((_error(number, dtypes[k]) for k, number in numbers.items()), reverse=True)
        return not found, not (found and found.is_meant), *errors

    if others and any(least := cost(chosen, usual := route_of(chosen))):
        for dtypes in others:
            other = route_of(dtypes)
            is_apart = other and (not usual or (other.outputs == usual.outputs and other.kernel != usual.kernel))
            if is_apart and cost(dtypes, other) < least:
                chosen, least = dtypes, cost(dtypes, other)
    return [as_tensor(each, chosen[k], names[k]) if k in numbers else each for k, each in enumerate(operands)]


def _choices(numbers: dict[int, float], leading: DType) -> list[dict[int, DType]]:
    """A dtype for each number, the usual way first. The floats go together, and so do the integers."""
    wide = F64 if leading == F64 else F32
    pairs = [(leading, leading), *product((wide, leading), (wide if leading in FLOATS else leading, S32, S64, leading))]
    ways = (tuple(pair[isinstance(each, int)] for each in numbers.values()) for pair in pairs)
    return [dict(zip(numbers, way, strict=True)) for way in dict.fromkeys(ways)]


def _rounded(number: float, dtype: DType) -> Array | None:
    try:
        with np.errstate(all="ignore"):
            return np.array(float(number) if dtype in FLOATS else number, dtype)
    except (OverflowError, ValueError):
        return None


def _error(number: float, dtype: DType) -> float:
    """Relative to the number; infinite if the dtype cannot hold it. A float may be rounded, but not to zero."""
    if (array := _rounded(number, dtype)) is None:
        return np.inf
    if (held := array.item()) == number or (held != held and number != number):
        return 0
    return max(abs(held / number - 1), 2.0**-53) if dtype in FLOATS and 0 < abs(held) < np.inf else np.inf


def as_tensor(number: float, dtype: DType, name: str) -> Array:
    if (array := _rounded(number, dtype)) is None or _error(number, dtype) == np.inf:
        raise InputError(f"{name} is taken as {dtype.name}, which cannot hold the number {number}")
    return array
