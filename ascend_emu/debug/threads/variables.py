"""The variables of a thread at one of its steps, and memory as it has seen it."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ascend_emu.core.simt.code import Binding
from ascend_emu.core.simt.state import OFFSET_BITS, OWN, PASSED, pointer
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.stacks import Stack
from ascend_emu.debug.copies import Copy, Remark, View
from ascend_emu.debug.threads.runs import Run, as_bytes
from ascend_emu.dtypes import DType

_MOST_ITEMS = 64
_MOST_BYTES = 1 << 16  # of a copy, that are followed
JUNK = Remark("<junk>")


class OwnMemory:
    """The thread's own variables, the constants and the arguments, byte by byte. None is junk."""

    def __init__(self, run: Run) -> None:
        self._run, self._all = run, [*run.accesses("load", "store", "copy", "fill", "declare")]
        self._bytes: dict[int, int | None] = {}
        self._done = 0

    def at(self, index: int) -> "OwnMemory":
        if self._done and self._all[self._done - 1] >= index:
            self._bytes, self._done = {}, 0
        while self._done < len(self._all) and self._all[self._done] < index:
            self._apply(self._all[self._done])
            self._done += 1
        return self

    def _apply(self, index: int) -> None:
        run, each = self._run, self._run.instruction(index)
        if each.opcode == "declare":
            start = pointer(OWN + each.detail, 0)
            self._bytes |= dict.fromkeys(range(start, start + run.function.code.variables[each.detail].size))
            return
        start, nbytes = run.span(index)
        if run.ref_of(start) is not None or not 0 <= nbytes <= _MOST_BYTES:
            return
        if each.opcode == "copy":
            given = [self._byte(run.operand(index, 1) + k) for k in range(nbytes)]
        else:
            data, is_junk = (
                run.moved(index) if each.opcode != "fill" else (as_bytes(run.operand(index, 1), 1) * nbytes, False)
            )
            given = [None] * nbytes if is_junk else [*data]
        self._bytes.update(zip(range(start, start + nbytes), given, strict=True))

    def _given(self, address: int) -> tuple[bytes | None, int, int]:
        """The bytes of a constant or an argument, the size of any variable, and the offset into it."""
        run, key = self._run, address >> OFFSET_BITS
        offset, variables = address - pointer(key, 0), run.function.code.variables
        if 0 <= key - OWN < len(variables):
            return variables[key - OWN].data, variables[key - OWN].size, offset
        if 0 < key - PASSED < len(run.arguments):
            return run.arguments[key - PASSED :].tobytes(), int(run.arguments[key - PASSED - 1]), offset
        return None, 0, 0

    def _byte(self, address: int) -> int | None:
        """-1 if it is not known."""
        if address in self._bytes:
            return self._bytes[address]
        data, size, offset = self._given(address)
        return data[offset] if data and 0 <= offset < size else -1

    def read(self, start: int, offset: int, nbytes: int) -> bytes | None:
        """See `Binding`."""
        given = [self._byte(start + offset + k) for k in range(nbytes)]
        return b"" if None in given else None if -1 in given else bytes(given)  # type: ignore[arg-type]

    def pointer(self, word: int, dtype: DType, whole: Callable[..., Any] | None = None, depth: int = 2) -> Any:
        """What it points to. `whole` shows that, if it is more than numbers."""
        if (ref := self._run.ref_of(word)) is not None:
            return View(ref, dtype)
        _, size, offset = self._given(word)
        if not (0 <= offset < size and depth):
            return Remark(f"{word % 2**64:#x}") if word else None
        if whole:
            return whole(partial(self.read, word), partial(self.pointer, depth=depth - 1))
        count = min((size - offset) // dtype.itemsize, _MOST_ITEMS)
        items = (self.read(word, k * dtype.itemsize, dtype.itemsize) for k in range(count))
        return tuple(np.frombuffer(data, dtype)[0] if data else JUNK for data in items)


_memory_of = lru_cache(2)(OwnMemory)


def stack_at(run: Run, step: int) -> Stack:
    index, call, thread = int(run.starts[step]), run.call, run.thread
    memory, scopes = _memory_of(run).at(index), run.function.code.scopes(run.instruction(index))[::-1]
    row, x = divmod(thread.block, call.blocks_x)
    axes = {
        "threadIdx": thread[1:],
        "blockIdx": (x, row % call.blocks_y, row // call.blocks_y),
        "blockDim": (call.threads_x, call.threads_y, call.threads_z),
        "gridDim": (call.blocks_x, call.blocks_y, call.blocks_z),
    }
    builtins = {name: Copy(**dict(zip("xyz", each, strict=True))) for name, each in axes.items()}
    frames = []
    for frame, visible, names in zip(
        run.frames(step), scopes, run.function.code.globals(run.instruction(index))[::-1], strict=False
    ):
        found = {
            name: value for scope in visible[::-1] for name, value in _variables(run, memory, scope, index).items()
        }
        frames.append(frame._replace(names=(*found,), values=(*found.values(),), module=names | builtins))
    return tuple(frames)


def _variables(run: Run, memory: OwnMemory, scope: Any, index: int) -> dict[str, Any]:
    times = (run.latest(number, index) for number in run.function.bindings.get(scope, ()))
    pieces: dict[str, list[int]] = {}
    for time in sorted(time for time in times if time >= 0):
        pieces.setdefault(run.instruction(time).detail.name, []).insert(0, time)
    found = {}
    for name, latest in pieces.items():
        binding: Binding = run.instruction(latest[0]).detail
        if not binding.is_address:
            value = binding.show(partial(_read, run, latest), memory.pointer)
        elif (ref := run.ref_of(word := run.operand(latest[0], 0))) is None:
            value = binding.show(partial(memory.read, word), memory.pointer)
        else:
            value = View(ref, binding.dtype)
        found[name] = JUNK if value is None and _read(run, latest, 0, 1) == b"" else value
    return found


def _read(run: Run, times: list[int], offset: int, nbytes: int) -> bytes | None:
    """From the latest piece that holds these bytes."""
    for time in times:
        (operand,), start = run.instruction(time).operands, run.instruction(time).detail.offset
        if start <= offset and offset + nbytes <= start + operand.type.size:
            bits, is_junk = run.value(operand, time)
            return b"" if is_junk else as_bytes(bits >> 8 * (offset - start), nbytes)
    return None


def as_seen(run: Run, step: int, place: int, memory: Array, junk: Array) -> tuple[Array, Array]:
    """Memory from before the call, with what the thread has read and written there, and what it is about to read."""
    action, given = int(run.indices[step]), memory
    for index in run.accesses("load", "store", before=action + (run.instruction(action).opcode == "load")):
        word, nbytes = run.span(index)
        if (start := run.place_of(word)) is not None and 0 <= start - place <= len(memory) - nbytes:
            if memory is given:
                memory, junk = memory.copy(), junk.copy()
            data, is_junk = run.moved(index)
            memory[start - place :][:nbytes], junk[start - place :][:nbytes] = [*data], 255 * is_junk
    return memory, junk
