"""What one lane of an op computes, as the SIMD loops that give its values and its junk."""

from collections.abc import Callable
from dataclasses import dataclass

from ascend_emu.core.jit.simd import Iteration, Loop
from ascend_emu.core.machine.state import REPEAT, SHADOW
from ascend_emu.dtypes import BOOL, UNSIGNED_OF_BITS, DType
from ascend_emu.isa.junk import JunkRule
from ascend_emu.isa.lanes import Lanes, bits_of, where
from ascend_emu.isa.mode import Mode


@dataclass(frozen=True)
class LaneFunction:
    """What one lane of an op computes, with the types of its operands: the destination, then the sources."""

    mode: Mode
    operands: tuple[DType, ...]
    compute: Callable[..., Lanes]  # from the sources, then the scalar
    junk: JunkRule
    scalar: DType | None = None
    governed: bool = False  # the last source is a mask register
    junk_reads_scalar: bool = False  # which then follows the values

    @property
    def count(self) -> int:
        """Lanes in a repeat: the widest operand fills it."""
        return 8 * REPEAT // max(map(bits_of, self.operands))

    def loops(self) -> dict[str, Loop]:
        # With nothing to read, nothing is suspect.
        junk = {"junk_loop": Loop(self.mode, self._follow_junk)} if len(self.operands) > 1 else {}
        return {"loop": Loop(self.mode, self._compute), **junk}

    def _sources(self, turn: Iteration) -> list[Lanes]:
        return [turn.load(k, dtype, self.count) for k, dtype in enumerate(self.operands) if k]

    def _scalars(self, turn: Iteration) -> list[Lanes]:
        return [] if self.scalar is None else [turn.scalar(len(self.operands), self.scalar, self.count)]

    def _compute(self, turn: Iteration) -> None:
        turn.store(0, self.compute(*self._sources(turn), *self._scalars(turn)))

    def _follow_junk(self, turn: Iteration) -> None:
        # All as unsigned integers, so that ops of the same widths come to the same code and share it.
        result, *sources = (UNSIGNED_OF_BITS[bits_of(dtype)] for dtype in self.operands)
        values, junk = (
            [turn.load(k, dtype, self.count, offset) for k, dtype in enumerate(sources, 1)] for offset in (0, SHADOW)
        )
        values += self._scalars(turn) if self.junk_reads_scalar else []
        turn.store(0, spread(self.junk(values, junk), result), SHADOW)


def spread(junk: Lanes, dtype: DType) -> Lanes:
    """A junk rule's verdict as bits of `dtype`."""
    return where(junk, -1, junk.like(0, dtype)) if junk.dtype == BOOL and dtype != BOOL else junk
