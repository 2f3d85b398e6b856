"""The scratch of quantisation, and of its two inverses."""

import math

from ascend_emu.dtypes import F16, DType
from ascend_emu.sizes.questions import (
    BLOCK,
    LANES,
    REPEAT,
    Factor,
    MaxMin,
    Shape,
    elements,
    exactly,
    question,
    require,
    up,
)


@question("GetAscendQuantMaxMinTmpSize", "GetQuantizeMaxMinTmpSize")
def quantizing(srcShape: Shape, typeSize: int) -> MaxMin:
    return MaxMin(up(2 * max(elements(srcShape), REPEAT), BLOCK), 2 * REPEAT)


@question("GetAscendQuantTmpBufferFactorSize", "GetQuantizeTmpBufferFactorSize")
def _quantizing_factor() -> Factor:
    return Factor(2, 0)


@question("GetAscendDequantMaxMinTmpSize", "GetDequantizeMaxMinTmpSize")
def dequantizing(srcShape: Shape, typeSize: int) -> MaxMin:
    """Some rows in float32, beside a row of scales."""
    require(len(srcShape) in (1, 2), f"the shape {list(srcShape)} does not have one or two axes")
    return MaxMin(*(4 * (LANES + 8 + srcShape[-1] + each) for each in (math.prod(srcShape), srcShape[-1])))


@question("GetAscendDequantTmpBufferFactorSize", "GetDequantizeTmpBufferFactorSize")
def _dequantizing_factor(srcShape: Shape) -> Factor:
    if len(srcShape) == 2:
        return Factor(1, LANES + 8 + srcShape[1])
    return Factor(2, LANES + 8) if len(srcShape) == 1 else Factor(0, 0)


@question()
def GetAscendAntiQuantTmpBufferFactorSize(
    srcShape: Shape, scaleShape: Shape, isTranspose: bool, inputDataType: DType, outputDataType: DType
) -> Factor:
    scales = math.prod(scaleShape)
    if inputDataType.name.startswith("float4"):
        return Factor(0, 2 * up(scales, 32) if isTranspose else 0)
    if outputDataType == F16 or scales == 1:
        return Factor(int(outputDataType != F16), 0)
    elements(srcShape)
    return Factor(0, 4 * (80 * scales if isTranspose else 2 * scales + LANES * srcShape[0]))


@question("GetAscendAntiQuantMaxMinTmpSize")
def antiquantizing(
    srcShape: Shape, scaleShape: Shape, isTranspose: bool, inputDataType: DType, outputDataType: DType
) -> MaxMin:
    copies, extra = GetAscendAntiQuantTmpBufferFactorSize(
        srcShape, scaleShape, isTranspose, inputDataType, outputDataType
    )
    return MaxMin(4 * math.prod(srcShape), 4 * REPEAT) if copies else exactly(extra)


def _publish(bound: str) -> None:
    @question(f"GetAscendAntiQuant{bound}TmpSize")
    def _(srcShape: Shape, scaleShape: Shape, isTranspose: bool, inputDataType: DType, outputDataType: DType) -> int:
        return antiquantizing(srcShape, scaleShape, isTranspose, inputDataType, outputDataType)[bound == "Min"]


_publish("Max")
_publish("Min")


@question()
def GetAntiQuantizeMaxMinTmpSize(
    srcShape: Shape, scaleShape: Shape, isTranspose: bool, inputDataType: DType, outputDataType: DType
) -> MaxMin:
    return exactly(0)


@question()
def GetAntiQuantizeTmpBufferFactorSize(
    srcShape: Shape, scaleShape: Shape, inputDataType: DType, outputDataType: DType
) -> Factor:
    return Factor(0, 0)
