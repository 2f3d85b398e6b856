"""Names as C++ writes them: in messages, which are worded for Python, and in the user's calls."""

import keyword
import linecache
import os
import re
from contextlib import suppress
from pathlib import Path

_MANGLED = re.compile(r"_Z(?:N[KVRO]*|L)?(St)?(\d.*)")
_REWORDINGS = [
    (r"SetFlag and WaitFlag for (HardEvent\.\w+)", r"SetFlag<\1> and WaitFlag<\1>"),
    (r"\b(PipeBarrier|LocalMemBar)\(((?:PIPE_|MemType)[^)]*)\)", r"\1<\2>()"),
    (r"decorate the function with @vector_function", "put them in a __VEC_SCOPE__ block or a __simd_vf__ function"),
    (r"(`[^`]*`)|\b([A-Z][A-Za-z]+)\.(?=[A-Z])", lambda found: found[1] or f"{found[2]}::"),
]
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_CALLEE = re.compile(r"(?:(?:::)?\w+\s*::\s*)*(?:template\s+)?(\w+)\s*(?:<[^;()]*(?:\([^;()]*\)[^;()]*)*>\s*)?\(")
_OBJECT = re.compile(r"((?:\w+(?:\.|->))*\w+)(?:\[[^\]]*\])?(?:\.|->)(?:template )?$")
_CAST = re.compile(r"\s*(?:\([^()]*[*&]\s*\)|\w+_cast<[^()]*>)?[\s(]*")
_OPERAND = re.compile(r"(?:\w+(?:\.|->))*?\w+(?=$|[\s\[+)-](?!>)|\.(?:template )?(?:GetPhyAddr|ReinterpretCast|Get)\b)")
_LONGEST_CALL, _LONGEST_NAME = 12, 40  # lines; characters


def in_cpp(message: str) -> str:
    for pattern, replacement in _REWORDINGS:
        message = re.sub(pattern, replacement, message)  # type: ignore[call-overload]
    return message


def in_python(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def source_name(symbol: str) -> str:
    """A function's name with its namespaces, as far as its symbol starts with those."""
    if not (found := _MANGLED.match(symbol)):
        return symbol
    parts, rest = ["std"] * bool(found[1]), found[2]
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        parts, rest = [*parts, rest[length.end() : end]], rest[end:] if symbol[2] == "N" else ""
    return "::".join(parts)


def read_source(file: str) -> None:
    """Puts it where all tools look. Python would give up on a file with comments in another encoding."""
    with suppress(OSError):
        found, text = os.stat(file), Path(file).read_text("utf-8-sig", errors="replace")
        linecache.cache[file] = found.st_size, found.st_mtime, [f"{line}\n" for line in text.split("\n")], file


def call_at(file: str, line: int, column: int) -> tuple[str, tuple[str, ...]]:
    """What is called there, and the names of its arguments without offsets; for GetValue and SetValue, their object."""
    data = "".join(linecache.getlines(file)[line - 1 : line - 1 + _LONGEST_CALL]).encode()
    before, text = (each.decode(errors="replace") for each in (data[: column - 1], data[column - 1 :]))
    if not (column and (callee := _CALLEE.match(text := _COMMENT.sub("", text)))):
        return "", ()
    if callee[1] in ("GetValue", "SetValue"):
        return callee[1], tuple(_OBJECT.findall(before))
    return callee[1], tuple(map(_name, _arguments(text[callee.end() :])))


def _arguments(text: str) -> list[str]:
    found, depth = [""], 0
    for token in re.findall(r"<[\w\s,:*]*>|.", text, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if depth < 0:
            return found
        found[-1:] = [found[-1], ""] if token == "," and not depth else [found[-1] + token]
    return []


def _name(argument: str) -> str:
    found = _OPERAND.match(_CAST.sub("", argument, count=1).rstrip())
    return found[0] if found and len(found[0]) <= _LONGEST_NAME else ""
