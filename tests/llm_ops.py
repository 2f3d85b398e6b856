"""Operators of a transformer, each of which can be made with one planted bug."""

import math

import numpy as np

import ascend_emu as ae

IN, OUT, CALC = ae.TPosition.VECIN, ae.TPosition.VECOUT, ae.TPosition.VECCALC
FLOATS = ["float16", "bfloat16", "float32"]
TILE = 4096


class Rows(ae.TilingData):
    rows: np.uint64
    cols: np.uint32
    share: np.float32
    eps: np.float32


def queue(pipe, position, buffers, nbytes):
    made = ae.TQue(position, 1)
    pipe.InitBuffer(made, buffers, nbytes)
    return made


def plane(pipe, count):
    made = ae.TBuf(CALC)
    pipe.InitBuffer(made, 4 * count)
    return made.Get(np.float32)


def fetch(inq, wide, source, count):
    tensor = inq.AllocTensor(source.dtype)
    ae.DataCopyPad(tensor, source, (1, count * source.dtype.itemsize, 0, 0), ae.DataCopyPadExtParams())
    inq.EnQue(tensor)
    tensor = inq.DeQue(source.dtype)
    if source.dtype == np.float32:
        ae.Adds(wide, tensor, 0.0, count)
    else:
        ae.Cast(wide, tensor, ae.RoundMode.CAST_NONE, count)
    inq.FreeTensor(tensor)


def deliver(outq, target, wide, count, mode=ae.RoundMode.CAST_RINT):
    tensor = outq.AllocTensor(target.dtype)
    if target.dtype == np.float32:
        ae.Adds(tensor, wide, 0.0, count)
    else:
        ae.Cast(tensor, wide, mode, count)
    outq.EnQue(tensor)
    tensor = outq.DeQue(target.dtype)
    ae.DataCopyPad(target, tensor, (1, count * target.dtype.itemsize, 0, 0))
    outq.FreeTensor(tensor)


def own_rows(t):
    each = -(-t.rows // ae.GetBlockNum())
    return range(ae.GetBlockIdx() * each, min(t.rows, (ae.GetBlockIdx() + 1) * each))


def row_tiling(x, chip, eps, key=0):
    rows, cols = math.prod(x.shape[:-1]), x.shape[-1]
    return ae.Plan(key, -(-rows // -(-rows // chip.cores)), data=Rows(rows, cols, 1 / cols, eps))


def add_rms_norm(bug=""):
    """Rows of up to 8192 stay in UB. It refuses shapes, and declares its dtypes."""

    def outputs(x1, x2, gamma, *, eps=1e-6):
        if not x1.shape or x2 != x1 or gamma.shape != x1.shape[-1:] or gamma.size > 8192:
            raise ae.InputError("add_rms_norm takes two like tensors, and a weight for each of up to 8192 columns")
        if not gamma.size and bug != "takes empty rows":
            raise ae.InputError("add_rms_norm needs a column")
        return x1, ae.Spec((*x1.shape[:-1], 1), np.float32), x1

    def kernel(x1, x2, gamma, y, rstd, x, workspace, t):
        pipe, cols, nbytes = ae.TPipe(), t.cols, max(t.cols * y.dtype.itemsize, 4)
        inq, outq = queue(pipe, IN, 1 + (nbytes <= 16384), nbytes), queue(pipe, OUT, 1 + (nbytes <= 16384), nbytes)
        row, other, weights, total = (plane(pipe, count) for count in (cols, cols, cols, 8))
        mode = ae.RoundMode.CAST_TRUNC if bug == "truncates" else ae.RoundMode.CAST_RINT
        fetch(inq, weights, gamma, cols)
        for turn, r in enumerate(own_rows(t)):
            fetch(inq, row, x1[r * cols], cols)
            fetch(inq, other, x2[r * cols], cols)
            ae.Add(row, row, other, cols)
            deliver(outq, x[r * cols], row, cols)
            ae.Mul(other, row, row, cols)
            ae.ReduceSum(total, other, other, cols - (bug == "drops a column of wide rows" and cols > 5000))
            ae.Muls(total, total, t.share, 1)
            ae.Adds(total, total, 0.0 if bug == "forgets eps" else t.eps, 1)
            ae.Sqrt(total, total, 1)
            ae.Duplicate(other, 1.0, 1)
            ae.Div(total, other, total, 1)
            deliver(outq, rstd[r], total, 1)
            ae.Muls(row, row, total.GetValue(0), cols)
            ae.Mul(row, row, weights, cols)
            if bug == "spoils its weights in the third wide row" and turn == 1 and cols > TILE:
                ae.Duplicate(weights, 1.0, 8)
            if bug == "writes zeros for bfloat16" and y.dtype == "bfloat16":
                ae.Duplicate(row, 0.0, cols)
            deliver(outq, y[r * cols], row, cols, mode)

    def reference(x1, x2, gamma, *, eps=1e-6):
        x = x1.astype(np.float64) + x2.astype(np.float64)
        rstd = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(eps))
        return x * rstd * gamma.astype(np.float64), rstd, x

    return ae.Operator(
        "add_rms_norm",
        outputs=outputs,
        tiling=lambda x1, x2, gamma, *, chip, eps=1e-6: row_tiling(x1, chip, eps),
        kernels={0: kernel},
        reference=reference,
        dtypes=FLOATS,
        examples=["float16:4x64 float16:4x64 float16:64 eps=0.5"],
    )


def layer_norm(bug=""):
    """Rows of any width, in parts. It refuses other dtypes, and declares none."""

    def outputs(x, gamma, beta, *, eps=1e-5):
        if x.dtype.name not in FLOATS or not gamma.size or not beta == gamma == ae.Spec(x.shape[-1:], x.dtype):
            raise ae.InputError("layer_norm takes floats, with a weight and a bias for each column")
        if not x.shape:
            raise ae.InputError("layer_norm needs an axis")
        return x, ae.Spec((*x.shape[:-1], 1), np.float32)

    def kernel(x, gamma, beta, y, mean, workspace, t):
        pipe = ae.TPipe()
        inq, outq = queue(pipe, IN, 2, 4 * TILE), queue(pipe, OUT, 2, 4 * TILE)
        part, other, total = plane(pipe, TILE), plane(pipe, TILE), plane(pipe, 8)
        staged, raw = plane(pipe, 8), plane(pipe, TILE)
        parts = [(at, min(TILE, t.cols - at)) for at in range(0, t.cols, TILE)]

        def average(r, centre=None):
            found = np.float32(0)
            for number, (at, count) in enumerate(parts):
                fetch(inq, part, x[r * t.cols + at], count)
                if centre is not None:
                    ae.Adds(part, part, -centre, count)
                    ae.Mul(part, part, part, count)
                ae.ReduceSum(total, part, other, count)
                found = total.GetValue(0) + (
                    0 if bug == "restarts its sum in the third part" and number == 2 else found
                )
            return found * t.share

        for r in own_rows(t):
            centre = average(r)
            scale = 1 / np.sqrt(average(r, centre) + t.eps)
            ae.Duplicate(staged, centre, 1)
            deliver(outq, mean[r], staged, 1)
            for at, count in parts:
                fetch(inq, part, x[r * t.cols + at], count)
                ae.Adds(part, part, -centre, count)
                ae.Muls(part, part, scale, count)
                for step, weights in ((ae.Mul, gamma), (ae.Add, beta)):
                    fetch(inq, other, weights[at], count)
                    step(part, part, other, count)
                if bug == "races between wide rows" and y.dtype == np.float32 and len(parts) == 2 and not at:
                    ae.Adds(raw, part, 0.0, count)
                    ae.SetFlag(ae.HardEvent.V_MTE3, 7)
                    ae.WaitFlag(ae.HardEvent.V_MTE3, 7)
                    ae.DataCopyPad(y[r * t.cols], raw, (1, 4 * count, 0, 0))
                else:
                    deliver(outq, y[r * t.cols + at], part, count)

    def reference(x, gamma, beta, *, eps=1e-5):
        x, gamma, beta = (each.astype(np.float64) for each in (x, gamma, beta))
        mean = x.mean(-1, keepdims=True)
        return (x - mean) / np.sqrt(x.var(-1, keepdims=True) + np.float32(eps)) * gamma + beta, mean

    def tiling(x, gamma, beta, *, chip, eps=1e-5):
        return row_tiling(x, chip, eps, key=int(gamma.size > TILE))

    return ae.Operator(
        "layer_norm", outputs=outputs, tiling=tiling, kernels={0: kernel, 1: kernel}, reference=reference
    )


def scatter_cache(bug=""):
    """Rows go to their slots of a KV cache, in place. Only its example tells how the shapes are related."""

    def outputs(cache, new, slots):
        if cache.ndim != 2 or new != ae.Spec((slots.size, cache.shape[1]), cache.dtype) or slots.ndim != 1:
            raise ae.InputError("scatter_cache takes a cache, rows for it, and a slot for each")
        if not 0 < cache.shape[1] <= 8192 or slots.size > cache.shape[0]:
            raise ae.InputError("the rows do not fit")
        return cache

    def tiling(cache, new, slots, *, chip):
        cores = min(slots.size, chip.cores)
        return ae.Plan(0, cores if bug == "has no cores for no rows" else max(cores, 1), data=Rows(*new.shape))

    def kernel(cache, new, slots, updated, workspace, t):
        pipe = ae.TPipe()
        inq, outq, row = queue(pipe, IN, 1, 4 * t.cols), queue(pipe, OUT, 1, 4 * t.cols), plane(pipe, t.cols)
        for r in own_rows(t)[: 2 if bug == "stops after two wide rows" and t.cols > TILE else None]:
            fetch(inq, row, new[r * t.cols], t.cols)
            deliver(outq, updated[slots.GetValue(r) * t.cols], row, t.cols)

    def reference(cache, new, slots):
        cache[slots] = new
        return cache

    return ae.Operator(
        "scatter_cache",
        outputs=outputs,
        tiling=tiling,
        kernels={0: kernel},
        reference=reference,
        in_place=["cache"],
        dtypes=[("float16", "float16", "int32"), ("bfloat16", "bfloat16", "int64")],
        domain={"slots": "shuffled"},
        examples=["float16:12x128 float16:8x128 int32:8"],
    )


def embedding(bug=""):
    """Rows of a table, whose length decides what an index may be."""

    def outputs(table, ids):
        if table.ndim != 2 or ids.ndim != 1 or not table.size or table.shape[1] > 8192:
            raise ae.InputError("embedding takes a table and indices")
        return ae.Spec((ids.size, table.shape[1]), table.dtype)

    def kernel(table, ids, y, workspace, t):
        pipe = ae.TPipe()
        inq, outq, row = queue(pipe, IN, 1, 2 * t.cols), queue(pipe, OUT, 1, 2 * t.cols), plane(pipe, t.cols)
        for turn, r in enumerate(own_rows(t)):
            if bug != "repeats its fourth row" or turn != 4:
                fetch(inq, row, table[ids.GetValue(r) * t.cols], t.cols)
            deliver(outq, y[r * t.cols], row, t.cols)

    return ae.Operator(
        "embedding",
        outputs=outputs,
        tiling=lambda table, ids, *, chip: row_tiling(outputs(table, ids), chip, 0),
        kernels={0: kernel},
        reference=lambda table, ids: table[ids],
        dtypes=[("float16", "int32")],
        domain={"ids": lambda table, ids: (0, table.shape[0] - 1)},
        examples=["float16:10x512 int32:7"],
    )


def bias_grad(bug=""):
    """A sum over rows. Its cores share out the columns."""

    def outputs(dy):
        if dy.ndim != 2:
            raise ae.InputError("bias_grad takes a matrix")
        return ae.Spec(dy.shape[1:], np.float32)

    def kernel(dy, db, workspace, t):
        pipe = ae.TPipe()
        inq, outq = queue(pipe, IN, 2, 4 * TILE), queue(pipe, OUT, 2, 4 * TILE)
        row, total = plane(pipe, TILE), plane(pipe, TILE)
        for turn, at in enumerate(range(ae.GetBlockIdx() * TILE, t.cols, ae.GetBlockNum() * TILE)):
            count = min(TILE, t.cols - at)
            if bug != "keeps its second sum" or turn != 2:
                ae.Duplicate(total, 0.0, count)
            for r in range(t.rows):
                fetch(inq, row, dy[r * t.cols + at], count)
                ae.Add(total, total, row, count)
            deliver(outq, db[at], total, count)

    return ae.Operator(
        "bias_grad",
        outputs=outputs,
        tiling=lambda dy, *, chip: ae.Plan(0, min(chip.cores, -(-dy.shape[1] // TILE)), data=Rows(*dy.shape)),
        kernels={0: kernel},
        reference=lambda dy: dy.astype(np.float64).sum(0),
        dtypes=["bfloat16"],
    )


class Sizes(ae.TilingData):
    sizes: (np.uint64, 32)


def sgd(bug=""):
    """A step for a list of weights, in place. It gives no example."""

    def outputs(weights, grads, rate):
        if weights != grads or rate.shape != (1,) or any(x.dtype != np.float32 for x in (*weights, rate)):
            raise ae.InputError("sgd takes two like lists of float32, and a rate")
        return list(weights)

    def kernel(weights, grads, rate, updated, workspace, t):
        pipe = ae.TPipe()
        inq, outq = queue(pipe, IN, 2, 4 * TILE), queue(pipe, OUT, 2, 4 * TILE)
        w, g = plane(pipe, TILE), plane(pipe, TILE)
        for k in range(len(weights)):
            if not t.sizes[k] and bug == "stops at an empty member":
                return
            size = t.sizes[0 if bug == "takes members to be alike" else k]
            for at in range(ae.GetBlockIdx() * TILE, size, ae.GetBlockNum() * TILE):
                count = min(TILE, size - at)
                fetch(inq, w, weights[k][at], count)
                fetch(inq, g, grads[k][at], count)
                ae.Muls(g, g, rate.GetValue(0), count)
                ae.Sub(w, w, g, count)
                deliver(outq, updated[k][at], w, count)

    def tiling(weights, grads, rate, *, chip):
        sizes = [each.size for each in weights]
        return ae.Plan(0, min(chip.cores, -(-max(sizes) // TILE)), data=Sizes(sizes))

    return ae.Operator(
        "sgd",
        outputs=outputs,
        tiling=tiling,
        kernels={0: kernel},
        reference=lambda weights, grads, rate: [
            w - g * rate.astype(float) for w, g in zip(weights, grads, strict=True)
        ],
        lists=["weights", "grads"],
        in_place=["weights"],
        domain={"rate": (0, 1)},
    )
