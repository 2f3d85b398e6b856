"""Threads that wait for their own scalar unit run beside it."""

import numpy as np
import pytest
from check.kit import S32, faults, line, order, store, ub
from cpp.sources import ASCENDC, Source, needs_clang
from numpy.testing import assert_array_equal

import ascend_emu as ae
from ascend_emu import Simt, threadIdx

ROUNDS, WIDTH = 3, 64
either_sync = pytest.mark.parametrize("auto_sync", [True, False])


def cleared(address, count=8):
    ae.Duplicate(tile := ub(address, count, S32), 0, count)
    ae.PipeBarrier(ae.PIPE_ALL)
    return tile


@ae.simt_function
def doubles(tile, filled, done):
    for turn in range(1, ROUNDS + 1):
        while Simt.asc_ldcg(filled) != turn:  # <- spins
            pass
        tile[threadIdx.x] *= 2  # <- doubles
        Simt.asc_threadfence()
        Simt.asc_syncthreads()
        if threadIdx.x == 0:
            Simt.asc_atomic_exch(done, turn)


def serves(x, y, mistake=None):
    filled, done, tile = cleared(0), cleared(32), cleared(64, WIDTH)
    ae.asc_vf_call(doubles, ae.dim3(WIDTH), tile, filled, done)
    for turn in range(ROUNDS - (mistake == "leaves")):
        at = (ae.GetBlockIdx() * ROUNDS + turn) * WIDTH
        ae.DataCopy(tile, x[at], WIDTH)
        if mistake != "does not await the copy":
            order("MTE2_S")
        if mistake == "waits for V":
            order("V_S")
        if mistake != "never signals":
            filled.SetValue(0, turn + 1)
        if mistake == "writes late":
            tile.SetValue(5, 1)  # <- writes late
        if mistake == "reads early":
            tile.GetValue(5)  # <- reads early
        while mistake != "does not poll" and done.GetValue(0) != turn + 1:  # <- polls
            pass
        ae.DataCopy(y[at], tile, WIDTH)
        order("MTE3_S")


def served(mistake=None, cores=1, **options):
    x = np.arange(cores * ROUNDS * WIDTH, dtype=S32)
    return faults(serves, x, y := np.zeros_like(x), mistake, block_dim=cores, **options), x, y


@pytest.mark.parametrize("options", [{}, {"auto_sync": False}, {"check": False}, {"cores": 3}])
def test_threads_and_their_scalar_unit_take_turns(options):
    found, x, y = served(**options)
    assert not found
    assert_array_equal(y, 2 * x)


@either_sync
@pytest.mark.parametrize("mistake", ["does not await the copy", "does not poll"])
def test_a_copy_beside_the_threads_must_be_handed_over(mistake, auto_sync):
    found, *_ = served(mistake, auto_sync=auto_sync)
    assert found and {each.kind for each in found} == {"race"}
    assert line(doubles, "doubles") in [found[0].line, found[0].notes[0].line]


@either_sync
@pytest.mark.parametrize("mistake", ["writes late", "reads early"])
def test_the_scalar_unit_races_with_threads_that_it_has_not_heard_from(mistake, auto_sync):
    (fault,), *_ = served(mistake, auto_sync=auto_sync)
    assert (fault.kind, fault.line, fault.notes[0].line) == ("race", line(serves, mistake), line(doubles, "doubles"))


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("mistake", ["leaves", "waits for V", "never signals"])
def test_a_true_deadlock_is_still_one(mistake, cores):
    (fault,), *_ = served(mistake, cores)
    lines = [line(serves, "polls")] * (mistake == "never signals") + [line(doubles, "spins")]
    assert [each.line for each in (fault, *fault.notes)] == lines and fault.message.startswith("deadlock")


@ae.simt_function
def awaits(tile, flag):
    while Simt.asc_ldcg(flag) == 0:
        pass
    tile[threadIdx.x] = flag[0] + threadIdx.x


def test_later_vector_work_stays_behind_the_threads():
    def kernel(y):
        flag, tile = cleared(0), cleared(64, WIDTH)
        ae.asc_vf_call(awaits, ae.dim3(WIDTH), tile, flag)
        ae.Muls(tile, tile, 3, WIDTH)
        order("V_MTE3")
        ae.DataCopy(y, tile, WIDTH)
        flag.SetValue(0, 7)

    ae.launch(kernel, y := np.zeros(WIDTH, S32), auto_sync=False)
    assert_array_equal(y, 3 * (7 + np.arange(WIDTH)))
    debugger = ae.debug(kernel, np.zeros(WIDTH, S32))
    debugger.cont()
    assert any(str(each.thread) == "thread 9 of block 0" for each in debugger.why("y[9]"))
    assert ae.estimate(kernel, y)


def test_the_scalar_unit_stays_behind_threads_that_another_core_releases():
    @ae.simt_function
    def releases(flag):
        Simt.asc_atomic_exch(flag, 7)

    @ae.simt_function
    def takes(tile, flag):
        while not Simt.asc_ldcg(flag):
            pass
        tile[0] = 5

    def kernel(y, flag):
        if ae.GetBlockIdx():
            ae.asc_vf_call(releases, ae.dim3(1), flag)
        else:
            ae.asc_vf_call(takes, ae.dim3(1), tile := cleared(0), flag)
            tile.SetValue(1, tile.GetValue(0) + 1)
            store(y, tile, 2)

    assert not faults(kernel, y := np.zeros(2, S32), np.zeros(1, S32), block_dim=2)
    assert y.tolist() == [5, 6]


ECHO = Source(
    """
using Word = __ubuf__ volatile int32_t;
__simt_vf__ inline void echo(Word* words) {
    for (int turn = 1; turn <= 40; ++turn) {
        while (words[0] != turn) asc_nop();
        words[1] = 3 * turn;
    }
}

KERNEL asks(__gm__ int32_t* y) {
    __ubuf__ int32_t memory[2];
    Word* words = memory;
    words[0] = words[1] = 0;
    PipeBarrier<PIPE_ALL>();
    asc_vf_call<echo>(dim3(1), words);
    for (int turn = 1, last = 0; turn <= 40; ++turn) {
        words[0] = turn;
        while (words[1] == last) {}
        y[turn - 1] = last = words[1];
    }
}
""",
    ASCENDC,
)


@needs_clang
@either_sync
def test_volatile_words_need_no_fence(auto_sync):
    ae.launch(ECHO.asks, y := np.zeros(40, S32), auto_sync=auto_sync)
    assert_array_equal(y, 3 * np.arange(1, 41))
