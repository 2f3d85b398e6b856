// The vendor's counterparts of the standard library.
#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>
#ifdef ASCENDC_CPU_DEBUG  // tests rely on what the vendor's CPU build includes
#include <algorithm>
#include <cstdio>
#include <string>
#endif

namespace AscendC {
namespace Std {

using __ae::builtin::abs, __ae::builtin::max, __ae::builtin::min, __ae::builtin::sqrt;
using std::add_const, std::add_const_t, std::add_cv, std::add_cv_t, std::add_lvalue_reference,
    std::add_lvalue_reference_t, std::add_pointer, std::add_pointer_t, std::add_rvalue_reference,
    std::add_rvalue_reference_t, std::add_volatile, std::add_volatile_t, std::bool_constant, std::conditional,
    std::conditional_t, std::conjunction, std::conjunction_v, std::decay, std::decay_t, std::declval, std::disjunction,
    std::disjunction_v, std::enable_if, std::enable_if_t, std::false_type, std::forward, std::forward_as_tuple,
    std::get, std::index_sequence, std::integer_sequence, std::integral_constant, std::is_array, std::is_array_v,
    std::is_base_of, std::is_base_of_v, std::is_class, std::is_class_v, std::is_const, std::is_const_v,
    std::is_convertible, std::is_convertible_v, std::is_function, std::is_function_v, std::is_integral,
    std::is_integral_v, std::is_pointer, std::is_pointer_v, std::is_reference, std::is_reference_v, std::is_same,
    std::is_same_v, std::is_signed, std::is_signed_v, std::is_unsigned, std::is_unsigned_v, std::is_void,
    std::is_void_v, std::make_index_sequence, std::make_tuple, std::move, std::remove_const, std::remove_const_t,
    std::remove_cv, std::remove_cv_t, std::remove_pointer, std::remove_pointer_t, std::remove_reference,
    std::remove_reference_t, std::remove_volatile, std::remove_volatile_t, std::tie, std::true_type, std::tuple,
    std::tuple_element, std::tuple_size, std::tuple_size_v, std::void_t;

template <class T> using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;
template <class T, class U> using IsSame = bool_constant<is_same_v<T, U>>;
template <class...> inline constexpr bool always_false_v = false;
template <class T, class U> AE_WRAP constexpr auto ceil_division(const T& a, const U& b) { return (a + b - 1) / b; }
template <class T, class U> AE_WRAP constexpr auto ceil_align(const T& a, const U& b) {
    return ceil_division(a, b) * b;
}
template <size_t N> using Int = integral_constant<size_t, N>;
template <class T, class... Others> inline constexpr bool is_one_of_v = (is_same_v<T, Others> || ...);
template <class T, class... Others> struct is_one_of : bool_constant<is_one_of_v<T, Others...>> {};
template <class T> inline constexpr bool is_floating_point_v = __is_floating_point(T);
template <class T> struct is_floating_point : bool_constant<is_floating_point_v<T>> {};
template <class T> inline constexpr bool is_tuple_v = false;
template <class... T> inline constexpr bool is_tuple_v<tuple<T...>> = true;
template <class T> struct is_tuple : bool_constant<is_tuple_v<T>> {};

}  // namespace Std

template <bool b> struct BoolInst {
    using Type = BoolInst;
    static constexpr bool value = b;
};
using TrueType = BoolInst<true>;
using FalseType = BoolInst<false>;
template <class T, class U> struct IsSameType : BoolInst<std::is_same_v<T, U>> {};
template <bool b, class T, class U> struct Conditional : std::conditional<b, T, U> {};
template <class...> struct Tuple {};
template <class T, class... Others> AE_WRAP constexpr bool SupportType() { return Std::is_one_of_v<T, Others...>; }
template <class T, int... sizes> AE_WRAP constexpr bool SupportBytes() { return ((sizeof(T) == sizes) || ...); }
template <auto value, auto... others> AE_WRAP constexpr bool SupportEnum() { return ((value == others) || ...); }
template <class T> struct SizeOfBits {
    static constexpr uint32_t value = __ae::bits_in<T>;
};

}  // namespace AscendC
