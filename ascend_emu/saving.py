"""Writing a file whole or not at all, and never over one that is read."""

import os
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ascend_emu.errors import InputError


def check_writable(path: Path) -> None:
    """For use before long work, whose result would otherwise be lost."""
    folder = next(each for each in (*path.absolute().parents, path) if os.path.exists(each))
    if os.path.exists(path) and not path.is_file():
        raise InputError(f"{path} cannot be written: it is not a regular file")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path} cannot be written: {folder} is not a folder that may be written to")


def check_outputs(
    writes: Mapping[str, Path | Iterable[Path] | None], reads: Iterable[str | os.PathLike[str]] = ()
) -> None:
    """Refuses an output that cannot be written, is another output, or is one of `reads` under any name.

    `writes` gives the files that each option names. The source of an imported module counts as read.
    """
    outputs = [
        (option, path)
        for option, paths in writes.items()
        for path in ([paths] if isinstance(paths, Path) else paths or ())
    ]
    for _, path in outputs:
        check_writable(path)
    modules = list(sys.modules.values()) if any(path.exists() for _, path in outputs) else []
    reads = [*reads, *(getattr(module, "__dict__", {}).get("__file__", "") for module in modules)]
    taken = {_identity(path): f"{path}, which is read" for path in reads if path}
    for option, path in outputs:
        if (file := _identity(path)) in taken:
            raise InputError(f"{option} would overwrite {taken[file]}; name another file")
        taken[file] = f"{path}, which {option} writes"


def _identity(path: str | os.PathLike[str]) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` only if all goes well."""
    check_writable(path)
    final = path.resolve()
    draft = final.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(final)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)
