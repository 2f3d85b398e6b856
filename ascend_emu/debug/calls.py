"""The call of a traced vector function, expanded into the records that a plain call would have issued."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ascend_emu.api.python.symbols import Symbol
from ascend_emu.api.python.tracer import Call, declare_op
from ascend_emu.api.reg.function import marker_op
from ascend_emu.core import sync
from ascend_emu.core.jit.structs import allocate
from ascend_emu.core.machine.dispatch import perform
from ascend_emu.core.machine.state import REGION_BITS, REPEAT, Machine
from ascend_emu.core.program import interpreter, ir
from ascend_emu.core.program.ir import Issue, Term, issues_in, rewrite
from ascend_emu.core.stream import ops
from ascend_emu.core.stream.ops import Op, ops_of
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.stacks import Stack
from ascend_emu.debug.copies import OUT_OF_SCOPE, View, leaves, rebuild
from ascend_emu.debug.search import record_starts
from ascend_emu.isa import control
from ascend_emu.isa.instruction import Unit
from ascend_emu.isa.mode import REGISTER_ARCH, Mode

_MOST_WORDS = 1 << 23  # a call that expands to more is one step
_OPS = ops_of(Mode(REGISTER_ARCH))


def is_instruction(op: Op) -> bool:
    """Whether execution stops before it. Other records only mark the structure of a stream."""
    return op.unit is not Unit.MARKER or op.instruction is control.END


def record_at(words: Array, start: int) -> tuple[Op, bytes]:
    op = ops.OPS[words[start]]
    return op, words[start : start + len(op.codes)].tobytes()


@cache
def _values_op(count: int) -> Op:
    return Op(control.LOOP, sync.nothing, extra="q" * count)


class _Variant(Call):
    """A function's program with each record replaced or dropped. It is only ever captured."""

    def __init__(self, call: Call, change: Callable[[Issue], Issue | None]) -> None:
        super().__init__(call.name, call.codes[2:], rewrite(call.statements, change), 0)
        self.row.handler = self.handler.address

    def capture(self, record: bytes) -> Array | None:
        """The records that it issues for a call's arguments, unless they are too many or the call breaks down."""
        machine, words = allocate(Machine), np.empty(1 << 16, np.int64)
        machine.ops = ops.ROWS_ADDRESS
        call = np.frombuffer(record, np.int64).copy()
        call[0] = self.id
        while True:
            machine.capture, machine.capture_end = words.ctypes.data, words.ctypes.data + words.nbytes
            machine.fuel = _MOST_WORDS
            perform(machine, call.ctypes.data)
            count = (machine.capture - words.ctypes.data) // 8
            if machine.faulted or machine.resume or count > _MOST_WORDS:
                return None
            if count <= len(words):
                return words[:count]
            words = np.empty(count, np.int64)


class Function:
    """The instructions in a trace, numbered in the order of its text."""

    def __init__(self, call: Call) -> None:
        self.call, self.issues = call, list(issues_in(call.statements))
        numbers = {id(issue): number for number, issue in enumerate(self.issues)}
        self.stacks: list[Stack] = [call.stacks[id(issue)][1] for issue in self.issues]
        self.sites = np.array([issue.site for issue in self.issues], np.int64)
        self.shown = np.array([*(is_instruction(issue.op) for issue in self.issues), False])
        self.numbered = _Variant(call, lambda issue: issue._replace(site=numbers[id(issue)]))
        self._evaluators: dict[int, tuple[list[Term], _Variant]] = {}

    def evaluator(self, number: int) -> tuple[list[Term], _Variant]:
        """The terms in an instruction's stack, and a program that issues their values each time it comes there."""
        if number not in self._evaluators:
            values = (leaf for frame in self.stacks[number] for each in frame.values for _, leaf in leaves("", each))
            held = (each.ref if type(each) is View else each for each in values)
            wanted = self.issues[number]
            live = next(live for issue, live in _in_scope(self.call.statements, frozenset()) if issue is wanted)
            terms = list(dict.fromkeys(each.term for each in held if type(each) is Symbol))
            terms = [term for term in terms if all(x.action == ir.ARGUMENT or x in live for x in ir.leaves(term))]
            mark = Issue(_values_op(len(terms)), 0, tuple(terms))
            self._evaluators[number] = terms, _Variant(self.call, lambda issue: mark if issue is wanted else None)
        return self._evaluators[number]


def _in_scope(block: ir.Block, live: frozenset[Term]) -> Iterator[tuple[Issue, frozenset[Term]]]:
    """Each instruction, with the indices and variables that exist there."""
    for statement in block:
        if isinstance(statement, ir.Repeat):
            yield from _in_scope(statement.body, live | {statement.counter})
        elif isinstance(statement, ir.Assign):
            live |= {statement.variable}
        else:
            yield statement, live


function_of = cache(Function)


class Expansion:
    def __init__(self, function: Function, record: bytes, body: Array) -> None:
        self.function, self._record = function, record
        site, registers = np.frombuffer(record, np.int64)[1], function.call.row.options[interpreter.REGISTERS_USED]
        head = [_OPS[marker_op, control.ENTER].id, site]
        for number in range(registers):
            head += [_OPS[declare_op,].id, site, number * REPEAT << REGION_BITS, 0]
        self.words = np.concatenate([head, body, [_OPS[marker_op, control.LEAVE].id, site]])
        self.starts = record_starts(self.words)
        sites = self.starts[1 + registers : -1] + 1
        self.issues = np.concatenate([[-1] * (1 + registers), self.words[sites], [-1]])  # -1 is none of the trace's
        self.words[sites] = function.sites[self.words[sites]]
        self._values: dict[int, tuple[Array, Array | None]] = {}
        ops.link()

    def __len__(self) -> int:
        return len(self.starts)

    def encoded(self, index: int) -> tuple[Op, bytes]:
        return record_at(self.words, self.starts[index])

    @cached_property
    def shown(self) -> Array:
        return np.flatnonzero(self.function.shown[self.issues])

    def looping_depth(self, before: int, after: int) -> int | None:
        """If a loop starts another iteration between two records, how many of the function's frames are around it."""
        issues = self.issues[before : after + 1].tolist()
        heads = [second - 1 for first, second in pairwise(issues) if 0 <= second <= first]
        return min((len(self.function.stacks[head]) for head in heads), default=None)

    def stack(self, index: int) -> Stack:
        """The function's frames at a record, with numbers in place of symbols."""
        number = int(self.issues[index])
        if number < 0:
            return ()
        terms, evaluator = self.function.evaluator(number)
        if number not in self._values:
            self._values[number] = np.flatnonzero(self.issues == number), evaluator.capture(self._record)
        visits, table = self._values[number]
        row: Any = [] if table is None else table.reshape(len(visits), -1)[np.searchsorted(visits, index), 2:]
        known = dict(zip(terms, row, strict=False))

        def concrete(value: Any) -> Any:
            if type(value) is Symbol:
                word = known.get(value.term)
                return OUT_OF_SCOPE if word is None else (word.view(np.float64) if value.is_float else word).item()
            if type(value) is View and type(value.ref) is Symbol:
                ref = concrete(value.ref)
                return ref if ref is OUT_OF_SCOPE else View(ref, value.dtype, is_mask=value.is_mask)
            return rebuild(value, lambda members: map(concrete, members))

        return tuple(
            frame._replace(values=tuple(map(concrete, frame.values))) for frame in self.function.stacks[number]
        )


def expand(record: bytes) -> Expansion | None:
    function = function_of(ops.OPS[np.frombuffer(record, np.int64)[0]])
    body = function.numbered.capture(record)
    return None if body is None else Expansion(function, record, body)
