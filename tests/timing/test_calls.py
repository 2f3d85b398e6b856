"""What an estimate takes, and what it refuses."""

import numpy as np
import pytest
from harness import A310B, A910
from timed import F32, at, stream, streamed

import ascend_emu as ae
from ascend_emu.kernels import lerp, pow, silu
from ascend_emu.timing import model


def test_specs_and_arrays_give_the_same_time_and_no_array_changes():
    x, y = np.ones(32 * 4096, F32), np.zeros(32 * 4096, F32)
    assert ae.estimate(stream, x, y, 4096, 2, 4, False, chip=A910).to_dict() == streamed().to_dict()
    assert not y.any()


def _repeats_as_told(told):
    for _ in range(told.GetValue(0)):
        ae.Adds(at(0, 64), at(0, 64), 1.0, 64)
    told.SetValue(0, 0)


def test_a_kernel_that_reads_data_is_timed_on_it_and_leaves_it_alone():
    told = np.array([30], np.int32)
    assert ae.estimate(_repeats_as_told, told, chip=A910).pipe_us["vec"] == pytest.approx(30 * 23 / 1850)
    assert told[0] == 30
    with pytest.raises(ae.InputError, match="needs real arrays"):
        ae.estimate(_repeats_as_told, ae.Spec((1,), "int32"))


def test_an_operator_takes_specs_and_numbers():
    spec = ae.Spec((4096, 1024), "float16")
    one, three = silu.estimate(spec), lerp.estimate(spec, spec, spec)
    assert three.memory_us["hbm"] == pytest.approx(3 * one.memory_us["hbm"], rel=0.05)
    assert pow.estimate(spec, 2.0).pipe_us["vec"] < pow.estimate(spec, 2.5).pipe_us["vec"]


def test_an_array_may_be_larger_than_memory():
    def kernel(x):
        ae.DataCopy(at(0, 64), x[x.GetSize() - 64], 64)

    small, huge = (ae.estimate(kernel, ae.Spec((size,), F32)).task_us for size in (64, 1 << 38))
    assert small == huge


def test_too_long_a_launch_is_refused(monkeypatch):
    with pytest.raises(ae.InputError, match="more than 30,000,000 instructions"):
        silu.estimate(ae.Spec((1 << 20, 1 << 22), "float32"))
    monkeypatch.setattr(model, "MAX_RECORDS", 1000)

    def endless():
        while True:
            ae.PipeBarrier(ae.PIPE_V)

    with pytest.raises(ae.InputError, match="endless would issue more than"):
        ae.estimate(endless)


@pytest.mark.parametrize(
    "options, message",
    [({"chip": A310B}, "no timing figures for Ascend310B1"), ({"launch": "warm"}, "launch must be one of")],
)
def test_bad_calls_are_refused(options, message):
    with pytest.raises(ae.InputError, match=message):
        streamed(**options)


@pytest.mark.parametrize(
    "kernel, kind",
    [
        (lambda x: ae.WaitFlag(ae.HardEvent.MTE2_V, 0), "sync"),
        (lambda x: ae.DataCopy(at(0, 64), x, 64), "bounds"),
    ],
)
def test_a_kernel_that_could_not_finish_gets_no_time(kernel, kind):
    with pytest.raises(ae.KernelFault) as caught:
        ae.estimate(kernel, ae.Spec((8,), F32))
    assert caught.value.faults[0].kind == kind


def test_an_operator_is_pointed_to_its_own_method():
    with pytest.raises(ae.InputError, match=r"silu\.estimate"):
        ae.estimate(silu, ae.Spec((8,), "float16"))
