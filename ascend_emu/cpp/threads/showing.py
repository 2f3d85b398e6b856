"""A variable of a C++ thread, as the debugger shows it."""

from collections.abc import Callable
from typing import Any

from ascend_emu.cpp.runtime.integers import signed
from ascend_emu.cpp.runtime.unset import UNSET
from ascend_emu.cpp.source.values import HIDDEN, Decoder, dtype_of
from ascend_emu.cpp.translate.scalars import reinterpret
from ascend_emu.dtypes import DType
from ascend_emu.ir import Type
from ascend_emu.ir.debug import SourceType
from ascend_emu.ir.types import PTR, integer


class _Decoder(Decoder):
    def __init__(self, pointer: Callable[..., Any]) -> None:
        self._pointer = pointer

    def _pointed(self, type: SourceType, value: Any, depth: int) -> Any:
        target = type.element
        is_whole = type.kind == "reference" or target.kind == "record"
        return self._pointer(value, dtype_of(target), (lambda *given: shown(target, *given)) if is_whole else None)


def element_of(type: SourceType) -> DType:
    return element_of(type.element) if type.kind == "array" else dtype_of(type)


def shown(type: SourceType, read: Callable[[int, int], Any], pointer: Callable[..., Any]) -> Any:
    """See `core.simt.code.Binding`."""

    def scalar(offset: int, wanted: Type) -> Any:
        if not (data := read(offset, wanted.size)):
            return HIDDEN if data is None else UNSET
        bits = signed(int.from_bytes(data, "little"), wanted.bits)
        return bits if wanted is PTR else reinterpret(bits, integer(wanted.bits), wanted)

    return _Decoder(pointer).of(type, scalar)
