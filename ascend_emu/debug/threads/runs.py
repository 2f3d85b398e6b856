"""What one thread has done in a call: each instruction with its result, grouped into the steps that a user takes."""

import ctypes
from collections.abc import Hashable, Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.core import sync
from ascend_emu.core.machine.state import IN_GM, REGION_BITS
from ascend_emu.core.simt.blocks import CallRecord
from ascend_emu.core.simt.calls import CallOp, Compiled
from ascend_emu.core.simt.code import BUILTINS, FREE, dtype_of
from ascend_emu.core.simt.state import OFFSET_BITS, SHARED, pointer
from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.regions import Array, Regions
from ascend_emu.core.stream.stacks import Frame, Stack
from ascend_emu.dtypes import DType
from ascend_emu.errors import Thread
from ascend_emu.ir import Constant, Instruction, Value
from ascend_emu.isa.threads import SIMT_CALL

_ACTIONS = {"barrier": "asc_syncthreads", "fence": "asc_threadfence", "shuffle": "asc_shfl", "ballot": "asc_ballot"}
_ACTIONS |= {"print": "printf", **{name: name for name in ("load", "store", "copy", "fill")}}


def action_of(each: Instruction) -> str:
    """What a step is named after, if this is in it."""
    return (
        f"asc_{each.opcode}_{each.detail[0]}" if each.opcode in ("atomic", "reduce") else _ACTIONS.get(each.opcode, "")
    )


@cache
def _op(action: str) -> Op:
    return Op(SIMT_CALL, sync.nothing, name=action or "arithmetic")


class Issue(NamedTuple):
    op: Op


class Function:
    """The instructions of a compiled function, by their numbers. It has the parts of `calls.Function`."""

    def __init__(self, compiled: Compiled) -> None:
        self.code, self.plan, self.instructions = compiled.code, compiled.plan, compiled.plan.instructions
        self.issues = [Issue(_op(action_of(each))) for each in self.instructions]
        self.numbers = {each.name: k for k, each in enumerate(self.instructions) if each.name}
        self.labels = [label for label in self.plan.order for _ in self.plan.function.blocks[label]]
        places: dict[int | None, Stack] = {}
        for each in self.instructions:
            if each.location not in places:
                pairs = zip(self.code.locate(each), self.code.scopes(each), strict=True)
                places[each.location] = tuple(Frame(site, (), (), {}, hash(scopes[-1]), 0) for site, scopes in pairs)[
                    ::-1
                ]
        self.stacks = [places[each.location] if _is_shown(each) else () for each in self.instructions]
        lines: dict[Hashable, int] = {(): 0}
        keys = (tuple((frame.call, frame.line) for frame in stack if frame.line) for stack in self.stacks)
        self.lines = np.array([lines.setdefault(key, len(lines)) for key in keys])
        self.depths = np.array([len(places[each.location]) for each in self.instructions])
        self.acts = np.array([bool(action_of(each)) for each in self.instructions])

    @cached_property
    def names(self) -> set[str]:
        """All that an expression can use in some step."""
        outer = (names for each in self.instructions if each.opcode != "bind" for names in self.code.globals(each))
        return {each.detail.name for each in self.instructions if each.opcode == "bind"}.union(BUILTINS, *outer)

    @cached_property
    def bindings(self) -> dict[Hashable, list[int]]:
        """By scope."""
        found: dict[Hashable, list[int]] = {}
        for number, each in enumerate(self.instructions):
            if each.opcode == "bind":
                found.setdefault(each.detail.scope, []).append(number)
        return found


def _is_shown(each: Instruction) -> bool:
    return each.opcode == "bind" or not (each.opcode in FREE or (each.opcode == "br" and not each.operands))


@cache
def _function(compiled: Compiled) -> Function:
    return Function(compiled)


def function_of(op: CallOp) -> Function:
    return _function(op.compiled)


class Run:
    """An *index* counts the notes of the log. Steps count from 1, since 0 is before the call."""

    def __init__(
        self, op: CallOp, record: bytes, thread: Thread, regions: Regions, notes: Array, records: Array
    ) -> None:
        """`records` has, for each note, the record of the history in which it was made."""
        self.function, self.thread, self.regions, self.notes, self.records = (
            function_of(op),
            thread,
            regions,
            notes,
            records,
        )
        self.arguments = np.frombuffer(record, np.int64, offset=ctypes.sizeof(CallRecord))
        self.call, self.numbers = CallRecord.from_buffer_copy(record), notes["number"].copy()
        self.visits = cache(lambda number: np.flatnonzero(self.numbers == number))
        self._turns = cache(self._turns_at)
        self.starts = self._find_steps()
        self.shown = np.arange(1, len(self.starts) - 1)
        # A step goes by its action; or with none, by its first instruction.
        acts = np.append(np.flatnonzero(self.function.acts[self.numbers]), len(notes))
        first = acts[np.searchsorted(acts, self.starts[:-1])]
        self.indices = np.where(first < self.starts[1:], first, self.starts[:-1])
        self.issues = np.append(-1, self.numbers[self.indices[1:]])

    def _find_steps(self) -> Array:
        """One starts with each line, each turn of a loop, and each further action on a line."""
        located = np.flatnonzero(self.function.lines[self.numbers])
        numbers = self.numbers[located]
        starts = (np.diff(self.function.lines[numbers], prepend=0) != 0) | (np.diff(numbers, prepend=-1) <= 0)
        acts = np.flatnonzero(self.function.acts[numbers])
        starts[acts[np.diff(np.cumsum(starts)[acts], prepend=0) == 0]] = True
        return np.concatenate([[0], located[starts] if len(located) else [0], [len(self.numbers)]])

    def step_at(self, index: int) -> int:
        return max(int(np.searchsorted(self.starts, index, "right")) - 1, 1)

    def instruction(self, index: int) -> Instruction:
        return self.function.instructions[self.numbers[index]]

    def frames(self, step: int) -> Stack:
        """Without their variables."""
        start = self.starts[step]
        stack = self.function.stacks[self.numbers[start]]
        return tuple(each._replace(turn=int(self._turns(depth)[start])) for depth, each in enumerate(stack, 1))

    def _turns_at(self, depth: int) -> Array:
        loops = (np.diff(self.numbers) <= 0) & (self.function.depths[self.numbers[:-1]] <= depth)
        return np.append(0, np.cumsum(loops))

    def latest(self, number: int, index: int) -> int:
        """When an instruction last ran before an index, or -1."""
        visits = self.visits(number)
        return int(visits[k - 1]) if (k := np.searchsorted(visits, index)) else -1

    def source(self, operand: Value, index: int) -> int:
        """The index at which an operand was computed, or -1."""
        number = self.function.numbers.get(getattr(operand, "name", ""))
        return -1 if number is None else self.latest(number, index)

    def result(self, index: int) -> tuple[int, bool]:
        """Its bits, and whether they are junk."""
        return int(self.notes["bits"][index]), bool(self.notes["is_junk"][index])

    def value(self, operand: Value, index: int) -> tuple[int, bool]:
        if isinstance(operand, Constant):
            return operand.value or 0, False
        if (name := getattr(operand, "name", "")) in (plan := self.function.plan).parameters:
            return int(self.arguments[plan.parameters[name]]), name in plan.unset
        return self.result(at) if (at := self.source(operand, index)) >= 0 else (0, True)

    def operand(self, index: int, number: int) -> int:
        return self.value(self.instruction(index).operands[number], index)[0]

    def ref_of(self, word: int) -> int | None:
        """Of a pointer into GM or UB."""
        if not 0 < (region := (word >> OFFSET_BITS) - SHARED) < len(self.regions.extents):
            return None
        extent = self.regions[region]
        return word - pointer(SHARED + region, 0 if extent.space == IN_GM else extent.start) << REGION_BITS | region

    def place_of(self, word: int) -> int | None:
        return None if (ref := self.ref_of(word)) is None else self.regions[ref].start + (ref >> REGION_BITS)

    def span(self, index: int, *, of_source: bool = False) -> tuple[int, int]:
        """The pointer and the bytes of an access; of a copy, those that it writes or else reads."""
        each = self.instruction(index)
        if each.opcode in ("copy", "fill"):
            return self.operand(index, of_source), self.operand(index, 2)
        is_store = each.opcode == "store"
        return self.operand(index, is_store), (each.operands[0].type if is_store else each.type).width

    def dtype(self, index: int) -> DType:
        each = self.instruction(index)
        return dtype_of(each.operands[0].type if each.opcode == "store" else each.type)

    def accesses(self, *opcodes: str, before: int | None = None) -> Iterator[int]:
        chosen = np.array([each.opcode in opcodes for each in self.function.instructions])
        return iter(np.flatnonzero(chosen[self.numbers[:before]]).tolist())

    def moved(self, index: int) -> tuple[bytes, bool]:
        """What a load has read or a store written, and whether that is junk."""
        each = self.instruction(index)
        bits, is_junk = self.value(each.operands[0], index) if each.opcode == "store" else self.result(index)
        return as_bytes(bits, self.span(index)[1]), is_junk


def as_bytes(bits: Any, nbytes: int) -> bytes:
    return int(bits % (1 << 8 * nbytes)).to_bytes(nbytes, "little")
