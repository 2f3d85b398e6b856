"""Scalars of a vector function that is being traced: its arguments, its loop indices, and arithmetic on them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any, NamedTuple, NoReturn

from ascend_emu.core.handlers import program

ARGUMENT, INDEX, VARIABLE = -1, -2, -3  # leaves; other terms are actions of `program`


class Untraceable(BaseException):
    """A trace would not do what a plain run does. If only `arguments` are in the way, their values can be fixed.

    Not an Exception, so that a kernel's own handlers cannot swallow it.
    """

    def __init__(self, reason: str, arguments: frozenset[int] = frozenset()) -> None:
        super().__init__(reason)
        self.arguments = arguments


class Term(NamedTuple):
    action: int
    left: Term | int  # a leaf's number
    right: Term | int = 0


def leaves(term: Term | int) -> Iterator[Term]:
    if isinstance(term, Term):
        if term.action < 0:
            yield term
        else:
            yield from leaves(term.left)
            yield from leaves(term.right)


def substitute(term: Term | int, leaf: Term, value: int) -> Term | int:
    if term == leaf:
        return value
    if not isinstance(term, Term) or term.action < 0:
        return term
    return Term(term.action, substitute(term.left, leaf, value), substitute(term.right, leaf, value))


def is_linear(term: Term | int, leaf: Term) -> bool:
    if not isinstance(term, Term) or term.action < 0 or leaf not in leaves(term):
        return True
    if term.action == program.MULTIPLY and leaf in leaves(term.left) and leaf in leaves(term.right):
        return False
    linear = term.action in (program.ADD, program.SUBTRACT, program.MULTIPLY)
    return linear and is_linear(term.left, leaf) and is_linear(term.right, leaf)


def _arithmetic(action: int, swapped: bool = False) -> Callable[[Symbol, Any], Symbol]:
    def method(self: Symbol, other: Any) -> Symbol:
        if self.is_float:
            self.refuse()
        if isinstance(other, Symbol) and other.is_float:
            other.refuse()
        if not isinstance(other, Symbol | Integral):
            return self.refuse() if isinstance(other, float) or hasattr(other, "__float__") else NotImplemented
        term = other.term if isinstance(other, Symbol) else operator.index(other)
        return Symbol(Term(action, term, self.term) if swapped else Term(action, self.term, term))

    return method


class Symbol:
    """A number that is not known until the call. Anything that needs its value refuses the trace."""

    __array_ufunc__ = None  # NumPy's scalars then leave arithmetic to the methods below

    def __init__(self, term: Term, is_float: bool = False) -> None:
        self.term, self.is_float = term, is_float

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        parts = set(leaves(self.term))
        if all(part.action == ARGUMENT for part in parts):
            raise Untraceable("it needs the value of an argument", frozenset(part.left for part in parts))  # type: ignore[misc]
        raise Untraceable("Python code uses the value of a loop index or a counter")

    def __getattr__(self, name: str) -> NoReturn:
        self.refuse()

    __add__, __radd__ = _arithmetic(program.ADD), _arithmetic(program.ADD, True)
    __sub__, __rsub__ = _arithmetic(program.SUBTRACT), _arithmetic(program.SUBTRACT, True)
    __mul__, __rmul__ = _arithmetic(program.MULTIPLY), _arithmetic(program.MULTIPLY, True)
    __floordiv__, __rfloordiv__ = _arithmetic(program.DIVIDE), _arithmetic(program.DIVIDE, True)
    __mod__, __rmod__ = _arithmetic(program.MODULO), _arithmetic(program.MODULO, True)
    __and__ = __rand__ = _arithmetic(program.AND)
    __or__ = __ror__ = _arithmetic(program.OR)
    at_least, at_most = _arithmetic(program.MAXIMUM), _arithmetic(program.MINIMUM)

    def __neg__(self) -> Symbol:
        return 0 - self

    def __lshift__(self, by: int) -> Symbol:
        return self * (1 << by)

    def __rshift__(self, by: int) -> Symbol:
        return self // (1 << by)

    __bool__ = __index__ = __int__ = __float__ = __hash__ = __str__ = __format__ = __round__ = refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __abs__ = __pos__ = __invert__ = refuse
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __xor__ = __rxor__ = __rlshift__ = __rrshift__ = refuse
    __divmod__ = __rdivmod__ = refuse

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Answers `isinstance` as the number that it stands for would."""
        return float if self.is_float else int
