"""The two loops that 3510 can wrap round every copy in one direction."""

from typing import Annotated

from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import region_of
from ascend_emu.core.machine.state import IN_GM, REGION_BITS, Machine, OpRow
from ascend_emu.core.stream.ops import Record, Within
from ascend_emu.core.ub.specials import LOOPS

Size = Annotated[int, Within(0, 2**21 - 1)]
Stride = Annotated[int, Within(0, 2**40 - 1)]
_FARTHEST = 1 << 42  # beyond any array, and still within a ref


@struct
class LoopRecord(Record):
    loop1Size: Size
    loop2Size: Size
    loop1SrcStride: Stride
    loop1DstStride: Stride
    loop2SrcStride: Stride
    loop2DstStride: Stride


@native
def set_loops(m: Machine, op: OpRow, r: LoopRecord) -> None:
    """Option 0 is 1 for the way in. Sizes are kept less 1, since special registers start at 0."""
    at = LOOPS + 6 * op.options[0]
    m.special[at], m.special[at + 1] = r.loop1Size - 1, r.loop2Size - 1
    m.special[at + 2], m.special[at + 3] = r.loop1SrcStride, r.loop2SrcStride
    m.special[at + 4], m.special[at + 5] = r.loop1DstStride, r.loop2DstStride


@inlined
def turns(m: Machine, dst: int, src: int) -> int:
    """How many times a copy between these operands is made."""
    inbound = region_of(m, src).space == IN_GM
    if not inbound and region_of(m, dst).space != IN_GM:
        return 1
    return (m.special[LOOPS + 6 * inbound] + 1) * (m.special[LOOPS + 6 * inbound + 1] + 1)


@inlined
def in_turn(m: Machine, dst: int, src: int, turn: int) -> tuple[int, int]:
    """The operands of one of those times."""
    if not turn:
        return dst, src
    at = LOOPS + 6 * (region_of(m, src).space == IN_GM)
    outer, inner = divmod(turn, m.special[at] + 1)
    to = min(inner * m.special[at + 4] + outer * m.special[at + 5], _FARTHEST)
    source = min(inner * m.special[at + 2] + outer * m.special[at + 3], _FARTHEST)
    return dst + (to << REGION_BITS), src + (source << REGION_BITS)
