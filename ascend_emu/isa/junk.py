"""Which source lanes decide a result lane, as lane functions over junk bits.

A rule gets the sources' values and their junk, and returns the result's junk: one bit for each bit, or one boolean
for the whole lane.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from ascend_emu.dtypes import DType
from ascend_emu.isa.lanes import Lanes, where

JunkRule = Callable[[Sequence[Lanes], Sequence[Lanes]], Lanes]


def any_source(values: Sequence[Lanes], junk: Sequence[Lanes]) -> Lanes:
    return reduce(operator.or_, (source.differs(0) for source in junk))


def bit_for_bit(values: Sequence[Lanes], junk: Sequence[Lanes]) -> Lanes:
    return reduce(operator.or_, junk)


def upward(values: Sequence[Lanes], junk: Sequence[Lanes]) -> Lanes:
    """Wrapping arithmetic, with which kernels work on bytes in pairs: bits below the lowest junk stay sound."""
    either = bit_for_bit(values, junk)
    return either | -either


def moved_by(shift: Callable[[Lanes, Lanes], Lanes], dtype: DType) -> JunkRule:
    """A shift by a scalar, which follows the values: junk moves with its bits."""
    return lambda values, junk: shift(junk[0].view(dtype), values[1]).bits


def unless_zero(values: Sequence[Lanes], junk: Sequence[Lanes]) -> Lanes:
    """`And`: a sound 0 on one side settles the bit."""
    return (junk[0] | junk[1]) & (values[0].bits | junk[0]) & (values[1].bits | junk[1])


def unless_one(values: Sequence[Lanes], junk: Sequence[Lanes]) -> Lanes:
    """`Or`: a sound 1 on one side settles the bit."""
    return (junk[0] | junk[1]) & (~values[0].bits | junk[0]) & (~values[1].bits | junk[1])


def chosen_source(values: Sequence[Lanes], junk: Sequence[Lanes]) -> Lanes:
    """`Select`: the selector and the side that it takes. A scalar side is never junk."""
    taken = where(values[0], junk[1], junk[2] if len(junk) > 2 else 0)
    return where(junk[0], -1, taken)


READS_VALUES = (unless_zero, unless_one, chosen_source)
