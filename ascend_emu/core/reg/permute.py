"""Register instructions that move lanes about without computing: by a fixed wiring, a mask, or indices.

Each lists the place that every lane comes from, `_collect`s them, and `_deliver`s the result; so it may work in place.
"""

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, peek, poke
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.diagnostics import problem, report
from ascend_emu.core.machine.memory import (
    NOWHERE,
    abandon,
    consume,
    covers,
    locate,
    move,
    place_of,
    produce,
    read_bits,
    touch,
)
from ascend_emu.core.machine.moves import spread_bits
from ascend_emu.core.machine.shadow import OUTSIDE, is_suspect, mark_sound, origin_here, origin_of, review
from ascend_emu.core.machine.state import (
    BLOCK,
    DATA_INDEPENDENT,
    JUNK_BYTE,
    READ,
    REGION_BITS,
    REGION_MASK,
    REPEAT,
    SCRATCH,
    SHADOW,
    WRITE,
    Machine,
    OpRow,
)
from ascend_emu.core.reg.registers import activate_governed, is_active, register, skim
from ascend_emu.core.stream.ops import InRegister, InUB, Record, ToRegister, UInt16
from ascend_emu.isa.cross_lane import SIGN, ZERO

ABSENT = -1  # an operand
TABLE, LANES, SOURCE_BYTES, FLAGS = range(4)  # options of a wiring
WIDTH = 0  # the option of Gather and Scatter: bytes in an index
OF_MASKS, MERGING = 1, 2  # flags
KEEPS_COUNT = 0  # the option of Squeeze

_PLACES = SCRATCH
_RESULT = SCRATCH + 2 * REPEAT * 8
_PAST_TENSOR = -2  # as a place
_SIGN_OF = 1 << 32  # added to a place

SAME_INDEX = problem(
    "overlap",
    "{name}: lanes {a} and {b} hold different values for element {c}, and the device may keep either",
    "make the indices unique, or mask off all but one",
)
NOT_STORED = problem(
    "parameter",
    "{name} with STORE_REG follows another whose lanes no StoreUnAlign has stored",
    "call the two in turn, or use NO_STORE_REG",
)
ODD_OFFSET = problem(
    "alignment", "{name}: offset {a} is {b}, which is no multiple of 32", "offsets count bytes, and name whole blocks"
)


@struct
class WiringRecord(Record):
    dst0: ToRegister
    dst1: ToRegister
    src0: InRegister
    src1: InRegister
    mask: InRegister


@struct
class IndexedRecord(Record):
    dst: ToRegister
    src: InRegister
    index: InRegister
    mask: InRegister


@struct
class BlocksRecord(Record):
    lanes: InRegister
    address: InUB
    dataBlockStride: UInt16
    mask: InRegister


@inlined
def _list(m: Machine, lane: int, place: int) -> None:
    poke(address_of(m) + _PLACES + 8 * lane, place)


@inlined
def _listed(m: Machine, lane: int) -> int:
    return peek(address_of(m) + _PLACES + 8 * lane, np.int64)


@inlined
def _copy_lanes(m: Machine, base: int, count: int, width: int, past_tensor: int) -> None:
    """Each lane is written as 8 bytes, of which the next lane overwrites the surplus."""
    for lane in range(count):
        place = _listed(m, lane)
        if 0 <= place < _SIGN_OF:
            bits = peek(base + place, np.int64)
        elif place >= 0:
            bits = peek(base + place - _SIGN_OF + width - 1, np.int8) >> 7
        else:
            bits = 0 if place == ZERO else past_tensor
        poke(base + _RESULT + lane * width, np.int64(bits))


@native
def _collect(m: Machine, ref: int, count: int, width: int, suspect: bool) -> None:
    if m.executing:
        _copy_lanes(m, address_of(m), count, width, JUNK_BYTE * 0x0101010101010101)
    if not m.checking:
        return
    if not suspect:
        mark_sound(m, _RESULT, 2 * REPEAT)
        return
    _copy_lanes(m, address_of(m) + SHADOW, count, width, -1)
    review(m, _RESULT, count * width)
    for lane in range(count - 1, -1, -1):
        if read_bits(m, SHADOW + _RESULT + lane * width, width):
            place = _listed(m, lane)
            origin = origin_here(m, OUTSIDE, ref) if place < 0 else origin_of(m, place % _SIGN_OF, ref)
            m.origin[(_RESULT + lane * width) // BLOCK] = origin


@native
def _deliver(m: Machine, ref: int, place: int, start: int, nbytes: int, width: int) -> None:
    move(m, ref, place, 0, _RESULT + start, nbytes)
    if covers(place, nbytes, m.probe):
        source = _listed(m, (start + m.probe - place) // width)
        m.feed_count = 1 if source >= 0 else 0
        m.feeds[0].place, m.feeds[0].nbytes = source % _SIGN_OF, width


@inlined
def _broadcast_plainly(m: Machine, op: OpRow, r: WiringRecord, source: int, inside: int) -> bool:
    """The commonest case: one sound element into every lane of a register. False if this is another."""
    if not inside == op.options[SOURCE_BYTES] == op.width or r.dst0 & REGION_MASK or m.probe >= 0 or not m.executing:
        return False
    if r.mask != ABSENT:
        activate_governed(m, r.mask, op.width)
    if (r.mask != ABSENT and not _all_active(m, op)) or (m.checking and is_suspect(m, source, op.width)):
        return False
    word = spread_bits(read_bits(m, source, op.width), op.width)
    for byte in range(0, REPEAT, 8):
        poke(address_of(m) + register(r.dst0) + byte, word)
    produce(m, r.dst0, register(r.dst0), REPEAT)
    return True


@inlined
def _all_active(m: Machine, op: OpRow) -> bool:
    return m.run_count == 1 and m.runs[1] - m.runs[0] == op.options[LANES]


@native
def rewire(m: Machine, op: OpRow, r: WiringRecord) -> None:
    m.repeats = 1
    width, count, first, inside = op.width, op.options[LANES], place_of(m, r.src0), op.options[SOURCE_BYTES]
    dst = locate(m, r.dst0, 0, count * width) if r.dst0 & REGION_MASK else register(r.dst0)
    if r.src0 & REGION_MASK:
        inside = skim(m, r.src0, inside)
    if inside < 0 or dst == NOWHERE:
        abandon(m, op, address_of(r))
        return
    if _broadcast_plainly(m, op, r, first, inside):
        return
    second = first + REPEAT if r.src1 == ABSENT else register(r.src1)
    for lane in range(count):
        wire = peek(op.options[TABLE] + 2 * lane, np.int16)
        byte = (wire & SIGN - 1) * width
        place = (first + byte if byte < REPEAT else second + byte - REPEAT) + (_SIGN_OF if wire >= SIGN else 0)
        _list(m, lane, ZERO if wire == ZERO else place if byte + width <= inside else _PAST_TENSOR)
    suspect = inside < op.options[SOURCE_BYTES] or is_suspect(m, first, min(inside, REPEAT))
    suspect |= inside > REPEAT and is_suspect(m, second, inside - REPEAT)
    if r.mask != ABSENT and m.executing:
        activate_governed(m, r.mask, width)
        merging = op.options[FLAGS] & MERGING
        suspect |= merging != 0
        for lane in range(0 if _all_active(m, op) else count):
            if not is_active(m, register(r.mask), lane * width):
                _list(m, lane, dst + lane * width if merging else ZERO)
    _collect(m, r.src0, count, width, suspect)
    if op.options[FLAGS] & OF_MASKS:
        planned = m.memory[first] & m.memory[first if r.src1 == ABSENT else second] & DATA_INDEPENDENT
        for byte in range(_RESULT, _RESULT + count * width):
            m.memory[byte] = m.memory[byte] & 1 | planned
    _deliver(m, r.dst0, dst, 0, count * width if r.dst1 == ABSENT else REPEAT, width)
    if r.dst1 != ABSENT:
        _deliver(m, r.dst1, register(r.dst1), REPEAT, REPEAT, width)


@native
def _fill_register(m: Machine, dst: int, src: int, width: int) -> None:
    _collect(m, src, REPEAT // width, width, True)
    _deliver(m, dst, register(dst), 0, REPEAT, width)


@native
def _begin(m: Machine, mask: int, width: int) -> bool:
    """Activates the lanes of a mask and lists zeros for all. False if there is no mask to read, as in an estimate."""
    m.repeats = 1
    if not m.executing:
        return False
    if mask != ABSENT:
        activate_governed(m, mask, width)
    for lane in range(REPEAT):
        _list(m, lane, ZERO)
    return True


@inlined
def _index(m: Machine, ref: int, lane: int, width: int) -> int:
    m.data_dependent = 1
    place, nbytes = register(ref) + lane * width, min(width, 4)  # the vendor's code drops an index's high word
    consume(m, ref, place, nbytes)
    return read_bits(m, place, nbytes)


@native
def squeeze(m: Machine, op: OpRow, r: IndexedRecord) -> None:
    """With the option, notes how many bytes it kept."""
    kept = 0
    if _begin(m, r.mask, op.width):
        for run in range(m.run_count):
            for lane in range(m.runs[2 * run], m.runs[2 * run + 1]):
                _list(m, kept, register(r.src) + lane * op.width)
                kept += 1
        _fill_register(m, r.dst, r.src, op.width)
    if op.options[KEEPS_COUNT]:
        if m.special.has_squeezed:
            report(m, NOT_STORED, r.src, 0, 0, 0, 0)
        m.special.squeezed, m.special.has_squeezed = kept * op.width, 1


@native
def gather_lanes(m: Machine, op: OpRow, r: IndexedRecord) -> None:
    """Indices wrap round. One that is junk gives junk, since this has no mask to leave it out by."""
    if _begin(m, ABSENT, 0):
        m.data_dependent, count = 1, REPEAT // op.width
        for lane in range(count):
            index = register(r.index) + lane * op.width
            junk = m.checking and m.suspect[index // BLOCK] and read_bits(m, SHADOW + index, op.width)
            _list(m, lane, index if junk else register(r.src) + read_bits(m, index, op.width) % count * op.width)
        _fill_register(m, r.dst, r.src, op.width)


@native
def gather(m: Machine, op: OpRow, r: IndexedRecord) -> None:
    slot = max(op.width, 2)  # bytes are widened with zeros
    if not _begin(m, r.mask, slot):
        touch(m, r.src, READ, place_of(m, r.src), op.width, 0, 1)
        return
    for run in range(m.run_count):
        for lane in range(m.runs[2 * run], m.runs[2 * run + 1]):
            byte = _index(m, r.index, lane, op.options[WIDTH]) * op.width
            base = locate(m, r.src, byte, byte + op.width)
            if base != NOWHERE:
                touch(m, r.src, READ, base + byte, op.width, 0, 1)
                _list(m, lane * slot // op.width, base + byte)
    _fill_register(m, r.dst, r.src, op.width)


@native
def scatter(m: Machine, op: OpRow, r: IndexedRecord) -> None:
    slot, src, highest = max(op.width, 2), register(r.src), -1
    if not _begin(m, r.mask, slot):
        touch(m, r.dst, WRITE, place_of(m, r.dst), op.width, 0, 1)
        return
    for run in range(m.run_count):
        for lane in range(m.runs[2 * run], m.runs[2 * run + 1]):
            index = _index(m, r.index, lane, op.options[WIDTH])
            bits = read_bits(m, src + lane * slot, op.width)
            for earlier in range(lane if m.checking and index <= highest and not m.faulted else 0):
                if _listed(m, earlier) == index and read_bits(m, src + earlier * slot, op.width) != bits:
                    report(m, SAME_INDEX, r.index, earlier, lane, index, 0)
            highest = max(highest, index)
            _list(m, lane, index)
            base = locate(m, r.dst, index * op.width, (index + 1) * op.width)
            if base != NOWHERE:
                move(m, r.dst, base + index * op.width, r.src, src + lane * slot, op.width)


@native
def _list_block(m: Machine, ref: int, block: int, offset: int) -> None:
    inside = skim(m, ref + (offset << REGION_BITS), BLOCK)
    for byte in range(BLOCK if inside >= 0 else 0):
        _list(m, block * BLOCK + byte, place_of(m, ref) + offset + byte if byte < inside else _PAST_TENSOR)


@native
def gather_blocks(m: Machine, op: OpRow, r: IndexedRecord) -> None:
    if not _begin(m, r.mask, 4):
        touch(m, r.src, READ, place_of(m, r.src), BLOCK, 0, 1)
        return
    for block in range(REPEAT // BLOCK):
        if is_active(m, register(r.mask), 4 * block):
            offset = _index(m, r.index, block, 4)
            if offset % BLOCK:
                report(m, ODD_OFFSET, r.index, block, offset, 0, 0)
            if locate(m, r.src, offset, offset + 1) != NOWHERE:
                _list_block(m, r.src, block, offset)
    _fill_register(m, r.dst, r.src, 1)


@native
def load_blocks(m: Machine, op: OpRow, r: BlocksRecord) -> None:
    """A block with any active lane is loaded whole."""
    if not _begin(m, r.mask, op.width):
        touch(m, r.address, READ, place_of(m, r.address), BLOCK, r.dataBlockStride * BLOCK, REPEAT // BLOCK)
        return
    for run in range(m.run_count):
        for block in range(m.runs[2 * run] * op.width // BLOCK, (m.runs[2 * run + 1] * op.width - 1) // BLOCK + 1):
            _list_block(m, r.address, block, block * r.dataBlockStride * BLOCK)
    _fill_register(m, r.lanes, r.address, 1)


@native
def store_blocks(m: Machine, op: OpRow, r: BlocksRecord) -> None:
    m.repeats = 1
    if not m.executing:
        touch(m, r.address, WRITE, place_of(m, r.address), BLOCK, r.dataBlockStride * BLOCK, REPEAT // BLOCK)
        return
    activate_governed(m, r.mask, op.width)
    for run in range(m.run_count):
        byte, stop = m.runs[2 * run] * op.width, m.runs[2 * run + 1] * op.width
        while byte < stop:
            offset = byte // BLOCK * r.dataBlockStride * BLOCK + byte % BLOCK
            nbytes = min(stop - byte, BLOCK - byte % BLOCK)
            base = locate(m, r.address, offset, offset + nbytes)
            if base != NOWHERE:
                move(m, r.address, base + offset, r.lanes, register(r.lanes) + byte, nbytes)
            byte += nbytes
