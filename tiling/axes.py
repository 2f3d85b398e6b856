"""Broadcast shapes reduced to their fewest axes, and cut into tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import ascend_emu as ae
from ascend_emu.tiling.keys import padded
from ascend_emu.tiling.sizes import pieces

MAX_RANK = 8
Dims = tuple[int, ...]


@dataclass(frozen=True)
class Cut:
    """A tile is `rows` indices of `axis` with all the axes inside it. Along the axis lie `outer` tiles."""

    axis: int
    rows: int
    outer: int
    last_rows: int
    tiles: int

    def fields(self) -> dict[str, int]:
        return {
            "ubSplitAxis": self.axis,
            "ubFormer": self.rows,
            "ubOuter": self.outer,
            "ubTail": self.last_rows,
            "dimProductBeforeUbInner": self.tiles,
        }


@dataclass(frozen=True)
class Axes:
    output: Dims
    inputs: tuple[Dims, ...]

    def cut(self, capacity: int) -> Cut:
        """Split the innermost axis that does not fit whole."""
        axis, inner = len(self.output) - 1, 1
        while axis and inner * self.output[axis] <= capacity:
            inner *= self.output[axis]
            axis -= 1
        outer, last_rows = pieces(self.output[axis], capacity // inner)
        return Cut(axis, capacity // inner, outer, last_rows, outer * math.prod(self.output[:axis]))

    def strides(self, dims: Dims) -> Dims:
        """Row-major strides in elements, and 0 along the axes where the tensor is repeated."""
        return tuple(math.prod(dims[d + 1 :]) if dims[d] == self.output[d] else 0 for d in range(len(dims)))

    def fields(self) -> dict[str, object]:
        return {"shapeLen": len(self.output), "outputDims": self.output, "outputStrides": self.strides(self.output)}


def collapse(specs: Sequence[ae.Spec]) -> Axes:
    """Drop the axes of extent 1, and merge neighbours along which the same inputs are repeated."""
    rank = max(spec.ndim for spec in specs)
    axes = [extents for extents in zip(*(padded(spec.shape, rank) for spec in specs), strict=True) if max(extents) > 1]
    runs = groupby(axes, key=lambda extents: [extent == 1 for extent in extents])
    merged = [tuple(map(math.prod, zip(*run, strict=True))) for _, run in runs] or [(1,) * len(specs)]
    if len(merged) > MAX_RANK:
        raise ae.InputError(
            f"broadcasting {' with '.join(str(spec.shape) for spec in specs)} leaves {len(merged)} axes "
            f"that cannot be merged; at most {MAX_RANK} are accepted"
        )
    return Axes(tuple(map(max, merged)), tuple(zip(*merged, strict=True)))
