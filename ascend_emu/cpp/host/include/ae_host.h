// What a program's own code calls in the runtime, beyond the vendor's names. Any C++11 compiler can read it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace ascend_emu {

// A line of the program. As a default argument it is the caller's.
struct Place {
    const char* file;
    int line;
    Place(const char* file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}
};

// A number between the chevrons of a launch: a count, a dim3, or the null pointer that older programs give.
struct Extent {
    int64_t x, y = 1, z = 1;
    Extent(const void* = nullptr) : x(0) {}
    template <class T, class = typename std::enable_if<std::is_arithmetic<T>::value || std::is_enum<T>::value>::type>
    Extent(T count) : x(static_cast<int64_t>(count)) {}
    template <class T, class = decltype(T::z)> Extent(const T& dim) : x(dim.x), y(dim.y), z(dim.z) {}
};

struct Configuration {
    Place place;
    Extent blocks, threads, ubBytes;
    void* stream;
};

// A kernel in a compiled source file. The compiler writes these.
struct Kernel {
    const char* unit;  // the file's device code, as text
    const char* symbol;
};

// An argument for a kernel whose parameters the caller does not know.
struct Argument {
    char kind;  // 'i', 'f' or 'p'
    uint64_t bits;
    std::size_t pointeeSize;  // of a struct, which the kernel may take by value
};

}  // namespace ascend_emu

extern "C" {
// Between these two, a call of a kernel is a launch. A test goes on after a fault, and its end gives their text or
// null.
void aeBeginLaunch(const ascend_emu::Configuration* configuration, bool isTest);
const char* aeEndLaunch();
void aeLaunchWith(const ascend_emu::Configuration* configuration, const ascend_emu::Kernel* kernel,
                  const ascend_emu::Argument* arguments, std::size_t count);
// Puts a question to the emulator, and gives its answer, which is valid until the thread asks again.
const char* aeAsk(const ascend_emu::Place* place, const char* topic, const char* question);
}

namespace ascend_emu {

// `kernel<<<configuration>>>(arguments)` is compiled as `Launching({}, configuration) ? void() : kernel(arguments)`.
struct Launching {
    Launching(Place place, Extent blocks, Extent threads, Extent ubBytes, void* stream) {
        const Configuration configuration{place, blocks, threads, ubBytes, stream};
        aeBeginLaunch(&configuration, false);
    }
    Launching(Place place, Extent blocks, Extent ubBytes = {}, void* stream = nullptr)
        : Launching(place, blocks, {}, ubBytes, stream) {}
    ~Launching() { aeEndLaunch(); }
    explicit operator bool() const { return false; }
};

template <class T>
auto pointeeSize(T* pointer) -> typename std::enable_if<std::is_class<T>::value, decltype(sizeof(T))>::type {
    return pointer ? sizeof(T) : 0;
}
inline std::size_t pointeeSize(const volatile void*) { return 0; }

template <class T> Argument argument(T* pointer) {
    return {'p', reinterpret_cast<uint64_t>(pointer), pointeeSize(pointer)};
}
inline Argument argument(std::nullptr_t) { return {'p', 0, 0}; }
template <class T>
typename std::enable_if<std::is_integral<T>::value || std::is_enum<T>::value, Argument>::type argument(T value) {
    return {'i', static_cast<uint64_t>(value), 0};
}
inline Argument argument(double value) {
    Argument made{'f', 0, 0};
    std::memcpy(&made.bits, &value, sizeof value);
    return made;
}

// What ACLRT_LAUNCH_KERNEL calls. The count of blocks comes first, so its conversion notes the caller's line.
struct Blocks {
    int64_t count;
    Place place;
    Blocks(int64_t count, const char* file = __builtin_FILE(), int line = __builtin_LINE())
        : count(count), place(file, line) {}
};

template <class... T> uint32_t launchWith(const Kernel& kernel, Blocks blocks, void* stream, T... given) {
    const Configuration configuration{blocks.place, blocks.count, {}, {}, stream};
    const Argument arguments[] = {argument(given)..., {}};
    aeLaunchWith(&configuration, &kernel, arguments, sizeof...(T));
    return 0;
}

}  // namespace ascend_emu

#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel
// The whole of a generated aclrtlaunch_<kernel>.h.
#define AE_DECLARE_LAUNCHER(kernel)                                                                                  \
    extern "C" const ::ascend_emu::Kernel aeKernel_##kernel;                                                         \
    template <class... T> uint32_t aclrtlaunch_##kernel(::ascend_emu::Blocks blocks, void* stream, T... arguments) { \
        return ::ascend_emu::launchWith(aeKernel_##kernel, blocks, stream, arguments...);                            \
    }
