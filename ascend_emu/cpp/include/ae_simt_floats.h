// The mathematics and the conversions of threads.
#pragma once

// clang-format off
#define ASCRT_INF_F __builtin_inff()
#define ASCRT_NAN_F __builtin_bit_cast(float, 0x7fffffffu)
#define ASCRT_MIN_DENORM_F 0x1p-149f
#define ASCRT_MAX_NORMAL_F 0x1.fffffep127f
#define ASCRT_NORM_HUGE_F ASCRT_MAX_NORMAL_F
#define ASCRT_NEG_ZERO_F (-0.0f)
#define ASCRT_ZERO_F 0.0f
#define ASCRT_ONE_F 1.0f
#define ASCRT_THIRD_F (1.0f / 3)
#define ASCRT_SQRT_TWO_F 1.4142135623730951f
#define ASCRT_SQRT_HALF_F (ASCRT_SQRT_TWO_F / 2)
#define ASCRT_SQRT_HALF_HI_F ASCRT_SQRT_HALF_F
#define ASCRT_SQRT_HALF_LO_F float(0.7071067811865476 - ASCRT_SQRT_HALF_F)
#define ASCRT_PI_F 3.141592653589793f
#define ASCRT_PIO2_F (ASCRT_PI_F / 2)
#define ASCRT_PIO4_F (ASCRT_PI_F / 4)
#define ASCRT_PIO8_F (ASCRT_PI_F / 8)
#define ASCRT_3PIO4_F 2.356194490192345f
#define ASCRT_2_OVER_PI_F 0.6366197723675814f
#define ASCRT_SQRT_2_OVER_PI_F 0.7978845608028654f
#define ASCRT_L2E_F 1.4426950408889634f
#define ASCRT_L2T_F 3.321928094887362f
#define ASCRT_LG2_F 0.3010299956639812f
#define ASCRT_LGE_F 0.4342944819032518f
#define ASCRT_LN2_F 0.6931471805599453f
#define ASCRT_LNT_F 2.302585092994046f
#define ASCRT_LNPI_F 1.1447298858494002f
#define ASCRT_TWO_TO_M126_F 0x1p-126f
#define ASCRT_TWO_TO_126_F 0x1p126f
#define ASCRT_TWO_TO_23_F 0x1p23f
#define ASCRT_TWO_TO_24_F 0x1p24f
#define ASCRT_TWO_TO_31_F 0x1p31f
#define ASCRT_TWO_TO_32_F 0x1p32f
#define ASCRT_INF_FP16 __ushort_as_half(0x7c00)
#define ASCRT_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define ASCRT_MIN_DENORM_FP16 __ushort_as_half(1)
#define ASCRT_NAN_FP16 __ushort_as_half(0x7fff)
#define ASCRT_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define ASCRT_ONE_FP16 half(1)
#define ASCRT_ZERO_FP16 half(0)
#define ASCRT_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define ASCRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define ASCRT_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define ASCRT_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define ASCRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define ASCRT_ONE_BF16 bfloat16_t(1)
#define ASCRT_ZERO_BF16 bfloat16_t(0)

namespace __ae {

// The roundings are numbered as RoundMode is. Between equal types they give a whole number.
enum Rounding { TO_EVEN = 1, DOWN, UP, AWAY, TO_ZERO, TO_ODD, HYBRID, SATURATING };

template <class To, int rounding, class From> AE_WRAP To converted(From x) {
    return thread<To>("convert", x, rounding);
}

// Applies a function to numbers, or to each half of pairs.
template <class T, class... More> AE_WRAP T of_halves(const char* what, T x, More... more) {
    if constexpr (is_pair<T>) {
        return T{of_halves(what, x.x, more.x...), of_halves(what, x.y, more.y...)};
    } else {
        return thread<T>(what, x, more...);
    }
}

// The Bessel function of any order, from those of 0 and 1. J is unstable upwards beyond x, and so goes down from there.
AE_WEAK float bessel(bool is_first_kind, int n, float x, None...) {
    if (n < 0) return __builtin_nanf("");
    double low = thread<double>("j0", double(x)), high = thread<double>("j1", double(x));
    if (!is_first_kind) low = thread<double>("y0", double(x)), high = thread<double>("y1", double(x));
    int k = 0;
    for (; k < n && (is_first_kind ? k < __builtin_fabsf(x) : low > -1e200); ++k) {
        const double next = 2 * (k + 1.0) / x * high - low;
        low = high, high = next;
    }
    double ratio = 0;
    for (int m = is_first_kind && k < n ? n + 40 + n / 8 : 0; m > k; --m) {
        ratio = x / (2.0 * m - x * ratio);
        if (m <= n) low *= ratio;
    }
    return low;
}

namespace builtin {

// Those that IEEE 754 fixes serve the scalar unit too.
#define AE_EXACT_1(name) AE_WEAK float name(float x, None...) { return __builtin_##name(x); } \
                         AE_WEAK float __##name(float x, None...) { return __builtin_##name(x); }
#define AE_EXACT_2(name) AE_WEAK float name(float x, float y, None...) { return __builtin_##name(x, y); }
AE_EXACT_1(sqrtf) AE_EXACT_1(fabsf) AE_EXACT_1(floorf) AE_EXACT_1(ceilf) AE_EXACT_1(truncf) AE_EXACT_1(roundf)
AE_EXACT_1(rintf) AE_EXACT_1(nearbyintf) AE_EXACT_2(fmodf) AE_EXACT_2(copysignf) AE_EXACT_2(fmaxf) AE_EXACT_2(fminf)

#define AE_CALL(R, name, what, parameters, ...) \
    AE_WEAK R name parameters { return ::__ae::thread<R>(what, __VA_ARGS__); }
#define AE_1(name) AE_CALL(float, name##f, #name, (float x, None...), x)
#define AE_2(name) AE_CALL(float, name##f, #name, (float x, float y, None...), x, y)
#define AE_3(name) AE_CALL(float, name##f, #name, (float x, float y, float z, None...), x, y, z)
#define AE_4(name) AE_CALL(float, name##f, #name, (float x, float y, float z, float w, None...), x, y, z, w)
AE_1(exp) AE_1(exp2) AE_1(exp10) AE_1(expm1) AE_1(log) AE_1(log2) AE_1(log10) AE_1(log1p) AE_1(logb) AE_1(rsqrt)
AE_1(cbrt) AE_1(rcbrt) AE_1(sin) AE_1(cos) AE_1(tan) AE_1(sinpi) AE_1(cospi) AE_1(tanpi) AE_1(asin) AE_1(acos)
AE_1(atan) AE_1(sinh) AE_1(cosh) AE_1(tanh) AE_1(asinh) AE_1(acosh) AE_1(atanh) AE_1(erf) AE_1(erfc) AE_1(erfcx)
AE_1(erfinv) AE_1(erfcinv) AE_1(normcdf) AE_1(normcdfinv) AE_1(lgamma) AE_1(tgamma) AE_1(j0) AE_1(j1) AE_1(y0) AE_1(y1)
AE_1(cyl_bessel_i0) AE_1(cyl_bessel_i1) AE_1(__exp) AE_1(__log) AE_2(pow) AE_2(atan2) AE_2(hypot) AE_2(rhypot)
AE_2(fdim) AE_2(remainder) AE_2(nextafter) AE_2(fdivide) AE_2(__fdivide) AE_2(__pow) AE_3(fma) AE_3(norm3d)
AE_3(rnorm3d) AE_4(norm4d) AE_4(rnorm4d)
AE_CALL(float, __fma, "fma", (float x, float y, float z, None...), x, y, z)
AE_CALL(int, ilogbf, "ilogb", (float x, None...), x)
AE_CALL(long, lroundf, "lround", (float x, None...), x)
AE_CALL(long, lrintf, "lrint", (float x, None...), x)
AE_CALL(long long, llroundf, "llround", (float x, None...), x)
AE_CALL(long long, llrintf, "llrint", (float x, None...), x)
AE_CALL(float, ldexpf, "ldexp", (float x, int n, None...), x, n)
AE_CALL(float, scalbnf, "scalbn", (float x, int n, None...), x, n)
AE_CALL(float, scalblnf, "scalbln", (float x, long n, None...), x, n)
AE_WEAK void sincosf(float x, float* sine, float* cosine, None...) { *sine = sinf(x), *cosine = cosf(x); }
AE_WEAK void sincospif(float x, float* sine, float* cosine, None...) { *sine = sinpif(x), *cosine = cospif(x); }
AE_CALL(float, modff, "modf", (float x, float* whole, None...), x, whole)
AE_CALL(float, frexpf, "frexp", (float x, int* exponent, None...), x, exponent)
AE_CALL(float, remquof, "remquo", (float x, float y, int* quotient, None...), x, y, quotient)
AE_WEAK float jnf(int n, float x, None...) { return bessel(true, n, x); }
AE_WEAK float ynf(int n, float x, None...) { return bessel(false, n, x); }
AE_WEAK float normf(int count, const float* sides, None...) {
    double length = 0;
    for (int k = 0; k < count; ++k) length = ::__ae::thread<double>("hypot", length, double(sides[k]));
    return length;
}
AE_WEAK float rnormf(int count, const float* sides, None...) { return 1 / normf(count, sides); }
AE_WEAK float __saturatef(float x, None...) { return __builtin_fminf(__builtin_fmaxf(x, 0), 1); }

#define AE_TEST(name, test) AE_WEAK_FOR(T) auto name(T x, None...) -> decltype(bool(float(x))) { return test(float(x)); }
AE_TEST(isnan, __builtin_isnan) AE_TEST(isinf, __builtin_isinf) AE_TEST(isfinite, __builtin_isfinite)
AE_TEST(signbit, __builtin_signbit) AE_TEST(__hisnan, __builtin_isnan) AE_TEST(__hisinf, __builtin_isinf)

// Of `half` and `bfloat16_t`, and of their pairs.
#define AE_HALF(name, pair, parameters, ...)                       \
    AE_WEAK_FOR(T) T name parameters { return __VA_ARGS__; }       \
    AE_WEAK_FOR(T) T pair parameters { return __VA_ARGS__; }
#define AE_H1(name) AE_HALF(h##name, h2##name, (T x, None...), of_halves(#name, x))
#define AE_H2(name, pair, ...) AE_HALF(name, pair, (T x, Plain<T> y, None...), __VA_ARGS__)
#define AE_H3(name, pair, ...) AE_HALF(name, pair, (T x, Plain<T> y, Plain<T> z, None...), __VA_ARGS__)
AE_H1(cos) AE_H1(sin) AE_H1(tanh) AE_H1(exp) AE_H1(exp2) AE_H1(exp10) AE_H1(log) AE_H1(log2) AE_H1(log10) AE_H1(sqrt)
AE_H1(rsqrt) AE_H1(floor) AE_H1(rint) AE_H1(ceil) AE_H1(trunc)
AE_HALF(hrcp, h2rcp, (T x, None...), T(1) / x)
AE_HALF(__habs, __habsx2, (T x, None...), of_halves("fabs", x))
AE_HALF(__hneg, __hnegx2, (T x, None...), -x)
AE_H2(__hsub, __hsubx2, x - y) AE_H2(__hmul, __hmulx2, x * y) AE_H2(__hdiv, __hdivx2, x / y)
AE_H2(__hmax, __hmaxx2, of_halves("fmax", x, y)) AE_H2(__hmax_nan, __hmaxx2_nan, of_halves("maximum", x, y))
AE_H2(__hmin, __hminx2, of_halves("fmin", x, y)) AE_H2(__hmin_nan, __hminx2_nan, of_halves("minimum", x, y))
AE_H3(__hfma, __hfmax2, of_halves("fma", x, y, z))
AE_H3(__hfma_relu, __hfmax2_relu, of_halves("maximum", of_halves("fma", x, y, z), T(0)))
AE_WEAK_FOR(T) T __haddx2(T x, T y, None...) { return x + y; }
AE_WEAK_FOR(T) T __hadd(T x, Plain<T> y, None...) {
    if constexpr (__is_integral(T)) return (int64_t(x) + y) >> 1; else return x + y;
}
AE_WEAK_FOR(T) T __hcmadd(T x, T y, T z, None...) {
    return T{__hfma(-x.y, y.y, __hfma(x.x, y.x, z.x)), __hfma(x.y, y.x, __hfma(x.x, y.y, z.y))};
}
AE_WEAK_FOR(T) T __isnanx2(T x, None...) { return __builtin_convertvector(float2{1.0f * __hisnan(x.x), 1.0f * __hisnan(x.y)}, T); }

#define AE_RELATION(name, ...)                                                                                        \
    AE_WEAK_FOR(T) bool __h##name(T x, Plain<T> y, None...) { return __VA_ARGS__; }                                   \
    AE_WEAK_FOR(T) bool __hb##name##x2(T x, T y, None...) { return __h##name(x.x, y.x) & __h##name(x.y, y.y); }       \
    AE_WEAK_FOR(T) T __h##name##x2(T x, T y, None...) {                                                               \
        return __builtin_convertvector(float2{1.0f * __h##name(x.x, y.x), 1.0f * __h##name(x.y, y.y)}, T);            \
    }                                                                                                                 \
    AE_WEAK_FOR(T) unsigned __h##name##x2_mask(T x, T y, None...) {                                                   \
        return 0xffffu * __h##name(x.x, y.x) | 0xffff0000u * __h##name(x.y, y.y);                                     \
    }
AE_RELATION(eq, x == y) AE_RELATION(ne, (x < y) | (x > y)) AE_RELATION(equ, !__hne(x, y)) AE_RELATION(neu, x != y)
AE_RELATION(le, x <= y) AE_RELATION(ge, x >= y) AE_RELATION(leu, !(x > y)) AE_RELATION(geu, !(x < y))
AE_RELATION(lt, x < y) AE_RELATION(gt, x > y) AE_RELATION(ltu, !(x >= y)) AE_RELATION(gtu, !(x <= y))

#define AE_VIEW(To, name, From) AE_WEAK To name(From x, None...) { return __builtin_bit_cast(To, x); }
AE_VIEW(float, __int_as_float, int) AE_VIEW(float, __uint_as_float, unsigned)
AE_VIEW(int, __float_as_int, float) AE_VIEW(unsigned, __float_as_uint, float)

#define AE_ROUNDED(To, name, From, rounding) AE_WEAK To name(From x, None...) { return converted<To, rounding>(x); }
#define AE_ROUNDINGS(X, To, name, From)                                                                       \
    X(To, name##_rn, From, TO_EVEN) X(To, name##_rz, From, TO_ZERO) X(To, name##_rd, From, DOWN)              \
    X(To, name##_ru, From, UP) X(To, name##_rna, From, AWAY)
#define AE_SATURATED(To, name, From, rounding) \
    AE_ROUNDED(To, name, From, rounding) AE_ROUNDED(To, name##_sat, From, rounding + SATURATING)
#define AE_PAIRED(To, name, From, rounding)                                                                       \
    AE_WEAK To name(From x, None...) {                                                                            \
        return To{converted<Element<To>::type, rounding>(x.x), converted<Element<To>::type, rounding>(x.y)};      \
    }
#define AE_PAIRS(To, name, From, rounding) \
    AE_PAIRED(To, name, From, rounding) AE_PAIRED(To, name##_sat, From, rounding + SATURATING)
#define AE_WHOLE(name, T, whole, W) \
    AE_ROUNDINGS(AE_ROUNDED, W, __##name##2##whole, T) AE_ROUNDINGS(AE_SATURATED, T, __##whole##2##name, W)
#define AE_FLOAT(name, T)                                                                              \
    AE_ROUNDINGS(AE_ROUNDED, T, __##name##2##name, T)                                                  \
    AE_WHOLE(name, T, int, int) AE_WHOLE(name, T, uint, unsigned)                                      \
    AE_WHOLE(name, T, ll, long long) AE_WHOLE(name, T, ull, unsigned long long)
#define AE_NARROW_FLOAT(name, T, Pair)                                                                 \
    AE_FLOAT(name, T)                                                                                  \
    AE_VIEW(T, __ushort_as_##name, unsigned short) AE_VIEW(unsigned short, __##name##_as_ushort, T)    \
    AE_ROUNDINGS(AE_SATURATED, T, __float2##name, float) AE_ROUNDINGS(AE_PAIRS, Pair, __float22##name##2, float2) \
    AE_WEAK T __float2##name(float x, None...) { return T(x); }                                        \
    AE_WEAK float __##name##2float(T x, None...) { return x; }                                         \
    AE_WEAK float2 __##name##22float2(Pair x, None...) { return float2{x.x, x.y}; }                    \
    AE_WEAK Pair make_##name##2(T x, T y, None...) { return Pair{x, y}; }                              \
    AE_WEAK Pair __halves2##name##2(T x, T y, None...) { return Pair{x, y}; }                          \
    AE_WEAK Pair __##name##2##name##2(T x, None...) { return Pair{x, x}; }                             \
    AE_WEAK Pair __float2##name##2_rn(float x, None...) { return Pair{T(x), T(x)}; }                   \
    AE_WEAK Pair __floats2##name##2_rn(float x, float y, None...) { return Pair{T(x), T(y)}; }         \
    AE_WEAK T __low2##name(Pair x, None...) { return x.x; }                                            \
    AE_WEAK T __high2##name(Pair x, None...) { return x.y; }                                           \
    AE_WEAK Pair __low2##name##2(Pair x, None...) { return x.xx; }                                     \
    AE_WEAK Pair __high2##name##2(Pair x, None...) { return x.yy; }                                    \
    AE_WEAK Pair __lows2##name##2(Pair x, Pair y, None...) { return Pair{x.x, y.x}; }                  \
    AE_WEAK Pair __highs2##name##2(Pair x, Pair y, None...) { return Pair{x.y, y.y}; }
AE_FLOAT(float, float)
AE_NARROW_FLOAT(half, half, half2)
AE_NARROW_FLOAT(bfloat16, bfloat16_t, bfloat16x2_t)
AE_SATURATED(half, __float2half_ro, float, TO_ODD) AE_PAIRS(half2, __float22half2_ro, float2, TO_ODD)
AE_ROUNDINGS(AE_SATURATED, half, __bfloat162half, bfloat16_t) AE_ROUNDINGS(AE_ROUNDED, bfloat16_t, __half2bfloat16, half)
AE_WEAK_FOR(T) float __low2float(T x, None...) { return x.x; }
AE_WEAK_FOR(T) float __high2float(T x, None...) { return x.y; }
AE_WEAK_FOR(T) T __lowhigh2highlow(T x, None...) { return x.yx; }

// Pairs of 8-bit floats. Their letters are 4, 5 and 8.
template <class T> struct alignas(2) BytePair { T x, y; };
using hifloat8x2_t = BytePair<hifloat8_t>;
using float8_e4m3x2_t = BytePair<fp8_e4m3fn_t>;
using float8_e5m2x2_t = BytePair<fp8_e5m2_t>;
using __asc_fp8x2_storage_t = unsigned short;
enum __asc_fp8_interpretation_t { __ASC_E4M3, __ASC_E5M2 };
enum __asc_saturation_t { __ASC_NOSAT, __ASC_SATFINITE };

#define AE_TO_BYTES(types, pair, rounding)                                             \
    uint16_t(marker::thread<uint8_t>("convert", types, float(pair.x), int(rounding)) | \
             marker::thread<uint8_t>("convert", types, float(pair.y), int(rounding)) << 8)
#define AE_TO_HIFLOAT8(name, From, rounding) \
    AE_WEAK hifloat8x2_t name(From x, None...) { return __builtin_bit_cast(hifloat8x2_t, AE_TO_BYTES("8fi", x, rounding)); }
#define AE_HIFLOAT8(name, From)                                                                        \
    AE_TO_HIFLOAT8(name##_rna, From, AWAY) AE_TO_HIFLOAT8(name##_rna_sat, From, AWAY + SATURATING)     \
    AE_TO_HIFLOAT8(name##_rh, From, HYBRID) AE_TO_HIFLOAT8(name##_rh_sat, From, HYBRID + SATURATING)
AE_HIFLOAT8(__float22hif82, float2) AE_HIFLOAT8(__half22hif82, half2)
AE_WEAK float2 __hif822float2(hifloat8x2_t x, None...) { return float2{float(x.x), float(x.y)}; }
AE_WEAK half2 __hif822half2(hifloat8x2_t x, None...) { return half2{half(x.x), half(x.y)}; }
AE_WEAK float2 __e4m3x22float2(float8_e4m3x2_t x, None...) { return float2{float(x.x), float(x.y)}; }
AE_WEAK float2 __e5m2x22float2(float8_e5m2x2_t x, None...) { return float2{float(x.x), float(x.y)}; }
AE_WEAK uint16_t __asc_cvt_float2_to_fp8x2(float2 x, __asc_saturation_t saturates, __asc_fp8_interpretation_t as, None...) {
    if (as == __ASC_E4M3) return saturates ? AE_TO_BYTES("4fi", x, TO_EVEN + SATURATING) : AE_TO_BYTES("4fi", x, TO_EVEN);
    return saturates ? AE_TO_BYTES("5fi", x, TO_EVEN + SATURATING) : AE_TO_BYTES("5fi", x, TO_EVEN);
}
// clang-format on

}  // namespace builtin
}  // namespace __ae
