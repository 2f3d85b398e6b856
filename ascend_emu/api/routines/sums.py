"""Sum, Mean and ReduceXorSum: each repeat is summed in a tree of adjacent pairs, and then so are those sums."""

from dataclasses import dataclass
from typing import Any

from ascend_emu.api import reg
from ascend_emu.api.casts import Cast
from ascend_emu.api.elementwise import And, Muls, Not, Or
from ascend_emu.api.masks import MASK_PLACEHOLDER, ResetMask, SetMaskCount, SetMaskNorm, SetVectorMask
from ascend_emu.api.params import as_struct
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reductions import ReduceSum, WholeReduceSum
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.barriers import settle
from ascend_emu.api.routines.lanes import WIDEN, narrowed, widened
from ascend_emu.api.routines.memory import Part, Scratch, claim, require_counts
from ascend_emu.api.routines.overloads import has_registers, require_shape, require_types, routine
from ascend_emu.api.routines.rows import run
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import REPEAT
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import F16, F32, S16, DType, as_dtype
from ascend_emu.isa.enums import ReduceType, RoundMode
from ascend_emu.isa.types import FLOAT
from ascend_emu.sizes.questions import LANES, down, up


@dataclass
class SumParams:
    """`outter` rows of `n` elements, stored `inner` apart."""

    outter: int = 1
    inner: int = 0
    n: int = 0


MeanParams = SumParams


@vector_function
def _sums_of_registers(
    dst: Pointer, src: Pointer, rows: int, to: int, pitch: int, width: int, dtype: DType, scale: float, scales: bool
) -> None:
    """An element for each register of each row, computed in `dtype`."""
    lanes = REPEAT // dtype.itemsize
    for row in reg.range(rows):
        left = reg.Counter(width)
        for i in reg.range((width + lanes - 1) // lanes):
            mask = reg.UpdateMask(left, dtype)
            total = widened(src + row * pitch + i * lanes, mask, dtype)
            reg.Reduce(total, total, mask, type=ReduceType.SUM)
            if scales:
                reg.Muls(total, total, scale, mask)
            reg.Store(dst + row * to + i, narrowed(total, mask, dst.dtype), 1)


def _in_registers(
    name: str, dst: LocalTensor, src: LocalTensor, scratch: Scratch, shape: SumParams, dtype: DType
) -> None:
    """Unlike the host's function, this sets scratch aside for every row."""
    (rows, pitch, width), lanes, source = vars(shape).values(), REPEAT // dtype.itemsize, src.GetPhyAddr()
    apart = up(-(-pitch // lanes), 32)
    needed = ((rows - 1) * apart + -(-width // lanes)) * dtype.itemsize if width > lanes else 0
    work = claim(name, scratch, needed, Part("the source", src, rows * pitch)).ReinterpretCast(dtype).GetPhyAddr()
    while width > lanes:
        _sums_of_registers(work, source, rows, apart, pitch, width, dtype, 1, False)
        source, pitch, width = work, apart, -(-width // lanes)
    _sums_of_registers(dst.GetPhyAddr(), source, rows, 1, pitch, width, dtype, 1 / shape.n, name == "Mean")


def _sum_repeats(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    SetVectorMask(0, count)
    run(WholeReduceSum, dst, src, MASK_PLACEHOLDER, 1, 1, 1, 8, isSetMask=False)


def _sum_row(dst: LocalTensor, src: LocalTensor, work: LocalTensor, width: int) -> None:
    lanes = REPEAT // src.dtype.itemsize
    while width > lanes:
        _sum_repeats(work, src, width)
        src, width = work, -(-width // lanes)
    _sum_repeats(dst, src, width)


def _over_ub(name: str, dst: LocalTensor, src: LocalTensor, scratch: Scratch, shape: SumParams) -> None:
    """For rows longer than a repeat, the mask is left holding the last count."""
    rows, pitch, width = vars(shape).values()
    repeats = -(-width * src.dtype.itemsize // REPEAT)
    needed = repeats * src.dtype.itemsize if repeats > 1 else 0
    work = claim(name, scratch, needed, Part("the source", src, rows * pitch)).ReinterpretCast(src.dtype)
    SetMaskCount()
    for row in range(rows):
        _sum_row(dst[row], src[row * pitch], work, width)
        if repeats > 1:
            settle()
    if name == "Mean":
        SetVectorMask(0, rows)
        run(Muls, dst, dst, 1 / width, MASK_PLACEHOLDER, 1, isSetMask=False)
    SetMaskNorm()
    if repeats == 1:
        ResetMask()


def _widened_means(dst: LocalTensor, src: LocalTensor, scratch: Scratch, shape: SumParams) -> None:
    rows, pitch, width = vars(shape).values()
    space = claim("Mean", scratch, 4 * (pitch + -(-width // LANES)), Part("the source", src, rows * pitch))
    row_copy, total, mean = space.ReinterpretCast(F32), space.ReinterpretCast(F32)[pitch], space.ReinterpretCast(F16)
    for row in range(rows):
        run(Cast, row_copy, src[row * pitch], RoundMode.CAST_NONE, width)
        SetMaskCount()
        _sum_row(total, row_copy, total, width)
        run(Muls, total, total, 1 / width, 1)
        run(Cast, mean, total, RoundMode.CAST_NONE, 1)
        run(WholeReduceSum, dst[row], mean, 1, 1, 1, 1, 8)  # only a reduction writes at any element
    ResetMask()


def _checked(name: str, dst: LocalTensor, src: LocalTensor, params: Any) -> SumParams:
    shape = as_struct(SumParams, params)
    require_shape(name, shape.outter, shape.n, shape.inner, require_types(name, FLOAT, dst, src))
    return shape


@routine(plain=True)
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
    operands = "Sum", dstTensor, srcTensor, sharedTmpBuffer, _checked("Sum", dstTensor, srcTensor, sumParams)
    if has_registers():
        _in_registers(*operands, srcTensor.dtype)
    else:
        _over_ub(*operands)


@routine(plain=True)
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
    if has_registers():
        _in_registers("Mean", dstTensor, srcTensor, sharedTmpBuffer, shape, dtype)
    elif dtype == srcTensor.dtype:
        _over_ub("Mean", dstTensor, srcTensor, sharedTmpBuffer, shape)
    else:
        _widened_means(dstTensor, srcTensor, sharedTmpBuffer, shape)


@vector_function
def _xor_sum(dst: Pointer, first: Pointer, second: Pointer, count: int) -> None:
    left, every, total, term = reg.Counter(count), reg.CreateMask(F32), reg.RegTensor(F32), reg.RegTensor(F32)
    a, b = reg.RegTensor(S16), reg.RegTensor(S16)
    reg.Duplicate(total, 0)
    for i in reg.range((count + LANES - 1) // LANES):
        mask = reg.UpdateMask(left, F32)
        reg.LoadAlign(a, first + i * LANES, dist=reg.LoadDist.DIST_UNPACK_B16)
        reg.LoadAlign(b, second + i * LANES, dist=reg.LoadDist.DIST_UNPACK_B16)
        reg.Xor(a, a, b, mask)
        reg.Cast(term, a, mask, WIDEN)
        reg.Reduce(term, term, mask, type=ReduceType.SUM)
        reg.Add(total, total, term, every)
    reg.Store(dst, narrowed(total, every, S16, saturate=True), 1)


@routine(plain=True, closes=True)
def ReduceXorSum(
    dstTensor: LocalTensor,
    src0Tensor: LocalTensor,
    src1Tensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    calCount: int,
    *,
    isReuseSource: bool = False,
) -> None:
    """dst[0] = the sum of src0 ^ src1, saturated to int16. On arch 2002 the terms and the sum pass through float16."""
    require_types("ReduceXorSum", {S16}, dstTensor, src0Tensor, src1Tensor)
    sources = [Part("a source", each, calCount) for each in (src0Tensor, src1Tensor)]
    require_counts("ReduceXorSum", *sources)
    if has_registers():
        _xor_sum(dstTensor.GetPhyAddr(), src0Tensor.GetPhyAddr(), src1Tensor.GetPhyAddr(), calCount)
        return
    planes = 2 if isReuseSource else 3
    work = claim("ReduceXorSum", sharedTmpBuffer, 2 * planes * up(calCount, 32), *sources).ReinterpretCast(S16)
    bits, terms = src1Tensor if isReuseSource else work[2 * down(work.GetSize() // 3, 32)], work.ReinterpretCast(F32)
    run(And, work, src0Tensor, src1Tensor, calCount)
    run(Or, bits, src0Tensor, src1Tensor, calCount)
    run(Not, work, work, calCount)
    run(And, bits, bits, work, calCount)
    halves = bits.ReinterpretCast(F16) if current().ops.mode.arch == 2002 else None
    if halves is not None:
        run(Cast, halves, bits, RoundMode.CAST_NONE, calCount)
    run(Cast, terms, bits if halves is None else halves, RoundMode.CAST_NONE, calCount)
    run(ReduceSum, terms, terms, bits.ReinterpretCast(F32), calCount)
    if halves is not None:
        run(Cast, halves, terms, RoundMode.CAST_NONE, 1)
    run(Cast, dstTensor, terms if halves is None else halves, RoundMode.CAST_RINT, 1)
