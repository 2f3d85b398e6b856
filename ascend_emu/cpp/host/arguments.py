"""The arguments of a launch, as bytes for each of the kernel's slots."""

from collections.abc import Iterator, Sequence

import numpy as np

from ascend_emu.cpp.host.slots import Slot
from ascend_emu.dtypes import as_dtype
from ascend_emu.errors import InputError

_NUMBERS = {"half": "float16", "bfloat": "bfloat16", "float": "float32", "double": "float64", "i1": "bool"}
_NUMBERS |= {f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}


def pointed_to(slots: Sequence[Slot], given: Sequence[bytes]) -> dict[int, tuple[str, str]]:
    """For each address among the arguments, the name of the first pointer that holds it, and its dtype."""
    found: dict[int, tuple[str, str]] = {}
    for slot, data in zip(slots, given, strict=True):
        for offset, name, dtype in slot.pointers:
            found.setdefault(int.from_bytes(data[offset : offset + 8], "little"), (name, dtype))
    return found


def converted(slots: Sequence[Slot], given: Sequence[bytes]) -> list[bytes]:
    """For a caller that knows no types.

    Each argument starts with its kind: `i`nteger, `f`loat or `p`ointer, in eight bytes; or `s`, any value's own bytes.
    """
    waiting, made = iter(slots), list[bytes]()
    for number, argument in enumerate(given, 1):
        kind, data = argument[:1], argument[1:]
        made += _pieces(data, waiting, number) if kind == b"s" else [_scalar(kind, data, _next(waiting), number)]
    if len(made) < len(slots):
        raise InputError(f"takes more than {len(given)} arguments")
    return made


def _next(slots: Iterator[Slot]) -> Slot:
    if slot := next(slots, None):
        return slot
    raise InputError("is given more arguments than it takes")


def _pieces(data: bytes, slots: Iterator[Slot], number: int) -> list[bytes]:
    pieces = []
    while data:
        slot = _next(slots)
        if len(data) > max(slot.size, 16) if slot.type else len(data) != slot.size:
            raise InputError(f"does not take a struct of {len(data)} bytes for argument {number}")
        pieces.append(data[: slot.size].ljust(slot.size, b"\0"))
        data = data[max(slot.size, 8) :]
    return pieces


def _scalar(kind: bytes, data: bytes, slot: Slot, number: int) -> bytes:
    if slot.type == "ptr" and (kind == b"p" or not any(data)):
        return data
    if slot.type in _NUMBERS and kind != b"p":
        return (
            np.frombuffer(data, np.float64 if kind == b"f" else np.int64)
            .astype(as_dtype(_NUMBERS[slot.type]))
            .tobytes()
        )
    raise InputError(f"does not take {'a pointer' if kind == b'p' else 'a number'} for argument {number}")
