"""The special registers that instructions over UB leave results in."""

from ascend_emu.core.jit import native
from ascend_emu.core.machine import Machine, OpRow
from ascend_emu.core.ops import Record

# Indices into `m.special`.
LAST_SUM, LAST_EXTREME, LAST_INDEX, KEPT_COUNT, MERGED_COUNTS, COMPARE_BITS = range(2, 8)  # the last is 16 bytes wide


@native
def read_special(m: Machine, op: OpRow, r: Record) -> None:
    m.scalar = m.special[op.options[0]]
