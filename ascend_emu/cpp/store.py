"""Folders in the cache that are made once. A cache that is damaged, full or read-only only costs time."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from ascend_emu.cpp.cache import folder as cache_folder

_SEAL = ".seal"


def digest_of(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for each in sorted(files):
        digest.update(hashlib.sha256(each.read_bytes()).digest())
    return digest.hexdigest()


def made(kind: str, facts: object, make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills, given these facts. It appears whole, also to a parallel build.

    A sound folder's files are never replaced. Clang knows a header by its inode, and would skip one that had taken
    over the inode of a header that it has read.
    """
    name = f"{kind}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"
    try:
        return _made(cache_folder() / name, make)
    except OSError:
        return _made(Path(_spare().name, name), make)


def holding(kind: str, texts: Mapping[str, bytes]) -> Path:
    """A folder with these files."""
    return made(kind, texts, lambda folder: fill(folder, texts))


def fill(folder: Path, texts: Mapping[str, bytes]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)


@cache
def _spare() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory()


def _made(folder: Path, make: Callable[[Path], object]) -> Path:
    if _is_sound(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        make(draft)
        (draft / _SEAL).write_text(_contents(draft))
        if folder.exists() and not _is_sound(folder):
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            draft.rename(folder)
    if not _is_sound(folder):
        raise OSError(f"{folder} cannot be made")
    return folder


def _contents(folder: Path) -> str:
    return digest_of(
        each for each in folder.rglob("*") if each.is_file() and not each.is_symlink() and each.name != _SEAL
    )


def _is_sound(folder: Path) -> bool:
    try:
        return (folder / _SEAL).read_bytes() == _contents(folder).encode()
    except OSError:
        return False
