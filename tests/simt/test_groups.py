"""Cooperative groups act within their own threads."""

import numpy as np
import pytest
from check.kit import S32, faults
from cpp.sources import Source, needs_clang
from numpy.testing import assert_array_equal

pytestmark = needs_clang

GROUPS = Source(
    """
#include "simt_api/cooperative_groups.h"
using namespace cooperative_groups;

template <class Group> __aicore__ void describe(const Group& group, int32_t* row, int32_t x) {
    *row++ = group.size(), *row++ = group.thread_rank(), *row++ = group.shfl(x, 5);
    *row++ = group.any(x % 37 == 0), *row++ = group.all(x % 37), *row++ = group.meta_group_rank();
}

template <class Group> __aicore__ void within_warp(const Group& group, int32_t* row, int32_t x) {
    describe(group, row, x), row += 6;
    *row++ = group.shfl_up(x, 2), *row++ = group.shfl_down(x, 1), *row++ = group.ballot(x % 2);
}

__global__ void grouped(int32_t* y, const int32_t* xs, int which) {
    __ubuf__ block_tile_memory<256> memory;
    const thread_block block = this_thread_block(memory);
    int32_t *row = y + 9 * block.thread_rank(), x = xs[block.thread_rank()];
    thread_block_tile<64> wide = tiled_partition<64>(block);
    if (which == 0) describe(wide, row, x);
    if (which == 1) within_warp(tiled_partition<4>(wide), row, x);
    if (which == 2 && x % 3) within_warp(coalesced_threads(), row, x);
    if (which == 3 && x % 3) within_warp(tiled_partition(coalesced_threads(), 4), row, x);
    if (which == 4) within_warp(binary_partition(tiled_partition<32>(block), x % 3), row, x);
}

template <int N> __aicore__ void reverse(int32_t* y, bool waits) {
    __ubuf__ block_tile_memory<256> memory;
    const auto tile = tiled_partition<N>(this_thread_block(memory));
    const int32_t value = y[threadIdx.x ^ N - 1];
    if (waits) tile.sync();
    y[threadIdx.x] = value;
}
__global__ void reverse8(int32_t* y, bool waits) { reverse<8>(y, waits); }
__global__ void reverse128(int32_t* y, bool waits) { reverse<128>(y, waits); }
""",
    "",
)
X = np.random.default_rng(0).integers(1, 1000, 256, S32)


def cut(threads, size):
    return [(rank, threads[at : at + size]) for rank, at in enumerate(range(0, len(threads), size))]


def groups(which):
    """The threads of each, with its rank among its parent's parts."""
    warps = [warp for _, warp in cut(np.arange(256), 32)]
    active, idle = ([warp[(X[warp] % 3 > 0) == side] for warp in warps] for side in (True, False))
    return [
        cut(np.arange(256), 64),
        [part for _, wide in cut(np.arange(256), 64) for part in cut(wide, 4)],
        [(0, each) for each in active],
        [part for each in active for part in cut(each, 4)],
        [(1, each) for each in active] + [(0, each) for each in idle],
    ][which]


@pytest.mark.parametrize("which", range(5))
def test_ranks_votes_and_shuffles(which):
    y, expected = np.zeros((2, 256, 9), S32)
    assert not faults(GROUPS.grouped, y, X, which, block_threads=(64, 2, 2))
    for rank, threads in groups(which):
        x, size = X[threads], len(threads)
        for k, thread in enumerate(threads):
            expected[thread, :6] = size, k, x[5 % size], not all(x % 37), all(x % 37), rank
            if which:
                expected[thread, 6:] = x[k - 2 * (k >= 2)], x[min(k + 1, size - 1)], (x % 2) @ (1 << np.arange(size))
    assert_array_equal(y, expected)


@pytest.mark.parametrize("size", [8, 128])
def test_sync_orders_a_tile(size):
    kernel, y = getattr(GROUPS, f"reverse{size}"), X.copy()
    assert not faults(kernel, y, True, block_threads=256)
    assert_array_equal(y, X.reshape(-1, size)[:, ::-1].ravel())
    assert {each.kind for each in faults(kernel, y, False, block_threads=256)} == {"race"}
