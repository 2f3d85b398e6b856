"""The vendor's parameter structs. Each may also be given as a tuple of its fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ascend_emu.core.problems import Misuse

T = TypeVar("T")


def as_struct(kind: type[T], given: Any) -> T:
    if isinstance(given, kind):
        return given
    if not isinstance(given, tuple | list):
        raise Misuse("parameter", f"this call takes {kind.__name__} or a tuple of its fields, not {given!r}")
    return kind(*given)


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
class DataCopyParams:
    """Lengths and gaps in 32-byte blocks for DataCopy; DataCopyPad reads them as it does DataCopyExtParams."""

    blockCount: int = 1
    blockLen: int = 0
    srcStride: int = 0
    dstStride: int = 0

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


DataCopyPadParams = DataCopyPadExtParams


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
