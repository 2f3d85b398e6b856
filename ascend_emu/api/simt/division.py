"""Division by multiplying, after Granlund and Montgomery. The kernel prepares it, and its threads use it."""

import operator
from typing import Any

import numpy as np

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import U32, U64, as_dtype


def GetUintDivMagicAndShift(divisor: int, dtype: Any = np.uint32) -> tuple[Any, Any]:
    """The `magic` and `shift` with which `Simt.UintDiv` divides by `divisor`, for dividends whose top bit is clear."""
    dtype, divisor = as_dtype(dtype), operator.index(divisor)
    if dtype not in (U32, U64):
        raise Misuse("parameter", f"GetUintDivMagicAndShift takes uint32 or uint64, not {dtype.name}")
    if not 0 <= divisor < 1 << (bits := 8 * dtype.itemsize):
        raise Misuse("parameter", f"GetUintDivMagicAndShift: the divisor {divisor} does not fit {dtype.name}")
    shift = (divisor - 1).bit_length() if divisor else 0  # operators prepare axes that they will not use
    return dtype.type(((1 << shift) - divisor << bits) // divisor + 1 if divisor else 0), dtype.type(shift)
