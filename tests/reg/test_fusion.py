"""A fused loop gives the bits and the faults of its instructions."""

import numpy as np
import pytest
from harness import on_core
from hypothesis import given, settings
from hypothesis import strategies as st
from reg.registers import UPDATE, assert_same, calling, every_way, loaded, random_lanes, store, with_specials

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.core.jit.hot import LOOPS
from ascend_emu.core.stream.ops import OPS
from ascend_emu.dtypes import F16, F32, S16, S32, U16, U32

Load, Store = Reg.LoadDist, Reg.StoreDist
TO_HALF = Reg.CastTrait(Reg.RegLayout.ZERO, Reg.SatMode.NO_SAT, Reg.MaskMergeMode.ZEROING, ae.RoundMode.CAST_RINT)


def strips(n):
    return (n + 63) // 64


def advancing(y, x, n):
    v, left = Reg.RegTensor(F32), Reg.Counter(n)
    for _ in Reg.range(strips(n)):
        mask = Reg.UpdateMask(left, F32)
        Reg.LoadAlign(v, x, 64, postMode=UPDATE)
        Reg.Exp(v, v, mask)
        Reg.StoreAlign(y, v, 64, mask, postMode=UPDATE)
    store(y, v)


def by_offset_in_place(y, x, n):
    v, full = Reg.RegTensor(F32), Reg.CreateMask(F32)
    for row in Reg.range(2):
        for i in Reg.range(n // 128):
            at = Reg.CreateAddrReg(row, 320, i, 64, F32)
            Reg.LoadAlign(v, x, at)
            Reg.Adds(v, v, row, full)
            Reg.StoreAlign(x, v, at, full)


def accumulating(y, x, n):
    total, largest, left = Reg.RegTensor(F32), loaded(x), Reg.Counter(n)
    Reg.Duplicate(total, 0)
    for i in Reg.range(strips(n)):
        mask, v = Reg.UpdateMask(left, F32), loaded(x + 64 * i)
        Reg.MulAddDst(total, v, v, mask)
        Reg.Max(largest, largest, v, mask, mode=Reg.MaskMergeMode.MERGING)
    store(y, total)
    store(y + 64, largest)


def short_rows(y, x, n):
    full, top, scale = Reg.CreateMask(F32), Reg.RegTensor(F32), Reg.RegTensor(F32)
    for row in Reg.range(n // 64):
        v = loaded(x + 64 * row)
        Reg.LoadAlign(scale, x + 3 * row, dist=Load.DIST_BRC_B32)
        Reg.ReduceMax(top, v, full)
        Reg.Duplicate(top, top, full)
        Reg.ExpSub(v, v, top, full)
        Reg.Mul(v, v, scale, full)
        Reg.ReduceSum(v, v, full)
        Reg.StoreAlign(y + row, v, full, dist=Store.DIST_FIRST_ELEMENT_B32)


def woven(y, x, n):
    a, b, c, full = Reg.RegTensor(F32), Reg.RegTensor(F32), Reg.RegTensor(F32), Reg.CreateMask(F32)
    for i in Reg.range(n // 128):
        Reg.LoadAlign(a, b, x + 128 * i, dist=Load.DIST_DINTLV_B32)
        Reg.Sub(a, a, b, full)
        Reg.Interleave(a, b, b, a)
        Reg.LoadAlign(c, x + 8 * i, dist=Load.DIST_E2B_B32)
        Reg.DeInterleave(a, c, a, c)
        Reg.Add(b, b, c, full)
        Reg.StoreAlign(y + 128 * i, a, b, full, dist=Store.DIST_INTLV_B32)


def packing(y, x, n):
    half, wide, full = Reg.RegTensor(F16), Reg.RegTensor(S32), Reg.CreateMask(F32)
    for i in Reg.range(n // 64):
        Reg.Cast(half, loaded(x + 64 * i), full, TO_HALF)
        Reg.Pack(half.ReinterpretCast(U16), half.ReinterpretCast(U32), part=Reg.HighLowPart.HIGHEST)
        Reg.UnPack(wide, half.ReinterpretCast(S16), part=Reg.HighLowPart.HIGHEST)
        store(y + 64 * i, wide)


def through_masks(y, x, n):
    full, positive, chosen, ramp = Reg.CreateMask(F32), Reg.MaskReg(), Reg.MaskReg(), Reg.RegTensor(F32)
    for i in Reg.range(n // 64):
        v = Reg.RegTensor(F32)
        Reg.Load(v, x + 61 * i + 1)
        Reg.LoadAlign(chosen, x + 4 * i, dist=Reg.MaskDist.DIST_US)
        Reg.Compares(positive, v, 0, full, mode=ae.CMPMODE.GT)
        Reg.Xor(positive, positive, chosen, full)
        Reg.Arange(ramp, n)
        Reg.Select(v, v, ramp, positive)
        store(y + 64 + 64 * i, v)
        Reg.StoreAlign(y + 4 * i, positive, dist=Reg.MaskDist.DIST_PACK)


@pytest.mark.parametrize(
    "body", [advancing, by_offset_in_place, accumulating, short_rows, woven, packing, through_masks]
)
def test_loops_that_fuse(rng, body):
    x = with_specials(rng, random_lanes(rng, F32, 640))
    ways = every_way(calling(body, 550), np.zeros(640, F32), x)
    assert ways.faults == []
    assert ways.how == "compiled checked"


def shifted(y, x, read, written, read_stride, written_stride, count, times, step):
    v, left = Reg.RegTensor(S16), Reg.Counter(count)
    for i in Reg.range(times):
        mask = Reg.UpdateMask(left, S16)
        Reg.LoadAlign(v, x + read + i * read_stride)
        Reg.Adds(v, v, step, mask)
        Reg.StoreAlign(y + written + i * written_stride, v, mask)


counts = st.sampled_from([640, 640, 500, 0, 2**32, -1])
places, strides = (
    st.sampled_from([0, 0, 0, 16, 128, 3, 512, -16]),
    st.sampled_from([128, 128, 128, 0, 64, 144, -128, 5]),
)


@settings(max_examples=80)
@given(
    in_place=st.booleans(),
    junk_from=st.sampled_from([0, 0, 0, 130, 600]),
    scalars=st.tuples(places, places, strides, strides, counts, st.integers(0, 6), st.sampled_from([1, 1, 1, 40_000])),
)
def test_overlap_junk_bounds_and_wide_values(in_place, junk_from, scalars):
    def kernel(y, x):
        source = ae.LocalTensor(ae.TPosition.VECCALC, 8192, 768, S16)
        ae.Adds(source, x, 0, junk_from or 768)
        ae.PipeBarrier(ae.PIPE_V)
        ae.asc_vf_call(shifted, y.GetPhyAddr(), (y if in_place else source).GetPhyAddr(), *scalars)

    every_way(lambda: kernel, np.arange(768, dtype=S16), -np.arange(768, dtype=S16))


def test_a_loop_that_never_runs_divides_by_nothing():
    def body(y, n):
        for i in Reg.range(n):
            store(y + i * (64 // n), loaded(y + 64))

    assert every_way(calling(body, 0), np.ones(128, F32)).faults == []


def test_a_mask_that_is_rewritten_is_not_taken_for_full():
    def body(y, x):
        mask, other = Reg.CreateMask(F32), Reg.MaskReg()
        for i in Reg.range(2):
            for j in Reg.range(2):
                Reg.StoreAlign(y + 128 * i + 64 * j, loaded(x), mask)
            Reg.DeInterleave(other, mask, mask, Reg.CreateMask(F32, Reg.MaskPattern.ALLF), F32)

    assert every_way(calling(body), np.zeros(256, F32), np.ones(64, F32)).arrays[0].sum() == 192


def by_rows(y, x, rows, cols, pitch):
    """Scales each row by its sum, keeps only the positive elements, and puts a running count after the rows."""
    total, full, positive = Reg.RegTensor(F32), Reg.CreateMask(F32), Reg.MaskReg()
    budget, seen = Reg.Counter(300), Reg.RegTensor(F32)
    Reg.Duplicate(seen, 0)
    for row in Reg.range(rows):
        Reg.Duplicate(total, (row - 3) // 2 + (row - 3) % 4)
        left = Reg.Counter(cols)
        for i in Reg.range(strips(cols)):
            mask = Reg.UpdateMask(left, F32)
            Reg.Add(total, total, loaded(x + row * pitch + 64 * i), mask, mode=Reg.MaskMergeMode.MERGING)
        Reg.ReduceSum(total, total, Reg.CreateMask(F32, Reg.MaskPattern.M3))
        Reg.Duplicate(total, total, full)
        Reg.Adds(seen, seen, 1, Reg.UpdateMask(budget, F32))
        Reg.LocalMemBar(Reg.MemType.VEC_ALL, Reg.MemType.VEC_ALL)
        left = Reg.Counter(cols)
        for i in Reg.range(strips(cols)):
            mask, v = Reg.UpdateMask(left, F32), loaded(x + row * pitch + 64 * i)
            Reg.Div(v, v, total, mask)
            Reg.Compares(positive, v, 0, mask, mode=ae.CMPMODE.GT)
            Reg.StoreAlign(y + row * pitch + 64 * i, v, positive)
    Reg.LocalMemBar(Reg.MemType.VEC_ALL, Reg.MemType.VEC_ALL)
    Reg.Adds(seen, seen, budget.value, full)
    store(y + 960, seen)


@given(
    rows=st.integers(0, 7),
    cols=st.sampled_from([0, 1, 64, 100, 200, -1, 2**23]),
    pitch=st.sampled_from([104, 200, 64, 0, 3, -8, 10**6]),
)
def test_whole_nests_agree_whatever_the_rows(rows, cols, pitch):
    x = random_lanes(np.random.default_rng(rows), F32, 1000)
    every_way(calling(by_rows, rows, cols, pitch), np.ones(1024, F32), x)


def half_rows(y, x, rows):
    mask, half = Reg.UpdateMask(Reg.Counter(40), F32), Reg.RegTensor(F16)
    for row in Reg.range(rows):
        halved, stale = Reg.MaskReg(), Reg.RegTensor(F32)
        Reg.Move(stale, loaded(x + 40 * row), mask)
        Reg.Cast(half, stale, mask, TO_HALF)
        Reg.StoreAlign(y + 96 * row, half, mask, dist=Store.DIST_PACK_B32)
        Reg.MaskPack(halved, mask)
        Reg.Pack(half.ReinterpretCast(U16), half.ReinterpretCast(U32))
        Reg.StoreAlign(y + 96 * row + 48, half, halved)


def test_nests_are_compiled(rng):
    x = random_lanes(rng, F32, 1000)
    assert every_way(calling(by_rows, 5, 200, 200), np.ones(1024, F32), x)[1:] == ([], "compiled checked")
    ways = every_way(calling(half_rows, 5), np.zeros((5, 2, 48), F16), x)
    assert ways[1:] == ([], "compiled unchecked")
    assert_same(ways.arrays[0].reshape(5, 2, 48)[..., :40], x[:200].reshape(5, 1, 40).repeat(2, axis=1))


def test_short_rows_under_one_mask_are_compiled_with_checks_on(rng):
    def body(y, x, rows, cols):
        mask = Reg.UpdateMask(Reg.Counter(cols), F32)
        for row in Reg.range(rows):
            Reg.StoreAlign(y + 48 * row, loaded(x + 40 * row), mask)

    x = random_lanes(rng, F32, 480)
    ways = every_way(calling(body, 10, 37), np.zeros((12, 48), F32), x)
    assert ways[1:] == ([], "compiled checked")
    assert_same(ways.arrays[0].reshape(12, 48)[:10], np.pad(x.reshape(12, 40)[:10, :37], ((0, 0), (0, 11))))


def test_a_hot_loop_does_not_hide_a_use_after_free():
    def kernel(y):
        pipe, queue = ae.TPipe(), ae.TQue(ae.TPosition.VECIN, 1)
        pipe.InitBuffer(ae.TBuf(), 4 * 704)
        pipe.InitBuffer(queue, 1, 4 * 640)
        ae.Duplicate(x := queue.AllocTensor(F32), 1.0, 640)
        queue.FreeTensor(x)
        ae.asc_vf_call(advancing, y.GetPhyAddr(), x.GetPhyAddr(), 640)

    (fault,) = every_way(lambda: kernel, np.zeros(704, F32)).faults
    assert ("after FreeTensor" in fault.message, fault.count) == (True, 10)


def test_a_negated_nan_has_the_devices_pattern_when_compiled():
    def body(y):
        full = Reg.CreateMask(F32)
        for i in Reg.range(4):
            Reg.Sqrt(v := Reg.RegTensor(F32), loaded(y + 64 * i), full)
            Reg.Neg(v, v, full)
            Reg.StoreAlign(y + 64 * i, v, full)

    assert (every_way(calling(body), -np.ones(256, F32)).arrays[0].view(np.uint32) == 0x7FFFFFFF).all()


@pytest.mark.parametrize(("n", "kinds"), [(3, []), (-3, []), (0, ["parameter"])])
def test_a_divisor_may_be_an_argument(n, kinds):
    def body(y, n):
        for i in Reg.range(4):
            Reg.Duplicate(v := Reg.RegTensor(S32), i // n)
            store(y + 64 * i, v)

    ways = every_way(calling(body, n), np.zeros(256, S32))
    assert [fault.kind for fault in ways.faults] == kinds
    assert not n or ways.arrays[0][::64].tolist() == [i // n for i in range(4)]


def test_traces_of_one_structure_share_a_compiled_loop_and_make_one_op_each():
    @ae.vector_function
    def body(y, n):
        Reg.Duplicate(v := Reg.RegTensor(F32), 1 / n)
        for i in Reg.range(4):
            store(y + 64 * i, v)

    def counts(n):
        on_core(lambda y: body(y.GetPhyAddr(), n), np.zeros(256, F32))
        return len(LOOPS), len(OPS)

    (loops, ops), *_, last = map(counts, range(1, 11))
    assert last == (loops, ops + 9)
