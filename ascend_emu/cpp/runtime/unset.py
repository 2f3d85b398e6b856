"""The value of a variable that was never set."""

from collections.abc import Callable
from typing import Any, NoReturn

from ascend_emu.core.machine.diagnostics import Misuse

Origin = Callable[[], tuple[str, int]]  # the variable's name, and the site of its declaration


class Unset:
    """It may be copied, and bit operations follow which of its bits are known, as bit-fields need. All else faults."""

    __slots__ = ("bits", "origin", "unknown")

    def __init__(self, origin: Origin = lambda: ("", 0), bits: int = 0, unknown: int = -1) -> None:
        self.origin, self.bits, self.unknown = origin, bits, unknown

    def fail(self, *_: Any, **__: Any) -> NoReturn:
        name, site = self.origin()
        message = f"this uses {f'`{name}`, which' if name else 'a value that'} was never set"
        notes = ((site, f"`{name}` is declared here"),) if site else ()
        raise Misuse("uninitialized", message, "give it a value on every path that leads here", notes)

    def _with(self, bits: int, unknown: int) -> "Unset | int":
        return Unset(self.origin, bits & ~unknown, unknown) if unknown else bits

    def __and__(self, other: "Unset | int") -> "Unset | int":
        bits, unknown = _split(other)
        return self._with(self.bits & bits, (self.unknown | unknown) & (self.bits | self.unknown) & (bits | unknown))

    def __or__(self, other: "Unset | int") -> "Unset | int":
        bits, unknown = _split(other)
        return self._with(self.bits | bits, (self.unknown | unknown) & ~(self.bits | bits))

    def __xor__(self, other: "Unset | int") -> "Unset | int":
        bits, unknown = _split(other)
        return self._with(self.bits ^ bits, self.unknown | unknown)

    def __lshift__(self, by: int) -> "Unset | int":
        return self._with(self.bits << by, self.unknown << by)

    def __rshift__(self, by: int) -> "Unset | int":
        return self._with(self.bits >> by, self.unknown >> by)

    def mapped(self, change: Callable[[int], int]) -> "Unset | int":
        """For a change that only moves and drops bits."""
        return self._with(change(self.bits), change(self.unknown))

    def __repr__(self) -> str:
        return "<never set>"

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    __hash__ = object.__hash__
    __bool__ = __index__ = __int__ = __float__ = __pos__ = __neg__ = __abs__ = __getitem__ = __call__ = fail
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __rlshift__ = __rrshift__ = __array__ = fail
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = fail
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = fail

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.fail()


def _split(value: Unset | int) -> tuple[int, int]:
    return (value.bits, value.unknown) if isinstance(value, Unset) else (value, 0)


UNSET = Unset()
