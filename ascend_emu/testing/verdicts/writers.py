"""Which core, tile and line wrote each element of an output.

A core's tiles are its transfers to that output, counted from 0.
"""

from collections.abc import Mapping
from ctypes import Structure, addressof
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

import numpy as np

from ascend_emu.core.jit.intrinsics import item, peek, poke
from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.state import COMBINE, GM, WRITE, Machine
from ascend_emu.core.stream.faults import place_of
from ascend_emu.core.stream.runner import Execution, Observer
from ascend_emu.dtypes import Spec
from ascend_emu.runtime.launch import Launch
from ascend_emu.runtime.recording import Recording
from ascend_emu.testing.inputs.values import Array
from ascend_emu.testing.numerics.patterns import unlikely
from ascend_emu.testing.numerics.report import Comparison
from ascend_emu.testing.numerics.stretches import STRETCH, sample

_FIELD = 23  # bits of the site, and of the tile, in an element's mark; the core stands above them
_MASK = (1 << _FIELD) - 1


@struct
class _Watch(Structure):
    """One for each region. That of the registers, which comes first, only counts the arrays."""

    width: int  # of an element
    count: int  # of the watched elements
    totals: int  # for each core, its tiles and its elements so far; 0 if the region is not watched
    places: int  # their flat indices, ascending
    marks: int  # who wrote each of them last


_WATCH = numba_type(_Watch)


@native
def _mark(watch: _Watch, first: int, stop: int, mark: int) -> None:
    """Marks the watched elements from `first` up to `stop`."""
    at, high = 0, watch.count
    while at < high:
        middle = (at + high) // 2
        if peek(watch.places + 8 * middle, np.int64) < first:
            at = middle + 1
        else:
            high = middle
    while at < watch.count and peek(watch.places + 8 * at, np.int64) < stop:
        poke(watch.marks + 8 * at, mark)
        at += 1


@native
def _note_writes(m: Machine, op: int, record: int) -> None:
    last = -1  # a transfer is one tile, however many accesses it makes
    for k in range(m.access_count):
        access = m.accesses[k]
        region = access.place // GM
        if not 0 < region <= item(_WATCH, m.observer_state, 0).count:
            continue
        watch = item(_WATCH, m.observer_state, region)
        if (access.kind == WRITE or access.kind == COMBINE) and watch.totals:
            totals = watch.totals + 16 * m.core
            if record and region != last:
                poke(totals, peek(totals, np.int64) + 1)
            last, tile = region, peek(totals, np.int64) - (record != 0)
            poke(totals + 8, peek(totals + 8, np.int64) + access.nbytes * access.count // watch.width)
            mark = (m.core << _FIELD | tile & _MASK) << _FIELD | access.site & _MASK
            for run in range(access.count if watch.count else 0):
                low = access.place % GM + run * access.pitch
                _mark(watch, low // watch.width, -(-(low + access.nbytes) // watch.width), mark)


class _Output:
    """Who wrote some of its elements, and each core's tiles and elements."""

    def __init__(self, cores: int, places: Array) -> None:
        self.totals = np.zeros((cores, 2), np.int64)
        self.places, self.marks = places.astype(np.int64), np.full(len(places), -1, np.int64)

    def marks_at(self, places: Any) -> Array:
        return self.marks[np.searchsorted(self.places, places)]


class _Writers(Observer):
    def __init__(self, launch: Launch, places: Mapping[int, Array]) -> None:
        """`places` has the elements to watch, for some of the launch's arguments."""
        self.outputs = {argument: _Output(launch.block_dim, each) for argument, each in places.items()}
        self.watches = (_Watch * (len(launch.arrays) + 1))(_Watch(count=len(launch.arrays)))
        for argument, each in self.outputs.items():
            addresses = (array.ctypes.data for array in (each.totals, each.places, each.marks))
            width = launch.arguments[argument].dtype.itemsize
            self.watches[launch.positions.index(argument) + 1] = _Watch(width, len(each.places), *addresses)

    def start(self, machine: Machine) -> None:
        machine.observer, machine.observer_state = _note_writes.address, addressof(self.watches)


def split(launch: Launch, recording: Recording) -> list[dict[str, int]]:
    """How the first output, or list of them, was shared out: runs of cores that wrote as much in as many tiles."""
    title = launch.names[launch.outputs[0]].partition("[")[0]
    writers = _Writers(launch, {k: np.empty(0) for k in launch.outputs if launch.names[k].partition("[")[0] == title})
    specs = [Spec(each.shape, each.dtype) for each in launch.arrays]
    recording.play(Execution(launch.settings.chip, recording.regions, specs, observer=writers))
    totals, shares = np.sum([each.totals for each in writers.outputs.values()], axis=0), []
    for (tiles, elements), run in groupby(range(launch.block_dim), lambda core: totals[core].tolist()):
        cores = list(run)
        shares.append({"first": cores[0], "last": cores[-1], "elements": elements, "tiles": tiles})
    return shares


def attribute(launch: Launch, comparisons: list[Comparison]) -> None:
    """Run the launch again if an output failed, and add who wrote the wrong elements."""
    failed = {
        argument: (each, sample(each.wrong), np.arange(0, each.size, each.size // STRETCH | 1))
        for argument, each in zip(launch.outputs, comparisons, strict=True)
        if each.wrong is not None
    }
    if not failed:
        return
    places = {
        argument: np.unique(np.concatenate([wrong, usual, [element.flat for element in comparison.worst]]))
        for argument, (comparison, wrong, usual) in failed.items()
    }
    writers = _Writers(launch, places)
    replace(launch.afresh(), settings=replace(launch.settings, check=False)).attempt(writers)
    for argument, (comparison, wrong, usual) in failed.items():
        output = writers.outputs[argument]
        for element in comparison.worst:
            element.writer = _writer(int(output.marks_at(element.flat)))
        if comparison.outside and (pattern := _pattern(output, wrong, usual)):
            comparison.patterns.insert(0, pattern)


def _writer(mark: int) -> dict[str, Any] | None:
    if mark < 0:
        return None
    file, line, function, stack = place_of(mark & _MASK)
    place = {"file": file, "line": line, "function": function, "stack": [asdict(caller) for caller in stack]}
    return {"core": mark >> 2 * _FIELD, "tile": mark >> _FIELD & _MASK, **place}


def _pattern(writers: _Output, wrong: Array, usual: Array) -> str:
    """`wrong` and `usual` are samples of the elements at fault, and of all."""
    wrong, usual = (np.searchsorted(writers.places, each) for each in (wrong, usual))
    if (writers.marks[wrong] < 0).all():
        return "only elements that were never written"
    cores, tiles = writers.marks >> 2 * _FIELD, writers.marks >> _FIELD & _MASK
    core, tile, least = cores[wrong[0]], tiles[wrong[0]], tiles[wrong].min()
    groups = {
        f"only core {core} of {len(writers.totals)}": cores == core,
        "only the last tile of a core": tiles == writers.totals[cores, 0] - 1,
        f"only tile {tile} of a core": tiles == tile,
        f"only {'odd' if tile % 2 else 'even'} tiles, which use the same one of two buffers": tiles % 2 == tile % 2,
        f"only from tile {least} of a core onwards": tiles >= least,
    }
    told = (text for text, group in groups.items() if group[wrong].all() and unlikely(group[usual].mean(), len(wrong)))
    return next(told, "")
