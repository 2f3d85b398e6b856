"""A traced vector function, and its assembly into the program that `handlers.program` runs."""

import struct
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ascend_emu.core.machine.state import FRAME_WORDS, IN_REGISTERS, REGION_BITS, REPEAT
from ascend_emu.core.program import interpreter
from ascend_emu.core.program.terms import ARGUMENT, Term
from ascend_emu.core.stream.ops import Op, Operand
from ascend_emu.isa.control import DECLARE


class Issue(NamedTuple):
    op: Op
    site: int
    fields: tuple[Term | int, ...]  # floats as their bits

    def operands(self) -> list[tuple[Term | int, bool]]:
        """The registers and addresses that it names, and whether it writes each."""
        found = []
        for k, (ref, label, rule) in enumerate(zip(self.fields, self.op.labels[2:], self.op.rules[2:], strict=False)):
            if label and isinstance(rule, Operand):
                within = (ref >> REGION_BITS) % REPEAT if rule.spaces == IN_REGISTERS and isinstance(ref, int) else 0
                whole = ref - (within << REGION_BITS) if isinstance(ref, int) else ref
                found.append((whole, self.op.writes(2 + k)))
        return found


class Assign(NamedTuple):
    variable: Term
    value: Term | int


@dataclass
class Repeat:
    index: Term
    count: Term | int
    body: list["Statement"] = field(default_factory=list)
    start: Term | int = 0


class Result(NamedTuple):
    """A record whose handler leaves values in its first fields."""

    variables: tuple[Term, ...]
    record: Issue


Statement = Issue | Assign | Repeat | Result


def issues_in(statements: list[Statement]) -> Iterator[Issue]:
    for statement in statements:
        if isinstance(statement, Repeat):
            yield from issues_in(statement.body)
        elif isinstance(statement, Issue):
            yield statement


def mentions_in(statements: list[Statement]) -> Counter[Term | int]:
    """How often instructions name each operand."""
    records = (record for record in issues_in(statements) if record.op.instruction is not DECLARE)
    return Counter(ref for record in records for ref, _ in record.operands())


def without_idle_declarations(block: list[Statement]) -> list[Statement]:
    """Drops the declarations of registers that are written before they can be read."""
    kept: list[Statement] = []
    for at, each in enumerate(block):
        if isinstance(each, Repeat):
            kept.append(replace(each, body=without_idle_declarations(each.body)))
        elif not (isinstance(each, Issue) and each.op.instruction is DECLARE) or _is_read(
            each.fields[0], block[at + 1 :]
        ):
            kept.append(each)
    return kept


def _is_read(register: Term | int, block: list[Statement]) -> bool:
    """Whether the value that it has on entering a block may be."""
    for each in block:
        if isinstance(each, Repeat) and _is_read(register, each.body):
            return True
        if isinstance(each, Issue) and (uses := [writes for ref, writes in each.operands() if ref == register]):
            return not all(uses)
    return False


def float_bits(value: float) -> int:
    return int(struct.unpack("q", struct.pack("d", value))[0])


class Program:
    def __init__(self, statements: list[Statement], arguments: int) -> None:
        self.frame = array("q", [0] * arguments)
        self.steps = array("q")
        self._slots: dict[Term | int, int] = {Term(ARGUMENT, k): k for k in range(arguments)}
        self._assemble(statements)
        self._step(interpreter.STOP)
        if len(self.frame) > FRAME_WORDS:
            raise OverflowError("it unrolls to too many instructions; loop with Reg.range")

    def _assemble(self, statements: list[Statement]) -> None:
        for statement in statements:
            match statement:
                case Issue():
                    self._run(statement)
                case Result(variables, record):
                    self._slots |= {variable: word for word, variable in enumerate(variables, self._run(record) + 2)}
                case Assign(variable, value):
                    self._evaluate(value, self._slot(variable))
                case Repeat(index, count, body, start):
                    limit = self._evaluate(count, self._word())
                    self._evaluate(start, self._slot(index))
                    test = self._step(interpreter.LEAVE, self._slot(index), limit)
                    self._assemble(body)
                    self.steps[4 * test + 3] = self._step(interpreter.AGAIN, self._slot(index), 0, test) + 1

    def _run(self, record: Issue) -> int:
        at = len(self.frame)
        self.frame.extend(
            [record.op.id, record.site, *(0 if isinstance(each, Term) else each for each in record.fields)]
        )
        for word, each in enumerate(record.fields, at + 2):
            if isinstance(each, Term):
                self._evaluate(each, word)
        self._step(interpreter.RUN, at)
        return at

    def _evaluate(self, term: Term | int, into: int) -> int:
        if isinstance(term, Term) and term.action >= 0:
            self._step(term.action, into, self._slot(term.left), self._slot(term.right))
        else:
            self._step(interpreter.ADD, into, self._slot(term), self._slot(0))
        return into

    def _slot(self, term: Term | int) -> int:
        """The word that holds a term's value."""
        if isinstance(term, Term) and term.action >= 0:
            return self._evaluate(term, self._word())
        if term not in self._slots:
            self._slots[term] = self._word(0 if isinstance(term, Term) else term)
        return self._slots[term]

    def _word(self, value: int = 0) -> int:
        if not -(2**63) <= value < 2**63:
            raise OverflowError("a constant is wider than 64 bits")
        self.frame.append(value)
        return len(self.frame) - 1

    def _step(self, action: int, a: int = 0, b: int = 0, c: int = 0) -> int:
        self.steps.extend((action, a, b, c))
        return len(self.steps) // 4 - 1
