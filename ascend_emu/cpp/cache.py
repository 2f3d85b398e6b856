"""Compilers' output on disk. A cache that is damaged, full or read-only only costs time."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ascend_emu.core.jit.cache import cache_folder
from ascend_emu.errors import InputError
from ascend_emu.saving import replacing

_FORMAT = "ascend-emu C++ cache 1"


class Entry(NamedTuple):
    text: str
    files: Mapping[str, str | None]  # what it was made from, with digests; None for a file that must not exist

    def is_current(self) -> bool:
        return all(digest_of(path) == digest for path, digest in self.files.items())


def folder() -> Path:
    return cache_folder() / "cpp"


def key_of(parts: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps([_FORMAT, *parts]).encode()).hexdigest()[:40]


def digest_of(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()
    except OSError:
        return None


def load(key: str) -> Entry | None:
    """None unless all its files are as they were."""
    try:
        files, _, text = zlib.decompress((folder() / f"{key}.z").read_bytes()).partition(b"\n")
        entry = Entry(text.decode(), json.loads(files))
    except (OSError, ValueError, zlib.error):
        return None
    return entry if entry.is_current() else None


def store(key: str, entry: Entry) -> None:
    with suppress(InputError), replacing(folder() / f"{key}.z") as draft:
        draft.write_bytes(zlib.compress(f"{json.dumps(entry.files)}\n{entry.text}".encode(), 1))
