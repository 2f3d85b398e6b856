"""Global memory that a kernel prepares for itself, and the state that it starts from."""

from typing import Any, TypeVar

from ascend_emu.api.atomics import DisableDmaAtomic
from ascend_emu.api.buffers import PopStackBuffer
from ascend_emu.api.casts import SetDeqScale
from ascend_emu.api.elementwise import Duplicate
from ascend_emu.api.masks import MAX_REPEAT_TIMES, ResetMask, SetMaskNorm
from ascend_emu.api.params import within
from ascend_emu.api.sync import SetFlag, WaitFlag
from ascend_emu.api.system import ResetCtrlSpr
from ascend_emu.api.tensors import GlobalTensor
from ascend_emu.api.transfers import DataCopyPad, ResetLoopModePara
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.isa.enums import DataCopyMVType, HardEvent

T = TypeVar("T")


def GetUserWorkspace(workspace: T) -> T:
    """The workspace itself. Nothing here needs the system's share of it, so a tiling may add that or not."""
    return workspace


def SetSysWorkspace(workspace: Any) -> None:
    """Names what GetSysWorkSpacePtr gives."""
    current().private.system_workspace = workspace


def GetSysWorkSpacePtr() -> Any:
    """What SetSysWorkspace was given, or None."""
    return current().private.system_workspace


def _order(event: HardEvent) -> None:
    pipe = current().pipe
    id = pipe.FetchEventID(event) if pipe else 0
    SetFlag(event, id)
    WaitFlag(event, id)


def InitOutput(gmWorkspaceAddr: GlobalTensor, size: int, value: Any = 0) -> None:
    """Fills `size` elements of GM by way of the free UB. It is a copy out: order it before whatever reads them."""
    stack, width = PopStackBuffer(gmWorkspaceAddr.dtype), gmWorkspaceAddr.dtype.itemsize
    piece = min(stack.GetSize(), MAX_REPEAT_TIMES * BLOCK // width)
    if not piece:
        raise Misuse("resource", "InitOutput needs free UB, and none is left", "call it before InitBuffer")
    if within("InitOutput: size", size, 2**32 - 1) > gmWorkspaceAddr.GetSize():
        size = min(size, gmWorkspaceAddr._extent().size // width + 1)  # far enough to be reported
    Duplicate(stack, value, piece)
    _order(HardEvent.V_MTE3)
    for done in range(0, size, piece):
        DataCopyPad(gmWorkspaceAddr[done], stack, (1, min(piece, size - done) * width, 0, 0))
    _order(HardEvent.MTE3_V)


def InitSocState() -> None:
    """Resets the mask and atomics; on 3510 also loop mode, the scale of SetDeqScale, and CTRL but for bit 48."""
    DisableDmaAtomic()
    SetMaskNorm()
    ResetMask()
    if current().ops.mode.has_registers:
        SetDeqScale(1.0)
        ResetCtrlSpr(0, 47)
        ResetCtrlSpr(49, 63)
        for direction in DataCopyMVType:
            ResetLoopModePara(direction)
