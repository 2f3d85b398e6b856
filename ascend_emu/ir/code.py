"""Functions as blocks of instructions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ascend_emu.ir.types import VOID, Type


class Local(NamedTuple):
    """A parameter or the result of an instruction."""

    name: str
    type: Type


class Global(NamedTuple):
    """The address of a variable or a function."""

    name: str
    type: Type


class Constant(NamedTuple):
    """A signed int; a float's bits; for an aggregate, a tuple of values or 0 for zeros; None if undefined."""

    value: Any
    type: Type


@dataclass(eq=False, slots=True)
class Instruction:
    """With no name, it may also be an operand: a constant expression.

    `detail` is the type that an `alloca` holds or a `getelementptr` steps through, a comparison's predicate, the
    indices of `extractvalue`, or the variable and fragment of `dbg_value` and `dbg_declare`. A call's first operand is
    its callee. A `switch` has its default and then each case in `labels`; a `phi` has the block of each operand.
    """

    opcode: str
    name: str = ""
    type: Type = VOID
    operands: list["Value"] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    detail: Any = None
    flags: frozenset[str] = frozenset()
    location: int | None = None  # the number of its DILocation
    alignments: tuple[int, ...] = ()  # of its pointers, where the IR gives them

    @property
    def result(self) -> Local:
        return Local(self.name, self.type)

    @property
    def callee(self) -> str:
        """The function that it calls, if it is a direct call."""
        return self.operands[0].name if self.opcode == "call" and type(self.operands[0]) is Global else ""

    def uses(self) -> list[str]:
        return [each.name for each in self.operands if type(each) is Local]


Value = Local | Global | Constant | Instruction
Block = list[Instruction]


class Parameter(NamedTuple):
    name: str
    type: Type
    byval: Type | None = None  # the struct that it points to a copy of


@dataclass(eq=False)
class Function:
    name: str
    parameters: list[Parameter]
    result: Type
    blocks: dict[str, Block]  # the entry comes first
    subprogram: int | None = None  # the number of its DISubprogram

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks.values():
            yield from block

    def definitions(self) -> dict[str, Instruction]:
        return {each.name: each for each in self.instructions() if each.name}

    def users(self) -> dict[str, list[Instruction]]:
        found: dict[str, list[Instruction]] = {}
        for each in self.instructions():
            for name in each.uses():
                found.setdefault(name, []).append(each)
        return found
