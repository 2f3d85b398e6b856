"""Scalars of a vector function that is being traced: its arguments, its loop indices, and arithmetic on them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from ascend_emu.core.program import interpreter

ARGUMENT, INDEX, VARIABLE = -1, -2, -3  # leaves; other terms are actions of `program`
_numbers = count(1 << 32)


class Term(NamedTuple):
    action: int
    left: Term | int  # a leaf's number
    right: Term | int = 0


def new_variable() -> Term:
    """One that no trace has."""
    return Term(VARIABLE, next(_numbers))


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
    if term.action == interpreter.MULTIPLY and leaf in leaves(term.left) and leaf in leaves(term.right):
        return False
    linear = term.action in (interpreter.ADD, interpreter.SUBTRACT, interpreter.MULTIPLY)
    return linear and is_linear(term.left, leaf) and is_linear(term.right, leaf)


def can_fail(term: Term | int) -> bool:
    """Whether it divides by something that is not known to be positive."""
    if not isinstance(term, Term) or term.action < 0:
        return False
    risky = term.action in (interpreter.DIVIDE, interpreter.MODULO) and (
        isinstance(term.right, Term) or term.right <= 0
    )
    return risky or can_fail(term.left) or can_fail(term.right)
