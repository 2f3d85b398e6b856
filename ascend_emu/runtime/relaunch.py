"""The streams of launches that have come twice, of kernels which have no hidden state. C++ kernels are such.

Their records follow from their arguments alone, unless they read values. So no promise is needed to replay them.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ascend_emu.api.python.keys import key_of
from ascend_emu.check.footprints import Footprint
from ascend_emu.runtime.plan import TilingData
from ascend_emu.runtime.recording import Recording
from ascend_emu.runtime.shelf import Shelf

F = TypeVar("F", bound=Callable[..., Any])


def identified(kernel: F, *parts: Hashable) -> F:
    """Says that kernels with equal parts do the same. A wrapper does not inherit that."""
    vars(kernel)["__identity__"] = id(kernel), parts
    return kernel


def identity_of(kernel: Any) -> Hashable | None:
    owner, parts = getattr(kernel, "__identity__", (0, None))
    return parts if owner == id(kernel) else None


def key_of_arguments(arguments: Sequence[Any]) -> Hashable | None:
    """Of arrays, all but their values: also how they overlap."""
    arrays = [each for each in arguments if isinstance(each, np.ndarray)]
    places, start, reach = [], 0, 0  # of each array, from the start of those that it overlaps
    for address, k in sorted((each.ctypes.data, k) for k, each in enumerate(arrays)):
        if address >= reach:
            start, leader = address, k
        reach = max(reach, address + arrays[k].nbytes)
        places.append((k, leader, address - start))
    return key_of((*map(_outline, arguments), *sorted(places)))


def _outline(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return argument.shape, argument.dtype, argument.flags.writeable
    return (type(argument), bytes(argument)) if isinstance(argument, TilingData) else argument


class Known(NamedTuple):
    """A launch that has passed, and would on any data."""

    recording: Recording
    used_workspace: bool
    footprint: Footprint


LAUNCHES = Shelf[Known | None]()  # None for one that has only been seen
