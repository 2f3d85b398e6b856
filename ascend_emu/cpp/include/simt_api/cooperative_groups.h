// Groups of threads: a block, some lanes of a warp, or a tile of several warps.
#pragma once

#include "kernel_operator.h"

namespace __ae {

// Tiles of several warps meet here. Their counters form a heap, with the largest tile at its root.
struct TileMemory {
    static constexpr unsigned WARPS = 64;
    uint32_t arrivals[WARPS];
    uint64_t values[WARPS];
};

}  // namespace __ae

namespace cooperative_groups {

enum class group_type : unsigned { thread_block_type, tiled_group_type, coalesced_group_type };

template <unsigned mostThreads = 1024> struct block_tile_memory : __ae::TileMemory {};

struct thread_group {
    group_type type;
    unsigned lanes;  // none for a block

    AE_WRAP group_type get_type() const { return type; }
    AE_WRAP unsigned long long size() const { return lanes ? __popc(lanes) : blockDim.x * blockDim.y * blockDim.z; }
    AE_WRAP unsigned long long num_threads() const { return size(); }
    AE_WRAP unsigned long long thread_rank() const {
        if (lanes) return __popc(lanes & lanemask_lt());
        return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    }
    AE_WRAP void sync() const { lanes ? __ae::thread("fence warp") : asc_syncthreads(); }
};

struct thread_block : thread_group {
    __ae::TileMemory* memory;

    AE_WRAP static unsigned size() { return thread_group{}.size(); }
    AE_WRAP static unsigned num_threads() { return size(); }
    AE_WRAP static unsigned thread_rank() { return thread_group{}.thread_rank(); }
    AE_WRAP static void sync() { asc_syncthreads(); }
    AE_WRAP static dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    AE_WRAP static dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
    AE_WRAP static dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
    AE_WRAP static dim3 group_dim() { return dim_threads(); }
};

AE_WEAK thread_block this_thread_block(None...) { return {}; }

template <unsigned mostThreads> AE_WRAP thread_block this_thread_block(block_tile_memory<mostThreads>& memory) {
    for (unsigned k = thread_block::thread_rank(); k < memory.WARPS; k += thread_block::size()) memory.arrivals[k] = 0;
    asc_syncthreads();
    return {{}, &memory};
}

struct coalesced_group : thread_group {
    unsigned rank, count;  // among the parts of its parent

    AE_WRAP unsigned long long meta_group_rank() const { return rank; }
    AE_WRAP unsigned long long meta_group_size() const { return count; }
    AE_WRAP void sync() const { __ae::thread("fence warp"); }
    AE_WRAP int any(int holds) const { return (asc_ballot(holds) & lanes) != 0; }
    AE_WRAP int all(int holds) const { return (asc_ballot(holds) & lanes) == lanes; }
    AE_WRAP unsigned ballot(int holds) const {
        unsigned votes = asc_ballot(holds), made = 0, bit = 1;
        for (unsigned rest = lanes; rest; rest &= rest - 1, bit *= 2) made |= votes & rest & -rest ? bit : 0;
        return made;
    }
    template <class T> AE_WRAP T shfl(T value, int source) const {
        return asc_shfl(value, __ffs(from(unsigned(source) % size())) - 1);
    }
    template <class T> AE_WRAP T shfl_up(T value, unsigned by) const {
        return shfl(value, thread_rank() - (by <= thread_rank() ? by : 0));
    }
    template <class T> AE_WRAP T shfl_down(T value, unsigned by) const {
        return shfl(value, thread_rank() + (thread_rank() + by < size() ? by : 0));
    }

    // Its lanes from a rank on.
    AE_WRAP unsigned from(unsigned first) const {
        unsigned rest = lanes;
        for (; first; --first) rest &= rest - 1;
        return rest;
    }
};

AE_WEAK coalesced_group coalesced_threads(None...) {
    return {{group_type::coalesced_group_type, asc_activemask()}, 0, 1};
}

template <unsigned threads, class Parent = void> struct thread_block_tile : thread_block_tile<threads> {};

template <unsigned threads> struct thread_block_tile<threads, void> : coalesced_group {
    static_assert(threads && threads <= 2048 && !(threads & threads - 1), "a tile's size is a power of two up to 2048");
    static constexpr unsigned WARPS = threads / warpSize;
    __ae::TileMemory* memory;

    AE_WRAP static constexpr unsigned long long size() { return threads; }
    AE_WRAP static constexpr unsigned long long num_threads() { return threads; }
    AE_WRAP static unsigned long long thread_rank() { return thread_block::thread_rank() % threads; }
    AE_WRAP void sync() const {
        if constexpr (WARPS > 1) {
            asc_threadfence_block();
            uint32_t* arrivals = memory->arrivals + (memory->WARPS + warp()) / WARPS;
            if (laneid() == 0) {
                const uint32_t round = asc_atomic_add(arrivals, 1) / WARPS;
                while (asc_ldcg(arrivals) / WARPS == round) {
                }
            }
        }
        coalesced_group::sync();
    }
    AE_WRAP int any(int holds) const {
        if constexpr (WARPS <= 1) return coalesced_group::any(holds);
        return asc_any(exchanged(asc_any(holds), laneid() == 0, laneid() & WARPS - 1));
    }
    AE_WRAP int all(int holds) const { return !any(!holds); }
    template <class T> AE_WRAP T shfl(T value, int source) const {
        if constexpr (WARPS <= 1) return asc_shfl(value, source, threads);
        return exchanged(value, thread_rank() == source % size(), source % size() / warpSize);
    }
    template <class T> AE_WRAP T shfl_up(T value, unsigned by) const { return asc_shfl_up(value, by, width()); }
    template <class T> AE_WRAP T shfl_down(T value, unsigned by) const { return asc_shfl_down(value, by, width()); }
    template <class T> AE_WRAP T shfl_xor(T value, unsigned by) const { return asc_shfl_xor(value, by, width()); }
    AE_WRAP unsigned ballot(int holds) const { return (asc_ballot(holds) & lanes) >> (laneid() & -width()); }

    AE_WRAP static constexpr int width() {
        static_assert(WARPS <= 1, "this takes a tile of at most 32 threads");
        return threads;
    }

private:
    AE_WRAP static unsigned warp() { return thread_block::thread_rank() / warpSize; }

    // What one of the tile's warps has given.
    template <class T> AE_WRAP T exchanged(T value, bool gives, unsigned source) const {
        if (gives) *reinterpret_cast<T*>(memory->values + warp()) = value;
        sync();
        value = *reinterpret_cast<T*>(memory->values + (warp() & -WARPS) + source);
        sync();
        return value;
    }
};

AE_WEAK coalesced_group tiled_partition(const coalesced_group& parent, unsigned threads, None...) {
    const unsigned rank = parent.thread_rank() / threads, count = (parent.size() + threads - 1) / threads;
    return {{parent.type, parent.from(rank * threads) ^ parent.from(rank * threads + threads)}, rank, count};
}

AE_WEAK thread_group tiled_partition(const thread_group& parent, unsigned threads, None...) {
    const thread_group whole = parent.lanes ? parent : thread_group{group_type::tiled_group_type, ~0u};
    return tiled_partition(coalesced_group{whole, 0, 1}, threads);
}

template <unsigned threads, class Parent> AE_WRAP thread_block_tile<threads, Parent> tiled_partition(const Parent& g) {
    const unsigned lanes = threads < warpSize ? (1u << threads % warpSize) - 1 << (laneid() & -threads) : ~0u;
    const unsigned rank = g.thread_rank() / threads, count = g.size() / threads;
    return {{{{group_type::tiled_group_type, lanes}, rank, count}, g.memory}};
}

AE_WEAK coalesced_group binary_partition(const coalesced_group& parent, bool side, None...) {
    const unsigned votes = asc_ballot(side), lanes = parent.lanes & (side ? votes : ~votes);
    const bool splits = lanes != parent.lanes;
    return {{group_type::coalesced_group_type, lanes}, side && splits, 1u + splits};
}

}  // namespace cooperative_groups
