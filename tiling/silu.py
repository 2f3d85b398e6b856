"""silu. The vendor has only a routine on UB tensors, so its keys and tiling follow relu_v2's."""

import ascend_emu as ae
from ascend_emu.tiling import elementwise, ub
from ascend_emu.tiling.keys import ARCH_950, BF16, F16, F32, Keys, Route, Variant

KEYS = Keys(
    "silu",
    ["x"],
    [
        Variant(1, (F16,), F16, bits_950=64, scratch_bits=0),
        Variant(2, (BF16,), BF16, bits_950=128, scratch_bits=64),
        Variant(3, (F32,), F32, bits_950=128, scratch_bits=0),
    ],
    [Route.ELEMENTWISE, Route.CONTIGUOUS],
)


def outputs(x: ae.Spec) -> ae.Spec:
    return KEYS.broadcast_output(x)


def tiling(x: ae.Spec, *, chip: ae.Chip) -> ae.Plan:
    variant = KEYS.variant_on(chip, x)
    if chip.arch != ARCH_950:
        return ub.plan(variant, [x], chip)
    return elementwise.plan(variant, x.size, chip, narrowest_bytes=x.dtype.itemsize, workspace=0)
