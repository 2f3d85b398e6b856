"""Walking large arrays a little at a time, so that no temporary is as large as they are."""

from collections.abc import Iterator

import numpy as np

from ascend_emu.testing.inputs.values import Array

STRETCH = 1 << 14  # small enough for float64 temporaries to stay in the cache


def stretches(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """The next elements of each array, broadcast together, in C order. They are valid until the next step."""
    walk = np.nditer(arrays, ["external_loop", "buffered", "zerosize_ok"], order="C", buffersize=STRETCH)
    for parts in walk:
        yield parts if isinstance(parts, tuple) else (parts,)


def largest(values: Array, enough: float = np.inf) -> float:
    """The largest finite magnitude, or `enough` if that is less."""
    most = 0.0
    for (stretch,) in stretches(values):
        part = np.abs(stretch.astype(np.float64))
        if (most := max(most, part.max(where=np.isfinite(part), initial=0))) >= enough:
            return enough
    return most


def sample(mask: Array) -> Array:
    """The indices of a flat mask's true elements: all of them, or about a stretch of them, evenly spread."""
    step, skip, found = int(np.count_nonzero(mask)) // STRETCH | 1, 0, []
    for start in range(0, mask.size, 64 * STRETCH):
        places = np.flatnonzero(mask[start : start + 64 * STRETCH])
        found.append(start + places[skip::step])
        skip = (skip - len(places)) % step
    return np.concatenate(found)
