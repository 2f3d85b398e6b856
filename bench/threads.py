"""SIMT kernels against NumPy, and against Numba's CUDA simulator. Run: python -m bench.threads"""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import ascend_emu as ae
from ascend_emu import blockDim, blockIdx, threadIdx
from bench.measure import best, once, show

COUNT, THREADS, BINS = 1 << 20, 1024, 256
SIMULATED = 1 << 13  # the simulator starts a host thread for each, so its time is scaled up from so many


@ae.simt_function
def gather(y: Any, table: Any, at: Any) -> None:
    i = blockIdx.x * blockDim.x + threadIdx.x
    y[i] = table[at[i]]


@ae.simt_function
def histogram(counts: Any, x: Any) -> None:
    own = ae.shared(BINS, np.int32)
    if threadIdx.x < BINS:
        own[threadIdx.x] = 0
    ae.asc_syncthreads()
    ae.asc_atomic_add(own + x[blockIdx.x * blockDim.x + threadIdx.x], 1)
    ae.asc_syncthreads()
    if threadIdx.x < BINS:
        ae.asc_atomic_add(counts + threadIdx.x, own[threadIdx.x])


@ae.simt_function
def total(result: Any, x: Any) -> None:
    part = ae.asc_reduce_add(x[blockIdx.x * blockDim.x + threadIdx.x])
    if ae.laneid() == 0:
        ae.asc_atomic_add(result, part)


def in_cuda_simulator(y: Any, table: Any, at: Any) -> float:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    from numba.core import config

    config.reload_config()
    global cuda  # the simulator swaps this global for each kernel
    from numba import cuda

    @cuda.jit
    def kernel(y: Any, table: Any, at: Any) -> None:
        i = cuda.grid(1)
        y[i] = table[at[i]]

    return once(lambda: kernel[SIMULATED // THREADS, THREADS](y, table, at)) * COUNT / SIMULATED


def main() -> None:
    rng = np.random.default_rng(0)
    table, at = rng.random(COUNT, np.float32), rng.integers(0, COUNT, COUNT, np.int32)
    y, x, counts = np.empty_like(table), at % BINS, np.zeros(BINS, np.int32)
    jobs = {
        "gather": (gather, (y, table, at), lambda: table[at]),
        "histogram": (histogram, (counts, x), lambda: np.bincount(x)),
        "sum": (total, (counts, x), x.sum),
    }
    if find_spec("ziglang"):
        in_cpp = ae.cpp.kernel(Path(__file__).with_name("threads.cpp"), "gather")
        jobs["gather, in C++"] = (in_cpp, *jobs["gather"][1:])

    def launched(kernel: Any, arrays: Any, check: bool) -> float:
        grid = {"block_dim": COUNT // THREADS, "block_threads": THREADS}
        return best(lambda: ae.launch(kernel, *arrays, **grid, threads=1, check=check))

    rows: list[list[object]] = []
    for name, (kernel, arrays, formula) in jobs.items():
        checked, unchecked, numpy = launched(kernel, arrays, True), launched(kernel, arrays, False), best(formula)
        rows.append([name, 1e3 * checked, checked / numpy, unchecked / numpy])
    simulated = in_cuda_simulator(y, table, at)
    rows.append(["gather, in the CUDA simulator", 1e3 * simulated, "", simulated / best(jobs["gather"][2])])
    show(f"{COUNT:,} threads", ["Kernel", "ms", "Times as long as NumPy", "The same, unchecked"], rows)


if __name__ == "__main__":
    main()
