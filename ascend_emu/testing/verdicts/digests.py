"""Short fingerprints of a case's outputs, and of the emulator that computed them."""

import hashlib
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ascend_emu.dtypes import BF16, F16, F32, F64, DType, Spec
from ascend_emu.testing.inputs.values import Array
from ascend_emu.testing.numerics.stretches import stretches

# The bits of infinity, and of the NaN that stands for every NaN. Version 1 baselines were recorded with that one.
_BITS = {F16: (0x7C00, 0x7E00), BF16: (0x7F80, 0x7FC0), F32: (0xFF << 23, 0x1FF << 22), F64: (0x7FF << 52, 0xFFF << 51)}
_PACKAGE = Path(__file__).parents[2]
_OPERATORS = ("kernels", "tiling")  # once installed they lie in the package, but they are what a baseline watches


def digest(outputs: Iterable[Array]) -> str:
    """Of the dtypes, the shapes and every bit, except that all NaNs are alike."""
    return _digest(outputs, lambda bits, dtype: np.where(_is_nan(bits, dtype), _BITS[dtype][1], bits))


def version_1_digests(outputs: list[Array]) -> list[str]:
    """What else a version 1 baseline, which covered the bits of NaNs too, may hold for these outputs.

    A NaN that was only moved has the bits that it had then. One that was computed may now have every bit of its
    fraction set, as on the device, and a later step may have changed its sign.
    """
    floats = (part for each in outputs if each.dtype in _BITS for (part,) in stretches(each))
    if not any(_is_nan(_bits(part), part.dtype).any() for part in floats):
        return []

    def as_computed_then(bits: Array, dtype: DType) -> Array:
        ones = _magnitude(dtype)
        return np.where(bits & ones == ones, bits ^ ones | _BITS[dtype][1], bits)

    return [_digest(outputs, lambda bits, dtype: bits), _digest(outputs, as_computed_then)]


@cache
def emulator() -> str:
    """Its version; a digest of its sources, any of which may decide the cycles; and one of those that make cases."""
    files = [file for pattern in ("*.py", "*.h") for file in _PACKAGE.rglob(pattern)]
    own = [file for file in files if file.relative_to(_PACKAGE).parts[0] not in _OPERATORS]
    generator = [file for file in own if file.parent.name == "generation"]
    return f"{version('ascend-emu')}+{source_digest(own)[:8]}.{source_digest(generator)[:4]}"


def generator_of(emulator: str) -> str:
    return emulator.rpartition(".")[2]


def source_digest(files: Iterable[Path]) -> str:
    """Of their text, since a checkout may change line ends."""
    return hashlib.sha256("".join(sorted(file.read_text("utf-8") for file in files)).encode()).hexdigest()


def _digest(outputs: Iterable[Array], rewrite: Callable[[Array, DType], Array]) -> str:
    state = hashlib.sha256()
    for array in outputs:
        state.update(f"{Spec(array.shape, array.dtype)};".encode())
        for (part,) in stretches(array):
            state.update((rewrite(_bits(part), part.dtype) if part.dtype in _BITS else part).tobytes())
    return state.hexdigest()[:16]


def _bits(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def _magnitude(dtype: DType) -> int:
    """Every bit but the sign."""
    return (1 << 8 * dtype.itemsize - 1) - 1


def _is_nan(bits: Array, dtype: DType) -> Array:
    return bits & _magnitude(dtype) > _BITS[dtype][0]
