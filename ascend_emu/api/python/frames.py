"""Finds the site of each call from Python's frames.

A module or package says with `__frames__` whether its frames are "hidden", a "routine"'s or the "user"'s, which is
the default. Generated code gives its own sites: its globals hold `__locate__(code, offset)`, which returns a `Site`
and then those of any callers that it was inlined into.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from opcode import opname
from sys import _getframe
from types import CodeType, FrameType, TracebackType
from typing import Any

from ascend_emu.api.python.source import site_in_source
from ascend_emu.core.stream.sites import Site, chained, defer, intern

Locate = Callable[[CodeType, int], Sequence[Site]]
_MONITORING = getattr(sys, "monitoring", None)
HIDDEN: dict[int, CodeType] = {}  # by id; holding the code keeps its id from being used again


def is_debugging() -> bool:
    """Whether a Python debugger is attached. Coverage tools and `why` trace too, but do not count."""
    if _MONITORING and _MONITORING.get_tool(_MONITORING.DEBUGGER_ID):
        return True
    if (tracer := sys.gettrace()) is None:
        return False
    module = getattr(tracer, "__module__", None) or type(tracer).__module__
    return "coverage" not in module and not module.startswith("ascend_emu.")


def call_as_root(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Calls a kernel, or a body whose trace serves every caller. The sites within lead out no further."""
    return function(*arguments, **keywords)


ROOT = call_as_root.__code__


def outward(frame: FrameType | None) -> Iterator[FrameType]:
    """This frame and its callers, up to the root."""
    while frame and frame.f_code is not ROOT:
        yield frame
        frame = frame.f_back


def unwound(entry: TracebackType | None) -> Iterator[tuple[FrameType, int]]:
    """The frames that an exception has left, outermost first, with the offset at which each was."""
    while entry:
        yield entry.tb_frame, entry.tb_lasti
        entry = entry.tb_next


def locator_of(module: dict[str, Any]) -> Locate | None:
    """What gives the sites of a module's code; None if its frames are hidden."""
    if "__locate__" in module:
        return module["__locate__"]
    name, role = str(module.get("__name__")), module.get("__frames__")
    while role is None and (name := name.rpartition(".")[0]):
        role = getattr(sys.modules.get(name), "__dict__", {}).get("__frames__")
    if role == "hidden" or module.get("__name__") == "contextlib":
        return None
    return lambda code, offset: [site_in_source(code, offset, in_routine=role == "routine")]


class Calls(dict[int, int]):
    """The sites of one function under one chain of callers, by bytecode offset."""

    def __init__(self, frame: FrameType, caller: int) -> None:
        self.code, self.caller, self.locate = frame.f_code, caller, locator_of(frame.f_globals)
        self.is_resumable = bool(self.code.co_flags & inspect.CO_GENERATOR)  # and so its callers may change
        if self.code is ROOT:
            self.caller = 0
        elif not self.locate:
            HIDDEN[id(self.code)] = self.code

    def __missing__(self, offset: int) -> int:
        locate, code = self.locate, self.code
        # Where in a call its frame stands changes as Python specialises the code, which must not show in a site.
        if step := {"CACHE": -2, "PRECALL": 4}.get(opname[code.co_code[offset]]):
            return self.setdefault(offset, self[offset + step])
        site = defer(lambda: chained(locate(code, offset), self.caller), code.co_filename) if locate else self.caller
        return self.setdefault(offset, site)


CALLS: dict[tuple[int, int], Calls] = {}


def calls_in(frame: FrameType, caller: int) -> Calls:
    key = (id(frame.f_code), caller)
    return CALLS[key] if key in CALLS else CALLS.setdefault(key, Calls(frame, caller))


def site_of(frames: Iterator[tuple[FrameType, int]], *, through_roots: bool = False) -> int:
    """The site of the last of these frames, which are given outermost first."""
    site = 0
    for frame, offset in frames:
        if not (through_roots and frame.f_code is ROOT):
            site = calls_in(frame, site)[offset]
    return site


def calling_frame() -> tuple[int, dict[str, Any]]:
    """The site and the variables of the innermost frame that is not hidden."""
    frames = list(outward(_getframe()))
    variables = next((frame.f_locals for frame in frames if locator_of(frame.f_globals)), {})
    return site_of((frame, frame.f_lasti) for frame in reversed(frames)), variables


def counters(frame: FrameType | None) -> tuple[int, ...]:
    """The integers among a suspended kernel's variables, and among their attributes."""
    variables = [each for own in outward(frame) if locator_of(own.f_globals) for each in own.f_locals.values()]
    owners = (each for each in variables if not type(each).__module__.startswith("ascend_emu"))
    attributes = [value for each in owners for value in getattr(each, "__dict__", {}).values()]
    return tuple(each for each in (*variables, *attributes) if type(each) is int)


def site_of_function(function: Callable[..., Any]) -> int:
    """Its first line. Generated code has that in `__site__`."""
    function = inspect.unwrap(getattr(function, "func", function))
    if hasattr(function, "__site__"):
        return intern(function.__site__)
    locate = locator_of(function.__globals__) if inspect.isfunction(function) else None
    return intern(chained(locate(function.__code__, 0), 0)._replace(defines=True)) if locate else 0
