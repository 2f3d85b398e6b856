"""Python numbers among an operator's inputs. Each becomes a tensor of rank 0, and so needs a dtype."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.core.stream.regions import Array
from ascend_emu.dtypes import F32, FLOATS, S32, S64, DType, Spec
from ascend_emu.errors import InputError
from ascend_emu.runtime.arrays import spec_of
from ascend_emu.runtime.lists import map_tensors, spread


class Route(NamedTuple):
    """What an operator does with a call that it takes."""

    outputs: object
    kernel: object  # differs if the operator tells two sets of dtypes apart


def is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def typed(operands: list[Any], names: Sequence[str], route: Callable[[list[Any]], Route | None]) -> list[Any]:
    """With each number in the dtype of the first tensor; or in a wider one, if that has a kernel and is needed.

    An operator that never looks at a number's dtype has one kernel for both, and would misread the wider.
    """
    numbers = {k: each for k, each in enumerate(operands) if is_number(each)}
    if not numbers:
        return operands
    specs = map_tensors(spec_of, operands)
    leading = next((each.dtype for each in spread(specs) if isinstance(each, Spec)), F32)
    chosen = dict.fromkeys(numbers, leading)
    wide = {k: _wider(number, leading) for k, number in numbers.items()}

    def route_of(dtypes: dict[int, DType]) -> Route | None:
        return route([Spec((), dtypes[k]) if k in dtypes else each for k, each in enumerate(specs)])

    if wide != chosen:
        usual = route_of(chosen)
        other = None if usual and all(_is_exact(each, leading) for each in numbers.values()) else route_of(wide)
        if other and (not usual or (other.outputs == usual.outputs and other.kernel != usual.kernel)):
            chosen = wide
    return [_as_tensor(each, chosen[k], names[k]) if k in numbers else each for k, each in enumerate(operands)]


def _wider(number: float, leading: DType) -> DType:
    if leading in FLOATS:
        return leading if leading.itemsize >= F32.itemsize else F32
    if isinstance(number, float):
        return F32
    return next((dtype for dtype in (leading, S32) if _is_exact(number, dtype)), S64)


def _rounded(number: float, dtype: DType) -> Array | None:
    try:
        with np.errstate(all="ignore"):
            return np.array(float(number) if dtype in FLOATS else number, dtype)
    except (OverflowError, ValueError):
        return None


def _is_exact(number: float, dtype: DType) -> bool:
    array = _rounded(number, dtype)
    return array is not None and (array.item() == number or number != number)


def _as_tensor(number: float, dtype: DType, name: str) -> Array:
    """A float may be rounded, but not to zero or to infinity."""
    array = _rounded(number, dtype)
    if array is not None and (_is_exact(number, dtype) or (dtype in FLOATS and 0 < abs(array.item()) < np.inf)):
        return array
    raise InputError(f"{name} is taken as {dtype.name}, like the other inputs, which cannot hold the number {number}")
