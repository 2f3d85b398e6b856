"""Elements of 4 bits. NumPy gives each a byte, and the device keeps two in one, the first in the low half."""

from typing import Any

import numpy as np

from ascend_emu.dtypes import PACKED, U8, DType

Array = np.ndarray[Any, Any]


def packed(values: Array) -> Array:
    """The bytes of an array of 4-bit elements, in flat order."""
    halves = np.append(values.reshape(-1).view(U8) & 15, np.zeros(values.size % 2, U8))
    return np.asarray(halves[::2] | halves[1::2] << 4)


def elements_of(memory: Array, dtype: DType) -> Array:
    """What these bytes of the device hold, of any type."""
    return (np.stack([memory & 15, memory >> 4], -1).reshape(-1) if dtype in PACKED else memory).view(dtype)
