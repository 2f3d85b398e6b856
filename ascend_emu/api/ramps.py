"""CreateVecIndex on the chips that have no instruction for it: the scalar unit starts the ramp, and Adds extends it."""

from typing import Any

import numpy as np

from ascend_emu.api.buffers import order
from ascend_emu.api.elementwise import Adds
from ascend_emu.api.masks import MAX_REPEAT_TIMES, mask_fields
from ascend_emu.api.params import within
from ascend_emu.api.scalars import to_bits
from ascend_emu.api.sync import PipeBarrier
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, MEMORY_BYTES, REPEAT
from ascend_emu.core.ub.masks import BITS
from ascend_emu.isa.enums import HardEvent, Pipe


def add_up(dst: LocalTensor, first: Any, given: Any, repeats: int | None, blkStride: int, repStride: int) -> None:
    """`given` is a count if there are no `repeats`, and else a mask."""
    block, lanes = BLOCK // dst.dtype.itemsize, REPEAT // dst.dtype.itemsize
    how, low, high = mask_fields(given)
    if repeats is None:
        count, blkStride, repStride = within("CreateVecIndex: count", given, MEMORY_BYTES), 1, 8
        masks = [min(lanes, count - done) for done in range(0, count, lanes)]
    else:
        masks = [given] * within("CreateVecIndex: repeatTime", repeats, MAX_REPEAT_TIMES)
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
    _extend(dst, block * repStride, lanes, masks[1:], blkStride)


def _seed(dst: LocalTensor, first: Any, steps: dict[int, int]) -> None:
    to_bits(first, dst.dtype)  # refuses what the type cannot hold
    wide = np.int64 if dst.dtype.kind == "i" else np.float32
    with np.errstate(over="ignore"):
        values = (np.array(first, dst.dtype).astype(wide) + np.array([*steps.values()], wide)).astype(dst.dtype)
    for place, value in zip(steps, values, strict=True):
        dst.SetValue(place, value)
    order(HardEvent.S_V)


def _extend(dst: LocalTensor, pitch: int, step: int, masks: list[Any], blkStride: int) -> None:
    for k, mask in enumerate(masks):
        Adds(dst[(k + 1) * pitch], dst[k * pitch], step, mask, 1, (blkStride, blkStride, 8, 8))
        PipeBarrier(Pipe.V)
