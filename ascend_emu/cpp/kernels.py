"""A kernel in a C++ file, for `launch`, `debug`, `estimate` and `Operator`."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ascend_emu.chips import Chip
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.cpp.cache import Entry
from ascend_emu.cpp.diagnostics import CompileError, is_ours
from ascend_emu.cpp.host.chevrons import survey
from ascend_emu.cpp.program import Program
from ascend_emu.cpp.tiling import Structs, declared
from ascend_emu.cpp.toolchain import Unit, emit, zig
from ascend_emu.errors import InputError

_MOST_PROGRAMS = 256
_HOST_HEADER = re.compile(rb'#\s*include\s*[<"](?:acl/|aclrtlaunch_|platform/|register/|tiling/|tikicpulib)')


class _Compiled(NamedTuple):
    program: Program
    stamps: dict[str, Any]  # of the user's files
    functions: dict[str | None, Callable[..., None]]


_compiled: dict[Unit, _Compiled] = {}


def stamp(file: str) -> tuple[int, int] | None:
    try:
        found = os.stat(file)
    except OSError:
        return None
    return found.st_ctime_ns, found.st_size


def emit_kernels(unit: Unit) -> Entry:
    """Only the compiler can tell whether host code is in play, since it often lies under an `#if`."""
    try:
        return emit(unit)
    except CompileError:
        found = survey([unit.path], [*map(Path, unit.includes)])
        if not (found.changed or any(_HOST_HEADER.search(each.read_bytes()) for each in found.files)):
            raise
    from ascend_emu.cpp.host.compiling import emit_with_host_code  # slow to import, and few kernels need it

    return emit_with_host_code(unit)


def load(unit: Unit) -> _Compiled:
    """Compiles it again if any of its files has changed."""
    known = _compiled.get(unit)
    if known and all(stamp(file) == before for file, before in known.stamps.items()):
        return known
    entry = emit_kernels(unit)
    stamps = {file: stamp(file) for file in entry.files if not is_ours(file)}
    compiled = _Compiled(Program(entry.text), stamps, {})
    if len(_compiled) >= _MOST_PROGRAMS:
        _compiled.clear()
    if entry.is_current():
        _compiled[unit] = compiled
    return compiled


@dataclass(frozen=True)
class CppKernel:
    """It is compiled for each chip and tiling key, when that is first launched."""

    path: Path
    name: str | None
    includes: tuple[str, ...]
    defines: tuple[tuple[str, str], ...]
    before: str = ""

    @property
    def __name__(self) -> str:
        return self.name or self.path.stem

    def unit(self, chip: Chip, key: int | None = None) -> Unit:
        instance = f"auto* __ae_instance = &{self.name};" if self.name and "<" in self.name else ""
        keyed = () if key is None else (("TILING_KEY_VAR", f"{key}UL"),)  # the user's own comes later, and wins
        return Unit(self.path, chip, self.includes, keyed + self.defines, before=self.before, after=instance)

    def __for_chip__(self, chip: Chip, key: int | None = None) -> Callable[..., None]:
        program, _, functions = load(unit := self.unit(chip, key))
        if self.name not in functions:
            functions[self.name] = program.function(self._symbol(program, bool(unit.after)))
        return functions[self.name]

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
        """From a Python kernel."""
        self.__for_chip__(current().grid.chip)(*arguments, is_launched=False)


def kernel(
    path: str | os.PathLike[str],
    name: str | None = None,
    *,
    includes: Iterable[str | os.PathLike[str]] = (),
    defines: Mapping[str, Any] | None = None,
    tiling: Structs | None = None,
) -> CppKernel:
    """The `__global__` function `name` of a C++ file; or its only one. A template is named as in "add<half, 8>".

    `includes` are folders to search for headers. In `defines`, None stands for a macro with no value. `tiling`
    declares a TilingData class to the file, or several under their C++ names.
    """
    zig()
    folders = [includes] if isinstance(includes, str | os.PathLike) else list(includes)
    if not os.path.isfile(path):
        raise InputError(f"there is no file {path}")
    if missing := [str(each) for each in folders if not os.path.isdir(each)]:
        raise InputError(f"there is no folder {missing[0]} to include from")
    return CppKernel(
        Path(os.path.abspath(path)),
        name,
        tuple(map(os.path.abspath, folders)),
        spelt_defines(defines),
        "" if tiling is None else declared(tiling),
    )


def spelt_defines(defines: Mapping[str, Any] | None) -> tuple[tuple[str, str], ...]:
    if not isinstance(defines or {}, Mapping):
        raise InputError(f"defines maps each macro to its value, as in {{'TILE': 64}}; it cannot be {defines!r}")
    return tuple((macro, _spelt(value)) for macro, value in (defines or {}).items())


def _spelt(value: Any) -> str:
    return "1" if value is None else str(int(value)) if isinstance(value, bool) else str(value)
