"""The special registers of the instructions over UB."""

from typing import Annotated

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, peek
from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import NOWHERE, locate, move, read_bits, spoil
from ascend_emu.core.machine.shadow import CLOBBERED
from ascend_emu.core.machine.state import IN_UB, REGION_BITS, REGISTER_COUNT, REPEAT, Machine, OpRow
from ascend_emu.core.stream.ops import Operand, Record, ToUB

OFFSET = 0  # the option of a read: where its register lies in `Special`

# It borrows the last vector register, so that its bits carry junk and can be traced like any others.
COMPARE_REGISTER = (REGISTER_COUNT - 1) * REPEAT << REGION_BITS
COMPARE_BYTES = 16


@struct
class CompareBitsRecord(Record):
    dst: Annotated[int, Operand(IN_UB, COMPARE_BYTES, writes=True)]
    src: Annotated[int, Operand(IN_UB, COMPARE_BYTES)]


@struct
class ClobberRecord(Record):
    src: ToUB
    nbytes: int


@native
def clobber(m: Machine, op: OpRow, r: ClobberRecord) -> None:
    """Leaves undefined a source in which the vendor's code keeps its steps."""
    place = locate(m, r.src, 0, r.nbytes) if r.nbytes > 0 else NOWHERE
    if place != NOWHERE:
        spoil(m, r.src, place, r.nbytes, CLOBBERED)


@native
def read_special(m: Machine, op: OpRow, r: Record) -> None:
    m.scalar = peek(address_of(m.special) + op.options[OFFSET], np.int64)


@native
def move_compare_bits(m: Machine, op: OpRow, r: CompareBitsRecord) -> None:
    to, source = locate(m, r.dst, 0, COMPARE_BYTES), locate(m, r.src, 0, COMPARE_BYTES)
    if to != NOWHERE and source != NOWHERE:
        move(m, r.dst, to, r.src, source, COMPARE_BYTES)
        m.repeats, m.special.compare_word = 1, read_bits(m, source, 8)
