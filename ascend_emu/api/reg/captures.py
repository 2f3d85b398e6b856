"""Everything that a vector function's trace could depend on besides its symbolic arguments."""

import dataclasses
import types
from collections.abc import Callable, Hashable, Iterator, Mapping
from enum import Enum
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.values import Counter, Register
from ascend_emu.core.symbols import Symbol, Untraceable

_PLAIN = (type(None), int, str, bytes, range, Enum, np.dtype, np.ufunc, types.CodeType, type(...))
_FIXED_MODULES = (
    "ascend_emu.api",
    "ascend_emu.core",
    "ascend_emu.isa",
    "builtins",
    "math",
    "ml_dtypes",
    "numpy",
    "operator",
    "_operator",
    "typing",
    "functools",
    "itertools",
)
_WANTS_VALUES = {"breakpoint", "set_trace", "print"}
_MOST_VALUES = 20_000
_MISSING = object()


class Fingerprinter:
    """Reduces values to hashable ones that are equal only if a trace would be."""

    def __init__(self) -> None:
        self.watched: list[tuple[Callable[[], Any], Any]] = []  # variables, with what they held
        self.volatile = False  # something can change without a variable's being rebound
        self.symbols: list[Any] = []
        self._seen: dict[int, tuple[int, Any]] = {}

    def __call__(self, value: Any) -> Hashable:
        kind = type(value)
        if kind is Symbol:
            self.symbols.append(value)
            return value.term
        if issubclass(kind, _PLAIN) or value is _MISSING:
            return kind, value
        if issubclass(kind, float | np.generic):
            return kind, np.array(value).tobytes()
        if issubclass(kind, Pointer | Register):
            return kind, value.dtype, self(value.ref)
        if kind is Counter:
            return kind, self(value.left)
        if issubclass(kind, tuple):
            return kind, *map(self, value)
        if _is_fixed(value):
            return id(value)
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        if len(self._seen) > _MOST_VALUES:
            raise Untraceable("it captures too much to compare from call to call")
        self._seen[id(value)] = (len(self._seen), value)
        return kind.__name__, self._contents(value)

    def _contents(self, value: Any) -> Hashable:
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, partial):
            return self((value.func, value.args, tuple(value.keywords.items())))
        if isinstance(value, types.MethodType):
            return self((value.__func__, value.__self__))
        if isinstance(value, staticmethod | classmethod | property):
            return self(getattr(value, "__func__", None) or value.fget)  # type: ignore[union-attr]
        if isinstance(value, types.ModuleType):
            return value.__name__  # the functions that name it watch its attributes
        if isinstance(value, frozenset):
            return frozenset(map(self, value))
        if isinstance(value, type):
            names = [name for name in vars(value) if not name.startswith("_") or callable(vars(value)[name])]
            members = (name for name in names if not name.startswith("__") or name in ("__call__", "__init__"))
            return self(value.__bases__), *(self._watch(partial(vars(value).get, name)) for name in members)
        frozen = dataclasses.is_dataclass(value) and value.__dataclass_params__.frozen  # type: ignore[union-attr]
        self.volatile |= not frozen
        if isinstance(value, np.ndarray) and value.size <= _MOST_VALUES:
            return value.dtype, value.shape, value.tobytes()
        if isinstance(value, Mapping):
            return self(tuple(value.items()))
        if isinstance(value, list | set):
            return self(tuple(value))
        slots = [name for base in type(value).__mro__ for name in getattr(base, "__slots__", ())]
        if hasattr(value, "__next__") or not (slots or hasattr(value, "__dict__")):
            raise Untraceable(f"it uses a {type(value).__name__}, whose state cannot be compared")
        state = (*getattr(value, "__dict__", {}).items(), *(getattr(value, name, None) for name in slots))
        return self((type(value), state))

    def _function(self, function: types.FunctionType) -> Hashable:
        names = list(dict.fromkeys(_names(function.__code__)))
        if _WANTS_VALUES.intersection(names):
            raise Untraceable("it prints or stops")
        variables: list[Callable[[], Any]] = [partial(_contents_of, cell) for cell in function.__closure__ or ()]
        variables += [partial(function.__globals__.get, name) for name in names if name in function.__globals__]
        for read in variables:  # grows as it goes, to reach package.module.NAME
            module = read()
            if isinstance(module, types.ModuleType) and not _is_fixed(module) and len(variables) < _MOST_VALUES:
                variables += [
                    partial(vars(module).get, name) for name in names if vars(module).get(name, module) is not module
                ]
        defaults = (function.__defaults__, tuple((function.__kwdefaults__ or {}).items()))
        return function.__code__, function.__code__.co_filename, self(defaults), *map(self._watch, variables)

    def _watch(self, read: Callable[[], Any]) -> Hashable:
        value = read()
        if not (isinstance(value, types.ModuleType) and _is_fixed(value)):
            self.watched.append((read, value))
        return self(value)


def _contents_of(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _is_fixed(value: Any) -> bool:
    """Whether it is a module, class or top-level function of a library, and so the same for the process's life."""
    if isinstance(value, types.ModuleType):
        return value.__name__ == "ascend_emu" or _in_fixed_module(value.__name__)
    if isinstance(value, types.FunctionType):
        return _in_fixed_module(value.__module__) and "<locals>" not in value.__qualname__
    return isinstance(value, type | types.BuiltinFunctionType) and _in_fixed_module(value.__module__)


def _in_fixed_module(name: str | None) -> bool:
    return any(name == fixed or (name or "").startswith(f"{fixed}.") for fixed in _FIXED_MODULES)


_tokens: dict[Hashable, int] = {}
_next_token = count()
_known: dict[int, tuple[Any, list[tuple[Callable[[], Any], Any]], int]] = {}


def token(value: Any) -> int:
    """A number that is the same for values that would trace alike. Cheap while nothing that they reach changes."""
    known = _known.get(id(value))
    if known:
        for read, held in known[1]:
            if read() is not held:
                break
        else:
            return known[2]
    fingerprinter = Fingerprinter()
    fingerprint = fingerprinter(value)
    for cache in (_tokens, _known):
        if len(cache) > _MOST_VALUES // 4:
            cache.clear()
    number = _tokens.setdefault(fingerprint, next(_next_token))
    if not fingerprinter.volatile:
        _known[id(value)] = (value, fingerprinter.watched, number)
    return number
