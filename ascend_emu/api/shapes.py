"""The shape that a tensor may carry for the high-level routines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.isa.enums import DataFormat


@dataclass(init=False)
class ShapeInfo:
    """`ShapeInfo(shapeDim, shape[, originalShapeDim, originalShape][, dataFormat])`, or just `ShapeInfo(shape)`."""

    shapeDim: int
    shape: list[int]
    originalShapeDim: int
    originalShape: list[int]
    dataFormat: DataFormat

    def __init__(
        self,
        shapeDim: Any = 0,
        shape: Sequence[int] = (),
        originalShapeDim: int | None = None,
        originalShape: Sequence[int] | None = None,
        dataFormat: DataFormat = DataFormat.ND,
    ) -> None:
        if hasattr(shapeDim, "__len__"):
            shapeDim, shape = len(shapeDim), shapeDim
        if originalShape is None:
            dataFormat = dataFormat if originalShapeDim is None else DataFormat(originalShapeDim)
            originalShapeDim, originalShape = shapeDim, shape
        self.shapeDim, self.shape, self.dataFormat = shapeDim, _first(shapeDim, shape), dataFormat
        self.originalShapeDim = len(originalShape) if originalShapeDim is None else originalShapeDim
        self.originalShape = _first(self.originalShapeDim, originalShape)


def _first(rank: int, extents: Sequence[int]) -> list[int]:
    if not 0 <= rank <= len(extents):
        raise Misuse("parameter", f"a ShapeInfo of {rank} axes was given {len(extents)} extents")
    return [int(extent) for extent in extents[:rank]]


def GetShapeSize(shapeInfo: ShapeInfo) -> int:
    """The number of elements."""
    return math.prod(shapeInfo.shape[: shapeInfo.shapeDim])
