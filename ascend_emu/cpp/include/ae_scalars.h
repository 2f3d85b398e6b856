// Arithmetic that is plain C++, and that kernels use in constant expressions.
#pragma once

namespace AscendC {

using __ae::builtin::int4b_t, __ae::builtin::int2b_t, __ae::builtin::uint1b_t, __ae::builtin::fp8_e4m3fn_t,
    __ae::builtin::fp8_e5m2_t, __ae::builtin::fp8_e8m0_t, __ae::builtin::fp4x2_e2m1_t, __ae::builtin::fp4x2_e1m2_t;

template <class T> struct Complex {
    using EleType = T;
    T real = 0, imag = 0;

    constexpr Complex() = default;
    AE_WRAP constexpr Complex(T re, T im) : real(re), imag(im) {}
    template <class U, class = decltype(static_cast<T>(U()))> AE_WRAP constexpr Complex(U re) : real(T(re)) {}
    AE_WRAP constexpr bool operator==(const Complex& other) const { return real == other.real && imag == other.imag; }
    friend AE_WRAP __ae::Object __object(const Complex& z) { return __ae::pure("complex({}, {})", z.real, z.imag); }
};
AE_ELEMENT(Complex<half>, "complex32")
AE_ELEMENT(Complex<float>, "complex64")

AE_WRAP constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
AE_WRAP constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
AE_WRAP constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
AE_WRAP constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
AE_WRAP constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }

template <class T> AE_WRAP constexpr float ToFloat(const T& value) { return static_cast<float>(value); }
AE_WRAP bfloat16_t ToBfloat16(const float& value) { return static_cast<bfloat16_t>(value); }
AE_WRAP bfloat16_t Cast(const float& value) { return ToBfloat16(value); }
template <class T, class U = float> AE_WRAP constexpr U Cast(T value) { return static_cast<U>(ToFloat(value)); }

template <class T> AE_WRAP uint64_t GetScalarBitcodeValue(T value) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return bits;
}
template <class T, class U> AE_WRAP U GetScalarBitcodeValue(T value) {
    uint64_t bits = GetScalarBitcodeValue(value);
    U result;
    __builtin_memcpy(&result, &bits, sizeof result);
    return result;
}

template <class T> class LocalTensor;

template <class T> struct NumericLimits {
    // The standard library has no limits for the 16-bit floats, so each gives their bits too.
#define AE_LIMIT(name, standard, of_half, of_bfloat16)                                          \
    static AE_WRAP constexpr T name() {                                                         \
        if constexpr (__is_same(T, half) || __is_same(T, bfloat16_t)) {                         \
            return __builtin_bit_cast(T, uint16_t(__is_same(T, half) ? of_half : of_bfloat16)); \
        } else {                                                                                \
            using Limits = std::numeric_limits<T>;                                              \
            return standard;                                                                    \
        }                                                                                       \
    }                                                                                           \
    static AE_WRAP void name(const LocalTensor<T>& dst, uint32_t count) {                       \
        __ae::call("ae.Duplicate({}, {}, {})", dst, name(), count);                             \
    }
    AE_LIMIT(Max, Limits::max(), 0x7bff, 0x7f7f)
    AE_LIMIT(Lowest, Limits::lowest(), 0xfbff, 0xff7f)
    AE_LIMIT(Min, Limits::min(), 0x0400, 0x0080)
    AE_LIMIT(Infinity, Limits::infinity(), 0x7c00, 0x7f80)
    AE_LIMIT(NegativeInfinity, -Limits::infinity(), 0xfc00, 0xff80)
    AE_LIMIT(QuietNaN, Limits::quiet_NaN(), 0x7e00, 0x7fc0)
    AE_LIMIT(SignalingNaN, Limits::signaling_NaN(), 0x7d00, 0x7fa0)
    AE_LIMIT(DeNormMin, Limits::denorm_min(), 0x0001, 0x0001)
#undef AE_LIMIT
};

}  // namespace AscendC

#if __NPU_ARCH__ == 3510
using complex32 = AscendC::Complex<half>;
using complex64 = AscendC::Complex<float>;
#endif
