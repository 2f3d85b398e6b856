"""The debugger's own global memory, and copies of memory that share their unchanged pages."""

import mmap
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from threading import Event, Thread
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ascend_emu.check.coverage import Spans
from ascend_emu.core.machine.state import JUNK_BYTE
from ascend_emu.core.stream.regions import Array
from ascend_emu.errors import InputError

PAGE = 1 << 15
_STRIP = 256  # bytes of a page that are told apart

RELEASE_SECONDS = 0.005  # seconds between handing the heap's pages back
_MOST_IN_MEMORY = 64 << 20
_AT_ONCE = 512  # pages in a stretch of a large heap that is worked on, and then handed back
_UNIFORM = {byte: bytes([byte]) * PAGE for byte in (0, JUNK_BYTE, 0xFF)}


class Patchwork:
    """A page on its way from its first contents to its last. Only the strips that are like neither are kept."""

    __slots__ = ("_ends", "_own", "_sources")

    def __init__(self, page: bytes, first: "Page", last: "Page") -> None:
        now, old, new = map(_strips, (page, first, last))
        self._ends, self._sources = (first, last), np.where((now == new).all(1), 1, 2 * (now != old).any(1)).astype("b")
        self._own = now[self._sources == 2]

    def __len__(self) -> int:
        """Roughly the memory that it takes."""
        return self._own.nbytes + 2 * _STRIP

    def __bytes__(self) -> bytes:
        strips, is_last = _strips(self._ends[0]).copy(), self._sources == 1
        strips[is_last], strips[self._sources == 2] = _strips(self._ends[1])[is_last], self._own
        return strips.tobytes()


Page = bytes | memoryview | Patchwork
Pages = list[Page]


def _strips(page: Any) -> Array:
    return np.frombuffer(page, np.int64).reshape(-1, _STRIP // 8)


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
            elif page != bytes(pages[number]):
                pages[number] = self._kept(number, page)
                self.copied += held_bytes(pages[number])
        return pages

    def load(self, pages: Pages, changed: Iterable[int]) -> None:
        for number in changed:
            page = bytes(pages[number])
            self.memory[number * PAGE : number * PAGE + len(page)] = page
        self.pages = pages

    def _kept(self, number: int, page: bytes) -> Page:
        return page


def held_bytes(page: Page) -> int:
    return 0 if type(page) is memoryview else len(page)


def differing(pages: Pages, others: Pages) -> list[int]:
    """The pages that may differ."""
    return [number for number, (page, other) in enumerate(zip(pages, others, strict=True)) if page is not other]


class Heap(Paged):
    """Copies of a launch's arrays, which overlap as the originals do, then a junk flag for each of their bytes.

    Behind those lie the arrays as they were at first, and as they end. A large heap lies in a file.
    """

    def __init__(
        self, originals: Sequence[Array], blank: Sequence[int], filled: Mapping[int, float], fresh: Mapping[int, Spans]
    ) -> None:
        """By their numbers, some arrays hold nothing yet, some one value throughout, and some nothing in parts."""
        self.offsets, self.size = _lay_out(originals)
        self._is_on_disk = self.size > _MOST_IN_MEMORY and sys.platform == "linux"
        self._mapping = _on_disk(4 * self.size) if self._is_on_disk else mmap.mmap(-1, 4 * self.size)
        self.bytes, first, self._last = np.split(np.frombuffer(self._mapping, np.uint8), [2 * self.size, 3 * self.size])
        super().__init__(self.bytes)
        self.dirty = np.zeros(len(self.pages), bool)
        self.arrays: list[Array] = []
        self._final: dict[int, Page] = {}
        for number, (original, offset) in enumerate(zip(originals, self.offsets, strict=True)):
            copy, junk = (self.bytes[start:][: original.nbytes] for start in (offset, self.size + offset))
            array = copy.view(original.dtype).reshape(original.shape)
            pages = range(offset // PAGE, (offset + original.nbytes + PAGE - 1) // PAGE)
            if number in blank:
                copy[:] = JUNK_BYTE
                self.save(pages)
            else:
                array[...] = filled.get(number, original)
            if number not in blank and original.flags.writeable:
                first[offset : offset + original.nbytes] = copy
                for each in pages:
                    self.pages[each] = first[each * PAGE :][:PAGE].data
            self.release()
            if unwritten := [(0, len(junk))] if number in blank else fresh.get(number):
                for start, stop in unwritten:
                    junk[start:stop] = 0xFF
                self.save(each + self.size // PAGE for each in pages)
            array.flags.writeable = original.flags.writeable
            self.arrays.append(array)
            self.release()
        self._tracked = np.array([len(each) > 0 for each in self.pages])  # the pages that can change
        self._initial = self.pages

    def rewind(self) -> None:
        """Follows the launch's one whole run."""
        count = self.size // PAGE
        self._final = dict.fromkeys(range(count, 2 * count), _UNIFORM[0])
        self.dirty[:count] = True
        for changed in self._changed():
            for number in changed:
                self._final[number] = last = self._last[number * PAGE :][:PAGE].data
                last[:] = self.memory[number * PAGE :][:PAGE]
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

    @contextmanager
    def releasing(self) -> Iterator[None]:
        """Releases now and then, during work that touches all of the heap in one go."""
        ended = Event()

        def repeat() -> None:
            while self._is_on_disk and not ended.wait(RELEASE_SECONDS):
                self.release()

        Thread(target=repeat, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            self.release()

    def _changed(self) -> Iterator[list[int]]:
        for _, near in groupby(np.flatnonzero(self.dirty & self._tracked).tolist(), lambda page: page // _AT_ONCE):
            yield list(near)
            self.release()

    def _kept(self, number: int, page: bytes) -> Page:
        """Cores that take rows in turn leave most pages half written for most of the launch."""
        if (last := self._final.get(number)) is None:
            return page
        return last if page == bytes(last) else Patchwork(page, self._initial[number], last)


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
