"""The values of a C++ thread. A pointer becomes an integer, and a vector or a struct becomes its scalars."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from ascend_emu.core.simt.code import BUILTINS, ThreadCode, Variable, dtype_of, type_of
from ascend_emu.cpp import markers
from ascend_emu.cpp.translate.constants import steps_of
from ascend_emu.dtypes import DType
from ascend_emu.errors import NotEmulated
from ascend_emu.ir import Constant, Global, Instruction, Local, Module, Parameter, Type, Value
from ascend_emu.ir.types import I1, I32, I64, PTR, VOID, integer, struct

Scalars = list[Value]
_AXES = dict(zip(markers.AXES, BUILTINS, strict=True))


def leaves(type: Type) -> list[tuple[int, Type]]:
    return [(offset, I64 if leaf is PTR else leaf) for offset, leaf in type.leaves()]


def constant_bytes(value: Value) -> bytes | None:
    """None if it holds an address."""
    if not isinstance(value, Constant):
        return None
    if not isinstance(value.value, tuple):
        return int((value.value or 0) % (1 << 8 * value.type.size)).to_bytes(value.type.size, "little")
    data = bytearray(value.type.size)
    for (offset, _), part in zip(value.type.parts(), map(constant_bytes, value.value), strict=True):
        if part is None:
            return None
        data[offset : offset + len(part)] = part
    return bytes(data)


class Values:
    """Appends instructions to `block`."""

    def __init__(self, module: Module, code: ThreadCode) -> None:
        self.module, self.code = module, code
        self.location: int | None = None
        self.known: dict[str, Scalars] = {}
        self.block = self.prologue = list[Instruction]()
        self.globals: list[str] = []  # whose addresses are the last parameters
        self._addresses: dict[str, Value] = {}
        self._packed: dict[Value, tuple[Scalars, Type]] = {}  # a short vector is passed as one number, and unpacked
        self._names = count()

    def emit(self, opcode: str, type: Type, *operands: Value, detail: Any = None, flags: Sequence[str] = ()) -> Value:
        name = "" if type is VOID else f"v{next(self._names)}"
        self.block.append(Instruction(opcode, name, type, [*operands], [], detail, frozenset(flags), self.location))
        return self.block[-1].result

    def parameter(self, type: Type) -> Local:
        parameters = self.code.function.parameters
        parameters.append(Parameter(f"p{len(parameters)}", type))
        return Local(*parameters[-1][:2])

    def lane(self, name: str, dtypes: Sequence[DType], *operands: Value, option: int = 0) -> Value:
        """`dtypes` are those of the result and the operands."""
        return self.emit("lane", type_of(dtypes[0]), *operands, detail=(name, option, tuple(dtypes)))

    def plain_lane(self, name: str, result: Type, *operands: Value, option: int = 0) -> Value:
        return self.lane(
            name, [dtype_of(result), *(dtype_of(each.type) for each in operands)], *operands, option=option
        )

    def resized(self, x: Value, type: Type, *, is_signed: bool = False) -> Value:
        if x.type is type:
            return x
        if x.type.bits == type.bits:
            return self.emit("bitcast", type, x)
        return self.emit("trunc" if type.bits < x.type.bits else "sext" if is_signed else "zext", type, x)

    def moved(self, pointer: Value, nbytes: int) -> Value:
        if isinstance(pointer, Constant):
            return Constant((pointer.value or 0) + nbytes, I64)
        return self.emit("add", I64, pointer, Constant(nbytes, I64)) if nbytes else pointer

    def scalars(self, value: Value) -> Scalars:
        if isinstance(value, Local):
            return self.known[value.name]
        if isinstance(value, Constant) and isinstance(value.value, tuple):
            return [scalar for part in value.value for scalar in self.scalars(part)]
        if isinstance(value, Constant):
            return [Constant(value.value or 0, type) for _, type in leaves(value.type)]
        block, self.block = self.block, self.prologue
        made = [self._address(value.name)] if isinstance(value, Global) else self.compute(value)
        self.block = block
        return made

    def scalar(self, value: Value) -> Value:
        return self.scalars(value)[0]

    def compute(self, each: Instruction) -> Scalars:
        raise NotImplementedError

    def _address(self, name: str) -> Value:
        if name not in self._addresses:
            self._addresses[name] = self._new_address(self.module.aliased(name))
        return self._addresses[name]

    def _new_address(self, name: str) -> Value:
        if name not in self.module.variables:
            raise NotEmulated("a thread cannot take the address of a function: all its calls are inlined")
        if name in _AXES:
            address = self.own(_AXES[name], 12)
            for axis in range(3):
                self.emit("store", VOID, self.axis(name, 4 * axis), self.moved(address, 4 * axis), detail=4)
            return address
        found = self.module.variable(name)
        if found.is_constant and found.initializer and (data := constant_bytes(found.initializer)):
            return self.code.add(Variable(name, len(data), data))
        self.globals.append(name)
        return self.parameter(I64)

    def own(self, name: str, size: int) -> Value:
        self.emit("declare", VOID, detail=len(self.code.variables))
        return self.code.add(Variable(name, size))

    def axis(self, symbol: str, offset: int) -> Value:
        return self.emit("builtin", I32, detail=(_AXES[symbol], offset // 4))

    def axis_at(self, pointer: Value) -> tuple[str, int] | None:
        """If it points into `threadIdx` or its kin."""
        if isinstance(pointer, Global):
            return (pointer.name, 0) if pointer.name in _AXES else None
        if isinstance(pointer, Instruction) and pointer.opcode == "getelementptr":
            steps = (size * getattr(index, "value", 1) for size, index, _ in steps_of(pointer))
            return (base := self.axis_at(pointer.operands[0])) and (base[0], base[1] + sum(steps))
        return None

    def element_pointer(self, each: Instruction) -> Value:
        pointer, offset = self.scalar(each.operands[0]), 0
        for size, index, _ in steps_of(each):
            if index is None or isinstance(at := self.scalar(index), Constant):
                offset += size * (1 if index is None else at.value)  # type: ignore[union-attr]
            else:
                step = self.resized(at, I64, is_signed=True)
                step = self.emit("mul", I64, step, Constant(size, I64)) if size != 1 else step
                pointer = self.emit("add", I64, pointer, step)
        return self.moved(pointer, offset)

    def reinterpreted(self, given: Scalars, source: Type, target: Type) -> Scalars:
        made, (given, source) = [], self._packed.get(given[0], (given, source)) if source.is_scalar else (given, source)
        for start, type in leaves(target):
            whole, parts = integer(type.bits), []
            for (offset, part), x in zip(leaves(source), given, strict=True):
                if (offset, part.bits) == (start, type.bits):
                    parts.append(x)
                elif offset < start + type.width and start < offset + part.width:
                    bits = self._shifted("lshr", self.resized(x, integer(part.bits)), 8 * (start - offset))
                    parts.append(self._shifted("shl", self.resized(bits, whole), 8 * (offset - start)))
            while len(parts) > 1:
                parts.append(self.emit("or", whole, parts.pop(), parts.pop()))
            made.append(self.resized(parts[0], type) if parts else Constant(0, type))
        if target.is_scalar and len(given) > 1:
            self._packed[made[0]] = given, source
        return made

    def _shifted(self, opcode: str, x: Value, by: int) -> Value:
        return self.emit(opcode, x.type, x, Constant(by, x.type)) if by > 0 else x

    def choice(self, index: Value, number: int, chosen: Value, other: Value) -> Value:
        if isinstance(index, Constant):
            return chosen if index.value == number else other
        holds = self.emit("icmp", I1, index, Constant(number, index.type), detail="eq")
        return self.emit("select", chosen.type, holds, chosen, other)

    def load(self, type: Type, pointer: Value, alignment: int, flags: Sequence[str] = ()) -> Scalars:
        """The device moves 8 bytes of a short vector at once, so the later parts of those are marked."""
        pieces = _pieces(type)
        given = [
            self.emit("load", piece, self.moved(pointer, at), detail=_left(alignment, at), flags=_marked(flags, at))
            for at, piece in pieces
        ]
        if type.bits > 64:
            return self.reinterpreted(given, _words(type), type)
        held = zip(given, type.leaves(), strict=True)
        return [self.emit("adopt", I64, x) if leaf is PTR else x for x, (_, leaf) in held]

    def store(self, type: Type, given: Scalars, pointer: Value, alignment: int, flags: Sequence[str] = ()) -> None:
        if type.bits > 64:
            given, type = self.reinterpreted(given, type, _words(type)), _words(type)
        for x, (at, leaf) in zip(given, type.leaves(), strict=True):
            stored = self.emit("flatten", I64, x) if leaf is PTR else x
            self.emit(
                "store", VOID, stored, self.moved(pointer, at), detail=_left(alignment, at), flags=_marked(flags, at)
            )


def _words(type: Type) -> Type:
    """A long integer, in parts that one access can move."""
    return struct(tuple(integer(min(type.bits - at, 64)) for at in range(0, type.bits, 64)), packed=True)


def _pieces(type: Type) -> list[tuple[int, Type]]:
    return leaves(_words(type) if type.bits > 64 else type)


def _left(alignment: int, offset: int) -> int:
    """Only the first part of a value is held to its alignment."""
    return 1 if offset else alignment


def _marked(flags: Sequence[str], offset: int) -> Sequence[str]:
    return (*flags, "rest") if offset % 8 else flags
