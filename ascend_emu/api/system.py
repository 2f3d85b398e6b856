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
    """How many blocks the launch has. A block is one core, except in a mixed C++ kernel."""
    grid = current().grid
    return grid.block_dim // grid.task_ratio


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
    """This core's number within its block: 0, except in a mixed C++ kernel."""
    return GetBlockIdx() % ratio if (ratio := GetSubBlockNum()) > 1 else 0


def GetSubBlockNum() -> int:
    """How many vector cores a block has: 1, except in a mixed C++ kernel."""
    return current().grid.task_ratio


GetTaskRatio = GetSubBlockNum
