"""Elementwise arithmetic over UB."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from ascend_emu.api import forms
from ascend_emu.api.forms import binary, unary, with_scalar
from ascend_emu.api.masks import Mask
from ascend_emu.api.params import UnaryRepeatParams
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.core import current
from ascend_emu.core.ops import Op
from ascend_emu.core.problems import Misuse
from ascend_emu.dtypes import DType, names
from ascend_emu.isa import elementwise as table
from ascend_emu.isa.casts import casts_on
from ascend_emu.isa.convert import convert
from ascend_emu.isa.enums import DivAlgo, ExpAlgo, LnAlgo, ReciprocalAlgo, RoundMode, SqrtAlgo
from ascend_emu.isa.mode import Mode

Add = binary(table.ADD)
Sub = binary(table.SUB)
Mul = binary(table.MUL)
Div = binary(table.DIV)
Max = binary(table.MAX)
Min = binary(table.MIN)
And = binary(table.AND)
Or = binary(table.OR)
MulAddDst = binary(table.MUL_ADD_DST)
FusedMulAdd = binary(table.FUSED_MUL_ADD)

Adds = with_scalar(table.ADDS)
Muls = with_scalar(table.MULS)
Maxs = with_scalar(table.MAXS)
Mins = with_scalar(table.MINS)
Axpy = with_scalar(table.AXPY)
ShiftLeft = with_scalar(table.SHIFT_LEFT)

Abs = unary(table.ABS)
Neg = unary(table.NEG)
Relu = unary(table.RELU)
Exp = unary(table.EXP)
Ln = unary(table.LN)
Sqrt = unary(table.SQRT)
Rsqrt = unary(table.RSQRT)
Reciprocal = unary(table.RECIPROCAL)
Not = unary(table.NOT)


@dataclass
class ExpConfig:
    algo: ExpAlgo = ExpAlgo.INTRINSIC


@dataclass
class LnConfig:
    algo: LnAlgo = LnAlgo.INTRINSIC


@dataclass
class SqrtConfig:
    algo: SqrtAlgo = SqrtAlgo.INTRINSIC


RsqrtConfig = SqrtConfig


@dataclass
class ReciprocalConfig:
    algo: ReciprocalAlgo = ReciprocalAlgo.INTRINSIC


@dataclass
class DivConfig:
    algo: DivAlgo = DivAlgo.INTRINSIC


def ShiftRight(
    dst: LocalTensor,
    src: LocalTensor,
    scalarValue: int,
    count: Mask | None = None,
    repeatTime: int | None = None,
    repeatParams: UnaryRepeatParams | None = None,
    roundEn: bool = False,
    *,
    mask: Mask | None = None,
    isSetMask: bool = True,
) -> None:
    """dst = src >> scalar, keeping the sign of signed types. On 2201 `roundEn` adds the last bit shifted out."""
    options = (("rounds", True),) if roundEn and not current().ops.mode.has_registers else ()
    given, strides = count if mask is None else mask, forms.unary_strides(repeatParams)
    forms.issue_plain(table.SHIFT_RIGHT, options, (dst, src), scalarValue, given, repeatTime, strides, isSetMask)


def Duplicate(
    dst: LocalTensor,
    scalarValue: Any,
    count: Mask | None = None,
    repeatTime: int | None = None,
    dstBlockStride: int = 1,
    dstRepeatStride: int = 8,
    *,
    mask: Mask | None = None,
    isSetMask: bool = True,
) -> None:
    """Fills `count` elements with a scalar; or the lanes of `mask` in `repeatTime` repeats."""
    given, strides = count if mask is None else mask, [(dstBlockStride, dstRepeatStride)]
    forms.issue_plain(table.DUPLICATE, (), (dst,), scalarValue, given, repeatTime, strides, isSetMask)


def require_cast(mode: Mode, dst: DType, src: DType, rounding: RoundMode) -> None:
    casts = casts_on(mode.arch)
    if (src, dst) not in casts:
        targets = names(target for source, target in casts if source == src)
        message = f"arch {mode.arch} has no Cast from {src.name} to {dst.name}"
        raise Misuse("parameter", message, f"go by way of one of {targets}" if targets else "")
    if rounding not in casts[src, dst]:
        modes = ", ".join(each.name for each in sorted(casts[src, dst]))
        message = f"Cast from {src.name} to {dst.name} does not take {getattr(rounding, 'name', rounding)}"
        raise Misuse("parameter", message, f"use {modes}")


def _cast_op(mode: Mode, repeats: bool, dst: DType, src: DType, rounding: RoundMode) -> Op:
    require_cast(mode, dst, src, rounding)
    return forms.lane_op(
        mode, table.CAST, repeats, (dst, src), partial(convert, dtype=dst, rounding=RoundMode(rounding))
    )


def Cast(
    dst: LocalTensor,
    src: LocalTensor,
    roundMode: RoundMode,
    count: Mask | None = None,
    repeatTime: int | None = None,
    repeatParams: UnaryRepeatParams | None = None,
    *,
    mask: Mask | None = None,
    isSetMask: bool = True,
) -> None:
    """Converts between element types. The wider type sets the lanes of a repeat, so a dense narrow operand has a
    repeat stride of 4, or of 2."""
    core = current()
    by_count = forms.is_count_form(core, repeatTime, isSetMask)
    op = core.ops[_cast_op, not by_count, dst.dtype, src.dtype, roundMode]
    if by_count:
        core.issue(op, dst.ref, src.ref, 0, 0, 0, count)
    else:
        given, strides = count if mask is None else mask, forms.unary_strides(repeatParams)
        forms.issue_repeats(core, op, (dst.ref, src.ref), 0, given, isSetMask, repeatTime, strides)
