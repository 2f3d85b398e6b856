"""Rounding, logarithms, remainders and the other plain elementwise routines."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.routines.overloads import EVERY, ONLY_3510, RECENT, Form, Scratch, named, require_types, routine
from ascend_emu.api.routines.pointwise import apply, as_element, binary, unary
from ascend_emu.api.routines.series import polynomial, with_sign
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import F16, F32, S64
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.types import BFLOAT, FLOAT

_QUOTIENT_BITS = 22  # that one step of an exact remainder takes off


class FmodAlgo(IntEnum):
    NORMAL = 0
    ITERATION_COMPENSATION = 1


@dataclass
class FmodConfig:
    algo: FmodAlgo = FmodAlgo.NORMAL
    iterationNum: int = 11


@Formula
def whole(v: Values, x: Value, *, mode: RoundMode, towards: str) -> Value:
    """dst = src rounded to a whole number, {towards}."""
    return v.Truncate(x, mode)


@Formula
def frac(v: Values, x: Value) -> Value:
    """dst = what src has after the point, with its sign."""
    x = v.Widen(x)
    return x - v.Truncate(x, RoundMode.CAST_TRUNC)


@Formula
def sign(v: Values, x: Value) -> Value:
    """dst = 1 where src is positive, -1 where it is negative, and 0 for zeros and NaN."""
    return v.Select(x > 0, 1, v.Select(x < 0, -1, v.Duplicate(0, x.dtype)))


@Formula
def log(v: Values, x: Value, *, base: Any) -> Value:
    """dst = the logarithm of src to the base {base}."""
    return v.Ln(x) if base == "e" else v.Ln(v.Widen(x)) * (1 / math.log(base))


@Formula
def exp(v: Values, x: Value, *, terms: int) -> Value:
    if not terms:
        return v.Exp(x)
    x = v.Widen(x)
    floor = v.Truncate(x, RoundMode.CAST_FLOOR)
    return v.Exp(floor) * polynomial(v, x - floor, [1 / math.factorial(n) for n in range(terms, -1, -1)])


@Formula
def fmod(v: Values, a: Value, b: Value, *, precise: bool = False) -> Value:
    """dst = src0 - trunc(src0 / src1) * src1. With arch 3510's ITERATION_COMPENSATION it is exact."""
    a, b = v.Widen(a), v.Widen(b)
    if not precise:
        rest = v.Fma(v.Truncate(a / b, RoundMode.CAST_TRUNC), -b, a)
        return v.Select((abs(b) == math.inf) & (abs(a) < math.inf), a, rest) if v.in_registers else rest
    rest = abs(a)
    for shift in range(12 * _QUOTIENT_BITS, -1, -_QUOTIENT_BITS):
        step = abs(b)
        for part in (shift // 3, shift // 3, shift - shift // 3 * 2):  # 2 ** shift itself may be no float32
            step = step * 2.0**part
        less = v.Fma(v.Truncate(v.Div(rest, step, exact=True), RoundMode.CAST_TRUNC), -step, rest)
        rest = v.Select(step <= rest, v.Select(less < 0, less + step, less), rest)
    return v.Select((abs(a) < math.inf) & (abs(b) > 0), with_sign(v, rest, a), math.nan)


@Formula
def hypot(v: Values, a: Value, b: Value) -> Value:
    """dst = sqrt(src0^2 + src1^2), without needless overflow."""
    a, b = abs(v.Widen(a)), abs(v.Widen(b))
    larger = v.Max(a, b)
    ratio = v.Div(v.Min(a, b), larger, exact=True)
    y = v.Select(larger == 0, 0, larger * v.Sqrt(v.Fma(ratio, ratio, 1)))
    return v.Select((a == math.inf) | (b == math.inf), math.inf, y)


@Formula
def fma(v: Values, a: Value, b: Value, c: Value) -> Value:
    return v.Fma(a, b, c)


@Formula
def axpy(v: Values, x: Value, y: Value, scalar: Value) -> Value:
    return v.Fma(v.Widen(x), v.Widen(scalar), v.Widen(y))


@Formula
def bound(v: Values, x: Value, limit: Value, *, above: bool) -> Value:
    return v.Min(x, limit) if above else v.Max(x, limit)


Floor = unary("Floor", whole, EVERY, mode=RoundMode.CAST_FLOOR, towards="downwards")
Ceil = unary("Ceil", whole, mode=RoundMode.CAST_CEIL, towards="upwards")
Trunc = unary("Trunc", whole, in_place=True, mode=RoundMode.CAST_TRUNC, towards="towards 0")
Round = unary("Round", whole, in_place=True, mode=RoundMode.CAST_RINT, towards="with ties to even")
Rint = unary("Rint", whole, ONLY_3510, mode=RoundMode.CAST_RINT, towards="with ties to even")
Frac, Sign = unary("Frac", frac), unary("Sign", sign, added={S64})
Log, Log2, Log10 = unary("Log", log, base="e"), unary("Log2", log, base=2), unary("Log10", log, base=10)
Fmod, Hypot = binary("Fmod", fmod), binary("Hypot", hypot, ONLY_3510, FLOAT | BFLOAT)


@routine(arches=RECENT)
def Exp(
    dstLocal: LocalTensor,
    srcLocal: LocalTensor,
    sharedTmpBuffer: Scratch,
    calCount: int,
    *,
    taylorExpandLevel: int,
    isReuseSource: bool = False,
) -> None:
    """dst = exp(floor(src)) times that many terms of the fraction's series; with 0 terms, the primitive."""
    require_types("Exp", FLOAT, dstLocal, srcLocal)
    if taylorExpandLevel not in range(256):
        raise Misuse("parameter", f"Exp: taylorExpandLevel is {taylorExpandLevel}, not 0 to 255")
    apply("Exp", exp, [dstLocal], [srcLocal], sharedTmpBuffer, calCount, terms=taylorExpandLevel)


@routine()
def Axpy(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    scalarValue: float,
    sharedTmpBuffer: Scratch,
    calCount: int,
    *,
    isReuseSource: bool = False,
) -> None:
    """dst += src * scalarValue, computed in float32."""
    mixed = (dstTensor.dtype, srcTensor.dtype) == (F32, F16)
    dtype = require_types("Axpy", FLOAT, srcTensor, srcTensor if mixed else dstTensor)
    sources = [srcTensor, dstTensor, as_element(scalarValue, dtype)]
    apply("Axpy", axpy, [dstTensor], sources, sharedTmpBuffer, calCount, in_place=True)


@routine(arches=ONLY_3510)
def Fma(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    src2: LocalTensor,
    sharedTmpBuffer: Scratch,
    count: int,
    *,
    config: Any = None,
) -> None:
    """dst = src0 * src1 + src2, rounded once."""
    require_types("Fma", FLOAT, dst, src0, src1, src2)
    apply("Fma", fma, [dst], [src0, src1, src2], sharedTmpBuffer, count)


def _clamp(name: str, above: bool) -> Form:
    def call(
        dstTensor: LocalTensor,
        srcTensor: LocalTensor,
        sharedTmpBuffer: Scratch,
        scalar: float,
        calCount: int,
        *,
        isReuseSource: bool = False,
    ) -> None:
        limit = as_element(scalar, require_types(name, FLOAT, dstTensor, srcTensor))
        apply(name, bound, [dstTensor], [srcTensor, limit], sharedTmpBuffer, calCount, above=above)

    return routine()(named(call, name, f"dst = src, but at {'most' if above else 'least'} `scalar`."))


ClampMax, ClampMin = _clamp("ClampMax", True), _clamp("ClampMin", False)
