"""What Python held when it issued an instruction: the user's frames, with copies of their variables."""

import os
import sys
from itertools import count
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ascend_emu.api.python.tracer import trace
from ascend_emu.core.machine.state import REGION_BITS
from ascend_emu.core.stream.sites import Spot, is_library
from ascend_emu.debug.copies import Copier, View
from ascend_emu.debug.formulas import RUNNERS, is_stand_in, state_of

_ROUTINES = "ascend_emu.api.routines"
_HIDDEN, _PLAIN, _FORMULA = range(3)
_serials = count()
_kinds: dict[int, tuple[int, CodeType]] = {}  # these hold the code, so that its id is never another's
_lines: dict[tuple[int, int], tuple[int, CodeType]] = {}


class Frame(NamedTuple):
    code: CodeType
    offset: int  # 0 in a formula, whose code only stands for a line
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
        if (key := (id(self.code), self.offset)) not in _lines:
            _lines[key] = Spot(self.code, self.offset).line, self.code
        return _lines[key][0]

    @property
    def is_routine(self) -> bool:
        return str(self.module.get("__name__")).startswith(_ROUTINES)

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"


Stack = tuple[Frame, ...]  # from the kernel inwards


def _kind_of(frame: FrameType) -> tuple[int, CodeType]:
    module = str(frame.f_globals.get("__name__"))
    is_routine = module.startswith(_ROUTINES) and module != f"{_ROUTINES}.shared_names"  # that only picks an overload
    is_shown = not is_stand_in(frame) and (is_routine or not is_library(frame))
    kind = _FORMULA if id(frame.f_code) in RUNNERS else _PLAIN if is_shown else _HIDDEN
    return _kinds.setdefault(id(frame.f_code), (kind, frame.f_code))


class StackSampler:
    """Takes a stack for each instruction of one core, or of one trace. Frames that have not moved are shared."""

    def __init__(self, base: CodeType = trace.__code__) -> None:
        self._base = base  # the caller of the outermost frame
        self._frames: list[FrameType] = []  # held, so that a new call cannot be mistaken for an old one
        self._stack: Stack = ()
        self._names: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._copy = Copier()

    def __call__(self) -> Stack:
        frames, frame = [], sys._getframe(2)
        while frame and frame.f_code is not self._base:
            frames.append(frame)
            frame = frame.f_back  # type: ignore[assignment]
        frames.reverse()
        stack: list[Frame] = []
        same, known = True, [*self._frames, None]
        for level, frame in enumerate(frames):
            same = same and frame is known[level]
            if kind := (_kinds.get(id(frame.f_code)) or _kind_of(frame))[0]:
                old = self._stack[len(stack)] if same else None
                if kind == _FORMULA:
                    stack.append(self._formula(frame, frames[level + 1 :], old))
                elif old and frame.f_lasti == old.offset and frames[level + 1] is known[level + 1]:
                    stack.append(old)
                else:
                    stack.append(self._frame(frame, frame.f_lasti, old))
        self._frames, self._stack = frames, tuple(stack)
        return self._stack

    def of_error(self, error: BaseException) -> Stack:
        """The frames in which an exception was raised."""
        frames, entry = [], error.__traceback__
        while entry:
            if _kind_of(entry.tb_frame)[0] == _PLAIN:
                frames.append(self._frame(entry.tb_frame, entry.tb_lasti, None))
            entry = entry.tb_next
        return tuple(frames)

    def _frame(self, frame: FrameType, offset: int, old: Frame | None) -> Frame:
        serial, variables = next(_serials), frame.f_locals
        call, turn = old.call if old else serial, old.turn if old and offset > old.offset else serial
        names, values = tuple(variables), tuple(self._copy(variables.values()))
        return Frame(frame.f_code, offset, self._names.setdefault(names, names), values, frame.f_globals, call, turn)

    def _formula(self, runner: FrameType, inner: list[FrameType], old: Frame | None) -> Frame:
        line, variables = state_of(runner, inner)
        values = self._copy(each.value for each in variables.values())
        for k, (copy, (_, dtype, nbytes)) in enumerate(zip(values, variables.values(), strict=True)):
            if dtype is not None and not copy.is_mask:
                values[k] = View(copy.ref, dtype, None if nbytes is None else (copy.ref >> REGION_BITS) + nbytes)
        call = old.call if old else next(_serials)
        return Frame(line.__code__, 0, tuple(variables), tuple(values), line.__globals__, call, call)


def shared_depths(before: Stack, after: Stack) -> tuple[int, int]:
    """How many of the outer frames are still in the same call, and how many still on the same line."""
    calls = lines = 0
    for old, new in zip(before, after, strict=False):
        if old.call != new.call:
            break
        lines += lines == calls and (old is new or (old.line == new.line and old.turn == new.turn))
        calls += 1
    return calls, lines
