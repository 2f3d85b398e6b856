"""A stop's variables as a tree that an editor unfolds."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rich.text import Text

from ascend_emu.core.machine.state import GM, REGISTERS
from ascend_emu.debug import info, views
from ascend_emu.debug.copies import Copy, Remark
from ascend_emu.debug.dap.wire import Json
from ascend_emu.debug.elements import Elements
from ascend_emu.debug.scope import Scope
from ascend_emu.debug.session import Session
from ascend_emu.errors import InputError
from ascend_emu.runtime.plan import TilingData

_PAGE = 1000  # children at once, for an editor that does not ask for pages


class Node(NamedTuple):
    """`read` is called afresh each time, since looking at another core moves the machine in time."""

    name: str
    read: Callable[[], Any]
    expression: str = ""
    first: int = 0  # the index of its first element, if it is a page of a tensor


class Group(list[Node]):
    """Variables that no value of the kernel holds together."""

    summary = ""


class Tree:
    """The numbers that it hands out last until execution moves."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []

    def scopes(self, session: Session, scope: Scope) -> Iterator[Json]:
        frame, launch = scope.frame, session.launch
        own = zip(frame.names, frame.values, strict=True) if frame else ()
        registers = [(each.name, each.view) for each in scope.named if REGISTERS <= each.start < GM]
        facts = {"chip": launch.settings.chip.name, "block_dim": launch.blocks}
        facts |= {"key": launch.plan.key} if launch.plan else {}
        groups = {
            ("Locals", "locals"): _live(scope, own),
            ("Registers", "registers"): _live(scope, registers),
            ("Launch", "arguments"): Group([*_arguments(scope), *map(_constant, facts.items())]),
        }
        if scope.position == session.position:
            topics = (Node(name, partial(_topic, session, name)) for name in ("mask", "queues", "flags"))
            groups["Core", "core"] = Group([*topics, Node("ub", scope.ub, "ub")])
        for (name, hint), group in groups.items():
            if group or name == "Locals":
                reference = self._refer(Node(name, partial(Group, group)))
                yield {"name": name, "presentationHint": hint, "variablesReference": reference, "expensive": False}

    def describe(self, node: Node, style: str = "") -> Json:
        """What a variable and the result of an expression have in common."""
        value = node.read()
        text = value.summary if isinstance(value, Group) else views.summary(value, style)
        shown: Json = {"value": text, "type": _type(value), "variablesReference": 0}
        if isinstance(value, Elements) and len(value):
            shown["memoryReference"] = hex(value.origin + value.span()[0])
        if length := _length(value):
            shown |= {"variablesReference": self._refer(node), "indexedVariables": length}
        elif members := _members(node, value):
            shown |= {"variablesReference": self._refer(node), "namedVariables": len(members)}
        return shown

    def children(self, reference: int, kind: str | None, start: int, count: int, style: str) -> Iterator[Json]:
        parent = self.node(reference)
        value = parent.read()
        length = _length(value)
        if kind == ("named" if length else "indexed"):
            return
        indices = range(length)[max(start, 0) :][: count or None]
        if not length:
            nodes = _members(parent, value)[max(start, 0) :][: count or None]
        elif len(indices) > _PAGE * (100 if count else 1):
            nodes = _pages(parent, indices)
        elif isinstance(value, Elements):
            yield from _elements(parent, value, indices, style)
            return
        else:
            nodes = [_item(parent, index) for index in indices]
        for node in nodes:
            named = {"evaluateName": node.expression} if node.expression and ":" not in node.name else {}
            yield {"name": node.name, **named, **self.describe(node, style)}

    def child(self, reference: int, name: str) -> Node:
        parent = self.node(reference)
        if re.fullmatch(r"\[?\d+]?", name):
            return _item(parent, int(name.strip("[]")) - parent.first)
        if found := [each for each in _members(parent, parent.read()) if each.name == name]:
            return found[0]
        raise InputError(f"{parent.name} has no member {name}")

    def node(self, reference: int) -> Node:
        if not 0 < reference <= len(self._nodes):
            raise InputError(f"there is no variable {reference} at this stop")
        return self._nodes[reference - 1]

    def _refer(self, node: Node) -> int:
        self._nodes.append(node)
        return len(self._nodes)


def _live(scope: Scope, variables: Iterable[tuple[str, Any]]) -> Group:
    return Group(Node(name, partial(scope.live, name, value), name) for name, value in variables)


def _arguments(scope: Scope) -> Iterator[Node]:
    for node in _live(scope, scope.arguments.items()):
        yield node._replace(expression=scope.expression_for(node.name))


def _constant(pair: tuple[str, Any]) -> Node:
    return Node(pair[0], lambda: Remark(pair[1]) if isinstance(pair[1], str) else pair[1])


def _topic(session: Session, name: str) -> Group:
    session.checkpoints.seek(session.position)
    return _outline(info.TOPICS[name](session))


def _outline(lines: Iterable[Text]) -> Group:
    """The lines of an `info` topic. Each is a name and a value, and holds the indented ones that follow it."""
    entries: list[tuple[str, Group]] = []
    for line in (each.plain for each in lines):
        name, *rest = re.split(r": | {2,}", line.strip(), maxsplit=1)
        words = re.sub(" {2,}", ", ", "".join(rest))
        if line.startswith(" ") and entries:
            entries[-1][1].append(_constant((name, words)))
        else:
            entries.append((name, Group()))
            entries[-1][1].summary = words
    whole = Group(Node(name, partial(lambda group: group, group)) for name, group in entries)
    whole.summary = "; ".join(f"{name}: {group.summary}".removesuffix(": ") for name, group in entries)
    return whole


def _length(value: Any) -> int:
    """How many children it has by index."""
    if isinstance(value, Elements | np.ndarray):
        return len(value) if value.ndim else 0
    is_sequence = isinstance(value, list | tuple) and not isinstance(value, Group) and not hasattr(value, "_asdict")
    return len(value) if is_sequence else 0


def _fields(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Copy | TilingData):
        return vars(value)
    return value._asdict() if hasattr(value, "_asdict") else value if isinstance(value, dict) else {}


def _members(parent: Node, value: Any) -> list[Node]:
    if isinstance(value, Group):
        return value

    def member(key: Any) -> Node:
        name, path = (repr(key), f"[{key!r}]") if isinstance(value, dict) else (key, f".{key}")
        return Node(name, lambda: _fields(parent.read())[key], parent.expression and parent.expression + path)

    return [*map(member, _fields(value))]


def _item(parent: Node, index: int) -> Node:
    at = parent.first + index
    return Node(f"[{at}]", lambda: parent.read()[index], parent.expression and f"{parent.expression}[{at}]")


def _elements(parent: Node, value: Elements, indices: range, style: str) -> Iterator[Json]:
    for index, text in zip(indices, value.texts(np.array(indices, int), style), strict=True):
        item = _item(parent, index)
        named = {"evaluateName": item.expression} if item.expression else {}
        yield {"name": item.name, "value": text, "type": _type(value[index]), "variablesReference": 0, **named}


def _pages(parent: Node, indices: range) -> list[Node]:
    size = _PAGE
    while len(indices) > size * _PAGE:
        size *= _PAGE

    def page(start: int) -> Node:
        stop = min(start + size, indices.stop)
        name = f"[{parent.first + start}:{parent.first + stop}]"
        return Node(name, lambda: parent.read()[start:stop], parent.expression, parent.first + start)

    return [*map(page, indices[::size])]


def _type(value: Any) -> str:
    if isinstance(value, Elements):
        element = "bit" if value.is_mask else value.dtype.name
        return f"{element}[{len(value)}]" if _length(value) or not len(value) else element
    return "" if isinstance(value, Group | Remark) else "struct" if type(value) is Copy else type(value).__name__
