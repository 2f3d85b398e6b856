"""BilinearInterpolation: gathers blocks, weights them and adds them up."""

from ascend_emu.api.elementwise import Add, Mul
from ascend_emu.api.gather import Brcb, Copy, Gatherb
from ascend_emu.api.masks import MAX_REPEAT_TIMES, Mask, ResetMask, SetMaskNorm
from ascend_emu.api.params import within
from ascend_emu.api.scratch import PopStackBuffer
from ascend_emu.api.sync import PIPE_V, PipeBarrier
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import F16, U16

_LANES, _PER_BLOCK = 128, 16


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
    `repeatMode` one for each block. All are float16. 3510 works in the free UB, not in `sharedTmpBuffer`.
    """
    if {dst.dtype, src0.dtype, src1.dtype} != {F16}:
        raise Misuse("parameter", "BilinearInterpolation takes float16 tensors")
    repeats = within("BilinearInterpolation: hRepeat * vRepeat", hRepeat * vRepeat, MAX_REPEAT_TIMES)
    if min(hRepeat, vRepeat) < 1 or vROffset < _LANES or vROffset % _PER_BLOCK:
        message = f"BilinearInterpolation needs positive repeats, and a vROffset of whole blocks from {_LANES} elements"
        raise Misuse("parameter", message)
    terms = PopStackBuffer(F16) if current().ops.mode.has_registers else sharedTmpBuffer.ReinterpretCast(F16)
    weights = terms[repeats * _LANES]
    SetMaskNorm()
    Gatherb(terms.ReinterpretCast(U16), src0.ReinterpretCast(U16), src0Offset, repeats)
    Brcb(weights, src1, repeats if repeatMode else -(-repeats // 8))
    PipeBarrier(PIPE_V)
    Mul(terms, weights, terms, _LANES, repeats, (1, 1, 1, 8, 8, 8) if repeatMode else (1, 0, 1, 8, 1, 8))
    PipeBarrier(PIPE_V)
    for row in range(vRepeat):
        total = terms[row * hRepeat * _LANES]
        if hRepeat > 1:
            Add(total, total[_LANES], total, mask, hRepeat - 1, (1, 1, 1, 0, 8, 0))
            PipeBarrier(PIPE_V)
        Copy(dst[row * vROffset], total, mask, 1, (dstBlkStride, 1, 0, 0))
    ResetMask()
