"""Asking an operator's reference about slightly different inputs, for only the rows that are in doubt."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np

from ascend_emu.dtypes import BF16, F16, F32, F64
from ascend_emu.testing.inputs.values import Array
from ascend_emu.testing.numerics.stretches import largest, stretches

Reference = Callable[[Sequence[Any]], Array]

_INPUT_ULPS = {F16: 1, BF16: 1, F32: 8}  # a float32 kernel may chain several steps; narrower ones mostly widen first
_NUDGES = 4
_BATCH = 1 << 16  # elements of the largest input
_COSTLY = 1 << 20  # elements of an input that cannot be cut; each question then costs as much as a whole case
_GROSS = 1 / 64  # of the largest expected value
_UNLUCKY = 64  # how many times larger than one random nudge's move another's may be


def is_float(given: Any) -> bool:
    return isinstance(given, np.ndarray) and given.dtype in _INPUT_ULPS


def agree(first: Array, second: Array) -> bool:
    """Whether two answers of a reference are the same, but for the order of its sums."""
    parts = ((a.astype(F64), b.astype(F64)) for a, b in stretches(first, second))
    return first.shape == second.shape and all(np.allclose(a, b, 1e-5, 0, equal_nan=True) for a, b in parts)


@dataclass(frozen=True)
class Rows:
    """A call, cut along the leading axes that the reference treats independently. With none, it is one row.

    Failing those, the last axis may do, as for a sum over rows. It is then moved to the front.
    """

    inputs: Sequence[Any]
    expected: Array
    reference: Reference
    axes: int = 0
    cut: frozenset[int] = frozenset()  # the inputs that have those axes; the others go whole into every row
    uncut: "Rows | None" = None  # if the rows are really columns: the call as it was

    @classmethod
    def of(cls, inputs: Sequence[Any], expected: Array, reference: Reference) -> "Rows":
        """The finest cut under which the reference gives the same rows by themselves as it did among all."""
        arrays = {n: each for n, each in enumerate(inputs) if isinstance(each, np.ndarray)}
        whole = cls(inputs, expected, reference)
        if not expected.ndim or all(each.size <= _BATCH for each in arrays.values()):
            return whole
        for axes in range(expected.ndim, 0, -1):
            alike = [n for n, each in arrays.items() if each.shape[:axes] == expected.shape[:axes]]
            longest = [n for n in alike if arrays[n].ndim == max(each.ndim for each in arrays.values())]
            for cut in dict.fromkeys(map(frozenset, (longest, alike))):
                if cut and (rows := cls(inputs, expected, reference, axes, cut))._are_independent():
                    return rows
        columns = whole._columns(frozenset(n for n, each in arrays.items() if each.shape[-1:] == expected.shape[-1:]))
        return columns if columns.cut and columns._are_independent() else whole

    def _columns(self, cut: frozenset[int]) -> "Rows":
        def moved(inputs: Sequence[Any], source: int, destination: int) -> list[Any]:
            return [np.moveaxis(each, source, destination) if n in cut else each for n, each in enumerate(inputs)]

        def reference(inputs: Sequence[Any]) -> Array:
            return np.moveaxis(self.reference(moved(inputs, 0, -1)), -1, 0)

        return Rows(moved(self.inputs, -1, 0), np.moveaxis(self.expected, -1, 0), reference, 1, cut, self)

    @property
    def count(self) -> int:
        return math.prod(self.expected.shape[: self.axes])

    def batches(self, places: Array) -> Iterator[tuple[Array, Array, Array]]:
        """For flat indices of the output: some rows, which of the indices lie in them, and where among those rows."""
        length = self.expected.size // self.count
        own, within = np.divmod(places, self.count)[::-1] if self.uncut else np.divmod(places, length)
        rows, numbers = np.unique(own, return_inverse=True)
        step = max(_BATCH * self.count // max([1, *(self.inputs[n].size for n in self.cut)]), 1)
        for first in range(0, len(rows), step):
            members = np.flatnonzero((first <= numbers) & (numbers < first + step))
            yield rows[first : first + step], members, (numbers[members] - first) * length + within[members]

    def inputs_of(self, rows: Array) -> list[Any]:
        return [self._take(each, rows) if n in self.cut else each for n, each in enumerate(self.inputs)]

    def _take(self, array: Array, rows: Array) -> Array:
        """The rank stays, since an attribute may name an axis."""
        return array[np.unravel_index(rows, array.shape[: self.axes])][(np.newaxis,) * (self.axes - 1)]

    def _are_independent(self) -> bool:
        rows = np.unique(np.arange(1, 8) * self.count // 8)[:: 1 if self.count > 64 else 7]
        with suppress(Exception):  # the reference may insist on the shapes that it was given
            return agree(self.reference(self.inputs_of(rows)), self._take(self.expected, rows))
        return False


class Sensitivity:
    """How far the reference moves, in some rows, when the inputs move by their last bits.

    Where terms cancel, no kernel is accurate in ulps of the result; this tells such elements from wrong ones.
    """

    def __init__(self, call: Rows, rows: Array) -> None:
        self.call, self.inputs = call, call.inputs_of(rows)
        self.base = self._ask(self.inputs) if call.axes else call.expected.reshape(-1)
        self.floats = {n: each for n, each in enumerate(self.inputs) if is_float(each)}
        self.most: dict[int, Array] = {}  # the largest moves that each input has caused
        self.untried = [(n, nudge) for nudge in range(_NUDGES) for n in self.floats if nudge < self._row(n).size]

    def is_hopeless(self, excess: Array) -> bool:
        """Whether no nudge will explain one of these misses, where it is worth knowing that before trying them."""
        worst = excess.max(where=excess > 0, initial=0)
        costly = any(each.size >= _COSTLY for each in self.floats.values())
        return bool(costly and worst and (worst > self._gross or worst > self._ceiling))

    def moves(self, places: Array, enough: Array) -> Array:
        """The sum of the moves that each input causes. More nudges are tried only while some sum is not `enough`."""
        while True:
            total = sum((most[places] for most in self.most.values()), np.zeros(len(places)))
            if not self.untried or (total >= enough)[enough < np.inf].all():
                return total
            self._nudge(*self.untried.pop(0))

    @property
    def largest_move(self) -> float:
        """As far as is known without another question."""
        return sum(map(largest, self.most.values()))

    @cached_property
    def _gross(self) -> float:
        return _GROSS * largest(self.base)

    @cached_property
    def _ceiling(self) -> float:
        """From a single question, in which every input is nudged."""
        moved = self._ask([self._nudged(n, 0) if n in self.floats else each for n, each in enumerate(self.inputs)])
        ulps = max(_INPUT_ULPS[each.dtype] for each in self.floats.values())
        return _UNLUCKY * ulps * max(largest(a - b) for a, b in stretches(moved, self.base))

    @cached_property
    def flushed(self) -> Array | None:
        """The results if subnormal inputs are taken for zero, as by Div, Sqrt and Ln on the 950; None if none is."""
        inputs = list(self.inputs)
        for n, given in self.floats.items():
            if (tiny := (np.abs(given) < ml_dtypes.finfo(given.dtype).smallest_normal) & (given != 0)).any():
                inputs[n] = np.where(tiny, given * given.dtype.type(0), given)
        return self._ask(inputs) if any(inputs[n] is not given for n, given in self.floats.items()) else None

    def _nudge(self, n: int, nudge: int) -> None:
        """The smaller of two opposite moves counts, so that a step, as at a threshold, excuses nothing."""

        def moved(sign: int) -> Array:
            move = self._ask([*self.inputs[:n], self._nudged(n, nudge, sign), *self.inputs[n + 1 :]]) - self.base
            return np.abs(move, out=move)

        move, most = moved(1), self.most.setdefault(n, np.zeros(self.base.size))
        np.minimum(move, moved(-1), out=move)
        move *= _INPUT_ULPS[self.floats[n].dtype]
        np.maximum(most, move, out=most, where=np.isfinite(move))

    def _nudged(self, n: int, nudge: int, sign: int = 1) -> Array:
        """Each element of an input goes to one of its two neighbours."""
        given, row = self.floats[n], self._row(n)
        words = np.random.PCG64([n, nudge]).random_raw(-(-row.size // 64)).astype("<u8")
        is_up = np.unpackbits(words.view(np.uint8), count=row.size).view(bool).reshape(row.shape)
        end = np.array(sign * np.inf, given.dtype)
        return np.asarray(np.nextafter(given, np.where(is_up, end, -end)))

    def _row(self, n: int) -> Array:
        """Every row is nudged alike, so that its verdict does not depend on the rows beside it."""
        return np.asarray(self.inputs[n][(0,) * self.call.axes]) if n in self.call.cut else self.inputs[n]

    def _ask(self, inputs: Sequence[Any]) -> Array:
        return self.call.reference(inputs).astype(F64, copy=False).reshape(-1)
