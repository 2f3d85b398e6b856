"""A C++ launch that comes again is replayed, with no promise from its user."""

import numpy as np
import pytest
from check.kit import ramp
from cpp.sources import ASCENDC, Source, needs_clang
from differential import ways
from differential.test_rehearsals import runs_of

import ascend_emu as ae

pytestmark = needs_clang

SOURCE = Source(
    """
KERNEL scale(GM_ADDR x, GM_ADDR y, float factor, int mode) {
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer((__gm__ float*)x + 64 * GetBlockIdx());
    to.SetGlobalBuffer((__gm__ float*)y + 64 * GetBlockIdx());
    LocalTensor<float> tile(TPosition::VECCALC, 0, 64);
    DataCopy(tile, from, 64);
    if (mode != 1) PipeBarrier<PIPE_ALL>();
    Muls(tile, tile, mode == 2 && from.GetValue(0) > 5 ? 0.0f : factor, 64);
    PipeBarrier<PIPE_ALL>();
    DataCopy(to, tile, 64);
    if (mode == 3) printf("!");
}
""",
    ASCENDC,
)


def scale(x, y, factor=2.0, mode=0, **options):
    return runs_of(
        lambda: ways.answer(lambda: ae.launch(SOURCE.scale, x, y, factor, mode, block_dim=2, **options) or y)
    )


@pytest.mark.parametrize("check", [True, "warn", False])
def test_it_is_replayed_on_new_data(check):
    for k in range(4):
        found, runs = scale(x := ramp(128) + k, x * 0, check=check)
        assert found == ((2 * x).tobytes(), [])
    assert runs == 0
    assert scale(x, x * 0, 3.0, check=check)[0].bits == (3 * x).tobytes()


def test_a_fault_is_found_whatever_came_before():
    memory = ramp(256)
    for _ in range(3):
        assert not scale(memory[:128], memory[128:])[0].faults
        assert not scale(memory[:128], memory[:128])[0].faults
        assert not scale(memory[:128], memory[128:], mode=1, check=False)[0].faults
    for _ in range(3):
        assert scale(memory[:128], memory[64:192])[0].faults
        assert scale(memory[:128], memory[128:], mode=1)[0].faults


def test_a_kernel_that_reads_or_prints_runs_again(capsys):
    for value in (1, 1, 1, 9):
        found, _ = scale(x := np.full(128, value, np.float32), x * 0, mode=2)
        assert found.bits == (2 * x * (value < 5)).tobytes()
        scale(x, x * 0, mode=3)
    assert capsys.readouterr().out.count("!") == 8
