"""Scalars of a vector function that is being traced: its arguments, its loop indices, and arithmetic on them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextvars import ContextVar
from enum import IntEnum, IntFlag
from typing import Any, NoReturn

import numpy as np

from ascend_emu.core.program import ir
from ascend_emu.core.program.ir import ARGUMENT, Term, leaves

_MOST_OPERATIONS = 200  # in one term
REFUSALS: ContextVar[list[Untraceable]] = ContextVar("refusals")  # of the trace in hand


class Untraceable(BaseException):
    """A trace would not do what a plain run does. If only `arguments` are in the way, their values can be fixed.

    Not an Exception, so that a kernel's own handlers do not swallow it; and noted, in case a bare one does.
    """

    def __init__(self, reason: str, arguments: frozenset[int] = frozenset()) -> None:
        super().__init__(reason)
        self.arguments = arguments
        REFUSALS.get([]).append(self)


def is_plain_integer(value: Any) -> bool:
    """Any other kind of int may have arithmetic of its own, which Python would prefer to an int's."""
    return type(value) in (int, bool) or isinstance(value, IntEnum | IntFlag)


def _combine(action: int, left: Term | int, right: Term | int) -> Term | int:
    if action in (ir.ADD, ir.MULTIPLY):
        if isinstance(left, int):
            left, right = right, left
        if right == (action == ir.MULTIPLY):
            return left
        if isinstance(right, int) and isinstance(left, Term) and left.action == action and isinstance(left.right, int):
            return Term(action, left.left, left.right + right if action == ir.ADD else left.right * right)
    return Term(action, left, right)


def _arithmetic(action: int, swapped: bool = False) -> Callable[[Symbol, Any], Symbol]:
    def method(self: Symbol, other: Any) -> Symbol:
        for each in (self, other):
            if type(each) is Symbol and each.is_float:
                each.refuse()
        term: Term | int
        if type(other) is Symbol:
            term, size = other.term, self.size + other.size
        elif is_plain_integer(other) or isinstance(other, np.int64):  # NumPy's other integers wrap round
            term, size = operator.index(other), self.size + (action != ir.ADD)
        else:
            return self.refuse() if hasattr(other, "__float__") else NotImplemented
        combined = _combine(action, term, self.term) if swapped else _combine(action, self.term, term)
        assert isinstance(combined, Term)
        result = Symbol(combined, size=size)
        is_wide = any(type(each) is int and each.bit_length() > 63 for each in combined)
        return result.refuse() if is_wide or size > _MOST_OPERATIONS else result

    return method


class Symbol:
    """A number that is not known until the call. Anything that needs its value refuses the trace."""

    __array_ufunc__ = None  # NumPy's scalars then leave arithmetic to the methods below

    def __init__(self, term: Term, kind: type = int, *, size: int = 1) -> None:
        self.term, self.kind, self.size = term, kind, size
        self.is_float = kind is not int  # a float can be handed to an instruction, but not computed with

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        parts = set(leaves(self.term))
        if all(part.action == ARGUMENT for part in parts):
            raise Untraceable("it needs the value of an argument", frozenset(part.left for part in parts))  # type: ignore[misc]
        raise Untraceable("Python code uses the value of a loop index or a counter")

    def __getattr__(self, name: str) -> NoReturn:
        self.refuse()

    __add__, __radd__ = _arithmetic(ir.ADD), _arithmetic(ir.ADD, True)
    __sub__, __rsub__ = _arithmetic(ir.SUBTRACT), _arithmetic(ir.SUBTRACT, True)
    __mul__, __rmul__ = _arithmetic(ir.MULTIPLY), _arithmetic(ir.MULTIPLY, True)
    __floordiv__, __rfloordiv__ = _arithmetic(ir.DIVIDE), _arithmetic(ir.DIVIDE, True)
    __mod__, __rmod__ = _arithmetic(ir.MODULO), _arithmetic(ir.MODULO, True)
    __xor__ = __rxor__ = _arithmetic(ir.XOR)
    __and__ = __rand__ = _arithmetic(ir.AND)
    __or__ = __ror__ = _arithmetic(ir.OR)
    at_least, at_most = _arithmetic(ir.MAXIMUM), _arithmetic(ir.MINIMUM)

    def __neg__(self) -> Symbol:
        return 0 - self

    def __lshift__(self, by: int) -> Symbol:
        return self * (1 << by)

    def __rshift__(self, by: int) -> Symbol:
        return self // (1 << by)

    __bool__ = __index__ = __int__ = __float__ = __hash__ = __str__ = __format__ = __round__ = refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __abs__ = __pos__ = __invert__ = refuse
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __rlshift__ = __rrshift__ = refuse
    __divmod__ = __rdivmod__ = __repr__ = __trunc__ = __floor__ = __ceil__ = refuse

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Answers `isinstance` as the number that it stands for would."""
        return self.kind
