// What the vendor's compiler knows of SIMT code without any include.
#pragma once

#define __simt_vf__ __attribute__((annotate("ae.threads")))
#define __simt_callee__
#define __launch_bounds__(...) __attribute__((annotate("ae.bound", int64_t((__VA_ARGS__)))))
#define LAUNCH_BOUND(...) __launch_bounds__(__VA_ARGS__)
#define __maxnreg__(...)

namespace __ae {
namespace marker {
// `what` is a row of cpp/threads/calls.py, and `types` has a letter for the result and for each operand.
template <class R, class... A> R thread(const char* what, const char* types, A...) noexcept;
}  // namespace marker

template <class T> constexpr char letter() {
    if constexpr (__is_same(T, _Float16)) return 'e';
    if constexpr (__is_same(T, __bf16)) return 'E';
    if constexpr (__is_same(T, float)) return 'f';
    if constexpr (__is_same(T, double)) return 'd';
    if constexpr (__is_integral(T)) return (T(-1) < T(0) ? " bh i   q" : " BH I   Q")[sizeof(T)];
    return 'q';
}
template <class... T> inline constexpr char letters[] = {letter<T>()..., 0};

template <class R = void, class... A> AE_WRAP R thread(const char* what, A... operands) {
    return marker::thread<R>(what, letters<R, A...>, operands...);
}

template <class Lane, int lanes> using Short = Lane __attribute__((ext_vector_type(lanes)));

namespace builtin {

struct dim3 {
    uint32_t x, y, z;
    AE_WRAP constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

// Nothing defines these: a load of one becomes an instruction.
extern const dim3 threadIdx, blockIdx, blockDim, gridDim;
inline constexpr int32_t warpSize = 32;

#define AE_SHORT_VECTORS(name, T)                                                                                 \
    using name##2 = Short<T, 2>;                                                                                  \
    using name##3 = Short<T, 3>;                                                                                  \
    using name##4 = Short<T, 4>;                                                                                  \
    template <class... None> AE_WRAP name##2 make_##name##2(T x, T y, None...) { return name##2 {x, y}; }         \
    template <class... None> AE_WRAP name##3 make_##name##3(T x, T y, T z, None...) { return name##3 {x, y, z}; } \
    template <class... None> AE_WRAP name##4 make_##name##4(T x, T y, T z, T w, None...) {                        \
        return name##4 {x, y, z, w};                                                                              \
    }
AE_SHORT_VECTORS(char, signed char)
AE_SHORT_VECTORS(uchar, unsigned char)
AE_SHORT_VECTORS(short, short)
AE_SHORT_VECTORS(ushort, unsigned short)
AE_SHORT_VECTORS(int, int)
AE_SHORT_VECTORS(uint, unsigned)
AE_SHORT_VECTORS(long, long)
AE_SHORT_VECTORS(ulong, unsigned long)
AE_SHORT_VECTORS(longlong, long long)
AE_SHORT_VECTORS(ulonglong, unsigned long long)
AE_SHORT_VECTORS(float, float)
#undef AE_SHORT_VECTORS
using half2 = Short<_Float16, 2>;
using bfloat16x2_t = Short<__bf16, 2>;

}  // namespace builtin
}  // namespace __ae

namespace cce {
using __ae::builtin::dim3;
}

template <auto function, class... A> AE_WRAP void asc_vf_call(dim3 threads, A&&... arguments) {
    __ae::call("threads.announce({}, {}, {})", threads.x, threads.y, threads.z);
    function(static_cast<A&&>(arguments)...);
    __ae::call("threads.conclude()");
}
