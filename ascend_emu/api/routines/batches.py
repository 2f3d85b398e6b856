"""Normalisations across samples and channels, and the gradients of LayerNorm. All compute in float32."""

from typing import Any

from ascend_emu.api.elementwise import Add, Adds, Div, Mul, Muls, Sqrt, Sub
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.normalizing import checked_shape, inverse_deviation
from ascend_emu.api.routines.overloads import RECENT, Scratch, in_blocks, require_shape, require_types, routine
from ascend_emu.api.routines.rows import Plane, run
from ascend_emu.api.routines.tiles import Tile, in_tiles
from ascend_emu.api.routines.tilings import BatchShape, GroupShape, fields_of
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import F32
from ascend_emu.isa.types import FLOAT


def _column_sums(tile: Tile, src: Plane, work: Plane, factor: float = 1) -> Plane:
    sums = Plane(tile.take(tile.width, F32), 0)
    tile.do(matrix.fold_rows, Add, tile.rows, tile.width, sums.tensor, work, src)
    if factor != 1:
        tile.do(run, Muls, sums.tensor, sums.tensor, factor, tile.width)
    return sums


def _store_row(tile: Tile, dst: LocalTensor, row: Plane) -> None:
    tile.do(matrix.convert, 1, tile.width, Plane(dst, 0), row)


@routine()
def BatchNorm(
    output: LocalTensor,
    outputMean: LocalTensor,
    outputVariance: LocalTensor,
    inputX: LocalTensor,
    gamm: LocalTensor,
    beta: LocalTensor,
    sharedTmpBuffer: Scratch,
    epsilon: float,
    tiling: object,
    *,
    isReuseSource: bool = False,
    isBasicBlock: bool = False,
) -> None:
    """Normalises each column over the batch. `gamm` and `beta` have an element for each row."""
    dtype = require_types("BatchNorm", FLOAT, output, outputMean, outputVariance, inputX, gamm, beta)
    shape, lanes = fields_of(BatchShape, tiling), in_blocks(1, dtype)
    pitch = shape.meanVarSize or outputMean.GetSize()
    rows = shape.originalBLength or inputX.GetSize() // max(pitch, 1)
    require_shape("BatchNorm", rows, pitch, pitch, dtype)

    def body(strip: Tile) -> None:
        first = strip.first * lanes
        with strip.reshaped(rows, strip.rows * lanes) as tile:
            x, y, work = tile.load(Plane(inputX[first], pitch)), Plane(output[first], pitch), tile.plane()
            mean = _column_sums(tile, x, work, 1 / rows)
            centred = tile(Sub, y if dtype == F32 else x, x, mean)
            spread = _column_sums(tile, tile(Mul, work, centred, centred), work, 1 / rows)
            _store_row(tile, outputMean[first], mean)
            _store_row(tile, outputVariance[first], spread)
            tile.do(run, Adds, spread.tensor, spread.tensor, epsilon, tile.width)
            tile.do(run, Sqrt, spread.tensor, spread.tensor, tile.width)
            tile(Mul, centred, tile(Div, centred, centred, spread), tile.load(tile.from_dense(gamm)))
            tile.convert(y, tile(Add, centred, centred, tile.load(tile.from_dense(beta))))

    in_tiles("BatchNorm", sharedTmpBuffer, pitch // lanes, lanes, body)


@routine(arches=RECENT)
def GroupNorm(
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
    """Normalises each group of channels of each sample. `gamma` and `beta` have an element for each channel."""
    dtype = require_types("GroupNorm", FLOAT, output, outputMean, outputVariance, inputX, gamma, beta)
    shape = fields_of(GroupShape, tiling)
    require_shape("GroupNorm", shape.n * shape.c, shape.hw, pitch := in_blocks(shape.hw, dtype), dtype)
    if shape.g <= 0 or shape.c % shape.g:
        raise Misuse("parameter", f"GroupNorm cannot split {shape.c} channels into {shape.g} groups")
    channels = shape.c // shape.g

    def mean_of(tile: Tile, plane: Plane) -> Plane:
        """Over the whole tile, as a column that has it for every row."""
        means, whole = tile.mean(plane, shape.hw), tile.take(8, F32)
        tile.do(matrix.fold_rows, Add, channels, 8, whole, means, means)
        tile.do(run, Muls, whole, whole, 1 / channels, 8)
        return tile.convert(means, Plane(whole, 0, True))

    def body(groups: Tile) -> None:
        for group in range(groups.first, groups.first + groups.rows):
            with groups.reshaped(channels, pitch) as tile:
                at, channel = group * channels * pitch, group % shape.g * channels
                x, y = tile.load(Plane(inputX[at], pitch)), Plane(output[at], pitch)
                centred = tile(Sub, y if dtype == F32 else x, x, mean := mean_of(tile, x))
                variance = mean_of(tile, tile(Mul, tile.plane(), centred, centred))
                tile(Mul, centred, centred, inverse_deviation(tile, variance, epsilon))
                tile(Mul, centred, centred, tile.load(tile.from_dense(gamma, channel)))
                tile.convert(y, tile(Add, centred, centred, tile.load(tile.from_dense(beta, channel))))
                with tile.reshaped(1, pitch) as one:
                    one.to_dense(outputMean[group], mean)
                    one.to_dense(outputVariance[group], variance)

    in_tiles("GroupNorm", sharedTmpBuffer, shape.n * shape.g, pitch, body)


@routine()
def LayerNormGrad(
    outputPdX: LocalTensor,
    resForGamma: LocalTensor,
    inputDy: LocalTensor,
    inputX: LocalTensor,
    inputVariance: LocalTensor,
    inputMean: LocalTensor,
    inputGamma: LocalTensor,
    sharedTmpBuffer: Scratch,
    epsilon: float,
    tiling: object,
    shapeInfo: Any = None,
    *,
    isReuseSource: bool = False,
) -> None:
    """The gradient of LayerNorm by x. `resForGamma` gets the normalised x, for LayerNormGradBeta."""
    others = outputPdX, resForGamma, inputDy, inputVariance, inputMean
    rows, width, pitch = checked_shape("LayerNormGrad", tiling, inputX, inputGamma, *others)

    def body(tile: Tile) -> None:
        rstd = inverse_deviation(tile, tile.load(tile.from_dense(inputVariance)), epsilon)
        normal, g, work = tile.plane(), tile.plane(), tile.plane()
        tile(Sub, normal, tile.convert(normal, tile.part(inputX)), tile.load(tile.from_dense(inputMean)))
        tile(Mul, normal, normal, rstd)
        tile(Mul, g, tile.convert(g, tile.part(inputDy)), tile.vector(inputGamma))
        tile(Mul, work, normal, tile.mean_product(g, normal, width, work))
        tile(Sub, g, g, tile.mean(g, width))
        tile.convert(tile.part(outputPdX), tile(Mul, g, tile(Sub, g, g, work), rstd))
        tile.convert(tile.part(resForGamma), normal)

    in_tiles("LayerNormGrad", sharedTmpBuffer, rows, pitch, body)


@routine()
def LayerNormGradBeta(
    outputPdGamma: LocalTensor,
    outputPdBeta: LocalTensor,
    resForGamma: LocalTensor,
    inputDy: LocalTensor,
    sharedTmpBuffer: Scratch,
    tiling: object,
    *,
    isReuseSource: bool = False,
) -> None:
    """The gradients of LayerNorm by gamma and beta: the sums over all rows of dy * resForGamma, and of dy."""
    rows, _, pitch = checked_shape("LayerNormGradBeta", tiling, inputDy, outputPdGamma, outputPdBeta, resForGamma)
    lanes = in_blocks(1, inputDy.dtype)

    def body(strip: Tile) -> None:
        first = strip.first * lanes
        with strip.reshaped(rows, strip.rows * lanes) as tile:
            dy, normal = (tile.load(Plane(each[first], pitch)) for each in (inputDy, resForGamma))
            work = tile.plane()
            by_gamma = _column_sums(tile, tile(Mul, work, dy, normal), work)
            _store_row(tile, outputPdBeta[first], _column_sums(tile, dy, work))
            _store_row(tile, outputPdGamma[first], by_gamma)

    in_tiles("LayerNormGradBeta", sharedTmpBuffer, pitch // lanes, lanes, body)
