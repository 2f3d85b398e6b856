"""What tiling hands to a launch: the key, the number of cores and a C struct of parameters."""

import inspect
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Annotated, Any, ClassVar, Self, get_args, get_origin

import numpy as np

from ascend_emu.chips import whole_number
from ascend_emu.dtypes import BOOL, FLOATS, DType, as_dtype
from ascend_emu.errors import InputError

_UINT64_MAX = 2**64 - 1


@dataclass(frozen=True)
class _Field:
    layout: DType
    convert: Callable[[Any], Any]  # checks a value and gives it the type that a kernel reads
    zero: Any


class TilingData:
    """A C struct, with C's layout and alignment. A subclass annotates its fields in order.

    A field is a scalar (`np.uint32`), another `TilingData`, or an array of either (`(np.int64, 8)`).
    `Annotated[int, np.uint32]` and `Annotated[tuple[int, ...], np.int64, 8]` say the same to a type checker.
    Fields that are not given take the class's default, or else zero, as in C.
    """

    _fields: ClassVar[dict[str, _Field]] = {}
    _layout: ClassVar[DType] = np.dtype([])
    _nested: ClassVar[tuple[str, ...]] = ()  # the fields that hold structs

    def __init_subclass__(cls) -> None:
        definer = sys._getframe(1)  # a nested struct may be local to the function that defines this one
        hints = inspect.get_annotations(cls, globals=definer.f_globals, locals=definer.f_locals, eval_str=True)
        cls._fields = cls._fields | {
            name: _field(f"{cls.__name__}.{name}", *_declaration(hint))
            for name, hint in hints.items()
            if get_origin(hint) is not ClassVar
        }
        cls._layout = np.dtype([(name, field.layout) for name, field in cls._fields.items()], align=True)
        cls._nested = tuple(name for name, field in cls._fields.items() if field.layout.base.names)

    def __init__(self, /, *values: Any, **named: Any) -> None:
        kind, fields = type(self), self._fields
        if len(values) > len(fields):
            raise InputError(f"{kind.__name__} has {len(fields)} fields, but {len(values)} values were given")
        given = dict(zip(fields, values, strict=False))
        if twice := given.keys() & named.keys():
            raise InputError(f"{kind.__name__}.{min(twice)} was given twice")
        defaults = {name: getattr(kind, name, field.zero) for name, field in fields.items()}
        for name, value in (defaults | given | named).items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._fields:
            raise InputError(f"{type(self).__name__} has no field {name!r}; it has {', '.join(self._fields)}")
        object.__setattr__(self, name, self._fields[name].convert(value))

    def __bytes__(self) -> bytes:
        record = np.zeros((), self._layout)  # so that the padding is zero too
        record[()] = _as_record(self)
        return record.tobytes()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TilingData) or type(other) is not type(self):
            return False
        is_copy = all(vars(other)[name] is value for name, value in vars(self).items())  # as each core has
        return is_copy or bytes(other) == bytes(self)

    def __hash__(self) -> int:
        return hash(type(self))  # the fields can change

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in vars(self).items())})"

    def to_dict(self) -> dict[str, Any]:
        """The fields in order, as plain numbers, lists and dicts."""
        return {name: _plain(value) for name, value in vars(self).items()}

    def replace(self, /, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return type(self)(**(vars(self) | changes))


def by_value(argument: Any) -> Any:
    """A struct that a core may change without the others' seeing it. Quicker than `replace`, which checks fields."""
    if not isinstance(argument, TilingData):
        return argument
    copy = object.__new__(type(argument))
    vars(copy).update(vars(argument))
    for name in argument._nested:
        vars(copy)[name] = _copied(vars(copy)[name])
    return copy


def _copied(field: Any) -> Any:
    return tuple(map(_copied, field)) if isinstance(field, tuple) else by_value(field)


@dataclass(frozen=True)
class Plan:
    """The result of tiling: which kernel runs, on how many cores, with how many bytes of workspace and what data."""

    key: int
    block_dim: int
    workspace: int = 0
    data: Any = None

    def __post_init__(self) -> None:
        for name, least in (("key", 0), ("block_dim", 1), ("workspace", 0)):
            object.__setattr__(self, name, whole_number(f"a plan's {name}", getattr(self, name), least, _UINT64_MAX))
        if self.data is None:
            object.__setattr__(self, "data", TilingData())
        elif not isinstance(self.data, TilingData):
            raise InputError(f"a plan's data must be a TilingData, not {type(self.data).__name__}")

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"data": self.data.to_dict()}

    def figures(self) -> dict[str, Any]:
        """All its numbers, under any names."""
        return self.to_dict()


def _declaration(hint: Any) -> tuple[Any, ...]:
    """The element type of an annotation, then its extents if it is an array."""
    if get_origin(hint) is Annotated:
        parts = get_args(hint)
        return parts if isinstance(parts[1], int) else parts[1:]
    return hint if isinstance(hint, tuple) else (hint,)


def _field(name: str, element: Any, *extents: int) -> _Field:
    if extents:
        length, item = whole_number(f"the length of {name}", extents[0], 1, 2**16), _field(name, element, *extents[1:])
        layout = np.dtype((item.layout.base, (length, *item.layout.shape)))
        return _Field(layout, partial(_array, name, item, length), ())
    if isinstance(element, type) and issubclass(element, TilingData):
        return _Field(element._layout, partial(_struct, name, element), ())
    try:
        dtype = as_dtype(element)
    except InputError:
        raise InputError(
            f"{name} is annotated {element!r}; a field is a dtype such as np.uint32, a TilingData, "
            "or an array such as (np.int64, 8)"
        ) from None
    if dtype in FLOATS:
        return _Field(dtype, partial(_float, name, dtype), 0)
    low, high = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return _Field(dtype, partial(_integer, name, dtype, low, high), 0)


def _integer(name: str, dtype: DType, low: int, high: int, value: Any) -> int:
    try:
        number = operator.index(bool(value) if isinstance(value, np.bool_) else value)
    except TypeError:
        raise InputError(f"{name} is {dtype.name} and takes a whole number, not {value!r}") from None
    if not low <= number <= high:
        raise InputError(f"{name} is {dtype.name}, which cannot hold {number}")
    return bool(number) if high == 1 else number


def _float(name: str, dtype: DType, value: Any) -> Any:
    if not isinstance(value, Real) and getattr(value, "dtype", BOOL) not in FLOATS:
        raise InputError(f"{name} is {dtype.name} and takes a number, not {value!r}")
    with np.errstate(over="ignore"):
        rounded = dtype.type(value)
    if np.isinf(rounded) and np.isfinite(float(value)):
        raise InputError(f"{name} is {dtype.name}, which cannot hold {value}")
    return rounded


def _array(name: str, item: _Field, length: int, values: Any) -> tuple[Any, ...]:
    if not np.iterable(values) or len(given := list(values)) > length:
        raise InputError(f"{name} takes a sequence of at most {length} values, not {values!r}")
    return tuple(map(item.convert, given + [item.zero] * (length - len(given))))


def _struct(name: str, kind: type[TilingData], value: Any) -> TilingData:
    if isinstance(value, kind):
        return value.replace()
    if isinstance(value, dict):
        return kind(**value)
    if isinstance(value, tuple | list):
        return kind(*value)
    raise InputError(f"{name} takes a {kind.__name__}, not {value!r}")


def _as_record(value: Any) -> Any:
    """NumPy takes a tuple for a struct and a list for an array."""
    if isinstance(value, TilingData):
        return tuple(map(_as_record, vars(value).values()))
    return list(map(_as_record, value)) if isinstance(value, tuple) else value


def _plain(value: Any) -> Any:
    if isinstance(value, TilingData):
        return value.to_dict()
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return value if isinstance(value, int) else float(value)
