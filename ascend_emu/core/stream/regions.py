"""The tensors of one launch, as compiled code bounds them and as messages name them."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.core.machine.diagnostics import MAKE_AFRESH, Misuse
from ascend_emu.core.machine.state import (
    GM,
    IN_GM,
    IN_REGISTERS,
    IN_UB,
    REGION_MASK,
    REGISTER_COUNT,
    REGISTERS,
    REPEAT,
    Machine,
)
from ascend_emu.dtypes import Spec

Array = np.ndarray[Any, Any]


class Extent(NamedTuple):
    """A `machine.Region`, with its name and the site that sized it."""

    start: int
    size: int
    space: int
    buffer: int
    writable: bool
    label: str
    site: int = 0


class Regions:
    """Region n + 1 is array n. All cores share the UB regions, since they mostly lay UB out alike."""

    def __init__(self, arrays: Sequence[Array | Spec], names: Sequence[str]) -> None:
        self.extents: list[Extent] = []
        self.table, self.nbytes = array("q"), sum([each.nbytes for each in arrays])
        self._in_ub: dict[tuple[int, int, int, str], int] = {}
        self._add(Extent(REGISTERS, REGISTER_COUNT * REPEAT, IN_REGISTERS, 0, True, "a register"))
        for number, (each, name) in enumerate(zip(arrays, names, strict=True), 1):
            writable = isinstance(each, Spec) or each.flags.writeable
            self._add(Extent(GM * number, each.nbytes, IN_GM, 0, writable, name))

    def __getitem__(self, ref: int) -> Extent:
        try:
            return self.extents[ref & REGION_MASK]
        except IndexError:
            raise Misuse("bounds", "this tensor was made in an earlier launch", MAKE_AFRESH) from None

    def in_ub(self, start: int, size: int, label: str, buffer: int, here: Callable[[], int]) -> int:
        """The ref of the first of these bytes, as a tensor of its own."""
        key = (start, size, buffer, label)
        if key not in self._in_ub:
            self._in_ub[key] = self._add(Extent(start, size, IN_UB, buffer, True, label, here()))
        return self._in_ub[key]

    def attach(self, machine: Machine) -> None:
        """Before each run, since the table moves as it grows."""
        machine.regions, machine.region_count = self.table.buffer_info()[0], len(self.extents)

    def _add(self, extent: Extent) -> int:
        if len(self.extents) == REGION_MASK:
            raise Misuse("resource", f"the launch has made more than {REGION_MASK} differently placed tensors")
        self.extents.append(extent)
        self.table.extend(extent[:5])
        return len(self.extents) - 1
