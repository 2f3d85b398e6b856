"""Everything that a function could depend on besides its arguments, and all that a value holds."""

import builtins
import dis
import gc
import inspect
import sys
import types
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import is_dataclass
from enum import Enum
from functools import lru_cache, partial
from itertools import pairwise
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.python.symbols import Symbol, Untraceable
from ascend_emu.api.registers import Counter, Register
from ascend_emu.api.tensors import Tensor

_PLAIN = (type(None), bool, int, str, bytes, range, types.CodeType, type(...))
_FIXED_PACKAGES = {
    *("ascend_emu", "ml_dtypes", "numpy", "math", "builtins", "typing", "types", "operator", "_operator", "functools"),
    *("_functools", "itertools", "collections", "_collections", "abc", "enum", "dataclasses", "contextlib"),
}
# They need real values, or reach state that cannot be watched.
_UNTRACEABLE = {"breakpoint", "print", "input", "open", "eval", "exec", "globals", "locals", "__import__"}
_UNTRACEABLE_ATTRIBUTES = {"set_trace", "random"}
_FILE_READERS = {"load", "loadtxt", "genfromtxt", "fromfile", "memmap"}  # NumPy's; kernels have such names too
_READER_IDS = {id(getattr(np, name)) for name in _FILE_READERS}
_BY_ANY_NAME = {"getattr", "hasattr", "vars", "dir", "__dict__", "__getattribute__", "attrgetter", "methodcaller"}
_INERT_MEMBERS = {"__repr__", "__annotate__", "__annotate_func__", "_abc_impl"}
_MOST_VALUES = 20_000
_MISSING, _BUILTINS, _CACHED = object(), vars(builtins), type(lru_cache(len))


class Names(NamedTuple):
    """What some code, and the code nested in it, mentions."""

    globals: tuple[str, ...]
    attributes: tuple[str, ...]
    imports: tuple[str, ...]
    logs: frozenset[str]  # variables that it only ever appends to
    untraceable: set[str]


@lru_cache(_MOST_VALUES)
def _names(code: types.CodeType) -> Names:
    steps = [step for each in _nested(code) for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]

    def used_by(*actions: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s.argval for s in steps if s.opname.endswith(actions) and isinstance(s.argval, str)))

    uses = [(step.argval, use) for step, use in pairwise(steps) if step.opname.endswith(("_GLOBAL", "_DEREF", "_NAME"))]
    read = {name for name, use in uses if use.argval != "append" or not use.opname.endswith(("_ATTR", "_METHOD"))}
    logs = frozenset(name for name, _ in uses) - read
    variables, attributes = used_by("_GLOBAL", "LOAD_NAME"), used_by("_ATTR", "_METHOD", "_FROM")
    of_numpy = {str(use.argval) for step, use in pairwise(steps) if step.argval in ("np", "numpy")}
    untraceable = _UNTRACEABLE & {*variables} | _UNTRACEABLE_ATTRIBUTES & {*attributes} | _FILE_READERS & of_numpy
    return Names(variables, attributes, used_by("IMPORT_NAME"), logs, untraceable)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


class Fingerprinter:
    """Reduces values to hashable ones that are equal only if they would act alike, and can put them back as they were.

    While each reader in `watched` returns the very object beside it, the fingerprint still holds.
    """

    def __init__(self, *, ignores_logs: bool = False, allows: Set[str] = frozenset()) -> None:
        self.watched: list[tuple[Callable[[], Any], Any]] = []
        self.symbols: list[Symbol] = []
        self.pointers: list[Pointer] = []
        self.refs: list[int] = []  # of tensors and pointers
        self.globals: set[str] = set()
        self._ignores_logs, self._allows = ignores_logs, allows
        self._undo: list[Callable[[], Any]] = []
        self._attributes: set[str] = {"__getattr__"}
        self._modules: list[types.ModuleType] = []
        self._seen: dict[int, tuple[int, Any]] = {}

    def whole(self, value: Any) -> Hashable:
        """Also covers those attributes of modules that any of the code could name."""
        fingerprint, found = self(value), dict[tuple[int, str], Hashable]()
        while new := [
            (number, name)
            for number, module in enumerate(self._modules)
            for name in vars(module)
            if self._may_be_named(name) and (number, name) not in found
        ]:
            found |= {(number, name): self._item(vars(self._modules[number]), name) for number, name in new}
        for module in self._modules:
            self._watch_names(vars(module))
        return fingerprint, *found.items()

    @property
    def tells_stand_ins(self) -> bool:
        """Whether the code could tell an int from an object that acts as one."""
        return not self.globals.isdisjoint(("type", "id"))

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def __call__(self, value: Any) -> Hashable:
        kind: Any = type(value)
        if kind is Symbol:
            self.symbols.append(value)
            return value.term
        if kind in (float, complex) or (issubclass(kind, np.generic) and kind is not np.void):
            return kind, np.array(value).tobytes()
        if kind in _PLAIN or issubclass(kind, np.dtype) or value is _MISSING or is_fixed(value):
            return kind, value
        if kind is Pointer:
            self.pointers.append(value)
        if issubclass(kind, Pointer | Tensor) and type(ref := getattr(value, "ref", None)) is int:
            self.refs.append(ref)
        if kind is Pointer:
            return kind, value.dtype, self._attribute(value, "ref")
        if issubclass(kind, Register | Counter):
            self.watched.append((bool, True))  # it lives for one call, so nothing about it is worth keeping
            return (kind, self(value.left)) if kind is Counter else (kind, value.dtype, self(value.ref))
        if issubclass(kind, tuple) and not hasattr(value, "__dict__"):
            return self(kind), *map(self, value)
        if is_frozen(kind):
            return kind, *map(self, vars(value).values())
        if id(value) in self._seen:
            return "seen", self._seen[id(value)][0]
        if len(self._seen) > _MOST_VALUES:
            raise Untraceable("it captures too much to compare from call to call")
        self._seen[id(value)] = (len(self._seen), value)
        return kind.__name__, self._contents(value)

    def _may_be_named(self, name: str) -> bool:
        is_any_name = not (_BY_ANY_NAME.isdisjoint(self.globals) and _BY_ANY_NAME.isdisjoint(self._attributes))
        return name in self._attributes or (is_any_name and not name.startswith("__"))

    def _contents(self, value: Any) -> Hashable:
        kind = type(value)
        if id(value) in _READER_IDS:
            raise Untraceable(f"it uses {value.__name__}")
        if kind is types.FunctionType:
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.ModuleType):
            self._modules.append(value)
            return value.__name__
        if isinstance(value, partial):
            return self((value.func, value.args, value.keywords))
        if kind is types.MethodType:
            return self((value.__func__, value.__self__))
        if isinstance(value, property):
            return self((value.fget, value.fset))
        if kind is _CACHED and not is_fixed(value.__wrapped__):
            return self._cached(value)
        if is_fixed(kind) and hasattr(
            value, "__wrapped__"
        ):  # a static method, a Formula, or a library's cached function
            return self(value.__wrapped__)
        if kind in (np.ndarray, np.void) and value.size <= _MOST_VALUES and not value.dtype.hasobject:
            return self._array(value)
        if isinstance(value, Enum):
            return self((kind, value.name, *(each for each in vars(value).items() if each[0] != "__objclass__")))
        base = next((each for each in (int, float, str, bytes) if isinstance(value, each)), None)
        if base or isinstance(value, Mapping | list | tuple | set | frozenset):
            own = self(base.__getnewargs__(value)) if base else self._members(value)
            return self(kind), own, self(getattr(value, "__dict__", None)), self(getattr(value, "default_factory", 0))
        if _has_hidden_state(kind):
            raise Untraceable(f"it uses a {kind.__name__}, whose state cannot be compared")
        self.watched.append((partial(type, value), kind))
        slots = [name for base in kind.__mro__ for name in _slots(base)]
        return self(kind), self(getattr(value, "__dict__", None)), *(self._attribute(value, name) for name in slots)

    def _cached(self, function: Any) -> Hashable:
        held, info = _changeable_results(function), function.cache_info
        counts = info()[1:]
        self.watched.append((lambda: info()[1:] == counts or _are_same(_changeable_results(function), held), True))
        return self((function.__wrapped__, *held))

    def _array(self, array: Any) -> Hashable:
        held = array.dtype, array.shape, array.tobytes()
        self.watched.append((lambda: (array.dtype, array.shape, array.tobytes()) == held, True))
        if isinstance(array, np.ndarray) and array.flags.writeable:
            self._undo.append(partial(np.copyto, array, array.copy()))
        return held

    def _members(self, container: Any) -> Hashable:
        held = _flat(container)
        if len(held) > _MOST_VALUES:
            raise Untraceable("it captures too much to compare from call to call")
        self.watched.append((lambda: _are_same(_flat(container), held), True) if held else (container.__len__, 0))
        if isinstance(container, dict | list | set):
            self._undo.append(partial(_refill, container, container.copy()))
        return tuple(map(self, held))

    def _class(self, kind: type) -> Hashable:
        # A library's base class keeps its books in private members of the same names as its own.
        books = {name for base in kind.__mro__ if is_fixed(base) for name in vars(base) if name.startswith("_")}

        def matters(name: str, member: Any) -> bool:
            function = getattr(member, "__func__", member)
            if name.startswith("__") or name in books:
                return inspect.isfunction(function) and "__create_fn__" not in function.__code__.co_qualname
            return isinstance(member, property) or not (inspect.isdatadescriptor(member) and is_fixed(type(member)))

        names = [name for name, member in vars(kind).items() if name not in _INERT_MEMBERS and matters(name, member)]
        members = (self._watch(partial(vars(kind).get, name), partial(setattr, kind, name)) for name in names)
        self._watch_names(vars(kind))
        factories = [each.default_factory for each in vars(kind).get("__dataclass_fields__", {}).values()]
        return kind.__qualname__, self((type(kind), *kind.__bases__, *filter(callable, factories))), *names, *members

    def _function(self, function: types.FunctionType) -> Hashable:
        if _in_fixed_module(function.__globals__.get("__name__")) and hasattr(function, "__wrapped__"):
            return self((function.__wrapped__, getattr(function, "registry", None)))  # as `singledispatch` has
        code = function.__code__
        names = _names(code)
        if used := names.untraceable - self._allows:
            raise Untraceable(f"it uses {min(used)}")
        self.globals.update(names.globals)
        self._attributes.update(names.attributes)
        logs, module = names.logs if self._ignores_logs else (), function.__globals__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        variables = [
            *(self._watch(partial(_held_by, cell), partial(_put, cell), name in logs) for name, cell in cells),
            *(self._item(module, name, name in logs) for name in names.globals if name in module),
            *(self._item(_BUILTINS, name) for name in names.globals if not is_fixed(_BUILTINS.get(name, int))),
            *(self._item(sys.modules, name) for name in names.imports),
            *(self._item(vars(function), name) for name in vars(function) if not name.startswith("__")),
            *(self._attribute(function, name) for name in ("__code__", "__defaults__", "__kwdefaults__")),
        ]
        unset = frozenset(name for name in names.globals if name not in module)  # builtins, so far
        if unset:
            self.watched.append((partial(module.keys().isdisjoint, unset), True))
        return code.co_filename, unset, *variables

    def _item(self, namespace: dict[str, Any], name: str, is_log: bool = False) -> Hashable:
        return self._watch(partial(namespace.get, name, _MISSING), partial(namespace.__setitem__, name), is_log)

    def _attribute(self, owner: Any, name: str) -> Hashable:
        return self._watch(partial(getattr, owner, name, _MISSING), partial(setattr, owner, name))

    def _watch(self, read: Callable[[], Any], write: Callable[[Any], Any], is_log: bool = False) -> Hashable:
        value = read()
        if value is not _MISSING:
            self._undo.append(lambda: read() is value or write(value))
        self.watched.append((read, value))
        return "log" if is_log and type(value) is list else self(value)

    def _watch_names(self, namespace: Mapping[str, Any]) -> None:
        self.watched.append((partial(namespace.keys().__eq__, frozenset(namespace)), True))


def _flat(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, Mapping) else list(container)


def _changeable_results(function: Any) -> list[Any]:
    """Of a cached function, whose callers share them. Only the collector can list what it holds."""
    held = [each for each in gc.get_referents(function) if each is not vars(function)]
    table = next(each for each in reversed(held) if type(each) is dict)
    results = table.values() if function.cache_info().maxsize is None else [each for each in held if each is not table]
    return [each for each in results if isinstance(each, list | dict | set | np.ndarray) or is_plain_record(type(each))]


def _are_same(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def _refill(container: Any, items: Iterable[Any]) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(items)


def _held_by(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _put(cell: types.CellType, value: Any) -> None:
    cell.cell_contents = value


def _slots(kind: type) -> list[str]:
    members = vars(kind).items() if "__slots__" in vars(kind) else ()
    return [name for name, member in members if inspect.ismemberdescriptor(member)]


def _has_hidden_state(kind: type) -> bool:
    """Whether its instances hold more than their attributes, as those of a class written in C do."""
    words = sum(len(_slots(base)) for base in kind.__mro__) + (kind.__dictoffset__ > 0) + (kind.__weakrefoffset__ > 0)
    return kind.__basicsize__ > object.__basicsize__ + words * tuple.__itemsize__ or kind.__itemsize__ > 0


def is_plain_record(kind: type) -> bool:
    """Whether an instance is all in its `__dict__`, and is data rather than a function."""
    is_special = issubclass(kind, Enum | type | types.ModuleType) or any("__call__" in vars(b) for b in kind.__mro__)
    return bool(kind.__dictoffset__) and not (is_special or _has_hidden_state(kind) or any(map(_slots, kind.__mro__)))


def is_frozen(kind: Any) -> bool:
    """Whether it is a library's dataclass whose fields stay as they were made."""
    return is_dataclass(kind) and kind.__dataclass_params__.frozen and is_fixed(kind) and is_plain_record(kind)  # type: ignore[union-attr, arg-type]


def is_fixed(value: Any) -> bool:
    """Whether it is a module, class, member or top-level function of a library, and so the same for the process."""
    if id(value) in _READER_IDS:
        return False
    if isinstance(value, types.ModuleType):
        return _in_fixed_module(value.__name__)
    if isinstance(value, types.FunctionType):
        return _in_fixed_module(value.__globals__.get("__name__")) and "<locals>" not in value.__code__.co_qualname
    if isinstance(value, types.BuiltinFunctionType) and isinstance(value.__self__, type):
        return is_fixed(value.__self__)
    if isinstance(value, type | types.BuiltinFunctionType):
        return _in_fixed_module(value.__module__)
    if isinstance(value, Enum):
        return _in_fixed_module(type(value).__module__)
    if type(value) is np.ufunc:
        return not value.__name__.endswith("(vectorized)")  # such a one calls Python
    return type(value).__name__ == "_ArrayFunctionDispatcher"  # NumPy's functions


def _in_fixed_module(name: str | None) -> bool:
    return str(name).partition(".")[0] in _FIXED_PACKAGES and not f"{name}.".startswith("numpy.random.")
