"""A tensor or pointer is only a number, which the next launch would take for one of its own."""

import sys
from itertools import compress
from typing import Any

from ascend_emu.core.machine.state import REGION_MASK

_WORTH_PRUNING = 256


class Addresses:
    """The tensors and pointers of one launch."""

    def __init__(self) -> None:
        self.made, self._limit = list[Any](), _WORTH_PRUNING

    def prune(self) -> None:
        """Lets go of those that the kernel no longer holds."""
        made = self.made
        if len(made) > self._limit:
            made.append(object())  # its count is that of whatever only the list holds
            counts = list(map(sys.getrefcount, made))
            made[:] = compress(made, map(counts[-1].__lt__, counts))
            self._limit = 2 * len(made) + _WORTH_PRUNING

    def retire(self) -> None:
        """Points them all at a region that no launch has."""
        for each in self.made:
            each.ref = REGION_MASK
        self.made.clear()
