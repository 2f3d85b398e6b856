"""Printing, and the functions on text that logs call in a build for CPU debugging."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ascend_emu.api import prints
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.cpp.runtime.integers import known, unsigned
from ascend_emu.cpp.runtime.memory import BYTE, TAGS
from ascend_emu.cpp.runtime.state import State
from ascend_emu.ir.types import I32

_CONVERSION = re.compile(r"%[^a-zA-Z%]*(?:hh|h|ll|l)?(.)", re.DOTALL)


def _string(state: State, pointer: Any) -> str:
    if not isinstance(known(pointer), int) or 0 < abs(pointer) < 1 << 32:
        raise Misuse("parameter", f"%s is given the number {pointer}, and not a string")
    return state.text(pointer)


def _printable(state: State, text: str, values: Sequence[Any]) -> list[Any]:
    letters = [letter for letter in _CONVERSION.findall(text) if letter != "%"] + ["d"] * len(values)
    ways = {"s": lambda at: _string(state, at), "p": lambda at: unsigned(state.addresses.to_integer(at), 64)}
    return [ways.get(letter, known)(each) for letter, each in zip(letters, values, strict=False)]


def _printf(state: State, address: int, *values: Any) -> int:
    text = state.text(address)
    prints.printf(text, *_printable(state, text, values))
    return 0


def _snprintf(state: State, buffer: int, room: int, address: int, *values: Any) -> int:
    text = state.text(address)
    data = prints.formatted(text, _printable(state, text, values)).encode()
    if room:
        state.write(buffer, data[: room - 1] + b"\0")
    return len(data)


def _search(find: Callable[[bytes, int], int], state: State, address: int, character: int) -> int:
    at = find(state.characters(address) + b"\0", character & 0xFF)
    return 0 if at < 0 else address + at * BYTE


def _compare(state: State, a: int, b: int) -> int:
    left, right = state.characters(a), state.characters(b)
    return (left > right) - (left < right)


def _demangle(state: State, name: int, buffer: int, length: int, status: int) -> int:
    """It fails for want of memory, and callers then use the name as it is."""
    if status:
        state.store(status + TAGS[I32], -1)
    return 0


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "printf": _printf,
    "snprintf": _snprintf,
    "strlen": lambda state, address: len(state.characters(address)),
    "strchr": partial(_search, bytes.find),
    "strrchr": partial(_search, bytes.rfind),
    "strcmp": _compare,
    "__cxa_demangle": _demangle,
}
