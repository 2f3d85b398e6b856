"""What Python held when it issued an instruction: the user's frames, with copies of their variables."""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterator
from enum import Enum
from itertools import count
from operator import is_
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.tracer import trace
from ascend_emu.api.reg.values import Counter, MaskReg, Register
from ascend_emu.api.tensors import GlobalTensor, Tensor
from ascend_emu.core.machine import REGION_BITS
from ascend_emu.core.sites import Spot, is_library
from ascend_emu.core.symbols import Symbol
from ascend_emu.debug.formulas import RUNNERS, is_stand_in, state_of
from ascend_emu.dtypes import DType
from ascend_emu.runtime.plan import TilingData

_DEPTH = 3  # how far into lists and objects a copy goes
_MOST_ITEMS = 64  # a longer list is kept, not copied
_ROUTINES = "ascend_emu.api.routines"
_LIBRARIES = ("ascend_emu.api", "ascend_emu.core", "ascend_emu.chips", "ascend_emu.runtime", "numpy", "torch")


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class View:
    """A tensor, pointer or register. In a trace, `ref` may be a Symbol."""

    ref: Any
    dtype: DType
    is_mask: bool = False
    end: int | None = None  # the byte of its region at which it ends, if it was given a length


class Copy(SimpleNamespace):
    """The attributes of one of the user's objects."""


class Frame(NamedTuple):
    code: CodeType
    offset: int
    names: tuple[str, ...]
    values: tuple[Any, ...]
    module: dict[str, Any]
    call: int  # the same throughout one call of the function
    turn: int  # the same until it loops

    @property
    def file(self) -> str:
        return self.code.co_filename

    @property
    def line(self) -> int:
        return _line_of(self.code, self.offset)

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"

    @property
    def is_formula(self) -> bool:
        return self.offset == 0

    @property
    def is_routine(self) -> bool:
        return str(self.module.get("__name__")).startswith(_ROUTINES)


Scene = tuple[Frame, ...]  # from the kernel inwards

_serials = count()
_shown: dict[int, tuple[bool, CodeType]] = {}
_lines: dict[tuple[int, int], tuple[int, CodeType]] = {}


def _line_of(code: CodeType, offset: int) -> int:
    if (key := (id(code), offset)) not in _lines:
        _lines[key] = Spot(code, offset).line, code
    return _lines[key][0]


class Camera:
    """Takes a scene for each instruction of one core, or of one trace. Frames that have not moved are shared."""

    def __init__(self, base: CodeType = trace.__code__) -> None:
        self._base = base  # the caller of the outermost frame
        self._frames: list[FrameType] = []  # held, so that a new call cannot be mistaken for an old one
        self._scene: Scene = ()
        self._names: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._views: dict[tuple[Any, ...], View] = {}
        self._copies: dict[int, Copy] = {}

    def __call__(self) -> Scene:
        frames, frame = [], sys._getframe(1)
        while frame and frame.f_code is not self._base:
            frames.append(frame)
            frame = frame.f_back  # type: ignore[assignment]
        frames.reverse()
        scene: list[Frame] = []
        same, known = True, self._frames
        for level, frame in enumerate(frames):
            same = same and level < len(known) and frame is known[level]
            if self._is_shown(frame):
                old = self._scene[len(scene)] if same else None
                if id(frame.f_code) in RUNNERS:
                    scene.append(self._formula(frame, frames[level + 1 :], old))
                elif old and frames[level + 1] is known[level + 1] and frame.f_lasti == old.offset:
                    scene.append(old)
                else:
                    scene.append(self._frame(frame, frame.f_lasti, old))
        self._frames, self._scene = frames, tuple(scene)
        return self._scene

    def of_error(self, error: BaseException) -> Scene:
        """The frames in which an exception was raised."""
        frames, entry = [], error.__traceback__
        while entry:
            if self._is_shown(entry.tb_frame) and id(entry.tb_frame.f_code) not in RUNNERS:
                frames.append(self._frame(entry.tb_frame, entry.tb_lasti, None))
            entry = entry.tb_next
        return tuple(frames)

    def _is_shown(self, frame: FrameType) -> bool:
        known = _shown.get(id(frame.f_code))
        if known is None:
            routine = str(frame.f_globals.get("__name__")).startswith(_ROUTINES)
            shown = routine or id(frame.f_code) in RUNNERS or not (is_library(frame) or is_stand_in(frame))
            known = _shown[id(frame.f_code)] = shown, frame.f_code
        return known[0]

    def _frame(self, frame: FrameType, offset: int, old: Frame | None) -> Frame:
        serial, variables = next(_serials), frame.f_locals
        call, turn = old.call if old else serial, old.turn if old and offset > old.offset else serial
        names = tuple(variables)
        values = [each if type(each) in _KEPT else self._copy(each, _DEPTH) for each in variables.values()]
        return Frame(
            frame.f_code, offset, self._names.setdefault(names, names), tuple(values), frame.f_globals, call, turn
        )

    def _formula(self, runner: FrameType, inner: list[FrameType], old: Frame | None) -> Frame:
        line, variables = state_of(runner, inner)
        values = []
        for value, dtype, nbytes in variables.values():
            copy = self._copy(value, 0)
            if dtype is not None and copy and not copy.is_mask:
                copy = View(copy.ref, dtype, end=None if nbytes is None else (copy.ref >> REGION_BITS) + nbytes)
            values.append(copy)
        call = old.call if old else next(_serials)
        return Frame(line.__code__, 0, tuple(variables), tuple(values), line.__globals__, call, call)

    def _copy(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind in _KEPT:
            return value
        if kind not in _copiers:
            _copiers[kind] = _copier_of(kind)
        return _copiers[kind](self, value, depth)

    def _keep(self, value: Any, depth: int) -> Any:
        return value

    def _view(self, value: Any, depth: int) -> View | None:
        ref = getattr(value, "ref", None)
        if ref is None:  # a tensor that has no memory yet
            return None
        end = value.traits.get("end") if isinstance(value, GlobalTensor) and value.traits else None
        key = (ref, value.dtype, isinstance(value, MaskReg), end)
        if type(ref) is Symbol:
            return View(*key)
        return self._views.get(key) or self._views.setdefault(key, View(*key))

    def _items(self, value: Any, depth: int) -> Any:
        if not depth or len(value) > _MOST_ITEMS:
            return value
        return rebuild(value, lambda each: self._copy(each, depth - 1))

    def _attributes(self, value: Any, depth: int) -> Any:
        names = getattr(value, "__dict__", None) or getattr(type(value), "__dataclass_fields__", None)
        if not (depth and names and len(names) <= _MOST_ITEMS):
            return value
        copies = {name: self._copy(getattr(value, name, None), depth - 1) for name in names}
        known = self._copies.get(id(value))
        if not (known and vars(known).keys() == copies.keys() and all(map(is_, vars(known).values(), copies.values()))):
            known = self._copies[id(value)] = Copy(**copies)
        return known


_KEPT = {int, float, bool, str, type(None), range, Symbol, View}
_copiers: dict[type, Callable[[Camera, Any, int], Any]] = {}


def _copier_of(kind: type) -> Callable[[Camera, Any, int], Any]:
    """A front end's wrapper shows as whatever its `__debugged__()` returns."""
    if hasattr(kind, "__debugged__"):
        return lambda camera, value, depth: camera._copy(value.__debugged__(), depth)
    if issubclass(kind, Tensor | Pointer | Register):
        return Camera._view
    if issubclass(kind, Counter):
        return lambda camera, value, depth: value.left
    if kind in (list, dict) or issubclass(kind, tuple):
        return Camera._items
    if issubclass(kind, int) and not issubclass(kind, Enum):
        return lambda camera, value, depth: int.__index__(value)
    opaque = issubclass(kind, Enum | type | TilingData | np.generic) or kind.__module__ in ("builtins", "functools")
    if opaque or (kind.__module__.startswith(_LIBRARIES) and not kind.__module__.endswith(".params")):
        _KEPT.add(kind)
        return Camera._keep
    return Camera._attributes


def rebuild(value: Any, change: Callable[[Any], Any]) -> Any:
    """A container like this one, with `change` applied to each member. Anything else is returned as it is."""
    kind = type(value)
    if kind is Copy:
        return Copy(**rebuild(vars(value), change))
    if (kind not in (list, dict) and not issubclass(kind, tuple)) or len(value) > _MOST_ITEMS:
        return value
    if kind is dict:
        return {key: change(each) for key, each in value.items()}
    return (
        [*map(change, value)]
        if kind is list
        else tuple.__new__(kind, map(change, value))
        if hasattr(kind, "_fields")
        else tuple(map(change, value))
    )


def leaves(name: str, value: Any, depth: int = _DEPTH) -> Iterator[tuple[str, Any]]:
    """Each value that a variable holds, with the expression that reaches it."""
    kind = type(value)
    if kind is Copy or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        members = [(f"{name}.{key}", each) for key, each in (vars(value) if kind is Copy else value._asdict()).items()]
    elif kind in (list, tuple, dict) and len(value) <= _MOST_ITEMS:
        members = [(f"{name}[{key!r}]", each) for key, each in (value.items() if kind is dict else enumerate(value))]
    else:
        yield name, value
        return
    for member in members if depth else ():
        yield from leaves(*member, depth - 1)


def shared_depths(before: Scene, after: Scene) -> tuple[int, int]:
    """How many of the outer frames are still in the same call, and how many still on the same line."""
    calls = 0
    for old, new in zip(before, after, strict=False):
        if old.call != new.call:
            break
        calls += 1
        if old is not new and (old.line != new.line or old.turn != new.turn):
            return calls + _same_calls(before[calls:], after[calls:]), calls - 1
    return calls, calls


def _same_calls(before: Scene, after: Scene) -> int:
    return sum(old.call == new.call for old, new in zip(before, after, strict=False))
