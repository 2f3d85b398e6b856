"""An embedding lookup for Ascend950PR. Threads gather a tile of rows into UB, and vector code scales it.

ascend-emu run examples/embedding.py:embedding float16:5000x96 int32:8x300 scale=9.8
"""

import numpy as np

import ascend_emu as ae
from ascend_emu import blockDim, threadIdx

TILE, THREADS = 8192, 1024


class EmbeddingTiling(ae.TilingData):
    total: np.uint64  # elements of the result
    width: np.uint64
    scale: np.float32


def outputs(table, ids, *, scale=1.0):
    """table[ids] * scale."""
    if table.dtype not in (np.float16, np.float32) or len(table.shape) != 2 or not table.size:
        raise ae.InputError(f"embedding takes a matrix of float16 or float32, not {table}")
    if ids.dtype not in (np.int32, np.int64):
        raise ae.InputError(f"embedding takes ids of int32 or int64, not {ids.dtype}")
    return ae.Spec((*ids.shape, table.shape[1]), table.dtype)


def tiling(table, ids, *, chip, scale=1.0):
    if chip.arch != 3510:
        raise ae.InputError(f"embedding needs the threads of Ascend950PR, which {chip} lacks")
    total = ids.size * table.shape[1]
    data = EmbeddingTiling(total, table.shape[1], scale)
    return ae.Plan(key=0, block_dim=min(-(-total // TILE), chip.cores), data=data)


@ae.simt_function
def gather(tile, table, ids, first, count, width):
    for k in range(threadIdx.x, count, blockDim.x):
        row, column = divmod(first + k, width)
        tile[k] = table[ids[row] * width + column]


@ae.kernel
def kernel(table, ids, y, workspace, tiling):
    pipe, results, size = ae.TPipe(), ae.TQue(ae.TPosition.VECOUT, 1), y.dtype.itemsize
    pipe.InitBuffer(results, 2, TILE * size)
    for first in range(ae.GetBlockIdx() * TILE, tiling.total, ae.GetBlockNum() * TILE):
        tile, count = results.AllocTensor(y.dtype), min(TILE, tiling.total - first)
        ae.asc_vf_call(gather, ae.dim3(THREADS), tile, table, ids, np.int64(first), count, np.int64(tiling.width))
        ae.Muls(tile, tile, tiling.scale, count)
        results.EnQue(tile)

        tile = results.DeQue(y.dtype)
        ae.DataCopyPad(y[first], tile, ae.DataCopyExtParams(1, count * size, 0, 0))
        results.FreeTensor(tile)


def reference(table, ids, *, scale=1.0):
    return table[ids].astype(np.float64) * table.dtype.type(scale)


embedding = ae.Operator(
    "embedding",
    outputs=outputs,
    tiling=tiling,
    reference=reference,
    kernels={0: kernel},
    domain={"ids": lambda table, ids, **_: (0, table.shape[0] - 1)},
    examples=["float32:100x64 int32:33", "float16:1000x50 int64:4x70 scale=8"],
)
