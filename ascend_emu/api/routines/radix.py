"""Arch 3510's Sort of any type, either way: a stable radix sort of the indices, one bit a pass."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascend_emu.api import reg
from ascend_emu.api.elementwise import Muls
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.gather import CreateVecIndex, Gather
from ascend_emu.api.params import as_struct
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.memory import Part, Scratch, claim, require_apart
from ascend_emu.api.routines.overloads import has_registers, in_blocks, require_types
from ascend_emu.api.routines.pointwise import apply
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import FLOATS, S32, U32, UNSIGNED_OF_BITS
from ascend_emu.isa.enums import CMPMODE
from ascend_emu.isa.types import INT32, INT64, NUMBER
from ascend_emu.sizes.sorting import radix_bytes

_LANES = 64


class SortType(IntEnum):
    RADIX_SORT = 0
    MERGE_SORT = 1


@dataclass(frozen=True)
class SortConfig:
    """Both types are stable, so they give the same result."""

    type: SortType = SortType.RADIX_SORT
    isDescend: bool = False


DEFAULT_SORT_CONFIG = SortConfig()


@Formula
def sort_key(v: Values, x: Value, *, descends: bool) -> Value:
    """Bits whose unsigned order is that of the values. The two zeros are alike."""
    width = 8 * x.dtype.itemsize
    key, top = v.Reinterpret(x, UNSIGNED_OF_BITS[width]), 1 << width - 1
    if x.dtype in FLOATS:
        key = v.Select(key > top, ~key, key | top)
    elif x.dtype.kind == "i":
        key = key ^ top
    return ~key if descends else key


@vector_function
def _partition(dst: Pointer, order: Pointer, keys: Pointer, count: int, size: int, bit: int) -> None:
    """dst = the indices whose key has that bit clear, then those that have it set. Keys are read as words."""
    index, place, word, probe, ones, low = (reg.RegTensor(U32) for _ in range(6))
    chosen, stream = reg.MaskReg(), reg.UnalignRegForStore()
    reg.Duplicate(ones, 1)
    reg.Duplicate(low, 31)
    reg.ClearSpr()
    for relation in (CMPMODE.EQ, CMPMODE.NE):
        left = reg.Counter(count)
        for i in reg.range((count + _LANES - 1) // _LANES):
            mask = reg.UpdateMask(left, U32)
            reg.LoadAlign(index, order + _LANES * i)
            reg.Muls(place, index, 8 * size, mask)
            reg.Adds(place, place, bit, mask)
            reg.And(probe, place, low, mask)
            reg.ShiftLeft(probe, ones, probe.ReinterpretCast(S32), mask)
            reg.ShiftRights(place, place, 5, mask)
            reg.Gather(word, keys, place, mask)
            reg.And(word, word, probe, mask)
            reg.Compares(chosen, word, 0, mask, mode=relation)
            reg.Squeeze(word, index, chosen, store=reg.GatherMaskMode.STORE_REG)
            reg.StoreUnAlign(dst, word, stream)
    reg.StoreUnAlignPost(dst, stream)


def _sort(dst: LocalTensor, src: LocalTensor, indices: Any, tmp: Scratch, count: int, config: Any, reuse: bool) -> None:
    """`indices` are the tensor that takes the sorted ones and the one that gives them; either may be None."""
    if not has_registers():
        raise Misuse("parameter", "only arch 3510 sorts with a count", "use Sort(dst, concat, index, tmp, repeatTime)")
    size, (to, given) = require_types("Sort", NUMBER, dst, src).itemsize, indices
    config, words = as_struct(SortConfig, config), in_blocks(count, U32)
    sizes = count, size, 4 if to is None else to.dtype.itemsize, given is not None, to is not None
    need = 8 * count if config.type == SortType.MERGE_SORT else radix_bytes(*sizes, reuse)
    require_apart("Sort", Part("dst", dst, count), Part("src", src, count))
    scratch = claim("Sort", tmp, max(need, 4 * words * (1 if to is not None else 2)))
    order = scratch.ReinterpretCast(U32)
    spare = order[words] if to is None else to.ReinterpretCast(U32)
    keys, descends = dst.ReinterpretCast(UNSIGNED_OF_BITS[8 * size]), config.isDescend
    apply("Sort", sort_key, [keys], [src], None, count, descends=bool(descends))
    CreateVecIndex(order.ReinterpretCast(S32), 0, count)
    for bit in range(8 * size):  # an even number of passes, so the last ends in scratch
        source, target = (spare, order) if bit % 2 else (order, spare)
        _partition(target.GetPhyAddr(), source.GetPhyAddr(), dst.ReinterpretCast(U32).GetPhyAddr(), count, size, bit)
    Muls(spare.ReinterpretCast(S32), order.ReinterpretCast(S32), size, count)
    Gather(dst, src, spare, 0, count)
    if to is not None and given is None:
        Muls(to.ReinterpretCast(S32), order.ReinterpretCast(S32), 1, count)
    elif to is not None:
        Muls(order.ReinterpretCast(S32), order.ReinterpretCast(S32), to.dtype.itemsize, count)
        Gather(to, given, order, 0, count)


def _values(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    calCount: int,
    *,
    isReuseSource: bool = False,
    config: SortConfig = DEFAULT_SORT_CONFIG,
) -> None:
    """On arch 3510: dst = src in ascending order, or descending if `config` says so."""
    _sort(dstTensor, srcTensor, (None, None), sharedTmpBuffer, calCount, config, isReuseSource)


def _with_positions(
    dstTensor: LocalTensor,
    dstIndexTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    calCount: int,
    *,
    isReuseSource: bool = False,
    config: SortConfig = DEFAULT_SORT_CONFIG,
) -> None:
    """The same, with the position that each value had."""
    require_types("Sort", {U32}, dstIndexTensor)
    _sort(dstTensor, srcTensor, (dstIndexTensor, None), sharedTmpBuffer, calCount, config, isReuseSource)


def _with_indices(
    dstTensor: LocalTensor,
    dstIndexTensor: LocalTensor,
    srcTensor: LocalTensor,
    srcIndexTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    calCount: int,
    *,
    isReuseSource: bool = False,
    config: SortConfig = DEFAULT_SORT_CONFIG,
) -> None:
    """The same, with each value's own index."""
    require_types("Sort", INT32 | INT64, dstIndexTensor, srcIndexTensor)
    _sort(dstTensor, srcTensor, (dstIndexTensor, srcIndexTensor), sharedTmpBuffer, calCount, config, isReuseSource)


SORT_FORMS = (_values, _with_positions, _with_indices)
