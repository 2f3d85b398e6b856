"""Races in GM: the index against plain sets, and what must not hide one."""

import random

import numpy as np
import pytest
from check.kit import F16, F32, S32, faults, line, load, only, order, ramp, store, ub
from hypothesis import given
from hypothesis import strategies as st

import ascend_emu as ae
from ascend_emu.runtime.launch import Settings, prepare_launch

ITEMS = 4096


def march(rng):
    """A loop of copies: whether they write, and the start, width, rows and pitch of each."""
    width, rows, pitch = rng.choice([1, 3, 8, 8, 16]), rng.choice([1, 1, 2, 5]), rng.choice([64, 64, 100])
    start, step = rng.randrange(ITEMS // 2) // 8 * 8, rng.choice([0, width, width, 2 * width, 64, 128])
    return rng.random() < 0.5, [(start + turn * step, width, rows, pitch) for turn in range(rng.randint(1, 12))]


def cells(start, width, rows, pitch):
    return {start + row * pitch + column for row in range(rows) for column in range(width)}


def copier(writes):
    """A function with a line of its own, so that faults tell the loops apart."""
    call = "gm[start], tile, (rows, 4 * width, 0, gap)" if writes else "tile, gm[start], (rows, 4 * width, gap, 0)"
    return f"lambda gm, tile, start, width, rows, gap: ae.DataCopyPad({call})"


@pytest.mark.parametrize("seed", range(60))
def test_cores_clash_exactly_where_their_loops_overlap(seed):
    rng = random.Random(seed)
    loops = [(core, *march(rng)) for core in range(3) for _ in range(3)] * rng.randint(1, 2)
    calls = eval("[" + ",\n".join(copier(writes) for _, writes, _ in loops[:9]) + "]", {"ae": ae})

    def kernel(gm):
        for number, (core, _, copies) in enumerate(loops):
            for start, width, rows, pitch in copies if core == ae.GetBlockIdx() else ():
                ae.Duplicate(ub(0, 128), number + 1, 128)
                ae.PipeBarrier(ae.PIPE_ALL)
                calls[number % 9](gm, ub(0, 128), start, width, rows, 4 * (pitch - width))
                ae.PipeBarrier(ae.PIPE_ALL)

    touched = [set().union(*(cells(*each) for each in copies)) for *_, copies in loops[:9]]
    clashes = {
        (one + 1, other + 1): touched[one] & touched[other]
        for one in range(9)
        for other in range(9)
        if loops[one][0] < loops[other][0] and (loops[one][1] or loops[other][1]) and touched[one] & touched[other]
    }
    found = {(fault.notes[0].line, fault.line): fault.bytes for fault in faults(kernel, ramp(ITEMS), block_dim=3)}
    assert all({byte // 4 for byte in range(*found[pair])} <= clashes[pair] for pair in found)
    # An access that its own core has since overwritten may go unnamed, but no line that races is passed over.
    assert {later for _, later in found} == {later for _, later in clashes}


@pytest.mark.parametrize("lag", [1, 2, 3])
def test_each_turn_of_a_march_keeps_its_own_time(lag):
    def kernel(x, back):
        ae.Duplicate(ub(0, 8), 1, 8)
        order("V_MTE3")
        for turn in range(20):
            ae.DataCopy(x[8 * turn], ub(0, 8), 8)
            ae.SetFlag(ae.HardEvent.MTE3_MTE2, turn % 4)
            turn >= lag and ae.WaitFlag(ae.HardEvent.MTE3_MTE2, (turn - lag) % 4)
        ae.DataCopy(ub(32, 160), x, 8 * (20 - back))
        for turn in range(20 - lag, 20):
            ae.WaitFlag(ae.HardEvent.MTE3_MTE2, turn % 4)

    assert faults(kernel, ramp(160), lag) == []
    assert [fault.bytes for fault in faults(kernel, ramp(160), lag - 1)] == [(32 * (20 - lag), 32 * (21 - lag))]


axes = st.lists(st.tuples(st.integers(1, 4), st.sampled_from([0, 1, 2, 3, 4, 12, 17, 40])), min_size=1, max_size=4)


@given(axes, st.integers(0, 60))
def test_all_of_an_nddma_source_is_watched(axes, written):
    sizes, strides = map(list, zip(*axes, strict=True))

    def kernel(x):
        if ae.GetBlockIdx():
            ae.DataCopy(ub(0, 256), x, ((strides, [int(np.prod(sizes[:k])) for k in range(len(sizes))], sizes), 0))
        else:
            ae.Duplicate(ub(0, 8), 1, 8)
            store(x[written], ub(0, 8), 1)

    is_read = any(np.dot(index, strides) == written for index in np.ndindex(*sizes))
    assert [fault.bytes for fault in faults(kernel, ramp(512), block_dim=2)] == [
        (4 * written, 4 * written + 4)
    ] * is_read


def too_many_buffers():
    ae.TPipe().InitBuffer(ae.TBuf(), 1 << 30)


def junk_reaches_the_scalar_unit():
    ub(4096, 8).GetValue(0)


@pytest.mark.parametrize("reads", [False, True])
@pytest.mark.parametrize("ending", [too_many_buffers, junk_reaches_the_scalar_unit, ae.SyncAll])
def test_a_launch_that_ends_early_still_has_its_races(ending, reads):
    def kernel(y):
        ae.Duplicate(ub(0, 8), ae.GetBlockIdx(), 8)
        load(ub(32, 8), y, 8) if reads and ae.GetBlockIdx() else store(y, ub(0, 8), 8)
        ae.GetBlockIdx() and ending()

    found = faults(kernel, ramp(8), block_dim=2)
    assert len(found) == 2
    assert [fault.tensor for fault in found if fault.kind == "race"] == ["y"]


@pytest.mark.parametrize("value", [F16(0), F16(1), np.int16(1)])
@pytest.mark.parametrize("cores", [1, 2])
def test_a_tail_must_agree_on_any_data(cores, value):
    def kernel(x, y, slip):
        for part in [ae.GetBlockIdx()] if cores > 1 else [0, 1]:
            tile = ub(64 * part, 16, x.dtype)
            ae.DataCopy(tile, x[(3 - slip) * part], 16)
            order("MTE2_V")
            ae.Muls(tile, tile, 2, 16)
            order("V_MTE3")
            ae.DataCopy(y[3 * part], tile, 16)  # <- race

    arrays = np.full(19, value), np.zeros(19, value.dtype)
    assert faults(kernel, *arrays, 0, block_dim=cores) == []
    assert "on this data" in only(faults(kernel, *arrays, 1, block_dim=cores), kernel, "race").message
    assert (arrays[1] == 2 * value).all()


def test_fills_of_zeros_may_overlap_but_not_data_that_is_zeros():
    def kernel(x, y, fills):
        tile = load(ub(0, 64), x[64 * ae.GetBlockIdx()], 64)
        fills and ae.Duplicate(tile, 0, 64)
        store(y[40 * ae.GetBlockIdx()], tile, 64)

    arrays = np.zeros(192, F32), ramp(144)
    assert faults(kernel, *arrays, True, block_dim=3) == []
    assert [fault.kind for fault in faults(kernel, *arrays, False, block_dim=3)] == ["race"]


@pytest.mark.parametrize(("slip", "room"), [(0, 64), (1, 64), (0, 192)])
def test_cores_may_each_copy_a_whole_array_if_all_of_it_agrees(slip, room):
    def kernel(x, y):
        tile = load(ub(0, 64), x, 64)
        ae.Adds(tile[24], tile[24], float(slip * (ae.GetBlockIdx() == 2)), 8)
        store(y, tile, 64)

    found = faults(kernel, ramp(64), np.zeros(room, F32), block_dim=3)
    assert [fault.kind for fault in found] == ["race"] * (slip or room > 64)


def adds_rows(x, y, switch_on, barrier=False):
    for row in range(3):
        tile = ub(32 * row, 8, x.dtype)
        ae.DataCopy(tile, x[8 * row], 8)
        order("MTE2_MTE3")
        switch_on(x.dtype)
        ae.DataCopy(y, tile, 8)  # <- race
        ae.DisableDmaAtomic()
        barrier and ae.PipeBarrier(ae.PIPE_MTE3)


@pytest.mark.parametrize(
    ("switch_on", "dtype", "barrier", "cores", "races"),
    [
        (ae.SetAtomicAdd, F32, False, 1, True),
        (ae.SetAtomicAdd, F32, True, 1, False),
        (ae.SetAtomicAdd, F32, True, 3, True),
        (ae.SetAtomicAdd, S32, False, 3, False),
        (ae.SetAtomicMax, F32, False, 3, False),
    ],
)
def test_deterministic_refuses_sums_of_floats_in_no_fixed_order(switch_on, dtype, barrier, cores, races):
    arguments = adds_rows, ramp(24, dtype), ramp(8, dtype), switch_on, barrier
    assert faults(*arguments, block_dim=cores) == []
    found = faults(*arguments, block_dim=cores, deterministic=True)
    assert "deterministic" in only(found, adds_rows, "race").message if races else not found


def test_deterministic_allows_turns_padding_of_zeros_and_counters():
    def kernel(x, y, counter):
        core, tile = ae.GetBlockIdx(), ub(0, 8)
        ae.DataCopyPad(tile, x[5 * core], (1, 20, 0, 0), (True, 0, 3, 0))
        ae.SetAtomicAdd(F32)
        store(y[5 * core], tile, 8)
        for turn in range(3):
            ae.SyncAll()
            turn == core and store(y, tile, 8)
        ae.DisableDmaAtomic()
        ae.AtomicAdd(counter, 1)

    assert faults(kernel, ramp(15), ramp(18), ramp(8, S32), block_dim=3, deterministic=True) == []
    assert len(faults(kernel, ramp(15), ramp(18), ramp(8, F32), block_dim=3, deterministic=True)) == 1


def test_a_waived_race_hides_no_other():
    def kernel(x, y, uses_both):
        first, second = ub(0, 8), ub(32, 8)
        ae.DataCopy(first, x, 8)
        ae.DataCopy(second, x, 8)
        ae.Adds(second, second, 1, 8)  # ascend-emu: waive race
        ae.Muls(second, second, 2, 8)
        uses_both and ae.Abs(first, first, 8)  # <- race
        order("V_MTE3")
        ae.DataCopy(y, second, 8)

    assert faults(kernel, ramp(8), ramp(8), False) == []
    only(faults(kernel, ramp(8), ramp(8), True), kernel, "race")


def test_a_waived_read_gets_the_newest_value_and_orders_nothing():
    def kernel(x, y, seen):
        if not ae.GetBlockIdx():
            ae.Duplicate(ub(0, 8), 7, 8)
            store(y, ub(0, 8), 8)
            store(x, ub(0, 8), 8)
            return
        seen.append(x.GetValue(0))  # ascend-emu: waive race
        y.GetValue(0)  # <- race

    only(faults(kernel, ramp(8), ramp(8), seen := [], block_dim=2), kernel, "race")
    assert seen == [7]


def test_no_table_runs_out():
    body = "\n".join(f"    ae.DataCopy(t[{8 * k}], x, 8); ae.Abs(t[{8 * k}], t[{8 * k}], 8)" for k in range(300))
    exec(f"def kernel(x):\n    t = ub(0, 2400)\n{body}", namespace := {"ae": ae, "ub": ub})
    assert [fault.line for fault in faults(namespace["kernel"], ramp(8))] == [*range(3, 303)]

    def one_long_copy(x, written):
        if not ae.GetBlockIdx():
            x.SetValue(written, 1)
            return
        sizes = [2, 180, 180]
        ae.DataCopy(ub(0, 64800, np.int8), x, (([400_000, 2, 1000], [1, 2, 360], sizes), 0))  # <- race

    found = faults(one_long_copy, np.zeros(600_000, np.int8), 400_000 + 2 * 178 + 1000 * 177, block_dim=2)
    assert [fault.line for fault in found] == [line(one_long_copy, "race")]


def same_tile(x, y, turn):
    store(y, load(ub(0, 8), x, 8), 8)


def marches(x, y, turn):
    store(y[8 * (turn % 1000)], load(ub(0, 8), x[8 * (turn % 1000)], 8), 8)


def scalars(x, y, turn):
    y.SetValue(turn, x.GetValue(turn))


def hands_over(x, y, turn):
    ae.GetBlockIdx() == turn % 2 and same_tile(x, y, turn)
    ae.CrossCoreSetFlag(0, ae.PIPE_MTE3, 0)
    ae.CrossCoreWaitFlag(0)


def counts(x, y, turn):
    ae.AtomicAdd(y, 1)


@pytest.mark.parametrize(("body", "cores"), [(same_tile, 1), (marches, 1), (scalars, 1), (hands_over, 2), (counts, 2)])
def test_the_index_does_not_grow_with_the_number_of_instructions(body, cores):
    def kernel(x, y):
        for turn in range(5000):
            body(x, y, turn)

    outcome = prepare_launch(kernel, [ramp(8000), ramp(8000)], cores, Settings()).attempt()
    judge = outcome.execution.observer.gm
    assert (outcome.faults, outcome.error) == ([], None)
    assert judge.index.nodes()["is_live"].sum() < 30
