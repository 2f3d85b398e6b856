"""pow: base and exponent share a dtype. An exponent of one element has a tiling of its own."""

import ascend_emu as ae
from ascend_emu.tiling import broadcast, ub
from ascend_emu.tiling.broadcast import Int64
from ascend_emu.tiling.keys import ARCH_950, BF16, F16, F32, S8, S16, S32, U8, Keys, Route, Variant
from ascend_emu.tiling.sizes import capacity, cdiv, down, pieces

_WORKSPACE = 16 * 1024 * 1024

KEYS = Keys(
    "pow",
    ["base", "exponent"],
    [
        Variant(1, (F16, F16), F16, bits_950=192, scratch_bits=323),
        Variant(2, (BF16, BF16), BF16, bits_950=192, scratch_bits=323),
        Variant(3, (F32, F32), F32, bits_950=288, scratch_bits=291),
        Variant(4, (U8, U8), U8, bits_950=48, scratch_bits=64),
        Variant(5, (S8, S8), S8, bits_950=48, scratch_bits=83),
        Variant(6, (S16, S16), S16, bits_950=96, scratch_bits=67),
        Variant(7, (S32, S32), S32, bits_950=192, scratch_bits=131),
    ],
    [Route.NDDMA, Route.NDDMA_LOOPS, Route.SCALAR, Route.CONTIGUOUS, Route.CONTIGUOUS_GATHER, Route.CONTIGUOUS_SCALAR],
)


class ScalarTiling(ae.TilingData):
    blockNum: Int64
    blockFactor: Int64
    blockTail: Int64
    ubOuter: Int64
    ubFactor: Int64
    ubTail: Int64
    totalSize: Int64
    ubSize: Int64


def outputs(base: ae.Spec, exponent: ae.Spec) -> ae.Spec:
    return KEYS.broadcast_output(base, exponent)


def tiling(base: ae.Spec, exponent: ae.Spec, *, chip: ae.Chip) -> ae.Plan:
    outputs(base, exponent)
    variant = KEYS.variant_on(chip, base, exponent)
    if chip.arch != ARCH_950:
        if exponent.size == 1:
            return ub.plan(variant, [base], chip, route=Route.CONTIGUOUS_SCALAR)
        return ub.plan(variant, [base, exponent], chip)
    if exponent.size == 1:
        return _scalar_plan(variant, base, chip)
    return broadcast.plan(variant, [base, exponent], chip, workspace=_WORKSPACE, spread=True)


def _scalar_plan(variant: Variant, base: ae.Spec, chip: ae.Chip) -> ae.Plan:
    itemsize = base.dtype.itemsize
    buffers, width = (5, itemsize) if base.dtype.kind in "iu" else (8, 4)
    buffer_bytes = capacity(chip, 8 * buffers, 512, reserved=8192 + 2 * 256)
    share = max(cdiv(base.size, chip.cores), 4096 // itemsize)
    tile = down(min(share, buffer_bytes // width), 512 // width)
    tiles, last_tile = pieces(base.size, tile)
    per_core = cdiv(tiles, chip.cores)
    cores, on_last_core = pieces(tiles, per_core)
    data = ScalarTiling(cores, per_core, on_last_core, tiles, tile, last_tile, base.size, buffer_bytes)
    return ae.Plan(variant.key(Route.SCALAR), cores, _WORKSPACE, data)
