"""What the checker knows of one core, as compiled code sees it.

Time counts records. It runs on from core to core, so that a watch is never cleared: all that is old is in order.
"""

import ctypes
import mmap
from ctypes import Structure, c_int64
from typing import Annotated, Any

from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.state import BLOCK, CHANNELS, REGISTER_COUNT, REGISTERS
from ascend_emu.isa.enums import Pipe

S, V, MTE2, MTE3, PIPES = map(int, Pipe)
PLANES = 2 * PIPES  # one for the reads of each pipe, and one for its writes
PLANE_BYTES = REGISTERS
PLANE_BLOCKS = PLANE_BYTES // BLOCK
AUTHOR_BITS = 14
IMPLIED = CHANNELS  # a channel for flags that are in no stream
MAX_RACES = 64
MAX_SPANS = 48
LOG_ENTRIES = 1 << 14
# Kinds of entry that touch nothing. EXAMINE: the scalar unit reads what the copy at time `address` brought to UB.
FLUSH, EXAMINE = -1, -2
RECENT = 16  # slots in the tables that recall the last load of a line, or the last store to an array

Clock = c_int64 * PIPES  # for each pipe, the time up to which its work has finished


@struct
class Author(Structure):
    """An instruction that touches UB."""

    site: int
    call_site: int
    op: int
    register: int  # that it loads or stores, from 1; or 0


@struct
class Race(Structure):
    """Two authors that touch the same bytes of UB in no fixed order."""

    later: int
    earlier: int
    later_plane: int
    earlier_plane: int
    region: int
    word: int  # of the later one's record, that names the tensor
    start: int
    stop: int
    step: int
    count: int


@struct
class Entry(Structure):
    """An access to GM: `count` runs of `nbytes`, `pitch` apart. Region 0 has signals between cores, and notes."""

    address: int  # see `Watch.bases`
    nbytes: int
    pitch: int
    count: int
    kind: int
    region: int
    core: int
    pipe: int
    time: int
    finished: Annotated[Any, Clock]  # before it started
    site: int
    op: int
    step: int
    repeated: int  # the time of a store by this core that it overlaps with the same bytes, or 0
    zeros: int  # whether it writes nothing else
    has_edges: int
    edges: Annotated[Any, ctypes.c_uint8 * (2 * BLOCK)]  # the first and the last block that it writes


@struct
class Store(Structure):
    address: int
    nbytes: int
    pitch: int
    count: int
    source: int
    source_pitch: int
    time: int


@struct
class Span(Structure):
    plane: int
    start: int
    stop: int
    stamp: int


@struct
class CheckerState(Structure):
    # Set for a launch.
    started: int
    auto_sync: int
    bases: int  # a table: for each region, where its array lies in one space that shows aliases; or -1 if constant
    workspace: int  # its region, or 0
    written: int  # a table: whether each of its bytes has been
    follower: int  # `logbook.follow_workspace`, which few launches need compiled

    now: int
    clocks: Annotated[Any, Clock * PIPES]  # what has finished before each pipe's next instruction starts
    channels: Annotated[Any, Clock * (IMPLIED + 1)]
    signallers: Annotated[Any, c_int64 * (IMPLIED + 1)]

    # Within a vector function.
    inside: int
    fences: Annotated[Any, c_int64 * 4]  # by `2 * earlier + later`, where a load is 0 and a store 1
    awaited: Annotated[Any, c_int64 * REGISTER_COUNT]  # the last load that each register's value had to wait for
    skims: Annotated[Any, Span * RECENT]

    race_count: int
    races: Annotated[Any, Race * MAX_RACES]
    log_count: int
    loaded: Annotated[Any, c_int64 * 2]  # the bytes of UB that the last copy from GM filled
    load_time: int
    examiner: int  # the last site to read them
    stores: Annotated[Any, Store * RECENT]

    # See `stamps`.
    latest: Annotated[Any, c_int64 * PLANES]
    lowest: Annotated[Any, c_int64 * PLANES]
    highest: Annotated[Any, c_int64 * PLANES]
    span_count: int
    spans: Annotated[Any, Span * MAX_SPANS]  # oldest first
    log: Annotated[Any, Entry * LOG_ENTRIES]
    authors: Annotated[Any, Author * (1 << AUTHOR_BITS)]
    by_block: Annotated[Any, c_int64 * (PLANES * PLANE_BLOCKS)]
    by_byte: Annotated[Any, c_int64 * (PLANES * PLANE_BYTES)]


CHECKER_STATE, ENTRY = numba_type(CheckerState), numba_type(Entry)


def new_state() -> CheckerState:
    """Little of it is ever touched. NumPy would ask for huge pages, which make it all resident."""
    return CheckerState.from_buffer(mmap.mmap(-1, ctypes.sizeof(CheckerState), access=mmap.ACCESS_COPY))
