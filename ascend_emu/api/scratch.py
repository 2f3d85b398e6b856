"""UB that no queue orders: a TBuf, tensors that are placed one after another, and what is left over."""

import operator
from typing import Any

import numpy as np

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.specials import leave_undefined
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.dma.transfers import whole_blocks
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.core.stream.scalar_unit import ScalarUnit, current
from ascend_emu.dtypes import PACKED, U8, as_dtype
from ascend_emu.isa.enums import Hardware, TPosition
from ascend_emu.isa.features import MESSAGE_BYTES, Feature
from ascend_emu.isa.instruction import Instruction

_RESERVE = 8192  # bytes at the end of UB, in which some calls work


class TBuf:
    """Scratch space. Getting a tensor from it orders nothing."""

    def __init__(self, position: TPosition = TPosition.VECCALC) -> None:
        self.position = TPosition(position)
        self._start: Pointer | None = None

    def Get(self, dtype: Any, len: Any = None) -> LocalTensor:
        """The whole buffer, or its first `len` elements. The dtype may also come last, as in `GetWithOffset`."""
        if len is None and self._start:
            return LocalTensor.at(self._start.ref, as_dtype(dtype))
        if isinstance(dtype, int | np.integer):
            dtype, len = len, dtype
        return self.GetWithOffset(-(-len // 2) if len and as_dtype(dtype) in PACKED else len or 0, 0, dtype)

    def GetWithOffset(self, size: int, bufOffset: int, dtype: Any) -> LocalTensor:
        """`size` elements, or pairs of 4-bit ones, from byte `bufOffset`."""
        if not self._start:
            raise Misuse("resource", "this TBuf has no memory", "call TPipe.InitBuffer on it first")
        regions, dtype, start = current().grid.regions, as_dtype(dtype), operator.index(bufOffset)
        whole, nbytes = regions[self._start.ref], operator.index(size) * dtype.itemsize
        if min(start, nbytes) < 0 or start + nbytes > whole.size:
            message = f"bytes {start} to {start + nbytes} are asked of {whole.label}, which holds {whole.size}"
            raise Misuse("bounds", message, "enlarge the buffer", ((whole.site, "it was sized here"),))
        # Instructions reach whole blocks, so those bound it.
        ref = current().region(whole.start + start, min(whole_blocks(nbytes), whole.size - start), whole.label)
        return LocalTensor.at(ref, dtype, {"end": nbytes} if nbytes % BLOCK else None)


class LocalMemAllocator:
    """Places tensors one after another from the start of UB, in place of a TPipe. It neither pads nor frees them."""

    def __init__(self, hard: Hardware = Hardware.UB) -> None:
        if hard != Hardware.UB:
            raise Misuse("parameter", f"a vector core allocates only in Hardware.UB, not in {hard!r}")
        self._next = current().static_top

    def Alloc(self, dtype: Any, tileSize: int, pos: TPosition = TPosition.VECCALC) -> LocalTensor:
        """`tileSize` elements."""
        tensor = LocalTensor(pos, self._next, tileSize, dtype)
        self._next += tensor.GetLength()
        return tensor

    def GetCurAddr(self) -> int:
        """The byte at which the next tensor will start."""
        return self._next


def work_in_reserve(core: ScalarUnit, instruction: Instruction, nbytes: int = _RESERVE) -> None:
    """For a call that works in the last 8 KiB of UB, on the chips whose UB includes them.

    The vendor's own operators lay buffers over them, so that is only a warning until the lost bytes are used.
    """
    start = core.grid.chip.ub_bytes - _RESERVE
    if core.free_ub > start and core.ops.mode.has(Feature.MASK_REGISTER):
        if not core.private.was_told_of_reserve:
            core.private.was_told_of_reserve = True
            message = f"{instruction.name} works in the last 8 KiB of UB, but buffers reach up to byte {core.free_ub}"
            core.complain(Misuse("resource", message, "leave 8 KiB of UB free"), warning=True)
        ref = core.region(start, _RESERVE, f"the last 8 KiB of UB, in which {instruction.name} works")
        leave_undefined(instruction, LocalTensor.at(ref, U8), nbytes)


def PopStackBuffer(dtype: Any, position: TPosition = TPosition.VECCALC) -> LocalTensor:
    """All of UB that no buffer or tensor has been given, as scratch."""
    core = current()
    start = whole_blocks(core.free_ub)
    nbytes = max(0, core.grid.chip.ub_bytes - MESSAGE_BYTES.get(core.ops.mode.arch, 0) - start) // BLOCK * BLOCK
    return LocalTensor.at(core.region(start, nbytes, "the free UB"), as_dtype(dtype))
