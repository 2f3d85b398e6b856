"""Second runs of a launch, which tell whether it came out right by design or by luck."""

import ctypes
from array import array
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from hashlib import sha256
from typing import Any

import numpy as np

from ascend_emu.check.entries import ENTRY_BYTES, Entry, array_at
from ascend_emu.check.gm_log import log_traffic
from ascend_emu.check.state import CHECKER_STATE, CheckerState, give_back, take_state
from ascend_emu.core.jit.intrinsics import copy_bytes, item, load, peek, poke, store
from ascend_emu.core.jit.native import native
from ascend_emu.core.machine.memory import host_of, region_of
from ascend_emu.core.machine.state import FLUSH, REGION_BITS, REGION_MASK, Machine, Traffic
from ascend_emu.core.stream.regions import Array, Regions
from ascend_emu.core.stream.runner import Execution, Observer

Rerun = Callable[[Execution, bool], bool]  # runs the kernel, backwards or not, and says whether all went well

_PAGE = 4096
_NOISE = -1  # as the bits to flip: none of the real ones are kept
_SPARE_RECORDS = 1 << 16  # that a core may run beyond twice what the real run needed


def depends_on_order(execution: Execution, at_first: Mapping[int, Array], scratch: int, rerun: Rerun) -> bool:
    """Whether the results differ if the cores go backwards. `at_first` has the arrays that are not just results."""
    extents, arrays = execution.regions.extents[1:], [np.asarray(each) for each in execution.arrays]
    results = {k: each.copy() for k, each in enumerate(arrays) if extents[k].writable}
    try:
        for k, values in at_first.items():
            np.copyto(arrays[k], values)
        has_run = rerun(Execution(execution.chip, execution.regions, arrays), True)
        return has_run and any(arrays[k].tobytes() != each.tobytes() for k, each in results.items() if k != scratch)
    finally:
        for k, values in results.items():
            np.copyto(arrays[k], values)


class Ints(Enum):
    """What a trial's arrays of integers hold. They may be lengths or offsets, which noise would send astray."""

    NOISE = auto()
    NUDGED = auto()  # only their lowest bits are noise
    REAL = auto()


class Trial(Observer):
    """A run on noise, for the counterparts of some entries. Its arrays take up memory only where they are touched."""

    def __init__(self, real: Execution, arrays: Any, wanted: list[Entry], ints: Ints) -> None:
        self._arrays, self._states = arrays, dict[int, CheckerState]()
        self._found: dict[int, dict[int, Entry | None]] = {}  # by core and time
        for entry in wanted:
            self._found.setdefault(entry.core, {})[entry.time] = None
        self._wanted, self._most_steps = wanted, 2 * real.longest + _SPARE_RECORDS
        self._digests: dict[tuple[int, int], bytes] = {}
        self._spaces = spaces = [np.empty(each.nbytes + _PAGE, np.uint8)[: each.nbytes] for each in real.arrays]
        self._filled = [np.zeros(each.nbytes // _PAGE + 1, bool) for each in real.arrays]
        self._table = array("q", [0, 0, 0])  # by region: its filled pages, its real bytes, and the bits to flip
        for each, filled, host in zip(real.arrays, self._filled, real.hosts, strict=True):
            self._table.extend((filled.ctypes.data, host, _flips(each.dtype, ints)))
        # All are writable here, or else the kernel would read them from Python, before they are filled.
        regions = Regions(spaces, [each.label for each in real.regions.extents[1 : 1 + len(spaces)]])
        self.execution = Execution(real.chip, regions, spaces, observer=self)
        self._regions = real.regions

    def play(self, streams: Iterable[tuple[int, bytes]]) -> None:
        """Runs recorded streams in place of the kernel."""
        execution, machines = self.execution, dict[int, Machine]()
        execution.regions = self._regions
        for core, words in streams:
            machines[core] = machines.get(core) or execution.open(core)
            execution.feed(machines[core], words)
        for machine in machines.values():
            execution.close(machine)

    def counterpart(self, entry: Entry) -> Entry | None:
        """None if the noise has led to a fault, or down another path."""
        found = None if self.execution.faulted else self._found[entry.core][entry.time]
        return (
            found if found and (found.op, found.region) == (entry.op, entry.region) and _is_in(found, entry) else None
        )

    def digest_after(self, counterpart: Entry) -> bytes:
        """Of the array that it covers, as its core left that."""
        return self._digests[counterpart.core, counterpart.time]

    def is_complete(self) -> bool:
        return all(map(self.counterpart, self._wanted))

    def start(self, machine: Machine) -> None:
        state = self._states[machine.core] = take_state(ctypes.addressof(self._arrays))
        state.gm.filled = self._table.buffer_info()[0]
        machine.on_traffic, machine.observer_state = _fill_and_log.address, ctypes.addressof(state)

    def pause(self, machine: Machine) -> None:
        log, found = self._states[machine.core].gm, self._found.get(machine.core, {})
        first, entries = log.time - log.entries.count + 1, log.entries.take(ENTRY_BYTES)
        for time in found.keys() & range(first, log.time + 1):
            entry = found[time] = Entry.from_buffer_copy(entries, (time - first) * ENTRY_BYTES)
            if entry.nbytes == self._arrays[entry.region].size:
                self._digests[machine.core, time] = sha256(self._spaces[entry.region - 1].data).digest()
        log.overwritten.count, machine.diverged = 0, machine.step > self._most_steps

    def stop(self, machine: Machine) -> None:
        give_back(self._states.pop(machine.core))


def _is_in(found: Entry, entry: Entry) -> bool:
    """Whether it is one of the runs of an entry, which may stand for several."""
    run, into = divmod(found.address - entry.address, entry.pitch)
    return 0 <= run < entry.count and not into and found.nbytes == entry.nbytes


def _flips(dtype: np.dtype[Any], ints: Ints) -> int:
    """In each word of an array. Bytes may be anything, since a C++ program's arrays have no type."""
    if dtype.kind not in "iu" or ints is Ints.NOISE or (ints is Ints.NUDGED and dtype.itemsize == 1):
        return _NOISE
    return int(np.full(8 // dtype.itemsize, 15 * (ints is Ints.NUDGED), dtype.str).view(np.int64)[0])


@native
def _fill_and_log(m: Machine, t: Traffic) -> None:
    log, number = item(CHECKER_STATE, m.observer_state, 0).gm, t.ref & REGION_MASK
    if t.kind < FLUSH:
        region, offset, row = region_of(m, t.ref), t.ref >> REGION_BITS, log.filled + 24 * number
        filled, base, host = peek(row, np.int64), array_at(log.arrays, number).base, host_of(m, region.start)
        for run in range(t.count):
            start = offset + run * t.pitch
            for page in range(max(start, 0) // _PAGE, min(start + t.nbytes, region.size) // _PAGE + 1):
                if not peek(filled + page, np.uint8):
                    at, flips = page * _PAGE, peek(row + 16, np.int64)
                    copy_bytes(host + at, peek(row + 8, np.int64) + at, min(_PAGE, region.size - at))
                    _add_noise(host + at, (base if base >= 0 else number << 40) + at, flips)
                    poke(filled + page, np.uint8(1))
    log_traffic(m, t)


@native
def _add_noise(page: int, address: int, flips: int) -> None:
    """The noise depends only on the address, and is of moderate size and either sign in every float type."""
    for k in range(_PAGE // 2):
        seed = (address // 2 + k) * 0x2545F4914F6CDD1D
        noise = (seed ^ seed >> 29) * 0x2545F4914F6CDD1D >> 40
        nudged = load(page, k, np.uint16) ^ noise & flips >> 16 * (k % 4)
        store(page, k, np.uint16(noise & 0x83FF | 0x3C00 if flips == _NOISE else nudged))
