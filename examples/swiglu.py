"""SwiGLU on the two halves of the last axis, for Ascend910B and Ascend950PR. Strided copies split the halves.

ascend-emu run examples/swiglu.py:swiglu float16:512x8192 beta=1.702
"""

import numpy as np

import ascend_emu as ae

TILE = 4096  # elements of the result


class SwigluTiling(ae.TilingData):
    rows: np.uint64
    cols: np.uint64  # of the result
    tile_rows: np.uint32
    tile_cols: np.uint32
    beta: np.float32


def outputs(x, *, beta=1.0):
    """gate * sigmoid(beta * gate) * value, where gate is the first half of x's last axis, and value the second."""
    if x.dtype not in (np.float16, np.float32):
        raise ae.InputError(f"swiglu takes float16 or float32, not {x.dtype}")
    if not x.shape or x.shape[-1] % 2:
        raise ae.InputError(f"swiglu halves the last axis, so it cannot take {x}")
    return ae.Spec((*x.shape[:-1], x.shape[-1] // 2), x.dtype)


def tiling(x, *, chip, beta=1.0):
    if chip.arch not in (2201, 3510):
        raise ae.InputError(f"swiglu is written for Ascend910B and Ascend950PR, not {chip}")
    rows, cols, lanes = x.size // x.shape[-1], x.shape[-1] // 2, 32 // x.dtype.itemsize
    tile_cols = min(TILE, -(-cols // lanes) * lanes)
    tile_rows = min(TILE // tile_cols, -(-rows // chip.cores))
    tiles = -(-rows // tile_rows) * -(-cols // tile_cols)
    return ae.Plan(key=0, block_dim=min(tiles, chip.cores), data=SwigluTiling(rows, cols, tile_rows, tile_cols, beta))


@ae.kernel
def kernel(x, y, workspace, tiling):
    pipe, dtype, size = ae.TPipe(), x.dtype, x.dtype.itemsize
    halves, results = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(halves, 2, 2 * TILE * size)
    pipe.InitBuffer(results, 2, TILE * size)
    across = -(-tiling.cols // tiling.tile_cols)
    for tile in range(ae.GetBlockIdx(), -(-tiling.rows // tiling.tile_rows) * across, ae.GetBlockNum()):
        row, col = tile // across * tiling.tile_rows, tile % across * tiling.tile_cols
        rows, cols = min(tiling.tile_rows, tiling.rows - row), min(tiling.tile_cols, tiling.cols - col)

        src = halves.AllocTensor(dtype)
        bursts = ae.DataCopyExtParams(rows, cols * size, tiling.cols * size if rows > 1 else 0, 0)
        for half in range(2):
            ae.DataCopyPad(src[half * TILE], x[(2 * row + half) * tiling.cols + col], bursts, ae.DataCopyPadExtParams())
        halves.EnQue(src)

        src, dst = halves.DeQue(dtype), results.AllocTensor(dtype)
        ae.SwiGLU(dst, src[TILE], src, tiling.beta, (rows - 1) * tiling.tile_cols + cols)
        results.EnQue(dst)
        halves.FreeTensor(src)

        dst = results.DeQue(dtype)
        ae.DataCopyPad(y[row * tiling.cols + col], dst, ae.DataCopyExtParams(rows, cols * size, 0, 0))
        results.FreeTensor(dst)


def reference(x, *, beta=1.0):
    gate, value = np.split(x.astype(np.float64), 2, axis=-1)
    return gate / (1 + np.exp(-np.float32(beta) * gate)) * value


swiglu = ae.Operator(
    "swiglu",
    outputs=outputs,
    tiling=tiling,
    reference=reference,
    kernels={0: kernel},
    examples=["float32:6x256", "float16:33x1000 beta=1.702"],
)
