"""The tree of adjacent pairs by which every reduction works, over UB and in registers."""

from dataclasses import dataclass

from ascend_emu.core.jit.intrinsics import address_of, call
from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.simd import Iteration, Loop
from ascend_emu.core.machine.state import Machine, OpRow
from ascend_emu.core.stream.lane_functions import LaneFunction
from ascend_emu.dtypes import DType
from ascend_emu.isa.enums import ReduceType
from ascend_emu.isa.junk import any_source
from ascend_emu.isa.mode import Mode
from ascend_emu.isa.reductions import combine_pairs

STEP = 64  # bytes that one turn of the loop halves


@dataclass(frozen=True)
class Tree(LaneFunction):
    """Its loop is one level of the tree, in the type of the first operand. The second operand is the source."""

    @classmethod
    def of(cls, mode: Mode, kind: ReduceType, dst: DType, src: DType) -> "Tree":
        return cls(mode, (dst, src), lambda x: combine_pairs(x, kind), any_source)

    @property
    def count(self) -> int:
        return 256 // self.operands[1].itemsize

    def loops(self) -> dict[str, Loop]:
        return {"loop": Loop(self.mode, self._halve)}

    def _halve(self, turn: Iteration) -> None:
        dtype = self.operands[0]
        turn.store(0, self.compute(turn.load(1, dtype, STEP // dtype.itemsize)))


@native
def fold(m: Machine, op: OpRow, to: int, source: int, nbytes: int, group: int) -> None:
    """Reduces each `group` neighbouring elements of `nbytes`, and leaves the results at `to`, which may be `source`.

    `op` has a `Tree`, and `group` is a power of two. Half of `nbytes` at `to`, and 32 more, are overwritten.
    """
    m.arguments[0], m.arguments[1], m.arguments[3] = address_of(m) + to, STEP // 2, STEP
    while group > 1:
        m.arguments[2] = address_of(m) + source
        call(op.loop, address_of(m.arguments), (nbytes + STEP - 1) // STEP, 0)
        source, nbytes, group = to, nbytes // 2, group // 2
