"""The routines' tiling structs, which host code fills in. Python reads only the shapes among their fields."""

from ascend_emu.cpp.declare.rows import Namespace, Struct

_SOFTMAX = (
    "u32 srcM, srcK, srcSize, outMaxM, outMaxK, outMaxSize, splitM, splitK, splitSize, reduceM, reduceK, reduceSize, "
    "rangeM, tailM, tailSplitSize, tailReduceSize"
)
_ROWS = "bLength, sLength, hLength, originalHLength"
_SCRATCH = "tmpBufSize, oneTmpSize, firstTmpStartPos, secondTmpStartPos, thirdTmpStartPos, loopRound"
_ROUNDS = "inputRoundSize, inputTailSize, inputTailPos, meanVarRoundSize, meanVarTailSize, meanVarTailPos"
_STATISTICS = (
    "inputXSize, meanVarSize, numberOfTmpBuf, meanTmpTensorPos, meanTmpTensorSize, varianceTmpTensorPos, "
    f"varianceTmpTensorSize, {_SCRATCH}, {_ROUNDS}, bshCurLength, bsCurLength"
)
_WIDTHS = "tmpBuffer1BlockNum, tmpBuffer1RowNum, tmpBuffer2Offset, widthTiling, widthFractal, widthFractalTail"
_PLACES = ", ".join(f"{name}Pos, {name}Size" for name in ("pdVarTensor", "pdMeanTensor", "x1Tensor", "x2Tensor"))

STRUCTS = [
    Struct("SoftMaxTiling", _SOFTMAX),
    Struct("LogSoftMaxTiling", _SOFTMAX),
    Struct("LayerNormTiling", f"u32 {_ROWS}, {_STATISTICS}, float lastDimValueBack"),
    Struct("DeepNormTiling", f"u32 {_ROWS}, {_STATISTICS}, float lastDimValueBack"),
    Struct(
        "LayerNormSeparateTiling",
        "u32 aLength, rLength, halfAddRepeatTimes, rHeadLength, float k2Rec, k2RRec, u32 inputXSize, meanVarSize, "
        f"numberOfTmpBuf, varianceTmpTensorPos, varianceTmpTensorSize, {_SCRATCH}, {_ROUNDS}, arCurLength, aCurLength, "
        "float rValueBack",
    ),
    Struct(
        "LayerNormGradTiling",
        f"u32 stackBufferSize, {_ROWS}, oneCalSize, nohCalSize, loopNum, tailSize, nohTailSize, tmpTensorBSHPos, "
        f"tmpTensorBSHSize, {_PLACES}, x3TensorPos, x3TensorSize, tmpTensorPos, tmpTensorSize, tmpTensor1Pos, "
        "tmpTensor1Size, tmpTensor2Pos, tmpTensor2Size, lastDimValueBack, lastDimValueBackMulTwo",
    ),
    Struct(
        "LayerNormGradBetaTiling",
        f"u32 stackBufferSize, {_ROWS}, bshLength, bsLength, oneCalSize, numberOfTmpBuf, loopRound, inputTailSize, "
        "inputTailPos, bsTailSize, bshCurLength, bsCurLength, gammaTempTensorPos, betaTempTensorPos, "
        "inputDyTmpTensorPos, resForGammaTmpTensorPos, reserved",
    ),
    Struct(
        "RmsNormTiling",
        f"u32 {_ROWS}, float reciprocalOfHLength, u32 mainBshLength, mainBsLength, mainBsLengthAlign, loopRound, "
        "inputTailPos, tailBshLength, tailBsLength",
    ),
    Struct(
        "BatchNormTiling",
        f"u32 originalBLength, meanVarSize, meanTmpTensorPos, varianceTmpTensorPos, {_SCRATCH}, inputTailSize, "
        "inputTailPos, meanVarTailSize, meanVarTailPos, bshCurLength, shCurLength, float firstDimValueBack, "
        "u32 castHalfRepStride, shCurLengthBlockNum, castHalfOutRepStride",
    ),
    Struct(
        "GroupNormTiling",
        f"u32 n, c, hw, g, d, hwAlignSize, dhwAlignSize, {_STATISTICS}, float factor, bool smallShape",
    ),
    Struct(
        "PadTiling",
        "u32 srcHeight, srcWidth, srcOriWidth, widthWithoutLastBlock, blocksPerRow, heightTiling, heightFractal, "
        f"heightFractalTail, mainLoopOffset, tailBlockOffset, {_WIDTHS}, widthFractalTailAlingned, brcbTiling, "
        "brcbFractal, brcbFractalTail, maxRepeatTimes, brcbTilingRepeatTimes, brcbTilingRepeatTimesTail, "
        "brcbFractalTailRepeatTimes, brcbFractalTailRepeatTimesTail, reserved",
    ),
    Struct("UnPadTiling", f"u32 srcHeight, srcWidth, {_WIDTHS}"),
    Struct(
        "TopkTiling",
        "i32 tmpLocalSize, allDataSize, innerDataSize, u32 sortRepeat, i32 mrgSortRepeat, kAlignFourBytes, "
        "kAlignTwoBytes, maskOffset, maskVreducev2FourBytes, maskVreducev2TwoBytes, mrgSortSrc1offset, "
        "mrgSortSrc2offset, mrgSortSrc3offset, mrgSortTwoQueueSrc1Offset, mrgFourQueueTailPara1, "
        "mrgFourQueueTailPara2, srcIndexOffset, u32 copyUbToUbBlockCount, i32 topkMrgSrc1MaskSizeOffset, "
        "topkNSmallSrcIndexOffset, u32 vreduceValMask0, vreduceValMask1, vreduceIdxMask0, vreduceIdxMask1, u16 "
        + ", ".join(f"vreducehalfValMask{k}" for k in range(8)),
    ),
    Struct("ConfusionTransposeTiling", "u32 " + ", ".join(f"param{k}" for k in range(18))),
]

TILINGS = Namespace("kernel_tiling/kernel_tiling.h", "AscendC::tiling", "ae", structs=STRUCTS)
