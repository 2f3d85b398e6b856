"""Reductions of a register. Sums go by a tree of adjacent pairs, rounded at each level."""

from collections.abc import Callable
from typing import Any

from ascend_emu.api.reg.encoding import ZEROING, is_set, issue, register_op, require_mask, require_mode, unsigned
from ascend_emu.api.reg.enums import MaskMergeMode, PairReduce
from ascend_emu.api.registers import MaskReg, RegTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.core.reg.reduce import GROUPS, RESULT_BYTES
from ascend_emu.core.reg.reduce import reduce as reduce_lanes
from ascend_emu.core.stream.lane_functions import LaneFunction
from ascend_emu.core.stream.ops import Op, require
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import S16, S32, U16, U32, DType
from ascend_emu.isa import registers as own
from ascend_emu.isa.cross_lane import reduce
from ascend_emu.isa.enums import ReduceType
from ascend_emu.isa.instruction import Instruction
from ascend_emu.isa.junk import any_source
from ascend_emu.isa.lanes import Lanes
from ascend_emu.isa.mode import Mode

_SUMMED_AS = {S16: S32, U16: U32}


def _reduce_op(mode: Mode, instruction: Instruction, kind: ReduceType, dst: DType, src: DType) -> Op:
    require(mode, instruction, src, in_registers=True)
    if kind not in (ReduceType.SUM, ReduceType.MAX, ReduceType.MIN):
        raise Misuse("parameter", f"{instruction.name} finds a SUM, MAX or MIN, not {kind!r}")
    wanted = _SUMMED_AS.get(src, src) if kind == ReduceType.SUM else src
    if dst != wanted:
        raise Misuse("parameter", f"{instruction.name} of {src.name} gives {wanted.name}, not {dst.name}")
    groups = {own.REDUCE: 1, own.REDUCE_DATA_BLOCK: REPEAT // BLOCK}.get(instruction, REPEAT // src.itemsize // 2)
    result_bytes = dst.itemsize * (2 if groups == 1 and kind != ReduceType.SUM else 1)

    def compute(x: Lanes, mask: Lanes) -> Lanes:
        return reduce(x, is_set(mask), kind, dst, groups).view(src)

    lanes = LaneFunction(mode, (src, src, unsigned(src)), compute, any_source)
    options = {GROUPS: groups, RESULT_BYTES: result_bytes}
    op = register_op(instruction, src, lanes, ("dst", "src", "mask"), options, reduce_lanes)
    del op.loops["junk_loop"]  # junk that reaches a reduction is a fault
    return op


def _reduce(instruction: Instruction, kind: Any, dst: RegTensor, src: RegTensor, mask: MaskReg, mode: Any) -> None:
    require_mask(mask)
    require_mode(instruction.name, mode, ZEROING)
    issue(current().ops[_reduce_op, instruction, kind, dst.dtype, src.dtype], (dst, src, mask))


def Reduce(
    dstReg: RegTensor,
    srcReg: RegTensor,
    mask: MaskReg,
    *,
    type: ReduceType = ReduceType.SUM,
    mode: MaskMergeMode = ZEROING,
) -> None:
    """Leaves the result in lane 0, and for MAX and MIN the bits of its first index in lane 1. The rest become 0."""
    _reduce(own.REDUCE, type, dstReg, srcReg, mask, mode)


def ReduceDataBlock(
    dstReg: RegTensor,
    srcReg: RegTensor,
    mask: MaskReg,
    *,
    type: ReduceType = ReduceType.SUM,
    mode: MaskMergeMode = ZEROING,
) -> None:
    """Leaves the result of each 32-byte block in lanes 0 to 7. The rest become 0."""
    _reduce(own.REDUCE_DATA_BLOCK, type, dstReg, srcReg, mask, mode)


def PairReduceElem(
    dstReg: RegTensor,
    srcReg: RegTensor,
    mask: MaskReg,
    *,
    type: PairReduce = PairReduce.SUM,
    mode: MaskMergeMode = ZEROING,
) -> None:
    """Leaves the sum of each adjacent pair in the low half. The high half becomes 0."""
    _reduce(own.PAIR_REDUCE_ELEM, ReduceType[type.name], dstReg, srcReg, mask, mode)


def _older(instruction: Instruction, kind: ReduceType, name: str) -> Callable[..., None]:
    def call(dstReg: RegTensor, srcReg: RegTensor, mask: MaskReg, *, mode: MaskMergeMode = ZEROING) -> None:
        _reduce(instruction, kind, dstReg, srcReg, mask, mode)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"The older name of `{instruction.name}` with type {kind.name}."
    return call


ReduceSum = _older(own.REDUCE, ReduceType.SUM, "ReduceSum")
ReduceMax = _older(own.REDUCE, ReduceType.MAX, "ReduceMax")
ReduceMin = _older(own.REDUCE, ReduceType.MIN, "ReduceMin")
ReduceSumWithDataBlock = _older(own.REDUCE_DATA_BLOCK, ReduceType.SUM, "ReduceSumWithDataBlock")
ReduceMaxWithDataBlock = _older(own.REDUCE_DATA_BLOCK, ReduceType.MAX, "ReduceMaxWithDataBlock")
ReduceMinWithDataBlock = _older(own.REDUCE_DATA_BLOCK, ReduceType.MIN, "ReduceMinWithDataBlock")
PairReduceSum = _older(own.PAIR_REDUCE_ELEM, ReduceType.SUM, "PairReduceSum")
