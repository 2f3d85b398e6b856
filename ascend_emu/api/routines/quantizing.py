"""To int8 and back, with one scale for a tensor or one for each column."""

from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any

from ascend_emu.api.casts import Cast
from ascend_emu.api.elementwise import Add, Adds, Mul, Muls
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.params import as_struct
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.footprints import Footprint
from ascend_emu.api.routines.overloads import Scratch, has_registers, in_blocks, require_shape, require_types, routine
from ascend_emu.api.routines.pointwise import apply, as_element, count_of
from ascend_emu.api.routines.rows import Plane, Primitive
from ascend_emu.api.routines.tiles import Tile, in_tiles
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import BF16, F16, F32, S8, S32, U64, DType
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.types import BFLOAT, FLOAT


@dataclass
class AscendQuantConfig:
    """Counts that are not 0 stand in for the call's own."""

    calcCount: int = 0
    offsetCount: int = 0
    scaleCount: int = 0
    workLocalSize: int = 0


class DeQuantMode(IntEnum):
    DEQUANT_WITH_SINGLE_ROW = 0
    DEQUANT_WITH_MULTI_ROW = 1


@dataclass
class DequantParams:
    """`m` rows of `n` elements, of which the first `calCount` are computed."""

    m: int = 0
    n: int = 0
    calCount: int = 0


@dataclass
class AntiQuantShapeInfo:
    offsetHeight: int = 0
    offsetWidth: int = 0
    scaleHeight: int = 0
    scaleWidth: int = 0


@Formula
def quantize(v: Values, x: Value, *, scale: float, offset: float) -> Value:
    return v.Cast(v.Cast(x, F16) * scale + offset, S8)


def _quantized_types(dst: LocalTensor, *sources: Any) -> None:
    require_types("AscendQuant", {S8}, dst)
    tensors = [each for each in sources if isinstance(each, LocalTensor)]
    require_types("AscendQuant", FLOAT | BFLOAT if has_registers() else FLOAT, *tensors)


def _in_half(tile: Tile, plane: Plane) -> Plane:
    """A copy that may be worked on."""
    return tile.convert(tile.plane(F16), plane)


def _apply(tile: Tile, x: Plane, with_row: Primitive, with_number: Primitive, operand: Any) -> None:
    if isinstance(operand, LocalTensor):
        tile(with_row, x, x, tile.vector(operand, x.dtype))
    elif operand is not None:
        tile(with_number, x, x, operand)


def _by_channel(tensors: Any, scratch: Scratch, width: int | None, count: int | None, config: Any) -> None:
    (dst, src, scale, offset), config = tensors, as_struct(AscendQuantConfig, config or ())
    _quantized_types(*tensors)
    width, count = config.scaleCount or width or scale.GetSize(), config.calcCount or count or src.GetSize()
    require_shape("AscendQuant", count // max(width, 1), width, width, S8)
    if count % width:
        raise Misuse("parameter", f"AscendQuant: {count} elements are no whole rows of {width}")

    def body(tile: Tile) -> None:
        x = _in_half(tile, tile.part(src))
        _apply(tile, x, Mul, Muls, scale)
        _apply(tile, x, Add, Adds, offset)
        tile.convert(tile.part(dst), x)

    in_tiles("AscendQuant", scratch, count // width, width, body)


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
    if not isinstance(scaleCount, int | None) and not hasattr(scaleCount, "__index__"):
        raise Misuse("parameter", "AscendQuant by token or by group is not emulated", "use Broadcast, Mul and Cast")
    if scaleCount != offsetCount:
        raise Misuse("parameter", f"AscendQuant: scaleCount is {scaleCount}, but offsetCount is {offsetCount}")
    _by_channel((dstTensor, srcTensor, scaleTensor, offsetTensor), sharedTmpBuffer, scaleCount, calCount, config)


@routine(_with_scales, _with_offsets)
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
    """dst = src * scale + offset, computed in float16 and rounded to the nearest int8."""
    _quantized_types(dstTensor, srcTensor)
    count = as_struct(AscendQuantConfig, config or ()).calcCount or calCount
    numbers = {"scale": float(as_element(scale, F16)), "offset": float(as_element(offset, F16))}
    apply(
        "AscendQuant",
        quantize,
        [dstTensor],
        [srcTensor],
        sharedTmpBuffer,
        count_of(count, srcTensor),
        Footprint() if has_registers() else Footprint(2),
        **numbers,
    )


def _dequantized_shape(params: Any, src: LocalTensor, scale: Any, dtype: DType, mode: DeQuantMode) -> DequantParams:
    if not isinstance(params, DequantParams | tuple | list):
        total = src.GetSize() if params is None else params
        params = DequantParams(1, total, min(total, scale.GetSize()) if isinstance(scale, LocalTensor) else total)
    m, n, count = vars(as_struct(DequantParams, params)).values()
    require_shape("AscendDequant", m, count, n, S32)
    folds = (
        mode == DeQuantMode.DEQUANT_WITH_SINGLE_ROW and m == 1 and in_blocks(count, dtype) == count and not n % count
    )
    return DequantParams(n // count, count, count) if folds else DequantParams(m, n, count)


@routine()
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
    dtype = require_types("AscendDequant", FLOAT | BFLOAT, dstTensor)
    require_types("AscendDequant", {S32}, srcTensor)
    packed = isinstance(deqScale, LocalTensor) and require_types("AscendDequant", {F32, BF16, U64}, deqScale) == U64
    shape = _dequantized_shape(params, srcTensor, deqScale, dtype, mode)

    def body(tile: Tile) -> None:
        y, scale = tile.part(dstTensor, in_blocks(shape.n, dtype)), deqScale
        if packed:
            scale, offsets = tile.take(tile.width, F32), tile.offsets(64)
            tile.do(matrix.pick, scale, deqScale.ReinterpretCast(F32), (1, tile.width), (0, 2), offsets)
        x = tile(Cast, tile.room(y), tile.part(srcTensor, shape.n), RoundMode.CAST_RINT)
        _apply(tile, x, Mul, Muls, scale)
        tile.convert(y, x)

    in_tiles("AscendDequant", sharedTmpBuffer, shape.m, shape.calCount, body)


def _groups(info: Any, scale: LocalTensor, width: int, transposed: bool) -> int:
    """How many scales lie along k."""
    given, declared = as_struct(AntiQuantShapeInfo, info or ()), scale.GetShapeInfo()
    extents = (given.scaleHeight, given.scaleWidth) if given.scaleHeight else declared.shape[: declared.shapeDim]
    return int(extents[transposed] if len(extents) == 2 else max(1, scale.GetSize() // width))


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
    """The same, with no offset."""
    AscendAntiQuant(dst, src, None, scale, sharedTmpBuffer, k, shapeInfo, isTranspose=isTranspose)


@routine(_without_offset)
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
    """dst = scale * (src + offset) for int8 src, of k rows or, transposed, k columns. The two are numbers, or have
    an element for each channel and each group along k."""
    require_types("AscendAntiQuant", {S8}, src)
    tables = [each for each in (offset, scale) if isinstance(each, LocalTensor)]
    dtype = require_types("AscendAntiQuant", {F16, BF16}, dst, *tables)
    channels = src.GetSize() // max(k, 1)
    groups = _groups(shapeInfo, scale, max(channels, 1), isTranspose) if tables else 1
    if k <= 0 or k % groups or not channels:
        raise Misuse("parameter", f"AscendAntiQuant cannot split {src.GetSize()} elements by k={k} in {groups} groups")
    rows, width = (channels * groups, k // groups) if isTranspose else (k // groups, channels)
    require_shape("AscendAntiQuant", rows, width, width, S8)

    def body(tile: Tile, group: int) -> None:
        x = _in_half(tile, tile.part(src[group * rows * width]))
        x = x if dtype == F16 else tile.load(x)
        for with_plane, with_number, operand in ((Add, Adds, offset), (Mul, Muls, scale)):
            if not isinstance(operand, LocalTensor):
                _apply(tile, x, with_plane, with_number, operand)
            elif isTranspose:
                tile(with_plane, x, x, tile.load(tile.from_dense(operand), x.dtype))
            else:
                _apply(tile, x, with_plane, with_number, operand[group * width])
        tile.convert(tile.part(dst[group * rows * width]), x)

    for group in range(1 if isTranspose else groups):
        in_tiles("AscendAntiQuant", sharedTmpBuffer, rows, width, partial(body, group=group))
