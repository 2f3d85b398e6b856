"""GatherMask: packs the elements that a pattern of bits chooses."""

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, peek, trailing_zeros
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import NOWHERE, locate, touch
from ascend_emu.core.machine.moves import arrived, carry, carry_run
from ascend_emu.core.machine.shadow import demand_sound, is_suspect
from ascend_emu.core.machine.state import BLOCK, READ, REPEAT, Machine, OpRow
from ascend_emu.core.stream.ops import InUB, Record, ToUB, UInt8, UInt16, UInt32

FIXED = 0  # an option: 64 bits of a built-in pattern, or 0 if a tensor holds it


@struct
class PackRecord(Record):
    dst: ToUB
    src0: InUB
    src1Pattern: InUB
    lanes: UInt32  # in a repeat
    total: int  # in all repeats: the last may be short
    src0BlockStride: UInt8
    repeatTimes: UInt16
    src0RepeatStride: UInt16
    src1RepeatStride: UInt8


@inlined
def _chosen(m: Machine, op: OpRow, pattern: int, first: int, lanes: int) -> int:
    """The bits of the 64 lanes from `first`."""
    bits = op.options[FIXED] or peek(address_of(m) + pattern + first // 8, np.int64)
    return bits if lanes - first >= 64 else bits & (1 << lanes - first) - 1


@inlined
def _bit_count(bits: int) -> int:
    bits -= bits >> 1 & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56


@inlined
def _lanes_of(r: PackRecord, repeat: int) -> int:
    return min(r.lanes, r.total - repeat * r.lanes)


@inlined
def _span(r: PackRecord, nbytes: int) -> int:
    """How far that many bytes of a repeat reach."""
    return max((nbytes - 1) // BLOCK * r.src0BlockStride * BLOCK + (nbytes - 1) % BLOCK + 1, min(nbytes, BLOCK))


@native
def _use_pattern(m: Machine, r: PackRecord) -> int:
    """Returns the place of a pattern tensor. Bits past the last lane may be junk."""
    pitch, nbytes = r.src1RepeatStride * BLOCK, (r.lanes + 7) // 8
    pattern = locate(m, r.src1Pattern, 0, (r.repeatTimes - 1) * pitch + nbytes)
    if pattern == NOWHERE:
        return pattern
    m.data_dependent = 1
    touch(m, r.src1Pattern, READ, pattern, nbytes, pitch, r.repeatTimes)
    for repeat in range(r.repeatTimes if m.checking else 0):
        place, lanes = pattern + repeat * pitch, _lanes_of(r, repeat)
        spoilt = m.junk[place + lanes // 8] & (1 << lanes % 8) - 1 != 0
        demand_sound(m, place, lanes // 8 + spoilt, r.src1Pattern)
    return pattern


@native
def pack(m: Machine, op: OpRow, r: PackRecord) -> None:
    m.special.kept_count = 0
    if m.has_mask_register:
        m.counter_site = 0
    elif m.has_registers and op.width > 1 and op.options[FIXED] != 0 and op.options[FIXED] != -1:
        m.mask_low, m.mask_high = op.options[FIXED], op.options[FIXED] * (op.width == 2)  # its way into a MaskReg
    if not r.total:
        return
    width, pitch, apart, last = op.width, r.src0RepeatStride * BLOCK, r.src1RepeatStride * BLOCK, r.repeatTimes - 1
    reach = max(last * pitch + _span(r, _lanes_of(r, last) * width), (last - 1) * pitch + _span(r, r.lanes * width))
    src, pattern = locate(m, r.src0, 0, reach), 0 if op.options[FIXED] else _use_pattern(m, r)
    if src == NOWHERE or pattern == NOWHERE:
        return
    kept = 0
    for repeat in range(r.repeatTimes if m.executing or op.options[FIXED] else 0):
        for first in range(0, _lanes_of(r, repeat), 64):
            kept += _bit_count(_chosen(m, op, pattern + repeat * apart, first, _lanes_of(r, repeat)))
    dst = locate(m, r.dst, 0, kept * width)
    if dst == NOWHERE:
        return
    m.special.kept_count, m.repeats = kept, r.repeatTimes * ((r.lanes * width + REPEAT - 1) // REPEAT)
    touch(m, r.src0, READ, src, _span(r, r.lanes * width), pitch, last)
    touch(m, r.src0, READ, src + last * pitch, _span(r, _lanes_of(r, last) * width), 0, 1)
    watched = m.probe >= 0 or (m.checking != 0 and is_suspect(m, src, reach) != 0)
    to, end, skip = dst, dst + kept * width, (r.src0BlockStride - 1) * BLOCK
    evenly = op.options[FIXED] != 0 and not skip and r.lanes * width == pitch
    if evenly:
        source, step = src + trailing_zeros(op.options[FIXED]) * width, 64 // _bit_count(op.options[FIXED]) * width
        carry_run(m, watched, r.src0, dst, width, source, step, kept, width)
    for repeat in range(r.repeatTimes if m.executing and not evenly else 0):
        for first in range(0, _lanes_of(r, repeat), 64):
            bits = _chosen(m, op, pattern + repeat * apart, first, _lanes_of(r, repeat))
            while bits and to < end:  # the pattern may be overwritten on the way
                byte = (first + trailing_zeros(bits)) * width
                carry(m, watched, r.src0, to, src + repeat * pitch + byte + (byte >> 5) * skip, width)
                bits, to = bits & bits - 1, to + width
    arrived(m, watched, r.dst, dst, kept * width)
