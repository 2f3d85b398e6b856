"""Takes a debugger's stack from Python's frames.

Generated code gives its own: its globals hold `__inspect__(frame, offset, copy)`, which returns a `SourceFrame` for the
function and then for each call that is inlined there.
"""

import sys
from collections.abc import Callable, Iterable
from itertools import count
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ascend_emu.api.python.frames import Locate, locator_of, outward, unwound
from ascend_emu.core.stream.scalar_unit import Inlined, current
from ascend_emu.core.stream.sites import Site, stack_of
from ascend_emu.core.stream.stacks import Frame, Stack

_serials = count()


class _Code(dict[int, Site | None]):
    """The site at each offset of some code, or None where it is hidden."""

    def __init__(self, code: CodeType, locate: Locate | None) -> None:
        self.code, self.locate = code, locate

    def __missing__(self, offset: int) -> Site | None:
        return self.setdefault(offset, next(iter(self.locate(self.code, offset)), None) if self.locate else None)


_codes: dict[int, _Code] = {}


def _site_in(frame: FrameType, offset: int) -> Site | None:
    if (key := id(frame.f_code)) not in _codes:
        _codes[key] = _Code(frame.f_code, locator_of(frame.f_globals))
    return _codes[key][offset]


class SourceFrame(NamedTuple):
    site: Site
    variables: dict[str, Any]  # copies
    module: dict[str, Any]
    place: object = None  # tells one inlined call from another


class _Sample(NamedTuple):
    offset: int
    callee: object
    frames: dict[object, Frame]  # by place


class StackSampler:
    """Takes a stack for each instruction of one core, or of one trace. Frames that have not moved are shared."""

    def __init__(self, copy: Callable[[Iterable[Any]], list[Any]]) -> None:
        self._copy = copy
        self._samples: dict[object, _Sample] = {}  # by live frame, which is held so that no new call can pass for it
        self._names: dict[tuple[str, ...], tuple[str, ...]] = {}

    def __call__(self) -> Stack:
        samples: dict[object, _Sample] = {}
        callee: object = object()
        if inlined := current().inlined:
            samples[inlined] = _Sample(0, None, {None: self._inlined(inlined)})
        for live in outward(sys._getframe(1)):
            offset = live.f_lasti
            if site := _site_in(live, offset):
                old = self._samples.get(live)
                is_still = old and old.offset == offset and old.callee is callee
                samples[live] = (
                    old if old and is_still else _Sample(offset, callee, self._live(live, offset, site, old))
                )
            callee = live
        self._samples = samples
        return tuple([frame for sample in reversed(samples.values()) for frame in sample.frames.values()])

    def of_error(self, error: BaseException) -> Stack:
        """The frames in which an exception was raised."""
        sites = ((live, offset, _site_in(live, offset)) for live, offset in unwound(error.__traceback__))
        return tuple(each for live, at, site in sites if site for each in self._live(live, at, site, None).values())

    def _live(self, live: FrameType, offset: int, site: Site, old: _Sample | None) -> dict[object, Frame]:
        inspect, frames = live.f_globals.get("__inspect__"), {}
        for each in inspect(live, offset, self._copy) if inspect else [self._own(site, live.f_locals, live.f_globals)]:
            serial, before = next(_serials), old and old.frames.get(each.place)
            turn = before.turn if old and before and offset > old.offset else serial
            frames[each.place] = self._frame(each, before.call if before else serial, turn)
        return frames

    def _inlined(self, inlined: Inlined) -> Frame:
        call = self._samples[inlined].frames[None].call if inlined in self._samples else next(_serials)
        return self._frame(self._own(stack_of(inlined.site)[0], inlined.variables(), inlined.module), call, call)

    def _own(self, site: Site, variables: dict[str, Any], module: dict[str, Any]) -> SourceFrame:
        return SourceFrame(site, dict(zip(variables, self._copy(variables.values()), strict=True)), module)

    def _frame(self, source: SourceFrame, call: int, turn: int) -> Frame:
        names, values = tuple(source.variables), tuple(source.variables.values())
        return Frame(source.site, self._names.setdefault(names, names), values, source.module, call, turn)
