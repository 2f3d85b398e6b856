"""Power: square-and-multiply for integers, and for floats exp(b ln x) in single or double-float precision."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from ascend_emu.api.forms import same_types
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.params import as_struct
from ascend_emu.api.reductions import ReduceMax
from ascend_emu.api.scalars import from_bits, to_bits
from ascend_emu.api.sync import SetFlag, WaitFlag
from ascend_emu.api.tensors import LocalTensor, Tensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import BF16, F16, F32, FLOATS, S8, S16, S32, U8, U16, U32, UNSIGNED_OF_BITS, names
from ascend_emu.isa.enums import HardEvent, RoundMode

_LN2, _LN2_LOW = 0.693147182, -1.90465421e-9
_SQRT_HALF_BITS = 0x3F3504F3
_LARGEST = float(np.finfo(np.float32).max)
_LN_LARGEST = 88.7228390


@Formula
def float_power(v: Values, base: Value, exponent: Value, *, double_float: bool) -> Value:
    x, b = v.Widen(base), v.Widen(exponent)
    b = v.Max(v.Min(b, _LARGEST), -_LARGEST)  # an infinite exponent acts as a huge even one, and (-1) ** inf is 1
    magnitude = abs(x)
    y = _double_float_power(v, magnitude, b) if double_float else v.Exp(v.Ln(magnitude) * b)

    half = b * 0.5
    is_odd = half - v.Truncate(half, RoundMode.CAST_FLOOR) == 0.5
    y = v.Select(is_odd & (v.Reinterpret(x, S32) < 0), y * -1, y)
    is_fractional = v.Truncate(b, RoundMode.CAST_FLOOR) < b
    y = v.Select(is_fractional & (x < 0) & (magnitude < math.inf), math.nan, y)
    return v.Select((b == 0) | (x == 1), 1, y)


def _double_float_power(v: Values, x: Value, b: Value) -> Value:
    high, low = _logarithm(v, x)
    high = v.Select(x < math.inf, v.Select(x > 0, high, -math.inf), x)
    t = high * b
    t_error = v.Fma(low, b, v.Fma(high, b, -t))
    y = v.Exp(t)
    return v.Select(abs(t) < _LN_LARGEST, v.Fma(t_error, y, y), y)


def _logarithm(v: Values, x: Value) -> tuple[Value, Value]:
    """ln x as the sum of two floats, for finite positive x. With x = m 2^n, it is n ln 2 + 2 atanh((m-1) / (m+1))."""
    is_subnormal = x < 2.0**-126
    bits = v.Reinterpret(v.Select(is_subnormal, x * 2.0**23, x), S32)
    scale = (bits - _SQRT_HALF_BITS) & 0xFF800000
    m = v.Reinterpret(bits - scale, F32)
    n = v.Fma(v.Cast(scale, F32), 2.0**-23, v.Select(is_subnormal, -23, 0))

    f, reciprocal = m - 1, 1 / (m + 1)
    q = f * reciprocal
    q_error = reciprocal * v.Fma(-f, q, q * -2 + f)
    square = q * q
    series = square * v.Fma(v.Fma(v.Fma(square, 0.129394531, 0.141957462), square, 0.200015724), square, 0.333333254)
    q, q_error = q + q, q_error + q_error

    head = n * _LN2 + q
    tail = v.Fma(q, series, q - v.Fma(n, -_LN2, head))
    tail = v.Fma(n, _LN2_LOW, v.Fma(q_error * 3, series, q_error)) + tail
    high = head + tail
    return high, (head - high) + tail


@Formula
def integer_power(v: Values, base: Value, exponent: Value, *, rounds: int) -> Value:
    """The power modulo 2^bits, for exponents below 2^rounds. A negative one gives 0, unless the base is 1 or -1."""
    x, b = v.Widen(base), v.Widen(exponent)
    top, step = 8 * b.dtype.itemsize - 1, x - 1

    def factor(bit: int) -> Value:
        """x where that bit of the exponent is set, else 1. The older chips would compare and select in floats."""
        alone = v.Reinterpret(b << top - bit, UNSIGNED_OF_BITS[top + 1]) >> top
        return v.Reinterpret(alone, x.dtype) * step + 1

    y = factor(rounds - 1)
    for bit in reversed(range(rounds - 1)):
        y = y * y * factor(bit)
    return y if base.dtype.kind == "u" else v.Select((b >= 0) | (x == 1) | (x == -1), y, 0)


class PowerAlgo(IntEnum):
    INTRINSIC = 0
    DOUBLE_FLOAT_TECH = 1


@dataclass
class PowerConfig:
    algo: PowerAlgo = PowerAlgo.INTRINSIC


def Power(
    dstTensor: LocalTensor,
    src0: Any,
    src1: Any,
    sharedTmpBuffer: LocalTensor | int | None = None,
    calCount: int | None = None,
    *,
    isReuseSource: bool = False,
    config: PowerConfig | None = None,
) -> None:
    """dst = src0 ** src1, either of which may be a number. Without a count, the first source tensor's size applies.

    On arch 3510, `PowerConfig(PowerAlgo.DOUBLE_FLOAT_TECH)` keeps float32 within 3 ulp, and takes bfloat16 too.
    """
    scratch, count = sharedTmpBuffer, calCount
    if not isinstance(scratch, LocalTensor | None):
        scratch, count = None, scratch
    dtype, has_registers = dstTensor.dtype, current().ops.mode.has_registers
    double_float = as_struct(PowerConfig, config or ()).algo == PowerAlgo.DOUBLE_FLOAT_TECH
    if double_float and not has_registers:
        raise Misuse("parameter", "only arch 3510 has Power's DOUBLE_FLOAT_TECH", "leave `config` out")
    accepted = (
        {F16, F32, BF16} if double_float else {F16, F32, S32, *((S8, U8, S16, U16, U32) if has_registers else ())}
    )
    tensors = [each for each in (src0, src1) if isinstance(each, Tensor)]
    if dtype not in accepted:
        raise Misuse("parameter", f"Power takes {names(accepted)} here, not {dtype.name}")
    if not tensors:
        raise Misuse("parameter", "Power takes a tensor as its base, its exponent or both")
    same_types("Power", dtype, *(each.dtype for each in tensors))
    count = tensors[0].GetSize() if count is None else count
    if count > (size := min(each.GetSize() for each in (dstTensor, *tensors))):
        raise Misuse("bounds", f"Power: calCount is {count}, but an operand holds {size} elements")
    if any(abs(int(each.GetPhyAddr()) - int(dstTensor.GetPhyAddr())) < count * dtype.itemsize for each in tensors):
        raise Misuse("overlap", "Power's destination overlaps a source", "give it a separate destination")
    base, exponent = (
        each if isinstance(each, Tensor) else from_bits(to_bits(each, dtype), dtype) for each in (src0, src1)
    )
    portable_power(dstTensor, base, exponent, count=count, scratch=scratch, double_float=double_float)


def portable_power(
    dst: LocalTensor,
    base: Any,
    exponent: Any,
    *,
    count: int,
    scratch: LocalTensor | None = None,
    double_float: bool = True,
) -> None:
    """Power's arithmetic for any of its dtypes and either algorithm, on every chip. `dst` must not overlap a source."""
    if dst.dtype in FLOATS:
        float_power(dst, base, exponent, count=count, scratch=scratch, double_float=double_float)
        return
    if not isinstance(exponent, LocalTensor):
        largest = exponent
    elif dst.dtype.itemsize == 1 or not count:
        largest = int(np.iinfo(dst.dtype).max)
    else:
        largest = _largest(exponent, count, dst, scratch)
    rounds = min(max(largest, 1).bit_length(), 8 * dst.dtype.itemsize)
    integer_power(dst, base, exponent, count=count, scratch=scratch, rounds=rounds)


@Formula
def _as_float(v: Values, x: Value) -> Value:
    """Rounding up can only cost a needless round of multiplications."""
    return v.Cast(x, F32 if x.dtype.itemsize == 4 else F16)


def _largest(values: LocalTensor, count: int, spare: LocalTensor, scratch: LocalTensor | None) -> int:
    """Brings a bound on the largest of some integers to the scalar unit, by way of a tensor as long."""
    if not current().ops.mode.has_registers:  # which reduces only floats
        spare = spare.ReinterpretCast(F32 if values.dtype.itemsize == 4 else F16)
        _as_float(spare, values, count=count, scratch=scratch)
        values = spare
    ReduceMax(spare, values, spare, count)
    pipe = current().pipe
    to_scalar, to_vector = (pipe.FetchEventID(event) if pipe else 0 for event in (HardEvent.V_S, HardEvent.S_V))
    SetFlag(HardEvent.V_S, to_scalar)
    WaitFlag(HardEvent.V_S, to_scalar)
    largest = int(spare.GetValue(0))
    SetFlag(HardEvent.S_V, to_vector)
    WaitFlag(HardEvent.S_V, to_vector)
    return largest
