"""Tiling for the 910B and 310B, where arithmetic runs over scratch planes in UB and there is no NDDMA."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np

import ascend_emu as ae
from ascend_emu.tiling.axes import MAX_RANK, Axes, Dims, collapse
from ascend_emu.tiling.broadcast import Int64, PerAxis
from ascend_emu.tiling.keys import Route, Variant
from ascend_emu.tiling.sizes import capacity, cdiv, up

_RESERVED = 8192 + 256  # Select's own scratch, and what the vendor's runtime keeps
_STEP = 256  # elements whose one-bit masks fill a block
_SMALLEST_TILE = 1024
_OFFSET_BITS = 32
GATHER_SCRATCH_BITS = 64  # for working out the offsets, and for gathering bytes as float16


class PlaneTiling(ae.TilingData):
    """The fields that the vendor's broadcast tiling has too mean the same. Cores share the tiles evenly."""

    ubFormer: Int64
    ubOuter: Int64
    ubTail: Int64
    shapeLen: Int64
    ubSplitAxis: Int64
    dimProductBeforeUbInner: Int64
    elemNum: Int64
    scratchBytes: Int64
    outputDims: PerAxis
    outputStrides: PerAxis
    inputStrides: Annotated[tuple[Dims, ...], np.int64, 3, MAX_RANK]


def plan(
    variant: Variant, specs: Sequence[ae.Spec], chip: ae.Chip, *, route: Route = Route.CONTIGUOUS, mask_bits: int = 0
) -> ae.Plan:
    """`specs` are the inputs that arrive in tiles. `mask_bits` counts a second, one-bit output."""
    axes = collapse(specs)
    scratch_bits = variant.scratch_bits
    bits = 2 * (8 * sum(spec.dtype.itemsize for spec in specs) + 8 * variant.output.itemsize + mask_bits)
    size = _tile_size(axes, chip, bits + scratch_bits)
    if gathered := _gathered(axes, size):
        # Such an input also needs its expanded copy and a table of offsets. A smaller tile can only gather fewer.
        bits += sum(8 * specs[i].dtype.itemsize + _OFFSET_BITS for i in gathered)
        scratch_bits = max(scratch_bits, GATHER_SCRATCH_BITS)
        size = min(size, _tile_size(axes, chip, bits + scratch_bits))
    cut, elements = axes.cut(size), up(size, _STEP)
    data = PlaneTiling(
        elemNum=elements,
        scratchBytes=elements * scratch_bits // 8,
        inputStrides=map(axes.strides, axes.inputs),
        **cut.fields(),
        **axes.fields(),
    )
    key = variant.key(Route.CONTIGUOUS_GATHER if _gathered(axes, size) else route)
    return ae.Plan(key, min(chip.cores, cut.tiles), 0, data)


def _tile_size(axes: Axes, chip: ae.Chip, bits: int) -> int:
    """A size that fits UB and gives every core the same number of tiles, as round as leaves no core idle."""
    largest, total = capacity(chip, bits, _STEP, _RESERVED), math.prod(axes.output)
    even = cdiv(total, up(cdiv(total, largest), chip.cores))
    sizes = [min(max(up(even, step), _SMALLEST_TILE), largest) for step in (_STEP, 64, 8)]
    return next((size for size in sizes if axes.cut(size).tiles >= chip.cores), sizes[-1])


def _gathered(axes: Axes, size: int) -> list[int]:
    """The inputs that are repeated within a tile."""
    axis = axes.cut(size).axis
    return [i for i, dims in enumerate(axes.inputs) if dims[axis:] != axes.output[axis:]]
