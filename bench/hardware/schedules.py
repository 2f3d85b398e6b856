"""How the measured kernels move data: into registers, and tile by tile with flags or with queues."""

import numpy as np

import ascend_emu as ae
from ascend_emu import HardEvent


def placed(addresses, count, dtype):
    return [ae.LocalTensor(ae.TPosition.VECCALC, address, count, dtype) for address in addresses]


def loaded(pointer, **options):
    ae.Reg.LoadAlign(register := ae.Reg.RegTensor(np.float32), pointer, **options)
    return register


def with_flags(tiles, sets, load, compute, store, ahead=0):
    """Calls each stage with the tile and its buffer set. Loads are issued `ahead` tiles early."""
    for k in range(sets):
        ae.SetFlag(HardEvent.V_MTE2, k)
        ae.SetFlag(HardEvent.MTE3_V, k)
    for tile in range(-ahead, tiles):
        if tile + ahead < tiles:
            k = (tile + ahead) % sets
            ae.WaitFlag(HardEvent.V_MTE2, k)
            load(tile + ahead, k)
            ae.SetFlag(HardEvent.MTE2_V, k)
        if tile < 0:
            continue
        k = tile % sets
        ae.WaitFlag(HardEvent.MTE2_V, k)
        ae.WaitFlag(HardEvent.MTE3_V, k)
        compute(tile, k)
        ae.SetFlag(HardEvent.V_MTE2, k)
        ae.SetFlag(HardEvent.V_MTE3, k)
        ae.WaitFlag(HardEvent.V_MTE3, k)
        store(tile, k)
        ae.SetFlag(HardEvent.MTE3_V, k)
    for k in range(sets):
        ae.WaitFlag(HardEvent.V_MTE2, k)
        ae.WaitFlag(HardEvent.MTE3_V, k)
    ae.PipeBarrier(ae.PIPE_ALL)


def queue(pipe, position, count, dtype):
    made = ae.TQue(position, 2)
    pipe.InitBuffer(made, 2, count * np.dtype(dtype).itemsize)
    return made


def with_queues(tiles, inputs, output, compute):
    """`inputs` and `output` are (tensor, queue, elements in a tile)."""
    y, results, length = output
    for tile in tiles:
        for x, arrivals, count in inputs:
            local = arrivals.AllocTensor(x.dtype)
            ae.DataCopyPad(local, x[tile * count], (1, count * x.dtype.itemsize, 0, 0))
            arrivals.EnQue(local)
        sources = [arrivals.DeQue(x.dtype) for x, arrivals, _ in inputs]
        result = results.AllocTensor(y.dtype)
        compute(result, *sources)
        results.EnQue(result)
        for source, (_, arrivals, _) in zip(sources, inputs, strict=True):
            arrivals.FreeTensor(source)
        result = results.DeQue(y.dtype)
        ae.DataCopyPad(y[tile * length], result, (1, length * y.dtype.itemsize, 0, 0))
        results.FreeTensor(result)
