"""What a core knows of its launch."""

from typing import NoReturn

from ascend_emu.chips import Chip
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, REPEAT
from ascend_emu.core.stream.scalar_unit import current


def GetBlockIdx() -> int:
    """This core's number, from 0."""
    core = current()
    core.impurities += 1
    return core.index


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
