"""Races within a core that the random programs do not reach, and GM that is used unwritten."""

import sys

import numpy as np
import pytest
from check.kit import F32, S32, VECIN, faults, found_by, load, only, order, queue, ramp, store, ub
from harness import A910
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import ascend_emu as ae
from ascend_emu import Reg

LOAD, STORE, EITHER = Reg.MemType.VEC_LOAD, Reg.MemType.VEC_STORE, Reg.MemType.VEC_ALL


def in_registers(function, *arguments, count=64):
    def kernel(x):
        function(load(ub(0, count), x, count).GetPhyAddr(), ub(4 * count, count).GetPhyAddr(), *arguments)

    return faults(kernel, ramp(count))


@ae.vector_function
def two_accesses(x, spare, first, second, fence, same_register):
    a, b, mask = Reg.RegTensor(F32), Reg.RegTensor(F32), Reg.CreateMask(F32)
    Reg.Duplicate(a, 1)
    Reg.Duplicate(b, 2)
    Reg.LoadAlign(a, x) if first == LOAD else Reg.StoreAlign(x, a, mask)  # <- first
    if fence:
        Reg.LocalMemBar(*fence)
    b = a if same_register else b
    Reg.LoadAlign(b, x) if second == LOAD else Reg.StoreAlign(x, b, mask)  # <- race


@pytest.mark.parametrize("kinds", [(STORE, LOAD), (LOAD, STORE), (STORE, STORE)])
def test_a_vector_function_needs_the_right_fence_or_one_register(kinds):
    for fence in [None, (STORE, LOAD), (LOAD, STORE), (STORE, STORE), (EITHER, EITHER)]:
        found = in_registers(two_accesses, *kinds, fence, False)
        if fence in (kinds, (EITHER, EITHER)):
            assert found == []
        else:
            cure = only(found, two_accesses, "race", note="first").cure
            assert f"LocalMemBar(MemType.{kinds[0].name}, MemType.{kinds[1].name})" in cure
    assert in_registers(two_accesses, *kinds, None, True) == []


def test_a_store_waits_for_the_load_that_it_is_computed_from():
    @ae.vector_function
    def in_place(x, spare):
        a, b, mask = Reg.RegTensor(F32), Reg.RegTensor(F32), Reg.CreateMask(F32)
        for i in Reg.range(4):
            Reg.LoadAlign(a, x + 64 * i)
            Reg.Muls(b, a, 2, mask)
            Reg.StoreAlign(x + 64 * i, b, mask)
        Reg.LocalMemBar(STORE, LOAD)
        Reg.LoadAlign(a, x)
        Reg.StoreAlign(x, a, mask)

    assert in_registers(lambda *both: [in_place(*both) for _ in range(2)], count=256) == []


def test_loading_ahead_does_not_hold_up_a_store_behind():
    @ae.vector_function
    def both_halves(x, spare):
        halves, mask = [Reg.RegTensor(F32), Reg.RegTensor(F32)], Reg.CreateMask(F32)
        for k, half in enumerate(halves):
            Reg.LoadAlign(half, x + 64 * k)
        result = Reg.RegTensor(F32)
        Reg.Muls(result, halves[0], 2, mask)
        Reg.StoreAlign(x, result, mask)

    assert in_registers(both_halves, count=128) == []


def test_a_register_is_watched_in_full_once_the_next_is_loaded():
    @ae.vector_function
    def scan(x):
        v = Reg.RegTensor(F32)
        for i in Reg.range(2):
            Reg.LoadAlign(v, x + 64 * i)  # <- race

    def kernel(x):
        ae.DataCopy(ub(0, 128)[16], x, 8)
        scan(ub(0, 128).GetPhyAddr())

    assert only(faults(kernel, ramp(8)), scan, "race").bytes == (64, 96)


@pytest.mark.parametrize("same_register", [False, True])
def test_fused_loops_get_the_same_verdict(same_register):
    @ae.vector_function
    def two_passes(x, spare):
        a, b, mask = Reg.RegTensor(F32), Reg.RegTensor(F32), Reg.CreateMask(F32)
        for i in Reg.range(256):
            Reg.LoadAlign(a, x + 64 * i)
            Reg.StoreAlign(spare + 64 * i, a, mask)
        for i in Reg.range(256):
            Reg.LoadAlign(a if same_register else b, spare + 64 * i)

    def often(x, spare):
        for _ in range(250):
            two_passes(x, spare)

    assert [fault.count for fault in in_registers(often, count=256 * 64)] == ([] if same_register else [250])


def test_a_store_can_overtake_the_loads_of_a_fused_loop():
    @ae.vector_function
    def copy_then_clear(x, spare):
        v, zero, mask = Reg.RegTensor(F32), Reg.RegTensor(F32), Reg.CreateMask(F32)
        Reg.Duplicate(zero, 0)
        for i in Reg.range(256):
            Reg.LoadAlign(v, x + 64 * i)
            Reg.StoreAlign(spare + 64 * i, v, mask)
        Reg.StoreAlign(x, zero, Reg.UpdateMask(Reg.Counter(8), F32))

    found = in_registers(lambda *both: [copy_then_clear(*both) for _ in range(250)], count=256 * 64)
    assert [fault.count for fault in found] == [250]


@pytest.mark.parametrize("tensors", [1, 100])
def test_the_last_of_many_long_writes_is_the_one_named(tensors):
    def kernel(y):
        whole = ub(0, 512 * tensors)
        for start in range(0, 512 * tensors, 512):
            ae.Duplicate(whole[start], 1, 512)
            ae.Duplicate(whole[start], 2, 256)
            ae.Duplicate(whole[start], 3, 512)  # <- last
        ae.DataCopy(y, whole, 8)  # <- race

    only(faults(kernel, ramp(8)), kernel, "race", note="last")


def test_a_race_in_a_routine_names_the_callers_line():
    def kernel(x):
        ae.DataCopy(ub(0, 64), x, 64)  # <- first
        ae.Silu(ub(256, 64), ub(0, 64), 64)  # <- race

    for chip in (A910, None):
        fault = only(faults(kernel, ramp(64), chip=chip), kernel, "race", note="first")
        assert any("ascend_emu" in note.file for note in fault.notes)


def test_a_mutex_orders_two_pipes_but_not_one_against_itself():
    def kernel(x, pipe, id):
        ae.Mutex.Lock(ae.PIPE_MTE2, 5)
        ae.DataCopy(ub(0, 8), x, 8)
        ae.Mutex.Unlock(ae.PIPE_MTE2, 5)
        ae.Mutex.Lock(pipe, id)
        ae.Duplicate(ub(0, 8), 0, 8) if pipe == ae.PIPE_V else ae.DataCopy(ub(0, 8), x, 8)  # <- race
        ae.Mutex.Unlock(pipe, id)

    assert faults(kernel, ramp(8), ae.PIPE_V, 5) == []
    only(faults(kernel, ramp(8), ae.PIPE_V, 6), kernel, "race")
    only(faults(kernel, ramp(8), ae.PIPE_MTE2, 5), kernel, "race")


def test_copying_out_of_an_inbound_queue():
    def kernel(x, y):
        inbound = queue(ae.TPipe(), VECIN, 1, 32)
        tile = inbound.AllocTensor(F32)
        ae.DataCopy(tile, x, 8)  # <- first
        inbound.EnQue(tile)
        ae.DataCopy(y, inbound.DeQue(F32), 8)  # <- race
        inbound.FreeTensor(tile)

    only(faults(kernel, ramp(8), ramp(8)), kernel, "race", note="first")


def round_trip(x, y, after):
    ae.Duplicate(ub(0, 8), 1, 8)
    order("V_MTE3")
    ae.DataCopy(x, ub(0, 8), 8)  # <- first
    ae.DataCopy(ub(32, 8), y, 8)  # <- race
    after.append(True)


def test_arguments_that_share_memory():
    whole = ramp(16)
    view = whole[4:12]
    view.flags.writeable = False
    fault = only(faults(round_trip, whole[:8], view, []), round_trip, "race", note="first")
    assert "MTE3_MTE2" in fault.cure
    assert fault.bytes == (0, 16)
    assert faults(round_trip, whole[:8], whole[8:], []) == []


def test_under_a_python_debugger_a_race_is_raised_at_its_line():
    def in_ub(x, y, after):
        ae.DataCopy(ub(0, 8), x, 8)
        ae.Adds(ub(0, 8), ub(0, 8), 1, 8)  # <- race
        after.append(True)

    x, after, tracer = ramp(8), [], sys.gettrace()
    for kernel in (in_ub, round_trip):
        sys.settrace(lambda *_: None)
        try:
            found = faults(kernel, x, x, after)
        finally:
            sys.settrace(tracer)
        only(found, kernel, "race")
    assert after == []


blocks = st.tuples(st.integers(0, 60), st.integers(1, 12), st.integers(1, 5), st.sampled_from([12, 12, 12, 13]))


@given(st.lists(blocks, min_size=2, max_size=4))
def test_strided_writes_clash_exactly_where_they_overlap(shapes):
    def kernel(y):
        start, width, rows, pitch = shapes[ae.GetBlockIdx()]
        ae.Duplicate(ub(0, 80), ae.GetBlockIdx() + 1, 80)
        order("V_MTE3")
        ae.DataCopyPad(y[start], ub(0, 80), (rows, 4 * width, 0, 4 * (pitch - width)))

    cells = [start + r * pitch + c for start, width, rows, pitch in shapes for r in range(rows) for c in range(width)]
    found = faults(kernel, np.zeros(128, F32), block_dim=len(shapes))
    assert bool(found) == (len(set(cells)) < len(cells))
    assert all(cells.count(byte // 4) > 1 for fault in found for byte in range(*fault.bytes))


def operator(kernel, workspace=0, cores=1):
    plan = ae.Plan(0, cores, workspace, ae.TilingData())
    return ae.Operator("test", outputs=lambda x: x, tiling=lambda x, chip: plan, kernels={0: kernel})


@pytest.mark.parametrize("tiles", [4, 300])
@pytest.mark.parametrize("skipped", [0, 2, -1])
def test_an_output_with_a_gap(tiles, skipped):
    def kernel(x, y, workspace, tiling):
        for tile in set(range(tiles)) - {skipped % tiles}:
            store(y[8 * tile], load(ub(0, 8), x[8 * tile], 8), 8)

    (fault,) = found_by(operator(kernel), ramp(8 * tiles))
    assert (fault.kind, fault.tensor) == ("uninitialized", "y")
    assert fault.bytes == (32 * (skipped % tiles), 32 * (skipped % tiles) + 32)


def test_an_output_that_is_never_touched_is_blamed_on_the_kernel():
    def kernel(x, y, workspace, tiling):  # <- uninitialized
        pass

    assert only(found_by(operator(kernel), ramp(8)), kernel, "uninitialized").bytes == (0, 32)


def test_adding_to_an_output_that_was_never_cleared():
    def kernel(x, y, workspace, tiling):
        tile = load(ub(0, 8), x, 8)
        ae.SetAtomicAdd(F32)
        ae.DataCopy(y, tile, 8)  # <- uninitialized
        ae.SetAtomicNone()

    only(found_by(operator(kernel, cores=2), ramp(8)), kernel, "uninitialized")


def test_junk_from_the_workspace_is_followed_lane_by_lane():
    def kernel(x, y, workspace, tiling):
        saved = workspace.ReinterpretCast(S32)
        store(saved, load(ub(0, 8, S32), x, 5), 5)
        ae.DataCopy(ub(32, 8, S32), saved, 8)  # <- origin
        order("MTE2_MTE3")
        ae.DataCopyPad(y, ub(32, 8, S32), (1, 4 * y.GetSize(), 0, 0))  # <- uninitialized

    assert_array_equal(operator(kernel, 64)(ramp(5, S32)), ramp(5))
    fault = only(found_by(operator(kernel, 64), ramp(6, S32)), kernel, "uninitialized", note="origin")
    assert fault.bytes == (52, 56)


@pytest.mark.parametrize(("governed_by_data", "expected"), [(False, ["race"]), (True, [])])
def test_a_store_waits_only_for_loads_that_it_depends_on(governed_by_data, expected):
    @ae.vector_function
    def body(x):
        v, zero, full, positive = Reg.RegTensor(F32), Reg.RegTensor(F32), Reg.CreateMask(F32), Reg.MaskReg()
        Reg.Duplicate(zero, 0)
        Reg.LoadAlign(v, x)
        Reg.Compare(positive, v, zero, full, mode=ae.CMPMODE.GT)
        Reg.StoreAlign(x, zero, positive if governed_by_data else full)

    found = faults(lambda x: body(load(ub(0, 64), x, 64).GetPhyAddr()), ramp(64))
    assert [each.kind for each in found] == expected
