"""Overlap between pipes, and what cores share."""

import numpy as np
import pytest
from harness import A910, A950
from hypothesis import given
from hypothesis import strategies as st
from timed import F32, at, streamed

import ascend_emu as ae


@pytest.mark.parametrize("chip", [A910, A950])
def test_one_buffer_adds_the_pipes_up_and_two_overlap_them(chip):
    single, double = (streamed(tiles=200, buffers=buffers, exps=8, chip=chip) for buffers in (1, 2))
    assert single.task_us == pytest.approx(single.pipe_us["mte2"] + single.pipe_us["vec"], rel=0.03)
    assert double.task_us == pytest.approx(double.pipe_us["vec"], rel=0.03)


def test_a_barrier_on_all_pipes_undoes_double_buffering():
    found = streamed(tiles=200, barrier=True)
    assert found.task_us == pytest.approx(sum(found.pipe_us[pipe] for pipe in ("mte2", "vec", "mte3")), rel=0.06)


@given(
    st.integers(1, 40),
    st.sampled_from([8, 264, 4096]),
    st.integers(1, 3),
    st.integers(0, 3),
    st.integers(1, 70),
    st.sampled_from([A910, A950]),
)
def test_no_part_is_busier_than_the_task_is_long(tiles, tile, buffers, exps, blocks, chip):
    found = streamed(tiles, tile, buffers, exps, chip=chip, block_dim=blocks)
    assert max(*found.pipe_us.values(), *found.memory_us.values(), *found.core_us) < found.task_us < 1000
    assert found.cycles == round(found.task_us * found.chip.clock_mhz)
    assert sum(line.us for line in found.lines if line.pipe == "vec") == pytest.approx(found.pipe_us["vec"], rel=1e-4)
    assert found.name in str(found)


@pytest.mark.parametrize("chip, cores, terabytes", [(A910, 48, 1.48), (A950, 64, 1.63)])
def test_cores_share_the_published_hbm_bandwidth(chip, cores, terabytes):
    def kernel(x):
        for start in range(ae.GetBlockIdx() * 8192, x.GetSize(), ae.GetBlockNum() * 8192):
            ae.DataCopy(at(0, 8192), x[start], 8192)

    spec = ae.Spec((1 << 26,), F32)
    for blocks in (cores // 2, cores):
        found = ae.estimate(kernel, spec, block_dim=blocks, chip=chip)
        assert spec.nbytes / found.task_us / 1e6 == pytest.approx(terabytes, rel=0.05)


def test_launch_modes():
    cold, warm, first = (
        streamed(480, exps=0, block_dim=48, launch=mode) for mode in ("op_profiler", "repeated", "first")
    )
    assert warm.memory_us["hbm"] == 0 and warm.task_us < cold.task_us
    assert 5 < first.task_us - cold.task_us < 20
    too_small = streamed(480, exps=0, block_dim=48, launch="repeated", chip=ae.chip(A910, l2_mib=2))
    assert too_small.task_us > cold.task_us


@pytest.mark.parametrize(
    "side, reads", [(None, 1), (ae.CacheRwMode.WRITE, 1), (ae.CacheRwMode.READ, 4), (ae.CacheRwMode.RW, 4)]
)
def test_reads_that_bypass_l2_go_to_hbm_every_time(side, reads):
    def kernel(x):
        if side:
            x.SetL2CacheHint(ae.CacheMode.CACHE_MODE_DISABLE, rwMode=side)
        for _ in range(4):
            ae.DataCopy(at(0, 32768), x, 32768)

    found = ae.estimate(kernel, ae.Spec((32768,), F32), chip=A910)
    assert found.memory_us["hbm"] == pytest.approx(reads * 131072 / 1.48e6, rel=0.05)


def test_a_cache_hint_changes_no_result_and_takes_only_a_cache_mode():
    def kernel(x, y, mode):
        x.SetL2CacheHint(mode)
        ae.DataCopy(local := at(0, 8), x, 8)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopy(y, local, 8)

    x, y = np.arange(8, dtype=F32), np.zeros(8, F32)
    ae.launch(kernel, x, y, ae.CacheMode.CACHE_MODE_DISABLE)
    assert (x == y).all()
    with pytest.raises(ae.KernelFault, match="takes a CacheMode"):
        ae.launch(kernel, x, y, "off")


@pytest.mark.parametrize("blocks, measured", [(1, 1.455), (32, 1.589), (64, 2.160), (128, 3.373), (1024, 15.996)])
def test_blocks_beyond_the_cores_run_in_waves(blocks, measured):
    assert ae.estimate(lambda: None, block_dim=blocks, chip=A950).task_us == pytest.approx(measured, rel=0.15)


def _flags():
    ae.CrossCoreSetFlag(0, ae.PIPE_V, 1)
    ae.CrossCoreWaitFlag(1)


@pytest.mark.parametrize("meet, turns", [(lambda: None, 1), (ae.SyncAll, 2), (_flags, 2)])
def test_cores_that_meet_wait_for_the_slowest(meet, turns):
    def kernel():
        for worker in (1, 0):
            for _ in range(200 * (ae.GetBlockIdx() == worker)):
                ae.Exp(at(0, 8192), at(0, 8192), 8192)
            meet()

    found = ae.estimate(kernel, block_dim=2, chip=A910)
    assert found.task_us == pytest.approx(turns * 200 * (28 + 256) / 1850, abs=2.5)


def test_the_scalar_unit_waits_for_the_copy_that_it_reads():
    def kernel(x, index):
        ae.DataCopy(at(0, 32768), x, 32768)
        at(0, 32776).GetValue(index)
        for _ in range(50):
            ae.Exp(at(1 << 17, 8192), at(1 << 17, 8192), 8192)

    inside, beyond = (ae.estimate(kernel, np.zeros(32768, F32), index, chip=A910) for index in (0, 32768))
    assert inside.task_us - beyond.task_us == pytest.approx(inside.pipe_us["mte2"], rel=0.05)


def test_the_scalar_unit_waits_for_a_reduction_of_a_whole_tensor():
    def kernel(x):
        ae.ReduceSum(at(65536, 8), at(0, 16384), at(66048, 256), 16384)
        ae.DataCopy(at(1 << 17, 8192), x, 8192)

    found = ae.estimate(kernel, ae.Spec((8192,), F32), chip=A910)
    assert found.core_us[0] == pytest.approx(sum(found.pipe_us.values()), rel=0.02)
