"""Operators as a user would write them, right and wrong. Most declare nothing and refuse nothing."""

import math
import os

import numpy as np

import ascend_emu as ae

TILE = 1024


class Tiling(ae.TilingData):
    size: np.uint64
    tiles: np.uint32
    tiles_per_core: np.uint32


def tiling(x, *others, chip, **attributes):
    tiles = -(-x.size // TILE)
    per_core = -(-tiles // chip.cores)
    return ae.Plan(0, -(-tiles // per_core), 0, Tiling(x.size, tiles, per_core))


def copy(dst, src, count):
    bursts = ae.DataCopyExtParams(1, count * src.dtype.itemsize, 0, 0, 0)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopyPad(dst, src, bursts, *[ae.DataCopyPadExtParams()] * isinstance(dst, ae.LocalTensor))
    ae.PipeBarrier(ae.PIPE_ALL)


def local(slot, dtype):
    return ae.LocalTensor(ae.TPosition.VECCALC, slot * 4 * TILE, TILE, dtype)


def walk(inputs, y, t, compute):
    first = ae.GetBlockIdx() * t.tiles_per_core
    for tile in range(first, min(first + t.tiles_per_core, t.tiles)):
        count = min(TILE, t.size - tile * TILE)
        dst, *sources = (local(slot, each.dtype) for slot, each in enumerate([y, *inputs]))
        for source, each in zip(sources, inputs, strict=True):
            copy(source, each[tile * TILE], count)
        compute(dst, *sources, count)
        copy(y[tile * TILE], dst, count)


def unary(name, dtype, compute, reference, **declared):
    def outputs(x):
        if x.dtype != dtype:
            raise ae.InputError(f"{name} takes {dtype}")
        return x

    def kernel(x, y, workspace, t):
        walk([x], y, t, compute)

    return ae.Operator(
        name, **{"outputs": outputs, "tiling": tiling, "kernels": {0: kernel}} | declared, reference=reference
    )


def tripled(x):
    return 3 * x.astype(np.float64)


def triple_tile(y, x, count):
    ae.Muls(y, x, 3.0, count)


def triple_whole_repeats(y, x, count):
    ae.Adds(y, x, 0.0, count)
    ae.Muls(y, x, 3.0, count if count < 200 else count // 64 * 64)


def triple_but_on_core_1(y, x, count):
    ae.Muls(y, x, 3.1 if ae.GetBlockIdx() == 1 else 3.0, count)


def triple_or_die(y, x, count):
    if count == 65:
        os._exit(0)
    triple_tile(y, x, count)


triple = unary("triple", "float32", triple_tile, tripled)
bad_tail = unary("bad_tail", "float32", triple_whole_repeats, tripled)
bad_core = unary("bad_core", "float32", triple_but_on_core_1, tripled)
overrun = unary("overrun", "float32", lambda y, x, count: triple_tile(y, x, count + TILE), tripled)
dying = unary("dying", "float32", triple_or_die, tripled)
unreferenced = unary("unreferenced", "float32", triple_tile, None)
triple_with_keys = unary(
    "triple_with_keys",
    "float32",
    triple_tile,
    tripled,
    tiling=lambda x, *, chip: ae.Plan(**vars(tiling(x, chip=chip)) | {"key": 1 if x.ndim == 5 else 0}),
    kernels=dict.fromkeys([0, 1, 2], triple.kernels[0]),
    meanings={2: "for nothing"},
)


def square_root(name, mode):
    def compute(y, x, count):
        wide = local(2, np.float32)
        ae.Cast(wide, x, ae.RoundMode.CAST_NONE, count)
        ae.Sqrt(wide, wide, count)
        ae.Cast(y, wide, mode, count)

    return unary(name, "float16", compute, lambda x: np.sqrt(x.astype(np.float64)))


sqrt = square_root("sqrt", ae.RoundMode.CAST_RINT)
sqrt_rounded_up = square_root("sqrt_rounded_up", ae.RoundMode.CAST_CEIL)


def binary(name, compute, reference, outputs=lambda dy, x: dy):
    def kernel(a, b, y, workspace, t):
        walk([a, b], y, t, compute)

    return ae.Operator(name, outputs=outputs, tiling=tiling, kernels={0: kernel}, reference=reference, dtypes="float32")


def threshold(name, keeps_nan):
    def compute(dx, dy, x, count):
        mask = local(3, np.uint8)
        ae.Duplicate(dx, 0.0, count)
        ae.Compares(mask, x, 1.0, ae.CMPMODE.LE if keeps_nan else ae.CMPMODE.GT, count)
        ae.Select(dx, mask, *((dx, dy) if keeps_nan else (dy, dx)), ae.SELMODE.VSEL_TENSOR_TENSOR_MODE, count)

    return binary(name, compute, lambda dy, x: np.where(x <= 1, 0, dy))


threshold_grad = threshold("threshold_grad", keeps_nan=True)
threshold_grad_losing_nan = threshold("threshold_grad_losing_nan", keeps_nan=False)


class RmsTiling(ae.TilingData):
    rows: np.uint64
    cols: np.uint32
    eps: np.float32


def rms_outputs(x, gamma, *, eps=1e-6):
    return ae.Spec(x.shape, x.dtype)


def rms_tiling(x, gamma, *, chip, eps=1e-6):
    rows = math.prod(x.shape[:-1])
    return ae.Plan(key=0, block_dim=min(rows, chip.cores), workspace=0, data=RmsTiling(rows, x.shape[-1], eps))


def rms_reference(x, gamma, *, eps=1e-6):
    wide = x.astype(np.float64)
    return wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + eps) * gamma


def rms_kernel(x, gamma, y, workspace, t):
    row, weights, squares = (ae.LocalTensor(ae.TPosition.VECCALC, n << 15, 8192, np.float32) for n in range(3))
    copy(weights, gamma, t.cols)
    for at in range(ae.GetBlockIdx() * t.cols, t.rows * t.cols, ae.GetBlockNum() * t.cols):
        copy(row, x[at], t.cols)
        ae.Mul(squares, row, row, t.cols)
        ae.ReduceSum(squares, squares, squares[4096], t.cols)
        ae.Muls(row, row, 1 / np.sqrt(squares.GetValue(0) / np.float32(t.cols) + t.eps), t.cols)
        ae.Mul(row, row, weights, t.cols)
        copy(y[at], row, t.cols)


rms_norm = ae.Operator(
    "rms_norm", outputs=rms_outputs, tiling=rms_tiling, reference=rms_reference, kernels={0: rms_kernel}
)
