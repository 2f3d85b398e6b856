"""What the scalar unit's own work costs, and how sure an estimate is."""

import numpy as np
import pytest
from harness import A910, A950
from timed import F32, at, streamed

import ascend_emu as ae
from ascend_emu.timing.figures import BOTH_CHIPS

_SOURCE = """#include "kernel_operator.h"
using namespace AscendC;
__global__ __aicore__ void spin(uint32_t turns, uint32_t by, float real) {
    LocalTensor<float> out(TPosition::VECCALC, 0, 8);
    uint32_t whole = 7;
    for (uint32_t i = 0; i < turns; i++) { BODY; }
    out.SetValue(0, real + whole);
}
"""


@pytest.fixture
def spin(tmp_path):
    pytest.importorskip("ziglang", reason="needs the extra [cpp]")
    (path := tmp_path / "spin.cpp").write_text(_SOURCE)

    def estimate(body, turns):
        return ae.estimate(ae.cpp.kernel(path, defines={"BODY": body}), turns, 3, 1.0, chip=A910)

    return estimate


@pytest.mark.parametrize(
    "body, costs",
    [
        ("whole = (whole ^ i) & by", ["integer"] * 2),
        ("whole = whole / 8", ["integer"]),
        ("whole = i / by", ["division"]),
        ("real = real * 0.5f + 1", ["float"] * 2),
        ("real = sqrt(real)", ["division"]),
        ("whole = 3 * 4 + 5", []),
    ],
)
def test_cpp_pays_for_each_operation(spin, body, costs):
    """A turn also compares, branches and adds. The long loop is one that a plain run would compile."""
    short, long = (spin(body, turns).cycles for turns in (1000, 101_000))
    expected = sum(BOTH_CHIPS[f"{name}_cycles"].value for name in [*costs, *["integer"] * 3])
    assert (long - short) / 100_000 == pytest.approx(expected, rel=0.01)


def test_arithmetic_can_bound_a_kernel_and_counts_for_the_next_call(spin):
    found = spin("whole = i / by", 5000)
    assert found.bound == "scalar" and "SetValue" in found.lines[0].source


_BACKING_OFF = """#include "kernel_operator.h"
using namespace AscendC;
__aicore__ uint32_t Mix(uint32_t seed) { return seed ^ seed >> 3; }
__global__ __aicore__ void relay(__gm__ volatile int32_t* flag) {
    uint32_t seed = 1;
    for (uint32_t turn = 0; GetBlockIdx() == 0 && flag[0] == 0; turn++) {
        for (uint32_t k = 0; k < 100 * turn; k++) { seed = Mix(seed); }
    }
    if (GetBlockIdx() == 1) { flag[0] = 1; }
}
"""


def test_a_poll_that_backs_off_gives_way_at_once_and_its_helper_calls_leave_no_records(tmp_path):
    pytest.importorskip("ziglang", reason="needs the extra [cpp]")
    (path := tmp_path / "relay.cpp").write_text(_BACKING_OFF)
    found = ae.estimate(ae.cpp.kernel(path), np.zeros(16, np.int32), block_dim=2, chip=A910, check=False)
    assert len(found.work.events) < 50


def test_reads_in_a_row_overlap():
    def copy(group):
        ae.Duplicate(at(0, 512), 1.0, 512)
        for start in range(0, 512, group):
            for k, value in enumerate([at(0, 512).GetValue(start + k) for k in range(group)]):
                at(4096, 512).SetValue(start + k, value)

    single, grouped = (ae.estimate(copy, group, chip=A910).cycles for group in (1, 4))
    assert single - grouped == pytest.approx((512 - 128) * (BOTH_CHIPS["read_cycles"].value - 1), rel=0.01)


def test_two_arrays_in_gm_cost_no_more_together_than_apart():
    def touch(x, y, arrays):
        for k in range(512):
            for each in (x, y)[:arrays]:
                each.SetValue(k, 1.0)

    none, one, two = (ae.estimate(touch, *[np.zeros(512, F32) for _ in "xy"], n, chip=A910) for n in range(3))
    assert two.task_us - none.task_us == pytest.approx(2 * (one.task_us - none.task_us), rel=0.02)
    assert "DataCopy" in str(two.advice) and "vector pipe" not in str(two.advice)


def test_cores_take_turns_at_one_line_of_l2():
    def scatter(y, pitch):
        ae.Duplicate(at(0, 8), 1.0, 8)
        ae.PipeBarrier(ae.PIPE_ALL)
        for k in range(4):
            ae.DataCopyPad(y[(4 * ae.GetBlockIdx() + k) * pitch], at(0, 8), (1, 4, 0, 0))

    shared, apart = (ae.estimate(scatter, ae.Spec((1 << 14,), F32), n, block_dim=32, chip=A910) for n in (1, 128))
    assert shared.task_us - apart.task_us > 3 and shared.bound == "l2"
    assert "same_address" in [each.kind for each in shared.advice]


def test_the_range_holds_the_estimate_and_is_wider_for_a_first_launch():
    spans = []
    for found in (streamed(tiles=4096, exps=1, block_dim=48), streamed(tiles=1, launch="first")):
        low, high = found.range_us
        assert low < found.task_us < high and f"from {low:,.2f} to {high:,.2f} us" in str(found)
        spans.append(high / low)
    assert spans[0] < spans[1]


@ae.vector_function
def _quotients(x):
    mask, value = ae.Reg.CreateMask(x.dtype), ae.Reg.RegTensor(x.dtype)
    for i in ae.Reg.range(256):
        ae.Reg.LoadAlign(value, x + 64 * i)
        ae.Reg.Div(value, value, value, mask)


def _meets():
    for _ in range(20):
        ae.SyncAll()


@pytest.mark.parametrize(
    "kernel, is_assumed",
    [
        (_meets, True),
        (lambda: _quotients(at(0, 1 << 14, np.int32).GetPhyAddr()), True),
        (lambda: _quotients(at(0, 1 << 14, F32).GetPhyAddr()), False),
    ],
)
def test_an_estimate_says_when_it_rests_on_assumed_costs(kernel, is_assumed):
    found = ae.estimate(kernel, block_dim=2, chip=A950, check=False)
    assert found.assumed_us > found.task_us / 2 if is_assumed else found.assumed_us == 0
    assert ("only assumed, most of all at test_scalar_unit.py" in " ".join(str(found).split())) == is_assumed


def _by_scalar(flag):
    ae.DataCacheCleanAndInvalid(flag)
    return flag.GetValue(0)


def _by_copy(flag):
    ae.DataCopy(at(0x10000, 8, np.int32), flag, 8)
    ae.PipeBarrier(ae.PIPE_ALL)
    return at(0x10000, 8, np.int32).GetValue(0)


@pytest.mark.parametrize("look", [_by_scalar, _by_copy])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
def test_cores_that_poll_for_their_turn_work_one_after_another(order, look):
    def kernel(flags, waits):
        turn = order.index(ae.GetBlockIdx())
        while waits and turn and not look(flags[16 * (turn - 1)]):
            pass
        for _ in range(100):
            ae.Exp(at(0, 8192), at(0, 8192), 8192)
        ae.Duplicate(at(0x8000, 8, np.int32), 1, 8)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopy(flags[16 * turn], at(0x8000, 8, np.int32), 8)

    at_once, in_turn = (ae.estimate(kernel, np.zeros(48, np.int32), waits, block_dim=3, chip=A910) for waits in (0, 1))
    assert not in_turn.faults
    assert in_turn.task_us == pytest.approx(at_once.task_us + 2 * at_once.pipe_us["vec"], rel=0.1)
    assert sum(in_turn.path_us.values()) == pytest.approx(in_turn.task_us)
    assert in_turn.path_us["vec"] == pytest.approx(3 * at_once.pipe_us["vec"], rel=0.02)


def test_a_count_of_arrivals_waits_for_the_slowest_core_and_tickets_wait_for_none():
    def kernel(count, waits):
        for _ in range(100 * (ae.GetBlockIdx() == 1)):
            ae.Exp(at(0, 8192), at(0, 8192), 8192)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.AtomicAdd(count, 1)
        while waits and ae.ReadGmByPassDCache(count) < 4:
            pass
        for _ in range(100 * (ae.GetBlockIdx() == 2)):
            ae.Exp(at(0, 8192), at(0, 8192), 8192)

    apart, together = (ae.estimate(kernel, np.zeros(8, np.int32), waits, block_dim=4) for waits in (0, 1))
    assert together.path_us["vec"] == pytest.approx(2 * apart.path_us["vec"], rel=0.02)
