"""Refusing work that would not fit in memory, before any of it is allocated."""

from pathlib import Path

import psutil

from ascend_emu.errors import InputError

_ALWAYS_FITS = 2**24
_CONTAINER = Path("/sys/fs/cgroup")  # psutil sees only the host, and CI jobs run in containers


def available_memory() -> int:
    available = psutil.virtual_memory().available
    if (_CONTAINER / "memory.max").exists() and (limit := (_CONTAINER / "memory.max").read_text().strip()).isdigit():
        used = dict(map(str.split, (_CONTAINER / "memory.stat").read_text().splitlines()))
        return min(available, int(limit) - int(used.get("anon", 0)))
    return available


def require_memory(nbytes: int, what: str) -> None:
    if nbytes > _ALWAYS_FITS and nbytes > (available := available_memory()):
        raise InputError(f"{what} needs about {nbytes >> 20:,} MiB of memory, and {available >> 20:,} MiB is available")
