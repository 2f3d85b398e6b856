"""The special registers of the instructions over UB."""

from ascend_emu.core.jit import native
from ascend_emu.core.machine import Machine, OpRow
from ascend_emu.core.ops import Record

# Indices into `m.special`.
LAST_SUM, LAST_EXTREME, LAST_INDEX, KEPT_COUNT, MERGED_COUNTS = range(2, 7)
LOOPS = 8  # six words for each direction of a copy


@native
def read_special(m: Machine, op: OpRow, r: Record) -> None:
    m.scalar = m.special[op.options[0]]
