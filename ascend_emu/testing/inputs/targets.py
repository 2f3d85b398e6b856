"""Finding an operator by name, in this process or another."""

import linecache
import sys
import uuid
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import ascend_emu
from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.tracebacks import users_traceback

if TYPE_CHECKING:
    from ascend_emu.timing.operator import Operator

_imported_beside_files: set[str] = set()


def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group="ascend_emu.operators"), key=lambda p: p.name)}


@dataclass(frozen=True)
class Target:
    """An installed operator, or one in a file. It carries the file's text, so that any worker can load it."""

    text: str  # as it was typed
    name: str
    path: str = ""
    source: bytes = field(default=b"", repr=False)
    run: str = field(default="", repr=False)  # so that a long-lived worker never judges an earlier run's code
    loaded: "Operator | None" = field(default=None, repr=False, compare=False)

    @classmethod
    def named(cls, text: str) -> "Target":
        """`lerp`, or `file.py:name`."""
        file, _, name = text.rpartition(":")
        if text.endswith(".py"):
            raise InputError(f"name an operator in it, as in {text}:NAME")
        if not file:
            if name not in (known := installed()):
                raise InputError(f"unknown operator {name!r}; choose from {', '.join(known)}, or give file.py:name")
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
        places = (
            f"{names['__file__']}:{name}"
            for module in list(sys.modules.values())
            if (names := getattr(module, "__dict__", {})).get("__file__")
            for name, value in list(names.items())
            if value is op and name.isidentifier()
        )
        return cls(next(places, f"FILE.py:{op.name}"), op.name, run=uuid.uuid4().hex, loaded=op)

    @lru_cache(64)  # noqa: B019
    def load(self) -> "Operator":
        if self.loaded:
            return self.loaded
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
