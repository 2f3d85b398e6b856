"""Tiling data: declaring the host's structs to a kernel, and reading bytes by the struct that the kernel takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.cpp.operators.shim import TILING_CAPACITY
from ascend_emu.dtypes import BF16
from ascend_emu.ir import Module
from ascend_emu.ir.debug import SourceType
from ascend_emu.runtime.plan import TilingData

_COPIED = "__ae_copy_of_"  # how the typedefs start that GET_TILING_DATA and its kin make
# By the mangled name of each type.
_NUMBERS = {"b": "bool", "c": "char", "f": "float", "d": "double"}
_NUMBERS |= dict(
    zip(
        "ahstijlmxy",
        ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "int64", "uint64"],
        strict=True,
    )
)


class HostField(NamedTuple):
    owner: str
    owner_size: int
    name: str
    type: str  # mangled
    type_name: str
    offset: int
    item_size: int
    length: int  # 0 unless it is an array


class HostStructs(NamedTuple):
    """Those that BEGIN_TILING_DATA_DEF has made, by their mangled names."""

    registered: Mapping[str, str]  # for an operator's type, perhaps followed by a key
    rows: Mapping[str, Sequence[Sequence[Any]]]

    def declared(self, type: str, key: int) -> str:
        """As the vendor's build declares them. The one that is registered for the key wins over the operator's."""
        own = {
            user: x for user, x in self.registered.items() if user == type or user.removeprefix(f"{type}_").isdigit()
        }
        done: dict[str, str] = {}
        for each in own.values():
            self._declare(each, done)
        chosen = own.get(f"{type}_{key}", own.get(type))
        lines = ['#include "kernel_tiling/kernel_tiling.h"', *done.values()]
        return "\n".join([*lines, f"#define AE_TILING_DATA {self._name(chosen)}"] if chosen else lines)

    def _members(self, struct: str) -> list[HostField]:
        return sorted({HostField(*each) for each in self.rows.get(struct, ())}, key=lambda each: each.offset)

    def _name(self, struct: str) -> str:
        return next(
            (each.owner for each in self._members(struct)),
            struct.rstrip("E").rpartition("optiling")[2].lstrip("0123456789"),
        )

    def _declare(self, struct: str, done: dict[str, str]) -> None:
        name, lines, end = self._name(struct), [], 0
        for each in (fields := self._members(struct)):
            if each.type in self.rows:
                self._declare(each.type, done)
            lines += [f"uint8_t {each.name}PH[{each.offset - end}];"] * (each.offset > end)
            lines.append(f"{self._type(each)} {each.name}{f'[{each.length}]' * bool(each.length)};")
            end = each.offset + each.item_size * max(each.length, 1)
        size = fields[0].owner_size if fields else 0
        lines += [f"uint8_t {name}PH[{size - end}];"] * (size > end)
        done.setdefault(name, f"class {name} {{ public: {' '.join(lines)} }};")

    def _type(self, field: HostField) -> str:
        if field.type in _NUMBERS:
            return _NUMBERS[field.type] + "_t" * ("int" in _NUMBERS[field.type])
        if field.type in self.rows:
            return self._name(field.type)
        name = field.type_name.rpartition("::")[2]
        return f"AscendC::tiling::{name}" if "optiling" in field.type else f"uint{8 * field.item_size}_t"


class HostData(TilingData):
    """The bytes that host code has made. Their fields are those of the struct that the kernel reads."""

    capacity = TILING_CAPACITY  # a kernel may copy more than was set, but must not use it

    def __init__(self, data: bytes, module: Callable[[], Module | None]) -> None:
        vars(self).update(_data=data, _module=module)

    def __bytes__(self) -> bytes:
        return bytes(vars(self)["_data"])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in (fields := self.to_dict()):
            raise AttributeError(f"the tiling data has no field {name!r}")
        return fields[name]

    def __repr__(self) -> str:
        return f"TilingData({', '.join(f'{name}={value}' for name, value in self.to_dict().items())})"

    def words(self) -> list[int]:
        return list(np.frombuffer(bytes(self).ljust(-(-len(bytes(self)) // 4) * 4, b"\0"), np.uint32).tolist())

    def to_dict(self) -> dict[str, Any]:
        """Where the kernel names no struct, or does not compile, there are only 32-bit words."""
        data, module = bytes(self), vars(self)["_module"]()
        structs = [each for each in _copied(module) if each.kind == "record"] if module else []
        if not structs:
            return {"words": self.words()} if data else {}
        return dict(_decoded(min(structs, key=lambda each: abs(each.size - len(data))), data))


def _copied(module: Module) -> Iterator[SourceType]:
    named = module.debug.all("DIDerivedType")
    return (SourceType.of(each) for each in named if str(each["name"]).startswith(_COPIED))


def _decoded(type: SourceType, data: bytes) -> Any:
    """What lies past the end of the data is left out."""
    if type.kind == "record":
        members = (each for each in type.members if each.offset // 8 < len(data) and not each.name.endswith("PH"))
        return {
            each.name: int.from_bytes(data, "little") >> each.offset & (1 << each.bits) - 1
            if each.bits
            else _decoded(each.type, data[each.offset // 8 :])
            for each in members
        }
    if type.kind == "array":
        starts = range(0, min(type.size, len(data)), max(type.element.size, 1))
        return [_decoded(type.element, data[at : at + type.element.size]) for at in starts]
    own = data[: type.size].ljust(type.size, b"\0")
    if type.kind == "float":
        return float(np.frombuffer(own, BF16 if "bf16" in type.name else f"f{type.size}")[0])
    number = int.from_bytes(own, "little", signed=type.kind in ("signed", "enum"))
    return bool(number) if type.kind == "bool" else number
