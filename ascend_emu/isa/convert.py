"""Conversions between element types, in each rounding mode."""

import ml_dtypes
import numpy as np

from ascend_emu.dtypes import (
    E1M2,
    E2M1,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    FLOATS,
    HIF8,
    MINIFLOATS,
    PARTS,
    S4,
    S8,
    S16,
    S32,
    S64,
    DType,
)
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.features import Feature
from ascend_emu.isa.lanes import HALVES, Lanes, joined, parts, where
from ascend_emu.isa.minifloats import from_minifloat, to_float4, to_float8, to_hifloat8

_TO_WHOLE = {
    RoundMode.CAST_NONE: "rint",
    RoundMode.CAST_RINT: "rint",
    RoundMode.CAST_FLOOR: "floor",
    RoundMode.CAST_CEIL: "ceil",
    RoundMode.CAST_ROUND: "round",
    RoundMode.CAST_TRUNC: "trunc",
}


def convert(x: Lanes, dtype: DType, rounding: RoundMode, saturate: bool | None = None) -> Lanes:
    """`x` as `dtype`. The core's mode says whether to saturate, unless `saturate` does."""
    if saturate is None and not x.mode.overrides_cast_traits:
        saturate = True  # the trait of the vendor's casts over UB
    if x.dtype in PARTS:
        return joined([convert(part, PARTS[dtype], rounding, saturate) for part in parts(x)], dtype)
    if x.dtype in MINIFLOATS:
        return narrow_float(from_minifloat(x), dtype, RoundMode.CAST_NONE)
    if dtype in (E2M1, E1M2):
        return to_float4(x.widen(), dtype, _TO_WHOLE[rounding])
    if dtype in (E4M3, E5M2, HIF8):
        saturate = x.mode.saturates_floats if saturate is None else saturate
        hybrid = rounding == RoundMode.CAST_HYBRID
        return to_hifloat8(x, hybrid, saturate) if dtype == HIF8 else to_float8(x, dtype, saturate)
    if x.dtype == S4:
        x = x.resize(S8)
    if dtype == F64:
        return _long_to_double(x, rounding)
    if dtype not in FLOATS:
        saturate = x.mode.saturates_casts_to_integer if saturate is None else saturate
        saturate |= (x.dtype, dtype) == (F16, S16) and x.mode.has_registers  # which never wraps
        return _float_to_integer(x, dtype, rounding, saturate) if x.is_float else _resize_integer(x, dtype, saturate)
    if x.dtype == dtype:
        whole = round_to_whole(x, rounding)
        return whole if x.mode.has(Feature.IEEE_SPECIALS) else whole + 0.0  # which loses the sign of zero
    exact = x.widen() if x.is_float else _integer_to_float(x)
    if dtype in HALVES and x.dtype != F16 and (x.mode.saturates_floats if saturate is None else saturate):
        exact = exact.clamped(dtype)
    return narrow_float(exact, dtype, rounding)


def dequantize(x: Lanes, scale: Lanes, staged: bool = False) -> Lanes:
    """int32 times a float16, as float16. One instruction rounds once; the vendor's code goes by way of float32."""
    if x.mode.has_registers or (staged and x.mode.has(Feature.STAGED_DEQUANT)):
        return convert(x.emit("sitofp", F32) * scale.widen(), F16, RoundMode.CAST_RINT)
    return convert(x.emit("sitofp", F64) * as_double(scale), F16, RoundMode.CAST_RINT)


def round_to_whole(x: Lanes, rounding: RoundMode) -> Lanes:
    """It never saturates."""
    whole = x.widen().call(_TO_WHOLE[rounding])
    return whole.narrow(x.dtype) if x.dtype in HALVES else whole


def as_double(x: Lanes) -> Lanes:
    return x if x.dtype == F64 else _computed(x.widen().emit("fpext", F64))


def narrow_float(x: Lanes, dtype: DType, rounding: RoundMode) -> Lanes:
    """float32 or float64 as another float type, rounded once."""
    if dtype.itemsize >= x.dtype.itemsize:
        return x if dtype == x.dtype else as_double(x)
    if x.dtype == F64 and dtype in HALVES:
        x = narrow_float(x, F32, RoundMode.CAST_ODD)  # keeps the second rounding right
    nearest = _computed(x.emit("fptrunc", F32)) if dtype == F32 else x.narrow(dtype)
    if rounding in (RoundMode.CAST_NONE, RoundMode.CAST_RINT):
        return nearest

    def size(bits: Lanes) -> Lanes:
        value = bits.view(dtype)
        return abs(as_double(value) if x.dtype == F64 else value.widen())

    bits = nearest.bits
    inward = bits - (size(bits) > abs(x)).resize(bits.dtype)
    outward = inward + size(bits).differs(abs(x)).resize(bits.dtype)
    if rounding == RoundMode.CAST_ROUND:
        result = where((abs(x) - size(inward)).equals(size(outward) - abs(x)), outward, bits)
    elif rounding == RoundMode.CAST_ODD:
        result = inward | (outward - inward)
    elif rounding == RoundMode.CAST_TRUNC:
        result = inward
    else:
        result = where(x < 0 if rounding == RoundMode.CAST_FLOOR else x > 0, outward, inward)
    return result.view(dtype)


def _computed(x: Lanes) -> Lanes:
    return Lanes(x.unit, x.value, x.dtype, raw_nan=True)


def _integer_to_float(x: Lanes) -> Lanes:
    """Exact, or for 64 bits rounded to odd, so that narrowing it rounds as the integer would."""
    if x.dtype.itemsize <= 2:
        return x.resize(S32).emit("sitofp", F32)
    if x.dtype.itemsize == 8:
        sticky = (x & ~0x7FF) | where((x & 0x7FF).equals(0), 0, x.like(0x800))
        x = where((x + 2**53).bits > 2**54, sticky, x)
    return x.emit("sitofp" if x.is_signed else "uitofp", F64)


def _long_to_double(x: Lanes, rounding: RoundMode) -> Lanes:
    high, low = (x & ~0x7FF).emit("sitofp", F64), (x & 0x7FF).emit("sitofp", F64)  # both exact
    nearest = high + low
    error = low - (nearest - high)
    bits = nearest.view(S64)
    other = (bits + where((error > 0) ^ (x > 0), -1, bits.like(1))).view(F64)  # the neighbour on the far side of x
    better = {
        RoundMode.CAST_FLOOR: error < 0,
        RoundMode.CAST_CEIL: error > 0,
        RoundMode.CAST_TRUNC: abs(other) < abs(nearest),
        RoundMode.CAST_ROUND: (other - nearest).equals(error * 2) & (abs(other) > abs(nearest)),
    }.get(rounding)
    return nearest if better is None else where(better & error.differs(0), other, nearest)


def _float_to_integer(x: Lanes, dtype: DType, rounding: RoundMode, saturate: bool) -> Lanes:
    whole = (x.widen() + 0.0).call(_TO_WHOLE[rounding])  # without the sum, LLVM rounds float16 one lane at a time
    limits = ml_dtypes.iinfo(dtype)
    if saturate and dtype.itemsize <= 2:  # floats hold these limits exactly, and choosing among narrow lanes is slow
        above = where(whole >= limits.min, whole, where(whole < limits.min, limits.min, whole.like(0)))
        return where(above > limits.max, limits.max, above).emit("fptosi", S32).resize(dtype)
    low, high = (float(limits.min), float(limits.max + 1)) if saturate else (-(2.0**63), 2.0**63)
    inside = where((whole >= low) & (whole < high), whole, 0)
    fits_32_bits = x.dtype == F16 or (saturate and high <= 2**31)
    result = inside.emit("fptosi", S32 if fits_32_bits else S64).resize(dtype)
    if saturate:
        return where(whole >= high, limits.max, where(whole < low, limits.min, result))
    return where(whole.equals(np.inf), limits.max, where(whole.equals(-np.inf), limits.min, result))


def _resize_integer(x: Lanes, dtype: DType, saturate: bool) -> Lanes:
    source, target = ml_dtypes.iinfo(x.dtype), ml_dtypes.iinfo(dtype)
    if source.min < target.min and (saturate or dtype.itemsize > x.dtype.itemsize):
        x = where(x < target.min, target.min, x)
    if source.max > target.max and saturate:
        x = where(x > target.max, target.max, x)
    return x.resize(dtype)
