"""Rotary position embedding by Gather, for Ascend910B. It runs on Ascend950PR too.

ascend-emu run examples/rotary_embedding.py:rotary_embedding float16:8x512x128 float16:512x128 float16:512x128
"""

import numpy as np

import ascend_emu as ae

TILE = 2048  # elements


class RotaryTiling(ae.TilingData):
    heads: np.uint64  # how many times x repeats the tables
    positions: np.uint64
    cols: np.uint32
    tile_rows: np.uint32
    interleaved: np.bool_


def outputs(x, cos, sin, *, interleaved=False):
    """x * cos + turned(x) * sin. Each pair (a, b) turns to (-b, a): neighbours if `interleaved`, else elements half a
    row apart. The tables have the shape of x's last axes."""
    if x.dtype.name not in ("float16", "bfloat16", "float32") or cos.dtype != x.dtype or sin != cos:
        raise ae.InputError(f"x and two like tables must be of one floating type, not {x}, {cos} and {sin}")
    if not cos.shape or x.shape[-cos.ndim :] != cos.shape or x.shape[-1] % 2 or x.shape[-1] > TILE:
        raise ae.InputError(f"{x} must end in the tables' shape {cos.shape}, and that in an even extent up to {TILE}")
    return ae.Spec(x.shape, x.dtype)


def tiling(x, cos, sin, *, chip, interleaved=False):
    if chip.arch not in (2201, 3510):
        raise ae.InputError(f"rotary_embedding is written for Ascend910B and Ascend950PR, not {chip}")
    heads, cols = x.size // cos.size, x.shape[-1]
    positions = cos.size // cols
    tile_rows = min(TILE // cols, positions)
    data = RotaryTiling(heads, positions, cols, tile_rows, interleaved)
    return ae.Plan(key=0, block_dim=min(chip.cores, heads * -(-positions // tile_rows)), data=data)


def find_partners(offsets, signs, distance, count):
    """Elements come in runs of `distance`. Those of an even run take the negated element of the next; those of an odd
    run, the element of the run before. The plane after `signs` is used as scratch."""
    index, step = offsets.ReinterpretCast(np.float32), signs[TILE]
    ae.Arange(index, 0, 1, count)
    ae.Adds(signs, index, 0.5, count)  # away from the edges of the runs, where rounding could matter
    ae.Muls(signs, signs, 0.5 / distance, count)
    ae.Frac(step, signs, count)
    ae.Adds(step, step, -0.5, count)
    ae.Sign(signs, step, count)
    ae.Axpy(index, signs, -distance, count)
    ae.Muls(index, index, 4, count)
    ae.Cast(offsets.ReinterpretCast(np.int32), index, ae.RoundMode.CAST_RINT, count)


@ae.kernel
def kernel(x, cos, sin, y, workspace, tiling):
    pipe, dtype, scratch = ae.TPipe(), x.dtype, ae.TBuf(ae.TPosition.VECCALC)
    inq, outq = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(inq, 2, TILE * dtype.itemsize)
    pipe.InitBuffer(outq, 2, TILE * dtype.itemsize)
    pipe.InitBuffer(scratch, 6 * TILE * 4)
    signs, values, turned, cosines, sines, offsets = (scratch.Get(np.float32)[k * TILE] for k in range(6))
    offsets, full = offsets.ReinterpretCast(np.uint32), tiling.tile_rows * tiling.cols
    find_partners(offsets, signs, 1 if tiling.interleaved else tiling.cols // 2, full)

    def convert(dst, src, count):
        if dtype == np.float32:
            ae.Muls(dst, src, 1, count)
        else:
            ae.Cast(dst, src, ae.RoundMode.CAST_RINT if dst.dtype == dtype else ae.RoundMode.CAST_NONE, count)

    def load(plane, source, count):
        src = inq.AllocTensor(dtype)
        ae.DataCopyPad(src, source, (1, count * dtype.itemsize, 0, 0), ae.DataCopyPadExtParams())
        inq.EnQue(src)
        src = inq.DeQue(dtype)
        convert(plane, src, count)
        inq.FreeTensor(src)

    # A core takes consecutive heads of one run of positions, so that it seldom loads the tables.
    table, loaded = tiling.positions * tiling.cols, None
    tiles, core, cores = tiling.heads * -(-table // full), ae.GetBlockIdx(), ae.GetBlockNum()
    for tile in range(tiles * core // cores, tiles * (core + 1) // cores):
        start, head = tile // tiling.heads * full, tile % tiling.heads
        count = min(full, table - start)
        if start != loaded:
            load(cosines, cos[start], count)
            load(sines, sin[start], count)
            ae.Mul(sines, sines, signs, count)
            loaded = start
        load(values, x[head * table + start], count)
        ae.Gather(turned, values, offsets, 0, count)
        ae.Mul(values, values, cosines, count)
        ae.MulAddDst(values, turned, sines, count)
        dst = outq.AllocTensor(dtype)
        convert(dst, values, count)
        outq.EnQue(dst)
        dst = outq.DeQue(dtype)
        ae.DataCopyPad(y[head * table + start], dst, (1, count * dtype.itemsize, 0, 0))
        outq.FreeTensor(dst)


def reference(x, cos, sin, *, interleaved=False):
    x, half = x.astype(np.float64), x.shape[-1] // 2
    first, second = (np.s_[..., ::2], np.s_[..., 1::2]) if interleaved else (np.s_[..., :half], np.s_[..., half:])
    turned = np.empty_like(x)
    turned[first], turned[second] = -x[second], x[first]
    return x * cos.astype(np.float64) + turned * sin.astype(np.float64)


rotary_embedding = ae.Operator(
    "rotary_embedding",
    outputs=outputs,
    tiling=tiling,
    reference=reference,
    kernels={0: kernel},
    domain={"cos": (-1, 1), "sin": (-1, 1)},
    examples=["float32:3x40x128 float32:40x128 float32:40x128"],
)
