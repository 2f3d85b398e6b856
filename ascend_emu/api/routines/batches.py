"""Normalisations across samples and channels, and the gradients of LayerNorm. All compute in float32."""

from typing import Any

from ascend_emu.api.casts import Cast
from ascend_emu.api.elementwise import Add, Adds, Div, Duplicate, Mul, Muls, Sqrt, Sub
from ascend_emu.api.routines import norm_registers as registers
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.lanes import pointers
from ascend_emu.api.routines.memory import Scratch, claim
from ascend_emu.api.routines.normalizing import checked_shape, inverse_deviation, moments_need, rounded
from ascend_emu.api.routines.overloads import RECENT, has_registers, in_blocks, require_shape, require_types, routine
from ascend_emu.api.routines.rows import Plane, run
from ascend_emu.api.routines.tiles import Need, Tile, in_tiles
from ascend_emu.api.routines.tilings import BatchShape, GroupShape, fields_of, norm_shape, split_of
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import F32
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.types import FLOAT
from ascend_emu.sizes.norms import gradient_planes


def _column_sums(tile: Tile, src: Plane, work: Plane, factor: float = 1) -> Plane:
    sums = Plane(tile.take(tile.width, F32), 0)
    tile.do(matrix.fold_rows, Add, tile.rows, tile.width, sums.tensor, work, src)
    if factor != 1:
        tile.do(run, Muls, sums.tensor, sums.tensor, factor, tile.width)
    return sums


def _store_row(tile: Tile, dst: LocalTensor, row: Plane) -> None:
    tile.do(matrix.convert, 1, tile.width, Plane(dst, 0), row)


def _weigh_rows(tile: Tile, y: Plane, work: Plane, gamma: LocalTensor, beta: LocalTensor, first: int) -> None:
    for combine, weights in ((Mul, gamma), (Add, beta)):
        with tile.briefly():
            tile(combine, work, work, tile.load(tile.from_dense(weights, first)))
    tile.convert(y, work)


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
            x, y = tile.load(Plane(inputX[first], pitch)), Plane(output[first], pitch)
            start, work = tile.top, tile.plane()
            mean = _column_sums(tile, x, work, 1 / rows)
            centred = tile(Sub, y if dtype == F32 else x, x, mean)
            spread = _column_sums(tile, tile(Mul, work, centred, centred), work, 1 / rows)
            _store_row(tile, outputMean[first], mean)
            _store_row(tile, outputVariance[first], spread)
            tile.do(run, Adds, spread.tensor, spread.tensor, rounded(epsilon, inputX), tile.width)
            tile.do(run, Sqrt, spread.tensor, spread.tensor, tile.width)
            tile(Div, centred, centred, spread)
            tile.top = start
            _weigh_rows(tile, y, centred, gamm, beta, 0)

    need = Need.of_rows(
        3 * rows * lanes, pitch // lanes, split_of(tiling, "shCurLength") // lanes, 2 * pitch * (dtype != F32)
    )
    in_tiles("BatchNorm", sharedTmpBuffer, pitch // lanes, lanes, body, need)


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

    def mean_of(tile: Tile, work: Plane, plane: Plane, dst: LocalTensor) -> Plane:
        """Over the whole tile, as a column that has it for every row."""
        means = tile.mean(work, plane, shape.hw, channels * shape.hw)
        if channels > 1:
            tile.do(matrix.fold_rows, Add, channels, 8, means.tensor, means, means)
        with tile.reshaped(1, pitch) as one:
            one.to_dense(dst, means)
        return Plane(means.tensor, 0, True)

    def body(groups: Tile) -> None:
        for group in range(groups.first, groups.first + groups.rows):
            with groups.reshaped(channels, pitch) as tile:
                at = group * channels * pitch
                x, y = tile.load(Plane(inputX[at], pitch)), Plane(output[at], pitch)
                with tile.briefly():
                    centred = tile(Sub, y if dtype == F32 else x, x, mean_of(tile, tile.plane(), x, outputMean[group]))
                with tile.briefly():
                    work = tile(Mul, tile.plane(), centred, centred)
                    variance = mean_of(tile, work, work, outputVariance[group])
                    with tile.reshaped(1, pitch) as one:
                        inverse_deviation(one, variance._replace(pitch=8), rounded(epsilon, inputX))
                    tile(Mul, centred, centred, variance)
                _weigh_rows(tile, y, centred, gamma, beta, group % shape.g * channels)

    need = moments_need(shape.n * shape.g, channels * pitch, inputX, tiling, isReuseSource)
    in_tiles("GroupNorm", sharedTmpBuffer, shape.n * shape.g, pitch, body, need)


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
    epsilon, others = rounded(epsilon, inputX), (outputPdX, resForGamma, inputDy, inputVariance, inputMean)
    rows, width, pitch = checked_shape("LayerNormGrad", tiling, inputX, inputGamma, *others)

    def body(tile: Tile) -> None:
        rstd = inverse_deviation(tile, tile.load(tile.from_dense(inputVariance)), epsilon)
        normal, g, work = tile.plane(), tile.plane(), tile.plane()
        tile(Sub, normal, tile.convert(normal, tile.part(inputX)), tile.load(tile.from_dense(inputMean)))
        tile(Mul, normal, normal, rstd)
        tile(Mul, g, tile.convert(g, tile.part(inputDy)), tile.vector(inputGamma))
        slope = tile.mean(work, tile(Mul, work, g, normal), width)
        tile(Sub, g, g, tile.mean(work, g, width))
        tile(Mul, work, normal, slope)
        tile.convert(tile.part(outputPdX), tile(Mul, g, tile(Sub, g, g, work), rstd))
        tile.convert(tile.part(resForGamma), normal)

    if has_registers():
        claim("LayerNormGrad", sharedTmpBuffer, 0 if isReuseSource and inputX.dtype == F32 else 8 * pitch)
        registers.gradient(*pointers(*others[:3], inputX, *others[3:], inputGamma), rows, width, pitch, epsilon)
    else:
        planes = gradient_planes(inputX.dtype.itemsize, isReuseSource)
        in_tiles("LayerNormGrad", sharedTmpBuffer, rows, pitch, body, Need.of_rows(planes * pitch, rows))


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
    rows, _, pitch = norm_shape(tiling, inputDy, outputPdGamma)
    dtype = require_types("LayerNormGradBeta", FLOAT, inputDy, outputPdGamma, outputPdBeta, resForGamma)
    require_shape("LayerNormGradBeta", rows, pitch, pitch, dtype)
    is_narrow = dtype != F32
    need = Need.of_rows(pitch * (1 + is_narrow), rows, split_of(tiling, "bsCurLength"), 2 * pitch * is_narrow)
    space = claim("LayerNormGradBeta", sharedTmpBuffer, need.least).ReinterpretCast(F32)
    by_gamma, by_beta = (space, space[pitch]) if is_narrow else (outputPdGamma, outputPdBeta)
    work = space[2 * pitch * is_narrow]
    for sums in (by_gamma, by_beta):
        run(Duplicate, sums, 0, pitch)
    for at in range(0, rows * pitch, pitch):
        dy, normal = inputDy[at], resForGamma[at]
        if is_narrow:
            run(Cast, dy := work[pitch], inputDy[at], RoundMode.CAST_NONE, pitch)
            run(Cast, normal := work, resForGamma[at], RoundMode.CAST_NONE, pitch)
        run(Mul, work, dy, normal, pitch)
        run(Add, by_gamma, by_gamma, work, pitch)
        run(Add, by_beta, by_beta, dy, pitch)
    if is_narrow:
        run(Cast, outputPdGamma, by_gamma, RoundMode.CAST_NONE, pitch)
        run(Cast, outputPdBeta, by_beta, RoundMode.CAST_NONE, pitch)
