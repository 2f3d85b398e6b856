"""`why` follows a value through the kernel's own arithmetic."""

import math

import numpy as np
import pytest
from cpp.sources import ASCENDC, Source, needs_clang
from debug.samples import F32, TILE, fence, local, on_tensors, ramp
from harness import A910

import ascend_emu as ae
from ascend_emu import Reg

ROWS = 6


def rows_by(statistic, apply=lambda t, scale: ae.Muls(t, t, scale, TILE), **options):
    """Each row is multiplied by what `statistic` makes of it and of the gain that was read at the start."""

    def kernel(x, gains, y):
        gain, t = gains.GetValue(1), local(0)
        for row in range(ROWS):
            ae.DataCopy(t, x[row * TILE], TILE)
            fence()
            scale = statistic(t, gain)
            fence()
            apply(t, scale)
            fence()
            ae.DataCopy(y[row * TILE], t, TILE)
            fence()

    x = 1 + ramp(ROWS * TILE)
    debugger = ae.debug(kernel, x, np.array([2, 3], F32), np.zeros_like(x), **options)
    debugger.cont()
    assert debugger.ended and not debugger.faults
    return debugger


@pytest.mark.parametrize(
    ("statistic", "sources"),
    [
        (lambda t, gain: t.GetValue(1), {"x[193]"}),
        (lambda t, gain: 1 / math.sqrt(float(t.GetValue(1)) + 1e-5), {"x[193]"}),
        (lambda t, gain: F32(t.GetValue(1) / t.GetValue(2)), {"x[193]", "x[194]"}),
        (lambda t, gain: (t.GetValue(1), t.GetValue(2))[1] * gain, {"x[194]", "gains[1]"}),
        (lambda t, gain: math.nan if (d := t.GetValue(1) - t.GetValue(2)) < 0 else d, {"x[193]", "x[194]"}),
        (lambda t, gain: 0.5 if t.GetValue(1) > 0 else 0.25, set()),
    ],
)
def test_a_scalar_leads_to_the_reads_that_it_follows_from_and_to_no_others(statistic, sources):
    assert set(rows_by(statistic, chip=A910).why("y[200]").inputs) == {"x[200]", *sources}


def test_the_links_name_the_variable_and_the_read():
    chain = rows_by(lambda t, gain: t.GetValue(1) * 2, chip=A910).why("y[200]")
    steps = {each.instruction: each for each in chain}
    assert (steps["the scalar unit"].element, steps["the scalar unit"].value) == ("scale", 2 * F32(1 + F32(193 / 384)))
    assert steps["the scalar unit"].sources == [steps["GetValue"]] and steps["GetValue"].element == "t[1]"


def test_a_sum_is_followed_through_its_special_register():
    def total(t, gain):
        ae.ReduceSum(local(512), t, local(1024), 4)
        fence()
        return 1 / ae.GetAccVal(F32)

    assert set(rows_by(total, chip=A910).why("y[200]").inputs) == {f"x[{k}]" for k in (192, 193, 194, 195, 200)}


def test_a_scalar_is_followed_into_a_vector_function():
    @ae.vector_function
    def scaled(pointer, unused, scale):
        v, full = Reg.RegTensor(F32), Reg.CreateMask(F32)
        Reg.LoadAlign(v, pointer)
        Reg.Muls(v, v, scale, full)
        Reg.StoreAlign(pointer, v, full)

    debugger = rows_by(lambda t, _: (t.GetValue(1), t.GetValue(2) + 1), lambda t, both: scaled(t.GetPhyAddr(), *both))
    assert set(debugger.why("y[200]").inputs) == {"x[194]", "x[200]"}


def test_integers_are_followed_through_set_value():
    debugger = on_tensors(lambda t: t.SetValue(0, t.GetValue(3) + t.GetValue(5)), np.arange(8, dtype=np.int32))
    debugger.cont()
    assert debugger.why("t[0][0]").inputs == {"given[3]": 3, "given[5]": 5}


def test_a_kernel_that_does_not_repeat_itself_is_not_guessed_at():
    calls = iter(range(1, 1000))
    chain = rows_by(lambda t, gain: t.GetValue(1) * next(calls), chip=A910).why("y[200]")
    assert list(chain.inputs) == ["x[200]"] and "perhaps more that the scalar unit read" in repr(chain)


NORM = Source(
    """
KERNEL norm(__gm__ float* x, __gm__ float* y) {
    GlobalTensor<float> in, out;
    in.SetGlobalBuffer(x);
    out.SetGlobalBuffer(y);
    LocalTensor<float> t(TPosition::VECCALC, 0, 64), sums(TPosition::VECCALC, 256, 64);
    LocalTensor<float> work(TPosition::VECCALC, 512, 64);
    DataCopy(t, in, 64);
    PipeBarrier<PIPE_ALL>();
    ReduceSum(sums, t, work, 64);
    Mul(work, t, t, 64);
    ReduceSum(sums[8], work, sums[16], 64);
    PipeBarrier<PIPE_ALL>();
    float mean = sums.GetValue(0) / 64;
    float squares = sums.GetValue(8) / 64;
    float variance = squares - mean * mean;  // cancels
    float scale = 1 / sqrt(variance);
    Muls(t, t, scale, 64);
    PipeBarrier<PIPE_ALL>();
    DataCopy(out, t, 64);
}
""",
    ASCENDC,
)


@needs_clang
def test_cpp_is_followed_too_and_its_cancellation_is_found_at_its_line():
    x = np.random.default_rng(0).normal(300, 1, 64).astype(F32)
    debugger = ae.debug(NORM.norm, x, np.zeros_like(x), chip=A910)
    debugger.cont()
    assert set(debugger.why("y[5]", everything=True).inputs) == {f"x[{k}]" for k in range(64)}
    top = debugger.errors("y[5]").culprits[0]
    assert (top.cause, top.line) == ("cancellation", NORM.line("cancels"))
