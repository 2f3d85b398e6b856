"""Everything that a vector function's trace could depend on besides its symbolic arguments."""

import dataclasses
import dis
import inspect
import sys
import types
from collections.abc import Callable, Hashable, Iterator, Mapping
from enum import Enum
from functools import lru_cache, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.registers import Counter, Register
from ascend_emu.core.program.terms import Symbol, Untraceable

_PLAIN = (type(None), int, str, bytes, range, Enum, np.dtype, np.ufunc, types.CodeType, type(...))
_FIXED_MODULES = (
    *("ascend_emu.api.", "ascend_emu.core.", "ascend_emu.isa.", "ml_dtypes.", "numpy.", "math.", "builtins."),
    *("typing.", "operator.", "_operator.", "functools.", "_functools.", "itertools.", "collections.", "abc.", "enum."),
)
# They need real values, or reach state that cannot be watched.
_UNTRACEABLE = {"breakpoint", "print", "input", "open", "eval", "exec", "globals", "locals", "__import__"}
_UNTRACEABLE_ATTRIBUTES = {"set_trace", "random"}
_MOST_VALUES = 20_000
_MISSING = object()


class Names(NamedTuple):
    """What some code, and the code nested in it, mentions."""

    globals: tuple[str, ...]
    attributes: tuple[str, ...]  # strings too, for `getattr`
    imports: tuple[str, ...]


@lru_cache(_MOST_VALUES)
def _names(code: types.CodeType) -> Names:
    steps = [step for each in _nested(code) for step in dis.get_instructions(each)]

    def used_by(*actions: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s.argval for s in steps if s.opname.endswith(actions) and isinstance(s.argval, str)))

    return Names(
        used_by("_GLOBAL", "LOAD_NAME"), used_by("_ATTR", "_METHOD", "_FROM", "_CONST"), used_by("IMPORT_NAME")
    )


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


class Fingerprinter:
    """Reduces values to hashable ones that are equal only if a trace would be, and can put them back as they were."""

    def __init__(self) -> None:
        self.watched: list[tuple[Callable[[], Any], Any]] = []  # variables, with what they held
        self.volatile = False  # something can change without a variable's being rebound
        self.symbols: list[Symbol] = []
        self.pointers: list[Pointer] = []
        self.globals: set[str] = set()
        self._undo: list[Callable[[], Any]] = []
        self._attributes: dict[str, None] = {}
        self._modules: list[types.ModuleType] = []
        self._seen: dict[int, tuple[int, Any]] = {}

    def whole(self, value: Any) -> Hashable:
        """Also covers those attributes of modules that any of the code names."""
        fingerprint, found = self(value), dict[tuple[str, str], Hashable]()
        while new := [
            (module, name)
            for module in self._modules
            for name in self._attributes
            if name in vars(module) and (module.__name__, name) not in found
        ]:
            found |= {(module.__name__, name): self._item(vars(module), name) for module, name in new}
        return fingerprint, *found.items()

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def __call__(self, value: Any) -> Hashable:
        kind: Any = type(value)
        if kind is Symbol:
            self.symbols.append(value)
            return value.term
        if issubclass(kind, float | np.generic):
            return kind, np.array(value).tobytes()
        if issubclass(kind, _PLAIN) or value is _MISSING:
            return kind, value
        if kind is Pointer:
            self.volatile = True
            self.pointers.append(value)
            self._undo.append(partial(setattr, value, "ref", value.ref))
        if issubclass(kind, Pointer | Register):
            return kind, value.dtype, self(value.ref)
        if kind is Counter:
            return kind, self(value.left)
        if issubclass(kind, tuple):
            return self(kind), *map(self, value)
        if _is_fixed(value):
            return "fixed", id(value)
        if id(value) in self._seen:
            return "seen", self._seen[id(value)][0]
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
            self._modules.append(value)
            return value.__name__
        if isinstance(value, frozenset):
            return frozenset(map(self, value))
        if isinstance(value, type):
            return self._class(value)
        frozen = dataclasses.is_dataclass(value) and value.__dataclass_params__.frozen  # type: ignore[union-attr]
        self.volatile |= not frozen
        if isinstance(value, np.ndarray) and value.size <= _MOST_VALUES and not value.dtype.hasobject:
            if value.flags.writeable:
                self._undo.append(partial(np.copyto, value, value.copy()))
            return value.dtype, value.shape, value.tobytes()
        if isinstance(value, dict | list | set):
            self._undo.append(partial(_refill, value, value.copy()))
        if isinstance(value, Mapping | list | set):
            return self((type(value), *(value.items() if isinstance(value, Mapping) else value)))
        return self._instance(value)

    def _instance(self, value: Any) -> Hashable:
        kind = type(value)
        slots = [each for base in kind.__mro__ for each in vars(base).values() if inspect.ismemberdescriptor(each)]
        in_python = "__slots__" in vars(kind) or hasattr(value, "__dict__")
        if hasattr(value, "__next__") or not in_python or kind.__module__ in ("random", "collections", "array"):
            raise Untraceable(f"it uses a {kind.__name__}, whose state cannot be compared")
        held = {each: getattr(value, each.__name__, _MISSING) for each in slots if each.__name__[:2] != "__"}
        self._undo += [partial(each.__set__, value, item) for each, item in held.items() if item is not _MISSING]
        state = getattr(value, "__dict__", {})
        self._undo.append(partial(_refill, state, state.copy()))
        return self((kind, *state.items(), *held.values()))

    def _class(self, kind: type) -> Hashable:
        def matters(name: str, member: Any) -> bool:
            if name.startswith("__") and name.endswith("__"):
                return inspect.isfunction(member) and member.__code__.co_filename[0] != "<" and name != "__repr__"
            return name != "_abc_impl" and (isinstance(member, property) or not inspect.isdatadescriptor(member))

        names = [name for name, member in vars(kind).items() if matters(name, member)]
        members = (self._watch(partial(vars(kind).get, name), partial(setattr, kind, name)) for name in names)
        self.watched.append((lambda: len(vars(kind)), len(vars(kind))))
        return self(kind.__bases__), *names, *members

    def _function(self, function: types.FunctionType) -> Hashable:
        if _in_fixed_module(function.__globals__.get("__name__")) and hasattr(function, "__wrapped__"):
            return self(function.__wrapped__)
        code = function.__code__
        names = _names(code)
        if used := _UNTRACEABLE.intersection(names.globals) or _UNTRACEABLE_ATTRIBUTES.intersection(code.co_names):
            raise Untraceable(f"it uses {min(used)}")
        self.globals.update(names.globals)
        self._attributes |= dict.fromkeys(names.attributes)
        variables = [
            *(self._watch(partial(_held_by, cell), partial(_put, cell)) for cell in function.__closure__ or ()),
            *(self._item(function.__globals__, name) for name in names.globals),
            *(self._item(sys.modules, name) for name in names.imports),
            *(self._item(vars(function), name) for name in vars(function) if not name.startswith("__")),
        ]
        defaults = (function.__defaults__, tuple((function.__kwdefaults__ or {}).items()))
        return code, code.co_filename, self(defaults), *variables

    def _item(self, namespace: dict[str, Any], name: str) -> Hashable:
        return self._watch(partial(namespace.get, name, _MISSING), partial(namespace.__setitem__, name))

    def _watch(self, read: Callable[[], Any], write: Callable[[Any], Any]) -> Hashable:
        value = read()
        if value is not _MISSING:
            self._undo.append(lambda: read() is value or write(value))
        if not (value is _MISSING or (isinstance(value, types.ModuleType) and _is_fixed(value))):
            self.watched.append((read, value))
        return self(value)


def _refill(container: Any, items: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(items)


def _held_by(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _put(cell: types.CellType, value: Any) -> None:
    cell.cell_contents = value


def _is_fixed(value: Any) -> bool:
    """Whether it is a module, class or top-level function of a library, and so the same for the process's life."""
    if isinstance(value, types.ModuleType):
        return value.__name__ == "ascend_emu" or _in_fixed_module(value.__name__)
    if isinstance(value, types.FunctionType):
        return _in_fixed_module(value.__module__) and "<locals>" not in value.__qualname__
    if isinstance(value, type):
        return _in_fixed_module(value.__module__)
    if isinstance(value, types.BuiltinFunctionType):
        return _in_fixed_module(value.__module__)
    return type(value).__name__ == "_ArrayFunctionDispatcher"  # NumPy's functions


def _in_fixed_module(name: str | None) -> bool:
    return f"{name}.".startswith(_FIXED_MODULES) and not f"{name}.".startswith("numpy.random.")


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
    fingerprint = fingerprinter.whole(value)
    for cache in (_tokens, _known):
        if len(cache) > _MOST_VALUES // 4:
            cache.clear()
    number = _tokens.setdefault(fingerprint, next(_next_token))
    if not fingerprinter.volatile:
        _known[id(value)] = (value, fingerprinter.watched, number)
    return number
