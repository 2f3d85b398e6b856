"""Takes a debugger's stack from Python's frames."""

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


class _Sample(NamedTuple):
    offset: int
    callee: object
    frame: Frame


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
            samples[inlined] = _Sample(0, None, self._inlined(inlined))
        for live in outward(sys._getframe(1)):
            offset = live.f_lasti
            if site := _site_in(live, offset):
                old = self._samples.get(live)
                is_still = old and old.offset == offset and old.callee is callee
                samples[live] = old if old and is_still else _Sample(offset, callee, self._live(live, site, old))
            callee = live
        self._samples = samples
        return tuple([sample.frame for sample in reversed(samples.values())])

    def of_error(self, error: BaseException) -> Stack:
        """The frames in which an exception was raised."""
        sites = ((live, _site_in(live, offset)) for live, offset in unwound(error.__traceback__))
        return tuple(self._live(live, site, None) for live, site in sites if site)

    def _live(self, live: FrameType, site: Site, old: _Sample | None) -> Frame:
        serial = next(_serials)
        call, turn = old.frame.call if old else serial, old.frame.turn if old and live.f_lasti > old.offset else serial
        return self._frame(site, live.f_locals, live.f_globals, call, turn)

    def _inlined(self, inlined: Inlined) -> Frame:
        call = self._samples[inlined].frame.call if inlined in self._samples else next(_serials)
        return self._frame(stack_of(inlined.site)[0], inlined.variables(), inlined.module, call, call)

    def _frame(self, site: Site, variables: dict[str, Any], module: dict[str, Any], call: int, turn: int) -> Frame:
        names, values = tuple(variables), tuple(self._copy(variables.values()))
        return Frame(site, self._names.setdefault(names, names), values, module, call, turn)
