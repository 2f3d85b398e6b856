"""Debug information: the source's lines, scopes, variables and types."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ascend_emu.ir.syntax import unescaped

_NODE = re.compile(r"\n!(\d+) = (?:distinct )?(.*)")
_FIELD = re.compile(r'(\w+): ("[^"]*"|!\w+\([^)]*\)|[^,)]*)')
_QUALIFIERS = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")


class Node:
    """One line of metadata. A field reads as a Node, an int, a str or None; a list's node iterates over its items."""

    def __init__(self, info: "DebugInfo", number: int, text: str) -> None:
        self.info, self.number, self._text = info, number, text
        self.kind = text[1 : text.find("(")] if text[1] == "D" else ""
        self._fields: dict[str, str] = dict(_FIELD.findall(text)) if self.kind else {}

    def __getitem__(self, field: str) -> Any:
        return self._value(self._fields.get(field, "null"))

    def __iter__(self) -> Iterator[Any]:
        return (self._value(each) for each in self._text[2:-1].split(", ") if each)

    def _value(self, text: str) -> Any:
        if text[0] == '"':
            return os.fsdecode(unescaped(text[1:-1]))
        if text[0] == "!" and text[1].isdigit():
            return self.info[int(text[1:])]
        return None if text == "null" else int(text) if text.lstrip("-").isdigit() else text

    def scopes(self) -> Iterator["Node"]:
        """Itself and the blocks round it, out to their function."""
        yield self
        if self.kind != "DISubprogram" and self["scope"]:
            yield from self["scope"].scopes()

    @cached_property
    def file(self) -> str:
        if self.kind != "DIFile":
            return str(self["file"].file) if self["file"] else ""
        path = os.path.join(self["directory"], self["filename"])
        return os.path.realpath(path) if ".." in path else os.path.normpath(path)

    @cached_property
    def function(self) -> str:
        """Its function's name, with the class but with no namespace or template arguments."""
        *_, subprogram = self.scopes()
        name, owner = _without_arguments(subprogram["name"] or ""), subprogram["scope"]
        if not owner or owner.kind != "DICompositeType":
            return name
        return f"{_without_arguments(owner['name'])}::{name}" if owner["name"] else "<lambda>"


def _without_arguments(name: str) -> str:
    return name if name.startswith("operator") and "()" not in name else name.partition("<")[0]


def is_constant(type: Node | None) -> bool:
    """Whether a type is `const`, or an array of such."""
    while type and type["tag"] in ("DW_TAG_typedef", "DW_TAG_array_type"):
        type = type["baseType"]
    return type is not None and type["tag"] == "DW_TAG_const_type"


class Location(NamedTuple):
    file: str
    line: int
    column: int
    scope: Node
    inlined_at: int | None


class Member(NamedTuple):
    name: str
    offset: int  # in bits
    type: "SourceType"
    bits: int = 0  # of a bit-field


@dataclass(frozen=True)
class SourceType:
    """A C++ type, seen through its typedefs and qualifiers. With no node it is `void`."""

    node: Node | None
    axis: int = 0  # of an array, how many of its axes are indexed already

    @staticmethod
    def of(node: Node | None) -> "SourceType":
        while node and node["tag"] in _QUALIFIERS:
            node = node["baseType"]
        return SourceType(node)

    @cached_property
    def kind(self) -> str:
        """One of bool, signed, unsigned, float, enum, pointer, reference, array, record and void."""
        tag = self.node and self.node["tag"]
        if self.node and self.node["encoding"]:
            return str(self.node["encoding"].split("_")[2].replace("boolean", "bool").replace("UTF", "unsigned"))
        if tag in _POINTERS:
            return "pointer" if tag == _POINTERS[0] else "reference"
        return (
            "record"
            if tag in _RECORDS
            else {"DW_TAG_enumeration_type": "enum", "DW_TAG_array_type": "array"}.get(str(tag), "void")
        )

    @property
    def name(self) -> str:
        return str((self.node and self.node["name"]) or "")

    @cached_property
    def size(self) -> int:
        if self.kind == "array":
            return self.count * self.element.size
        return 8 if self.kind in ("pointer", "reference") else int((self.node and self.node["size"]) or 0) // 8

    @cached_property
    def element(self) -> "SourceType":
        """What an array holds, a pointer points to, or an enum is stored as."""
        assert self.node
        if self.kind == "array" and self.axis + 1 < len(self._elements):
            return SourceType(self.node, self.axis + 1)
        return SourceType.of(self.node["baseType"])

    @property
    def count(self) -> int:
        count = self._elements[self.axis]["count"]
        return max(count, 0) if isinstance(count, int) else 0

    @cached_property
    def _elements(self) -> list[Node]:
        return list((self.node and self.node["elements"]) or ())

    @cached_property
    def members(self) -> list[Member]:
        """A record's fields, with those of its bases and of its unnamed unions."""
        found = []
        for each in self._elements:
            flags, offset = str(each["flags"]), each["offset"] or 0
            if each["tag"] in ("DW_TAG_member", "DW_TAG_inheritance") and "Static" not in flags:
                type = SourceType.of(each["baseType"])
                if not each["name"]:
                    found += [inner._replace(offset=inner.offset + offset) for inner in type.members]
                elif "Artificial" not in flags:
                    found.append(Member(each["name"], offset, type, each["size"] if "BitField" in flags else 0))
        return found

    @cached_property
    def bases(self) -> list["SourceType"]:
        """All that it derives from."""
        direct = [SourceType.of(each["baseType"]) for each in self._elements if each["tag"] == "DW_TAG_inheritance"]
        return [each for base in direct for each in (base, *base.bases)]

    @cached_property
    def arguments(self) -> list["SourceType"]:
        """The types among a template's arguments."""
        given = (self.node and self.node["templateParams"]) or ()
        return [SourceType.of(each["type"]) for each in given if each.kind == "DITemplateTypeParameter"]

    @cached_property
    def enumerators(self) -> dict[int, str]:
        return {each["value"]: each["name"] for each in reversed(self._elements)}

    def path(self, offset: int) -> str:
        """How C++ reaches the scalar at a byte, such as `.shape[2]`."""
        if self.kind == "array" and self.element.size:
            index, rest = divmod(offset, self.element.size)
            return f"[{index}]{self.element.path(rest)}"
        for member in self.members if self.kind == "record" else ():
            if 0 <= offset - member.offset // 8 < member.type.size:
                return f".{member.name}{member.type.path(offset - member.offset // 8)}"
        return ""


class DebugInfo:
    def __init__(self, text: str) -> None:
        self._texts: dict[str, str] = dict(_NODE.findall(text, max(text.find("\n!0 = "), 0)))
        self._nodes: dict[int, Node] = {}

    def __getitem__(self, number: int) -> Node:
        if number not in self._nodes:
            self._nodes.setdefault(number, Node(self, number, self._texts[str(number)]))
        return self._nodes[number]

    def all(self, kind: str) -> list[Node]:
        return [self[int(number)] for number, text in self._texts.items() if text.startswith(f"!{kind}(")]

    def location(self, number: int) -> Location:
        """Of a DILocation, or of the first line of a DISubprogram."""
        node = self[number]
        scope, caller = node if node.kind == "DISubprogram" else node["scope"], node["inlinedAt"]
        return Location(scope.file, node["line"] or 0, node["column"] or 0, scope, caller and caller.number)

    def chain(self, number: int | None) -> list[Location]:
        """A location, and then each call that it was inlined at."""
        found = []
        while number is not None:
            found.append(self.location(number))
            number = found[-1].inlined_at
        return found
