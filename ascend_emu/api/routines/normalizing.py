"""Normalisations along the rows of a matrix, computed in float32."""

from dataclasses import dataclass
from typing import Any

from ascend_emu.api.elementwise import Add, Adds, Mul, Muls, Sqrt, Sub
from ascend_emu.api.params import as_struct
from ascend_emu.api.routines.overloads import Scratch, has_registers, require_shape, require_types, routine
from ascend_emu.api.routines.reducing import ReducePattern
from ascend_emu.api.routines.rows import Plane
from ascend_emu.api.routines.tiles import Tile, in_tiles
from ascend_emu.api.routines.tilings import norm_shape
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.dtypes import F32
from ascend_emu.isa.types import BFLOAT, FLOAT


@dataclass
class LayerNormPara:
    """`aLength` rows of `rLength` elements, stored `rLengthWithPadding` apart."""

    aLength: int = 0
    rLength: int = 0
    rLengthWithPadding: int = 0


@dataclass(frozen=True)
class LayerNormConfig:
    isNoBeta: bool = False
    isNoGamma: bool = False
    isOnlyOutput: bool = False
    isOutputRstd: bool = True


@dataclass(frozen=True)
class NormalizeConfig:
    reducePattern: ReducePattern = ReducePattern.AR
    aLength: int = -1
    isNoBeta: bool = False
    isNoGamma: bool = False
    isOnlyOutput: bool = False


NormalizePara = LayerNormPara
LNCFG_NORM, NLCFG_NORM = LayerNormConfig(), NormalizeConfig()
NLCFG_NOBETA, NLCFG_NOGAMMA = NormalizeConfig(isNoBeta=True), NormalizeConfig(isNoGamma=True)
NLCFG_NOOPT = NormalizeConfig(isNoBeta=True, isNoGamma=True)


def inverse_deviation(tile: Tile, variance: Plane, epsilon: float) -> Plane:
    root = tile(Adds, tile.column(), variance, epsilon)
    return tile.reciprocal(tile(Sqrt, root, root))


def _workplace(tile: Tile, x: Plane, y: Plane) -> Plane:
    """Where the result is built: in the destination if that is float32, else in the copy that x is."""
    return y if y.dtype == F32 else x


def _finish(tile: Tile, y: Plane, work: Plane, centred: Plane, rstd: Plane, gamma: Any, beta: Any) -> None:
    tile(Mul, work, centred, rstd)
    for combine, vector in ((Mul, gamma), (Add, beta)):
        if vector is not None:
            tile(combine, work, work, tile.vector(vector))
    tile.convert(y, work)


def _standardize(
    tile: Tile, y: Plane, x: Plane, width: int, epsilon: float, gamma: Any, beta: Any
) -> tuple[Plane, Plane, Plane]:
    """The whole of a layer normalisation. Returns the mean, the variance and the inverse deviation."""
    mean, centred = tile.mean(x, width), _workplace(tile, x, y)
    variance = tile.mean_product(tile(Sub, centred, x, mean), centred, width, tile.plane())
    rstd = inverse_deviation(tile, variance, epsilon)
    _finish(tile, y, centred, centred, rstd, gamma, beta)
    return mean, variance, rstd


def checked_shape(name: str, tiling: Any, src: LocalTensor, gamma: LocalTensor, *others: LocalTensor) -> Any:
    shape = norm_shape(tiling, src, gamma)
    require_shape(name, *shape, require_types(name, FLOAT, src, gamma, *others))
    return shape


def _separate(name: str, para: Any, config: Any, y: LocalTensor, x: LocalTensor, gamma: Any, beta: Any) -> Any:
    """For the routines with float32 statistics: their shape, then gamma and beta, or None for one that is unused."""
    shape = as_struct(LayerNormPara, para)
    dtype = require_types(name, FLOAT | BFLOAT if has_registers() else FLOAT, y, x)
    require_shape(name, shape.aLength, shape.rLength, shape.rLengthWithPadding, dtype)
    weights = [None if config.isNoGamma else gamma, None if config.isNoBeta else beta]
    if used := [each for each in weights if each is not None]:
        require_types(name, {dtype, F32}, *used)
    return shape, *weights


def _with_rstd(
    output: LocalTensor,
    outputMean: LocalTensor,
    outputRstd: LocalTensor,
    inputX: LocalTensor,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
    epsilon: float,
    sharedTmpBuffer: Scratch,
    para: LayerNormPara,
    tiling: object,
    *,
    isReuseSource: bool = False,
    config: LayerNormConfig = LNCFG_NORM,
) -> None:
    """The same, with float32 statistics: the mean, and the inverse deviation or, as `config` says, the variance."""
    config = as_struct(LayerNormConfig, config)
    shape, gamma, beta = _separate("LayerNorm", para, config, output, inputX, gamma, beta)
    require_types("LayerNorm", {F32}, outputMean, outputRstd)

    def body(tile: Tile) -> None:
        y, x = (tile.part(each, shape.rLengthWithPadding) for each in (output, inputX))
        mean, variance, rstd = _standardize(tile, y, tile.load(x), shape.rLength, epsilon, gamma, beta)
        tile.to_dense(outputMean, mean)
        tile.to_dense(outputRstd, rstd if config.isOutputRstd else variance)

    in_tiles("LayerNorm", sharedTmpBuffer, shape.aLength, shape.rLength, body)


@routine(_with_rstd)
def LayerNorm(
    output: LocalTensor,
    outputMean: LocalTensor,
    outputVariance: LocalTensor,
    inputX: LocalTensor,
    gamma: LocalTensor,
    beta: LocalTensor,
    sharedTmpBuffer: Scratch,
    epsilon: float,
    tiling: object,
    *,
    isReuseSource: bool = False,
) -> None:
    """output = (x - mean) / sqrt(variance + epsilon) * gamma + beta, for each row."""
    rows, width, pitch = checked_shape("LayerNorm", tiling, inputX, gamma, beta, output, outputMean, outputVariance)

    def body(tile: Tile) -> None:
        x = tile.load(tile.part(inputX))
        mean, variance, _ = _standardize(tile, tile.part(output), x, width, epsilon, gamma, beta)
        tile.to_dense(outputMean, mean)
        tile.to_dense(outputVariance, variance)

    in_tiles("LayerNorm", sharedTmpBuffer, rows, pitch, body)


@routine()
def Normalize(
    output: LocalTensor,
    outputRstd: LocalTensor,
    inputMean: LocalTensor,
    inputVariance: LocalTensor,
    inputX: LocalTensor,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
    sharedTmpBuffer: Scratch,
    epsilon: float,
    para: LayerNormPara,
    *,
    isReuseSource: bool = False,
    config: NormalizeConfig = NLCFG_NORM,
) -> None:
    """The rest of LayerNorm, given each row's mean and variance."""
    shape, gamma, beta = _separate("Normalize", para, as_struct(NormalizeConfig, config), output, inputX, gamma, beta)
    require_types("Normalize", {F32}, outputRstd, inputMean, inputVariance)

    def body(tile: Tile) -> None:
        y, x = tile.part(output, shape.rLengthWithPadding), tile.load(tile.part(inputX, shape.rLengthWithPadding))
        centred = tile(Sub, _workplace(tile, x, y), x, tile.from_dense(inputMean))
        rstd = inverse_deviation(tile, tile.from_dense(inputVariance), epsilon)
        _finish(tile, y, centred, centred, rstd, gamma, beta)
        tile.to_dense(outputRstd, rstd)

    in_tiles("Normalize", sharedTmpBuffer, shape.aLength, shape.rLength, body)


@routine()
def RmsNorm(
    dstLocal: LocalTensor,
    srcLocal: LocalTensor,
    gammaLocal: LocalTensor,
    sharedTmpBuffer: Scratch,
    epsilon: float,
    tiling: object,
    *,
    isBasicBlock: bool = False,
) -> None:
    """dst = src / sqrt(mean(src^2) + epsilon) * gamma, for each row."""
    rows, width, pitch = checked_shape("RmsNorm", tiling, srcLocal, gammaLocal, dstLocal)

    def body(tile: Tile) -> None:
        y, x = tile.part(dstLocal), tile.load(tile.part(srcLocal))
        rstd = inverse_deviation(tile, tile.mean_product(x, x, width, tile.plane()), epsilon)
        _finish(tile, y, _workplace(tile, x, y), x, rstd, gammaLocal, None)

    in_tiles("RmsNorm", sharedTmpBuffer, rows, pitch, body)


@routine()
def DeepNorm(
    dstLocal: LocalTensor,
    meanLocal: LocalTensor,
    rstdLocal: LocalTensor,
    srcLocal: LocalTensor,
    gxLocal: LocalTensor,
    betaLocal: LocalTensor,
    gammaLocal: LocalTensor,
    sharedTmpBuffer: Scratch,
    alpha: float,
    epsilon: float,
    tiling: object,
    *,
    isReuseSrc: bool = False,
    isBasicBlock: bool = False,
) -> None:
    """LayerNorm of alpha * src + gx. As on the device, `rstdLocal` gets the variance, whatever its name says."""
    others = gxLocal, betaLocal, dstLocal, meanLocal, rstdLocal
    rows, width, pitch = checked_shape("DeepNorm", tiling, srcLocal, gammaLocal, *others)

    def body(tile: Tile) -> None:
        x = tile(Muls, tile.plane(), tile.load(tile.part(srcLocal)), alpha)
        tile(Add, x, x, tile.load(tile.part(gxLocal)))
        mean, variance, _ = _standardize(tile, tile.part(dstLocal), x, width, epsilon, gammaLocal, betaLocal)
        tile.to_dense(meanLocal, mean)
        tile.to_dense(rstdLocal, variance)

    in_tiles("DeepNorm", sharedTmpBuffer, rows, pitch, body)
