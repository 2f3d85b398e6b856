"""Declares a `TilingData` to C++, as the vendor's build declares the struct of a host's tiling."""

from collections.abc import Mapping

from ascend_emu.dtypes import DType
from ascend_emu.errors import InputError
from ascend_emu.runtime.plan import TilingData

_TYPES = {"float16": "half", "bfloat16": "bfloat16_t", "float32": "float", "float64": "double", "bool": "bool"}
Structs = type[TilingData] | Mapping[str, type[TilingData]]


def declared(structs: Structs) -> str:
    """Each under its class's name or its key. GET_TILING_DATA reads the first."""
    named = structs if isinstance(structs, Mapping) else {getattr(structs, "__name__", ""): structs}
    if not named or not all(isinstance(each, type) and issubclass(each, TilingData) for each in named.values()):
        raise InputError(f"tiling is a subclass of TilingData, or maps C++ names to such classes; not {structs!r}")
    lines = [f"struct {name} {_members(each._layout)};" for name, each in named.items()]
    return "\n".join([*lines, f"#define AE_TILING_DATA {next(iter(named))}"])


def _members(layout: DType) -> str:
    fields = ((name, layout[name].base, "".join(f"[{n}]" for n in layout[name].shape)) for name in layout.names or ())
    return f"{{ {' '.join(f'{_type(element)} {name}{extents};' for name, element, extents in fields)} }}"


def _type(dtype: DType) -> str:
    return f"struct {_members(dtype)}" if dtype.names is not None else _TYPES.get(dtype.name, f"{dtype.name}_t")
