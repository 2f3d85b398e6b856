"""AscendQuant, which narrows to 8 bits, and AscendDequant, which scales the int32 of a product of such."""

from dataclasses import astuple, dataclass
from enum import IntEnum
from typing import Any

from ascend_emu.api.casts import Cast
from ascend_emu.api.elementwise import Adds, Mul, Muls
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.params import as_struct
from ascend_emu.api.routines.footprints import Footprint
from ascend_emu.api.routines.memory import Part, Scratch, require_apart
from ascend_emu.api.routines.overloads import has_registers, in_blocks, require_shape, require_types, routine
from ascend_emu.api.routines.pointwise import apply, as_element, count_of
from ascend_emu.api.routines.rescaling import (
    BYTES,
    FLOAT4,
    WIDE,
    AscendQuantParam,
    by_policy,
    narrow_types,
    require_factors,
    require_rows,
    tokens_or_groups,
)
from ascend_emu.api.routines.rows import run
from ascend_emu.api.routines.scale_registers import FLOAT8, Steps, rescale
from ascend_emu.api.routines.tiles import Need, Tile, in_tiles
from ascend_emu.api.sorting import GatherMask
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import BF16, F16, F32, S8, S32, U64, DType
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.types import BFLOAT, FLOAT


@dataclass
class AscendQuantConfig:
    """Counts that are not 0 stand in for the call's own. The other fields are for the forms with a policy."""

    calcCount: int = 0
    offsetCount: int = 0
    scaleCount: int = 0
    workLocalSize: int = 0
    hasOffset: bool = False
    kDim: int = 1
    roundMode: RoundMode = RoundMode.CAST_RINT

    def __post_init__(self) -> None:
        if isinstance(self.calcCount, bool):  # C++ has a constructor that starts at hasOffset
            self.hasOffset, self.kDim = self.calcCount, self.offsetCount
            self.roundMode = RoundMode(self.scaleCount or RoundMode.CAST_RINT)
            self.calcCount = self.offsetCount = self.scaleCount = 0


@dataclass
class AscendDeQuantConfig:
    hasOffset: bool = False
    kDim: int = 1


class DeQuantMode(IntEnum):
    DEQUANT_WITH_SINGLE_ROW = 0
    DEQUANT_WITH_MULTI_ROW = 1


@dataclass
class DequantParams:
    """`m` rows of `n` elements, of which the first `calCount` are computed."""

    m: int = 0
    n: int = 0
    calCount: int = 0


@Formula
def quantize(v: Values, x: Value, scale: Value, offset: Value) -> Value:
    return v.Cast(v.Cast(x, F16) * v.Cast(scale, F16) + v.Cast(offset, F16), S8)


def _quantize(operands: Any, scratch: Scratch, rows: int, width: int) -> None:
    dst, src, *factors = operands
    dtype = require_types("AscendQuant", BYTES if has_registers() else {S8}, dst)
    require_factors("AscendQuant", WIDE if has_registers() else FLOAT, src, *factors)
    if has_registers():
        require_rows("AscendQuant", dst, src, rows, width)
        rescale(operands, rows, width, Steps(F32 if dtype in FLOAT8 else F16))
        return
    factors = [_factor(each, width) for each in factors]
    for at in range(0, rows * width, width or 1):
        apply("AscendQuant", quantize, [dst[at]], [src[at], *factors], scratch, width, Footprint(2))


def _by_channel(operands: Any, scratch: Scratch, width: int | None, count: int | None, config: Any) -> None:
    (_, src, scale, offset), config = operands, as_struct(AscendQuantConfig, config or ())
    if config.calcCount and config.scaleCount and (config.offsetCount or not isinstance(offset, LocalTensor)):
        width, count = config.scaleCount, config.calcCount
    width, count = count_of(width, scale), count_of(count, src)
    require_shape("AscendQuant", count // max(width, 1), width, width, S8)
    if count % width:
        raise Misuse("parameter", f"AscendQuant: {count} elements are no whole rows of {width}")
    offset = as_element(offset, src.dtype)
    _quantize((*operands[:3], offset), scratch, count // width, width)


def _factor(given: Any, count: int) -> Any:
    """A tensor of float32 is overwritten with its elements in float16."""
    if not isinstance(given, LocalTensor):
        return F16.type(as_element(given, F16))
    if given.dtype == F32:
        run(Cast, narrow := given.ReinterpretCast(F16), given, RoundMode.CAST_NONE, count)
        return narrow
    return given


def _quantize_by_policy(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    scaleTensor: LocalTensor,
    offset: Any,
    para: AscendQuantParam,
    *,
    config: AscendQuantConfig,
    policy: Any,
    isReuseSource: bool = False,
) -> None:
    """On arch 3510, by token or by group. It computes in the scale's type; or towards float8, in float32."""
    (policy, shape), config = tokens_or_groups("AscendQuant", policy, para), as_struct(AscendQuantConfig, config)
    dtype, inner = require_types("AscendQuant", narrow_types(policy), dstTensor), scaleTensor.dtype
    offset = as_element(offset, inner) if config.hasOffset and dtype not in FLOAT4 else None
    require_factors("AscendQuant", {require_types("AscendQuant", WIDE, srcTensor), F32}, scaleTensor, offset)
    steps = Steps(F32 if dtype in FLOAT8 else inner, False, RoundMode(config.roundMode))
    by_policy("AscendQuant", (dstTensor, srcTensor, scaleTensor, offset), policy, config.kDim, shape, steps)


def _with_scales(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    scaleTensor: LocalTensor,
    offset: float,
    scaleCount: int | None = None,
    calCount: int | None = None,
    *,
    isReuseSource: bool = False,
    config: AscendQuantConfig | None = None,
) -> None:
    """With a scale for each of `scaleCount` columns."""
    _by_channel((dstTensor, srcTensor, scaleTensor, offset), sharedTmpBuffer, scaleCount, calCount, config)


def _with_offsets(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    scaleTensor: LocalTensor,
    offsetTensor: LocalTensor,
    scaleCount: int | None = None,
    offsetCount: int | None = None,
    calCount: int | None = None,
    *,
    isReuseSource: bool = False,
    config: AscendQuantConfig | None = None,
) -> None:
    """With a scale and an offset for each column."""
    if scaleCount != offsetCount:
        raise Misuse("parameter", f"AscendQuant: scaleCount is {scaleCount}, but offsetCount is {offsetCount}")
    _by_channel((dstTensor, srcTensor, scaleTensor, offsetTensor), sharedTmpBuffer, scaleCount, calCount, config)


@routine(_with_scales, _with_offsets, _quantize_by_policy)
def AscendQuant(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    scale: float,
    offset: float,
    calCount: int | None = None,
    *,
    isReuseSource: bool = False,
    config: AscendQuantConfig | None = None,
) -> None:
    """dst = src * scale + offset, computed in float16 and rounded to the nearest int8. Arch 3510 also gives hifloat8,
    and by way of float32, float8."""
    count = count_of(as_struct(AscendQuantConfig, config or ()).calcCount or calCount, srcTensor)
    _quantize((dstTensor, srcTensor, scale, offset), sharedTmpBuffer, 1, count)


def _dequantized_shape(params: Any, src: LocalTensor, scale: Any, dtype: DType, mode: DeQuantMode) -> DequantParams:
    if not isinstance(params, DequantParams | tuple | list):
        total = src.GetSize() if params is None else params
        width = min(total, scale.GetSize()) if isinstance(scale, LocalTensor) else total
        params = DequantParams(-(-total // max(width, 1)), width, width)
    m, n, count = vars(as_struct(DequantParams, params)).values()
    require_shape("AscendDequant", m, count, n, S32)
    folds = (
        mode == DeQuantMode.DEQUANT_WITH_SINGLE_ROW and m == 1 and in_blocks(count, dtype) == count and not n % count
    )
    return DequantParams(n // count, count, count) if folds else DequantParams(m, n, count)


def _dequantize_by_policy(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    scaleTensor: LocalTensor,
    offsetTensor: LocalTensor | None,
    sharedTmpBuffer: Scratch,
    para: AscendQuantParam,
    *,
    config: AscendDeQuantConfig,
    policy: Any,
) -> None:
    """On arch 3510, by token or by group, and also of float32. The offset is reserved."""
    (policy, shape), config = tokens_or_groups("AscendDequant", policy, para), as_struct(AscendDeQuantConfig, config)
    for accepted, tensor in ((WIDE, dstTensor), ({S32, F32}, srcTensor), (WIDE, scaleTensor)):
        require_types("AscendDequant", accepted, tensor)
    by_policy("AscendDequant", (dstTensor, srcTensor, scaleTensor, None), policy, config.kDim, shape, Steps())


@routine(_dequantize_by_policy, closes=True)
def AscendDequant(
    dstTensor: LocalTensor,
    srcTensor: LocalTensor,
    deqScale: Any,
    sharedTmpBuffer: Scratch = None,
    params: DequantParams | int | None = None,
    *,
    mode: DeQuantMode = DeQuantMode.DEQUANT_WITH_SINGLE_ROW,
) -> None:
    """dst = int32 src times a number, or a scale for each column. Of uint64 scales, the low words are float32."""
    given, has_bfloat = deqScale, current().ops.mode.arch != 2002
    dtype = require_types("AscendDequant", FLOAT | BFLOAT if has_bfloat else FLOAT, dstTensor)
    require_types("AscendDequant", {S32}, srcTensor)
    if is_table := isinstance(deqScale, LocalTensor):
        scales = {U64} if dtype == F16 else {F32, BF16} if has_bfloat else {F32}
        require_types(f"AscendDequant to {dtype.name}", scales, deqScale)
        deqScale = deqScale.ReinterpretCast(F32) if dtype == F16 else deqScale
    elif dtype == F16:
        raise Misuse("parameter", "AscendDequant to float16 takes a tensor of uint64 scales, not a number")
    rows, pitch, width = astuple(_dequantized_shape(params, srcTensor, given, dtype, mode))
    to = in_blocks(pitch, dtype)
    parts = Part("dst", dstTensor, rows * to), Part("src", srcTensor, rows * pitch)
    require_apart("AscendDequant", *parts, in_place=True)

    def body(tile: Tile) -> None:
        y, scale = tile.part(dstTensor, to), deqScale
        if dtype == F16:
            tile.do(run, GatherMask, scale := tile.take(width, F32), deqScale, 1, True, 2 * width, (1, 1, 8, 0))
        x = tile(Cast, tile.plane(), tile.part(srcTensor), RoundMode.CAST_NONE)
        with tile.reshaped(tile.rows, width) as scaled:
            scaled(Mul if is_table else Muls, x, x, scaled.vector(scale) if is_table else scale)
        if dtype == F32:
            tile(Adds, y, x, 0)
        else:
            tile.convert(y, x)

    if has_registers():
        rescale((dstTensor, srcTensor, given, None), rows, width, Steps(), pitches=(to, pitch))
    else:
        in_tiles(
            "AscendDequant", sharedTmpBuffer, rows, pitch, body, Need.of_rows(pitch, rows, 0, in_blocks(width, F32))
        )
