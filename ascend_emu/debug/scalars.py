"""What the scalar unit makes of the values that it reads, in either language.

Its arithmetic leaves no records. So a core is run again with some of its reads nudged, to see which move a scalar.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.api.scalars import from_bits, to_bits
from ascend_emu.core.machine.state import IN_GM, Special
from ascend_emu.core.stream.ops import OPS, Op, Operand
from ascend_emu.core.stream.stacks import Frame
from ascend_emu.core.ub import specials
from ascend_emu.debug.calls import expand
from ascend_emu.debug.copies import leaves
from ascend_emu.debug.positions import Position, Positions
from ascend_emu.debug.rerun import Rerun
from ascend_emu.dtypes import FLOATS, S64, DType
from ascend_emu.isa import control
from ascend_emu.isa.instruction import Family, Unit
from ascend_emu.isa.reductions import READ_SPECIAL

_MOST_RUNS = 64  # for one scalar, unless everything is asked for
_NUDGES = (2.0**-4, -(2.0**-4), 2.0**-9, -(2.0**-9))  # relative; the later ones are for a kernel that the first derails
_GOLDEN = (math.sqrt(5) - 1) / 2  # no two reads are nudged alike, or their ratio would stay


class Read(NamedTuple):
    number: int  # among its core's
    record: int
    dtype: DType
    bits: int
    reduction: int | None  # the record that left it in a special register

    @property
    def value(self) -> Any:
        return from_bits(self.bits, self.dtype)

    def nudged(self, size: float) -> int:
        if self.dtype not in FLOATS:
            return self.bits ^ 1 + self.number % 3
        value, change = float(self.value), size * (1 + self.number * _GOLDEN % 1)
        return to_bits(value * (1 + change) if value and math.isfinite(value) else abs(change), self.dtype)


class Dependence(NamedTuple):
    reads: list[Read]
    is_whole: bool = True


def scalar_of(op: Op, fields: dict[str, Any]) -> Any:
    """The number that a record takes from the scalar unit, as a NumPy scalar; or None."""
    if "element" in fields and "bits" in fields and op.dtype is not None:
        return np.array(fields["bits"]).reshape(1).view(op.dtype)[0]
    if (label := _scalar_label(op)) is None:
        return None
    with np.errstate(over="ignore"):
        return np.array(fields[label]).astype(S64 if op.scalar is None else op.scalar)[()]


def _scalar_label(op: Op) -> str | None:
    labels = (label for label, rule in zip(op.labels, op.rules, strict=True) if not isinstance(rule, Operand))
    return next((label for label in labels if label and label.lower().startswith("scalar")), None)


class Scalars:
    def __init__(self, positions: Positions) -> None:
        self._positions, self._history = positions, positions.history
        self._is_expected = positions.where(lambda op: op.instruction is control.EXPECT)
        self._reads = lru_cache(8)(self._list_reads)
        self._runs: dict[tuple[Any, ...], tuple[int, Rerun]] = {}
        self._expand = lru_cache(2 * _MOST_RUNS)(expand)

    def dependence(self, at: Position, everything: bool = False) -> Dependence:
        """The reads that the scalar of a record follows from, in their order."""
        op, fields = self._positions.record(at)
        scalar, reads = scalar_of(op, fields), self._reads(self._positions.core(at))
        if scalar is None or not reads or reads[0].record >= at.record:
            return Dependence([])
        if not _same(self._seen(at, {}), scalar):
            return Dependence([], False)
        # The integers of GM are mostly tiling data, and are many; a float seldom follows from them alone.
        reads = [each for each in reads if each.record < at.record]
        floats, others = [each for each in reads if each.dtype in FLOATS], [x for x in reads if x.dtype not in FLOATS]
        if scalar.dtype in FLOATS and _scalar_label(op):
            others = [each for each in others if not self._is_in_gm(each)]
        base = {}  # one NaN would hide what the other reads do, so all are tried with finite values
        if not np.isfinite(scalar):
            base = {each.number: each.nudged(1) for each in floats if not np.isfinite(each.value)}
            scalar = seen if base and (seen := self._seen(at, base)) is not None else scalar
        found, groups, runs = [], [(each, 1) for each in (others, floats) if each], 0
        while groups and (everything or runs < _MOST_RUNS):
            (group, step), runs = groups.pop(), runs + 1
            moved = self._moved(at, group, base, scalar)
            if _same(moved, scalar):
                continue
            if len(group) > 1:  # recent reads are the likeliest, so they are split off first
                cut = max(len(group) - step, len(group) // 2)
                groups += [(group[:cut], 4 * step), (group[cut:], step)]
            elif moved is not None:
                found += group
        return Dependence(sorted(found), not groups)

    def _moved(self, at: Position, group: list[Read], base: dict[int, int], scalar: np.generic) -> np.generic | None:
        """The scalar once some reads are nudged. One that is not finite may yield only to a nudge of the right sign."""
        is_stuck, seen = not np.isfinite(scalar), None
        for size in _NUDGES if len(group) == 1 else _NUDGES[: 1 + is_stuck]:
            seen = self._seen(at, base | {each.number: each.nudged(size) for each in group})
            if seen is not None and not (is_stuck and _same(seen, scalar)):
                break
        return seen

    def slope(self, at: Position, read: Read) -> tuple[float, int]:
        """How fast a scalar moves with a read; and the smallest nudge that shows that clearly, as its bits."""
        base, slope, bits = self._seen(at, {}), 0.0, read.bits
        assert base is not None
        for size in (sign * 2.0**-power for power in range(22, 2, -3) for sign in (1, -1)):
            step = float(from_bits(nudged := read.nudged(size), read.dtype)) - float(read.value)
            moved = self._seen(at, {read.number: nudged}) if step else None
            if moved is not None and math.isfinite(change := float(moved) - float(base)):
                slope, bits = change / step, nudged
                if abs(change) > abs(float(base)) * 2.0 ** (-12 if base.itemsize > 2 else -5):
                    break
        return slope, bits

    def amplifier(self, at: Position, read: Read, factor: float) -> Frame | None:
        """The first line at which a nudge to a read grows by some factor, relative to the variable that holds it."""
        bits = self.slope(at, read)[1]
        nudge = abs(float(from_bits(bits, read.dtype)) / float(read.value) - 1)
        lines = (self._lines(at, read, changes) for changes in ({}, {read.number: bits}))
        for (frame, old), (_, new) in zip(*lines, strict=False):
            if any(abs(new.get(name, each) - each) > factor * nudge * abs(each) for name, each in old.items()):
                return frame
        return None

    def spoiler(self, at: Position, read: Read) -> Frame | None:
        """The first line after a read that leaves a NaN or an infinity in a variable which held none."""
        for (_, old), (frame, new) in pairwise(self._lines(at, read, {})):
            if any(not math.isfinite(each) and math.isfinite(old.get(name, 0)) for name, each in new.items()):
                return frame
        return None

    def _lines(self, at: Position, read: Read, changes: dict[int, int]) -> Iterator[tuple[Frame, dict[str, float]]]:
        """Each line that runs from a read to a record, with the floats that it leaves in variables."""
        core = self._positions.core(at)
        stacks = Rerun(self._history, core, self._values(core, changes), at.record, read.number).stacks
        for before, after in pairwise(stacks):
            if before and after:
                yield before[min(len(before), len(after)) - 1], dict(_floats(after[-1]))

    def _seen(self, at: Position, changes: dict[int, int]) -> np.generic | None:
        """A record's scalar if some reads give other bits; None if the kernel then does not come to that record."""
        history, core = self._history, self._positions.core(at)
        key = (core, *changes.items())
        if key not in self._runs or self._runs[key][0] < at.record:
            if len(self._runs) > 2 * _MOST_RUNS:
                self._runs.clear()
            self._runs[key] = at.record, Rerun(history, core, self._values(core, changes), at.record)
        op, records = OPS[history.ops[at.record]], history.records_of[core]
        number = int((history.ops[records[records <= at.record]] == op.id).sum())
        _, site, fields = self._runs[key][1].fields(op.id, number) or (op, None, ())
        if site != history.words[history.starts[at.record] + 1]:
            return None
        words = op.pack(op.id, site, *op.coerce(fields))
        if own := self._positions.expansion(at.record):
            inside = self._expand(words)
            if not inside or len(inside) <= at.inner or inside.issues[at.inner] != own.issues[at.inner]:
                return None
            op, words = inside.encoded(at.inner)
        return scalar_of(op, op.fields(words))

    def _values(self, core: int, changes: dict[int, int]) -> Sequence[int]:
        return [changes.get(each.number, each.bits) for each in self._reads(core)]

    def _list_reads(self, core: int) -> list[Read]:
        """Each is followed in the recording by the value that it gave."""
        history, records = self._history, self._history.records_of[core]
        expected = records[self._is_expected[records]]
        reading = self._positions.where(lambda op: op.instruction is READ_SPECIAL or list(_labels(op)) == ["element"])
        reducing = self._positions.where(lambda op: op.instruction.family is Family.REDUCE and op.unit is Unit.UB)
        reductions, reads = records[reducing[records]], []
        pairs = zip(
            records[reading[records]].tolist(), history.words[history.starts[expected] + 2].tolist(), strict=False
        )
        for number, (record, bits) in enumerate(pairs):
            op, reduction = OPS[history.ops[record]], None
            if op.instruction is READ_SPECIAL and op.row.options[specials.OFFSET] in _LEFT_BY_REDUCTIONS:
                reduction = next(iter(reductions[reductions < record][-1:].tolist()), None)
                op = op if reduction is None else OPS[history.ops[reduction]]
            reads.append(Read(number, record, S64 if op.dtype is None else op.dtype, bits, reduction))
        return reads

    def _is_in_gm(self, read: Read) -> bool:
        fields = self._positions.record(Position(read.record))[1]
        return "element" in fields and self._history.regions[fields["element"]].space == IN_GM


_LEFT_BY_REDUCTIONS = (Special.last_sum.offset, Special.last_extreme.offset)  # type: ignore[attr-defined]


def _labels(op: Op) -> Iterator[str]:
    return filter(None, op.labels)


def _same(one: np.generic | None, other: np.generic) -> bool:
    return one is not None and one.tobytes() == other.tobytes()


def _floats(frame: Frame) -> Iterator[tuple[str, float]]:
    for name, value in zip(frame.names, frame.values, strict=True):
        for path, leaf in leaves(name, value):
            if isinstance(leaf, float) or (getattr(leaf, "dtype", None) in FLOATS and isinstance(leaf, np.generic)):
                yield path, float(leaf)
