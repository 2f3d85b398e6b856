"""CastDequant of int16, with its settings, and VectorPadding."""

from dataclasses import dataclass, field
from typing import Any

from ascend_emu.api import forms
from ascend_emu.api.masks import Mask
from ascend_emu.api.params import UnaryRepeatParams, as_struct, within
from ascend_emu.api.scalars import to_bits
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.ops import Op, require
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.core.ub import blockwise
from ascend_emu.dtypes import F32, S8, U8, U64, DType
from ascend_emu.isa import compound, rearranging
from ascend_emu.isa.mode import Mode

_COLUMNS = blockwise.TABLE_BYTES // 8
_STRIDES = ("dstBlkStride", "srcBlkStride", "dstRepStride", "srcRepStride")


@dataclass(slots=True)
class VdeqInfo:
    """The settings of CastDequant for each of a block's 16 elements."""

    vdeqScale: Any = field(default_factory=lambda: [0.0] * _COLUMNS)
    vdeqOffset: Any = field(default_factory=lambda: [0] * _COLUMNS)
    vdeqSignMode: Any = field(default_factory=lambda: [False] * _COLUMNS)


def pack_setting(scale: float, offset: int, signMode: bool) -> int:
    low = to_bits(scale, F32) % 2**32
    return low | int(offset) % 2**9 << blockwise.OFFSET_BIT | bool(signMode) << blockwise.SIGNED_BIT


def fill_table(vdeq: LocalTensor, vdeqInfo: Any) -> LocalTensor:
    info = as_struct(VdeqInfo, vdeqInfo)
    columns = [*zip(info.vdeqScale, info.vdeqOffset, info.vdeqSignMode, strict=False)]
    if vdeq.dtype != U64 or len(columns) != _COLUMNS:
        raise Misuse("parameter", f"SetDeqScale takes a uint64 tensor, and {_COLUMNS} scales, offsets and signs")
    for lane, setting in enumerate(columns):
        vdeq.SetValue(lane, pack_setting(*setting))
    return vdeq


def _blockwise_op(mode: Mode, kind: int, far_side: bool, by_count: bool, dst: DType, src: DType) -> Op:
    instruction = rearranging.VECTOR_PADDING if kind < blockwise.BY_SETTING else compound.QUANTIZE
    require(mode, instruction, src)
    if instruction is rearranging.VECTOR_PADDING:
        forms.same_types(instruction.name, dst, src)
    elif dst not in (S8, U8):
        raise Misuse("parameter", f"CastDequant of int16 gives int8 or uint8, not {dst.name}")
    labels, rules = forms.extent_fields(by_count, *_STRIDES)
    labels |= {"setting": None, "table": "vdeq" if kind == blockwise.BY_TABLE else None}
    name, options = instruction.name.partition(".")[0], {blockwise.KIND: kind, blockwise.FAR_SIDE: far_side}
    return Op(instruction, blockwise.by_block, src, name=name, options=options, labels=labels, rules=rules)


def _issue(kind: int, far_side: bool, dst: LocalTensor, src: LocalTensor, setting: Any, *form: Any) -> None:
    given, repeatTime, params, isSetMask = form
    core, strides = current(), as_struct(UnaryRepeatParams, params or ())
    core.issue(
        core.ops[_blockwise_op, kind, bool(far_side), repeatTime is None, dst.dtype, src.dtype],
        *(dst.ref, src.ref, *((setting.ref, 0) if kind == blockwise.BY_TABLE else (0, setting))),
        *forms.extent(given, None, repeatTime, isSetMask),
        *(getattr(strides, name) for name in _STRIDES),
    )


def quantize(dst: LocalTensor, src: LocalTensor, isVecDeq: bool, halfBlock: bool, *form: Any) -> None:
    """`form` is a count or mask, and the `repeatTime`, `repeatParams` and `isSetMask` that go with it."""
    setting = current().private.registers.get("quantizer")
    if setting is None or isinstance(setting, LocalTensor) != bool(isVecDeq):
        wanted = "vdeq, vdeqInfo" if isVecDeq else "scale, offset, signMode"
        message = f"CastDequant of int16 with isVecDeq={bool(isVecDeq)} needs SetDeqScale({wanted}) first"
        raise Misuse("uninitialized", message, "isVecDeq is true unless you say otherwise")
    if not isVecDeq and dst.dtype == (U8 if setting >> blockwise.SIGNED_BIT else S8):
        raise Misuse("parameter", f"the signMode of SetDeqScale does not give {dst.dtype.name}")
    _issue(blockwise.BY_TABLE if isVecDeq else blockwise.BY_SETTING, halfBlock, dst, src, setting, *form)


def VectorPadding(
    dst: LocalTensor,
    src: LocalTensor,
    padMode: int,
    padSide: bool,
    count: Mask | None = None,
    repeatTime: int | None = None,
    repeatParams: Any = None,
    *,
    mask: Mask | None = None,
    isSetMask: bool = True,
) -> None:
    """On 2002, gives for each block the block that pads it on the left, or with `padSide` on the right.

    Mode 0 repeats the element at that edge, 1 mirrors the block, and 2 mirrors it about that element and ends in 0.
    """
    kind = within("VectorPadding: padMode", padMode, blockwise.REFLECTED)
    _issue(kind, padSide, dst, src, 0, count if mask is None else mask, repeatTime, repeatParams, isSetMask)
