"""The add, copy, GELU, multiplication and division runs."""

import numpy as np

import ascend_emu as ae
from ascend_emu import Reg, TPosition
from bench.hardware.schedules import placed, queue, with_flags, with_queues

F16, F32 = np.float16, np.float32
CUBIC, SCALE = 0.044715, -1.595769


def _bypass(*tensors):
    for tensor in tensors:
        tensor.SetL2CacheHint(ae.CacheMode.CACHE_MODE_DISABLE)


def _add_on_scalar_unit(z, x, y, count):
    for i in range(count):
        z.SetValue(i, F32(x.GetValue(i)) + F32(y.GetValue(i)))


@ae.kernel
def add(x, y, z, run, rows):
    share, extra = divmod(rows, ae.GetBlockNum())
    core, columns, tile = ae.GetBlockIdx(), run["shape"][1], run["tile_elements"]
    first, length = (core * share + min(core, extra)) * columns, (share + (core < extra)) * columns
    xs, ys, zs = (placed(run["ub"][name], tile, F16) for name in "xyz")
    instruction = _add_on_scalar_unit if run["id"].endswith("-0") else ae.Add
    if run["bypass"]:
        _bypass(x, y)

    def count(t):
        return min(tile, length - t * tile)

    def load(t, k):
        ae.DataCopy(xs[k], x[first + t * tile], count(t))
        ae.DataCopy(ys[k], y[first + t * tile], count(t))

    with_flags(
        -(-length // tile),
        run["buffers"],
        load,
        lambda t, k: instruction(zs[k], xs[k], ys[k], count(t)),
        lambda t, k: ae.DataCopy(z[first + t * tile], zs[k], count(t)),
    )


@ae.kernel
def copy_in(x, run, bands, slices, sweeps):
    """Reads `bands` bands a core. Each of `slices` slices of the columns is swept `sweeps` times."""
    (rows, columns), height, width = run["shape"], run["bursts"], run["burst_bytes"] // 2
    core, [local] = ae.GetBlockIdx(), placed([0], height * width, F16)
    if run["bypass"]:
        _bypass(x)
        tops = [(band + core * (not run.get("same_address"))) % bands * height for band in range(bands)]
    else:
        tops = [core * rows // ae.GetBlockNum() + band * height for band in range(bands)]
    for start in range(0, columns, columns // slices):
        for top in tops * sweeps:
            for left in range(start, start + columns // slices, width):
                count = min(width, columns - left)
                ae.DataCopyPad(local, x[top * columns + left], (height, 2 * count, 2 * (columns - count), 0))


@ae.vector_function
def _gelu_in_registers(y, x, count, branches):
    """With `branches`, the two terms are computed side by side; else one after the other."""
    v, t, u, left = Reg.RegTensor(F32), Reg.RegTensor(F32), Reg.RegTensor(F32), Reg.Counter(count)
    for i in Reg.range(count // 64):
        mask = Reg.UpdateMask(left, F32)
        Reg.LoadAlign(v, x + 64 * i)
        Reg.Mul(t, v, v, mask)
        Reg.Mul(t, t, v, mask)
        Reg.Muls(u, v if branches else t, 1 / CUBIC if branches else CUBIC, mask)
        Reg.Add(t, t if branches else v, u, mask)
        Reg.Muls(t, t, SCALE * CUBIC if branches else SCALE, mask)
        Reg.Exp(t, t, mask)
        Reg.Adds(t, t, 1.0, mask)
        Reg.Div(t, v, t, mask)
        Reg.StoreAlign(y + 64 * i, t, mask)


def _gelu_in_ub(y, x, t, u, count, branches):
    for instruction, *operands in (
        (ae.Mul, t, x, x),
        (ae.Mul, t, t, x),
        (ae.Muls, u, x, 1 / CUBIC) if branches else (ae.Muls, u, t, CUBIC),
        (ae.Add, t, t if branches else x, u),
        (ae.Muls, t, t, SCALE * CUBIC if branches else SCALE),
        (ae.Exp, t, t),
        (ae.Adds, t, t, 1.0),
        (ae.Div, y, x, t),
    ):
        instruction(*operands, count)
        ae.PipeBarrier(ae.PIPE_V)


@ae.kernel
def gelu(x, y, run):
    """An unrolling pragma has no counterpart here, so the run that has one is the same kernel as the one before."""
    (rows, columns), tile, core = run["shape"], run["tile_elements"], ae.GetBlockIdx()
    height, width = rows // 32, columns // 2
    first, gap = core % 32 * height * columns + core // 32 * width, 4 * (columns - width)
    xs, ys = (placed(run["ub"][name], tile, F32) for name in "xy")

    def compute(t, k):
        if run["id"].endswith("-0"):
            _gelu_in_ub(ys[k], xs[k], ys[k], ys[k], tile, False)
        else:
            _gelu_in_registers(ys[k].GetPhyAddr(), xs[k].GetPhyAddr(), tile, False)

    with_flags(
        height // 2,
        run["buffers"],
        lambda t, k: ae.DataCopyPad(xs[k], x[first + 2 * t * columns], (2, 4 * width, gap, 0)),
        compute,
        lambda t, k: ae.DataCopyPad(y[first + 2 * t * columns], ys[k], (2, 4 * width, 0, gap)),
    )


@ae.kernel
def gelu_one_core(x, y, run):
    pipe, tile, temporaries = ae.TPipe(), run["tile_elements"], [ae.TBuf(), ae.TBuf()]
    arrivals, results = queue(pipe, TPosition.VECIN, tile, F32), queue(pipe, TPosition.VECOUT, tile, F32)
    for buffer in temporaries:
        pipe.InitBuffer(buffer, 4 * tile)

    def compute(result, source):
        if run["id"].endswith("mem"):
            _gelu_in_ub(result, source, *(buffer.Get(F32) for buffer in temporaries), tile, True)
        else:
            _gelu_in_registers(result.GetPhyAddr(), source.GetPhyAddr(), tile, True)

    with_queues(range(x.GetSize() // tile), [(x, arrivals, tile)], (y, results, tile), compute)


@ae.kernel
def mul_or_div(a, b, y, split, run):
    pipe, tile, share = ae.TPipe(), run["tile_elements"], split.GetValue(0)
    segment = a.GetSize() // b.GetSize()
    inputs = [(x, queue(pipe, TPosition.VECIN, count, F16), count) for x, count in ((a, tile), (b, tile // segment))]
    first = ae.GetBlockIdx() * share

    def compute(result, left, right):
        if segment == 1:
            ae.Mul(result, left, right, tile)
            return
        for at in range(0, tile, segment):
            ae.Duplicate(result[at], right.GetValue(at // segment), segment)
            ae.Div(result[at], left[at], result[at], segment)

    output = (y, queue(pipe, TPosition.VECOUT, tile, F16), tile)
    with_queues(range(first, min(first + share, a.GetSize() // tile)), inputs, output, compute)
