"""A user's own kernel: its cost, how that grows, and the same kernel in C++ and through pyasc.

The job is float32 SiLU on 2^20 elements in tiles of 8192, with checks on and one thread unless stated.
"""

import importlib.util
import itertools
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ascend_emu as ae
from ascend_emu import kernels, pyasc
from bench.measure import best, show

SIZE, TILE, CORES = 1 << 20, 8192, 8


@ae.kernel
def silu(x: ae.GlobalTensor, y: ae.GlobalTensor, tile: int, tiles: int, routine: bool) -> None:
    pipe = ae.TPipe()
    inq, outq = ae.TQue(ae.TPosition.VECIN, 1), ae.TQue(ae.TPosition.VECOUT, 1)
    pipe.InitBuffer(inq, 2, tile * 4)
    pipe.InitBuffer(outq, 2, tile * 4)
    first = ae.GetBlockIdx() * tiles * tile
    for at in range(first, first + tiles * tile, tile):
        src = inq.AllocTensor(np.float32)
        ae.DataCopy(src, x[at], tile)
        inq.EnQue(src)
        src, dst = inq.DeQue(np.float32), outq.AllocTensor(np.float32)
        if routine:
            ae.Silu(dst, src, tile)
        else:
            ae.Muls(dst, src, -1.0, tile)
            ae.Exp(dst, dst, tile)
            ae.Adds(dst, dst, 1.0, tile)
            ae.Div(dst, src, dst, tile)
        outq.EnQue(dst)
        inq.FreeTensor(src)
        dst = outq.DeQue(np.float32)
        ae.DataCopy(y[at], dst, tile)
        outq.FreeTensor(dst)


def native(
    size: int = SIZE, tile: int = TILE, cores: int = CORES, routine: bool = False, chip: str = "Ascend910B1"
) -> Callable[[], None]:
    x = np.linspace(-6, 6, size, dtype=np.float32)
    arguments = (x, np.empty_like(x), tile, size // tile // cores, routine)
    return partial(ae.launch, silu, *arguments, block_dim=cores, chip=chip, threads=1)


def in_cpp(x: Any, is_new: bool) -> float:
    """A launch is new if its output has another length than any before."""
    kernel, y = ae.cpp.kernel(Path(__file__).with_name("twins.cpp"), "tiles<SILU>"), np.empty(2 * SIZE, np.float32)
    lengths = itertools.count(SIZE, is_new)
    options = {"block_dim": CORES, "chip": "Ascend910B1", "threads": 1}
    return best(lambda: ae.launch(kernel, x, y[: next(lengths)], SIZE // CORES, TILE, **options))


def through_pyasc(x: Any) -> float:
    with pyasc.installed(), ae.settings(threads=1):
        import asc

        @asc.jit
        def kernel(x: Any, y: Any, tile: int, tiles: int) -> None:
            x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
            x_gm.set_global_buffer(x)
            y_gm.set_global_buffer(y)
            pipe = asc.TPipe()
            inq, outq = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
            pipe.init_buffer(inq, 2, tile * 4)
            pipe.init_buffer(outq, 2, tile * 4)
            first = asc.get_block_idx() * tiles * tile
            for at in range(first, first + tiles * tile, tile):
                src = inq.alloc_tensor(asc.float32)
                asc.data_copy(src, x_gm[at:], tile)
                inq.enque(src)
                src, dst = inq.deque(asc.float32), outq.alloc_tensor(asc.float32)
                asc.muls(dst, src, -1.0, tile)
                asc.exp(dst, dst, tile)
                asc.adds(dst, dst, 1.0, tile)
                asc.div(dst, src, dst, tile)
                outq.enque(dst)
                inq.free_tensor(src)
                dst = outq.deque(asc.float32)
                asc.data_copy(y_gm[at:], dst, tile)
                outq.free_tensor(dst)

        return best(partial(kernel[CORES], x, np.empty_like(x), TILE, SIZE // TILE // CORES))


def in_tritons_interpreter(x: Any) -> float:
    os.environ["TRITON_INTERPRET"] = "1"
    import torch

    from bench.triton_silu import kernel

    tensor = torch.from_numpy(x)
    return best(partial(kernel[(SIZE // TILE,)], tensor, torch.empty_like(tensor), TILE), 2)


def against_numpy() -> list[list[Any]]:
    x = np.linspace(-6, 6, SIZE, dtype=np.float32)
    times = {
        "four primitives, 910B": best(native()),
        "four primitives, 950": best(native(chip="Ascend950PR")),
        "ae.Silu, 910B": best(native(routine=True)),
        "ae.Silu, 950": best(native(routine=True, chip="Ascend950PR")),
        "four primitives through pyasc": through_pyasc(x),
    }
    if importlib.util.find_spec("ziglang"):
        times |= {"four primitives in C++, 910B": in_cpp(x, True), "the same, repeated": in_cpp(x, False)}
    if all(map(importlib.util.find_spec, ("torch", "triton"))):
        times["Triton's interpreter"] = in_tritons_interpreter(x)
    numpy = best(lambda: x / (1 + np.exp(-x)))
    return [[name, seconds / numpy] for name, seconds in times.items()]


def growth() -> list[list[Any]]:
    x = np.linspace(0.1, 6, 8 * SIZE, dtype=np.float32)
    one, two = (best(partial(kernels.pow, x, x, threads=threads), clock=time.perf_counter) for threads in (1, 2))
    return [
        ["ten times the elements", best(native(10 * SIZE)) / best(native())],
        ["ten times the tiles, of 64 elements", best(native(64 * 8000, 64)) / best(native(64 * 800, 64))],
        ["ten times the cores, a tile each", best(native(480 * TILE, cores=480)) / best(native(48 * TILE, cores=48))],
        ["pow on one thread, against two", one / two],
    ]


if __name__ == "__main__":
    show("A user's SiLU kernel: times as long as NumPy", ["", "ratio"], against_numpy())
    show("Growth: times as long", ["", "ratio"], growth())
