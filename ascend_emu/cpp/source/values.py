"""A C++ value as the debugger shows it, decoded by its type in the source."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from ascend_emu.api.python.symbols import Symbol
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import REGION_MASK
from ascend_emu.cpp.diagnostics import is_ours
from ascend_emu.cpp.runtime.integers import signed, unsigned
from ascend_emu.cpp.runtime.memory import BYTE
from ascend_emu.cpp.runtime.state import State
from ascend_emu.cpp.runtime.unset import Unset
from ascend_emu.cpp.source.spelling import in_python
from ascend_emu.debug.copies import Copy, Remark, View
from ascend_emu.dtypes import BF16, BOOL, U8, DType
from ascend_emu.errors import EmulatorError
from ascend_emu.ir import Type, types
from ascend_emu.ir.debug import Member, SourceType

_FLOATS = {2: types.HALF, 4: types.FLOAT, 8: types.DOUBLE}
_MOST_ITEMS = 64
_DEPTH = 2  # how many pointers are followed in a row
Read = Callable[[int, Type], Any]  # the scalar of some type at an offset


NEVER_SET, HIDDEN = Remark("<never set>"), Remark("<not kept>")


class _Enumerator(int):
    name: str

    def __repr__(self) -> str:
        return self.name


def dtype_of(type: SourceType) -> DType:
    """Bytes, for whatever is no number."""
    if type.kind in ("signed", "unsigned", "float") and type.size <= 8:
        return BF16 if type.name == "__bf16" else np.dtype(f"{type.kind[0].replace('s', 'i')}{type.size}")
    return BOOL if type.kind == "bool" else U8


def _is_symbol(value: Any) -> bool:
    return type(value) is Symbol


@lru_cache(4096)
def _is_register(type: SourceType) -> bool:
    return any(base.name == "Register" and base.node and is_ours(base.node.file) for base in type.bases)


@lru_cache(4096)
def _is_wrapper(type: SourceType) -> bool:
    """One of the emulator's that stands for a Python object is shown as that object."""
    names = [each.name for each in type.members]
    holds_one = names[:1] == ["__held"] or (len(names) == 1 and names[0].startswith(("__", "word")))
    return holds_one and type.node is not None and is_ours(type.node.file)


class Decoder:
    """For one moment. A trace serves many calls, so it shows nothing of the memory that it was made with."""

    def __init__(self, state: State, copy: Callable[[Iterable[Any]], list[Any]], *, is_tracing: bool) -> None:
        self._state, self._copy, self._is_tracing = state, copy, is_tracing

    def at(self, type: SourceType, address: Any, depth: int = _DEPTH) -> Any:
        if type.kind == "record" and _is_register(type):
            register = getattr(self._state, "registers", None) and self._state.registers.bound.get(address)
            is_mask = type.name.startswith("MaskReg")
            dtype = dtype_of(type.arguments[0]) if type.arguments else U8
            return View(register.ref, dtype, is_mask=is_mask) if register else NEVER_SET
        if isinstance(address, Unset) or address is None:
            return HIDDEN
        if _is_symbol(address) or address & REGION_MASK:
            element = type
            while element.kind == "array":
                element = element.element
            return View(address, dtype_of(element), is_untyped=dtype_of(element) == U8)
        if type.kind == "array":
            return self._items(type.element, address, type.count, depth)
        if type.kind == "record":
            return self._record(type, lambda member: self._member(member, address, depth))
        return self._scalar(type, self.reader(address), 0, depth)

    def reader(self, address: int) -> Read:
        return lambda offset, type: HIDDEN if self._is_tracing else self._state.peek(address + offset * BYTE, type)

    def _items(self, type: SourceType, address: int, count: int, depth: int) -> tuple[Any, ...]:
        return tuple(self.at(type, address + k * type.size * BYTE, depth) for k in range(min(count, _MOST_ITEMS)))

    def _member(self, member: Member, address: int, depth: int) -> Any:
        if member.bits:
            return self._bit_field(member, self.reader(address), 0)
        return self.at(member.type, address + member.offset // 8 * BYTE, depth)

    def of(self, type: SourceType, read: Read, offset: int = 0) -> Any:
        """For a variable that has no address."""
        if type.kind == "array":
            return tuple(self.of(type.element, read, offset + k * type.element.size) for k in range(type.count))
        if type.kind != "record":
            return self._scalar(type, read, offset, _DEPTH)
        return self._record(
            type,
            lambda each: (
                self._bit_field(each, read, offset)
                if each.bits
                else self.of(each.type, read, offset + each.offset // 8)
            ),
        )

    def _record(self, type: SourceType, value_of: Callable[[Member], Any]) -> Any:
        if _is_wrapper(type):
            return value_of(type.members[0])
        return Copy(**{in_python(member.name): value_of(member) for member in type.members})

    def _bit_field(self, member: Member, read: Read, offset: int) -> Any:
        first, shift = divmod(member.offset, 8)
        parts = [read(offset + first + k, types.I8) for k in range((shift + member.bits + 7) // 8)]
        if any(isinstance(each, str) for each in parts):
            return HIDDEN
        bits: Any = 0
        for k, part in enumerate(parts):
            bits |= (part & 0xFF) << 8 * k
        value = (signed if member.type.kind == "signed" else unsigned)(bits >> shift, member.bits)
        return NEVER_SET if isinstance(value, Unset) else value

    def _scalar(self, type: SourceType, read: Read, offset: int, depth: int) -> Any:
        kind, is_address = type.kind, type.kind in ("pointer", "reference")
        if not (is_address or 0 < type.size <= 8):
            return HIDDEN
        if kind == "float":
            value = read(offset, types.BFLOAT if type.name == "__bf16" else _FLOATS[type.size])
        else:
            value = read(offset, types.PTR if is_address else types.integer(8 * type.size))
        if isinstance(value, Unset) or value is HIDDEN:
            return HIDDEN if value is HIDDEN else NEVER_SET
        if is_address:
            return self._pointed(type, value, depth)
        if _is_symbol(value):
            return value
        if kind == "float":
            return dtype_of(type).type(value)
        number = +value if "signed" in (kind, kind == "enum" and type.element.kind) else unsigned(value, 8 * type.size)
        if kind == "enum" and number in type.enumerators:
            number = _Enumerator(number)
            number.name = type.enumerators[number]
        return bool(number) if kind == "bool" else number

    def _pointed(self, type: SourceType, value: Any, depth: int) -> Any:
        """A pointer to a struct is shown as the struct, and one to numbers as those up to the end of their variable."""
        target = type.element
        if not isinstance(value, int):
            try:
                return self._copy([value])[0]
            except EmulatorError:  # a tensor that has no memory
                return Remark(repr(value))
        if _is_symbol(value) or value & REGION_MASK:
            return self.at(target, value)
        try:
            variable, _, offset = self._state.storage.find(value)
        except Misuse:
            return Remark(f"{value // BYTE % 2**64:#x}") if value else None
        if not depth or not target.size or not 0 <= offset <= variable.size - target.size:
            return Remark(f"<a pointer to byte {offset} of {variable}>")
        if type.kind == "reference" or target.kind == "record":
            return self.at(target, value, depth - 1)
        return self._items(target, value, (variable.size - offset) // target.size, depth - 1)
