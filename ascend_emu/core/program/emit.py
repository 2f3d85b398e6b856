"""The loop compiler: emits a loop with all that it holds, inner loops, counters and masks included.

The code surveys each iteration before running it, and stops at the first that the interpreter would have anything to
say about. Registers stay in the host's own from one instruction to the next.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from llvmlite import ir as llvm

from ascend_emu.core.jit.simd import Iteration
from ascend_emu.core.machine.state import DATA_INDEPENDENT, JUNK_BYTE, REGION_BITS, REGION_MASK, REPEAT
from ascend_emu.core.program import ir
from ascend_emu.core.program.dataflow import Dataflow, Part, compute
from ascend_emu.core.program.guards import Arguments, Port
from ascend_emu.core.program.ir import Assign, Block, Repeat, Term, Word
from ascend_emu.core.reg import registers
from ascend_emu.core.stream.ops import Op
from ascend_emu.dtypes import S32, S64, U8, UNSIGNED_OF_BITS, DType
from ascend_emu.isa.control import DECLARE
from ascend_emu.isa.cross_lane import numbered
from ascend_emu.isa.lanes import Lanes, bits_of, where

_WORD = llvm.IntType(64)
_ALLOWANCE = Term(ir.VARIABLE, -1)  # the inner iterations that are left; negative once the survey has failed
_PLAIN = {ir.ADD: "add", ir.SUBTRACT: "sub", ir.MULTIPLY: "mul", ir.AND: "and_", ir.OR: "or_", ir.XOR: "xor"}


class Nest(NamedTuple):
    """All that a loop's code depends on."""

    loop: Repeat  # with a Dataflow in place of each Issue
    scalars: tuple[Term, ...]  # the leaves that come from outside
    ports: tuple[Word, ...]  # its refs into UB
    kept: frozenset[Word] = frozenset()  # the registers that it must leave in memory
    full: frozenset[tuple[Word, int]] = frozenset()  # masks that are known to be full, with the widths of their lanes
    whole: bool = False  # it runs only while each counter fills a register


def emit(nest: Nest, turn: Iteration) -> None:
    _Emitter(nest, turn).run()


def _argument(name: str, item: int = 0) -> int:
    return int(getattr(Arguments, name).offset // 8 + item)


def _of_port(port: int, name: str) -> int:
    return _argument("ports", (port * ctypes.sizeof(Port) + getattr(Port, name).offset) // 8)


class _Emitter:
    def __init__(self, nest: Nest, turn: Iteration) -> None:
        self.nest, self.turn, self.unit, self.builder = nest, turn, turn.unit, turn.unit.builder
        self.scalars: dict[Term, llvm.Value] = {}
        self.values: dict[Word, Lanes] = {}  # registers that this run of instructions has written
        self.regions: dict[Word, llvm.Value] = {}  # of each port

    def run(self) -> None:
        nest, turn, builder, index = self.nest, self.turn, self.builder, self.nest.loop.counter
        words = {leaf: _argument("scalars", k) for k, leaf in enumerate(nest.scalars)}
        words |= {index: _argument("index"), _ALLOWANCE: _argument("allowance")}
        given = {leaf: turn.argument(word) for leaf, word in words.items()}
        zeros = {leaf: _WORD(0) for ref in nest.ports for leaf in ir.leaves(ref)}
        for step, name in enumerate(("ref", "next_ref")):
            self.scalars = zeros | given | {index: builder.add(given[index], _WORD(step))}
            for port, ref in enumerate(nest.ports):
                turn.give(_of_port(port, name), value := self._value(ref))
                self.regions.setdefault(ref, builder.and_(value, _WORD(REGION_MASK)))
        self.scalars = dict(given)

        def iteration(leave: llvm.Block) -> None:
            before = dict(self.scalars)
            self._walk(nest.loop.body, surveying=True)
            self.scalars = before | {_ALLOWANCE: self.scalars[_ALLOWANCE]}
            self._leave_unless(builder.icmp_signed(">=", self.scalars[_ALLOWANCE], _WORD(0)), leave)
            Iteration(self.unit, turn.argument, builder.sub(before[index], given[index])).prefetch(_argument("ahead"))
            self._walk(nest.loop.body, surveying=False)

        self._repeat(nest.loop, turn.argument(_argument("limit")), iteration)
        for leaf, word in words.items():
            turn.give(word, self.scalars[leaf])

    def _leave_unless(self, condition: llvm.Value, leave: llvm.Block) -> None:
        self.builder.cbranch(condition, onward := self.builder.append_basic_block(), leave)
        self.builder.position_at_end(onward)

    def _repeat(self, loop: Repeat, limit: llvm.Value, body: Callable[[llvm.Block], None]) -> None:
        """Leaves the scalars as they were at the start of the iteration that was not run."""
        builder, entry = self.builder, self.builder.block
        head, leave = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(head)
        builder.position_at_end(head)
        assigned = [each.variable for each in ir.walk(loop.body) if isinstance(each, Assign)]
        changing = dict.fromkeys((loop.counter, _ALLOWANCE, *assigned))
        joins = {leaf: builder.phi(_WORD) for leaf in changing if leaf in self.scalars}
        for leaf, join in joins.items():
            join.add_incoming(self.scalars[leaf], entry)
        at_head = self.scalars | joins
        self.scalars = dict(at_head)
        self._leave_unless(builder.icmp_signed("<", joins[loop.counter], limit), leave)
        body(leave)
        self.scalars[loop.counter] = builder.add(joins[loop.counter], _WORD(1))
        for leaf, join in joins.items():
            join.add_incoming(self.scalars[leaf], builder.block)
        builder.branch(head)
        builder.position_at_end(leave)
        self.scalars = at_head

    def _walk(self, block: Block, surveying: bool) -> None:
        builder = self.builder
        for each in block:
            if isinstance(each, Dataflow):
                (self._survey if surveying else self._execute)(each)
            elif isinstance(each, Assign):
                self.scalars[each.variable] = self._value(each.value, surveying)
            elif isinstance(each, Repeat):
                self._write_back()
                limit, self.scalars[each.counter] = self._value(each.limit, surveying), _WORD(0)
                if surveying:
                    self._require_within(limit, 0, self.scalars[_ALLOWANCE])
                    left = self.scalars[_ALLOWANCE]
                    limit = builder.select(builder.icmp_signed("<", left, _WORD(0)), _WORD(0), limit)
                    self.scalars[_ALLOWANCE] = builder.sub(left, limit)
                self._repeat(each, limit, lambda _, body=each.body: self._walk(body, surveying))  # type: ignore[misc]
        self._write_back()

    def _value(self, term: Word, surveying: bool = False) -> llvm.Value:
        if not isinstance(term, Term):
            return _WORD(term)
        if term.action < 0:
            return self.scalars[term]
        builder, left, right = self.builder, self._value(term.left, surveying), self._value(term.right, surveying)
        if term.action in _PLAIN:
            return getattr(builder, _PLAIN[term.action])(left, right)
        if term.action == ir.AS_FLOAT:
            return builder.bitcast(builder.sitofp(left, llvm.DoubleType()), _WORD)
        if term.action in (ir.MINIMUM, ir.MAXIMUM):
            is_left = builder.icmp_signed("<" if term.action == ir.MINIMUM else ">", left, right)
            return builder.select(is_left, left, right)
        is_positive = builder.icmp_signed(">", right, _WORD(0))
        if surveying:
            self._require(is_positive)
        right = builder.select(is_positive, right, _WORD(1))
        rest = builder.srem(left, right)
        rest = builder.select(builder.icmp_signed("<", rest, _WORD(0)), builder.add(rest, right), rest)
        return rest if term.action == ir.MODULO else builder.sdiv(builder.sub(left, rest), right)

    def _require(self, condition: llvm.Value) -> None:
        self.scalars[_ALLOWANCE] = self.builder.select(condition, self.scalars[_ALLOWANCE], _WORD(-1))

    def _require_within(self, value: llvm.Value, low: int, high: llvm.Value) -> None:
        builder = self.builder
        self._require(
            builder.and_(builder.icmp_signed(">=", value, _WORD(low)), builder.icmp_signed("<=", value, high))
        )

    def _tensor(self, part: Part, name: str) -> llvm.Value:
        return self.turn.argument(_of_port(self.nest.ports.index(part.ref), name))

    def _survey(self, flow: Dataflow) -> None:
        op, builder = flow.op, self.builder
        words = (flow.scalar, *(word for word, _ in flow.limits), *(part.ref for part in flow.in_ub()))
        values = {word: self._value(word, surveying=True) for word in words}
        for word, rule in flow.limits:
            must_fill = self.nest.whole and op and op.handler is registers.first_lanes
            self._require_within(
                values[word], REPEAT // op.row.width if op and must_fill else rule.low, _WORD(rule.high)
            )
        for part in flow.in_ub():
            offset = builder.ashr(values[part.ref], _WORD(REGION_BITS))
            self._require_within(offset, 0, builder.sub(self._tensor(part, "size"), _WORD(part.nbytes)))
            # One test serves for two rules: the ref is still in its port's tensor, and its place is aligned.
            origin = builder.sub(builder.shl(self._tensor(part, "start"), _WORD(REGION_BITS)), self.regions[part.ref])
            stray = builder.and_(builder.add(values[part.ref], origin), _WORD((part.alignment << REGION_BITS) - 1))
            self._require(builder.icmp_signed("==", stray, _WORD(0)))

    def _holding(self, word: llvm.Value) -> Iteration:
        """A turn whose only operand is this address or scalar."""
        return Iteration(self.unit, lambda _: word, _WORD(0))

    def _at(self, part: Part) -> Iteration:
        base = self._tensor(part, "base") if part.alignment else self.turn.argument(_argument("registers"))
        return self._holding(self.builder.add(base, self.builder.ashr(self._value(part.ref), _WORD(REGION_BITS))))

    def _read(self, part: Part, dtype: DType) -> Lanes:
        if not part.alignment and part.ref in self.values:
            return self.values[part.ref].view(dtype)
        if not part.alignment and (width := dict(self.nest.full).get(part.ref)):
            return (self._empty_mask(width) + 1).view(dtype)
        return self._at(part).load(0, dtype, 8 * part.nbytes // bits_of(dtype))

    def _execute(self, flow: Dataflow) -> None:
        op, last = flow.op, self._holding(self._value(flow.scalar))
        if op and op.handler is registers.first_lanes:
            results = [self._first_lanes(op, last)]
        elif op and op.instruction is DECLARE:
            results = [self.unit.constant(JUNK_BYTE, U8, REPEAT)]
        else:
            results = compute(flow, self._read, partial(last.scalar, 0))
        for part, lanes in zip(flow.results, results, strict=True):
            if flow.store_mask is not None:
                mask = self._read(Part(flow.store_mask), UNSIGNED_OF_BITS[8 * REPEAT // lanes.count])
                lanes = where((mask & 1).differs(0), lanes, self._read(part, lanes.dtype))
            if part.alignment:
                self._at(part).store(0, lanes)
            else:
                self.values[part.ref] = lanes

    def _empty_mask(self, width: int) -> Lanes:
        """As `UpdateMask` leaves it. Adding 1 to a lane enables it."""
        bits = int.from_bytes(bytes([DATA_INDEPENDENT] * width))
        return self.unit.constant(bits, UNSIGNED_OF_BITS[8 * width], REPEAT // width)

    def _first_lanes(self, op: Op, count: Iteration) -> Lanes:
        empty, every = self._empty_mask(op.row.width), op.row.options[registers.EVERY] or 1
        if self.nest.whole:
            return empty + 1
        limit = count.scalar(0, S64, empty.count).call("smin", REPEAT).resize(S32)
        numbers = numbered(empty, S32, [REPEAT if lane % every else lane for lane in range(empty.count)])
        return empty | (numbers < limit).resize(empty.dtype)

    def _write_back(self) -> None:
        for ref, lanes in self.values.items():
            if ref in self.nest.kept:
                self._at(Part(ref)).store(0, lanes)
        self.values = {}
