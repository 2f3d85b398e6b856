"""Keeps the newest recordings, within a budget."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")
MOST_BYTES = 48 << 20  # of all the streams on one shelf
_MOST_ENTRIES = 256


class Shelf(dict[Hashable, T], Generic[T]):
    def __init__(self) -> None:
        self._sizes: dict[Hashable, int] = {}
        self._lock, self._nbytes = threading.Lock(), 0

    def put(self, key: Hashable, entry: T, nbytes: int = 0) -> None:
        with self._lock:
            self._nbytes += nbytes - self._sizes.get(key, 0)
            self[key], self._sizes[key] = entry, nbytes
            while len(self) > _MOST_ENTRIES or self._nbytes > MOST_BYTES:
                del self[oldest := next(iter(self))]
                self._nbytes -= self._sizes.pop(oldest)
