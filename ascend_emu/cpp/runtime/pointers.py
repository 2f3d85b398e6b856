"""A pointer is an int with the form of a ref: `offset << REGION_BITS | region`.

Into a tensor it is that tensor's ref, so it keeps its bounds. Any other has region 0, and a flat address as offset.
"""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.python.symbols import Symbol
from ascend_emu.api.tensors import GlobalTensor, LocalTensor, Tensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import GM, IN_GM, REGION_BITS, REGION_MASK
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.cpp.runtime.integers import known, signed
from ascend_emu.cpp.runtime.unset import Unset
from ascend_emu.dtypes import DType

VARIABLES = 1 << 62  # the flat address from which C++'s own variables lie
_NEAR = 1 << 26  # how far outside an array an address is still taken to be meant for it
_OBJECT = 1 << 61  # the address of every Python object; Arm passes a struct that holds one as an integer
_NULL_PAGE = 1 << 20
STATE: ContextVar[Any] = ContextVar("state")  # of the core that is running
_new = object.__new__


class Address(int):
    """The integer that a pointer into UB or a Python object was cast to. It remembers which, should it be cast back."""

    pointer: Any

    def __add__(self, nbytes: Any) -> Any:
        return (
            _address(int(self) + nbytes, self.pointer + (nbytes << REGION_BITS))
            if type(nbytes) is int
            else +self + nbytes
        )

    __radd__ = __add__


def _address(number: int, pointer: Any) -> Address:
    made = Address(number)
    made.pointer = pointer
    return made


class AddressMap:
    """Where the arrays of a launch lie, as integers. A host program has its own idea of that."""

    def __init__(self, starts: Sequence[int] | None = None) -> None:
        self._starts = array("q", starts or ())
        self.table = self._starts.buffer_info()[0] if self._starts else 0  # for threads
        self._sorted = sorted((start, region) for region, start in enumerate(starts or (), 1))

    def to_integer(self, pointer: Any) -> Any:
        if type(pointer) is Unset:
            return pointer
        if not isinstance(pointer, int):
            return _address(_OBJECT, pointer)
        region, offset = pointer & REGION_MASK, pointer >> REGION_BITS
        if not region:
            return signed(offset, 64)
        extent = current().grid.regions[region]
        if extent.space != IN_GM:
            return _address(extent.start + offset, pointer)
        return signed((self._starts[region - 1] if self._starts else extent.start) + offset, 64)

    def to_pointer(self, number: Any) -> Any:
        if type(number) is Address:
            return number.pointer
        if type(number) is Unset:
            return number
        if not 0 < number < VARIABLES:
            return number << REGION_BITS
        grid = current().grid
        if number < grid.chip.ub_bytes:
            return in_ub(number << REGION_BITS)
        arrays = len(grid.execution.arrays)
        places = self._sorted if self._starts else [(GM * region, region) for region in range(1, arrays + 1)]
        after = bisect_right(places, (number, REGION_MASK))
        gaps = [
            (max(start - number, number - start - grid.regions[region].size, 0), -start, region)
            for start, region in places[max(after - 1, 0) : after + 1]
        ]
        gap, start, region = min(gaps, default=(_NEAR, 0, 0))
        return (number + start << REGION_BITS) + region if gap < _NEAR else number << REGION_BITS

    def order(self, a: Any, b: Any) -> int:
        """Negative, zero or positive, as `a` lies before, at or after `b`."""
        if not (isinstance(known(a), int) and isinstance(known(b), int)):
            return int(a is not b)
        return int(self.to_integer(a) - self.to_integer(b) if (a ^ b) & REGION_MASK else a - b)


def is_null(pointer: Any) -> bool:
    return isinstance(known(pointer), int) and not pointer


def stray(pointer: int) -> Misuse:
    address = pointer >> REGION_BITS
    if abs(address) < _NULL_PAGE:
        what = "a null pointer" + (f", at byte {address}" if address else "")
        return Misuse("bounds", f"this goes through {what}", "test the pointer, or give it a target first")
    return Misuse("bounds", f"the pointer {address % 2**64:#x} points into no tensor or variable")


def in_ub(pointer: int) -> int:
    """Null and small numbers are addresses in UB, of which all then bounds them."""
    core, address = current(), pointer >> REGION_BITS
    if address >= VARIABLES:
        cure = "pass a tensor's address, or declare the array __ubuf__"
        raise Misuse("parameter", "this call takes a pointer into UB or GM, not to a variable of the scalar unit", cure)
    if not -_NULL_PAGE < address < _NULL_PAGE:
        raise stray(pointer)
    return core.region(0, core.grid.chip.ub_bytes, "UB") + pointer


def pointer(address: int, dtype: DType) -> Pointer:
    made = _new(Pointer)
    made.ref, made.dtype = address if type(address) is Symbol or address & REGION_MASK else in_ub(address), dtype
    return made


class StrayTensor(GlobalTensor):
    """Over a pointer into no array of GM. It is harmless until it is used, as for an optional input that is null."""

    __slots__ = ("address",)

    def __init__(self, address: int, dtype: DType) -> None:
        self.address, self.dtype, self.traits = address, dtype, None

    def __getattr__(self, name: str) -> NoReturn:
        if name != "ref":
            raise AttributeError(name)
        if self.address >> REGION_BITS < VARIABLES:
            raise stray(self.address)
        cure = "launch the kernel with an array for this argument"
        raise Misuse("parameter", "this call takes a tensor in GM, not one over a variable or a struct", cure)

    def __getitem__(self, start: Any) -> "StrayTensor":
        return StrayTensor(self.address + (start * self.dtype.itemsize << REGION_BITS), self.dtype)

    def ReinterpretCast(self, dtype: Any) -> "StrayTensor":
        return StrayTensor(self.address, dtype)

    def GetPhyAddr(self, offset: int = 0) -> Any:
        return self[offset]

    def GetSize(self) -> int:
        return 0

    def GetValue(self, index: int) -> Any:
        return np.frombuffer(STATE.get().read(self[index].address, self.dtype.itemsize), self.dtype)[0]

    def SetL2CacheHint(self, *_: Any, **__: Any) -> None:
        pass

    def __repr__(self) -> str:
        return f"<a tensor at {(self.address >> REGION_BITS) % 2**64:#x}, which is in no array>"


def global_pointer(address: int, dtype: DType) -> Any:
    return pointer(in_use(address), dtype) if address & REGION_MASK else StrayTensor(address, dtype)


def in_use(address: int) -> int:
    """Every kernel is given the workspace's address, but few use it, and filling it takes long."""
    workspace = STATE.get().idle.pop(address & REGION_MASK, None)
    return address if workspace is None else address & ~REGION_MASK | workspace.ref


def address_of(target: Any) -> Any:
    return 0 if target is None else target.address if type(target) is StrayTensor else target.ref


def element_at(address: int, dtype: DType) -> Tensor:
    kind = GlobalTensor if current().grid.regions[address].space == IN_GM else LocalTensor
    return kind.at(in_use(address), dtype)
