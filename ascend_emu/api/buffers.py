"""TPipe lays out UB, for queues, TBufs and pools."""

import operator
from typing import Any

import numpy as np

from ascend_emu.api.control import reset_modes
from ascend_emu.api.events import EventIds
from ascend_emu.api.params import within
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.queues import Slot, TQueBind
from ascend_emu.api.sync import CacheLine, DataCacheCleanAndInvalid, PipeBarrier, SetFlag, WaitFlag
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core import sync
from ascend_emu.core.dma.transfers import whole_blocks
from ascend_emu.core.machine.diagnostics import MAKE_AFRESH, Misuse
from ascend_emu.core.machine.state import BLOCK, MAX_BUFFERS
from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.scalar_unit import ScalarUnit, current
from ascend_emu.dtypes import U8, as_dtype
from ascend_emu.errors import Kind
from ascend_emu.isa import control
from ascend_emu.isa.enums import HardEvent, Hardware, Pipe, TPosition
from ascend_emu.isa.features import Feature
from ascend_emu.isa.mode import Mode

_RESERVE = 8192  # bytes at the end of UB, in which some calls work


def _reset_op(mode: Mode) -> Op:
    return Op(control.RESET_PIPE, sync.nothing)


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
        return self.GetWithOffset(len or 0, 0, dtype)

    def GetWithOffset(self, size: int, bufOffset: int, dtype: Any) -> LocalTensor:
        """`size` elements from byte `bufOffset`."""
        if not self._start:
            raise Misuse("resource", "this TBuf has no memory", "call TPipe.InitBuffer on it first")
        regions, dtype, start = current().grid.regions, as_dtype(dtype), operator.index(bufOffset)
        whole, nbytes = regions[self._start.ref], operator.index(size) * dtype.itemsize
        if min(start, nbytes) < 0 or start + nbytes > whole.size:
            message = f"bytes {start} to {start + nbytes} are asked of {whole.label}, which holds {whole.size}"
            raise Misuse("bounds", message, "enlarge the buffer", ((whole.site, "it was sized here"),))
        # The vendor's tensor ends on a whole block.
        return LocalTensor.at(
            current().region(whole.start + start, min(whole_blocks(nbytes), whole.size - start), whole.label), dtype
        )


class _Arena:
    """Hands out a stretch of UB from its start upwards."""

    _name, _most = "UB", MAX_BUFFERS

    def _open(self, pipe: "TPipe", start: int, stop: int) -> None:
        self._pipe, self._start, self._stop = pipe, start, stop
        self._move_top(start)
        self.queues: list[TQueBind] = []
        self._pools: list[TBufPool] = []
        self.buffers: list[int] = []  # refs
        self._entries = 0  # in its table of buffers, which has none for a pool

    def InitBuffer(self, owner: TQueBind | TBuf, num: Any, len: Any = None, *more: Any) -> bool:
        """`InitBuffer(queue, buffers, bytes)` or `InitBuffer(tbuf, bytes)`. Sizes round up to 32 bytes.

        `TPipe.InitBuffer(queue, (address, bytes), ...)` puts each buffer where it says, and reserves nothing.
        """
        if isinstance(num, tuple) and isinstance(owner, TQueBind) and self is self._pipe:
            self._fill(owner, [each for each in (num, len, *more) if each is not None])
        elif more or not isinstance(owner, TBuf if len is None else TQueBind):
            raise Misuse("parameter", "InitBuffer takes (queue, buffers, bytes) or (tbuf, bytes)")
        elif isinstance(owner, TBuf):
            self._reserve(1, num)
            self._enter(1)
            owner._start = Pointer(self._place(num, f"{owner.position.name} TBuf", 0), U8)
        else:
            self._reserve(num, len)
            self._fill(owner, [(None, len)] * num)
        return True

    def _fill(self, queue: TQueBind, places: list[Any]) -> None:
        self._enter(len(places))
        core, kind, slots = self._pipe.core, f"{queue.position.name} buffer", []
        for start, nbytes in places:
            number = self._pipe.take_number()
            if start is None:
                ref = self._place(nbytes, kind, number)
            else:
                within("InitBuffer: the end of a buffer", start + nbytes, self._stop)
                size = within("InitBuffer: the length of a buffer", nbytes, start + nbytes)
                ref = core.region(int(start), size, f"the {kind} at {start}", number)
            slots.append(Slot(number, ref))
        queue._attach(core, self._pipe, slots)
        self.queues.append(queue)

    def _enter(self, count: int) -> None:
        self._entries += count
        if self._entries > self._most:
            if self is self._pipe:
                raise _too_many_buffers()
            raise Misuse("resource", f"this pool has room for {self._most} buffers", "raise its bufIDSize, up to 16")

    def InitBufPool(self, bufPool: "TBufPool", len: int, shareBuf: "TBufPool | None" = None) -> bool:
        """Gives a pool `len` bytes: new ones, or those that `shareBuf` has too."""
        if shareBuf is None:
            self._reserve(1, len)
            start = self.top
            self._place(len, "pool", 0)
        elif (start := shareBuf._start) + len > shareBuf._stop:
            raise Misuse("resource", f"a pool of {len} bytes cannot share one of {shareBuf._stop - start}")
        bufPool._open(self._pipe, start, shareBuf._stop if shareBuf else start + whole_blocks(len))
        self._pools.append(bufPool)
        return True

    def _reserve(self, count: int, nbytes: Any) -> None:
        if self._pipe.core is not current():
            raise Misuse("resource", "this TPipe belongs to another core or launch", MAKE_AFRESH)
        if count <= 0 or nbytes <= 0:
            kind: Kind = "parameter" if min(count, nbytes) < 0 else "resource"
            raise Misuse(kind, f"InitBuffer of {count} buffers of {nbytes} bytes", "both must be positive")
        if count > MAX_BUFFERS:
            raise _too_many_buffers()
        end = self.top + count * whole_blocks(operator.index(nbytes))
        if end > self._stop:
            extents = [self._pipe.core.grid.regions[ref] for ref in self.buffers]
            message = (
                f"{self._name} is exhausted: {count} x {nbytes} bytes bring the total to {end - self._start}, "
                f"and {self._name} holds {self._stop - self._start}"
            )
            notes = tuple((each.site, f"{each.label} takes {each.size} bytes") for each in extents)
            raise Misuse("resource", message, "size buffers by the tile, and shrink the tile", notes)

    def _place(self, nbytes: Any, kind: str, number: int) -> int:
        size = whole_blocks(operator.index(nbytes))
        self.buffers.append(self._pipe.core.region(self.top, size, f"the {kind} at {self.top}", number))
        self._move_top(self.top + size)
        return self.buffers[-1]

    def _move_top(self, top: int) -> None:
        self.top = top
        if self._pipe is self and self._pipe.core.pipe is self:
            self._pipe.core.pipe_top = top

    def _clear(self) -> None:
        for pool in self._pools:
            pool._clear()
        for queue in self.queues:
            queue.report_leaks()
            queue.retire()
            self._pipe.spare_numbers += [slot.number for slot in queue.slots]
            queue._attach(self._pipe.core, self._pipe, [])
        self._open(self._pipe, self._start, self._stop)

    def Reset(self) -> None:
        """Lays the memory out afresh. It is no barrier: each queue's writer waits for its freed buffers, no more."""
        self._clear()
        core = self._pipe.core
        core.issue(core.ops[_reset_op,])

    def report_leaks(self) -> None:
        for queue in self.queues:
            queue.report_leaks()
        for pool in self._pools:
            pool.report_leaks()


def _too_many_buffers() -> Misuse:
    return Misuse("resource", f"a kernel has at most {MAX_BUFFERS} buffers", "slice one larger buffer instead")


class TBufPool(_Arena):
    """Part of UB that is laid out, and reset, on its own. `InitBufPool` gives it memory."""

    _name = "the pool"

    def __init__(self, position: TPosition = TPosition.VECCALC, bufIDSize: int = 4) -> None:
        self._most = bufIDSize
        self._open(current().pipe, 0, 0)  # as a member of a class, it may be made before the TPipe


class TPipe(_Arena):
    """Hands out UB from address 0 upwards, and event ids."""

    def __init__(self) -> None:
        self.core = current()
        reset_modes(self.core, "TPipe")
        self.Init()

    def Init(self) -> None:
        """Makes it ready again after `Destroy`."""
        self.core.pipe, self.is_destroyed = self, False
        self.spare_numbers: list[int] = []  # of queue buffers
        self._numbered = 0
        self.uses = 0  # how often the kernel has reached it through the core
        self.ids = EventIds()
        self.in_use: dict[HardEvent, list[Slot]] = {}  # the buffers that need an id of each event
        self._open(self, self.core.static_top, self.core.grid.chip.ub_bytes)

    def take_number(self) -> int:
        if self.spare_numbers:
            return self.spare_numbers.pop()
        if self._numbered == MAX_BUFFERS:
            raise _too_many_buffers()
        self._numbered += 1
        return self._numbered

    def FetchEventID(self, event: HardEvent) -> int:
        """A free id, which is not reserved: two calls give the same one."""
        self.uses += 1
        return self.ids.peek(event)

    def AllocEventID(self, event: HardEvent) -> int:
        """Reserves a free id until `ReleaseEventID`."""
        return self.ids.reserve(event)

    def ReleaseEventID(self, event: HardEvent, id: int) -> None:
        self.ids.release(event, id)

    def warn_if_held(self, event: HardEvent, id: int) -> None:
        self.uses += 1
        self.ids.warn_if_held(self.core, event, id)

    def Reset(self) -> None:
        """Also gives back all event ids, and does as InitSocState."""
        self._forget()
        reset_modes(self.core, "TPipe.Reset")

    def _forget(self) -> None:
        super().Reset()
        self.ids, self.in_use = EventIds(), {}

    def DestroyWithoutPipeAll(self) -> None:
        """Gives up the buffers and event ids. Each queue's writer waits for its freed buffers, no more."""
        self._forget()
        self.is_destroyed = True

    def Destroy(self) -> None:
        """Gives up the buffers and event ids, and lets all pipes finish their work."""
        self.DestroyWithoutPipeAll()
        PipeBarrier(Pipe.ALL)
        if self.core.ops.mode.has(Feature.DESTROY_CLEANS_CACHE):
            DataCacheCleanAndInvalid(LocalTensor.at_address("Destroy", 0, U8), entireType=CacheLine.ENTIRE_DATA_CACHE)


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


def GetTPipePtr() -> TPipe:
    """The kernel's TPipe."""
    pipe: TPipe | None = current().pipe
    if pipe is None:
        raise Misuse("resource", "the kernel has no TPipe", "create one first")
    pipe.uses += 1
    return pipe


def order(event: HardEvent) -> None:
    """Sets and awaits a flag with a free id."""
    pipe = current().pipe
    id = pipe.FetchEventID(event) if pipe else 0
    SetFlag(event, id)
    WaitFlag(event, id)


def require_reserve(core: ScalarUnit, name: str) -> None:
    """For a call that works in the last 8 KiB of UB, on the chips whose UB includes them."""
    top, room = core.free_ub, core.grid.chip.ub_bytes - _RESERVE
    if top > room and core.ops.mode.has(Feature.MASK_REGISTER) and not core.private.was_told_of_reserve:
        core.private.was_told_of_reserve = True
        message = f"{name} overwrites the last {_RESERVE} bytes of UB, and buffers reach {top - room} bytes into them"
        core.complain(Misuse("resource", message, "leave 8 KiB of UB free"))


def PopStackBuffer(dtype: Any, position: TPosition = TPosition.VECCALC) -> LocalTensor:
    """All of UB that no buffer or tensor has been given, as scratch."""
    core = current()
    start = whole_blocks(core.free_ub)
    nbytes = max(0, core.grid.chip.ub_bytes - start) // BLOCK * BLOCK
    return LocalTensor.at(core.region(start, nbytes, "the free UB"), as_dtype(dtype))
