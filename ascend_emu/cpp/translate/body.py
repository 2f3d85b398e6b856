"""The Python text of one function, and the expression that stands for each of its values."""

import math
from collections.abc import Callable
from typing import Any

from ascend_emu.cpp.translate.context import Context
from ascend_emu.cpp.translate.flow import Statement
from ascend_emu.cpp.translate.liveness import is_debug_record
from ascend_emu.ir import Function, Instruction, Local, Value

VARIES: Any = object()


class Body:
    """In the text, `_` is the core's `State`, and names of values start with an underscore."""

    def __init__(self, context: Context, function: Function, constants: dict[str, Any]) -> None:
        self.context, self.function = context, function
        self.statements: list[Statement] = []
        self.depth = 1
        self.instruction: Instruction | None = None  # the one in hand, or the last that had a line
        self.definitions, self.all_users = function.definitions(), function.users()
        self.natural: set[str] = set()  # values known not to be negative
        self._variables: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self.constants = dict(constants)
        self._addresses: dict[str, tuple[str, int]] = {}

    def write(self, text: str) -> Statement:
        self.statements.append(Statement(self.depth, text, self.instruction))
        return self.statements[-1]

    def users(self, instruction: Instruction) -> list[Instruction]:
        return [each for each in self.all_users.get(instruction.name, ()) if not is_debug_record(each)]

    def variable(self, name: str) -> str:
        return self._variables.setdefault(name, f"_{len(self._variables)}")

    def constant(self, value: Value) -> Any:
        """VARIES if it is not one."""
        if type(value) is Local:
            return self.constants.get(value.name, VARIES)
        return self.context.constants.value(value)

    def literal(self, value: Any) -> str:
        if type(value) in (int, bool) or (type(value) is float and math.isfinite(value)):
            return f"({value!r})"
        return self.context.name_of(value)

    def value(self, value: Value) -> str:
        """An expression that needs no brackets."""
        if (constant := self.constant(value)) is not VARIES:
            return self.literal(constant)
        assert isinstance(value, Local)
        if value.name in self._addresses:
            return f"({self.address(value)})"
        return self._texts.get(value.name) or self.variable(value.name)

    def unsigned(self, value: Value) -> str:
        mask, constant = (1 << value.type.bits) - 1, self.constant(value)
        if type(constant) is int:
            return self.literal(constant & mask)
        is_natural = value.type.bits == 1 or (type(value) is Local and value.name in self.natural)
        return self.value(value) if is_natural else f"({self.value(value)} & {mask})"

    def split(self, pointer: Value) -> tuple[str, int]:
        """An expression, which may be empty, and a constant to add to it."""
        if type(constant := self.constant(pointer)) is int:
            return "", constant
        return (type(pointer) is Local and self._addresses.get(pointer.name)) or (self.value(pointer), 0)

    def address(self, pointer: Value, more: int = 0) -> str:
        base, offset = self.split(pointer)
        return f"{base} + {offset + more}" if base and offset + more else base or str(offset + more)

    def define_address(self, instruction: Instruction, base: str, offset: int) -> None:
        if base:
            self._addresses[instruction.name] = base, offset
        else:
            self.define_constant(instruction, offset)

    def define_constant(self, instruction: Instruction, value: Any) -> None:
        self.constants[instruction.name] = value

    def assign(self, instruction: Instruction, text: str) -> None:
        """Evaluates it here."""
        self.write(f"{self.variable(instruction.name)} = {text}" if instruction.name in self.all_users else text)

    def define(self, instruction: Instruction, text: str) -> None:
        """For an expression that depends on its operands alone, and so may be folded, or evaluated where it is used."""
        if not self.fold(instruction, lambda: self.context.evaluate(text)):
            if len(self.users(instruction)) == len(self.all_users.get(instruction.name, ())) == 1 and len(text) < 200:
                self._texts[instruction.name] = f"({text})"
            else:
                self.assign(instruction, text)

    def fold(self, instruction: Instruction, compute: Callable[[], Any]) -> bool:
        """If computing it fails, it is left to fail where the kernel reaches it."""
        if any(self.constant(each) is VARIES for each in instruction.operands[instruction.opcode == "call" :]):
            return False
        try:
            self.define_constant(instruction, compute())
        except Exception:
            return False
        return True

    def place(self, instruction: Instruction) -> str:
        return self.context.name_of((self.function.name, instruction.name))
