"""Choosing elements by a mask of bytes or of bits."""

from dataclasses import dataclass
from typing import Any

from ascend_emu.api.elementwise import Muls
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.params import as_struct
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.footprints import NO_FOOTPRINT, Footprint
from ascend_emu.api.routines.memory import Scratch, claim
from ascend_emu.api.routines.overloads import has_registers, require_shape, require_types, routine
from ascend_emu.api.routines.pointwise import apply, as_element
from ascend_emu.api.routines.rows import run
from ascend_emu.api.selection import Select
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.dtypes import BOOL, F16, S16, S32, U8, U16
from ascend_emu.isa.enums import SELMODE
from ascend_emu.isa.types import BFLOAT, FLOAT, INT8, INT16, INT32

_COMPARED_AS = {1: U8, 2: S16, 4: S32}


@dataclass
class SelectWithBytesMaskShapeInfo:
    """`firstAxis` rows, of `srcLastAxis` elements in the data and `maskLastAxis` in the mask."""

    firstAxis: int = 0
    srcLastAxis: int = 0
    maskLastAxis: int = 0


DropOutShapeInfo = SelectWithBytesMaskShapeInfo


@Formula
def masked(v: Values, x: Value, number: Value, mask: Value, *, keeps_zeros: bool) -> Value:
    return v.Select(mask == 0, x, number) if keeps_zeros else v.Select(mask == 0, number, x)


@Formula
def dropped(v: Values, x: Value, factor: Value, mask: Value) -> Value:
    """A product, so the mask is 0 or 1, and an infinity that is dropped gives NaN."""
    return v.Cast(v.Cast(mask, F16), x.dtype) * x * factor


def _by_bytes(
    name: str,
    formula: Formula,
    tensors: Any,
    number: Any,
    scratch: Scratch,
    shape: Any,
    habits: Footprint,
    **constants: Any,
) -> None:
    (dst, src, mask), (rows, width, pitch) = tensors, vars(shape).values()
    mask = mask.ReinterpretCast(_COMPARED_AS[mask.dtype.itemsize])
    if pitch == width:
        rows, width = 1, rows * width
    else:
        require_shape(name, rows, width, pitch, mask.dtype)
    for row in range(rows):
        sources = [src[row * width], number, mask[row * pitch]]
        apply(
            name,
            formula,
            [dst[row * width]],
            sources,
            scratch,
            width,
            NO_FOOTPRINT if has_registers() else habits,
            **constants,
        )


@routine()
def SelectWithBytesMask(
    dst: LocalTensor,
    src0: Any,
    src1: Any,
    mask: LocalTensor,
    sharedTmpBuffer: Scratch,
    info: SelectWithBytesMaskShapeInfo,
    *,
    isReuseMask: bool = True,
) -> None:
    """dst = src0 where an element of the mask is 0, else src1. One of the two is a number."""
    if (first := isinstance(src0, LocalTensor)) == isinstance(src1, LocalTensor):
        raise Misuse("parameter", "Select by a mask of bytes takes one tensor and one number")
    src, number = (src0, src1) if first else (src1, src0)
    dtype, shape = require_types("Select", FLOAT, dst, src), as_struct(SelectWithBytesMaskShapeInfo, info)
    require_types("Select", INT8 | INT16 | INT32 | {BOOL}, mask)
    require_shape("Select", shape.firstAxis, shape.srcLastAxis, shape.srcLastAxis, dtype)
    claim("Select", sharedTmpBuffer, 0 if has_registers() else 4 * REPEAT)
    how = sharedTmpBuffer, shape, Footprint(8, 64, opens=True)
    _by_bytes("Select", masked, (dst, src, mask), as_element(number, dtype), *how, keeps_zeros=first)


def _by_bits(dst: LocalTensor, src: LocalTensor, mask: LocalTensor, scratch: Scratch, shape: Any) -> None:
    rows, width, pitch = vars(shape).values()
    if width == 8 * pitch:
        rows, width = 1, rows * width
    elif width > 8 * pitch or pitch % 2:
        raise Misuse("parameter", f"DropOut cannot take {width} bits from mask rows of {pitch} bytes")
    for row in range(rows):
        bits, words = mask[row * pitch], -(-width // 16)
        if row * pitch % BLOCK:  # Select reads its bits from the start of a block
            taken = -(-words // 16) * BLOCK
            bits = claim("DropOut", scratch, taken + matrix.LEAST_FOR_OFFSETS)
            halves = bits.ReinterpretCast(U16), mask.ReinterpretCast(U16)
            matrix.pick(*halves, (1, words), (0, 1), bits[taken], (row * pitch // 2, rows * pitch // 2 - 1))
        run(Select, dst[row * width], bits, src[row * width], 0, SELMODE.VSEL_TENSOR_SCALAR_MODE, width)


@routine()
def DropOut(
    dstLocal: LocalTensor,
    srcLocal: LocalTensor,
    maskLocal: LocalTensor,
    sharedTmpBuffer: Scratch,
    keepProb: float,
    info: SelectWithBytesMaskShapeInfo,
    *,
    isInitBitMode: bool = False,
    dropOutMode: int = 0,
) -> None:
    """dst = src / keepProb where the mask is set, else 0. A mask with shorter rows than src's holds bits."""
    dtype = require_types("DropOut", FLOAT | BFLOAT if has_registers() else FLOAT, dstLocal, srcLocal)
    require_types("DropOut", {U8}, maskLocal)
    shape = as_struct(SelectWithBytesMaskShapeInfo, info)
    if not 0 < keepProb <= 1 or dropOutMode not in range(5) or min(vars(shape).values()) <= 0:
        raise Misuse(
            "parameter", "DropOut takes a keepProb above 0 and up to 1, a mode of 0 to 4, and positive extents"
        )
    if (count := shape.firstAxis * shape.srcLastAxis) > srcLocal.room():
        raise Misuse("bounds", f"DropOut: the shape takes {count} elements, but src holds {srcLocal.room()}")
    factor = as_element(1 / keepProb, dtype)
    if dropOutMode in (1, 2) or (not dropOutMode and shape.srcLastAxis <= shape.maskLastAxis):
        habits = Footprint(2 if dtype == F16 else 6, stated=2 * REPEAT)
        _by_bytes("DropOut", dropped, (dstLocal, srcLocal, maskLocal), factor, sharedTmpBuffer, shape, habits)
    else:
        _by_bits(dstLocal, srcLocal, maskLocal, sharedTmpBuffer, shape)
        run(Muls, dstLocal, dstLocal, factor, count)
