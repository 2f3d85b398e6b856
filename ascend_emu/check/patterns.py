"""Most cores of a launch do the same at other places in GM. What holds for the UB of one then holds for all.

Such a core runs unchecked. Its accesses to GM are still logged and judged, with its own addresses and data; only
their clocks are taken from the core that was checked.
"""

import ctypes

import numpy as np

from ascend_emu.check.entries import NEVER, Entry
from ascend_emu.core.jit.intrinsics import item, load
from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import Buffer
from ascend_emu.core.machine.state import IN_GM, OP_ROW, REGION_MASK
from ascend_emu.core.stream.ops import ROWS_ADDRESS

_MOST_MODELS = 16
_END = bytes(Entry(step=NEVER))


class Patterns:
    def __init__(self, arrays: int) -> None:
        self._arrays = arrays  # how many the launch has
        self._models: list[tuple[bytes, bytearray]] = []

    def add(self, words: bytes, log: bytes) -> None:
        """The whole stream of a core that has passed, and would on any data; and its entries."""
        if len(self._models) < _MOST_MODELS:
            self._models.append((words, bytearray(log + _END)))

    def model_for(self, words: bytes) -> int:
        """The address of the entries of a core that this stream is like, or 0."""
        for model, entries in self._models:
            if len(model) == len(words) and _is_like.entry(model, words, len(words) // 8, ROWS_ADDRESS, self._arrays):
                return ctypes.addressof(ctypes.c_char.from_buffer(entries))
        return 0


@native
def _is_like(ours: Buffer, theirs: Buffer, count: int, ops: int, arrays: int) -> bool:
    """Whether two streams differ only in offsets into the same arrays."""
    at = 0
    while at < count:
        op = item(OP_ROW, ops, load(ours, at, np.int64))
        for word in range(op.words):
            one, other = load(ours, at + word, np.int64), load(theirs, at + word, np.int64)
            is_same = one == other
            for k in range(0 if is_same else op.check_count):
                if op.checks[k].word == word and op.checks[k].spaces & IN_GM:
                    is_same = 0 < one & REGION_MASK == other & REGION_MASK <= arrays
            if not is_same:
                return False
        at += op.words
    return True
