"""Small kernels whose timing the tests look at."""

import numpy as np
from harness import A910

import ascend_emu as ae

F32 = np.float32


def at(address, count, dtype=F32):
    return ae.LocalTensor(ae.TPosition.VECCALC, address, count, dtype)


def vector_cycles(body, chip=A910, **options):
    found = ae.estimate(body, chip=chip, **options)
    return found.pipe_us["vec"] * found.chip.clock_mhz


def stream(x, y, tile, buffers, exps=1, barrier=False):
    pipe = ae.TPipe()
    inq, outq = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(inq, buffers, tile * 4)
    pipe.InitBuffer(outq, buffers, tile * 4)
    for start in range(ae.GetBlockIdx() * tile, x.GetSize(), ae.GetBlockNum() * tile):
        src = inq.AllocTensor(F32)
        ae.DataCopy(src, x[start], tile)
        inq.EnQue(src)
        src, dst = inq.DeQue(F32), outq.AllocTensor(F32)
        for _ in range(exps):
            ae.Exp(dst, src, tile)
        outq.EnQue(dst)
        inq.FreeTensor(src)
        dst = outq.DeQue(F32)
        ae.DataCopy(y[start], dst, tile)
        outq.FreeTensor(dst)
        if barrier:
            ae.PipeBarrier(ae.PIPE_ALL)


def streamed(tiles=32, tile=4096, buffers=2, exps=4, barrier=False, chip=A910, **options):
    spec = ae.Spec((tiles * tile,), F32)
    return ae.estimate(stream, spec, spec, tile, buffers, exps, barrier, chip=chip, **options)
