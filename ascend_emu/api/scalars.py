"""Numbers as the bits of an element, and back."""

import struct
from typing import Any

import numpy as np

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import BOOL, ENCODED, FLOATS, S4, DType, encode

_INEXACT = FLOATS | ENCODED
_WORD = struct.Struct("<q")


def to_bits(value: Any, dtype: DType) -> int:
    """As a record's word. An integer that the type cannot hold is a fault."""
    if type(value) is int and dtype.kind in "iu" and 0 <= value < 1 << 8 * dtype.itemsize - 1:
        return value
    if dtype in _INEXACT or (dtype == S4 and (isinstance(value, bytes) or value in range(-8, 8))):
        return encode(value, dtype)
    try:
        if value == int(value) and dtype != S4:
            return int.from_bytes(
                int(value).to_bytes(dtype.itemsize, "little", signed=dtype.kind == "i"), "little", signed=True
            )
    except (OverflowError, ValueError):
        pass
    raise Misuse("parameter", f"{dtype.name} cannot hold {value!r}", "convert the value as the kernel means to")


def from_bits(word: int, dtype: DType) -> Any:
    """Integers as Python's own; floats keep their type, so that arithmetic on them rounds as the device's does."""
    if dtype.kind in "iu" and 0 <= word < 1 << 8 * dtype.itemsize - 1:
        return word
    value = np.frombuffer(_WORD.pack(word), dtype, 1)[0]
    return value if dtype in _INEXACT else bool(value) if dtype == BOOL else int(value)
