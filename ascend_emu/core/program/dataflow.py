"""Register instructions as parts of one compiled loop: what each reads and writes, and the code that it emits."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from ascend_emu.core.jit.simd import Loop
from ascend_emu.core.machine.state import DATA_INDEPENDENT, IN_REGISTERS, REPEAT
from ascend_emu.core.program.guards import WORTH_COMPILING
from ascend_emu.core.program.ir import Issue
from ascend_emu.core.program.terms import Term
from ascend_emu.core.reg import permute, reduce, registers
from ascend_emu.core.stream.ops import Op, Operand
from ascend_emu.dtypes import UNSIGNED_OF_BITS, DType
from ascend_emu.isa.cross_lane import rewired
from ascend_emu.isa.lanes import Lanes, Unit, bits_of, where

_LANE_HANDLERS = (registers.on_registers, registers.load, registers.store, reduce.reduce)
_waiting: list[tuple[Op, Loop]] = []
_lock = threading.Lock()

Word = Term | int


class Unfusable(Exception):
    pass


class Part(NamedTuple):
    """An operand of a record: a whole register, or bytes of UB."""

    field: int
    ref: Word
    nbytes: int
    in_ub: bool


class Dataflow(NamedTuple):
    record: Issue
    sources: list[Part]
    results: list[Part]
    store_mask: Word | None = None


def compile_when_hot(op: Op, loop: Loop) -> None:
    with _lock:
        _waiting.append((op, loop))


def compile_hot_loops() -> None:
    with _lock:
        for op, loop in [each for each in _waiting if each[0].row.heat >= WORTH_COMPILING]:
            op.row.loop = loop.address("a vector function")
            _waiting.remove((op, loop))


def in_registers(record: Issue, field: int) -> bool:
    label, rule = record.op.labels[2 + field], record.op.rules[2 + field]
    return bool(label) and isinstance(rule, Operand) and rule.spaces == IN_REGISTERS


def dataflow_of(record: Issue) -> Dataflow:
    op, options = record.op, record.op.row.options

    def part(field: int, nbytes: int) -> Part:
        in_ub = not in_registers(record, field)
        if not in_ub and nbytes < REPEAT and op.lanes:
            raise Unfusable
        return Part(field, record.fields[field], nbytes if in_ub else REPEAT, in_ub)

    if op.handler is permute.rewire and not options[permute.FLAGS] & permute.MERGING:
        present = [field for field, label in enumerate(op.labels[2:]) if label]  # of two results, two sources, a mask
        sources = [part(field, options[permute.SOURCE_BYTES]) for field in present if field >= 2]
        results = [part(field, options[permute.LANES] * op.row.width) for field in present if field < 2]
        return Dataflow(record, sources, results)
    if op.lanes is None or op.handler not in _LANE_HANDLERS:
        raise Unfusable
    result, *sources = (part(k, op.lanes.count * bits_of(dtype) // 8) for k, dtype in enumerate(op.lanes.operands))
    masked = op.handler is registers.store and not options[registers.UNMASKED]
    return Dataflow(record, sources, [result], record.fields[2] if masked else None)


def compute(
    flow: Dataflow, read: Callable[[Part, DType, int], Lanes], scalar: Callable[[DType, int], Lanes]
) -> list[Lanes]:
    """Each result. `read` and `scalar` give so many lanes of a source, and of the record's scalar."""
    op = flow.record.op
    types = op.lanes.operands[1:] if op.lanes else [UNSIGNED_OF_BITS[8 * op.row.width]] * len(flow.sources)
    sources = [
        read(part, dtype, 8 * part.nbytes // bits_of(dtype)) for part, dtype in zip(flow.sources, types, strict=True)
    ]
    if op.lanes:
        scalars = [] if op.lanes.scalar is None else [scalar(op.lanes.scalar, op.lanes.count)]
        return [op.lanes.compute(*sources, *scalars)]
    mask = sources.pop() if op.labels[-1] else None
    results = rewired(op.wiring, sources, len(flow.results))  # type: ignore[attr-defined]
    if op.row.options[permute.FLAGS] & permute.OF_MASKS:
        return [each & int.from_bytes(b"\1" * op.row.width) for each in results]
    return results if mask is None else [where((mask & 1).differs(0), results[0], 0)]


def empty_mask(unit: Unit, width: int) -> Lanes:
    """As `UpdateMask` leaves it. Adding 1 to a lane enables it."""
    bits = int.from_bytes(bytes([DATA_INDEPENDENT] * width))
    return unit.constant(bits, UNSIGNED_OF_BITS[8 * width], REPEAT // width)
