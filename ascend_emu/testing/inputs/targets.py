"""Finding an operator by name, in this process or another."""

import linecache
import os
import sys
import uuid
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import ascend_emu
from ascend_emu import cpp
from ascend_emu.chips import Chip
from ascend_emu.cpp.operators.folder import Folder, folders_under, is_operator_folder, plain
from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.tracebacks import users_traceback

if TYPE_CHECKING:
    from ascend_emu.timing.operator import Operator

_imported_beside_files: set[str] = set()


def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group="ascend_emu.operators"), key=lambda p: p.name)}


@dataclass(frozen=True)
class Build:
    """What an operator's folder is built and judged with, as the command line gives it."""

    includes: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    reference: str | None = None

    def words(self) -> list[str]:
        flags = (("-I", self.includes), ("--library", self.libraries), ("-D", self.defines))
        return [word for flag, given in flags for each in given for word in (flag, each)]

    def absolute(self) -> "Build":
        includes, libraries = (tuple(map(os.path.abspath, each)) for each in (self.includes, self.libraries))
        return Build(includes, libraries, self.defines, self.reference and os.path.abspath(self.reference))


def is_folder(text: str) -> bool:
    """Whether a target is a folder, perhaps with the name of an operator in it. An installed name comes first."""
    return (os.path.isdir(text) and text not in installed()) or os.path.isdir(text.rpartition(":")[0])


def operators_in(text: str, build: Build) -> list[str]:
    """The targets that one stands for: each operator of a project, or of the folders below one."""
    if not is_folder(text) or not os.path.isdir(text):
        return [text]
    found = []
    for path in filter(is_operator_folder, folders_under(Path(text))):
        types = list(Folder(path.resolve()).definitions)
        named = [each for each in types if plain(each) == plain((build.reference or "").rpartition(":")[2])]
        found += [f"{path}:{each}" for each in named or types] if len(types) > 1 else [str(path)] * len(types)
    return [text] if not found or found == [str(Path(text))] else found


@dataclass(frozen=True)
class Target:
    """An installed operator, one in a file, or a folder. It carries a file's text, so that any worker can load it."""

    text: str  # as it was typed
    name: str
    path: str = ""
    source: bytes = field(default=b"", repr=False)
    run: str = field(default="", repr=False)  # so that a long-lived worker never judges an earlier run's code
    loaded: "Operator | None" = field(default=None, repr=False, compare=False)
    build: Build | None = None  # of a folder
    chip: Chip | None = None  # that a folder is built for, if someone has chosen

    @classmethod
    def named(cls, text: str, build: Build | None = None) -> "Target":
        """`lerp`, `file.py:name`, `folder` or `folder:name`."""
        file, _, name = text.rpartition(":")
        if is_folder(text):
            path, name = (text, "") if os.path.isdir(text) else (file, name)
            folder = Folder.at(path)
            return cls(
                text,
                folder.name_of(folder.type_called(name)),
                str(folder.path),
                run=uuid.uuid4().hex,
                build=(build or Build()).absolute(),
            )
        if text.endswith(("/", os.sep)):
            raise InputError(f"there is no folder {text}")
        if text.endswith(".py"):
            raise InputError(f"name an operator in it, as in {text}:NAME")
        if not file:
            if name not in (known := installed()):
                raise InputError(
                    f"unknown operator {name!r}; choose from {', '.join(known)}, or give file.py:name or a folder"
                )
            return cls(text, name)
        try:
            return cls(text, name, str(Path(file).resolve()), Path(file).read_bytes(), uuid.uuid4().hex)
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}") from None

    @classmethod
    def of(cls, op: "Operator | str") -> "Target":
        """An operator at hand, under the name by which the command line would find it."""
        if isinstance(op, str):
            return cls.named(op)
        if (point := installed().get(op.name)) and point.load() is op:
            return cls(op.name, op.name)
        if around := getattr(getattr(op, "compiled", None), "around", None):
            defines = tuple(map("=".join, around.defines))
            build = Build(tuple(map(str, around.includes)), tuple(map(str, around.libraries)), defines)
            return cls(f"{around.folder.path}:{op.name}", op.name, run=uuid.uuid4().hex, loaded=op, build=build)
        places = (
            f"{names['__file__']}:{name}"
            for module in list(sys.modules.values())
            if (names := getattr(module, "__dict__", {})).get("__file__")
            for name, value in list(names.items())
            if value is op and name.isidentifier()
        )
        return cls(next(places, f"FILE.py:{op.name}"), op.name, run=uuid.uuid4().hex, loaded=op)

    def words(self) -> list[str]:
        """As a command would name it."""
        return [self.text, *(self.build.words() if self.build else ())]

    def load(self) -> "Operator":
        op = self._load() if self.build else replace(self, chip=None)._load()
        return op.on(self.chip) if self.chip else op

    @lru_cache(64)  # noqa: B019
    def _load(self) -> "Operator":
        if self.loaded:
            return self.loaded
        if build := self.build:
            defines = {name: value if sign else None for name, sign, value in (x.partition("=") for x in build.defines)}
            return cpp.operator(
                self.path,
                self.name,
                includes=build.includes,
                libraries=build.libraries,
                defines=defines,
                reference=build.reference,
                chip=self.chip,
            )
        if not self.path:
            return installed()[self.name].load()
        found = _operators(vars(self._execute()))
        by_name = {op.name: op for op in found.values()} | found
        if self.name not in by_name:
            offer = f"it has {', '.join(found)}" if found else "it has none"
            raise InputError(f"{Path(self.path).name} has no Operator called {self.name!r}; {offer}")
        return by_name[self.name]

    def _execute(self) -> ModuleType:
        folder = Path(self.path).parent
        module = ModuleType(f"ascend_emu_target_{self.run}")
        module.__file__ = self.path
        while _imported_beside_files:
            sys.modules.pop(_imported_beside_files.pop(), None)
        sys.modules[module.__name__] = module
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
        before = set(sys.modules)
        try:
            text = decode_source(self.source)
            linecache.cache[self.path] = (len(text), None, text.splitlines(keepends=True), self.path)
            exec(compile(text, self.path, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"{Path(self.path).name} cannot be imported:\n{users_traceback(error)}") from None
        finally:
            _imported_beside_files.update(name for name in set(sys.modules) - before if _lies_in(folder, name))
        return module


def _lies_in(folder: Path, module: str) -> bool:
    """Whether `import module` found it because `folder` is on the path."""
    top = module.partition(".")[0]
    file = Path(getattr(sys.modules[module], "__file__", None) or "")
    return top != "ascend_emu" and (file == folder / f"{top}.py" or file.is_relative_to(folder / top))


def _operators(names: dict[str, Any]) -> dict[str, "Operator"]:
    return {name: value for name, value in names.items() if isinstance(value, ascend_emu.Operator)}
