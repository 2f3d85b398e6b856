"""What the checks cost: against an unchecked first run, and as a run grows longer."""

import resource
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import psutil

import ascend_emu as ae
from ascend_emu import kernels
from bench.measure import best, show

F32 = np.float32
A950, A910 = "Ascend950PR", "Ascend910B1"


def scale(x: ae.GlobalTensor, y: ae.GlobalTensor, tile: int, tiles: int, rows: int = 1) -> None:
    """With `rows`, each tile is a block of columns, so that its copies are strided."""
    pipe, inbound, outbound = ae.TPipe(), ae.TQue(ae.TPosition.VECIN), ae.TQue(ae.TPosition.VECOUT)
    pipe.InitBuffer(inbound, 2, 4 * tile)
    pipe.InitBuffer(outbound, 2, 4 * tile)
    width = tile // rows
    gap = 4 * width * (tiles * ae.GetBlockNum() - 1)
    for i in range(tiles):
        at = (ae.GetBlockIdx() * tiles + i) * width
        source = inbound.AllocTensor(F32)
        ae.DataCopyPad(source, x[at], ae.DataCopyExtParams(rows, 4 * width, gap, 0))
        inbound.EnQue(source)
        source, result = inbound.DeQue(F32), outbound.AllocTensor(F32)
        ae.Muls(result, source, 1.0, tile)
        outbound.EnQue(result)
        inbound.FreeTensor(source)
        result = outbound.DeQue(F32)
        ae.DataCopyPad(y[at], result, ae.DataCopyExtParams(rows, 4 * width, 0, gap))
        outbound.FreeTensor(result)


def accumulate(x: ae.GlobalTensor, count: int) -> None:
    total = 0
    for i in range(count):
        total += x.GetValue(i)
        x.SetValue(i, total % 7)


def scaling(tile: int, tiles: int, cores: int, rows: int = 1, in_place: bool = False) -> Callable[..., None]:
    x = np.ones(tile * tiles * cores, F32)
    return partial(ae.launch, scale, x, x if in_place else x.copy(), tile, tiles, rows, block_dim=cores, threads=1)


def first_run(op: ae.Operator, size: int, chip: str) -> Callable[..., None]:
    inputs = [np.linspace(0.1, 4, size, dtype=F32)] * len(op.inputs)
    return lambda check: op.prepare(*inputs, chip=chip, check=check, threads=1).run()


def memory() -> None:
    """It goes first, since the process's peak can only rise."""
    elements, cores = 8192 * 7168, 32
    x, rows = np.ones(elements, F32), []
    scaling(1024, 64, cores, in_place=True)()
    for name, tile, height in (("256 x 32, strided", 8192, 256), ("1,024", 1024, 1)):
        before = psutil.Process().memory_info().rss
        ae.launch(scale, x, x, tile, elements // tile // cores, height, block_dim=cores, threads=2)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        rows.append((name, (peak - before) >> 20))
    show("A checked launch on 8192 x 7168 float32, in place, on two threads", ["tiles of", "MiB more at most"], rows)


def main() -> None:
    memory()
    runs = {
        "one tile of 256": scaling(256, 1, 1),
        "one tile of 256, in place": scaling(256, 1, 1, in_place=True),
        "64 cores, a tile of 256 each": scaling(256, 1, 64),
        "2,048 tiles of 256": scaling(256, 256, 8),
        "2,048 tiles of 256, in place": scaling(256, 256, 8, in_place=True),
        "512 tiles of 8,192": scaling(8192, 64, 8),
        "512 tiles of 256 x 32, strided": scaling(8192, 64, 8, rows=256),
        "512 tiles of 256 x 32, strided, in place": scaling(8192, 64, 8, rows=256, in_place=True),
        "2,000 scalar reads and writes": partial(ae.launch, accumulate, np.ones(2000, np.int32), 2000),
    }
    for op in (kernels.silu, kernels.lerp, kernels.pow):
        for chip in (A950, A910):
            runs |= {f"{op.name}, {size:,}, {chip}": first_run(op, size, chip) for size in (1000, 4_000_000)}
    rows = []
    for name, run in runs.items():
        unchecked, checked = (best(partial(run, check=check)) for check in (False, True))
        rows.append((name, 1e3 * unchecked, 1e3 * checked, checked / unchecked))
    show("A first run", ["launch", "unchecked, ms", "checked, ms", "ratio"], rows)

    rows = []
    for name, in_place in (("to another array", False), ("in place", True)):
        short, long = (best(scaling(256, tiles, 1, in_place=in_place), 3) / tiles for tiles in (2000, 20_000))
        rows.append((name, 1e6 * short, 1e6 * long, long / short))
    show("Time for a checked tile", ["kernel", "of 2,000, us", "of 20,000, us", "ratio"], rows)


if __name__ == "__main__":
    main()
