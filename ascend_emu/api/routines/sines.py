"""Sin, Cos and Tan: the angle is reduced to a part of a turn, and then a series serves. float16 is widened."""

import math
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Any

from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.routines.footprints import Footprint
from ascend_emu.api.routines.memory import Scratch
from ascend_emu.api.routines.overloads import ONLY_3510, require_types, routine
from ascend_emu.api.routines.pointwise import apply, unary
from ascend_emu.api.routines.series import clip, floor, fused_horner, horner, saturated
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.dtypes import F16, F32, S32, U32, DType
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.types import FLOAT
from ascend_emu.sizes.questions import up

# Pi in parts whose multiples are exact, and half of it in two.
_PI = (3.140625, 0.0009670257568359375, 6.2771141529083251953125e-7, 1.21644916362129e-10)
_PI_REST_OF_COS, _PI_REST_OF_TAN = -1.0290623200529979e-13, -1.0291767438275201e-13
_HALF_PI, _HALF_PI_REST = 1.57079637050628662109375, -4.371139000189375e-8
# In powers of the angle's square.
_SINE = (2.604926501e-6, -1.980894471e-4, 8.333049340e-3, -0.1666665792, 1)
_TANGENT, _TANGENT_POLE = (0.06985208315519988, -6.87115736516342, 61.203625728110894), -24.804892886112677
_OCTANT_SINE = (2.86567956e-6, -1.98559923e-4, 8.33338592e-3, -1.66666672e-1)
_OCTANT_COSINE = (2.44677067e-5, -1.38877297e-3, 4.16666567e-2, -0.5, 1)
_TURNS = (0, 0x28BE60DB, 0x9391054A, 0x7F09D5F4, 0x7D4D3770, 0x36D8A566, 0x4F10E410, 0)  # the digits of 1 / (2 pi)
_ROUNDER = 1.5 * 2**23  # adding it leaves a whole number in the low bits


class SinAlgo(IntEnum):
    POLYNOMIAL_APPROXIMATION = 0
    RADIAN_REDUCTION = 1


@dataclass
class SinConfig:
    algo: SinAlgo = SinAlgo.POLYNOMIAL_APPROXIMATION


CosAlgo, CosConfig = SinAlgo, SinConfig


def _signed_series(v: Values, rest: Value, halves: Value) -> Value:
    """sin(rest), negated for an odd number of half turns."""
    square = rest * rest
    sign = floor(v, halves * 0.5) * 4 + halves * -2 + 1
    return horner(square, _SINE) * rest * sign


def sine(v: Values, x: Value) -> Value:
    halves = v.Truncate(x * (1 / math.pi), RoundMode.CAST_RINT if v.in_registers else RoundMode.CAST_ROUND)
    for part in _PI:
        x = x - halves * part
    return _signed_series(v, x, halves)


def cosine(v: Values, x: Value) -> Value:
    halves = v.Truncate(x * (1 / math.pi) + 0.5, RoundMode.CAST_RINT)
    x = x - halves * _PI[0] - halves * _PI[1] + _HALF_PI
    for part in (*_PI[2:], _PI_REST_OF_COS):
        x = x - halves * part
    return clip(v, _signed_series(v, x + _HALF_PI_REST, halves), 1)


def tangent(v: Values, x: Value) -> Value:
    """A ratio whose denominator has the distances to both poles as factors."""
    x = x if v.in_registers else x + 0
    halves = v.Truncate(x * (1 / math.pi), RoundMode.CAST_RINT)
    x = x - halves * _PI[0] - halves * _PI[1]
    above, below = x + _HALF_PI, x - _HALF_PI
    for part in (*_PI[2:], _PI_REST_OF_TAN):
        x, above, below = (each - halves * part for each in (x, above, below))
        if part == _PI[2]:
            above, below = above + _HALF_PI_REST, below - _HALF_PI_REST
    square = x * x
    return horner(square, _TANGENT) * x / ((square + _TANGENT_POLE) * above * below)


def _near_quadrant(v: Values, x: Value) -> tuple[Value, Value]:
    """The angle past a whole number of quarter turns, and that number; for what float16 can hold."""
    shifted = v.Fma(x, 0.636619747, _ROUNDER)
    for part in (-1.57079601, -3.13916473e-7, -5.39030253e-15):
        x = v.Fma(shifted - _ROUNDER, part, x)
    return x, v.Reinterpret(shifted, S32)


def _high_word(a: Value, b: Value) -> Value:
    """Of a product. Mull has it in one step, but would keep the loop from being compiled."""
    (a_high, a_low), (b_high, b_low) = ((each >> 16, each & 0xFFFF) for each in (a, b))
    middle = a_high * b_low + (a_low * b_low >> 16)
    return a_high * b_high + (middle >> 16) + (a_low * b_high + (middle & 0xFFFF) >> 16)


def _turn_fraction(v: Values, x: Value) -> tuple[Value, Value]:
    """The 64 bits after the point of |x| / (2 pi), as two words: the method of Payne and Hanek."""
    bits = v.Reinterpret(x, U32)
    significand, exponent = bits << 8 | 0x80000000, v.Reinterpret(bits >> 23 & 0xFF, S32) - 126
    word, shift = exponent >> 5, exponent & 31
    digits = [v.Duplicate(each, U32) for each in _TURNS[:4]]
    for start in range(1, 5):
        digits = [v.Select(word == start, new, old) for new, old in zip(_TURNS[start:], digits, strict=False)]
    high, middle, low = (
        v.Select(shift > 0, first << shift | second >> 32 - shift, first) for first, second in pairwise(digits)
    )
    partial = significand * middle
    second = partial + _high_word(significand, low)
    first = _high_word(significand, middle) + significand * high
    return v.Select(second < partial, first + 1, first), second


def _far_quadrant(v: Values, x: Value) -> tuple[Value, Value]:
    """The same for any float32."""
    first, second = _turn_fraction(v, x)
    away, unit = RoundMode.CAST_ROUND, math.pi / 2**63
    past = v.Reinterpret(first << 2, S32) >> 2  # the nearest quadrant may lie ahead
    quadrant = v.Reinterpret(first + 2**29 >> 30, S32)
    high = v.Cast(past, F32, away)
    low = (
        v.Cast(past - v.Cast(high, S32, away), F32, away) * 2.0**32
        + v.Cast(v.Reinterpret(second >> 1, S32), F32, away) * 2
    )
    rest, is_far = v.Fma(high * 2.0**32, unit, low * unit), abs(x) > math.pi / 4
    rest, quadrant = (v.Select(x < 0, -each, each) for each in (rest, quadrant))
    return v.Select(is_far, rest, x), v.Select(is_far, quadrant, 0)


@Formula
def sine_and_cosine(v: Values, x: Value) -> tuple[Value, Value]:
    return _reduced(v, x)


def _reduced(v: Values, x: Value) -> tuple[Value, Value]:
    wide = v.Widen(x)
    rest, quadrant = (_near_quadrant if x.dtype == F16 else _far_quadrant)(v, v.Fma(wide, 0, wide))  # inf gives NaN
    square = rest * rest
    near = v.Fma(fused_horner(v, square, _OCTANT_SINE), v.Fma(rest, square, 0), rest)
    s, c = (v.Select(quadrant & 2 > 0, 0 - each, each) for each in (near, fused_horner(v, square, _OCTANT_COSINE)))
    return v.Select(quadrant & 1 > 0, c, s), v.Select(quadrant & 1 > 0, 0 - s, c)


@Formula
def sin(v: Values, x: Value) -> Value:
    """dst = sin(src), for |src| up to 65504; or for any, with arch 3510's RADIAN_REDUCTION."""
    return sine(v, v.Widen(x))


@Formula
def cos(v: Values, x: Value) -> Value:
    """dst = cos(src), for |src| up to 65504; or for any, with arch 3510's RADIAN_REDUCTION."""
    return cosine(v, v.Widen(x))


@Formula
def tan(v: Values, x: Value) -> Value:
    """dst = tan(src), for |src| up to 65504."""
    return saturated(v, tangent(v, v.Widen(x)), x.dtype)


@Formula
def reduced_sin(v: Values, x: Value) -> Value:
    return _reduced(v, x)[0]


@Formula
def reduced_cos(v: Values, x: Value) -> Value:
    return _reduced(v, x)[1]


def _reduction_bytes(dtype: DType, count: int) -> int:
    """A plane of angles and one of quadrants; for float32, after the digits."""
    return (BLOCK if dtype == F32 else 0) + 4 * (up(count, 32) + count)


def _in_rounds(dtype: DType, count: int, available: int, is_reducing: bool) -> int:
    return _reduction_bytes(dtype, min(count, up(available // 8 or 1, BLOCK) // dtype.itemsize)) if is_reducing else 0


Sin = unary("Sin", sin, second=(reduced_sin, FLOAT), in_registers=_in_rounds)
Cos = unary("Cos", cos, second=(reduced_cos, FLOAT), in_registers=_in_rounds)
Tan = unary("Tan", tan)


@routine(arches=ONLY_3510, plain=True)
def SinCos(
    dst0: LocalTensor, dst1: LocalTensor, src: LocalTensor, sharedTmpBuffer: Scratch, count: int, *, config: Any = None
) -> None:
    """dst0 = sin(src) and dst1 = cos(src), for any src."""
    habits = Footprint(fixed=_reduction_bytes(require_types("SinCos", FLOAT, dst0, dst1, src), count))
    apply("SinCos", sine_and_cosine, [dst0, dst1], [src], sharedTmpBuffer, count, habits)
