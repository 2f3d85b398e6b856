"""Reductions of a matrix."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascend_emu.api.casts import Cast
from ascend_emu.api.elementwise import Add, Max, Min, Mul, Muls
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.params import as_struct
from ascend_emu.api.reductions import ReduceSum as ReduceWhole
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.overloads import (
    RECENT,
    Form,
    Scratch,
    has_registers,
    in_blocks,
    named,
    require_shape,
    require_types,
    routine,
    up,
)
from ascend_emu.api.routines.reduce_registers import reduce_each_column, reduce_each_row
from ascend_emu.api.routines.rows import Plane, Primitive, run
from ascend_emu.api.routines.tiles import Tile, in_tiles
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.dtypes import F16, F32, S16, U8, DType, as_dtype
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.types import FLOAT, INT32, INT64, NUMBER


class ReducePattern(IntEnum):
    """A is an axis that stays, and R the one that is reduced."""

    AR = 0
    RA = 1


class Pattern:
    Reduce = ReducePattern


@dataclass
class SumParams:
    """`outter` rows of `n` elements, stored `inner` apart."""

    outter: int = 1
    inner: int = 0
    n: int = 0


MeanParams = SumParams


def _rows_of_products(tile: Tile, dst: LocalTensor, src: Plane, reuse: bool) -> None:
    """No instruction multiplies across lanes, so each row is folded to a block and the blocks are transposed."""
    lanes, rows = BLOCK // src.dtype.itemsize, tile.rows
    pitch, width = matrix.folded_width(tile.width, lanes), tile.width
    work = src if reuse else Plane(tile.take(rows * pitch, src.dtype), pitch)
    columns, offsets = Plane(tile.take(lanes * lanes, src.dtype), lanes), tile.offsets(lanes * lanes)
    product = tile.column()
    if tile.dry:
        return
    src, width = matrix.fold(Mul, rows, width, work, src, lanes)
    for row in range(rows):
        matrix.pick(columns.tensor, src.at(row), (width, lanes), (1, 0), offsets)
        matrix.fold_rows(Mul, width, lanes, product.at(row), columns, columns)
    tile.to_dense(dst, product)


def _each_row(
    name: str, combine: Primitive, dst: LocalTensor, src: Plane, shape: Any, tmp: Scratch, reuse: bool
) -> None:
    (rows, width), lanes = shape, REPEAT // src.dtype.itemsize
    if combine is Mul:
        in_tiles(name, tmp, rows, width, lambda tile: _rows_of_products(tile, dst, src.offset(tile.first), reuse))
    elif reuse or width <= lanes:
        folded, width = matrix.fold(combine, rows, width, src, src, lanes)
        matrix.reduce_repeats(combine, rows, width, dst, folded)
    else:

        def body(tile: Tile) -> None:
            tile.reduce_into(combine, dst[tile.first], src.offset(tile.first), width)

        in_tiles(name, tmp, rows, width, body)


def _over_ub(
    name: str, combine: Primitive, dst: LocalTensor, src: Plane, shape: Any, tmp: Scratch, by_row: bool, reuse: bool
) -> None:
    (rows, width), scratch = shape, matrix.bytes_of(tmp)
    if src.dtype == U8:  # which the older chips compute on only as float16
        copy, count = Plane(scratch.ReinterpretCast(F16), in_blocks(width, F16)), rows if by_row else width
        result, taken = copy.at(rows), 2 * (rows * copy.pitch + in_blocks(count, F16))
        matrix.require_scratch(name, taken, scratch)
        matrix.convert(rows, width, copy, src)
        _over_ub(name, combine, result, copy, shape, None, by_row, True)
        run(Cast, dst, result, RoundMode.CAST_RINT, count)
    elif by_row:
        _each_row(name, combine, dst, src, shape, tmp, reuse)
    else:
        work = src if reuse or rows <= 2 else Plane(scratch.ReinterpretCast(src.dtype), src.pitch)
        if work is not src:
            matrix.require_scratch(name, -(-rows // 2) * src.pitch * src.dtype.itemsize, scratch)
        matrix.fold_rows(combine, rows, width, dst, work, src)


def _reduction(name: str, combine: Primitive, dtypes: Collection[DType], added: Collection[DType], what: str) -> Form:
    def call(
        dstTensor: LocalTensor,
        srcTensor: LocalTensor,
        sharedTmpBuffer: Scratch,
        srcShape: Sequence[int],
        srcInnerPad: bool,
        *,
        pattern: ReducePattern,
        isReuseSource: bool = False,
    ) -> None:
        dtype = require_types(name, {*dtypes, *(added if has_registers() else ())}, dstTensor, srcTensor)
        if not isinstance(pattern, ReducePattern):
            raise Misuse("parameter", f"{name}: the pattern is {pattern!r}", "use Pattern.Reduce.AR or RA")
        if len(srcShape) != 2 or min(srcShape) <= 0:
            raise Misuse("parameter", f"{name} takes a shape of two positive extents, not {list(srcShape)}")
        (rows, width), by_row = map(int, srcShape), pattern == ReducePattern.AR
        src = Plane(srcTensor, width if has_registers() else in_blocks(width, dtype))
        if (needed := (rows - 1) * src.pitch + width) > srcTensor.GetSize():
            raise Misuse("bounds", f"{name}: the shape takes {needed} elements, but src holds {srcTensor.GetSize()}")
        if has_registers() and by_row:
            reduce_each_row(combine, rows, width, dstTensor, src)
        elif has_registers():
            reduce_each_column(combine, rows, dstTensor, src)
        elif src.pitch != width and not srcInnerPad:
            raise Misuse("parameter", f"{name} needs srcInnerPad on this chip", "pad each row to 32 bytes")
        else:
            _over_ub(name, combine, dstTensor, src, (rows, width), sharedTmpBuffer, by_row, isReuseSource)
        if name == "ReduceMean":
            kept, reduced = (rows, width) if by_row else (width, rows)
            run(Muls, dstTensor, dstTensor, 1 / reduced, kept)

    summary = f"""dst = {what} each row of src, with `pattern=Pattern.Reduce.AR`; or each column, with RA.

    On arch 2201 rows are padded to 32 bytes, and `isReuseSource` lets src be overwritten. On 3510 they are dense.
    """
    return routine(arches=RECENT)(named(call, name, summary))


ReduceSum = _reduction("ReduceSum", Add, {F32}, INT32 | INT64, "the sum of")
ReduceMax = _reduction("ReduceMax", Max, FLOAT, NUMBER, "the largest of")
ReduceMin = _reduction("ReduceMin", Min, FLOAT, NUMBER, "the smallest of")
ReduceMean = _reduction("ReduceMean", Add, {F32}, (), "the mean of")
ReduceProd = _reduction("ReduceProd", Mul, {F32}, (), "the product of")
ReduceAny = _reduction("ReduceAny", Max, {F32, U8}, (), "whether there is a 1 among the 0s and 1s of")
ReduceAll = _reduction("ReduceAll", Min, {F32, U8}, (), "whether there is no 0 among the 0s and 1s of")


def _tree_sums(tile: Tile, dst: LocalTensor, src: Plane, width: int) -> None:
    """Sums of repeats, then sums of those: the tree of adjacent pairs."""
    lanes = REPEAT // src.dtype.itemsize
    while width > lanes:
        count = -(-width // lanes)
        sums = Plane(tile.take(tile.rows * in_blocks(count, src.dtype), src.dtype), in_blocks(count, src.dtype))
        for row in range(tile.rows):
            for column, mask, times in matrix.repeats_along(width, lanes):
                repeats = Plane(src.at(row, column), lanes)
                tile.do(matrix.reduce_repeats, Add, times, mask, sums.at(row, column // lanes), repeats)
        src, width = sums, count
    tile.do(matrix.reduce_repeats, Add, tile.rows, width, dst, src)


def _checked(name: str, dst: LocalTensor, src: LocalTensor, params: Any) -> SumParams:
    shape = as_struct(SumParams, params)
    require_shape(name, shape.outter, shape.n, shape.inner, require_types(name, FLOAT, dst, src))
    return shape


@routine()
def Sum(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    sumParams: SumParams,
    *,
    reduceDim: int = -1,
    isReuseSource: bool = False,
    isBasicBlock: bool = False,
) -> None:
    """dst = the sum of each row, by a tree of adjacent pairs in the tensors' own type."""
    shape = _checked("Sum", dstTensor, srcTensor, sumParams)

    def body(tile: Tile) -> None:
        _tree_sums(tile, dstTensor[tile.first], tile.part(srcTensor, shape.inner), shape.n)

    in_tiles("Sum", sharedTmpBuffer, shape.outter, shape.n, body)


@routine()
def Mean(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    meanParams: SumParams,
    *,
    accType: Any = None,
    isReuseSource: bool = False,
    isBasicBlock: bool = False,
    reduceDim: int = -1,
) -> None:
    """dst = the mean of each row, summed as by Sum. With `accType=float32`, float16 is summed in that."""
    shape, dtype = _checked("Mean", dstTensor, srcTensor, meanParams), as_dtype(accType or srcTensor.dtype)
    if dtype not in (srcTensor.dtype, F32):
        raise Misuse("parameter", f"Mean cannot sum {srcTensor.dtype.name} in {dtype.name}")
    sums, scratch = dstTensor, sharedTmpBuffer
    if dtype != dstTensor.dtype:
        scratch, taken = matrix.bytes_of(scratch), 4 * in_blocks(shape.outter, F32)
        matrix.require_scratch("Mean", taken + 4 * in_blocks(shape.n, F32), scratch)
        sums, scratch = scratch.ReinterpretCast(F32), scratch[taken]

    def body(tile: Tile) -> None:
        _tree_sums(tile, sums[tile.first], tile.load(tile.part(srcTensor, shape.inner), dtype), shape.n)

    in_tiles("Mean", scratch, shape.outter, shape.n, body)
    run(Muls, sums, sums, 1 / shape.n, shape.outter)
    if sums is not dstTensor:
        run(Cast, dstTensor, sums, RoundMode.CAST_RINT, shape.outter)


@Formula
def xor_as_float(v: Values, a: Value, b: Value) -> Value:
    return v.Cast(a ^ b, F32)


@routine(arches=RECENT)
def ReduceXorSum(
    dstTensor: LocalTensor,
    src0Tensor: LocalTensor,
    src1Tensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    calCount: int,
    *,
    isReuseSource: bool = False,
) -> None:
    """dst[0] = the sum of src0 ^ src1, saturated to int16."""
    require_types("ReduceXorSum", {S16}, dstTensor, src0Tensor, src1Tensor)
    scratch, taken = matrix.bytes_of(sharedTmpBuffer), up(4 * calCount, BLOCK)
    matrix.require_scratch("ReduceXorSum", taken, scratch)
    terms = scratch.ReinterpretCast(F32)
    xor_as_float(terms, src0Tensor, src1Tensor, count=calCount, scratch=scratch[taken])
    run(ReduceWhole, terms, terms, terms, calCount)
    run(Cast, dstTensor, terms, RoundMode.CAST_RINT, 1)
