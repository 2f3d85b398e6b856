"""A kernel that is right only on this data, or in this order of the cores, fails. Finding that out leaves no mark."""

import numpy as np
import pytest
from check.kit import F16, F32, S32, faults, found_by, load, only, order, ramp, store, ub
from differential import ways
from numpy.testing import assert_array_equal

import ascend_emu as ae
from ascend_emu.check import agreement
from ascend_emu.runtime import scheduler


def scalar_tail(x, y, slip, seen=None):
    block = 32 // x.dtype.itemsize
    whole, tail = load(ub(0, 2 * block, x.dtype), x, block + 3), ub(64, block, x.dtype)
    values = [whole.GetValue(3 - slip + k) for k in range(block)]
    for k, value in enumerate(values):
        tail.SetValue(k, value * 2)
    ae.Muls(whole, whole, 2, block)
    order("V_MTE3")
    ae.DataCopy(y, whole, block)
    ae.DataCopy(y[3], tail, block)  # <- race
    if seen is not None:
        seen.append(len(seen))
        ae.printf("done\n")
        print("done")


@pytest.mark.parametrize("dtype", [F16, F32, S32])
def test_a_tail_that_the_scalar_unit_puts_together(dtype):
    x = np.full(32 // np.dtype(dtype).itemsize + 3, 5, dtype)
    assert faults(scalar_tail, x, y := x.copy(), 0) == []
    assert (y == 10).all()
    assert "on this data" in only(faults(scalar_tail, x, x.copy(), 1), scalar_tail, "race").message


@pytest.mark.parametrize("slip", [0, 1])
def test_a_second_run_shows_nowhere(slip, capsys):
    found = faults(scalar_tail, np.ones(11, F32), np.ones(11, F32), slip, seen := [])
    assert (len(found), seen, capsys.readouterr().out.count("done")) == (slip, [0], 2)


def test_a_replay_on_lucky_data_is_judged_as_a_first_run():
    def kernel(x, y, workspace, tiling):
        ae.Duplicate(ub(0, 8), x.GetValue(ae.GetBlockIdx()), 8)
        store(y[4 * ae.GetBlockIdx()], ub(0, 8), 8)

    x = np.ones(12, F32)
    expected = ways.plain(kernel, 2, x, check="warn")
    assert [kind for kind, *_ in expected.faults] == ["race"]
    assert ways.replayed(kernel, 2, x, check="warn") == ways.debugged(kernel, 2, x, check="warn") == expected


@pytest.mark.parametrize("slip", [0, 1])
def test_lengths_that_are_read_from_gm_do_not_hide_luck(slip):
    def kernel(x, y, lengths):
        back = lengths.GetValue(0) - 8
        head, tail = load(ub(0, 8), x, 8), load(ub(64, 8), x[back - slip], 8)
        ae.DataCopy(y, head, 8)
        ae.DataCopy(y[back], tail, 8)

    assert len(faults(kernel, np.ones(11, F32), np.ones(11, F32), np.int32([11]))) == slip


@pytest.mark.parametrize("slip", [0, 1])
def test_a_launch_too_long_to_keep(slip, monkeypatch):
    def kernel(x, y):
        core = ae.GetBlockIdx()
        store(y[3 * core], load(ub(0, 8), x[(3 - slip) * core], 8), 8)

    monkeypatch.setattr(agreement, "MOST_BYTES", 100)
    monkeypatch.setattr(scheduler, "_BATCH_BYTES", 0)
    assert len(faults(kernel, np.ones(11, F32), np.ones(11, F32), block_dim=2)) == slip


def test_a_result_that_depends_on_the_ticket_is_not_deterministic():
    def packs(x, y, counter):
        tile = load(ub(0, 8), x[8 * ae.GetBlockIdx()], 8)
        store(y[8 * ae.AtomicAdd(counter, 1)], tile, 8)  # <- race

    def run(x, **options):
        return faults(packs, x, y, counter := np.zeros(1, S32), block_dim=3, **options), counter[0]

    y = np.zeros(24, F32)
    assert run(ramp(24)) == ([], 3)
    found, count = run(ramp(24), deterministic=True)
    assert "deterministic" in only(found, packs, "race").message
    assert_array_equal([*y, count], [*ramp(24), 3])


def test_the_last_core_to_draw_a_ticket_may_add_up_in_a_fixed_order():
    def kernel(x, y, workspace, tiling):
        core, counter, parts = ae.GetBlockIdx(), workspace.ReinterpretCast(S32), workspace.ReinterpretCast(F32)[16]
        core or ae.WriteGmByPassDCache(counter, 0)
        ae.SyncAll()
        store(parts[8 * core], load(ub(0, 8), x[8 * core], 8), 8)
        if ae.AtomicAdd(counter, 1) == 2:
            ae.Add(load(ub(0, 24), parts, 24), ub(0, 8), ub(0, 24)[8], 8)
            ae.Add(ub(0, 24), ub(0, 24), ub(0, 24)[16], 8)
            store(y, ub(0, 24), 8)

    plan = ae.Plan(0, 3, 512)
    add = ae.Operator("add", outputs=lambda x: ae.Spec((8,), F32), tiling=lambda x, chip: plan, kernels={0: kernel})
    assert found_by(add, ramp(24), deterministic=True) == []
    assert_array_equal(add(ramp(24), deterministic=True), ramp(24).reshape(3, 8).sum(0))
