"""relu_v2: the result, and a mask of one bit an element."""

import ascend_emu as ae
from ascend_emu.tiling import elementwise, ub
from ascend_emu.tiling.keys import ARCH_950, BF16, F16, F32, S8, S32, S64, U8, Keys, Route, Variant

KEYS = Keys(
    "relu_v2",
    ["x"],
    [
        Variant(1, (F16,), F16, bits_950=6 * 16, scratch_bits=0),
        Variant(2, (BF16,), BF16, bits_950=8 * 32, scratch_bits=32),
        Variant(3, (F32,), F32, bits_950=6 * 32, scratch_bits=0),
        Variant(4, (S8,), S8, bits_950=8 * 16, scratch_bits=16),
        Variant(5, (S32,), S32, bits_950=6 * 32, scratch_bits=32),
        Variant(6, (U8,), U8, bits_950=8 * 16, scratch_bits=16),
        Variant(7, (S64,), S64, bits_950=6 * 64, scratch_bits=0),
    ],
    [Route.ELEMENTWISE, Route.CONTIGUOUS],
)


def outputs(x: ae.Spec) -> tuple[ae.Spec, ae.Spec]:
    y = KEYS.broadcast_output(x)
    if x.size and (not x.shape or x.shape[-1] % 8):
        raise ae.InputError(
            f"relu_v2 packs 8 mask bits to a byte, so the last extent must be a multiple of 8; x has shape {x.shape}"
        )
    return y, ae.Spec((*x.shape[:-1], x.shape[-1] // 8), U8)


def tiling(x: ae.Spec, *, chip: ae.Chip) -> ae.Plan:
    outputs(x)
    variant = KEYS.variant_on(chip, x)
    if chip.arch != ARCH_950:
        return ub.plan(variant, [x], chip, mask_bits=1)
    return elementwise.plan(variant, x.size, chip, narrowest_bytes=1, workspace=16 * 1024 * 1024)
