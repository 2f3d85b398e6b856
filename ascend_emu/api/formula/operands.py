"""What a formula computes with. Python's operators stand for the primitives of the same meaning."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from ascend_emu.api.formula.program import Slot
from ascend_emu.dtypes import DType


class Primitives(Protocol):
    """The `v` that a value came from. It also has a method for each operator."""

    def compare(self, left: Any, right: Any, mode: str) -> Condition: ...


def _forward(name: str) -> Callable[..., Value]:
    return lambda self, *other: getattr(self.v, name)(self, *other)


def _reflected(name: str) -> Callable[[Value, Any], Value]:
    return lambda self, other: getattr(self.v, name)(other, self)


def _comparison(mode: str) -> Any:
    return lambda self, other: self.v.compare(self, other, mode)


def _no_branch(self: object) -> NoReturn:
    raise TypeError("a formula cannot branch on its values; use v.Select, and & | ~ to combine conditions")


@dataclass(frozen=True, eq=False)
class Value:
    """Every element of a tensor at once. `scalar` is set where all of them are that one number."""

    v: Primitives
    slot: Slot
    scalar: Any = None

    @property
    def dtype(self) -> DType:
        return self.slot.dtype

    __array_ufunc__ = None  # a NumPy scalar on the left defers to the reflected operator
    __bool__ = _no_branch
    __add__, __radd__ = _forward("Add"), _reflected("Add")
    __sub__, __rsub__ = _forward("Sub"), _reflected("Sub")
    __mul__, __rmul__ = _forward("Mul"), _reflected("Mul")
    __truediv__, __rtruediv__ = _forward("Div"), _reflected("Div")
    __and__, __or__, __xor__ = _forward("And"), _forward("Or"), _forward("Xor")
    __lshift__, __rshift__ = _forward("ShiftLeft"), _forward("ShiftRight")
    __neg__, __abs__, __invert__ = _forward("Neg"), _forward("Abs"), _forward("Not")
    __lt__, __le__, __gt__, __ge__ = _comparison("LT"), _comparison("LE"), _comparison("GT"), _comparison("GE")
    __eq__, __ne__ = _comparison("EQ"), _comparison("NE")


@dataclass(frozen=True)
class Condition:
    """The outcome of comparisons. Combining them nests their Selects, so no chip needs logic on masks."""

    choose: Callable[[Value, Value], Value]
    mask: Value | None = None  # the bits, for a single comparison

    __bool__ = _no_branch

    def __and__(self, other: Condition) -> Condition:
        return Condition(lambda yes, no: self.choose(other.choose(yes, no), no))

    def __or__(self, other: Condition) -> Condition:
        return Condition(lambda yes, no: self.choose(yes, other.choose(yes, no)))

    def __invert__(self) -> Condition:
        return Condition(lambda yes, no: self.choose(no, yes))
