"""A kernel's parameters as the calling convention has them: a struct may be split up, or go by its address."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ascend_emu.ir.code import Parameter
from ascend_emu.ir.debug import SourceType
from ascend_emu.ir.module import Definition
from ascend_emu.ir.types import Type

_KINDS = {"signed": "int", "unsigned": "uint", "float": "float"}


class Slot(NamedTuple):
    """A parameter in the IR."""

    type: str  # as the IR spells it; empty for a struct that goes by its address
    size: int
    pointers: list[tuple[int, str, str]]  # those within it: the offset, the name in C++, and the dtype pointed to


def slots_of(kernel: Definition) -> list[Slot]:
    return [_slot(kernel, parameter) for parameter in kernel.parameters]


def _slot(kernel: Definition, parameter: Parameter) -> Slot:
    """Unless it is `byval`, only the debug information tells a struct that goes by its address from a pointer."""
    stored = re.search(rf"store ptr %{re.escape(parameter.name)}, ptr %([\w.]+)", kernel.body)
    address = re.escape(stored[1] if stored and not parameter.byval else parameter.name)
    declared = re.search(rf"#dbg_declare\(ptr %{address}, !(\d+), !DIExpression\((DW_OP_deref)?", kernel.body)
    variable = declared and kernel.module.debug[int(declared[1])]
    if not declared or not variable:
        return (
            Slot("", parameter.byval.size, [])
            if parameter.byval
            else Slot(_spelled(parameter.type), parameter.type.size, [])
        )
    type = SourceType.of(variable["type"])
    if variable["name"] == "this":  # a lambda that a test runs, with what it has captured
        return Slot("", type.element.size, list(_within(type.element, 0, "")))
    pointers = list(_within(type, 0, variable["name"] or ""))
    if parameter.byval or declared[2] or not stored:
        return Slot("", type.size, pointers)
    return Slot("ptr", 8, [each for each in pointers if not each[0]])


def _spelled(type: Type) -> str:
    return f"{{ {', '.join(map(_spelled, type.members))} }}" if type.kind == "struct" else type.name


def _within(type: SourceType, offset: int, name: str) -> Iterator[tuple[int, str, str]]:
    if type.kind == "pointer":
        target = type.element
        is_number = target.kind in _KINDS and target.size <= 8
        dtype = "bfloat16" if target.name == "__bf16" else f"{_KINDS.get(target.kind)}{8 * target.size}"
        yield offset, name, dtype if is_number else "uint8"
    elif type.kind == "record":
        for member in type.members:
            yield from _within(member.type, offset + member.offset // 8, f"{name}.{member.name}".lstrip("."))
    elif type.kind == "array" and type.element.kind == "pointer":
        for k in range(type.count):
            yield from _within(type.element, offset + 8 * k, f"{name}[{k}]")
