"""Softmax over the last axis, by the high-level routines, for Ascend910B and Ascend950PR.

Rows that fit in UB go through SoftMax, many at a time. Longer ones take two passes in parts, as in flash attention.

    ascend-emu run examples/softmax.py:softmax float16:512x1000 --chip Ascend910B1
"""

import numpy as np

import ascend_emu as ae

WHOLE_ROWS, LONG_ROWS = 0, 1
TILE = 8192  # elements of a queue's buffer; the routines take their scratch from the UB that is left
MOST_ROWS = 255


class SoftmaxTiling(ae.TilingData):
    rows: np.uint64
    cols: np.uint64
    rows_a_tile: np.uint32


def outputs(x):
    """exp(x) / sum(exp(x)) along the last axis."""
    if x.dtype not in (np.float16, np.float32) or not x.shape:
        raise ae.InputError(f"softmax takes float16 or float32 with at least one axis, not {x}")
    return ae.Spec(x.shape, x.dtype)


def padded(count, dtype):
    lanes = 32 // dtype.itemsize
    return -(-count // lanes) * lanes


def tiling(x, *, chip):
    if chip.arch not in (2201, 3510):
        raise ae.InputError(f"softmax is written for Ascend910B and Ascend950PR, not {chip}")
    cols = x.shape[-1]
    rows = x.size // cols
    rows_a_tile = max(1, min(TILE // padded(cols, x.dtype), -(-rows // chip.cores), MOST_ROWS))
    cores = min(chip.cores, -(-rows // rows_a_tile))
    return ae.Plan(WHOLE_ROWS if cols <= TILE else LONG_ROWS, cores, data=SoftmaxTiling(rows, cols, rows_a_tile))


class Stream:
    """Double-buffered queues that carry rows of x in and rows of y out. In UB each row starts on a block."""

    def __init__(self, x, y):
        self.x, self.y, self.pipe = x, y, ae.TPipe()
        self.inq, self.outq = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
        self.pipe.InitBuffer(self.inq, 2, TILE * x.dtype.itemsize)
        self.pipe.InitBuffer(self.outq, 2, TILE * x.dtype.itemsize)

    def fetch(self, at, rows, cols):
        src = self.inq.AllocTensor(self.x.dtype)
        bursts = ae.DataCopyExtParams(rows, cols * src.dtype.itemsize, 0, 0)
        ae.DataCopyPad(src, self.x[at], bursts, ae.DataCopyPadExtParams())
        self.inq.EnQue(src)
        return self.inq.DeQue(src.dtype), ae.SoftMaxShapeInfo(rows, padded(cols, src.dtype), rows, cols)

    def deliver(self, dst, at, rows, cols):
        self.outq.EnQue(dst)
        dst = self.outq.DeQue(dst.dtype)
        ae.DataCopyPad(self.y[at], dst, ae.DataCopyExtParams(rows, cols * dst.dtype.itemsize, 0, 0))
        self.outq.FreeTensor(dst)


@ae.kernel
def whole_rows(x, y, workspace, tiling):
    stream, step = Stream(x, y), tiling.rows_a_tile
    for row in range(ae.GetBlockIdx() * step, tiling.rows, ae.GetBlockNum() * step):
        place = row * tiling.cols, min(step, tiling.rows - row), tiling.cols
        src, shape = stream.fetch(*place)
        dst = stream.outq.AllocTensor(x.dtype)
        ae.SoftMax(dst, src, ae.SoftMaxTiling(), shape)
        stream.inq.FreeTensor(src)
        stream.deliver(dst, *place)


@ae.kernel
def long_rows(x, y, workspace, tiling):
    stream, statistics = Stream(x, y), ae.TBuf(ae.TPosition.VECCALC)
    stream.pipe.InitBuffer(statistics, 3 * 32)
    total, top, rescale = (statistics.Get(np.float32)[8 * block] for block in range(3))
    rescale = rescale.ReinterpretCast(x.dtype)
    for row in range(ae.GetBlockIdx(), tiling.rows, ae.GetBlockNum()):
        parts = [(row * tiling.cols + at, 1, min(TILE, tiling.cols - at)) for at in range(0, tiling.cols, TILE)]
        ae.Duplicate(total, 0, 8)
        ae.Duplicate(top, np.finfo(np.float32).min, 8)  # not -inf: a part that is all -inf would give NaN
        for place in parts:
            src, shape = stream.fetch(*place)
            ae.SoftmaxFlashV2(src, total, top, src, rescale, total, top, ae.SoftMaxTiling(), shape, isUpdate=True)
            stream.inq.FreeTensor(src)
        for place in parts:
            src, shape = stream.fetch(*place)
            dst = stream.outq.AllocTensor(x.dtype)
            ae.SimpleSoftMax(dst, total, top, src, ae.SoftMaxTiling(), shape)
            stream.inq.FreeTensor(src)
            stream.deliver(dst, *place)


def reference(x):
    e = np.exp(x.astype(np.float64) - x.max(axis=-1, keepdims=True, initial=-np.inf))
    return e / e.sum(axis=-1, keepdims=True)


softmax = ae.Operator(
    "softmax",
    outputs=outputs,
    tiling=tiling,
    reference=reference,
    kernels={WHOLE_ROWS: whole_rows, LONG_ROWS: long_rows},
    meanings={WHOLE_ROWS: "whole rows in UB", LONG_ROWS: "long rows, in two passes"},
)
