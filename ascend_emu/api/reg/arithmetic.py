"""Register instructions that work lane by lane. Inactive lanes become 0, unless the mode is MERGING."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

from ascend_emu.api import forms
from ascend_emu.api.reg.encoding import (
    ZEROING,
    apply,
    governed_op,
    issue,
    require_mask,
)
from ascend_emu.api.reg.enums import MaskPattern, RegLayout
from ascend_emu.api.reg.masks import CreateMask
from ascend_emu.api.registers import MaskReg, Register, RegTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.ops import Op, require
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import F16, F32, S64, U16, U32, DType
from ascend_emu.isa import compound
from ascend_emu.isa import elementwise as table
from ascend_emu.isa import registers as own
from ascend_emu.isa.instruction import Instruction
from ascend_emu.isa.junk import any_source
from ascend_emu.isa.lanes import Lanes, bits_of
from ascend_emu.isa.mode import Mode
from ascend_emu.isa.registers import name_of


def _publish(call: Callable[..., None], instruction: Instruction) -> Callable[..., None]:
    details = " Lanes that `mask` leaves out become 0."
    return forms.publish(call, instruction, details, name_of(instruction).removeprefix("Reg."))


def unary(instruction: Instruction) -> Callable[..., None]:
    def call(dstReg: Register, srcReg: Register, mask: MaskReg, *, mode: Any = ZEROING) -> None:
        apply(instruction, dstReg, (srcReg,), mask, mode)

    return _publish(call, instruction)


def binary(instruction: Instruction) -> Callable[..., None]:
    def call(dstReg: Register, srcReg0: Register, srcReg1: Register, mask: MaskReg, *, mode: Any = ZEROING) -> None:
        apply(instruction, dstReg, (srcReg0, srcReg1), mask, mode)

    return _publish(call, instruction)


def with_scalar(instruction: Instruction) -> Callable[..., None]:
    def call(dstReg: RegTensor, srcReg: RegTensor, scalarValue: Any, mask: MaskReg, *, mode: Any = ZEROING) -> None:
        apply(instruction, dstReg, (srcReg,), mask, mode, scalarValue)

    return _publish(call, instruction)


Mul = binary(table.MUL)
Div = binary(table.DIV)
Max = binary(table.MAX)
Min = binary(table.MIN)
And = MaskAnd = binary(table.AND)
Or = MaskOr = binary(table.OR)
Xor = MaskXor = binary(table.XOR)
MulAddDst = Mula = binary(table.MUL_ADD_DST)
MulDstAdd = FusedMulDstAdd = binary(table.FUSED_MUL_ADD)

AbsSub = FusedAbsSub = binary(compound.ABS_SUB)
Prelu = binary(compound.PRELU)

Adds = with_scalar(table.ADDS)
Muls = with_scalar(table.MULS)
Maxs = with_scalar(table.MAXS)
Mins = with_scalar(table.MINS)
Axpy = with_scalar(table.AXPY)
LeakyRelu = with_scalar(compound.LEAKY_RELU)
ShiftLefts = with_scalar(table.SHIFT_LEFT)
ShiftRights = with_scalar(table.SHIFT_RIGHT)

Abs = unary(table.ABS)
Neg = unary(table.NEG)
Relu = unary(table.RELU)
Exp = unary(table.EXP)
Ln = Log = unary(table.LN)
Sqrt = unary(table.SQRT)
Not = MaskNot = unary(table.NOT)


def _shift_op(mode: Mode, instruction: Instruction, dst: DType, src: DType, by: DType) -> Op:
    forms.same_types(name_of(instruction), dst, src)
    require(mode, instruction, dst, in_registers=True)
    if by.kind != "i" or by.itemsize != dst.itemsize:
        raise Misuse("parameter", f"{name_of(instruction)} shifts {dst.name} by int{bits_of(dst)}, not by {by.name}")
    assert instruction.lane
    return governed_op(mode, instruction, (dst, src, by), instruction.lane)


def _shift(instruction: Instruction) -> Callable[..., None]:
    def call(dstReg: RegTensor, srcReg0: RegTensor, srcReg1: RegTensor, mask: MaskReg) -> None:
        require_mask(mask)
        op = current().ops[_shift_op, instruction, dstReg.dtype, srcReg0.dtype, srcReg1.dtype]
        issue(op, (dstReg, srcReg0, srcReg1, mask))

    return _publish(call, instruction)


ShiftLeft, ShiftRight = _shift(compound.SHIFT_LEFT_BY), _shift(compound.SHIFT_RIGHT_BY)


def _exp_sub_op(mode: Mode, layout: RegLayout, dst: DType, *sources: DType) -> Op:
    forms.same_types("Reg.ExpSub", *sources)
    require(mode, compound.EXP_SUB, sources[0], in_registers=True)
    assert compound.EXP_SUB.lane
    lane, shift = partial(compound.EXP_SUB.lane, dtype=F32), 16 * layout
    if dst != F32 or layout not in (RegLayout.ZERO, RegLayout.ONE):
        raise Misuse("parameter", "Reg.ExpSub gives float32, and has the layouts ZERO and ONE")
    if sources[0] == F32:
        return governed_op(mode, compound.EXP_SUB, (F32,) * 3, lane)

    def halves(pairs: Sequence[Lanes]) -> list[Lanes]:
        return [(each >> shift).resize(U16) for each in pairs]

    return governed_op(
        mode,
        compound.EXP_SUB,
        (F32, U32, U32),
        lambda *pairs: lane(*(each.view(F16) for each in halves(pairs))),
        junk=lambda values, junks: any_source(values, halves(junks)),
        mask_byte=shift // 8,
    )


def ExpSub(
    dstReg: RegTensor, srcReg0: RegTensor, srcReg1: RegTensor, mask: MaskReg, *, layout: RegLayout = RegLayout.ZERO
) -> None:
    """dst = e ** (src0 - src1), in float32. Of float16 it takes the even lanes, or with layout ONE the odd ones."""
    require_mask(mask)
    op = current().ops[_exp_sub_op, layout, dstReg.dtype, srcReg0.dtype, srcReg1.dtype]
    issue(op, (dstReg, srcReg0, srcReg1, mask))


FusedExpSub = ExpSub


def _words_op(mode: Mode, instruction: Instruction, *operands: DType) -> Op:
    """An instruction on 32-bit lanes with a 64-bit result, of which each word goes to a register."""
    dtype = operands[0]
    forms.same_types(name_of(instruction), *operands)
    require(mode, instruction, dtype, in_registers=True)

    def whole(a: Lanes, b: Lanes, carry: Lanes | None = None) -> Lanes:
        if carry is None:
            return a.resize(S64) * b.resize(S64)
        return a.bits.resize(S64) + (~b if instruction is own.SUB_C else b).bits.resize(S64) + (carry & 1).resize(S64)

    def junk(values: Sequence[Lanes], junks: Sequence[Lanes]) -> Lanes:
        return any_source(values, [*junks[:2], *(each & 1 for each in junks[2:])])

    types = (dtype,) * (1 + len(instruction.sources))
    high = governed_op(mode, instruction, types, lambda *lanes: (whole(*lanes) >> 32).resize(dtype), junk=junk)
    return governed_op(mode, instruction, types, lambda *lanes: whole(*lanes).resize(dtype), junk=junk, companion=high)


def Mull(dstReg0: RegTensor, dstReg1: RegTensor, srcReg0: RegTensor, srcReg1: RegTensor, mask: MaskReg) -> None:
    """dstReg0 and dstReg1 = the low and high words of the 64-bit products."""
    require_mask(mask)
    op = current().ops[_words_op, own.MULL, dstReg0.dtype, dstReg1.dtype, srcReg0.dtype, srcReg1.dtype]
    issue(op, (dstReg0, srcReg0, srcReg1, mask), 0, dstReg1.ref)


def _with_carry(instruction: Instruction) -> Callable[..., None]:
    def call(
        carry: MaskReg, dstReg: RegTensor, srcReg0: RegTensor, srcReg1: RegTensor, carrySrc: MaskReg, mask: MaskReg
    ) -> None:
        for each in (carry, carrySrc, mask):
            require_mask(each)
        op = current().ops[_words_op, instruction, dstReg.dtype, srcReg0.dtype, srcReg1.dtype]
        issue(op, (dstReg, srcReg0, srcReg1, carrySrc, mask), 0, carry.ref)

    return _publish(call, instruction)


AddC, SubC = _with_carry(own.ADD_C), _with_carry(own.SUB_C)


def _or_with_carry(plain: Callable[..., None], chained: Callable[..., None], into: MaskPattern) -> Callable[..., None]:
    def first_word(carry: MaskReg, dstReg: RegTensor, srcReg0: RegTensor, srcReg1: RegTensor, mask: MaskReg) -> None:
        chained(carry, dstReg, srcReg0, srcReg1, CreateMask(U32, into), mask)

    @wraps(plain)
    def call(*operands: Any, **keywords: Any) -> None:
        (first_word if len(operands) == 5 else plain)(*operands, **keywords)

    call.__doc__ = f"{plain.__doc__} Given a MaskReg first, it also leaves the carry there, as {chained.__name__} does."
    call.overloads = (plain, first_word)  # type: ignore[attr-defined]
    return call


Add = _or_with_carry(binary(table.ADD), AddC, MaskPattern.ALLF)
Sub = _or_with_carry(binary(table.SUB), SubC, MaskPattern.ALL)
