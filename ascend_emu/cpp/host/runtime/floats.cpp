// Conversions of 16-bit floats. Clang calls some of them, and the system's support library may be too old to have
// those.
#include <cmath>

#include "runtime.h"

namespace {

template <class To, class From> To sameBits(From value) {
    static_assert(sizeof(To) == sizeof(From));
    To bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
}

// The bits of the nearest float with that many bits of fraction, ties to even.
uint16_t narrowed(double value, int fractionBits) {
    const int bias = (1 << (14 - fractionBits)) - 1, sign = std::signbit(value) << 15;
    const int infinity = (2 * bias + 1) << fractionBits;
    if (std::isnan(value)) return sign | infinity | 1 << (fractionBits - 1);
    if (std::fabs(value) >= std::ldexp(1, bias + 1)) return sign | infinity;
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    const int steps = std::nearbyint(std::ldexp(std::fabs(value), fractionBits - exponent));
    return sign | (((exponent + bias - 1) << fractionBits) + steps);
}

}  // namespace

float aclFloat16ToFloat(aclFloat16 bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                                           : std::ldexp(fraction + (exponent ? 1024 : 0), std::max(exponent, 1) - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

aclFloat16 aclFloatToFloat16(float value) { return narrowed(value, 10); }

#define AE_SUPPORT extern "C" __attribute__((weak))
AE_SUPPORT float __extendhfsf2(_Float16 value) { return aclFloat16ToFloat(sameBits<uint16_t>(value)); }
AE_SUPPORT _Float16 __truncsfhf2(float value) { return sameBits<_Float16>(narrowed(value, 10)); }
AE_SUPPORT _Float16 __truncdfhf2(double value) { return sameBits<_Float16>(narrowed(value, 10)); }
// A bfloat16 is returned in the same register as a half. Naming its type would have Clang call these from themselves.
AE_SUPPORT _Float16 __truncsfbf2(float value) { return sameBits<_Float16>(narrowed(value, 7)); }
AE_SUPPORT _Float16 __truncdfbf2(double value) { return sameBits<_Float16>(narrowed(value, 7)); }
