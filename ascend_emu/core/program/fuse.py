"""Finds the loops of a traced vector function that can be compiled whole, and fuses the innermost ones."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ascend_emu.core.jit.simd import Iteration, Loop
from ascend_emu.core.machine.state import REPEAT
from ascend_emu.core.program import interpreter
from ascend_emu.core.program.dataflow import (
    Dataflow,
    Part,
    Unfusable,
    Word,
    compile_when_hot,
    compute,
    dataflow_of,
    empty_mask,
    in_registers,
)
from ascend_emu.core.program.emit import Nest
from ascend_emu.core.program.guards import INSTRUCTIONS, PORTS, run_fused
from ascend_emu.core.program.ir import Assign, Issue, Repeat, Result, Statement, issues_in, mentions_in
from ascend_emu.core.program.terms import VARIABLE, Term, can_fail, is_linear, leaves, new_variable, substitute
from ascend_emu.core.reg import registers
from ascend_emu.core.stream.ops import Op, Operand, Within
from ascend_emu.dtypes import DType
from ascend_emu.isa.control import DECLARE, FUSED
from ascend_emu.isa.lanes import Lanes
from ascend_emu.isa.mode import Mode

_MOST_PORTS = 64
_MOST_ITERATIONS = 1 << 16


def fuse(statements: list[Statement], mode: Mode) -> list[Statement]:
    """The same program, with a fused record ahead of each loop that can have one."""
    mentions, records = mentions_in(statements), [r for r in issues_in(statements) if r.op.instruction is not DECLARE]
    writes = Counter(ref for record in records for ref, written in record.operands() if written)
    full = {r.fields[0]: r.op.row.width for r in records if _is_full_mask(r) and writes[r.fields[0]] == 1}

    def rewrite(statement: Statement) -> list[Statement]:
        if not isinstance(statement, Repeat):
            return [statement]
        used_outside = set(mentions - mentions_in(statement.body))
        with suppress(Unfusable):
            return _Fusion(statement, used_outside, full, mode).statements()
        rest = Repeat(statement.index, statement.count, [new for each in statement.body for new in rewrite(each)])
        with suppress(Unfusable):
            return Nest(statement, used_outside, mode).ahead_of(rest)
        return [rest]

    return [new for each in statements for new in rewrite(each)]


def _is_full_mask(record: Issue) -> bool:
    if record.op.handler is not registers.first_lanes or record.op.row.options[registers.EVERY]:
        return False
    return isinstance(record.fields[1], int) and record.fields[1] * record.op.row.width >= REPEAT


def _if_positive(term: Term) -> Term:
    """Any number of iterations if it is, else none."""
    return Term(
        interpreter.MULTIPLY, Term(interpreter.MINIMUM, Term(interpreter.MAXIMUM, term, 0), 1), _MOST_ITERATIONS
    )


class _Fusion:
    """Runs the iterations in which every counter still covers a whole register, so that all their masks are full.

    A value too wide for its field gives no iterations here, and so a fault in the loop itself.
    """

    def __init__(self, loop: Repeat, used_outside: set[Word], full: dict[Word, int], mode: Mode) -> None:
        self.loop, self.mode, self.masks = loop, mode, full
        self.full = dict(full)  # masks known to be full at this point, with their lane widths
        self.counters: dict[Term, int] = {}  # and how many lanes each iteration takes from them
        self.limits: list[Term] = []  # on the number of iterations
        self.ports: list[tuple[Word, ...]] = []
        self.steps: list[tuple[Dataflow, dict[int, int]]] = []  # with the port of each field that has one
        self.written: dict[Word, Issue] = {}
        self.carried: set[Word] = set()
        body = iter(loop.body)
        for statement in body:
            if not isinstance(statement, Issue):
                raise Unfusable
            if statement.op.handler is registers.first_lanes:
                self._add_mask(statement, body)
            else:
                self._add(dataflow_of(statement))
        self.kept = [
            (ref, self._port(record, Part(0, ref, REPEAT, False), writes=True))
            for ref, record in self.written.items()
            if ref in self.carried | used_outside
        ]

    def _add_mask(self, record: Issue, rest: Iterator[Statement]) -> None:
        (ref, counter), lanes = record.fields, REPEAT // record.op.row.width
        if isinstance(counter, Term):
            countdown = Assign(counter, Term(interpreter.MAXIMUM, Term(interpreter.SUBTRACT, counter, lanes), 0))
            if counter.action != VARIABLE or counter in self.counters or next(rest, None) != countdown:
                raise Unfusable
            self.counters[counter] = lanes
            self.limits += [
                Term(interpreter.DIVIDE, counter, lanes),
                _if_positive(Term(interpreter.SUBTRACT, 2**32, counter)),
            ]
        elif not _is_full_mask(record):
            raise Unfusable
        self.written[ref], self.full[ref] = record, record.op.row.width
        self.steps.append((Dataflow(record, [], [Part(0, ref, REPEAT, False)]), {}))

    def _add(self, flow: Dataflow) -> None:
        record, lanes, ports = flow.record, flow.record.op.lanes, {}
        if lanes and flow.store_mask is not None and self.full.get(flow.store_mask, REPEAT) > REPEAT // lanes.count:
            raise Unfusable
        for part in flow.sources:
            if part.in_ub or not (part.ref in self.written or part.ref in self.masks):
                ports[part.field] = self._port(record, part)
                self.carried.add(part.ref)
        if lanes and lanes.scalar is not None:
            value, rule = record.fields[-1], record.op.rules[-1]
            if isinstance(rule, Within) and (isinstance(value, Term) or not rule.low <= value <= rule.high):
                self.limits.append(_if_positive(Term(interpreter.SUBTRACT, value, rule.low - 1)))
                self.limits.append(_if_positive(Term(interpreter.SUBTRACT, rule.high + 1, value)))
            if isinstance(value, Term):
                ports[-1] = self._port(record, Part(-1, value, 0, False))
        for part in flow.results:
            if part.in_ub:
                ports[part.field] = self._port(record, part, writes=True)
            else:
                self.written[part.ref] = record
                self.full.pop(part.ref, None)
        self.steps.append((flow, ports))

    def _port(self, record: Issue, part: Part, *, writes: bool = False) -> int:
        index, ref = self.loop.index, part.ref
        steady = is_linear(ref, index) if part.nbytes else index not in leaves(ref)
        if not steady or can_fail(ref) or len(self.ports) == _MOST_PORTS:
            raise Unfusable
        rule = record.op.rules[2 + part.field] if part.in_ub else None
        alignment = rule.alignment or record.op.row.width if isinstance(rule, Operand) else 1
        register = next(each for field, each in enumerate(record.fields) if in_registers(record, field))
        first, second = substitute(ref, index, 0), substitute(ref, index, 1)
        self.ports.append((first, second, part.nbytes, int(writes), record.site, record.op.id, register, alignment))
        return len(self.ports) - 1

    def statements(self) -> list[Statement]:
        words = [word for port in self.ports for word in port]
        if not self.steps or any(leaf in self.counters for word in words for leaf in leaves(word)):
            raise Unfusable
        op = Op(
            FUSED, run_fused, options={PORTS: len(self.ports), INSTRUCTIONS: len(self.steps)}, extra="q" * len(words)
        )
        compile_when_hot(op, Loop(self.mode, self._emit))
        iterations, done = self.loop.count, new_variable()
        for limit in self.limits:
            iterations = Term(interpreter.MINIMUM, iterations, limit)
        return [
            Result((done,), Issue(op, self.steps[0][0].record.site, (0, iterations, *words))),
            *(
                Assign(counter, Term(interpreter.SUBTRACT, counter, Term(interpreter.MULTIPLY, done, lanes)))
                for counter, lanes in self.counters.items()
            ),
            Repeat(self.loop.index, self.loop.count, self.loop.body, start=done),
        ]

    def _emit(self, turn: Iteration) -> None:
        turn.prefetch(len(self.ports))
        values = {ref: empty_mask(turn.unit, width) + 1 for ref, width in self.masks.items()}

        def read(ports: dict[int, int], part: Part, dtype: DType, count: int) -> Lanes:
            return turn.load(ports[part.field], dtype, count) if part.field in ports else values[part.ref].view(dtype)

        for flow, ports in self.steps:
            op, value = flow.record.op, flow.record.fields[-1]
            scalar = partial(turn.constant, value) if isinstance(value, int) else partial(turn.scalar, ports.get(-1, 0))
            if op.handler is registers.first_lanes:
                results = [empty_mask(turn.unit, op.row.width) + 1]
            else:
                results = compute(flow, partial(read, ports), scalar)
            for part, lanes in zip(flow.results, results, strict=True):
                if part.in_ub:
                    turn.store(ports[part.field], lanes)
                else:
                    values[part.ref] = lanes
        for ref, port in self.kept:
            turn.store(port, values[ref])
