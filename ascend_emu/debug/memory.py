"""The debugger's own global memory, and copies of memory that share their unchanged pages."""

import mmap
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ascend_emu.core.machine.state import JUNK_BYTE
from ascend_emu.core.stream.regions import Array
from ascend_emu.errors import InputError

PAGE = 1 << 15
Pages = list[bytes | memoryview]

_MOST_IN_MEMORY = 64 << 20
_UNIFORM = {byte: bytes([byte]) * PAGE for byte in (0, JUNK_BYTE, 0xFF)}


class Paged:
    """Bytes, and the pages that they last matched."""

    def __init__(self, memory: Array) -> None:
        self.memory = memory.data
        self.pages: Pages = [b""] * -(-len(memory) // PAGE)
        self.likely: dict[int, memoryview] = {}  # what some pages will hold, which then needs no copy
        self.copied = 0  # bytes in all the pages that were ever made

    def save(self, changed: Iterable[int]) -> Pages:
        pages = self.pages = list(self.pages)
        for number in changed:
            page = bytes(self.memory[number * PAGE : (number + 1) * PAGE])
            if page == _UNIFORM.get(page[0]):
                pages[number] = _UNIFORM[page[0]]
            elif number in self.likely and page == bytes(self.likely[number]):
                pages[number] = self.likely[number]
            elif page != bytes(pages[number]):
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
    """Copies of a launch's arrays, which overlap as the originals do, then a junk flag for each of their bytes.

    Behind those lie the arrays as they were at first, and as they end. A large heap lies in a file.
    """

    def __init__(self, originals: Sequence[Array], unwritten: Sequence[int]) -> None:
        """The arrays numbered in `unwritten` hold nothing yet."""
        self.offsets, self.size = _lay_out(originals)
        self._is_on_disk = self.size > _MOST_IN_MEMORY and sys.platform == "linux"
        self._mapping = _on_disk(4 * self.size) if self._is_on_disk else mmap.mmap(-1, 4 * self.size)
        self.bytes, first, self._last = np.split(np.frombuffer(self._mapping, np.uint8), [2 * self.size, 3 * self.size])
        super().__init__(self.bytes)
        self.dirty = np.zeros(len(self.pages), bool)
        self.arrays: list[Array] = []
        for number, (original, offset) in enumerate(zip(originals, self.offsets, strict=True)):
            copy = self.bytes[offset : offset + original.nbytes]
            pages = range(offset // PAGE, (offset + original.nbytes + PAGE - 1) // PAGE)
            if number in unwritten:
                copy[:], self.bytes[self.size + offset :][: original.nbytes] = JUNK_BYTE, 0xFF
                self.save([*pages, *(each + self.size // PAGE for each in pages)])
            else:
                copy[:] = original.reshape(-1).view(np.uint8)
            if number not in unwritten and original.flags.writeable:
                first[offset : offset + original.nbytes] = copy
                for each in pages:
                    self.pages[each] = first[each * PAGE :][:PAGE].data
            self.arrays.append(copy.view(original.dtype).reshape(original.shape))
            self.arrays[-1].flags.writeable = original.flags.writeable
            self.release()
        self._tracked = np.array([len(each) > 0 for each in self.pages])  # the pages that can change
        self._initial = self.pages

    def rewind(self) -> None:
        """Follows the launch's one whole run."""
        self.dirty[: self.size // PAGE] = True
        for changed in self._changed():
            for number in changed:
                self.likely[number] = self._last[number * PAGE :][:PAGE].data
                self.likely[number][:] = self.memory[number * PAGE :][:PAGE]
        self.dirty[:] = True
        self.restore(self._initial)

    def snapshot(self) -> Pages:
        for changed in self._changed():
            self.save(changed)
        self.dirty[:] = False  # last, should Ctrl-C strike
        return self.pages

    def restore(self, pages: Pages) -> None:
        self.dirty[differing(self.pages, pages)] = True
        for changed in self._changed():
            self.load(pages, changed)
        self.pages, self.dirty[:] = pages, False

    def release(self) -> None:
        if self._is_on_disk:
            self._mapping.madvise(mmap.MADV_DONTNEED)

    def _changed(self) -> Iterator[list[int]]:
        changed = np.flatnonzero(self.dirty & self._tracked).tolist()
        for start in range(0, len(changed), _MOST_IN_MEMORY // PAGE):
            yield changed[start : start + _MOST_IN_MEMORY // PAGE]
            self.release()


def _on_disk(nbytes: int) -> mmap.mmap:
    with tempfile.TemporaryFile() as file:
        try:
            os.posix_fallocate(file.fileno(), 0, nbytes)  # or a full disk would kill the process later
        except OSError as error:
            message = f"debugging this launch needs {nbytes >> 20} MB in {tempfile.gettempdir()}: {error.strerror}"
            raise InputError(f"{message}; set TMPDIR to another folder") from None
        return mmap.mmap(file.fileno(), nbytes)


def _lay_out(arrays: Sequence[Array]) -> tuple[list[int], int]:
    """An offset for each array, and the size of all. Arrays that share nothing share no page either."""
    offsets, size, shift, reach = [0] * len(arrays), 0, 0, 0
    for (start, stop), number in sorted((byte_bounds(each), k) for k, each in enumerate(arrays) if each.size):
        if start >= reach:
            shift = size - start
        offsets[number], reach = start + shift, max(reach, stop)
        size = -(-(reach + shift) // PAGE) * PAGE
    return offsets, max(size, PAGE)
