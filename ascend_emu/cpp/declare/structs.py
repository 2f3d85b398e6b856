"""Writes the C++ of enums and structs, with the members, values and defaults that Python has."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import Any

import ascend_emu
from ascend_emu.cpp.declare.rows import Parameter, Struct, parameter, spelled, split
from ascend_emu.cpp.declare.tables.enums import BYTE_WIDE, MORE_ENUMS, MORE_MEMBERS
from ascend_emu.isa.enums import Pipe

_PIPE = "ae.Pipe"


def in_python(path: str) -> Any:
    """What `ae.X.Y` is, or None."""
    if path == _PIPE:
        return Pipe
    found: Any = ascend_emu
    for name in path.split(".")[1:]:
        found = getattr(found, name, None)
    return found


def public_names(module: str) -> dict[str, Any]:
    owner = in_python(module)
    return {name: getattr(owner, name) for name in sorted(dir(owner)) if name[0].isupper() or name == "printf"}


def enum_members(path: str) -> dict[str, int]:
    """Python's, and then those that only C++ has."""
    python, (module, _, enum) = in_python(path), path.rpartition(".")
    members = {name: each.value for name, each in python.__members__.items()} if python else {}
    value = max(members.values(), default=-1)
    for each in (MORE_MEMBERS.get(path) or MORE_ENUMS[module].get(enum, "")).split():
        name, _, given = each.partition("=")
        value = members.setdefault(name, members[given] if given in members else int(given or value + 1))
    return members


def _enum(head: str, name: str, path: str, prefix: str = "") -> Iterator[str]:
    yield f"{head} {{ {', '.join(f'{prefix}{each} = {value}' for each, value in enum_members(path).items())} }};"
    if in_python(path):
        yield _conversion(name, f"""::__ae::pure("{{}}[{{}}]", ::__ae::pure("cpp.members('{path}')"), int(given))""")


def write_enums(module: str, outer: str = "") -> Iterator[str]:
    """Those of the module `outer` are in an enclosing namespace."""
    python = {name: each for name, each in public_names(module).items() if isinstance(each, type(Enum))}
    aliases = []
    for name in {**python, **MORE_ENUMS[module]}:
        path = f"{module}.{name}"
        if outer and name in python and in_python(f"{outer}.{name}") is python[name]:
            yield f"using AscendC::{name};"
        elif name in python and (first := python[name].__name__) != name and first in python:
            aliases.append(f"using {name} = {first};")
        else:
            yield from _enum(f"enum class {name} : {'uint8_t' if path in BYTE_WIDE else 'int'}", name, path)
    yield from aliases


def write_pipes() -> Iterator[str]:
    return _enum("enum pipe_t", "pipe_t", _PIPE, "PIPE_")


def _conversion(name: str, value: str, template: str = "class = void") -> str:
    return f"template <{template}> AE_WRAP ::__ae::Object __object(const {name}& given) {{ return {value}; }}"


def _literal(value: Any, type: str) -> str:
    if isinstance(value, Enum):
        return f"{type}::{value.name}"
    return str(value).lower() if isinstance(value, int | float) and value else "{}"


def _array(field: Parameter) -> tuple[str, str]:
    """The type of its items, and its brackets."""
    found = re.fullmatch(r"(.*?)(\[\w+\])?", field.type)
    assert found
    return found[1], found[2] or ""


def _constructor(name: str, fields: list[Parameter]) -> str:
    parameters = ", ".join(f"const {_array(each)[0]} {each.name}In{_array(each)[1]}" for each in fields)
    plain = ", ".join(f"{each.name}({each.name}In)" for each in fields if not _array(each)[1])
    copies = "".join(
        f"for (int k = 0; k < {_array(each)[1][1:-1]}; ++k) {each.name}[k] = {each.name}In[k];"
        for each in fields
        if _array(each)[1]
    )
    return f"    AE_WRAP constexpr {name}({parameters}){f' : {plain}' * bool(plain)} {{ {copies} }}"


def fields_of(struct: Struct) -> list[Parameter]:
    """A field with no type has that of the one before it. Of `a/b`, both names stand for the one field."""
    fields: list[Parameter] = []
    for text in split(struct.fields):
        field = parameter(re.sub(r"/\w+", "", text))
        fields.append(field._replace(type=field.type or fields[-1].type))
    return fields


def python_fields(kind: Any) -> dict[str, Any]:
    """With their defaults."""
    names = getattr(kind, "__dataclass_fields__", None) or getattr(kind, "_fields", ())
    return {name: getattr(kind(), name) for name in names}


def write_struct(struct: Struct, module: str) -> Iterator[str]:
    """Plain C++, which host code can use too."""
    name, *aliases = struct.names.split()
    fields, defaults = fields_of(struct), python_fields(in_python(f"{module}.{name}"))
    head = f"template <{spelled(struct.template)}> " * bool(struct.template)
    yield f"{head}struct {name} {{"
    if struct.constructors:
        yield f"    AE_WRAP constexpr {name}() {{}}"
        yield from (_constructor(name, fields[:count]) for count in struct.constructors)
    for field in fields:
        item, brackets = _array(field)
        line = f"{item} {field.name}{brackets} = {field.default or _literal(defaults.get(field.name), item)};"
        other = re.search(rf"\b{field.name}/(\w+)", struct.fields)
        yield f"    union {{ {line} {item} {other[1]}; }};" if other else f"    {line}"
    yield f"    {spelled(struct.extra)}}};"
    yield from (f"{head}using {alias} = {_instance(struct)};" for alias in aliases)
    for constant in struct.constants.split():
        if constant.endswith("}"):
            yield f"inline constexpr {name} {constant};"
            continue
        value = in_python(f"{module}.{constant}")
        items = ", ".join(_literal(getattr(value, each.name, 0), each.type) for each in fields) if value else ""
        yield f"inline constexpr {name} {constant}{{{items}}};"


def _instance(struct: Struct) -> str:
    names = ", ".join(each.split()[-1] for each in split(struct.template))
    return struct.names.split()[0] + f"<{names}>" * bool(names)


def write_conversion(struct: Struct, module: str) -> Iterator[str]:
    path = f"{module}.{struct.names.split()[0]}"
    if (kind := in_python(path)) is None:
        return
    declared = {each.name for each in fields_of(struct)}
    names = [name for name in python_fields(kind) if name in declared]
    in_order = names == list(python_fields(kind))[: len(names)]
    python = f"{path}({', '.join('{}' if in_order else f'{name}={{}}' for name in names)})"
    arguments = ", ".join([f'"{python}"', *(f"given.{name}" for name in names)])
    yield _conversion(_instance(struct), f"::__ae::pure({arguments})", spelled(struct.template) or "class = void")
