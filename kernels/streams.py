"""How tiles travel between GM and UB. Every tensor has a double-buffered queue."""

from functools import reduce
from itertools import product
from operator import mul

import numpy as np

import ascend_emu as ae
from ascend_emu.kernels.tiles import AxisTiling, Tile
from ascend_emu.tiling.broadcast import NDDMA_AXES
from ascend_emu.tiling.keys import DType


class Outbound:
    def __init__(self, pipe: ae.TPipe, gm: ae.GlobalTensor, dtype: DType, elements: int, packed: int = 1) -> None:
        """`packed` elements of a tile make one of this tensor."""
        self.gm, self.dtype, self.packed = gm, dtype, packed
        self.queue = ae.TQue(ae.TPosition.VECOUT, 1)
        pipe.InitBuffer(self.queue, 2, elements // packed * dtype.itemsize)

    def open(self) -> ae.LocalTensor:
        return self.queue.AllocTensor(self.dtype)

    def send(self, local: ae.LocalTensor, tile: Tile) -> None:
        self.queue.EnQue(local)
        local = self.queue.DeQue(self.dtype)
        burst = ae.DataCopyExtParams(1, tile.size // self.packed * self.dtype.itemsize, 0, 0, 0)
        ae.DataCopyPad(self.gm[tile.starts[-1] // self.packed], local, burst)
        self.queue.FreeTensor(local)


class Inbound:
    """An input whose tiles are contiguous in GM."""

    def __init__(self, pipe: ae.TPipe, gm: ae.GlobalTensor, dtype: DType, elements: int) -> None:
        self.gm, self.dtype = gm, dtype
        self.queue = ae.TQue(ae.TPosition.VECIN, 1)
        pipe.InitBuffer(self.queue, 2, elements * dtype.itemsize)

    def take(self, start: int, tile: Tile) -> ae.LocalTensor:
        local = self.queue.AllocTensor(self.dtype)
        self.copy(local, self.gm[start], tile)
        self.queue.EnQue(local)
        return self.queue.DeQue(self.dtype)

    def copy(self, local: ae.LocalTensor, source: ae.GlobalTensor, tile: Tile) -> None:
        ae.DataCopyPad(local, source, ae.DataCopyExtParams(1, tile.size * self.dtype.itemsize, 0, 0, 0))

    def release(self, local: ae.LocalTensor) -> None:
        self.queue.FreeTensor(local)


class Repeated(Inbound):
    """An input that is repeated within a tile. Its axes are the tile's, from the split axis inwards."""

    def __init__(self, pipe: ae.TPipe, gm: ae.GlobalTensor, dtype: DType, tiling: AxisTiling, number: int) -> None:
        super().__init__(pipe, gm, dtype, tiling.elemNum)
        axes = slice(tiling.ubSplitAxis, tiling.shapeLen)
        self.strides, self.tile_strides = tiling.inputStrides[number][axes], tiling.outputStrides[axes]
        self.dims = tiling.outputDims[axes]


class ByNddma(Repeated):
    """The 950 expands it on the way in: a source stride of 0 repeats."""

    def copy(self, local: ae.LocalTensor, source: ae.GlobalTensor, tile: Tile) -> None:
        if self.strides[0] == 0 and tile.along >= 2:
            return  # the queue's two buffers alternate, and this one still holds the same data
        sizes = (tile.rows, *self.dims[1:])
        loops = (each[::-1][:NDDMA_AXES] for each in (self.strides, self.tile_strides, sizes))
        params = ae.NdDmaParams(ae.NdDmaLoopInfo(*loops))
        for index in product(*map(range, sizes[:-NDDMA_AXES])):
            ae.DataCopy(
                local[sum(map(mul, index, self.tile_strides))], source[sum(map(mul, index, self.strides))], params
            )


@ae.Formula
def _offsets(v: ae.Values, middle: ae.Value, *terms: ae.Value) -> ae.Value:
    """The sum of floor(index / stride) * weight. `middle` is the index plus a half, which keeps each floor exact."""
    pairs = zip(terms[::2], terms[1::2], strict=True)
    return reduce(v.Add, (v.Truncate(middle * inverse, ae.RoundMode.CAST_FLOOR) * weight for inverse, weight in pairs))


class ByGather(Repeated):
    """The older chips copy its distinct elements, which are contiguous, and expand them with a table of offsets."""

    def __init__(
        self,
        pipe: ae.TPipe,
        gm: ae.GlobalTensor,
        dtype: DType,
        tiling: AxisTiling,
        number: int,
        scratch: ae.LocalTensor,
    ) -> None:
        super().__init__(pipe, gm, dtype, tiling, number)
        self.expanded = reserve(pipe, dtype, tiling.elemNum)
        self.offsets = reserve(pipe, np.dtype(np.uint32), tiling.elemNum)
        self.halves = scratch.ReinterpretCast(np.float16), scratch.ReinterpretCast(np.float16)[tiling.elemNum]
        self.row = 1 + sum((dim - 1) * stride for dim, stride in zip(self.dims[1:], self.strides[1:], strict=True))
        self.held = (-1, 0)  # the start and the rows of what is expanded
        self._tabulate(min(tiling.ubFormer, self.dims[0]) * self.tile_strides[0], scratch)

    def _tabulate(self, count: int, scratch: ae.LocalTensor) -> None:
        # One step along an axis advances by its stride, less the way that the next axis in has come.
        spans = [*map(mul, self.strides[1:], self.dims[1:]), 0]
        weights = [
            (stride - span) * max(self.dtype.itemsize, 2) for stride, span in zip(self.strides, spans, strict=True)
        ]
        terms = [
            n for stride, weight in zip(self.tile_strides, weights, strict=True) if weight for n in (1 / stride, weight)
        ]
        offsets, middle = self.offsets.ReinterpretCast(np.int32), self.offsets.ReinterpretCast(np.float32)
        if terms:
            ae.CreateVecIndex(middle, 0.5, count)
            ae.PipeBarrier(ae.PIPE_V)
            _offsets(offsets, middle, *terms, count=count, scratch=scratch)
        else:
            ae.Duplicate(offsets, 0, count)
            ae.PipeBarrier(ae.PIPE_V)

    def take(self, start: int, tile: Tile) -> ae.LocalTensor:
        if start != self.held[0] or tile.rows > self.held[1]:
            distinct = tile._replace(size=(tile.rows - 1) * self.strides[0] + self.row)
            local = super().take(start, distinct)
            self._expand(local, distinct.size, tile.size)
            super().release(local)
            self.held = start, tile.rows
        return self.expanded

    def _expand(self, local: ae.LocalTensor, distinct: int, count: int) -> None:
        if self.dtype.itemsize > 1:
            ae.Gather(self.expanded, local, self.offsets, 0, count)
        else:  # Gather moves no bytes, and float16 holds each exactly
            source, expanded = self.halves
            ae.Cast(source, local, ae.RoundMode.CAST_NONE, distinct)
            ae.PipeBarrier(ae.PIPE_V)
            ae.Gather(expanded, source, self.offsets, 0, count)
            ae.PipeBarrier(ae.PIPE_V)
            ae.Cast(self.expanded, expanded, ae.RoundMode.CAST_RINT, count)
        ae.PipeBarrier(ae.PIPE_V)

    def release(self, local: ae.LocalTensor) -> None:
        """The next tile may want the same expansion."""


def reserve(pipe: ae.TPipe, dtype: DType, elements: int) -> ae.LocalTensor:
    buffer = ae.TBuf(ae.TPosition.VECCALC)
    pipe.InitBuffer(buffer, elements * dtype.itemsize)
    return buffer.Get(dtype)
