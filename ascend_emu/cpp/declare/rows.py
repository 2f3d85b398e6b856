"""The language of the table: a row gives names, a C++ signature, and the Python that a call stands for.

    Row("Add Sub", "<T, bool isSetMask = true>(Local<T> dst, ..., [u32 count]) -> i64", "$(..., dtype=T)")

In the Python, `$` is the function of the same name, and a parameter's name is its value. `...` is every parameter and
template value that is not named elsewhere: the first by position, the second by keyword. A name that starts with an
underscore is declared and not passed. A parameter in square brackets makes one overload with it and one without.
`Mask<u64>` makes one with a number of lanes and one with an array of bits. `functions.KINDS` has the other kinds.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

_SIGNATURE = re.compile(r"(?:<(?P<template>[^()]*)>)?\((?P<parameters>.*)\)(?: -> (?P<result>.+))?")
_PARAMETER = re.compile(r"(?:(?P<type>[^=]+?) )?(?P<name>\w+)(?: = (?P<default>.+))?")
_SHORT_INTEGER = re.compile(r"\b([iu])(8|16|32|64)\b")
NAME = re.compile(r"(?<![\w.'])[A-Za-z_]\w*(?![\w=('])")  # in Python: not an attribute, keyword, callee or string
REFUSED = "refused"


class Parameter(NamedTuple):
    type: str  # empty for a template's type parameter
    name: str
    default: str = ""

    @property
    def is_result(self) -> bool:
        return self.type.startswith("Out<")

    @property
    def is_passed(self) -> bool:
        return bool(self.type) and not self.name.startswith("_") and not self.is_result


@dataclass(frozen=True)
class Row:
    names: str
    signature: str
    python: str = "$(...)"  # or REFUSED
    arches: Sequence[int] = ()  # if the vendor's declaration differs between them; else Python says who has the call
    pure: bool = False  # it only computes, so it may move out of a vector scope
    shown: str = ""  # what a refusal calls it, if its name alone would mislead
    only_if: str = ""  # a constant C++ condition, without which the call is refused
    asserts: Sequence[tuple[str, str]] = ()  # conditions without which it does not compile, each with its message


@dataclass(frozen=True)
class Overload:
    row: Row
    name: str
    template: tuple[Parameter, ...]
    parameters: tuple[Parameter, ...]
    result: str

    def python(self, module: str, without: str = "") -> str:
        """The row's Python with `$` and `...` written out, less the keyword `without`."""
        named = {*NAME.findall(self.row.python), without}
        rest = [each.name for each in self.parameters if each.is_passed and each.name not in named]
        rest += [f"{each.name}={each.name}" for each in self.template if each.is_passed and each.name not in named]
        text = self.row.python.replace("$", f"{module}.{self.name}")
        return text.replace("...", ", ".join(rest)) if rest else re.sub(r", \.\.\.|\.\.\.(, )?", "", text)


def spelled(cpp: str) -> str:
    """With `u8` and its kin in full."""
    return _SHORT_INTEGER.sub(lambda short: f"{'u' * (short[1] == 'u')}int{short[2]}_t", cpp)


def split(text: str) -> list[str]:
    """At the commas that no bracket encloses."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "<([{") - (character in ">)]}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def parameter(text: str) -> Parameter:
    found = _PARAMETER.fullmatch(spelled(text))
    assert found, f"{text!r} is no parameter"
    return Parameter(found["type"] or "", found["name"], found["default"] or "")


def _choices(text: str) -> list[list[str]]:
    if mask := re.fullmatch(r"Mask<(\w+)> (\w+)", text):
        return [[f"{mask[1]} {mask[2]}"], [f"Bits {mask[2]}"]]
    return [split(text[1:-1]), []] if text[0] == "[" else [[text]]


def overloads(row: Row) -> Iterator[Overload]:
    found = _SIGNATURE.fullmatch(row.signature)
    assert found, f"{row.names}: {row.signature!r} is no signature"
    template = tuple(map(parameter, split(found["template"] or "")))
    for name, chosen in product(row.names.split(), product(*map(_choices, split(found["parameters"])))):
        parameters = tuple(parameter(each) for group in chosen for each in group)
        yield Overload(row, name, template, parameters, spelled(found["result"] or "void"))


@dataclass(frozen=True)
class Struct:
    """Fields are written as parameters are. Python says which are passed, and gives the defaults that it has."""

    names: str  # the first is the struct, and the others are aliases
    fields: str
    constructors: Sequence[int] = ()  # how many fields each takes. With none, the struct is an aggregate
    template: str = ""
    constants: str = ""  # its instances: with values in braces, or as Python has them, or with the defaults
    extra: str = ""  # more of the C++ body


@dataclass(frozen=True)
class Namespace:
    """One generated header."""

    header: str
    name: str  # in C++
    module: str  # in Python
    rows: Sequence[Row] = ()
    structs: Sequence[Struct] = ()
