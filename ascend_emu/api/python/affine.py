"""Integers that grow evenly with the index of the core, and that learn for how many cores they would act alike."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from opcode import opmap
from types import CodeType, FunctionType
from typing import Any, NoReturn

from ascend_emu.api.python.symbols import is_plain_integer

_MOST_TURNS = 1 << 18
_SETTERS = {opmap["STORE_GLOBAL"], opmap["DELETE_GLOBAL"]}


class NotAffine(OverflowError):
    """It is an OverflowError, since `issue` then takes a second look at the fields that would not pack."""


@dataclass
class Reach:
    """The cores after this one for which each comparison so far comes out the same."""

    cores: int
    least: int  # fewer are not worth going on for
    refusals: int = 0  # counted, since the kernel may catch them

    def limit(self, cores: int) -> None:
        if cores < self.cores:
            self.cores = cores
            if cores < self.least:
                raise NotAffine


def _binary(rule: Callable[[Affine, int, int], Any]) -> Callable[[Affine, Any], Any]:
    """`rule` takes the other operand as its value and its slope."""

    def method(self: Affine, other: Any) -> Any:
        if type(other) is Affine:
            return rule(self, other.value, other.slope)
        if is_plain_integer(other):
            return rule(self, other, 0)
        return self.refuse() if hasattr(type(other), "__float__") else NotImplemented

    return method


def _by_constant(rule: Callable[[Affine, int], Any]) -> Callable[[Affine, Any], Any]:
    return _binary(lambda self, value, slope: self.refuse() if slope else rule(self, value))


class Affine:
    """`value` on this core, and `slope` more on each of the next. What would not go on so is refused."""

    __slots__ = ("reach", "slope", "value")
    __array_ufunc__ = None  # NumPy's scalars then leave arithmetic to the methods below

    def __init__(self, value: int, slope: int, reach: Reach) -> None:
        self.value, self.slope, self.reach = value, slope, reach

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        self.reach.refusals += 1
        raise NotAffine

    def _like(self, value: int, slope: int) -> Any:
        return Affine(value, slope, self.reach) if slope else value

    def _is_negative(self, value: int, slope: int) -> bool:
        if slope and (value < 0) == (slope > 0):
            self.reach.limit(~value // slope if value < 0 else value // -slope)
        return value < 0

    def _is_zero(self, value: int, slope: int) -> bool:
        if slope and not value % slope and value // slope <= 0:
            self.reach.limit(max(-value // slope - 1, 0))
        return not value

    def _divmod(self, by: int) -> tuple[Any, Any]:
        quotient, rest = divmod(self.value, by)
        if not self.slope % by:
            return self._like(quotient, self.slope // by), rest
        growing = Affine(rest, self.slope, self.reach)
        return (quotient, growing) if 0 <= growing < by else self.refuse()

    def _masked(self, mask: int) -> Any:
        if mask < 0:
            return self - self._masked(~mask)
        low = self % (1 << mask.bit_length())
        return low if not mask & mask + 1 else low & mask if type(low) is int else self.refuse()

    __add__ = __radd__ = _binary(lambda self, value, slope: self._like(self.value + value, self.slope + slope))
    __sub__ = _binary(lambda self, value, slope: self._like(self.value - value, self.slope - slope))
    __rsub__ = _binary(lambda self, value, slope: self._like(value - self.value, slope - self.slope))
    __mul__ = __rmul__ = _by_constant(lambda self, by: self._like(self.value * by, self.slope * by))
    __divmod__ = _by_constant(_divmod)
    __floordiv__ = _by_constant(lambda self, by: self._divmod(by)[0])
    __mod__ = _by_constant(lambda self, by: self._divmod(by)[1])
    __lshift__ = _by_constant(lambda self, by: self * (1 << by))
    __rshift__ = _by_constant(lambda self, by: self // (1 << by))
    __and__ = __rand__ = _by_constant(_masked)
    __lt__ = _binary(lambda self, value, slope: self._is_negative(self.value - value, self.slope - slope))
    __ge__ = _binary(lambda self, value, slope: not self._is_negative(self.value - value, self.slope - slope))
    __gt__ = _binary(lambda self, value, slope: self._is_negative(value - self.value, slope - self.slope))
    __le__ = _binary(lambda self, value, slope: not self._is_negative(value - self.value, slope - self.slope))
    __eq__ = _binary(lambda self, value, slope: self._is_zero(self.value - value, self.slope - slope))

    def __bool__(self) -> bool:
        return not self._is_zero(self.value, self.slope)

    def __pos__(self) -> Affine:
        return self

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    __index__ = __int__ = __float__ = __hash__ = __repr__ = __format__ = __round__ = __invert__ = __getattr__ = refuse
    __or__ = __ror__ = __xor__ = __rxor__ = __rfloordiv__ = __rmod__ = __rdivmod__ = __rlshift__ = __rrshift__ = refuse
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __trunc__ = __floor__ = __ceil__ = __reduce_ex__ = refuse

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Answers `isinstance` as the number that it stands for would."""
        return int


def _range(*bounds: Any) -> Iterable[Any]:
    if not (moving := [each for each in bounds if type(each) is Affine]):
        return range(*bounds)
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    turns = range(-((start - stop) // step))
    return [start + step * k for k in turns] if len(turns) <= _MOST_TURNS else moving[0].refuse()


def with_affine_ranges(function: Any) -> Any:
    """A copy of a function, in whose own body `range` takes these integers. Python's wants their values."""
    if (
        type(function) is not FunctionType
        or "range" not in function.__code__.co_names
        or _sets_globals(function.__code__)
    ):
        return function
    module = function.__globals__ | {"__builtins__": vars(builtins) | {"range": _range}}
    copy = FunctionType(function.__code__, module, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _sets_globals(code: CodeType) -> bool:
    nested = (each for each in code.co_consts if type(each) is CodeType)
    return not _SETTERS.isdisjoint(code.co_code[::2]) or any(map(_sets_globals, nested))
