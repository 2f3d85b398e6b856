"""Instructions over UB."""

from ascend_emu.cpp.declare.rows import Namespace, Row, Struct

_OLDER, _NEWEST = (2002, 2201, 3002), (3510,)
_SET = "bool isSetMask = true"
_ONE, _TWO = "Local<T> dst, Local<T> src", "Local<T> dst, Local<T> src0, Local<T> src1"
_FROM_ONE, _FROM_TWO = "Local<T> dst, Local<U> src", "Local<T> dst, Local<U> src0, Local<U> src1"
_SIDE = "BinaryConfig config = DEFAULT_BINARY_CONFIG"
_ANY = "_T = BinaryDefaultType"
_STRIDES = "i32 dstRepStride, i32 srcBlkStride, i32 srcRepStride"
_ORDER = "ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX"

STRUCTS = [
    Struct(
        "UnaryRepeatParams",
        "u16 dstBlkStride, srcBlkStride, u8 dstRepStride, srcRepStride, bool halfBlock, repeatStrideMode, "
        "strideSizeMode, u32 blockNumber = 8",
        [4, 5],
    ),
    Struct(
        "BinaryRepeatParams",
        "u8 dstBlkStride, src0BlkStride, src1BlkStride, dstRepStride, src0RepStride, src1RepStride, "
        "bool repeatStrideMode, strideSizeMode, u32 blockNumber = 8",
        [6],
    ),
    Struct("BinaryConfig", "i8 scalarTensorIndex", constants="DEFAULT_BINARY_CONFIG"),
    Struct("BrcbRepeatParams", "u16 dstBlkStride, dstRepStride, u32 blockNumber = 8", [2]),
    Struct("GatherRepeatParams", "u8 dstBlkStride, u16 dstRepStride, u32 blockNumber = 8", [2]),
    Struct("CopyRepeatParams", "u16 dstStride, srcStride, dstRepeatSize, srcRepeatSize", [4]),
    Struct("GatherMaskParams", "u8 src0BlockStride, u16 repeatTimes, src0RepeatStride, u8 src1RepeatStride", [4]),
    Struct(
        "TransDataTo5HDParams", "bool dstHighHalf, srcHighHalf, u8 repeatTimes, u16 dstRepStride, srcRepStride", [5]
    ),
    Struct("TransposeParamsExt", "u16 nSize, cSize, hSize, wSize, TransposeType transposeType", [5]),
    Struct("MrgSortSrcList", "LocalTensor<T> src1, src2, src3, src4", [4], "class T"),
    Struct("MrgSort4Info", "u16[4] elementLengths, bool ifExhaustedSuspension, u16 validBit, repeatTimes", [4]),
    Struct("VdeqInfo", "float[16] vdeqScale, i16[16] vdeqOffset, bool[16] vdeqSignMode", [3]),
    *(
        Struct(f"{name}Config", f"{name}Algo algo", constants=f"DEFAULT_{name.upper()}_CONFIG")
        for name in ("Div", "Exp", "Ln", "Reciprocal", "Rsqrt", "Sqrt")
    ),
]


def _forms(
    names: str, types: str, operands: str, params: str, count: str = "const i32&", config: str = ""
) -> list[Row]:
    """The count form and the repeat form."""
    return [
        Row(names, f"<{types}, {config}>({operands}, {count} count)"),
        Row(names, f"<{types}, {_SET}, {config}>({operands}, {_repeats(params)})"),
    ]


def _repeats(params: str) -> str:
    return f"Mask<u64> mask, u8 repeatTime, {params}RepeatParams repeatParams"


def _configured(name: str, operands: str, params: str) -> list[Row]:
    return _forms(name, "T", operands, params, config=f"{name}Config config = DEFAULT_{name.upper()}_CONFIG")


def _either_side(names: str, template: str, start: str, end: str, scalar_last: bool = True) -> list[Row]:
    """On 3510 the scalar may come first, or be the first element of a tensor."""
    sides = ["Like<T> src0, Local<T> src1", "Local<T> src0, Local<T> src1"]
    sides += ["Local<T> src0, Like<T> src1"] * scalar_last
    return [Row(names, f"<{template}>({start}, {each}, {end})", arches=_NEWEST) for each in sides]


def _with_scalar() -> list[Row]:
    everywhere, rows = "Adds Muls Maxs Mins", []
    for extent in ("const i32& count", _repeats("Unary")):
        signature = f"<T, {_SET}>({_ONE}, const T& scalarValue, {extent})"
        rows += [Row(everywhere, signature, arches=_OLDER), Row("LeakyRelu ShiftLeft ShiftRight", signature)]
        # The form for tensors with traits names the scalar's type too. No default may let it match the others' calls.
        named = f"<T, _U, bool isSetMask>({_ONE}, const T& scalarValue, {extent})"
        rows += [Row(f"{everywhere} LeakyRelu ShiftLeft ShiftRight", named)]
        rows += _either_side(f"{everywhere} Subs Divs Ands Ors", f"{_ANY}, {_SET}, {_SIDE}, T", "Local<T> dst", extent)
    return rows


def _comparisons() -> list[Row]:
    names, rows = "Compares CompareScalar", []
    for extent in ("u32 count", _repeats("Unary")):
        end = f"CMPMODE cmpMode, {extent}"
        rows += [Row(names, f"<T, U, {_SET}>(Local<U> dst, Local<T> src0, T src1Scalar, {end})", arches=_OLDER)]
        rows += _either_side(names, f"{_ANY}, _U = void, {_SET}, {_SIDE}, T, U", "Local<U> dst", end)
    return rows


def _selections() -> list[Row]:
    start, rows = "Local<T> dst, Local<U> selMask", []
    for extent, flag in (("u32 count", ""), (_repeats("Binary"), _SET)):
        end, template = f"SELMODE selMode, {extent}", f"{_ANY}, _U = void, {flag}, {_SIDE}, T, U"
        rows += [
            Row("Select", f"<T, U, {flag}>({start}, Local<T> src0, Local<T> src1, {end})", arches=_OLDER),
            Row("Select", f"<T, U, {flag}>({start}, Local<T> src0, T src1, {end})", arches=_OLDER),
            *_either_side("Select", template, start, end),
        ]
    return rows


# Kernels pass these as template arguments, so a parameter is a reference wherever the vendor's is.
ROWS = [
    *_forms("Abs Not Relu", "T", _ONE, "Unary"),
    Row("Neg", f"<T>({_ONE}, u32 count)"),
    *(row for name in ("Exp", "Ln", "Reciprocal", "Rsqrt", "Sqrt") for row in _configured(name, _ONE, "Unary")),
    *_forms("Add Sub Mul Max Min And Or AddRelu SubRelu FusedMulAdd MulAddRelu FusedMulAddRelu", "T", _TWO, "Binary"),
    *_configured("Div", _TWO, "Binary"),
    *_forms("MulAddDst AddDeqRelu AddReluCast SubReluCast MulCast", "T, U", _FROM_TWO, "Binary"),
    Row("Prelu AbsSub FusedAbsSub", f"<T>({_TWO}, u32 count)"),
    Row("ExpSub FusedExpSub", f"<T, U>({_FROM_TWO}, u32 count)"),
    Row("Mull", "<T>(Local<T> dst0, Local<T> dst1, Local<T> src0, Local<T> src1, u32 count)"),
    *_with_scalar(),
    *(
        Row("ShiftRight", f"<{template}>({_ONE}, T scalarValue, {_repeats('Unary')}, bool roundEn)")
        for template in (f"T, {_SET}", "T, _U, bool isSetMask")
    ),
    Row("AddDeqRelu", f"<bool isSetMask>(Local<half> dst, Local<i32> src0, Local<i32> src1, {_repeats('Binary')})"),
    Row("ShiftLeft ShiftRight", f"<T, U>({_ONE}, Local<U> distances, i32 count)"),
    *_forms("Axpy", "T, U", f"{_FROM_ONE}, const U& scalarValue", "Unary"),
    Row("Duplicate", "<T>(Local<T> dst, const T& scalarValue, const i32& count)"),
    Row("Duplicate", f"<T>({_ONE}, i32 count)"),
    Row(
        "Duplicate",
        f"<T, {_SET}>(Local<T> dst, T scalarValue, Mask<u64> mask, u8 repeatTime, u16 blockStride, u8 repeatStride)",
    ),
    Row("CreateVecIndex", "<T>(Local<T> dst, T firstValue, u32 count)"),
    Row(
        "CreateVecIndex",
        "<T>(Local<T> dst, T firstValue, Mask<u64> mask, u8 repeatTime, u16 dstBlkStride, u8 dstRepStride)",
    ),
    # Conversions.
    *_forms("Cast", "T, U", f"{_FROM_ONE}, RoundMode roundMode", "Unary", "u32"),
    *_forms("CastDeq CastDequant", "T, U", _FROM_ONE, "Unary", "u32", "bool isVecDeq = true, bool halfBlock = true"),
    *_either_side("MulsCast", f"{_ANY}, _U = void, {_SIDE}, T, U", "Local<U> dst", "u32 count"),
    Row("Truncate", f"<T, RoundMode roundMode>({_ONE}, u32 count)"),
    Row("SetDeqScale", "(half scale)"),
    Row("SetDeqScale", "(float scale, i16 offset, bool signMode)"),
    Row("SetDeqScale", "<T>(Local<T> vdeq, VdeqInfo vdeqInfo)"),
    # Comparing and selecting.
    *_forms("Compare", "T, U", "Local<U> dst, Local<T> src0, Local<T> src1, CMPMODE cmpMode", "Binary", "u32"),
    Row(
        "Compare",
        f"<T, {_SET}>(Local<T> left, Local<T> right, CMPMODE relation, Mask<u64> lanes, BinaryRepeatParams params)",
    ),
    *_comparisons(),
    *_selections(),
    Row(
        "Select",
        "<T, SELMODE selMode>(Local<T> dst, Local<T> yes, Local<T> no, u8 repeatTime, BinaryRepeatParams repeatParams)",
        "$(..., repeatTime=repeatTime, repeatParams=repeatParams)",
    ),
    Row(
        "Select",
        "<T, U>(Local<T> dst, Local<U> selMask, Local<T> src0, u8 repeatTime, BinaryRepeatParams repeatParams)",
        "$(..., repeatTime=repeatTime, repeatParams=repeatParams, selMode=ae.SELMODE.VSEL_TENSOR_SCALAR_MODE)",
    ),
    Row("GetCmpMask SetCmpMask", "<T>(Local<T> bits)"),
    # Reductions.
    Row("ReduceSum", f"<T, {_SET}>({_ONE}, Local<T> sharedTmpBuffer, i32 count)"),
    Row("ReduceSum", f"<T>({_ONE}, Local<T> sharedTmpBuffer, Mask<i32> mask, i32 repeatTime, i32 srcRepStride)"),
    Row("ReduceMax ReduceMin", f"<T>({_ONE}, Local<T> sharedTmpBuffer, i32 count)"),
    Row(
        "ReduceMax ReduceMin",
        f"<T>({_ONE}, Local<T> sharedTmpBuffer, i32 count, bool calIndex)",
        "$(..., calIndex=calIndex)",
    ),
    Row(
        "ReduceMax ReduceMin",
        f"<T>({_ONE}, Local<T> sharedTmpBuffer, Mask<i32> mask, i32 repeatTime, i32 srcRepStride, [bool calIndex])",
    ),
    Row(
        "ReduceDataBlock ReducePairElem",
        f"<ReduceType reduceType, T, U, {_SET}>({_FROM_ONE}, Mask<i32> mask, i32 repeatTime, {_STRIDES})",
    ),
    Row(
        "ReduceRepeat",
        f"<ReduceType reduceType, T, U, {_SET}>({_FROM_ONE}, Mask<i32> mask, i32 repeatTime, {_STRIDES}, {_ORDER})",
    ),
    Row("WholeReduceMax WholeReduceMin", f"<T, {_SET}>({_ONE}, Mask<i32> mask, i32 repeatTime, {_STRIDES}, {_ORDER})"),
    Row(
        "WholeReduceSum", f"<T, {_SET}, U = T>(Local<U> dst, Local<T> src, Mask<i32> mask, i32 repeatTime, {_STRIDES})"
    ),
    Row(
        "BlockReduceSum BlockReduceMax BlockReduceMin PairReduceSum",
        f"<T, {_SET}>({_ONE}, i32 repeatTime, Mask<i32> mask, {_STRIDES})",
    ),
    Row(
        "RepeatReduceSum",
        f"<T, {_SET}, U = T>(Local<U> dst, Local<T> src, i32 repeatTime, i32 mask, i32 dstBlkStride, i32 srcBlkStride, "
        "i32 dstRepStride, i32 srcRepStride)",
    ),
    Row("GetReduceRepeatSumSpr GetAccVal", "<T>() -> T", "$(T)"),
    Row("GetReduceRepeatMaxMinSpr GetReduceMaxMinCount", "<T>(Out<T> maxMinValue, Out<T> maxMinIndex)", "$(T)"),
    Row("GetReduceRepeatMaxMinSpr GetReduceMaxMinCount", "<T>(Out<T> maxMinValue)", "$(T)[0]"),
    # Rearranging.
    Row("Copy", f"<T, {_SET}>({_ONE}, u32 count)"),
    Row("Copy", f"<T, {_SET}>({_ONE}, {_repeats('Copy')})"),
    Row("Brcb", f"<T>({_ONE}, u8 repeatTime, BrcbRepeatParams repeatParams)"),
    Row("Gather Scatter", f"<T>({_ONE}, Local<u32> offsets, u32 baseOffset, u32 count)"),
    Row(
        "Gather", f"<T>({_ONE}, Local<u32> srcOffset, u32 baseOffset, Mask<u64> mask, u8 repeatTime, u16 dstRepStride)"
    ),
    Row(
        "Scatter", f"<T>({_ONE}, Local<u32> dstOffset, u32 baseOffset, Mask<u64> mask, u8 repeatTime, u8 srcRepStride)"
    ),
    Row("Gatherb", f"<T>({_ONE}, Local<u32> offset, u8 repeatTime, GatherRepeatParams repeatParams)"),
    *(
        Row(
            "GatherMask",
            f"<{types}, GatherMaskMode _mode = GatherMaskMode::VERSION_V2>({_ONE}, {pattern} src1Pattern, "
            "bool reduceMode, u32 mask, GatherMaskParams gatherMaskParams, Out<u64> rsvdCnt)",
        )
        for types, pattern in (("T, U", "Local<U>"), ("T", "u8"))
    ),
    Row("Interleave DeInterleave", "<T>(Local<T> dst0, Local<T> dst1, Local<T> src0, Local<T> src1, i32 count)"),
    Row("DeInterleave", "<T>(Local<T> dst0, Local<T> dst1, Local<T> src, i32 srcCount)"),
    Row("Transpose", f"<T>({_ONE}, [Local<u8> sharedTmpBuffer, TransposeParamsExt transposeParams])"),
    *(
        Row("TransDataTo5HD", f"<T>({rows} dstList, {rows} srcList, TransDataTo5HDParams params)", "$(..., dtype=T)")
        for rows in ("Array<LocalTensor<T>, 16>", "Array<u64, 16>", "Local<u64>")
    ),
    Row("Sort32", f"<T>({_ONE}, Local<u32> indices, i32 repeatTime)"),
    Row("MrgSort MrgSort4", "<T>(Local<T> dst, MrgSortSrcList<T> src, MrgSort4Info params)"),
    Row("RpSort16", f"<T>({_ONE}, i32 repeatTime)"),
    Row("ProposalConcat ProposalExtract", f"<T>({_ONE}, i32 repeatTime, i32 modeNumber)"),
    *_forms("VectorPadding", "T", f"{_ONE}, u8 padMode, bool padSide", "Unary", "u32"),
    Row("GetMrgSortResult", "(Out<u16> list1, Out<u16> list2, Out<u16> list3, Out<u16> list4)"),
    Row(
        "BilinearInterpolation",
        "<T>(Local<T> dst, Local<T> src0, Local<u32> src0Offset, Local<T> src1, Mask<u64> mask, u8 hRepeat, "
        "bool repeatMode, u16 dstBlkStride, u16 vROffset, u8 vRepeat, Local<u8> sharedTmpBuffer)",
    ),
    # The vendor's inner functions that its operators call.
    Row("DuplicateImpl", "<T>(Ub<T> dst, const T& scalarValue, const i32& count)", "ae.Duplicate(...)"),
    Row("DataCopyUB2GMImpl", "<T>(Gm<T> dst, Ub<T> src, DataCopyParams bursts)", "ae.DataCopy(...)"),
    Row(
        "DataCopyPadGm2UBImpl",
        "<T>(Ub<T> dst, Gm<T> src, DataCopyExtParams bursts, DataCopyPadExtParams<T> padParams)",
        "ae.DataCopyPad(...)",
    ),
    Row(
        "TransDataTo5HDImpl",
        "<T>(Array<T*, 16> dstList, Array<T*, 16> srcList, TransDataTo5HDParams params)",
        "ae.TransDataTo5HD(...)",
    ),
    # The mask register.
    Row("SetVectorMask", "<T, MaskMode _mode = MaskMode::NORMAL>(u64 maskHigh, u64 maskLow)"),
    Row("SetVectorMask", "<T, MaskMode mode = MaskMode::NORMAL>(i32 len)"),
    Row("ResetMask SetMaskCount SetMaskNorm", "()"),
]

VECTORS = Namespace("ae_vectors.h", "AscendC", "ae", ROWS, STRUCTS)
