"""Compiled runs of instructions, and copies that are put off, leave UB and GM as the records one by one would."""

import random

import numpy as np
import pytest
from check.kit import ub
from harness import A910, A950
from numpy.testing import assert_array_equal
from reg.registers import cold, compiled_iterations, hot, loaded, on_copies, random_lanes, with_specials

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.core.program import loans
from ascend_emu.core.stream import runner
from ascend_emu.dtypes import F16, F32, S32, U8, U16

TILE, PLANES, TILES = 256, 5, 3
ROOM = TILE * (PLANES + 1)


def view(tensor, dtype):
    return tensor.ReinterpretCast(dtype)


def counted(a, b, c, n):
    ae.SetMaskCount()
    ae.SetVectorMask(0, n)
    ae.Max(a, b, c, ae.MASK_PLACEHOLDER, 1, isSetMask=False)
    ae.SetMaskNorm()
    ae.ResetMask()


def compare_and_select(a, b, c, n):
    ae.Compares(view(a, U8), b, 0.5, ae.CMPMODE.LT, TILE)
    ae.Not(view(a, U16), view(a, U16), TILE // 16)
    ae.Select(c, view(a, U8), b, c, ae.SELMODE.VSEL_TENSOR_TENSOR_MODE, n)


@ae.vector_function
def scale(y, x, count, pitch):
    left = Reg.Counter(count)
    for i in Reg.range((count + 63) // 64):
        mask, v = Reg.UpdateMask(left, F32), loaded(x + 64 * i)
        Reg.Muls(v, v, 3.0, mask)
        Reg.StoreAlign(y + pitch * i, v, mask)


# Each takes three tensors of float32, which may overlap in any way, and a count.
STEPS = (
    lambda a, b, c, n: ae.Add(a, b, c, n),
    lambda a, b, c, n: ae.Div(a, b, c, 64, TILE // 64),
    lambda a, b, c, n: ae.Sqrt(a, b, n),
    lambda a, b, c, n: ae.Muls(a, a, -2.0, n),
    lambda a, b, c, n: ae.MulAddDst(a, b, c, n),
    lambda a, b, c, n: ae.Duplicate(a, 1.5, n),
    lambda a, b, c, n: ae.Adds(view(a, S32), view(b, S32), 7, n),
    lambda a, b, c, n: ae.And(view(a, U16), view(b, U16), view(c, U16), 2 * n),
    lambda a, b, c, n: ae.Cast(view(a, F16), b, ae.RoundMode.CAST_RINT, n),
    lambda a, b, c, n: ae.Cast(a, view(b, F16), ae.RoundMode.CAST_NONE, n),
    lambda a, b, c, n: ae.Abs(view(a, F16), view(b, F16), n),
    lambda a, b, c, n: ae.PipeBarrier(ae.PIPE_V),
    counted,
    compare_and_select,
)
RARE = (
    lambda a, b, c, n: ae.Abs(a, b, 40, TILE // 64),
    lambda a, b, c, n: ae.Abs(a, b, 64, 2, ae.UnaryRepeatParams(1, 2, 8, 16)),
    lambda a, b, c, n: ae.DataCopy(a, b, 64),
    lambda a, b, c, n: a.SetValue(3, b.GetValue(5)),
)
ON_REGISTERS = tuple(
    lambda a, b, c, n, pitch=pitch: scale(a.GetPhyAddr(), b.GetPhyAddr(), n, pitch) for pitch in (64, 64, 64, 32)
)


def random_kernel(rng, chip):
    """Tiles come in, are worked on and go out, and at the end all of UB goes out too."""

    def place():
        return TILE * rng.randrange(PLANES) + rng.choice([0] * 9 + [8, TILE // 2])

    def offset():
        return rng.choice([0] * 5 + [8, TILE])

    choices = ON_REGISTERS if chip == A950 and rng.random() < 0.6 else STEPS
    steps = [(rng.choice(RARE if rng.random() < 0.07 else choices), place(), place(), place()) for _ in range(5)]
    steps = steps[: rng.randint(1, 5)]
    loads = [(steps[0][2], offset()), (place(), offset())]
    stores = [(steps[-1][1], offset(), rng.random() < 0.3) for _ in range(rng.randint(1, 2))]
    counts, is_atomic = [rng.choice([TILE] * 5 + [128, 200]) for _ in range(TILES)], rng.random() < 0.1

    def kernel(x, y, rest):
        memory = ub(0, ROOM)
        ae.DataCopy(memory, rest, ROOM)
        if is_atomic:
            ae.SetAtomicMax(F32)
        for tile, count in enumerate(counts):
            for at, shift in loads:
                ae.DataCopy(memory[at], x[TILE * tile + shift], count)
            for step, *places in steps:
                step(*(memory[at] for at in places), count)
            ae.PipeBarrier(ae.PIPE_ALL)
            for at, shift, in_place in stores:
                ae.DataCopyPad(
                    (x if in_place else y)[TILE * tile + shift], memory[at], (1, 4 * count - shift % 16, 0, 0)
                )
        ae.DisableDmaAtomic()
        ae.DataCopy(rest, memory, ROOM)

    return kernel


def check(seed):
    rng, values = random.Random(seed), np.random.default_rng(seed)
    chip = rng.choice([A910, A950])
    kernel, arrays = (
        random_kernel(rng, chip),
        [with_specials(values, random_lanes(values, F32, ROOM)) for _ in range(3)],
    )

    def result():
        return np.array(on_copies(kernel, *arrays, chip=chip, check=False)).view(S32)

    with cold():
        expected = result()
    before = compiled_iterations()
    with hot(result):
        for _ in range(2):
            assert_array_equal(result(), expected)
    return compiled_iterations() > before


def test_random_kernels():
    assert sum(map(check, range(40))) > 30


def test_two_results_within_one_copy_from_gm_are_both_kept():
    def kernel(x, y):
        memory = ub(0, 4 * TILE)
        ae.DataCopy(memory, x, 4 * TILE)
        ae.Muls(memory[TILE], memory, 2.0, TILE)
        ae.Adds(memory[2 * TILE], memory, 1.0, TILE)
        ae.DataCopy(y, memory, 4 * TILE)

    x = np.arange(4 * TILE, dtype=F32)
    with hot(lambda: on_copies(kernel, x, x, check=False)):
        for _ in range(3):
            found = on_copies(kernel, x, x, check=False)[1]
            assert_array_equal(found, [*x[:TILE], *2 * x[:TILE], *x[:TILE] + 1, *x[3 * TILE :]])


def test_a_run_holds_only_for_the_mask_that_it_was_studied_under():
    def kernel(x, high, low):
        ae.DataCopy(tile := ub(0, TILE), x, TILE)
        ae.SetVectorMask(high, low)
        ae.DataCopy(x, tile, 8)
        ae.Adds(tile, tile, 1.0, ae.MASK_PLACEHOLDER, TILE // 64, isSetMask=False)
        ae.DataCopy(x, tile, TILE)

    def run(high=-1, low=-1):
        ae.launch(kernel, x := np.zeros(TILE, F32), high, low, chip=A910, check=False)
        return x

    with hot(run):
        assert run().all()
        for high in range(8):
            assert_array_equal(run(high, -2), np.arange(TILE) % 64 > 0)


@pytest.mark.parametrize("chip", [A910, A950])
def test_a_root_that_is_nan_is_the_devices_alone_and_in_a_run(chip):
    def kernel(x):
        ae.DataCopy(tile := ub(0, TILE), x, TILE)
        ae.Muls(tile, tile, 2.0, TILE)
        ae.Sqrt(tile, tile, TILE)
        ae.DataCopy(x, tile, TILE)

    def run():
        (roots,) = on_copies(kernel, np.resize(F32.type([-1, np.nan, -np.nan, -np.inf]), TILE), chip=chip, check=False)
        assert (roots.view(S32) == 0x7FFFFFFF).all()

    with hot(run):
        run()
        run()


@pytest.mark.parametrize("in_registers", [False, True])
def test_a_compiled_loop_works_on_gm_and_ub_is_right_when_the_kernel_looks(in_registers):
    seen = []

    def kernel(x, y, looks):
        src, dst = ub(0, TILE), ub(4 * TILE, TILE)
        for at in range(0, 4 * TILE, TILE):
            ae.DataCopy(src, x[at], TILE)
            scale(dst.GetPhyAddr(), src.GetPhyAddr(), TILE, 64) if in_registers else ae.Muls(dst, src, 3.0, TILE)
            ae.DataCopy(y[at], dst, TILE)
        if looks:
            seen.append((src.numpy().copy(), dst.numpy().copy()))

    x = np.arange(4 * TILE, dtype=F32)
    with hot(lambda: ae.launch(kernel, x, x.copy(), False, check=False)):
        for looks in (True, False, False):
            ae.launch(kernel, x, y := np.zeros_like(x), looks, check=False)
            assert_array_equal(y, 3 * x)
    assert_array_equal(seen[0], [x[-TILE:], 3 * x[-TILE:]])
    assert loans.Loans.from_buffer(runner._spare[-1].shortcuts).count == 2  # neither tensor ever came to UB
