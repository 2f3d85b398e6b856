"""What a tiling key stands for: a combination of dtypes, and the way in which tiles reach UB."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import ml_dtypes
import numpy as np

import ascend_emu as ae

DType = np.dtype[Any]
F16, BF16, F32 = map(np.dtype, (np.float16, ml_dtypes.bfloat16, np.float32))
S8, U8, S16, S32, S64 = map(np.dtype, (np.int8, np.uint8, np.int16, np.int32, np.int64))

ARCH_950, ARCH_910B, ARCH_310B = 3510, 2201, 3002
_LACKS = {ARCH_950: (), ARCH_910B: (S64,), ARCH_310B: (S64, BF16)}
_CHIPS = {ARCH_950: "Ascend950PR", ARCH_910B: "Ascend910B1 to Ascend910B4", ARCH_310B: "Ascend310B1"}


class Route(Enum):
    """The key of variant k is `first + k * step`. The first four are the vendor's numbers."""

    NDDMA = 1_000_100, 10**14, "950, broadcast by one NDDMA copy"
    NDDMA_LOOPS = 1_001_100, 10**14, "950, broadcast by a loop of NDDMA copies"
    SCALAR = 1, 1000, "950, one-element exponent"
    ELEMENTWISE = 100, 1, "950, elementwise"
    CONTIGUOUS = 9100, 1, "910B and 310B, contiguous tiles"
    CONTIGUOUS_GATHER = 9200, 1, "910B and 310B, broadcast by Gather"
    CONTIGUOUS_SCALAR = 9300, 1, "910B and 310B, one-element exponent"

    def __init__(self, first: int, step: int, meaning: str) -> None:
        self.first, self.step, self.meaning = first, step, meaning

    @property
    def on_950(self) -> bool:
        return not self.name.startswith("CONTIGUOUS")


@dataclass(frozen=True)
class Variant:
    """One accepted combination of dtypes, and what an output element of it costs in bits of UB."""

    k: int
    inputs: tuple[DType, ...]
    output: DType
    bits_950: int  # all buffers together, as the vendor counts them
    scratch_bits: int  # what the arithmetic needs on the older chips

    def key(self, route: Route) -> int:
        return route.first + self.k * route.step

    def runs_on(self, arch: int) -> bool:
        return not any(dtype in _LACKS[arch] for dtype in self.inputs)


class Keys:
    """An operator's variants, and every key that they give."""

    def __init__(self, name: str, inputs: Sequence[str], variants: Iterable[Variant], routes: Sequence[Route]) -> None:
        self.name, self.inputs = name, inputs
        self.variants = {variant.inputs: variant for variant in variants}
        self.table = {
            variant.key(route): (route, variant)
            for route in routes
            for variant in self.variants.values()
            if route.on_950 or variant.runs_on(ARCH_910B)
        }

    def meanings(self) -> dict[int, str]:
        return {key: f"{self._label(variant.inputs)}; {route.meaning}" for key, (route, variant) in self.table.items()}

    def variant(self, *specs: ae.Spec) -> Variant:
        dtypes = tuple(spec.dtype for spec in specs)
        if dtypes not in self.variants:
            listed = (", ".join(dtype.name for dtype in each) for each in self.variants)
            accepted = ", ".join(f"({each})" if len(dtypes) > 1 else each for each in listed)
            raise ae.InputError(f"{self.name} does not take {self._label(dtypes)}; it takes {accepted}")
        return self.variants[dtypes]

    def variant_on(self, chip: ae.Chip, *specs: ae.Spec) -> Variant:
        """The variant to tile, refusing what cannot be launched on this chip."""
        variant = self.variant(*specs)
        working = ", ".join(names for arch, names in _CHIPS.items() if variant.runs_on(arch))
        if chip.arch not in _CHIPS:
            raise ae.InputError(f"{self.name} needs DataCopyPad, which {chip} lacks; it runs on {working}")
        if not variant.runs_on(chip.arch):
            raise ae.InputError(f"{self.name} does not take {self._label(variant.inputs)} on {chip}; use {working}")
        for name, spec in zip(self.inputs, specs, strict=True):
            if 0 in spec.shape:
                raise ae.InputError(f"{self.name} has no tiling for an empty tensor: {name} has shape {spec.shape}")
        return variant

    def broadcast_output(self, *specs: ae.Spec) -> ae.Spec:
        dtype, rank = self.variant(*specs).output, max(spec.ndim for spec in specs)
        axes = [set(extents) - {1} for extents in zip(*(padded(spec.shape, rank) for spec in specs), strict=True)]
        if any(len(extents) > 1 for extents in axes):
            shapes = ", ".join(f"{name} {spec.shape}" for name, spec in zip(self.inputs, specs, strict=True))
            raise ae.InputError(
                f"{self.name} cannot broadcast {shapes}: counted from the last axis, extents must be equal or 1"
            )
        return ae.Spec([max(extents, default=1) for extents in axes], dtype)

    def _label(self, dtypes: Sequence[DType]) -> str:
        return ", ".join(f"{name} {dtype.name}" for name, dtype in zip(self.inputs, dtypes, strict=True))


def padded(shape: Sequence[int], rank: int) -> tuple[int, ...]:
    return (1,) * (rank - len(shape)) + tuple(shape)
