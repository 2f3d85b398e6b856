"""Copies of a kernel's variables, which later changes to them leave alone. A tensor is copied as its address."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from operator import is_
from types import SimpleNamespace
from typing import Any

import numpy as np

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.python.symbols import Symbol
from ascend_emu.api.registers import Counter, MaskReg, Register
from ascend_emu.api.tensors import Tensor
from ascend_emu.dtypes import DType
from ascend_emu.runtime.plan import TilingData

_DEPTH = 3  # how far into lists and objects a copy goes
_MOST_ITEMS = 64  # a longer list is kept, not copied
_LIBRARIES = ("ascend_emu.api", "ascend_emu.core", "ascend_emu.chips", "ascend_emu.runtime", "numpy", "torch")


class Remark(str):
    """Words that stand in for a value."""

    __repr__ = str.__str__


OUT_OF_SCOPE = Remark("<out of scope>")


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class View:
    """A tensor, pointer or register. In a trace, `ref` may be a Symbol."""

    ref: Any
    dtype: DType
    end: int | None = None  # the byte of its region at which it ends, if it was given a length
    is_mask: bool = False
    is_untyped: bool = False  # a C++ pointer to bytes, such as a GM_ADDR


class Copy(SimpleNamespace):
    """The attributes of one of the user's objects."""

    def __repr__(self) -> str:
        shown = {name: value if isinstance(value, np.generic) else repr(value) for name, value in vars(self).items()}
        return f"{{{', '.join(f'{name} = {value!s}' for name, value in shown.items())}}}"


class Copier:
    """Equal copies are one object, which keeps a long recording small."""

    def __init__(self) -> None:
        self._views: dict[tuple[Any, ...], View] = {}
        self._constants: dict[int, Any] = {}  # tuples that hold nothing to copy
        self._objects: dict[int, tuple[list[Any], Copy]] = {}

    def __call__(self, values: Iterable[Any], depth: int = _DEPTH) -> list[Any]:
        return [each if (copy := _WAYS[type(each)]) is None else copy(self, each, depth) for each in values]

    def _tensor(self, value: Tensor, depth: int) -> View | None:
        try:
            key = (value.ref, value.dtype, value.traits and value.traits.get("end"))
        except AttributeError:  # it has no memory yet
            return None
        return self._views.get(key) or self._views.setdefault(key, View(*key))  # type: ignore[arg-type]

    def _address(self, value: Pointer | Register, depth: int) -> View:
        return View(value.ref, value.dtype, is_mask=isinstance(value, MaskReg))

    def _items(self, value: Any, depth: int) -> Any:
        if id(value) in self._constants or not depth:
            return value
        copy = rebuild(value, lambda members: self(members, depth - 1))
        if isinstance(value, tuple) and all(map(self._is_constant, value)):
            return self._constants.setdefault(id(value), value)
        return copy

    def _is_constant(self, value: Any) -> bool:
        return _WAYS[type(value)] is None or id(value) in self._constants

    def _attributes(self, value: Any, depth: int) -> Any:
        fields = getattr(value, "__dict__", None)
        fields = fields or {name: getattr(value, name, None) for name in getattr(value, "__dataclass_fields__", ())}
        if not (depth and 0 < len(fields) <= 4 * _MOST_ITEMS):
            return value
        copies, known = self(fields.values(), depth - 1), self._objects.get(id(value))
        if not (known and vars(known[1]).keys() == fields.keys() and all(map(is_, known[0], copies))):
            known = self._objects[id(value)] = copies, Copy(**dict(zip(fields, copies, strict=True)))
        return known[1]


Way = Callable[[Copier, Any, int], Any]


class _Ways(dict[type, Way | None]):
    """How to copy each type; None keeps the value itself. A front end's wrapper gives `__debugged__()`."""

    def __missing__(self, kind: type) -> Way | None:
        return self.setdefault(kind, self._way_of(kind))

    def _way_of(self, kind: type) -> Way | None:
        if hasattr(kind, "__debugged__"):
            return lambda copier, value, depth: copier([value.__debugged__()], depth)[0]
        if issubclass(kind, Tensor):
            return Copier._tensor
        if issubclass(kind, Pointer | Register):
            return Copier._address
        if issubclass(kind, Counter):
            return lambda copier, value, depth: value.left
        if kind in (list, dict) or issubclass(kind, tuple):
            return Copier._items
        if kind.__module__ in ("builtins", "functools") or issubclass(kind, Enum | type | TilingData | np.generic):
            return None
        if issubclass(kind, int):
            return lambda copier, value, depth: int.__index__(value)
        is_opaque = kind.__module__.startswith(_LIBRARIES) and not dataclasses.is_dataclass(kind)
        return None if is_opaque or kind is Symbol else Copier._attributes


_WAYS = _Ways()


def rebuild(value: Any, change: Callable[[Iterable[Any]], Iterable[Any]]) -> Any:
    """A container like this one, with its members changed. Anything else is returned as it is."""
    kind = type(value)
    if kind is Copy:
        return Copy(**dict(zip(vars(value), change(vars(value).values()), strict=True)))
    if not (kind in (list, dict) or issubclass(kind, tuple)) or len(value) > _MOST_ITEMS:
        return value
    if kind is dict:
        return dict(zip(value, change(value.values()), strict=True))
    return kind._make(change(value)) if hasattr(kind, "_make") else (list if kind is list else tuple)(change(value))


def leaves(name: str, value: Any, depth: int = _DEPTH) -> Iterator[tuple[str, Any]]:
    """Each value that a variable holds, with the expression that reaches it."""
    kind = type(value)
    if kind is Copy or (issubclass(kind, tuple) and hasattr(kind, "_asdict")):
        members = [(f"{name}.{key}", each) for key, each in (vars(value) if kind is Copy else value._asdict()).items()]
    elif kind in (list, tuple, dict) and len(value) <= _MOST_ITEMS:
        members = [(f"{name}[{key!r}]", each) for key, each in (value.items() if kind is dict else enumerate(value))]
    else:
        yield name, value
        return
    for member in members if depth else ():
        yield from leaves(*member, depth - 1)
