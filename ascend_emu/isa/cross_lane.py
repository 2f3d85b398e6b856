"""Functions of a whole register, in which a lane depends on other lanes than its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from ascend_emu.dtypes import S32, DType
from ascend_emu.isa.enums import ReduceType
from ascend_emu.isa.lanes import HALVES, Lanes, vector_type, where
from ascend_emu.isa.reductions import combine_pairs, neutral

ZERO = -1  # in a wiring
SIGN = 1 << 12  # added to a lane's number: its sign bit, repeated


class Wiring(NamedTuple):
    """For each lane of the results laid end to end, the lane of the sources laid end to end that it copies."""

    width: int
    lanes: tuple[int, ...]


def take(x: Lanes, lanes: Sequence[int], other: Lanes | None = None) -> Lanes:
    """The given lanes of `x` and `other` laid end to end. Without `other`, zeros follow."""
    other = x.like(0) if other is None else other
    chosen = ir.Constant(vector_type(S32, len(lanes)), list(lanes))
    return Lanes(x.unit, x.unit.builder.shuffle_vector(x.value, other.value, chosen), x.dtype, x.raw_nan)


def rewired(wiring: Wiring, sources: Sequence[Lanes], results: int) -> list[Lanes]:
    """The sources are unsigned lanes of the wiring's width."""
    first, other = sources[0], sources[1] if len(sources) > 1 else None
    if any(lane >= SIGN for lane in wiring.lanes):
        other = first.like(0) - (first >> 8 * wiring.width - 1)
    lanes = [first.count if lane == ZERO else lane % SIGN + first.count * (lane >= SIGN) for lane in wiring.lanes]
    each = len(lanes) // results
    return [take(first, lanes[start : start + each], other) for start in range(0, len(lanes), each)]


def _padded(x: Lanes, count: int) -> Lanes:
    return take(x, [min(lane, x.count) for lane in range(count)])


def numbered(x: Lanes, dtype: DType, numbers: Sequence[int]) -> Lanes:
    values = np.array(numbers).astype(dtype)
    listed = (values.view(np.uint16) if dtype in HALVES else values).tolist()
    return Lanes(x.unit, ir.Constant(vector_type(dtype, len(listed)), listed), dtype)


def _tree(x: Lanes, kind: ReduceType, results: int = 1) -> Lanes:
    while x.count > results:
        x = combine_pairs(x, kind)
    return x.saturated()


def reduce(x: Lanes, active: Lanes, kind: ReduceType, dtype: DType, results: int) -> Lanes:
    """A register with the results of equal groups in its first lanes. A lone extreme is followed by its index."""
    count = x.count * x.dtype.itemsize // dtype.itemsize
    values = _tree(where(active, x if x.dtype == dtype else x.resize(dtype), neutral(dtype, kind)), kind, results).bits
    if results > 1 or kind == ReduceType.SUM:
        return _padded(values, count)
    found = x.saturated().bits.equals(take(values, [0] * count))
    found = active & (found | x.is_nan() if x.is_float else found)
    first = _tree(where(found, numbered(x, values.dtype, range(count)), count), ReduceType.MIN)
    return _padded(take(values, (0, 1), first & count - 1), count)


def count_up(start: Lanes, descending: bool) -> Lanes:
    return start + numbered(start, start.dtype, range(start.count)[:: -1 if descending else 1])


def count_below(active: Lanes, dtype: DType) -> Lanes:
    """For each lane, the number of active lanes below it."""

    def raised(x: Lanes, by: int) -> Lanes:
        return take(x, [lane - by if lane >= by else x.count for lane in range(x.count)])

    total = raised(active.resize(dtype), 1)
    for level in range(active.count.bit_length() - 1):
        total += raised(total, 1 << level)
    return total
