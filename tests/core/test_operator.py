import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ascend_emu as ae
from ascend_emu.kernels import lerp


class Tiling(ae.TilingData):
    count: np.uint32
    offset: np.float32


def make(replay=False, key=0, reads=False):
    """y = x + offset (+ bias), and how often its kernel's Python has run."""
    runs = []

    def kernel(x, bias, y, workspace, tiling):
        runs.append(None)
        t = ae.LocalTensor(ae.TPosition.VECCALC, 0, 64, x.dtype)
        ae.DataCopyPad(t, x, (1, tiling.count * x.dtype.itemsize, 0, 0))
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.Adds(t, t, tiling.offset + (0 if bias is None else bias.GetValue(0)), tiling.count)
        if reads:
            ae.Muls(t, t, t.GetValue(0), tiling.count)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopyPad(y, t, (1, tiling.count * x.dtype.itemsize, 0, 0))

    def outputs(x, bias=None, *, offset=1.0):
        return ae.Spec(x.shape, x.dtype)

    def tiling(x, bias=None, *, chip, offset=1.0):
        return ae.Plan(key, 1, 0, Tiling(x.size, offset))

    return ae.Operator("shift", outputs=outputs, tiling=tiling, kernels={0: kernel}, replay=replay), runs


X = np.float32([1, 2, 3])


def test_attributes_optional_inputs_and_inputs_by_name():
    shift, _ = make()
    assert_array_equal(shift(X), X + 1)
    assert_array_equal(shift(X, offset=5), X + 5)
    assert_array_equal(shift(bias=10, x=X), X + 11)


def test_an_unknown_key_is_an_error():
    with pytest.raises(ae.InputError, match="no kernel for tiling key 7"):
        make(key=7)[0](X)


@pytest.mark.parametrize(
    "inputs, attributes, words",
    [
        ((), {}, "it takes .x, bias, offset."),
        ((X,), {"ofset": 1}, "ofset"),
        ((None,), {}, "needs an array for x"),
        ((ae.Spec(3, "float32"),), {}, "holds no data"),
        ((np.array(["a"]),), {}, "unknown dtype"),
        ((np.int16([1]), 0.5), {}, "cannot hold"),
    ],
)
def test_bad_calls(inputs, attributes, words):
    with pytest.raises(ae.InputError, match=words):
        make()[0](*inputs, **attributes)


@pytest.mark.parametrize(
    "tiling, kernel, words",
    [
        (lambda x: None, None, "tiling cannot take"),
        (lambda x, chip: ae.Plan(0, 1, 0, None), lambda x, y: None, "kernel for key 0 cannot take"),
    ],
)
def test_a_part_with_the_wrong_parameters_is_named(tiling, kernel, words):
    with pytest.raises(ae.InputError, match=words):
        ae.Operator("op", outputs=lambda x: x, tiling=tiling, kernels={0: kernel})(X)


def test_the_kernel_runs_each_time_unless_replay_is_asked_for():
    for replay, expected in ((False, 3), (True, 1)):
        shift, runs = make(replay)
        for k in range(3):
            assert_array_equal(shift(X * k), X * k + 1)
        assert len(runs) == expected


def test_a_replay_serves_only_the_same_call():
    shift, _ = make(replay=True)
    for _ in range(2):
        assert_array_equal(shift(X), X + 1)
        assert_array_equal(shift(X[:2]), X[:2] + 1)
        assert_array_equal(shift(X.astype(np.float16)), X + 1)
        assert_array_equal(shift(X.astype(">f4")), X + 1)
        assert_array_equal(shift(X, offset=2), X + 2)


def test_a_replay_holds_only_while_the_kernel_would_read_the_same_values():
    shift, runs = make(replay=True, reads=True)
    for x, bias, total_runs in ((X, 1, 1), (X, 1, 1), (X, 2, 2), (X + 1, 2, 3), (np.float32([2, 9, 9]), 2, 3)):
        assert_array_equal(shift(x, bias), (x + 1 + bias) * (x[0] + 1 + bias))
        assert len(runs) == total_runs


def test_a_replay_checks_again_what_depends_on_data():
    def kernel(x, y, workspace, tiling):
        t, junk = (ae.LocalTensor(ae.TPosition.VECCALC, at, 64, np.float32) for at in (0, 256))
        positive = ae.LocalTensor(ae.TPosition.VECCALC, 512, 32, np.uint8)
        ae.DataCopy(t, x, 64)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.Compares(positive, t, 0, ae.CMPMODE.GT, 64)
        ae.Select(t, positive, t, junk, ae.SELMODE.VSEL_TENSOR_TENSOR_MODE, 64)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopy(y, t, 64)

    plan = ae.Plan(0, 1, 0, Tiling(0, 0))
    keep = ae.Operator("keep", outputs=lambda x: x, tiling=lambda x, chip: plan, kernels={0: kernel}, replay=True)
    assert_array_equal(keep(np.ones(64, np.float32)), 1)
    with pytest.raises(ae.KernelFault, match="uninitialized"):
        keep(np.arange(64, dtype=np.float32))


@pytest.mark.parametrize("odd", [np.ones(8, complex), np.array([None] * 8), "a", 1j])
def test_an_input_that_cannot_be_taken_is_named(odd):
    x = np.ones(8, np.float32)
    with pytest.raises(ae.InputError, match="end: unknown dtype"):
        lerp(x, odd, x)
