"""The first wrong value: where the chain of a wrong element parts from that of a good version of the kernel.

The versions may tile and copy differently, and be in different languages. So a value's counterparts are the good
values that follow from the same stretch of the inputs, and it is right if one of them is equal to it.
"""

import math
from collections import defaultdict
from collections.abc import Mapping

import ml_dtypes
import numpy as np

from ascend_emu.core.machine.state import GM
from ascend_emu.core.stream.regions import Array
from ascend_emu.debug.answers import Divergence
from ascend_emu.debug.checkpoints import Checkpoints
from ascend_emu.debug.dataflow import Dataflow, Value
from ascend_emu.debug.elements import number
from ascend_emu.debug.rounding import MOST_VALUES
from ascend_emu.debug.sources import Element
from ascend_emu.debug.why import Link, Names
from ascend_emu.dtypes import FLOATS, U8
from ascend_emu.errors import InputError

_ULPS = 8  # by which right values may differ, if the element is off by far more
_MOST_SOURCES = 4  # that are shown one by one
_PIECE = 1 << 20  # elements that are compared at once

Reach = frozenset[tuple[int, int, int]]  # for each input, its first and last byte


def results(checkpoints: Checkpoints) -> list[int]:
    """The numbers of the arrays that a launch leaves its results in."""
    launch = checkpoints.positions.history.launch
    outputs = launch.outputs or [k for k in launch.positions if k != launch.workspace]
    return [launch.positions.index(k) for k in outputs]


def worst_element(checkpoints: Checkpoints, expected: Mapping[int, Array]) -> tuple[Element, float] | None:
    """At the launch's end: the element that is furthest from what is expected of its array, and that value."""
    checkpoints.seek(checkpoints.positions.end)
    worst, found, pairs = 0.0, None, 0
    for result, given in expected.items():
        got, wanted = checkpoints.heap.arrays[result].reshape(-1), given.reshape(-1)
        if got.nbytes == wanted.nbytes and U8 in (got.dtype, wanted.dtype):  # a program's buffers may have no type
            got, wanted = (each.view(wanted.dtype if got.dtype == U8 else got.dtype) for each in (got, wanted))
        pairs += got.size == wanted.size
        for start in range(0, got.size if got.size == wanted.size else 0, _PIECE):
            errors = _errors(got[start : start + _PIECE], wanted[start : start + _PIECE])
            checkpoints.heap.release()
            if errors.max() > worst:
                worst, at = errors.max(), start + int(errors.argmax())
                found = Element(GM * (result + 1) + at * got.itemsize, got.dtype), float(wanted[at])
    if not pairs:
        raise InputError("no result has the size of the array that it is to be compared with")
    return found


def _errors(got: Array, wanted: Array) -> Array:
    """Relative to the element, or to its usual neighbour if that is larger: noise near zero should not win."""
    with np.errstate(all="ignore"):
        a, b = got.astype(np.float64), wanted.astype(np.float64)
        usual = np.median(np.abs(np.nan_to_num(b[:: len(b) // 1024 + 1])))
        errors = np.nan_to_num(np.abs(a - b) / np.maximum(np.abs(b), usual or 1), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | np.isnan(a) & np.isnan(b), 0, errors)


def divergence(bad: Checkpoints, good: Checkpoints, element: Element | None = None) -> Divergence | None:
    """None if the two versions agree. Without an element, the one that is furthest off is taken."""
    good.seek(good.positions.end)
    partners = _partners(bad, good)
    if element is None:
        expected = {each: good.heap.arrays[partners[each]] for each in results(bad) if each in partners}
        if not (found := worst_element(bad, expected)):
            return None
        element = found[0]
    elif element.place // GM - 1 not in partners:
        raise InputError("name an element of a result that both versions have")
    flows = Dataflow(bad), Dataflow(good)
    elements = element, element._replace(place=GM * (partners[element.place // GM - 1] + 1) + element.place % GM)
    roots = [flow.at(flow.positions.end, each).parts[0] for flow, each in zip(flows, elements, strict=True)]
    if not (error := _difference(*roots)):
        return None
    behind = [flow.all_behind([root], MOST_VALUES)[0] for flow, root in zip(flows, roots, strict=True)]
    values, models = _reaches(behind[0], partners), _reaches(behind[1], {each: each for each in partners.values()})
    wrong = _first_wrong(roots[0], values, models, error / 4)
    counterpart, (names, other_names) = _counterpart(wrong, values, models), map(Names, flows)
    ours, other = _with_sources(names, wrong), _with_sources(other_names, counterpart) if counterpart else None
    return Divergence(names.link(roots[0]), other_names.link(roots[1]), ours, other)


def _partners(bad: Checkpoints, good: Checkpoints) -> dict[int, int]:
    """For the number of each array, that of the good version's: the one of its name, or else the next in order."""
    launches = (each.positions.history.launch for each in (bad, good))
    own, theirs = ([launch.names[k] for k in launch.positions] for launch in launches)
    named = {k: theirs.index(name) for k, name in enumerate(own) if own.count(name) == theirs.count(name) == 1}
    left = (k for k in range(len(own)) if k not in named), (k for k in range(len(theirs)) if k not in named.values())
    return named | dict(zip(*left, strict=False))


def _with_sources(names: Names, value: Value) -> Link:
    link = names.link(value)
    if len(value.operands) > _MOST_SOURCES:
        link.notes.append(names.ranges(value.operands) or f"{len(value.operands)} values")
    else:
        link.sources = [*map(names.link, value.sources)]
    if value.scalar is not None and not value.scalar_source:
        link.notes.append(number(value.scalar))
    return link


def _reaches(values: list[Value], partners: Mapping[int, int]) -> dict[Value, Reach]:
    """`partners` renumbers the arrays."""
    found: dict[Value, Reach] = {}
    for value in values:
        spans = [span for source in value.sources for span in found.get(source, ())]
        if value.is_input and value.element:
            array, offset = divmod(value.element.place, GM)
            spans = [(partners.get(array - 1, -array), offset, offset)]
        ends: dict[int, tuple[int, int]] = {}
        for array, low, high in spans:
            ends[array] = min(low, ends.get(array, (low,))[0]), max(high, ends.get(array, (high,))[-1])
        found[value] = frozenset((array, *each) for array, each in ends.items())
    return found


def _difference(one: Value, other: Value) -> float:
    a, b = float(one.number), float(other.number)
    if one.is_junk != other.is_junk or not math.isfinite(a - b):
        return 0.0 if one.is_junk == other.is_junk and str(a) == str(b) else math.inf
    return abs(a - b) / max(abs(a), abs(b)) if a != b else 0.0


def _slack(*values: Value) -> float:
    return _ULPS * max(float(ml_dtypes.finfo(x.number.dtype).eps) if x.number.dtype in FLOATS else 0 for x in values)


def _first_wrong(root: Value, values: dict[Value, Reach], models: dict[Value, Reach], most: float) -> Value:
    """The earliest that is wrong and leads to the element only through wrong values."""
    by_reach: dict[Reach, list[Value]] = defaultdict(list)
    for model, reach in models.items():
        by_reach[reach].append(model)
    constants = {float(each.scalar) for each in models if each.scalar is not None}
    constants |= {float(each.number) for each in by_reach[frozenset()]}

    def is_right(value: Value) -> bool:
        if not values[value] and not value.is_junk:  # a constant, which the good version may give as a scalar
            return not value.number or float(value.number) in constants
        return any(_difference(value, x) <= min(_slack(value, x), most) for x in by_reach.get(values[value], ()))

    wrong = {root}
    for value in reversed(values):
        if value in wrong:
            wrong.update(each for each in value.sources if each in values and not is_right(each))
    given = {reach for model, reach in models.items() if model.is_input}
    return next((x for x in values if x in wrong and (not x.is_unwritten or values[x] in given)), root)


def _counterpart(wrong: Value, values: dict[Value, Reach], models: dict[Value, Reach]) -> Value | None:
    """Of the good values that the faulty version lacks, the one that is most like it, and then the earliest."""
    if wrong.is_unwritten:
        return next((x for x, reach in models.items() if x.is_input and reach == values[wrong]), None)
    had = {(reach, float(value.number)) for value, reach in values.items()}
    lacking = [x for x, reach in models.items() if not x.is_unwritten and (reach, float(x.number)) not in had]

    def unlikeness(model: Value) -> tuple[bool, ...]:
        arrays = ({span[0] for span in each} for each in (models[model], values[wrong]))
        is_alike = bool(model.op and wrong.op and model.op.instruction is wrong.op.instruction)
        return next(arrays) != next(arrays), models[model] != values[wrong], not is_alike

    return min(lacking, key=unlikeness, default=None)
