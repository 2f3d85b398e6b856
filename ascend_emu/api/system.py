"""What a core knows of its launch, and its control register."""

from ascend_emu.chips import Chip
from ascend_emu.core.core import current
from ascend_emu.core.machine import REPEAT
from ascend_emu.core.ops import ops_of
from ascend_emu.core.problems import Misuse


def GetBlockIdx() -> int:
    """This core's number, from 0."""
    return current().index


def GetBlockNum() -> int:
    """How many cores the launch has."""
    return current().grid.block_dim


def GetChip() -> Chip:
    """The chip that is being emulated. It stands in for the `__NPU_ARCH__` macro."""
    return current().grid.chip


def GetVecLen() -> int:
    """The bytes in a vector register."""
    return REPEAT


def _field(startBit: int, endBit: int) -> int:
    if not 0 <= startBit <= endBit < 64:
        raise Misuse("parameter", f"CTRL has no bits {startBit} to {endBit}")
    return (2 << endBit) - (1 << startBit)


def GetCtrlSpr(startBit: int, endBit: int) -> int:
    """Bits `startBit` to `endBit` of the CTRL register, both included."""
    return (current().ops.mode.ctrl & _field(startBit, endBit)) >> startBit


def SetCtrlSpr(startBit: int, endBit: int, value: int) -> None:
    """Sets bits of CTRL. 48: 16-bit floats do not saturate; 53: integer arithmetic does; 59: casts to integers do
    not; 60: those modes override a register cast's own."""
    core, field = current(), _field(startBit, endBit)
    if value << startBit & ~field:
        raise Misuse("parameter", f"{value} does not fit bits {startBit} to {endBit} of CTRL")
    mode = core.ops.mode
    core.ops = ops_of(mode._replace(ctrl=mode.ctrl & ~field | value << startBit))
