"""Instructions over UB that do two things to a lane, and the rarer forms of the plain ones."""

import operator
from collections.abc import Callable
from functools import partial

from ascend_emu.dtypes import F16, F32, S8, S16, S32, S64, U8, DType
from ascend_emu.isa import arithmetic as lane
from ascend_emu.isa import complexes, junk
from ascend_emu.isa.convert import convert, dequantize
from ascend_emu.isa.elementwise import AXPY, MUL_ADD_DST, binary, into_dst, with_scalar
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.features import Feature
from ascend_emu.isa.instruction import ARCHES, Instruction
from ascend_emu.isa.lanes import Lanes, where
from ascend_emu.isa.types import BASIC, BFLOAT, COMPLEX, FLOAT, INT16, INT32, INT64, INTEGER, NONE

_DEQUANTIZING = (2002, 2201, 3510)


def _then_relu(first: Callable[..., Lanes]) -> Callable[..., Lanes]:
    return lambda *sources: lane.relu(first(*sources))


def _then_cast(first: Callable[..., Lanes]) -> Callable[..., Lanes]:
    return lambda *sources, dtype: convert(first(*sources), dtype, RoundMode.CAST_RINT)


def _narrowed_relu(first: Callable[[Lanes, Lanes], Lanes]) -> Callable[..., Lanes]:
    """Where this is one instruction, an int16 sum does not wrap, and NaN gives 0."""

    def compute(a: Lanes, b: Lanes, dtype: DType) -> Lanes:
        if a.mode.has(Feature.REGISTERS):
            return convert(lane.relu(first(a, b)), dtype, RoundMode.CAST_RINT)
        total = first(a, b) if a.is_float else first(a.resize(S32), b.resize(S32))
        return convert(where(total > 0, total, 0), dtype, RoundMode.CAST_RINT)

    return compute


def _multiply_to_half(x: Lanes, scalar: Lanes, dtype: DType) -> Lanes:
    return convert(x * scalar, dtype, RoundMode.CAST_ROUND, x.mode.saturates_floats)


_clipped = partial(binary, cost="add", dtypes=FLOAT | {S16}, added=INT64, on_3002=FLOAT)

# fmt: off
SUBS = with_scalar("Subs", "dst = src - scalar", "add", NONE, BASIC | BFLOAT | INT64 | COMPLEX, lane=complexes.subtract)
DIVS = with_scalar("Divs", "dst = src / scalar", "div", NONE, FLOAT | INT64 | COMPLEX, lane=complexes.divide)
ANDS = with_scalar("Ands", "dst = src & scalar", "logic", NONE, INT16 | INT64, lane=operator.and_,
                   junk=junk.bit_for_bit)
ORS = with_scalar("Ors", "dst = src | scalar", "logic", NONE, INT16 | INT64, lane=operator.or_, junk=junk.bit_for_bit)
SHIFT_LEFT_BY = binary("ShiftLeft.Tensor", "dst = src0 << src1", "logic", NONE, INTEGER, INTEGER,
                       lane=lane.shift_left)
SHIFT_RIGHT_BY = binary("ShiftRight.Tensor", "dst = src0 >> src1", "logic", NONE, INTEGER, INTEGER,
                        lane=lane.shift_right)

LEAKY_RELU = with_scalar("LeakyRelu", "dst = src where it is positive, else src * scalar", "mul", FLOAT, NONE, FLOAT,
                         lane=lane.leaky_relu)
PRELU = binary("Prelu", "dst = src0 where it is positive, else src0 * src1", "mul", NONE, FLOAT, FLOAT,
               lane=lane.leaky_relu)
ABS_SUB = binary("AbsSub", "dst = |src0 - src1|", "add", NONE, FLOAT, FLOAT | {S64},
                 lane=lambda a, b: abs(lane.subtract(a, b)))
EXP_SUB = binary("ExpSub", "dst = e ** (src0 - src1), in float32", "exp", NONE, FLOAT, FLOAT,
                 lane=lambda a, b, dtype: lane.exp(a.widen() - b.widen()))
MULL = binary("Mull", "dst1 = the high 32 bits of src0 * src1, and dst0 = the low ones", "mul", NONE, INT32,
              lane=lane.multiply_high)

ADD_RELU = _clipped("AddRelu", "dst = max(src0 + src1, 0)", lane=_then_relu(lane.add), accumulates=True)
SUB_RELU = _clipped("SubRelu", "dst = max(src0 - src1, 0)", lane=_then_relu(lane.subtract), accumulates=True)
MUL_ADD_RELU = into_dst("MulAddRelu", "dst = max(dst * src0 + src1, 0)", "muladd", FLOAT, INT64,
                        lane=_then_relu(lane.multiply_add))
ADD_RELU_CAST = binary("AddReluCast", "dst = max(src0 + src1, 0) as a narrower type", "cast", FLOAT | {S16},
                       frozenset({S64}), lane=_narrowed_relu(lane.add), on_3002=FLOAT)
SUB_RELU_CAST = binary("SubReluCast", "dst = max(src0 - src1, 0) as a narrower type", "cast", FLOAT | {S16},
                       frozenset({S64}), lane=_narrowed_relu(lane.subtract), on_3002=FLOAT)
MUL_CAST = binary("MulCast", "dst = src0 * src1 as a narrower type", "cast", frozenset({F16}), frozenset({S64}),
                  lane=_then_cast(lane.multiply))
MULS_CAST = with_scalar("MulsCast", "dst = src * scalar as float16, ties away from zero", "cast", NONE,
                        frozenset({F32}), frozenset({F32}), lane=_multiply_to_half)
CAST_DEQUANT = with_scalar("CastDequant", "dst = src * the scale of SetDeqScale, as float16", "cast",
                           frozenset({S32}), arches=_DEQUANTIZING, lane=lambda x, scale, dtype: dequantize(x, scale))
QUANTIZE = Instruction("CastDequant.Bytes", "half of each block of dst = src * scale + offset, in 8 bits", "cast",
                       frozenset({S16}), arches=_DEQUANTIZING)
ADD_DEQ_RELU = binary("AddDeqRelu", "dst = max((src0 + src1) * the scale of SetDeqScale, 0), as float16", "cast",
                      frozenset({S32}), arches=_DEQUANTIZING, scalar=True,
                      lane=lambda a, b, scale, dtype: lane.relu(dequantize(a + b, scale, staged=True)))
# fmt: on

_FROM_64_BITS = {(S64, F32), (S64, S32)}
# The (source, result) types of those that convert. Their lane functions take the result's as `dtype`.
CONVERSIONS: dict[Instruction, set[tuple[DType, DType]]] = {
    EXP_SUB: {(F16, F32), (F32, F32)},
    ADD_RELU_CAST: {(F16, S8), (S16, S8), (F32, F16), *_FROM_64_BITS},
    SUB_RELU_CAST: {(F16, S8), (S16, S8), (F32, F16), *_FROM_64_BITS},
    MUL_CAST: {(F16, S8), (F16, U8), *_FROM_64_BITS},
    MULS_CAST: {(F32, F16)},
    CAST_DEQUANT: {(S32, F16)},
    ADD_DEQ_RELU: {(S32, F16)},
}
SCALED = (CAST_DEQUANT, ADD_DEQ_RELU)  # their scalar is the float16 of SetDeqScale
WIDENING = {AXPY: ARCHES, MUL_ADD_DST: (2002, 2201, 3510)}  # where they add products of float16 into float32
DEQUANTIZES_BY_NAME = (2201, 3510)  # 2002 takes int32 in Cast, but not in CastDequant
