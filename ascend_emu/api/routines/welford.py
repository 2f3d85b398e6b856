"""The mean and the variance of a row that arrives in parts."""

from dataclasses import dataclass

from ascend_emu.api.casts import Cast
from ascend_emu.api.elementwise import Add, Duplicate, Mul, Muls, Sub
from ascend_emu.api.formula import Formula, Value, Values
from ascend_emu.api.params import as_struct
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.footprints import Footprint
from ascend_emu.api.routines.overloads import Scratch, has_registers, require_types, routine
from ascend_emu.api.routines.pointwise import apply
from ascend_emu.api.routines.rows import Plane, run
from ascend_emu.api.routines.tiles import Tile, in_tiles
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import F32, S32
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.types import BFLOAT, FLOAT

_BLOCK_LANES = 8


@dataclass
class WelfordUpdateParam:
    """The first `abComputeLength` of `abLength` elements are updated. `nRec` is 1 / i on the i-th call."""

    rnLength: int = 1
    abLength: int = 0
    abComputeLength: int = 0
    nRec: float = 0


@dataclass(frozen=True)
class WelfordUpdateConfig:
    isInplace: bool = False


@dataclass
class WelfordFinalizePara:
    """The first `headCountLength` lanes took `headCount` updates, and the rest `tailCount`. `rRec` is 1 / their sum."""

    rnLength: int = 0
    abLength: int = 0
    headCount: int = 0
    headCountLength: int = 0
    tailCount: int = 0
    tailCountLength: int = 0
    abRec: float = 0
    rRec: float = 0
    rRecWithCorrection: float = 0


@dataclass(frozen=True)
class WelfordFinalizeConfig:
    isCorrection: bool = False


WFUPDATE_DEFAULT_CFG, WFFINALIZE_DEFAULT_CFG = WelfordUpdateConfig(), WelfordFinalizeConfig()


@Formula
def update(v: Values, mean: Value, squares: Value, x: Value, share: Value) -> tuple[Value, Value]:
    x = v.Widen(x)
    gap = x - mean
    moved = gap * share + mean
    return moved, gap * (x - moved) + squares


@routine()
def WelfordUpdate(
    outputMean: LocalTensor,
    outputVariance: LocalTensor,
    inputMean: LocalTensor,
    inputVariance: LocalTensor,
    inputX: LocalTensor,
    sharedTmpBuffer: Scratch,
    para: WelfordUpdateParam,
    *,
    isReuseSource: bool = False,
    config: WelfordUpdateConfig = WFUPDATE_DEFAULT_CFG,
) -> None:
    """Takes one more part into each lane's mean and sum of squared deviations, which start as zeros."""
    para, results, sources = (
        as_struct(WelfordUpdateParam, para),
        [outputMean, outputVariance],
        [inputMean, inputVariance],
    )
    require_types("WelfordUpdate", {F32}, *results, *sources)
    require_types("WelfordUpdate", FLOAT | BFLOAT if has_registers() else FLOAT, inputX)
    if not 0 < para.abComputeLength <= para.abLength:
        raise Misuse("parameter", f"WelfordUpdate: abComputeLength is {para.abComputeLength}, not 1 to abLength")
    if as_struct(WelfordUpdateConfig, config).isInplace and para.abComputeLength < para.abLength:
        for dst, src in zip(results, sources, strict=True):
            matrix.convert(1, para.abLength, Plane(dst, 0), Plane(src, 0))
    operands = [*sources, inputX, float(para.nRec)]
    apply(
        "WelfordUpdate",
        update,
        results,
        operands,
        sharedTmpBuffer,
        para.abComputeLength,
        Footprint() if has_registers() else Footprint(12, 8),
    )


def _weights(tile: Tile, counts: LocalTensor | None, para: WelfordFinalizePara) -> Plane:
    """How many elements each lane has seen."""
    weights, tailed = tile.plane(), para.tailCountLength and para.tailCount
    if counts is not None:
        return tile(Cast, weights, Plane(counts, 0), RoundMode.CAST_RINT)
    tile.do(run, Duplicate, weights.tensor, para.tailCount if tailed else para.rnLength, tile.width)
    if tailed and para.headCountLength:
        tile.do(run, Duplicate, weights.tensor, para.headCount, para.headCountLength)
    return weights


def _with_counts(
    outputMean: LocalTensor,
    outputVariance: LocalTensor,
    inputMean: LocalTensor,
    inputVariance: LocalTensor,
    counts: LocalTensor,
    sharedTmpBuffer: Scratch,
    para: WelfordFinalizePara,
    *,
    isReuseSource: bool = False,
    config: WelfordFinalizeConfig = WFFINALIZE_DEFAULT_CFG,
) -> None:
    """The same, with each lane's number of updates in an int32 tensor."""
    require_types("WelfordFinalize", {S32}, counts)
    _finalize((outputMean, outputVariance, inputMean, inputVariance), counts, sharedTmpBuffer, para, config)


@routine(_with_counts)
def WelfordFinalize(
    outputMean: LocalTensor,
    outputVariance: LocalTensor,
    inputMean: LocalTensor,
    inputVariance: LocalTensor,
    sharedTmpBuffer: Scratch,
    para: WelfordFinalizePara,
    *,
    isReuseSource: bool = False,
    config: WelfordFinalizeConfig = WFFINALIZE_DEFAULT_CFG,
) -> None:
    """Merges the lanes of WelfordUpdate into one mean and one variance."""
    _finalize((outputMean, outputVariance, inputMean, inputVariance), None, sharedTmpBuffer, para, config)


def _finalize(
    tensors: tuple[LocalTensor, ...], counts: LocalTensor | None, scratch: Scratch, given: object, config: object
) -> None:
    require_types("WelfordFinalize", {F32}, *tensors)
    para, corrected = as_struct(WelfordFinalizePara, given), as_struct(WelfordFinalizeConfig, config).isCorrection
    if corrected and not has_registers():
        raise Misuse("parameter", "only arch 3510 has WelfordFinalize's isCorrection", "leave `config` out")
    if para.abLength <= 0 or (counts is None and para.headCountLength > para.abLength):
        raise Misuse("parameter", "WelfordFinalize: abLength must be positive, and at least headCountLength")
    even = counts is None and not (para.tailCountLength and para.tailCount)
    means, squares = (Plane(each, 0) for each in tensors[2:])

    def body(tile: Tile) -> None:
        weights, work = _weights(tile, counts, para), tile.plane()
        mean = tile.reduce(Add, means if even else tile(Mul, work, means, weights), tile.width)
        tile(Muls, mean, mean, para.abRec if even else para.rRec)
        tile(Mul, work, tile(Sub, work, means, mean), work)
        variance = tile.reduce(Add, tile(Add, work, tile(Mul, work, work, weights), squares), tile.width)
        tile(Muls, variance, variance, para.rRecWithCorrection if corrected else para.rRec)
        for dst, column in zip(tensors, (mean, variance), strict=False):
            if not has_registers():  # which clear the rest of the block
                tile.do(run, Duplicate, dst, 0, _BLOCK_LANES)
            tile.to_dense(dst, column)

    in_tiles("WelfordFinalize", scratch, 1, para.abLength, body)
