// The calls of threads under their older names, in the namespace Simt.
#pragma once

#include "ae_simt.h"

namespace AscendC {
using ::asc_vf_call;

template <class T> AE_WRAP void GetUintDivMagicAndShift(T& magic, T& shift, T divisor) {
    const auto both = __ae::call<__ae::Object>("ae.GetUintDivMagicAndShift({}, {})", divisor, __ae::dtype<T>());
    magic = __ae::pure<T>("{}[0]", both), shift = __ae::pure<T>("{}[1]", both);
}

namespace Simt {
using Dim3 = dim3;
using ::printf;
enum class SatMode { NO_SAT, SAT };

template <auto function, class... A> AE_WRAP void VF_CALL(Dim3 threads, A&&... arguments) {
    asc_vf_call<function>(threads, static_cast<A&&>(arguments)...);
}

template <int32_t axis = 0> AE_WRAP uint32_t GetThreadIdx() {
    return axis == 0 ? +threadIdx.x : axis == 1 ? +threadIdx.y : +threadIdx.z;
}
template <int32_t axis = 0> AE_WRAP uint32_t GetThreadNum() {
    return axis == 0 ? +blockDim.x : axis == 1 ? +blockDim.y : +blockDim.z;
}
AE_WEAK uint32_t GetBlockIdx(None...) { return blockIdx.x; }
AE_WEAK uint32_t GetBlockNum(None...) { return gridDim.x; }
AE_WEAK int32_t GetWarpSize(None...) { return warpSize; }

template <class T> AE_WRAP T UintDiv(T dividend, T magic, T shift) {
    return T(__ae::high_product(dividend, magic) + dividend) >> shift;
}

template <class T, class U, RoundMode mode, SatMode saturates = SatMode::NO_SAT> AE_WRAP T Cast(U x) {
    constexpr int rounding = mode == RoundMode::CAST_NONE ? __ae::TO_EVEN : int(mode);
    return __ae::converted<T, rounding + __ae::SATURATING* int(saturates)>(x);
}

template <class T> AE_WRAP T Abs(T x) { return __builtin_elementwise_abs(x); }
template <class T> AE_WRAP T Max(T x, T y) { return __builtin_elementwise_max(x, y); }
template <class T> AE_WRAP T Min(T x, T y) { return __builtin_elementwise_min(x, y); }
template <class T> AE_WRAP T MulHi(T x, T y) { return __ae::high_product(x, y); }
template <class T> AE_WRAP void Sincos(T x, T& sine, T& cosine) { sincosf(x, &sine, &cosine); }
template <class T> AE_WRAP void Sincospi(T x, T& sine, T& cosine) { sincospif(x, &sine, &cosine); }
template <class T, class U> AE_WRAP T Frexp(T x, U& exponent) { return frexpf(x, &exponent); }
template <class T, class U> AE_WRAP U Jn(T n, U x) { return __ae::bessel(true, n, x); }
template <class T, class U> AE_WRAP U Yn(T n, U x) { return __ae::bessel(false, n, x); }
AE_WEAK int32_t Uni(int32_t holds, None...) { return asc_all(holds) | !asc_any(holds); }

// clang-format off
#define AE_ALIAS(name, other) \
    template <class... Given, class... A> AE_WRAP auto name(A... operands) { return other(operands...); }
#define AE_UNARY(name, what) template <class T> AE_WRAP T name(T x) { return __ae::of_halves(what, x); }
#define AE_OF_MANY(name, what) \
    template <class T, class... A> AE_WRAP T name(T x, A... more) { return __ae::of_halves(what, x, T(more)...); }
AE_ALIAS(AtomicAdd, asc_atomic_add) AE_ALIAS(AtomicSub, asc_atomic_sub) AE_ALIAS(AtomicExch, asc_atomic_exch)
AE_ALIAS(AtomicMax, asc_atomic_max) AE_ALIAS(AtomicMin, asc_atomic_min) AE_ALIAS(AtomicInc, asc_atomic_inc)
AE_ALIAS(AtomicDec, asc_atomic_dec) AE_ALIAS(AtomicCas, asc_atomic_cas) AE_ALIAS(AtomicAnd, asc_atomic_and)
AE_ALIAS(AtomicOr, asc_atomic_or) AE_ALIAS(AtomicXor, asc_atomic_xor) AE_ALIAS(PRINTF, printf)
AE_ALIAS(ThreadBarrier, asc_syncthreads) AE_ALIAS(ThreadFence, asc_threadfence) AE_ALIAS(WarpAllSync, asc_all)
AE_ALIAS(WarpAnySync, asc_any) AE_ALIAS(WarpBallotSync, asc_ballot) AE_ALIAS(WarpActiveMask, asc_activemask)
AE_ALIAS(WarpShflSync, asc_shfl) AE_ALIAS(WarpShflUpSync, asc_shfl_up) AE_ALIAS(WarpShflDownSync, asc_shfl_down)
AE_ALIAS(WarpShflXorSync, asc_shfl_xor) AE_ALIAS(WarpReduceAddSync, asc_reduce_add)
AE_ALIAS(WarpReduceMaxSync, asc_reduce_max) AE_ALIAS(WarpReduceMinSync, asc_reduce_min) AE_ALIAS(Brev, __brev)
AE_ALIAS(Clz, __clz) AE_ALIAS(Popc, __popc) AE_ALIAS(Ffs, __ffs) AE_ALIAS(BytePerm, __byte_perm)
AE_ALIAS(IsNan, __hisnan) AE_ALIAS(IsInf, __hisinf) AE_ALIAS(IsFinite, __ae::builtin::isfinite) AE_ALIAS(Ilogb, ilogbf)
AE_ALIAS(Ldexp, ldexpf) AE_ALIAS(ScaLbn, scalblnf) AE_ALIAS(RemQuo, remquof) AE_ALIAS(Norm, normf) AE_ALIAS(Rnorm, rnormf)
AE_UNARY(Round, "round") AE_UNARY(Rint, "rint") AE_UNARY(Floor, "floor") AE_UNARY(Ceil, "ceil") AE_UNARY(Trunc, "trunc")
AE_UNARY(NearbyInt, "nearbyint") AE_UNARY(Sin, "sin") AE_UNARY(Cos, "cos") AE_UNARY(Tan, "tan") AE_UNARY(Sinpi, "sinpi")
AE_UNARY(Cospi, "cospi") AE_UNARY(Tanpi, "tanpi") AE_UNARY(Asin, "asin") AE_UNARY(Acos, "acos") AE_UNARY(Atan, "atan")
AE_UNARY(Sinh, "sinh") AE_UNARY(Cosh, "cosh") AE_UNARY(Tanh, "tanh") AE_UNARY(Asinh, "asinh") AE_UNARY(Acosh, "acosh")
AE_UNARY(Atanh, "atanh") AE_UNARY(Exp, "exp") AE_UNARY(Exp2, "exp2") AE_UNARY(Exp10, "exp10") AE_UNARY(Expm1, "expm1")
AE_UNARY(Log, "log") AE_UNARY(Log2, "log2") AE_UNARY(Log10, "log10") AE_UNARY(Log1p, "log1p") AE_UNARY(Logb, "logb")
AE_UNARY(Sqrt, "sqrt") AE_UNARY(Rsqrt, "rsqrt") AE_UNARY(Cbrt, "cbrt") AE_UNARY(Rcbrt, "rcbrt") AE_UNARY(Erf, "erf")
AE_UNARY(Erfc, "erfc") AE_UNARY(Erfcx, "erfcx") AE_UNARY(Erfinv, "erfinv") AE_UNARY(Erfcinv, "erfcinv")
AE_UNARY(Tgamma, "tgamma") AE_UNARY(Lgamma, "lgamma") AE_UNARY(Normcdf, "normcdf") AE_UNARY(J0, "j0") AE_UNARY(J1, "j1")
AE_UNARY(Y0, "y0") AE_UNARY(Y1, "y1") AE_UNARY(CylBesselI0, "cyl_bessel_i0") AE_UNARY(CylBesselI1, "cyl_bessel_i1")
AE_OF_MANY(Fma, "fma") AE_OF_MANY(Fdim, "fdim") AE_OF_MANY(Mod, "fmod") AE_OF_MANY(Remainder, "remainder")
AE_OF_MANY(CopySign, "copysign") AE_OF_MANY(NextAfter, "nextafter") AE_OF_MANY(Atan2, "atan2") AE_OF_MANY(Pow, "pow")
AE_OF_MANY(Hypot, "hypot") AE_OF_MANY(Rhypot, "rhypot") AE_OF_MANY(Norm3d, "norm3d") AE_OF_MANY(Rnorm3d, "rnorm3d")
AE_OF_MANY(Norm4d, "norm4d") AE_OF_MANY(Rnorm4d, "rnorm4d")
// clang-format on

}  // namespace Simt
}  // namespace AscendC
