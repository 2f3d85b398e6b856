"""A traced formula: a list of steps, each of which fills a new slot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from ascend_emu.dtypes import BOOL, DType

MOST_PROGRAMS = 256  # that are kept


class Slot(NamedTuple):
    """An input or the result of a step, seen as some dtype. Comparisons give bool."""

    number: int
    dtype: DType


class Argument(NamedTuple):
    """The number that the caller passes as this source."""

    position: int


class Step(NamedTuple):
    """A primitive, with its tensor operands and what follows them: a scalar, a mode."""

    name: str
    result: Slot
    sources: tuple[Slot, ...]
    options: tuple[Any, ...]
    site: int  # within the formula
    names: tuple[tuple[str, Slot], ...] = ()  # the formula's variables, for the debugger

    def arguments(self, sources: Sequence[Any]) -> list[Any]:
        return [sources[option.position] if isinstance(option, Argument) else option for option in self.options]


@dataclass(frozen=True, eq=False)
class Program:
    """Sources that are tensors hold the slots numbered by their positions; the steps' slots are negative."""

    in_registers: bool
    site: int  # of the formula's first line
    module: str
    inputs: tuple[Slot, ...]
    steps: tuple[Step, ...]
    results: tuple[Slot, ...]

    def widest(self) -> DType:
        slots = (*self.inputs, *(step.result for step in self.steps))
        return max((slot.dtype for slot in slots if slot.dtype != BOOL), key=lambda dtype: dtype.itemsize)


def pruned(program: Program) -> Program:
    """The program without what no result depends on."""
    needed, kept = {result.number for result in program.results}, []
    for step in reversed(program.steps):
        if step.result.number in needed:
            needed.update(source.number for source in step.sources)
            kept.append(step)
    return replace(
        program, inputs=tuple(slot for slot in program.inputs if slot.number in needed), steps=tuple(kept[::-1])
    )


class Lifetimes(NamedTuple):
    first: dict[int, int]  # the step that fills each slot
    last: dict[int, int]  # the last that reads it; a result is read after them all
    named: dict[int, tuple[str, Slot]]  # each slot, with the first name that the formula gives it


@lru_cache(MOST_PROGRAMS)
def lifetimes(program: Program) -> Lifetimes:
    steps = program.steps
    last = {source.number: index for index, step in enumerate(steps) for source in step.sources}
    names = {slot.number: name for step in reversed(steps) for name, slot in step.names}
    slots = (*program.inputs, *(step.result for step in steps))
    return Lifetimes(
        {step.result.number: index for index, step in enumerate(steps)},
        last | {result.number: len(steps) for result in program.results},
        {slot.number: (names.get(slot.number, ""), slot) for slot in slots},
    )
