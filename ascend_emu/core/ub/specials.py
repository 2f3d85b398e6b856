"""The special registers of the instructions over UB."""

from typing import Annotated

from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import NOWHERE, locate, move, read_bits
from ascend_emu.core.machine.state import IN_UB, REGION_BITS, REGISTER_COUNT, REPEAT, Machine, OpRow
from ascend_emu.core.stream.ops import Operand, Record

# Indices into `m.special`.
LAST_SUM, LAST_EXTREME, LAST_INDEX, KEPT_COUNT, MERGED_COUNTS, COMPARE_WORD = range(2, 8)
LOOPS = 8  # six words for each direction of a copy

# It borrows the last vector register, so that its bits carry junk and can be traced like any others.
COMPARE_REGISTER = (REGISTER_COUNT - 1) * REPEAT << REGION_BITS
COMPARE_BYTES = 16


@struct
class CompareBitsRecord(Record):
    dst: Annotated[int, Operand(IN_UB, COMPARE_BYTES)]
    src: Annotated[int, Operand(IN_UB, COMPARE_BYTES)]


@native
def read_special(m: Machine, op: OpRow, r: Record) -> None:
    m.scalar = m.special[op.options[0]]


@native
def move_compare_bits(m: Machine, op: OpRow, r: CompareBitsRecord) -> None:
    to, source = locate(m, r.dst, 0, COMPARE_BYTES), locate(m, r.src, 0, COMPARE_BYTES)
    if to != NOWHERE and source != NOWHERE:
        move(m, r.dst, to, r.src, source, COMPARE_BYTES)
        m.repeats, m.special[COMPARE_WORD] = 1, read_bits(m, source, 8)
