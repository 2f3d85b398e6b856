"""Finds the best tile size and number of buffers for a softplus kernel, without a device.

python examples/sweep_tiles.py [CHIP]
"""

import sys

import numpy as np

import ascend_emu as ae


@ae.kernel
def softplus(x: ae.GlobalTensor, y: ae.GlobalTensor, tile: int, buffers: int) -> None:
    pipe = ae.TPipe()
    inq, outq = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(inq, buffers, tile * 4)
    pipe.InitBuffer(outq, buffers, tile * 4)
    for at in range(ae.GetBlockIdx() * tile, x.GetSize(), ae.GetBlockNum() * tile):
        src = inq.AllocTensor(np.float32)
        ae.DataCopy(src, x[at], tile)
        inq.EnQue(src)
        src, dst = inq.DeQue(np.float32), outq.AllocTensor(np.float32)
        ae.Exp(dst, src, tile)
        ae.Adds(dst, dst, 1.0, tile)
        ae.Ln(dst, dst, tile)
        outq.EnQue(dst)
        inq.FreeTensor(src)
        dst = outq.DeQue(np.float32)
        ae.DataCopy(y[at], dst, tile)
        outq.FreeTensor(dst)


def main(chip_name: str = "Ascend910B1") -> None:
    chip, spec = ae.chip(chip_name), ae.Spec((4096, 1536), "float32")
    estimates = {}
    print(f"{'tile':>6} {'buffers':>8} {'us':>8}  bound")
    for tile in (512, 1024, 2048, 4096, 8192, 16384):
        for buffers in (1, 2, 3):
            if 2 * buffers * tile * 4 <= chip.ub_bytes:
                found = ae.estimate(softplus, spec, spec, tile, buffers, block_dim=chip.cores, chip=chip)
                estimates[tile, buffers] = found
                print(f"{tile:>6} {buffers:>8} {found.task_us:>8.1f}  {found.bound}")
    tile, buffers = min(estimates, key=lambda choice: estimates[choice].task_us)
    print(f"\nbest: tiles of {tile} elements in {buffers} buffers\n\n{estimates[tile, buffers]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
