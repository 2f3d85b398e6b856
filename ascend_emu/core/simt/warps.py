"""What a warp's code calls, besides memory: shuffles, divisions, and the log of prints and steps."""

import ctypes

import numpy as np

from ascend_emu.core.jit.intrinsics import call, item, trailing_zeros
from ascend_emu.core.jit.lists import append
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.simt.problems import BY_ZERO, IDLE_LANE, ODD_WIDTH, complain, spoil
from ascend_emu.core.simt.state import LANES, NOTE, Block, Note, machine_of

NOTE_BYTES = ctypes.sizeof(Note)
MOST_NOTES = 1 << 21
SIGNED, REMAINDER = 1, 2  # kinds of division


@native
def shuffle(b: Block, point: int, lanes: int, junk: int) -> int:
    """Each lane takes the item of `others` that `addresses` names. `values` has the widths. Returns the junk."""
    idle = moved = 0
    rest = lanes
    while rest:
        lane, rest = trailing_zeros(rest), rest & rest - 1
        source, width = b.addresses[lane] & LANES - 1, b.values[lane]
        if width & width - 1 or not 0 < width <= LANES:
            complain(b, ODD_WIDTH, point, b.first_thread + lane, 0, width, 0, -1)
        b.values[lane] = b.others[source] if lanes >> source & 1 else 0
        idle |= (~lanes >> source & 1) << lane
        moved |= (junk >> source & 1) << lane
    spoil(b, point, idle, IDLE_LANE)
    return idle | moved


@native
def divide(b: Block, point: int, lanes: int, kind: int) -> int:
    """`values` by `others`. Returns the lanes whose divisor is 0, which get what the vector unit would give."""
    zeros = 0
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        x, y = b.values[lane], b.others[lane]
        top, bottom = (abs(x), abs(y)) if kind & SIGNED else (x, y)
        quotient = np.int64(np.uint64(top) // np.uint64(bottom)) if y else -1
        quotient = -quotient if kind & SIGNED and x ^ y < 0 and y else quotient
        b.values[lane] = x - quotient * y if kind & REMAINDER else quotient
        zeros |= np.int64(y == 0) << lane
    spoil(b, point, zeros, BY_ZERO)
    return zeros


@native
def fence(b: Block, event: int) -> None:
    if b.on_event:
        call(b.on_event, b, event, 0)


@inlined
def _log(b: Block, number: int, bits: int, is_junk: int, source: int) -> None:
    log = machine_of(b).thread_log
    if log.count < MOST_NOTES:
        note = item(NOTE, append(log, NOTE_BYTES), 0)
        note.number, note.bits, note.is_junk = number, bits, is_junk
        note.clock, note.writer, note.lane = b.issued, b.probe_thread, source


@native
def print_values(b: Block, point: int, lanes: int, junk: int) -> None:
    """Notes the point of a print, with its lanes; or with none, one of its arguments for each of those."""
    if b.traced_thread < 0 and point:
        _log(b, point, lanes, 0, 0)
    while b.traced_thread < 0 and lanes and not point:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        _log(b, 0, b.values[lane], junk >> lane & 1, 0)


@native
def trace(b: Block, number: int, lanes: int, junk: int) -> None:
    lane = b.traced_thread - b.first_thread
    if b.block == b.traced_block and 0 <= lane < LANES and lanes >> lane & 1:
        _log(b, number, b.values[lane], junk >> lane & 1, b.addresses[lane] & LANES - 1)
