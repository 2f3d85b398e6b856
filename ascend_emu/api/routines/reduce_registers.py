"""Reductions of a matrix in registers. They need no scratch, and take rows that start at any element."""

from typing import Any

import numpy as np

from ascend_emu.api import elementwise, reg
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.rows import Plane, Primitive, pieces
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.dtypes import BF16, DType
from ascend_emu.isa.enums import ReduceType
from ascend_emu.isa.reductions import neutral

MOST_TURNS = 0xFFFF  # of a hardware loop
_KINDS = {"Add": ReduceType.SUM, "Max": ReduceType.MAX, "Min": ReduceType.MIN}
_WAYS = 4  # accumulators down a column, which shorten the chains of latency and of rounding


def _start(name: str, dtype: DType) -> Any:
    register = reg.RegTensor(dtype)
    reg.Duplicate(register, np.array(neutral(dtype, _KINDS[name]) if name in _KINDS else 1, dtype).item())
    return register


def _load(src: Pointer, aligned: bool) -> Any:
    register = reg.RegTensor(src.dtype)
    (reg.LoadAlign if aligned else reg.Load)(register, src)
    return register


@vector_function
def _each_row(dst: Pointer, src: Pointer, rows: int, width: int, pitch: int, name: str, aligned: bool) -> None:
    dtype, combine = src.dtype, getattr(reg, name)
    lanes, every, idle = REPEAT // dtype.itemsize, reg.CreateMask(dtype), _start(name, dtype)
    for row in reg.range(rows):
        total, left = _start(name, dtype), reg.Counter(width)
        for i in reg.range((width + lanes - 1) // lanes):
            x = _load(src + row * pitch + i * lanes, aligned)
            reg.Select(x, x, idle, reg.UpdateMask(left, dtype))
            combine(total, total, x, every)
        if name in _KINDS and dtype.itemsize > 1 and dtype != BF16:
            reg.Reduce(total, total, every, type=_KINDS[name])
        else:
            even, odd = reg.RegTensor(dtype), reg.RegTensor(dtype)
            for _ in range(lanes.bit_length() - 1):
                reg.DeInterleave(even, odd, total, total)
                combine(total, even, odd, every)
        reg.Store(dst + row, total, 1)


@vector_function
def _each_column(dst: Pointer, src: Pointer, turns: int, rest: int, width: int, name: str, aligned: bool) -> None:
    dtype, combine = src.dtype, getattr(reg, name)
    lanes, left = REPEAT // dtype.itemsize, reg.Counter(width)
    for i in reg.range((width + lanes - 1) // lanes):
        mask, totals = reg.UpdateMask(left, dtype), tuple(_start(name, dtype) for _ in range(_WAYS))
        for turn in reg.range(turns):
            for way in range(_WAYS):
                combine(totals[way], totals[way], _load(src + (turn * _WAYS + way) * width + i * lanes, aligned), mask)
            del way  # or the trace would take it for a variable that the loop carries
        for row in reg.range(rest):
            combine(totals[0], totals[0], _load(src + (turns * _WAYS + row) * width + i * lanes, aligned), mask)
        combine(totals[0], totals[0], totals[1], mask)
        combine(totals[2], totals[2], totals[3], mask)
        combine(totals[0], totals[0], totals[2], mask)
        reg.StoreAlign(dst + i * lanes, totals[0], mask)


_NAMES = {getattr(elementwise, name): name for name in ("Add", "Max", "Min", "Mul")}


def _is_aligned(src: Plane) -> bool:
    return src.pitch * src.dtype.itemsize % BLOCK == 0


def reduce_each_row(combine: Primitive, rows: int, width: int, dst: LocalTensor, src: Plane) -> None:
    for first, count in pieces(rows, MOST_TURNS):
        source = src.at(first).GetPhyAddr()
        _each_row(dst.GetPhyAddr(first), source, count, width, src.pitch, _NAMES[combine], _is_aligned(src))


def reduce_each_column(combine: Primitive, rows: int, dst: LocalTensor, src: Plane) -> None:
    pointers = dst.GetPhyAddr(), src.tensor.GetPhyAddr()
    _each_column(*pointers, *divmod(rows, _WAYS), src.pitch, _NAMES[combine], _is_aligned(src))
