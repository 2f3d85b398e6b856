"""Typed addresses."""

import operator
from typing import Any

from ascend_emu.core.machine.state import IN_GM, REGION_BITS
from ascend_emu.core.stream.regions import Extent
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import DType, as_dtype


def extent_of(ref: int) -> Extent:
    """The tensor or array that a ref lies in."""
    core = current()
    extent = core.grid.regions[ref]
    core.impurities += extent.space == IN_GM  # how far into its array a tensor lies differs from core to core
    return extent


class Pointer:
    """An address that remembers its element type and its tensor. Adding to it counts elements."""

    __slots__ = ("dtype", "ref")

    def __init__(self, ref: Any, dtype: DType) -> None:
        self.ref, self.dtype = ref, dtype
        current().addresses.append(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pointer, (self.ref, self.dtype)

    def __add__(self, elements: Any) -> "Pointer":
        count = elements if isinstance(elements, int) else operator.index(elements)  # a trace's symbols pass for ints
        return Pointer(self.ref + count * (self.dtype.itemsize << REGION_BITS), self.dtype)

    __radd__ = __add__

    def __sub__(self, elements: Any) -> "Pointer":
        return self + -elements

    def ReinterpretCast(self, dtype: Any) -> "Pointer":
        """The same address, counting elements of another type."""
        return Pointer(self.ref, as_dtype(dtype))

    def __int__(self) -> int:
        """The byte address in UB."""
        return int(extent_of(self.ref).start + (self.ref >> REGION_BITS))

    def __repr__(self) -> str:
        return f"<Pointer to {self.dtype.name}, {self.ref >> REGION_BITS} bytes into its tensor>"
