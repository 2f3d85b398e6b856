// Tests in the vendor's CPU-debug style. The host reads and writes what GmAlloc gives through plain pointers.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "acl/acl.h"
#include "ae_host.h"
#include "kernel_operator.h"
#include "securec.h"

extern "C" {
extern uint64_t g_tilingKey;
void* aeGmAlloc(std::size_t size);
void aeGmFree(void* memory);
}

enum addr_cal_mode_t { inc, dec };  // the compiler's, which tests name to tell it from std::dec
enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE, MIX_AIC_1_1 };

namespace AscendC {
using ::aeAtLine;
using ::KernelMode;

inline void* GmAlloc(std::size_t size) { return aeGmAlloc(size); }
inline void GmFree(void* memory) { aeGmFree(memory); }
// Each block is one vector core in any mode.
inline void SetKernelMode(KernelMode) {}
}  // namespace AscendC

namespace ascend_emu {

// A fault is thrown, so that gtest fails the test that caused it and goes on to the next.
template <class Call> void runOnCpu(Place place, Extent blocks, const Call& call) {
    const Configuration configuration{place, blocks, {}, {}, nullptr};
    aeBeginLaunch(&configuration, true);
    call();
    if (const char* faults = aeEndLaunch()) throw std::runtime_error(faults);
}

}  // namespace ascend_emu

#define GmAlloc(...) aeAtLine(__FILE__, __LINE__, ::AscendC::GmAlloc)(__VA_ARGS__)
#define GmFree(...) aeAtLine(__FILE__, __LINE__, ::AscendC::GmFree)(__VA_ARGS__)
#define ICPU_SET_TILING_KEY(key) (g_tilingKey = (key))
#define ICPU_RUN_KF(kernel, blocks, ...) ::ascend_emu::runOnCpu({}, blocks, [&] { (kernel)(__VA_ARGS__); })
