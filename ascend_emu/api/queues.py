"""TPipe lays out UB; queues pass its buffers from pipe to pipe."""

import operator
from collections import deque
from typing import Any

from ascend_emu.api.sync import PipeBarrier
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.core import Core, current
from ascend_emu.core.handlers import sync
from ascend_emu.core.machine import BLOCK, EVENT_IDS, MAX_BUFFERS, QUEUE_CHANNELS, SIGNAL, WAIT
from ascend_emu.core.ops import Op, Within
from ascend_emu.core.problems import Misuse
from ascend_emu.core.sites import here
from ascend_emu.dtypes import as_dtype
from ascend_emu.isa import control
from ascend_emu.isa.enums import HardEvent, Pipe, TPosition
from ascend_emu.isa.instruction import Instruction
from ascend_emu.isa.mode import Mode

_FREE, _HELD, _QUEUED = "free", "held", "queued"
_PIPES = {  # the writer and the reader
    (TPosition.GM, TPosition.VECIN): (Pipe.MTE2, Pipe.V),
    (TPosition.VECOUT, TPosition.GM): (Pipe.V, Pipe.MTE3),
    (TPosition.VECCALC, TPosition.VECCALC): (Pipe.V, Pipe.V),
    (TPosition.VECIN, TPosition.VECOUT): (Pipe.MTE2, Pipe.MTE3),
}
_ENDS = {
    TPosition.VECIN: (TPosition.GM, TPosition.VECIN),
    TPosition.VECOUT: (TPosition.VECOUT, TPosition.GM),
    TPosition.VECCALC: (TPosition.VECCALC, TPosition.VECCALC),
}


def _queue_op(mode: Mode, instruction: Instruction, pipe: Pipe) -> Op:
    role = WAIT if instruction in (control.ALLOC_TENSOR, control.DEQUE) else SIGNAL
    channel = QUEUE_CHANNELS + (instruction in (control.ALLOC_TENSOR, control.FREE_TENSOR))
    rules, labels = {"index": Within(1, MAX_BUFFERS)}, {"index": "buffer"}
    return Op(instruction, sync.queue_signal, pipe=pipe, role=role, options=(channel, 2), rules=rules, labels=labels)


def _reset_op(mode: Mode) -> Op:
    return Op(control.RESET_PIPE, sync.forget_buffers)


class Slot:
    """One buffer of a queue."""

    __slots__ = ("number", "ref", "site", "state")

    def __init__(self, number: int, ref: int) -> None:
        self.number, self.ref, self.state = number, ref, _FREE
        self.site = 0  # of its last allocation


class TQueBind:
    """A queue between two positions. `depth` is how many EnQue may be outstanding, not how many buffers it has."""

    def __init__(self, src: TPosition, dst: TPosition, depth: int = 1) -> None:
        if (src, dst) not in _PIPES:
            raise Misuse("parameter", f"a vector core has no queue from {src!r} to {dst!r}")
        self.pipes, self.depth = _PIPES[src, dst], depth
        self.position = dst if src == TPosition.GM else src
        self.slots: list[Slot] = []
        self.queued: deque[Slot] = deque()
        self._by_ref: dict[int, Slot] = {}
        self._next = 0

    def _attach(self, core: Core, pipe: "TPipe", slots: list[Slot]) -> None:
        self._core, self._pipe, self.slots, self._next = core, pipe, slots, 0
        self._by_ref = {slot.ref: slot for slot in slots}
        self.queued.clear()
        ops, (writer, reader) = core.ops, self.pipes
        self._alloc, self._enque = ops[_queue_op, control.ALLOC_TENSOR, writer], ops[_queue_op, control.ENQUE, writer]
        self._deque, self._free = ops[_queue_op, control.DEQUE, reader], ops[_queue_op, control.FREE_TENSOR, reader]

    def AllocTensor(self, dtype: Any) -> LocalTensor:
        """The next free buffer, round robin. It keeps what it last held."""
        slots = self.slots
        for _ in slots:
            slot = slots[self._next]
            self._next = (self._next + 1) % len(slots)
            if slot.state is _FREE:
                if not slot.site:
                    self._pipe._take_event(self, slot)
                slot.state, slot.site = _HELD, self._core.issue(self._alloc, slot.number)
                return LocalTensor.at(slot.ref, as_dtype(dtype))
        if not slots:
            raise Misuse("resource", "AllocTensor on a queue that has no buffers", "call TPipe.InitBuffer on it first")
        holders = tuple(
            (slot.site, f"buffer {k}, now {slot.state}, was allocated here") for k, slot in enumerate(slots)
        )
        message = f"AllocTensor would wait for ever: no buffer of this {self.position.name} queue is free"
        raise Misuse("resource", message, "free each tensor on every path, or give the queue more buffers", holders)

    def EnQue(self, tensor: LocalTensor) -> bool:
        slot = self._by_ref.get(tensor.ref) or self._slot_of(tensor, "EnQue")
        if slot.state is not _HELD:
            self._complain(
                f"EnQue of a buffer that is {slot.state}", "enqueue a tensor once, between AllocTensor and FreeTensor"
            )
        elif len(self.queued) >= max(self.depth, 1):
            self._complain(f"EnQue on a full queue of depth {self.depth}", "call DeQue first, or raise the depth")
        slot.state = _QUEUED
        self.queued.append(slot)
        self._core.issue(self._enque, slot.number)
        return True

    def DeQue(self, dtype: Any) -> LocalTensor:
        if not self.queued:
            raise Misuse(
                "resource", f"DeQue on an empty {self.position.name} queue", "pair each DeQue with an earlier EnQue"
            )
        slot = self.queued.popleft()
        slot.state = _HELD
        self._core.issue(self._deque, slot.number)
        return LocalTensor.at(slot.ref, as_dtype(dtype))

    def FreeTensor(self, tensor: LocalTensor) -> None:
        slot = self._by_ref.get(tensor.ref) or self._slot_of(tensor, "FreeTensor")
        if slot.state is not _HELD:
            cure = "free a tensor once" if slot.state is _FREE else "take it out with DeQue first"
            self._complain(f"FreeTensor of a buffer that is {slot.state}", cure)
            self.queued = deque(each for each in self.queued if each is not slot)
        slot.state = _FREE
        self._core.issue(self._free, slot.number)

    def FreeAllEvent(self) -> None:
        """Waits for the flags that FreeTensor has set, and gives their ids back."""
        for slot in self.slots:
            if slot.state is _FREE and slot.site:
                self._core.issue(self._alloc, slot.number)
                self._pipe.in_use[self.position].remove(slot)
                slot.site = 0

    def HasTensorInQue(self) -> bool:
        return bool(self.queued)

    def VacantInQue(self) -> bool:
        return len(self.queued) < self.depth

    def GetTensorCountInQue(self) -> int:
        return len(self.queued)

    def HasIdleBuffer(self) -> bool:
        return any(slot.state is _FREE for slot in self.slots)

    def _slot_of(self, tensor: LocalTensor, call: str) -> Slot:
        extent = current().grid.regions[tensor.ref]
        for slot in self.slots:
            if slot.number == extent.buffer:
                return slot
        raise Misuse(
            "resource", f"{call} of {extent.label}, which is not this queue's", "use the queue that allocated it"
        )

    def _complain(self, message: str, cure: str) -> None:
        self._core.grid.complain(self._core, Misuse("resource", message, cure), here())


class TQue(TQueBind):
    """A queue at VECIN (from MTE2 to V) or VECOUT (from V to MTE3)."""

    def __init__(self, position: TPosition, depth: int = 1) -> None:
        if position not in _ENDS:
            raise Misuse("parameter", f"a vector core has no queue at {position!r}", "use VECIN, VECOUT or VECCALC")
        super().__init__(*_ENDS[position], depth)


class TBuf:
    """Scratch space. Getting a tensor from it orders nothing."""

    def __init__(self, position: TPosition = TPosition.VECCALC) -> None:
        self.position, self._ref = TPosition(position), 0

    def Get(self, dtype: Any, len: int | None = None) -> LocalTensor:
        """The whole buffer, or its first `len` elements."""
        if len is None and self._ref:
            return LocalTensor.at(self._ref, as_dtype(dtype))
        return self.GetWithOffset(len or 0, 0, dtype)

    def GetWithOffset(self, size: int, bufOffset: int, dtype: Any) -> LocalTensor:
        """`size` elements from byte `bufOffset`."""
        if not self._ref:
            raise Misuse("resource", "this TBuf has no memory", "call TPipe.InitBuffer on it first")
        regions, dtype, start = current().grid.regions, as_dtype(dtype), operator.index(bufOffset)
        whole, nbytes = regions[self._ref], operator.index(size) * dtype.itemsize
        if min(start, nbytes) < 0 or start + nbytes > whole.size:
            message = f"bytes {start} to {start + nbytes} are asked of {whole.label}, which holds {whole.size}"
            raise Misuse("bounds", message, "enlarge the buffer", ((whole.site, "it was sized here"),))
        # The vendor's tensor ends on a whole block.
        return LocalTensor.at(
            regions.in_ub(whole.start + start, min(_blocks(nbytes), whole.size - start), whole.label), dtype
        )


def _blocks(nbytes: int) -> int:
    return -(-nbytes // BLOCK) * BLOCK


class TPipe:
    """Hands out UB from address 0 upwards, and event ids."""

    def __init__(self) -> None:
        self._core = current()
        self._core.pipe = self
        self._clear()

    def _clear(self) -> None:
        self.top = self._numbered = 0
        self.queues: list[TQueBind] = []
        self.buffers: list[int] = []  # refs
        self.in_use: dict[TPosition, list[Slot]] = {}  # each holds an event id
        self._reserved: dict[HardEvent, set[int]] = {}

    def InitBuffer(self, owner: TQueBind | TBuf, num: int, len: int | None = None) -> bool:
        """`InitBuffer(queue, buffers, bytes)` or `InitBuffer(tbuf, bytes)`. Sizes round up to 32 bytes."""
        if isinstance(owner, TBuf) != (len is None):
            raise Misuse("parameter", "InitBuffer takes (queue, buffers, bytes) or (tbuf, bytes)")
        if isinstance(owner, TBuf):
            self._reserve(1, num)
            owner._ref = self._place(num, f"{owner.position.name} TBuf", 0)
            return True
        self._reserve(num, len)
        slots = []
        for _ in range(num):
            self._numbered += 1
            slots.append(Slot(self._numbered, self._place(len, f"{owner.position.name} buffer", self._numbered)))
        owner._attach(self._core, self, slots)
        self.queues.append(owner)
        return True

    def _reserve(self, count: int, nbytes: Any) -> None:
        capacity, regions = self._core.grid.chip.ub_bytes, self._core.grid.regions
        if count <= 0 or nbytes <= 0:
            kind = "parameter" if min(count, nbytes) < 0 else "resource"
            raise Misuse(kind, f"InitBuffer of {count} buffers of {nbytes} bytes", "both must be positive")  # type: ignore[arg-type]
        if len(self.buffers) + count > MAX_BUFFERS:
            raise Misuse("resource", f"a kernel has at most {MAX_BUFFERS} buffers", "slice one larger buffer instead")
        needed = self.top + count * _blocks(operator.index(nbytes))
        if needed > capacity:
            extents = [regions[ref] for ref in self.buffers]
            message = f"UB is exhausted: {count} x {nbytes} bytes bring the total to {needed}, and UB holds {capacity}"
            notes = tuple((each.site, f"{each.label} takes {each.size} bytes") for each in extents)
            raise Misuse("resource", message, "size buffers by the tile, and shrink the tile", notes)

    def _place(self, nbytes: Any, kind: str, number: int) -> int:
        size = _blocks(operator.index(nbytes))
        self.buffers.append(self._core.grid.regions.in_ub(self.top, size, f"the {kind} at {self.top}", number))
        self.top += size
        return self.buffers[-1]

    def _take_event(self, queue: TQueBind, slot: Slot) -> None:
        holders = self.in_use.setdefault(queue.position, [])
        # On 3510 each buffer has an id of its own.
        if len(holders) >= EVENT_IDS and not self._core.ops.mode.has_registers:
            message = f"event ids are exhausted: {queue.position.name} already has {EVENT_IDS} buffers in use"
            notes = tuple(
                (site, "a buffer allocated here holds one") for site in dict.fromkeys(each.site for each in holders)
            )
            cure = "slice one larger buffer, or call FreeAllEvent on queues that are done"
            self._core.grid.complain(self._core, Misuse("resource", message, cure, notes), here())
        holders.append(slot)

    def FetchEventID(self, event: HardEvent) -> int:
        """A free id, which is not reserved: two calls give the same one."""
        free = set(range(EVENT_IDS)) - self._reserved.get(event, set())
        if not free:
            raise Misuse(
                "resource", f"all {EVENT_IDS} ids of {HardEvent(event).name} are reserved", "call ReleaseEventID"
            )
        return min(free)

    def AllocEventID(self, event: HardEvent) -> int:
        """Reserves a free id until `ReleaseEventID`."""
        taken = self.FetchEventID(event)
        self._reserved.setdefault(event, set()).add(taken)
        return taken

    def ReleaseEventID(self, event: HardEvent, id: int) -> None:
        self._reserved.get(event, set()).discard(id)

    def Reset(self) -> None:
        """Waits for the queues' pending flags, and lays UB out afresh."""
        self.report_leaks()
        for queue in self.queues:
            queue.FreeAllEvent()
            queue._attach(self._core, self, [])
        self._core.issue(self._core.ops[_reset_op,])
        self._clear()

    def Destroy(self) -> None:
        self.Reset()
        PipeBarrier(Pipe.ALL)

    def report_leaks(self) -> None:
        for queue in self.queues:
            for slot in queue.slots:
                if slot.state is not _FREE:
                    message = f"this {queue.position.name} buffer is never freed: it is still {slot.state} at the end"
                    self._core.grid.complain(
                        self._core, Misuse("resource", message, "call FreeTensor on every path"), slot.site
                    )


def GetTPipePtr() -> TPipe:
    """The kernel's TPipe."""
    pipe: TPipe | None = current().pipe
    if pipe is None:
        raise Misuse("resource", "the kernel has no TPipe", "create one first")
    return pipe


def PopStackBuffer(dtype: Any, position: TPosition = TPosition.VECCALC) -> LocalTensor:
    """All of UB that no buffer or tensor has been given, as scratch."""
    core = current()
    start = _blocks(max(core.ub_top, core.pipe.top if core.pipe else 0))
    nbytes = max(0, core.grid.chip.ub_bytes - start) // BLOCK * BLOCK
    return LocalTensor.at(core.grid.regions.in_ub(start, nbytes, "the free UB"), as_dtype(dtype))
