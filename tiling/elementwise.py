"""The vendor's tiling for operators of one input on the 950."""

from typing import Annotated

import numpy as np

import ascend_emu as ae
from ascend_emu.tiling.broadcast import Int64
from ascend_emu.tiling.keys import Route, Variant
from ascend_emu.tiling.sizes import capacity, cdiv, pieces, up

_LEAST_BYTES_A_CORE = 4096


class ElementwiseTiling(ae.TilingData):
    dim0: Int64
    coreNum: Annotated[int, np.int32]
    ubFormer: Annotated[int, np.int32]
    blockFormer: Int64
    blockNum: Int64
    ubLoopOfFormerBlock: Int64
    ubLoopOfTailBlock: Int64
    ubTailOfFormerBlock: Int64
    ubTailOfTailBlock: Int64
    elemNum: Int64
    scheMode: Annotated[int, np.uint64]


def plan(variant: Variant, size: int, chip: ae.Chip, *, narrowest_bytes: int, workspace: int) -> ae.Plan:
    wanted = min(chip.cores, cdiv(size * narrowest_bytes, _LEAST_BYTES_A_CORE))
    per_core = up(cdiv(size, wanted), 512)
    cores, on_last_core = pieces(size, per_core)
    tile = capacity(chip, variant.bits_950, 256)
    loops, tails = zip(pieces(per_core, tile), pieces(on_last_core, tile), strict=True)
    data = ElementwiseTiling(size, wanted, tile, per_core, cores, *loops, *tails, elemNum=tile, scheMode=1)
    return ae.Plan(variant.key(Route.ELEMENTWISE), cores, workspace, data)
