"""A read is a poll only if the core really waits for it; and the scalar cache can hide what it waits for."""

import sys

import numpy as np
import pytest
from check.kit import F32, S32, faults, line, load, only, order, ramp, store, ub
from check.test_cores import fresh, in_the_body, in_the_test, through_a_helper, through_ub

import ascend_emu as ae
from ascend_emu.runtime import waits

flush = ae.DataCacheCleanAndInvalid
either_first = pytest.mark.parametrize("writer", [0, 1])


def post(flags, value, at=0):
    flags.SetValue(at, value)
    flush(flags[at])


def outcome(kernel, *arguments, **options):
    """The faults, which must be the same under a debugger and without the kernel's source."""
    found, tracer = faults(kernel, *map(copied, arguments), check="warn", **options), sys.gettrace()
    sys.settrace(lambda *_: None)
    try:
        assert faults(kernel, *map(copied, arguments), check="warn", **options) == found
    finally:
        sys.settrace(tracer)
    assert bool(faults(kernel, *map(copied, arguments), **options)) == bool(found)
    return found


def copied(argument):
    return argument.copy() if isinstance(argument, np.ndarray) else argument


def bounds_a_loop(shared, y):
    count, done = shared.GetValue(0), 0
    while done < count:
        y.SetValue(done, 1)
        done += 1


def guards_a_break(shared, y):
    for at in range(8):
        if shared.GetValue(at) > 0:
            break


def at_each_tile(shared, y):
    for at in range(20):
        y.SetValue(at, fresh(shared, 0))


def at_each_of_many_tiles(shared, y):
    for at in range(1500):
        y.SetValue(at % 32, fresh(shared, 0) + at)


def divides(shared, y):
    y.SetValue(0, 10 // (shared.GetValue(0) + 1))


def times(count, read=fresh):
    return lambda shared, y: y.SetValue(0, sum(read(shared, 0) for _ in range(count)))


def by_copy(flags, at):
    return load(ub(64, 8, S32), flags[at], 8).GetValue(0)


READERS = [bounds_a_loop, guards_a_break, at_each_tile, at_each_of_many_tiles, divides]


@either_first
@pytest.mark.parametrize("reader", [*READERS, *map(times, [1, 2, 3, 4, 5, 8, 10, 100]), times(10, by_copy)])
def test_a_read_that_does_not_wait_is_a_race(reader, writer):
    def kernel(shared, y):
        if ae.GetBlockIdx() == writer:
            ae.Duplicate(ub(0, 8, S32), 5, 8)
            store(shared, ub(0, 8, S32), 8)
        else:
            reader(shared, y)

    found = outcome(kernel, np.zeros(8, S32), np.zeros(32, S32), block_dim=2)
    assert {(fault.kind, fault.tensor) for fault in found} == {("race", "shared")}


def test_an_exception_that_comes_of_a_race_gives_way_to_it():
    def kernel(x):
        post(x, 2) if ae.GetBlockIdx() == 0 else 1 // x.GetValue(0)  # <- race

    only(faults(kernel, np.zeros(8, S32), block_dim=2), kernel, "race")


def until_not_minus_one(flags, at):
    while fresh(flags, at) == -1:
        pass


def past_the_cache(flags, at):
    while ae.ReadGmByPassDCache(flags[at]) <= 0:
        pass


def by_an_idle_atomic(flags, at):
    while ae.AtomicAdd(flags[at], 0) <= 0:
        pass


def by_a_sum(flags, at):
    total = ub(128, 8, S32)
    while True:
        ae.Adds(total, load(ub(64, 8, S32), flags[at], 8), 0, 8)
        if total.GetValue(0) > 0:
            return


def counting_its_turns(flags, at):
    turns = 0
    while not fresh(flags, at):
        turns += 1
        ub(64, 8, S32).SetValue(0, turns)


def without_source(flags, at):
    exec("while not fresh(flags, at): pass", {"fresh": fresh, "flags": flags, "at": at})


POLLS = [in_the_test, in_the_body, through_a_helper, through_ub, past_the_cache, by_an_idle_atomic, by_a_sum]


@either_first
@pytest.mark.parametrize("drains", [True, False])
@pytest.mark.parametrize("poll", [*POLLS, until_not_minus_one, counting_its_turns, without_source])
def test_a_poll_orders_what_its_writer_had_finished(poll, drains, writer):
    def kernel(data, flags):
        if ae.GetBlockIdx() == writer:
            ae.Duplicate(ub(0, 8), 7, 8)
            order("V_MTE3")
            ae.DataCopy(data, ub(0, 8), 8)
            drains and order("MTE3_S")
            for value in (1, 2):
                post(flags, value)
        else:
            poll(flags, 0)
            assert load(ub(0, 8), data, 8).GetValue(0) == 7 or not drains

    found = outcome(kernel, np.zeros(8, F32), np.full(8, -(poll is until_not_minus_one), S32), block_dim=2)
    assert [fault.tensor for fault in found] == ([] if drains else ["data"])


@either_first
def test_data_that_is_read_before_the_flag_in_each_turn_races(writer):
    def kernel(data, flags):
        if ae.GetBlockIdx() == writer:
            ae.Duplicate(ub(0, 8), 7, 8)
            store(data, ub(0, 8), 8)
            post(flags, 1)
        else:
            while not (load(ub(0, 8), data, 8), fresh(flags, 0))[1]:
                pass

    assert {fault.tensor for fault in outcome(kernel, ramp(8), np.zeros(8, S32), block_dim=2)} == {"data"}


@pytest.mark.parametrize("cores", [2, 5])
def test_a_barrier_that_copies_all_flags_at_once(cores):
    def kernel(flags, y):
        core, mine, everyone = ae.GetBlockIdx(), ub(0, 8, S32), ub(32, 8 * cores, S32)
        for turn in (1, 2, 3, 4):
            ae.Duplicate(mine, turn, 8)
            store(y[8 * (turn * cores + core)], mine, 8)
            store(flags[8 * core], mine, 8)
            while load(everyone, flags, 8 * cores) is None or any(
                everyone.GetValue(8 * k) < turn for k in range(cores)
            ):
                pass
            assert load(mine, y[8 * (turn * cores + (core + 1) % cores)], 8).GetValue(0) == turn

    assert outcome(kernel, np.zeros(8 * cores, S32), np.zeros(40 * cores, S32), block_dim=cores) == []


@either_first
def test_a_mailbox_that_is_filled_and_emptied(writer):
    def kernel(box, full, y):
        for turn in range(6):
            while fresh(full, 0) == (ae.GetBlockIdx() == writer):
                pass
            if ae.GetBlockIdx() == writer:
                post(box, 10 + turn)
            else:
                y.SetValue(turn, fresh(box, 0))
            post(full, ae.GetBlockIdx() == writer)

    arrays = [np.zeros(8, S32) for _ in range(3)]
    assert outcome(kernel, *arrays, block_dim=2) == faults(kernel, *arrays, block_dim=2) == []
    assert arrays[2][:6].tolist() == [*range(10, 16)]


@either_first
def test_a_counter_may_be_ahead_of_those_that_wait_for_it(writer):
    def kernel(tiles, done):
        for k in range(6):
            if ae.GetBlockIdx() == writer:
                ae.Duplicate(ub(0, 8), k, 8)
                store(tiles[8 * k], ub(0, 8), 8)
                post(done, k + 1)
                continue
            while done.GetValue(0) <= k:
                flush(done)
            assert load(ub(0, 8), tiles[8 * k], 8).GetValue(0) == k

    assert outcome(kernel, ramp(48), np.zeros(8, S32), block_dim=2) == []


def test_a_lock_that_a_plain_store_releases():
    def kernel(lock, total):
        while ae.AtomicCas(lock, 0, 1):
            pass
        post(total, fresh(total, 0) + 1)
        ae.WriteGmByPassDCache(lock, 0)

    arrays = np.zeros(8, np.uint32), np.zeros(8, S32)
    assert (faults(kernel, *arrays, block_dim=4), arrays[1][0]) == ([], 4)
    assert {fault.tensor for fault in faults(kernel, *arrays, block_dim=4, deterministic=True)} == {"lock"}


def test_an_access_past_the_cache_is_no_atomic():
    def kernel(x):
        ae.ReadGmByPassDCache(x) if ae.GetBlockIdx() else ae.WriteGmByPassDCache(x, 1)  # <- race

    only(faults(kernel, np.zeros(8, S32), block_dim=2), kernel, "race")


@pytest.mark.parametrize("invalidates_first", [True, False])
def test_a_poll_may_not_end_on_a_value_from_the_cache(invalidates_first):
    def kernel(flag):
        for _ in range(2):
            ae.GetBlockIdx() and post(flag, 0)
            ae.SyncAll()
            ae.GetBlockIdx() and post(flag, 1)
            invalidates_first and flush(flag)
            while not ae.GetBlockIdx() and flag.GetValue(0) == 0:  # <- race
                flush(flag)
            ae.SyncAll()

    found = outcome(kernel, np.zeros(8, S32), block_dim=2)
    assert (
        not found
        if invalidates_first
        else (found[0].line, "old value" in found[0].message) == (line(kernel, "race"), True)
    )


def test_a_stale_read_gets_the_stale_value_and_fails_the_launch():
    def kernel(x, y):
        x.GetValue(1)
        ae.Duplicate(ub(0, 8), 9, 8)
        store(x, ub(0, 8), 8)
        y.SetValue(0, x.GetValue(0))  # <- race
        y.SetValue(1, fresh(x, 0))

    y = np.zeros(2, F32)
    only(faults(kernel, ramp(8), y, check="warn"), kernel, "race")
    assert y[0] == 1
    only(faults(kernel, ramp(8), y), kernel, "race")


def test_a_line_goes_back_whole_over_a_later_copy():
    def kernel(y, cleans):
        y.SetValue(0, 1)  # <- store
        cleans and flush(y)
        ae.Duplicate(ub(0, 8), 9, 8)
        order("V_MTE3")
        ae.DataCopy(y[8], ub(0, 8), 8)  # <- race

    assert faults(kernel, ramp(16), True) == []
    only(faults(kernel, ramp(16), False), kernel, "race", note="store")


def test_a_long_loop_that_reads_one_value_is_no_deadlock(monkeypatch):
    monkeypatch.setattr(waits, "FUTILE_POLLS", 200)
    assert faults(times(2000), ramp(8, S32), np.zeros(8, S32)) == []
    assert "nothing changes" in faults(times(10**6), ramp(8, S32), np.zeros(8, S32))[0].message


@pytest.mark.parametrize("keeps_reading", [True, False])
def test_a_line_stays_in_the_cache_for_as_long_as_it_is_read(keeps_reading):
    def kernel(table, others):
        others.GetValue(0)
        table.GetValue(0)
        for at in range(16, 16 * 2100, 16):
            others.SetValue(at, others.GetValue(at) + (keeps_reading and table.GetValue(0)))
        ae.Duplicate(ub(0, 8, S32), 7, 8)
        store(table, ub(0, 8, S32), 8)
        table.GetValue(1)  # <- race

    found = faults(kernel, np.zeros(8, S32), np.zeros(16 * 2100, S32))
    assert [each.line for each in found] == [line(kernel, "race")] * keeps_reading
