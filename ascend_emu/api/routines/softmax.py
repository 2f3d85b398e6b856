"""SoftMax and its kin, along the rows of a matrix. float16 is computed in float32."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascend_emu.api.elementwise import Add, Div, Duplicate, Exp, Ln, Max, Mul, Muls, Sub
from ascend_emu.api.routines.overloads import EVERY, Scratch, require_shape, require_types, routine
from ascend_emu.api.routines.rows import Plane, run
from ascend_emu.api.routines.tiles import Tile, in_tiles
from ascend_emu.api.routines.tilings import SoftMaxShapeInfo, softmax_shape
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.dtypes import F32, UNSIGNED_OF_BITS
from ascend_emu.isa.types import FLOAT

_LOG10_E = 0.4342944819032518


class SoftmaxMode(IntEnum):
    SOFTMAX_NORMAL = 0
    SOFTMAX_OUTPUT_WITHOUT_BRC = 1


@dataclass
class SoftmaxConfig:
    isCheckTiling: bool = True
    oriSrcM: int = 0
    oriSrcK: int = 0
    mode: SoftmaxMode = SoftmaxMode.SOFTMAX_NORMAL


def by_rows(
    name: str,
    body: Callable[[Tile, int], None],
    matrices: tuple[LocalTensor, ...],
    statistics: tuple[LocalTensor | None, ...],
    scratch: Scratch,
    tiling: Any,
    info: Any,
    isDataFormatNZ: bool,
) -> None:
    """Calls `body` with each tile, and the length of a row without its padding. The last matrix is the source."""
    dtype = require_types(name, FLOAT, *matrices)
    if given := [each for each in statistics if each is not None]:
        require_types(name, {dtype, F32}, *given)
    if isDataFormatNZ:
        raise Misuse("parameter", f"{name} is not emulated for the cube unit's NZ format", "lay the data out as ND")
    shape = softmax_shape(name, matrices[-1], tiling, info)
    require_shape(name, shape.srcM, shape.oriSrcK, shape.srcK, dtype)
    in_tiles(name, scratch, shape.srcM, shape.srcK, lambda tile: body(tile, shape.oriSrcK))


def exponentials(tile: Tile, x: Plane, top: Plane, dst: Plane) -> Plane:
    """exp(x - top), in dst if that is float32, else in the copy that x is."""
    e = dst if dst.dtype == F32 else x
    return tile(Exp, e, tile(Sub, e, x, top))


def _softmax(tile: Tile, width: int, dst: Plane, src: Plane, sums: Any, maxima: Any) -> Plane:
    x = tile.load(src)
    top = tile.reduce(Max, x, width)
    e = exponentials(tile, x, top, dst)
    total = tile.reduce(Add, e, width)
    if sums is not None:
        tile.convert(tile.blocks(sums), total)
        tile.convert(tile.blocks(maxima), top)
    return tile(Div, e, e, total)


def _without_statistics(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    tiling: object,
    softmaxShapeInfo: SoftMaxShapeInfo | None = None,
    *,
    isReuseSource: bool = False,
    isBasicBlock: bool = False,
    config: SoftmaxConfig | None = None,
) -> None:
    """The same, without the sums and the maxima."""
    _with_statistics(dstTensor, None, None, srcTensor, sharedTmpBuffer, tiling, softmaxShapeInfo, False)


def _with_statistics(
    dst: LocalTensor, sums: Any, maxima: Any, src: LocalTensor, scratch: Scratch, tiling: Any, info: Any, nz: bool
) -> None:
    def body(tile: Tile, width: int) -> None:
        y = tile.part(dst)
        tile.convert(y, _softmax(tile, width, y, tile.part(src), sums, maxima))

    by_rows("SoftMax", body, (dst, src), (sums, maxima), scratch, tiling, info, nz)


@routine(_without_statistics, arches=EVERY)
def SoftMax(
    dstTensor: LocalTensor,
    sumTensor: LocalTensor,
    maxTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    tiling: object,
    softmaxShapeInfo: SoftMaxShapeInfo | None = None,
    *,
    isReuseSource: bool = False,
    isBasicBlock: bool = False,
    isDataFormatNZ: bool = False,
    config: SoftmaxConfig | None = None,
) -> None:
    """dst = exp(src - max) / sum for each row. The row's sum and maximum each fill a 32-byte block."""
    tensors = dstTensor, sumTensor, maxTensor, srcTensor
    _with_statistics(*tensors, sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ)


@routine()
def LogSoftMax(
    dst: LocalTensor,
    sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    sharedTmpBuffer: Scratch,
    tiling: object,
    softmaxShapeInfo: SoftMaxShapeInfo | None = None,
    *,
    isReuseSource: bool = False,
    isDataFormatNZ: bool = False,
) -> None:
    """dst = the logarithm of SoftMax, to the base 10."""

    def body(tile: Tile, width: int) -> None:
        y = tile.part(dst)
        p = _softmax(tile, width, y, tile.part(src), sum, max)
        tile.convert(y, tile(Muls, p, tile(Ln, p, p), _LOG10_E))

    by_rows("LogSoftMax", body, (dst, src), (sum, max), sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ)


@routine(arches=EVERY)
def SimpleSoftMax(
    dstTensor: LocalTensor,
    inSumTensor: LocalTensor,
    inMaxTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    tiling: object,
    softmaxShapeInfo: SoftMaxShapeInfo | None = None,
    *,
    isReuseSource: bool = False,
    isBasicBlock: bool = False,
    isDataFormatNZ: bool = False,
    config: SoftmaxConfig | None = None,
) -> None:
    """dst = exp(src - max) / sum, given a block of each for every row."""

    def body(tile: Tile, width: int) -> None:
        y = tile.part(dstTensor)
        e = exponentials(tile, tile.load(tile.part(srcTensor)), tile.load(tile.blocks(inMaxTensor)), y)
        tile.convert(y, tile(Div, e, e, tile.load(tile.blocks(inSumTensor))))

    tensors = (dstTensor, srcTensor), (inSumTensor, inMaxTensor)
    by_rows("SimpleSoftMax", body, *tensors, sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ)


def _gradient(name: str, dst: LocalTensor, grad: LocalTensor, src: LocalTensor, front: bool, *how: Any) -> None:
    def body(tile: Tile, width: int) -> None:
        g, y, work = tile.load(tile.part(grad)), tile.load(tile.part(src)), tile.plane()
        dot = tile.reduce(Add, tile(Mul, work, g, y), width)
        if front:
            tile.convert(tile.blocks(dst), dot)
        else:
            tile.convert(tile.part(dst), tile(Mul, work, tile(Sub, work, g, dot), y))

    by_rows(name, body, (dst, grad, src), (), *how)


@routine(arches=EVERY)
def SoftmaxGrad(
    dstTensor: LocalTensor,
    gradTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    tiling: object,
    isFront: bool = False,
    softmaxShapeInfo: SoftMaxShapeInfo | None = None,
    *,
    isReuseSource: bool = False,
    isDataFormatNZ: bool = False,
) -> None:
    """dst = (grad - sum(grad * src)) * src for each row. With `isFront`, a block of that sum."""
    how = sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ
    _gradient("SoftmaxGrad", dstTensor, gradTensor, srcTensor, isFront, *how)


@routine(arches=EVERY)
def SoftmaxGradFront(
    dstTensor: LocalTensor,
    gradTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    tiling: object,
    softmaxShapeInfo: SoftMaxShapeInfo | None = None,
    *,
    isBasicBlock: bool = False,
    isDataFormatNZ: bool = False,
) -> None:
    """dst = a block of sum(grad * src) for each row."""
    how = sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ
    _gradient("SoftmaxGradFront", dstTensor, gradTensor, srcTensor, True, *how)


@routine(recall=False)
def AdjustSoftMaxRes(
    softMaxRes: LocalTensor,
    maxTensor: LocalTensor,
    bits: int,
    to: float,
    softmaxShapeInfo: SoftMaxShapeInfo,
    *,
    stepSizeMode: int = 0,
) -> bool:
    """Fills with `to` each row whose maximum has these bits, and says whether there was one.

    `maxTensor` has a block for each row, or with a `stepSizeMode` other than 0 an element.
    """
    dtype = require_types("AdjustSoftMaxRes", FLOAT, softMaxRes)
    shape = softmax_shape("AdjustSoftMaxRes", softMaxRes, (), softmaxShapeInfo)
    require_shape("AdjustSoftMaxRes", shape.srcM, shape.srcK, shape.srcK, dtype)
    size = require_types("AdjustSoftMaxRes", FLOAT, maxTensor).itemsize
    maxima, step = maxTensor.ReinterpretCast(UNSIGNED_OF_BITS[8 * size]), 1 if stepSizeMode else BLOCK // size
    found = [row for row in range(shape.srcM) if maxima.GetValue(row * step) == bits]
    for row in found:
        run(Duplicate, softMaxRes[row * shape.srcK], to, shape.srcK)
    return bool(found)
