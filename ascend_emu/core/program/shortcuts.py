"""What a core that nobody checks or observes does in place of performing each record.

A run of elementwise instructions that keeps coming back, word for word, is done by one compiled loop. Copies between GM
and UB may be put off, so that compiled loops work on GM itself; see `loans`.
"""

import ctypes
import threading
from array import array
from ctypes import Structure, c_int64, c_uint8
from typing import Annotated, Any

import numpy as np

from ascend_emu.core.dma import transfers
from ascend_emu.core.jit.hot import HOT_LOOP
from ascend_emu.core.jit.intrinsics import address_of, item, peek
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import allocate, memcmp, numba_type, struct
from ascend_emu.core.machine.memory import field_of, place_of, region_of
from ascend_emu.core.machine.state import IN_REGISTERS, LANEWISE, OP_ROW, REGISTERS, SIGNAL, WAIT, WIRED, Machine, OpRow
from ascend_emu.core.program import loans
from ascend_emu.core.program.fuse import plan_of
from ascend_emu.core.program.guards import PLAN, run_compiled
from ascend_emu.core.program.runs import Run, is_elementwise, mask_of
from ascend_emu.core.stream.ops import MAX_OPS, OPS, Op, Operand
from ascend_emu.core.stream.runner import Execution
from ascend_emu.isa.instruction import Unit

WORTH_SHORTCUTS = 1 << 20  # bytes in a launch's arrays
WORTH_STUDYING = 8192  # repeats of one record; about as long as Python takes over it
_RECORD_REPEATS = 8  # what performing a record costs besides its repeats
_REGISTER_REPEATS = 8  # what a register instruction costs, by which a loop's patience is counted
_SLOTS = 1 << 13
_MOST_BYTES = 16 << 20  # of the records of all known runs
_COPIES = (transfers.copy_count, transfers.copy_blocks, transfers.copy_padded)
_BY_OPERANDS = (Unit.REG, Unit.SCALAR, Unit.SYNC, Unit.MARKER)  # their records name all the memory that they touch

# Kinds of op, besides copies: one that touches no memory, a register's load or store, and those that may touch any.
_INERT, _NARROW, _ELEMENTWISE, _OTHER = range(loans.COPY + 1, loans.COPY + 5)


@struct
class KnownRun(Structure):
    key: int
    words: int  # an address
    nbytes: int
    records: int
    iterations: int
    plan: int  # an address
    refs: int  # an address: one for each port,
    tensors: int  # and another: a ref, a start and a size for each tensor that it names
    tensor_count: int
    masks: Annotated[Any, c_int64 * 6]  # before it and after it; see `mask_of`


@struct
class Table(Structure):
    """By a hash of a record and the state before it. Threads share it, and a lost update costs only time."""

    worth_studying: int
    keys: Annotated[Any, c_int64 * _SLOTS]
    heats: Annotated[Any, c_int64 * _SLOTS]
    runs: Annotated[Any, c_int64 * _SLOTS]  # addresses
    kinds: Annotated[Any, c_uint8 * MAX_OPS]


@struct
class State(Structure):
    """What lies in `Machine.shortcuts`."""

    loans: Annotated[Any, loans.Loans]
    table: int  # an address
    slot: int  # of the last record, from 1, if its heat is to be counted
    is_waiting: int  # an earlier record is warming up, and its run would hold those that follow it
    hot_key: int  # of the record that Python is to study


KNOWN_RUN, TABLE, STATE = map(numba_type, (KnownRun, Table, State))


@native
def before_record(m: Machine, record: int, end: int) -> None:
    """Comes before each record, and sets `m.skipped` if it has done the work. In a vector function `end` is 0."""
    s, op = item(STATE, address_of(m.shortcuts), 0), item(OP_ROW, m.ops, peek(record, np.int64))
    table = item(TABLE, s.table, 0)
    kind = table.kinds[op.id]
    if end:
        s.loans.upcoming, s.loans.end, s.loans.kinds = record + 8 * op.words, end, address_of(table.kinds)
        if s.slot:
            table.heats[s.slot - 1] += m.repeats + _RECORD_REPEATS
        s.slot = 0
    if kind != _ELEMENTWISE and (kind != _INERT or op.role in (SIGNAL, WAIT)):
        s.is_waiting = 0
    if kind == _ELEMENTWISE and not s.is_waiting:
        _try_run(m, s, op, record, end)
    elif kind == loans.COPY and m.on_loop and loans.forward_copy(m, record):
        m.skipped, m.step = 8 * op.words, m.step + 1
    if s.loans.count and kind == _NARROW:
        loans.settle_register_access(m, op, record)
    elif s.loans.count and kind != _INERT and not m.skipped:
        loans.settle(m, 0, REGISTERS)


@native
def _try_run(m: Machine, s: State, op: OpRow, record: int, end: int) -> None:
    table, key = item(TABLE, s.table, 0), (m.mask_low * 3 + m.mask_high) * 5 + m.counter_site
    for k in range(op.words + 1):
        word = peek(record + 8 * k, np.int64) if k < op.words else place_of(m, field_of(record, 0))
        key = ((key ^ key >> 29) + word) * 0x2545F4914F6CDD1D
    slot = (key >> 32) % _SLOTS
    address = table.runs[slot]
    if address and _matches(m, item(KNOWN_RUN, address, 0), key, record, end):
        _do(m, s, item(KNOWN_RUN, address, 0), record)
        return
    if table.keys[slot] != key:
        table.keys[slot], table.heats[slot] = key, 0
    if table.heats[slot] >= table.worth_studying:
        table.heats[slot], s.hot_key, m.fuel = -1 << 62, key, 0
    else:
        s.slot, s.is_waiting = slot + 1, table.heats[slot] > 0


@inlined
def _matches(m: Machine, run: KnownRun, key: int, record: int, end: int) -> bool:
    if run.key != key or record + run.nbytes > end:
        return False
    differences = memcmp(record, run.words, run.nbytes)
    differences |= m.mask_low ^ run.masks[0] | m.mask_high ^ run.masks[1] | m.counter_site ^ run.masks[2]
    for at in range(run.tensors, run.tensors + 24 * run.tensor_count, 24):
        region = region_of(m, peek(at, np.int64))
        differences |= region.start ^ peek(at + 8, np.int64) | region.size ^ peek(at + 16, np.int64)
    return differences == 0


@inlined
def _do(m: Machine, s: State, run: KnownRun, record: int) -> None:
    """The loop does all its iterations or none, since its tensors are the ones that it was studied on."""
    plan = item(PLAN, run.plan, 0)
    loop = item(HOT_LOOP, plan.loop, 0)
    if not loop.address:
        loop.patience -= plan.weight * (run.iterations // _REGISTER_REPEATS)
    m.frame[0], s.loans.upcoming = 0, record + run.nbytes
    for k in range(plan.ports):
        m.frame[1 + k] = peek(run.refs + 8 * k, np.int64)
    run_compiled(m, plan, 0, run.iterations, 0)
    if m.frame[0]:
        m.mask_low, m.mask_high, m.counter_site = run.masks[3], run.masks[4], run.masks[5]
        m.skipped, m.step, m.fuel = run.nbytes, m.step + run.records, m.fuel - run.records
    else:
        s.is_waiting = m.fuel > 0


def _kind(op: Op) -> int:
    if op.handler in _COPIES or is_elementwise(op):
        return loans.COPY if op.handler in _COPIES else _ELEMENTWISE
    operands = [rule for label, rule in zip(op.labels, op.rules, strict=True) if label and isinstance(rule, Operand)]
    if op.unit in _BY_OPERANDS and all(rule.spaces == IN_REGISTERS for rule in operands):
        return _INERT
    return _NARROW if op.row.flow in (LANEWISE, WIRED) else _OTHER


class Shortcuts:
    """One serves the process."""

    def __init__(self) -> None:
        self.table: Table = allocate(Table)
        self.table.worth_studying = WORTH_STUDYING
        self._lock, self._ops_known, self._nbytes = threading.Lock(), 0, 0
        self._runs: list[KnownRun] = []
        self._retired: list[KnownRun] = []  # another thread may still be in one

    def start(self, machine: Machine, execution: Execution) -> None:
        """Copies are not put off while another thread could change what a checker is to see of them."""
        if execution.regions.nbytes >= WORTH_SHORTCUTS:
            machine.on_record = before_record.address
            if not (execution.checking and execution.is_shared):
                loans.attach(machine)
            machine.shortcuts[State.table.offset // 8] = ctypes.addressof(self.table)  # type: ignore[attr-defined]

    def resume(self, machine: Machine, words: bytes, at: int) -> None:
        if self._ops_known < len(OPS):
            with self._lock:
                new = OPS[self._ops_known :]
                for op in new:
                    self.table.kinds[op.id] = _kind(op)
                self._ops_known += len(new)
        if key := machine.shortcuts[word := State.hot_key.offset // 8]:  # type: ignore[attr-defined]
            machine.shortcuts[word] = 0
            self._learn(machine, key, words, at)

    def show(self, machine: Machine) -> None:
        loans.settle(machine, 0, REGISTERS)

    def _learn(self, machine: Machine, key: int, words: bytes, at: int) -> None:
        run = Run(machine, words, at)
        if not run.steps:
            return
        nest, members, refs = run.lower()
        plan = plan_of(nest, run.steps[0].op.lanes.mode, len(run.steps), range(1, len(refs) + 1), members)  # type: ignore[union-attr]
        held = array("q", words[at : at + run.nbytes]), array("q", refs), array("q", run.tensors())
        records, ports, tensors = (each.buffer_info()[0] for each in held)
        known = KnownRun(key, records, run.nbytes, run.records, run.iterations, ctypes.addressof(plan), ports, tensors)
        known.tensor_count, known.held = len(held[-1]) // 3, (plan, held)
        known.masks[:] = *mask_of(machine), *run.mask
        with self._lock:
            self._nbytes += run.nbytes
            if self._nbytes > _MOST_BYTES:
                self.table.runs[:] = self.table.heats[:] = [0] * _SLOTS
                self._retired, self._runs, self._nbytes = self._runs, [], run.nbytes
            self._runs.append(known)
            slot = (key >> 32) % _SLOTS
            # Should other records follow the same first one, they are studied too, but less readily.
            self.table.runs[slot], self.table.heats[slot] = ctypes.addressof(known), -8 * self.table.worth_studying - 1


SHORTCUTS = Shortcuts()
