"""AscendAntiQuant, which widens quantised weights."""

from dataclasses import dataclass
from typing import Any

from ascend_emu.api.buffers import order
from ascend_emu.api.casts import Cast
from ascend_emu.api.elementwise import Add, Adds, Mul, Muls
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.params import as_struct
from ascend_emu.api.routines.footprints import Footprint
from ascend_emu.api.routines.memory import Part, Scratch, bytes_of, claim, overwrite, require_apart
from ascend_emu.api.routines.overloads import arch, has_registers, require_shape, require_types, routine
from ascend_emu.api.routines.pointwise import apply, as_element
from ascend_emu.api.routines.rescaling import (
    FLOAT4,
    AscendQuantParam,
    by_policy,
    require_rows,
    tokens_or_groups,
    widening_types,
)
from ascend_emu.api.routines.rows import run
from ascend_emu.api.routines.scale_registers import FLOAT8, Sharing, Steps, rescale
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.dtypes import BF16, F16, F32, S4, S8, DType
from ascend_emu.isa.enums import HardEvent, RoundMode
from ascend_emu.sizes.questions import FRACTAL, LANES, up

_NAME = "AscendAntiQuant"
_GROUP = 32  # elements of float4 that share a scale
_MOST_SPREAD, _MOST_BLOCKS = 8 * 255, 4096  # bounds on a row to which a bfloat16 or a float16 scale is spread


@dataclass
class AntiQuantShapeInfo:
    offsetHeight: int = 0
    offsetWidth: int = 0
    scaleHeight: int = 0
    scaleWidth: int = 0


@dataclass
class AscendAntiQuantConfig:
    hasOffset: bool = False
    isTranspose: bool = False
    kDim: int = 1


@Formula
def antiquantize(v: Values, x: Value, offset: Value, scale: Value) -> Value:
    return v.Cast((v.Cast(x, F32) + v.Cast(offset, F32)) * v.Cast(scale, F32), BF16)


def _is_quick(dtype: DType, scale: LocalTensor, scratch: Scratch, k: int, transposed: bool, spread: int) -> bool:
    """Whether the vendor's steps for the older chips work on many rows at once, or go row by row.

    `spread` is the number of scales and offsets, one of each to a channel.
    """
    size = bytes_of(scratch).GetSize()
    if transposed and dtype == F16:
        return size >= BLOCK * spread and k < _MOST_BLOCKS
    if transposed:
        return not k % LANES and k <= _MOST_SPREAD
    return dtype == F16 or size >= 4 * (2 * scale.GetSize() + LANES * k)


def _groups(info: Any, scale: LocalTensor, width: int, transposed: bool, heeds_groups: bool) -> int:
    """How many scales lie along k."""
    given, declared = as_struct(AntiQuantShapeInfo, info or ()), scale.GetShapeInfo()
    extents = (given.scaleHeight, given.scaleWidth) if given.scaleHeight else declared.shape[: declared.shapeDim]
    if len(extents) != 2:
        return max(1, scale.GetSize() // width) if heeds_groups else 1
    if extents[transposed] > 1 and not heeds_groups:
        message = f"for these operands, {_NAME} on arch {arch()} knows no groups, and it is given {extents[transposed]}"
        raise Misuse("parameter", message, "call it once for each group")
    return int(extents[transposed])


def _prepare_to_spread(dtype: DType, scratch: Scratch, channels: int) -> None:
    """The vendor's steps spread each scale over a block of scratch. Ours read it as a scalar, and so need a flag."""
    if arch() == 2002 and channels % FRACTAL:
        message = f"with this much scratch, {_NAME} on arch 2002 takes a multiple of {FRACTAL} channels, not {channels}"
        raise Misuse("alignment", message, "pad the channels")
    if dtype == BF16:
        claim(_NAME, scratch, channels * (4 * LANES + 2 * BLOCK))
    order(HardEvent.V_S)


def _declared(given: int, tensor: LocalTensor, axis: int, otherwise: int) -> int:
    """An extent from the call, or else from the tensor's ShapeInfo."""
    info = tensor.GetShapeInfo()
    return given or (int(info.shape[axis]) if info.shapeDim > axis else otherwise)


def _of_float4(operands: Any, scratch: Scratch, k: int, info: AntiQuantShapeInfo, transposed: bool) -> None:
    dst, src, scale, _ = operands
    widening_types(_NAME, "PER_GROUP", operands)
    given, usual = info.scaleHeight if transposed else info.scaleWidth, src.GetSize() // max(k, 1)
    n = _declared(given, scale, not transposed, usual)
    rows, width = (n, k) if transposed else (up(k, _GROUP), n)
    require_rows(_NAME, dst, src, max(rows, 1), width)
    if transposed:
        overwrite(claim(_NAME, scratch, used := 2 * rows * width // _GROUP), used)
    rescale(operands, rows, width, Steps(dst.dtype), Sharing.RUN if transposed else Sharing.BAND, _GROUP)


def _in_registers(operands: Any, k: int, info: AntiQuantShapeInfo, transposed: bool) -> None:
    dst, src, scale, offset = operands
    widening_types(_NAME, "PER_CHANNEL", operands)
    by_column = isinstance(scale, LocalTensor) and not transposed
    steps = Steps(F32 if src.dtype in FLOAT8 or (dst.dtype == BF16 and not by_column) else dst.dtype, True)
    if not isinstance(scale, LocalTensor):
        require_rows(_NAME, dst, src, 1, src.GetSize())
        rescale((dst, src, *(as_element(each, dst.dtype) for each in (scale, offset))), 1, src.GetSize(), steps)
        return
    n = _declared(info.offsetWidth, offset, not transposed, src.GetSize() // max(k, 1))  # the width, even if transposed
    rows, width, sharing = (n, k, Sharing.ROW) if transposed else (k, n, Sharing.COLUMN)
    if by_column and n == _GROUP // 2 and not k % 2:
        rows, width, sharing = 1, k * n, Sharing.BLOCK
    require_rows(_NAME, dst, src, rows, width)
    rescale(operands, rows, width, steps, sharing)


def _by_policy(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    scaleTensor: LocalTensor,
    offsetTensor: LocalTensor | None,
    sharedTmpBuffer: Scratch,
    para: AscendQuantParam,
    *,
    config: AscendAntiQuantConfig,
    policy: Any,
) -> None:
    """On arch 3510, by token or by group. It computes in the scale's type; or from float8, in float32."""
    (policy, shape), config = tokens_or_groups(_NAME, policy, para), as_struct(AscendAntiQuantConfig, config)
    is_float4 = srcTensor.dtype in FLOAT4
    operands = dstTensor, srcTensor, scaleTensor, offsetTensor if config.hasOffset and not is_float4 else None
    widening_types(_NAME, policy, operands)
    steps = Steps(BF16 if is_float4 else F32 if srcTensor.dtype in FLOAT8 else scaleTensor.dtype, True)
    policy = "PER_CHANNEL" if policy == "PER_TOKEN" and config.isTranspose else policy
    by_policy(_NAME, operands, policy, config.kDim ^ bool(config.isTranspose), shape, steps)


def _without_offset(
    dst: LocalTensor,
    src: LocalTensor,
    scale: Any,
    sharedTmpBuffer: Scratch,
    k: int,
    shapeInfo: AntiQuantShapeInfo | None = None,
    *,
    isTranspose: bool,
) -> None:
    """The same, with no offset. Arch 3510 also takes float4, with a float8_e8m0 scale for each 32 along k."""
    if has_registers() and src.dtype in FLOAT4:
        _of_float4(
            (dst, src, scale, None), sharedTmpBuffer, k, as_struct(AntiQuantShapeInfo, shapeInfo or ()), isTranspose
        )
    else:
        _over_ub(dst, src, None, scale, sharedTmpBuffer, k, shapeInfo, isTranspose)


@routine(_without_offset, _by_policy, closes=True)
def AscendAntiQuant(
    dst: LocalTensor,
    src: LocalTensor,
    offset: Any,
    scale: Any,
    sharedTmpBuffer: Scratch,
    k: int,
    shapeInfo: AntiQuantShapeInfo | None = None,
    *,
    isTranspose: bool,
) -> None:
    """dst = scale * (src + offset), for src of k rows or, transposed, k columns. The two are numbers, or have an
    element for each channel; and on the older chips, for each group along k."""
    if has_registers():
        _in_registers((dst, src, scale, offset), k, as_struct(AntiQuantShapeInfo, shapeInfo or ()), isTranspose)
    else:
        _over_ub(dst, src, offset, scale, sharedTmpBuffer, k, shapeInfo, isTranspose)


def _over_ub(
    dst: LocalTensor,
    src: LocalTensor,
    offset: Any,
    scale: Any,
    scratch: Scratch,
    k: int,
    shapeInfo: Any,
    isTranspose: bool,
) -> None:
    name = _NAME
    require_types(name, {S8} if arch() == 2002 else {S8, S4}, src)
    tables = [each for each in (offset, scale) if isinstance(each, LocalTensor)]
    dtype = require_types(name, {F16} if arch() == 2002 else {F16, BF16}, dst, *tables)
    channels = src.GetSize() // max(k, 1)
    is_quick = bool(tables) and _is_quick(dtype, scale, scratch, k, isTranspose, len(tables) * channels)
    groups = _groups(shapeInfo, scale, max(channels, 1), isTranspose, not is_quick) if tables else 1
    if k <= 0 or k % groups or not channels:
        raise Misuse("parameter", f"{name} cannot split {src.GetSize()} elements by k={k} in {groups} groups")
    require_apart(name, Part("dst", dst, k * channels), Part("src", src, k * channels))
    run(Cast, halves := dst.ReinterpretCast(F16), src, RoundMode.CAST_NONE, k * channels)
    rows, width = (
        (1, k * channels) if not tables else (channels * groups, k // groups) if isTranspose else (k, channels)
    )
    require_shape(name, rows, width, width, S8 if isTranspose else F16)
    if is_quick and isTranspose:
        _prepare_to_spread(dtype, scratch, channels)

    def factor(given: Any, row: int) -> Any:
        if isinstance(given, LocalTensor) and not isTranspose:
            return given[row * groups // k * width]
        return dtype.type(given.GetValue(row) if isinstance(given, LocalTensor) else as_element(given or 0, dtype))

    for row in range(rows):
        x, factors = halves[row * width], (factor(offset, row), factor(scale, row))
        if dtype == BF16:
            apply(name, antiquantize, [dst[row * width]], [x, *factors], scratch, width, Footprint(8))
            continue
        for primitives, operand in zip(((Adds, Add), (Muls, Mul)), factors, strict=True):
            run(primitives[isinstance(operand, LocalTensor)], x, x, operand, width)
