"""Register code for arch 3510. Use these inside a function marked with `ascend_emu.vector_function`."""

from typing import TYPE_CHECKING, NoReturn

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.addressing import AddrReg, CreateAddrReg
from ascend_emu.api.reg.arithmetic import (
    Abs,
    AbsSub,
    Add,
    AddC,
    AddCarryOut,
    AddCarryOuts,
    Adds,
    And,
    Axpy,
    Div,
    Exp,
    FusedAbsSub,
    FusedMulDstAdd,
    LeakyRelu,
    Ln,
    Log,
    Log2,
    Log10,
    MaskAnd,
    MaskNot,
    MaskOr,
    MaskXor,
    Max,
    Maxs,
    Min,
    Mins,
    Mul,
    Mula,
    MulAddDst,
    MulDstAdd,
    Mull,
    Muls,
    Neg,
    Not,
    Or,
    Prelu,
    Relu,
    ShiftLeft,
    ShiftLefts,
    ShiftRight,
    ShiftRights,
    Sqrt,
    Sub,
    SubC,
    SubCarryOut,
    SubCarryOuts,
    Xor,
)
from ascend_emu.api.reg.barriers import LocalMemBar
from ascend_emu.api.reg.casts import Cast, ExpSub, FusedExpSub, FusedMulsCast, MulsCast, Truncate
from ascend_emu.api.reg.enums import (
    CastTrait,
    DataCopyMode,
    DivSpecificMode,
    ExpSpecificMode,
    GatherMaskMode,
    HighLowPart,
    HistogramsBinType,
    HistogramsType,
    IndexOrder,
    LnSpecificMode,
    LoadDist,
    Log2SpecificMode,
    Log10SpecificMode,
    LogSpecificMode,
    MaskDist,
    MaskMergeMode,
    MaskPattern,
    MemType,
    PairReduce,
    PostLiteral,
    RegLayout,
    SatMode,
    SpecialPurposeReg,
    SqrtSpecificMode,
    StoreDist,
)
from ascend_emu.api.reg.indexed import DataCopyGather, DataCopyGatherB, DataCopyScatter, Gather, GatherB, Scatter
from ascend_emu.api.reg.masks import CreateMask, MoveMask, UpdateMask
from ascend_emu.api.reg.memory import DataCopy, LoadAlign, MaskGenWithRegTensor, StoreAlign
from ascend_emu.api.reg.rearranging import (
    Arange,
    DeInterleave,
    GatherMask,
    Interleave,
    MaskDeInterleave,
    MaskInterleave,
    MaskPack,
    MaskUnPack,
    Pack,
    PrefixSum,
    Squeeze,
    UnPack,
    Unsqueeze,
)
from ascend_emu.api.reg.reductions import (
    Histograms,
    PairReduceElem,
    PairReduceSum,
    Reduce,
    ReduceDataBlock,
    ReduceMax,
    ReduceMaxWithDataBlock,
    ReduceMin,
    ReduceMinWithDataBlock,
    ReduceSum,
    ReduceSumWithDataBlock,
)
from ascend_emu.api.reg.selection import (
    Compare,
    Compares,
    CompareScalar,
    Copy,
    Duplicate,
    MaskMov,
    MaskSel,
    Move,
    Select,
)
from ascend_emu.api.reg.unaligned import (
    ClearSpr,
    DataCopyUnAlign,
    DataCopyUnAlignPost,
    DataCopyUnAlignPre,
    GetSpr,
    Load,
    LoadUnAlign,
    LoadUnAlignPre,
    Store,
    StoreUnAlign,
    StoreUnAlignPost,
)
from ascend_emu.api.registers import (
    Counter,
    MaskReg,
    RegPair,
    RegTensor,
    RegTrait,
    RegTraitNumOne,
    RegTraitNumTwo,
    UnalignReg,
    UnalignRegForLoad,
    UnalignRegForStore,
    range,
)
from ascend_emu.isa.enums import ReduceType, RoundMode
from ascend_emu.missing import explain_missing

if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        raise explain_missing("Reg", name, (each for each in globals() if each[0].isupper() or each == "range"))
