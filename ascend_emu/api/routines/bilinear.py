"""BilinearInterpolation: gathers blocks, weights them and adds them up."""

from collections.abc import Sequence

from ascend_emu.api import reg
from ascend_emu.api.elementwise import Add, Adds, Mul
from ascend_emu.api.gather import Brcb, Gatherb
from ascend_emu.api.masks import MAX_REPEAT_TIMES, Mask, SetMaskNorm, SetVectorMask
from ascend_emu.api.params import within
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.overloads import arch, has_registers
from ascend_emu.api.sync import PIPE_V, PipeBarrier
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import F16, U16, U32
from ascend_emu.errors import NotEmulated

_NAME = "BilinearInterpolation"
_LANES, _PER_BLOCK = 128, 16


@vector_function
def _in_registers(
    dst: Pointer,
    src: Pointer,
    offsets: Pointer,
    weights: Pointer,
    lanes: int | None,
    across: int,
    down: int,
    by_block: bool,
    stride: int,
    pitch: int,
) -> None:
    """Without `lanes`, the mask is the one that is set."""
    mask, every = reg.MoveMask(F16) if lanes is None else reg.UpdateMask(reg.Counter(lanes), F16), reg.CreateMask(F16)
    total, term, weight, index = reg.RegTensor(F16), reg.RegTensor(F16), reg.RegTensor(F16), reg.RegTensor(U32)
    spread, step = (reg.LoadDist.DIST_E2B_B16, 8) if by_block else (reg.LoadDist.DIST_BRC_B16, 1)
    for row in reg.range(down):
        reg.Duplicate(total, 0)
        for column in reg.range(across):
            reg.LoadAlign(index, offsets + 8 * (row * across + column), dist=reg.LoadDist.DIST_BLK)
            reg.GatherB(term, src, index, every)
            reg.LoadAlign(weight, weights + step * (row * across + column), dist=spread)
            reg.Mul(term, term, weight, mask)
            reg.Add(total, term, total, mask)
        reg.StoreAlign(dst + row * pitch, total, stride, mask, dataMode=reg.DataCopyMode.DATA_BLOCK_COPY)


def BilinearInterpolation(
    dst: LocalTensor,
    src0: LocalTensor,
    src0Offset: LocalTensor,
    src1: LocalTensor,
    mask: Mask,
    hRepeat: int,
    repeatMode: bool,
    dstBlkStride: int,
    vROffset: int,
    vRepeat: int,
    sharedTmpBuffer: LocalTensor,
) -> None:
    """Each of `vRepeat` results, `vROffset` elements apart, is the sum of `hRepeat` weighted repeats.

    A repeat is eight blocks of src0, at the byte offsets in src0Offset. It takes one weight from src1, or with
    `repeatMode` one for each block. All are float16. Only arch 2201 needs `sharedTmpBuffer`.
    """
    if arch() == 2002:
        raise NotEmulated(f"{_NAME} is not emulated on arch 2002: how its one instruction rounds is not published")
    if arch() == 3002:
        raise Misuse("parameter", f"arch 3002 has no {_NAME}")
    if {dst.dtype, src0.dtype, src1.dtype} != {F16}:
        raise Misuse("parameter", f"{_NAME} takes float16 tensors")
    if not 0 < min(hRepeat, vRepeat) <= max(hRepeat, vRepeat) <= MAX_REPEAT_TIMES:
        raise Misuse("parameter", f"{_NAME} takes 1 to {MAX_REPEAT_TIMES} repeats each way")
    if vROffset < _LANES or vROffset % _PER_BLOCK:
        raise Misuse("parameter", f"{_NAME} needs a vROffset of whole blocks, from {_LANES} elements")
    if has_registers():
        lanes = None if isinstance(mask, Sequence) else mask
        if isinstance(mask, Sequence):
            SetVectorMask(mask[1], mask[0])
        pointers = (each.GetPhyAddr() for each in (dst, src0, src0Offset, src1))
        _in_registers(*pointers, lanes, hRepeat, vRepeat, bool(repeatMode), dstBlkStride, vROffset)
        return
    repeats = within(f"{_NAME}: hRepeat * vRepeat", hRepeat * vRepeat, MAX_REPEAT_TIMES)
    terms = sharedTmpBuffer.ReinterpretCast(F16)
    weights = terms[repeats * _LANES]
    SetMaskNorm()
    Gatherb(terms.ReinterpretCast(U16), src0.ReinterpretCast(U16), src0Offset, repeats)
    Brcb(weights, src1, repeats if repeatMode else -(-repeats // 8))
    PipeBarrier(PIPE_V)
    Mul(terms, weights, terms, _LANES, repeats, (1, 1, 1, 8, 8, 8) if repeatMode else (1, 0, 1, 8, 1, 8))
    PipeBarrier(PIPE_V)
    totals = [terms[row * hRepeat * _LANES] for row in range(vRepeat)]
    for total in totals if hRepeat > 1 else ():
        Add(total, total[_LANES], total, mask, hRepeat - 1, (1, 1, 1, 0, 8, 0))
    PipeBarrier(PIPE_V)
    for row, total in enumerate(totals):
        Adds(dst[row * vROffset], total, 0, mask, 1, (dstBlkStride, 1, 0, 0))
