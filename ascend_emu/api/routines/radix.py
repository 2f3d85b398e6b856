"""Arch 3510's Sort of any type: a stable partition of the elements' places by each bit of their keys."""

from ascend_emu.api import reg
from ascend_emu.api.casts import Cast
from ascend_emu.api.elementwise import Muls
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.gather import CreateVecIndex, Gather
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.overloads import in_blocks
from ascend_emu.api.routines.pointwise import apply
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.dtypes import FLOATS, S16, S32, U16, U32, UNSIGNED_OF_BITS
from ascend_emu.isa.enums import CMPMODE, RoundMode
from ascend_emu.sizes.questions import LANES


@Formula
def sort_key(v: Values, x: Value, *, descends: bool) -> Value:
    """Bits whose unsigned order is that of the values, with -0 below +0."""
    width = 8 * x.dtype.itemsize
    key, top = v.Reinterpret(x, UNSIGNED_OF_BITS[width]), 1 << width - 1
    if x.dtype in FLOATS:
        key = v.Select(key >= top, ~key, key | top)
    elif x.dtype.kind == "i":
        key = key ^ top
    return ~key if descends else key


@vector_function
def _partition(dst: Pointer, order: Pointer, keys: Pointer, count: int, size: int, bit: int) -> None:
    """dst = the places whose key has that bit clear, then those that have it set. Keys are read as words."""
    place, word, probe, ones, low = (reg.RegTensor(U32) for _ in range(5))
    index, kept, chosen, stream = reg.RegTensor(U16), reg.RegTensor(U16), reg.MaskReg(), reg.UnalignRegForStore()
    reg.Duplicate(ones, 1)
    reg.Duplicate(low, 31)
    reg.ClearSpr()
    for relation in (CMPMODE.EQ, CMPMODE.NE):
        left = reg.Counter(count)
        for i in reg.range((count + LANES - 1) // LANES):
            mask = reg.UpdateMask(left, U32)
            reg.LoadAlign(index, order + LANES * i, dist=reg.LoadDist.DIST_UNPACK_B16)
            reg.Muls(place, index.ReinterpretCast(U32), 8 * size, mask)
            reg.Adds(place, place, bit, mask)
            reg.And(probe, place, low, mask)
            reg.ShiftLeft(probe, ones, probe.ReinterpretCast(S32), mask)
            reg.ShiftRights(place, place, 5, mask)
            reg.Gather(word, keys, place, mask)
            reg.And(word, word, probe, mask)
            reg.Compares(chosen, word, 0, mask, mode=relation)
            reg.Squeeze(kept, index, chosen, store=reg.GatherMaskMode.STORE_REG)
            reg.StoreUnAlign(dst, kept, stream)
    reg.StoreUnAlignPost(dst, stream)


def gather_places(dst: LocalTensor, src: LocalTensor, places: LocalTensor, offsets: LocalTensor, count: int) -> None:
    """dst[i] = src[places[i]], by way of `offsets`, which may be the places themselves."""
    Muls(offsets.ReinterpretCast(S32), places.ReinterpretCast(S32), src.dtype.itemsize, count)
    Gather(dst, src, offsets.ReinterpretCast(U32), 0, count)


def sort_by_radix(
    dst: LocalTensor,
    src: LocalTensor,
    to: LocalTensor | None,
    given: LocalTensor | None,
    space: LocalTensor,
    count: int,
    descends: bool,
) -> None:
    """`to` takes the indices that are `given`, or else the places. These are sorted as 16 bits, to fit in `space`."""
    size, order = dst.dtype.itemsize, space.ReinterpretCast(U16)
    spare = order[in_blocks(count, U16)]
    apply("Sort", sort_key, [dst.ReinterpretCast(UNSIGNED_OF_BITS[8 * size])], [src], None, count, descends=descends)
    CreateVecIndex(order.ReinterpretCast(S16), 0, count)
    for bit in range(8 * size):  # an even number of passes
        source, target = (spare, order) if bit % 2 else (order, spare)
        _partition(target.GetPhyAddr(), source.GetPhyAddr(), dst.ReinterpretCast(U32).GetPhyAddr(), count, size, bit)
    places = to if to is not None and given is None else spare.ReinterpretCast(U32)
    Cast(places, order, RoundMode.CAST_NONE, count)
    gather_places(dst, src, places, places, count)
    if to is not None:
        Cast(places, order, RoundMode.CAST_NONE, count)
        if given is not None:
            gather_places(to, given, places, places, count)
