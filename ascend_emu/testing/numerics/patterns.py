"""What the wrong elements of an output have in common."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ascend_emu.dtypes import F64, REALS, finfo
from ascend_emu.testing.inputs.values import Array
from ascend_emu.testing.numerics.stretches import STRETCH, sample

_CHANCE = 0.01  # a pattern is told only if it is less likely than this to be a coincidence

_CLASSES: dict[str, Callable[[Array, float], Array]] = {
    "NaN": lambda x, tiny: np.isnan(x),
    "infinite": lambda x, tiny: np.isinf(x),
    "NaN or infinite": lambda x, tiny: ~np.isfinite(x),
    "-0.0": lambda x, tiny: (x == 0) & np.signbit(x),
    "zero": lambda x, tiny: x == 0,
    "subnormal": lambda x, tiny: (x != 0) & (np.abs(x) < tiny),
    "negative": lambda x, tiny: x < 0,
    "positive": lambda x, tiny: x > 0,
}


def patterns(wrong: Array, actual: Array, inputs: Mapping[str, Array]) -> list[str]:
    """`wrong` is a flat mask. The inputs have the output's shape."""
    if actual.size == 1:
        return []
    some = sample(wrong)
    found = [_place(wrong, actual), _results(actual.flat[some].astype(F64))]
    found += [next(_values(name, array, some), "") for name, array in inputs.items()]
    return [each for each in found if each]


def unlikely(share: float, count: int) -> bool:
    """Whether `count` wrong elements would hardly all fall by chance into that share of the output."""
    return share**count < _CHANCE


def _place(wrong: Array, actual: Array) -> str:
    """The smallest region that holds them all. The tail comes first, and wins unless another is half its size."""
    count, size = int(np.count_nonzero(wrong)), actual.size
    if count == size:
        return "every element"
    first, last = int(wrong.argmax()), wrong.tobytes().rfind(1)
    width, lanes = actual.shape[-1], 256 // actual.itemsize
    regions = [
        ((size - first) / size, f"only the tail: the last {size - first:,} of {size:,} elements"),
        ((last + 1) / size, f"only the first {last + 1:,} elements"),
    ]
    if last - first >= width:
        columns = width - _columns(wrong, width)[0]
        regions.append((columns / width, f"only the tail of each row: the last {columns:,} of {width:,} columns"))
    if count > 2:
        regions.append(((last + 1 - first) / size, f"only elements {first:,} to {last:,}"))
    if count > 2 and last - first >= lanes:
        low, high = _columns(wrong, lanes)[[0, -1]]
        regions.append(((high + 1 - low) / lanes, f"only lanes {low} to {high} of each 256-byte repeat"))
    least = min(share for share, _ in regions)
    share, text = next(region for region in regions if region[0] < 2 * least)
    return text if count >= round(share * size) or (share < 0.9 and unlikely(share, count - 1)) else ""


def _columns(wrong: Array, width: int) -> Array:
    """Those that hold a wrong element, if the elements are laid out in rows of that width."""
    whole = wrong.size - wrong.size % width
    return np.union1d(np.flatnonzero(wrong[:whole].reshape(-1, width).any(0)), np.flatnonzero(wrong[whole:]))


def _results(values: Array) -> str:
    if len(values) > 2 and (np.isnan(values).all() or (values == values[0]).all()):
        return f"every wrong result is {values[0]:g}"
    return ""


def _values(name: str, array: Array, some: Array) -> Iterator[str]:
    tiny = float(finfo(array.dtype).smallest_normal) if array.dtype in REALS else 0
    at_fault, everywhere = array.flat[some].astype(F64), array.flat[:: array.size // STRETCH | 1].astype(F64)
    offsets = sum(
        index * stride for index, stride in zip(np.unravel_index(some, array.shape), array.strides, strict=True)
    )
    count = len(np.unique(offsets))  # an element that is broadcast is evidence only once
    for kind, holds in _CLASSES.items():
        if holds(at_fault, tiny).all() and unlikely(holds(everywhere, tiny).mean(), count):
            yield f"only where {name} is {kind}"
    least = np.abs(at_fault).min()
    if least > 0 and unlikely((np.abs(everywhere) >= least).mean(), count - 1):
        yield f"only where abs({name}) is at least {least:.6g}"
