// The figures that kernels take from the vendor's headers.
#pragma once

inline constexpr uint64_t ASC_UB_SIZE = AE_UB_BYTES - (__NPU_ARCH__ == 2201 ? 256 : 0);

namespace AscendC {

inline constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

inline constexpr uint32_t TOTAL_UB_SIZE = AE_UB_BYTES, TMP_UB_SIZE = 8 * 1024;
inline constexpr uint32_t TMP_UB_OFFSET = (__NPU_ARCH__ == 2201 ? 184 : 248) * 1024;
inline constexpr int32_t TOTAL_VEC_LOCAL_SIZE = __NPU_ARCH__ == 3002 ? 184 * 1024 : TMP_UB_OFFSET;
inline constexpr size_t RESERVED_WORKSPACE = (__NPU_ARCH__ == 2002 ? 2 : 16) * 1024 * 1024;

inline constexpr uint16_t ONE_BLK_SIZE = 32;
inline constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256, DEFAULT_BLOCK_SIZE = 256, DEFAULT_C0_SIZE = 32, BLOCK_CUBE = 16,
                         CUBE_MAX_SIZE = 256, BYTE_PER_FRACTAL = 512, ONE_BYTE_BIT_SIZE = 8;
inline constexpr uint8_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
inline constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
inline constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
inline constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, ONE_REPEAT_HALF_SIZE = 128,
                          ONE_REPEAT_FLOAT_SIZE = 64, HALF_REPEAT_SIZE = 128, FLOAT_REPEAT_SIZE = 64,
                          MAX_REPEAT_HALF_SIZE = 128 * 255, MAX_REPEAT_FLOAT_SIZE = 64 * 255, BRCB_BROADCAST_NUMBER = 8;

inline constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, MAX_REPEAT_TIMES = 255, HALF_FACTOR = 2,
                         FULL_MASK_LEN = 128, HALF_MASK_LEN = 64, MAX_BLOCK_COUNT = 4095, MAX_BLOCK_LEN = 65535,
                         NCHW_CONV_ADDR_LIST_SIZE = 16, K_MAX_DIM = 8, VREDUCE_PER_REP_OUTPUT = 2;
inline constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, HALF_DEFAULT_REPEAT_STRIDE = 4,
                         ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2, DEFAULT_DATA_COPY_NBURST = 1,
                         DEFAULT_DATA_COPY_STRIDE = 0, MRG_SORT_ELEMENT_LEN = 4, VDEQ_TENSOR_SIZE = 16;
inline constexpr uint64_t FULL_MASK = UINT64_MAX, MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {};
inline constexpr uint32_t F32_INF = 0x7f800000, F32_NEG_INF = 0xff800000, F32_NAN = 0x7fc00000;
inline constexpr uint32_t FMOD_ITERATION_NUM_MAX = 11;
inline constexpr uint16_t PHILOX_KEY_SIZE = 2, PHILOX_COUNTER_SIZE = 4;

// Some operators rely on these, which leak from the vendor's TopK.
inline constexpr uint32_t FOUR = 4, EIGHT = 8, SIXTEEN = 16;

#if __NPU_ARCH__ != 2002
inline constexpr uint32_t CACHE_LINE_SIZE = 64;
#endif
#if __NPU_ARCH__ == 3002 || __NPU_ARCH__ == 3510
inline constexpr uint32_t VECTOR_REG_WIDTH = 256;
#endif
#if __NPU_ARCH__ == 3510
inline constexpr uint32_t VECTOR_REG_WIDTH_2XVL = 512, ONE_BLOCK_SIZE = 32, B64_DATA_NUM_PER_REPEAT = 32;
using __Gap = int64_t;
#else
using __Gap = uint32_t;
#endif

AE_WRAP constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
AE_WRAP constexpr uint32_t GetVecLen() { return ONE_REPEAT_BYTE_SIZE; }
AE_WRAP constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }

using TEventID = int8_t;
using TTagType = int32_t;
using MutexID = uint8_t;
using PhiloxKey = uint32_t[PHILOX_KEY_SIZE];
using PhiloxCounter = uint32_t[PHILOX_COUNTER_SIZE];
struct BinaryDefaultType {};

// The routines' reductions take their pattern as a type.
namespace Pattern::Reduce {
#define AE_PATTERN(name)                                                                                    \
    struct name {                                                                                           \
        friend AE_WRAP __ae::Object __dtype(__ae::Type<name>) { return __ae::object(ReducePattern::name); } \
    };
AE_PATTERN(AR)
AE_PATTERN(RA)
AE_PATTERN(R)
AE_PATTERN(ARA)
AE_PATTERN(RAR)
#undef AE_PATTERN
}  // namespace Pattern::Reduce

}  // namespace AscendC

inline constexpr int32_t g_coreType = __NPU_ARCH__ == 2201 || __NPU_ARCH__ == 3510 ? AscendC::AIV : AscendC::MIX;
