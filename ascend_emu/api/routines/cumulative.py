"""Running sums and arithmetic progressions."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ascend_emu.api.elementwise import Add, Adds, Muls
from ascend_emu.api.gather import CreateVecIndex
from ascend_emu.api.params import as_struct
from ascend_emu.api.routines import rows as matrix
from ascend_emu.api.routines.overloads import Scratch, has_registers, in_blocks, require_shape, require_types, routine
from ascend_emu.api.routines.rows import Plane, run
from ascend_emu.api.routines.tiles import Tile, in_tiles
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.dtypes import F32, S64
from ascend_emu.isa.types import BASIC, FLOAT


class CumSumAlgorithm(IntEnum):
    CUMSUM_ALGORITHM_LINEBYLINE = 0
    CUMSUM_ALGORITHM_SKLANSKY = 1


@dataclass
class CumSumConfig:
    isLastAxis: bool = True
    isReuseSource: bool = False
    outputLastRow: bool = False
    algorithm: CumSumAlgorithm = CumSumAlgorithm.CUMSUM_ALGORITHM_LINEBYLINE


@dataclass
class CumSumInfo:
    outter: int = 0
    inner: int = 0


def _scan(rows: int, width: int, dst: Plane, src: Plane, algorithm: CumSumAlgorithm) -> None:
    """Each row of dst = the sum of the rows of src up to it."""
    if dst is not src:
        matrix.convert(rows, width, dst, src)
    if algorithm == CumSumAlgorithm.CUMSUM_ALGORITHM_LINEBYLINE:
        for row in range(1, rows):
            run(Add, dst.at(row), dst.at(row), dst.at(row - 1), width)
        return
    for half in (1 << level for level in range((rows - 1).bit_length())):
        for first in range(half, rows, 2 * half):
            upper = dst.offset(first)
            matrix.sweep(Add, min(half, rows - first), width, upper, upper, Plane(dst.at(first - 1), 0))


def _along_rows(tile: Tile, dst: LocalTensor, src: LocalTensor, algorithm: CumSumAlgorithm) -> None:
    """Transposes the rows, sums them downwards, and transposes them back."""
    rows, width, pitch = tile.rows, tile.width, in_blocks(tile.rows, F32)
    straight, turned = Plane(tile.take(pitch * width, F32), width), Plane(tile.take(pitch * width, F32), pitch)
    offsets = tile.offsets(-(-rows * width // 4))
    tile.convert(straight, tile.part(src))
    tile.do(matrix.pick, turned.tensor, straight.tensor, (width, pitch), (1, width), offsets)
    tile.do(_scan, width, rows, turned, turned, algorithm)
    tile.do(matrix.pick, straight.tensor, turned.tensor, (rows, width), (1, pitch), offsets)
    tile.convert(tile.part(dst), straight)


def _down_columns(tile: Tile, dst: Plane, src: Plane, rows: int, algorithm: CumSumAlgorithm) -> None:
    """For float16, whose sums are kept in float32. The tile counts blocks of columns."""
    first, width = tile.first * tile.width, tile.rows * tile.width
    sums = Plane(tile.take(rows * width, F32), width)
    tile.do(_scan, rows, width, sums, src.offset(0, first), algorithm)
    tile.do(matrix.convert, rows, width, dst.offset(0, first), sums)


@routine()
def CumSum(
    dstTensor: LocalTensor,
    lastRowTensor: LocalTensor | None,
    srcTensor: LocalTensor,
    sharedTmpBuffer: Scratch,
    cumSumInfo: CumSumInfo,
    *,
    config: Any = (True, False, True),
) -> None:
    """dst = the running sums of src along its rows, or down its columns, kept in float32. `lastRowTensor` gets the
    total of each."""
    info, config = as_struct(CumSumInfo, cumSumInfo), as_struct(CumSumConfig, config)
    rows, width, algorithm = info.outter, info.inner, config.algorithm
    require_shape("CumSum", rows, width, width, dtype := require_types("CumSum", FLOAT, dstTensor, srcTensor))
    dst, src, lanes = Plane(dstTensor, width), Plane(srcTensor, width), in_blocks(1, dtype)
    if config.isLastAxis:
        in_tiles("CumSum", sharedTmpBuffer, rows, width, lambda t: _along_rows(t, dstTensor, srcTensor, algorithm))
    elif dtype == F32:
        _scan(rows, width, dst, src, algorithm)
    else:
        in_tiles(
            "CumSum", sharedTmpBuffer, width // lanes, lanes, lambda t: _down_columns(t, dst, src, rows, algorithm)
        )
    if config.outputLastRow:
        if lastRowTensor is None:
            raise Misuse("parameter", "CumSum is to output its last row, but has no lastRowTensor")
        require_types("CumSum", FLOAT, dstTensor, lastRowTensor)
        if config.isLastAxis:  # as the manual's example has it; the vendor's source copies the last row here too
            matrix.require_scratch("CumSum", matrix.LEAST_FOR_OFFSETS, scratch := matrix.bytes_of(sharedTmpBuffer))
            ends = (1, min(rows, lastRowTensor.GetSize()))
            matrix.pick(lastRowTensor, dstTensor, ends, (0, width), scratch, (width - 1, rows * width - 1))
        else:
            matrix.convert(1, width, Plane(lastRowTensor, width), dst.offset(rows - 1))


@routine()
def Arange(dst: LocalTensor, firstValue: float, diffValue: float, count: int) -> None:
    """dst[i] = firstValue + i * diffValue, computed in the tensor's own type."""
    require_types("Arange", BASIC | ({S64} if has_registers() else set()), dst)
    if count <= 0:
        raise Misuse("parameter", f"Arange: the count is {count}, which is not positive")
    run(CreateVecIndex, dst, 0, count)
    run(Muls, dst, dst, diffValue, count)
    run(Adds, dst, dst, firstValue, count)
