"""A kernel in a C++ file, for `launch`, `debug`, `estimate` and `Operator`."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascend_emu.chips import Chip
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.cpp.cache import Entry
from ascend_emu.cpp.program import Program
from ascend_emu.cpp.toolchain import Unit, emit, zig
from ascend_emu.errors import InputError

_MOST_PROGRAMS = 256


@dataclass
class _Compiled:
    program: Program
    files: Entry
    stamps: list[Any]
    functions: dict[str, Callable[..., None]]


_compiled: dict[Unit, _Compiled] = {}


def _stamps(files: Iterable[str]) -> list[Any]:
    return [
        (found.st_ctime_ns, found.st_size) if os.access(each, os.F_OK) and (found := os.stat(each)) else None
        for each in files
    ]


def load(unit: Unit) -> _Compiled:
    """Compiles it again if any of its files has changed."""
    known = _compiled.get(unit)
    if known and _stamps(known.files.files) == known.stamps:
        return known
    entry = emit(unit)
    stamps = _stamps(entry.files)
    if len(_compiled) >= _MOST_PROGRAMS:
        _compiled.clear()
    _compiled[unit] = _Compiled(Program(entry.text), entry._replace(text=""), stamps if entry.is_current() else [], {})
    return _compiled[unit]


@dataclass(frozen=True)
class CppKernel:
    """It is compiled for the chip of each launch, when that is first needed."""

    path: Path
    name: str | None
    includes: tuple[str, ...]
    defines: tuple[tuple[str, str], ...]

    @property
    def __name__(self) -> str:
        return self.name or self.path.stem

    def __for_chip__(self, chip: Chip) -> Callable[..., None]:
        instance = f"auto* __ae_instance = &{self.name};" if self.name and "<" in self.name else ""
        compiled = load(Unit(self.path, chip, self.includes, self.defines, after=instance))
        if (key := self.name or "") not in compiled.functions:
            compiled.functions[key] = compiled.program.function(self._symbol(compiled.program, bool(instance)))
        return compiled.functions[key]

    def _symbol(self, program: Program, is_instance: bool) -> str:
        if is_instance and (symbol := program.module.mentions("__ae_instance")) and symbol[0] in program.kernels:
            return symbol[0]
        wanted = (self.name or "").rpartition("::")[2]
        found = [each for each in program.kernels.values() if wanted in ("", each.name, each.name.partition("<")[0])]
        if len(found) == 1:
            return found[0].symbol
        names = ", ".join(each.name for each in found or program.kernels.values())
        if found:
            raise InputError(f"{self.path} has several kernels{wanted and f' called {wanted}'}; name one of {names}")
        advice = f"it has {names}" if names else "a kernel is marked __global__"
        raise InputError(
            f"{self.path} has no kernel {wanted}; {advice}. Name a template with its arguments: 'add<half>'"
        )

    def __call__(self, *arguments: Any) -> None:
        self.__for_chip__(current().grid.chip)(*arguments)


def kernel(
    path: str | os.PathLike[str],
    name: str | None = None,
    *,
    includes: Iterable[str | os.PathLike[str]] = (),
    defines: Mapping[str, Any] | None = None,
) -> CppKernel:
    """The `__global__` function `name` of a C++ file; or its only one. A template is named as in "add<half, 8>".

    `includes` are folders to search for headers. In `defines`, None stands for a macro with no value.
    """
    zig()
    folders = [includes] if isinstance(includes, str | os.PathLike) else list(includes)
    if not os.path.isfile(path):
        raise InputError(f"there is no file {path}")
    if missing := [str(each) for each in folders if not os.path.isdir(each)]:
        raise InputError(f"there is no folder {missing[0]} to include from")
    if not isinstance(defines or {}, Mapping):
        raise InputError(f"defines maps each macro to its value, as in {{'TILE': 64}}; it cannot be {defines!r}")
    macros = tuple((macro, _spelt(value)) for macro, value in (defines or {}).items())
    return CppKernel(Path(os.path.abspath(path)), name, tuple(map(os.path.abspath, folders)), macros)


def _spelt(value: Any) -> str:
    return "1" if value is None else str(int(value)) if isinstance(value, bool) else str(value)
