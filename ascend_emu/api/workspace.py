"""Global memory that a kernel prepares for itself."""

from typing import Any

from ascend_emu.api.buffers import order
from ascend_emu.api.elementwise import Duplicate
from ascend_emu.api.masks import MAX_REPEAT_TIMES
from ascend_emu.api.params import within
from ascend_emu.api.pointer import Pointer, extent_of
from ascend_emu.api.scratch import PopStackBuffer
from ascend_emu.api.tensors import GlobalTensor
from ascend_emu.api.transfers import DataCopyPad
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK, REGION_BITS, REGION_MASK
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.isa.enums import HardEvent
from ascend_emu.isa.features import SYSTEM_WORKSPACE, Feature


def system_share(ref: int) -> int:
    """The bytes from `ref` that belong to the system; 0 if there is no room for them."""
    core = current()
    share = SYSTEM_WORKSPACE[core.ops.mode.arch]
    room = extent_of(ref).size - (ref >> REGION_BITS) if ref & REGION_MASK else 0
    if BLOCK < room < share:  # tilings that need no workspace often ask for one block
        message = f"the workspace has {room} bytes, but on a device GetUserWorkspace skips the system's {share}"
        core.complain(Misuse("bounds", message, "add the system's share to the workspace's size"), warning=True)
    return share if room >= share else 0


def GetUserWorkspace(workspace: Any) -> Any:
    """What follows the system's share of the workspace. One that is too small to hold that share is all the user's."""
    if workspace is None:
        return None
    skipped = system_share(workspace.ref) // workspace.dtype.itemsize
    return workspace + skipped if isinstance(workspace, Pointer) else workspace[skipped]


def SetSysWorkspace(workspace: Any) -> None:
    """Names what GetSysWorkSpacePtr gives."""
    current().private.system_workspace = workspace


def GetSysWorkSpacePtr() -> Any:
    """What SetSysWorkspace was given, or None."""
    return current().private.system_workspace


def InitOutput(gmWorkspaceAddr: GlobalTensor, size: int, value: Any = 0) -> None:
    """Fills `size` elements of GM by way of the free UB. It is a copy out: order it before whatever reads them,
    or uses the free UB next."""
    if not (mode := current().ops.mode).has(Feature.FILLS_OUTPUT):
        raise Misuse("parameter", f"InitOutput does nothing on arch {mode.arch}", "use Fill")
    stack, width = PopStackBuffer(gmWorkspaceAddr.dtype), gmWorkspaceAddr.dtype.itemsize
    piece = min(stack.GetSize(), MAX_REPEAT_TIMES * BLOCK // width)
    if not piece:
        raise Misuse("resource", "InitOutput needs free UB, and none is left", "call it before InitBuffer")
    if within("InitOutput: size", size, 2**32 - 1) > gmWorkspaceAddr.count_left():
        size = min(size, gmWorkspaceAddr._extent().size // width + 1)  # far enough to be reported
    Duplicate(stack, value, piece)
    order(HardEvent.V_MTE3)
    for done in range(0, size, piece):
        DataCopyPad(gmWorkspaceAddr[done], stack, (1, min(piece, size - done) * width, 0, 0))
