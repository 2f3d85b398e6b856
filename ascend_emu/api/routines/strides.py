"""Copies that read their source by strides, on chips with registers: broadcasts and permutations of axes."""

from itertools import product
from typing import Any

from ascend_emu.api import reg
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.reduce_registers import MOST_TURNS
from ascend_emu.api.routines.rows import pieces
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.dtypes import S16, S32, U16, U32, UNSIGNED_OF_BITS

_MOST_INDEX = 0xFFFF  # of a Gather in lanes of 16 bits


@vector_function
def _write_rows(dst: Pointer, src: Pointer, rows: int, width: int, step: int, fills: bool, aligned: bool) -> None:
    """Each row is a copy of a row of src, or is filled with one element of it."""
    lanes, x = REPEAT // dst.dtype.itemsize, reg.RegTensor(dst.dtype)
    every, whole = reg.CreateMask(dst.dtype), (width - 1) // lanes
    tail = reg.UpdateMask(reg.Counter(width - whole * lanes), dst.dtype)

    def move(row: Any, at: Any, mask: reg.MaskReg, count: Any) -> None:
        if not fills:
            (reg.LoadAlign if aligned else reg.Load)(x, src + row * step + at)
        (reg.StoreAlign if aligned else reg.Store)(dst + row * width + at, x, mask if aligned else count)

    for row in reg.range(rows):
        if fills:
            reg.Load(x, src + row * step)
            reg.Duplicate(x, x, every)
        for i in reg.range(whole):
            move(row, i * lanes, every, lanes)
        move(row, whole * lanes, tail, width - whole * lanes)


@vector_function
def _gather_rows(dst: Pointer, src: Pointer, rows: int, width: int, step: int, stride: int, lanes: int) -> None:
    """Each row takes every `stride`th element of src, so many `lanes` at a time. Bytes come widened to 16 bits."""
    signed, dtype = (S32, U32) if dst.dtype.itemsize == 4 else (S16, U16)
    index, x, whole = reg.RegTensor(dtype), reg.RegTensor(dtype), (width - 1) // lanes
    reg.Arange(index.ReinterpretCast(signed), 0)
    reg.Muls(index, index, stride & _MOST_INDEX, reg.CreateMask(dtype))

    def move(row: Any, at: Any, count: int) -> None:
        reg.Gather(x, src + row * step + at * stride, index, reg.UpdateMask(reg.Counter(count), dtype))
        narrow = x if dst.dtype == dtype else reg.RegTensor(dst.dtype)
        if narrow is not x:
            reg.Pack(narrow, x)
        reg.Store(dst + row * width + at, narrow, count)

    for row in reg.range(rows):
        for i in reg.range(whole):
            move(row, i * lanes, lanes)
        move(row, whole * lanes, width - whole * lanes)


def copy_strided(dst: LocalTensor, src: LocalTensor, axes: list[tuple[int, int]], aligned: bool = True) -> None:
    """Fills a dense dst, given the extent and the source's stride of each of its axes. Both start on a block if
    `aligned`."""
    *outer, (rows, step), (width, stride) = axes if axes[1:] else [(1, 0), *axes]
    size = dst.dtype.itemsize
    to, source = (each.ReinterpretCast(UNSIGNED_OF_BITS[8 * size]).GetPhyAddr() for each in (dst, src))
    starts = map(sum, product(*([k * each for k in range(extent)] for extent, each in outer)))
    for number, start in enumerate(starts):
        for first, count in pieces(rows, MOST_TURNS):
            pointers = to + (number * rows + first) * width, source + start + first * step
            if stride > 1:
                lanes = min(REPEAT // max(size, 2), _MOST_INDEX // stride + 1)
                _gather_rows(*pointers, count, width, step, stride, lanes)
            else:
                _write_rows(*pointers, count, width, step, not stride, aligned and width * size % BLOCK == 0)
