"""pyasc's enumerations and parameter structs."""

from dataclasses import field, make_dataclass
from enum import IntEnum
from types import SimpleNamespace
from typing import Any, Self

from ascend_emu import api
from ascend_emu.api import (
    CMPMODE,
    CacheLine,
    CacheMode,
    CacheRwMode,
    DataFormat,
    DcciDst,
    HardEvent,
    MaskMode,
    MemDsbT,
    ReduceOrder,
    RoundMode,
    TPosition,
    TransposeType,
)
from ascend_emu.pyasc.binding import native
from ascend_emu.pyasc.numbers import INT32, Number, number

__all__ = [
    "CMPMODE",
    "AippChannelPaddingParams",
    "AippColorSpaceConvParams",
    "AippDataTypeConvParams",
    "AippInputFormat",
    "AippPaddingParams",
    "AippParams",
    "AippSingleLineParams",
    "AippSwapParams",
    "BinaryRepeatParams",
    "BrcbRepeatParams",
    "CacheLine",
    "CacheMode",
    "CacheRwMode",
    "CopyRepeatParams",
    "DataCopyExtParams",
    "DataCopyPadExtParams",
    "DataCopyPadParams",
    "DataCopyParams",
    "DataFormat",
    "DcciDst",
    "GatherMaskMode",
    "GatherMaskParams",
    "GatherRepeatParams",
    "HardEvent",
    "MaskMode",
    "MemDsbT",
    "MrgSort4Info",
    "MrgSortSrcList",
    "PipeID",
    "ReduceOrder",
    "RoundMode",
    "SelMode",
    "ShapeInfo",
    "SliceInfo",
    "TPosition",
    "TransDataTo5HDParams",
    "TransposeParamsExt",
    "TransposeType",
    "UnaryRepeatParams",
]

SelMode = api.SELMODE
GatherMaskMode = IntEnum("GatherMaskMode", {"DEFAULT": 0})


class PipeID(IntEnum):
    PIPE_S = 0
    PIPE_V = 1
    PIPE_MTE2 = 4
    PIPE_MTE3 = 5
    PIPE_ALL = 6

    @property
    def native(self) -> Any:
        return getattr(api, self.name)


def struct_for(target: Any, name: str | None = None, *, typed: bool = False, **defaults: Any) -> Any:
    """A struct with pyasc's field names, in the order of the emulator's. A `typed` one takes a dtype first."""

    def to_native(self: Any) -> Any:
        return target(*[native(getattr(self, each)) for each in defaults])

    fields = [("dtype", Any)] * typed + [(each, Any, field(default=value)) for each, value in defaults.items()]
    return make_dataclass(name or target.__name__, fields, namespace={"native": property(to_native)})


UnaryRepeatParams = struct_for(
    api.UnaryRepeatParams, dst_blk_stride=1, src_blk_stride=1, dst_rep_stride=8, src_rep_stride=8
)
BinaryRepeatParams = struct_for(
    api.BinaryRepeatParams,
    dst_blk_stride=1,
    src0_blk_stride=1,
    src1_blk_stride=1,
    dst_rep_stride=8,
    src0_rep_stride=8,
    src1_rep_stride=8,
)
BrcbRepeatParams = struct_for(api.BrcbRepeatParams, dst_blk_stride=1, dst_rep_stride=8)
GatherRepeatParams = struct_for(api.GatherRepeatParams, dst_blk_stride=1, dst_rep_stride=8)
CopyRepeatParams = struct_for(api.CopyRepeatParams, dst_stride=0, src_stride=0, dst_repeat_size=0, src_repeat_size=0)
GatherMaskParams = struct_for(
    api.GatherMaskParams, src0_block_stride=1, repeat_times=1, src0_repeat_stride=0, src1_repeat_stride=0
)

_BURSTS: dict[str, Any] = {"block_count": 1, "block_len": 0, "src_stride": 0, "dst_stride": 0}
_PADDING: dict[str, Any] = {"is_pad": False, "left_padding": 0, "right_padding": 0, "padding_value": 0}
DataCopyParams = struct_for(api.DataCopyParams, **_BURSTS)
DataCopyExtParams = struct_for(api.DataCopyExtParams, **_BURSTS, rsv=0)
DataCopyPadParams = struct_for(api.DataCopyPadParams, "DataCopyPadParams", **_PADDING)
DataCopyPadExtParams = struct_for(api.DataCopyPadExtParams, typed=True, **_PADDING)
SliceInfo = struct_for(api.SliceInfo, start_index=0, end_index=31, stride=0, burst_len=32, shape_value=0)

TransDataTo5HDParams = struct_for(
    api.TransDataTo5HDParams,
    dst_high_half=False,
    src_high_half=False,
    repeat_times=1,
    dst_rep_stride=0,
    src_rep_stride=0,
)
TransposeParamsExt = struct_for(
    api.TransposeParamsExt, n_size=0, c_size=0, h_size=0, w_size=0, transpose_type=TransposeType.TRANSPOSE_ND2ND_B16
)
MrgSort4Info = struct_for(
    api.MrgSort4Info, element_lengths=(), if_exhausted_suspension=False, valid_bit=15, repeat_times=1
)
MrgSortSrcList = struct_for(api.MrgSortSrcList, typed=True, src1=None, src2=None, src3=None, src4=None)

# Only load_image_to_local would read these, and it is the cube unit's.
AippParams = AippPaddingParams = AippSwapParams = AippSingleLineParams = SimpleNamespace
AippChannelPaddingParams = AippColorSpaceConvParams = AippDataTypeConvParams = SimpleNamespace
AippInputFormat = IntEnum("AippInputFormat", {"YUV420SP_U8": 0, "XRGB8888_U8": 1, "RGB888_U8": 4, "YUV400_U8": 9})


class ShapeInfo:
    def __init__(self, shape: Any = (), original_shape: Any = None, data_format: DataFormat | None = None) -> None:
        extents, original = native(shape), native(shape if original_shape is None else original_shape)
        self.native = api.ShapeInfo(len(extents), extents, len(original), original, data_format or DataFormat.ND)

    @classmethod
    def around(cls, info: api.ShapeInfo) -> Self:
        return cls(info.shape, info.originalShape, info.dataFormat)

    def shape(self, dim: Any) -> Number:
        return number(self.native.shape[dim], INT32)

    def original_shape(self, dim: Any) -> Number:
        return number(self.native.originalShape[dim], INT32)
