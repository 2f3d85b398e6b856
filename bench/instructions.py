"""Each family of primitives over a full tile, against NumPy. Run as `python -m bench.instructions [WORD]`.

The emulator's time includes the Python call that issues the instruction. NumPy writes into arrays that it was given.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

import ascend_emu as ae
from bench.measure import best, show

N, CALLS = 8192, 200  # elements in a tile; calls in a launch
OLD, NEW = (ae.chip(name, ub_bytes=384 * 1024) for name in ("Ascend910B1", "Ascend950PR"))  # room for every tile
ROWS, MODE, EVEN = N // 64, ae.SELMODE.VSEL_TENSOR_TENSOR_MODE, [0x5555_5555_5555_5555, 0]
Case = tuple[str, ae.Chip, Callable[[Any], object], Callable[[Any], object]]


def tiles() -> dict[str, Any]:
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0.5, 2, (2, N)).astype(np.float32)
    records = np.stack([-np.sort(-x.reshape(4, -1)).ravel(), y], 1).ravel()[:N]
    halves = {"h": x.astype(np.float16), "g": y.astype(np.float16), "k": np.zeros(N, np.float16)}
    order = {"offsets": rng.permutation(N).astype(np.uint32) * 4, "bits": rng.integers(0, 256, N, np.uint8)}
    return {"x": x, "y": y, "z": x * 0, "w": np.zeros(2 * N, np.float32), "records": records, **halves, **order}


def rows(x: Any, width: int = 64) -> Any:
    return x.reshape(-1, width)


def arithmetic() -> Iterator[Case]:
    yield "Add, count", OLD, lambda t: ae.Add(t.z, t.x, t.y, N), lambda a: np.add(a.x, a.y, a.z)
    yield "Add, float16", OLD, lambda t: ae.Add(t.k, t.h, t.g, N), lambda a: np.add(a.h, a.g, a.k)
    dense, spread = ae.BinaryRepeatParams(), ae.BinaryRepeatParams(1, 1, 0, 8, 8, 1)
    yield "Add, repeats", OLD, lambda t: ae.Add(t.z, t.x, t.y, 64, ROWS, dense), lambda a: np.add(a.x, a.y, a.z)
    yield (
        "Add, short mask",
        OLD,
        lambda t: ae.Add(t.z, t.x, t.y, 50, ROWS, dense),
        lambda a: np.add(rows(a.x)[:, :50], rows(a.y)[:, :50], rows(a.z)[:, :50]),
    )
    yield (
        "Add, bit mask",
        OLD,
        lambda t: ae.Add(t.z, t.x, t.y, EVEN, ROWS, dense),
        lambda a: np.add(a.x, a.y, a.z, where=a.even),
    )
    yield (
        "Add, short mask beside junk",
        OLD,
        lambda t: ae.Add(t.rest[N], t.rest, t.rest, 50, ROWS, dense),
        lambda a: np.add(rows(a.x)[:, :50], rows(a.x)[:, :50], rows(a.z)[:, :50]),
    )
    yield (
        "Mul, block stride 0",
        OLD,
        lambda t: ae.Mul(t.z, t.x, t.y, 64, ROWS, spread),
        lambda a: np.multiply(rows(a.x), a.y[:ROWS, None], rows(a.z)),
    )
    yield "Muls", OLD, lambda t: ae.Muls(t.z, t.x, 3.0, N), lambda a: np.multiply(a.x, 3.0, a.z)
    yield "Max", OLD, lambda t: ae.Max(t.z, t.x, t.y, N), lambda a: np.maximum(a.x, a.y, out=a.z)
    yield "Div", NEW, lambda t: ae.Div(t.z, t.x, t.y, N), lambda a: np.divide(a.x, a.y, a.z)
    yield "Exp", NEW, lambda t: ae.Exp(t.z, t.x, N), lambda a: np.exp(a.x, a.z)
    yield "Ln", NEW, lambda t: ae.Ln(t.z, t.x, N), lambda a: np.log(a.x, a.z)
    yield "Rsqrt", OLD, lambda t: ae.Rsqrt(t.z, t.x, N), lambda a: np.reciprocal(np.sqrt(a.x, a.z), a.z)
    yield "Axpy", OLD, lambda t: ae.Axpy(t.z, t.x, 2.0, N), lambda a: np.add(a.x * 2, a.z, a.z)
    yield "Cast to float16", OLD, lambda t: ae.Cast(t.k, t.x, 1, N), lambda a: np.copyto(a.k, a.x)
    yield (
        "Cast to int4",
        OLD,
        lambda t: ae.Cast(t.k.ReinterpretCast("int4"), t.h, 1, N),
        lambda a: np.rint(a.h).clip(-8, 7).astype(np.int8),
    )
    yield "Duplicate", OLD, lambda t: ae.Duplicate(t.z, 1.0, N), lambda a: a.z.fill(1)
    yield "CreateVecIndex", OLD, lambda t: ae.CreateVecIndex(t.z, 0, N), lambda a: np.arange(N, dtype=np.float32)
    yield "Compare", OLD, lambda t: ae.Compare(t.k, t.x, t.y, 0, N), lambda a: np.packbits(a.x < a.y)
    yield "Select", OLD, lambda t: ae.Select(t.z, t.bits, t.x, t.y, MODE, N), lambda a: np.where(a.chosen, a.x, a.y)


def reductions() -> Iterator[Case]:
    for chip in (OLD, NEW):
        yield "ReduceSum", chip, lambda t: ae.ReduceSum(t.z, t.x, t.w, N), lambda a: a.x.sum()
        yield "ReduceMax", chip, lambda t: ae.ReduceMax(t.z, t.x, t.w, N), lambda a: a.x.max()
    yield "ReduceMax, index", OLD, lambda t: ae.ReduceMax(t.z, t.x, t.w, N, True), lambda a: (a.x.max(), a.x.argmax())
    yield "WholeReduceSum", OLD, lambda t: ae.WholeReduceSum(t.z, t.x, 64, ROWS, 1, 1, 8), lambda a: rows(a.x).sum(1)
    yield (
        "WholeReduceMax",
        OLD,
        lambda t: ae.WholeReduceMax(t.z, t.x, 50, ROWS, 1, 1, 8),
        lambda a: (rows(a.x)[:, :50].max(1), rows(a.x)[:, :50].argmax(1)),
    )
    yield "BlockReduceSum", OLD, lambda t: ae.BlockReduceSum(t.z, t.x, ROWS, 64, 1, 1, 8), lambda a: rows(a.x, 8).sum(1)
    yield "PairReduceSum", OLD, lambda t: ae.PairReduceSum(t.z, t.x, ROWS, 64, 1, 1, 8), lambda a: a.x[::2] + a.x[1::2]


def lists_of(t: Any) -> tuple[list[Any], list[Any]]:
    return [t.k[16 * row] for row in range(16)], [t.h[N // 16 * row] for row in range(16)]


def moves() -> Iterator[Case]:
    yield "Gather", OLD, lambda t: ae.Gather(t.z, t.x, t.offsets, 0, N), lambda a: a.x.take(a.indices, out=a.z)
    yield "Scatter", NEW, lambda t: ae.Scatter(t.z, t.x, t.offsets, 0, N), lambda a: a.z.put(a.indices, a.x)
    yield "Brcb", OLD, lambda t: ae.Brcb(t.z, t.x, ROWS), lambda a: np.copyto(rows(a.z, 8), a.x[: N // 8, None])
    yield (
        "Copy, block stride 0",
        OLD,
        lambda t: ae.Copy(t.z, t.x, 64, ROWS, (1, 0, 8, 1)),
        lambda a: np.copyto(a.z.reshape(-1, 8, 8), a.x[: N // 8].reshape(-1, 1, 8)),
    )
    yield (
        "GatherMask, odd",
        OLD,
        lambda t: ae.GatherMask(t.z, t.x, 2, False, 0, (1, ROWS, 8, 0)),
        lambda a: np.copyto(a.z[: N // 2], a.x[1::2]),
    )
    yield (
        "GatherMask, bits",
        OLD,
        lambda t: ae.GatherMask(t.z, t.x, t.bits.ReinterpretCast("uint32"), 1, N, (1, 1, 8, 0)),
        lambda a: a.x[a.chosen],
    )
    yield (
        "Interleave",
        NEW,
        lambda t: ae.Interleave(t.w, t.w[N], t.x, t.y, N),
        lambda a: np.stack([a.x, a.y], 1, rows(a.w, 2)),
    )
    yield (
        "TransDataTo5HD",
        OLD,
        lambda t: ae.TransDataTo5HD(*t.lists, (0, 0, N // 256, 16, 1)),
        lambda a: np.copyto(rows(a.k, 16), a.h.reshape(16, -1).T),
    )
    yield (
        "Transpose, NCHW",
        OLD,
        lambda t: ae.Transpose(t.z, t.x, t.w, (1, 8, 1, N // 8, 11)),
        lambda a: np.copyto(rows(a.z, 8), a.x.reshape(8, -1).T),
    )
    yield (
        "Sort32",
        OLD,
        lambda t: ae.Sort32(t.w, t.x, t.offsets, 255),
        lambda a: rows(a.x, 32)[:255].argsort(stable=True),
    )
    yield (
        "MrgSort",
        OLD,
        lambda t: ae.MrgSort(t.w, (t.records, t.records[N // 2]), ([N // 4] * 2, False, 3, 1)),
        lambda a: rows(a.records, 2)[np.argsort(-a.records[::2], stable=True)],
    )
    yield "DataCopy, in", OLD, lambda t: ae.DataCopy(t.z, t.gm, N), lambda a: np.copyto(a.z, a.x)
    yield (
        "DataCopyPad, rows",
        OLD,
        lambda t: ae.DataCopyPad(t.z, t.gm, (ROWS, 244, 12, 0), (True, 0, 3, 0)),
        lambda a: (np.copyto(rows(a.z)[:, :61], rows(a.x)[:, :61]), rows(a.z)[:, 61:].fill(0)),
    )
    yield (
        "NDDMA, transposing",
        NEW,
        lambda t: ae.DataCopy(t.z, t.gm, (([64, 1], [1, ROWS], [ROWS, 64]), 0)),
        lambda a: np.copyto(rows(a.z, ROWS), rows(a.x).T),
    )


def emulated(call: Callable[[Any], object], chip: ae.Chip, check: bool) -> tuple[float, float]:
    """Seconds a call, and those of them spent in issuing it; less a launch that only has the barriers between calls."""
    arrays, issuing = tiles(), defaultdict(list)

    def kernel(work: Callable[[Any], object], *in_gm: Any) -> None:
        pipe, t = ae.TPipe(), SimpleNamespace(gm=in_gm[0])
        for (name, array), source in zip(arrays.items(), in_gm, strict=True):
            pipe.InitBuffer(buffer := ae.TBuf(), array.nbytes)
            setattr(t, name, buffer.Get(array.dtype))
            ae.DataCopy(getattr(t, name), source, array.size)
        t.rest = ae.PopStackBuffer(np.float32)
        ae.Duplicate(t.rest, 1.0, 50, ROWS, 1, 8)
        t.lists = lists_of(t)
        start = time.process_time()
        for _ in range(CALLS):
            ae.PipeBarrier(ae.PIPE_ALL)
            work(t)
        issuing[work].append(time.process_time() - start)

    launch = partial(ae.launch, kernel, chip=chip, check=check, threads=1)
    full, idle = (best(partial(launch, work, *arrays.values()), 7) for work in (call, lambda t: None))
    calls, barriers = map(min, issuing.values())
    return (full - idle) / CALLS, (calls - barriers) / CALLS


def main(word: str = "") -> None:
    a = SimpleNamespace(**tiles())
    a.indices, a.chosen, a.even = a.offsets.astype(np.intp) // 4, np.unpackbits(a.bits)[:N] > 0, np.arange(N) % 2 == 0
    table = []
    for name, chip, call, counterpart in (*arithmetic(), *reductions(), *moves()):
        if word.lower() in name.lower():
            numpy = best(partial(counterpart, a), 7)
            (plain, python), (checked, _) = emulated(call, chip, False), emulated(call, chip, True)
            table.append((name, chip, 1e6 * plain, 1e6 * python, checked / plain, 1e6 * numpy, numpy / plain))
    show(
        f"One call over {N} elements",
        ("call", "chip", "µs", "in Python", "checked, times as long", "NumPy", "times as fast"),
        table,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
