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
    require_operands,
    require_registers,
    unsigned,
)
from ascend_emu.api.reg.enums import HighLowPart, MaskMergeMode
from ascend_emu.api.reg.pairs import in_halves, or_pairs, refuse_complex32_pairs
from ascend_emu.api.reg.rearranging import broadcast
from ascend_emu.api.registers import MaskReg, Register, RegPair, RegTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.lane_functions import LaneFunction
from ascend_emu.core.stream.ops import Op, require
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import PARTS, DType, as_stored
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
    scalar = operands[0] if instruction.scalar else None
    lanes = LaneFunction(mode, tuple(map(as_stored, operands)), instruction.lane, instruction.junk, scalar)
    return register_op(instruction, operands[0], lanes, ("dst", *instruction.sources))


def Move(dstReg: Register, srcReg: Register, mask: MaskReg | None = None, *, mode: MaskMergeMode = MERGING) -> None:
    """Copies a register. Lanes that `mask` leaves out keep their value; of a mask register, they become 0."""
    require_mode("Reg.Move", mode, MERGING)
    if RegPair in (type(dstReg), type(srcReg)):
        in_halves(Move, dstReg, srcReg, mask, reads_dst=mask is not None)
    elif mask is None:
        require_registers("Reg.Move", dstReg, srcReg)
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
    """Fills the lanes of `mask`, or all, with a scalar, or with the lowest or highest lane of a register."""
    if mode not in (ZEROING, MERGING):
        raise Misuse("parameter", f"the mode of Reg.Duplicate is ZEROING or MERGING, not {mode!r}")
    if getattr(dstReg, "dtype", None) in PARTS:  # the vendor's code drops both for these
        pos, mode = HighLowPart.LOWEST, ZEROING
    if isinstance(dstReg, RegPair) and isinstance(scalarValue, RegPair):
        forms.same_types("Reg.Duplicate", dstReg.dtype, scalarValue.dtype)
        for dst, src in zip(dstReg.reg, scalarValue.reg, strict=True):
            broadcast(dst.ReinterpretCast(dstReg.word), src.ReinterpretCast(dstReg.word), mask, mode == MERGING, pos)
    elif isinstance(dstReg, RegPair):
        in_halves(Duplicate, dstReg, scalarValue, mask, reads_dst=mode == MERGING, mode=mode)
    elif isinstance(scalarValue, RegTensor) and pos == HighLowPart.HIGHEST and dstReg.dtype.itemsize == 8:
        Duplicate(dstReg, 0, mask, mode=mode)  # the vendor's code pads it with zeros to two registers first
    elif isinstance(scalarValue, RegTensor):
        broadcast(dstReg, scalarValue, mask, mode == MERGING, pos)
    elif mask is None:
        require_registers("Reg.Duplicate", dstReg)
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


@or_pairs
def Compare(dst: MaskReg, srcReg0: RegTensor, srcReg1: RegTensor, mask: MaskReg, *, mode: CMPMODE = CMPMODE.EQ) -> None:
    """Sets the mask bit of each active lane for which the relation holds, and clears the others."""
    require_mask(dst)
    require_operands("Reg.Compare", (srcReg0, srcReg1), mask)
    issue(current().ops[_compare_op, mode, srcReg0.dtype, srcReg1.dtype], (dst, srcReg0, srcReg1, mask))


@or_pairs
def Compares(dst: MaskReg, srcReg: RegTensor, scalarValue: Any, mask: MaskReg, *, mode: CMPMODE = CMPMODE.EQ) -> None:
    """`Compare` with a scalar."""
    require_mask(dst)
    require_operands("Reg.Compares", (srcReg,), mask)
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

    lanes = LaneFunction(mode, (as_stored(dst), unsigned(dst), *map(as_stored, sources)), compute, junk)
    return register_op(table.SELECT, dst, lanes, ("dst", "mask", "src0", "src1"))


def Select(dstReg: Register, srcReg0: Register, srcReg1: Register, mask: MaskReg) -> None:
    """Takes srcReg0 where `mask` is set, else srcReg1."""
    if RegPair in map(type, (dstReg, srcReg0, srcReg1)):
        refuse_complex32_pairs("Reg.Select", dstReg)
        in_halves(Select, dstReg, srcReg0, srcReg1, mask)
        return
    require_mask(mask)
    require_registers("Reg.Select", dstReg, srcReg0, srcReg1)
    op = current().ops[_select_op, isinstance(dstReg, MaskReg), dstReg.dtype, srcReg0.dtype, srcReg1.dtype]
    issue(op, (dstReg, mask, srcReg0, srcReg1))


MaskSel = Select
