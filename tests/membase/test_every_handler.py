"""What holds of every instruction with a handler of its own: it is bounded, shadowed, traced, raced and timed."""

import warnings

import numpy as np
import pytest
from harness import A950
from hypothesis import given
from hypothesis import strategies as st
from membase.model import faults_of

import ascend_emu as ae
from ascend_emu.core.stream.runner import Observer
from ascend_emu.runtime.launch import prepare_launch
from ascend_emu.runtime.settings import current_settings

SIZE, SOURCE = 2048, 8192  # elements in a tensor; the byte at which the source lies
NCHW = ae.TransposeType.TRANSPOSE_NCHW2NHWC


def halves(t):
    return t.ReinterpretCast(np.uint16)


def rows(t, step=8):
    return [t[step * row] for row in range(16)]


# Each call, with a `k` that is 1 in sound use; then the elements of the source that make element 1 of the result.
# The source counts down, and the offsets are 0, 32, 64 and so on.
CALLS = {
    "ReduceSum": (lambda d, s, o, k: ae.ReduceSum(d[1], s, d[512], 70 * k), range(70)),
    "ReduceMin": (lambda d, s, o, k: ae.ReduceMin(d[1], s, d[512], 5, 2 * k, 8 * k), [68]),
    "ReduceRepeat": (lambda d, s, o, k: ae.WholeReduceSum(d, s, 3, 2 * k, k, k, 8 * k), [64, 65, 66]),
    "ReduceDataBlock": (lambda d, s, o, k: ae.BlockReduceMax(d, s, k, 10, k, 2 * k, 8), [16, 17]),
    "ReducePairElem": (lambda d, s, o, k: ae.PairReduceSum(d, s, k, 64, k, k, 8 * k), [2, 3]),
    "Gather": (lambda d, s, o, k: ae.Gather(d, s, o, 4 * k, 64 * k), [9]),
    "Scatter": (lambda d, s, o, k: ae.Scatter(d, s, o, 4 * k, 64, k, 8 * k), [0]),
    "Gatherb": (lambda d, s, o, k: ae.Gatherb(d, s, o[8], k, (k, 8)), [65]),
    "Brcb": (lambda d, s, o, k: ae.Brcb(d, s[8], 2 * k, (k, 8 * k)), [8]),
    "Copy": (lambda d, s, o, k: ae.Copy(d, s, 9, 2 * k, (k, 0, 0, k)), [9]),
    "GatherMask": (lambda d, s, o, k: ae.GatherMask(d, s, 2, True, 70 * k, (k, 2, 8 * k, 0)), [3]),
    "Interleave": (lambda d, s, o, k: ae.Interleave(d, d[512], s, s[512], 64 * k), [512]),
    "DeInterleave": (lambda d, s, o, k: ae.DeInterleave(d, d[512], s, 64 * k), [2]),
    "Transpose": (lambda d, s, o, k: ae.Transpose(halves(d[8 * (k - 1)]), halves(s)), [16]),
    "Transpose.Ext": (lambda d, s, o, k: ae.Transpose(d, s, d[512], (k, 2 * k, k, 8, NCHW)), [8]),
    "TransDataTo5HD": (lambda d, s, o, k: ae.TransDataTo5HD(rows(d), rows(s), (0, 0, 2 * k, 16 * k, k)), [8]),
    "Sort32": (lambda d, s, o, k: ae.Sort32(d, s, s[512].ReinterpretCast(np.uint32), k), [512]),
    "MrgSort": (lambda d, s, o, k: ae.MrgSort(d, (s[64], s), ([4 * k, 4], False, 3, 1)), [1]),
    "Adds of an element": (lambda d, s, o, k: ae.Adds(d, s, s[99 * k], 64 * k), [1, 99]),
}


def kernel(x, y, offsets, call, k=1, written=SIZE, ordered=True):
    d, s, o = (ae.LocalTensor(ae.TPosition.VECCALC, SOURCE * at, SIZE, np.float32) for at in range(3))
    ae.Duplicate(d, 0.0, SIZE)
    ae.DataCopy(o.ReinterpretCast(np.uint32), offsets, SIZE)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopy(s, x, written)
    if ordered:
        ae.PipeBarrier(ae.PIPE_ALL)
    call(d, s, o.ReinterpretCast(np.uint32), k)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopy(y, d, 8)


def arrays():
    return np.arange(SIZE, 0, -1, "float32"), np.zeros(8, "float32"), np.arange(SIZE, dtype="uint32") * 32


class Probe(Observer):
    def start(self, machine):
        machine.probe = 4

    def stop(self, machine):
        self.fed = [range(feed.place, feed.place + feed.nbytes) for feed in machine.feeds[: machine.feed_count]]


@pytest.mark.parametrize("name", CALLS)
def test_it_names_what_fed_a_result(name):
    (call, sources), probe = CALLS[name], Probe()
    launch = prepare_launch(kernel, [*arrays(), call], 1, current_settings(chip=A950))
    launch.conclude(launch.attempt(probe))
    assert {(byte - SOURCE) // 4 for run in probe.fed for byte in run if SOURCE <= byte < 2 * SOURCE} == set(sources)


@pytest.mark.parametrize("name", CALLS)
def test_junk_and_races_are_found(name):
    call = CALLS[name][0]
    assert {kind for kind, _ in faults_of(lambda: ae.launch(kernel, *arrays(), call, 1, 0))} == {"uninitialized"}
    assert {kind for kind, _ in faults_of(lambda: ae.launch(kernel, *arrays(), call, 1, SIZE, False))} == {"race"}


@pytest.mark.parametrize("name", CALLS)
def test_it_is_timed_alike_with_and_without_data(name):
    specs = [ae.Spec(each.shape, each.dtype) for each in arrays()]
    idle = ae.estimate(kernel, *specs, lambda *_: None).pipe_us["vec"]
    dry, real = (ae.estimate(kernel, *given, CALLS[name][0]).pipe_us["vec"] for given in (specs, arrays()))
    assert dry == pytest.approx(real)
    assert dry > idle


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("check", [True, False])
@given(k=st.integers(-3, 300) | st.sampled_from([4095, 8191, 65535, 2**20, 2**24, 2**31, 2**40]))
def test_no_parameter_reaches_outside_ub(name, check, k):
    """Each launch must end, well or in a fault. One that runs far past UB must be stopped even without checks."""
    with warnings.catch_warnings(action="ignore"):
        faults = faults_of(lambda: ae.launch(kernel, *arrays(), CALLS[name][0], k, check=check))
    assert faults or k < 65535


def test_junk_may_be_moved_if_it_goes_unused():
    def call(d, s, o, k):
        ae.Brcb(d, s, 2)  # of which the first eight elements are written
        ae.Gather(d[256], s, o, 0, 2)
        ae.GatherMask(d[512], s, 1, False, 0, (1, 1, 8, 0))
        ae.PipeBarrier(ae.PIPE_ALL)
        assert (d.GetValue(63), d.GetValue(256), d.GetValue(515)) == (SIZE - 7, SIZE, SIZE - 6)
        d.GetValue(k)

    for junk in (0, 64, 257, 516):
        faults = faults_of(lambda junk=junk: ae.launch(kernel, *arrays(), call, junk, 8))
        assert [kind for kind, _ in faults] == ["uninitialized"] * bool(junk)
