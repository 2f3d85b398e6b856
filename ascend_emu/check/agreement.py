"""Copies to GM that overlap with the same bytes may land in either order, as a tail that steps back does.

That must be so by design, and not by the luck of this data. So the cores that made them run once more, on noise in
place of the arrays, and the copies must agree again.
"""

import ctypes
from array import array
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from ascend_emu.check.entries import ENTRY_BYTES, Entry, array_at, end_of
from ascend_emu.check.findings import Finding, Tally
from ascend_emu.check.gm_log import log_traffic
from ascend_emu.check.state import CHECKER_STATE, CheckerState, give_back, take_state
from ascend_emu.core.jit.intrinsics import item, peek, poke, store
from ascend_emu.core.jit.native import native
from ascend_emu.core.machine.memory import host_of, region_of
from ascend_emu.core.machine.state import BLOCK, COMBINE, FLUSH, REGION_BITS, REGION_MASK, Machine, Traffic
from ascend_emu.core.stream.ops import records
from ascend_emu.core.stream.runner import Execution, Observer
from ascend_emu.isa import control

MOST_BYTES = 16 << 20  # of the streams that are kept for a second run
_PAGE = 4096


def agree(earlier: Entry, later: Entry) -> bool:
    """Whether two copies write the same where they overlap; or of two atomic ones, whether one adds nothing."""
    start, stop = max(earlier.address, later.address), min(end_of(earlier), end_of(later))
    ours, theirs = (_edge(entry, start, stop) for entry in (earlier, later))
    if later.kind == COMBINE:
        return not (earlier.commutes or later.commutes) and bytes(min(stop - start, BLOCK)) in (ours, theirs)
    if (later.repeated == earlier.time and later.core == earlier.core) or (earlier.zeros and later.zeros):
        return True
    return stop - start < BLOCK and ours is not None and ours == theirs


def _edge(entry: Entry, start: int, stop: int) -> bytes | None:
    """What a copy wrote to these bytes, if they lie within a block of either end; or a block of it, if all is zeros."""
    if entry.zeros and entry.has_edges:
        return bytes(min(stop - start, BLOCK))
    head, tail = start - entry.address, start - (end_of(entry) - BLOCK)
    at = head if stop - entry.address <= BLOCK else BLOCK + tail if tail >= 0 else None
    return bytes(entry.edges)[at : at + stop - start] if entry.has_edges and at is not None else None


class Doubts:
    """The overlaps that agree on this data, and the streams that made them."""

    def __init__(self) -> None:
        self._findings: dict[Hashable, list[Finding]] = {}  # the first and the last that are alike
        self._streams: list[tuple[int, bytes | bytearray]] = []
        self._nbytes = 0

    def __bool__(self) -> bool:
        return bool(self._findings)

    def keep(self, core: int, words: bytes) -> None:
        self._nbytes += len(words)
        if self._nbytes > MOST_BYTES:
            return
        if self._streams and self._streams[-1][0] == core:  # a core that reads values runs in many short pieces
            last = self._streams[-1][1]
            self._streams[-1] = core, (bytearray(last) if isinstance(last, bytes) else last).__iadd__(words)
        else:
            self._streams.append((core, words))

    def add(self, finding: Finding) -> None:
        key = finding.cause, finding.earlier.core, finding.later.core, finding.stop - finding.start
        self._findings.setdefault(key, [])[1:] = [finding]

    def settle(self, execution: Execution, arrays: Any) -> Tally:
        """Those that were luck. Cores that are alike stand for each other."""
        lengths, lucky = Counter[int](), Tally()
        findings = [each for alike in self._findings.values() for each in alike]
        for core, words in self._streams:
            lengths[core] += len(words)
        samples = {
            (each.cause, each.stop - each.start, lengths[each.earlier.core], lengths[each.later.core]): each
            for each in reversed(findings)
        }
        cores = {entry.core for each in samples.values() for entry in (each.earlier, each.later)}
        cores -= {core for core in cores if self._passes_scalars(core)}
        logs = _Trial(execution, arrays).run((core, bytes(words)) for core, words in self._streams if core in cores)
        for each in findings:
            pair = [_entry(logs.get(entry.core, b""), entry.time) for entry in (each.earlier, each.later)]
            if pair[0] and pair[1] and not agree(pair[0], pair[1]):
                lucky.add(each)
        return lucky

    def _passes_scalars(self, core: int) -> bool:
        """What goes through the scalar unit is fixed in the stream, and would not follow the noise."""
        used = {op.instruction for each, words in self._streams if each == core for op, _ in records(bytes(words))}
        return {control.GET_VALUE, control.SET_VALUE} <= used


def _entry(log: bytes | bytearray, time: int) -> Entry | None:
    return Entry.from_buffer_copy(log, (time - 1) * ENTRY_BYTES) if time * ENTRY_BYTES <= len(log) else None


class _Trial(Observer):
    """Its arrays take up memory only where they are touched."""

    def __init__(self, execution: Execution, arrays: Any) -> None:
        self._arrays, self._states, self._logs = arrays, dict[int, CheckerState](), dict[int, bytearray]()
        # Integers may be offsets, which noise would send astray.
        real = [execution.data_dependent and each.dtype.kind in "iu" for each in execution.arrays]
        pairs = list(zip(execution.arrays, real, strict=True))
        spaces = [np.array(each) if keep else np.empty(each.nbytes + _PAGE, np.uint8) for each, keep in pairs]
        self._filled = [np.full(each.nbytes // _PAGE + 1, keep) for each, keep in pairs]
        self._table = array("q", [0, *(each.ctypes.data for each in self._filled)])
        self._execution = Execution(execution.chip, execution.regions, spaces, observer=self)

    def run(self, streams: Iterator[tuple[int, bytes]]) -> dict[int, bytearray]:
        """Each core's entries; none, if the noise has led to a fault."""
        execution, machines = self._execution, dict[int, Machine]()
        for core, words in streams:
            machines[core] = machines.get(core) or execution.open(core)
            execution.feed(machines[core], words)
        for machine in machines.values():
            execution.close(machine)
        execution.observer = None
        return {} if execution.faulted else self._logs

    def start(self, machine: Machine) -> None:
        state = self._states[machine.core] = take_state(ctypes.addressof(self._arrays))
        state.gm.filled, self._logs[machine.core] = self._table.buffer_info()[0], bytearray()
        machine.on_traffic, machine.observer_state = _fill_and_log.address, ctypes.addressof(state)

    def pause(self, machine: Machine) -> None:
        log = self._states[machine.core].gm
        self._logs[machine.core] += log.entries.take(ENTRY_BYTES)
        machine.diverged = log.overwritten.count = 0

    def stop(self, machine: Machine) -> None:
        give_back(self._states.pop(machine.core))


@native
def _fill_and_log(m: Machine, t: Traffic) -> None:
    """The noise depends only on the address, and is of moderate size and either sign in every float type."""
    log, number = item(CHECKER_STATE, m.observer_state, 0).gm, t.ref & REGION_MASK
    if t.kind < FLUSH:
        region, offset, filled = region_of(m, t.ref), t.ref >> REGION_BITS, peek(log.filled + 8 * number, np.int64)
        base = array_at(log.arrays, number).base
        for run in range(t.count):
            start = offset + run * t.pitch
            for page in range(max(start, 0) // _PAGE, min(start + t.nbytes, region.size) // _PAGE + 1):
                for k in range(page * _PAGE // 2, 0 if peek(filled + page, np.uint8) else (page + 1) * _PAGE // 2):
                    seed = ((base if base >= 0 else number << 40) // 2 + k) * 0x2545F4914F6CDD1D
                    noise = (seed ^ seed >> 29) * 0x2545F4914F6CDD1D >> 40
                    store(host_of(m, region.start), k, np.uint16(noise & 0x83FF | 0x3C00))
                poke(filled + page, np.uint8(1))
    log_traffic(m, t)
