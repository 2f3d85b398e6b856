"""Conversions between float32 and the two 8-bit float types."""

import ml_dtypes
import numpy as np

from ascend_emu.dtypes import E5M2, F32, U8, U32, DType
from ascend_emu.isa.lanes import Lanes, where


def _code(value: float | np.floating, dtype: DType) -> int:
    return int(np.array(value, dtype).view(U8))


def from_float8(x: Lanes) -> Lanes:
    info, bits = ml_dtypes.finfo(x.dtype), x.bits.resize(U32)
    size = bits & 0x7F
    finite = (size << 23 - info.nmant).view(F32) * 2.0 ** (126 + info.minexp)
    beyond = where(size.equals(_code(np.inf, E5M2)), np.inf, finite.like(np.nan))
    value = where(size > _code(info.max, x.dtype), beyond, finite)
    return where(value.is_nan(), np.nan, (value.bits | (bits & 0x80) << 24).view(F32))


def to_float8(x: Lanes, dtype: DType, saturate: bool) -> Lanes:
    """To nearest with ties to even. What overflows becomes infinite, or NaN in the type that has no infinity."""
    info = ml_dtypes.finfo(dtype)
    if saturate:
        x = where(x.is_nan(), np.nan if x.mode.keeps_float8_nan else 0, x.clamped(dtype))
    dropped, size = 23 - info.nmant, x.bits & 0x7FFFFFFF
    normal = (size - (126 + info.minexp << 23) + ((1 << dropped - 1) - 1) + (size >> dropped & 1)) >> dropped
    rounder = 2.0 ** (info.minexp + dropped)  # adding it rounds at the last place of a subnormal
    subnormal = (size.view(F32) + rounder).bits - int(np.float32(rounder).view(U32))
    code = where(size.view(F32) < float(info.tiny), subnormal, normal.call("umin", _code(info.max, dtype) + 1))
    return where(x.is_nan(), 0x7F, code | x.bits >> 24 & 0x80).resize(U8).view(dtype)
