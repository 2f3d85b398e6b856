"""Compiles a loop with all that it holds: inner loops, counters and partial masks. This is how rows get done.

The code tells nobody what it touches, so it serves only runs that are neither checked nor observed. It surveys each
iteration before running it, and leaves the first one that would stray from a tensor or overfill a field, and all
after it, to the program.
"""

from collections.abc import Callable, Iterator
from functools import partial

from llvmlite import ir

from ascend_emu.core.jit.simd import Iteration, Loop
from ascend_emu.core.machine.state import JUNK_BYTE, REGION_BITS, REPEAT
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
)
from ascend_emu.core.program.guards import INSTRUCTIONS, PORTS, run_nest
from ascend_emu.core.program.ir import Assign, Issue, Repeat, Result, Statement, issues_in
from ascend_emu.core.program.terms import Term, can_fail, leaves, new_variable, substitute
from ascend_emu.core.reg import registers
from ascend_emu.core.reg.registers import EVERY
from ascend_emu.core.stream.ops import Op, Within
from ascend_emu.dtypes import S32, S64, U8, UNSIGNED_OF_BITS, DType
from ascend_emu.isa.control import DECLARE, FUSED, LOCAL_MEM_BAR, LOOP
from ascend_emu.isa.cross_lane import numbered
from ascend_emu.isa.lanes import Lanes, where
from ascend_emu.isa.mode import Mode

_WORD = ir.IntType(64)
_MOST_PORTS, _MOST_RECORDS = 60, 200
_MOST_ITERATIONS = 1 << 22  # of inner loops, in one call
_ALLOWANCE = new_variable()  # the iterations that are left; negative once the survey has failed
_PLAIN = {interpreter.ADD: "add", interpreter.SUBTRACT: "sub", interpreter.MULTIPLY: "mul"}
_PLAIN |= {interpreter.AND: "and_", interpreter.OR: "or_", interpreter.XOR: "xor"}

Scalars = dict[Term, ir.Value]


def _everything_in(block: list[Statement]) -> Iterator[Statement]:
    for each in block:
        yield each
        yield from _everything_in(each.body) if isinstance(each, Repeat) else ()


def _assigned_in(block: list[Statement]) -> list[Term]:
    return list(dict.fromkeys(each.variable for each in _everything_in(block) if isinstance(each, Assign)))


def _dataflow(record: Issue) -> Dataflow:
    if record.op.handler in (registers.first_lanes, registers.declare):
        return Dataflow(record, [], [Part(0, record.fields[0], REPEAT, False)])
    return Dataflow(record, [], []) if record.op.instruction in (LOOP, LOCAL_MEM_BAR) else dataflow_of(record)


class Nest:
    """Its record holds how many iterations were done, how many are wanted, the scalars from outside, and the ports."""

    def __init__(self, loop: Repeat, used_outside: set[Word], mode: Mode) -> None:
        self.loop, self.mode = loop, mode
        self.flows = {record: _dataflow(record) for record in issues_in(loop.body)}
        parts = [part for flow in self.flows.values() for part in (*flow.sources, *flow.results)]
        self.ports = list(dict.fromkeys(part.ref for part in parts if part.in_ub))
        if not self.ports or len(self.ports) > _MOST_PORTS or len(self.flows) > _MOST_RECORDS:
            raise Unfusable
        self.own, self.inputs = [loop.index], list[Term]()  # leaves
        self.kept = set(used_outside)  # registers that must be in memory between runs of instructions
        self._study(loop.body)

    def _study(self, block: list[Statement]) -> None:
        written: set[Word] = set()
        for each in block:
            assert not isinstance(each, Result)
            words = each.fields if isinstance(each, Issue) else [each.value if isinstance(each, Assign) else each.count]
            if any(map(can_fail, words)):
                raise Unfusable
            for leaf in (leaf for word in words for leaf in leaves(word)):
                self.inputs += [] if leaf in self.own + self.inputs else [leaf]
            if isinstance(each, Issue):
                flow = self.flows[each]
                self.kept |= {flow.store_mask, *(part.ref for part in flow.sources)} - written  # type: ignore[arg-type]
                written |= {part.ref for part in flow.results}
            elif isinstance(each, Assign):
                self.own.append(each.variable)
            else:
                self.own.append(each.index)
                self._study(each.body)
                written = set()

    def ahead_of(self, rest: Repeat) -> list[Statement]:
        bases = self.ports
        for leaf in self.own:
            bases = [substitute(ref, leaf, 0) for ref in bases]
        words = (*self.inputs, *bases)
        op = Op(FUSED, run_nest, options={PORTS: len(bases), INSTRUCTIONS: len(self.flows)}, extra="q" * len(words))
        compile_when_hot(op, Loop(self.mode, lambda turn: _Emitter(self, turn).run()))
        done, _, *outputs = results = tuple(new_variable() for _ in range(2 + len(self.inputs)))
        return [
            Result(results, Issue(op, next(iter(self.flows)).site, (0, rest.count, *words))),
            *(Assign(old, new) for old, new in zip(self.inputs, outputs, strict=True) if old in self.own),
            Repeat(rest.index, rest.count, rest.body, start=done),
        ]


class _Emitter:
    """The arguments are the addresses of the record's fields and of the registers, then each port's tensor and size."""

    def __init__(self, nest: Nest, turn: Iteration) -> None:
        self.nest, self.unit, self.builder, self.argument = nest, turn.unit, turn.unit.builder, turn.argument
        self.scalars: Scalars = {_ALLOWANCE: _WORD(_MOST_ITERATIONS)}
        self.values: dict[Word, Lanes] = {}  # registers that this run of instructions has written

    def run(self) -> None:
        nest, builder = self.nest, self.builder
        record = builder.inttoptr(self.argument(0), _WORD.as_pointer())
        done, wanted, *inputs = (builder.gep(record, [_WORD(k)]) for k in range(2 + len(nest.inputs)))
        self.scalars |= {leaf: builder.load(field) for leaf, field in zip(nest.inputs, inputs, strict=True)}

        def iteration(leave: ir.Block) -> None:
            before = dict(self.scalars)
            self._walk(nest.loop.body, self._survey)
            self.scalars = before | {_ALLOWANCE: self.scalars[_ALLOWANCE]}
            self._leave_unless(builder.icmp_signed(">=", self.scalars[_ALLOWANCE], _WORD(0)), leave)
            self._walk(nest.loop.body, self._execute)

        self._repeat(nest.loop, builder.load(wanted), iteration)
        for leaf, field in zip((nest.loop.index, *nest.inputs), (done, *inputs), strict=True):
            builder.store(self.scalars[leaf], field)

    def _leave_unless(self, condition: ir.Value, leave: ir.Block) -> None:
        self.builder.cbranch(condition, onward := self.builder.append_basic_block(), leave)
        self.builder.position_at_end(onward)

    def _repeat(self, loop: Repeat, count: ir.Value, body: Callable[[ir.Block], None]) -> None:
        """Leaves the scalars as they were at the start of the iteration that was not run."""
        builder, entry = self.builder, self.builder.block
        head, leave = builder.append_basic_block(), builder.append_basic_block()
        self.scalars[loop.index] = _WORD(0)
        builder.branch(head)
        builder.position_at_end(head)
        changing = [leaf for leaf in (loop.index, _ALLOWANCE, *_assigned_in(loop.body)) if leaf in self.scalars]
        joins = {leaf: builder.phi(_WORD) for leaf in changing}
        for leaf, join in joins.items():
            join.add_incoming(self.scalars[leaf], entry)
        at_head = self.scalars | joins
        self.scalars = dict(at_head)
        self._leave_unless(builder.icmp_signed("<", joins[loop.index], count), leave)
        body(leave)
        self.scalars[loop.index] = builder.add(joins[loop.index], _WORD(1))
        for leaf, join in joins.items():
            join.add_incoming(self.scalars[leaf], builder.block)
        builder.branch(head)
        builder.position_at_end(leave)
        self.scalars = at_head

    def _walk(self, block: list[Statement], visit: Callable[[Dataflow], None]) -> None:
        for each in block:
            if isinstance(each, Issue):
                visit(self.nest.flows[each])
            elif isinstance(each, Assign):
                self.scalars[each.variable] = self._value(each.value)
            elif isinstance(each, Repeat):
                self._write_back()
                count = self._value(each.count)
                if visit == self._survey:
                    self._require(count, 0, self.scalars[_ALLOWANCE])
                    left = self.scalars[_ALLOWANCE]
                    count = self.builder.select(self.builder.icmp_signed("<", left, _WORD(0)), _WORD(0), count)
                    self.scalars[_ALLOWANCE] = self.builder.sub(left, count)
                self._repeat(each, count, lambda _, body=each.body: self._walk(body, visit))  # type: ignore[misc]
        self._write_back()

    def _value(self, term: Word) -> ir.Value:
        if not isinstance(term, Term):
            return _WORD(term)
        if term.action < 0:
            return self.scalars[term]
        builder, left, right = self.builder, self._value(term.left), self._value(term.right)
        if term.action in _PLAIN:
            return getattr(builder, _PLAIN[term.action])(left, right)
        if term.action == interpreter.AS_FLOAT:
            return builder.bitcast(builder.sitofp(left, ir.DoubleType()), _WORD)
        if term.action in (interpreter.MINIMUM, interpreter.MAXIMUM):
            return builder.select(
                builder.icmp_signed("<" if term.action == interpreter.MINIMUM else ">", left, right), left, right
            )
        rest = builder.srem(left, right)
        rest = builder.select(builder.icmp_signed("<", rest, _WORD(0)), builder.add(rest, right), rest)
        return rest if term.action == interpreter.MODULO else builder.sdiv(builder.sub(left, rest), right)

    def _require(self, value: ir.Value, low: int, high: ir.Value) -> None:
        builder = self.builder
        within = builder.and_(builder.icmp_signed(">=", value, _WORD(low)), builder.icmp_signed("<=", value, high))
        self.scalars[_ALLOWANCE] = builder.select(within, self.scalars[_ALLOWANCE], _WORD(-1))

    def _offset(self, ref: Word) -> ir.Value:
        return self.builder.ashr(self._value(ref), _WORD(REGION_BITS))

    def _survey(self, flow: Dataflow) -> None:
        op = flow.record.op
        for value, label, rule in zip(flow.record.fields, op.labels[2:], op.rules[2:], strict=True):
            if label and isinstance(rule, Within):
                self._require(self._value(value), rule.low, _WORD(rule.high))
        for part in (*flow.sources, *flow.results):
            if part.in_ub:
                size = self.argument(3 + 2 * self.nest.ports.index(part.ref))
                self._require(self._offset(part.ref), 0, self.builder.sub(size, _WORD(part.nbytes)))

    def _holding(self, word: ir.Value) -> Iteration:
        """A turn whose only operand is this address or scalar."""
        return Iteration(self.unit, lambda _: word, _WORD(0))

    def _at(self, ref: Word, in_ub: bool) -> Iteration:
        base = self.argument(2 + 2 * self.nest.ports.index(ref) if in_ub else 1)
        return self._holding(self.builder.add(base, self._offset(ref)))

    def _read(self, part: Part, dtype: DType, count: int) -> Lanes:
        if not part.in_ub and part.ref in self.values:
            return self.values[part.ref].view(dtype)
        return self._at(part.ref, part.in_ub).load(0, dtype, count)

    def _execute(self, flow: Dataflow) -> None:
        op, last = flow.record.op, self._holding(self._value((0, *flow.record.fields)[-1]))
        if op.handler is registers.first_lanes:
            results = [self._first_lanes(op, last)]
        elif op.instruction is DECLARE:
            results = [self.unit.constant(JUNK_BYTE, U8, REPEAT)]
        else:
            results = compute(flow, self._read, partial(last.scalar, 0)) if flow.results else []
        for part, lanes in zip(flow.results, results, strict=True):
            if flow.store_mask is not None:
                slots = UNSIGNED_OF_BITS[8 * REPEAT // lanes.count]
                mask = self._read(Part(0, flow.store_mask, REPEAT, False), slots, lanes.count)
                lanes = where((mask & 1).differs(0), lanes, self._read(part, lanes.dtype, lanes.count))
            if part.in_ub:
                self._at(part.ref, True).store(0, lanes)
            else:
                self.values[part.ref] = lanes

    def _first_lanes(self, op: Op, count: Iteration) -> Lanes:
        empty, every = empty_mask(self.unit, op.row.width), op.row.options[EVERY] or 1
        limit = count.scalar(0, S64, empty.count).call("smin", REPEAT).resize(S32)
        numbers = numbered(empty, S32, [REPEAT if lane % every else lane for lane in range(empty.count)])
        return empty | (numbers < limit).resize(empty.dtype)

    def _write_back(self) -> None:
        for ref, lanes in self.values.items():
            if ref in self.nest.kept:
                self._at(ref, False).store(0, lanes)
        self.values = {}
