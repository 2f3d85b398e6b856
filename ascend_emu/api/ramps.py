"""The steps of CreateVecIndex. An instruction or the scalar unit starts the ramp, and Adds extends it."""

from typing import Any

import numpy as np

from ascend_emu.api.buffers import order
from ascend_emu.api.elementwise import Adds
from ascend_emu.api.masks import MAX_REPEAT_TIMES, mask_fields
from ascend_emu.api.params import within
from ascend_emu.api.reuse import recalled
from ascend_emu.api.scalars import to_bits
from ascend_emu.api.sync import PipeBarrier
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, MEMORY_BYTES, REPEAT
from ascend_emu.core.ub.masks import BITS
from ascend_emu.dtypes import FLOATS, DType
from ascend_emu.isa.enums import HardEvent, Pipe


def is_rounded(dtype: DType, first: Any, count: Any) -> bool:
    """Whether the ramp outgrows a repeat, and it matters in which steps it is added up."""
    if dtype not in FLOATS or not hasattr(count, "__index__") or not REPEAT // dtype.itemsize < count <= MEMORY_BYTES:
        return False
    return not (float(first).is_integer() and abs(float(first)) + count <= 2 << np.finfo(dtype).nmant)


def _masks(dst: LocalTensor, given: Any, repeats: int | None) -> list[Any]:
    """Of each repeat. `given` is a count if there are no `repeats`, and else a mask."""
    if repeats is not None:
        return [given] * within("CreateVecIndex: repeatTime", repeats, MAX_REPEAT_TIMES)
    count, lanes = within("CreateVecIndex: count", given, MEMORY_BYTES), REPEAT // dst.dtype.itemsize
    return [min(lanes, count - done) for done in range(0, count, lanes)]


@recalled
def add_repeats(dst: LocalTensor, given: Any, repeats: int | None, blkStride: int, repStride: int) -> None:
    """Makes each repeat but the first from the one before it."""
    width = dst.dtype.itemsize
    masks, lanes = _masks(dst, given, repeats)[1:], REPEAT // width
    _extend(dst, BLOCK // width * repStride, lanes, masks, blkStride, settles=repeats is not None or not given % lanes)


@recalled
def add_up(dst: LocalTensor, first: Any, given: Any, repeats: int | None, blkStride: int, repStride: int) -> None:
    """For the chips on which the scalar unit starts the ramp."""
    block, lanes = BLOCK // dst.dtype.itemsize, REPEAT // dst.dtype.itemsize
    (how, low, high), masks = mask_fields(given), _masks(dst, given, repeats)
    if not masks:
        return
    if how == BITS:
        bits = int(low) % 2**64 | int(high) << 64
        _seed(dst, first, {k // block * block * blkStride + k % block: k for k in range(lanes) if bits >> k & 1})
    else:
        length = min(lanes, within("CreateVecIndex: mask", masks[0], 2**31 - 1))
        if repeats is not None and 0 < length < block:
            message = f"CreateVecIndex with a mask below {block} reads from before dst on this chip"
            raise Misuse("parameter", message, "give the mask as two words of bits")
        _seed(dst, first, {k: k for k in range(min(length, block))})
        _extend(dst, block * blkStride, block, [min(block, length - done) for done in range(block, length, block)], 1)
    add_repeats(dst, given, repeats, blkStride, repStride)


def _seed(dst: LocalTensor, first: Any, steps: dict[int, int]) -> None:
    to_bits(first, dst.dtype)  # refuses what the type cannot hold
    wide = np.int64 if dst.dtype.kind == "i" else np.float32
    with np.errstate(over="ignore"):
        values = (np.array(first, dst.dtype).astype(wide) + np.array([*steps.values()], wide)).astype(dst.dtype)
    for place, value in zip(steps, values, strict=True):
        dst.SetValue(place, value)
    order(HardEvent.S_V)


def _extend(dst: LocalTensor, pitch: int, step: int, masks: list[Any], blkStride: int, settles: bool = True) -> None:
    """A barrier follows each step, but the last only if it `settles`."""
    for k, mask in enumerate(masks):
        Adds(dst[(k + 1) * pitch], dst[k * pitch], step, mask, 1, (blkStride, blkStride, 8, 8))
        if settles or k + 1 < len(masks):
            PipeBarrier(Pipe.V)
