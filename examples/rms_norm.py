"""RMS normalisation in vector registers, for Ascend950PR. It has an attribute and two outputs.

ascend-emu run examples/rms_norm.py:rms_norm bfloat16:512x4096 bfloat16:4096 eps=1e-5
"""

import numpy as np

import ascend_emu as ae
from ascend_emu import Reg

LANES = 64  # of float32, in which all types are computed
WIDEN = Reg.CastTrait(Reg.RegLayout.ZERO, Reg.SatMode.NO_SAT, Reg.MaskMergeMode.ZEROING, ae.RoundMode.CAST_NONE)
NARROW = Reg.CastTrait(Reg.RegLayout.ZERO, Reg.SatMode.NO_SAT, Reg.MaskMergeMode.ZEROING, ae.RoundMode.CAST_RINT)
MOST_ROWS = 256


class RmsTiling(ae.TilingData):
    rows: np.uint64
    cols: np.uint32
    pitch: np.uint32  # elements from row to row in UB
    rows_a_tile: np.uint32
    eps: np.float32


def outputs(x, gamma, *, eps=1e-6):
    """y = x * rstd * gamma, and rstd = 1 / sqrt(mean(x^2) + eps) along the last axis."""
    if x.dtype.name not in ("float16", "bfloat16", "float32") or gamma.dtype != x.dtype:
        raise ae.InputError(f"rms_norm takes x and gamma of one floating type up to 32 bits, not {x} and {gamma}")
    if not x.shape or gamma.shape != x.shape[-1:] or not gamma.size:
        raise ae.InputError(f"gamma needs an element for each of at least one column of {x}, but is {gamma}")
    return ae.Spec(x.shape, x.dtype), ae.Spec((*x.shape[:-1], 1), np.float32)


def tiling(x, gamma, *, chip, eps=1e-6):
    if chip.arch != 3510:
        raise ae.InputError(f"rms_norm needs vector registers, which {chip} lacks")
    rows, row_bytes = x.size // gamma.size, -(-gamma.nbytes // 32) * 32
    fitting = (chip.ub_bytes - row_bytes - 2 * 4 * MOST_ROWS) // (4 * row_bytes)  # x and y are double-buffered
    if fitting < 1:
        raise ae.InputError(f"rows of {gamma.size} {x.dtype} elements do not fit in UB five times over")
    rows_a_tile = min(fitting, MOST_ROWS, -(-rows // chip.cores))
    data = RmsTiling(rows, gamma.size, row_bytes // x.dtype.itemsize, rows_a_tile, eps)
    return ae.Plan(key=0, block_dim=min(chip.cores, -(-rows // rows_a_tile)), data=data)


def load(pointer, mask):
    value = Reg.RegTensor(np.float32)
    if pointer.dtype == np.float32:
        Reg.LoadAlign(value, pointer)
    else:
        narrow = Reg.RegTensor(pointer.dtype)
        Reg.LoadAlign(narrow, pointer, dist=Reg.LoadDist.DIST_UNPACK_B16)
        Reg.Cast(value, narrow, mask, WIDEN)
    return value


def store(pointer, value, mask):
    if pointer.dtype == np.float32:
        Reg.StoreAlign(pointer, value, mask)
    else:
        narrow = Reg.RegTensor(pointer.dtype)
        Reg.Cast(narrow, value, mask, NARROW)
        Reg.StoreAlign(pointer, narrow, mask, dist=Reg.StoreDist.DIST_PACK_B32)


@ae.vector_function
def normalize(y, rstd, x, gamma, rows, cols, pitch, share, eps):
    every, one, strips = Reg.CreateMask(np.float32), Reg.RegTensor(np.float32), (cols + LANES - 1) // LANES
    Reg.Duplicate(one, 1.0)
    for row in Reg.range(rows):
        scale, left = Reg.RegTensor(np.float32), Reg.Counter(cols)
        Reg.Duplicate(scale, 0.0)
        for i in Reg.range(strips):
            mask = Reg.UpdateMask(left, np.float32)
            square = load(x + row * pitch + i * LANES, mask)
            Reg.Mul(square, square, square, mask)  # lanes past the row's end become 0
            Reg.Add(scale, scale, square, every)
        Reg.Reduce(scale, scale, every, type=Reg.ReduceType.SUM)
        Reg.Duplicate(scale, scale, every)
        Reg.Muls(scale, scale, share, every)
        Reg.Adds(scale, scale, eps, every)
        Reg.Sqrt(scale, scale, every)
        Reg.Div(scale, one, scale, every)
        Reg.StoreAlign(rstd + row, scale, every, dist=Reg.StoreDist.DIST_FIRST_ELEMENT_B32)
        left = Reg.Counter(cols)
        for i in Reg.range(strips):
            mask = Reg.UpdateMask(left, np.float32)
            value = load(x + row * pitch + i * LANES, mask)
            Reg.Mul(value, value, scale, mask)
            Reg.Mul(value, value, load(gamma + i * LANES, mask), mask)
            store(y + row * pitch + i * LANES, value, mask)


@ae.kernel
def kernel(x, gamma, y, rstd, workspace, tiling):
    pipe, dtype, cols, step = ae.TPipe(), x.dtype, tiling.cols, tiling.rows_a_tile
    gamma_in, x_in = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECIN, 1)
    y_out, rstd_out = ae.TQue(ae.TPosition.VECOUT, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(gamma_in, 1, tiling.pitch * dtype.itemsize)
    pipe.InitBuffer(x_in, 2, step * tiling.pitch * dtype.itemsize)
    pipe.InitBuffer(y_out, 2, step * tiling.pitch * dtype.itemsize)
    pipe.InitBuffer(rstd_out, 2, step * 4)

    def fetch(queue, source, rows):
        tensor = queue.AllocTensor(dtype)
        ae.DataCopyPad(tensor, source, (rows, cols * dtype.itemsize, 0, 0), ae.DataCopyPadExtParams())
        queue.EnQue(tensor)
        return queue.DeQue(dtype)

    def deliver(queue, tensor, target, bursts):
        queue.EnQue(tensor)
        tensor = queue.DeQue(tensor.dtype)
        ae.DataCopyPad(target, tensor, bursts)
        queue.FreeTensor(tensor)

    weights = fetch(gamma_in, gamma, 1)
    for row in range(ae.GetBlockIdx() * step, tiling.rows, ae.GetBlockNum() * step):
        rows = min(step, tiling.rows - row)
        src, dst, scales = fetch(x_in, x[row * cols], rows), y_out.AllocTensor(dtype), rstd_out.AllocTensor(np.float32)
        pointers = (each.GetPhyAddr() for each in (dst, scales, src, weights))
        normalize(*pointers, rows, cols, tiling.pitch, 1 / cols, tiling.eps)
        x_in.FreeTensor(src)
        deliver(y_out, dst, y[row * cols], (rows, cols * dtype.itemsize, 0, 0))
        deliver(rstd_out, scales, rstd[row], (1, rows * 4, 0, 0))
    gamma_in.FreeTensor(weights)


def reference(x, gamma, *, eps=1e-6):
    x = x.astype(np.float64)
    rstd = 1 / np.sqrt((x * x).mean(axis=-1, keepdims=True) + np.float32(eps))
    return x * rstd * gamma.astype(np.float64), rstd


rms_norm = ae.Operator("rms_norm", outputs=outputs, tiling=tiling, reference=reference, kernels={0: kernel})
