"""What a core knows of its launch, and its control register."""

from typing import NoReturn

from ascend_emu.chips import Chip
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.core.stream.ops import ops_of
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.isa.enums import OverrideStrategy, SaturationMode
from ascend_emu.isa.mode import LAUNCH_CTRL

# The bit of CTRL, and the value of it that saturates.
_SATURATION = {
    SaturationMode.FLOAT: (48, 0),
    SaturationMode.FLOAT8: (50, 0),
    SaturationMode.INT: (53, 1),
    SaturationMode.CAST: (59, 0),
}
_OVERRIDE_BIT = 60


def GetBlockIdx() -> int:
    """This core's number, from 0."""
    return current().private.index


def GetBlockNum() -> int:
    """How many cores the launch has."""
    return current().grid.block_dim


def GetChip() -> Chip:
    """The chip that is being emulated. It stands in for the `__NPU_ARCH__` macro."""
    return current().grid.chip


def Trap() -> NoReturn:
    """Stops the kernel with a fault."""
    raise Misuse("parameter", "the kernel calls Trap")


def GetVecLen() -> int:
    """The bytes in a vector register."""
    return REPEAT


def GetDataBlockSizeInBytes() -> int:
    """32."""
    return BLOCK


def GetUBSizeInBytes() -> int:
    """The size of this chip's UB."""
    return GetChip().ub_bytes


GetRuntimeUBSize = GetUBSizeInBytes


def GetSubBlockIdx() -> int:
    """0: in a launch of vector cores alone, each core is a block of its own."""
    return 0


def GetSubBlockNum() -> int:
    """1: in a launch of vector cores alone, each core is a block of its own."""
    return 1


GetTaskRatio = GetSubBlockNum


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


def ResetCtrlSpr(startBit: int, endBit: int) -> None:
    """Gives bits of CTRL their defaults. A launch starts with those, but for bit 48, which it has set."""
    SetCtrlSpr(startBit, endBit, (LAUNCH_CTRL & ~(1 << 48) & _field(startBit, endBit)) >> startBit)


def SetSaturationFlag(mode: SaturationMode, enableSat: bool) -> None:
    """Whether 16-bit floats (FLOAT), integer arithmetic (INT) or casts to integers (CAST) saturate."""
    bit, saturating = _SATURATION[SaturationMode(mode)]
    SetCtrlSpr(bit, bit, saturating if enableSat else 1 - saturating)


def GetSaturationFlag(mode: SaturationMode) -> bool:
    """What SetSaturationFlag has set. At launch only casts to integers saturate."""
    bit, saturating = _SATURATION[SaturationMode(mode)]
    return GetCtrlSpr(bit, bit) == saturating


def SetSaturationStrategy(strategy: OverrideStrategy) -> None:
    """Whether a register cast follows its own SatMode, or the core's flags."""
    SetCtrlSpr(_OVERRIDE_BIT, _OVERRIDE_BIT, OverrideStrategy(strategy))


def GetSaturationStrategy() -> OverrideStrategy:
    """What SetSaturationStrategy has set; USE_GLOBAL at launch."""
    return OverrideStrategy(GetCtrlSpr(_OVERRIDE_BIT, _OVERRIDE_BIT))
