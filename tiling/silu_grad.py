"""silu_grad: any two float dtypes, with a float32 result where they differ."""

import ascend_emu as ae
from ascend_emu.tiling import broadcast, ub
from ascend_emu.tiling.keys import ARCH_950, BF16, F16, F32, Keys, Route, Variant

KEYS = Keys(
    "silu_grad",
    ["dy", "x"],
    [
        Variant(1, (F16, F16), F16, bits_950=192, scratch_bits=96),
        Variant(2, (BF16, BF16), BF16, bits_950=192, scratch_bits=96),
        Variant(3, (F32, F32), F32, bits_950=192, scratch_bits=64),
        Variant(4, (F16, BF16), F32, bits_950=128, scratch_bits=96),
        Variant(5, (F16, F32), F32, bits_950=160, scratch_bits=64),
        Variant(6, (BF16, F16), F32, bits_950=128, scratch_bits=96),
        Variant(7, (BF16, F32), F32, bits_950=160, scratch_bits=64),
        Variant(8, (F32, F16), F32, bits_950=160, scratch_bits=96),
        Variant(9, (F32, BF16), F32, bits_950=160, scratch_bits=96),
    ],
    [Route.NDDMA, Route.NDDMA_LOOPS, Route.CONTIGUOUS, Route.CONTIGUOUS_GATHER],
)


def outputs(dy: ae.Spec, x: ae.Spec) -> ae.Spec:
    return KEYS.broadcast_output(dy, x)


def tiling(dy: ae.Spec, x: ae.Spec, *, chip: ae.Chip) -> ae.Plan:
    outputs(dy, x)
    variant = KEYS.variant_on(chip, dy, x)
    if chip.arch != ARCH_950:
        return ub.plan(variant, [dy, x], chip)
    return broadcast.plan(variant, [dy, x], chip, workspace=32)
