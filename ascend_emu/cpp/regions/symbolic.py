"""C's integers as the symbols of a trace, which neither wrap nor overflow.

A symbol is right in its low bits. Where the high ones matter, the trace notes the range that it must lie in; a call
whose arguments could take it outside runs plainly instead.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ascend_emu.api.python.symbols import Symbol, Untraceable
from ascend_emu.core.machine.state import REGION_BITS
from ascend_emu.core.program import ir
from ascend_emu.core.program.ir import ARGUMENT, Term, leaves
from ascend_emu.cpp.runtime import integers

Word = Term | int
Span = tuple[int, int]  # from the least value to the greatest

_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    **integers.OPERATIONS,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    **dict.fromkeys(("udiv", "sdiv"), operator.floordiv),
    **dict.fromkeys(("urem", "srem"), operator.mod),
    **dict.fromkeys(("lshr", "ashr"), operator.rshift),
}
_MONOTONIC: dict[int, Callable[[int, int], int]] = {  # in each operand alone, so that the extremes lie at the corners
    ir.ADD: operator.add,
    ir.SUBTRACT: operator.sub,
    ir.MULTIPLY: operator.mul,
    ir.DIVIDE: operator.floordiv,
    ir.MINIMUM: min,
    ir.MAXIMUM: max,
}
_BITWISE = {ir.AND: operator.and_, ir.OR: operator.or_, ir.XOR: operator.xor}
_ANYTHING = (-1 << 64, 1 << 64)
_FARTHEST = 1 << 32  # elements


def term_of(value: Any) -> Any:
    return value.term if type(value) is Symbol else value


class Numbers:
    def __init__(self) -> None:
        self.ranges: dict[Term, Span] = {}
        self.counts: dict[Term, Word] = {}  # of the loop of each index

    def require(self, value: Any, low: int, high: int) -> None:
        if type(value) is Symbol:
            known = self.ranges.get(value.term, (low, high))
            self.ranges[value.term] = max(low, known[0]), min(high, known[1])
        elif not low <= value <= high:
            raise Untraceable("its arithmetic leaves the range of its type")

    def read(self, value: Any, bits: int, is_signed: bool) -> Any:
        """The number that the low bits stand for."""
        if type(value) is not Symbol:
            return (integers.signed if is_signed else integers.unsigned)(value, bits)
        self.require(value, -is_signed << bits - 1, (1 << min(bits - is_signed, 63)) - 1)
        return value

    def cut(self, value: Any, bits: int) -> Any:
        return value if type(value) is Symbol else integers.to_integer(value, bits)

    def compute(self, opcode: str, a: Any, b: Any, bits: int, must_fit: bool) -> Any:
        if must_fit or opcode == "ashr":
            a, b = self.read(a, bits, True), self.read(b, bits, True)
        elif opcode.endswith(("div", "rem", "lshr")):  # rounding down is C's rule for natural numbers
            self.require(a, 0, (1 << bits - 1) - 1)
            self.require(b, opcode != "lshr", (1 << bits - 1) - 1)
        if opcode in ("shl", "lshr", "ashr"):
            self.require(b := operator.index(b), 0, bits - 1)
        result = _OPERATIONS[opcode](a, b)
        if must_fit:
            self.require(result, -1 << bits - 1, (1 << bits - 1) - 1)
        return self.cut(result, bits)

    def step(self, pointer: Any, *steps: tuple[int, Any, int]) -> Any:
        """As `getelementptr`, by each stride so many times, within any array's length."""
        for stride, index, count in steps:
            self.require(index, *((0, count - 1) if count > 1 else (-_FARTHEST, _FARTHEST)))
            pointer = pointer + index * stride * (1 << REGION_BITS)
        return pointer

    def arguments(self) -> list[int]:
        """Those that the ranges depend on."""
        found = {leaf for term in (*self.ranges, *self.counts.values()) for leaf in leaves(term)}
        return sorted(leaf.left for leaf in found if leaf.action == ARGUMENT)  # type: ignore[misc]

    def hold_for(self, words: Sequence[Any]) -> bool:
        spans = ((self.span(term, words), allowed) for term, allowed in self.ranges.items())
        return all(allowed[0] <= span[0] and span[1] <= allowed[1] for span, allowed in spans)

    def span(self, term: Word, words: Sequence[Any]) -> Span:
        if not isinstance(term, Term):
            return term, term
        if term.action == ARGUMENT:
            return words[term.left], words[term.left]  # type: ignore[index]
        if term.action < 0:
            return (0, self.span(self.counts[term], words)[1] - 1) if term in self.counts else _ANYTHING
        left, right = self.span(term.left, words), self.span(term.right, words)
        if term.action in (ir.DIVIDE, ir.MODULO) and right[0] <= 0:
            return _ANYTHING
        if term.action in _MONOTONIC:
            corners = [_MONOTONIC[term.action](a, b) for a in left for b in right]
            return min(corners), max(corners)
        if left[0] == left[1] and right[0] == right[1]:
            return (_BITWISE.get(term.action, operator.mod)(left[0], right[0]),) * 2
        if term.action == ir.MODULO:
            return 0, right[1] - 1
        if term.action == ir.AND and max(left[0], right[0]) >= 0:
            return 0, min(each[1] for each in (left, right) if each[0] >= 0)
        return (0, (1 << max(left[1], right[1]).bit_length()) - 1) if min(left[0], right[0]) >= 0 else _ANYTHING


def steady(term: Word) -> Any:
    """As a symbol or a number, if it depends on the arguments alone; else None."""
    if any(leaf.action != ARGUMENT for leaf in leaves(term)):
        return None
    return Symbol(term) if isinstance(term, Term) else term


def increase(term: Word, start: Term) -> Any:
    """By how much it is more than `start`, if by a steady amount."""
    if term == start:
        return 0
    if isinstance(term, Term) and term.action in (ir.ADD, ir.SUBTRACT):
        if (rest := steady(term.right)) is not None and (inner := increase(term.left, start)) is not None:
            return inner + rest if term.action == ir.ADD else inner - rest
        if term.action == ir.ADD and steady(term.left) is not None:
            return increase(Term(ir.ADD, term.right, term.left), start)
    return None


def counted_down(term: Word, start: Term) -> Any:
    """By how much it is less than `start`, if it is lowered by steady amounts and stops at 0."""
    if term == start:
        return 0
    if isinstance(term, Term) and (term.action, term.right) == (ir.MAXIMUM, 0):
        less = term.left
        if isinstance(less, Term) and less.action == ir.SUBTRACT and (amount := steady(less.right)) is not None:
            return None if (inner := counted_down(less.left, start)) is None else inner + amount
    return None


def lowered(count: Any, amount: Any) -> Any:
    left = count - amount
    return left.at_least(0) if type(left) is Symbol else max(left, 0)
