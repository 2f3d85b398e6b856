"""A variable's value with all that it was decoded from. Few variables change between two instructions."""

from collections.abc import Callable, Iterable, Sequence
from operator import is_
from typing import Any

from ascend_emu.cpp.runtime.memory import BYTE, TAGS
from ascend_emu.cpp.runtime.state import State
from ascend_emu.cpp.runtime.unset import Unset
from ascend_emu.cpp.source.values import Decoder, Read
from ascend_emu.ir import Type

Copier = Callable[[Iterable[Any]], list[Any]]


class Decoded(Decoder):
    """Decodes one variable outside any vector function. `parts` are what Python holds of it, or its address."""

    def __init__(self, state: State, copy: Copier, parts: Sequence[Any], decode: Callable[[Decoder], Any]) -> None:
        super().__init__(state, self._noting(copy), is_tracing=False)
        self._parts, self._is_whole = parts, True
        self._cells: dict[int, Any] = {}
        self._objects: list[Any] = []
        self._copies: list[Any] = []
        self.value = decode(self)

    def _noting(self, copy: Copier) -> Copier:
        def noted(values: Iterable[Any]) -> list[Any]:
            objects, was_whole, self._is_whole = [*values], self._is_whole, False  # in case it raises
            copies = copy(objects)
            self._objects, self._copies, self._is_whole = self._objects + objects, self._copies + copies, was_whole
            return copies

        return noted

    def reader(self, address: int) -> Read:
        read = super().reader(address)

        def noted(offset: int, type: Type) -> Any:
            was_whole, self._is_whole = self._is_whole, False  # in case it raises
            value, pointer = read(offset, type), address + offset * BYTE
            self._cells |= (cells := self._state.cells_under(pointer, type))
            self._is_whole = was_whole and (pointer + TAGS[type] in cells or not isinstance(value, Unset))
            return value

        return noted

    def still_holds(self, state: State, copy: Copier, parts: Sequence[Any]) -> bool:
        return (
            self._is_whole
            and all(map(is_, parts, self._parts))
            and all(map(is_, map(state.get, self._cells), self._cells.values()))
            and (not self._objects or all(map(is_, copy(self._objects), self._copies)))
        )
