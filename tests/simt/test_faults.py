"""Each mistake of a thread is reported at its line, and what shipping operators rely on is not."""

import numpy as np
import pytest
from check.kit import F16, F32, S32, faults, load, only, order, store, ub

import ascend_emu as ae
from ascend_emu import Simt, blockIdx, gridDim, threadIdx
from ascend_emu.errors import Thread


def found(function, *arguments, blocks=1, threads=64, **options):
    arguments = arguments or (np.zeros(256, S32),)
    return faults(ae.simt_function(function), *arguments, block_dim=blocks, block_threads=threads, **options)


def past_the_end(y):
    y[threadIdx.x + 200] = 1  # <- bounds


def before_the_start(y):
    y[threadIdx.x] = y[threadIdx.x * 100 % 7 - 1 - 64 * (threadIdx.x > 0)]  # <- bounds


def past_its_own(y):
    own = Simt.local(4, S32)  # <- note
    own[threadIdx.x] = 1  # <- bounds


def misaligned(y):
    (y.ReinterpretCast(np.int8) + 2).ReinterpretCast(S32)[threadIdx.x] = 1  # <- alignment


def unwritten(y):
    tile = Simt.shared(64, S32)
    value = tile[threadIdx.x]  # <- note
    y[threadIdx.x] = value + 1  # <- uninitialized


def idle_lane(y):
    if threadIdx.x < 8:
        value = Simt.asc_shfl_down(threadIdx.x, 4)  # <- note
        y[threadIdx.x] = value  # <- uninitialized


def never_set(y):
    if threadIdx.x < 8:
        value = 1
    y[threadIdx.x] = value  # <- uninitialized


def by_zero(y):
    at = 5 // threadIdx.x  # <- note
    if at:  # <- uninitialized
        y[threadIdx.x] = 1


def no_barrier(y):
    tile = Simt.shared(64, S32)
    tile[threadIdx.x] = 0
    Simt.asc_syncthreads()
    tile[threadIdx.x] = 1  # <- race
    y[threadIdx.x] = tile[63 - threadIdx.x]  # <- note


def lost_update(y):
    value = y[0]  # <- note
    if threadIdx.x == 40:
        y[0] = value + 1  # <- race


def two_values(y):
    y[threadIdx.x // 2] = threadIdx.x + 1  # <- race


def skipped(y):
    if threadIdx.x >= 50:
        return
    Simt.asc_syncthreads()  # <- sync


def two_barriers(y):
    if threadIdx.x < 32:
        Simt.asc_syncthreads()  # <- sync
    else:
        Simt.asc_syncthreads()  # <- note


def spins(y):
    while Simt.asc_ldcg(y) == 0:  # <- sync
        pass


def asserts(y):
    assert threadIdx.x != 37  # <- parameter


def wide_atomic(y):
    total = Simt.shared(1, np.int64)
    Simt.asc_atomic_exch(total, 1)  # <- parameter


@pytest.mark.parametrize(
    ("function", "kind", "note", "thread"),
    [
        (past_the_end, "bounds", None, 56),
        (before_the_start, "bounds", None, 0),
        (past_its_own, "bounds", "note", 4),
        (misaligned, "alignment", None, 0),
        (unwritten, "uninitialized", "note", 0),
        (idle_lane, "uninitialized", "note", 4),
        (never_set, "uninitialized", None, 8),
        (by_zero, "uninitialized", "note", 0),
        (lost_update, "race", "note", 40),
        (two_values, "race", None, 1),
        (skipped, "sync", None, 50),
        (two_barriers, "sync", "note", 32),
        (spins, "sync", None, 0),
        (asserts, "parameter", None, 37),
        (wide_atomic, "parameter", None, 0),
    ],
)
def test_a_mistake_names_its_line_and_its_thread(function, kind, note, thread):
    reported = found(function)
    only(reported, function, kind, note=note)
    assert reported[0].thread == Thread(0, thread)


def test_a_race_names_both_threads():
    only(reported := found(no_barrier), no_barrier, "race", note="note")
    assert "thread 32 of block 0 writes" in reported[0].message
    assert "thread 31 of block 0 reads" in reported[0].notes[0].message


def test_only_lockstep_orders_a_warp():
    def shifts(y):
        value = y[threadIdx.x + 1]  # <- note
        y[threadIdx.x] = value  # <- race

    only(found(shifts, threads=32), shifts, "race", note="note", severity="warning")


def test_a_loop_that_only_counts_is_stopped(monkeypatch):
    monkeypatch.setattr("ascend_emu.core.simt.calls.IDLE_LIMIT", 1 << 16)

    def counts(y):
        k = np.int64(1)
        while k:  # <- resource
            k += 2

    only(found(counts, blocks=64, check=False), counts, "resource")


@pytest.mark.parametrize("check", [True, False])
def test_a_loop_that_keeps_changing_memory_is_stopped_by_its_work(monkeypatch, check):
    monkeypatch.setattr("ascend_emu.core.simt.calls.EFFORT_LIMIT", 1 << 22)

    def light(y):
        while True:
            y[threadIdx.x] += 1

    def heavy(y):
        while True:
            y[threadIdx.x] += 1
            Simt.asc_atomic_add(y + 64, 1)
            Simt.asc_atomic_add(y + 65, 1)

    def scattered(y):
        while True:
            y[threadIdx.x * 4096] += 1

    counts = np.zeros((3, 1 << 19), S32)
    reported = [found(*each, check=check)[0] for each in zip((light, heavy, scattered), counts, strict=True)]
    assert [(each.kind, each.message[:12]) for each in reported] == [("resource", "endless loop")] * 3
    assert 0 < 3 * counts[1:, 0].max() < counts[0, 0]


def test_a_spin_is_a_deadlock_when_no_core_can_end_it():
    assert [(each.kind, each.notes) for each in found(spins, blocks=3)] == [("sync", ())]


def test_a_block_can_wait_for_one_on_a_later_core():
    def relay(y):
        if threadIdx.x == 0:
            while blockIdx.x < gridDim.x - 1 and Simt.asc_ldcg(y + blockIdx.x + 1) == 0:
                pass
            y[8 + blockIdx.x] = 1 + (y[9 + blockIdx.x] if blockIdx.x < gridDim.x - 1 else 0)
            Simt.asc_threadfence()
            Simt.asc_atomic_exch(y + blockIdx.x, 1)

    assert not found(relay, y := np.zeros(16, S32), blocks=5)
    assert y[8:13].tolist() == [5, 4, 3, 2, 1]


@pytest.mark.parametrize("has_fence", [True, False])
def test_the_last_block_may_read_what_the_others_have_published(has_fence):
    def last_sums(y):
        if threadIdx.x == 0:
            y[2 + blockIdx.x] = blockIdx.x  # <- note
            if has_fence:
                Simt.asc_threadfence()
            if Simt.asc_atomic_add(y, 1) == gridDim.x - 1:
                for k in range(gridDim.x):
                    y[1] += y[2 + k]  # <- race

    reported = found(last_sums, y := np.zeros(256, S32), blocks=100)
    if has_fence:
        assert not reported and y[1] == 4950
    else:
        only(reported, last_sums, "race", note="note")


@pytest.mark.parametrize("is_early", [True, False])
def test_a_flag_publishes_only_what_was_fenced_before_it(is_early):
    def hands_over(y):
        if blockIdx.x == 0:
            if is_early:
                Simt.asc_atomic_exch(y, 1)
            y[1] = 5  # <- note
            Simt.asc_threadfence()
            if not is_early:
                Simt.asc_atomic_exch(y, 1)
        else:
            while Simt.asc_ldcg(y) == 0:
                pass
            y[2] = y[1]  # <- race

    reported = found(hands_over, blocks=2, threads=1)
    if is_early:
        only(reported, hands_over, "race", note="note")
    else:
        assert not reported


def takes_data(y):
    if threadIdx.x == 0:
        y[0] = 5  # <- note
    if threadIdx.x == 32:
        y[1] = Simt.asc_ldcg(y)  # <- race


def takes_a_count(y):
    if threadIdx.x == 0:
        y[1] = Simt.asc_ldcg(y)  # <- note
    if threadIdx.x == 32:
        Simt.asc_atomic_add(y, 1)  # <- race


def searches_data(y):
    if threadIdx.x == 0:
        y[3] = 5  # <- note
    if threadIdx.x == 32:
        for k in range(8):
            if Simt.asc_ldcg(y + k) == 5:  # <- race
                break


def resets_late(y):
    if threadIdx.x == 0:
        Simt.asc_atomic_add(y, 1)  # <- note
    if threadIdx.x == 32:
        Simt.asc_threadfence()
        y[0] = 0  # <- race


def resets_early(y):
    if threadIdx.x == 0:
        Simt.asc_threadfence()
        y[0] = 9  # <- note
    if threadIdx.x == 32:
        Simt.asc_atomic_add(y, 1)  # <- race


@pytest.mark.parametrize("function", [takes_data, takes_a_count, searches_data, resets_late, resets_early])
def test_an_uncached_load_or_a_fence_alone_excuses_no_race(function):
    only(found(function), function, "race", note="note")


@pytest.mark.parametrize("writer", [0, 32])
def test_a_flag_may_be_tested_just_once(writer):
    def tests(y):
        if threadIdx.x == writer:
            y[1] = 5
            Simt.asc_threadfence()
            y[0] = 1
        if threadIdx.x == 32 - writer and Simt.asc_ldcg(y):
            y[2] = Simt.asc_ldcg(y + 1)

    assert not found(tests, y := np.zeros(3, S32)) and y[2] == (0 if writer else 5)


def test_a_store_after_a_fence_may_open_a_lock_or_end_a_wait():
    def locks(y):
        if Simt.laneid() == 0:
            while Simt.asc_atomic_cas(y, 0, 1):
                pass
            y[1] += 1
            Simt.asc_threadfence()
            y[0] = 0

    def waits(y):
        while threadIdx.x == 0 and Simt.asc_atomic_add(y, 0) == 0:
            pass
        if threadIdx.x == 32:
            Simt.asc_threadfence()
            y[0] = 1

    assert not found(locks, y := np.zeros(2, S32), blocks=3) and y[1] == 6
    assert not found(waits)


def test_the_last_block_may_reset_the_count():
    def resets(y):
        if threadIdx.x == 0:
            Simt.asc_threadfence()
            if Simt.asc_atomic_add(y, 1) == gridDim.x - 1:
                y[0] = 0

    assert not found(resets, blocks=70)


def test_a_load_races_with_atomics_unless_it_only_guesses_for_one():
    def guesses(y):
        if y[0] < threadIdx.x:
            Simt.asc_atomic_max(y, threadIdx.x)

    def reads_early(y):
        Simt.asc_atomic_add(y, 1)  # <- race
        y[1 + threadIdx.x] = y[0]  # <- note

    assert not found(guesses)
    only(found(reads_early), reads_early, "race", note="note")


def test_a_ticket_is_not_deterministic_unless_it_is_only_compared():
    def appends(y):
        y[1 + Simt.asc_atomic_add(y, 1)] = threadIdx.x  # <- race

    def finds_the_last(y):
        if Simt.asc_atomic_add(y, 1) == 63:
            y[1] = 1

    assert not found(appends) and not found(finds_the_last, deterministic=True)
    only(found(appends, deterministic=True), appends, "race")


def test_threads_may_store_the_same_value():
    def marks(y):
        y[threadIdx.x % 5] = 7

    assert not found(marks, blocks=70)


def test_a_race_is_found_among_a_million_scattered_stores():
    def scatter(y, at):
        y[at[blockIdx.x * 1024 + threadIdx.x]] = blockIdx.x + 1  # <- race

    at = np.random.default_rng(0).permutation(1 << 20).astype(S32)
    assert not found(scatter, np.zeros_like(at), at, blocks=1024, threads=1024)
    at[-1] = at[5]
    only(reported := found(scatter, np.zeros_like(at), at, blocks=1024, threads=1024), scatter, "race")
    assert "thread 1023 of block 1023" in reported[0].message and "thread 5 of block 0" in reported[0].message


@pytest.mark.parametrize("dtype", [F32, F16])
def test_float_atomics_are_not_deterministic(dtype):
    def total(y):
        Simt.asc_atomic_add(y, threadIdx.x)  # <- race

    assert not found(total, np.zeros(1, dtype))
    only(found(total, np.zeros(1, dtype), deterministic=True), total, "race")


@ae.simt_function
def copy(to, source):
    to[threadIdx.x] = source[threadIdx.x]


@pytest.mark.parametrize("missing", [None, "MTE2_V", "V_MTE3", "MTE3_V", "V_MTE2"])
def test_threads_need_flags_against_the_pipes(missing):
    def kernel(x, y, z):
        def flag(event):
            order(event) if event != missing else None

        a, b, c = ub(0, 64), ub(256, 64), ub(512, 64)
        ae.DataCopy(a, x, 64)
        flag("MTE2_V")
        ae.asc_vf_call(copy, ae.dim3(64), b, a)
        flag("V_MTE3")
        ae.DataCopy(y, b, 64)
        flag("MTE3_V")
        ae.asc_vf_call(copy, ae.dim3(64), z, y)
        flag("V_MTE2")
        ae.DataCopy(c, z, 64)

    reported = faults(kernel, *np.ones((3, 64), F32))
    assert [(each.kind, f"HardEvent.{missing} " in each.cure) for each in reported] == [("race", True)] * bool(missing)


@pytest.mark.parametrize("has_barrier", [True, False])
@pytest.mark.parametrize("threads_first", [True, False])
def test_threads_race_with_another_cores_copies(has_barrier, threads_first):
    def kernel(x, y):
        for core in range(2):
            if ae.GetBlockIdx() == core and core != threads_first:
                ae.asc_vf_call(copy, ae.dim3(8), y[40], x)
            elif ae.GetBlockIdx() == core:
                load(ub(0, 64), y, 64)
            if has_barrier:
                ae.SyncAll()

    assert [each.kind for each in faults(kernel, *np.ones((2, 64), F32), block_dim=2)] == ["race"] * (not has_barrier)


def test_what_threads_leave_unwritten_is_junk_to_a_copy():
    def kernel(x, y):
        ae.asc_vf_call(copy, ae.dim3(60), tile := ub(0, 64), x)
        store(y, tile, 64)

    assert [each.kind for each in faults(kernel, *np.ones((2, 64), F32))] == ["uninitialized"]


@pytest.mark.parametrize("has_barrier", [True, False])
def test_a_data_barrier_hands_the_scalar_units_stores_to_threads(has_barrier):
    def kernel(y):
        (tile := ub(0, 8)).SetValue(0, 1)
        if has_barrier:
            ae.DataSyncBarrier()
        ae.asc_vf_call(copy, ae.dim3(1), y, tile)

    assert [each.kind for each in faults(kernel, np.zeros(1, F32), auto_sync=False)] == ["race"] * (not has_barrier)
