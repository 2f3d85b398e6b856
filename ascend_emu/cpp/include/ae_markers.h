// How a header names the Python that a call stands for. The translator replaces the markers; nothing defines them.
#pragma once

// A wrapper leaves no frame and no line of its own, so that what it does happens at its caller's line.
#define AE_WRAP __attribute__((always_inline, nodebug)) inline
#define AE_KERNEL __attribute__((annotate("ae.kernel"), used))
#define AE_VECTOR_FUNCTION __attribute__((annotate("ae.vector")))
#define AE_MIX(cube, vector) __attribute__((annotate("ae.mix." #cube "." #vector)))
#define AE_IN_UB __attribute__((annotate("ae.ub")))
#define AE_VECTOR_SCOPE if (::__ae::VectorScope __ae_scope; true)

namespace __ae {
namespace marker {
void* effect(const char* python, ...) noexcept;
void* pure(const char* python, ...) noexcept;
template <class T> void* from_signed(T) noexcept;
template <class T> void* from_unsigned(T) noexcept;
template <class T> void* from_float(T) noexcept;
void* from_text(const char*) noexcept;
template <class T> T to_number(void*) noexcept;
// The turns that a loop has made: 0 names the innermost one round the call.
unsigned short turn(int depth, unsigned short index) noexcept;
void enter() noexcept;
void leave() noexcept;
}  // namespace marker

// Any Python object. It may be copied and stored like a pointer, and copies refer to the same object.
struct Object {
    void* word;
};

template <class T> struct Type {};

#define AE_DTYPE(T, python) \
    AE_WRAP ::__ae::Object __dtype(::__ae::Type<T>) { return {::__ae::marker::pure("as_dtype(" python ")")}; }
AE_DTYPE(void, "'uint8'")
AE_DTYPE(bool, "'bool'")
AE_DTYPE(char, "'int8'")
AE_DTYPE(signed char, "'int8'")
AE_DTYPE(unsigned char, "'uint8'")
AE_DTYPE(short, "'int16'")
AE_DTYPE(unsigned short, "'uint16'")
AE_DTYPE(int, "'int32'")
AE_DTYPE(unsigned, "'uint32'")
AE_DTYPE(long, "'int64'")
AE_DTYPE(unsigned long, "'uint64'")
AE_DTYPE(long long, "'int64'")
AE_DTYPE(unsigned long long, "'uint64'")
AE_DTYPE(_Float16, "'float16'")
AE_DTYPE(__bf16, "'bfloat16'")
AE_DTYPE(float, "'float32'")
AE_DTYPE(double, "'float64'")

template <class T> AE_WRAP Object dtype() { return __dtype(Type<__remove_cv(T)>{}); }

// A number becomes an int, a bool or a float; an array a tuple; a pointer a `Pointer` into GM or UB.
// Any other type, and an enum that is more than a number, has a function `__object` in its own namespace.
template <class T> AE_WRAP Object object(const T& value);

template <class T> AE_WRAP auto convert(const T& value, int) -> decltype(__object(value)) { return __object(value); }

template <class T, unsigned long... K> struct Items {
    static AE_WRAP Object of(const T* items) { return {marker::pure("({*},)", object(items[K]).word...)}; }
};
template <class, unsigned long... K> struct Indices {
    template <class T> using Of = Items<T, K...>;
};

template <class T> AE_WRAP Object convert(const T& value, long) {
    if constexpr (__is_same(T, Object)) {
        return value;
    } else if constexpr (__is_same(T, decltype(nullptr))) {
        return {marker::pure("None")};
    } else if constexpr (__is_array(T)) {
        using All = __make_integer_seq<Indices, unsigned long, sizeof(T) / sizeof(value[0])>;
        return All::template Of<__remove_extent(T)>::of(value);
    } else if constexpr (__is_pointer(T)) {
        return {marker::pure("pointer({}, {})", value, dtype<__remove_pointer(T)>().word)};
    } else if constexpr (__is_enum(T)) {
        return object(static_cast<__underlying_type(T)>(value));
    } else if constexpr (__is_integral(T)) {
        return {T(-1) < T(0) ? marker::from_signed(value) : marker::from_unsigned(value)};
    } else {
        static_assert(!__is_class(T), "this type has no Python form");
        return {marker::from_float(value)};
    }
}

template <class T> AE_WRAP Object object(const T& value) {
    return convert(const_cast<const __remove_cv(T)&>(value), 0);
}

template <class T> AE_WRAP T as(Object value) {
    if constexpr (__is_same(T, Object)) {
        return value;
    } else if constexpr (__is_pointer(T)) {
        return (T)marker::pure("address_of({})", value.word);
    } else if constexpr (__is_enum(T)) {
        return static_cast<T>(marker::to_number<__underlying_type(T)>(value.word));
    } else if constexpr (!__is_void(T)) {
        return marker::to_number<T>(value.word);
    }
}

// Evaluates a Python expression here and now. Each {} takes the next argument, {2} the third, and {*} all the rest.
template <class R = void, class... A> AE_WRAP R call(const char* python, const A&... arguments) {
    return as<R>({marker::effect(python, object(arguments).word...)});
}

// The same for an expression that changes nothing. It is dropped if unused, and evaluated once if its arguments are
// constant.
template <class R = Object, class... A> AE_WRAP R pure(const char* python, const A&... arguments) {
    return as<R>({marker::pure(python, object(arguments).word...)});
}

// A template argument, or the constant that it points to. A wrapper copies it at compile time, since Clang emits no
// definition of a class template's static member that is only ever a template argument.
template <class T> constexpr T setting(const T& value) { return value; }
template <class T> constexpr T setting(const T* value) { return *value; }

AE_WRAP Object text(const char* characters) { return {marker::from_text(characters)}; }

// A tuple of `count` numbers or objects, where the count is known only at run time.
template <class T> AE_WRAP Object items(const T* first, long count) {
    Object all = pure("()");
    for (long k = 0; k < count; ++k) all = pure("(*{}, {})", all, first[k]);
    return all;
}

// The code that runs while one of these lives is a vector function.
struct VectorScope {
    AE_WRAP VectorScope() { marker::enter(); }
    AE_WRAP ~VectorScope() { marker::leave(); }
};

// The base of every kind of vector register. A register is known by its address, so casts of references just work.
struct Register {
    AE_WRAP Register() { marker::effect("registers.declare({})", this); }
    AE_WRAP Register(const Register& other) : Register() { *this = other; }
    AE_WRAP Register(Register&& other) { *this = static_cast<Register&&>(other); }
    AE_WRAP void operator=(const Register& other) { marker::effect("registers.copy({}, {})", this, &other); }
    AE_WRAP void operator=(Register&& other) { marker::effect("registers.take({}, {})", this, &other); }

    // This register in Python: `__as(pure("ae.Reg.RegTensor"), dtype<T>())` or `__as(pure("ae.Reg.MaskReg"))`.
    AE_WRAP Object __as(Object kind, Object element = pure("None")) const {
        return {marker::effect("registers.at({}, {}, {})", this, kind.word, element.word)};
    }
    // Makes this the register that a Python call has returned.
    AE_WRAP void __bind(Object made) { marker::effect("registers.bind({}, {})", this, made.word); }

    char __unused;
};

// For arguments that Python changes in place: make the object, pass it, and then `update` the variable from it.
AE_WRAP Object counter(unsigned count) { return call<Object>("registers.counter({})", count); }
AE_WRAP void update(unsigned& count, Object counter) { count = call<unsigned>("registers.left({})", counter); }
template <class T> AE_WRAP void update(T*& address, Object pointer) {
    address = (T*)marker::effect("address_of({})", pointer.word);
}
}  // namespace __ae
