"""A traced formula: a list of steps, each of which fills a new slot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from ascend_emu.dtypes import BOOL, DType

Caller = Callable[..., None]
_CALL = (lambda primitive, *operands, **options: primitive(*operands, **options)).__code__


def caller_at(code: CodeType, line: int, module: dict[str, Any]) -> Caller:
    """A function that calls a primitive from this line of a formula, for faults, profiles and debuggers to name."""
    return FunctionType(_CALL.replace(co_filename=code.co_filename, co_name=code.co_name, co_firstlineno=line), module)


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
    call: Caller
    names: tuple[tuple[str, Slot], ...] = ()  # the formula's variables, for the debugger

    def arguments(self, sources: Sequence[Any]) -> list[Any]:
        return [sources[option.position] if isinstance(option, Argument) else option for option in self.options]


@dataclass(frozen=True, eq=False)
class Program:
    """Sources that are tensors hold the slots numbered by their positions; the steps' slots are negative."""

    in_registers: bool
    call: Caller  # from the formula's first line
    inputs: tuple[Slot, ...]
    steps: tuple[Step, ...]
    results: tuple[Slot, ...]

    def last_uses(self) -> dict[int, int]:
        """The last step that reads each slot. A result is read after them all."""
        uses = {source.number: i for i, step in enumerate(self.steps) for source in step.sources}
        return uses | {result.number: len(self.steps) for result in self.results}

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
