"""Conversions in registers."""

from collections.abc import Sequence
from typing import Any

from ascend_emu.api.casts import require_cast
from ascend_emu.api.params import as_struct
from ascend_emu.api.reg.encoding import (
    MERGING,
    ZEROING,
    apply,
    governed_op,
    issue,
    require_mask,
    unsigned,
)
from ascend_emu.api.reg.enums import CastTrait, MaskMergeMode, SatMode
from ascend_emu.api.registers import MaskReg, RegTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.lane_functions import spread
from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import F64, S4, DType
from ascend_emu.isa import elementwise as table
from ascend_emu.isa.casts import casts_on
from ascend_emu.isa.convert import convert
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.lanes import Lanes, bits_of
from ascend_emu.isa.mode import Mode


def Truncate(
    dstReg: RegTensor,
    srcReg: RegTensor,
    mask: MaskReg,
    *,
    roundMode: RoundMode = RoundMode.CAST_NONE,
    mode: MaskMergeMode = ZEROING,
) -> None:
    """Rounds floats to whole numbers of the same type."""
    apply(table.TRUNCATE, dstReg, (srcReg,), mask, mode, options=(("rounding", roundMode),))


def _cast_op(mode: Mode, dst: DType, src: DType, trait: CastTrait) -> Op:
    rounding = RoundMode(max(trait.roundMode, RoundMode.CAST_NONE))
    asked = RoundMode.CAST_NONE if dst.itemsize > src.itemsize else rounding
    require_cast(mode, dst, src, asked or min(casts_on(mode.arch).get((src, dst), [asked])))
    if {dst, src} & {S4, F64}:
        raise Misuse("parameter", "Reg.Cast is not emulated for int4 or float64", "use Cast on UB tensors")
    if dst == src or trait.mrgMode == MERGING:
        raise Misuse(
            "parameter", "Reg.Cast goes from one type to another, and only in ZEROING mode", "round with Truncate"
        )
    narrow, wide = sorted((dst, src), key=bits_of)
    part = max(trait.layoutMode, 0) if dst.itemsize != src.itemsize else 0
    if part >= wide.itemsize // narrow.itemsize:
        raise Misuse("parameter", f"a cast between {src.name} and {dst.name} has no layout {part}")
    saturate = None if mode.overrides_cast_traits else trait.satMode == SatMode.SAT
    shift, slot = part * bits_of(narrow), unsigned(wide)

    # A narrow lane is one part of a wide one, so all can be seen as lanes of the wide type.
    def take(lanes: Lanes) -> Lanes:
        return (lanes >> shift).resize(unsigned(src)) if src.itemsize < dst.itemsize else lanes

    def put(lanes: Lanes) -> Lanes:
        return lanes.bits.resize(slot) << shift if dst.itemsize < src.itemsize else lanes

    def compute(lanes: Lanes) -> Lanes:
        return put(convert(take(lanes).view(src), dst, rounding, saturate))

    def junk(values: Sequence[Lanes], junks: Sequence[Lanes]) -> Lanes:
        return put(spread(take(junks[0]).differs(0), unsigned(dst)))

    operands = [dtype if dtype.itemsize == wide.itemsize else slot for dtype in (dst, src)]
    op = governed_op(
        mode, table.CAST, operands, compute, junk=junk, mask_byte=shift // 8 if src.itemsize < dst.itemsize else 0
    )
    op.dtype, op.parts = src, {int(narrow is not dst): (narrow, shift // 8)}
    return op


def Cast(dstReg: RegTensor, srcReg: RegTensor, mask: MaskReg, trait: Any = None) -> None:
    """Converts without compacting: wide lane i pairs with narrow lane `ratio * i + layout`. So load with an UNPACK
    distribution before widening, and store with a PACK one after narrowing. The mask is read at the source's width."""
    require_mask(mask)
    issue(
        current().ops[_cast_op, dstReg.dtype, srcReg.dtype, as_struct(CastTrait, trait or ())], (dstReg, srcReg, mask)
    )
