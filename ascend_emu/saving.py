"""Writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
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
