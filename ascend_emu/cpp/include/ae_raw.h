// The types and constants that the compiler's intrinsics and the C API take.
#pragma once

namespace __ae::builtin {

#define AE_VECTOR(T, short_name, long_name)                 \
    using vector_##short_name = AscendC::Reg::RegTensor<T>; \
    using vector_##long_name = AscendC::Reg::RegTensor<T>;
AE_VECTOR(half, f16, half)
AE_VECTOR(float, f32, float)
AE_VECTOR(bfloat16_t, bf16, bfloat16_t)
AE_VECTOR(int8_t, s8, int8_t)
AE_VECTOR(int16_t, s16, int16_t)
AE_VECTOR(int32_t, s32, int32_t)
AE_VECTOR(int64_t, s64, int64_t)
AE_VECTOR(uint8_t, u8, uint8_t)
AE_VECTOR(uint16_t, u16, uint16_t)
AE_VECTOR(uint32_t, u32, uint32_t)
AE_VECTOR(uint64_t, u64, uint64_t)
AE_VECTOR(fp8_e4m3fn_t, f8e4m3, fp8_e4m3fn_t)
AE_VECTOR(fp8_e5m2_t, f8e5m2, fp8_e5m2_t)
AE_VECTOR(fp8_e8m0_t, f8e8m0, fp8_e8m0_t)
AE_VECTOR(hifloat8_t, hif8, hifloat8_t)
AE_VECTOR(fp4x2_e2m1_t, f4e2m1x2, fp4x2_e2m1_t)
AE_VECTOR(fp4x2_e1m2_t, f4e1m2x2, fp4x2_e1m2_t)
AE_VECTOR(int4x2_t, s4x2, int4x2_t)
#undef AE_VECTOR
using vector_bool = AscendC::Reg::MaskReg;
using vector_align = AscendC::Reg::UnalignReg;
using vector_load_unalign = vector_align;
using vector_store_unalign = vector_align;
using vector_address = AscendC::Reg::AddrReg;
using addr_reg = vector_address;
using iter_reg = vector_address;

// Strides count elements, from the outermost loop to the innermost.
template <class T> struct __Address {
    using Stride = uint32_t;
    static AE_WRAP addr_reg of(Stride a) { return AscendC::Reg::CreateAddrReg<T>(0, a); }
    static AE_WRAP addr_reg of(Stride a, Stride b) { return AscendC::Reg::CreateAddrReg<T>(0, a, 0, b); }
    static AE_WRAP addr_reg of(Stride a, Stride b, Stride c) {
        return AscendC::Reg::CreateAddrReg<T>(0, a, 0, b, 0, c);
    }
    static AE_WRAP addr_reg of(Stride a, Stride b, Stride c, Stride d) {
        return AscendC::Reg::CreateAddrReg<T>(0, a, 0, b, 0, c, 0, d);
    }
};
#define AE_ADDRESS(name, bits)                                        \
    template <class... A> AE_WRAP addr_reg name##bits(A... strides) { \
        return __Address<uint##bits##_t>::of(strides...);             \
    }
#define AE_ADDRESSES(name) AE_ADDRESS(name, 8) AE_ADDRESS(name, 16) AE_ADDRESS(name, 32)
AE_ADDRESSES(vag_b)
AE_ADDRESSES(asc_update_addr_reg_b)
AE_ADDRESSES(asc_create_iter_reg_b)
#undef AE_ADDRESSES
#undef AE_ADDRESS

using __Pattern = AscendC::Reg::MaskPattern;
inline constexpr __Pattern PAT_ALL = __Pattern::ALL, PAT_ALLF = __Pattern::ALLF, PAT_H = __Pattern::H,
                           PAT_Q = __Pattern::Q, PAT_M3 = __Pattern::M3, PAT_M4 = __Pattern::M4,
                           PAT_VL1 = __Pattern::VL1, PAT_VL2 = __Pattern::VL2, PAT_VL3 = __Pattern::VL3,
                           PAT_VL4 = __Pattern::VL4, PAT_VL8 = __Pattern::VL8, PAT_VL16 = __Pattern::VL16,
                           PAT_VL32 = __Pattern::VL32, PAT_VL64 = __Pattern::VL64, PAT_VL128 = __Pattern::VL128;

using __MergeMode = AscendC::Reg::MaskMergeMode;
inline constexpr __MergeMode MODE_ZEROING = __MergeMode::ZEROING, MODE_MERGING = __MergeMode::MERGING,
                             MODE_UNKNOWN = __MergeMode::ZEROING;

enum __PostUpdate { POST_UPDATE };

using __Half = AscendC::Reg::HighLowPart;
using __Load = AscendC::Reg::LoadDist;
using __Store = AscendC::Reg::StoreDist;
using __MaskDist = AscendC::Reg::MaskDist;
using __Part = AscendC::Reg::RegLayout;
using __Round = AscendC::RoundMode;
using __Order = AscendC::Reg::IndexOrder;
using __Stored = AscendC::Reg::GatherMaskMode;
using __Bins = AscendC::Reg::HistogramsBinType;

// Only the compiler for arch 3510 takes these short names from its users.
#if __NPU_ARCH__ == 3510
inline constexpr __Half LOWER = __Half::LOWEST, HIGHER = __Half::HIGHEST, POS_LOWEST = LOWER, POS_HIGHEST = HIGHER;
inline constexpr __MaskDist US = __MaskDist::DIST_US, DS = __MaskDist::DIST_DS, PK = __MaskDist::DIST_PACK;
inline constexpr __Order INC_ORDER = __Order::INCREASE_ORDER, DEC_ORDER = __Order::DECREASE_ORDER;
inline constexpr __Stored MODE_NO_STORED = __Stored::NO_STORE_REG, MODE_STORED = __Stored::STORE_REG;
inline constexpr __Bins Bin_N0 = __Bins::BIN0, Bin_N1 = __Bins::BIN1;
inline constexpr auto SPR_AR = AscendC::Reg::SpecialPurposeReg::AR;
inline constexpr __Load NORM = __Load::DIST_NORM, BLK = __Load::DIST_BLK, BRC_B8 = __Load::DIST_BRC_B8,
                        BRC_B16 = __Load::DIST_BRC_B16, BRC_B32 = __Load::DIST_BRC_B32, US_B8 = __Load::DIST_US_B8,
                        US_B16 = __Load::DIST_US_B16, DS_B8 = __Load::DIST_DS_B8, DS_B16 = __Load::DIST_DS_B16,
                        E2B_B16 = __Load::DIST_E2B_B16, E2B_B32 = __Load::DIST_E2B_B32,
                        UNPK_B8 = __Load::DIST_UNPACK_B8, UNPK_B16 = __Load::DIST_UNPACK_B16,
                        UNPK_B32 = __Load::DIST_UNPACK_B32, UNPK4_B8 = __Load::DIST_UNPACK4_B8,
                        DINTLV_B8 = __Load::DIST_DINTLV_B8, DINTLV_B16 = __Load::DIST_DINTLV_B16,
                        DINTLV_B32 = __Load::DIST_DINTLV_B32;
inline constexpr __Store NORM_B8 = __Store::DIST_NORM_B8, NORM_B16 = __Store::DIST_NORM_B16,
                         NORM_B32 = __Store::DIST_NORM_B32, ONEPT_B8 = __Store::DIST_FIRST_ELEMENT_B8,
                         ONEPT_B16 = __Store::DIST_FIRST_ELEMENT_B16, ONEPT_B32 = __Store::DIST_FIRST_ELEMENT_B32,
                         PK_B16 = __Store::DIST_PACK_B16, PK_B32 = __Store::DIST_PACK_B32,
                         PK_B64 = __Store::DIST_PACK_B64, PK4_B32 = __Store::DIST_PACK4_B32,
                         INTLV_B8 = __Store::DIST_INTLV_B8, INTLV_B16 = __Store::DIST_INTLV_B16,
                         INTLV_B32 = __Store::DIST_INTLV_B32;
inline constexpr __Part PART_EVEN = __Part::ZERO, PART_ODD = __Part::ONE, PART_P0 = __Part::ZERO, PART_P1 = __Part::ONE,
                        PART_P2 = __Part::TWO, PART_P3 = __Part::THREE;
inline constexpr __Round ROUND_R = __Round::CAST_RINT, ROUND_A = __Round::CAST_ROUND, ROUND_F = __Round::CAST_FLOOR,
                         ROUND_C = __Round::CAST_CEIL, ROUND_Z = __Round::CAST_TRUNC, ROUND_O = __Round::CAST_ODD,
                         ROUND_H = __Round::CAST_HYBRID;
inline constexpr auto RS_DISABLE = AscendC::Reg::SatMode::NO_SAT, RS_ENABLE = AscendC::Reg::SatMode::SAT;
#endif

struct __Fence {
    using Kind = AscendC::Reg::MemType;
    Kind earlier, later;
};
template <class = void> AE_WRAP Object __object(__Fence fence) { return pure("({}, {})", fence.earlier, fence.later); }
#define AE_FENCE(name, earlier, later) inline constexpr __Fence name{__Fence::Kind::earlier, __Fence::Kind::later};
AE_FENCE(VV_ALL, VEC_ALL, VEC_ALL)
AE_FENCE(VST_VLD, VEC_STORE, VEC_LOAD)
AE_FENCE(VLD_VST, VEC_LOAD, VEC_STORE)
AE_FENCE(VST_VST, VEC_STORE, VEC_STORE)
#if __NPU_ARCH__ == 3510
AE_FENCE(VS_ALL, VEC_ALL, SCALAR_ALL)
AE_FENCE(VST_LD, VEC_STORE, SCALAR_LOAD)
AE_FENCE(VST_ST, VEC_STORE, SCALAR_STORE)
AE_FENCE(VLD_ST, VEC_LOAD, SCALAR_STORE)
AE_FENCE(SV_ALL, SCALAR_ALL, VEC_ALL)
AE_FENCE(ST_VLD, SCALAR_STORE, VEC_LOAD)
AE_FENCE(ST_VST, SCALAR_STORE, VEC_STORE)
AE_FENCE(LD_VST, SCALAR_LOAD, VEC_STORE)
AE_FENCE(SS_ALL, SCALAR_ALL, SCALAR_ALL)
AE_FENCE(ST_LD, SCALAR_STORE, SCALAR_LOAD)
AE_FENCE(ST_ST, SCALAR_STORE, SCALAR_STORE)
AE_FENCE(LD_ST, SCALAR_LOAD, SCALAR_STORE)
#endif
#undef AE_FENCE

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };
enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };
enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum pad_t { PAD_NONE };
enum ub_addr8_t { VA0, VA1, VA2, VA3, VA4, VA5, VA6, VA7 };
inline constexpr uint8_t ASC_VDEQ_SIZE = 16, ASC_C_API_MRGSORT_ELEMENT_LEN = 4;

union asc_ndim_pad_count_config {
    uint64_t config = 0;
    struct {
        uint8_t loop1_lp_count, loop1_rp_count, loop2_lp_count, loop2_rp_count;
        uint8_t loop3_lp_count, loop3_rp_count, loop4_lp_count, loop4_rp_count;
    };
};
using __PadCounts = const asc_ndim_pad_count_config&;
template <class = void> AE_WRAP Object __object(__PadCounts counts) { return pure("{}", counts.config); }

template <class = void> AE_WRAP void asc_get_vms4_sr(uint16_t counts[4]) {
    auto result = call<Object>("ae.GetMrgSortResult()");
    for (int k = 0; k < 4; ++k) counts[k] = pure<uint16_t>("{}[{}]", result, k);
}
AE_WRAP constexpr uint64_t asc_get_phy_buf_addr(uint64_t offset) { return offset; }

// A copy's hint to L2 changes no value.
enum class asc_load_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM,
    NORMAL_LAST_VICTIM,
    NORMAL_PERSISTENT,
    NOTALLOC_KEEP = 4,
    NOTALLOC_CLEAN,
    NOTALLOC_DROP
};
enum class asc_store_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM,
    NORMAL_LAST_VICTIM,
    NORMAL_PERSISTENT,
    NOTALLOC_CLEAN = 4
};
struct __CacheHint {
    template <class T> AE_WRAP __CacheHint(T) {}
};

AE_WRAP constexpr int64_t asc_get_vf_len() { return AscendC::GetVecLen(); }

}  // namespace __ae::builtin
