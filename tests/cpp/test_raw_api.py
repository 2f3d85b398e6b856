"""The C API and the compiler's intrinsics, and register code in both of its spellings."""

import numpy as np
import pytest
from cpp.sources import Source, fault_of, needs_clang
from cpp.test_api import LANE, PRELUDE, X, first, result_of
from harness import A910
from numpy.testing import assert_array_equal

pytestmark = needs_clang

# BY_POINTER is IN_UB with the pointers p and q to a and b.
POINTERS = f"""{PRELUDE}#include "c_api/asc_simd.h"
#define BY_POINTER(name) \\
    void name##_on(__ubuf__ float* p, __ubuf__ float* q, __ubuf__ uint8_t* spare); \\
    IN_UB(name) {{ \\
        name##_on((__ubuf__ float*)a.GetPhyAddr(), (__ubuf__ float*)b.GetPhyAddr(), \\
                  (__ubuf__ uint8_t*)scratch.GetPhyAddr()); \\
    }} \\
    void name##_on(__ubuf__ float* p, __ubuf__ float* q, __ubuf__ uint8_t* spare)
"""

OLDER = Source(
    """
BY_POINTER(chain) {
    asc_mul_sync(q, p, p, 256);
    asc_sub_scalar(q, q, 2, 200);
}
BY_POINTER(masked) {
    asc_set_vector_mask(0, 0xff);
    vadd(q, p, p, 4, 1, 1, 1, 8, 8, 0);
    set_vector_mask(-1, -1);
}
BY_POINTER(floored) {
    asc_float2int32_rd_sync((__ubuf__ int32_t*)spare, p, 256);
    vconv_s322f32(q, (__ubuf__ int32_t*)spare, 4, 1, 1, 8, 8);
}
BY_POINTER(smaller) {
    vcmp_lt(p, q, 1, 1, 1, 1, 8, 8, 8);
    pipe_barrier(PIPE_V);
    vsel(q, p, q, 1, 1, 1, 1, 8, 8, 8, 0);
}
IN_UB(accumulator) {
    ReduceSum(b, b, scratch.ReinterpretCast<float>(), 100);
    PipeBarrier<PIPE_ALL>();
    int64_t bits = GetAccVal();
    b(1) = *(float*)&bits + GetAccVal<float>();
}
BY_POINTER(merged) {
    auto* indices = (__ubuf__ uint32_t*)spare;
    auto* runs = (__ubuf__ float*)spare + 64;
    asc_duplicate_sync(indices, 0, 64);
    asc_bitsort_sync(runs, p, indices, 2);
    __ubuf__ float* lists[] = {runs, runs + 64, runs, runs};
    asc_mrgsort4(q, lists, 1, 32, 32, 0, 0, false, 3);
}
BY_POINTER(maxima) { asc_repeat_reduce_max_only_value(q, p, 256); }
BY_POINTER(block_maxima) { vcgmax(q, p, 4, 1, 1, 8); }
BY_POINTER(reversed) {
    auto* offsets = (__ubuf__ uint32_t*)spare;
    for (int k = 0; k < 64; ++k) offsets[k] = 4 * (63 - k);
    set_flag(PIPE_S, PIPE_V, EVENT_ID1);
    wait_flag(PIPE_S, PIPE_V, EVENT_ID1);
    vgather((__ubuf__ uint32_t*)q, offsets, (uint64_t)p, 8, 1);
}
KERNEL copies(__gm__ float* x, __gm__ float* y) {
    asc_init();
    __ubuf__ float tile[32];
    asc_copy_gm2ub_align(tile, x, 2, 20, 0, 0, 12, 0);
    asc_sync_mte2(0);
    copy_ubuf_to_gm_align_b32(y, tile, 0, 2, 20, 0, 0, 0, 0);
}
KERNEL unordered(__gm__ float* x, __gm__ float* y) {
    __ubuf__ float tile[32];
    asc_copy_gm2ub(tile, x, 128);
    asc_copy_ub2gm(y, tile, 128);  // early
}
""",
    POINTERS,
)
OF_OLDER = {
    "chain": X * X - 2 * (np.arange(256) < 200).astype(np.float32),
    "masked": np.where(LANE < 8, X + X[LANE], 1),
    "floored": np.floor(X),
    "smaller": first(np.minimum(X[:64], 1)),
    "accumulator": first([100, 200]),
    "merged": first(np.kron(np.sort(X[:64])[::-1], [1, 0])),
    "maxima": first(X.reshape(4, 64).max(1)),
    "block_maxima": first(X.reshape(32, 8).max(1)),
    "reversed": first(X[63::-1]),
    "copies": first([*X[:5], *X[8:13]]),
}


@pytest.mark.parametrize("name", OF_OLDER)
def test_calls_on_pointers(name):
    assert_array_equal(result_of(getattr(OLDER, name), A910), OF_OLDER[name])


def test_they_are_checked_like_any_others():
    fault = fault_of(OLDER.unordered, X, X.copy(), chip=A910)
    assert (fault.kind, fault.line) == ("race", OLDER.line("early"))


REGISTERS = Source(
    """
#define VECTOR(name) \\
    __simd_vf__ inline void name##_vf(__ubuf__ float* p, __ubuf__ float* q); \\
    BY_POINTER(name) { asc_vf_call<name##_vf>(p, q); } \\
    __simd_vf__ inline void name##_vf(__ubuf__ float* p, __ubuf__ float* q)
constexpr Reg::CastTrait narrow{Reg::RegLayout::ZERO, Reg::SatMode::NO_SAT, Reg::MaskMergeMode::ZEROING,
                                RoundMode::CAST_RINT};
constexpr Reg::CastTrait widen{Reg::RegLayout::ZERO, Reg::SatMode::UNKNOWN, Reg::MaskMergeMode::ZEROING};
constexpr Reg::DivSpecificMode exact{Reg::MaskMergeMode::ZEROING, true, DivAlgo::PRECISION_0ULP_FTZ_FALSE};
IN_UB(older_names) {
    uint32_t left = 200;
    __VEC_SCOPE__ {
        MicroAPI::RegTensor<float> x;
        MicroAPI::MaskReg mask;
        for (uint16_t k = 0; k < 4; ++k) {
            mask = MicroAPI::UpdateMask<float>(left);
            MicroAPI::DataCopy(x, (__local_mem__ float*)a[k * 64].GetPhyAddr());
            MicroAPI::Muls(x, x, 2, mask);
            MicroAPI::DataCopy((__local_mem__ float*)b.GetPhyAddr() + k * 64, x, mask);
        }
    }
}
VECTOR(advancing) {
    using namespace Reg;
    RegTensor<float> x, three;
    RegTensor<half> h;
    MaskReg all = CreateMask<float>();
    Duplicate(three, 3);
    for (uint16_t k = 0; k < 4; ++k) {
        LoadAlign<float, PostLiteral::POST_MODE_UPDATE>(x, p, 64);
        Cast<half, float, narrow>(h, x, all);
        Cast<float, half, widen>(x, h, all);
        Div<float, &exact>(x, x, three, all);
        StoreAlign(q, x, CreateAddrReg<float>(k, 64), all);
    }
}
VECTOR(relabelled) {
    Reg::RegTensor<float> x;
    Reg::MaskReg all = Reg::CreateMask<float, Reg::MaskPattern::ALL>();
    Reg::LoadAlign(x, p);
    auto& bits = (Reg::RegTensor<uint32_t>&)x;
    Reg::ShiftLefts(bits, bits, int16_t(1), all);
    Reg::ShiftRights(bits, bits, int16_t(1), all);
    Reg::StoreAlign(q, x, all);
}
VECTOR(unaligned) {
    Reg::RegTensor<float> x;
    Reg::UnalignReg in, out;
    p += 3;
    Reg::LoadUnAlignPre(in, p);
    for (uint16_t k = 0; k < 3; ++k) {
        Reg::LoadUnAlign(x, in, p, 5);
        Reg::StoreUnAlign(q, x, out, 5);
    }
    Reg::StoreUnAlignPost(q, out, 0);
}
VECTOR(c_api) {
    vector_float x, scale;
    vector_int32_t whole;
    vector_bool mask, positive;
    uint32_t left = 100;
    asc_loadalign_brc(scale, p, 7);
    for (uint16_t k = 0; k < 2; ++k) {
        mask = asc_update_mask_b32(left);
        asc_loadalign_postupdate(x, p, 64);
        asc_gt_scalar(positive, x, 0, mask);
        asc_float2int32_ru(whole, x, mask);
        asc_int322float_rn(x, whole, mask);
        asc_select(x, x, scale, positive);
        asc_storealign(q, x, k * 64, mask);
    }
}
VECTOR(intrinsics) {
    uint32_t left = 10;
    vector_f32 x;
    vector_bool mask = plt_b32(left, POST_UPDATE), all = pset_b32(PAT_ALL);
    vdup(x, 4, mask, MODE_ZEROING);
    asc_storealign(q, x, all);
    mem_bar(VST_VLD);
    asc_loadalign(x, q);
    asc_reduce_sum(x, x, all);
    asc_storealign_1st(q, x, 64);
}
VECTOR(dumps) {
    vector_float x;
    asc_arange(x, 1);
    asc_dump<float>(x, 7, 2);
    asc_dump_ubuf<float>(q, 8, 1);
}
KERNEL strided(__gm__ float* x, __gm__ float* y) {
    __ubuf__ float tile[32];
    asc_copy_gm2ub_align(tile, x, 3, 12, 0, 0, false, 0, 40, 12);
    asc_sync();
    asc_copy_ub2gm_align(y, tile, 36);
}
""",
    POINTERS,
)
OF_REGISTERS = {
    "older_names": first(X[:200] * 2),
    "advancing": X.astype(np.float16).astype(np.float32) / 3,
    "relabelled": first(abs(X[:64])),
    "unaligned": first(X[3:18]),
    "c_api": first(np.where(X > 0, np.ceil(X), X[7])[:100]),
    "intrinsics": first([*[4] * 10, *[0] * 54, 40]),
    "strided": first(X[:30].reshape(3, 10)[:, :3].ravel()),
}


@pytest.mark.parametrize("name", OF_REGISTERS)
def test_register_code(name):
    assert_array_equal(result_of(getattr(REGISTERS, name)), OF_REGISTERS[name])


def test_a_vector_function_dumps_a_register_and_ub(capsys):
    result_of(REGISTERS.dumps)
    assert capsys.readouterr().out.splitlines() == [
        "DumpTensor: desc=7, addr=0x0, data_type=float32, position=REG, dump_size=2",
        "[1.000000, 2.000000]",
        "DumpTensor: desc=8, addr=0x400, data_type=float32, position=UB, dump_size=1",
        "[1.000000]",
    ]
