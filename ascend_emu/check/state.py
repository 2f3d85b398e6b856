"""What the checker knows of one core, as compiled code sees it.

Time counts records. It runs on from core to core, so that a watch is never cleared: all that is old is in order.
"""

import ctypes
import mmap
from ctypes import Structure, c_int16, c_int32, c_int64, c_uint8
from typing import Annotated, Any

from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.state import BLOCK, CHANNELS, REGISTER_COUNT, REGISTERS, REPEAT, Access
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
RECENT = 16  # slots in the table that recalls the last store to an array
LOGGED_EVENTS = 1 << 18  # of one call of a vector function
CLEARED_CALLS = 1 << 10

Clock = c_int64 * PIPES  # for each pipe, the time up to which its work has finished


@struct
class Author(Structure):
    """An instruction that touches UB."""

    site: int
    call_site: int
    op: int
    register: int  # the name of the one that it loads or stores; or 0
    run: int  # its latest in a `CallLog`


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


Byte = Annotated[Any, c_uint8]
Short = Annotated[Any, c_int16]
Int = Annotated[Any, c_int32]


@struct
class Event(Structure):
    """A register instruction, with one of its accesses to UB if it has any. Registers are given by number."""

    op: Int
    results: Annotated[Any, c_int16 * 2]
    sources: Annotated[Any, c_int16 * 4]
    caps: Annotated[Any, c_int16 * 4]  # the bytes of each source that the mask lets through
    moved: Short  # the register that it loads or stores
    source_count: Byte
    stores: Byte
    fences: Byte
    kind: Byte
    period: Short  # the events in an iteration of its compiled loop,
    earlier: Int  # how many iterations come before the last,
    stride: Int  # and how far apart they access UB
    author: Int
    region: Int
    place: Int
    nbytes: Int
    used: Int  # of those bytes
    demand: Int  # for its results


@struct
class Run(Structure):
    """Accesses of one author that adjoin, or lie evenly apart."""

    access: Annotated[Any, Access]
    author: int
    event: int  # the last to join it


@struct
class CallLog(Structure):
    """The call of a vector function that is running. Its tables of registers have a spare slot for `NONE`."""

    site: int  # 0 between calls
    count: int
    loop_end: int  # the count at the end of the last compiled loop
    key: int  # a hash of the events
    is_cut: int  # some of the call has been judged already
    run_count: int
    fences: Annotated[Any, c_int64 * 4]  # by `2 * earlier + later`, where a load is 0 and a store 1
    access: Annotated[Any, Access]
    names: Annotated[Any, c_int32 * (REGISTER_COUNT + 2)]  # from their declarations
    extents: Annotated[Any, c_int16 * (REGISTER_COUNT + 4)]  # the bytes that a mask may enable; -1 if it is unwritten
    demands: Annotated[Any, c_int16 * (REGISTER_COUNT + 4)]  # the bytes of a register that will be used
    awaited: Annotated[Any, c_int64 * 2 * (REGISTER_COUNT + 1)]  # the times of the loads, and stores, that it waits for
    cleared: Annotated[Any, c_int64 * CLEARED_CALLS]  # the keys of calls that had no race within
    events: Annotated[Any, Event * (LOGGED_EVENTS + REPEAT)]
    runs: Annotated[Any, Run * (LOGGED_EVENTS + REPEAT)]


@struct
class CheckerState(Structure):
    # Set for a launch.
    started: int
    auto_sync: int
    follow_call: int  # see `register_order`, which only chips with registers need compiled
    bases: int  # a table: for each region, where its array lies in one space that shows aliases; or -1 if constant
    workspace: int  # its region, or 0
    written: int  # a table: whether each of its bytes has been
    follower: int  # `logbook.follow_workspace`, which few launches need compiled

    now: int
    clocks: Annotated[Any, Clock * PIPES]  # what has finished before each pipe's next instruction starts
    channels: Annotated[Any, Clock * (IMPLIED + 1)]
    signallers: Annotated[Any, c_int64 * (IMPLIED + 1)]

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
    call: Annotated[Any, CallLog]


CHECKER_STATE, ENTRY = numba_type(CheckerState), numba_type(Entry)


def new_state() -> CheckerState:
    """Little of it is ever touched. NumPy would ask for huge pages, which make it all resident."""
    return CheckerState.from_buffer(mmap.mmap(-1, ctypes.sizeof(CheckerState), access=mmap.ACCESS_COPY))
