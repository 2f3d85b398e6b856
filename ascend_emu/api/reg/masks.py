"""Making mask registers."""

from typing import Any

from ascend_emu.api.reg.enums import MaskPattern
from ascend_emu.api.registers import Counter, MaskReg, RegTrait, RegTraitNumOne, scope, word_of
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import REPEAT
from ascend_emu.core.reg import registers
from ascend_emu.core.stream.ops import Op, require
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import DType, as_dtype
from ascend_emu.isa import control
from ascend_emu.isa import registers as own
from ascend_emu.isa.instruction import Instruction
from ascend_emu.isa.mode import Mode


def _first_lanes_op(mode: Mode, instruction: Instruction, dtype: DType, every: int) -> Op:
    return Op(instruction, registers.first_lanes, dtype, options={registers.EVERY: every})


def _lane(dtype: Any, trait: RegTrait) -> DType:
    element = as_dtype(dtype)
    return element if trait == RegTraitNumOne else word_of(element) or element


def UpdateMask(counter: Counter, dtype: Any, regTrait: RegTrait = RegTraitNumOne) -> MaskReg:
    """Enables as many lanes as `counter` has left, and lowers it by a register's worth."""
    if type(counter) is not Counter:
        raise Misuse(
            "parameter", "UpdateMask counts its argument down, so it takes no plain number", "pass a Reg.Counter(count)"
        )
    core, mask, dtype = current(), MaskReg(), _lane(dtype, regTrait)
    core.issue(core.ops[_first_lanes_op, control.UPDATE_MASK, dtype, 0], mask.ref, counter.left)
    counter.left = scope().count_down(counter.left, REPEAT // dtype.itemsize)
    return mask


def _move_mask_op(mode: Mode, dtype: DType) -> Op:
    require(mode, own.MOVE_MASK, dtype, in_registers=True)
    return Op(own.MOVE_MASK, registers.move_mask, dtype, labels={"register": "dst"})


def MoveMask(dtype: Any) -> MaskReg:
    """The mask that `SetVectorMask` set before the vector function was called."""
    core, mask = current(), MaskReg()
    core.issue(core.ops[_move_mask_op, as_dtype(dtype)], mask.ref)
    return mask


def CreateMask(dtype: Any, mode: MaskPattern = MaskPattern.ALL, regTrait: RegTrait = RegTraitNumOne) -> MaskReg:
    """Enables ALL lanes, none (ALLF), the first n (VLn), the low Half or Quarter, or multiples of 3 or 4."""
    core, mask, dtype, name = current(), MaskReg(), _lane(dtype, regTrait), MaskPattern(mode).name
    lanes = REPEAT // dtype.itemsize
    count = int(name[2:]) if name.startswith("VL") else {"ALLF": 0, "H": lanes // 2, "Q": lanes // 4}.get(name, lanes)
    every = int(name[1]) if name.startswith("M") else 0
    core.issue(core.ops[_first_lanes_op, control.CREATE_MASK, dtype, every], mask.ref, count)
    return mask
