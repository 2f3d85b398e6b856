"""Transposes and interleaving."""

from dataclasses import dataclass
from typing import Annotated

from llvmlite import ir

from ascend_emu.core.jit.intrinsics import address_of, call, copy_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.simd import Iteration, Loop
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.diagnostics import NO_OPERAND, problem, report
from ascend_emu.core.machine.memory import NOWHERE, field_of, locate, spoil, touch
from ascend_emu.core.machine.moves import arrived, carry_run, follow, is_watched, keep_apart
from ascend_emu.core.machine.shadow import CLOBBERED, copy_junk, mark_sound, review
from ascend_emu.core.machine.state import BLOCK, READ, REPEAT, SCRATCH, WRITE, Machine, OpRow
from ascend_emu.core.stream.lane_functions import LaneFunction
from ascend_emu.core.stream.ops import Count, InUB, Record, ToUB, UInt16, Within
from ascend_emu.core.ub.masks import warn_if_idle
from ascend_emu.isa.lanes import Lanes

ROWS = 16
_COLUMNS = SCRATCH + ROWS * BLOCK
TO_NHWC, NEEDS_SCRATCH = 0, 1  # options of the four-axis Transpose
INTERLEAVES, ONE_SOURCE = 0, 1  # and of Interleave and DeInterleave

ODD_COUNT = problem("parameter", "{name}: the count is {a}, which is odd")
RAGGED_IMAGE = problem("parameter", "{name}: hSize * wSize is {a} bytes, which is no multiple of 32")


@struct
class SquareRecord(Record):
    dst: ToUB
    src: InUB


class ListsRecord(Record):
    """The block of each row, first in the destination and then in the source."""

    __annotations__ = {
        **{f"{side}List{row}": kind for side, kind in (("dst", ToUB), ("src", InUB)) for row in range(ROWS)},
        **dict.fromkeys(("dstHighHalf", "srcHighHalf", "repeatTimes", "dstRepStride", "srcRepStride"), int),
    }


struct(ListsRecord)


@struct
class ImagesRecord(Record):
    dst: ToUB
    src: InUB
    sharedTmpBuffer: ToUB
    nSize: UInt16
    cSize: Annotated[int, Within(0, 4095)]
    pixels: Annotated[int, Within(0, 4095)]


@struct
class WeaveRecord(Record):
    dst0: ToUB
    dst1: ToUB
    src0: InUB
    src1: InUB
    count: Count


@inlined
def _target(m: Machine, row: int, column: int, width: int) -> int:
    """Column j of the source fills block j, or for 32-bit elements blocks 2j and 2j + 1."""
    if width == 4:
        return m.arguments[2 * column + row // 8] + 4 * (row % 8)
    return m.arguments[column] + width * row


@dataclass(frozen=True)
class Columns(LaneFunction):
    """Its loop transposes 16 blocks, or the low halves of blocks of bytes, into 16 others."""

    def loops(self) -> dict[str, Loop]:
        return {"loop": Loop(self.mode, self._transpose)}

    def _transpose(self, turn: Iteration) -> None:
        dtype, builder = self.operands[0], turn.unit.builder
        count = min(ROWS, BLOCK // dtype.itemsize)
        rows = [turn.load(1, dtype, count, row * BLOCK).value for row in range(ROWS)]
        halves = [[k // 2 + k % 2 * count + start for k in range(count)] for start in (0, count // 2)]
        orders = [ir.Constant(ir.VectorType(ir.IntType(32), count), half) for half in halves]
        for _ in range(4):  # four perfect shuffles of 16 rows are a transpose
            rows = [builder.shuffle_vector(rows[k], rows[k + 8], order) for k in range(8) for order in orders]
        for row, value in enumerate(rows):
            turn.store(0, Lanes(turn.unit, value, dtype), row * BLOCK)


@native
def _transpose_blocks(m: Machine, op: OpRow, src: int, watched: bool) -> None:
    """`m.arguments` holds the places of 16 rows of the destination, then those of the source, which may be the same."""
    width, nbytes, loop = op.width, min(BLOCK, ROWS * op.width), 4 * ROWS
    for row in range(ROWS):
        copy_bytes(address_of(m) + SCRATCH + row * BLOCK, address_of(m) + m.arguments[ROWS + row], BLOCK)
        if watched and m.checking:
            copy_junk(m, SCRATCH + row * BLOCK, m.arguments[ROWS + row], nbytes, src)
    m.arguments[loop], m.arguments[loop + 2] = address_of(m) + _COLUMNS, address_of(m) + SCRATCH
    call(op.loop, address_of(m.arguments) + 8 * loop, 1, 0)
    for row in range(ROWS if width > 1 else 0):
        copy_bytes(address_of(m) + m.arguments[row], address_of(m) + _COLUMNS + row * BLOCK, BLOCK)
    for row in range(0 if width > 1 else ROWS):
        copy_bytes(address_of(m) + m.arguments[row], address_of(m) + _COLUMNS + row * BLOCK, BLOCK // 2)
    for k in range(ROWS * nbytes // width if watched else 0):
        row, column = k % ROWS, k // ROWS
        home = m.arguments[ROWS + row] + column * width
        follow(m, src, _target(m, row, column, width), SCRATCH + row * BLOCK + column * width, home, width)
    for row in range(ROWS if m.checking else 0):
        if watched:
            review(m, m.arguments[row], nbytes)
        elif m.suspect[m.arguments[row] // BLOCK]:
            mark_sound(m, m.arguments[row], nbytes)


@native
def transpose_square(m: Machine, op: OpRow, r: SquareRecord) -> None:
    dst, src = locate(m, r.dst, 0, ROWS * BLOCK), locate(m, r.src, 0, ROWS * BLOCK)
    if dst == NOWHERE or src == NOWHERE:
        return
    m.repeats, watched = 2, is_watched(m, r.src, src, ROWS * BLOCK)
    touch(m, r.dst, WRITE, dst, ROWS * BLOCK, 0, 1)
    if dst != src:
        keep_apart(m, dst, ROWS * BLOCK, r.src, src, ROWS * BLOCK)
    for row in range(ROWS):
        m.arguments[row], m.arguments[ROWS + row] = dst + row * BLOCK, src + row * BLOCK
    if m.executing:
        _transpose_blocks(m, op, r.src, watched)


@native
def transpose_lists(m: Machine, op: OpRow, r: ListsRecord) -> None:
    repeats, nbytes = r.repeatTimes, min(BLOCK, ROWS * op.width)
    if not repeats:
        return
    for k in range(2 * ROWS - 1, -1, -1):
        ref, side = field_of(address_of(r), k), k // ROWS
        pitch = BLOCK * field_of(address_of(r), 2 * ROWS + 3 + side)
        start = ROWS * (op.width == 1 and field_of(address_of(r), 2 * ROWS + side) != 0)
        start += pitch if repeats == 1 else 0  # a single repeat is moved by its stride
        place = locate(m, ref, start, start + (repeats - 1) * pitch + nbytes)
        if place == NOWHERE:
            return
        m.arguments[k], m.arguments[2 * ROWS + k] = place + start, pitch
        touch(m, ref, READ if side else WRITE, place + start, nbytes, pitch, repeats)
    m.repeats = 2 * repeats
    for _ in range(repeats if m.executing else 0):
        watched = m.probe >= 0
        for k in range(ROWS, 2 * ROWS if m.checking else 0):
            watched |= m.suspect[m.arguments[k] // BLOCK] != 0
        _transpose_blocks(m, op, field_of(address_of(r), ROWS), watched)
        for k in range(2 * ROWS):
            m.arguments[k] += m.arguments[2 * ROWS + k]


@native
def transpose_images(m: Machine, op: OpRow, r: ImagesRecord) -> None:
    width, image = op.width, r.cSize * r.pixels * op.width
    nbytes = r.nSize * image
    if r.pixels * width % BLOCK:
        report(m, RAGGED_IMAGE, NO_OPERAND, r.pixels * width, 0, 0, 0)
    dst, src = locate(m, r.dst, 0, nbytes), locate(m, r.src, 0, nbytes)
    if not nbytes or dst == NOWHERE or src == NOWHERE:
        return
    if op.options[NEEDS_SCRATCH] and r.cSize > 1:
        used = (r.cSize + 2 if op.options[TO_NHWC] else 2 * r.cSize + 1) * (32 if width == 1 else 16) * BLOCK
        work = locate(m, r.sharedTmpBuffer, 0, used)
        if work != NOWHERE:
            spoil(m, r.sharedTmpBuffer, work, used, CLOBBERED)
    keep_apart(m, dst, nbytes, r.src, src, nbytes)
    m.repeats, watched = (nbytes + REPEAT - 1) // REPEAT, is_watched(m, r.src, src, nbytes)
    across, along = (r.cSize * width, width) if op.options[TO_NHWC] else (width, r.cSize * width)
    for start in range(0, nbytes, image):
        for channel in range(r.cSize):
            planar, packed = start + channel * r.pixels * width, start + channel * width
            to, source = (packed, planar) if op.options[TO_NHWC] else (planar, packed)
            carry_run(m, watched, r.src, dst + to, across, src + source, along, r.pixels, width)
    arrived(m, watched, r.dst, dst, nbytes)


@native
def weave(m: Machine, op: OpRow, r: WeaveRecord) -> None:
    """Operand i of one side holds, in its half j, every other element of operand j of the other side."""
    width, half, sources = op.width, r.count // 2, 1 if op.options[ONE_SOURCE] else 2
    if r.count % 2:
        report(m, ODD_COUNT, NO_OPERAND, r.count, 0, 0, 0)
        m.faulted = 1
    warn_if_idle(m, not r.count)
    watched, written = False, sources * half * width
    for k in range(2 + sources):
        ref = field_of(address_of(r), k)
        m.arguments[k] = place = locate(m, ref, 0, written if k < 2 else 2 * half * width)
        if place == NOWHERE:
            return
        if k >= 2:
            watched |= is_watched(m, ref, place, 2 * half * width) != 0
            keep_apart(m, m.arguments[0], written, ref, place, 2 * half * width)
            keep_apart(m, m.arguments[1], written, ref, place, 2 * half * width)
    m.repeats = (written + REPEAT - 1) // REPEAT
    for i in range(2):
        for j in range(sources):
            ref, to, source = field_of(address_of(r), 2 + j), m.arguments[i], m.arguments[2 + j]
            if op.options[INTERLEAVES]:
                carry_run(m, watched, ref, to + j * width, 2 * width, source + i * half * width, width, half, width)
            else:
                carry_run(m, watched, ref, to + j * half * width, width, source + i * width, 2 * width, half, width)
        arrived(m, watched, field_of(address_of(r), i), m.arguments[i], written)
