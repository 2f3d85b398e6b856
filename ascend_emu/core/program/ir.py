"""A traced vector function as data: terms over its arguments and loop indices, records, assignments and loops."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ascend_emu.core.machine.state import IN_REGISTERS, REGION_BITS, REPEAT
from ascend_emu.core.stream.ops import Op, Operand
from ascend_emu.isa.control import DECLARE

ARGUMENT, INDEX, VARIABLE = -1, -2, -3  # leaves
ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO, MINIMUM, MAXIMUM, AND, OR, XOR = range(10)
AS_FLOAT = 10  # the bits of the left side as a double
MOST_ITERATIONS = 0xFFFF  # a loop that asks for more is a fault, and does not run


class Term(NamedTuple):
    action: int
    left: Term | int  # a leaf's number
    right: Term | int = 0


Word = Term | int


class Issue(NamedTuple):
    op: Op
    site: int
    fields: tuple[Word, ...]  # floats as their bits

    def registers(self) -> Iterator[tuple[int, bool]]:
        """The registers that it names, and whether it writes each."""
        for ref, label, rule in zip(self.fields, self.op.labels[2:], self.op.rules[2:], strict=False):
            if label and isinstance(rule, Operand) and rule.spaces == IN_REGISTERS and isinstance(ref, int):
                yield ref & -(REPEAT << REGION_BITS), rule.writes


class Assign(NamedTuple):
    variable: Term
    value: Word


class Repeat(NamedTuple):
    counter: Term  # the loop's index
    limit: Word
    body: Block


Statement = Issue | Assign | Repeat
Block = tuple[Statement, ...]


def leaves(term: Word) -> Iterator[Term]:
    if isinstance(term, Term):
        if term.action < 0:
            yield term
        else:
            yield from leaves(term.left)
            yield from leaves(term.right)


def is_linear(term: Word, leaf: Term) -> bool:
    if not isinstance(term, Term) or term.action < 0 or leaf not in leaves(term):
        return True
    if term.action == MULTIPLY and leaf in leaves(term.left) and leaf in leaves(term.right):
        return False
    return term.action in (ADD, SUBTRACT, MULTIPLY) and is_linear(term.left, leaf) and is_linear(term.right, leaf)


def fits_64_bits(block: Block, widths: tuple[int, ...]) -> bool:
    """Whether no term can outgrow a word, given how many bits the magnitude of each argument has."""
    sizes: dict[Term, int] = {Term(ARGUMENT, k): (1 << width) - 1 for k, width in enumerate(widths)}

    def size(term: Word) -> int:
        if not isinstance(term, Term):
            return abs(term)
        if term not in sizes:
            a, b = size(term.left), size(term.right)
            by_action = {ADD: a + b, SUBTRACT: a + b, MULTIPLY: a * b, DIVIDE: a, MODULO: b}
            sizes[term] = by_action.get(term.action, max(a, b) << (term.action in (AND, OR, XOR)))
        return sizes[term]

    for each in walk(block):
        if isinstance(each, Repeat):
            sizes[each.counter] = min(size(each.limit), MOST_ITERATIONS)
        elif isinstance(each, Assign):  # a variable only counts down towards 0
            sizes.setdefault(each.variable, size(each.value))
        else:
            for field in each.fields:
                size(field)
    return max(sizes.values(), default=0) < 2**63


def float_bits(value: float) -> int:
    return int(struct.unpack("q", struct.pack("d", value))[0])


def walk(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        if isinstance(statement, Repeat):
            yield from walk(statement.body)


def issues_in(block: Block) -> Iterator[Issue]:
    return (each for each in walk(block) if isinstance(each, Issue))


def rewrite(block: Block, change: Callable[[Issue], Any]) -> Block:
    """The block with each record replaced or dropped."""
    inner = (each._replace(body=rewrite(each.body, change)) if isinstance(each, Repeat) else each for each in block)
    return tuple(filter(None, (change(each) if isinstance(each, Issue) else each for each in inner)))


def without_idle_declarations(block: Block) -> Block:
    """Drops the declarations of registers that are written before they can be read."""
    return tuple(
        each._replace(body=without_idle_declarations(each.body)) if isinstance(each, Repeat) else each
        for at, each in enumerate(block)
        if not (isinstance(each, Issue) and each.op.instruction is DECLARE) or _is_read(each.fields[0], block[at + 1 :])
    )


def _is_read(register: Word, block: Block) -> bool:
    """Whether the value that a register has on entering a block may be."""
    for each in block:
        if isinstance(each, Repeat) and _is_read(register, each.body):
            return True
        if isinstance(each, Issue) and (uses := [writes for ref, writes in each.registers() if ref == register]):
            return not all(uses)
    return False
