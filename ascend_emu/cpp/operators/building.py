"""Compiles and links an operator's host code, with what it borrows from its neighbours and from libraries."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ascend_emu import progress
from ascend_emu.chips import Chip
from ascend_emu.core.jit.ahead import CPUS
from ascend_emu.cpp import cache, store
from ascend_emu.cpp.diagnostics import CompileError, first_error
from ascend_emu.cpp.host.build import undefined_in
from ascend_emu.cpp.host.system import run_tool, system
from ascend_emu.cpp.operators import shim
from ascend_emu.cpp.operators.folder import SOURCES, Folder, code_of, snake_case
from ascend_emu.cpp.operators.surroundings import Surroundings
from ascend_emu.cpp.toolchain import remember, run, zig

_DROP_UNUSED = "-Wl,-dead_strip" if sys.platform == "darwin" else "-Wl,--gc-sections"
_MOST_MISSING = 5
_TILES = re.compile(r"\b(?:SetTiling|IMPL_OP_OPTILING)\b")


class Source(NamedTuple):
    path: Path
    flags: tuple[str, ...]


class Built(NamedTuple):
    executable: Path
    files: Sequence[str]  # that went into it
    lacks: str  # why its inference of shapes was left out, if it was


def build(around: Surroundings, type: str, chip: Chip) -> Built:
    """No link misses a class that registers itself. So folders that only hold shared code are always added, and so is
    each source of a dependency that registers something for this operator."""
    folder = around.folder
    needed = [around.neighbours[name] for name in folder.dependencies if name in around.neighbours]
    registration = re.compile(rf'(?:REG|IMPL_OP)[A-Z_]*\(\s*"?{type}\b')
    own = _sources(around, folder, chip, type)
    if not any(_TILES.search(code_of(each.path)) for each in own):  # a neighbour may do so, and be no dependency
        pattern = f"op_host/**/{snake_case(type)}_tiling*"
        needed += [each for each in around.neighbours.values() if any(each.path.glob(pattern))]
    own += [each for each in _borrowed(around, needed, chip) if registration.search(code_of(each.path))]
    shared = _borrowed(around, [each for each in needed if not each.definitions], chip)
    sources = list(dict.fromkeys([*own, *shared]))
    library = [
        Source(each, _flags(around, [*around.includes, root]))
        for root in around.libraries
        for each in sorted(root.rglob("*"))
        if each.suffix in SOURCES
    ]
    key = cache.key_of(map(str, ["host", *shim.compiler(), shim.runtime(), *sources, *library]))
    builder = _Builder(around, chip, own, sources, library)
    if not (entry := cache.load(key)):
        with progress.compiling(f"the host code of {type}"):
            entry = builder.compile()
        cache.store(key, entry)
    made = store.made("operator", (key, entry.files), builder.link_into)
    return Built(made / "host", [path for path, digest in entry.files.items() if digest], entry.text)


def _flags(around: Surroundings, includes: Iterable[Path]) -> tuple[str, ...]:
    return (*(f"-I{each}" for each in includes), *(f"-D{name}={value}" for name, value in around.defines))


def _sources(around: Surroundings, folder: Folder, chip: Chip, type: str | None = None) -> list[Source]:
    flags = _flags(around, around.host_includes(folder))
    unwanted = {*folder.definitions.values()} if type is None else set()
    return [Source(each, flags) for each in folder.host_sources(chip) if each not in unwanted]


def _borrowed(around: Surroundings, folders: Iterable[Folder], chip: Chip) -> list[Source]:
    return [each for folder in folders if folder != around.folder for each in _sources(around, folder, chip)]


def _object(source: Source) -> cache.Entry | CompileError:
    """The entry's text is the object's bytes."""
    arguments = [*shim.compiler(), *source.flags, "-ferror-limit=8", "-fno-caret-diagnostics", "-c", str(source.path)]
    if entry := cache.load(key := cache.key_of(arguments)):
        return entry
    with tempfile.TemporaryDirectory() as scratch:
        started, listing, output = time.time_ns(), Path(scratch, "files"), Path(scratch, "object")
        done = run([*arguments, *shim.precompiled(), "-MD", f"-MF{listing}", "-MTfiles", f"-o{output}"])
        if done.returncode:
            return first_error(done.stderr)
        return remember(key, output.read_bytes().decode("latin-1"), listing, arguments, started)


class _Builder:
    """The operator's own definition and tiling must compile. Any other source is missed only if the link needs it."""

    def __init__(
        self, around: Surroundings, chip: Chip, own: list[Source], sources: list[Source], library: list[Source]
    ) -> None:
        self.around, self.chip, self.own, self.sources, self.library = around, chip, own, sources, library
        self.objects: dict[Source, cache.Entry] = {}
        self.failures: dict[Source, CompileError] = {}
        self.executable = b""

    def compile(self) -> cache.Entry:
        self._add(self.own)
        for source, error in self.failures.items():
            if not _only_infers(source.path) or source.path in self.around.folder.definitions.values():
                raise error
        self._add([*self.sources, *self.library])
        while unlinked := self._link():
            included = (self.around.folder_of(path) for each in self.objects.values() for path in each.files)
            folders = dict.fromkeys(filter(None, included))
            if not (more := [each for each in _borrowed(self.around, folders, self.chip) if each not in self.sources]):
                raise self._explained(unlinked)
            self.sources = [*self.sources, *more]
            self._add(more)
        files = {path: digest for each in self.objects.values() for path, digest in each.files.items()}
        files |= {str(path): cache.digest_of(str(path)) for x, e in self.failures.items() for path in (x.path, e.file)}
        lacks = next((str(error) for source, error in self.failures.items() if source in self.own), "")
        return cache.Entry(lacks, {path: each for path, each in files.items() if not path.startswith("/usr/")})

    def link_into(self, folder: Path) -> None:
        if not self.executable:
            self.compile()
        (folder / "host").write_bytes(self.executable)
        (folder / "host").chmod(0o755)

    def _add(self, sources: list[Source]) -> None:
        new = [each for each in sources if each not in self.objects and each not in self.failures]
        shim.precompiled()
        with ThreadPoolExecutor(CPUS) as pool:
            for source, made in zip(new, pool.map(_object, new), strict=True):
                if isinstance(made, CompileError):
                    self.failures[source] = self.around.with_advice(made)
                else:
                    self.objects[source] = made

    def _link(self) -> CompileError | None:
        with tempfile.TemporaryDirectory() as scratch:
            paths = {each: Path(scratch, f"{k}-{each.path.stem}.o") for k, each in enumerate(self.objects)}
            for source, path in paths.items():
                path.write_bytes(self.objects[source].text.encode("latin-1"))
            inputs = [paths[each] for each in self.sources if each in paths]
            if members := [paths[each] for each in self.library if each in paths]:
                inputs.append(Path(scratch, "library.a"))
                run_tool([*zig(), "ar", "qcs", inputs[-1], *members])
            try:
                run_tool([*system().linker, shim.runtime(), *inputs, _DROP_UNUSED, "-s", "-o", Path(scratch, "host")])
            except CompileError as error:
                return error
            self.executable = Path(scratch, "host").read_bytes()
        return None

    def _explained(self, error: CompileError) -> CompileError:
        if not (missing := undefined_in(str(error))):
            return error
        lines = ["nothing in the operator's host code defines:", *missing[:_MOST_MISSING]]
        lines += [f"and {len(missing) - _MOST_MISSING} more"] * (len(missing) > _MOST_MISSING)
        lines.append("note: give --library with the folder of sources that does (in Python, libraries=)")
        lines += [f"note: {os.path.basename(x.path)} may, but does not compile: {e}" for x, e in self.failures.items()][
            :1
        ]
        return CompileError("\n  ".join(lines), output=str(error))


def _only_infers(path: Path) -> bool:
    return bool(re.search("infer_?(shape|datatype)", path.name)) and "tiling" not in path.name
