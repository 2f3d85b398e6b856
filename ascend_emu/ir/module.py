"""A module of IR. It is only indexed at first; each part is parsed when someone asks for it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from ascend_emu.ir import syntax
from ascend_emu.ir.code import Block, Constant, Function, Global, Instruction, Parameter, Value
from ascend_emu.ir.debug import DebugInfo
from ascend_emu.ir.syntax import Line, name_of
from ascend_emu.ir.types import Type

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_DEFINITION = re.compile(rf"\n(define [^@\n]*(@{NAME})\(.*)")
_VARIABLE = re.compile(rf"\n(@{NAME}) = (.*)")
_TYPE = re.compile(rf"\n(%{NAME}) = type (.*)")
_MENTION = re.compile(rf"@{NAME}")
_LABEL = re.compile(rf"({NAME}):")
_CONTINUED = re.compile(r"\n(?:    (?!#)|  (?=\]))")  # the cases of a `switch`, and the labels of an `invoke`
_DEBUG = re.compile(r'!dbg !(\d+)[^"]*$')  # and not within a string


@dataclass(eq=False)
class Definition:
    """A function with a body."""

    name: str
    header: str
    body: str
    module: "Module"

    @cached_property
    def _signature(self) -> tuple[Type, list[Parameter]]:
        line = Line(self.header, self.module.type)
        _, result, _, _ = line.words(), line.type(), line.next(), line.next()
        return result, [each for each in line.listed(line.parameter, ")") if each]

    @property
    def result(self) -> Type:
        return self._signature[0]

    @property
    def parameters(self) -> list[Parameter]:
        return self._signature[1]

    @property
    def subprogram(self) -> int | None:
        return _debug_number(self.header)

    def parse(self) -> Function:
        """A new copy. An `invoke` becomes a call and a branch, as nothing here unwinds."""
        blocks: dict[str, Block] = {}
        label = str(sum(each.name.isdigit() for each in self.parameters))
        for text in _CONTINUED.sub(" ", self.body).split("\n"):
            if text.startswith(" "):
                if made := syntax.instruction(text.lstrip(), self.module.type):
                    blocks.setdefault(label, []).append(made)
                    if made.labels and made.opcode not in ("br", "switch", "phi"):
                        blocks[label].append(Instruction("br", labels=made.labels, location=made.location))
                        made.labels = []
            elif found := _LABEL.match(text):
                label = found[1].strip('"')
        return Function(self.name, list(self.parameters), self.result, blocks, self.subprogram)


@dataclass(frozen=True)
class GlobalVariable:
    name: str
    type: Type
    initializer: Value | None  # None if it is defined elsewhere
    is_constant: bool
    debug: int | None  # the number of its DIGlobalVariableExpression


class Module:
    def __init__(self, text: str) -> None:
        self.text = text
        self.functions: dict[str, Definition] = {}
        for found in _DEFINITION.finditer(text):
            body = text[found.end() : text.find("\n}\n", found.end())]
            self.functions[name_of(found[2])] = Definition(name_of(found[2]), found[1], body, self)
        self.variables: Mapping[str, str] = {name_of(name): rest for name, rest in _VARIABLE.findall(text)}
        self._type_texts: dict[str, str] = dict(_TYPE.findall(text))
        self._types: dict[str, Type] = {}
        self._parsed: dict[str, GlobalVariable] = {}
        self._mentions: dict[str, list[str]] = {}

    @cached_property
    def debug(self) -> DebugInfo:
        return DebugInfo(self.text)

    def type(self, name: str) -> Type:
        if name not in self._types:
            self._types[name] = Line(self._type_texts[name], self.type).type()
        return self._types[name]

    def aliased(self, name: str) -> str:
        """What a name stands for: itself, unless it is an alias."""
        is_alias = re.match(r"[\w ]*\balias ", self.variables.get(name, ""))
        return self.aliased(self.mentions(name)[-1]) if is_alias else name

    def variable(self, name: str) -> GlobalVariable:
        if name not in self._parsed:
            line = Line(text := self.variables[name], self.type)
            words, type = line.words(), line.type()
            value = None if {"external", "extern_weak"} & {*words} else line.value(type)
            self._parsed[name] = GlobalVariable(name, type, value, "constant" in words, _debug_number(text))
        return self._parsed[name]

    def string(self, value: Value) -> str | None:
        """The text of a string literal."""
        found = type(value) is Global and re.search(
            r'constant \[\d+ x i8\] c"([^"]*)"', self.variables.get(value.name, "")
        )
        return syntax.unescaped(found[1]).partition(b"\0")[0].decode(errors="replace") if found else None

    def annotated(self, annotation: str) -> list[str]:
        """The functions and variables that have `__attribute__((annotate(annotation)))`."""
        return list(dict.fromkeys(name for name, text, _ in self._annotations if text == annotation))

    def annotation_number(self, name: str, annotation: str) -> int | None:
        """The argument of an annotation that has one."""
        for *which, arguments in self._annotations:
            if which == [name, annotation] and isinstance(arguments, Global):
                given = self.variable(arguments.name).initializer
                return int(given.value and given.value[0].value) if isinstance(given, Constant) else None
        return None

    @cached_property
    def _annotations(self) -> list[tuple[str, str | None, Value]]:
        table = (
            self.variable("llvm.global.annotations").initializer
            if "llvm.global.annotations" in self.variables
            else None
        )
        rows = [row.value for row in table.value] if isinstance(table, Constant) else []
        return [(row[0].name, self.string(row[1]), row[4]) for row in rows]

    def mentions(self, name: str) -> list[str]:
        """The functions and variables that a function's body or a variable's initializer names."""
        if name not in self._mentions:
            text = self.functions[name].body if name in self.functions else self.variables.get(name, "")
            self._mentions[name] = mentioned(text)
        return self._mentions[name]

    def reachable(self, roots: Iterable[str]) -> list[str]:
        """The roots and all that they lead to."""
        found = list(dict.fromkeys(roots))
        known = set(found)
        for name in found:
            found += (new := [each for each in self.mentions(name) if each not in known])
            known.update(new)
        return found


def mentioned(text: str) -> list[str]:
    return [name_of(each) for each in dict.fromkeys(_MENTION.findall(text))]


def _debug_number(text: str) -> int | None:
    found = _DEBUG.search(text)
    return int(found[1]) if found else None


def read(text: str) -> Module:
    return Module(text)
