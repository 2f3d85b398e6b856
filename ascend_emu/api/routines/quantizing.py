"""To int8 and back, with one scale for a tensor or one for each column."""

from dataclasses import astuple, dataclass
from enum import IntEnum
from typing import Any

from ascend_emu.api import reg
from ascend_emu.api.buffers import order
from ascend_emu.api.casts import Cast
from ascend_emu.api.elementwise import Add, Adds, Mul, Muls
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.params import as_struct
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.footprints import NO_FOOTPRINT, Footprint
from ascend_emu.api.routines.lanes import Row, of, store, widened
from ascend_emu.api.routines.memory import Part, Scratch, require_apart
from ascend_emu.api.routines.overloads import has_registers, in_blocks, require_shape, require_types, routine
from ascend_emu.api.routines.pointwise import apply, as_element, count_of
from ascend_emu.api.routines.rows import run
from ascend_emu.api.routines.tiles import Need, Tile, in_tiles
from ascend_emu.api.sorting import GatherMask
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import BF16, F16, F32, S4, S8, S32, U64, DType
from ascend_emu.isa.enums import HardEvent, RoundMode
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


def _in_half(v: Values, x: Value) -> Value:
    return v.Cast(x, F16, saturate=v.in_registers)


@Formula
def quantize(v: Values, x: Value, scale: Value, offset: Value) -> Value:
    return v.Cast(_in_half(v, x) * _in_half(v, scale) + _in_half(v, offset), S8)


@Formula
def antiquantize(v: Values, x: Value, offset: Value, scale: Value, *, dtype: DType) -> Value:
    """To bfloat16, computing in `dtype`."""
    return v.Cast((v.Cast(x, dtype) + v.Cast(offset, dtype)) * v.Cast(scale, dtype), BF16, saturate=v.in_registers)


def _habits(planes: int) -> Footprint:
    return NO_FOOTPRINT if has_registers() else Footprint(planes)


def _quantized_types(dst: LocalTensor, *sources: Any) -> None:
    require_types("AscendQuant", {S8}, dst)
    tensors = [each for each in sources if isinstance(each, LocalTensor)]
    require_types("AscendQuant", FLOAT | BFLOAT if has_registers() else FLOAT, *tensors)


def _by_channel(tensors: Any, scratch: Scratch, width: int | None, count: int | None, config: Any) -> None:
    (dst, src, scale, offset), config = tensors, as_struct(AscendQuantConfig, config or ())
    _quantized_types(*tensors)
    width, count = config.scaleCount or width or scale.GetSize(), config.calcCount or count or src.GetSize()
    require_shape("AscendQuant", count // max(width, 1), width, width, S8)
    if count % width:
        raise Misuse("parameter", f"AscendQuant: {count} elements are no whole rows of {width}")
    factors = [_factor(each, width) for each in (scale, offset)]
    for at in range(0, count, width):
        apply("AscendQuant", quantize, [dst[at]], [src[at], *factors], scratch, width, _habits(2))


def _factor(given: Any, count: int) -> Any:
    """Over UB, a tensor of float32 is overwritten with its elements in float16."""
    if not isinstance(given, LocalTensor):
        return F16.type(as_element(given, F16))
    if given.dtype == F32 and not has_registers():
        run(Cast, narrow := given.ReinterpretCast(F16), given, RoundMode.CAST_NONE, count)
        return narrow
    return given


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
        raise Misuse("parameter", "AscendQuant by token or by group is not emulated")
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
    operands = [srcTensor, _factor(scale, 1), _factor(offset, 1)]
    apply("AscendQuant", quantize, [dstTensor], operands, sharedTmpBuffer, count_of(count, srcTensor), _habits(2))


@vector_function
def _dequantize(dst: Pointer, src: Pointer, scale: Any, rows: int, width: int, pitch: int, to: int) -> None:
    along, trait = Row(width), reg.CastTrait(mrgMode=reg.MaskMergeMode.ZEROING, roundMode=RoundMode.CAST_ROUND)

    def one(row: Any) -> None:
        def step(at: Any, mask: reg.MaskReg) -> None:
            reg.LoadAlign(whole := reg.RegTensor(S32), src + row * pitch + at)
            x = of(reg.Cast, whole, mask, trait)
            if not isinstance(scale, Pointer):
                reg.Muls(x, x, scale, mask)
            elif dst.dtype == F16:  # the low words of uint64
                reg.LoadAlign(
                    low := reg.RegTensor(F32), reg.RegTensor(F32), scale + 2 * at, dist=reg.LoadDist.DIST_DINTLV_B32
                )
                reg.Mul(x, x, low, mask)
            else:
                reg.Mul(x, x, widened(scale + at, mask), mask)
            store(dst + row * to + at, x, mask, saturate=True)

        along.walk(step)

    for row in reg.range(rows):
        one(row)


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
        x = tile(Cast, tile.room(y), tile.part(srcTensor, pitch), RoundMode.CAST_RINT)
        tile.convert(y, tile(Mul, x, x, tile.vector(scale)) if is_table else tile(Muls, x, x, scale))

    if has_registers():
        scale = deqScale.GetPhyAddr() if is_table else float(deqScale)
        _dequantize(dstTensor.GetPhyAddr(), srcTensor.GetPhyAddr(), scale, rows, width, pitch, to)
    else:
        in_tiles(
            "AscendDequant", sharedTmpBuffer, rows, width, body, Need.of_rows(pitch, rows, 0, in_blocks(width, F32))
        )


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
    """dst = scale * (src + offset) for int8 or int4 src, of k rows or, transposed, k columns. The two are numbers, or
    have an element for each channel and each group along k."""
    name, arch = "AscendAntiQuant", current().ops.mode.arch
    require_types(name, {S8, S4} if arch == 2201 else {S8}, src)
    tables = [each for each in (offset, scale) if isinstance(each, LocalTensor)]
    dtype = require_types(name, {F16} if arch == 2002 else {F16, BF16}, dst, *tables)
    channels = src.GetSize() // max(k, 1)
    groups = _groups(shapeInfo, scale, max(channels, 1), isTranspose) if tables else 1
    if k <= 0 or k % groups or not channels:
        raise Misuse("parameter", f"{name} cannot split {src.GetSize()} elements by k={k} in {groups} groups")
    require_apart(name, Part("dst", dst, k * channels), Part("src", src, k * channels))
    run(Cast, halves := dst.ReinterpretCast(F16), src, RoundMode.CAST_NONE, k * channels)
    rows, width = (
        (1, k * channels) if not tables else (channels * groups, k // groups) if isTranspose else (k, channels)
    )
    require_shape(name, rows, width, width, S8)
    if tables and isTranspose:
        order(HardEvent.V_S)

    def factor(given: Any, row: int) -> Any:
        if isinstance(given, LocalTensor) and not isTranspose:
            return given[row * groups // k * width]
        return dtype.type(given.GetValue(row) if isinstance(given, LocalTensor) else as_element(given or 0, dtype))

    for row in range(rows):
        x, factors = halves[row * width], (factor(offset, row), factor(scale, row))
        if dtype == BF16:
            inner = BF16 if tables and has_registers() else F32
            apply(
                name, antiquantize, [dst[row * width]], [x, *factors], sharedTmpBuffer, width, _habits(8), dtype=inner
            )
            continue
        for primitives, operand in zip(((Adds, Add), (Muls, Mul)), factors, strict=True):
            run(primitives[isinstance(operand, LocalTensor)], x, x, operand, width)
