"""Each piece of advice comes when its cause is there, names the line, and goes when it is followed."""

import linecache

import numpy as np
import pytest
from harness import A910, A950
from timed import F32, at, streamed

import ascend_emu as ae
from ascend_emu import Reg

_GM = ae.Spec((1 << 27,), F32)


def _adds(gap):
    def kernel():
        for _ in range(100):
            ae.Add(at(0x20000, 4096), at(0, 4096), at(0x4000 + gap, 4096), 4096)

    return ae.estimate(kernel, chip=A910)


def _rows(nbytes=2048, pitch=4096, shared=False):
    def kernel(x):
        if shared is not None:
            x.SetL2CacheHint(ae.CacheMode.CACHE_MODE_DISABLE)
        for k in range(20):
            start = (k if shared else k + 20 * ae.GetBlockIdx()) * 16384
            ae.DataCopyPad(at(0, 32768), x[start], (16, nbytes, pitch - nbytes, 0))

    return ae.estimate(kernel, _GM, block_dim=48, chip=A910)


def _fills(by_element):
    def kernel():
        for k in range(1024 * by_element):
            at(0, 1024).SetValue(k, 1.0)
        ae.Duplicate(at(4096, 1024), 1.0, 1024)

    return ae.estimate(kernel, chip=A910)


def _exps(count, calls, chip=A910):
    def kernel():
        for _ in range(calls):
            ae.Exp(at(0, count), at(0, count), count)

    return ae.estimate(kernel, chip=chip)


@ae.vector_function
def _four_adds(x):
    mask, value = Reg.CreateMask(x.dtype), Reg.RegTensor(x.dtype)
    for i in Reg.range(16):
        Reg.LoadAlign(value, x + 64 * i)
        for _ in range(4):
            Reg.Adds(value, value, 1.0, mask)
        Reg.StoreAlign(x + 64 * i, value, mask)


def _chains(fused):
    def kernel():
        for _ in range(200):
            for _ in range(1 if fused else 4):
                _four_adds(at(0, 1024).GetPhyAddr()) if fused else ae.Adds(at(0, 1024), at(0, 1024), 1.0, 1024)
            ae.PipeBarrier(ae.PIPE_ALL)

    return ae.estimate(kernel, chip=A950)


def _big_copy(hinted):
    def kernel(x, y):
        if hinted:
            x.SetL2CacheHint(ae.CacheMode.CACHE_MODE_DISABLE)
        for start in range(ae.GetBlockIdx() * 16384, 1 << 22, 48 * 16384):
            ae.DataCopy(at(0, 16384), x[start], 16384)
            ae.DataCopy(y[start], at(65536, 16384), 16384)

    return ae.estimate(kernel, _GM, _GM, block_dim=48, chip=ae.chip(A910, l2_mib=16))


@pytest.mark.parametrize(
    "kind, source, bad, good",
    [
        ("double_buffering", "inq.AllocTensor", lambda: streamed(buffers=1, exps=8), lambda: streamed(exps=8)),
        ("barrier", "PIPE_ALL", lambda: streamed(barrier=True), streamed),
        ("bank_conflict", "ae.Add", lambda: _adds(0), lambda: _adds(256)),
        ("short_bursts", "DataCopyPad", lambda: _rows(nbytes=64), _rows),
        ("short_bursts", "DataCopy", lambda: streamed(tile=64), streamed),
        ("alignment", "DataCopyPad", lambda: _rows(pitch=4100), _rows),
        ("same_address", "DataCopyPad", lambda: _rows(shared=True), _rows),
        ("idle_cores", "", lambda: streamed(480, exps=20, block_dim=8), lambda: streamed(480, exps=20, block_dim=48)),
        ("imbalance", "", lambda: streamed(49, exps=50, block_dim=48), lambda: streamed(96, exps=50, block_dim=48)),
        ("launch", "", lambda: streamed(1, tile=64), streamed),
        ("scalar", "SetValue", lambda: _fills(True), lambda: _fills(False)),
        ("short_calls", "ae.Exp", lambda: _exps(64, 1280), lambda: _exps(8192, 10)),
        ("unfused", "ae.Exp", lambda: streamed(exps=8, chip=A950), lambda: streamed(exps=8, chip=A910)),
        ("l2", "DataCopy(at", lambda: _big_copy(False), lambda: _big_copy(True)),
    ],
)
def test_advice(kind, source, bad, good):
    [advice] = [each for each in bad().advice if each.kind == kind]
    assert source in linecache.getline(advice.file, advice.line)
    assert kind not in [each.kind for each in good().advice]


@pytest.mark.parametrize(
    "kind, bad, good",
    [
        ("barrier", lambda: streamed(barrier=True), streamed),
        ("bank_conflict", lambda: _adds(0), lambda: _adds(256)),
        ("idle_cores", lambda: streamed(480, exps=20, block_dim=8), lambda: streamed(480, exps=20, block_dim=48)),
        ("l2", lambda: _big_copy(False), lambda: _big_copy(True)),
        ("scalar", lambda: _fills(True), lambda: _fills(False)),
        ("short_bursts", lambda: streamed(2048, tile=64), streamed),
        ("short_calls", lambda: _exps(64, 1280, A950), lambda: _exps(8192, 10, A950)),
        ("unfused", lambda: _chains(False), lambda: _chains(True)),
    ],
)
def test_following_advice_gains_what_it_says(kind, bad, good):
    [advice] = [each for each in bad().advice if each.kind == kind]
    assert advice.gain_us == pytest.approx(bad().task_us - good().task_us, rel=0.1)


@pytest.mark.parametrize("chip", [A910, A950])
@pytest.mark.parametrize("buffers", [1, 2, 3])
@pytest.mark.parametrize("exps, cores", [(1, 1), (4, 1), (12, 1), (1, 48), (6, 48)])
def test_one_more_buffer_is_asked_for_just_where_it_gains(exps, cores, buffers, chip):
    now, then = (streamed(32 * cores, 2048, n, exps, chip=chip, block_dim=cores) for n in (buffers, buffers + 1))
    said = sum(each.gain_us for each in now.advice if each.kind == "double_buffering")
    assert said == pytest.approx(max(0, now.task_us - then.task_us), abs=0.03 * now.task_us)


def test_a_bank_conflict_names_both_buffers():
    [advice] = [each for each in _adds(0).advice if each.kind == "bank_conflict"]
    assert "tensor at 0 and" in advice.message and "tensor at 16384" in advice.message


@pytest.mark.parametrize(
    "bound, make",
    [
        ("launch", lambda: streamed(1, tile=64)),
        ("vec", lambda: streamed(exps=10)),
        ("mte2", lambda: streamed(buffers=1, exps=1)),
        ("scalar", lambda: _fills(True)),
        ("hbm", lambda: streamed(960, exps=1, block_dim=48)),
        ("l2", lambda: streamed(1920, exps=1, block_dim=48, launch="repeated")),
    ],
)
def test_the_bound(bound, make):
    assert make().bound == bound


def test_the_hottest_line_may_lie_in_a_vector_function():
    @ae.vector_function
    def chain(x):
        mask, v = Reg.CreateMask(np.float32), Reg.RegTensor(np.float32)
        Reg.LoadAlign(v, x)
        for _ in Reg.range(500):
            Reg.Adds(v, v, 1.0, mask)
            Reg.Sqrt(v, v, mask)

    def kernel():
        for _ in range(3):
            chain(at(0, 64).GetPhyAddr())

    first, second, *_ = ae.estimate(kernel, chip=A950).lines
    assert (first.source, second.source) == ("Reg.Sqrt(v, v, mask)", "Reg.Adds(v, v, 1.0, mask)")
    assert (first.us * 1650, second.us * 1650) == pytest.approx((1500 * 14, 1500 * 3), rel=0.01)


@pytest.mark.parametrize("barriers, is_advised", [(1, True), (400, False)])
def test_more_cores_are_advised_only_if_they_have_more_to_share_than_barriers(barriers, is_advised):
    def kernel():
        for _ in range(20):
            ae.Exp(at(0, 8192), at(0, 8192), 8192)
        for _ in range(barriers):
            ae.SyncAll()

    found = ae.estimate(kernel, block_dim=8, chip=A910, check=False)
    assert ("idle_cores" in [each.kind for each in found.advice]) == is_advised
