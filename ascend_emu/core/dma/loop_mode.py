"""The two loops that 3510 can wrap round every copy in one direction."""

from typing import Annotated

from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import region_of
from ascend_emu.core.machine.state import IN_GM, REGION_BITS, Machine, OpRow
from ascend_emu.core.stream.ops import Record, Within

INBOUND = 0  # an option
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
    loops = m.special.loops[op.options[INBOUND]]
    loops.inner, loops.inner_src, loops.inner_dst = r.loop1Size - 1, r.loop1SrcStride, r.loop1DstStride
    loops.outer, loops.outer_src, loops.outer_dst = r.loop2Size - 1, r.loop2SrcStride, r.loop2DstStride
    loops.site = m.site if loops.inner or loops.outer else 0


@inlined
def turns(m: Machine, dst: int, src: int) -> int:
    """How many times a copy between these operands is made."""
    inbound = region_of(m, src).space == IN_GM
    if not inbound and region_of(m, dst).space != IN_GM:
        return 1
    loops = m.special.loops[int(inbound)]
    return (loops.inner + 1) * (loops.outer + 1)


@inlined
def in_turn(m: Machine, dst: int, src: int, turn: int) -> tuple[int, int]:
    """The operands of one of those times."""
    if not turn:
        return dst, src
    loops = m.special.loops[int(region_of(m, src).space == IN_GM)]
    outer, inner = divmod(turn, loops.inner + 1)
    to = min(inner * loops.inner_dst + outer * loops.outer_dst, _FARTHEST)
    source = min(inner * loops.inner_src + outer * loops.outer_src, _FARTHEST)
    return dst + (to << REGION_BITS), src + (source << REGION_BITS)
