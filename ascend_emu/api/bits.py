"""Arithmetic of the scalar unit that Python has no operator for."""

import math
import operator
from typing import Any

import numpy as np

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import BF16, F16, F32, S32, as_dtype
from ascend_emu.isa.enums import RoundMode

_WORD = (1 << 64) - 1
_TO_INTEGER = {
    RoundMode.CAST_NONE: round,
    RoundMode.CAST_RINT: round,
    RoundMode.CAST_FLOOR: math.floor,
    RoundMode.CAST_CEIL: math.ceil,
    RoundMode.CAST_ROUND: lambda x: math.trunc(x + math.copysign(0.5, x)),
}


def _with_bit(valueIn: int, countValue: int) -> int:
    """A 64-bit word with a 1 wherever the value has the bit `countValue`."""
    if countValue not in (0, 1):
        raise Misuse("parameter", f"countValue is 0 or 1, not {countValue!r}")
    return (operator.index(valueIn) if countValue else ~operator.index(valueIn)) & _WORD


def GetBitCount(valueIn: int, countValue: int = 1) -> int:
    """How many of the 64 bits are `countValue`."""
    return _with_bit(valueIn, countValue).bit_count()


def GetSFFValue(valueIn: int, countValue: int = 1) -> int:
    """The position of the lowest bit that is `countValue`, or -1."""
    bits = _with_bit(valueIn, countValue)
    return (bits & -bits).bit_length() - 1


def CountLeadingZero(valueIn: int) -> int:
    """The zeros above the highest set bit of 64."""
    return 64 - _with_bit(valueIn, 1).bit_length()


def CountBitsCntSameAsSignBit(valueIn: int) -> int:
    """How many bits below the sign bit equal it without a break; -1 if all do."""
    others = _with_bit(valueIn, 1 - (_with_bit(valueIn, 1) >> 63))
    return 63 - others.bit_length() if others else -1


def CeilDivision(num1: int, num2: int) -> int:
    """The quotient rounded up; 0 if the divisor is."""
    return -(-num1 // num2) if num2 else 0


def ToFloat(value: Any) -> np.float32:
    """A scalar as float32."""
    with np.errstate(over="ignore"):
        return np.float32(value)


def ToBfloat16(value: Any) -> Any:
    """A float32 scalar as bfloat16, to nearest with ties to even."""
    return BF16.type(ToFloat(value))


def ScalarCast(valueIn: Any, dtype: Any, roundMode: RoundMode = RoundMode.CAST_RINT) -> Any:
    """A float32 scalar as int32, saturating, or with CAST_ODD as float16."""
    value, dtype = float(ToFloat(valueIn)), as_dtype(dtype)
    if dtype == S32 and roundMode in _TO_INTEGER:
        return 0 if math.isnan(value) else _TO_INTEGER[roundMode](min(max(value, -(2.0**31)), 2.0**31 - 1))  # type: ignore[operator]
    if (dtype, roundMode) != (F16, RoundMode.CAST_ODD):
        message = f"ScalarCast has no {RoundMode(roundMode).name} from {F32.name} to {dtype.name}"
        raise Misuse("parameter", message, "float16 takes CAST_ODD, and int32 CAST_RINT, FLOOR, CEIL or ROUND")
    with np.errstate(over="ignore"):
        nearest = np.float16(value)
    if float(nearest) == value or math.isnan(value):
        return nearest
    return np.uint16(int(nearest.view(np.uint16)) - (abs(float(nearest)) > abs(value)) | 1).view(F16)


ScalarGetCountOfValue, ScalarGetSFFValue, ScalarCountLeadingZero = GetBitCount, GetSFFValue, CountLeadingZero
