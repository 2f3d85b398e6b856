"""Functions in users' Python files, which are called in a worker so that a crash or a hang is only an error."""

import ast
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascend_emu.cpp.operators.folder import plain
from ascend_emu.errors import EmulatorError, InputError

TIME_LIMIT = 600  # seconds

_WORKER = Path(__file__).with_name("script_worker.py")


class ScriptError(EmulatorError):
    """A golden or an input maker has raised, crashed or not finished."""


class _Worker:
    """One serves all scripts, since most import a library that takes seconds to load."""

    def __init__(self) -> None:
        self._turn, self._owner = threading.Lock(), 0

    def load(self, path: Path) -> None:
        """Does not wait, so a script's imports overlap with compiling the kernel."""
        with self._turn, suppress(OSError):
            if self._owner != os.getpid() or self._process.poll() is not None:
                self._start()
                self._pipe.send((str(path), "", []))
                self._is_loading = True

    def call(self, what: str, request: tuple[Any, ...]) -> Any:
        with self._turn:
            if self._owner != os.getpid() or self._process.poll() is not None:
                self._start()
            try:
                if self._is_loading:
                    self._is_loading = False
                    self._receive(what)
                self._pipe.send(request)
                result, error = self._receive(what)
            except (EOFError, OSError):
                status = self._stop(patience=5)
                how = f"crashed: {signal.strsignal(-status)}" if status < 0 else f"exited with {status}"
                raise ScriptError(f"{what} {how}") from None
            except BaseException:
                self._stop()
                raise
        if error:
            is_missing = error.startswith("ModuleNotFoundError")
            raise ScriptError(f"{what} raised {error}" + "\nInstall that, or give another --reference" * is_missing)
        return result

    def _receive(self, what: str) -> Any:
        if not self._pipe.poll(TIME_LIMIT):
            raise ScriptError(f"{what} did not finish in {TIME_LIMIT} s")
        return self._pipe.recv()

    def _start(self) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            self._process: subprocess.Popen[bytes] = subprocess.Popen(
                [sys.executable, "-P", "-B", _WORKER, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=2,
                env={"OMP_NUM_THREADS": "1", **os.environ},  # so that its sums come out the same on any host
                pass_fds=[theirs.fileno()],
            )
        self._owner, self._is_loading = os.getpid(), False

    def _stop(self, patience: float = 0) -> int:
        try:
            return self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()


_worker = _Worker()


@dataclass(frozen=True)
class Script:
    path: Path
    name: str  # of a function, or of a class and its member

    @classmethod
    def named(cls, text: str, usual: str) -> "Script":
        """From `file.py:function`, or from `file.py` for the function `usual`."""
        file, name = (text, usual) if text.endswith(".py") else text.rpartition(":")[::2]
        if not file.endswith(".py") or not os.path.isfile(file):
            raise InputError(f"a reference is FILE.py:NAME, and there is no such file as {file or text}")
        return cls(Path(os.path.abspath(file)), name)

    def __str__(self) -> str:
        return f"{self.path}:{self.name}"

    def load(self) -> None:
        _worker.load(self.path)

    def __call__(self, inputs: list[Any], *keywords: dict[str, Any]) -> Any:
        """The keywords are as for `script_worker.call`. If it returns nothing, its inputs are its result."""
        return _worker.call(f"{self.name} of {self.path}", (str(self.path), self.name, inputs, *keywords))


def registered(folder: Path, names: tuple[str, ...]) -> tuple[Script | None, Script | None]:
    """The golden and the input maker that scripts under `tests` name for the operator. None of them is run."""
    found: dict[str, Script] = {}
    for path in sorted((folder / "tests").rglob("*.py"), key=lambda each: (each.parent.name != "assets", each)):
        text = path.read_bytes()
        if any(mark in text for mark in (b"__golden__", b"__spec__", b"__input__")):
            found = {role: Script(path, name) for role, name in _roles(path, text, names)} | found
    return found.get("golden"), found.get("input")


def _roles(path: Path, text: bytes, names: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    try:
        body = ast.parse(text, path).body
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not Python: {error}") from None
    tables = dict(_assigned(body))
    if spec := _entry(tables.get("__spec__"), names):
        members = next((each.body for each in body if isinstance(each, ast.ClassDef) and each.name == spec), [])
        own = {*dict(_assigned(members)), *(each.name for each in members if isinstance(each, ast.FunctionDef))}
        yield "golden", f"{spec}.golden"
        yield from [("input", f"{spec}.customize_inputs")] * ("customize_inputs" in own)
    for role in "golden", "input":
        if name := _entry(_items(tables.get(f"__{role}__")).get("kernel"), names):
            yield role, name


def _assigned(body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr]]:
    for each in body:
        if isinstance(each, ast.Assign) and isinstance(each.targets[0], ast.Name):
            yield each.targets[0].id, each.value


def _items(table: ast.expr | None) -> dict[str, ast.expr]:
    pairs = zip(table.keys, table.values, strict=True) if isinstance(table, ast.Dict) else ()
    return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}


def _entry(table: ast.expr | None, names: tuple[str, ...]) -> str:
    items = {plain(key): value for key, value in _items(table).items()}
    found = next((items[plain(name)] for name in names if plain(name) in items), None)
    return found.id if isinstance(found, ast.Name) else str(found.value) if isinstance(found, ast.Constant) else ""
