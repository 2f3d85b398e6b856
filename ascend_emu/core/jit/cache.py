"""Machine code on disk, as plain object files. A cache that is damaged, full or read-only only costs time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from ascend_emu.errors import InputError
from ascend_emu.saving import replacing

_FORMAT = "ascend-emu object 2"


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()) / "ascend-emu"


def _files(name: str) -> tuple[Path, Path]:
    """The index and the code. The suffixes are Numba's, so whatever clears or keeps its cache does so with this one."""
    return cache_folder() / f"{name}.nbi", cache_folder() / f"{name}.nbc"


def _index(name: str, code: bytes) -> bytes:
    """Vouches for the code, since LLVM ends the process when it meets a broken object."""
    return f"{_FORMAT} {hashlib.sha256(name.encode() + code).hexdigest()}".encode()


def is_stored(name: str) -> bool:
    return os.path.exists(_files(name)[1])


def is_empty() -> bool:
    return not any(cache_folder().glob("*.nbc"))


def load(name: str) -> bytes | None:
    try:
        index, code = (file.read_bytes() for file in _files(name))
    except OSError:
        return None
    return code if index == _index(name, code) else None


def store(name: str, code: bytes) -> None:
    with suppress(InputError, OSError):
        for file, content in zip(_files(name), (_index(name, code), code), strict=True):
            with replacing(file) as draft:
                draft.write_bytes(content)
