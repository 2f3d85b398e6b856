"""Cuts Clang's output down to its first error, said of the user's own line."""

import linecache
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from ascend_emu.cpp import cache
from ascend_emu.cpp.declare.refusals import explain
from ascend_emu.errors import InputError

_MESSAGE = re.compile(
    r"^(?:In file included from )?(.+?):(\d+):(?:(\d+): (?:fatal )?(error|note|warning): (.*))?$", re.M
)
_UNKNOWN_NAME = re.compile(r"(?:identifier|named|type name) '(\w+)'")
_MOST_NOTES = 3


class CompileError(InputError):
    """C++ that does not compile. `output` has all that Clang said."""

    def __init__(self, message: str, file: str = "", line: int = 0, output: str = "") -> None:
        super().__init__(message)
        self.file, self.line, self.output = file, line, output

    def __reduce__(self) -> Any:
        return CompileError, (str(self), self.file, self.line, self.output)


class _Message(NamedTuple):
    file: str
    line: str
    column: str
    severity: str  # empty for a line that names an #include
    text: str

    def __str__(self) -> str:
        linecache.checkcache(self.file)
        source = linecache.getline(self.file, int(self.line)).strip()
        place = ":".join(filter(None, (self.file, self.line, self.column)))
        return f"{place}: {self.severity}: {self.text}" + (f"\n    {source}" if source else "")


def zig_folder() -> Path | None:
    found = find_spec("ziglang")
    return Path(found.origin).parent if found and found.origin else None


def is_ours(file: str) -> bool:
    """Whether it is one of the emulator's headers or of the standard library's."""
    folders = (Path(__file__).parent, cache.folder(), zig_folder(), "/usr/include")
    return file.startswith(("<", *(f"{folder}{os.sep}" for folder in folders if folder)))


def first_error(output: str) -> CompileError:
    messages = [_Message(*found) for found in _MESSAGE.findall(output)]
    at = next((k for k, each in enumerate(messages) if each.severity == "error"), None)
    if at is None:
        said = next((line for line in output.splitlines() if "error" in line), "")
        return CompileError(said or "the compiler stopped without a message", output=output)
    error, notes = messages[at], list[_Message]()
    for each in messages[at + 1 :]:
        if each.severity not in ("note", ""):
            break
        notes += [each] * bool(each.severity)
    users = [each for each in notes if not is_ours(each.file)]
    if is_ours(error.file) and (places := users or [each for each in messages[:at][::-1] if not is_ours(each.file)]):
        within = [] if users else [error._replace(severity="note", text="in this header")]
        error, users = places[0]._replace(severity="error", text=error.text), users[1:] + within
    lines = [str(error), *_hints(error, notes), *map(str, users[:_MOST_NOTES])]
    return CompileError("\n".join(lines), error.file, int(error.line), output)


def _hints(error: _Message, notes: list[_Message]) -> list[str]:
    """Why a name is not declared, or why the nearest of the emulator's overloads do not fit."""
    if name := _UNKNOWN_NAME.search(error.text):
        return [f"  note: {reason}"] if (reason := explain(name[1])) else []
    reasons = [each.text for each in notes if is_ours(each.file) and each.text.startswith("candidate")]
    near = [each for each in reasons if not re.search(r"requires .* provided", each)] or reasons
    return [f"  note: {each}" for each in [*dict.fromkeys(near)][:2]]
