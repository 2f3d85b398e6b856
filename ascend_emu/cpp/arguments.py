"""Passes a launch's arguments to a kernel's parameters, as the C++ calling convention would."""

import operator
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ascend_emu import ir
from ascend_emu.api.tensors import GlobalTensor
from ascend_emu.core.machine.state import REGION_MASK
from ascend_emu.core.stream.scalar_unit import Grid
from ascend_emu.cpp.runtime import floats
from ascend_emu.cpp.runtime.integers import signed
from ascend_emu.cpp.runtime.state import State
from ascend_emu.cpp.runtime.storage import Storage, Variable
from ascend_emu.cpp.translate.scalars import reinterpret
from ascend_emu.dtypes import BF16
from ascend_emu.errors import InputError
from ascend_emu.ir.debug import SourceType
from ascend_emu.ir.types import PTR, integer
from ascend_emu.runtime.arguments import Workspace


class Parameter(NamedTuple):
    """A kernel's, as its source declares it."""

    name: str
    type: SourceType

    @property
    def is_pointer(self) -> bool:
        return self.type.kind in ("pointer", "reference")

    @property
    def size(self) -> int:
        return self.type.size


class InMemory(bytes):
    """A struct that the host passes by its address, though the IR may not say so."""


class Passer:
    """For one kernel. A struct that is passed by pointer, or is too large for registers, is kept as a variable."""

    def __init__(self, kernel: str, parameters: Sequence[ir.Parameter], storage: Storage) -> None:
        self._kernel, self._parameters, self._storage = kernel, parameters, storage
        self._variables: dict[tuple[str, int], int] = {}
        self._launches: WeakKeyDictionary[Grid, tuple[list[Any], dict[int, bytes]]] = WeakKeyDictionary()

    def once(self, state: State, convert: Callable[[], list[Any]]) -> list[Any]:
        """All cores of a launch are given the same."""
        if (grid := state.core.grid) not in self._launches:
            self._launches[grid] = [], {}
            self._launches[grid][0].extend(convert())
        values, structs = self._launches[grid]
        for address, data in structs.items():
            state.write(address, data)
        return values

    def from_bytes(self, state: State, arguments: Sequence[bytes]) -> list[Any]:
        """One for each parameter of the IR."""
        pairs = enumerate(zip(self._parameters, arguments, strict=True), 1)
        return [self._decoded(state, f"argument {k}", parameter, data) for k, (parameter, data) in pairs]

    def _decoded(self, state: State, name: str, parameter: ir.Parameter, data: bytes) -> Any:
        if parameter.byval or isinstance(data, InMemory):
            return self._kept(state, name, data)
        type, bits = parameter.type, int.from_bytes(data, "little")
        if type.kind == "array":  # as Arm passes small structs
            parts = [(part, data[offset : offset + part.size]) for offset, part in type.parts()]
            return tuple(self._decoded(state, name, ir.Parameter("", part), piece) for part, piece in parts)
        return (
            state.from_bits(signed(bits, 64), PTR) if type is PTR else reinterpret(bits, integer(8 * type.size), type)
        )

    def _kept(self, state: State, name: str, data: bytes, room: int = 0) -> int:
        if (name, len(data)) not in self._variables:
            self._variables[name, len(data)] = self._storage.add(Variable(name, max(len(data), room)))
        state.write(address := self._variables[name, len(data)], data)
        self._launches.get(state.core.grid, ([], {}))[1][address] = data
        return address

    def from_python(self, state: State, parameters: Sequence[Parameter], arguments: Sequence[Any]) -> list[Any]:
        rest = list(reversed(self._parameters))
        return [each for pair in zip(parameters, arguments, strict=True) for each in self._passed(state, *pair, rest)]

    def _passed(self, state: State, parameter: Parameter, value: Any, rest: list[ir.Parameter]) -> Iterator[Any]:
        name, type = parameter
        data = bytes(value) if isinstance(value, bytes | bytearray | np.void) or hasattr(value, "__bytes__") else None
        if parameter.is_pointer:
            rest.pop()
            data = _descriptor(state, value) if isinstance(value, list) else data
            if not (value is None or data is not None or isinstance(value, GlobalTensor)):
                raise self._refusal(
                    name, "a pointer, and takes an array, a list of arrays, a TilingData, bytes or None", value
                )
            room = getattr(value.__class__, "capacity", 0)  # what lies beyond the data is never set
            yield 0 if value is None else _ref_of(value) if data is None else self._kept(state, name, data, room)
        elif type.kind != "record":
            yield self._number(name, type.element if type.kind == "enum" else type, rest.pop().type, value)
        elif data is None or len(data) != type.size * bool(type.members):
            what = f"a {type.name or 'struct'} of {type.size} bytes, and takes a TilingData or bytes of that size"
            raise self._refusal(name, what, value if data is None else f"{len(data)} bytes")
        elif data and rest[-1].byval:
            yield self._decoded(state, name, rest.pop(), data)
        elif data and rest[-1].type is PTR and not _starts_with_pointer(type):  # it has a constructor that copies
            rest.pop()
            yield self._kept(state, name, data)
        else:
            yield from (self._decoded(state, name, rest.pop(), data[at : at + 8]) for at in range(0, len(data), 8))

    def _number(self, name: str, type: SourceType, passed_as: ir.Type, value: Any) -> Any:
        if type.kind == "float":
            if not isinstance(value, Real | np.floating | BF16.type):
                raise self._refusal(name, f"a {type.name}, and takes a number", value)
            return floats.ROUND[passed_as.name](float(value))
        bits = 1 if type.kind == "bool" else 8 * type.size
        low = -1 << bits - 1 if type.kind == "signed" else 0
        try:
            number = operator.index(bool(value) if isinstance(value, np.bool_) else value)
        except TypeError:
            number = low - 1
        if not low <= number < low + (1 << bits):
            raise self._refusal(name, f"an integer from {low} to {low + (1 << bits) - 1}", value)
        return signed(number, passed_as.bits)

    def _refusal(self, name: str, what: str, value: Any) -> InputError:
        given = "an array" if isinstance(value, GlobalTensor) else value if isinstance(value, str) else repr(value)
        return InputError(f"{self._kernel}'s parameter {name} is {what}, not {given:.80}")


def _ref_of(tensor: GlobalTensor) -> int:
    return tensor.region if isinstance(tensor, Workspace) and tensor.unfilled else tensor.ref


def _starts_with_pointer(type: SourceType) -> bool:
    if type.kind == "record":
        return type.size <= 16 and bool(type.members) and _starts_with_pointer(type.members[0].type)
    return _starts_with_pointer(type.element) if type.kind == "array" else type.kind in ("pointer", "reference")


def _descriptor(state: State, tensors: list[Any]) -> bytes | None:
    """A list of tensors, laid out as ae_lists.h says. Lower ranks are filled up with axes of 1."""
    if not all(isinstance(each, GlobalTensor) for each in tensors):
        return None
    shapes = [state.core.grid.execution.arrays[(each.ref & REGION_MASK) - 1].shape for each in tensors]
    rank = max(map(len, shapes), default=0)
    rows = [[k << 32 | rank, *[1] * (max(rank, 1) - len(shape)), *shape] for k, shape in enumerate(shapes)]
    words = [word for row in rows for word in row] or [0, -1 << 32, 0]
    words[0] |= len(tensors) << 32
    addresses = [state.addresses.to_integer(each.ref) for each in tensors]
    return np.array([8 + 8 * len(words), *words, *addresses], np.int64).tobytes()
