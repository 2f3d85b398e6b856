"""The values of IR's constants, and the variables and functions that they name."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import REGION_BITS
from ascend_emu.cpp import markers
from ascend_emu.cpp.runtime import floats
from ascend_emu.cpp.runtime.integers import OPERATIONS, signed
from ascend_emu.cpp.runtime.memory import Memory
from ascend_emu.cpp.runtime.storage import Piece, Storage, Variable, check_size
from ascend_emu.cpp.runtime.unset import UNSET
from ascend_emu.errors import NotEmulated
from ascend_emu.ir import Constant, Global, Instruction, Module, Type, Value
from ascend_emu.ir.debug import SourceType
from ascend_emu.ir.types import I8, PTR

_TYPE_INFO = "_ZTI"


class Constants:
    def __init__(self, module: Module, function: Callable[[str], Callable[..., Any]]) -> None:
        self.module, self.storage, self._function = module, Storage(), function
        self._addresses: dict[str, int] = {}
        self.memory = Memory(self.storage)  # to read constant variables from

    def value(self, value: Value) -> Any:
        type = value.type
        if isinstance(value, Global):
            return self.address(value.name)
        if isinstance(value, Instruction):
            return self._expression(value)
        assert isinstance(value, Constant)
        if isinstance(value.value, tuple):
            return tuple(map(self.value, value.value))
        if not type.is_scalar:
            return tuple(self.value(Constant(value.value, part)) for _, part in type.parts())
        if value.value is None:
            return UNSET
        if type.kind != "float":
            return value.value
        if type.name not in floats.ROUND:
            raise NotEmulated("long double is not emulated: the device has no such type")
        return floats.from_bits(value.value, type.name)

    def _expression(self, expression: Instruction) -> Any:
        first, *rest = map(self.value, expression.operands)
        match expression.opcode:
            case "getelementptr":
                steps = steps_of(expression)
                return first + (
                    sum(size if index is None else size * self.value(index) for size, index, _ in steps) << REGION_BITS
                )
            case "inttoptr":
                return first << REGION_BITS
            case "ptrtoint":
                return signed(first >> REGION_BITS, expression.type.bits)
            case "trunc":
                return signed(first, expression.type.bits)
            case "add" | "sub" | "mul":
                return signed(OPERATIONS[expression.opcode](first, *rest), expression.type.bits)
        raise NotEmulated(f"a constant that is made with LLVM's `{expression.opcode}` is not emulated")

    def address(self, name: str) -> int:
        if name not in self._addresses:
            self._addresses[name] = self.storage.add(self._variable(self.module.aliased(name)))
        return self._addresses[name]

    def _variable(self, name: str) -> Variable:
        if name not in self.module.variables:
            return Variable(name, 0, function=self._function(name))
        found = self.module.variable(name)
        if name.startswith(_TYPE_INFO) and found.initializer is None:
            return self._type_info(name.removeprefix(_TYPE_INFO))
        node = None if found.debug is None else self.module.debug[found.debug]["var"]
        made = Variable(
            node["name"] or "" if node else "" if found.is_constant and found.initializer else name, found.type.size
        )
        made.type, made.is_constant = node and SourceType.of(node["type"]), found.is_constant
        made.initial = cache(partial(self._initial, made, found.initializer))
        return made

    def _type_info(self, spelling: str) -> Variable:
        """That of a built-in type, which the C++ library would define."""
        letters = [(k, I8, letter) for k, letter in enumerate(spelling.encode() + b"\0")]
        text = self.storage.add(Variable("", len(letters), is_constant=True, initial=lambda: letters))
        return Variable("", 2 * PTR.size, is_constant=True, initial=lambda: [(PTR.size, PTR, text)])

    def _initial(self, variable: Variable, initializer: Value | None) -> list[Piece]:
        if variable.name in markers.AXES:
            raise Misuse(
                "parameter",
                "only a thread has threadIdx and its kin, and this code runs on the scalar unit",
                "mark its function __simt_vf__; or use GetBlockIdx",
            )
        if initializer is None:
            raise NotEmulated(f"the variable {variable} is declared, but nothing that was compiled defines it")
        check_size(variable)
        return list(pieces_of(initializer.type, self.value(initializer)))

    def load(self, key: int, pointer: int) -> Any:
        """What a constant variable holds; None for any other place."""
        try:
            return self.memory[key] if self.storage.find(pointer)[0].is_constant else None
        except (Misuse, NotEmulated):
            return None


def pieces_of(type: Type, value: Any, start: int = 0) -> Iterator[Piece]:
    if type.is_scalar:
        yield start, type, value
    for k, (offset, part) in enumerate(type.parts()):
        yield from pieces_of(part, value[k], start + offset)


def steps_of(instruction: Instruction) -> Iterator[tuple[int, Value | None, int]]:
    """For each index of a `getelementptr`: its stride, itself and the length of its array; or a member's offset."""
    type: Type = instruction.detail
    for k, index in enumerate(instruction.operands[1:]):
        if not k:
            yield type.size, index, 0
        elif type.kind == "struct":
            assert isinstance(index, Constant)
            yield type.offsets[index.value], None, 0
            type = type.members[index.value]
        else:
            yield type.members[0].size, index, type.count
            type = type.members[0]
