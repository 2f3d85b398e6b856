"""Register code for arch 3510. Use these inside a function marked with `ascend_emu.vector_function`."""

from typing import TYPE_CHECKING, NoReturn

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.addressing import AddrReg, CreateAddrReg
from ascend_emu.api.reg.arithmetic import (
    Abs,
    AbsSub,
    Add,
    AddC,
    Adds,
    And,
    Axpy,
    Div,
    Exp,
    ExpSub,
    FusedAbsSub,
    FusedExpSub,
    FusedMulDstAdd,
    LeakyRelu,
    Ln,
    Log,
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
    Xor,
)
from ascend_emu.api.reg.casts import Cast, Truncate
from ascend_emu.api.reg.enums import (
    CastTrait,
    DataCopyMode,
    DivSpecificMode,
    ExpSpecificMode,
    GatherMaskMode,
    HighLowPart,
    IndexOrder,
    LnSpecificMode,
    LoadDist,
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
from ascend_emu.api.reg.memory import DataCopy, LoadAlign, LocalMemBar, MaskGenWithRegTensor, StoreAlign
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
from ascend_emu.api.registers import Counter, MaskReg, RegTensor, UnalignRegForLoad, UnalignRegForStore, range
from ascend_emu.isa.enums import ReduceType, RoundMode
from ascend_emu.missing import explain_missing

if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        raise explain_missing("Reg", name, (each for each in globals() if each[0].isupper() or each == "range"))
