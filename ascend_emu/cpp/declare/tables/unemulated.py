"""What is declared only to be refused by name, so that a file which also holds cube code still compiles."""

from ascend_emu.cpp.declare.rows import REFUSED, Namespace, Row, Struct

# Four values in braces are a DataCopyParams.
_ANY_ARGUMENTS = "template <class... A, class = std::enable_if_t<sizeof...(A) != 4>> constexpr %s(const A&...) {}"
_IN, _OUT, _WITHIN = "Local<T> dst, Global<U> src", "Global<T> dst, Local<U> src", "Local<T> dst, Local<U> src"
_TILE = "u16 startIndex, u8 repeatTimes, u16 srcStride, u8 sid, u16 dstGap, bool ifTranspose, u8 addrMode"
_FIXPIPE = (
    "u16 nSize, mSize, srcStride, u32 dstStride, QuantMode_t quantPre, u64 deqScalar, u16 ndNum, srcNdStride, "
    "dstNdStride, bool reluEn, u8 unitFlag, bool isChannelSplit"
)

# Each takes any arguments: see AE_UNEMULATED.
ANY_ARGUMENTS = {
    "AscendC": "Mmad MmadWithSparse LoadData LoadDataWithTranspose LoadDataWithSparse LoadImageToLocal InitConstValue "
    "Fixpipe SetFixPipeConfig SetFixpipeNz2ndFlag SetFixpipePreQuantFlag SetHF32Mode SetHF32TransMode "
    "SetMMLayoutTransform SetFmatrix SetLoadDataBoundary SetLoadDataRepeat SetLoadDataPaddingValue BroadCastVecToMM "
    "Gemm Conv2D DataCopyL1ToUB GetHcclContext CheckLocalMemoryIA GetProgramCounter GetArchVersion "
    "SetStoreAtomicConfig GetStoreAtomicConfig",
    "__ae::builtin": "asc_get_arch_ver asc_get_core_id asc_get_status asc_get_overflow_status asc_get_program_counter "
    "asc_get_ffts_base_addr asc_set_ffts_base_addr asc_get_phy_stack_base asc_get_smmu_tag_version "
    "asc_get_sys_virtual_base asc_dci asc_set_store_atomic_config_v1 asc_set_store_atomic_config_v2",
}

STRUCTS = [
    Struct(name, fields, extra=_ANY_ARGUMENTS % name)
    for name, fields in {
        "Dn2NzParams": "u32 dnNum, nValue, dValue, srcDnMatrixStride, srcDValue, dstNzC0Stride, dstNzNStride, "
        "dstNzMatrixStride",
        "DataCopyCO12DstParams": f"{_FIXPIPE}, u8 sid, reluPre, bool channelSplit, nz2ndEn",
        "MmadParams": "u16 m, n, k, u8 unitFlag, bool isBias, cmatrixSource, cmatrixInitVal, kDirectionAlign",
        "LoadData2DParams": _TILE,
        "LoadData2dTransposeParams": f"{_TILE}, u16 dstFracGap",
        "LoadData2DParamsV2": "u32 mStartPosition, kStartPosition, mStep, kStep, i32 srcStride, u16 dstStride, "
        "bool ifTranspose, u8 sid",
        "FixpipeParamsV220": _FIXPIPE,
    }.items()
]

ROWS = [
    *(
        Row("DataCopy", f"<T, U>({ends}, {params})", REFUSED, shown=f"DataCopy with {params.split()[-2]}")
        for ends, params in (
            (_IN, "Dn2NzParams params"),
            (_WITHIN, "Nd2NzParams params"),
            (_OUT, "DataCopyCO12DstParams params"),
            (_WITHIN, "DataCopyParams bursts, DataCopyEnhancedParams params"),
        )
    ),
    Row("DataCopy", f"<T, U>({_WITHIN}, DataCopyParams bursts)", REFUSED, shown="DataCopy between two types"),
    *(
        Row("DataCopyPad", f"<T, U>({_WITHIN}, {bursts} bursts, Nd2NzParams params)", REFUSED)
        for bursts in ("DataCopyParams", "DataCopyExtParams")
    ),
]

UNEMULATED = Namespace("ae_refused.h", "AscendC", "ae", ROWS, STRUCTS)
