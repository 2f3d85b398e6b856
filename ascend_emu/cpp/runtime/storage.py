"""Where each C++ variable lies. Addresses are fixed when code is translated, so they are constants in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import REGION_BITS
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.cpp.runtime.pointers import VARIABLES, stray
from ascend_emu.ir.debug import SourceType
from ascend_emu.ir.types import Type

# A flat address holds the variable's number, the depth of recursion, and an offset that may be negative.
_NUMBER, _DEPTH = 40, 30
DEPTH_STEP, MOST_DEPTH = 1 << _DEPTH + REGION_BITS, (1 << _NUMBER - _DEPTH) - 1
LARGEST_VARIABLE, STACK = 1 << 20, 1 << 15  # bytes; the vendor's build scripts give a core that much stack
_CURE = "keep large data in UB or GM; the device's stack has 32 KB"
Piece = tuple[int, Type, Any]  # an offset, and the scalar there


@dataclass(eq=False)
class Variable:
    name: str  # empty for a temporary
    size: int
    type: SourceType | None = None
    site: Callable[[], int] = int  # of its declaration
    frame: int = 0  # the same for the variables of one function; 0 for a global
    initial: Callable[[], Sequence[Piece]] | None = None
    is_constant: bool = False
    function: Callable[..., Any] | None = None  # if it is one

    def path(self, offset: int) -> str:
        """It stops short of the members of a library's class."""
        return self.name + self.type.path(offset).partition(".__")[0] if self.name and self.type else self.name

    def __str__(self) -> str:
        return f"`{self.name}`" if self.name else "a temporary"


def check_size(variable: Variable) -> None:
    if variable.size > LARGEST_VARIABLE:
        message = f"{variable} has {variable.size} bytes, and a variable may have {LARGEST_VARIABLE}"
        raise Misuse("resource", message, _CURE)


def warn_of_size(variable: Variable) -> None:
    misuse = Misuse("resource", f"{variable} has {variable.size} bytes, which is more than the whole stack", _CURE)
    misuse.site = variable.site()
    current().complain(misuse, warning=True)


class Storage:
    def __init__(self) -> None:
        self._variables: list[Variable] = []

    def add(self, variable: Variable) -> int:
        """Its address."""
        self._variables.append(variable)
        return VARIABLES + (len(self._variables) << _NUMBER) << REGION_BITS

    def find(self, pointer: int) -> tuple[Variable, int, int]:
        """The variable that a pointer is meant for, the depth's part of the pointer, and the offset."""
        slot, offset = divmod((pointer >> REGION_BITS) - VARIABLES + (1 << _DEPTH - 1), 1 << _DEPTH)
        number, depth = divmod(slot, MOST_DEPTH + 1)
        if not 0 < number <= len(self._variables):
            raise stray(pointer)
        return self._variables[number - 1], depth * DEPTH_STEP, offset - (1 << _DEPTH - 1)
