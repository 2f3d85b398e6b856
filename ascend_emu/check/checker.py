"""The observer that a checked launch runs under."""

import ctypes
import mmap
import struct
from array import array
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import NamedTuple
from weakref import proxy

import numpy as np

from ascend_emu.check.gm_log import follow_workspace, is_tidy
from ascend_emu.check.gm_races import GmAnalysis
from ascend_emu.check.messages import race_in_ub
from ascend_emu.check.register_order import follow_call
from ascend_emu.check.state import CheckerState, Entry, new_state
from ascend_emu.check.ub_races import observe
from ascend_emu.core.jit.structs import numpy_type
from ascend_emu.core.machine.state import Machine
from ascend_emu.core.stream.runner import Execution, Observer
from ascend_emu.errors import Fault
from ascend_emu.isa.features import FEATURES, Feature

_ENTRY_BYTES, _LOG = ctypes.sizeof(Entry), CheckerState.log.offset
_SETTINGS = struct.Struct("7q")  # the first fields of a watch
_SHORT_LOG = 256  # entries; beyond that, comparing each with each is slower than sorting them
_ALLOCATION = 512  # the device aligns its arrays so
_SPARE_STATES = 64
_RECENT_CHUNKS = 256
_spare: list[CheckerState] = []


class Chunk(NamedTuple):
    """Part of one core's log."""

    batch: int
    core: int
    epoch: int  # how many barriers between all cores came before
    entries: bytes


class Checker(Observer):
    """Races in UB join the execution's faults as they happen; `finish` gives those in GM.

    `outputs` and `workspace` are indices into its arrays. With `eager`, a core's races with itself in GM are also
    looked for as it runs, which is slow.
    """

    def __init__(
        self,
        execution: Execution,
        kernel_site: Callable[[], int],
        auto_sync: bool,
        outputs: Sequence[int] = (),
        workspace: int | None = None,
        *,
        eager: bool = False,
    ) -> None:
        self.execution, self.auto_sync, self.eager = proxy(execution), auto_sync, eager
        self.kernel_site = kernel_site
        self.outputs, self.workspace = [index + 1 for index in outputs], 0 if workspace is None else workspace + 1
        self.bases = _lay_out(execution)
        of_calls = follow_call.address if Feature.REGISTERS in FEATURES[execution.chip.arch] else 0
        self._settings = (0, auto_sync, of_calls, self.bases.buffer_info()[0], 0, 0, 0)
        if workspace is not None and (nbytes := execution.arrays[workspace].nbytes):
            self._written = ctypes.c_char.from_buffer(mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY))
            following = (self.workspace, ctypes.addressof(self._written), follow_workspace.address)
            self._settings = (*self._settings[:4], *following)
        self.states: dict[int, CheckerState] = {}
        self.chunks: list[Chunk] = []
        self.epoch = 0

    def start(self, machine: Machine) -> None:
        try:
            state = _spare.pop()
        except IndexError:
            state = new_state()
        _SETTINGS.pack_into(state, 0, *self._settings)
        self.states[machine.core] = state
        machine.observer, machine.observer_state = observe.address, ctypes.addressof(state)

    def pause(self, machine: Machine) -> None:
        core = machine.core
        state = self.states[core]
        if state.race_count:
            races, execution = state.races[: state.race_count], self.execution
            execution.faults += [race_in_ub(state, race, core, execution.regions) for race in races]
            state.race_count = 0
        if count := state.log_count:
            entries, state.log_count = ctypes.string_at(machine.observer_state + _LOG, count * _ENTRY_BYTES), 0
            self.chunks.append(Chunk(self.execution.batches, core, self.epoch, entries))
            if self.eager:
                self._look_back(core, machine.step)

    def _look_back(self, core: int, step: int) -> None:
        memory = self._memory([chunk for chunk in self.chunks[-_RECENT_CHUNKS:] if chunk.core == core])
        self.execution.faults += [
            fault for fault in memory.races() if fault.severity == "error" and fault.step == step - 1
        ]

    def stop(self, machine: Machine) -> None:
        state = self.states.pop(machine.core)
        if len(_spare) < _SPARE_STATES:
            _spare.append(state)

    def barrier(self) -> None:
        self.epoch += 1

    def finish(self) -> list[Fault]:
        execution = self.execution
        self.chunks.sort(key=itemgetter(0, 1))  # the same order for any number of threads
        if self._is_tidy():
            return []
        memory = self._memory(self.chunks)
        faults = memory.races()
        if not execution.faulted:
            faults += memory.unwritten(self.outputs, self.workspace, self.kernel_site())
        execution.data_dependent |= memory.excused_by_data
        return faults

    def _is_tidy(self) -> bool:
        """Spares a small launch the fixed cost of the full analysis."""
        chunks, table = [chunk.entries for chunk in self.chunks], array("q", bytes(16 * len(self.bases)))
        count, arrays = sum(map(len, chunks)) // _ENTRY_BYTES, self.execution.arrays
        if count > _SHORT_LOG or not is_tidy.entry(b"".join(chunks), count, table.buffer_info()[0]):
            return False
        complete = all(table[2 * region] == arrays[region - 1].nbytes for region in self.outputs)
        return complete and not any(table[2 * region + 1] for region in (*self.outputs, self.workspace))

    def _memory(self, chunks: Sequence[Chunk]) -> GmAnalysis:
        log = np.frombuffer(b"".join([chunk.entries for chunk in chunks]), numpy_type(Entry))
        lengths = np.array([len(chunk.entries) // _ENTRY_BYTES for chunk in chunks], np.int64)
        epochs = np.repeat(np.array([chunk.epoch for chunk in chunks], np.int64), lengths)
        return GmAnalysis(log, epochs, self.execution.regions, self.bases, self.auto_sync)


def _lay_out(execution: Execution) -> "array[int]":
    """An address for each array's region, such that arrays overlap as they do on the host."""
    extents, bases = execution.regions.extents, array("q", [-1]) * (len(execution.arrays) + 1)
    groups: list[list[int]] = []
    shift = reach = 0
    for host, region in sorted(zip(execution.hosts, range(1, len(bases)), strict=True)):
        if host >= reach:
            shift = ((reach + shift) // _ALLOCATION + 1) * _ALLOCATION - host
            groups.append([])
        bases[region], reach = host + shift, max(reach, host + extents[region].size)
        groups[-1].append(region)
    for group in groups:
        if not any(extents[region].writable for region in group):
            for region in group:
                bases[region] = -1
    return bases
