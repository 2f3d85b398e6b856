"""Short fingerprints of a case's outputs, and of the emulator that computed them."""

import hashlib
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ascend_emu.dtypes import BF16, F16, F32, F64, DType, Spec
from ascend_emu.testing.inputs.values import Array
from ascend_emu.testing.numerics.stretches import stretches

# The bits of infinity, and of the NaN that stands for every NaN. Version 1 baselines were recorded with that one.
_BITS = {F16: (0x7C00, 0x7E00), BF16: (0x7F80, 0x7FC0), F32: (0xFF << 23, 0x1FF << 22), F64: (0x7FF << 52, 0xFFF << 51)}
_PACKAGES = ("ascend_emu", "ascend_emu.kernels", "ascend_emu.tiling")  # in a checkout they lie side by side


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
    """Its version, and a digest of its sources: any of them may decide the cycles, or which cases there are."""
    folders = {Path(spec.origin).parent for spec in map(find_spec, _PACKAGES) if spec and spec.origin}
    files = {file for folder in folders for pattern in ("*.py", "*.h") for file in folder.rglob(pattern)}
    sources = sorted(file.read_text("utf-8") for file in files)  # as text, since a checkout may change line ends
    return f"{version('ascend-emu')}+{hashlib.sha256(''.join(sources).encode()).hexdigest()[:8]}"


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
