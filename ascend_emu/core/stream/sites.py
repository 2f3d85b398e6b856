"""Source locations, interned as small integers. Lines are worked out only when someone asks."""

import sys
import threading
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from types import CodeType, FrameType
from typing import Any, NamedTuple

_LIBRARY = (
    "ascend_emu.api",
    "ascend_emu.core",
    "ascend_emu.debug",
    "ascend_emu.pyasc",
    "ascend_emu.runtime",
    "contextlib",
)
_ROUTINES = ("ascend_emu.api.routines", "ascend_emu.api.formula")
_TRACER = "ascend_emu.api.python.tracer"

Frame = tuple[FrameType, int]  # with the offset of its current instruction


class Spot(NamedTuple):
    code: CodeType
    offset: int

    @property
    def file(self) -> str:
        return self.code.co_filename

    @property
    def line(self) -> int:
        return next(islice(self.code.co_positions(), self.offset // 2, None))[0] or self.code.co_firstlineno


class Site(NamedTuple):
    user: Spot | None  # None in a library's own vector function, whose trace serves every caller
    routine: Spot | None = None  # the line within a library routine, if the user called one


SITES: list[Site] = [Site(None)]
_ids: dict[tuple[int, int], int] = {(0, 0): 0}
_in_library: dict[int, tuple[int, CodeType]] = {}  # calls seen in library code: the key again if in a routine, else 0
_lock = threading.Lock()


def is_library(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_LIBRARY)


def outward(frame: FrameType | None) -> Iterator[Frame]:
    while frame:
        yield frame, frame.f_lasti
        frame = frame.f_back


def site_of(frames: Iterable[Frame]) -> int:
    """The site of a stack, given from the innermost frame outward."""
    user = routine = None
    for frame, offset in frames:
        module = frame.f_globals.get("__name__") or ""
        if not module.startswith(_LIBRARY):
            user = Spot(frame.f_code, offset)
            break
        if routine is None and module.startswith(_ROUTINES):
            routine = Spot(frame.f_code, offset)
        if module == _TRACER and frame.f_code.co_name == "trace":
            break
    return intern(Site(user, routine))


def intern(site: Site) -> int:
    # A code object holds its bytecode, so its address plus an offset is unique while SITES keeps it alive.
    user, routine = site
    key = (id(user.code) + user.offset if user else 0, id(routine.code) + routine.offset if routine else 0)
    if key not in _ids:
        with _lock:
            SITES.append(site)
            _ids[key] = len(SITES) - 1
    return _ids[key]


def here() -> int:
    """The site of the user's line that is running."""
    return site_of(outward(sys._getframe(1)))


class Sites(dict[int, int]):
    """From `id(code) + f_lasti` of a primitive's caller to its site. Only the user's own frames are kept."""

    def __missing__(self, key: int) -> int:
        caller = sys._getframe(3)  # this, `issue`, the primitive
        frame: Any = caller
        routine = 0
        while key in _in_library:
            routine = routine or _in_library[key][0]
            frame = frame.f_back
            key = id(frame.f_code) + frame.f_lasti
        return (_ids.get((key, routine)) if frame is not caller else 0) or self._learn(caller)

    def _learn(self, caller: FrameType) -> int:
        for frame, offset in takewhile(lambda pair: is_library(pair[0]) and pair[0].f_back, outward(caller)):
            key = id(frame.f_code) + offset
            _in_library[key] = (key if frame.f_globals["__name__"].startswith(_ROUTINES) else 0, frame.f_code)
        site = site_of(outward(caller))
        if not is_library(caller):
            self[id(caller.f_code) + caller.f_lasti] = site
        return site


KNOWN_SITES = Sites()
