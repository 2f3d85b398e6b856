"""Register instructions that work lane by lane. Inactive lanes become 0, unless the mode is MERGING."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ascend_emu.api import forms
from ascend_emu.api.elementwise import require_cast
from ascend_emu.api.params import as_struct
from ascend_emu.api.reg.enums import CastTrait, MaskMergeMode, SatMode
from ascend_emu.api.reg.values import MaskReg, Register, RegTensor
from ascend_emu.core.core import current
from ascend_emu.core.handlers import registers
from ascend_emu.core.loops import LaneFunction, spread
from ascend_emu.core.ops import Op, Within, require
from ascend_emu.core.problems import Misuse
from ascend_emu.dtypes import U8, UNSIGNED_OF_BITS, DType
from ascend_emu.isa import elementwise as table
from ascend_emu.isa.arithmetic import compare
from ascend_emu.isa.convert import convert
from ascend_emu.isa.enums import CMPMODE, RoundMode
from ascend_emu.isa.instruction import Instruction
from ascend_emu.isa.junk import JunkRule, any_source, chosen_source
from ascend_emu.isa.lanes import Lanes, bits_of, where
from ascend_emu.isa.mode import Mode

ZEROING, MERGING = MaskMergeMode.ZEROING, MaskMergeMode.MERGING
_FIELDS = ("dst", "a", "b", "c", "d")
_MAY_MERGE = (table.MOVE, table.DUPLICATE, table.ADD, table.MAX, table.MIN)


def is_set(mask: Lanes, byte: int = 0) -> Lanes:
    """The bits of a mask register that govern these lanes."""
    return (mask >> 8 * byte & 1).differs(0)


def unsigned(dtype: DType) -> DType:
    return UNSIGNED_OF_BITS[bits_of(dtype)]


def register_op(
    mode: Mode,
    instruction: Instruction,
    element: DType,
    lanes: LaneFunction,
    names: Sequence[str],
    options: Sequence[int] = (),
) -> Op:
    labels: dict[str, str | None] = dict(zip(_FIELDS, [*names, *[None] * len(_FIELDS)], strict=False))
    labels["scalar"] = None if lanes.scalar is None else "scalarValue"
    rules = {"scalar": Within(0, 2**7 - 1)} if instruction in (table.SHIFT_LEFT, table.SHIFT_RIGHT) else {}
    name = f"Reg.{instruction.name.removeprefix('Reg.')}"
    return Op(
        instruction,
        registers.on_registers,
        element,
        name=name,
        lanes=lanes,
        labels=labels,
        rules=rules,
        options=options,
    )


def governed_op(
    mode: Mode,
    instruction: Instruction,
    operands: Sequence[DType],
    compute: Callable[..., Lanes],
    scalar: DType | None = None,
    *,
    merging: bool = False,
    junk: JunkRule | None = None,
    mask_byte: int = 0,
) -> Op:
    """A lane function under a mask register. The operands are of one width; the record has them, then the old
    destination if `merging`, then the mask."""
    count, result, rule = len(operands) - 1, operands[0], junk or instruction.junk

    def masked(*lanes: Lanes) -> Lanes:
        value = compute(*lanes[:count], *lanes[count + merging + 1 :])
        return where(is_set(lanes[count + merging], mask_byte), value, lanes[count] if merging else 0)

    def masked_junk(values: Sequence[Lanes], junks: Sequence[Lanes]) -> Lanes:
        inner = spread(rule(values[:count], junks[:count]), unsigned(result)) if count else junks[-1].like(0)
        kept = where(is_set(values[-1], mask_byte), inner, junks[count] if merging else 0)
        return where(is_set(junks[-1], mask_byte), -1, kept)

    all_operands = (*operands, *[result] * merging, unsigned(result))
    lanes = LaneFunction(mode, all_operands, masked, masked_junk, scalar, governed=True)
    names = ("dst", *instruction.sources[:count], *["dst"] * merging, "mask")
    return register_op(mode, instruction, scalar or operands[-1], lanes, names, (mask_byte, merging))


def issue(op: Op, operands: Sequence[Register], scalar: Any = 0) -> None:
    current().issue(op, *[each.ref for each in operands], *(0,) * (len(_FIELDS) - len(operands)), scalar)


def _plain_op(
    mode: Mode, instruction: Instruction, merging: bool, options: forms.Options, dst: DType, *sources: DType
) -> Op:
    forms.same_types(f"Reg.{instruction.name}", dst, *sources)
    require(mode, instruction, dst, in_registers=True)
    if merging and instruction not in _MAY_MERGE:
        raise Misuse("parameter", f"Reg.{instruction.name} has no MERGING mode", "follow it with Select")
    assert instruction.lane
    scalar = dst if instruction.scalar else None
    return governed_op(
        mode, instruction, (dst, *sources), partial(instruction.lane, **dict(options)), scalar, merging=merging
    )


def _mask_logic_op(mode: Mode, instruction: Instruction) -> Op:
    lane, rule = instruction.lane, instruction.junk
    assert lane
    operands = (U8,) * (1 + len(instruction.sources))
    return governed_op(mode, instruction, operands, lambda *bits: lane(*bits) & 1, junk=lambda *parts: rule(*parts) & 1)


def apply(
    instruction: Instruction,
    dst: Register,
    sources: Sequence[Register],
    mask: MaskReg,
    mode: Any,
    scalar: Any = 0,
    options: forms.Options = (),
) -> None:
    """Issues any instruction whose operands are of one type. `mode` may be one of the ...SpecificMode structs."""
    ops = current().ops
    require_mask(mask)
    if isinstance(dst, MaskReg) and instruction in (table.AND, table.OR, table.XOR, table.NOT, table.MOVE):
        issue(ops[_mask_logic_op, instruction], (dst, *sources, mask))
        return
    if isinstance(mode, tuple):
        mode, options = mode[0], forms.algorithm(mode[-1]) if hasattr(mode[-1], "name") else ()
    if "dst" in instruction.sources:
        sources = (dst, *sources)
    merging = mode == MERGING
    op = ops[_plain_op, instruction, merging, options, dst.dtype, *[each.dtype for each in sources]]
    issue(op, (dst, *sources, *[dst] * merging, mask), scalar)


def require_mask(mask: Any) -> None:
    if not isinstance(mask, MaskReg):
        raise Misuse(
            "parameter",
            f"the mask must be a MaskReg, not {type(mask).__name__}",
            "make one with UpdateMask or CreateMask",
        )


_DETAILS = " Lanes that `mask` leaves out become 0."


def unary(instruction: Instruction) -> Callable[..., None]:
    def call(dstReg: Register, srcReg: Register, mask: MaskReg, *, mode: Any = ZEROING) -> None:
        apply(instruction, dstReg, (srcReg,), mask, mode)

    return forms.publish(call, instruction, _DETAILS)


def binary(instruction: Instruction, name: str | None = None) -> Callable[..., None]:
    def call(dstReg: Register, srcReg0: Register, srcReg1: Register, mask: MaskReg, *, mode: Any = ZEROING) -> None:
        apply(instruction, dstReg, (srcReg0, srcReg1), mask, mode)

    return forms.publish(call, instruction, _DETAILS, name)


def with_scalar(instruction: Instruction, name: str | None = None) -> Callable[..., None]:
    def call(dstReg: RegTensor, srcReg: RegTensor, scalarValue: Any, mask: MaskReg, *, mode: Any = ZEROING) -> None:
        apply(instruction, dstReg, (srcReg,), mask, mode, scalarValue)

    return forms.publish(call, instruction, _DETAILS, name)


Add = binary(table.ADD)
Sub = binary(table.SUB)
Mul = binary(table.MUL)
Div = binary(table.DIV)
Max = binary(table.MAX)
Min = binary(table.MIN)
And = MaskAnd = binary(table.AND)
Or = MaskOr = binary(table.OR)
Xor = MaskXor = binary(table.XOR)
MulAddDst = binary(table.MUL_ADD_DST)
MulDstAdd = FusedMulDstAdd = binary(table.FUSED_MUL_ADD, "MulDstAdd")

Adds = with_scalar(table.ADDS)
Muls = with_scalar(table.MULS)
Maxs = with_scalar(table.MAXS)
Mins = with_scalar(table.MINS)
Axpy = with_scalar(table.AXPY)
ShiftLefts = with_scalar(table.SHIFT_LEFT, "ShiftLefts")
ShiftRights = with_scalar(table.SHIFT_RIGHT, "ShiftRights")

Abs = unary(table.ABS)
Neg = unary(table.NEG)
Relu = unary(table.RELU)
Exp = unary(table.EXP)
Ln = Log = unary(table.LN)
Sqrt = unary(table.SQRT)
Not = MaskNot = unary(table.NOT)


def _unmasked_op(mode: Mode, instruction: Instruction, *operands: DType) -> Op:
    forms.same_types(f"Reg.{instruction.name}", *operands)
    require(mode, instruction, operands[0], in_registers=True)
    assert instruction.lane
    lanes = LaneFunction(
        mode, operands, instruction.lane, instruction.junk, operands[0] if instruction.scalar else None
    )
    return register_op(mode, instruction, operands[0], lanes, ("dst", *instruction.sources))


def Move(dstReg: Register, srcReg: Register, mask: MaskReg | None = None) -> None:
    """Copies a register. Lanes that `mask` leaves out keep their value; of a mask register, they become 0."""
    if mask is None:
        issue(current().ops[_unmasked_op, table.MOVE, dstReg.dtype, srcReg.dtype], (dstReg, srcReg))
    else:
        apply(table.MOVE, dstReg, (srcReg,), mask, MERGING)


Copy = Move


def Duplicate(
    dstReg: RegTensor, scalarValue: Any, mask: MaskReg | None = None, *, mode: MaskMergeMode = ZEROING
) -> None:
    """Fills the lanes of `mask`, or all, with a scalar."""
    if mask is None:
        issue(current().ops[_unmasked_op, table.DUPLICATE, dstReg.dtype], (dstReg,), scalarValue)
    else:
        apply(table.DUPLICATE, dstReg, (), mask, mode, scalarValue)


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
    issue(current().ops[_compare_op, mode, srcReg0.dtype, srcReg1.dtype], (dst, srcReg0, srcReg1, mask))


def Compares(dst: MaskReg, srcReg: RegTensor, scalarValue: Any, mask: MaskReg, *, mode: CMPMODE = CMPMODE.EQ) -> None:
    """`Compare` with a scalar."""
    require_mask(dst)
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
    return register_op(mode, table.SELECT, dst, lanes, ("dst", "mask", "src0", "src1"))


def Select(dstReg: Register, srcReg0: Register, srcReg1: Register, mask: MaskReg) -> None:
    """Takes srcReg0 where `mask` is set, else srcReg1."""
    require_mask(mask)
    op = current().ops[_select_op, isinstance(dstReg, MaskReg), dstReg.dtype, srcReg0.dtype, srcReg1.dtype]
    issue(op, (dstReg, mask, srcReg0, srcReg1))


def _cast_op(mode: Mode, dst: DType, src: DType, trait: CastTrait) -> Op:
    rounding = RoundMode(max(trait.roundMode, RoundMode.CAST_NONE))
    require_cast(mode, dst, src, RoundMode.CAST_NONE if dst.itemsize > src.itemsize else rounding)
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
    op.dtype = src
    return op


def Cast(dstReg: RegTensor, srcReg: RegTensor, mask: MaskReg, trait: Any = None) -> None:
    """Converts without compacting: wide lane i pairs with narrow lane `ratio * i + layout`. So load with an UNPACK
    distribution before widening, and store with a PACK one after narrowing. The mask is read at the source's width."""
    require_mask(mask)
    issue(
        current().ops[_cast_op, dstReg.dtype, srcReg.dtype, as_struct(CastTrait, trait or ())], (dstReg, srcReg, mask)
    )
