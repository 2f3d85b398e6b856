"""Faults that someone has reviewed and accepts: by a comment in the kernel's source, or from a file."""

import linecache
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from ascend_emu.core.stream.sites import SOURCES, site_count
from ascend_emu.errors import Caller, Fault, Kind

KINDS: tuple[str, ...] = get_args(Kind)

_COMMENT = re.compile(r"(?:#|//|/\*).*?\bascend[-_]emu\s*:\s*waive\b\s*(\w*(?:\s*,\s*\w+)*)(.*)", re.IGNORECASE)
_STARTS_COMMENT = re.compile(r"#|//|/\*")
_QUOTED = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_NOT_PYTHON, _NOT_CPP = re.compile(rf"{_QUOTED}|#.*"), re.compile(rf"{_QUOTED}|//.*|/\*.*?(?:\*/|$)")
_LONGEST_CALL = 30  # lines


@dataclass(frozen=True)
class Waiver:
    """It covers the faults of one kind at a line, and in whatever that line calls."""

    kind: str
    where: str  # it was written
    reason: str = ""
    file: str = ""  # the end of a path, perhaps with wildcards
    function: str = ""
    code: str = ""  # part of the line
    occurrence: int = 0  # among the file's lines that have that, from 1; or 0 for all
    origin: str = ""  # the waiver file, if it is from one

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}" if self.reason else self.where

    def covers(self, place: Fault | Caller) -> bool:
        if not fnmatchcase(f"/{Path(place.file).absolute().as_posix().lstrip('/')}", f"*/{self.file}"):
            return False
        if self.function and not f".{_plain(place.function)}".endswith(f".{_plain(self.function)}"):
            return False
        if not self.code:
            return True
        source = _source(place.file)
        code, lines = _squeezed(self.code), source.lines
        if code not in _squeezed("".join(lines[number - 1] for number in source.span(place.line))):
            return False
        return not self.occurrence or self.occurrence == 1 + _squeezed("".join(lines[: place.line - 1])).count(code)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _plain(function: str) -> str:
    """`ns::Kernel<half>::Process(int)` is `ns.Kernel.Process`."""
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)", "", function)) != function:
        function = shorter
    return function.strip().replace("::", ".")


class _Source:
    def __init__(self, file: str, lines: list[str]) -> None:
        self.lines, self._not_code = lines, _NOT_PYTHON if file.endswith((".py", ">")) else _NOT_CPP
        self.comments: dict[int, list[Waiver]] = {}  # by the line that they are about
        for number, line in enumerate(lines, 1):
            if "waive" in line.lower() and (comment := _COMMENT.search(line)):
                about = next((n for n in range(number, len(lines) + 1) if not _is_comment(lines[n - 1])), number)
                reason = comment[2].partition("*/")[0].strip(" \t\r\n:-\uff1a")
                kinds = [kind.strip().lower() for kind in comment[1].split(",")]
                self.comments.setdefault(about, []).extend(Waiver(kind, f"{file}:{number}", reason) for kind in kinds)

    def span(self, first: int) -> range:
        """The lines of the call that starts on one. Parentheses tell, in any language; a block ends it."""
        depth = 0
        for last, line in enumerate(self.lines[first - 1 : first - 1 + _LONGEST_CALL] if first else (), first):
            code = self._not_code.sub("", line)
            depth += code.count("(") - code.count(")")
            if depth <= 0 or code.rstrip().endswith(("{", ";")):
                return range(first, last + 1)
        return range(first, min(first, len(self.lines)) + bool(first))


def _is_comment(line: str) -> bool:
    return bool(_STARTS_COMMENT.match(line.lstrip())) and not line.partition("*/")[2].strip()


_sources: dict[str, _Source] = {}


def _source(file: str) -> _Source:
    linecache.checkcache(file)
    lines = linecache.getlines(file)
    with suppress(OSError, ValueError):  # a C++ file need not be UTF-8
        lines = lines or Path(file).read_text("utf-8", errors="replace").split("\n")
    if file not in _sources or _sources[file].lines != lines:
        _sources[file] = _Source(file, lines)
    return _sources[file]


def _waiver_for(fault: Fault, listed: Iterable[Waiver]) -> Waiver | None:
    """The innermost. No kernel is right to hang, so a deadlock has none."""
    places: list[Fault | Caller] = [] if fault.message.startswith("deadlock") else [fault, *fault.stack]
    for place in places:
        source = _source(place.file)
        spanned = source.span(place.line) if source.comments else ()
        commented = (each for line in spanned for each in source.comments.get(line, ()) if each.kind == fault.kind)
        covering = (each for each in listed if each.kind == fault.kind and each.covers(place))
        if found := next(commented, None) or next(covering, None):
            return found
    return None


class Faults(list[Fault]):
    """Those of one execution. Each is marked as it arrives, if a comment or one of `listed` waives it."""

    def __init__(self, listed: Sequence[Waiver] = ()) -> None:
        self.listed = listed
        self.annotators: list[Callable[[Fault], Fault]] = []  # a front end's, which may add notes
        self._found: dict[object, Waiver | None] = {}
        _listed.update(listed)

    def waiver(self, fault: Fault) -> Waiver | None:
        cause = fault.kind, fault.file, fault.line, fault.function, fault.stack, fault.message[:8]
        if cause not in self._found:
            self._found[cause] = _waiver_for(fault, self.listed)
        return self._found[cause]

    def file(self, fault: Fault) -> Fault:
        waiver = self.waiver(fault)
        self.insist(fault := replace(fault, severity="waived", waiver=str(waiver)) if waiver else fault)
        return fault

    def append(self, fault: Fault) -> None:
        self.file(fault)

    def extend(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            self.append(fault)

    def __iadd__(self, faults: Iterable[Fault]) -> "Faults":  # type: ignore[override, misc]
        self.extend(faults)
        return self

    def insist(self, fault: Fault) -> None:
        """Takes it as it is. That is for a fault past which the launch cannot go on."""
        for annotate in self.annotators:
            fault = annotate(fault)
        super().append(fault)

    def may_waive_races(self) -> bool:
        return any(each.kind == "race" for each in (*self.listed, *_comments(site_count())))


_listed: set[Waiver] = set()


def known() -> list[Waiver]:
    """Those that an execution of this process was given, and those in the files that its instructions came from."""
    return [*_listed, *_comments(site_count())]


@lru_cache(1)
def _comments(sites: int) -> list[Waiver]:
    return [each for file in sorted(SOURCES) for waivers in _source(file).comments.values() for each in waivers]


def unused(waivers: Iterable[Waiver], needed: Iterable[tuple[str, str]]) -> list[str]:
    """A line for each of `waivers` that is not `needed`, which gives faults' kinds and waivers."""
    used = set(needed)
    return [
        f"{each.where}: unused waiver: "
        + (f"no {each.kind} fault was found there" if each.kind in KINDS else f"name a kind from {', '.join(KINDS)}")
        for each in sorted(set(waivers), key=lambda each: (str(each), each.kind))
        if (each.kind, str(each)) not in used
    ]


def label(fault: Fault) -> str:
    """For a fault that did not fail its launch."""
    return "waived" if fault.waiver else "warned"


def brief(fault: Fault) -> str:
    return f"{fault.file}:{fault.line}: {fault.kind}: {fault.message}" + (f" ({fault.waiver})" if fault.waiver else "")


listeners: list[Callable[[Fault], Any]] = []


@contextmanager
def listening(listener: Callable[[Fault], Any]) -> Iterator[None]:
    """It is told of each fault that does not fail its launch, because it is waived or only a warning."""
    listeners.append(listener)
    try:
        yield
    finally:
        listeners.remove(listener)
