"""Finds the loops of a traced vector function that work lane by lane, and composes their lane functions into one."""

import threading
from collections import Counter
from collections.abc import Iterator
from itertools import count

from ascend_emu.core.handlers import program, registers
from ascend_emu.core.handlers.fused import WORTH_COMPILING, run_fused
from ascend_emu.core.loops import CHUNKS, Chunk, Loop
from ascend_emu.core.machine import PLANNED, REPEAT
from ascend_emu.core.ops import Op, Operand
from ascend_emu.core.symbols import VARIABLE, Term, is_linear, leaves, substitute
from ascend_emu.core.trace import Assign, Issue, Repeat, Result, Statement, issues_in
from ascend_emu.dtypes import UNSIGNED_OF_BITS, DType
from ascend_emu.isa.control import FUSED
from ascend_emu.isa.lanes import Lanes, bits_of
from ascend_emu.isa.mode import Mode

_MOST_PORTS = 64
_waiting: list[tuple[Op, Loop]] = []
_lock = threading.Lock()
_results = count(1 << 32)


class _Unfusable(Exception):
    pass


def compile_hot_loops() -> None:
    with _lock:
        for op, loop in [each for each in _waiting if each[0].row.heat >= WORTH_COMPILING]:
            op.row.loop = loop.address("a vector function")
            _waiting.remove((op, loop))


def fuse(statements: list[Statement], mode: Mode) -> list[Statement]:
    """The same program, with a fused record ahead of each loop that can have one."""
    records = list(issues_in(statements))
    mentions = Counter(ref for record in records for ref in _operands(record))
    writes = Counter(ref for record in records for ref in (*record.fields[:1], *_labelled(record, "dst1")))
    full = {
        record.fields[0]: record.op.row.width
        for record in statements
        if isinstance(record, Issue) and _is_full_mask(record) and writes[record.fields[0]] == 1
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


def _operands(record: Issue) -> list[Term | int]:
    used = zip(record.fields, record.op.labels[2:], record.op.rules[2:], strict=False)
    return [field for field, label, rule in used if label and isinstance(rule, Operand)]


def _labelled(record: Issue, wanted: str) -> list[Term | int]:
    return [field for field, label in zip(record.fields, record.op.labels[2:], strict=False) if label == wanted]


def _is_full_mask(record: Issue) -> bool:
    if record.op.handler is not registers.first_lanes or record.op.row.options[0]:
        return False
    return isinstance(record.fields[1], int) and record.fields[1] * record.op.row.width >= REPEAT


class _Fusion:
    """Runs the iterations in which every counter still covers a whole register, so that all their masks are full."""

    def __init__(self, loop: Repeat, mentions: Counter[Term | int], full: dict[Term | int, int], mode: Mode) -> None:
        self.loop, self.mode = loop, mode
        self.full = dict(full)  # masks known to be full at this point, with their lane widths
        self.counters: dict[Term, int] = {}  # and how many lanes each iteration takes from them
        self.ports: list[tuple[Term | int, ...]] = []
        self.steps: list[tuple[Issue, list[int | None]]] = []  # each record, with the port of each field that has one
        self.written: dict[Term | int, Issue] = {}
        self.carried: set[Term | int] = set()
        self.masks = dict(full)
        body = iter(loop.body)
        for statement in body:
            if not isinstance(statement, Issue):
                raise _Unfusable
            if statement.op.handler is registers.first_lanes:
                self._add_mask(statement, body)
            else:
                self._add(statement)
        inside = Counter(ref for record in issues_in(loop.body) for ref in _operands(record))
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
        elif not _is_full_mask(record):
            raise _Unfusable
        self.written[ref], self.full[ref] = record, record.op.row.width
        self.steps.append((record, []))

    def _add(self, record: Issue) -> None:
        op, lanes = record.op, record.op.lanes
        if lanes is None or op.handler not in (registers.on_registers, registers.load, registers.store):
            raise _Unfusable
        if lanes.chunks != CHUNKS:
            raise _Unfusable
        sizes = [lanes.count * bits_of(dtype) // 8 for dtype in lanes.operands]
        ports: list[int | None] = [None]
        for ref, nbytes in zip(record.fields[1:], sizes[1:], strict=False):
            known = op.handler is not registers.load and (ref in self.written or ref in self.masks)
            ports.append(None if known else self._port(record, ref, nbytes))
            self.carried |= set() if known else {ref}
        if lanes.scalar is not None:
            ports.append(self._port(record, record.fields[-1], 0) if isinstance(record.fields[-1], Term) else None)
        if op.handler is registers.store:
            if (
                not op.row.options[registers.UNMASKED]
                and self.full.get(record.fields[2], REPEAT) > REPEAT // lanes.count
            ):
                raise _Unfusable
            ports[0] = self._port(record, record.fields[0], sizes[0], writes=True)
        else:
            self.written[record.fields[0]] = record
            self.full.pop(record.fields[0], None)
        self.steps.append((record, ports))

    def _port(self, record: Issue, ref: Term | int, nbytes: int, writes: bool = False) -> int:
        index = self.loop.index
        steady = is_linear(ref, index) if nbytes else index not in leaves(ref)
        if not steady or any(leaf.action == VARIABLE for leaf in leaves(ref)) or len(self.ports) == _MOST_PORTS:
            raise _Unfusable
        first, second, register = substitute(ref, index, 0), substitute(ref, index, 1), record.fields[writes and record.op.handler is registers.store]
        self.ports.append((first, second, nbytes, int(writes), record.site, record.op.id, register if nbytes else 0))
        return len(self.ports) - 1

    def statements(self) -> list[Statement]:
        if not self.steps:
            raise _Unfusable
        op = Op(FUSED, run_fused, options=(len(self.ports), len(self.steps)), extra="q" * 7 * len(self.ports))
        with _lock:
            _waiting.append((op, Loop(self.mode, self._emit)))
        iterations = self.loop.count
        for counter, lanes in self.counters.items():
            # A counter too wide for its field gives no iterations here, and a fault in the loop itself.
            fits = Term(program.MAXIMUM, Term(program.MULTIPLY, Term(program.SUBTRACT, 2**32, counter), 2**16), 0)
            iterations = Term(
                program.MINIMUM, Term(program.MINIMUM, iterations, fits), Term(program.DIVIDE, counter, lanes)
            )
        done = Term(VARIABLE, next(_results))
        words = (0, iterations, *(word for port in self.ports for word in port))
        return [
            Result(done, Issue(op, self.steps[0][0].site, words)),
            *(
                Assign(counter, Term(program.SUBTRACT, counter, Term(program.MULTIPLY, done, lanes)))
                for counter, lanes in self.counters.items()
            ),
            Repeat(self.loop.index, self.loop.count, self.loop.body, start=done),
        ]

    def _emit(self, chunk: Chunk) -> None:
        chunk.prefetch(len(self.ports))
        values = {ref: _full_mask(chunk, width) for ref, width in self.masks.items()}
        for record, ports in self.steps:
            if not (lanes := record.op.lanes):
                values[record.fields[0]] = _full_mask(chunk, record.op.row.width)
                continue
            width = lanes.count // CHUNKS
            sources = [
                values[ref].view(dtype) if port is None else chunk.load(port, dtype, width)
                for ref, dtype, port in zip(record.fields[1:], lanes.operands[1:], ports[1:], strict=False)
            ]
            if lanes.scalar is not None:
                sources.append(_scalar(chunk, record.fields[-1], ports[-1], lanes.scalar, width))
            if ports[0] is None:
                values[record.fields[0]] = lanes.compute(*sources)
            else:
                chunk.store(ports[0], lanes.compute(*sources))
        for ref, port in self.kept:
            chunk.store(port, values[ref])


def _full_mask(chunk: Chunk, width: int) -> Lanes:
    bits = int.from_bytes(bytes([PLANNED] * width), "little") | 1
    return chunk.unit.constant(bits, UNSIGNED_OF_BITS[8 * width], REPEAT // CHUNKS // width)


def _scalar(chunk: Chunk, value: Term | int, port: int | None, dtype: DType, width: int) -> Lanes:
    return chunk.constant(value, dtype, width) if port is None else chunk.scalar(port, dtype, width)  # type: ignore[arg-type]
