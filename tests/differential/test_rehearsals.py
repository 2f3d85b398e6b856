"""Cores whose Python does not run, since a rehearsal has shown what they would issue."""

import functools
import operator
import random
from unittest import mock

import numpy as np
import pytest
from check.kit import F32, load, ramp, store, ub
from cpp.sources import ASCENDC, Source, needs_clang
from differential import ways

import ascend_emu as ae
from ascend_emu.api.python.affine import Affine, NotAffine, Reach
from ascend_emu.runtime import scheduler

CORES = 16
ARITHMETIC = "add sub mul floordiv mod and_ lshift rshift lt le gt ge eq ne"
OPERATIONS = [*(getattr(operator, name) for name in ARITHMETIC.split()), min, max, lambda a, b: abs(-a) if b else 7]


def calculate(seed, index):
    rng, values = random.Random(seed), [index]
    for _ in range(4):
        operands = [rng.choice(values), rng.choice([*values, *[rng.choice([-8, -1, 0, 1, 3, 7, 8, 12, 31, 100])] * 3])]
        rng.random() < 0.2 and operands.reverse()
        values.append(rng.choice(OPERATIONS)(*operands))
    return values


def test_affine_numbers_hold_for_as_many_cores_as_they_say():
    held = 0
    for seed in range(3000):
        reach = Reach(40, 0)
        try:
            found = calculate(seed, Affine(seed % 9, 1, reach))
        except (NotAffine, ValueError, ZeroDivisionError):
            continue
        for k in range(reach.cores + 1):
            values = [each.value + k * each.slope if type(each) is Affine else each for each in found]
            assert values == calculate(seed, seed % 9 + k), seed
        held += reach.cores > 3
    assert held > 1000


def runs_of(launch):
    """How often the kernel's code runs, with what comes of it."""
    with mock.patch.object(scheduler, "_issue_all", side_effect=scheduler._issue_all) as runs:
        return launch(), runs.call_count


def copy(y, x, count=64):
    ae.Adds(ub(0, 64), load(ub(0, 64), x, 64), 1.0, 64)
    store(y, ub(0, 64), count)


def in_turns(x, y, *_):
    for at in range(64 * ae.GetBlockIdx(), x.GetSize(), 64 * ae.GetBlockNum()):
        ae.PipeBarrier(ae.PIPE_ALL)
        copy(y[at], x[at])


def placed(offset, count=lambda k: 64):
    return lambda x, y, *_: copy(y[offset(ae.GetBlockIdx())], x[64 * ae.GetBlockIdx()], count(ae.GetBlockIdx()))


def moves_its_arguments(x, y, *_):
    x.SetGlobalBuffer(x[64 * ae.GetBlockIdx()])
    y.SetGlobalBuffer(y[64 * ae.GetBlockIdx()])
    copy(y, x)


class Wrapping(int):
    def __rmul__(self, other):
        return other * int(self) % 512


def hides_a_refusal(k):
    try:
        return 64 * [*range(CORES)][k]
    except Exception:
        return 0


@pytest.mark.parametrize(
    ("kernel", "size", "most_runs"),
    [
        (placed(lambda k: 64 * k), 16, 2),
        (placed(lambda k: 64 * (CORES - 1 - k)), 16, 2),
        (placed(lambda k: 64 * (k // 8 + k % 8 * 2)), 16, 4),
        (placed(lambda k: 64 * k, lambda k: 64 if k else 32), 16, 4),
        (placed(lambda k: 64 * k, lambda k: min(64, 1000 - 64 * k)), 16, 3),
        (placed(lambda k: 64 * k, lambda k: 64 - 4 * k), 16, 2),
        (placed(lambda k: 56 * k), 16, 2),
        (placed(lambda k: 72 * k), 16, 2),
        (placed(lambda k: k << 41), 16, CORES + 3),
        (placed(lambda k: 64 * (k ^ 1)), 16, CORES + 1),
        (placed(lambda k: 4 * k * k), 16, CORES + 1),
        (placed(lambda k: k * Wrapping(64)), 16, CORES + 1),
        (placed(lambda k: 64 * (k - 8 * (type(k) is int and k > 7))), 16, CORES),
        (placed(hides_a_refusal), 16, CORES + 1),
        (in_turns, 40, 4),
        (moves_its_arguments, 16, 2),
    ],
)
@pytest.mark.parametrize("check", [True, "warn"])
def test_rehearsed_cores_give_the_plain_answer(kernel, size, most_runs, check):
    launch = kernel, CORES, ramp(64 * size)
    found, runs = runs_of(lambda: ways.cold(*launch, check=check))
    assert found == ways.plain(*launch, check=check) == ways.threaded(*launch, check=check)
    assert runs <= most_runs


def test_a_mask_that_grows_from_0_is_still_a_number():
    def kernel(x, y, *_):
        at = 64 * ae.GetBlockIdx()
        ae.Adds(load(ub(0, 64), x[at], 64), ub(0, 64), 1.0, 4 * ae.GetBlockIdx(), 1, isSetMask=False)
        store(y[at], ub(0, 64), 64)

    launch = kernel, CORES, ramp(64 * CORES)
    assert ways.cold(*launch, chip="Ascend310B1") == ways.plain(*launch, chip="Ascend310B1")


def test_each_core_has_its_own_arguments():
    ae.launch(moves_its_arguments, x := ramp(192), y := np.zeros(192, F32), block_dim=3)
    assert (y == x + 1).all()


LAST = 0


def test_what_a_kernel_does_to_its_variables_is_done_on_every_core(capsys):
    def sets_a_global():
        global LAST
        LAST = ae.GetBlockIdx()

    def adds(totals):
        totals["sum"] += ae.GetBlockIdx()

    log = []
    ae.launch(sets_a_global, block_dim=8)
    ae.launch(adds, totals := {"sum": 0}, block_dim=8)
    ae.launch(lambda: log.append(ae.GetBlockIdx()), block_dim=8)
    ae.launch(lambda: print(".", end=""), block_dim=8)
    assert (type(LAST), LAST, totals, log, capsys.readouterr().out) == (int, 7, {"sum": 28}, [*range(8)], "." * 8)


@pytest.mark.parametrize("cached", [functools.cache, functools.lru_cache(4)])
def test_what_a_cached_function_has_returned_is_among_a_kernels_variables(cached):
    totals = cached(lambda name: {"cores": 0})

    def counts():
        totals("launch")["cores"] += 1

    for launches in (1, 2):
        ae.launch(counts, block_dim=8)
        assert totals("launch") == {"cores": 8 * launches}


def test_a_cache_of_numbers_does_not_keep_cores_from_being_rehearsed():
    doubled = functools.cache(lambda number: 2 * number)
    assert runs_of(lambda: ways.cold(placed(lambda k: doubled(32) * k), CORES, ramp(64 * CORES)))[1] == 2


SOURCE = Source(
    """
KERNEL shares(GM_ADDR x, GM_ADDR y, uint32_t total, uint32_t step) {
    uint32_t first = GetBlockIdx() * step, count = first + 64 > total ? total - first : 64;
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer((__gm__ float*)x + first, count);
    to.SetGlobalBuffer((__gm__ float*)y);
    LocalTensor<float> tile(TPosition::VECCALC, 0, 64);
    DataCopy(tile, from, count);
    PipeBarrier<PIPE_ALL>();
    DataCopy(to[uint16_t(first) & ~7], tile, count);
}
""",
    ASCENDC,
)


@needs_clang
@pytest.mark.parametrize(("total", "step"), [(1024, 64), (1000, 64), (1024, 56), (800, 64), (1024, 1 << 29)])
def test_cores_in_cpp_are_rehearsed(total, step):
    def answer():
        return ways.answer(lambda: ae.launch(SOURCE.shares, x, y := x * 0, total, step, block_dim=CORES) or y)

    x = ramp(total)
    found, runs = runs_of(answer)
    with ways.unrehearsed():
        assert found == answer()
    assert found.faults or (found.bits == x.tobytes() and runs <= 3) or step == 56
