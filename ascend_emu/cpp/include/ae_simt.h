// The calls of threads: atomics, warps, barriers and bits. As in ae_builtins.h, an empty pack makes one lose to the
// C library's function of the same name, or the user's.
#pragma once

#include <type_traits>

#include "ae_threads.h"

#define AE_WEAK template <class... None> AE_WRAP
#define AE_WEAK_FOR(T) template <class T, class... None> AE_WRAP

namespace __ae {

template <class T> using Plain = __remove_cv(T);  // which takes no part in deduction

template <class T> struct Element {
    using type = T;
};
template <class T, int N> struct Element<Short<T, N>> {
    using type = T;
};
template <class T> using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
template <class T> inline constexpr bool is_pair = __is_same(T, half2) || __is_same(T, bfloat16x2_t);

template <class T, class... V> AE_WRAP T atomic(const char* what, const volatile T* address, V... values) {
    if constexpr (is_pair<T>) {
        const char* types = letters<uint32_t, void*, typename Element<T>::type>;
        return __builtin_bit_cast(
            T, marker::thread<uint32_t>(what, types, address, __builtin_bit_cast(uint32_t, values)...));
    } else {
        static_assert(__is_arithmetic(T) && (sizeof(T) >= 4 || __is_floating_point(T)),
                      "atomics do not take this type");
        return thread<T>(what, address, values...);
    }
}

template <class T> AE_WRAP T shuffle(const char* what, T value, int32_t lane, int32_t width) {
    if constexpr (is_pair<T>) {
        return __builtin_bit_cast(T, shuffle(what, __builtin_bit_cast(uint32_t, value), lane, width));
    } else {
        static_assert(__is_scalar(T), "shuffles do not take this type");
        return thread<T>(what, value, lane, width);
    }
}

template <class T> AE_WRAP T high_product(T a, T b) {
    if constexpr (sizeof(T) == 8) return thread<T>("mulhi", a, b);
    return T(std::conditional_t<T(-1) < 0, int64_t, uint64_t>(a) * b >> 32);
}

namespace builtin {

// Each has the manual's name, and the one that the compiler knows.
#define AE_ATOMIC(name, other, what)                                     \
    AE_WEAK_FOR(T) Plain<T> name(T* address, Plain<T> value, None...) {  \
        return ::__ae::atomic<Plain<T>>("atomic " what, address, value); \
    }                                                                    \
    AE_WEAK_FOR(T) Plain<T> other(T* address, Plain<T> value, None...) { return name(address, value); }
AE_ATOMIC(asc_atomic_add, atomicAdd, "add")
AE_ATOMIC(asc_atomic_sub, atomicSub, "sub")
AE_ATOMIC(asc_atomic_exch, atomicExch, "exch")
AE_ATOMIC(asc_atomic_max, atomicMax, "max")
AE_ATOMIC(asc_atomic_min, atomicMin, "min")
AE_ATOMIC(asc_atomic_inc, atomicInc, "inc")
AE_ATOMIC(asc_atomic_dec, atomicDec, "dec")
AE_ATOMIC(asc_atomic_and, atomicAnd, "and")
AE_ATOMIC(asc_atomic_or, atomicOr, "or")
AE_ATOMIC(asc_atomic_xor, atomicXor, "xor")
#undef AE_ATOMIC
AE_WEAK_FOR(T) Plain<T> asc_atomic_cas(T* address, Plain<T> expected, Plain<T> value, None...) {
    return ::__ae::atomic<Plain<T>>("atomic cas", address, expected, value);
}
AE_WEAK_FOR(T) Plain<T> atomicCAS(T* address, Plain<T> expected, Plain<T> value, None...) {
    return asc_atomic_cas(address, expected, value);
}

#define AE_SHUFFLE(name, what)                                                                 \
    template <class T> AE_WRAP T asc_##name(T value, int32_t lane, int32_t width = warpSize) { \
        return ::__ae::shuffle("shuffle " what, value, lane, width);                           \
    }                                                                                          \
    template <class T> AE_WRAP T __##name(T value, int32_t lane, int32_t width = warpSize) {   \
        return asc_##name(value, lane, width);                                                 \
    }
AE_SHUFFLE(shfl, "index")
AE_SHUFFLE(shfl_up, "up")
AE_SHUFFLE(shfl_down, "down")
AE_SHUFFLE(shfl_xor, "xor")
#undef AE_SHUFFLE

template <class T> AE_WRAP T asc_reduce_add(T value) { return ::__ae::thread<T>("reduce add", value); }
template <class T> AE_WRAP T asc_reduce_max(T value) { return ::__ae::thread<T>("reduce max", value); }
template <class T> AE_WRAP T asc_reduce_min(T value) { return ::__ae::thread<T>("reduce min", value); }
AE_WEAK uint32_t asc_ballot(int32_t holds, None...) { return ::__ae::thread<uint32_t>("ballot", holds != 0); }
AE_WEAK uint32_t asc_activemask(None...) { return asc_ballot(1); }
AE_WEAK int32_t asc_any(int32_t holds, None...) { return asc_ballot(holds) != 0; }
AE_WEAK int32_t asc_all(int32_t holds, None...) { return asc_ballot(!holds) == 0; }

AE_WEAK int32_t laneid(None...) { return ::__ae::thread<int32_t>("builtin laneid"); }
AE_WEAK int32_t lanemask_eq(None...) { return 1u << laneid(); }
AE_WEAK int32_t lanemask_lt(None...) { return (1u << laneid()) - 1; }
AE_WEAK int32_t lanemask_le(None...) { return (2u << laneid()) - 1; }
AE_WEAK int32_t lanemask_ge(None...) { return ~lanemask_lt(); }
AE_WEAK int32_t lanemask_gt(None...) { return ~lanemask_le(); }

AE_WEAK void asc_syncthreads(None...) { ::__ae::thread("barrier"); }
AE_WEAK void asc_threadfence(None...) { ::__ae::thread("fence grid"); }
AE_WEAK void asc_threadfence_block(None...) { ::__ae::thread("fence block"); }
AE_WEAK void __syncthreads(None...) { asc_syncthreads(); }
AE_WEAK void __sync_workitems(None...) { asc_syncthreads(); }
AE_WEAK void __threadfence(None...) { asc_threadfence(); }
AE_WEAK void __threadfence_block(None...) { asc_threadfence_block(); }
AE_WEAK void __trap(None...) { __builtin_trap(); }
AE_WEAK uint64_t __cce_simt_get_CLOCK64(None...) { return ::__ae::thread<uint64_t>("builtin clock"); }

// No load is ever stale here. One that goes past the cache is a poll, as is one in a loop that refreshes the cache.
AE_WEAK_FOR(T) Plain<T> asc_ldcg(T* address, None...) { return *static_cast<const volatile T*>(address); }
AE_WEAK_FOR(T) Plain<T> asc_ldca(T* address, None...) { return *address; }
AE_WEAK_FOR(T) void asc_stcg(T* address, Plain<T> value, None...) { *address = value; }
AE_WEAK_FOR(T) void asc_stwt(T* address, Plain<T> value, None...) { *address = value; }
AE_WEAK void __builtin_cce_dcci(const volatile void*, None...) { ::__ae::thread("refresh"); }
AE_WEAK void asc_dcci_single(const volatile void* address, None...) { __builtin_cce_dcci(address); }
AE_WEAK void asc_dcci_entire(const volatile void* address, None...) { __builtin_cce_dcci(address); }
AE_WEAK void asc_nop(None...) {}

// A cast would take address 0 for null, and not for the start of UB.
#define AE_SPACE(test, name, what)                                                                           \
    AE_WEAK unsigned test(const void* address, None...) { return thread<unsigned>("space " what, address); } \
    AE_WEAK size_t __cvta_generic_to_##name(const void* address, None...) { return size_t(address); }        \
    AE_WEAK void* __cvta_##name##_to_generic(size_t bits, None...) { return (char*)(bits + !bits) - !bits; }
AE_SPACE(__isGlobal, global, "gm")
AE_SPACE(__isUbuf, ubuf, "ub")
AE_SPACE(__isLocal, local, "own")
#undef AE_SPACE

AE_WEAK int __mulhi(int a, int b, None...) { return high_product(a, b); }
AE_WEAK unsigned __umulhi(unsigned a, unsigned b, None...) { return high_product(a, b); }
AE_WEAK long long __mul64hi(long long a, long long b, None...) { return high_product(a, b); }
AE_WEAK unsigned long long __umul64hi(unsigned long long a, unsigned long long b, None...) {
    return high_product(a, b);
}
AE_WEAK_FOR(T) auto __mul_i32toi64(T a, Plain<T> b, None...) {
    return std::conditional_t<T(-1) < 0, long long, unsigned long long>(a) * b;
}
AE_WEAK int __mul24(int a, int b, None...) {
    return unsigned(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8);
}
AE_WEAK unsigned __umul24(unsigned a, unsigned b, None...) { return (a & 0xffffff) * (b & 0xffffff); }
AE_WEAK unsigned __sad(int a, int b, unsigned sum, None...) {
    return sum + (a < b ? unsigned(b) - a : unsigned(a) - b);
}
AE_WEAK unsigned __usad(unsigned a, unsigned b, unsigned sum, None...) { return sum + (a < b ? b - a : a - b); }
AE_WEAK int __rhadd(int a, int b, None...) { return (int64_t(a) + b + 1) >> 1; }
AE_WEAK unsigned __uhadd(unsigned a, unsigned b, None...) { return (uint64_t(a) + b) >> 1; }
AE_WEAK unsigned __urhadd(unsigned a, unsigned b, None...) { return (uint64_t(a) + b + 1) >> 1; }
AE_WEAK_FOR(T) int __popc(T x, None...) { return __builtin_popcountg(Word<T>(x)); }
AE_WEAK_FOR(T) int __clz(T x, None...) { return __builtin_clzg(Word<T>(x), int(8 * sizeof(Word<T>))); }
AE_WEAK_FOR(T) int __ffs(T x, None...) { return __builtin_ffsll(Word<T>(x)); }
AE_WEAK_FOR(T) auto __brev(T x, None...) { return __builtin_elementwise_bitreverse(Word<T>(x)); }
AE_WEAK unsigned __byte_perm(unsigned low, unsigned high, unsigned choice, None...) {
    unsigned made = 0;
    for (int k = 0; k < 4; ++k) made |= ((uint64_t(high) << 32 | low) >> 8 * (choice >> 4 * k & 7) & 0xff) << 8 * k;
    return made;
}

#define AE_EXTREMES(T, prefix)                                         \
    AE_WEAK T prefix##max(T a, T b, None...) { return a < b ? b : a; } \
    AE_WEAK T prefix##min(T a, T b, None...) { return b < a ? b : a; }
AE_EXTREMES(unsigned, u)
AE_EXTREMES(long long, ll)
AE_EXTREMES(unsigned long long, ull)
#undef AE_EXTREMES
AE_WEAK long labs(long x, None...) { return __builtin_labs(x); }
AE_WEAK long long llabs(long long x, None...) { return __builtin_llabs(x); }

}  // namespace builtin
}  // namespace __ae

#include "ae_simt_floats.h"
