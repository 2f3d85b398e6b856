// The cube unit. A file that has such code compiles, and a kernel that reaches it is refused by name.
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

}  // namespace builtin
}  // namespace __ae

namespace AscendC {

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
