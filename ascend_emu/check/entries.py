"""Accesses to GM, as compiled code writes them down.

A core's *time* here counts its own entries, so it is the same however the core's stream is cut up or compiled.
"""

import ctypes
from ctypes import Structure, c_int64, c_uint8
from typing import Annotated, Any

from ascend_emu.core.jit.intrinsics import item
from ascend_emu.core.jit.lists import List
from ascend_emu.core.jit.native import inlined
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.state import BLOCK, COMBINE, OVER_READ, READ
from ascend_emu.isa.enums import Pipe

S, V, MTE2, MTE3, PIPES = map(int, Pipe)
LINE = OVER_READ  # as a kind of entry: a line of the scalar cache goes back to GM
LINE_BYTES = 64
FAR = 1 << 60  # more than any margin; those are kept as this less the margin, so that a table starts at 0
NEVER = 1 << 62  # as the time and the epoch of that, while the line is still dirty
GIVEN, OUTPUT, WORKSPACE = range(3)  # roles of arrays. The last two hold junk at first

Clock = c_int64 * PIPES  # for each pipe, the time up to which its work has finished


@struct
class Entry(Structure):
    """`count` runs of `nbytes`, `pitch` apart; or a signal, whose subject is in `address`."""

    address: int  # see `Array.base`
    nbytes: int
    pitch: int
    count: int
    kind: int
    region: int
    core: int
    pipe: int
    epoch: int  # how many barriers between all cores came before
    time: int
    finished: Annotated[Any, Clock]  # before it started
    assumed: Annotated[Any, Clock]  # the same, if the flags were there that races in UB have shown to be missing
    knowledge: int  # what its core knew of the others; see `signals`
    site: int
    op: int
    step: int
    is_cached: int  # it goes through the scalar unit's cache
    filling: int  # of NDDMA's cache, if it goes through that: from 1, and one more after each NdDmaDci
    is_atomic: int  # it is either half of a scalar atomic
    commutes: int  # atomic updates with the same number, if that is not 0, give the same result in any order
    # A copy's bursts in UB; `local` is -1 for other reads. Of a LINE, `local` and `burst` give the part stored to.
    local: int
    local_pitch: int
    burst: int
    burst_pitch: int  # in GM
    bursts: int
    local_time: int  # as `stamps` count
    # What a store wrote.
    is_short: int  # it could be a flag
    repeated: int  # the time of a store by this core that it overlaps with the same bytes, or 0
    zeros: int  # whether it writes nothing else; or for a scalar atomic, whether it changes nothing
    has_edges: int
    edges: Annotated[Any, c_uint8 * (2 * BLOCK)]  # its first and its last block; or what an atomic replaced


@struct
class Overwritten(Structure):
    """What a short write replaced, or part of that."""

    address: int
    nbytes: int
    core: int
    pipe: int
    epoch: int
    time: int
    site: int
    is_atomic: int
    old: Annotated[Any, c_uint8 * LINE_BYTES]


@struct
class Tree(Structure):
    """See `gm_index`."""

    root: int
    pitch: int


@struct
class Array(Structure):
    """One of a launch's arrays. A table has them by region."""

    base: int  # where it lies in one space that shows aliases; or -1 if it is constant
    size: int
    leader: int  # the region of the first of the arrays that it overlaps
    role: int
    is_watched: int  # each of its entries needs a look from Python
    written: int  # bytes, counting each as often as it was written
    is_rewritten: int
    # Of a leader.
    bits: int  # in an offset from its base
    trees: Annotated[Any, Tree * 3]


@struct
class Logbook(Structure):
    """A core's entries, until they are judged."""

    # Set when the core starts.
    arrays: int
    epoch: int
    written: int  # a table: whether each byte of the workspace has been
    follower: int  # `gm_log.follow_workspace`, which few launches need compiled
    filled: int  # see `trials`
    model: int  # the entries of a core that this one is like, from the one in hand; or 0. See `patterns`
    margins: int  # where to note how far each record's accesses lie from the ends of their array; or 0
    time: int
    clocked: int  # the time of the last entry that has its clocks
    uses_workspace: int
    step: int  # of the last entry

    entries: Annotated[Any, List]
    overwritten: Annotated[Any, List]
    stores: Annotated[Any, List]  # by region, the core's last copy there


ENTRY, OVERWRITTEN, ARRAY = map(numba_type, (Entry, Overwritten, Array))
ENTRY_BYTES, OVERWRITTEN_BYTES = ctypes.sizeof(Entry), ctypes.sizeof(Overwritten)


@inlined
def array_at(table: int, region: int) -> Array:
    return item(ARRAY, table, region)


@inlined
def end_of(entry: Entry) -> int:
    return entry.address + (entry.count - 1) * entry.pitch + entry.nbytes


def is_idle(entry: Entry) -> bool:
    """Whether it is a scalar atomic that changes nothing, and so is only a read."""
    return bool(entry.is_atomic and entry.zeros)


@inlined
def may_use_junk(array: Array, entry: Entry) -> bool:
    """Copies from the workspace are followed lane by lane, and one from an output may just keep a block's rest."""
    if array.role == GIVEN or entry.kind != READ:
        return array.role != GIVEN and entry.kind == COMBINE
    return entry.local < 0 or (array.role == OUTPUT and entry.nbytes > BLOCK)
