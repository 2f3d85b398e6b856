"""Cases in which a fast path is tempted, and that random kernels seldom reach."""

import gc
import weakref

import pytest
from check.kit import F16, F32, load, order, queue, ramp, store, ub
from differential import ways

import ascend_emu as ae


def test_a_core_whose_waived_overrun_brings_in_junk_is_not_like_the_others():
    def kernel(x, y, workspace, tiling):
        tile, core = ub(0, 16), ae.GetBlockIdx()
        ae.DataCopy(tile, x[8 * core], 16)  # ascend-emu: waive bounds
        store(y[8 * core], tile[8], 8)

    expected = ways.plain(kernel, 4, ramp(32))
    assert [kind for kind, *_ in expected.faults] == ["uninitialized"]
    assert ways.cold(kernel, 4, ramp(32)) == expected


def test_a_core_whose_copy_is_cut_into_rows_by_the_end_of_an_array_keeps_its_own_clocks():
    def kernel(x, y, workspace, tiling):
        tile, own = load(ub(0, 32), x, 32), y[64 * ae.GetBlockIdx()]
        ae.DataCopy(own, tile, ae.DataCopyParams(4, 1, 0, 1))
        order("MTE3_MTE2")
        ae.DataCopy(ub(256, 32), own, ae.DataCopyParams(2, 1, 1, 0))

    x = ramp(64 * 2 + 40)
    assert ways.cold(kernel, 3, x, check="warn") == ways.plain(kernel, 3, x, check="warn")


def test_cores_that_race_in_the_workspace_find_the_same_junk_on_any_threads():
    def kernel(x, y, workspace, tiling):
        core, parts = ae.GetBlockIdx(), workspace.ReinterpretCast(F32)
        for _ in range(0 if core else 3000):
            ae.Duplicate(ub(1024, 8192), 1, 8192)
        store(parts[8 * core], load(ub(0, 8), x, 8), 8)
        core or store(y, load(ub(0, 24), parts, 24), 24)

    expected = ways.plain(kernel, 3, ramp(24))
    assert {kind for kind, *_ in expected.faults} == {"race", "uninitialized"}
    assert all(ways.threaded(kernel, 3, ramp(24)) == expected for _ in range(3))


def test_a_run_that_widens_over_its_own_result_goes_as_wrong_when_compiled():
    def kernel(x, y, workspace, tiling):
        for at in range(0, 2048, 256):
            source, wide = load(ub(0, 256), x[at], 256), ub(1024, 256)
            ae.Cast(wide.ReinterpretCast(F16), source, ae.RoundMode.CAST_RINT, 256)
            ae.Cast(wide, wide.ReinterpretCast(F16), ae.RoundMode.CAST_NONE, 256)
            store(y[at], wide, 256)

    assert ways.fused(kernel, 1, ramp(2048), check=False) == ways.plain(kernel, 1, ramp(2048), check=False)


@pytest.mark.parametrize("check", [True, False])
def test_a_launch_lets_go_of_its_arrays_at_once(check):
    def kernel(x):
        inbound = queue(ae.TPipe(), ae.TPosition.VECIN, 1, 32)
        inbound.FreeTensor(load(inbound.AllocTensor(F32), x, 8))

    ae.launch(kernel, ramp(8), check=check)
    gc.disable()
    try:
        ae.launch(kernel, x := ramp(8), check=check)
        held, x = weakref.ref(x), None
        assert held() is None
    finally:
        gc.enable()
