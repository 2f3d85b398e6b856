"""Machine code on disk, as plain object files. A cache that is damaged, full or read-only only costs time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from ascend_emu.errors import InputError
from ascend_emu.saving import replacing

_FORMAT = "ascend-emu object 1"


class ObjectCode(NamedTuple):
    entry: str  # the symbol to call
    code: bytes


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()) / "ascend-emu"


def _files(name: str) -> tuple[Path, Path]:
    """The index and the code. The suffixes are Numba's, so whatever clears or keeps its cache does so with this one."""
    return cache_folder() / f"{name}.nbi", cache_folder() / f"{name}.nbc"


def _index(name: str, compiled: ObjectCode) -> bytes:
    """Names the entry and vouches for the code, since LLVM ends the process when it meets a broken object."""
    digest = hashlib.sha256(f"{name} {compiled.entry} ".encode() + compiled.code).hexdigest()
    return f"{_FORMAT} {digest}\n{compiled.entry}".encode()


def load(name: str) -> ObjectCode | None:
    try:
        index, code = (file.read_bytes() for file in _files(name))
    except OSError:
        return None
    compiled = ObjectCode(index.partition(b"\n")[2].decode(errors="replace"), code)
    return compiled if index == _index(name, compiled) else None


def store(name: str, compiled: ObjectCode) -> None:
    with suppress(InputError, OSError):
        for file, content in zip(_files(name), (_index(name, compiled), compiled.code), strict=True):
            with replacing(file) as draft:
                draft.write_bytes(content)
