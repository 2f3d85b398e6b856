"""What an OpDef says of an operator on one family of chips."""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from keyword import iskeyword
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.chips import Chip
from ascend_emu.cpp.operators.codes import dtype_numbered, layout_numbered
from ascend_emu.cpp.operators.host import Field
from ascend_emu.cpp.operators.socs import soc_among
from ascend_emu.errors import InputError
from ascend_emu.runtime.settings import Options

_OPTIONAL, _REQUIRED, _DYNAMIC = 1, 2, 3
_MOST_COLUMNS = 4096
_PACKING = {"Bool": "?", "Int": "q", "Float": "f"}


def _in_python(name: str) -> str:
    return f"{name}_" if iskeyword(name) or name in Options.__optional_keys__ - {"deterministic"} else name


@dataclass(frozen=True)
class Operand:
    """An input or an output."""

    name: str
    facts: Mapping[str, Any]

    @property
    def parameter(self) -> str:
        return _in_python(self.name)

    @property
    def is_optional(self) -> bool:
        return self.facts.get("kind") == _OPTIONAL

    @property
    def is_list(self) -> bool:
        return self.facts.get("kind") == _DYNAMIC

    @property
    def is_read(self) -> bool:
        """Whether host code reads its values."""
        return bool(self.facts.get("is_read"))

    @property
    def is_shaped(self) -> bool:
        """Whether the kernel says what its shape is."""
        return bool(self.facts.get("is_shaped"))


class Column(NamedTuple):
    """One combination that the operator takes, with an entry for each input and then each output."""

    dtypes: tuple[str, ...]
    formats: tuple[str, ...]
    number: int  # in the OpDef's lists


@dataclass(frozen=True)
class Attribute:
    name: str
    parameter: str
    type: str  # such as Int or ListFloat
    default: Any  # None if it must be given

    def fields(self, value: Any) -> Iterator[Field]:
        """As the host's runtime reads it."""
        try:
            yield from _fields(self.type, value)
        except (TypeError, OverflowError, struct.error):
            raise InputError(f"the attribute {self.name} is of the type {self.type}, and cannot be {value!r}") from None


def _fields(type: str, value: Any) -> Iterator[Field]:
    if type == "String":
        if not isinstance(value, str):
            raise TypeError
        yield from ("value", value)
    elif type.startswith("ListList"):
        yield from ("rows", len(value), *(each for row in value for each in _fields(type[4:], row)))
    elif type.startswith("List"):
        items = list(value) if np.iterable(value) else [value]
        yield from ("list", len(items), b"".join(_packed(type[4:], each) for each in items))
    else:
        yield from ("value", _packed(type, value))


def _packed(type: str, value: Any) -> bytes:
    if not isinstance(value, Real | np.bool_):
        raise TypeError
    if type == "Float":
        with np.errstate(over="ignore"):
            return np.float32(value).tobytes()
    if not isinstance(value, Integral) and not float(value).is_integer():
        raise TypeError
    return struct.pack(_PACKING[type], int(value))  # type: ignore[arg-type]


def _default(facts: Mapping[str, Any]) -> Any:
    type = facts.get("type", "Int")
    if "default" not in facts and facts.get("kind", _REQUIRED) == _REQUIRED:
        return None

    def typed(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(typed, value))
        return bool(value) if "Bool" in type else float(str(np.float32(value))) if "Float" in type else value

    return typed(facts.get("default", [] if "List" in type else "" if type == "String" else 0))


@dataclass(frozen=True)
class Definition:
    type: str
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    attributes: tuple[Attribute, ...]
    socs: tuple[str, ...]
    config: Mapping[str, Any]
    tiles: bool
    infers_shapes: bool
    infers_dtypes: bool

    @classmethod
    def of(cls, type: str, facts: Mapping[str, Any], chip: Chip) -> "Definition":
        config = facts["configs"].get(soc_among(facts["configs"], chip), {})

        def operands(side: str, marked: str, mark: str) -> tuple[Operand, ...]:
            again = config.get(side, {})
            found = (Operand(name, facts[side].get(name, {}) | again.get(name, {})) for name in facts[side] | again)
            return tuple(
                replace(x, facts={**x.facts, mark: 1}) if k in facts[marked] else x for k, x in enumerate(found)
            )

        inputs, outputs = (
            operands("inputs", "read_inputs", "is_read"),
            operands("outputs", "shaped_outputs", "is_shaped"),
        )
        taken = {each.parameter for each in inputs}
        attributes = tuple(
            Attribute(name, _in_python(name) + "_" * (name in taken), each.get("type", "Int"), _default(each))
            for name, each in facts["attributes"].items()
        )
        hooks = (bool(facts[each]) for each in ("tiles", "infers_shapes", "infers_dtypes"))
        return cls(type, inputs, outputs, attributes, tuple(facts["configs"]), config, *hooks)

    @cached_property
    def columns(self) -> list[Column]:
        """A list of dtypes gives one for each column; a DataTypeList is combined with every column."""
        operands = (*self.inputs, *self.outputs)
        count = max([1, *(len(each.facts.get(name, ())) for each in operands for name in ("dtypes", "formats"))])
        found = (
            Column(self._followed(dtypes, "dtype_of"), self._followed(formats, "format_of"), number)
            for number in range(count)
            for dtypes in product(*(_choices(each, "dtype", number, dtype_numbered, "float32") for each in operands))
            for formats in product(*(_choices(each, "format", number, layout_numbered, "ND") for each in operands))
        )
        return list(islice(found, _MOST_COLUMNS))

    def _followed(self, row: tuple[str, ...], fact: str) -> tuple[str, ...]:
        places = {each.name: k for k, each in enumerate(self.inputs)}
        return tuple(row[places.get(each.facts.get(fact, ""), k)] for k, each in enumerate(self.inputs + self.outputs))

    @cached_property
    def in_place(self) -> dict[str, int]:
        """An output that is named like an input is that input. With no outputs, any input may be updated."""
        if not self.outputs:
            return {each.parameter: k for k, each in enumerate(each for each in self.inputs if not each.is_optional)}
        names = {each.name for each in self.inputs}
        return {each.parameter: k for k, each in enumerate(self.outputs) if each.name in names}


def _choices(operand: Operand, what: str, number: int, named: Any, usual: str) -> list[str]:
    listed = operand.facts.get(f"{what}s", ())
    numbers = [listed[min(number, len(listed) - 1)]] if listed else operand.facts.get(f"any_{what}", ())
    return [named(each) for each in numbers] or [usual]
