"""The debugger's own global memory, and copies of memory that share their unchanged pages."""

import mmap
import sys
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ascend_emu.core.machine.state import JUNK_BYTE
from ascend_emu.core.stream.regions import Array

PAGE = 1 << 15
Pages = list[bytes]

_UNIFORM = {byte: bytes([byte]) * PAGE for byte in (0, JUNK_BYTE, 0xFF)}


class Paged:
    """Bytes, and the pages that they last matched."""

    def __init__(self, memory: Array) -> None:
        self.memory = memory.data
        self.pages: Pages = [b""] * -(-len(memory) // PAGE)
        self.copied = 0  # bytes in all the pages that were ever made

    def save(self, changed: Iterable[int]) -> Pages:
        pages = self.pages = list(self.pages)
        for number in changed:
            page = bytes(self.memory[number * PAGE : (number + 1) * PAGE])
            if page == _UNIFORM.get(page[0]):
                pages[number] = _UNIFORM[page[0]]
            elif page != pages[number]:
                pages[number] = page
                self.copied += PAGE
        return pages

    def load(self, pages: Pages, changed: Iterable[int]) -> None:
        for number in changed:
            self.memory[number * PAGE : number * PAGE + len(pages[number])] = pages[number]
        self.pages = pages


def differing(pages: Pages, others: Pages) -> list[int]:
    """The pages that may differ."""
    return [number for number, (page, other) in enumerate(zip(pages, others, strict=True)) if page is not other]


class Heap(Paged):
    """Copies of a launch's arrays, which overlap as the originals do, then a junk flag for each of their bytes."""

    def __init__(self, originals: Sequence[Array], unwritten: Sequence[int]) -> None:
        """The arrays numbered in `unwritten` hold nothing yet."""
        self.offsets, self.size = _lay_out(originals)
        self._mapping = mmap.mmap(-1, 2 * self.size, access=mmap.ACCESS_COPY)
        self.bytes = np.frombuffer(self._mapping, np.uint8)
        super().__init__(self.bytes)
        self.dirty = np.zeros(len(self.pages), bool)
        self.arrays: list[Array] = []
        self._tracked = np.zeros(len(self.pages), bool)  # the pages that can change
        for number, (original, offset) in enumerate(zip(originals, self.offsets, strict=True)):
            copy = self.bytes[offset : offset + original.nbytes]
            pages = np.arange(offset // PAGE, (offset + original.nbytes + PAGE - 1) // PAGE)
            if number in unwritten:
                copy[:], self.bytes[self.size + offset :][: original.nbytes] = JUNK_BYTE, 0xFF
                self._tracked[pages + self.size // PAGE] = True
            else:
                copy[:] = original.reshape(-1).view(np.uint8)
            self.arrays.append(copy.view(original.dtype).reshape(original.shape))
            self.arrays[-1].flags.writeable = original.flags.writeable
            self._tracked[pages] |= original.flags.writeable
        self.dirty[:] = True
        self._initial = self.snapshot()

    def reset(self) -> None:
        self.dirty[:] = True
        self.restore(self._initial)

    def snapshot(self) -> Pages:
        if changed := self._changed():
            self.save(changed)
            self._release(changed)
        self.dirty[:] = False  # last, should Ctrl-C strike
        return self.pages

    def restore(self, pages: Pages) -> None:
        self.dirty[differing(self.pages, pages)] = True
        self.load(pages, self._changed())
        self.dirty[:] = False

    def _release(self, numbers: list[int]) -> None:
        """Hands pages of zeros back to the system: the flags of a finished output are as large as it is."""
        for number in numbers if sys.platform == "linux" else ():
            if self.pages[number] is _UNIFORM[0]:
                self._mapping.madvise(mmap.MADV_DONTNEED, number * PAGE, PAGE)

    def _changed(self) -> list[int]:
        return list(map(int, np.flatnonzero(self.dirty & self._tracked)))


def _lay_out(arrays: Sequence[Array]) -> tuple[list[int], int]:
    """An offset for each array, and the size of all. Arrays that share nothing share no page either."""
    offsets, size, shift, reach = [0] * len(arrays), 0, 0, 0
    for (start, stop), number in sorted((byte_bounds(each), k) for k, each in enumerate(arrays) if each.size):
        if start >= reach:
            shift = size - start
        offsets[number], reach = start + shift, max(reach, stop)
        size = -(-(reach + shift) // PAGE) * PAGE
    return offsets, max(size, PAGE)
