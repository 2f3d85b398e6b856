"""The two rules on memory that all routines share: what may overlap, and how much scratch there must be."""

from typing import NamedTuple

from ascend_emu.api.elementwise import Duplicate
from ascend_emu.api.routines.barriers import run
from ascend_emu.api.scratch import PopStackBuffer
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import U8, U16
from ascend_emu.isa.lanes import bits_of
from ascend_emu.sizes.questions import down

Scratch = LocalTensor | None  # `sharedTmpBuffer`, which a call may leave out wherever it stands


class Part(NamedTuple):
    """The elements of an operand that a call works on."""

    role: str
    tensor: LocalTensor
    count: int  # type: ignore[assignment]

    @property
    def bytes(self) -> range:
        start = int(self.tensor.GetPhyAddr())
        return range(start, start + self.count * bits_of(self.tensor.dtype) // 8)


def require_counts(name: str, *parts: Part) -> None:
    for role, tensor, count in parts:
        if count < 0:
            raise Misuse("parameter", f"{name}: the count is {count}, which is negative")
        if count > tensor.room():
            raise Misuse("bounds", f"{name}: the count is {count}, but {role} holds {tensor.room()} elements")


def require_apart(name: str, written: Part, *others: Part, in_place: bool = False) -> None:
    """`in_place` says that the vendor's steps are done with each element of the others before they write its place."""
    ours = written.bytes
    for other in others:
        theirs = other.bytes
        if not (ours.start < theirs.stop and theirs.start < ours.stop):
            continue
        cure = f"give {written.role} a buffer of its own"
        if ours.start != theirs.start or (in_place and ours.stop > theirs.stop):
            raise Misuse("overlap", f"{name}: {written.role} overlaps part of {other.role}", cure)
        if not in_place:
            raise Misuse("overlap", f"{name} writes {written.role} while it still needs {other.role}", cure)


def bytes_of(scratch: Scratch) -> LocalTensor:
    return PopStackBuffer(U8) if scratch is None else scratch.ReinterpretCast(U8)


def claim(name: str, scratch: Scratch, needed: int, *operands: Part, used: int = 0, stated: int = 0) -> LocalTensor:
    """The scratch as bytes, of which the vendor's steps fail without `needed`, and write the first `used` if more.

    `stated` is the least that the host's function gives. Between the two, only today's source makes a call work.
    """
    space = bytes_of(scratch)
    size, cure = space.GetSize(), "leave more of UB free" if scratch is None else "pass a larger sharedTmpBuffer"
    if size < needed:
        message = f"{name} needs at least {max(needed, stated)} bytes of scratch, and has {size}"
        raise Misuse("resource", message, cure)
    if needed and size < stated and scratch is not None:
        message = f"{name} has {size} bytes of scratch, and the vendor promises a result only from {stated}"
        current().complain(Misuse("resource", message, cure), warning=True)
    require_apart(name, Part("the scratch", space, used or needed), *operands)
    return space


def is_same(a: LocalTensor, b: LocalTensor) -> bool:
    return int(a.GetPhyAddr()) == int(b.GetPhyAddr())


def spoil(src: LocalTensor, count: int, *results: LocalTensor) -> None:
    """For a source that the vendor's steps work in, unless a result has taken its place."""
    if all(not is_same(each, src) for each in results):
        overwrite(src, count * src.dtype.itemsize)


def overrun(name: str, written: Part, reach: int) -> None:
    """For a result that the vendor's steps write on beyond, up to `reach` elements. Its own operators live with that
    where nothing of value follows, so it is only a warning."""
    role, tensor, count = written
    start, stop = (each * tensor.dtype.itemsize // 2 for each in (count, min(reach, tensor.room())))
    if stop > start:  # a mask skips the part of the first block that holds results
        first, halves = down(start, BLOCK // 2), tensor.ReinterpretCast(U16)
        head = min(stop, first + BLOCK // 2)
        run(Duplicate, halves[first], 0xFFFF, [(1 << head - first) - (1 << start - first), 0], 1, 1, 8)
        overwrite(halves[head], 2 * (stop - head))
    if reach > tensor.room():
        message = f"{name} writes {reach} elements of {role}, which holds {tensor.room()}"
        current().complain(Misuse("bounds", message, "enlarge it"), warning=True)


def overwrite(tensor: LocalTensor, nbytes: int) -> None:
    """Fills with NaN what the vendor's steps work in, and ours have no need of."""
    if nbytes:
        run(Duplicate, tensor.ReinterpretCast(U16), 0xFFFF, -(-nbytes // 2))
