"""SIMT functions in C++: what Clang makes of them runs on the same engine as Python's."""

import math
import os
import re
import struct

import ml_dtypes
import numpy as np
import pytest
from check.kit import F16, F32, S32, faults
from cpp.random_programs import EDGES, program
from cpp.sources import ASCENDC, Source, needs_clang
from numpy.testing import assert_allclose, assert_array_equal

import ascend_emu as ae
from ascend_emu.errors import NotEmulated, Thread

pytestmark = needs_clang
RNG = np.random.default_rng(0)
BF16 = ml_dtypes.bfloat16

WHOLE = Source(
    """
#include <cmath>
#include "simt_api/asc_simt.h"

__global__ void gather(float* y, const float* table, const int32_t* at, uint32_t n) {
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = table[at[i]];  // gathers
}

__global__ __launch_bounds__(2048) void total(int32_t* sum, const int32_t* x) {
    __ubuf__ int32_t parts[64];
    int32_t own = x[blockIdx.x * blockDim.x + threadIdx.x];
    for (int step = warpSize / 2; step; step /= 2) own += asc_shfl_xor(own, step);
    if (laneid() == 0) parts[threadIdx.x / warpSize] = own;
    asc_syncthreads();
    if (threadIdx.x < blockDim.x / warpSize) asc_atomic_add(sum, parts[threadIdx.x]);
}

extern __ubuf__ float tile[];
__global__ void reverse(float* y, bool waits) {
    tile[threadIdx.x] = y[threadIdx.x];  // fills
    if (waits) asc_syncthreads();
    y[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];  // takes
}

struct Shape { int32_t sizes[6]; float scale; };
struct Pair { float a, b; };
constexpr int32_t WEIGHTS[] = {2, 3, 5, 7, 11, 13};
__aicore__ Pair swapped(Pair pair) { return {pair.b, pair.a}; }
__global__ void structs(Pair* pairs, Shape shape, Shape changed) {
    changed.sizes[threadIdx.x % 6] = 0;
    int32_t own[6] = {};
    for (int k = 0; k < 6; ++k) own[5 - k] += changed.sizes[k] * WEIGHTS[k];
    Pair pair = swapped(pairs[threadIdx.x]);
    for (int32_t each : own) pair.a += each;
    const dim3 size = blockDim;
    pair.b *= shape.scale * shape.sizes[threadIdx.x % 6] * (threadIdx.x < 0 ? size.y : size.x);
    pairs[threadIdx.x] = pair;
}

__global__ void vectors(float4* y, const half2* x, int shift) {
    float4* to = (float4*)((float*)y + shift);
    float2 low = __half22float2(__hfmax2(x[threadIdx.x], x[threadIdx.x], make_half2(1, 2)));
    float4 made = make_float4(low.x, low.y, 3, 4);
    made[2 + threadIdx.x % 2] = 0;
    to[threadIdx.x] = made * 2.0f;  // stores
}

__global__ void pairs(bfloat16x2_t* y) { asc_atomic_add(y + threadIdx.x % 2, make_bfloat162(1, 2)); }

__global__ void casts(double* y, const float* x) {
    const float v = x[threadIdx.x];
    double* row = y + 16 * threadIdx.x;
    *row++ = __float2half_rz(v), *row++ = __float2half_ru(v), *row++ = half(v), *row++ = __float2bfloat16(v);
    *row++ = __float2int_rd(v), *row++ = __float2ll_rna(v), *row++ = __float2float_ru(v), *row++ = int16_t(v / 16);
    *row++ = __int2half_rz(int(v)), *row++ = __ull2float_ru(~0ull - threadIdx.x), *row++ = uint64_t(fabsf(v));
    *row++ = float(fp8_e5m2_t(v / 16)), *row++ = __hmax(half(NAN), half(v)), *row++ = __ll2bfloat16_rn(v);
    const uint16_t both = __asc_cvt_float2_to_fp8x2(float2{v, v}, __ASC_SATFINITE, __ASC_E4M3);
    *row++ = __e4m3x22float2(__builtin_bit_cast(float8_e4m3x2_t, both)).y;
    *row++ = __half2uint_rn(half(fabsf(v) / 16));
}

__global__ void mathematics(float* y, const float* x) {
    const float v = x[threadIdx.x];
    float* row = y + 14 * threadIdx.x;
    int exponent;
    sincosf(v, row, row + 1), row += 2;
    *row = modff(v, row + 1), row += 2;
    *row++ = frexpf(v, &exponent), *row++ = exponent, *row++ = std::exp(v), *row++ = powf(v, 2.5f), *row++ = rsqrtf(v);
    *row++ = erff(v / 9), *row++ = ldexpf(v, 3), *row++ = lroundf(v), *row++ = normf(2, x), *row++ = std::isnan(v);
}

__global__ void bits(uint64_t* y, const uint64_t* x) {
    const uint64_t v = x[threadIdx.x];
    uint64_t* row = y + 6 * threadIdx.x;
    *row++ = __popc(v), *row++ = __clz(uint32_t(v)), *row++ = __ffs(v), *row++ = __brev(v), *row++ = __umul64hi(v, v);
    *row++ = (unsigned __int128)v * v >> 64;
}

__global__ void speak(int n) {
    if (threadIdx.x < 2) printf("%s %u of %d: %.1f%%\\n", "thread", threadIdx.x, n, 0.5f);
    assert(threadIdx.x != n);  // asserts
}
__global__ void points(uint64_t* y) {
    __ubuf__ int32_t shared[4];
    y[0] = (uint64_t)(y + 1), y[1] = (uint64_t)(shared + 3);
    printf("%p %p %p\\n", y + 1, shared + 3, (void*)nullptr);
}
__global__ void greet() { printf("hello\\n"); }  // greets

__global__ void mistakes(int32_t* y, int which) {
    int32_t own[4], unset;  // declares
    if (threadIdx.x > 9) unset = 0;
    if (which == 0) y[threadIdx.x] = unset;  // unset
    if (which == 1) own[threadIdx.x] = 1;  // overruns
    if (which == 2) y[threadIdx.x] = own[1];  // unwritten
    if (which == 3) *(threadIdx.x ? y + threadIdx.x : nullptr) = 1;  // null
    if (which == 4) while (*(volatile int32_t*)y == 0) {}  // spins
    if (which == 5 && threadIdx.x != 3) asc_syncthreads();  // skips
    if (which == 6) AscendC::PipeBarrier<PIPE_V>();  // scalar
}

__global__ void shares(int32_t* y) {
    __ubuf__ int32_t one;
    if (threadIdx.x == 0) one = 7;
    asc_syncthreads();
    y[threadIdx.x] = one;
}

__global__ void moves(int32_t* y) {
    int32_t own[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    __builtin_memmove(own + threadIdx.x, own + 1, 24);
    for (int k = 0; k < 8; ++k) y[8 * threadIdx.x + k] = own[k];
}

__global__ void refreshes(int32_t* y) {
    if (blockIdx.x == 1) y[1] = 10, asc_threadfence(), y[0] = 1;
    while (y[0] != 1) asc_dcci_single(y);
    y[2 + blockIdx.x] = y[1];
}

__global__ void idles(int32_t* y) {
    if (threadIdx.x == 32) y[0] = 1;  // precedes
    asc_nop();
    if (threadIdx.x == 0) y[1] = y[0] + 7;  // follows
}

__global__ void spaces(int32_t* y) {
    __ubuf__ int32_t shared[4];
    int32_t own[4];
    const void* places[] = {y, shared, own, nullptr};
    const void* place = places[threadIdx.x];
    shared[threadIdx.x] = __isGlobal(place) + 2 * __isUbuf(place) + 4 * __isLocal(place);
    y[threadIdx.x] = *(int32_t*)__cvta_ubuf_to_generic(uint32_t(__cvta_generic_to_ubuf(shared + threadIdx.x)));
}

template <int N> __aicore__ int32_t stacked() {
    int32_t own[N] = {};  // stacks
    return own[threadIdx.x];
}
__global__ void fits(int32_t* y) { y[threadIdx.x] = stacked<288>(); }
__global__ void overflows(int32_t* y) { y[threadIdx.x] = stacked<289>(); }

__aicore__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__global__ void recurs(int32_t* y) { y[threadIdx.x] = fibonacci(threadIdx.x); }  // recurs
""",
    "",
)


def run(kernel, *arguments, blocks=1, threads=32):
    ae.launch(kernel, *arguments, block_dim=blocks, block_threads=threads)
    return arguments[0] if arguments else None


def test_a_whole_kernel_gathers():
    table, at = RNG.random(500, F32), RNG.integers(0, 500, 9000, S32)
    assert_array_equal(run(WHOLE.gather, np.zeros(9000, F32), table, at, 9000, blocks=71, threads=128), table[at])
    at[700] = 500
    (fault,) = faults(WHOLE.gather, np.zeros(9000, F32), table, at, 9000, block_dim=71, block_threads=128)
    assert (fault.kind, fault.line, fault.thread) == ("bounds", WHOLE.line("gathers"), Thread(5, 60))
    with pytest.raises(ae.InputError, match="gather is a SIMT kernel"):
        ae.launch(WHOLE.gather, table, table, at, 1)


def test_a_reduction_keeps_to_its_launch_bound():
    x = RNG.integers(-99, 99, (3, 2048), S32)
    assert run(WHOLE.total, np.zeros(1, S32), x, blocks=3, threads=2048) == x.sum()
    (fault,) = faults(WHOLE.greet, block_threads=2048)
    assert "launch bound is 1024" in fault.message and fault.line == WHOLE.line("greets")


def test_the_extern_array_is_shared():
    assert_array_equal(run(WHOLE.reverse, np.arange(99, dtype=F32), True, threads=99), np.arange(99)[::-1])
    found = [each for each in faults(WHOLE.reverse, np.zeros(99, F32), False, block_threads=99) if each.kind == "race"]
    assert {found[0].line, found[0].notes[0].line} == {WHOLE.line("fills"), WHOLE.line("takes")}


def test_a_scalar_in_ub_is_shared():
    assert_array_equal(run(WHOLE.shares, np.zeros(64, S32), threads=64), 7)


def test_a_move_may_overlap_its_source():
    expected = [[1, 2, 3, 4, 5, 6, 6, 7], [*range(8)], [0, 1, 1, 2, 3, 4, 5, 6]]
    assert run(WHOLE.moves, np.zeros((3, 8), S32), threads=3).tolist() == expected


def test_a_loop_that_refreshes_the_cache_polls():
    assert run(WHOLE.refreshes, np.zeros(4, S32), blocks=2, threads=1).tolist() == [1, 10, 10, 10]


def test_a_pointer_knows_its_space():
    assert run(WHOLE.spaces, np.zeros(4, S32), threads=4).tolist() == [1, 2, 4, 0]


def test_a_variable_must_fit_the_stack():
    assert not faults(WHOLE.fits, np.zeros(32, S32), block_threads=32)
    (fault,) = faults(WHOLE.overflows, np.zeros(32, S32), block_threads=32)
    assert (fault.kind, fault.severity, fault.line) == ("resource", "warning", WHOLE.line("stacks"))


def test_structs_tables_and_own_arrays():
    sizes, weights, x = np.arange(1, 7), np.array([2, 3, 5, 7, 11, 13]), RNG.integers(0, 9, (32, 2)).astype(F32)
    shape, k = struct.pack("6if", *sizes, 0.5), np.arange(32) % 6
    expected = [x[:, 1] + sizes @ weights - (sizes * weights)[k], x[:, 0] * 16 * sizes[k]]
    assert_array_equal(run(WHOLE.structs, x.copy(), shape, shape).T, expected)


def test_short_vectors():
    x, odd = RNG.integers(0, 30, (32, 2)).astype(F16), np.arange(32) % 2
    expected = np.column_stack([x * x + [1, 2], 3 * odd, 4 - 4 * odd]) * 2
    assert_array_equal(run(WHOLE.vectors, np.zeros((32, 4), F32), x, 0), expected)
    (fault,) = faults(WHOLE.vectors, np.zeros((33, 4), F32), x, 2, block_threads=32)
    assert (fault.kind, fault.line) == ("alignment", WHOLE.line("stores"))
    assert run(WHOLE.pairs, np.zeros(4, BF16)).tolist() == [16, 32, 16, 32]


def test_conversions_round_as_their_names_say():
    x = np.array([*RNG.uniform(-6e4, 6e4, 28), 2.5, -2.5, 0.3, 2049], F32)

    def to_half(x, goes_on, towards):
        return np.where(goes_on(x.astype(F16)), np.nextafter(x.astype(F16), F16(towards)), x.astype(F16))

    def truncated(x):
        return to_half(x, lambda near: abs(near) > abs(x), 0)

    expected = [
        *(truncated(x), to_half(x, lambda near: near < x, np.inf), x.astype(F16), x.astype(BF16)),
        *(np.floor(x), np.trunc(x + np.copysign(0.5, x, dtype=float)), np.ceil(x), np.trunc(x / 16)),
        *(truncated(np.trunc(x)), x * 0 + 2.0**64, np.trunc(abs(x)), (x / 16).astype(ml_dtypes.float8_e5m2)),
        *(x.astype(F16), np.trunc(x).astype(BF16), x.clip(-448, 448).astype(ml_dtypes.float8_e4m3fn)),
        np.rint((abs(x) / 16).astype(F16)),
    ]
    assert_array_equal(run(WHOLE.casts, np.zeros((32, 16)), x).T, [each.astype(float) for each in expected])


def test_the_c_librarys_functions_serve_threads():
    x = RNG.uniform(0.1, 20, 32).astype(F32)
    expected = [
        [
            *(math.sin(v), math.cos(v), *math.modf(v), *math.frexp(v), math.exp(v), v**2.5, v**-0.5),
            *(math.erf(v / 9), v * 8, round(v), math.hypot(*x[:2]), 0),
        ]
        for v in x.tolist()
    ]
    assert_allclose(run(WHOLE.mathematics, np.zeros((32, 14), F32), x), expected, rtol=3e-7)


def test_bits():
    x = [0, 1, 2**63, *RNG.integers(0, 2**64, 29, np.uint64).tolist()]
    expected = [
        [
            v.bit_count(),
            32 - (v % 2**32).bit_length(),
            (v & -v).bit_length(),
            int(f"{v:064b}"[::-1], 2),
            *[v * v >> 64] * 2,
        ]
        for v in x
    ]
    assert run(WHOLE.bits, np.zeros((32, 6), np.uint64), np.array(x, np.uint64)).tolist() == expected


def test_prints_and_assertions(capsys):
    run(WHOLE.speak, 99)
    run(WHOLE.greet, threads=2)
    assert capsys.readouterr().out == "thread 0 of 99: 0.5%\nthread 1 of 99: 0.5%\nhello\nhello\n"
    (fault,) = faults(WHOLE.speak, 7, block_threads=32)
    assert (fault.line, fault.message) == (
        WHOLE.line("asserts"),
        "thread 7 of block 0 fails the assertion `threadIdx.x != n`",
    )


def test_a_pointer_prints_as_the_number_that_it_casts_to(capsys):
    in_gm, in_ub = run(WHOLE.points, np.zeros(2, np.uint64), threads=1).tolist()
    assert capsys.readouterr().out == f"{in_gm:#x} {in_ub:#x} 0x0\n"
    assert (in_gm % 32, in_ub % 32) == (8, 12)


def test_a_nop_neither_changes_nor_orders_anything():
    assert run(WHOLE.idles, np.zeros(2, S32)).tolist() == [0, 7]
    (fault,) = faults(WHOLE.idles, np.zeros(2, S32), block_threads=64)
    assert (fault.kind, fault.line, fault.notes[0].line) == ("race", WHOLE.line("precedes"), WHOLE.line("follows"))


def test_the_c_api_knows_that_the_core_is_a_vector_core():
    text = '#include "c_api/asc_simd.h"\nKERNEL which(__gm__ int32_t* y) { if ASC_IS_AIV { *y = 1; } else { *y = 2; } }'
    ae.launch(Source(text).which, y := np.zeros(1, S32))
    assert y == 1


MISTAKES = {
    "unset": "stores junk to y, which comes of a variable that was never set",
    "overruns": "thread 4 of block 0 writes at byte 16 of a variable that has 16",
    "unwritten": "memory that was never written",
    "null": "null pointer",
    "spins": "deadlock",
    "skips": "thread 3 of block 0 does not come to this barrier",
    "scalar": "PipeBarrier, which only the scalar unit can",
}


@pytest.mark.parametrize(("which", "name"), list(enumerate(MISTAKES)))
def test_a_mistake_is_reported_at_its_line(which, name):
    (fault,) = faults(WHOLE.mistakes, np.zeros(32, S32), which, block_threads=32)
    assert fault.line == WHOLE.line(name) and MISTAKES[name] in fault.message
    assert which > 1 or fault.notes[0].line == WHOLE.line("declares")


def test_recursion_is_refused():
    with pytest.raises(NotEmulated, match=rf"^[^:]*kernel.cpp:{WHOLE.line('recurs')}: a function that calls itself"):
        run(WHOLE.recurs, np.zeros(32, S32))


MIXED = Source(
    """
struct Tiling { uint32_t columns; float scale; };
struct Places { __ubuf__ float* out; __gm__ float* in; int64_t padding; };

template <class T, int THREADS>
__simt_vf__ __aicore__ LAUNCH_BOUND(THREADS) inline void rows(
    Places places, __gm__ const Tiling* tiling, T magic, T shift) {
    T i = Simt::GetBlockIdx() * Simt::GetThreadNum() + Simt::GetThreadIdx<0>();
    T row = Simt::UintDiv(i, magic, shift), column = i - row * tiling->columns;
    places.out[threadIdx.x] = Simt::Max(Simt::Abs(places.in[row]), 1.0f) * tiling->scale + column;  // computes
}

KERNEL mixed(GM_ADDR y, GM_ADDR x, GM_ADDR tiling, int threads) {
    LocalTensor<float> tile(TPosition::VECCALC, 0, 64);
    GlobalTensor<float> ys;
    ys.SetGlobalBuffer((__gm__ float*)y + 64 * GetBlockIdx());
    uint64_t magic, shift;
    GetUintDivMagicAndShift<uint64_t>(magic, shift, ((Tiling*)tiling)->columns);
    Places places{(__ubuf__ float*)tile.GetPhyAddr(), (__gm__ float*)x};
    if (threads < 0) rows<uint64_t, 96>(places, (Tiling*)tiling, magic, shift);  // calls
    Simt::VF_CALL<rows<uint64_t, 96>>(Simt::Dim3(threads), places, (Tiling*)tiling, magic, shift);  // starts
    Adds(tile, tile, 1.0f, 64);
    PipeBarrier<PIPE_ALL>();
    DataCopy(ys, tile, 64);
}

inline void unmarked(__gm__ float* y) { y[0] = 1; }
KERNEL forgets(__gm__ float* y) { asc_vf_call<unmarked>(dim3(32), y); }  // forgets
""",
    ASCENDC,
)


def test_threads_work_beside_vector_code():
    y, x, i = np.zeros(192, F32), RNG.integers(-9, 9, 30).astype(F32), np.arange(192)
    ae.launch(MIXED.mixed, y, x, struct.pack("If", 7, 0.5), 64, block_dim=3)
    assert_array_equal(y, np.maximum(abs(x[i // 7]), 1) * 0.5 + i % 7 + 1)


@pytest.mark.parametrize(
    ("threads", "line", "words"),
    [
        (70, "computes", "thread 64 of block 0 writes bytes 256"),
        (97, "starts", "bound is 96"),
        (0, "starts", "from 1 to"),
        (-1, "calls", "like any other"),
    ],
)
def test_a_wrong_call_is_reported(threads, line, words):
    (fault,) = faults(MIXED.mixed, np.zeros(64, F32), np.zeros(30, F32), struct.pack("If", 7, 0.5), threads)
    assert fault.line == MIXED.line(line) and words in fault.message
    assert line != "computes" or fault.stack[0].line == MIXED.line("starts")


def test_a_function_that_is_not_marked_is_refused():
    (fault,) = faults(MIXED.forgets, np.zeros(1, F32))
    assert (fault.line, fault.cure) == (MIXED.line("forgets"), "mark it __simt_vf__")


def inlinable(text):
    """Without recursion, calls through pointers, or a global variable."""
    for old, new in [
        (r"deep\(n - 1, a\)", "a[1]"),
        (r"\+\+calls", "1"),
        ("virtual | override", ""),
        ("twice : flipped", "std::negate<uint64_t>() : std::negate<uint64_t>()"),
        ("^", "#include <functional>\n"),
    ]:
        text = re.sub(old, new, text)
    return text


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_BATCHES", 1))))
def test_random_programs_give_in_threads_what_they_give_on_the_scalar_unit(seed):
    """Those of the scalar unit are held to a native build. Neighbouring lanes take different ways."""
    calls = " ".join(f"*out++ = f{each}(in[0], in[1], in[2]);" for each in range(4 * seed, 4 * seed + 4))
    source = Source(
        inlinable(program(range(4 * seed, 4 * seed + 4)))
        + "KERNEL in_threads(const uint64_t* in, uint64_t* out) {\n"
        + f"in += 3 * threadIdx.x, out += 4 * threadIdx.x; {calls} }}"
    )
    rng = np.random.default_rng(seed)
    words = np.where(
        rng.random(120) < 0.5, rng.choice(np.array(EDGES, np.uint64), 120), rng.integers(0, 2**64, 120, np.uint64)
    )
    expected, got = np.zeros((2, 40, 4), np.uint64)
    ae.launch(source.run, words, expected, 40)
    run(source.in_threads, words, got, threads=40)
    assert_array_equal(got, expected)
