// What the routines' host functions take. A file that holds kernels shares these types with them.
#pragma once

#include <cstring>

#include "ae_questions.h"
#include "graph/types.h"
#include "kernel_tiling/kernel_tiling.h"
#include "platform/platform_ascendc.h"
#include "register/tilingdata_base.h"

#ifdef AE_WRAP
#include "kernel_operator.h"
#else
namespace ascend_emu {
namespace routine_types {
enum class ReducePattern : uint32_t { AR, RA };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class TopKAlgo { RADIX_SELECT, MERGE_SORT };
enum class TopKOrder { UNSET, LARGEST, SMALLEST };
enum class SortType { RADIX_SORT, MERGE_SORT };
enum class SinAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
enum class CosAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };

struct SinConfig {
    SinAlgo algo = SinAlgo::POLYNOMIAL_APPROXIMATION;
};
struct CosConfig {
    CosAlgo algo = CosAlgo::POLYNOMIAL_APPROXIMATION;
};
struct SortConfig {
    SortType type = SortType::RADIX_SORT;
    bool isDescend = false, hasSrcIndex = false, hasDstIndex = false;
};
struct TopKConfig {
    TopKAlgo algo = TopKAlgo::MERGE_SORT;
    TopKOrder order = TopKOrder::UNSET;
    bool sorted = true;
};
struct TransDataConfig {
    DataFormat srcFormat, dstFormat;
};
}  // namespace routine_types
}  // namespace ascend_emu

// Not members of it, so that a later kernel_operator.h can still declare its own.
namespace AscendC {
using namespace ::ascend_emu::routine_types;
}
#endif

namespace ascend_emu {

template <class... T> std::vector<int64_t> numbers(T... each) { return {static_cast<int64_t>(each)...}; }

// A struct goes either way as its bytes.
template <class T> std::vector<int64_t> bytesOf(const T& value) {
    const auto* first = reinterpret_cast<const unsigned char*>(&value);
    return {first, first + sizeof value};
}

template <class T> void fill(T& value, const std::vector<int64_t>& answer) {
    const std::vector<unsigned char> bytes(answer.begin() + 1, answer.end());
    std::memcpy(static_cast<void*>(&value), bytes.data(), bytes.size() < sizeof value ? bytes.size() : sizeof value);
}

}  // namespace ascend_emu
