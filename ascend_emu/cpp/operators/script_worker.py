"""A script that calls functions of users' Python files, in a process of its own. It imports nothing of the emulator."""

import inspect
import os
import pkgutil
import random
import signal
import sys
import threading
import traceback
import warnings
import zlib
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

import ml_dtypes
import numpy as np

ESCAPE = "_in__"  # ends a name that the vendor's kit would take for something else, such as `nan`

_loaded: dict[str, tuple[bytes, ModuleType]] = {}
_USUAL_PATH = list(sys.path)


def _module(path: str) -> ModuleType:
    """Modules beside one script must not be mistaken for those of the same name beside another."""
    source, folder = Path(path).read_bytes(), os.path.dirname(path)
    if sys.path[0] != folder:
        for name, module in list(sys.modules.items()) if sys.path != _USUAL_PATH else ():
            if os.path.dirname(str(vars(module).get("__file__"))) == sys.path[0]:
                del sys.modules[name]
        sys.path[:] = [folder, *_USUAL_PATH]
    if path not in _loaded or _loaded[path][0] != source:
        module = sys.modules[f"script{len(_loaded)}"] = ModuleType(f"script{len(_loaded)}")
        module.__file__ = path
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        _loaded[path] = source, module
        if b"import torch" in source:  # if only within a function, it would come too late to overlap or to be seeded
            with suppress(ImportError):
                import torch  # noqa: F401
    return _loaded[path][1]


def _function(path: str, name: str) -> Any:
    first, _, member = name.partition(".")
    if not hasattr(module := _module(path), first):
        raise LookupError(f"{path} has no {first}")
    found = getattr(module, first)
    if member:
        raw = inspect.getattr_static(found, member)
        is_method = inspect.isfunction(raw) and next(iter(inspect.signature(raw).parameters), "") == "self"
        found = getattr(found() if is_method else found, member)
    return pkgutil.resolve_name(found) if isinstance(found, str) else found


def call(function: Any, inputs: list[Any], given: dict[str, Any], spare: dict[str, Any], extras: dict[str, Any]) -> Any:
    """It gets `given`; of `spare`, what it has no default for; and of `extras`, what it has room for."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # as for a ufunc
        return function(*inputs, **given)
    given, spare = ({n + ESCAPE * (n + ESCAPE in parameters): x for n, x in each.items()} for each in (given, spare))
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    positional = [name for name, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    while len(inputs) > len(positional) > 0 and inputs[-1] is None:
        inputs = inputs[:-1]
    keywords = {name: each for name, each in extras.items() if takes_all or name in parameters}
    keywords |= {
        n: x
        for n, x in spare.items()
        if (parameters[n].default is parameters[n].empty if n in parameters else takes_all)
    }
    keywords = {name: each for name, each in keywords.items() if name not in positional[: len(inputs)]}
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return function(*inputs, **(keywords | given))


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        value, name = value.detach().resolve_conj().contiguous(), str(value.dtype).removeprefix("torch.")
        if hasattr(ml_dtypes, name):
            return value.view(getattr(torch, f"int{8 * value.element_size()}")).numpy().view(getattr(ml_dtypes, name))
    return None if value is None else np.asarray(value)


def _seed(inputs: list[Any]) -> None:
    """From the inputs, so that a script which draws random numbers gives one result for one case."""
    seed = 0
    for each in inputs:
        for array in each if isinstance(each, list) else [each]:
            seed = zlib.crc32(np.asarray(0 if array is None else array).flat[:64].tobytes(), seed)
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


def _serve(pipe: Connection) -> None:
    while True:
        path, name, inputs, *keywords = pipe.recv()
        try:
            _module(path)
            _seed(inputs)
            result = call(_function(path, name), inputs, *keywords) if name else None
            reply = _plain(inputs if result is None else result), ""
        except BaseException as error:
            frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename != __file__]
            lines = [*traceback.format_exception_only(error), *traceback.format_list(frames[:3])]
            reply = None, "".join(lines).rstrip()
        sys.stdout.flush()
        pipe.send(reply)


def _end_with_parent() -> None:
    os.read(_parent, 1)
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the emulator's
    _parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, OSError):
        os._exit(0)
