"""The scalar unit that a kernel's Python drives."""

import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from sys import _getframe
from types import FrameType
from typing import Any

from ascend_emu.api.python.frames import (
    CALLS,
    HIDDEN,
    call_as_root,
    calls_in,
    is_debugging,
    locator_of,
    site_of,
    unwound,
)
from ascend_emu.core.machine.diagnostics import MAKE_AFRESH, Misuse
from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.scalar_unit import CURRENT, ScalarUnit

_NO_SITES = defaultdict[int, int](int)


class PythonUnit(ScalarUnit):
    """It needs a site for every instruction. A frame's callers stay put while it lives, so it remembers them."""

    _callers: dict[FrameType, dict[int, int]]  # the sites of each, outermost first; empty once the kernel has ended
    _frame: FrameType | None  # that made the last call,
    _sites: dict[int, int]  # and its sites

    def run(self, body: Callable[[], Any]) -> None:
        """A `Misuse` that ends it comes out with its site."""
        self._callers, self._frame, self._sites = {_getframe(): _NO_SITES}, None, _NO_SITES
        previous = CURRENT.set(self)
        if is_debugging():
            self.limit = 1
        try:
            call_as_root(body)
        except Misuse as misuse:
            misuse.site = misuse.site or site_of(unwound(misuse.__traceback__), through_roots=True)
            raise
        except AttributeError as error:
            frames = list(unwound(error.__traceback__))
            if error.name not in ("ref", "dtype") or not _is_library(frames[-1][0]):
                raise
            message = f"this call takes a tensor or register that has memory, not this {type(error.obj).__name__}"
            refusal = Misuse("parameter", message, "check the order of the arguments")
            refusal.site = site_of(iter(frames), through_roots=True)
            raise refusal from None
        finally:
            CURRENT.reset(previous)
            self._callers, self._frame = {}, None

    def issue(self, op: Op, *fields: Any) -> int:
        frame = _getframe(2)
        if frame is self._frame and not (self.inlined or frame.f_trace):
            site = self._sites[frame.f_lasti]
        else:
            site = self._site_in(frame)
        if self.listener and self.listener.hear(op, site, fields):
            return site
        records = self.records
        try:
            records.append(op.pack(*(op.id, site) + fields))  # noqa: RUF005  (unpacking twice is slower)
        except (struct.error, OverflowError):
            records.append(self.repack(op, site, fields))
        if len(records) >= self.limit:
            self.grid.settle(self, looking=not self.is_stepped())
        return site

    def repack(self, op: Op, site: int, fields: Sequence[Any]) -> bytes:
        """A record whose fields would not pack as they are."""
        return op.pack(op.id, site, *op.coerce(fields))

    def locate(self) -> int:
        return self._site_in(_getframe(2)) if self._callers else 0

    def _site_in(self, frame: Any) -> int:
        if self.inlined:
            return self.inlined.site
        while id(frame.f_code) in HIDDEN and frame.f_back:
            frame = frame.f_back
        if frame is not self._frame:
            back = frame.f_back
            caller = self._callers[back][back.f_lasti] if back in self._callers else self._learn(back)
            self._sites = calls = CALLS.get((id(frame.f_code), caller)) or calls_in(frame, caller)
            self._frame = None if calls.is_resumable else frame
        if frame.f_trace and is_debugging():
            self.limit = 1
        return self._sites[frame.f_lasti]

    def _learn(self, frame: Any) -> int:
        callers, new = self._callers, []
        if not callers:  # only a queue can still reach a core that has ended
            raise Misuse("resource", "this queue has the buffers of another core or launch", MAKE_AFRESH)
        while frame and frame not in callers:
            new.append(frame)
            frame = frame.f_back
        site = 0
        if frame:
            while (top := callers.popitem())[0] is not frame:
                pass
            callers[frame], site = top[1], top[1][frame.f_lasti]
        for each in reversed(new):
            calls = CALLS.get((id(each.f_code), site)) or calls_in(each, site)
            site = calls[each.f_lasti]
            if not calls.is_resumable:
                callers[each] = calls
        return site


def _is_library(frame: FrameType) -> bool:
    locate = locator_of(frame.f_globals)
    return not locate or all(site.in_routine for site in locate(frame.f_code, frame.f_lasti))
