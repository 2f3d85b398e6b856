"""Which core, tile and line wrote each element of an output.

A core's tiles are its transfers to that output, counted from 0.
"""

from ctypes import Structure, addressof
from dataclasses import replace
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

_FIELD = 23  # bits of the site, and of the tile, in an element's mark; the core stands above them
_MASK = (1 << _FIELD) - 1


@struct
class _Watch(Structure):
    start: int
    nbytes: int
    width: int
    totals: int  # for each core, its tiles and its bytes so far
    marks: int  # for each element, or 0 if they are not wanted


_WATCH = numba_type(_Watch)


@native
def _note_writes(m: Machine, op: int, record: int) -> None:
    watch = item(_WATCH, m.observer_state, 0)
    totals, written = watch.totals + 16 * m.core, 0
    tile = peek(totals, np.int64)
    for k in range(m.access_count):
        access = m.accesses[k]
        if (access.kind == WRITE or access.kind == COMBINE) and 0 <= access.place - watch.start < watch.nbytes:
            written += access.nbytes * access.count
            mark = (m.core << _FIELD | tile & _MASK) << _FIELD | access.site & _MASK
            for run in range(access.count if watch.marks else 0):
                low = access.place - watch.start + run * access.pitch
                for at in range(max(low, 0) // watch.width, -(-min(low + access.nbytes, watch.nbytes) // watch.width)):
                    poke(watch.marks + 8 * at, mark)
    if written:
        poke(totals, tile + (record != 0))
        poke(totals + 8, peek(totals + 8, np.int64) + written)


class _Writers(Observer):
    def __init__(self, launch: Launch, argument: int, *, each_element: bool) -> None:
        output = launch.arguments[argument]
        self.totals = np.zeros((launch.block_dim, 2), np.int64)
        self.marks = np.full(output.size if each_element else 0, -1, np.int64)
        self.watch = _Watch(GM * (launch.positions.index(argument) + 1), output.nbytes, output.dtype.itemsize)
        self.watch.totals, self.watch.marks = self.totals.ctypes.data, self.marks.ctypes.data if each_element else 0

    def start(self, machine: Machine) -> None:
        machine.observer, machine.observer_state = _note_writes.address, addressof(self.watch)


def split(launch: Launch, recording: Recording) -> list[dict[str, int]]:
    """How the first output was shared out: runs of cores that wrote as many elements in as many tiles."""
    writers = _Writers(launch, launch.outputs[0], each_element=False)
    specs = [Spec(each.shape, each.dtype) for each in launch.arrays]
    recording.play(Execution(launch.settings.chip, recording.regions, specs, observer=writers))
    shares = []
    for (tiles, nbytes), run in groupby(range(launch.block_dim), lambda core: writers.totals[core].tolist()):
        cores = list(run)
        shares.append({"first": cores[0], "last": cores[-1], "elements": nbytes // writers.watch.width, "tiles": tiles})
    return shares


def attribute(launch: Launch, comparisons: list[Comparison]) -> None:
    """Run the launch again for each output that failed, and add who wrote its wrong elements."""
    for argument, comparison in zip(launch.outputs, comparisons, strict=True):
        if comparison.wrong is None:
            continue
        writers, arguments = _Writers(launch, argument, each_element=True), list(launch.arguments)
        for output in launch.outputs:  # the caller keeps the first results
            arguments[output] = arguments[output].copy()
        replace(launch, arguments=arguments, settings=replace(launch.settings, check=False)).attempt(writers)
        for element in comparison.worst:
            element.writer = _writer(int(writers.marks[element.flat]))
        if comparison.outside and (pattern := _pattern(writers, comparison.wrong)):
            comparison.patterns.insert(0, pattern)


def _writer(mark: int) -> dict[str, Any] | None:
    spot = place_of(mark & _MASK) if mark >= 0 else None
    return spot and {"core": mark >> 2 * _FIELD, "tile": mark >> _FIELD & _MASK, "file": spot.file, "line": spot.line}


def _pattern(writers: _Writers, wrong: Array) -> str:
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
    told = (text for text, group in groups.items() if group[wrong].all() and unlikely(group.mean(), len(wrong)))
    return next(told, "")
