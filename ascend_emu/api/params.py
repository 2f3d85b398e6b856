"""The vendor's parameter structs. Each may also be given as a tuple of its fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.isa.enums import TransposeType

T = TypeVar("T")


def as_struct(kind: type[T], given: Any) -> T:
    if isinstance(given, kind):
        return given
    if not isinstance(given, tuple | list):
        raise Misuse("parameter", f"this call takes {kind.__name__} or a tuple of its fields, not {given!r}")
    return kind(*given)


def within(what: str, value: Any, highest: int) -> int:
    """A field that the executor cannot check."""
    if not hasattr(value, "__index__") or not 0 <= value <= highest:
        raise Misuse("parameter", f"{what} is {value!r}, but its field holds 0 to {highest}")
    return int(value)


@dataclass(slots=True)
class UnaryRepeatParams:
    """Strides in 32-byte blocks, start to start."""

    dstBlkStride: int = 1
    srcBlkStride: int = 1
    dstRepStride: int = 8
    srcRepStride: int = 8


@dataclass(slots=True)
class BinaryRepeatParams:
    """Strides in 32-byte blocks, start to start."""

    dstBlkStride: int = 1
    src0BlkStride: int = 1
    src1BlkStride: int = 1
    dstRepStride: int = 8
    src0RepStride: int = 8
    src1RepStride: int = 8


@dataclass(slots=True)
class BinaryConfig:
    """Which of two tensors stands for a scalar, its first element: 0 is the left."""

    scalarTensorIndex: int = 1


@dataclass(slots=True)
class CopyRepeatParams:
    """Block strides, then repeat strides: in 32-byte blocks, start to start."""

    dstStride: int = 1
    srcStride: int = 1
    dstRepeatSize: int = 8
    srcRepeatSize: int = 8


@dataclass(slots=True)
class BrcbRepeatParams:
    """Strides in 32-byte blocks, start to start."""

    dstBlkStride: int = 1
    dstRepStride: int = 8


GatherRepeatParams = BrcbRepeatParams


@dataclass(slots=True)
class GatherMaskParams:
    """Strides in 32-byte blocks, start to start. The last is the pattern tensor's."""

    src0BlockStride: int = 1
    repeatTimes: int = 0
    src0RepeatStride: int = 8
    src1RepeatStride: int = 8


@dataclass(slots=True)
class TransDataTo5HDParams:
    """The halves are those of a block of 8-bit elements. Strides are in blocks."""

    dstHighHalf: bool = False
    srcHighHalf: bool = False
    repeatTimes: int = 1
    dstRepStride: int = 0
    srcRepStride: int = 0


@dataclass(slots=True)
class TransposeParamsExt:
    nSize: int = 0
    cSize: int = 0
    hSize: int = 0
    wSize: int = 0
    transposeType: TransposeType = TransposeType.TRANSPOSE_ND2ND_B16


@dataclass(slots=True)
class MrgSortSrcList:
    src1: Any = None
    src2: Any = None
    src3: Any = None
    src4: Any = None


@dataclass(slots=True)
class MrgSort4Info:
    """Lengths count records. `validBit` is 3, 7 or 15. With suspension, the merge stops when a list runs out."""

    elementLengths: Sequence[int] = field(default_factory=lambda: [0] * 4)
    ifExhaustedSuspension: bool = False
    validBit: int = 0
    repeatTimes: int = 1


@dataclass(slots=True)
class LoopModeParams:
    """Loop 1 is the inner one. Strides are in bytes, start to start."""

    loop1Size: int = 0
    loop2Size: int = 0
    loop1SrcStride: int = 0
    loop1DstStride: int = 0
    loop2SrcStride: int = 0
    loop2DstStride: int = 0


@dataclass(slots=True, init=False)
class DataCopyParams:
    """Lengths and gaps in 32-byte blocks for DataCopy; DataCopyPad reads them as it does DataCopyExtParams."""

    blockCount: int = 1
    blockLen: int = 0
    srcStride: int = 0
    dstStride: int = 0

    def __init__(
        self,
        blockCount: int = 1,
        blockLen: int = 0,
        srcGap: int = 0,
        dstGap: int = 0,
        *,
        srcStride: int = 0,
        dstStride: int = 0,
    ) -> None:
        """The vendor gives each gap two names."""
        self.blockCount, self.blockLen = blockCount, blockLen
        self.srcStride, self.dstStride = srcGap or srcStride, dstGap or dstStride

    @property
    def srcGap(self) -> int:
        return self.srcStride

    @srcGap.setter
    def srcGap(self, gap: int) -> None:
        self.srcStride = gap

    @property
    def dstGap(self) -> int:
        return self.dstStride

    @dstGap.setter
    def dstGap(self, gap: int) -> None:
        self.dstStride = gap


class DataCopyEnhancedParams:
    """Its settings concern the cube unit. Between GM and UB, and within UB, DataCopy ignores them."""

    def __init__(self, *settings: Any, **named: Any) -> None:
        pass


@dataclass(slots=True)
class DataCopyExtParams:
    """`blockLen` is in bytes. The strides are gaps between bursts: bytes in GM, blocks in UB."""

    blockCount: int = 1
    blockLen: int = 0
    srcStride: int = 0
    dstStride: int = 0
    rsv: int = 0


@dataclass(slots=True)
class DataCopyPadExtParams:
    """Padding is in elements, at most 32 bytes a side."""

    isPad: bool = False
    leftPadding: int = 0
    rightPadding: int = 0
    paddingValue: float = 0


@dataclass(slots=True)
class DataCopyPadParams:
    """As DataCopyPadExtParams, but `paddingValue` holds the bits of an element."""

    isPad: bool = False
    leftPadding: int = 0
    rightPadding: int = 0
    paddingValue: int = 0


@dataclass(slots=True)
class NdDmaLoopInfo:
    """One entry for each axis, innermost first. Strides are in elements, start to start."""

    loopSrcStride: Sequence[int] = ()
    loopDstStride: Sequence[int] = ()
    loopSize: Sequence[int] = ()
    loopLpSize: Sequence[int] = ()
    loopRpSize: Sequence[int] = ()


@dataclass(slots=True)
class NdDmaParams:
    loopInfo: NdDmaLoopInfo = field(default_factory=NdDmaLoopInfo)
    constantValue: float = 0


@dataclass(slots=True)
class NdDmaConfig:
    """The two sizes, if given, pad every axis."""

    isNearestValueMode: bool = False
    loopLpSize: int = 0xFFFF
    loopRpSize: int = 0xFFFF
    ascOptimize: bool = False


MultiCopyLoopInfo, MultiCopyParams, MultiCopyConfig = NdDmaLoopInfo, NdDmaParams, NdDmaConfig
