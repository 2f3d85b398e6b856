"""Lowers a run of elementwise instructions over UB to one loop, which takes a strip of each tensor through them all.

Values pass from one instruction to the next in the host's registers. Only those that are still there when the run ends
are stored, so UB is left as the instructions would have left it.
"""

import ctypes
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ascend_emu.core.jit.structs import allocate
from ascend_emu.core.machine.dispatch import perform
from ascend_emu.core.machine.state import BLOCK, REGION_BITS, REGION_MASK, REPEAT, Machine, Region
from ascend_emu.core.program.dataflow import Dataflow, Part
from ascend_emu.core.program.emit import Nest
from ascend_emu.core.program.guards import MOST_PORTS, Member
from ascend_emu.core.program.ir import ADD, ARGUMENT, INDEX, MULTIPLY, Repeat, Term
from ascend_emu.core.stream.lane_functions import LaneFunction
from ascend_emu.core.stream.ops import OPS, Op
from ascend_emu.core.ub import elementwise, masks
from ascend_emu.isa.control import PIPE_BARRIER

_MOST_INSTRUCTIONS = 400
_MASK_HANDLERS = (masks.set_vector_mask, masks.reset_mask, masks.set_mask_mode)


def is_elementwise(op: Op) -> bool:
    is_plain = type(op.lanes) is LaneFunction and op.handler in (elementwise.by_count, elementwise.in_repeats)
    return is_plain and not (op.row.options[elementwise.SAME_BITS] or op.row.options[elementwise.SCALAR_BYTES])


def only_sets_up(op: Op) -> bool:
    return op.instruction is PIPE_BARRIER or op.handler in _MASK_HANDLERS


def mask_of(m: Machine) -> tuple[int, int, int]:
    return m.mask_low, m.mask_high, m.counter_site


class Span(NamedTuple):
    """The bytes of an operand, which a loop goes through at an even pace."""

    place: int
    nbytes: int

    @property
    def end(self) -> int:
        return self.place + self.nbytes

    def overlaps(self, other: "Span") -> bool:
        return self.place < other.end and other.place < self.end

    def covers(self, other: "Span") -> bool:
        return self.place <= other.place and other.end <= self.end

    def leads(self, other: "Span") -> bool:
        """Whether the loop comes to each byte that they share no later in this span than in the other."""
        ends = (max(self.place, other.place), min(self.end, other.end)) if self.overlaps(other) else ()
        return all((each - self.place) * other.nbytes <= (each - other.place) * self.nbytes for each in ends)


class _Step(NamedTuple):
    op: Op
    scalar: int
    spans: list[Span]  # the destination, then the sources


class Run:
    """The longest one that starts at a record in a stream. It may hold no instruction."""

    def __init__(self, machine: Machine, words: bytes, start: int) -> None:
        self.steps: list[_Step] = []
        self.refs: dict[Span, int] = {}
        self.loaded: dict[Span, None] = {}  # as they were before the run
        self.stored: dict[Span, int] = {}  # with the number of the step that left them
        self.iterations = self.nbytes = self.records = 0
        self.mask = mask_of(machine)  # after it
        self._sizes: set[int] = set()  # the counts and lengths that the iterations must share out evenly
        self._regions: dict[int, Region] = {}
        for op, record, m in _walk(machine, words, start):
            if not only_sets_up(op) and not self._add(op, record, m):
                break
            self.nbytes, self.records = self.nbytes + 8 * op.row.words, self.records + 1
            self.mask = mask_of(m)

    def _add(self, op: Op, record: int, m: Machine) -> bool:
        row, is_counted = op.row, op.handler is elementwise.by_count or m.counter_site
        if not m.repeats or m.run_count != 1 or m.runs[0] or not (is_counted or m.runs[1] == row.lanes):
            return False
        if self.steps and op.lanes.mode != self.steps[0].op.lanes.mode:  # type: ignore[union-attr]
            return False
        count, operands = (m.repeats - 1) * row.lanes + m.runs[1], list(zip(m.strides[: row.operands], row.bits))  # noqa: B905
        if any(
            each.block != BLOCK or 8 * each.repeat != row.lanes * bits or count * bits % 8 for each, bits in operands
        ):
            return False
        spans = [Span(each.place, count * bits // 8) for each, bits in operands]
        scalar = ctypes.c_int64.from_address(record + op.form.scalar.offset).value
        iterations = max(self.iterations, *(-(-span.nbytes // REPEAT) for span in spans))
        sizes = self._sizes | {count, *(span.nbytes for span in spans)}
        if any(size % iterations or (size // iterations).bit_count() != 1 for size in sizes):
            return False
        if len(self.steps) == _MOST_INSTRUCTIONS or not self._keeps_order(*spans):
            return False
        self._sizes, self.iterations, dst = sizes, iterations, spans[0]
        for span, (operand, _) in zip(spans, operands, strict=True):
            self.refs.setdefault(span, operand.ref)
            number = operand.ref & REGION_MASK
            self._regions[number] = Region.from_address(m.regions + number * ctypes.sizeof(Region))
        self.loaded |= dict.fromkeys(span for span in spans[1:] if span not in self.stored)
        self.stored = {span: k for span, k in self.stored.items() if not dst.covers(span)} | {dst: len(self.steps)}
        self.steps.append(_Step(op, scalar, spans))
        return True

    def _keeps_order(self, dst: Span, *sources: Span) -> bool:
        """Whether going strip by strip gives each byte the same loads and stores, in order, as going step by step."""
        for source in sources:
            writers = [span for span in self.stored if span.overlaps(source)]
            if writers and writers[-1] != source:
                return False
        loads = [*self.loaded, *(source for source in sources if source not in self.stored)]
        stores = [span for span in self.stored if not dst.covers(span)]
        return len(loads) + len(stores) < MOST_PORTS and all(span.leads(dst) for span in (*loads, *stores, *sources))

    def tensors(self) -> list[int]:
        """The number, start and size of each, which decide what its operands share."""
        return [word for number, region in self._regions.items() for word in (number, region.start, region.size)]

    def lower(self) -> tuple[Nest, list[Member], list[int]]:
        """The loop, its loads and stores, and its scalars, which are the refs at which its ports start."""
        index, spans = Term(INDEX, 0), list(self.loaded | self.stored)
        scalars = tuple(Term(ARGUMENT, k) for k in range(len(spans)))
        ports = {}
        for span, ref in zip(spans, scalars, strict=True):
            width = span.nbytes // self.iterations
            ports[span] = Part(Term(ADD, ref, Term(MULTIPLY, index, width << REGION_BITS)), width, 1)
        body, holders = [], dict(ports)
        for number, (op, scalar, (dst, *sources)) in enumerate(self.steps):
            value = Part(number, dst.nbytes // self.iterations)
            body.append(Dataflow(op, tuple(holders[span] for span in sources), (value,), scalar))
            holders[dst] = value
            if self.stored.get(dst) == number:
                body.append(Dataflow(None, (value,), (ports[dst],)))
        members = [
            Member(spans.index(span), ports[span].nbytes, writes, mask=-1)
            for writes, used in enumerate(([*self.loaded], [*self.stored]))
            for span in used
        ]
        nest = Nest(Repeat(index, 0, tuple(body)), scalars, tuple(each.ref for each in ports.values()))  # type: ignore[arg-type]
        return nest, members, [self.refs[span] for span in spans]


def _walk(machine: Machine, words: bytes, start: int) -> Iterator[tuple[Op, int, Machine]]:
    """Each record that could belong to a run, with a machine that has just laid it out without computing."""
    m = allocate(Machine)
    for name in (
        "ub_bytes",
        "has_registers",
        "has_mask_register",
        "ops",
        "regions",
        "region_count",
        "mask_low",
        "mask_high",
        "counter_site",
    ):
        setattr(m, name, getattr(machine, name))
    first = np.frombuffer(words, np.uint8).ctypes.data
    m.probe, record, end = -1, first + start, first + len(words)
    while record < end and (is_elementwise(op := OPS[ctypes.c_int64.from_address(record).value]) or only_sets_up(op)):
        perform(m, record)
        if m.report_count:
            return
        yield op, record, m
        record += 8 * op.row.words
