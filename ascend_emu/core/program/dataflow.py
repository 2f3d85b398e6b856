"""Instructions as parts of one compiled loop: what each reads and writes, and the code that it emits."""

from collections.abc import Callable
from typing import NamedTuple

from ascend_emu.core.machine.state import IN_REGISTERS, REPEAT
from ascend_emu.core.program.ir import Issue, Word
from ascend_emu.core.reg import permute, reduce, registers
from ascend_emu.core.stream.ops import Op, Operand, Within
from ascend_emu.dtypes import U8, UNSIGNED_OF_BITS, DType
from ascend_emu.isa.control import LOCAL_MEM_BAR, LOOP
from ascend_emu.isa.cross_lane import rewired
from ascend_emu.isa.lanes import Lanes, bits_of, where

_LANE_HANDLERS = (registers.on_registers, registers.load, registers.store, reduce.reduce)


class Unfusable(Exception):
    pass


class Part(NamedTuple):
    """An operand of a record: a register, or bytes of UB."""

    ref: Word
    nbytes: int = REPEAT
    alignment: int = 0  # in UB; 0 for a register


class Dataflow(NamedTuple):
    op: Op | None  # None only passes its source on
    sources: tuple[Part, ...]
    results: tuple[Part, ...]
    scalar: Word = 0
    limits: tuple[tuple[Word, Within], ...] = ()  # on its fields
    store_mask: Word | None = None

    def in_ub(self) -> list[Part]:
        return [part for part in (*self.sources, *self.results) if part.alignment]


def dataflow_of(record: Issue) -> Dataflow:
    op, options = record.op, record.op.row.options

    def part(field: int, nbytes: int) -> Part:
        rule = op.rules[2 + field]
        assert isinstance(rule, Operand)
        if rule.spaces != IN_REGISTERS:
            return Part(record.fields[field], nbytes, rule.alignment or op.row.width)
        if nbytes < REPEAT and op.lanes:
            raise Unfusable
        return Part(record.fields[field])

    fields = zip(record.fields, op.labels[2:], op.rules[2:], strict=True)
    limits = tuple((word, rule) for word, label, rule in fields if label and isinstance(rule, Within))
    if op.instruction in (LOOP, LOCAL_MEM_BAR):
        return Dataflow(op, (), (), limits=limits)
    if op.handler in (registers.first_lanes, registers.declare):
        return Dataflow(op, (), (Part(record.fields[0]),), record.fields[1], limits)
    if op.handler is permute.rewire and not options[permute.FLAGS] & permute.MERGING:
        present = [field for field, label in enumerate(op.labels[2:]) if label]  # of two results, two sources, a mask
        results = tuple(part(field, options[permute.LANES] * op.row.width) for field in present if field < 2)
        return Dataflow(
            op, tuple(part(field, options[permute.SOURCE_BYTES]) for field in present if field >= 2), results
        )
    if op.lanes is None or op.handler not in _LANE_HANDLERS:
        raise Unfusable
    parts = tuple(part(k, op.lanes.count * bits_of(dtype) // 8) for k, dtype in enumerate(op.lanes.operands))
    masked = op.handler is registers.store and not options[registers.UNMASKED]
    scalar = 0 if op.lanes.scalar is None else record.fields[-1]
    return Dataflow(op, parts[1:], parts[:1], scalar, limits, record.fields[2] if masked else None)


def compute(flow: Dataflow, read: Callable[[Part, DType], Lanes], scalar: Callable[[DType, int], Lanes]) -> list[Lanes]:
    """Each result. `read` gives a source as lanes of a type, and `scalar` so many lanes of the record's scalar."""
    op = flow.op
    if op is None or not flow.results:
        return [read(part, U8) for part in flow.sources]
    types = op.lanes.operands[1:] if op.lanes else [UNSIGNED_OF_BITS[8 * op.row.width]] * len(flow.sources)
    sources = [read(part, dtype) for part, dtype in zip(flow.sources, types, strict=True)]
    if op.lanes:
        count = 8 * flow.results[0].nbytes // bits_of(op.lanes.operands[0])
        return [op.lanes.compute(*sources, *([] if op.lanes.scalar is None else [scalar(op.lanes.scalar, count)]))]
    mask = sources.pop() if op.labels[-1] else None
    results = rewired(op.wiring, sources, len(flow.results))  # type: ignore[attr-defined]
    if op.row.options[permute.FLAGS] & permute.OF_MASKS:
        return [each & int.from_bytes(b"\1" * op.row.width) for each in results]
    return results if mask is None else [where((mask & 1).differs(0), results[0], 0)]
