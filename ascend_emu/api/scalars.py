"""Numbers as the bits of an element, and back."""

import struct
from typing import Any

import numpy as np

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import BOOL, E4M3, E5M2, FLOATS, DType

_REAL = FLOATS | {E4M3, E5M2}
_WORD = struct.Struct("<q")


def to_bits(value: Any, dtype: DType) -> int:
    """As a record's word. An integer that the type cannot hold is a fault."""
    if dtype in _REAL:
        with np.errstate(over="ignore"):
            return int.from_bytes(np.array(value, dtype).tobytes(), "little", signed=True)
    try:
        if value == int(value):
            return int.from_bytes(
                int(value).to_bytes(dtype.itemsize, "little", signed=dtype.kind == "i"), "little", signed=True
            )
    except (OverflowError, ValueError):
        pass
    raise Misuse("parameter", f"{dtype.name} cannot hold {value!r}", "convert the value as the kernel means to")


def from_bits(word: int, dtype: DType) -> Any:
    """Integers as Python's own; floats keep their type, so that arithmetic on them rounds as the device's does."""
    value = np.frombuffer(_WORD.pack(word), dtype, 1)[0]
    return value if dtype in _REAL else bool(value) if dtype == BOOL else int(value)
