"""The instructions whose results depend on a lane's place in its block: CastDequant of int16, and VectorPadding."""

from typing import Annotated

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, copy_bytes, peek, poke
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import NOWHERE, clear, consume, locate, read_bits
from ascend_emu.core.machine.moves import arrived, follow, is_watched, store_element
from ascend_emu.core.machine.shadow import mark_sound
from ascend_emu.core.machine.state import BLOCK, REPEAT, SCRATCH, Machine, OpRow
from ascend_emu.core.stream.ops import InUB, Record, ToUB, UInt8, UInt16, Within
from ascend_emu.core.ub.extent import COUNT, activate_extent
from ascend_emu.core.ub.masks import end_count_form
from ascend_emu.core.ub.walk import activate_first, has_active

KIND, FAR_SIDE = 0, 1  # options. The far side is the right of a padding, or the upper half of a block of bytes
NEAREST, MIRRORED, REFLECTED, BY_SETTING, BY_TABLE = range(5)  # the first three are VectorPadding's modes
TABLE_BYTES = 128
OFFSET_BIT, SIGNED_BIT = 37, 46  # of a setting, whose low word is a float32 scale
_SCALE = SCRATCH + BLOCK
_ROUNDER = 1.5 * 2**52


@struct
class BlockwiseRecord(Record):
    dst: ToUB
    src: InUB
    table: InUB
    setting: int
    given: int
    low: int
    high: int
    repeatTime: Annotated[int, Within(0, 255)]
    dstBlkStride: UInt16
    srcBlkStride: UInt16
    dstRepStride: UInt8
    srcRepStride: UInt8


@native
def by_block(m: Machine, op: OpRow, r: BlockwiseRecord) -> None:
    repeats, tail = activate_extent(m, r, REPEAT // op.width)
    table, lanes = 0, BLOCK // op.width
    if op.options[KIND] == BY_TABLE:
        table = locate(m, r.table, 0, TABLE_BYTES)
        if table == NOWHERE:
            return
        consume(m, r.table, table, TABLE_BYTES)
    clears = r.given == COUNT and m.has_registers != 0  # 3510 stores whole registers
    for repeat in range(m.repeats):
        if repeat == repeats:
            activate_first(m, tail)
        for block in range(8):
            to = (repeat * r.dstRepStride + block * r.dstBlkStride) * BLOCK
            at = (repeat * r.srcRepStride + block * r.srcBlkStride) * BLOCK
            is_active = has_active(m, block * lanes, (block + 1) * lanes)
            dst = locate(m, r.dst, to, to + BLOCK) if is_active or clears else 0
            src = locate(m, r.src, at, at + BLOCK) if is_active else 0
            if dst == NOWHERE or src == NOWHERE:
                return
            if is_active:
                copy_bytes(address_of(m) + SCRATCH, address_of(m) + src + at, BLOCK)
            if clears:
                clear(m, r.dst, dst + to, BLOCK)
            if is_active:
                _compute_block(m, op, r, dst + to, src + at, block * lanes, table)
    if r.given == COUNT:
        end_count_form(m)


@native
def _compute_block(m: Machine, op: OpRow, r: BlockwiseRecord, to: int, source: int, first: int, table: int) -> None:
    """A copy of the source's block lies at `SCRATCH`."""
    kind, width, lanes = op.options[KIND], op.width, BLOCK // op.width
    size, watched = width if kind < BY_SETTING else 1, is_watched(m, r.src, source, BLOCK)
    to += lanes * op.options[FAR_SIDE] * (kind >= BY_SETTING)
    start = stop = -1
    for lane in range(lanes):
        if not has_active(m, first + lane, first + lane + 1):
            continue
        start, stop = lane if start < 0 else start, lane + 1
        taken = lane if kind >= BY_SETTING else _padding_lane(kind, op.options[FAR_SIDE], lane, lanes)
        bits = read_bits(m, SCRATCH + taken * width, width) if 0 <= taken < lanes else 0
        if kind >= BY_SETTING:
            bits = _quantized(m, bits, read_bits(m, table + 8 * lane, 8) if kind == BY_TABLE else r.setting)
        store_element(address_of(m) + to + lane * size, bits, size)
        if watched and 0 <= taken < lanes:
            follow(m, r.src, to + lane * size, source + taken * width, source + taken * width, size)
        elif m.checking and watched:
            mark_sound(m, to + lane * size, size)
    arrived(m, watched, r.dst, to + start * size, (stop - start) * size)


@inlined
def _padding_lane(kind: int, right: int, lane: int, lanes: int) -> int:
    """Beyond the block for the one lane that a reflection fills with 0."""
    if kind == NEAREST:
        return (lanes - 1) * right
    return lanes - 1 - lane + (kind == REFLECTED) * (1 - 2 * right)


@inlined
def _quantized(m: Machine, bits: int, setting: int) -> int:
    """The scale keeps 10 bits of its fraction, and the product 9 bits. On 3510 the vendor's offset has no sign."""
    poke(address_of(m) + _SCALE, np.uint32(setting & 0xFFFF_E000))
    product = np.float64(np.float32((bits ^ 0x8000) - 0x8000) * peek(address_of(m) + _SCALE, np.float32))
    whole = np.int64(min(max(product, -256.0), 255.0) + _ROUNDER - _ROUNDER) if product == product else 0
    offset, lowest = setting >> OFFSET_BIT & 0x1FF, -128 * (setting >> SIGNED_BIT & 1)
    return min(max(whole + (offset if m.has_registers else (offset ^ 0x100) - 0x100), lowest), lowest + 255)  # type: ignore[return-value]
