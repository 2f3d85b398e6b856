"""Copies, synchronisation and the scalar unit."""

from ascend_emu.cpp.declare.rows import Namespace, Row, Struct

_IN, _OUT, _WITHIN = "Local<T> dst, Global<T> src", "Global<T> dst, Local<T> src", "Local<T> dst, Local<T> src"
_PADDING = "T, PaddingMode mode = PaddingMode::Normal"
_MAILBOX = "Global<i32> gmWorkspace, Local<i32> ubWorkspace"
_BITS = "i8 startBit, i8 endBit"

STRUCTS = [
    Struct("DataCopyParams", "u16 blockCount, blockLen, srcStride/srcGap, dstStride/dstGap", [4]),
    Struct("DataCopyExtParams", "u16 blockCount, u32 blockLen, __Gap srcStride, dstStride, u32 rsv", [5]),
    Struct("DataCopyPadParams", "bool isPad, u8 leftPadding, rightPadding, u64 paddingValue", [4]),
    Struct("DataCopyPadExtParams", "bool isPad, u8 leftPadding, rightPadding, T paddingValue", [4], "class T"),
    Struct(
        "DataCopyEnhancedParams",
        "BlockMode blockMode, DeqScale deqScale, u64 deqValue, u8 sidStoreMode, bool isRelu, int padMode, "
        "u64 padValue, deqTensorAddr",
        [7],
    ),
    Struct(
        "Nd2NzParams",
        "u16 ndNum, nValue, u32 dValue, u64 srcNdMatrixStride, srcDValue, u16 dstNzC0Stride, dstNzNStride, "
        "u32 dstNzMatrixStride",
        [8],
    ),
    Struct(
        "Nz2NdParamsFull",
        "u16 ndNum, nValue, dValue, srcNdMatrixStride, srcNStride, dstDStride, dstNdMatrixStride",
        [7],
    ),
    Struct("SliceInfo", "u32 startIndex, endIndex, stride, burstLen, shapeValue", [4, 5]),
    Struct(
        "LoopModeParams",
        "u32 loop1Size, loop2Size, u64 loop1SrcStride, loop1DstStride, loop2SrcStride, loop2DstStride",
        [6],
    ),
    Struct(
        "MultiCopyLoopInfo NdDmaLoopInfo",
        "u64[dim] loopSrcStride, u32[dim] loopDstStride, loopSize, u8[dim] loopLpSize, loopRpSize",
        template="u8 dim",
    ),
    Struct(
        "MultiCopyParams NdDmaParams", "MultiCopyLoopInfo<dim> loopInfo, T constantValue", template="class T, u8 dim"
    ),
    Struct(
        "NdDmaConfig MultiCopyConfig",
        "bool isNearestValueMode, u16 loopLpSize, loopRpSize, bool ascOptimize",
        constants="kDefaultNdDmaConfig kDefaultMultiCopyConfig",
        extra="static constexpr u16 unsetPad = 0xffff;",
    ),
    Struct("SyncAllConfig", "pipe_t triggerPipe = PIPE_ALL, waitPipe = PIPE_ALL", constants="DEFAULT_SYNC_ALL_CONFIG"),
]

ROWS = [
    *(
        Row("DataCopy", f"<T>({ends}, {extent})")
        for ends in (_IN, _OUT, _WITHIN)
        for extent in ("u32 count", "DataCopyParams repeatParams", "DataCopyParams bursts, DataCopyEnhancedParams more")
    ),
    Row("DataCopy", f"<T, bool _smallC0 = false>({_IN}, Nd2NzParams params)"),
    Row("DataCopy", f"<T>({_OUT}, Nz2NdParamsFull params)"),
    *(
        Row(
            "DataCopy",
            f"<T>({ends}, Array<SliceInfo, dimValue> dstSliceInfo, Array<SliceInfo, dimValue> srcSliceInfo, "
            "u32 dimValue = 1)",
        )
        for ends in (_IN, _OUT)
    ),
    Row("DataCopy", f"<T, u8 dim, NdDmaConfig config = kDefaultNdDmaConfig>({_IN}, MultiCopyParams<T, dim> params)"),
    Row("DataCopyPad", f"<{_PADDING}>({_IN}, DataCopyExtParams bursts, DataCopyPadExtParams<T> padParams)"),
    Row(
        "DataCopyPad",
        f"<{_PADDING}>({_IN}, DataCopyParams bursts, DataCopyPadParams padParams)",
    ),
    Row("DataCopyPad", f"<{_PADDING}>({_OUT}, DataCopyExtParams bursts)"),
    Row("DataCopyPad", f"<{_PADDING}>({_OUT}, DataCopyParams bursts)"),
    Row("SetPadValue", "<T, TPosition _pos = TPosition::MAX>(T paddingValue)", "$(..., T)"),
    Row("SetLoopModePara", "(LoopModeParams loopParams, DataCopyMVType type)"),
    Row("ResetLoopModePara", "(DataCopyMVType type)"),
    Row("NdDmaDci DisableDmaAtomic SetAtomicNone InitSocState", "()"),
    Row("InitOutput", "<T>(Global<T> gmWorkspaceAddr, u32 size, T value = 0)"),
    Row("SetAtomicAdd SetAtomicMax SetAtomicMin SetAtomicType", "<T>()", "$(T)"),
    Row("AtomicAdd AtomicMax AtomicMin AtomicExch", "<T>(Gm<T> address, T value) -> T"),
    Row("AtomicCas", "<T>(Gm<T> address, T value1, T value2) -> T"),
    # Synchronisation.
    Row("SetFlag WaitFlag", "<HardEvent event>(i32 eventID)", "$(event, ...)"),
    Row("PipeBarrier", "<pipe_t pipe>()", "$(pipe)"),
    Row("DataSyncBarrier", "<MemDsbT kind>()", "$(kind)"),
    Row("AllocMutexID", "() -> u8"),
    Row("ReleaseMutexID", "(u8 id)"),
    Row("SyncAll", "<bool isAIVOnly = true, SyncAllConfig config = DEFAULT_SYNC_ALL_CONFIG>()"),
    Row("SyncAll", f"<bool isAIVOnly = true>({_MAILBOX}, i32 usedCores = 0)"),
    Row("IBSet IBWait", f"<bool isAIVOnly = true>({_MAILBOX}, i32 blockIdx, i32 eventID)"),
    Row("CrossCoreSetFlag", "<u8 modeId, pipe_t pipe>(u16 flagId)", "$(modeId, pipe, flagId)"),
    Row("CrossCoreWaitFlag", "<u8 modeId, pipe_t pipe = PIPE_S>(u16 flagId)"),
    Row("CrossCoreWaitFlag", "(u16 flagId)"),
    *(
        Row(
            "DataCacheCleanAndInvalid",
            f"<T, CacheLine entireType, DcciDst dcciDst = DcciDst::CACHELINE_OUT>({kind}<T> dst)",
        )
        for kind in ("Global", "Local")
    ),
    Row("InitDetermineComputeWorkspace WaitPreBlock NotifyNextBlock", f"({_MAILBOX})"),
    # Hints.
    Row("DataCachePreload", "<T>(Global<u64> _src, T _cacheOffset)"),
    Row("ICachePreLoad", "(i64 _preFetchLen)"),
    Row("Nop", "<int _count = 1>()"),
    Row("SetNextTaskStart", "<pipe_t _vector = PIPE_MTE3, pipe_t _cube = PIPE_FIX, bool _force = false>()"),
    Row("WaitPreTaskEnd", "<bool _force = false>()"),
    Row("MetricsProfStart MetricsProfStop Trap", "()"),
    Row("MarkStamp", "<pipe_t _pipe, u16 _index>()"),
    Row("MarkStamp", "<pipe_t _pipe>(u16 _index)"),
    Row("PrintTimeStamp", "(u32 _descId)"),
    # The scalar unit.
    Row("GetSystemCycle GetICachePreloadStatus", "() -> i64"),
    Row("ReadGmByPassDCache", "<T>(Gm<T> addr) -> T"),
    Row("WriteGmByPassDCache", "<T>(Gm<T> addr, T value)"),
    Row("GetBlockIdx GetBlockNum GetSubBlockIdx GetSubBlockNum GetTaskRatio", "() -> i64"),
    Row("GetRuntimeUBSize", "() -> u32"),
    Row("SetCtrlSpr", f"<{_BITS}>(i64 value)", "$(startBit, endBit, value)"),
    Row("GetCtrlSpr", f"<{_BITS}>() -> i64", "$(startBit, endBit)"),
    Row("ResetCtrlSpr", f"<{_BITS}>()"),
    Row("SetSaturationFlag", "<SaturationMode mode>(bool enableSat)", "$(mode, enableSat)"),
    Row("GetSaturationFlag", "<SaturationMode mode>() -> bool"),
    Row("SetSaturationStrategy", "<OverrideStrategy strategy>()"),
    Row("GetSaturationStrategy", "() -> OverrideStrategy"),
    Row("GetSpr", "<SpecialPurposeReg spr>() -> i64"),
    Row("ClearSpr", "<SpecialPurposeReg spr>()"),
    Row(
        "GetBitCount ScalarGetCountOfValue GetSFFValue ScalarGetSFFValue",
        "<int countValue>(u64 valueIn) -> i64",
        pure=True,
    ),
    Row("CountLeadingZero ScalarCountLeadingZero", "(u64 valueIn) -> i64", pure=True),
    Row("CountBitsCntSameAsSignBit", "(i64 valueIn) -> i64", pure=True),
    Row("Cast ScalarCast", "<T, U, RoundMode roundMode>(T valueIn) -> U", "$(valueIn, U, roundMode)", pure=True),
    Row("GetShapeSize", "(const ShapeInfo& shapeInfo) -> u64", pure=True),
    Row("PopStackBuffer", "<T, TPosition position>(Out<LocalTensor<T>> popLocal) -> bool", "($(T, position), True)"),
    *(
        row
        for kind in ("Global", "Local")
        for row in (
            Row("DumpTensor", f"<T>({kind}<T> tensor, u32 desc, u32 dumpSize, [const ShapeInfo& shapeInfo])"),
            Row("DumpAccChkPoint", f"<T>({kind}<T> tensor, u32 index, u32 countOff, u32 dumpSize)"),
        )
    ),
]

SYSTEM = Namespace("ae_system.h", "AscendC", "ae", ROWS, STRUCTS)
