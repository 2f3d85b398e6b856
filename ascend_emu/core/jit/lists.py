"""Lists of structures that compiled code can append to, so that no table's size limits what it finds."""

import ctypes
from ctypes import Structure

from numba import types

from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import struct

_FIRST_BYTES = 4096
# Python's raw allocator needs no GIL.
_realloc = types.ExternalFunction("PyMem_RawRealloc", types.int64(types.int64, types.int64))
_malloc = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(("PyMem_RawMalloc", ctypes.pythonapi))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_int64)(("PyMem_RawFree", ctypes.pythonapi))


@struct
class List(Structure):
    """Its owner opens and closes it. Items move when it grows."""

    address: int
    count: int
    capacity: int  # in bytes
    is_exhausted: int

    def open(self) -> None:
        self.address, self.capacity = _malloc(_FIRST_BYTES), _FIRST_BYTES

    def close(self) -> None:
        _free(self.address)
        self.address = self.capacity = self.count = 0

    def take(self, item_bytes: int) -> bytes:
        """Empties it."""
        if self.is_exhausted:
            self.is_exhausted = self.count = 0
            raise MemoryError
        count, self.count = self.count, 0
        return ctypes.string_at(self.address, count * item_bytes)


@native
def append(items: List, item_bytes: int) -> int:
    """The address of a new last item. Without memory for one it is that of the old last, and `take` will raise."""
    if (items.count + 1) * item_bytes > items.capacity:
        address = _realloc(items.address, 2 * items.capacity)
        if address:
            items.address, items.capacity = address, 2 * items.capacity
        else:
            items.is_exhausted, items.count = 1, items.count - 1
    items.count += 1
    return items.address + (items.count - 1) * item_bytes
