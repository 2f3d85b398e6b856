"""Races of a vector function's loads and stores: with each other, and with other pipes on the lanes that are used."""

import random

import numpy as np
import pytest
from check.kit import faults, ub
from numpy.testing import assert_array_equal
from reg.registers import calling, cold, every_way, hot, loaded, on_copies, store

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.check.state import LOGGED_EVENTS
from ascend_emu.core.stream import runner
from ascend_emu.dtypes import F32, S32

LOAD, STORE = Reg.MemType.VEC_LOAD, Reg.MemType.VEC_STORE
MERGING = Reg.MaskMergeMode.MERGING


def first(lanes):
    return Reg.UpdateMask(Reg.Counter(lanes), S32)


def filled(value):
    Reg.Duplicate(v := Reg.RegTensor(F32), value)
    return v


def races(body, *scalars, size=640):
    return [each.cure for each in every_way(calling(body, *scalars), np.ones(size, F32), np.ones(size, F32)).faults]


def barrier(earlier, later):
    return f"put Reg.LocalMemBar(MemType.{earlier.name}, MemType.{later.name}) between the two"


@pytest.mark.parametrize(("stored", "expected"), [("w", [barrier(LOAD, STORE)]), ("total", [])])
def test_after_a_loop_a_register_waits_only_for_the_loads_that_fed_it(stored, expected):
    def body(y, x):
        w, total, full = filled(0), filled(0), Reg.CreateMask(F32)
        for i in Reg.range(10):
            v = loaded(x + 64 * i)
            Reg.Duplicate(w, 2.0, full)
            Reg.Add(total, total, v, full)
            store(y + 64 * i, w)
        store(x + 576, w if stored == "w" else total)

    assert races(body) == expected


@pytest.mark.parametrize(("strip", "expected"), [(7, []), (8, [barrier(LOAD, STORE)])])
def test_a_value_that_is_two_iterations_old_waits_for_no_later_load(strip, expected):
    def body(y, x):
        older, old, new = filled(0), filled(0), filled(0)
        for i in Reg.range(10):
            Reg.Move(older, old)
            Reg.Move(old, new)
            Reg.LoadAlign(new, x + 64 * i)
        store(x + 64 * strip, older)

    assert races(body) == expected


def test_a_register_that_a_loop_declares_is_one_register():
    def body(y, x):
        for i in Reg.range(8):
            store(y + 8 * i, loaded(x + 64 * i))

    assert races(body) == []


@pytest.mark.parametrize("unrolled", [False, True])
def test_registers_that_are_made_in_turn_are_not_one(unrolled):
    def body(y, x):
        for k in range(2 * unrolled):
            store(y, filled(k))
        if not unrolled:
            store(y, filled(0))
            store(y, filled(1))

    assert races(body) == [barrier(STORE, STORE)]


def test_a_race_on_later_bytes_is_not_excused_by_the_first():
    def body(y, x):
        a, b = filled(1), filled(2)
        Reg.Store(x, a, 8)
        Reg.Store(x + 8, b, 56)
        Reg.LoadAlign(a, x)
        store(y, a)

    assert races(body) == [barrier(STORE, LOAD)]


@pytest.mark.parametrize(("lanes", "expected"), [(40, []), (41, [barrier(LOAD, STORE)])])
def test_a_store_may_overtake_a_load_on_lanes_that_turn_out_unused(lanes, expected):
    def body(y, x, lanes):
        v = loaded(x)
        Reg.Store(x + 40, filled(0), 8)
        Reg.Exp(v, v, Reg.CreateMask(F32))
        Reg.StoreAlign(y, v, first(lanes))

    assert races(body, lanes) == expected


def test_a_barrier_holds_across_the_pieces_of_a_long_call():
    @ae.vector_function
    def body(y, x, fenced):
        store(x, v := filled(1))
        Reg.LocalMemBar(STORE, LOAD if fenced else STORE)
        for _ in Reg.range(LOGGED_EVENTS // 50_000 + 1):
            for _ in Reg.range(50_000):
                Reg.Move(v, v)
        store(y, loaded(x))

    ae.launch(lambda: body(ub(0, 64).GetPhyAddr(), ub(256, 64).GetPhyAddr(), True))
    with pytest.raises(ae.KernelFault, match="LocalMemBar"):
        ae.launch(lambda: body(ub(0, 64).GetPhyAddr(), ub(256, 64).GetPhyAddr(), False))


# Each takes two registers and a number of lanes. On positive integers, none loses what it lets through.
STEPS = (
    lambda a, b, n: Reg.Adds(a, a, 1, first(n)),
    lambda a, b, n: Reg.Add(a, a, b, first(n)),
    lambda a, b, n: Reg.Add(a, a, b, first(n), mode=MERGING),
    lambda a, b, n: Reg.Add(a, a, b, first(64)),
    lambda a, b, n: Reg.Interleave(a, Reg.RegTensor(S32), a, b),
    lambda a, b, n: Reg.ReduceSum(a, a, first(n)),
    lambda a, b, n: Reg.Duplicate(a, a, first(n)),
)


@ae.vector_function
def chain(y, x, steps, last):
    a, b = Reg.RegTensor(S32), Reg.RegTensor(S32)
    Reg.LoadAlign(a, x)
    Reg.LoadAlign(b, x + 64)
    for step, lanes in steps:
        STEPS[step](a, b, lanes)
    Reg.Add(a, a, b, first(last))
    Reg.StoreAlign(y, a, first(64))


def beside_a_copy(x, y, steps, last, block, when):
    tile, result = ub(0, 128, S32), ub(512, 64, S32)
    ae.DataCopy(tile, x, 128)
    ae.PipeBarrier(ae.PIPE_ALL)
    for turn in ("before", "after"):
        if turn == when:
            ae.DataCopy(tile[8 * block], x, 8)
        if turn == "before":
            chain(result.GetPhyAddr(), tile.GetPhyAddr(), steps, last)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopy(y, result, 64)


@pytest.mark.parametrize("seed", range(40))
def test_a_copy_races_with_a_load_just_where_its_bytes_could_change_the_result(seed):
    rng, x = random.Random(seed), np.ones(128, S32)
    steps = tuple((rng.randrange(len(STEPS)), rng.randint(1, 64)) for _ in range(rng.randint(0, 3)))
    last, when = rng.randint(1, 64), rng.choice(["before", "after"])

    def result(x, block=0, when=None):
        return on_copies(lambda *both: beside_a_copy(*both, steps, last, block, when), x, np.zeros(64, S32))[1]

    for block in range(16):
        matters = (result(x + (np.arange(128) // 8 == block).astype(S32)) != result(x)).any()
        try:
            result(x, block, when)
        except ae.KernelFault as error:
            assert error.faults[0].kind == "race"
            assert matters or any(STEPS[step] in STEPS[-2:] for step, _ in steps)  # these count as uses
        else:
            assert not matters


@ae.vector_function
def doubled_rows(y, x):
    for row in Reg.range(6):
        left, v = Reg.Counter(72), Reg.RegTensor(F32)
        for i in Reg.range(2):
            mask = Reg.UpdateMask(left, F32)
            Reg.LoadAlign(v, x + 80 * row + 64 * i)
            Reg.Add(v, v, v, Reg.CreateMask(F32))
            Reg.StoreAlign(y + 72 * row + 64 * i, v, mask)


@pytest.mark.parametrize(
    ("slip", "kinds"),
    [("", []), ("short row", ["uninitialized"]), ("no flag", ["race"]), ("freed", ["bounds"]), ("small", ["bounds"])],
)
def test_a_call_that_has_passed_before_is_still_judged_by_its_surroundings(slip, kinds):
    def kernel(x, y, slip):
        pipe, queue = ae.TPipe(), ae.TQue(ae.TPosition.VECIN, 1)
        pipe.InitBuffer(queue, 1, 4 * 480)
        src, dst = queue.AllocTensor(F32), ub(4096, 424 if slip == "small" else 432)
        ae.DataCopyPad(src, x, (6, 4 * (71 if slip == "short row" else 72), 0, 1))
        if slip != "no flag":
            ae.PipeBarrier(ae.PIPE_ALL)
        if slip == "freed":
            queue.FreeTensor(src)
        doubled_rows(dst.GetPhyAddr(), src.GetPhyAddr())
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopy(y, dst, 424)
        if slip != "freed":
            queue.FreeTensor(src)

    x, y = np.arange(432, dtype=F32), np.zeros(424, F32)
    with cold():
        expected = faults(kernel, x, y, slip)
    with hot(lambda: ae.launch(kernel, x, y, "")):
        for _ in range(5):
            ae.launch(kernel, x, y, "")
        assert_array_equal(y, 2 * x[:424])
        assert runner._spare[-1].room == 0  # the last call showed the checker no instruction
        assert faults(kernel, x, y, slip) == expected
    assert [each.kind for each in expected] == kinds
