"""Legal idioms, which must draw no fault."""

import numpy as np
import pytest
from check.kit import F16, F32, S32, VECIN, VECOUT, faults, load, only, order, queue, ramp, store, ub
from harness import A910, A950, on_core
from numpy.testing import assert_array_equal

import ascend_emu as ae
from ascend_emu import Reg

on_both = pytest.mark.parametrize("chip", [A910, A950])


def result(kernel, x, count=None, **options):
    y = np.zeros(count or len(x), x.dtype)
    assert faults(kernel, x, y, **options) == []
    return y


@on_both
def test_operands_that_coincide(chip):
    def body(x, y):
        ae.Add(x, x, y, 256)
        ae.Cast(x.ReinterpretCast(F16), x, ae.RoundMode.CAST_NONE, 256)

    assert_array_equal(on_core(body, ramp(256), ramp(256), chip=chip)[0].view(F16)[:256], 2 * ramp(256))


@on_both
def test_accumulating_across_repeats(chip):
    def body(total, x):
        ae.Add(total, x, total, 64, 4, ae.BinaryRepeatParams(1, 1, 1, 0, 8, 0))

    assert_array_equal(on_core(body, np.zeros(64, F32), ramp(256), chip=chip)[0], ramp(256).reshape(4, 64).sum(0))


@on_both
def test_junk_that_is_dropped_and_a_copy_of_any_length(chip):
    def kernel(x, y):
        tile = load(ub(0, 64), x[1], 13)
        ae.Mul(tile, tile, tile, 64)
        store(y[3], tile, 13)

    assert_array_equal(result(kernel, ramp(16), chip=chip)[3:], ramp(14)[1:] ** 2)


def test_a_whole_register_at_a_tail_beside_a_slice_that_is_being_filled():
    @ae.vector_function
    def double(y, x):
        v, left = Reg.RegTensor(F32), Reg.Counter(72)
        for i in Reg.range(2):
            mask = Reg.UpdateMask(left, F32)
            Reg.LoadAlign(v, x + 64 * i)
            Reg.Add(v, v, v, mask)
            Reg.StoreAlign(y + 64 * i, v, mask)

    def kernel(x, y):
        halves = load(ub(0, 144), x, 72)
        ae.DataCopy(halves[72], x, 72)
        double(ub(1024, 72).GetPhyAddr(), halves.GetPhyAddr())
        store(y, ub(1024, 72), 72)

    assert_array_equal(result(kernel, ramp(72)), 2 * ramp(72))


def test_sharing_across_a_barrier():
    def kernel(x, y):
        core, tile = ae.GetBlockIdx(), ub(0, 8)
        store(y[8 * core], load(tile, x[8 * core], 8), 8)
        ae.SyncAll()
        load(tile, y[8 * (3 - core)], 8)
        ae.SyncAll()
        store(y[8 * core], tile, 8)

    assert_array_equal(result(kernel, ramp(32), block_dim=4), ramp(32).reshape(4, 8)[::-1].ravel())


@pytest.mark.parametrize(("count", "step"), [(19, 16), (300, 256)])
def test_a_tail_that_steps_back(count, step):
    def kernel(x, y, shift=0):
        head, tail = load(ub(0, step, F16), x, step), load(ub(1024, step, F16), x[count - step - shift], step)
        ae.DataCopy(y, head, step)  # <- first
        ae.DataCopy(y[count - step], tail, step)  # <- race

    x = ramp(count, F16)
    assert_array_equal(result(kernel, x), x)
    fault = only(faults(kernel, x, x.copy(), 1), kernel, "race", note="first")
    assert (fault.bytes, fault.cure) == ((2 * (count - step), 2 * step), "put PipeBarrier(PIPE_MTE3) between the two")


def test_a_tail_that_steps_back_into_a_neighbours_share():
    def kernel(x, y, shift=0):
        at = 3 * ae.GetBlockIdx()
        store(y[at], load(ub(0, 16, F16), x[at // (1 + shift)], 16), 16)

    x = ramp(19, F16)
    assert_array_equal(result(kernel, x, block_dim=2), x)
    assert [fault.bytes for fault in faults(kernel, x, x.copy(), 1, block_dim=2)] == [(6, 32)]


def test_what_the_compiler_and_the_hardware_order():
    def kernel(x, y):
        tile = load(ub(0, 8), x, 8)
        ae.Adds(tile, tile, 1, 8)
        ae.Muls(tile, tile, 2, 8)
        tile.SetValue(0, tile.GetValue(7))
        ae.DataCopy(y, tile, 8)  # the scalar unit has waited for V, so this does too

    for chip in (A910, A950):
        assert result(kernel, ramp(8), chip=chip).tolist() == [18, *range(6, 20, 2)]

    def cures(chip):
        return " ".join(
            fault.cure for fault in faults(kernel, ramp(8), ramp(8), chip=chip, auto_sync=False, check="warn")
        )

    assert all(needed in cures(A910) for needed in ("PIPE_V", "V_S", "S_MTE3"))
    assert [needed in cures(A950) for needed in ("PIPE_V", "V_S", "S_MTE3")] == [False, True, True]


@pytest.mark.parametrize("events", [["V_S", "S_MTE3"], ["V_S"], ["V_MTE2", "MTE2_MTE3"]])
def test_order_through_a_third_pipe(events):
    def kernel(x, y):
        ae.Duplicate(ub(0, 8), 5, 8)
        for event in events:
            order(event)
        ae.DataCopy(y, ub(0, 8), 8)

    assert (result(kernel, ramp(8), auto_sync=False) == 5).all()


@on_both
def test_flags_set_before_a_loop_and_drained_after(chip):
    def kernel(x, y):
        pipe, tile, back = ae.TPipe(), ub(0, 8), ae.HardEvent.MTE3_MTE2
        ae.SetFlag(back, 3)
        for at in range(0, 32, 8):
            ae.WaitFlag(back, 3)
            ae.DataCopy(tile, x[at], 8)
            order("MTE2_MTE3", pipe.FetchEventID(ae.HardEvent.MTE2_MTE3))
            ae.DataCopy(y[at], tile, 8)
            ae.SetFlag(back, 3)
        ae.WaitFlag(back, 3)

    assert_array_equal(result(kernel, ramp(32), chip=chip), ramp(32))


def test_nothing_to_do_warns_on_the_950_alone():
    def kernel(x, y):
        ae.DataCopyPad(ub(0, 8), x, (0, 32, 0, 0))
        ae.Adds(ub(0, 8), ub(0, 8), 1, 0)  # <- parameter

    result(kernel, ramp(8), chip=A910)
    only(faults(kernel, ramp(8), ramp(8)), kernel, "parameter", severity="warning")


@on_both
def test_slices_broadcasts_and_a_fresh_layout(chip):
    def kernel(x, y):
        pipe = ae.TPipe()
        for at, position, nbytes in ((0, VECOUT, 512), (64, VECIN, 1024)):
            buffers = queue(pipe, position, 1, nbytes)
            whole = buffers.AllocTensor(np.uint8)
            row, wide = load(whole.ReinterpretCast(F32), x, 8), whole[256].ReinterpretCast(F32)
            ae.Adds(wide, row, 0, 64, 1, ae.UnaryRepeatParams(1, 0, 8, 0))
            order("V_MTE3")
            ae.DataCopy(y[at], wide, 64)
            buffers.FreeTensor(whole)
            order("MTE3_MTE2", 7)
            pipe.Reset()

    assert_array_equal(result(kernel, ramp(8), 128, chip=chip), np.tile(ramp(8), 16))


@on_both
def test_one_mask_for_many_calls_and_a_sum_at_any_element(chip):
    def body(x, total, work):
        ae.SetVectorMask(10, dtype=F32)
        for _ in range(2):
            ae.Adds(x, x, 1, ae.MASK_PLACEHOLDER, 1, ae.UnaryRepeatParams(), isSetMask=False)
        ae.ResetMask()
        ae.ReduceSum(total[3], x, work, 64)

    assert on_core(body, ramp(64), np.zeros(8, F32), np.zeros(64, F32), chip=chip)[1][3] == 64 * 65 / 2 + 20


def test_a_view_declared_too_long_is_bounded_by_its_array():
    def kernel(x, y, count=8):
        for length in (None, 1000):
            view = ae.GlobalTensor(F32)
            view.SetGlobalBuffer(x, length)
        ae.DataCopy(ub(0, 16), view, count)  # <- bounds
        store(y, ub(0, 16), 8)

    assert_array_equal(result(kernel, ramp(8)), ramp(8))
    only(faults(kernel, ramp(8), ramp(8), 16), kernel, "bounds")


def test_unread_data_an_idle_core_an_idle_workspace_and_a_tbuf_never_freed():
    def kernel(x, y, workspace, tiling):
        if ae.GetBlockIdx():
            return
        buffer = ae.TBuf()
        ae.TPipe().InitBuffer(buffer, 64)
        ae.Duplicate(buffer.Get(S32), 0, 16)
        order("V_MTE2")
        store(y, load(buffer.Get(S32), x, 8), 16)

    plan = ae.Plan(0, 2, 1 << 20, ae.TilingData())
    pad = ae.Operator("pad", outputs=lambda x: ae.Spec(16, S32), tiling=lambda x, chip: plan, kernels={0: kernel})
    assert pad(ramp(8, S32)).tolist() == [*range(1, 9), *[0] * 8]


@on_both
@pytest.mark.parametrize("count", [5, 6])
def test_bytes_that_are_squared_in_pairs(chip, count):
    """With an odd count the last pair is half junk, which reaches only the upper byte of its product."""

    def kernel(x, y):
        pairs = load(ub(0, 32, np.uint8), x, count).ReinterpretCast(np.int16)
        low, high = ub(32, 16, np.int16), ub(64, 16, np.int16)
        ae.Mul(low, pairs, pairs, 3)
        ae.ShiftLeft(low, low, 8, 3)
        ae.ShiftRight(low.ReinterpretCast(np.uint16), low.ReinterpretCast(np.uint16), 8, 3)
        ae.ShiftRight(high, pairs, 8, 3)
        ae.Mul(high, high, high, 3)
        ae.ShiftLeft(high, high, 8, 3)
        ae.Or(low, low, high, 3)
        store(y, low.ReinterpretCast(np.uint8), count)

    x = ramp(count, np.uint8) * 37
    assert_array_equal(result(kernel, x, chip=chip), x * x)


def saturating_square(x):
    ae.SetCtrlSpr(53, 53, 1)
    ae.Mul(x, x, x, 1)


@pytest.mark.parametrize(
    ("step", "nbytes"),
    [
        (lambda x: ae.Mul(x, x, x, 1), 2),
        (lambda x: ae.ShiftRight(x, x, 1, 1), 1),
        (lambda x: ae.Adds(x.ReinterpretCast(F16), x.ReinterpretCast(F16), 1, 1), 1),
        (saturating_square, 1),
    ],
)
def test_but_junk_in_an_upper_byte_spoils_every_bit_that_it_can_change(step, nbytes):
    def kernel(x, y):
        tile = load(ub(0, 32, np.uint8), x, 1)
        step(tile.ReinterpretCast(np.int16))
        store(y, tile, nbytes)

    assert [each.kind for each in faults(kernel, ramp(2, np.uint8), ramp(2, np.uint8))] == ["uninitialized"]


@pytest.mark.parametrize(
    ("end", "found"), [(256 << 10, ("resource", "warning")), ((256 << 10) + 32, ("bounds", "error"))]
)
def test_a_tensor_over_what_the_950s_compiler_keeps(end, found):
    def kernel(x, y):
        store(y, load(ub(end - 64, 16), x, 16), 16)

    y = np.zeros(16, F32)
    assert [(each.kind, each.severity) for each in faults(kernel, ramp(16), y)] == [found]
    assert_array_equal(y, ramp(16) * (found[1] == "warning"))
