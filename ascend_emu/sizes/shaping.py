"""The scratch and the tilings of the routines that only move or choose elements."""

import math
from typing import Any

from ascend_emu.chips import Chip
from ascend_emu.dtypes import DType
from ascend_emu.isa.enums import TransposeType
from ascend_emu.isa.mode import REGISTER_ARCH
from ascend_emu.sizes.questions import (
    BLOCK,
    FRACTAL,
    REPEAT,
    MaxMin,
    Shape,
    elements,
    exactly,
    extents,
    fields,
    question,
    require,
    up,
)
from ascend_emu.sizes.structs import ConfusionTransposeTiling, PadTiling, UnPadTiling

NCDHW, NDC1HWC0, FRACTAL_Z_3D = 5, 6, 7  # of DataFormat
SWAPPING = (TransposeType.TRANSPOSE_NZ2ND_0213, TransposeType.TRANSPOSE_NZ2NZ_0213)
SPLITTING = (TransposeType.TRANSPOSE_NZ2NZ_012_WITH_N, TransposeType.TRANSPOSE_NZ2ND_012_WITH_N)
JOINING = (TransposeType.TRANSPOSE_NZ2ND_012_WITHOUT_N, TransposeType.TRANSPOSE_NZ2NZ_012_WITHOUT_N)
PERMUTING = (TransposeType.TRANSPOSE_ND2ND_021, TransposeType.TRANSPOSE_ND2ND_102, TransposeType.TRANSPOSE_ND2ND_210)


@question("GetArangeMaxMinTmpSize", "GetArithProgressionMaxMinTmpSize")
def _progression() -> MaxMin:
    return exactly(0)


@question(platform=True)
def GetBroadCastMaxMinTmpSize(
    srcShape: Shape, dstShape: Shape, typeSize: int, isReuseSource: bool, *, chip: Chip
) -> MaxMin:
    fits = len(srcShape) == len(dstShape) and all(s in (1, d) for s, d in zip(srcShape, dstShape, strict=True))
    require(fits, f"the shape {list(srcShape)} cannot become {list(dstShape)}")
    require(len(dstShape) <= 2 or chip.arch not in (2002, 2201), f"arch {chip.arch} broadcasts one or two axes")
    given, wanted, size = elements(srcShape), math.prod(dstShape), max(typeSize, 2)
    as_halves, block = 2 * (up(given, 16) + up(wanted, 16)) if typeSize == 1 else 0, BLOCK // size
    if given in (1, wanted):
        return exactly(as_halves and as_halves + BLOCK)
    if chip.arch not in (2002, 2201):
        return exactly(0)
    rows, width = dstShape
    if srcShape[1] > 1:
        require(not width % block, f"a row of {width} elements is no multiple of {block}")
        return exactly(as_halves + BLOCK)
    if chip.arch == 2002:
        require(not rows % block, f"a column of {rows} elements is no multiple of {block}")
        return MaxMin(*(as_halves + BLOCK + each for each in (wanted * size, -(-width // 8) * BLOCK)))
    padded = up(width * size, BLOCK) if width % block else 0
    return MaxMin(as_halves + up(rows, 8) * BLOCK + rows * padded, as_halves + block * (BLOCK + padded))


@question()
def GetPadMaxMinTmpSize(srcShape: Shape, typeSize: int) -> MaxMin:
    """Two planes with a block for each element."""
    return MaxMin(2 * BLOCK * up(elements(extents(srcShape, 2)), FRACTAL), 2 * BLOCK * FRACTAL)


@question(platform=True)
def GetUnPadMaxMinTmpSize(srcShape: Shape, typeSize: int, *, chip: Chip) -> MaxMin:
    return exactly(0) if chip.arch in (2201, REGISTER_ARCH) else GetPadMaxMinTmpSize(srcShape, typeSize)


def _pad_planes(stackBufferSize: int, typeSize: int) -> tuple[int, int, int, int]:
    fractals = stackBufferSize // (2 * FRACTAL * BLOCK)
    require(fractals, f"the scratch has {stackBufferSize} bytes, and must have {2 * FRACTAL * BLOCK}")
    return fractals, FRACTAL * fractals, FRACTAL * fractals * BLOCK // typeSize, FRACTAL * fractals


@question()
def PadTilingFunc(srcShape: Shape, oriSrcShape: Shape, stackBufferSize: int, typeSize: int) -> PadTiling:
    (rows, width), block = extents(srcShape, 2), BLOCK // typeSize
    last, (rounds, tail) = (width - block) % 2**32, divmod(rows, 255)
    aligned = last, width // block, 255, rounds, tail, 255 * width, (rounds * 255 * width + last) % 2**32
    shapes = rows, width, extents(oriSrcShape, 2)[1], *aligned
    if not stackBufferSize:
        return PadTiling(*shapes)
    planes = _pad_planes(stackBufferSize, typeSize)
    step = planes[-1]
    columns, spread = (*divmod(width, step), up(width % step, block)), (step, *divmod(rows * width, step))
    return PadTiling(*shapes, *planes, *columns, *spread, 254, *divmod(step // 8, 254), *divmod(spread[2] // 8, 254))


@question()
def UnPadTilingFunc(srcShape: Shape, stackBufferSize: int, typeSize: int) -> UnPadTiling:
    rows, width = extents(srcShape, 2)
    if not stackBufferSize:
        return UnPadTiling(rows, width)
    planes = _pad_planes(stackBufferSize, typeSize)
    return UnPadTiling(rows, width, *planes, -(-width // planes[-1]), (width - 1) % planes[-1] + 1)


@question("GetSelectMaxMinTmpSize", "GetSelectWithBytesMaskMaxMinTmpSize")
def selection(
    src0Shape: Shape, src1Shape: Shape, srcTypeSize: int, maskShape: Shape, maskTypeSize: int, isReuseMask: bool
) -> MaxMin:
    shape = src1Shape if math.prod(src0Shape) == 1 else src0Shape
    count, _ = elements(shape), elements(maskShape)
    packed = 0 if isReuseMask or maskShape[-1] in (1, shape[-1]) else up(count * maskTypeSize, BLOCK)
    return MaxMin(*(max(1024, 2 * up(each, 32) + 512) + packed for each in (count, min(count, 4096))))


def _publish_selection(bound: str) -> None:
    @question(f"GetSelect{bound}TmpSize", f"GetSelectWithBytesMask{bound}TmpSize")
    def _(
        src0Shape: Shape, src1Shape: Shape, srcTypeSize: int, maskShape: Shape, maskTypeSize: int, isReuseMask: bool
    ) -> int:
        return selection(src0Shape, src1Shape, srcTypeSize, maskShape, maskTypeSize, isReuseMask)[bound == "Min"]


_publish_selection("Max")
_publish_selection("Min")


@question()
def GetDropOutMinTmpSize(srcShape: Shape, typeSize: int, isReuseSource: bool) -> int:
    return 2 * REPEAT


@question()
def GetDropOutMaxTmpSize(srcShape: Shape, typeSize: int, isReuseSource: bool) -> int:
    return 2 * max(4 * math.prod(srcShape), REPEAT)


@question()
def GetDropOutMaxMinTmpSize(srcShape: Shape, typeSize: int, isReuseSource: bool) -> MaxMin:
    return MaxMin(GetDropOutMaxTmpSize(srcShape, typeSize, isReuseSource), 2 * REPEAT)


@question("GetTransposeMaxMinTmpSize", "GetConfusionTransposeMaxMinTmpSize")
def transposition(srcShape: Shape, typeSize: int, transposeTypeIn: int) -> MaxMin:
    fractal = FRACTAL * FRACTAL * typeSize
    if transposeTypeIn in SWAPPING:
        return MaxMin(-(-extents(srcShape, 3)[2] // FRACTAL) * fractal, fractal)
    return exactly(2 * fractal if transposeTypeIn in SPLITTING + JOINING else 0)


@question()
def GetConfusionTransposeOnlyTilingInfo(
    srcShape: Shape, stackBufferSize: int, typeSize: int
) -> ConfusionTransposeTiling:
    (rows, width), block = extents(srcShape, 2), BLOCK // typeSize
    return ConfusionTransposeTiling(block, rows, width, rows // FRACTAL, rows, width // block)


@question("GetTransposeTilingInfo", "GetConfusionTransposeTilingInfo")
def transposition_tiling(
    srcShape: Shape, stackBufferSize: int, typeSize: int, transposeTypeIn: int
) -> ConfusionTransposeTiling:
    if transposeTypeIn == TransposeType.TRANSPOSE_ND2ND_ONLY:
        return GetConfusionTransposeOnlyTilingInfo(srcShape, stackBufferSize, typeSize)
    if transposeTypeIn in PERMUTING:
        shape = (1, *srcShape) if len(srcShape) == 2 and transposeTypeIn == PERMUTING[0] else srcShape
        require(len(shape) == 3, f"the shape {list(srcShape)} does not have three axes")
        return ConfusionTransposeTiling(*shape)
    if transposeTypeIn not in SWAPPING + SPLITTING + JOINING:
        return ConfusionTransposeTiling()
    (b, n, rows, part), block, f = extents(srcShape, 4), BLOCK // typeSize, FRACTAL
    s, padded, h = up(rows, f), up(part, f), up(n * part, f)
    if transposeTypeIn in SWAPPING:
        at_once = stackBufferSize // typeSize // (f * f) * f
        require(at_once, f"the scratch has {stackBufferSize} bytes, and must have {f * f * typeSize}")
        rounds, tail = divmod(s, at_once)
        strides = s * padded, n * s * padded, n * padded, n * f, at_once * rounds * n * padded
        parts = padded // f, at_once * f, at_once, s * f, rounds, tail * f
        return ConfusionTransposeTiling(block, b, n, padded, s, *parts, *strides)
    rest: tuple[int, ...]
    counts, pieces, gap = (n * part, h // f, s // f), padded // f, padded - part
    if transposeTypeIn in JOINING:
        rest = *counts, pieces, h, s * f, h * f, block * h, n * padded * s, h * s, f // block
    elif transposeTypeIn == TransposeType.TRANSPOSE_NZ2NZ_012_WITH_N:
        rest = f // block, *counts, h, s, pieces, padded, gap, s * f, n * pieces, n * padded * s, h * s
    else:
        strides = s * padded, padded * f, padded * block, n * padded * s, h * s
        rest = *counts, pieces, padded, gap, s * f, n * pieces, *strides, f // block
    return ConfusionTransposeTiling(block, b, n, part, *rest)


def blocked_shape(plain: Shape, form: int) -> tuple[int, ...]:
    """The shape that [N, C, D, H, W] has in NDC1HWC0 or FRACTAL_Z_3D."""
    n, c, d, h, w = plain
    c1, n1 = -(-c // FRACTAL), -(-n // FRACTAL)
    return (n, d, c1, h, w, FRACTAL) if form == NDC1HWC0 else (d, c1, h, w, n1, FRACTAL, FRACTAL)


def trans_data_bytes(plain: Shape, source: int, target: int) -> int:
    n, c, d, h, w = plain
    channel, rows = 2 * d * up(h * w, FRACTAL), up(n, FRACTAL)
    sample = up(c, FRACTAL) * channel
    if NDC1HWC0 in (source, target):
        return sample + (channel if source == NCDHW else 512)
    if source == NCDHW:
        return rows * sample + max(c * channel, 2 * d * h * w * rows)
    return rows * sample * (2 if n % FRACTAL or c % FRACTAL else 1)


@question(platform=True, fallible=True, config="TransDataConfig")
def GetTransDataMaxMinTmpSize(srcShape: Shape, dstShape: Shape, dataType: DType, config: Any, *, chip: Chip) -> MaxMin:
    source, target = fields(config, srcFormat=0, dstFormat=0)
    require(dataType.itemsize == 2, f"the type has 16 bits, and {dataType.name} has not")
    require(chip.arch in (2201, REGISTER_ARCH), f"arch {chip.arch} has no TransData")
    require({source, target} in ({NCDHW, NDC1HWC0}, {NCDHW, FRACTAL_Z_3D}), "these formats cannot be converted")
    plain, blocked = (srcShape, dstShape) if source == NCDHW else (dstShape, srcShape)
    agree = len(plain) == 5 and blocked_shape(plain, max(source, target)) == tuple(blocked)
    require(agree, f"the shape {list(srcShape)} cannot become {list(dstShape)}")
    return exactly(trans_data_bytes(plain, source, target))
