"""Python lets a kernel do what C++ would not: share objects between cores and launches, and compare a tensor."""

import copy

import numpy as np
import pytest
from check.kit import F16, F32, S32, VECIN, faults, load, queue, ramp, store, ub
from harness import A910, A950
from numpy.testing import assert_array_equal

import ascend_emu as ae


def only_fault(kernel, *arguments, **options):
    (fault,) = faults(kernel, *arguments, **options)
    assert fault.file == __file__
    return fault


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(
    "use",
    [lambda t: ae.Duplicate(t, 1, 8), lambda t: t.GetValue(0), lambda t: t.GetSize()],
    ids=["fill", "get", "size"],
)
def test_a_tensor_from_an_earlier_launch_is_refused(use, check):
    kept = []
    ae.launch(lambda: kept.extend(ub(32 * k, 8) for k in range(100)))
    assert "earlier launch" in only_fault(lambda: use(kept[-1]), check=check).message


def a_tbuf(pipe):
    pipe.InitBuffer(buffer := ae.TBuf(), 32)
    return buffer


def a_full_queue():
    made = queue(ae.TPipe(), VECIN, 2, 32)
    made.EnQue(made.AllocTensor(F32))
    return made


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (lambda x: ub(0, 8), lambda t: ae.Duplicate(t, 1, 8)),
        (lambda x: ub(0, 16)[8].ReinterpretCast(S32), lambda t: t[-8].SetValue(0, 1)),
        (lambda x: copy.copy(ub(0, 8)), lambda t: ae.Duplicate(t, 1, 8)),
        (lambda x: copy.deepcopy(x.GetPhyAddr()), lambda p: ae.AtomicAdd(p, 1)),
        (lambda x: x, lambda t: t.GetValue(0)),
        (lambda x: x.GetPhyAddr(), lambda p: ae.AtomicAdd(p + 1, 1)),
        (lambda x: a_tbuf(ae.TPipe()), lambda buffer: ae.Duplicate(buffer.Get(F32), 1, 8)),
        (lambda x: ae.TPipe(), lambda pipe: ae.Duplicate(a_tbuf(pipe).Get(F32), 1, 8)),
        (lambda x: a_full_queue(), lambda full: ae.Duplicate(full.DeQue(F32), 1, 8)),
    ],
)
def test_what_is_kept_from_an_earlier_launch_stands_for_nothing_in_this_one(make, use):
    kept = []
    faults(lambda x: kept.append(make(x)), ramp(8))
    fault = only_fault(lambda x: ([ub(32 * k, 16) for k in range(9)], use(*kept)), ramp(8))
    assert "launch" in fault.message


def test_a_queue_belongs_to_one_core():
    shared = ae.TQue(VECIN, 1)

    def kernel():
        ae.TPipe().InitBuffer(shared, 1, 32)
        ae.SyncAll()
        shared.FreeTensor(shared.AllocTensor(F32))

    assert "another core" in only_fault(kernel, block_dim=2).message


def test_each_core_has_its_own_tiling_data():
    class Part(ae.TilingData):
        count: np.int32

    class Tiling(ae.TilingData):
        count: np.int32
        parts: (Part, 2)

    def kernel(y, tiling):
        tiling.count += 1
        tiling.parts[1].count += 10
        y.SetValue(16 * ae.GetBlockIdx(), tiling.count + tiling.parts[1].count)

    y, tiling = np.zeros(48, S32), Tiling()
    ae.launch(kernel, y, tiling, block_dim=3)
    assert_array_equal(y[::16], [11, 11, 11])
    assert tiling == Tiling()


@pytest.mark.parametrize("slip", [lambda x: x[0] == 0, lambda x: x[0] != 0.5, lambda x: 2 * x[0], lambda x: x + 8])
def test_a_tensor_is_no_number(slip):
    assert "GetValue" in only_fault(slip, ramp(8)).cure


def test_tensors_can_still_be_looked_up():
    def kernel(x):
        t = queue(ae.TPipe(), VECIN, 1, 32)
        assert [None, "x", t, x].index(x) == 3
        assert {x: 1}[x] == 1

    assert faults(kernel, ramp(8)) == []


def test_get_takes_its_dtype_first_or_last():
    def kernel():
        ae.TPipe().InitBuffer(buffer := ae.TBuf(), 256)
        assert [(t.GetSize(), t.dtype) for t in (buffer.Get(F16, 16), buffer.Get(16, F16))] == [(16, F16)] * 2

    assert faults(kernel) == []


def widen(x, y, start, count):
    wide = ub(0, 512)
    narrow = load(wide.ReinterpretCast(F16)[start], x, count)
    ae.Cast(wide, narrow, ae.RoundMode.CAST_NONE, count)
    store(y, wide, count)


@pytest.mark.parametrize("chip", [A910, A950])
@pytest.mark.parametrize(("start", "count"), [(0, 8), (0, 64), (16, 16), (64, 64), (112, 112), (208, 200), (256, 256)])
def test_widening_from_the_upper_half_or_within_one_repeat_only_warns(chip, start, count):
    y = np.zeros(count, F32)
    found = faults(widen, ramp(count, F16), y, start, count, chip=chip)
    assert all((each.kind, each.severity) == ("overlap", "warning") for each in found)
    assert found or start > count
    assert_array_equal(y, ramp(count))


@pytest.mark.parametrize(("start", "count"), [(0, 128), (16, 64), (128, 256), (240, 256)])
def test_widening_that_passes_its_source_is_a_fault(start, count):
    fault = only_fault(widen, ramp(count, F16), np.zeros(count, F32), start, count)
    assert (fault.kind, fault.severity) == ("overlap", "error")


@pytest.mark.parametrize(
    ("call", "own", "other"),
    [
        (ae.Reg.Move, "MERGING", "ZEROING"),
        (ae.Reg.Reduce, "ZEROING", "MERGING"),
        (ae.Reg.ReduceMax, "ZEROING", "MERGING"),
    ],
)
def test_a_call_with_one_mode_takes_it_by_name(call, own, other):
    @ae.vector_function
    def body(mode):
        ae.Reg.Duplicate(v := ae.Reg.RegTensor(F32), 1)
        call(v, v, ae.Reg.CreateMask(F32), mode=ae.Reg.MaskMergeMode[mode])

    assert faults(lambda: body(own)) == []
    assert f"only the {own}" in only_fault(lambda: body(other)).message
