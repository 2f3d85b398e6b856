"""Finds the loops of a traced vector function that can be compiled whole, and composes their instructions into one."""

import threading
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from ascend_emu.core.handlers import across, program, registers, wiring
from ascend_emu.core.handlers.fused import WORTH_COMPILING, run_fused
from ascend_emu.core.loops import CHUNKS, Chunk, Loop
from ascend_emu.core.machine import IN_REGISTERS, PLANNED, REPEAT
from ascend_emu.core.ops import Op, Operand, Within
from ascend_emu.core.symbols import VARIABLE, Term, can_fail, is_linear, leaves, substitute
from ascend_emu.core.trace import Assign, Issue, Repeat, Result, Statement, issues_in
from ascend_emu.dtypes import UNSIGNED_OF_BITS
from ascend_emu.isa.across import rewired
from ascend_emu.isa.control import DECLARE, FUSED
from ascend_emu.isa.lanes import Lanes, bits_of, where
from ascend_emu.isa.mode import Mode

_MOST_PORTS = 64
_MOST_ITERATIONS = 1 << 16
_LANE_HANDLERS = (registers.on_registers, registers.load, registers.store, across.reduce)
_waiting: list[tuple[Op, Loop]] = []
_lock = threading.Lock()
_results = count(1 << 32)

Word = Term | int


class _Unfusable(Exception):
    pass


class _Value(NamedTuple):
    """An operand. Without a port it is a register, which the loop keeps to itself."""

    ref: Word
    port: int | None
    nbytes: int = REPEAT


class _Step(NamedTuple):
    record: Issue
    sources: list[_Value]
    results: list[_Value]
    scalar: _Value | None = None


def compile_hot_loops() -> None:
    with _lock:
        for op, loop in [each for each in _waiting if each[0].row.heat >= WORTH_COMPILING]:
            op.row.loop = loop.address("a vector function")
            _waiting.remove((op, loop))


def fuse(statements: list[Statement], mode: Mode) -> list[Statement]:
    """The same program, with a fused record ahead of each loop that can have one."""
    mentions = _mentions(statements)
    writes = Counter(ref for record in _instructions(statements) for ref, written in record.operands() if written)
    full = {
        record.fields[0]: record.op.row.width
        for record in issues_in(statements)
        if _is_full_mask(record) and writes[record.fields[0]] == 1
    }

    def rewrite(block: list[Statement]) -> Iterator[Statement]:
        for statement in block:
            if not isinstance(statement, Repeat):
                yield statement
                continue
            try:
                yield from _Fusion(statement, mentions, full, mode).statements()
            except _Unfusable:
                yield Repeat(statement.index, statement.count, list(rewrite(statement.body)))

    return list(rewrite(statements))


def _instructions(statements: list[Statement]) -> Iterator[Issue]:
    return (record for record in issues_in(statements) if record.op.instruction is not DECLARE)


def _mentions(statements: list[Statement]) -> Counter[Word]:
    return Counter(ref for record in _instructions(statements) for ref, _ in record.operands())


def _is_full_mask(record: Issue) -> bool:
    if record.op.handler is not registers.first_lanes or record.op.row.options[0]:
        return False
    return isinstance(record.fields[1], int) and record.fields[1] * record.op.row.width >= REPEAT


def _if_positive(term: Term) -> Term:
    """Any number of iterations if it is, else none."""
    return Term(program.MULTIPLY, Term(program.MINIMUM, Term(program.MAXIMUM, term, 0), 1), _MOST_ITERATIONS)


class _Fusion:
    """Runs the iterations in which every counter still covers a whole register, so that all their masks are full.

    A value too wide for its field gives no iterations here, and so a fault in the loop itself.
    """

    def __init__(self, loop: Repeat, mentions: Counter[Word], full: dict[Word, int], mode: Mode) -> None:
        self.loop, self.mode, self.masks, self.chunks = loop, mode, full, CHUNKS
        self.full = dict(full)  # masks known to be full at this point, with their lane widths
        self.counters: dict[Term, int] = {}  # and how many lanes each iteration takes from them
        self.limits: list[Term] = []  # on the number of iterations
        self.ports: list[tuple[Word, ...]] = []
        self.steps: list[_Step] = []
        self.written: dict[Word, Issue] = {}
        self.carried: set[Word] = set()
        body = iter(loop.body)
        for statement in body:
            if not isinstance(statement, Issue):
                raise _Unfusable
            if statement.op.handler is registers.first_lanes:
                self._add_mask(statement, body)
            elif statement.op.handler is wiring.rewire:
                self._add_wiring(statement)
            else:
                self._add_lanes(statement)
        inside = _mentions(loop.body)
        self.kept = [
            (ref, self._port(record, ref, REPEAT, writes=True))
            for ref, record in self.written.items()
            if ref in self.carried or mentions[ref] > inside[ref]
        ]

    def _add_mask(self, record: Issue, rest: Iterator[Statement]) -> None:
        (ref, counter), lanes = record.fields, REPEAT // record.op.row.width
        if isinstance(counter, Term):
            countdown = Assign(counter, Term(program.MAXIMUM, Term(program.SUBTRACT, counter, lanes), 0))
            if counter.action != VARIABLE or counter in self.counters or next(rest, None) != countdown:
                raise _Unfusable
            self.counters[counter] = lanes
            self.limits += [Term(program.DIVIDE, counter, lanes), _if_positive(Term(program.SUBTRACT, 2**32, counter))]
        elif not _is_full_mask(record):
            raise _Unfusable
        self.steps.append(_Step(record, [], [self._result(record, 0)]))
        self.full[ref] = record.op.row.width

    def _add_lanes(self, record: Issue) -> None:
        op, lanes = record.op, record.op.lanes
        if lanes is None or op.handler not in _LANE_HANDLERS:
            raise _Unfusable
        self.chunks = min(self.chunks, lanes.chunks)
        sizes = [lanes.count * bits_of(dtype) // 8 for dtype in lanes.operands]
        masked_store = op.handler is registers.store and not op.row.options[registers.UNMASKED]
        if masked_store and self.full.get(record.fields[2], REPEAT) > REPEAT // lanes.count:
            raise _Unfusable
        sources = [self._source(record, k, sizes[k]) for k in range(1, len(sizes))]
        scalar = None if lanes.scalar is None else self._scalar(record)
        self.steps.append(_Step(record, sources, [self._result(record, 0, sizes[0])], scalar))

    def _add_wiring(self, record: Issue) -> None:
        """The fields are two results, two sources and a mask."""
        options, present = record.op.row.options, [bool(label) for label in record.op.labels[2:]]
        if options[wiring.FLAGS]:
            raise _Unfusable
        self.chunks = 1
        read = REPEAT if _in_registers(record, 2) else options[wiring.SOURCE_BYTES]
        written = REPEAT if present[1] else options[wiring.LANES] * record.op.row.width
        sources = [self._source(record, k, read if k == 2 else REPEAT) for k in (2, 3, 4) if present[k]]
        self.steps.append(_Step(record, sources, [self._result(record, k, written) for k in (0, 1) if present[k]]))

    def _source(self, record: Issue, field: int, nbytes: int) -> _Value:
        ref = record.fields[field]
        if not _in_registers(record, field):
            return _Value(ref, self._port(record, ref, nbytes, field=field), nbytes)
        if nbytes < REPEAT:
            raise _Unfusable
        if ref in self.written or ref in self.masks:
            return _Value(ref, None)
        self.carried.add(ref)
        return _Value(ref, self._port(record, ref, nbytes))

    def _result(self, record: Issue, field: int, nbytes: int = REPEAT) -> _Value:
        ref = record.fields[field]
        if not _in_registers(record, field):
            return _Value(ref, self._port(record, ref, nbytes, writes=True, field=field), nbytes)
        self.written[ref] = record
        self.full.pop(ref, None)
        return _Value(ref, None)

    def _scalar(self, record: Issue) -> _Value:
        value, rule = record.fields[-1], record.op.rules[-1]
        if isinstance(rule, Within) and (isinstance(value, Term) or not rule.low <= value <= rule.high):
            self.limits.append(_if_positive(Term(program.SUBTRACT, value, rule.low - 1)))
            self.limits.append(_if_positive(Term(program.SUBTRACT, rule.high + 1, value)))
        return _Value(value, self._port(record, value, 0) if isinstance(value, Term) else None)

    def _port(self, record: Issue, ref: Word, nbytes: int, *, writes: bool = False, field: int | None = None) -> int:
        """`field` is that of an address in UB."""
        index, parts = self.loop.index, set(leaves(ref))
        steady = is_linear(ref, index) if nbytes else index not in parts
        if not steady or can_fail(ref) or len(self.ports) == _MOST_PORTS:
            raise _Unfusable
        rule = None if field is None else record.op.rules[2 + field]
        alignment = rule.alignment or record.op.row.width if isinstance(rule, Operand) else 1
        register = next((each for k, each in enumerate(record.fields) if _in_registers(record, k)), 0)
        first, second = substitute(ref, index, 0), substitute(ref, index, 1)
        self.ports.append((first, second, nbytes, int(writes), record.site, record.op.id, register, alignment))
        return len(self.ports) - 1

    def statements(self) -> list[Statement]:
        words = [word for port in self.ports for word in port]
        if not self.steps or any(leaf in self.counters for word in words for leaf in leaves(word)):
            raise _Unfusable
        op = Op(FUSED, run_fused, options=(len(self.ports), len(self.steps)), extra="q" * len(words))
        with _lock:
            _waiting.append((op, Loop(self.mode, self._emit, self.chunks)))
        iterations = self.loop.count
        for limit in self.limits:
            iterations = Term(program.MINIMUM, iterations, limit)
        done = Term(VARIABLE, next(_results))
        return [
            Result(done, Issue(op, self.steps[0].record.site, (0, iterations, *words))),
            *(
                Assign(counter, Term(program.SUBTRACT, counter, Term(program.MULTIPLY, done, lanes)))
                for counter, lanes in self.counters.items()
            ),
            Repeat(self.loop.index, self.loop.count, self.loop.body, start=done),
        ]

    def _emit(self, chunk: Chunk) -> None:
        chunk.prefetch(len(self.ports), self.chunks)
        values = {ref: self._full_mask(chunk, width) for ref, width in self.masks.items()}
        for step in self.steps:
            for (ref, port, _), lanes in zip(step.results, self._compute(chunk, step, values), strict=True):
                if port is None:
                    values[ref] = lanes
                else:
                    chunk.store(port, lanes)
        for ref, port in self.kept:
            chunk.store(port, values[ref])

    def _compute(self, chunk: Chunk, step: _Step, values: dict[Word, Lanes]) -> list[Lanes]:
        op = step.record.op
        if op.handler is registers.first_lanes:
            return [self._full_mask(chunk, op.row.width)]
        types = op.lanes.operands[1:] if op.lanes else [UNSIGNED_OF_BITS[8 * op.row.width]] * len(step.sources)
        sources = [
            values[ref].view(dtype)
            if port is None
            else chunk.load(port, dtype, 8 * nbytes // bits_of(dtype) // self.chunks)
            for (ref, port, nbytes), dtype in zip(step.sources, types, strict=True)
        ]
        if not op.lanes:
            mask = sources.pop() if op.labels[-1] else None
            results = rewired(op.wiring, sources, len(step.results))  # type: ignore[attr-defined]
            return results if mask is None else [where((mask & 1).differs(0), results[0], 0)]
        if step.scalar and op.scalar is not None:
            (value, port, _), width = step.scalar, op.lanes.count // self.chunks
            sources.append(
                chunk.constant(value, op.scalar, width) if port is None else chunk.scalar(port, op.scalar, width)
            )  # type: ignore[arg-type]
        return [op.lanes.compute(*sources)]

    def _full_mask(self, chunk: Chunk, width: int) -> Lanes:
        bits = int.from_bytes(bytes([PLANNED] * width), "little") | 1
        return chunk.unit.constant(bits, UNSIGNED_OF_BITS[8 * width], REPEAT // self.chunks // width)


def _in_registers(record: Issue, field: int) -> bool:
    label, rule = record.op.labels[2 + field], record.op.rules[2 + field]
    return bool(label) and isinstance(rule, Operand) and bool(rule.spaces & IN_REGISTERS)
