"""The critical path is what the task's time is made of, and an estimate tells of its kernel's faults."""

import linecache
from pathlib import Path

import numpy as np
import pytest
from harness import A910, A950
from timed import F32, at, streamed

import ascend_emu as ae
from ascend_emu import HardEvent, kernels
from ascend_emu.cli import main

SPEC = ae.Spec((32 * 4096,), F32)


def source(file, line):
    return linecache.getline(file, line).strip()


def by_flags(x, y, buffers, extra=False, omit=None):
    def flag(call, event, id):
        call(event, id) if event != omit else None

    for k in range(32):
        src, dst = at(k % buffers * 16384, 4096), at(65536 + k * 256, 64)
        if k >= buffers:
            flag(ae.WaitFlag, HardEvent.V_MTE2, k % buffers)
        ae.DataCopy(src, x[k * 4096], 4096)
        flag(ae.SetFlag, HardEvent.MTE2_V, 0)
        flag(ae.WaitFlag, HardEvent.MTE2_V, 0)
        for _ in range(3):
            ae.Exp(src, src, 4096)
        ae.Exp(dst, src, 64)
        if k < 32 - buffers:
            flag(ae.SetFlag, HardEvent.V_MTE2, k % buffers)
        if extra:
            ae.SetFlag(HardEvent.V_MTE2, 7)
            ae.WaitFlag(HardEvent.V_MTE2, 7)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopy(y, at(65536, 2048), 2048)


def flagged(*arguments, spec=SPEC, **options):
    return ae.estimate(by_flags, spec, spec, *arguments, chip=A910, **options)


def random_kernel(x, seed):
    shared, own = np.random.default_rng(seed), np.random.default_rng([seed, ae.GetBlockIdx()])
    events = [each for each in HardEvent if each.name in ("MTE2_V", "V_MTE2", "V_MTE3", "MTE3_V", "V_S", "S_MTE2")]

    def order(event):
        ae.SetFlag(event, 0)
        ae.WaitFlag(event, 0)

    steps = [
        lambda t: ae.DataCopy(t, x, t.GetSize()),
        lambda t: ae.DataCopy(x, t, t.GetSize()),
        lambda t: ae.Exp(t, t, t.GetSize()),
        lambda t: t.SetValue(0, 1.0),
        lambda t: order(events[own.integers(len(events))]),
        lambda t: ae.PipeBarrier([ae.PIPE_V, ae.PIPE_MTE2, ae.PIPE_ALL][own.integers(3)]),
    ]
    for _ in range(4):
        for k in own.integers(len(steps), size=own.integers(30)):
            steps[k](at(int(own.integers(4)) * 16384, 64 << int(own.integers(7))))
        if shared.random() < 0.5:
            ae.SyncAll()


@pytest.mark.parametrize("seed", range(40))
def test_the_path_adds_up_to_the_task_and_holds_no_more_than_a_pipe_does(seed):
    chip, cores = [A910, A950][seed % 2], 1 + seed % 5
    found = ae.estimate(random_kernel, SPEC, seed, block_dim=cores, chip=chip, check=False)
    assert sum(found.path_us.values()) == pytest.approx(found.task_us)
    assert min(found.path_us.values()) > -1e-6 and found.path_us["vec"] <= cores * found.pipe_us["vec"] + 1e-6
    assert (found.work.events["cause"] < len(found.work.events)).all()


def test_the_path_leaves_out_what_is_hidden():
    found = streamed(exps=10)
    assert source(*found.path[0][:2]) == "ae.Exp(dst, src, tile)"
    assert found.path_us["vec"] == pytest.approx(found.pipe_us["vec"], rel=0.01)
    assert found.path_us["mte2"] == pytest.approx(found.pipe_us["mte2"] / 32, rel=0.2)


def test_the_path_crosses_to_the_core_that_the_others_wait_for():
    def kernel():
        for _ in range(50 * (ae.GetBlockIdx() == 1)):
            ae.Exp(at(0, 4096), at(0, 4096), 4096)
        ae.SyncAll()
        if ae.GetBlockIdx() == 2:
            ae.Ln(at(0, 64), at(0, 64), 64)

    found = ae.estimate(kernel, block_dim=3, chip=A910)
    assert source(*found.path[0][:2]).startswith("ae.Exp") and found.bound == "vec"
    assert (found.waits[0].name, found.waits[0].set_line) == ("SyncAll", found.path[0].line)


def test_a_reduction_that_stops_the_scalar_unit_is_a_wait():
    def kernel(x):
        for k in range(16):
            ae.DataCopy(row := at(k % 2 * 16384, 4096), x[k * 4096], 4096)
            ae.SetFlag(HardEvent.MTE2_V, 0)
            ae.WaitFlag(HardEvent.MTE2_V, 0)
            ae.ReduceMax(row, row, row, 4096)

    waits = ae.estimate(kernel, SPEC, chip=A910, check=False).waits
    assert {(each.name, each.pipe) for each in waits} == {("ReduceMax", "scalar"), ("WaitFlag(MTE2_V)", "vec")}


def test_a_needless_flag_is_named_with_both_its_lines():
    slow, fast = flagged(2, True), flagged(2)
    [advice] = [each for each in slow.advice if each.kind != "idle_cores"]
    assert (advice.kind, source(advice.file, advice.line)) == ("needless_wait", "ae.WaitFlag(HardEvent.V_MTE2, 7)")
    assert advice.gain_us == pytest.approx(slow.task_us - fast.task_us, rel=0.02)
    [wait] = [each for each in slow.waits if each.line == advice.line]
    assert (source(wait.set_file, wait.set_line), wait.pipe, wait.times) == (
        "ae.SetFlag(HardEvent.V_MTE2, 7)",
        "mte2",
        31,
    )


def test_a_flag_that_guards_a_buffer_is_not_called_needless():
    assert [each.kind for each in flagged(1).advice] == ["double_buffering", "idle_cores"]


_FLAGS = """#include "kernel_operator.h"
using namespace AscendC;
__global__ __aicore__ void flags(__gm__ float* x, uint32_t extra) {
    GlobalTensor<float> xs;
    xs.SetGlobalBuffer(x);
    for (uint32_t k = 0; k < 8; k++) {
        LocalTensor<float> tile(TPosition::VECCALC, k * 16384, 4096);
        DataCopy(tile, xs[k * 4096], 4096);
        SetFlag<HardEvent::MTE2_V>(0); WaitFlag<HardEvent::MTE2_V>(0);
        for (int turn = 0; turn < 4; turn++) Exp(tile, tile, 4096);
        if (extra) { SetFlag<HardEvent::V_MTE2>(0); WaitFlag<HardEvent::V_MTE2>(0); }
    }
}
"""


def test_in_cpp_only_the_flag_that_guards_nothing_is_needless(tmp_path):
    """Each tile has a buffer of its own, so Exp must wait for the copy, but the copy need not wait for Exp."""
    pytest.importorskip("ziglang", reason="needs the extra [cpp]")
    (path := tmp_path / "flags.cpp").write_text(_FLAGS)
    slow, fast = (ae.estimate(ae.cpp.kernel(path), SPEC, extra, chip=A910) for extra in (1, 0))
    [advice] = [each for each in slow.advice + fast.advice if each.kind == "needless_wait"]
    assert "V_MTE2" in source(advice.file, advice.line)
    assert advice.gain_us == pytest.approx(slow.task_us - fast.task_us, rel=0.1)


def test_an_estimate_tells_of_a_race():
    found = flagged(1, False, HardEvent.V_MTE2)
    assert found.faults[0].kind == "race" and found.task_us < flagged(1).task_us
    assert "has a fault" in str(found) and found.to_dict()["faults"][0]["kind"] == "race"
    assert "checks" not in str(flagged(1))


def _racy(x, y, workspace, tiling):
    ae.DataCopy(at(0, 64), x, 64)
    ae.DataCopy(y, at(0, 64), 64)


racy = ae.Operator("racy", outputs=lambda x: x, tiling=lambda x, *, chip: ae.Plan(0, 1), kernels={0: _racy})


@pytest.mark.parametrize("check, status", [("on", 1), ("warn", 0)])
def test_a_fault_of_an_operator_fails_the_command(check, status, capsys):
    assert main(["profile", f"{__file__}:racy", "float32:64", "--check", check]) == status
    assert "has a fault" in capsys.readouterr().out


def test_an_estimate_takes_the_settings_of_a_launch(tmp_path):
    (file := tmp_path / "waivers.toml").write_text('[[waive]]\nkind = "race"\nfile = "*"\nfunction = "_racy"')
    assert ae.estimate(_racy, SPEC, SPEC, None, None, threads=1).faults
    assert not ae.estimate(_racy, SPEC, SPEC, None, None, waivers=file).faults


def test_an_estimate_says_why_it_was_not_checked():
    assert "checks are off" in str(flagged(1, check=False))
    assert "more than 1 GiB" in str(flagged(1, spec=ae.Spec((1 << 28,), F32)))


def test_the_check_is_not_seen(capsys):
    calls = []

    def kernel(y):
        calls.append(print("running"))
        ae.Duplicate(at(0, 8), 1.0, 8)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopy(y, at(0, 8), 8)

    found = ae.estimate(kernel, y := np.zeros(8, F32))
    assert (found.unchecked, len(calls), capsys.readouterr().out, y.any()) == ("", 1, "running\n", False)


@pytest.mark.parametrize("chip", [A910, A950])
@pytest.mark.parametrize("name", ["silu", "silu_grad", "lerp", "pow", "relu_v2"])
def test_the_operators_pass_on_specs(name, chip):
    op = getattr(kernels, name)
    found = op.estimate(*[ae.Spec((300, 1000), np.float16)] * len(op.inputs), chip=chip)
    assert (found.faults, found.unchecked) == ([], "")


def test_an_operators_folder_is_checked():
    pytest.importorskip("ziglang", reason="needs the extra [cpp]")
    found = ae.cpp.operator(Path(__file__).parents[2] / "examples" / "soft_clip").estimate(SPEC)
    assert (found.faults, found.unchecked) == ([], "")
