"""Choosing elements by a mask of bytes or of bits."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from ascend_emu.api import reg
from ascend_emu.api.elementwise import Duplicate, Muls
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.params import BinaryRepeatParams, as_struct
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.footprints import NO_FOOTPRINT, Footprint
from ascend_emu.api.routines.memory import Part, Scratch, claim, overrun
from ascend_emu.api.routines.overloads import arch, has_registers, require_shape, require_types, routine
from ascend_emu.api.routines.pointwise import apply, as_element
from ascend_emu.api.routines.rows import Plane, counting, run
from ascend_emu.api.routines.shaping import close_up
from ascend_emu.api.selection import Select, SetCmpMask
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.dtypes import BOOL, F16, F32, S16, S32, U8, U16
from ascend_emu.isa.types import BFLOAT, FLOAT, INT8, INT16, INT32
from ascend_emu.sizes.questions import LANES, down, up

_COMPARED_AS = {1: U8, 2: S16, 4: F32}  # on the older chips, so there a word may be NaN or -0


@dataclass
class SelectWithBytesMaskShapeInfo:
    """`firstAxis` rows, of `srcLastAxis` elements in the data and `maskLastAxis` in the mask."""

    firstAxis: int = 0
    srcLastAxis: int = 0
    maskLastAxis: int = 0


DropOutShapeInfo = SelectWithBytesMaskShapeInfo


@Formula
def masked(v: Values, x: Value, number: Value, mask: Value, *, keeps_zeros: bool) -> Value:
    if keeps_zeros:
        return v.Select(mask == 0, x, number)
    return v.Select(v.Abs(mask) > 0, x, number) if mask.dtype == F32 else v.Select(mask == 0, number, x)


@Formula
def dropped(v: Values, x: Value, factor: Value, mask: Value) -> Value:
    """A product, so the mask is 0 or 1, and an infinity that is dropped gives NaN."""
    return v.Cast(v.Cast(mask, F16), x.dtype) * x * factor


def _closed_up(name: str, to: LocalTensor, mask: LocalTensor, rows: int, nbytes: int, pitch: int) -> None:
    """Arch 2201 drops the spare ends of a mask's rows, whose `pitch` in bytes it rounds down to blocks."""
    if rows > 1 and pitch % BLOCK and pitch >= nbytes:
        message = f"{name} takes mask rows to start {down(pitch, BLOCK)} bytes apart, and they are {pitch} apart"
        raise Misuse("alignment", message, f"pad each to a multiple of {BLOCK} bytes")
    close_up(to.ReinterpretCast(U16), Plane(mask.ReinterpretCast(U16), pitch // 2), rows, nbytes // 2)


def _by_bytes(
    name: str, formula: Formula, tensors: Any, number: Any, scratch: Scratch, shape: Any, habits: Footprint, **how: Any
) -> None:
    (dst, src, mask), (rows, width, pitch), habits = tensors, shape, NO_FOOTPRINT if has_registers() else habits
    if pitch == width:
        rows, width = 1, rows * width
    else:
        require_shape(name, rows, width, pitch, mask.dtype)
    for row in range(rows):
        sources = [src[row * width], number, mask[row * pitch]]
        apply(name, formula, [dst[row * width]], sources, scratch, width, habits, **how)


@routine(opens=True)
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
    dtype, size = require_types("Select", FLOAT, dst, src), mask.dtype.itemsize
    rows, width, pitch = astuple(as_struct(SelectWithBytesMaskShapeInfo, info))
    require_types("Select", INT8 | INT16 | INT32 | {BOOL}, mask)
    require_shape("Select", rows, width, width, dtype)
    if not has_registers() and (arch() == 2201 or pitch == width) and src.GetSize() != rows * width:
        message = f"Select works on all {src.GetSize()} elements of its source, and the shape has {rows * width}"
        raise Misuse("parameter", message, "call SetSize on the source")
    closes_up = arch() == 2201 and pitch != width
    taken = up(rows * width * size, BLOCK) * (closes_up and not isReuseMask)
    space = claim("Select", sharedTmpBuffer, 0 if has_registers() else 4 * REPEAT + taken)
    if closes_up:
        _closed_up("Select", to := space if taken else mask, mask, rows, width * size, pitch * size)
        mask, pitch = to, width
    mask = mask.ReinterpretCast(S32 if size == 4 and has_registers() else _COMPARED_AS[size])
    how = space[taken], (rows, width, pitch), Footprint(8, 64)
    _by_bytes("Select", masked, (dst, src, mask), as_element(number, dtype), *how, keeps_zeros=first)


def _by_bits(dst: LocalTensor, src: LocalTensor, mask: LocalTensor, rows: int, width: int, pitch: int) -> None:
    """The older chips find the 0 in the compare register."""
    if rows > 1 and pitch % (step := BLOCK // 2 if has_registers() else BLOCK):
        message = f"DropOut is given mask rows of {pitch} bytes, which is no multiple of {step}"
        raise Misuse("alignment", message, "pad each row")
    for row in range(rows):
        operands = dst[row * width], mask[row * pitch], src[row * width]
        if has_registers():
            _keep(*(each.GetPhyAddr() for each in operands), width)
            continue
        with counting(width):
            run(Select, *operands, 1, BinaryRepeatParams())


@vector_function
def _keep(dst: Pointer, bits: Pointer, src: Pointer, count: int) -> None:
    """A mask is loaded with two bits for each of 128, which is enough for two registers of float32."""
    x, zero, lanes = reg.RegTensor(dst.dtype), reg.RegTensor(dst.dtype), REPEAT // dst.dtype.itemsize
    loaded, kept, left = reg.MaskReg(), reg.MaskReg(), reg.Counter(count)
    reg.Duplicate(zero, 0)
    for i in reg.range(-(-count // 128)):
        reg.LoadAlign(loaded, bits + 16 * i, dist=reg.MaskDist.DIST_US)
        for part in range(128 // lanes):
            if lanes < 128:
                reg.UnPack(kept, loaded, part=reg.HighLowPart(part))
            reg.LoadAlign(x, src + 128 * i + lanes * part)
            reg.Select(x, x, zero, kept if lanes < 128 else loaded)
            reg.StoreAlign(dst + 128 * i + lanes * part, x, reg.UpdateMask(left, dst.dtype))


@routine(recall=False, closes=True)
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
    """dst = src / keepProb where the mask is set, else 0. A mask with shorter rows than src's holds bits.

    With `isInitBitMode`, the older chips count on an earlier call to have put 0 in the compare register.
    """
    dtype = require_types("DropOut", FLOAT | BFLOAT if has_registers() else FLOAT, dstLocal, srcLocal)
    require_types("DropOut", {U8}, maskLocal)
    rows, width, pitch = astuple(as_struct(SelectWithBytesMaskShapeInfo, info))
    if not 0 < keepProb <= 1 or dropOutMode not in range(5) or min(rows, width, pitch) <= 0:
        raise Misuse(
            "parameter", "DropOut takes a keepProb above 0 and up to 1, a mode of 0 to 4, and positive extents"
        )
    if (count := rows * width) > srcLocal.room():
        raise Misuse("bounds", f"DropOut: the shape takes {count} elements, but src holds {srcLocal.room()}")
    factor = as_element(np.float32(1) / np.float32(keepProb), dtype)
    by_bytes = dropOutMode in (1, 2) if dropOutMode else width <= pitch
    is_dense = dropOutMode in (2, 3) if dropOutMode else width in (pitch, 8 * pitch)
    if not (by_bytes or isInitBitMode or has_registers()):
        run(Duplicate, zeros := claim("DropOut", sharedTmpBuffer, REPEAT).ReinterpretCast(S16), 0, REPEAT // 2)
        run(SetCmpMask, zeros)
    if not is_dense and arch() == 2201:
        _closed_up("DropOut", maskLocal, maskLocal, rows, width if by_bytes else width // 8, pitch)
    shape = (1, count, count) if is_dense or arch() == 2201 else (rows, width, pitch)
    if by_bytes:
        habits = Footprint(2 if dtype == F16 else 6, stated=2 * REPEAT)
        _by_bytes("DropOut", dropped, (dstLocal, srcLocal, maskLocal), factor, sharedTmpBuffer, shape, habits)
    else:
        _by_bits(dstLocal, srcLocal, maskLocal, *shape)
        run(Muls, dstLocal, dstLocal, factor, count)
        if has_registers() and is_dense and dtype == F32 and count > 2 * LANES and up(count, LANES) // LANES % 2:
            overrun("DropOut of float32 by bits", Part("dst", dstLocal, count), up(count, LANES))
