// The cube unit and SIMT. A file that has such code compiles, and a kernel that reaches it is refused by name.
#pragma once

// A function that takes any arguments, with the usual kinds of template arguments.
#define AE_REFUSING(path, name, ...)                                                          \
    template <__VA_ARGS__, class... A> AE_WRAP auto name(const A&...) -> ::__ae::Like<A...> { \
        ::__ae::refuse(#path "::" #name);                                                     \
    }
#define AE_UNEMULATED(path, name)                 \
    AE_REFUSING(path, name, class...)             \
    AE_REFUSING(path, name, auto, auto...)        \
    AE_REFUSING(path, name, class, auto, auto...) \
    AE_REFUSING(path, name, class, class, auto, auto...)

#define __simt_vf__
#define __simt_callee__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define LAUNCH_BOUND(...)
#define REGIST_MATMUL_OBJ(...) ::__ae::refuse("REGIST_MATMUL_OBJ")

namespace __ae {

// The result of a refused call has the type of its last argument if that is a number, so that its uses compile.
template <class... A> struct Last {
    using type = int64_t;
};
template <class T> struct Last<T> : std::conditional<__is_arithmetic(T), T, int64_t> {};
template <class T, class U, class... A> struct Last<T, U, A...> : Last<U, A...> {};
template <class... A> using Like = typename Last<A...>::type;

namespace builtin {

enum QuantMode_t { NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8 };

struct dim3 {
    uint32_t x, y, z;
    constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

// Reading `threadIdx.x` is a conversion, and so can be refused.
struct ThreadAxis {
    AE_WRAP operator uint32_t() const { refuse("threadIdx"); }
};
inline constexpr struct {
    ThreadAxis x, y, z;
} threadIdx{}, blockIdx{}, blockDim{}, gridDim{};

}  // namespace builtin
}  // namespace __ae

template <auto function, class... A> AE_WRAP void asc_vf_call(dim3, A&&...) { __ae::refuse("Simt::asc_vf_call"); }

namespace cce {
using __ae::builtin::dim3;
}

namespace AscendC {
using ::asc_vf_call;

namespace Simt {
using Dim3 = dim3;
}

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
template <TPosition, CubeFormat, class Element, auto...> struct MatmulType {
    using T = Element;
};

}  // namespace AscendC

namespace matmul {
using AscendC::MatmulType;
}
using AscendC::CubeFormat;

#include "ae_refused.h"
