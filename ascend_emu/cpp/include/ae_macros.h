// The macros of kernels, with those that the vendor's build supplies. A test's own definitions of those come first.
#pragma once

#include <assert.h>

#include "ae_data_types.h"

#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)
#define ASCEND_IS_NOT_AIV constexpr(g_coreType != AscendC::AIV)
#define ASCEND_IS_NOT_AIC constexpr(g_coreType != AscendC::AIC)
#define ASCENDC_HOST
#define ASCENDC_AICORE
#define ASCENDC_HOST_AICORE
#define PRELOAD(length) AscendC::ICachePreLoad(length)
#define UB_ADDR __ubuf__ uint8_t*
#ifndef K_MAX_SHAPE_DIM
#define K_MAX_SHAPE_DIM 8
#endif
#ifndef likely
#define likely(x) (!!(x))
#define unlikely(x) (!!(x))
#endif

enum KernelMetaType : uint8_t {
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_MIX_AIV_1_0,
    KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2,
    KERNEL_TYPE_AICORE,
    KERNEL_TYPE_VECTORCORE,
    KERNEL_TYPE_MIX_AICORE,
    KERNEL_TYPE_MIX_VECTOR_CORE,
    KERNEL_TYPE_MAX
};

// A task with cube cores is refused: its `if ASCEND_IS_AIC` part would be skipped, and its cores miscounted.
// These are declarations, since they may stand outside a function.
#define AE_JOIN(a, b) a##b
#define AE_TASK(number, applies, type)                        \
    [[maybe_unused]] const bool AE_JOIN(__ae_task_, number) = \
        ::__ae::has_cube(type) && (applies) && (::__ae::refuse(#type), true)
#define KERNEL_TASK_TYPE_DEFAULT(type) AE_TASK(__COUNTER__, true, type);
#define KERNEL_TASK_TYPE(key, type) AE_TASK(__COUNTER__, TILING_KEY_IS(key), type);
#define ENABLE_FEATURE_FOR_COMPILE(feature, value)
#define ENABLE_DETERMINISTIC()
#define ENABLE_PRINTF()
#define ENABLE_ASSERT()

// With -DTILING_KEY_VAR=n Clang keeps only that key's branch. Otherwise the key is read at run time.
#ifndef TILING_KEY_VAR
namespace __ae {
AE_VARIABLE(uint64_t, tiling_key, "cpp.tiling_key()");
}
inline constexpr const auto& __ae_tiling_key = __ae::tiling_key;
#define TILING_KEY_VAR __ae_tiling_key
#endif
#ifndef TILING_KEY_IS
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#endif
#define TILING_KEY_LIST(...) (::__ae::is_among(TILING_KEY_VAR, __VA_ARGS__))

// GET_TILING_DATA reads the struct that -DAE_TILING_DATA names, or else the one that the kernel has registered by then.
#ifdef AE_TILING_DATA
#define AE_REGISTER(...)
#else
#define AE_TILING_DATA __ae_tiling_data
#define AE_REGISTER(...) using __ae_tiling_data = __VA_ARGS__
#endif
#ifndef REGISTER_TILING_DEFAULT
#define REGISTER_TILING_DEFAULT(...) AE_REGISTER(__VA_ARGS__)
#endif
#ifndef REGISTER_TILING_FOR_TILINGKEY
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...)
#endif
#ifndef REGISTER_NONE_TILING
#define REGISTER_NONE_TILING
#endif
#define __tiling_data_ptr__

// The typedef tells `ascend-emu tile` which struct a kernel reads.
#define AE_COPY_OF(T, name, source)                    \
    typedef ::std::remove_cv_t<T> __ae_copy_of_##name; \
    __ae_copy_of_##name name;                          \
    __builtin_memcpy((void*)&name, (const void*)(source), sizeof name);
#ifndef GET_TILING_DATA
#define GET_TILING_DATA(name, tiling) AE_COPY_OF(AE_TILING_DATA, name, tiling)
#endif
#ifndef GET_TILING_DATA_WITH_STRUCT
#define GET_TILING_DATA_WITH_STRUCT(T, name, tiling) AE_COPY_OF(T, name, tiling)
#endif
#ifndef GET_TILING_DATA_MEMBER
#define GET_TILING_DATA_MEMBER(T, member, name, tiling) \
    AE_COPY_OF(decltype(((T*)nullptr)->member), name, &((T*)(tiling))->member)
#endif
#ifndef GET_TILING_DATA_PTR_WITH_STRUCT
#define GET_TILING_DATA_PTR_WITH_STRUCT(T, name, tiling) AE_COPY_OF(T, name##_copy, tiling) auto* name = &name##_copy;
#endif
#ifndef COPY_TILING_WITH_STRUCT
#define COPY_TILING_WITH_STRUCT(T, source, name) GET_TILING_DATA_PTR_WITH_STRUCT(T, name, source)
#endif
#ifndef COPY_TILING_WITH_ARRAY
#define COPY_TILING_WITH_ARRAY(T, count, source, name) GET_TILING_DATA_PTR_WITH_STRUCT(T[count], name, source)
#endif

// An assertion is checked, as in the vendor's CPU build, although its device build drops the first two.
#ifndef ASSERT
#define ASSERT(...)                                                                     \
    do {                                                                                \
        if (!(__VA_ARGS__)) ::__ae::call("cpp.failed({})", ::__ae::text(#__VA_ARGS__)); \
    } while (0)
#endif
#define ASSERT_MSG(...) ascendc_assert(__VA_ARGS__)
#define ASCENDC_ASSERT(condition, ...) ASSERT(condition)
#define ASCENDC_DEBUG_ASSERT(condition, ...) ASSERT(condition)
#define KERNEL_LOG(level, ...) ((void)0)
#define ascendc_assert(condition, ...)                                                     \
    do {                                                                                   \
        if (!(condition)) ::__ae::assertion_failed(#condition __VA_OPT__(, ) __VA_ARGS__); \
    } while (0)
#ifdef NDEBUG
#undef assert
#define assert(...) ((void)0)
#elif defined(__linux__)
// On the device assert may take a format too. main() must still find the C library behind it.
extern "C" void __assert_fail(const char*, const char*, unsigned, const char*) noexcept __attribute__((noreturn));
#undef assert
#define assert(condition, ...) \
    ((condition) ? void()      \
                 : (__VA_OPT__(::printf(__VA_ARGS__), ) __assert_fail(#condition, __FILE__, __LINE__, __func__)))
#endif

namespace __ae {

constexpr bool has_cube(KernelMetaType type) {
    return type == KERNEL_TYPE_AIC_ONLY || (type >= KERNEL_TYPE_MIX_AIC_1_0 && type <= KERNEL_TYPE_MIX_AIC_1_2);
}

template <class... K> AE_WRAP constexpr bool is_among(uint64_t key, K... keys) {
    return ((key == uint64_t(keys)) || ...);
}

template <class T> AE_WRAP Object printable(const T& value) {
    if constexpr (__is_convertible(const T&, const char*)) {
        return text(value);
    } else if constexpr (__is_pointer(T)) {
        return object(uint64_t(value));
    } else {
        return object(value);
    }
}

template <class... A> AE_WRAP void assertion_failed(const char* condition, const A&... message) {
    call("cpp.failed({*})", text(condition), printable(message)...);
}

}  // namespace __ae

namespace AscendC {
using ::asc_vf_call, ::printf;

template <class... A> AE_WRAP void PRINTF(const A&... arguments) {
    __ae::call("ae.PRINTF({*})", __ae::printable(arguments)...);
}
template <auto function, class... A> AE_WRAP void VF_CALL(A&&... arguments) {
    function(static_cast<A&&>(arguments)...);
}
}  // namespace AscendC
