"""lerp: start and end share a float dtype; the weight has the same one, or float32."""

import ascend_emu as ae
from ascend_emu.tiling import broadcast, ub
from ascend_emu.tiling.keys import ARCH_950, BF16, F16, F32, Keys, Route, Variant

KEYS = Keys(
    "lerp",
    ["start", "end", "weight"],
    [
        Variant(1, (F16, F16, F16), F16, bits_950=128, scratch_bits=161),
        Variant(2, (F32, F32, F32), F32, bits_950=256, scratch_bits=97),
        Variant(3, (BF16, BF16, BF16), BF16, bits_950=128, scratch_bits=161),
        Variant(4, (BF16, BF16, F32), BF16, bits_950=160, scratch_bits=129),
        Variant(5, (F16, F16, F32), F16, bits_950=160, scratch_bits=129),
    ],
    [Route.NDDMA, Route.NDDMA_LOOPS, Route.CONTIGUOUS, Route.CONTIGUOUS_GATHER],
)


def outputs(start: ae.Spec, end: ae.Spec, weight: ae.Spec) -> ae.Spec:
    return KEYS.broadcast_output(start, end, weight)


def tiling(start: ae.Spec, end: ae.Spec, weight: ae.Spec, *, chip: ae.Chip) -> ae.Plan:
    outputs(start, end, weight)
    variant = KEYS.variant_on(chip, start, end, weight)
    if chip.arch != ARCH_950:
        return ub.plan(variant, [start, end, weight], chip)
    # The vendor counts the one-bit result of the comparison among the operator's types.
    return broadcast.plan(variant, [start, end, weight], chip, workspace=32, narrowest_bits=1)
