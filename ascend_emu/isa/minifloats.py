"""Conversions between float32 and the float types of 8 and 4 bits."""

import ml_dtypes
import numpy as np

from ascend_emu.dtypes import E1M2, E2M1, E4M3, E5M2, F16, F32, HIF8, S32, U4, U8, U32, DType
from ascend_emu.isa.lanes import Lanes, where

_HIF8_NAN, _HIF8_INFINITY = 0x80, 0x6F


def _code(value: float | np.floating, dtype: DType) -> int:
    return int(np.array(value, dtype).view(U8))


def from_minifloat(x: Lanes) -> Lanes:
    """As float32, exactly."""
    return _from_hifloat8(x) if x.dtype == HIF8 else _from_float4(x) if x.dtype in (E2M1, E1M2) else _from_float8(x)


def _from_float8(x: Lanes) -> Lanes:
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
    is_nan = x.is_nan() | code.equals(0x7F) if dtype == E4M3 else x.is_nan()
    return where(is_nan, 0x7F, code | x.bits >> 24 & 0x80).resize(U8).view(dtype)


def _from_float4(x: Lanes) -> Lanes:
    bits = x.bits.resize(U32)
    code = (bits & 7).emit("sitofp", F32)
    size = code * 0.25 if x.dtype == E1M2 else where(code < 4, code * 0.5, where(code < 6, code - 2, code * 2 - 8))
    return (size.emit("bitcast", U32) | (bits & 8) << 28).view(F32)


def to_float4(x: Lanes, dtype: DType, to_whole: str) -> Lanes:
    """`to_whole` names the intrinsic that rounds. These types have no infinity or NaN, so they always saturate."""
    top = 1.75 if dtype == E1M2 else 6
    x = where(x.is_nan(), 0, where(x > top, top, where(x < -top, -top, x)))
    if dtype == E1M2:
        code = abs((x * 4).call(to_whole))
    else:  # its steps are 0.5 up to 2, then 1 up to 4, then 2
        steps = where(abs(x) < 2, x * 2, where(abs(x) < 4, x, x * 0.5))
        code = abs(steps.call(to_whole)) + where(abs(x) < 2, 0, where(abs(x) < 4, 2, x.like(4)))
    return (code.emit("fptosi", U32) | x.bits >> 28 & 8).resize(U4).view(dtype)


def _fraction_bits(exponent: Lanes) -> Lanes:
    """hifloat8 tapers: the further an exponent is from 0, the fewer bits it leaves for the fraction."""
    return where(abs(exponent) < 4, 3, where(abs(exponent) < 8, 2, (abs(exponent) < 16).resize(S32)))


def _from_hifloat8(x: Lanes) -> Lanes:
    bits = x.bits.resize(S32)
    code = bits & 0x7F
    kept = where(code < 0x40, 3, where(code < 0x60, 2, code.like(1)))
    distance = where(code < 0x20, code >> 4, (code & 15 | 16) >> kept)
    is_small = where(code < 0x20, code & 8, code & 16).differs(0)
    normal = (where(is_small, -distance, distance) + 127) << 23 | code << (code.like(23) - kept) & 0x7FFFFF
    size = where(code < 8, where(code.equals(0), 0, (code + 127 - 23) << 23), normal)
    size = where(code.equals(_HIF8_INFINITY), 0x7F800000, size)
    return where(bits.equals(_HIF8_NAN), np.nan, (size | (bits & 0x80) << 24).view(F32))


def to_hifloat8(x: Lanes, hybrid: bool, saturate: bool) -> Lanes:
    """Ties go away from zero. Outside 2 ** -3 to 2 ** 4, hybrid rounding compares the first bits that are dropped with
    the source's own last bits, which stand in for a random number."""
    bits = x.widen().emit("bitcast", S32)
    size = bits & 0x7FFFFFFF
    exponent, significand = (size >> 23) - 127, size & 0x7FFFFF | 1 << 23
    is_tiny = exponent < -22  # its leading one is dropped too
    dropped = where(is_tiny, 24, size.like(23) - _fraction_bits(exponent))
    up = significand >> dropped - 1 & 1
    if hybrid:
        width, threshold = (2, size >> 12 & 2 | 1) if x.dtype == F16 else (14, size & 0x3FFF)
        leading = significand >> dropped - width & (1 << width) - 1
        up = where(abs(exponent) < 4, up, (leading >= threshold).resize(S32))
    rounded = (size >> dropped) + up << dropped
    exponent = (rounded >> 23) - 127
    kept, distance, is_small = _fraction_bits(exponent), abs(exponent), (exponent < 0).resize(S32)
    near = where(exponent.equals(0), 8, is_small << 3 | 16)
    far = (size.like(4) - kept) << 5 | is_small << 4 | distance << kept & 15
    normal = where(distance < 2, near, far) | (rounded & 0x7FFFFF) >> (size.like(23) - kept)
    code = where(is_tiny, up & (size >= 127 - 23 << 23).resize(S32), where(exponent < -15, exponent + 23, normal))
    code = where((size >= 127 + 16 << 23) | (rounded >= 0x47400000), _HIF8_INFINITY - saturate, code)  # 1.5 * 2 ** 15
    signed = where(code.equals(0), 0, code | bits >> 24 & 0x80)
    return where(x.is_nan(), 0 if saturate else _HIF8_NAN, signed).resize(U8).view(HIF8)
