"""Finds the best tile size and number of buffers for a softplus kernel, without a device.

python examples/tune_softplus.py [CHIP]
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
    chip, x = ae.chip(chip_name), np.random.default_rng(0).normal(size=(4096, 1536)).astype(np.float32)
    found = ae.tune(
        softplus,
        x,
        np.empty_like(x),
        512,
        1,
        vary={"tile": [512, 1024, 2048, 4096, 8192, 16384], "buffers": [1, 2, 3]},
        reference=lambda x, *_: np.log(np.exp(x) + 1),
        block_dim=chip.cores,
        chip=chip,
    )
    print(found, *found.estimates, sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
