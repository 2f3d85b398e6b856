"""The scratch of the reductions and of CumSum."""

from ascend_emu.chips import Chip
from ascend_emu.dtypes import BF16, F16, F32, S8, S16, S32, S64, U8, U16, U32, U64, DType, names
from ascend_emu.isa.mode import REGISTER_ARCH
from ascend_emu.sizes.questions import (
    BLOCK,
    LANES,
    REPEAT,
    Factor,
    MaxMin,
    Shape,
    elements,
    exactly,
    floor_power,
    question,
    require,
    up,
)

AR, RA = 0, 1
_ORDERED = {F16, BF16, F32, S8, U8, S16, U16, S32, U32, S64, U64}
_TYPES = {"Sum": {F32}, "Mean": {F32}, "Prod": {F32}, "Max": {F16, F32}, "Min": {F16, F32}}
_TYPES |= {"Any": {F32, U8}, "All": {F32, U8}}
_TYPES_OF_3510 = _TYPES | {"Sum": {F32, S32, U32, S64, U64}, "Max": _ORDERED, "Min": _ORDERED}


def reduced_types(kind: str, arch: int) -> set[DType]:
    return (_TYPES_OF_3510 if arch == REGISTER_ARCH else _TYPES)[kind]


def reduction_bytes(kind: str, rows: int, width: int, dtype: DType, pattern: int, isReuseSource: bool) -> int:
    """What the host asks for. It counts all types but float16, float32 and int32 as bytes, and sums as float32."""
    size = 4 if kind in ("Sum", "Mean") else dtype.itemsize if dtype in (F16, F32, S32) else 1
    if pattern == RA:
        return 0 if isReuseSource else floor_power(rows - 1) * up(width * size, BLOCK)
    if kind in ("Any", "All") and dtype == U8:
        return 2 * up(width, BLOCK) + rows * BLOCK
    folded = floor_power(width) // 2 if floor_power(width) == width and rows > 1 else floor_power(width)
    if kind == "Prod":
        return REPEAT + (0 if isReuseSource else 4 * max(folded, 8) + rows * BLOCK)
    if isReuseSource or width * size <= (REPEAT if kind in ("Sum", "Mean") else BLOCK):
        return 0
    return rows * (4 * folded if kind in ("Sum", "Mean") else BLOCK if width * size < REPEAT else REPEAT)


def _publish(kind: str) -> None:
    @question(f"GetReduce{kind}MaxMinTmpSize", pattern="ReducePattern")
    def _(
        srcShape: Shape, dataType: DType, pattern: int, isSrcInnerPad: bool, isReuseSource: bool, *, chip: Chip
    ) -> MaxMin:
        accepted = reduced_types(kind, chip.arch)
        require(dataType in accepted, f"the type is one of {names(accepted)} on arch {chip.arch}, not {dataType.name}")
        require(len(srcShape) >= 2, f"the shape {list(srcShape)} has fewer than 2 axes")
        return exactly(reduction_bytes(kind, srcShape[0], srcShape[1], dataType, min(pattern, RA), isReuseSource))


for _kind in _TYPES:
    _publish(_kind)


@question()
def GetSumMaxMinTmpSize(n: int, typeSize: int, isReuseSource: bool) -> MaxMin:
    return exactly(up(-(-elements([n]) * typeSize // REPEAT) * typeSize, BLOCK))


@question()
def GetMeanMaxMinTmpSize(n: int, srcTypeSize: int, accTypeSize: int, isReuseSource: bool) -> MaxMin:
    """The partial sums are counted as bytes, which is too few once a row has more than 8 repeats."""
    if (srcTypeSize, accTypeSize) == (2, 4):
        return exactly(up(-(-n // LANES), BLOCK) + 4 * up(n, 16))
    return exactly(up(-(-n * srcTypeSize // REPEAT), BLOCK))


@question()
def GetMeanTmpBufferFactorSize(typeSize: int) -> Factor:
    return Factor(1, 0)


@question()
def GetReduceXorSumMaxMinTmpSize(srcShape: Shape, typeSize: int, isReuseSource: bool) -> MaxMin:
    require(typeSize == 2, "the type is int16, of 2 bytes")
    return exactly((2 if isReuseSource else 3) * max(2 * elements(srcShape), REPEAT))


@question()
def GetCumSumMaxMinTmpSize(srcShape: Shape, typeSize: int, isLastAxis: bool, isReuseSource: bool) -> MaxMin:
    require(len(srcShape) == 2 and typeSize in (2, 4), "the source is a matrix of float16 or float32")
    rows, width = srcShape
    require(width and not width * typeSize % BLOCK, f"a row of {width * typeSize} bytes is no multiple of {BLOCK}")
    if not isLastAxis:
        return exactly(4 * rows * width if typeSize == 2 else 0)
    a_row = width * (6 if typeSize == 2 else 8)
    return MaxMin(up(rows, 16) * a_row, 16 * a_row)
