"""The vendor's tiling for broadcasting operators on the 950."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Annotated

import numpy as np

import ascend_emu as ae
from ascend_emu.tiling.axes import MAX_RANK, Axes, Dims, collapse
from ascend_emu.tiling.keys import Route, Variant
from ascend_emu.tiling.sizes import capacity, cdiv, pieces, up

NDDMA_AXES = 5
Int64 = Annotated[int, np.int64]
PerAxis = Annotated[Dims, np.int64, MAX_RANK]


class _Split(ae.TilingData):
    blockFormer: Int64
    ubFormer: Int64
    ubOuter: Int64
    ubTail: Int64
    blockTail: Int64
    shapeLen: Int64
    ubSplitAxis: Int64
    dimProductBeforeUbInner: Int64
    elemNum: Int64


class BinaryTiling(_Split):
    input0Dims: PerAxis
    input1Dims: PerAxis
    outputDims: PerAxis
    input0Strides: PerAxis
    input1Strides: PerAxis
    outputStrides: PerAxis

    @property
    def inputStrides(self) -> tuple[Dims, ...]:
        return self.input0Strides, self.input1Strides


class TernaryTiling(_Split):
    input0Dims: PerAxis
    input1Dims: PerAxis
    input2Dims: PerAxis
    outputDims: PerAxis
    input0Strides: PerAxis
    input1Strides: PerAxis
    input2Strides: PerAxis
    outputStrides: PerAxis

    @property
    def inputStrides(self) -> tuple[Dims, ...]:
        return self.input0Strides, self.input1Strides, self.input2Strides


def plan(
    variant: Variant,
    specs: Sequence[ae.Spec],
    chip: ae.Chip,
    *,
    workspace: int,
    narrowest_bits: int | None = None,
    spread: bool = False,
) -> ae.Plan:
    """Tiles as large as UB allows; with `spread`, smaller ones where cores would stay idle."""
    axes = collapse(specs)
    narrowest_bits = narrowest_bits or 8 * min(dtype.itemsize for dtype in variant.inputs)
    elements = capacity(chip, variant.bits_950, 2048 // narrowest_bits)
    if spread:
        elements = _spread(axes, elements, chip.cores)
    cut = axes.cut(elements)
    per_core = cdiv(cut.tiles, chip.cores)
    cores, on_last_core = pieces(cut.tiles, per_core)
    data = (BinaryTiling if len(specs) == 2 else TernaryTiling)(
        blockFormer=per_core,
        blockTail=on_last_core,
        elemNum=elements,
        **cut.fields(),
        **axes.fields(),
        **{f"input{i}Dims": dims for i, dims in enumerate(axes.inputs)},
        **{f"input{i}Strides": axes.strides(dims) for i, dims in enumerate(axes.inputs)},
    )
    route = Route.NDDMA if len(axes.output) - cut.axis <= NDDMA_AXES else Route.NDDMA_LOOPS
    return ae.Plan(variant.key(route), cores, workspace, data)


def _spread(axes: Axes, largest: int, cores: int) -> int:
    """Shrink the tile in steps until every core has as many tiles as the busiest, then take one step back."""
    step, smallest = 128, 512
    tiles = axes.cut(largest).tiles
    per_core = cdiv(tiles, cores)
    if cdiv(tiles, per_core) == cores:
        return largest
    sizes = range(largest, smallest, -step)
    steps = bisect_left(sizes, per_core * cores, key=lambda size: axes.cut(size).tiles)
    # The vendor's step back can pass the starting size and overflow UB; the limit is ours.
    return min(up(largest - steps * step + step, step), largest)
