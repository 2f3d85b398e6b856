"""Rewrites `kernel<<<configuration>>>(arguments)`, which Clang cannot parse, into a call on the same lines."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

_TOKEN = re.compile(
    rb"""
      (?P<blank> \s+ | \\\r?\n | //(?:\\\r?\n|[^\n])* | /\*.*?\*/ | \#[ \t]*(?:define[ \t]+)?\w+ )
    | (?:u8|[uUL])? R"(?P<fence>[^\s()\\]*)\( .*? \)(?P=fence)"
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
    | \d[\w.']* | [\w$\x80-\xff]+ | <<< | :: | \#\# | -> | .
    """,
    re.VERBOSE | re.DOTALL,
)
_NAME = re.compile(rb"(?!(?:return|else|do|if|for|while|operator)$)[A-Za-z_$\x80-\xff]")
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
_LAUNCHER = re.compile(r"aclrtlaunch_(\w+)\.h")
_OPENING = {b")": b"(", b"]": b"[", b"}": b"{", b">": b"<"}


def tokens_of(source: bytes) -> list[re.Match[bytes]]:
    return [match for match in _TOKEN.finditer(source) if not match["blank"]]


def rewritten(source: bytes) -> bytes:
    """Whatever does not parse as a launch is left for Clang to complain of."""
    if b"<<<" not in source:
        return source
    tokens = tokens_of(source)
    words, pieces, done = [match[0] for match in tokens], [], 0
    for opening, word in enumerate(words):
        if (
            word != b"<<<"
            or (first := _callee(words, opening)) is None
            or (closing := _closing(words, opening)) is None
        ):
            continue
        start, middle, end = tokens[first].start(), tokens[opening].start(), tokens[closing + 2].end()
        if start < done:
            continue
        callee, configuration = source[start:middle], source[middle + 3 : tokens[closing].start()]
        pieces += [source[done:start], b" ::ascend_emu::Launching({}, ", configuration, b") ? void() : ", callee]
        done = end
    return b"".join([*pieces, source[done:]])


def _callee(words: Sequence[bytes], end: int) -> int | None:
    """Where the expression before `end` starts, as `ns::add<T, (N > 1)>`, `add_##name`, `table[k]` or `(*pointer)`."""
    at = end
    while at:
        if words[at - 1] in (b">", b"]", b")"):
            if (opening := _opening(words, at - 1)) is None:
                return None
            at = opening
            if words[at] == b"(":
                return at
        elif not _NAME.match(words[at - 1]):
            return at if words[at] == b"::" else None
        elif at > 1 and words[at - 2] in (b"::", b"##", b".", b"->"):
            at -= 2
            if words[at] == b"::" and not (at and (words[at - 1] == b">" or _NAME.match(words[at - 1]))):
                return at
        else:
            return at - 1
    return None


def _opening(words: Sequence[bytes], closing: int) -> int | None:
    """Within other brackets, `<` and `>` may be comparisons."""
    wanted = [_OPENING[words[closing]]]
    for at in range(closing - 1, -1, -1):
        if words[at] == wanted[-1]:
            wanted.pop()
            if not wanted:
                return at
        elif words[at] in _OPENING and (words[at] != b">" or wanted[-1] == b"<"):
            wanted.append(_OPENING[words[at]])
        elif words[at] == b";":
            break
    return None


def _closing(words: Sequence[bytes], opening: int) -> int | None:
    """The first of the three closing chevrons. More than three in a row close a template first."""
    depth = 0
    for at in range(opening + 1, len(words)):
        depth += (words[at] in (b"(", b"[", b"{")) - (words[at] in (b")", b"]", b"}"))
        if not depth and words[at : at + 3] == [b">"] * 3 and words[at + 3 : at + 4] != [b">"]:
            return at
        if depth < 0 or (not depth and words[at] == b";"):
            break
    return None


class Survey(NamedTuple):
    changed: dict[Path, bytes]  # the new text of each file that has a launch
    launchers: set[str]  # the kernels whose generated header is included
    has_device_code: bool
    files: set[Path]


def survey(sources: Iterable[Path], folders: Sequence[Path]) -> Survey:
    """Of the sources, and of all that they may include from these folders."""
    changed, launchers, has_device_code = {}, set(), False
    waiting = [each.resolve() for each in sources if each.is_file()]
    seen = set(waiting)
    while waiting:
        path = waiting.pop()
        text = path.read_bytes()
        has_device_code = has_device_code or b"__global__" in text or b"__aicore__" in text
        if (new := rewritten(text)) != text:
            changed[path] = new
        for name in map(os.fsdecode, _INCLUDE.findall(text)):
            found = {(folder / name).resolve() for folder in (path.parent, *folders) if os.path.isfile(folder / name)}
            waiting += found - seen
            seen |= found
            if launcher := _LAUNCHER.fullmatch(name):
                launchers.add(launcher[1])
    return Survey(changed, launchers, has_device_code, seen)
