"""What kernels call. The names, fields and argument orders are the vendor's."""

from ascend_emu.api import reg as Reg
from ascend_emu.api import simt as Simt
from ascend_emu.api.atomics import (
    AtomicAdd,
    AtomicCas,
    AtomicExch,
    AtomicMax,
    AtomicMin,
    DisableDmaAtomic,
    ReadGmByPassDCache,
    SetAtomicAdd,
    SetAtomicMax,
    SetAtomicMin,
    SetAtomicNone,
    SetAtomicType,
    WriteGmByPassDCache,
)
from ascend_emu.api.bits import (
    CeilDivision,
    CountBitsCntSameAsSignBit,
    CountLeadingZero,
    GetBitCount,
    GetSFFValue,
    ScalarCast,
    ScalarCountLeadingZero,
    ScalarGetCountOfValue,
    ScalarGetSFFValue,
    ToBfloat16,
    ToFloat,
)
from ascend_emu.api.blockwise import VdeqInfo, VectorPadding
from ascend_emu.api.buffers import GetTPipePtr, TBufPool, TPipe
from ascend_emu.api.casts import (
    AddDeqRelu,
    AddReluCast,
    Cast,
    CastDeq,
    CastDequant,
    MulCast,
    MulsCast,
    SetDeqScale,
    SubReluCast,
    Truncate,
)
from ascend_emu.api.control import (
    GetCtrlSpr,
    GetSaturationFlag,
    GetSaturationStrategy,
    InitSocState,
    ResetCtrlSpr,
    SetCtrlSpr,
    SetSaturationFlag,
    SetSaturationStrategy,
)
from ascend_emu.api.cross_core import (
    CrossCoreSetFlag,
    CrossCoreWaitFlag,
    GroupBarrier,
    IBSet,
    IBWait,
    InitDetermineComputeWorkspace,
    NotifyNextBlock,
    SyncAll,
    SyncAllConfig,
    WaitPreBlock,
)
from ascend_emu.api.elementwise import (
    Abs,
    AbsSub,
    Add,
    AddRelu,
    Adds,
    And,
    Ands,
    Div,
    DivConfig,
    Divs,
    Duplicate,
    ExpConfig,
    ExpSub,
    FusedAbsSub,
    FusedExpSub,
    FusedMulAdd,
    FusedMulAddRelu,
    LeakyRelu,
    Ln,
    LnConfig,
    Max,
    Maxs,
    Min,
    Mins,
    Mul,
    MulAddDst,
    MulAddRelu,
    Mull,
    Muls,
    Neg,
    Not,
    Or,
    Ors,
    Prelu,
    Reciprocal,
    ReciprocalConfig,
    Relu,
    Rsqrt,
    RsqrtConfig,
    ShiftLeft,
    ShiftRight,
    Sqrt,
    SqrtConfig,
    Sub,
    SubRelu,
    Subs,
)
from ascend_emu.api.formula import Condition, Formula, Value, Values
from ascend_emu.api.fractals import Nd2NzParams, Nz2NdParamsFull
from ascend_emu.api.gather import Brcb, Copy, CreateVecIndex, Gather, Gatherb, Scatter
from ascend_emu.api.hints import (
    DataCachePreload,
    GetICachePreloadStatus,
    GetSystemCycle,
    ICachePreLoad,
    MarkStamp,
    MetricsProfStart,
    MetricsProfStop,
    Nop,
    PrintTimeStamp,
    SetNextTaskStart,
    WaitPreTaskEnd,
)
from ascend_emu.api.lists import ListTensorDesc, TensorDesc
from ascend_emu.api.masks import MASK_PLACEHOLDER, ResetMask, SetMaskCount, SetMaskNorm, SetVectorMask, in_repeats
from ascend_emu.api.params import (
    BinaryConfig,
    BinaryRepeatParams,
    BrcbRepeatParams,
    CopyRepeatParams,
    DataCopyEnhancedParams,
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    DataCopyParams,
    GatherMaskParams,
    GatherRepeatParams,
    LoopModeParams,
    MrgSort4Info,
    MrgSortSrcList,
    MultiCopyConfig,
    MultiCopyLoopInfo,
    MultiCopyParams,
    NdDmaConfig,
    NdDmaLoopInfo,
    NdDmaParams,
    TransDataTo5HDParams,
    TransposeParamsExt,
    UnaryRepeatParams,
)
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.prints import PRINTF, DumpAccChkPoint, DumpTensor, printf
from ascend_emu.api.proposals import MrgSort4, ProposalConcat, ProposalExtract, RpSort16
from ascend_emu.api.queues import TQue, TQueBind
from ascend_emu.api.reductions import (
    BlockReduceMax,
    BlockReduceMin,
    BlockReduceSum,
    GetAccVal,
    GetReduceMaxMinCount,
    GetReduceRepeatMaxMinSpr,
    GetReduceRepeatSumSpr,
    PairReduceSum,
    ReduceDataBlock,
    ReducePairElem,
    ReduceRepeat,
    RepeatReduceSum,
    WholeReduceMax,
    WholeReduceMin,
    WholeReduceSum,
)
from ascend_emu.api.reg.enums import SpecialPurposeReg
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.reg.unaligned import ClearSpr, GetSpr
from ascend_emu.api.reuse import relocatable
from ascend_emu.api.routines import *
from ascend_emu.api.routines.bilinear import BilinearInterpolation
from ascend_emu.api.routines.power import Power, PowerAlgo, PowerConfig, portable_power
from ascend_emu.api.scratch import LocalMemAllocator, PopStackBuffer, TBuf
from ascend_emu.api.selection import Compare, Compares, CompareScalar, GetCmpMask, SetCmpMask
from ascend_emu.api.shapes import GetShapeSize, ShapeInfo
from ascend_emu.api.simt import asc_vf_call, dim3, simt_function
from ascend_emu.api.simt.division import GetUintDivMagicAndShift
from ascend_emu.api.slices import SliceInfo
from ascend_emu.api.sorting import GatherMask, GetMrgSortResult, Sort32
from ascend_emu.api.sync import (
    EVENT_ID0,
    EVENT_ID1,
    EVENT_ID2,
    EVENT_ID3,
    EVENT_ID4,
    EVENT_ID5,
    EVENT_ID6,
    EVENT_ID7,
    PIPE_ALL,
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_S,
    PIPE_V,
    AllocMutexID,
    CacheLine,
    DataCacheCleanAndInvalid,
    DataSyncBarrier,
    DcciDst,
    MemDsbT,
    Mutex,
    PipeBarrier,
    ReleaseMutexID,
    SetFlag,
    TQueSync,
    WaitFlag,
)
from ascend_emu.api.system import (
    GetBlockIdx,
    GetBlockNum,
    GetChip,
    GetDataBlockSizeInBytes,
    GetRuntimeUBSize,
    GetSubBlockIdx,
    GetSubBlockNum,
    GetTaskRatio,
    GetUBSizeInBytes,
    GetVecLen,
    Trap,
)
from ascend_emu.api.tensors import GlobalTensor, LocalTensor
from ascend_emu.api.transfers import DataCopy, DataCopyPad, NdDmaDci, ResetLoopModePara, SetLoopModePara, SetPadValue
from ascend_emu.api.transposes import NCHW_CONV_ADDR_LIST_SIZE, DeInterleave, Interleave, TransDataTo5HD
from ascend_emu.api.workspace import GetSysWorkSpacePtr, GetUserWorkspace, InitOutput, SetSysWorkspace
from ascend_emu.isa.enums import (
    CMPMODE,
    SELMODE,
    CacheMode,
    CacheRwMode,
    DataCopyMVType,
    DataFormat,
    DivAlgo,
    ExpAlgo,
    HardEvent,
    Hardware,
    LnAlgo,
    Log2Algo,
    Log10Algo,
    LogAlgo,
    MaskMode,
    OverrideStrategy,
    PaddingMode,
    ReciprocalAlgo,
    ReduceOrder,
    ReduceType,
    RoundMode,
    RsqrtAlgo,
    SaturationMode,
    SqrtAlgo,
    TPosition,
    TransposeType,
)

MicroAPI, QuePosition = Reg, TPosition
