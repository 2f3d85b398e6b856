"""The eight softmax runs, from calls over UB to one vector function for a pair of rows."""

import numpy as np

import ascend_emu as ae
from ascend_emu import Reg
from bench.hardware.schedules import loaded, placed, with_flags

F32 = np.float32
COLUMNS, LANES = 2048, 64
MERGING = Reg.MaskMergeMode.MERGING


def _registers(count):
    return [Reg.RegTensor(F32) for _ in range(count)]


def _accumulate(rows, ways, start, combine, kind, value):
    """Combines `value(row, offset, mask)` along each row, in `ways` chains, and reduces the result."""
    chains, left, every = [_registers(ways) for _ in range(rows)], Reg.Counter(COLUMNS), Reg.CreateMask(F32)
    for row in chains:
        for chain in row:
            Reg.Duplicate(chain, start)
    for i in Reg.range(COLUMNS // LANES // ways):
        for way in range(ways):
            mask = Reg.UpdateMask(left, F32)
            for row in range(rows):
                term = value(row, row * COLUMNS + (i * ways + way) * LANES, mask)
                combine(chains[row][way], chains[row][way], term, mask, mode=MERGING)
    for first, *others in chains:
        for other in others:
            combine(first, first, other, every)
        Reg.Reduce(first, first, every, type=kind)
    return [row[0] for row in chains]


def _exponential(pointer, peak, mask):
    register = loaded(pointer)
    Reg.Sub(register, register, peak, mask)
    Reg.Exp(register, register, mask)
    return register


def _maxima(x, rows, ways):
    lowest = float(np.finfo(F32).min)
    return _accumulate(rows, ways, lowest, Reg.Max, Reg.ReduceType.MAX, lambda row, at, mask: loaded(x + at))


def _sums(y, x, peaks, ways, stores):
    def value(row, at, mask):
        register = _exponential(x + at, peaks[row], mask)
        if stores:
            Reg.StoreAlign(y + at, register, mask)
        return register

    return _accumulate(len(peaks), ways, 0.0, Reg.Add, Reg.ReduceType.SUM, value)


def _divide(y, sums, value):
    left = Reg.Counter(COLUMNS)
    for i in Reg.range(COLUMNS // LANES):
        mask = Reg.UpdateMask(left, F32)
        for row, total in enumerate(sums):
            register = value(row, row * COLUMNS + i * LANES, mask)
            Reg.Div(register, register, total, mask)
            Reg.StoreAlign(y + row * COLUMNS + i * LANES, register, mask)


def _put(scratch, registers):
    for row, register in enumerate(registers):
        Reg.Store(scratch + row, register, 1)


def _get(scratch, rows):
    return [loaded(scratch + row, dist=Reg.LoadDist.DIST_BRC_B32) for row in range(rows)]


def _spread(registers):
    every = Reg.CreateMask(F32)
    for register in registers:
        Reg.Duplicate(register, register, every)
    return registers


@ae.vector_function
def _max_pass(x, scratch, rows, ways):
    _put(scratch, _maxima(x, rows, ways))


@ae.vector_function
def _sum_pass(y, x, scratch, rows, ways):
    _put(scratch + 8, _sums(y, x, _get(scratch, rows), ways, True))


@ae.vector_function
def _divide_pass(y, scratch, rows):
    _divide(y, _get(scratch + 8, rows), lambda row, at, mask: loaded(y + at))


@ae.vector_function
def _all_passes(y, x, stores):
    peaks = _spread(_maxima(x, 2, 1))
    sums = _spread(_sums(y, x, peaks, 1, stores))
    if stores:
        Reg.LocalMemBar(Reg.MemType.VEC_STORE, Reg.MemType.VEC_LOAD)
        _divide(y, sums, lambda row, at, mask: loaded(y + at))
    else:
        _divide(y, sums, lambda row, at, mask: _exponential(x + at, peaks[row], mask))


def _row_in_ub(y, x, work, result):
    ae.ReduceMax(result, x, work, COLUMNS)
    ae.Adds(x, x, -result.GetValue(0), COLUMNS)
    ae.PipeBarrier(ae.PIPE_V)
    ae.Exp(y, x, COLUMNS)
    ae.PipeBarrier(ae.PIPE_V)
    ae.ReduceSum(result, y, work, COLUMNS)
    ae.Muls(y, y, 1 / result.GetValue(0), COLUMNS)


@ae.kernel
def softmax(x, y, run):
    variant, tile = int(run["id"][-1]), run["tile_elements"]
    length = x.GetSize() // ae.GetBlockNum()
    first, bursts = ae.GetBlockIdx() * length, (tile // COLUMNS, 4 * COLUMNS, 0, 0)
    xs, ys = (placed(run["ub"][name], tile, F32) for name in "xy")
    work, result = placed([16 * tile, 16 * tile + 4 * COLUMNS], COLUMNS, F32)
    rows, ways = (1, max(variant, 1)) if variant < 3 else (2, 1)

    def compute(t, k):
        for at in range(0, tile, rows * COLUMNS):
            out, row, scratch = ys[k].GetPhyAddr(at), xs[k].GetPhyAddr(at), result.GetPhyAddr()
            if variant == 0:
                _row_in_ub(ys[k][at], xs[k][at], work, result)
            elif variant < 6:
                _max_pass(row, scratch, rows, ways)
                _sum_pass(out, row, scratch, rows, ways)
                _divide_pass(out, scratch, rows)
            else:
                _all_passes(out, row, variant == 7)

    with_flags(
        length // tile,
        run["buffers"],
        lambda t, k: ae.DataCopyPad(xs[k], x[first + t * tile], bursts),
        compute,
        lambda t, k: ae.DataCopyPad(y[first + t * tile], ys[k], bursts),
        ahead=int(variant == 4),
    )
