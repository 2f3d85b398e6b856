"""The tiles that this core works on, read from each kind of tiling data."""

from collections.abc import Callable, Iterator, Sequence
from operator import sub
from typing import Any, NamedTuple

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


class Share(NamedTuple):
    """A core's run of tiles."""

    walk: Callable[[Any, int, int], Iterator[Tile]]  # gives the tiles, from the tiling data, `first` and `stop`
    first: int
    stop: int

    def tiles(self, tiling: Any) -> Iterator[Tile]:
        """With their starts counted from the first one's."""
        origin = self.origin(tiling)
        return (Tile(tuple(map(sub, tile.starts, origin)), *tile[1:]) for tile in self.walk(tiling, *self[1:]))

    def origin(self, tiling: Any) -> Sequence[int]:
        return next(self.walk(tiling, *self[1:])).starts

    def earliest_alike(self, tiling: Any) -> "Share":
        """The first share that has the same `tiles`."""
        shift = self.first - self.first % _period(tiling, *self[1:]) if self.walk is _along_axes else self.first
        return Share(self.walk, self.first - shift, self.stop - shift)


def elementwise(tiling: ElementwiseTiling) -> Share:
    first = ae.GetBlockIdx() * tiling.blockFormer
    return Share(_flat, first, min(first + tiling.blockFormer, tiling.dim0))


def with_scalar(tiling: ScalarTiling) -> Share:
    size = tiling.blockFactor * tiling.ubFactor
    first = ae.GetBlockIdx() * size
    return Share(_flat, first, min(first + size, tiling.totalSize))


def broadcast(tiling: BinaryTiling | TernaryTiling) -> Share:
    core = ae.GetBlockIdx()
    first, count = core * tiling.blockFormer, tiling.blockTail if core == ae.GetBlockNum() - 1 else tiling.blockFormer
    return Share(_along_axes, first, first + count)


def shared_evenly(tiling: PlaneTiling) -> Share:
    """The first cores take a tile more than the others."""
    core, (least, rest) = ae.GetBlockIdx(), divmod(tiling.dimProductBeforeUbInner, ae.GetBlockNum())
    first = core * (least + 1) if core < rest else core * least + rest
    return Share(_along_axes, first, first + least + (core < rest))


def _flat(tiling: ElementwiseTiling | ScalarTiling, first: int, stop: int) -> Iterator[Tile]:
    step = tiling.ubFactor if isinstance(tiling, ScalarTiling) else tiling.ubFormer
    for done in range(0, stop - first, step):
        yield Tile((first + done, first + done), min(step, stop - first - done))


def _period(tiling: AxisTiling, first: int, stop: int) -> int:
    """By how many tiles a run can move and stay alike: it must wrap round the same axes, and keep any tail tile."""
    period = 1
    for size in (tiling.ubOuter, *reversed(tiling.outputDims[: tiling.ubSplitAxis])):
        if first // (period * size) == (stop - 1) // (period * size):
            break
        period *= size
    return period if stop % tiling.ubOuter else max(period, tiling.ubOuter)


def _along_axes(tiling: AxisTiling, first: int, stop: int) -> Iterator[Tile]:
    axis, tensors = tiling.ubSplitAxis, (*tiling.inputStrides, tiling.outputStrides)
    for done in range(stop - first):
        rest, position = divmod(first + done, tiling.ubOuter)
        starts = [position * tiling.ubFormer * strides[axis] for strides in tensors]
        for outer in reversed(range(axis)):
            rest, index = divmod(rest, tiling.outputDims[outer])
            starts = [start + index * strides[outer] for start, strides in zip(starts, tensors, strict=True)]
        rows = tiling.ubTail if position == tiling.ubOuter - 1 else tiling.ubFormer
        yield Tile(starts, rows * tiling.outputStrides[axis], rows, min(done, position))
