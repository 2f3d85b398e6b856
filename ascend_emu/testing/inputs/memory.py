"""Refusing work that would not fit in memory, before any of it is allocated."""

from pathlib import Path

import psutil

from ascend_emu.errors import InputError

_ALWAYS_FITS = 2**24
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")  # psutil sees only the host, and CI jobs run in containers


def require_memory(nbytes: int, what: str) -> None:
    if nbytes <= _ALWAYS_FITS:
        return
    available = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        available = min(available, int(limit))
    if nbytes > available:
        raise InputError(f"{what} needs about {nbytes >> 20:,} MiB of memory, and {available >> 20:,} MiB is available")
