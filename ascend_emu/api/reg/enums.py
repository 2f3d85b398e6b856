"""The vendor's enumerations and structs for register code."""

from enum import Enum, IntEnum
from typing import NamedTuple

from ascend_emu.isa.enums import DivAlgo, ExpAlgo, LnAlgo, Log2Algo, Log10Algo, LogAlgo, RoundMode, SqrtAlgo

LoadDist = Enum(
    "LoadDist",
    "DIST_NORM DIST_BRC_B8 DIST_BRC_B16 DIST_BRC_B32 DIST_US_B8 DIST_US_B16 DIST_DS_B8 DIST_DS_B16 DIST_UNPACK_B8 "
    "DIST_UNPACK_B16 DIST_UNPACK_B32 DIST_UNPACK4_B8 DIST_BLK DIST_E2B_B16 DIST_E2B_B32 DIST_DINTLV_B8 DIST_DINTLV_B16 "
    "DIST_DINTLV_B32",
)
StoreDist = Enum(
    "StoreDist",
    "DIST_NORM DIST_NORM_B8 DIST_NORM_B16 DIST_NORM_B32 DIST_FIRST_ELEMENT_B8 DIST_FIRST_ELEMENT_B16 "
    "DIST_FIRST_ELEMENT_B32 DIST_PACK_B16 DIST_PACK_B32 DIST_PACK_B64 DIST_PACK4_B32 DIST_INTLV_B8 DIST_INTLV_B16 "
    "DIST_INTLV_B32",
)
MaskDist = Enum("MaskDist", "DIST_NORM DIST_US DIST_DS DIST_PACK")
PostLiteral = IntEnum("PostLiteral", "POST_MODE_NORMAL POST_MODE_UPDATE", start=0)
DataCopyMode = IntEnum("DataCopyMode", "DATA_BLOCK_COPY", start=0)
HistogramsBinType = IntEnum("HistogramsBinType", "BIN0 BIN1", start=0)
HistogramsType = IntEnum("HistogramsType", "FREQUENCY ACCUMULATE", start=0)
HighLowPart = IntEnum("HighLowPart", "LOWEST HIGHEST", start=0)
IndexOrder = IntEnum("IndexOrder", "INCREASE_ORDER DECREASE_ORDER", start=0)
GatherMaskMode = IntEnum("GatherMaskMode", "NO_STORE_REG STORE_REG", start=0)
PairReduce = IntEnum("PairReduce", "SUM", start=0)
SpecialPurposeReg = IntEnum("SpecialPurposeReg", "AR", start=0)
MemType = IntEnum("MemType", "VEC_STORE VEC_LOAD SCALAR_STORE SCALAR_LOAD VEC_ALL SCALAR_ALL", start=0)


class MaskPattern(IntEnum):
    ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q = range(14)
    ALLF = 15


class MaskMergeMode(IntEnum):
    UNKNOWN = 0
    MERGING = 1
    ZEROING = 2


class RegLayout(IntEnum):
    UNKNOWN = -1
    ZERO = 0
    ONE = 1
    TWO = 2
    THREE = 3


class SatMode(IntEnum):
    UNKNOWN = -1
    NO_SAT = 0
    SAT = 1


class CastTrait(NamedTuple):
    layoutMode: RegLayout = RegLayout.UNKNOWN
    satMode: SatMode = SatMode.UNKNOWN
    mrgMode: MaskMergeMode = MaskMergeMode.UNKNOWN
    roundMode: RoundMode = RoundMode.UNKNOWN


class ExpSpecificMode(NamedTuple):
    mrgMode: MaskMergeMode = MaskMergeMode.ZEROING
    algo: ExpAlgo = ExpAlgo.INTRINSIC


class LnSpecificMode(NamedTuple):
    mrgMode: MaskMergeMode = MaskMergeMode.ZEROING
    algo: LnAlgo = LnAlgo.INTRINSIC


class LogSpecificMode(NamedTuple):
    mrgMode: MaskMergeMode = MaskMergeMode.ZEROING
    algo: LogAlgo = LogAlgo.INTRINSIC


class Log2SpecificMode(NamedTuple):
    mrgMode: MaskMergeMode = MaskMergeMode.ZEROING
    algo: Log2Algo = Log2Algo.INTRINSIC


class Log10SpecificMode(NamedTuple):
    mrgMode: MaskMergeMode = MaskMergeMode.ZEROING
    algo: Log10Algo = Log10Algo.INTRINSIC


class DivSpecificMode(NamedTuple):
    mrgMode: MaskMergeMode = MaskMergeMode.ZEROING
    precisionMode: bool = False
    algo: DivAlgo = DivAlgo.INTRINSIC


class SqrtSpecificMode(NamedTuple):
    mrgMode: MaskMergeMode = MaskMergeMode.ZEROING
    precisionMode: bool = False
    algo: SqrtAlgo = SqrtAlgo.INTRINSIC
