"""Making, sorting and taking apart region proposals."""

from typing import Annotated

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, peek, poke
from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import NOWHERE, locate
from ascend_emu.core.machine.moves import arrived, carry_run, copy_element, follow, is_watched, keep_apart
from ascend_emu.core.machine.shadow import demand_sound
from ascend_emu.core.machine.state import SCRATCH, Machine, OpRow
from ascend_emu.core.stream.ops import InUB, Record, ToUB, UInt8, Within
from ascend_emu.core.ub.sorting import score_key

FIELDS, SCORE, RUN = 8, 4, 16  # the elements of a proposal, the place of its score, and the proposals of a repeat
EXTRACTS = 0  # an option


@struct
class ProposalRecord(Record):
    dst: ToUB
    src: InUB
    repeatTime: UInt8
    modeNumber: Annotated[int, Within(0, 5)]


@native
def move_field(m: Machine, op: OpRow, r: ProposalRecord) -> None:
    count, width, extracts = RUN * r.repeatTime, op.width, op.options[EXTRACTS]
    to_step, step = (width, FIELDS * width) if extracts else (FIELDS * width, width)
    dst, src = locate(m, r.dst, 0, count * to_step), locate(m, r.src, 0, count * step)
    if not count or dst == NOWHERE or src == NOWHERE:
        return
    keep_apart(m, dst, count * to_step, r.src, src, count * step)
    # The other fields keep their junk, so each element is followed.
    m.repeats, watched = r.repeatTime, is_watched(m, r.src, src, count * step) or m.checking != 0
    at = r.modeNumber * width
    carry_run(m, watched, r.src, dst + at * (1 - extracts), to_step, src + at * extracts, step, count, width)
    arrived(m, watched, r.dst, dst, count * to_step)


@native
def sort16(m: Machine, op: OpRow, r: ProposalRecord) -> None:
    count, width, size, keys = RUN * r.repeatTime, op.width, FIELDS * op.width, address_of(m) + SCRATCH
    dst, src = locate(m, r.dst, 0, count * size), locate(m, r.src, 0, count * size)
    if not count or dst == NOWHERE or src == NOWHERE:
        return
    if dst != src:  # the vendor's sample sorts in place
        keep_apart(m, dst, count * size, r.src, src, count * size)
    m.repeats, watched = r.repeatTime, is_watched(m, r.src, src, count * size)
    if watched and m.checking:
        m.data_dependent = 1
        for k in range(count):
            demand_sound(m, src + k * size + SCORE * width, width, r.src)
    for first in range(0, count if m.executing else 0, RUN):
        home, held = src + first * size, SCRATCH + 8 * RUN
        carry_run(m, watched, r.src, held, 8, home, 8, RUN * size // 8, 8)
        for k in range(RUN):
            poke(keys + 8 * k, score_key(m, held + k * size + SCORE * width, width) * RUN - k)
        for k in range(RUN):
            rank = 0
            for other in range(RUN):
                rank += peek(keys + 8 * other, np.int64) > peek(keys + 8 * k, np.int64)
            for at in range(k * size, (k + 1) * size, 8):
                to = dst + (first + rank - k) * size + at
                copy_element(address_of(m) + to, address_of(m) + held + at, 8)
                if watched:
                    follow(m, r.src, to, held + at, home + at, 8)
    arrived(m, watched, r.dst, dst, count * size)
