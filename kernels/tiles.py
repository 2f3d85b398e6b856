"""The tiles that this core works on, read from each kind of tiling data."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import ascend_emu as ae
from ascend_emu.tiling.broadcast import BinaryTiling, TernaryTiling
from ascend_emu.tiling.elementwise import ElementwiseTiling
from ascend_emu.tiling.pow import ScalarTiling
from ascend_emu.tiling.ub import PlaneTiling

AxisTiling = BinaryTiling | TernaryTiling | PlaneTiling


class Tile(NamedTuple):
    starts: Sequence[int]  # the first element in each input, then in the output
    size: int  # of the output, in elements
    rows: int = 0  # indices of the split axis
    along: int = 0  # how many of this core's tiles come straight before it along the split axis


def elementwise(tiling: ElementwiseTiling) -> Iterator[Tile]:
    first = ae.GetBlockIdx() * tiling.blockFormer
    return _flat(first, min(first + tiling.blockFormer, tiling.dim0), tiling.ubFormer)


def with_scalar(tiling: ScalarTiling) -> Iterator[Tile]:
    share = tiling.blockFactor * tiling.ubFactor
    first = ae.GetBlockIdx() * share
    return _flat(first, min(first + share, tiling.totalSize), tiling.ubFactor)


def broadcast(tiling: BinaryTiling | TernaryTiling) -> Iterator[Tile]:
    core = ae.GetBlockIdx()
    first, count = core * tiling.blockFormer, tiling.blockTail if core == ae.GetBlockNum() - 1 else tiling.blockFormer
    return _along_axes(tiling, first, first + count)


def shared_evenly(tiling: PlaneTiling) -> Iterator[Tile]:
    core, cores, total = ae.GetBlockIdx(), ae.GetBlockNum(), tiling.dimProductBeforeUbInner
    return _along_axes(tiling, core * total // cores, (core + 1) * total // cores)


def _flat(first: int, stop: int, step: int) -> Iterator[Tile]:
    for start in range(first, stop, step):
        yield Tile((start, start), min(step, stop - start))


def _along_axes(tiling: AxisTiling, first: int, stop: int) -> Iterator[Tile]:
    axis, tensors = tiling.ubSplitAxis, (*tiling.inputStrides, tiling.outputStrides)
    for number in range(first, stop):
        rest, position = divmod(number, tiling.ubOuter)
        starts = [position * tiling.ubFormer * strides[axis] for strides in tensors]
        for outer in reversed(range(axis)):
            rest, index = divmod(rest, tiling.outputDims[outer])
            starts = [start + index * strides[outer] for start, strides in zip(starts, tensors, strict=True)]
        rows = tiling.ubTail if position == tiling.ubOuter - 1 else tiling.ubFormer
        yield Tile(starts, rows * tiling.outputStrides[axis], rows, min(position, number - first))
