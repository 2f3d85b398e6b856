"""An operator that updates a cache in place, and one over lists of tensors."""

import numpy as np

import ascend_emu as ae


class Rows(ae.TilingData):
    start: np.uint32
    width: np.uint32


def _copy(dst, src, count):
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopyPad(dst, src, ae.DataCopyExtParams(1, 4 * count, 0, 0))
    ae.PipeBarrier(ae.PIPE_ALL)


def _append_outputs(cache, new, *, row=0):
    if (cache.dtype, new.dtype) != (np.float32,) * 2 or cache.shape[1:] != new.shape or new.ndim != 1:
        raise ae.InputError("append takes a float32 cache and one row for it")
    if not 0 < new.size <= 4096 or row >= cache.shape[0]:
        raise ae.InputError("no such row")
    return new, cache


def _append_kernel(cache, new, old, cache_out, workspace, tiling):
    t = ae.LocalTensor(ae.TPosition.VECCALC, 0, 4096, np.float32)
    for dst, src in ((t, cache[tiling.start]), (old, t), (t, new), (cache_out[tiling.start], t)):
        _copy(dst, src, tiling.width)


def _append_reference(cache, new, *, row=0):
    old = cache[row].copy()
    cache[row] = new
    return old, cache


append = ae.Operator(
    "append",
    outputs=_append_outputs,
    tiling=lambda cache, new, *, chip, row=0: ae.Plan(0, 1, data=Rows(row * new.size, new.size)),
    kernels={0: _append_kernel},
    reference=_append_reference,
    in_place={"cache": 1},
    examples=["float32:4x8 float32:8 row=2"],
)


class Sizes(ae.TilingData):
    sizes: (np.uint32, 8)


def _scale_outputs(xs, factor):
    if any(x.dtype != np.float32 or x.size > 4096 for x in (*xs, factor)) or factor.size != 1:
        raise ae.InputError("scale_all takes small float32 tensors and one factor")
    return list(xs)


def _scale_kernel(xs, factor, ys, workspace, tiling):
    t, k = ae.LocalTensor(ae.TPosition.VECCALC, 0, 4096, np.float32), ae.GetBlockIdx()
    if count := tiling.sizes[k]:
        _copy(t, xs[k], count)
        ae.Muls(t, t, factor.GetValue(0), count)
        _copy(ys[k], t, count)


scale_all = ae.Operator(
    "scale_all",
    outputs=_scale_outputs,
    tiling=lambda xs, factor, *, chip: ae.Plan(0, len(xs), data=Sizes([x.size for x in xs])),
    kernels={0: _scale_kernel},
    reference=lambda xs, factor: [x.astype(np.float64) * factor.item() for x in xs],
    lists=["xs"],
    examples=["float32:5,float32:3x70 float32:1"],
)
