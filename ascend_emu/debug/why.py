"""Where a value came from, as lines that a person can read: each with its name, its instruction and its sources."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ascend_emu.core.machine.state import GM, REGISTERS
from ascend_emu.debug.checkpoints import Checkpoints
from ascend_emu.debug.copies import leaves
from ascend_emu.debug.dataflow import Dataflow, Operand, Value, is_odd
from ascend_emu.debug.elements import number
from ascend_emu.debug.nonfinite import operand_types
from ascend_emu.debug.positions import Position
from ascend_emu.debug.scalars import scalar_of
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.sources import Element, sources_of
from ascend_emu.dtypes import FLOATS, U8
from ascend_emu.errors import Thread

MOST_LINKS, MOST_SOURCES = 400, 16  # that are followed, unless everything is asked for
_NAMED = 4  # sources of a NaN


@dataclass(eq=False)
class Link:
    """One element's value, and the instruction that wrote it. An input of the launch has none."""

    element: str
    text: str  # the value as it is shown
    value: np.generic
    instruction: str | None = None
    file: str = ""
    line: int = 0
    core: int | None = None
    position: Position | None = None
    sources: list["Link"] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # constants, and sources that were not followed
    is_input: bool = False
    thread: Thread | None = None  # that stored it, in a SIMT function


class Names:
    """Makes links of values, by the names that the kernel had for them at the time."""

    def __init__(self, flow: Dataflow) -> None:
        self._scope = lru_cache(64)(partial(Scope, flow.checkpoints))

    def link(self, value: Value) -> Link:
        scope, shown = self._scope(value.position), value.number
        if store := value.moment:
            run = scope.positions.threads.run(*store[:2])
            scope = self._scope(Position(store.start, run.step_at(store.index)), run=run)
        element, name = value.element, self._name(value, scope)
        if element and element.bit is None and REGISTERS <= element.place < GM:
            shown = shown & 1 if (held := scope.holder(element.place)) and held.view.is_mask else shown
        link = Link(name, "junk" if value.is_junk else number(shown), shown, value.instruction, is_input=value.is_input)
        if not (value.is_unwritten and element and element.place >= GM):
            link.core = scope.core
        if not value.is_unwritten:
            link.position, link.thread = scope.position, value.moment and value.moment.thread
            link.file, link.line = (scope.frame.file, scope.frame.line) if scope.frame else ("", 0)
        return link

    def _name(self, value: Value, scope: Scope) -> str:
        if element := value.element or (value.operands[0].element if value.op and value.operands else None):
            return scope.element_name(*element[:2]) + ("" if element.bit is None else f" bit {element.bit}")
        held = (leaf for name, each in scope.variables.items() for leaf in leaves(name, each))
        numbers = ((name, each) for name, each in held if isinstance(each, float | np.floating | type(value.number)))
        with np.errstate(over="ignore"):
            named = [(name, type(value.number)(each)) for name, each in numbers]
            named += [(f"-{name}", -each) for name, each in named if each.dtype in FLOATS]
        return next((name for name, each in named if each == value.number), "a scalar")

    def ranges(self, operands: list[Operand]) -> str:
        runs: list[tuple[Element, int]] = []
        for each in filter(None, (operand.element for operand in operands)):
            if runs and runs[-1][0].place + runs[-1][1] * each.dtype.itemsize == each.place:
                runs[-1] = (runs[-1][0], runs[-1][1] + 1)
            else:
                runs.append((each, 1))
        named = [self._scope(operands[0].reader).element_name(*first[:2], count) for first, count in runs[:3]]
        return ", ".join(named + ["..."] * (len(runs) > 3))

    def passing(self, position: Position) -> str:
        scope = self._scope(position)
        return f"the mask of {scope.positions.record(position)[0].name} at {scope.frame} left it out"


def trace(scope: Scope, element: Element, *, everything: bool = False, depth: int | None = None) -> list[Link]:
    """The links behind an element, the latest first and the inputs last; but before all, those that lead to a
    masked lane, junk, a NaN or an infinity.
    """
    flow = Dataflow(scope.checkpoints, everything=everything)
    names, root = Names(flow), flow.at(scope.position, element)
    links = {each: names.link(each) for each in root.parts}
    level, steps, used = list(links), 1, [root]
    while level:
        is_last = (depth is not None and steps >= depth) or (len(links) >= MOST_LINKS and not everything)
        chosen = {each: [] if is_last else _choose(flow, each, everything) for each in level}
        flow.find(operand for operands in chosen.values() for operand in operands)
        flow.follow_scalars([] if is_last else level)
        level, steps = [], steps + 1
        for value, operands in chosen.items():
            used += operands
            sources = [*(part for each in operands for part in each.parts), *filter(None, [value.scalar_source])]
            for source in dict.fromkeys(sources):
                if source not in links:
                    links[source] = names.link(source)
                    level.append(source)
                links[value].sources.append(links[source])
            links[value].notes += _notes(names, value, operands)
    passed = {part: operand.passed_over for operand in used for part in operand.parts if operand.passed_over}
    for value, positions in passed.items():
        links[value].notes.append(f"and then {names.passing(positions[0])}")
    odd = [
        link
        for each, link in links.items()
        if each in passed or each.is_masked_off or is_odd(each.number, each.is_junk)
    ]
    return _odd_first(list(links.values()), odd, {link: (each.position, each.clock) for each, link in links.items()})


def _choose(flow: Dataflow, value: Value, everything: bool) -> list[Operand]:
    """Of many sources: two that are junk or not finite, a zero, which a mask may have left, the first and the last."""
    operands = value.operands
    if everything or len(operands) <= MOST_SOURCES:
        return operands
    held = {
        each: flow.read(each.reader, each.element) if each.element else (each.parts[0].number, False)
        for each in operands
    }
    odd, zeros = [each for each in operands if is_odd(*held[each])], [each for each in operands if not held[each][0]]
    return list(dict.fromkeys([*odd[:2], *zeros[:1], operands[0], operands[-1]]))


def _notes(names: Names, value: Value, followed: list[Operand]) -> Iterable[str]:
    if value.is_masked_off:
        yield "nothing: the mask leaves this lane out"
    if value.scalar is not None and not value.scalar_source:
        yield number(value.scalar)
    if left := [each for each in value.operands if each not in followed]:
        yield f"{len(left)} not followed: {names.ranges(left)}".removesuffix(": ")
    if value.is_update:
        yield "and earlier atomic updates"
    if not value.is_whole:
        yield f"perhaps more that the {'thread' if value.moment else 'scalar unit'} read"


def _odd_first(links: list[Link], odd: list[Link], times: dict[Link, Any]) -> list[Link]:
    made = sorted((each for each in links if each.position), key=times.__getitem__, reverse=True)
    ordered, leading = made + [each for each in links if not each.position], set(odd)
    for link in reversed(ordered):
        if leading.intersection(link.sources):
            leading.add(link)
    return sorted(ordered, key=lambda each: each not in leading)


def birth(checkpoints: Checkpoints, at: Position, place: int) -> str:
    """Says what an instruction is about to make of which values."""
    scope, flow, (op, fields) = Scope(checkpoints, at), Dataflow(checkpoints), checkpoints.positions.record(at)
    dtype, byte = (operand_types(op) or [(op.dtype or U8, 0)])[0]
    result = Element(place + byte, dtype)
    (feeds,), _ = checkpoints.probe(at, [result.place])
    made = number(flow.read(checkpoints.position, result)[0])
    sources = list(dict.fromkeys(sources_of(scope, op, fields, result, feeds or [])))
    given = [f"{scope.element_name(*each[:2])} = {_text(*flow.read(at, each))}" for each in sources[:_NAMED]]
    given += [f"{len(sources) - _NAMED} more"] * (len(sources) > _NAMED)
    given += [] if (scalar := scalar_of(op, fields)) is None else [number(scalar)]
    return f"{op.name} will make {scope.element_name(*result[:2])} = {made} from {', '.join(given)}"


def _text(value: np.generic, is_junk: bool) -> str:
    return "junk" if is_junk else number(value)
