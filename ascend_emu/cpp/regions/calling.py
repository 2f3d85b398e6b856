"""What the prologue and the plain function of a region call, as `_regions`."""

from typing import Any, NamedTuple

from ascend_emu.api.python.symbols import Untraceable
from ascend_emu.api.registers import scope
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.cpp.runtime.integers import signed
from ascend_emu.cpp.runtime.pointers import in_ub

_MOST_ITEMS = 4096  # that a prologue lists
ENDLESS = 1 << 31  # more than any hardware loop can run


class Fixed(NamedTuple):
    """A value that a trace is made for, and not given."""

    value: Any


def iterations(start: int, limit: int, rule: tuple[int, str, bool, bool, int, int]) -> int:
    step, relation, is_signed, compares_signed, bits, limit_bits = rule
    if start < 0 and not is_signed:
        start += 1 << bits
    if not compares_signed:
        start, limit = start % (1 << limit_bits), limit % (1 << limit_bits)
    distance = (limit - start if step > 0 else start - limit) + (relation in ("le", "ge"))
    count, low = -(-distance // abs(step)), -is_signed << bits - 1
    if relation == "ne":  # the index may wrap round on its way there
        return min(distance % (1 << bits), ENDLESS) if low <= limit < low + (1 << bits) else ENDLESS
    if distance <= 0:
        return 0
    return count if low <= start + count * step < low + (1 << bits) else ENDLESS  # or else the index wraps round


def start_loop(count: int) -> None:
    if count == ENDLESS:
        raise Misuse("resource", "endless loop: its index cannot hold its limit", "use a wider index, or a lower limit")
    scope().loop(count, once=True)


def limit(path: list[Any], words: list[Any]) -> None:
    if len(path) + len(words) > _MOST_ITEMS:
        raise Untraceable("a loop that is not a plain count, or whose index decides a branch, runs too long to unroll")


def word(pointer: Any) -> Any:
    """For a pointer into no tensor, and for Python's objects."""
    if type(pointer) is not int:
        return pointer
    try:
        return in_ub(pointer)
    except Misuse:
        return Fixed(pointer)


def wide(number: int) -> Any:
    return number if number == signed(number, 64) else Fixed(number)
