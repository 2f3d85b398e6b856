"""Cases in which a fast path is tempted, and that random kernels seldom reach."""

import gc
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from check.kit import F16, F32, load, order, queue, ramp, store, ub
from differential import ways
from differential.programs import program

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


@pytest.mark.parametrize("tile", [64, 1024])
@pytest.mark.parametrize("back", [0, 4, 40])
@pytest.mark.parametrize("slip", [0, 1])
@pytest.mark.parametrize("between_cores", [False, True])
def test_forwarded_copies_that_overlap_are_judged_by_their_data(tile, back, slip, between_cores):
    def kernel(x, y, workspace, tiling):
        for k in range(2):
            at = ae.GetBlockIdx() * share + k * inner
            ae.Muls(ub(4 * tile * (k + 1), tile), load(ub(0, tile), x[at + slip * k], tile), 2.0, tile)
            store(y[at], ub(4 * tile * (k + 1), tile), tile)
            ae.PipeBarrier(ae.PIPE_V)

    inner, share = tile - back * (not between_cores), 2 * tile - back
    launch = kernel, 6, ramp(5 * share + inner + tile + slip)
    assert ways.fused(*launch, check="warn") == ways.plain(*launch, check="warn")


SCALAR_STEPS = (
    *[lambda gm: gm.GetValue(0)] * 4,
    *[lambda gm: gm.SetValue(0, 1)] * 3,
    *[lambda gm: gm.SetValue(1, gm.GetValue(2))] * 2,
    lambda gm: ae.DataCacheCleanAndInvalid(gm),
    lambda gm: store(gm, ub(0, 8), 2),
    lambda gm: load(ub(64, 8), gm, 2),
)


@pytest.mark.parametrize("seed", range(30))
def test_random_scalar_accesses_to_gm(seed):
    def kernel(x, y, workspace, tiling):
        store(y[96 * ae.GetBlockIdx()], load(ub(0, 96), x, 96), 96)
        for phase in plans[ae.GetBlockIdx()]:
            ae.SyncAll()
            for step, at in phase:
                SCALAR_STEPS[step](y[at])

    def phase(core):
        return [(rng.randrange(len(SCALAR_STEPS)), 96 * core + rng.randrange(reach)) for _ in range(rng.randrange(25))]

    rng = random.Random(seed)
    reach, auto_sync = rng.choice([14, 40, 94]), rng.random() < 0.7
    plans = [[phase(core if rng.random() < 0.8 else 1 - core) for _ in range(3)] for core in range(2)]
    expected = ways.plain(kernel, 2, ramp(192), check="warn", auto_sync=auto_sync)
    for way in (ways.cold, ways.debugged):
        assert way(kernel, 2, ramp(192), check="warn", auto_sync=auto_sync) == expected


def test_launches_on_several_of_the_users_threads(tmp_path):
    def answer(seed):
        made = program(seed)
        op = ways.operator_of(kernels[seed], made.cores, replay=True)
        try:
            return [op(made.data(k), chip=made.chip, auto_sync=made.auto_sync).tobytes() for k in range(3)]
        except ae.KernelFault as error:
            return error.faults

    kernels = [program(seed).load(tmp_path / f"random_{seed}.py") for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(answer, range(24)))
    assert found == list(map(answer, range(24)))


@pytest.mark.parametrize("check", [True, False])
def test_a_launch_lets_go_of_its_arrays_at_once(check):
    def kernel(x):
        inbound = queue(ae.TPipe(), ae.TPosition.VECIN, 1, 32)
        inbound.FreeTensor(load(inbound.AllocTensor(F32), x, 8))

    ae.launch(kernel, ramp(8), check=check)
    gc.disable()
    try:
        ae.launch(kernel, x := ramp(8), check=check, block_dim=4)
        held, x = weakref.ref(x), None
        assert held() is None
    finally:
        gc.enable()
