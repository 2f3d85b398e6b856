"""Machine code on disk, as plain object files. A cache that is damaged, full or read-only only costs time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from ascend_emu.errors import InputError
from ascend_emu.saving import replacing

_FORMAT = b"ascend-emu object 1"


class ObjectCode(NamedTuple):
    entry: str  # the symbol to call
    code: bytes


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()) / "ascend-emu"


def _header(name: str, body: bytes) -> bytes:
    """Vouches for a file's body, since LLVM ends the process when it meets a broken object."""
    return b"%s %s" % (_FORMAT, hashlib.sha256(name.encode() + body).hexdigest().encode())


def load(name: str) -> ObjectCode | None:
    try:
        header, _, body = (cache_folder() / f"{name}.obj").read_bytes().partition(b"\n")
    except OSError:
        return None
    entry, _, code = body.partition(b"\n")
    return ObjectCode(entry.decode(), code) if header == _header(name, body) else None


def store(name: str, compiled: ObjectCode) -> None:
    body = b"%s\n%s" % (compiled.entry.encode(), compiled.code)
    with suppress(InputError), replacing(cache_folder() / f"{name}.obj") as draft:
        draft.write_bytes(b"%s\n%s" % (_header(name, body), body))
