"""Copying, filling, comparing and choosing lanes."""

from collections.abc import Sequence
from typing import Any

from ascend_emu.api import forms
from ascend_emu.api.reg.encoding import (
    MERGING,
    ZEROING,
    apply,
    governed_op,
    is_set,
    issue,
    register_op,
    require_mask,
    require_mode,
    unsigned,
)
from ascend_emu.api.reg.enums import HighLowPart, MaskMergeMode
from ascend_emu.api.reg.rearranging import broadcast
from ascend_emu.api.registers import MaskReg, Register, RegTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.lane_functions import LaneFunction
from ascend_emu.core.stream.ops import Op, require
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import DType
from ascend_emu.isa import elementwise as table
from ascend_emu.isa.arithmetic import compare
from ascend_emu.isa.enums import CMPMODE
from ascend_emu.isa.instruction import Instruction
from ascend_emu.isa.junk import any_source, chosen_source
from ascend_emu.isa.lanes import Lanes, where
from ascend_emu.isa.mode import Mode


def _unmasked_op(mode: Mode, instruction: Instruction, *operands: DType) -> Op:
    forms.same_types(f"Reg.{instruction.name}", *operands)
    require(mode, instruction, operands[0], in_registers=True)
    assert instruction.lane
    lanes = LaneFunction(
        mode, operands, instruction.lane, instruction.junk, operands[0] if instruction.scalar else None
    )
    return register_op(instruction, operands[0], lanes, ("dst", *instruction.sources))


def Move(dstReg: Register, srcReg: Register, mask: MaskReg | None = None, *, mode: MaskMergeMode = MERGING) -> None:
    """Copies a register. Lanes that `mask` leaves out keep their value; of a mask register, they become 0."""
    require_mode("Reg.Move", mode, MERGING)
    if mask is None:
        issue(current().ops[_unmasked_op, table.MOVE, dstReg.dtype, srcReg.dtype], (dstReg, srcReg))
    else:
        apply(table.MOVE, dstReg, (srcReg,), mask, MERGING)


Copy = MaskMov = Move


def Duplicate(
    dstReg: RegTensor,
    scalarValue: Any,
    mask: MaskReg | None = None,
    *,
    pos: HighLowPart = HighLowPart.LOWEST,
    mode: MaskMergeMode = ZEROING,
) -> None:
    """Fills the lanes of `mask`, or all, with a scalar or with lane 0 of a register."""
    if pos != HighLowPart.LOWEST:
        raise Misuse("parameter", "Reg.Duplicate takes only the LOWEST lane of a register")
    if isinstance(scalarValue, RegTensor):
        broadcast(dstReg, scalarValue, mask, mode == MERGING)
    elif mask is None:
        issue(current().ops[_unmasked_op, table.DUPLICATE, dstReg.dtype], (dstReg,), scalarValue)
    else:
        apply(table.DUPLICATE, dstReg, (), mask, mode, scalarValue)


def _compare_op(mode: Mode, relation: CMPMODE, *sources: DType) -> Op:
    instruction, slot = table.COMPARE if len(sources) == 2 else table.COMPARES, unsigned(sources[0])
    forms.same_types(f"Reg.{instruction.name}", *sources)
    require(mode, instruction, sources[0], in_registers=True)

    def compute(a: Lanes, b: Lanes) -> Lanes:
        return compare(a, b, CMPMODE(relation)).resize(slot)

    def junk(values: Sequence[Lanes], junks: Sequence[Lanes]) -> Lanes:
        return any_source(values, junks).resize(slot)

    return governed_op(
        mode, instruction, (slot, *sources), compute, sources[0] if instruction.scalar else None, junk=junk
    )


def Compare(dst: MaskReg, srcReg0: RegTensor, srcReg1: RegTensor, mask: MaskReg, *, mode: CMPMODE = CMPMODE.EQ) -> None:
    """Sets the mask bit of each active lane for which the relation holds, and clears the others."""
    require_mask(dst)
    require_mask(mask)
    issue(current().ops[_compare_op, mode, srcReg0.dtype, srcReg1.dtype], (dst, srcReg0, srcReg1, mask))


def Compares(dst: MaskReg, srcReg: RegTensor, scalarValue: Any, mask: MaskReg, *, mode: CMPMODE = CMPMODE.EQ) -> None:
    """`Compare` with a scalar."""
    require_mask(dst)
    require_mask(mask)
    issue(current().ops[_compare_op, mode, srcReg.dtype], (dst, srcReg, mask), scalarValue)


CompareScalar = Compares


def _select_op(mode: Mode, of_masks: bool, dst: DType, *sources: DType) -> Op:
    forms.same_types("Reg.Select", dst, *sources)
    require(mode, table.SELECT, dst, in_registers=True)

    def compute(mask: Lanes, src0: Lanes, src1: Lanes) -> Lanes:
        chosen = where(is_set(mask), src0, src1)
        return chosen & 1 if of_masks else chosen

    def junk(values: Sequence[Lanes], junks: Sequence[Lanes]) -> Lanes:
        return chosen_source([is_set(values[0])], [is_set(junks[0]), *junks[1:]])

    lanes = LaneFunction(mode, (dst, unsigned(dst), *sources), compute, junk)
    return register_op(table.SELECT, dst, lanes, ("dst", "mask", "src0", "src1"))


def Select(dstReg: Register, srcReg0: Register, srcReg1: Register, mask: MaskReg) -> None:
    """Takes srcReg0 where `mask` is set, else srcReg1."""
    require_mask(mask)
    op = current().ops[_select_op, isinstance(dstReg, MaskReg), dstReg.dtype, srcReg0.dtype, srcReg1.dtype]
    issue(op, (dstReg, mask, srcReg0, srcReg1))


MaskSel = Select
