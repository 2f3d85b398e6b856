"""Lists of structures that compiled code can append to, so that no table's size limits what it finds."""

import ctypes
from ctypes import Structure

from numba import types

from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import struct

_FIRST_BYTES = 4096
# Python's raw allocator needs no GIL. `release` is `free` for Python to call.
_realloc = types.ExternalFunction("PyMem_RawRealloc", types.int64(types.int64, types.int64))
calloc = types.ExternalFunction("PyMem_RawCalloc", types.int64(types.int64, types.int64))
free = types.ExternalFunction("PyMem_RawFree", types.void(types.int64))
_malloc = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(("PyMem_RawMalloc", ctypes.pythonapi))
release = ctypes.PYFUNCTYPE(None, ctypes.c_int64)(("PyMem_RawFree", ctypes.pythonapi))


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
        release(self.address)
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


@native
def reserve(items: List, nbytes: int) -> bool:
    """Makes room for so many bytes, even in a list that is not open. False if there is no memory for them."""
    address = items.address if nbytes <= items.capacity else _realloc(items.address, nbytes)
    if address:
        items.address, items.capacity = address, max(items.capacity, nbytes)
    return address != 0
