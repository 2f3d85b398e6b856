"""Keys for reuse: copies that cannot change, and that are equal only for values which would act alike."""

import struct
from collections.abc import Callable, Hashable, Iterable
from enum import Enum
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.api.python.captures import Fingerprinter, is_fixed, is_frozen, is_plain_record
from ascend_emu.api.python.symbols import Untraceable
from ascend_emu.api.tensors import GlobalTensor, LocalTensor

_OWN_KEYS = frozenset({int, str, bytes, type(None)})  # equal to nothing of another type that a key holds
_MOST_KEPT = 5000
_DEPTH = 6  # past that, a value may hold itself


class Snapshot(NamedTuple):
    value: Any  # held, so that its id is never another's
    watched: list[tuple[Callable[[], Any], Any]]
    number: int
    refs: list[int]
    restore: Callable[[], None]  # puts back all that it reaches
    refusal: str = ""
    tells_stand_ins: bool = False

    def holds(self) -> bool:
        for read, held in self.watched:  # noqa: SIM110  (a generator is slower)
            if read() is not held:
                return False
        return True


_numbers: dict[Hashable, int] = {}
_next_number = count(1)
_constants: dict[int, tuple[Hashable, Any]] = {}  # by id: a key, and its value to keep the id its own
_snapshots: tuple[dict[int, Snapshot], ...] = ({}, {})


def snapshot_of(value: Any, ignores_logs: bool = False) -> Snapshot:
    """Cheap while nothing that the value reaches has changed."""
    snapshots = _snapshots[ignores_logs]
    if (known := snapshots.get(id(value))) and known.holds():
        return known
    for kept in (_numbers, snapshots):
        if len(kept) > _MOST_KEPT:
            kept.clear()
    walk = Fingerprinter(ignores_logs=ignores_logs)
    try:
        number = _numbers.setdefault(walk.whole(value), next(_next_number))
    except Untraceable as refusal:
        return Snapshot(None, [], -1, [], walk.restore, str(refusal))
    snapshot = Snapshot(value, walk.watched, number, walk.refs, walk.restore, tells_stand_ins=walk.tells_stand_ins)
    snapshots[id(value)] = snapshot
    return snapshot


def token(value: Any) -> int:
    """A number that is the same for values that would trace alike."""
    snapshot = snapshot_of(value)
    if snapshot.refusal:
        raise Untraceable(snapshot.refusal)
    return snapshot.number


def version_of(value: Any) -> int | None:
    """As `key_of`, and quicker, for one value that lives long."""
    snapshot = snapshot_of(value, True)
    return None if snapshot.refusal else snapshot.number


class _Unkeyable(Exception):
    pass


def key_of(values: tuple[Any, ...], refs: list[int] | None = None) -> Hashable | None:
    """None if one of the values has state that cannot be seen. `refs` is given those of the tensors among them.

    A list that a function only appends to is no part of the key, since the function cannot depend on it.
    """
    try:
        return _items(values, [] if refs is None else refs, _DEPTH)
    except _Unkeyable:
        return None


Way = Callable[[Any, list[int], int], Any]


def _items(values: Any, refs: list[int], depth: int) -> tuple[Any, ...]:
    if _OWN_KEYS.issuperset(map(type, values)):
        return (type(values), *values)
    if not depth:
        return (_walked(values, refs, depth),)
    keys: list[Any] = [type(values)]
    for each in values:
        kind = type(each)
        if kind in _OWN_KEYS:
            keys.append(each)
        elif constant := _constants.get(id(each)):
            keys.append(constant[0])
        else:
            keys.append(_way(kind)(each, refs, depth - 1))
    return tuple(keys)


def _as_constant(value: Any, key: Hashable, parts: Iterable[Any] = ()) -> Hashable:
    """Remembers the key of a value that cannot change unless its parts do, if they cannot."""
    for part in parts:
        if type(part) not in _OWN_KEYS and id(part) not in _constants:
            return key
    if len(_constants) > _MOST_KEPT:
        _constants.clear()
    _constants[id(value)] = key, value
    return key


def _tuple(value: Any, refs: list[int], depth: int) -> Hashable:
    return _as_constant(value, _items(value, refs, depth), value)


def _tensor(tensor: Any, refs: list[int], depth: int) -> Any:
    try:
        refs.append(tensor.ref)
        return type(tensor), tensor.ref, tensor.dtype, tensor.traits and _dict(tensor.traits, refs, depth)
    except AttributeError:  # it has no memory yet
        raise _Unkeyable from None


def _dict(value: dict[Any, Any], refs: list[int], depth: int) -> Hashable:
    return dict, _items((*value, *value.values()), refs, depth)


def _record(value: Any, refs: list[int], depth: int) -> Hashable:
    fields = vars(value)
    return _walked(type(value), refs, depth), (*fields,), _items((*fields.values(),), refs, depth)


def _frozen_record(value: Any, refs: list[int], depth: int) -> Hashable:
    return _as_constant(value, _record(value, refs, depth), vars(value).values())


def _walked(value: Any, refs: list[int], depth: int) -> Hashable:
    snapshot = snapshot_of(value, True)
    if snapshot.refusal:
        raise _Unkeyable
    refs += snapshot.refs
    key = Snapshot, snapshot.number
    return key if snapshot.watched or snapshot.refs else _as_constant(value, key)


def _choose_way(kind: type) -> Way:
    """Values that are made afresh for each call are taken apart here, which is far quicker than a first walk."""
    if kind is list:
        return _items
    if issubclass(kind, tuple) and is_fixed(kind):
        return _tuple
    if kind in (LocalTensor, GlobalTensor):
        return _tensor
    if kind is float:
        return lambda value, *_: (float, struct.pack("d", value))
    if issubclass(kind, Enum) and is_fixed(kind):  # a member's own hash is slow
        return lambda value, *_: _as_constant(value, (kind, value.name or value.value))
    if kind is bool or issubclass(kind, np.dtype):
        return lambda value, *_: _as_constant(value, (kind, value))
    if issubclass(kind, np.number):
        return lambda value, *_: (kind, value.tobytes())
    if not is_plain_record(kind):
        return _dict if kind is dict else _walked
    return _frozen_record if is_frozen(kind) else _record


_way: Callable[[type], Way] = cache(_choose_way)
