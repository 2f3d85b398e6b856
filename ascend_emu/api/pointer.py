"""Typed addresses."""

import operator
from typing import Any

from ascend_emu.core.machine.state import REGION_BITS
from ascend_emu.core.program.terms import Symbol
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import DType, as_dtype


class Pointer:
    """An address that remembers its element type and its tensor. Adding to it counts elements."""

    __slots__ = ("dtype", "ref")

    def __init__(self, ref: Any, dtype: DType) -> None:
        self.ref, self.dtype = ref, dtype

    def __add__(self, elements: Any) -> "Pointer":
        count = elements if type(elements) is Symbol else operator.index(elements)
        return Pointer(self.ref + count * (self.dtype.itemsize << REGION_BITS), self.dtype)

    __radd__ = __add__

    def __sub__(self, elements: Any) -> "Pointer":
        return self + -elements

    def ReinterpretCast(self, dtype: Any) -> "Pointer":
        """The same address, counting elements of another type."""
        return Pointer(self.ref, as_dtype(dtype))

    def __int__(self) -> int:
        """The byte address in UB."""
        return int(current().grid.regions[self.ref].start + (self.ref >> REGION_BITS))

    def __repr__(self) -> str:
        return f"<Pointer to {self.dtype.name}, {self.ref >> REGION_BITS} bytes into its tensor>"
