"""Python's threads compute what the same function does when it is called plainly, and warps act as the manual says."""

import math
import operator
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from check.kit import F16, F32, S32, load, store, ub
from numpy.testing import assert_allclose, assert_array_equal

import ascend_emu as ae
from ascend_emu import Simt, blockDim, blockIdx, gridDim, threadIdx

RNG = np.random.default_rng(0)
TABLE = np.array([3, 1, 4, 1, 5, 9, 2, 6], S32)


def run(function, *arguments, blocks=1, threads=32, **options):
    ae.launch(ae.simt_function(function), *arguments, block_dim=blocks, block_threads=threads, **options)
    return arguments[0]


def mapped(function, x, dtype=None):
    def each(y, x):
        y[threadIdx.x] = function(x[threadIdx.x])

    return run(each, np.zeros(len(x), dtype or x.dtype), x, threads=len(x))


def collatz(n):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def least_factor(n):
    for k in range(2, n):
        if k * k > n:
            break
        if n % k:
            continue
        return k
    else:
        return -1
    return n


def nested(n):
    total, (a, b) = 0, (0, 1)
    for i in range(n % 7, 0, -1):
        for j in (1, 2, 3):
            if i == j or (n > 50 and j == 2):
                continue
            a, b = b, (a + b + TABLE[i]) % 1000
        total += a if 2 < i <= 5 else -b
    return total


def floors(n):
    return (n - 60) // 7 + (n - 60) % -5 + 1000 // (n - 200) + (-n >> 2) + (~n & 12) + abs(40 - n) + min(n, 9) ** 2


def clipped(n):
    return np.clip(n, 3, 9)


@pytest.mark.parametrize("function", [collatz, least_factor, nested, floors, clipped])
def test_lanes_that_part_ways_each_compute_what_python_does(function):
    x = np.arange(1, 101, dtype=S32)
    assert_array_equal(mapped(function, x), [function(each) for each in x])


@pytest.mark.parametrize("dtype", [F16, ml_dtypes.bfloat16])
def test_mathematics_takes_16_bit_floats(dtype):
    x = RNG.uniform(-3, 3, 32).astype(dtype)
    assert_array_equal(mapped(lambda v: np.cos(v * v), x), np.cos((x * x).astype(float)).astype(dtype))


@pytest.mark.parametrize("function", [operator.floordiv, operator.mod])
def test_floats_are_floored_as_numpy_does(function):
    def each(y, a, b):
        i = threadIdx.x
        y[i] = a[i] % b[i] if function is operator.mod else a[i] // b[i]

    a, b = np.array(np.meshgrid(*[[0, -0.0, 0.1, -1, 3, -7.25, np.inf, -np.inf]] * 2), F32).reshape(2, -1)
    with np.errstate(all="ignore"):
        assert repr(run(each, np.zeros_like(a), a, b, threads=64).tolist()) == repr(function(a, b).tolist())


@pytest.mark.parametrize("dtype", [F16, ml_dtypes.bfloat16, F32, np.float64])
def test_each_operation_rounds_to_numpys_type(dtype):
    x = RNG.uniform(-9, 9, 64).astype(dtype)
    assert_array_equal(mapped(lambda v: (v * v + v) / (v - 20), x), (x * x + x) / (x - dtype(20)))


def test_threads_and_blocks_count_along_three_axes():
    def where(y):
        block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x
        thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x
        for k, value in ((0, blockIdx.z), (1, blockIdx.y), (2, blockIdx.x), (3, threadIdx.z), (4, threadIdx.y)):
            y[(block * 70 + thread) * 6 + k] = value
        y[(block * 70 + thread) * 6 + 5] = Simt.laneid()

    y = run(where, np.zeros((4, 3, 9, 2, 5, 7, 6), S32), blocks=ae.dim3(9, 3, 4), threads=ae.dim3(7, 5, 2))
    assert_array_equal(np.moveaxis(y, -1, 0)[:5], np.indices(y.shape[:-1])[:5])
    assert_array_equal(y[3, 1, 2, ..., 5].ravel(), np.arange(70) % 32)


def test_votes_take_the_lanes_that_are_active():
    def vote(y):
        for turn in range(2):
            if threadIdx.x % 2 == turn:
                y[threadIdx.x] = Simt.asc_activemask()
        y[40 + threadIdx.x] = Simt.asc_ballot(threadIdx.x % 8 == 1)

    y = run(vote, np.zeros(80, np.uint32), threads=40)
    assert y[[0, 1, 32, 33, 40, 79]].tolist() == [0x55555555, 0xAAAAAAAA, 0x55, 0xAA, 0x02020202, 2]


@pytest.mark.parametrize("width", [4, 32])
def test_shuffles_keep_within_their_groups(width):
    def shuffle(y, width):
        k = threadIdx.x
        y[k], y[32 + k] = Simt.asc_shfl(k, 3, width), Simt.asc_shfl_xor(k, 1, width)
        y[64 + k], y[96 + k] = Simt.asc_shfl_up(k, 2, width), Simt.asc_shfl_down(k, 2, width)
        y[128 + k] = Simt.asc_reduce_add(k) + Simt.asc_reduce_max(k)

    k, within = np.arange(32), np.arange(32) % width
    moved = [k - within + 3, k ^ 1, np.where(within < 2, k, k - 2), np.where(within + 2 < width, k + 2, k)]
    assert_array_equal(run(shuffle, np.zeros((5, 32), S32), width), [*moved, k * 0 + 496 + 31])


def histogram(counts, x, n):
    own = Simt.shared(16, S32)
    if threadIdx.x < 16:
        own[threadIdx.x] = 0
    Simt.asc_syncthreads()
    for i in range(blockIdx.x * blockDim.x + threadIdx.x, n, gridDim.x * blockDim.x):
        Simt.asc_atomic_add(own + x[i], 1)
    Simt.asc_syncthreads()
    if threadIdx.x < 16:
        Simt.asc_atomic_add(counts + threadIdx.x, own[threadIdx.x])


@pytest.mark.parametrize("options", [{}, {"check": False}, {"deterministic": True}])
def test_a_histogram_through_shared_memory(options):
    x = RNG.integers(0, 16, 50_000, S32)
    assert_array_equal(run(histogram, np.zeros(16, S32), x, x.size, blocks=70, threads=200, **options), np.bincount(x))


def test_float_atomics_give_the_same_bits_on_any_number_of_host_threads():
    def total(y, x):
        Simt.asc_atomic_add(y, x[blockIdx.x * 64 + threadIdx.x])

    x, sums = RNG.normal(size=6400).astype(F32), set()
    for threads, check in [(1, True), (4, True), (1, False), (4, False)]:
        y = np.zeros(1, F32)
        ae.launch(ae.simt_function(total), y, x, block_dim=100, block_threads=64, threads=threads, check=check)
        sums.add(y[0])
    assert sums == {np.add.accumulate(x)[-1]}


def test_each_thread_has_its_own_arrays():
    def sort(y, x):
        own = Simt.local(5, F32)
        for k in range(5):
            at = k
            while at > 0 and own[at - 1] > x[threadIdx.x * 5 + k]:
                own[at], at = own[at - 1], at - 1
            own[at] = x[threadIdx.x * 5 + k]
        for k in range(5):
            y[threadIdx.x * 5 + k] = own[k]

    x = RNG.random((70, 5), F32)
    assert_array_equal(run(sort, np.zeros_like(x), x, threads=70), np.sort(x))


def test_threads_work_beside_vector_code():
    @ae.simt_function
    def gather(y, table, at, shape):
        y[threadIdx.x] = table[at[threadIdx.x]] * shape.scale

    def kernel(y, table, at):
        first, tile = ae.GetBlockIdx() * 64, ub(0, 64)
        indices = load(ub(256, 64, S32), at[first], 64)
        ae.asc_vf_call(gather, ae.dim3(64), tile, table, indices, SimpleNamespace(scale=2))
        ae.Adds(tile, tile, 1, 64)
        store(y[first], tile, 64)

    y, table, at = np.zeros(256, F32), RNG.random(999, F32), RNG.integers(0, 999, 256, S32)
    ae.launch(kernel, y, table, at, block_dim=4)
    assert_array_equal(y, table[at] * 2 + 1)


FUNCTIONS = {
    **dict.fromkeys(["sin", "cos", "tan", "atan", "asinh", "tanh", "cbrt"], (-1e6, 1e6)),
    **dict.fromkeys(["exp", "expm1", "exp2", "sinh", "cosh", "erf", "erfc"], (-9, 9)),
    **dict.fromkeys(["log", "log2", "log10", "log1p", "sqrt", "acosh", "lgamma", "gamma"], (2.1, 30)),
    **dict.fromkeys(["asin", "acos", "atanh"], (-1, 1)),
}


def test_mathematics_is_within_a_few_ulps_of_the_hosts():
    functions = tuple(getattr(math, name) for name in FUNCTIONS)

    def each(y, x):
        at = threadIdx.x
        for function in functions:
            y[at], at = function(x[at]), at + 256

    x = np.array([RNG.uniform(*ends, 256) for ends in FUNCTIONS.values()], F32)
    expected = [[*map(function, row.tolist())] for function, row in zip(functions, x, strict=True)]
    assert_allclose(run(each, np.zeros_like(x), x, threads=256), expected, rtol=3e-7)


def test_threads_print_in_order(capsys):
    def speak(x):
        if threadIdx.x < 2:
            ae.printf("%s %d.%d has %.1f\n", "thread", blockIdx.x, threadIdx.x, x[threadIdx.x])

    run(speak, np.array([0.5, 2], F32), blocks=2)
    assert capsys.readouterr().out == "".join(f"thread {b}.0 has 0.5\nthread {b}.1 has 2.0\n" for b in range(2))


def recurs(y):
    recurs(y)


def sized(y):
    y[0] = y.size


def listed(y):
    y[0] = sum([k * k for k in range(3)])


def halved(y):
    y[threadIdx.x / 2] = 1


@pytest.mark.parametrize(
    ("function", "words"),
    [(recurs, "cannot recur"), (sized, "pass its size"), (listed, "cannot evaluate"), (halved, "divide with //")],
)
def test_what_no_thread_can_run_is_refused_at_its_line(function, words):
    with pytest.raises(ae.InputError, match=f"test_python.py:{function.__code__.co_firstlineno + 1}: .*{words}"):
        run(function, np.zeros(32, F32))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"threads": None}, "block_threads="),
        ({"threads": 2049}, "from 1 to 2048"),
        ({"threads": 1025}, "launch bound is 1024"),
        ({"blocks": ae.dim3(256, 256)}, "from 1 to 65535, not 256 x 256 x 1"),
        ({"threads": 1.5}, "whole number"),
        ({"chip": "Ascend910B1"}, "only the 950"),
    ],
)
def test_a_launch_keeps_to_the_devices_limits(options, words):
    with pytest.raises((ae.InputError, ae.KernelFault), match=words):
        run(histogram, np.zeros(16, S32), np.zeros(1, S32), 1, **options)
