"""Comparing into a packed mask, and selecting by one."""

from functools import partial
from typing import Any

from ascend_emu.api import forms
from ascend_emu.api.masks import Mask
from ascend_emu.api.params import BinaryRepeatParams, UnaryRepeatParams
from ascend_emu.api.tensors import LocalTensor, Tensor
from ascend_emu.core.core import current
from ascend_emu.core.ops import Op, require
from ascend_emu.core.problems import Misuse
from ascend_emu.dtypes import BOOL, S32, DType
from ascend_emu.isa import elementwise as table
from ascend_emu.isa.arithmetic import compare
from ascend_emu.isa.enums import CMPMODE, SELMODE
from ascend_emu.isa.lanes import where
from ascend_emu.isa.mode import Mode


def _compare_op(mode: Mode, repeats: bool, relation: CMPMODE, *sources: DType) -> Op:
    instruction = table.COMPARE if len(sources) == 2 else table.COMPARES
    forms.same_types(instruction.name, *sources)
    require(mode, instruction, sources[0])
    if sources[0] == S32 and relation != CMPMODE.EQ and not mode.has_registers:
        raise Misuse("parameter", f"arch {mode.arch} compares int32 only for equality", "cast to float32 first")
    compute, scalar = partial(compare, relation=CMPMODE(relation)), sources[0] if instruction.scalar else None
    return forms.lane_op(mode, instruction, repeats, (BOOL, *sources), compute, scalar)


def _select_op(mode: Mode, repeats: bool, selMode: SELMODE, dst: DType, *sources: DType) -> Op:
    forms.same_types("Select", dst, *sources)
    require(mode, table.SELECT, dst)
    if (selMode == SELMODE.VSEL_TENSOR_SCALAR_MODE) != (len(sources) == 1):
        raise Misuse("parameter", "Select takes a scalar as src1 in VSEL_TENSOR_SCALAR_MODE, and a tensor otherwise")
    scalar, same_bits = dst if len(sources) == 1 else None, selMode == SELMODE.VSEL_CMPMASK_SPR
    return forms.lane_op(mode, table.SELECT, repeats, (dst, BOOL, *sources), where, scalar, same_bits=same_bits)


def Compare(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    cmpMode: CMPMODE,
    count: Mask | None = None,
    repeatTime: int | None = None,
    repeatParams: BinaryRepeatParams | None = None,
    *,
    mask: Mask | None = None,
    isSetMask: bool = True,
) -> None:
    """Writes a bit for each pair of elements, least significant first. The older chips compare whole repeats."""
    core, refs = current(), (dst.ref, src0.ref, src1.ref)
    op = core.ops[_compare_op, repeatTime is not None, cmpMode, src0.dtype, src1.dtype]
    if repeatTime is None:
        core.issue(op, *refs, 0, 0, count)
    else:
        given, strides = count if mask is None else mask, forms.binary_strides(repeatParams)
        forms.issue_repeats(core, op, refs, 0, given, isSetMask, repeatTime, strides)


def Compares(
    dst: LocalTensor,
    src0: LocalTensor,
    src1Scalar: Any,
    cmpMode: CMPMODE,
    count: Mask | None = None,
    repeatTime: int | None = None,
    repeatParams: UnaryRepeatParams | None = None,
    *,
    mask: Mask | None = None,
    isSetMask: bool = True,
) -> None:
    """Writes a bit for each element compared with a scalar, least significant first."""
    core = current()
    op = core.ops[_compare_op, repeatTime is not None, cmpMode, src0.dtype]
    if repeatTime is None:
        core.issue(op, dst.ref, src0.ref, 0, 0, src1Scalar, count)
    else:
        given, strides = count if mask is None else mask, forms.unary_strides(repeatParams)
        forms.issue_repeats(core, op, (dst.ref, src0.ref), src1Scalar, given, isSetMask, repeatTime, strides)


CompareScalar = Compares


def Select(
    dst: LocalTensor,
    selMask: LocalTensor,
    src0: LocalTensor,
    src1: Any,
    selMode: SELMODE,
    count: Mask | None = None,
    repeatTime: int | None = None,
    repeatParams: BinaryRepeatParams | None = None,
    *,
    mask: Mask | None = None,
    isSetMask: bool = True,
) -> None:
    """Takes src0 where the bit of `selMask` is 1, else src1. VSEL_CMPMASK_SPR uses the first repeat's bits for all."""
    core = current()
    sources, scalar = ((src0, src1), 0) if isinstance(src1, Tensor) else ((src0,), src1)
    op = core.ops[_select_op, repeatTime is not None, selMode, dst.dtype, *[each.dtype for each in sources]]
    refs = [dst.ref, selMask.ref, *(each.ref for each in sources)]
    if repeatTime is None:
        core.issue(op, *[*refs, 0][:4], scalar, count)
    else:
        given, strides = count if mask is None else mask, forms.binary_strides(repeatParams)
        strides = strides and [strides[0], (0, 0), *strides[1 : 1 + len(sources)]]
        forms.issue_repeats(core, op, refs, scalar, given, isSetMask, repeatTime, strides)
