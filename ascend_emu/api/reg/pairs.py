"""Calls on a RegTensor of two registers. Its elements are spread over two single registers, for the call on those."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from ascend_emu.api.reg.encoding import MERGING
from ascend_emu.api.reg.enums import HighLowPart
from ascend_emu.api.reg.rearranging import DeInterleave, Interleave, UnPack
from ascend_emu.api.registers import MaskReg, RegPair, RegTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import C32, DType


def halves(operand: Any, word: DType) -> Sequence[Any]:
    """What stands for the first half of its elements, and for the second. A register of `word`s gets twice the room."""
    if isinstance(operand, MaskReg):
        masks = MaskReg(), MaskReg()
        for mask, part in zip(masks, HighLowPart, strict=True):
            UnPack(mask, operand, part=part)
        return masks
    if not isinstance(operand, RegTensor | RegPair):
        return operand, operand
    made = _blank(operand, word)
    Interleave(*[each.ReinterpretCast(word) for each in (*made, operand.reg[0], operand.reg[-1])])
    return made


def _blank(like: Any, word: DType) -> Sequence[Any]:
    if isinstance(like, MaskReg):
        return MaskReg(), MaskReg()
    if like.dtype.itemsize * (1 if isinstance(like, RegPair) else 2) != 2 * word.itemsize:
        raise Misuse("parameter", "these operands must all have RegTraitNumOne, or all RegTraitNumTwo")
    return RegTensor(like.dtype), RegTensor(like.dtype)


def join(dst: Any, made: Sequence[Any], word: DType) -> None:
    """The reverse of `halves`."""
    if isinstance(dst, MaskReg):
        DeInterleave(dst, MaskReg(), made[0], made[1], word)
    else:
        results = dst.reg if isinstance(dst, RegPair) else (dst, RegTensor(word))
        DeInterleave(*[each.ReinterpretCast(word) for each in (*results, *made)])


def in_halves(call: Callable[..., None], dst: Any, *operands: Any, reads_dst: bool = False, **keywords: Any) -> None:
    word = next(each for each in (dst, *operands) if isinstance(each, RegPair)).word
    columns = [halves(each, word) for each in operands]
    made = halves(dst, word) if reads_dst else _blank(dst, word)
    for arguments in zip(made, *columns, strict=True):
        call(*arguments, **keywords)
    join(dst, made, word)


def refuse_complex32_pairs(name: str, *operands: Any) -> None:
    if any(isinstance(each, RegPair) and each.dtype == C32 for each in operands):
        message = f"{name} reaches only the real parts of complex32 with RegTraitNumTwo, and those under the wrong mask"
        raise Misuse("parameter", message, "use RegTraitNumOne, or call it on reg[0] and reg[1]")


def or_pairs(call: Callable[..., None], reads_dst: bool = False) -> Callable[..., None]:
    """Lets a call that works lane by lane take RegTraitNumTwo."""

    @wraps(call)
    def either(*operands: Any, **keywords: Any) -> None:
        if RegPair in map(type, operands):
            in_halves(call, *operands, reads_dst=reads_dst or keywords.get("mode") is MERGING, **keywords)
        else:
            call(*operands, **keywords)

    return either
