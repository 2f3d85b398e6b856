"""Small kernels for the debugger's tests. A line that a test names ends in a comment."""

import inspect

import numpy as np

import ascend_emu as ae
from ascend_emu import Reg

F32 = np.float32
TILE = 64


def line_of(mark):
    lines = inspect.getsource(inspect.getmodule(line_of)).splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


def local(address, count=TILE, dtype=F32):
    return ae.LocalTensor(ae.TPosition.VECCALC, address, count, dtype)


def fence():
    ae.PipeBarrier(ae.PIPE_ALL)


def exp_twice(x, y, tiles):
    """y = 2 * exp(x), in tiles through queues."""
    pipe = ae.TPipe()
    inq, outq = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(inq, 2, TILE * 4)
    pipe.InitBuffer(outq, 2, TILE * 4)
    for i in range(tiles):
        at = (ae.GetBlockIdx() * tiles + i) * TILE  # offset
        src = inq.AllocTensor(F32)  # allocate
        ae.DataCopy(src, x[at], TILE)  # copy in
        inq.EnQue(src)
        src, dst = inq.DeQue(F32), outq.AllocTensor(F32)  # two on a line
        ae.Exp(dst, src, TILE)  # exp
        ae.Muls(dst, dst, 2.0, TILE)  # muls
        outq.EnQue(dst)  # enque
        inq.FreeTensor(src)
        dst = outq.DeQue(F32)
        ae.DataCopy(y[at], dst, TILE)  # copy out
        outq.FreeTensor(dst)


def exp_plus_one(v, mask):
    Reg.Exp(v, v, mask)  # helper
    Reg.Adds(v, v, 1.0, mask)  # helper adds


@ae.vector_function
def in_registers(dst, src, count):
    v, left = Reg.RegTensor(F32), Reg.Counter(count)
    for i in Reg.range((count + 63) // 64):
        mask = Reg.UpdateMask(left, F32)  # update mask
        Reg.LoadAlign(v, src + 64 * i)  # load
        exp_plus_one(v, mask)  # call helper
        Reg.StoreAlign(dst + 64 * i, v, mask)  # store


def through_registers(x, y, count):
    """y = exp(x) + 1, of 256 elements."""
    a, b = local(0, 256), local(1024, 256)
    ae.DataCopy(a, x, 256)
    fence()
    in_registers(b.GetPhyAddr(), a.GetPhyAddr(), count)  # call
    fence()  # after call
    ae.DataCopy(y, b, 256)  # result out


def rotate(x, staging, y):
    """Each core doubles its tile into `staging`, and after a barrier fetches its neighbour's."""
    core, t = ae.GetBlockIdx(), local(0)
    ae.DataCopy(t, x[core * TILE], TILE)
    fence()
    ae.Muls(t, t, 2.0, TILE)
    fence()
    ae.DataCopy(staging[core * TILE], t, TILE)
    ae.SyncAll()  # barrier
    theirs = local(256)
    ae.DataCopy(theirs, staging[(core + 1) % ae.GetBlockNum() * TILE], TILE)  # fetch
    fence()
    ae.Add(t, t, theirs, TILE)
    fence()
    ae.DataCopy(y[core * TILE], t, TILE)


def ramp(count):
    return np.arange(count, dtype=F32) / count


def queued(x=None, cores=2, tiles=3, **options):
    x = ramp(cores * tiles * TILE) if x is None else x
    return ae.debug(exp_twice, x, np.zeros_like(x), tiles, block_dim=cores, **options)


def registers(x=None, count=256, **options):
    x = ramp(256) if x is None else x
    return ae.debug(through_registers, x, np.zeros_like(x), count, **options)


def rotating(cores=3):
    x = ramp(cores * TILE)
    return ae.debug(rotate, x, np.zeros_like(x), np.zeros_like(x), block_dim=cores)


def on_tensors(body, *arrays, **options):
    """A debugger at the end of a kernel that calls `body` with each array in UB, as `t[0]`, `t[1]`..."""

    def kernel(*given):
        t, top = [], 0
        for each in given:
            t.append(local(top, each.GetSize(), each.dtype))
            ae.DataCopy(t[-1], each, each.GetSize())
            top += each.GetSize() * each.dtype.itemsize
        fence()
        body(*t)
        fence()

    return ae.debug(kernel, *arrays, **options)
