"""Gives other values to the constants and macros of C++ sources, in copies of them."""

import codecs
import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ascend_emu.cpp import store
from ascend_emu.cpp.host.chevrons import survey
from ascend_emu.cpp.kernels import CppKernel, spelt_defines
from ascend_emu.tune.space import Choice


class Copies(NamedTuple):
    root: Path | None  # under which each file has its own path again; None if no text had to change
    defines: dict[str, str]  # the names that are no constants

    def of(self, path: str | Path) -> Path:
        return self.root / _relative(Path(path).resolve()) if self.root else Path(path)


class Sources:
    """These files, and all that they include from these folders. `others` are copied along, unchanged."""

    def __init__(self, files: Iterable[Path], folders: Sequence[Path], others: Iterable[Path] = ()) -> None:
        self._texts = {each: each.read_bytes() for each in survey(files, folders).files}
        self._others = {each: each.read_bytes() for each in others}

    def mentions(self, name: str) -> bool:
        return any(re.search(rb"\b%b\b" % re.escape(name.encode()), text) for text in self._texts.values())

    def with_values(self, choice: Choice) -> Copies:
        texts, defines = dict(self._texts), dict(spelt_defines(choice))
        for name, value in list(defines.items()):
            for path, text in texts.items():
                texts[path], constants = _with_value(text, name, value)
                if constants:
                    defines.pop(name, None)
        if texts == self._texts:
            return Copies(None, defines)
        files = self._others | {path: _named(path, text) for path, text in texts.items()}
        return Copies(store.holding("sources", {_relative(path): text for path, text in files.items()}), defines)


def _with_value(text: bytes, name: str, value: str) -> tuple[bytes, int]:
    """Also counts the constants. The old value stays, in a comment or a dead branch, so its end need not be found."""
    word, new = re.escape(name.encode()), value.encode()
    text = re.sub(rb"(?m)^[ \t]*#[ \t]*define[ \t]+%b(?=\s)" % word, lambda found: b"%b %b //" % (found[0], new), text)
    constant = rb"\b(?:constexpr|const)\b[^;(){}\n]*?\b%b\s*(?:=(?!=)|\{)" % word
    return re.subn(constant, lambda found: b"%b true ? (%b) : " % (found[0], new), text)


def _named(path: Path, text: bytes) -> bytes:
    """Messages then name the user's own file."""
    return os.fsencode(f"#line 1 {json.dumps(str(path), ensure_ascii=False)}\n") + text.removeprefix(codecs.BOM_UTF8)


def _relative(path: Path) -> str:
    return str(path.relative_to(path.anchor))


def sources_of(kernel: CppKernel) -> Sources:
    return Sources([kernel.path], [*map(Path, kernel.includes)])


def with_values(kernel: CppKernel, choice: Choice) -> CppKernel:
    copies = sources_of(kernel).with_values(choice)
    includes = dict.fromkeys([*(str(copies.of(each)) for each in kernel.includes), *kernel.includes])
    defines = dict(kernel.defines) | copies.defines
    return replace(kernel, path=copies.of(kernel.path), includes=tuple(includes), defines=tuple(defines.items()))
