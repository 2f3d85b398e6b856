"""Moving lanes about within registers."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascend_emu.api import forms
from ascend_emu.api.reg.encoding import (
    ZEROING,
    apply,
    is_set,
    issue,
    register_op,
    require_mask,
    require_operands,
    require_registers,
    unsigned,
)
from ascend_emu.api.reg.enums import GatherMaskMode, HighLowPart, IndexOrder
from ascend_emu.api.reg.masks import CreateMask
from ascend_emu.api.registers import MaskReg, Register, RegPair, RegTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import MIXED, REPEAT, WIRED
from ascend_emu.core.reg import permute, reduce
from ascend_emu.core.reg.permute import ABSENT
from ascend_emu.core.stream.lane_functions import LaneFunction
from ascend_emu.core.stream.ops import Op, Operand, require
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import S32, S64, U32, DType, as_dtype
from ascend_emu.isa import elementwise as table
from ascend_emu.isa import registers as own
from ascend_emu.isa.cross_lane import SIGN, ZERO, Wiring, count_below, count_up
from ascend_emu.isa.instruction import Instruction, Unit
from ascend_emu.isa.junk import any_source
from ascend_emu.isa.lanes import Lanes
from ascend_emu.isa.mode import Mode

LOWEST = HighLowPart.LOWEST


class WiringOp(Op):
    """`names` are those of dst0, dst1, src0, src1 and mask, with None for what is absent."""

    def __init__(
        self,
        instruction: Instruction,
        dtype: DType,
        wires: Wiring,
        names: Sequence[str | None],
        *,
        flags: int = 0,
        rules: Mapping[str, Operand] | None = None,
    ) -> None:
        self.wiring, self._table = wires, array("h", wires.lanes)
        source_bytes = (max(lane % SIGN for lane in wires.lanes if lane != ZERO) + 1) * wires.width
        super().__init__(
            instruction,
            permute.rewire,
            dtype,
            unit=Unit.REG,
            options={
                permute.TABLE: self._table.buffer_info()[0],
                permute.LANES: len(wires.lanes),
                permute.SOURCE_BYTES: source_bytes,
                permute.FLAGS: flags,
            },
            labels=dict(zip(("dst0", "dst1", "src0", "src1", "mask"), names, strict=True)),
            rules=rules,
        )
        self.row.width, self.row.flow = wires.width, WIRED


def interleaved(width: int) -> Wiring:
    count = REPEAT // width
    return Wiring(width, tuple(lane // 2 + lane % 2 * count for lane in range(2 * count)))


def deinterleaved(width: int) -> Wiring:
    count = 2 * REPEAT // width
    return Wiring(width, (*range(0, count, 2), *range(1, count, 2)))


def _broadcast_op(mode: Mode, masked: bool, merging: bool, pos: HighLowPart, dst: DType, src: DType) -> Op:
    forms.same_types("Reg.Duplicate", dst, src)
    require(mode, table.DUPLICATE, dst, in_registers=True)
    count = REPEAT // dst.itemsize
    wires = Wiring(dst.itemsize, (0 if pos == LOWEST else count - 1,) * count)
    names = ("dst", None, "src", "dst" if merging else None, "mask" if masked else None)
    return WiringOp(table.DUPLICATE, dst, wires, names, flags=permute.MERGING * merging)


def broadcast(dst: RegTensor, src: RegTensor, mask: MaskReg | None, merging: bool, pos: HighLowPart = LOWEST) -> None:
    require_registers("Reg.Duplicate", dst)
    if mask is not None:
        require_mask(mask)
    core = current()
    op = core.ops[_broadcast_op, mask is not None, merging, pos, dst.dtype, src.dtype]
    core.issue(op, dst.ref, ABSENT, src.ref, dst.ref if merging else ABSENT, ABSENT if mask is None else mask.ref)


def _resizing_op(mode: Mode, instruction: Instruction, part: HighLowPart, of_masks: bool, dst: DType, src: DType) -> Op:
    packs = instruction is own.PACK
    if not of_masks:
        require(mode, instruction, src, in_registers=True)
        wanted = np.dtype(f"u{src.itemsize // 2}" if packs else f"{src.kind}{2 * src.itemsize}")
        if dst != wanted:
            message = f"{instruction.name} makes {wanted.name} of {src.name}, not {dst.name}"
            raise Misuse("parameter", message, "relabel the register with ReinterpretCast")
    width = min(dst.itemsize, src.itemsize)
    half = REPEAT // width // 2
    if packs:
        evens, zeros = tuple(range(0, 2 * half, 2)), (ZERO,) * half
        lanes = evens + zeros if part == LOWEST else zeros + evens
    else:
        taken = range(half) if part == LOWEST else range(half, 2 * half)
        lanes = tuple(each for lane in taken for each in (lane, lane + SIGN if src.kind == "i" else ZERO))
    names = ("dst", None, "src", None, None)
    return WiringOp(instruction, src, Wiring(width, lanes), names, flags=permute.OF_MASKS * of_masks)


def _are_masks(instruction: Instruction, *operands: Register) -> bool:
    require_registers(instruction.name, *operands)
    if len(set(map(type, operands))) > 1:
        raise Misuse("parameter", f"{instruction.name} takes either masks or vector registers, not both")
    return isinstance(operands[0], MaskReg)


def _resize_pair(instruction: Instruction, dst: Any, src: Any, part: HighLowPart) -> None:
    """A pair's first register is its low words already."""
    if part != LOWEST:
        raise Misuse("parameter", f"{instruction.name} with RegTraitNumTwo has only the part LOWEST")
    current().ops[_resizing_op, instruction, part, False, dst.dtype, src.dtype]  # which checks the types
    word, every = S32 if src.dtype == S32 else U32, CreateMask(U32)
    low = src.reg[0].ReinterpretCast(word)
    apply(table.SHIFT_LEFT, dst.reg[0].ReinterpretCast(word), (low,), every, ZEROING, 0)
    if instruction is own.UNPACK:
        apply(table.SHIFT_RIGHT, dst.reg[1].ReinterpretCast(word), (low,), every, ZEROING, 32)


def _resize(instruction: Instruction, dst: Register, src: Register, part: HighLowPart) -> None:
    if isinstance(src if instruction is own.PACK else dst, RegPair):
        _resize_pair(instruction, dst, src, part)
        return
    core = current()
    op = core.ops[_resizing_op, instruction, part, _are_masks(instruction, dst, src), dst.dtype, src.dtype]
    core.issue(op, dst.ref, ABSENT, src.ref, ABSENT, ABSENT)


def Pack(dstReg: Register, srcReg: Register, *, part: HighLowPart = LOWEST) -> None:
    """Puts the low half of each lane, or the even bits of a mask, in one half of dstReg. The other half becomes 0."""
    _resize(own.PACK, dstReg, srcReg, part)


def UnPack(dstReg: Register, srcReg: Register, *, part: HighLowPart = LOWEST) -> None:
    """Widens the lanes of one half of srcReg, by their sign if they have one. A mask's bits each get a 0 after them."""
    _resize(own.UNPACK, dstReg, srcReg, part)


def _weaving_op(mode: Mode, instruction: Instruction, of_masks: bool, *dtypes: DType) -> Op:
    forms.same_types(instruction.name, *dtypes)
    require(mode, instruction, dtypes[0], in_registers=True)
    wires = (interleaved if instruction is own.INTERLEAVE else deinterleaved)(dtypes[0].itemsize)
    names = ("dst0", "dst1", "src0", "src1", None)
    return WiringOp(instruction, dtypes[0], wires, names, flags=permute.OF_MASKS * of_masks)


def _weave(instruction: Instruction, operands: Sequence[Any], dtype: Any) -> None:
    if all(isinstance(each, RegPair) and each.word == U32 for each in operands):
        forms.same_types(instruction.name, *[each.dtype for each in operands])
        for k in (0, 1):
            _weave(instruction, [each.reg[k].ReinterpretCast(U32) for each in operands], None)
        return
    of_masks = _are_masks(instruction, *operands)
    if of_masks and dtype is None:
        raise Misuse("parameter", f"{instruction.name} of masks needs the type of their lanes", "pass dtype=")
    if operands[0].ref == operands[1].ref:
        raise Misuse("overlap", f"{instruction.name} has one register for both results")
    core, dtypes = current(), [as_dtype(dtype)] if of_masks else [each.dtype for each in operands]
    core.issue(core.ops[_weaving_op, instruction, of_masks, *dtypes], *[each.ref for each in operands], ABSENT)


def Interleave(dstReg0: Register, dstReg1: Register, srcReg0: Register, srcReg1: Register, dtype: Any = None) -> None:
    """Takes lanes from the two sources in turn, and fills dstReg0, then dstReg1. Masks need a `dtype`."""
    _weave(own.INTERLEAVE, (dstReg0, dstReg1, srcReg0, srcReg1), dtype)


def DeInterleave(dstReg0: Register, dstReg1: Register, srcReg0: Register, srcReg1: Register, dtype: Any = None) -> None:
    """Puts the even lanes of srcReg0, then srcReg1, in dstReg0, and the odd ones in dstReg1. Masks need a `dtype`."""
    _weave(own.DEINTERLEAVE, (dstReg0, dstReg1, srcReg0, srcReg1), dtype)


def _squeeze_op(mode: Mode, store: GatherMaskMode, dst: DType, src: DType) -> Op:
    forms.same_types("Reg.Squeeze", dst, src)
    require(mode, own.SQUEEZE, dst, in_registers=True)
    return Op(own.SQUEEZE, permute.squeeze, dst, options={permute.KEEPS_COUNT: store}, labels={"index": None})


def Squeeze(
    dstReg: RegTensor, srcReg: RegTensor, mask: MaskReg, *, store: GatherMaskMode = GatherMaskMode.NO_STORE_REG
) -> None:
    """Puts the active lanes side by side, then zeros. With STORE_REG, the next `StoreUnAlign` stores just those."""
    require_operands("Reg.Squeeze", (dstReg, srcReg), mask)
    core = current()
    core.issue(core.ops[_squeeze_op, store, dstReg.dtype, srcReg.dtype], dstReg.ref, srcReg.ref, ABSENT, mask.ref)


def _unsqueeze_op(mode: Mode, dtype: DType) -> Op:
    require(mode, own.UNSQUEEZE, dtype, in_registers=True)
    operands = (dtype, unsigned(dtype), unsigned(dtype))
    lanes = LaneFunction(mode, operands, lambda _, mask: count_below(is_set(mask), dtype), any_source)
    options = {reduce.GROUPS: 1, reduce.RESULT_BYTES: REPEAT}
    op = register_op(own.UNSQUEEZE, dtype, lanes, ("dst", "src", "mask"), options, reduce.reduce)
    op.row.flow = MIXED
    return op


def Unsqueeze(dstReg: RegTensor, mask: MaskReg) -> None:
    """Gives each lane the number of active lanes below it."""
    require_operands("Reg.Unsqueeze", (dstReg,), mask)
    issue(current().ops[_unsqueeze_op, dstReg.dtype], (dstReg, mask, mask))


def _arange_op(mode: Mode, order: IndexOrder, dtype: DType, word: int | None) -> Op:
    """`word` is the register of a pair. Of int64 in one register, the vendor's code drops the order."""
    require(mode, own.ARANGE, dtype, in_registers=True)
    descending = order == IndexOrder.DECREASE_ORDER and (dtype != S64 or word is not None)

    def compute(start: Lanes) -> Lanes:
        numbers = count_up(start, descending)
        return numbers if word is None else (numbers >> 32 * word).resize(U32)

    lanes = LaneFunction(mode, (dtype if word is None else U32,), compute, any_source, dtype)
    return register_op(own.ARANGE, lanes.operands[0], lanes, ("dst",))


def Arange(dstReg: RegTensor, scalarValue: Any, *, order: IndexOrder = IndexOrder.INCREASE_ORDER) -> None:
    """Counts up from `scalarValue` in the first lane, or down to it in the last."""
    words: Any = enumerate(dstReg.reg) if isinstance(dstReg, RegPair) else [(None, dstReg)]
    for word, dst in words:
        require_registers("Reg.Arange", dst)
        issue(current().ops[_arange_op, order, dstReg.dtype, word], (dst,), scalarValue)


MaskPack, MaskUnPack, MaskInterleave, MaskDeInterleave = Pack, UnPack, Interleave, DeInterleave
GatherMask, PrefixSum = Squeeze, Unsqueeze
