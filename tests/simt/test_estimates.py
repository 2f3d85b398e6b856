"""An estimate says where the time of threads goes."""

import numpy as np
import pytest
from check.kit import F32, line

import ascend_emu as ae
from ascend_emu import blockDim, blockIdx, threadIdx
from ascend_emu.timing.figures import figures_of


@ae.simt_function
def sparse(y, x):
    i = blockIdx.x * blockDim.x + threadIdx.x
    y[i] = x[i * 32]  # <- strides


def within_kernel(y, x):
    ae.asc_vf_call(sparse, ae.dim3(1024), y, x)


@pytest.mark.parametrize(("kernel", "threads"), [(sparse, 1024), (within_kernel, None)])
def test_the_path_leads_through_their_lines_and_hbm_counts_their_sectors(kernel, threads):
    y, x = np.zeros(1 << 16, F32), np.zeros(1 << 21, F32)
    cold, warm = (
        ae.estimate(kernel, y, x, block_dim=64, block_threads=threads, launch=each)
        for each in ("op_profiler", "repeated")
    )
    assert cold.memory_us["hbm"] == pytest.approx((x.nbytes + y.nbytes) / figures_of(cold.chip).hbm_gbs / 1000)
    assert cold.bound == "hbm" and warm.memory_us["hbm"] == warm.path_us["hbm"] == 0
    for found in (cold, warm):
        assert found.path[0].line == line(sparse, "strides")
        assert sum(each.us for each in found.path) == pytest.approx(found.task_us - found.path_us["launch"], rel=0.02)


def test_a_barrier_has_its_own_line_and_a_grid_its_own_size():
    def waits(y):
        for _ in range(20):
            ae.asc_syncthreads()  # <- waits
        y[blockIdx.x] = 1

    found = ae.estimate(ae.simt_function(waits), np.zeros(200, F32), block_dim=200, block_threads=64)
    assert (found.lines[0].line, found.block_dim) == (line(waits, "waits"), 200)
