"""Takes a debugger's stack from Python's frames.

Generated code gives its own: its globals hold `__inspect__(frame, offset, copy)`, which returns a `SourceFrame` for the
function and then for each call that is inlined there.
"""

import sys
from collections.abc import Callable, Iterable
from itertools import count
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ascend_emu.api.python.frames import HIDDEN, ROOT, Locate, locator_of, unwound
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


_Sample = tuple[int, object, dict[object, Frame]]  # a live frame's offset, its callee, and its frames by place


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
            samples[inlined] = 0, None, {None: self._inlined(inlined)}
        live: Any = sys._getframe(1)
        while live and live.f_code is not ROOT:
            if id(live.f_code) not in HIDDEN and (site := _site_in(live, offset := live.f_lasti)):
                old = self._samples.get(live)
                is_still = old and old[0] == offset and old[1] is callee
                samples[live] = old if old and is_still else (offset, callee, self._live(live, offset, site, old))
            callee, live = live, live.f_back
        self._samples, stack = samples, Stack()
        for _, _, frames in samples.values():
            stack = (*frames.values(), *stack)
        return stack

    def of_error(self, error: BaseException) -> Stack:
        """The frames in which an exception was raised."""
        sites = ((live, offset, _site_in(live, offset)) for live, offset in unwound(error.__traceback__))
        return tuple(each for live, at, site in sites if site for each in self._live(live, at, site, None).values())

    def _live(self, live: FrameType, offset: int, site: Site, old: _Sample | None) -> dict[object, Frame]:
        inspect, goes_on = live.f_globals.get("__inspect__"), old is not None and offset > old[0]
        if not inspect:
            before, variables = old[2][None] if old else None, live.f_locals
            return {None: self._frame(site, variables, self._copy(variables.values()), live.f_globals, before, goes_on)}
        frames = {}
        for site, variables, module, place in inspect(live, offset, self._copy):
            before = old[2].get(place) if old else None
            frames[place] = self._frame(site, variables, variables.values(), module, before, goes_on)
        return frames

    def _inlined(self, inlined: Inlined) -> Frame:
        before, variables = self._samples[inlined][2][None] if inlined in self._samples else None, inlined.variables()
        site = stack_of(inlined.site)[0]
        return self._frame(site, variables, self._copy(variables.values()), inlined.module, before, True)

    def _frame(
        self, site: Site, names: Iterable[str], values: Iterable[Any], module: Any, before: Frame | None, goes_on: bool
    ) -> Frame:
        """`before` is the last frame of the same call. That `goes_on` unless it has looped since."""
        serial, names = next(_serials), (*names,)
        call, turn = (before.call, before.turn if goes_on else serial) if before else (serial, serial)
        return tuple.__new__(Frame, (site, self._names.setdefault(names, names), (*values,), module, call, turn))
