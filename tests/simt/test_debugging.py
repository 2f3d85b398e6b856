"""The debugger follows one thread, and `why` leads through threads to their loads."""

import numpy as np
import pytest
from check.kit import F32, S32, line, load, store, ub
from cpp.sources import Source, needs_clang

import ascend_emu as ae
from ascend_emu import Simt, blockDim, blockIdx, gridDim, threadIdx
from ascend_emu.errors import Thread

RNG = np.random.default_rng(0)
X, AT = RNG.random(500, F32), RNG.integers(0, 500, 6400, S32)


def twice(value):
    doubled = value * 2  # <- doubles
    return doubled


@ae.simt_function
def gather(y, x, at):
    i = blockIdx.x * blockDim.x + threadIdx.x  # <- first
    total = F32(0)
    for k in range(threadIdx.x % 4):
        total += x[k]  # <- adds
    y[i] = twice(x[at[i]]) + total  # <- stores


def gathering(at=AT):
    return ae.debug(gather, np.zeros(6400, F32), X, at, block_dim=100, block_threads=64)


def test_a_thread_is_stepped_forwards_and_back():
    debugger = gathering()
    assert (debugger.stop.line, debugger.stop.thread) == (line(gather, "first"), Thread(0, 0))
    assert "thread 7 of block 90, gather at" in debugger.execute("thread 7 block 90")
    debugger.next()
    assert debugger["i"] == (i := 90 * 64 + 7) and debugger["threadIdx.x, blockIdx.x"] == (7, 90)
    debugger.break_at(line(gather, "adds"), "k == 2")
    assert debugger.cont().instruction == "load" and debugger["total"] == X[0] + X[1]
    assert f"load from at[{i}], which holds {AT[i]}" in debugger.until(line(gather, "stores")).report
    assert debugger.step_in().function == "twice" and debugger["value"] == X[AT[i]]
    assert debugger.finish().instruction == "store" and debugger[f"y[{i}]"] == 0
    assert debugger.reverse_continue().line == line(gather, "adds") and debugger["k"] == 2
    assert debugger.thread(2).line == line(gather, "adds") and debugger["i, k"] == (i - 5, 0)
    with pytest.raises(ae.InputError, match="no call has a thread 64 of block 90"):
        debugger.thread(64)


def test_a_fault_turns_to_its_thread():
    at = AT.copy()
    at[3000] = 777
    debugger = gathering(at)
    stop = debugger.cont()
    assert (stop.thread, stop.line, stop.faults[0].kind) == (Thread(46, 56), line(gather, "stores"), "bounds")
    assert "x[777], which is out of bounds" in stop.report and debugger["i"] == 3000
    debugger.cont()
    assert debugger.ended


def test_why_names_the_thread_and_its_loads():
    debugger = gathering()
    debugger.cont()
    first, *rest = debugger.why("y[1234]")
    assert (first.thread, first.line) == (Thread(19, 18), line(gather, "stores"))
    assert {each.element for each in rest if each.is_input} == {"x[0]", "x[1]", "at[1234]", f"x[{AT[1234]}]"}
    assert debugger.goto(first).instruction == "store" and debugger["i"] == 1234


@ae.simt_function
def reverse(to, source, waits):
    tile = Simt.shared(64, F32)
    tile[threadIdx.x] = source[threadIdx.x]  # <- fills
    if waits:
        Simt.asc_syncthreads()
    value = tile[63 - threadIdx.x]  # <- takes
    if waits:
        Simt.asc_syncthreads()
        tile[threadIdx.x] = -1
    to[threadIdx.x] = Simt.asc_shfl_xor(value, 1)  # <- stores


def mixed(y, x, waits):
    a, b = load(ub(0, 64), x, 64), ub(256, 64)
    ae.asc_vf_call(reverse, ae.dim3(64), b, a, waits)  # <- starts
    ae.Adds(b, b, 1, 64)  # <- adds
    store(y, b, 64)


def test_threads_are_stepped_into_and_over():
    debugger = ae.debug(mixed, np.zeros(64, F32), X, True)
    assert "by 64 threads" in debugger.until(f"test_debugging.py:{line(mixed, 'starts')}").report
    assert debugger.next().line == line(mixed, "adds")
    debugger.reverse_next()
    assert debugger.step_in().function == "reverse"
    debugger.break_at("asc_syncthreads", temporary=True)
    debugger.cont()
    assert debugger["tile[0]"] == X[0] and "mixed" in debugger.execute("bt")
    assert debugger.step().line == line(reverse, "takes") and debugger["tile[63]"] == X[63]
    assert debugger.finish().line == line(mixed, "adds") and debugger["b[1]"] == X[63]


def test_why_leads_through_other_threads_and_lanes():
    debugger = ae.debug(mixed, np.zeros(64, F32), X, True)
    debugger.cont()
    chain = [(each.element, each.thread) for each in debugger.why("y[5]")]
    assert chain[2:] == [("to[5]", Thread(0, 5)), ("tile[59]", Thread(0, 59)), ("dst[59]", None), ("x[59]", None)]


def test_a_race_leads_to_both_threads():
    debugger = ae.debug(mixed, np.zeros(64, F32), X, False)
    while not (stop := debugger.cont()).faults or stop.faults[0].kind != "race":
        assert not debugger.ended
    other = debugger.other_access()
    assert {(each.line, each.thread.x) for each in (stop, other)} == {
        (line(reverse, "fills"), 32),
        (line(reverse, "takes"), 31),
    }
    assert debugger.other_access().thread == stop.thread


def test_blocks_that_wait_for_each_other_are_debugged():
    @ae.simt_function
    def relay(y):
        while blockIdx.x < gridDim.x - 1 and Simt.asc_ldcg(y + blockIdx.x + 1) == 0:
            pass
        y[4 + blockIdx.x] = y[5 + blockIdx.x] + 1  # <- stores
        Simt.asc_threadfence()
        Simt.asc_atomic_exch(y + blockIdx.x, 1)

    debugger = ae.debug(relay, np.zeros(8, S32), block_dim=3, block_threads=1)
    assert "y[5], which holds 2" in debugger.until(line(relay, "stores")).report
    debugger.cont()
    assert debugger["y"].tolist() == [1, 1, 1, 0, 3, 2, 1, 0]
    assert [each.thread for each in debugger.why("y[4]")] == [Thread(0, 0), Thread(1, 0), Thread(2, 0), None]


CPP = Source("""
#include "simt_api/asc_simt.h"
constexpr int TILE = 32;
struct Shape { int32_t rows, columns; float scale, offset; int64_t spare; };
KERNEL scaled(float* y, const float* x, Shape shape) {
    __ubuf__ float tile[TILE];
    const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    float own[3], late;
    for (int k = 0; k < 2; ++k) own[k] = x[i + k];
    float2 pair = make_float2(own[0], own[1]);
    tile[threadIdx.x] = pair.y * shape.scale;  // fills
    asc_syncthreads();
    late = tile[TILE - 1 - threadIdx.x];
    y[i] = late;  // stores
}
""")


@needs_clang
def test_a_cpp_thread_shows_its_variables():
    shape = np.array([(1, 2, 3, 0, 0)], "i4, i4, f4, f4, i8")[0]
    debugger = ae.debug(CPP.scaled, np.zeros(64, F32), X, shape, block_dim=2, block_threads=32)
    debugger.thread(3, block=1)
    debugger.until(CPP.line("fills"))
    assert debugger["i, shape.columns, TILE, pair[1], own[0]"] == (35, 2, 32, X[36], X[35])
    assert "never set" in debugger.execute("p late") and "never set" in debugger.execute("p own")
    debugger.until(CPP.line("stores"))
    assert debugger["tile[3], late"] == (X[36] * 3, X[61] * 3)
    debugger.cont()
    assert [each.element for each in debugger.why("y[35]")] == ["y[35]", "tile[28]", "x[61]"]
