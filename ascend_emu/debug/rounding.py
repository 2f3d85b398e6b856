"""Where an element's error enters. Its chain is computed again in float64: once exactly, and then once for each line,
with that line's own errors put back.

Integers, and instructions that have no formula here, keep the values that they had.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np

from ascend_emu.debug.dataflow import Dataflow, Operand, Value
from ascend_emu.debug.formulas import Formula, formulas_of, total
from ascend_emu.debug.positions import Position
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.sources import Element
from ascend_emu.debug.why import Link, Names
from ascend_emu.dtypes import FLOATS
from ascend_emu.isa.instruction import Family

MOST_VALUES = 60_000
_CANCELS = 8  # terms so many times larger than their sum
_LINEAR = 1 / 16  # of a scalar: if the last bits of its reads move it by more, its slopes say little
_ACCUMULATES = 8  # so many additions in a row

Cause = Literal["rounding", "accumulation", "cancellation", "overflow", "underflow", "invalid operation"]
_ADDS = ("Add", "MulAddDst", "FusedMulAdd", "Axpy")
_SUBTRACTS = ("Sub", "AbsSub", "AddRelu", "SubRelu", "MulAddRelu")


@dataclass(eq=False)
class Culprit(Link):
    """One line's share of an error. The link is the instruction there that errs most."""

    error: float = 0  # that the line adds to the element
    cause: Cause = "rounding"
    count: int = 1  # of such results in the chain

    @property
    def reason(self) -> str:
        where = f"in {self.value.dtype.name}"
        return f"{self.cause} {where}" + f", {self.count} times" * (self.count > 1)


class Ranking(NamedTuple):
    element: Link
    exact: float | None  # its value in float64, unless the scalar unit keeps that from being known
    culprits: list[Culprit]  # the worst first
    is_whole: bool


class _Step:
    """A float of the chain, as a function of others."""

    def __init__(self, value: Value, formula: Formula, sources: list["_Step | np.float64"], kind: str = "") -> None:
        self.value, self.formula, self.sources, self.actual = value, formula, sources, np.float64(value.number)
        steps = [each for each in sources if isinstance(each, _Step)]
        given = [each.actual if isinstance(each, _Step) else each for each in sources]
        self.local = np.float64(formula(*given))  # what it would be, from the sources that it had
        self.exact = self.now = self.compute(operator.attrgetter("exact"))
        self.run: int = (kind in _ADDS) + max((each.run for each in steps), default=0) if kind in (*_ADDS, "") else 0
        self.spoils = not math.isfinite(self.actual) and all(map(math.isfinite, given))
        self.is_guessed = False  # `exact` is not to be trusted
        self.limits = ml_dtypes.finfo(value.number.dtype)
        self.cancels = (kind in _ADDS or kind in _SUBTRACTS) and self._cancels(steps)

    def compute(self, value_of: Callable[["_Step"], Any]) -> np.float64:
        return np.float64(self.formula(*[value_of(each) if isinstance(each, _Step) else each for each in self.sources]))

    def _cancels(self, steps: list["_Step"]) -> bool:
        """Whether more digits are lost here than its sources had lost already."""
        inherited = abs(self.local - self.exact)
        if not steps or not inherited > _CANCELS * float(self.limits.eps) * abs(self.exact):
            return False
        sizes = math.fsum(abs(each.exact) for each in steps)
        before = math.fsum(abs(each.actual - each.exact) for each in steps) / sizes if sizes else math.inf
        self.growth = float(inherited / abs(self.exact) / before)
        return self.growth >= max(_CANCELS, before / float(self.limits.eps))

    @property
    def cause(self) -> Cause:
        if abs(self.local) > float(self.limits.max) and math.isfinite(self.local):
            return "overflow"
        if self.cancels:
            return "cancellation"
        return "underflow" if 0 < abs(self.local) < float(self.limits.smallest_normal) else "rounding"

    @property
    def own_error(self) -> float:
        return _distance(self.actual, self.exact if self.cancels else self.local)

    def inject(self, is_guilty: bool) -> None:
        """A cancellation answers for all the error that it has made matter."""
        if self.cancels and math.isfinite(self.actual):
            plain = self.compute(operator.attrgetter("now"))
            self.now = self.actual if is_guilty else self.exact + (plain - self.exact) / self.growth
        elif is_guilty and not math.isfinite(self.actual - self.local):
            self.now = self.actual if math.isfinite(self.local) else self.compute(operator.attrgetter("now"))
        else:
            self.now = self.compute(operator.attrgetter("now")) + (self.actual - self.local if is_guilty else 0)


def _distance(one: float, other: float) -> float:
    if one == other or (math.isnan(one) and math.isnan(other)):
        return 0.0
    return float(abs(one - other)) if math.isfinite(one - other) else math.inf


def rank(scope: Scope, element: Element, most: int = MOST_VALUES) -> Ranking:
    flow = Dataflow(scope.checkpoints)
    root, names = flow.at(scope.position, element).parts[0], Names(flow)
    link, (values, is_whole) = names.link(root), flow.all_behind([root], most)
    steps: dict[Value, _Step] = {}
    with np.errstate(all="ignore"):
        for value in values:
            if value.number.dtype in FLOATS and not value.is_junk and (step := _step(flow, value, steps)):
                steps[value] = step
        if root not in steps:
            return Ranking(link, float(root.number), [], is_whole)
        chain = _leading_to(steps[root], list(steps.values()))
        lines: dict[tuple[int, Any], list[_Step]] = defaultdict(list)
        for step in chain:
            lines[_site(flow, step.value.position), step.value.op].append(step)
        found = [_culprit(flow, names, own, chain) for own in lines.values() if any(each.own_error for each in own)]
        guessed = [each for each in chain if each.is_guessed]
        if not all(math.isfinite(each.actual) for each in guessed) and all(each.error < math.inf for each in found):
            found += [_spoilt(flow, names, each.value) for each in [x for x in chain if x.spoils][:1]]
    found = sorted((each for each in found if each.error), key=lambda each: -each.error)
    return Ranking(link, None if guessed else float(steps[root].exact), found, is_whole)


def _spoilt(flow: Dataflow, names: Names, value: Value) -> Culprit:
    """Behind a scalar that is not finite nothing can be weighed, so the first such value takes the blame."""
    link = names.link(value)
    if value.reads and (frame := flow.scalars.spoiler(value.position, value.reads[0])):
        link.file, link.line = frame.file, frame.line
    return Culprit(**vars(link), error=math.inf, cause="invalid operation" if np.isnan(value.number) else "overflow")


def _leading_to(root: _Step, steps: list[_Step]) -> list[_Step]:
    needed = {root}
    for step in reversed(steps):
        if step in needed:
            needed.update(each for each in step.sources if isinstance(each, _Step))
    return [each for each in steps if each in needed]


def _site(flow: Dataflow, position: Position) -> int:
    return int(memoryview(flow.positions.encoded(position)[1]).cast("q")[1])


def _culprit(flow: Dataflow, names: Names, own: list[_Step], chain: list[_Step]) -> Culprit:
    guilty, changed = set(own), set[_Step]()
    for step in chain:
        if step in guilty or not changed.isdisjoint(each for each in step.sources if isinstance(each, _Step)):
            step.inject(step in guilty)
            changed.add(step)
    error = _distance(chain[-1].now, chain[-1].exact)
    for step in changed:
        step.now = step.exact
    worst = max(own, key=lambda each: each.own_error)
    cause, link = worst.cause, names.link(worst.value)
    longest = max(each.run for each in own) - min(each.run for each in own)
    if cause != "overflow" and (longest >= _ACCUMULATES or (cause == "rounding" and len(worst.sources) > _ACCUMULATES)):
        cause = "accumulation"
    count = len(own) if cause in ("rounding", "accumulation") else sum(each.cause == cause for each in own)
    reads = worst.value.reads if cause == "cancellation" else None
    if reads and (frame := flow.scalars.amplifier(worst.value.position, reads[0], _CANCELS / 2)):
        link.file, link.line = frame.file, frame.line
    return Culprit(**vars(link), error=error, cause=cause, count=count)


def _step(flow: Dataflow, value: Value, steps: dict[Value, _Step]) -> _Step | None:
    def source(operand: Operand) -> _Step | np.float64:
        parts, element = operand.parts, operand.element
        if len(parts) == 1 and (element is None or parts[0].number.dtype == element.dtype):
            return steps.get(parts[0]) or np.float64(parts[0].number)
        assert element
        return np.float64(flow.read(operand.reader, element)[0])

    if value.is_unwritten or value.is_masked_off:
        return None
    sources = [source(each) for each in value.operands if not each.element or each.element.bit is None]
    if value.scalar is not None:
        sources.append(steps.get(value.scalar_source) or np.float64(value.scalar))  # type: ignore[arg-type]
    given = [each.actual if isinstance(each, _Step) else each for each in sources]
    if value.op is None:
        slopes = [flow.scalars.slope(value.position, each)[0] if each.dtype in FLOATS else 0.0 for each in value.reads]
        step = _Step(value, partial(_tangent, np.float64(value.number), slopes, given), sources, "Sub")
        ulps = (np.spacing(abs(each.value)) if each.dtype in FLOATS else 0 for each in value.reads)
        blur = sum(abs(slope * float(ulp)) for slope, ulp in zip(slopes, ulps, strict=True))
        step.is_guessed = not (np.isfinite([*given, step.actual]).all() and blur <= _LINEAR * abs(step.actual))
        return step
    name, formulas = formulas_of(value.op, len(value.operands))
    if formulas and sources:
        return _Step(value, min(formulas, key=lambda each: _distance(each(*given), value.number)), sources, name)
    return _moved_or_combined(value, sources, given)


def _moved_or_combined(value: Value, sources: list[_Step | np.float64], given: Sequence[Any]) -> _Step | None:
    """Copies, choices, reductions and atomic updates: the values say which it is."""
    assert value.op
    actual, family = np.float64(value.number), value.op.instruction.family
    may_add = len(sources) > 1 and (family is Family.REDUCE or not value.op.lanes)
    equal = [each for each, number in zip(sources, given, strict=True) if not _distance(number, actual)]
    if equal and not (may_add and type(value.number)(sum(given)) == value.number):
        return _Step(value, total, equal[-1:])
    return _Step(value, total, sources, "Add") if may_add else None


def _tangent(actual: Any, slopes: Sequence[float], given: Sequence[Any], *sources: Any) -> Any:
    """The scalar unit's formula is known only near the values that it had, and not at all from an infinite one."""
    if all(map(math.isfinite, given)):
        return actual + sum(slope * (new - old) for slope, old, new in zip(slopes, given, sources, strict=True))
    return actual if all(map(math.isfinite, sources)) else math.nan
