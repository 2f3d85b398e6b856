"""The debugger's copies of a launch's arrays start as the launch's own do, and come back exactly."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from cpp.sources import ASCENDC, BARE, Source, needs_clang
from debug.samples import F32, TILE, fence, local
from harness import A910
from hypothesis import given
from hypothesis import strategies as st

import ascend_emu as ae
from ascend_emu.debug import memory
from ascend_emu.debug.debugger import Debugger
from ascend_emu.debug.standards import launch_of

INT4 = ml_dtypes.int4


def copy(x, y):
    t = local(0, 128, np.uint8)
    ae.DataCopy(t, x.ReinterpretCast(np.uint8), 128)
    fence()
    ae.DataCopy(y.ReinterpretCast(np.uint8), t, 128)


def test_four_bit_elements_are_packed_once_and_handed_back():
    x, y = np.random.default_rng(0).integers(-8, 8, 256).astype(INT4), np.zeros(256, INT4)
    debugger = ae.debug(copy, x, y, chip=A910)
    debugger.cont()
    assert not debugger.faults and debugger.execute("p y[127]") == f"y[127] = ({x[254]} {x[255]})"
    assert not y.any()
    debugger.session.hand_back()
    np.testing.assert_array_equal(y, x)


def test_an_initial_value_is_there_in_every_replay():
    def add_up(x, y):
        t = local(0)
        ae.DataCopy(t, x, TILE)
        fence()
        ae.SetAtomicAdd(F32)
        ae.DataCopy(y, t, TILE)
        ae.SetAtomicNone()

    launch = launch_of(add_up, (np.ones(TILE, F32), np.full(TILE, 99, F32)), {"chip": A910})
    debugger = Debugger(replace(launch, filled={1: 5}))
    assert debugger["y[0]"] == 5
    debugger.cont()
    assert debugger["y[0]"] == 6


def test_what_a_program_has_not_written_is_junk_and_stays_known():
    launch = launch_of(copy, (np.ones(128, np.uint8), np.zeros(200, np.uint8)), {"chip": A910})
    debugger = Debugger(launch := replace(launch, is_of_program=True, fresh={1: [(64, 160)]}))
    assert [debugger.execute(f"p y[{k}]").endswith("junk") for k in (63, 64, 159, 160)] == [False, True, True, False]
    debugger.cont()
    assert debugger["y[127]"] == 1 and "never written" in debugger.execute("why y[128]")
    debugger.session.hand_back()
    assert [*launch.footprint.still_fresh[1]] == [(128, 160)]
    assert {*launch.footprint.touches} == {(0, "reads", 0, 128), (1, "writes", 0, 128)}


UNTYPED = Source(
    """
KERNEL twice(GM_ADDR x, GM_ADDR y, float factor) {
    GlobalTensor<half> in, out;
    in.SetGlobalBuffer((__gm__ half*)x);
    out.SetGlobalBuffer((__gm__ half*)y);
    LocalTensor<half> t(TPosition::VECCALC, 0, 64);
    DataCopy(t, in, 64);
    PipeBarrier<PIPE_ALL>();
    Muls(t, t, half(factor), 64);  // scale
    PipeBarrier<PIPE_ALL>();
    DataCopy(out, t, 64);
}
""",
    ASCENDC,
)


@needs_clang
@pytest.mark.parametrize("passed_as", [np.uint8, np.float16])
def test_a_gm_addr_has_the_type_that_the_kernel_reads_it_as(passed_as):
    x, y = np.arange(64, dtype=np.float16), np.zeros(64, np.float16)
    bad, good = (ae.debug(UNTYPED.twice, x.view(passed_as), y.view(passed_as), each) for each in (2.01, 2.0))
    assert (bad["x[5]"], bad["x.view(uint8)[3]"]) == (5, 0x3C)
    assert bad.first_wrong(good).wrong.line == UNTYPED.line("scale")
    good.cont()
    assert good["y[5]"] == 10 and good.why("y[5]").inputs == {"x[5]": 5}
    good.session.hand_back()
    np.testing.assert_array_equal(y, 2 * x)


RAW = Source(
    """
KERNEL fetch(GM_ADDR x) {
    __ubuf__ float t[64];
    __gm__ float* source = (__gm__ float*)x;
    asc_copy_gm2ub(t, source, 1, 8, 0, 0);
}
""",
    f'#include "c_api/asc_simd.h"\n{BARE}',
)


@needs_clang
def test_a_raw_copy_takes_its_type_from_a_pointer():
    assert ae.debug(RAW.fetch, np.arange(64, dtype=F32).view(np.uint8), chip=A910)["x[5]"] == 5


@given(st.lists(st.tuples(st.integers(0, memory.PAGE), st.integers(0, 9000), st.integers(1, 2)), max_size=4))
def test_a_half_written_page_comes_back_exactly_from_a_few_strips(writes):
    first, last, other = np.random.default_rng(0).integers(0, 256, (3, memory.PAGE), np.uint8)
    page = first.copy()
    for start, length, source in writes:
        page[start : start + length] = (last, other)[source - 1][start : start + length]
    kept = memory.Patchwork(page.tobytes(), first.tobytes(), last.data)
    assert bytes(kept) == page.tobytes()
    assert len(kept) <= 1024 * (1 + len(writes)) + sum(length for _, length, source in writes if source == 2)
