"""SoftMax and its kin, along the rows of a matrix. float16 is computed in float32."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from ascend_emu.api.elementwise import Add, Div, Duplicate, Exp, Ln, Max, Mul, Muls, Sub
from ascend_emu.api.params import as_struct
from ascend_emu.api.routines import softmax_registers as registers
from ascend_emu.api.routines.lanes import pointers
from ascend_emu.api.routines.memory import Part, Scratch, claim, overwrite, require_apart, require_counts
from ascend_emu.api.routines.orders import Order, by_blocks, head_first, in_turn
from ascend_emu.api.routines.overloads import EVERY, has_registers, in_blocks, require_shape, require_types, routine
from ascend_emu.api.routines.rows import Plane, Primitive, run
from ascend_emu.api.routines.tiles import Need, Tile, in_tiles
from ascend_emu.api.routines.tilings import SoftMaxShapeInfo, softmax_shape, split_of
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import F32, UNSIGNED_OF_BITS
from ascend_emu.isa.types import FLOAT
from ascend_emu.sizes.questions import LANES, up
from ascend_emu.sizes.softmax import BASIC_ROWS, gradient_row

_BASIC_WIDTH = 2048


class SoftmaxMode(IntEnum):
    SOFTMAX_NORMAL = 0
    SOFTMAX_OUTPUT_WITHOUT_BRC = 1


@dataclass
class SoftmaxConfig:
    isCheckTiling: bool = True
    oriSrcM: int = 0
    oriSrcK: int = 0
    mode: SoftmaxMode = SoftmaxMode.SOFTMAX_NORMAL


class Rows(NamedTuple):
    """A checked call: `count` rows of `width` elements, stored `pitch` apart."""

    name: str
    count: int  # type: ignore[assignment]
    width: int
    pitch: int
    split: int
    order: Order
    scratch: Scratch

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.count, self.width, self.pitch

    def in_tiles(self, body: Callable[[Tile], None], floats: int) -> None:
        """The vendor's steps need so many float32 of scratch for each row."""
        in_tiles(self.name, self.scratch, self.count, self.pitch, body, Need.of_rows(floats, self.count, self.split))

    def spend(self, floats: int, *operands: LocalTensor) -> None:
        parts = (Part("an operand", each, self.count * self.pitch) for each in operands)
        overwrite(claim(self.name, self.scratch, 4 * floats, *parts), 4 * floats)


def checked(
    name: str,
    matrices: tuple[LocalTensor, ...],
    statistics: tuple[LocalTensor | None, ...],
    scratch: Scratch,
    tiling: Any,
    info: Any,
    isDataFormatNZ: bool = False,
    isBasicBlock: bool = False,
    config: Any = None,
) -> Rows:
    """The first matrix is written, and the last is the source."""
    dtype = require_types(name, FLOAT, *matrices)
    if given := [each for each in statistics if each is not None]:
        require_types(name, {dtype, F32}, *given)
    if isDataFormatNZ:
        raise Misuse("parameter", f"{name} is not emulated for the cube unit's NZ format", "lay the data out as ND")
    shape, fixed = softmax_shape(name, matrices[-1], tiling, info), as_struct(SoftmaxConfig, config or ())
    is_tiled = (split_of(tiling, "srcM"), split_of(tiling, "srcK")) == (shape.srcM, shape.srcK)
    rows = shape.srcM if is_tiled and not has_registers() else shape.oriSrcM
    require_shape(name, rows, shape.oriSrcK, shape.srcK, dtype)
    if fixed.oriSrcM and fixed.oriSrcK:
        isBasicBlock = not (fixed.oriSrcM % BASIC_ROWS or fixed.oriSrcK % LANES) and fixed.oriSrcK < _BASIC_WIDTH
    elif isBasicBlock and shape.srcK % LANES:
        message = f"{name}: the rows of a basic block have a multiple of {LANES} elements, not {shape.srcK}"
        raise Misuse("parameter", message, "leave isBasicBlock false")
    dst, *sources = (Part("src" if k else "dst", each, rows * shape.srcK) for k, each in enumerate(matrices))
    require_counts(name, dst, *sources)
    require_apart(name, dst, *sources, in_place=True)
    order = in_turn if isBasicBlock else head_first
    return Rows(name, rows, shape.oriSrcK, shape.srcK, is_tiled * split_of(tiling, "splitM"), order, scratch)


def exponentials(tile: Tile, x: Plane, top: Plane, dst: Plane) -> Plane:
    """exp(x - top), in dst if that is float32, else in the copy that x is."""
    e = dst if dst.dtype == F32 else x
    return tile(Exp, e, tile(Sub, e, x, top))


def row_floats(rows: Rows, src: LocalTensor, statistic: LocalTensor | None) -> int:
    """A repeat to reduce in; a copy of a float16 row; and a block, unless the statistics have one of float32."""
    block = 0 if statistic is not None and statistic.dtype == F32 else in_blocks(1, src.dtype)
    return LANES + block + rows.pitch * (src.dtype != F32)


def _softmax(rows: Rows, dst: LocalTensor, src: LocalTensor, sums: Any, maxima: Any, is_log: bool = False) -> None:
    def body(tile: Tile) -> None:
        x, y = tile.load(tile.part(src)), tile.part(dst)
        spare = tile.column() if sums is None or sums.dtype != F32 else None

        def statistic(combine: Primitive, plane: Plane, tensor: LocalTensor | None) -> Plane:
            kept = None if tensor is None else tile.blocks(tensor)
            column = tile.reduce(combine, plane, rows.width, rows.order, spare or kept)
            tile.convert(kept or column, column)
            return column

        e = exponentials(tile, x, statistic(Max, x, maxima), y)
        total = statistic(Add, e, sums)
        if sums is not None and not is_log and current().ops.mode.arch == 2002:
            tile(Mul, e, e, tile.reciprocal(tile.convert(tile.column(), total)))
        else:
            tile(Div, e, e, total)
        tile.convert(y, tile(Muls, e, tile(Ln, e, e), registers.LOG10_E) if is_log else e)

    if not has_registers():
        rows.in_tiles(body, row_floats(rows, src, sums))
        return
    if sums is not None:
        rows.spend(rows.count * (in_blocks(1, sums.dtype) + rows.pitch), dst, src)
    registers.softmax(*pointers(dst, src, sums, maxima, *[None] * 4), *rows.shape, True, is_log, False)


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
    how = sharedTmpBuffer, tiling, softmaxShapeInfo, False, isBasicBlock, config
    rows = checked("SoftMax", (dstTensor, srcTensor), (), *how)._replace(order=head_first)
    _softmax(rows, dstTensor, srcTensor, None, None)
    if has_registers():
        reuses = isReuseSource and srcTensor.dtype == F32
        rows.spend(up(rows.count, 8) + (0 if reuses else rows.count * rows.pitch), dstTensor, srcTensor)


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
    how = sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ, isBasicBlock, config
    rows = checked("SoftMax", (dstTensor, srcTensor), (sumTensor, maxTensor), *how)
    _softmax(rows, dstTensor, srcTensor, sumTensor, maxTensor)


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
    rows = checked("LogSoftMax", (dst, src), (sum, max), sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ)
    _softmax(rows, dst, src, sum, max, is_log=True)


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
    how = sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ, isBasicBlock
    rows = checked("SimpleSoftMax", (dstTensor, srcTensor), (inSumTensor, inMaxTensor), *how)

    def body(tile: Tile) -> None:
        x, y = tile.load(tile.part(srcTensor)), tile.part(dstTensor)
        with tile.briefly():
            e = exponentials(tile, x, tile.load(tile.blocks(inMaxTensor)), y)
        tile.convert(y, tile(Div, e, e, tile.load(tile.blocks(inSumTensor))))

    if has_registers():
        registers.simple(*pointers(dstTensor, srcTensor, inSumTensor, inMaxTensor), rows.count, rows.pitch)
    else:
        rows.in_tiles(body, row_floats(rows, srcTensor, inSumTensor) - LANES)


def _gradient(name: str, dst: LocalTensor, grad: LocalTensor, src: LocalTensor, front: bool, *how: Any) -> None:
    require_types(name, FLOAT, dst, grad, src)
    rows = checked(name, (src,) if front else (dst, grad, src), (), *how)

    def body(tile: Tile) -> None:
        g, y, work = tile.load(tile.part(grad)), tile.load(tile.part(src)), tile.plane()
        order = in_turn if rows.order is in_turn else by_blocks
        dot = tile.reduce(Add, tile(Mul, work, g, y), rows.width, order)
        if front:
            tile.convert(tile.blocks(dst), dot)
        else:
            tile.convert(tile.part(dst), tile(Mul, work, tile(Sub, work, g, dot), y))

    if has_registers():
        registers.gradient(*pointers(dst, grad, src), *rows.shape, front)
    else:
        rows.in_tiles(body, gradient_row(rows.pitch, in_blocks(1, src.dtype), front))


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
    how = sharedTmpBuffer, tiling, softmaxShapeInfo, isDataFormatNZ, isBasicBlock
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
