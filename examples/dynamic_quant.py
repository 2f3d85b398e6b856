"""Quantisation to int8 by the largest magnitude, for Ascend910B. It has an optional input and two outputs.

The scalar unit reads each row's maximum with GetValue. With `per_tensor`, the cores first pool their maxima in the
workspace, and meet at SyncAll.

    ascend-emu run examples/dynamic_quant.py:dynamic_quant float16:512x4096 --chip Ascend910B1
"""

import numpy as np

import ascend_emu as ae

PER_ROW, PER_TENSOR = 0, 1
MOST_COLS = 10240
LIMIT = np.float32(127)


class QuantTiling(ae.TilingData):
    rows: np.uint64
    cols: np.uint32


def outputs(x, smooth=None, *, per_tensor=False):
    """y = round(x * smooth / scale) and scale = max |x * smooth| / 127, for each row or for the whole tensor."""
    if x.dtype.name not in ("float16", "bfloat16") or not x.shape or not 0 < x.shape[-1] <= MOST_COLS:
        raise ae.InputError(f"dynamic_quant takes float16 or bfloat16 rows of 1 to {MOST_COLS} elements, not {x}")
    if smooth is not None and smooth != ae.Spec(x.shape[-1:], x.dtype):
        raise ae.InputError(f"smooth needs an element of x's type for each column of {x}, but is {smooth}")
    if per_tensor and not x.size:
        raise ae.InputError("an empty tensor has no scale")
    return ae.Spec(x.shape, np.int8), ae.Spec((1,) if per_tensor else x.shape[:-1], np.float32)


def tiling(x, smooth=None, *, chip, per_tensor=False):
    if chip.arch not in (2201, 3510):
        raise ae.InputError(f"dynamic_quant is written for Ascend910B, and runs on Ascend950PR, but not on {chip}")
    rows = x.size // x.shape[-1]
    cores = min(rows, chip.cores)
    key, workspace = (PER_TENSOR, 32 * cores) if per_tensor else (PER_ROW, 0)
    return ae.Plan(key, cores, workspace, QuantTiling(rows, x.shape[-1]))


class Quantizer:
    """One core's buffers, and the steps on one row."""

    def __init__(self, x, smooth, y, tiling):
        self.x, self.y, self.cols, self.pipe = x, y, tiling.cols, ae.TPipe()
        self.rows = range(ae.GetBlockIdx(), tiling.rows, ae.GetBlockNum())
        self.inq, self.outq = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
        self.numbers = ae.TQue(ae.TPosition.VECOUT, 1)
        self.pipe.InitBuffer(self.inq, 2, max(2 * self.cols, 32 * ae.GetBlockNum()))
        self.pipe.InitBuffer(self.outq, 2, self.cols)
        self.pipe.InitBuffer(self.numbers, 2, 32)
        self.values, self.work, self.smooth = self.plane(), self.plane(), None
        if smooth is not None:
            self.smooth = self.plane()
            self.widen(self.smooth, smooth)

    def plane(self):
        buffer = ae.TBuf(ae.TPosition.VECCALC)
        self.pipe.InitBuffer(buffer, 4 * max(self.cols, 64))
        return buffer.Get(np.float32)

    def fetch(self, source, count):
        tensor = self.inq.AllocTensor(source.dtype)
        ae.DataCopyPad(tensor, source, (1, count * source.dtype.itemsize, 0, 0), ae.DataCopyPadExtParams())
        self.inq.EnQue(tensor)
        return self.inq.DeQue(source.dtype)

    def deliver(self, queue, tensor, target, count):
        queue.EnQue(tensor)
        tensor = queue.DeQue(tensor.dtype)
        ae.DataCopyPad(target, tensor, (1, count * tensor.dtype.itemsize, 0, 0))
        queue.FreeTensor(tensor)

    def widen(self, plane, source):
        narrow = self.fetch(source, self.cols)
        ae.Cast(plane, narrow, ae.RoundMode.CAST_NONE, self.cols)
        self.inq.FreeTensor(narrow)

    def load(self, row):
        self.widen(self.values, self.x[row * self.cols])
        if self.smooth is not None:
            ae.Mul(self.values, self.values, self.smooth, self.cols)

    def largest(self):
        ae.Abs(self.work, self.values, self.cols)
        ae.ReduceMax(self.work, self.work, self.work, self.cols)
        return self.work.GetValue(0)

    def quantize(self, row, largest):
        """There is no cast from float32 to int8. Rounding first makes the way through float16 exact."""
        ae.Muls(self.values, self.values, LIMIT / largest if largest else 0, self.cols)
        ae.Cast(self.values, self.values, ae.RoundMode.CAST_RINT, self.cols)
        halves, dst = self.work.ReinterpretCast(np.float16), self.outq.AllocTensor(np.int8)
        ae.Cast(halves, self.values, ae.RoundMode.CAST_RINT, self.cols)
        ae.Cast(dst, halves, ae.RoundMode.CAST_RINT, self.cols)
        self.deliver(self.outq, dst, self.y[row * self.cols], self.cols)

    def write(self, target, number, copies=1):
        block = self.numbers.AllocTensor(np.float32)
        ae.Duplicate(block, number, copies)
        self.deliver(self.numbers, block, target, copies)


@ae.kernel
def per_row(x, smooth, y, scale, workspace, tiling):
    core = Quantizer(x, smooth, y, tiling)
    for row in core.rows:
        core.load(row)
        largest = core.largest()
        core.quantize(row, largest)
        core.write(scale[row], largest / LIMIT)


@ae.kernel
def per_tensor(x, smooth, y, scale, workspace, tiling):
    core, maxima, largest = Quantizer(x, smooth, y, tiling), workspace.ReinterpretCast(np.float32), np.float32(0)
    for row in core.rows:
        core.load(row)
        largest = np.maximum(largest, core.largest())
    core.write(maxima[8 * ae.GetBlockIdx()], largest, copies=8)
    ae.SyncAll()
    pooled = core.fetch(maxima, 8 * ae.GetBlockNum())
    ae.ReduceMax(core.work, pooled, core.work, 8 * ae.GetBlockNum())
    core.inq.FreeTensor(pooled)
    largest = core.work.GetValue(0)
    for row in core.rows:
        core.load(row)
        core.quantize(row, largest)
    if ae.GetBlockIdx() == 0:
        core.write(scale, largest / LIMIT)


def scaled(x, smooth, per_tensor):
    """The results before rounding, and the scales."""
    values = x.astype(np.float64) * (1 if smooth is None else smooth.astype(np.float64))
    scale = np.abs(values).max(axis=None if per_tensor else -1, keepdims=True) / 127
    ratio = np.divide(values, scale, out=np.zeros_like(values), where=scale != 0)
    return ratio, scale.reshape(1 if per_tensor else x.shape[:-1])


def reference(x, smooth=None, *, per_tensor=False):
    ratio, scale = scaled(x, smooth, per_tensor)
    return np.rint(np.nan_to_num(ratio)).astype(np.int8), scale


def tolerance(x, smooth=None, *, chip, per_tensor=False):
    """float32 may round the other way where the exact result is all but half-way between two integers."""
    ratio, _ = scaled(x, smooth, per_tensor)
    return ae.Tolerance(atol=(np.abs(np.abs(ratio) % 1 - 0.5) < 1e-4) * 1), ae.Tolerance(ulps=2)


dynamic_quant = ae.Operator(
    "dynamic_quant",
    outputs=outputs,
    tiling=tiling,
    reference=reference,
    tolerance=tolerance,
    kernels={PER_ROW: per_row, PER_TENSOR: per_tensor},
    meanings={PER_ROW: "a scale for each row", PER_TENSOR: "one scale, pooled in the workspace"},
)
