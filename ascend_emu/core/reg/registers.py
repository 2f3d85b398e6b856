"""Register instructions that work lane by lane: arithmetic, plain loads and stores, and making masks."""

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, call, peek, poke, set_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import (
    NOWHERE,
    abandon,
    field_of,
    locate,
    move,
    place_of,
    probed,
    produce,
    region_of,
    spoil,
    touch,
)
from ascend_emu.core.machine.shadow import OUTSIDE, blame_idle_store, demand_sound, is_suspect, mark_sound, review
from ascend_emu.core.machine.state import (
    BLOCK,
    DATA_INDEPENDENT,
    JUNK_BYTE,
    OVER_READ,
    REGION_BITS,
    REGISTERS,
    REPEAT,
    SHADOW,
    WRITE,
    Machine,
    OpRow,
)
from ascend_emu.core.stream.ops import InRegister, Record, ToRegister, ToUB, UInt32
from ascend_emu.core.ub.elementwise import lay_out_densely
from ascend_emu.core.ub.walk import activate, activate_first, follow_junk, sweep, trace_lanes

UNMASKED = 0  # an option of a store
MASK_BYTE, MERGES = 0, 1  # options of a lane function: the byte of a lane whose mask bit governs it; the mask's mode
EVERY = 0  # the option of a new mask: only one lane in so many, or 0

_EACH_BYTE = 0x0101010101010101
_LANE_STARTS = (0, _EACH_BYTE, 0x0001000100010001, 0, 0x0000000100000001, 0, 0, 0, 1)  # by lane width


@struct
class LanesRecord(Record):
    dst: ToRegister
    a: InRegister
    b: InRegister
    c: InRegister
    d: InRegister
    scalar: int


@struct
class StoreRecord(Record):
    dst: ToUB
    src: InRegister
    mask: InRegister


@struct
class FirstLanesRecord(Record):
    mask: ToRegister
    count: UInt32


@struct
class RegisterRecord(Record):
    register: ToRegister


@struct
class DeclareRecord(Record):
    register: ToRegister
    name: int  # the same for each turn of a loop, wherever the register lies; or 0 if its number will do


@inlined
def register(ref: int) -> int:
    """The place of a register operand, which needs no `locate`."""
    return REGISTERS + (ref >> REGION_BITS)


@inlined
def is_active(m: Machine, mask: int, byte: int) -> bool:
    """Whether the mask register at place `mask` enables the lane that starts at `byte`."""
    return m.memory[mask + byte] & 1 != 0


@inlined
def _register_is_suspect(m: Machine, place: int) -> bool:
    return peek(address_of(m.suspect) + place // BLOCK, np.int64) != 0


@native
def on_registers(m: Machine, op: OpRow, r: LanesRecord) -> None:
    m.repeats = 1
    if not m.executing:
        return
    suspect = False
    for k in range(op.operands):
        place = register(field_of(address_of(r), k))
        m.arguments[2 * k] = address_of(m) + place
        suspect |= k > 0 and _register_is_suspect(m, place)
    m.arguments[2 * op.operands] = r.scalar
    _finish(m, op, r, suspect)


@native
def skim(m: Machine, ref: int, nbytes: int) -> int:
    """How many bytes of a load lie within its tensor; or -1, with a fault, if it cannot be done.

    A load has no mask, so at a tail it may reach past its tensor. What lies there is junk, and no fault yet.
    """
    offset, place = ref >> REGION_BITS, place_of(m, ref)
    if (offset < 0 or place > m.ub_bytes) and locate(m, ref, 0, nbytes) == NOWHERE:
        return -1
    inside = max(0, min(nbytes, region_of(m, ref).size - offset))
    touch(m, ref, OVER_READ, place, inside, 0, 1)
    return inside


@native
def load(m: Machine, op: OpRow, r: LanesRecord) -> None:
    m.repeats = 1
    nbytes, place = op.lanes * op.bits[1] // 8, place_of(m, r.a)
    inside = skim(m, r.a, nbytes)
    if inside < 0:
        abandon(m, op, address_of(r))
    if inside < 0 or not m.executing:
        return
    m.arguments[0], m.arguments[2] = address_of(m) + register(r.dst), address_of(m) + place
    _finish(m, op, r, m.checking != 0 and is_suspect(m, place, nbytes))
    if inside < nbytes:
        kept = inside * REPEAT // nbytes
        spoil(m, r.a, register(r.dst) + kept, REPEAT - kept, OUTSIDE)


@native
def _finish(m: Machine, op: OpRow, r: LanesRecord, suspect: bool) -> None:
    dst = register(r.dst)
    suspect = suspect and m.checking != 0
    if suspect or m.probe >= 0:
        lay_out_densely(m, op, address_of(r))
        for k in range(op.operands):
            m.strides[k].place = place_of(m, m.strides[k].ref)
        activate_first(m, op.lanes)
        if m.probe >= 0:
            _trace(m, op)
    if suspect:
        follow_junk(m, op, 0)
        review(m, dst, REPEAT)
    elif m.checking and _register_is_suspect(m, dst):
        mark_sound(m, dst, REPEAT)
    call(op.loop, address_of(m.arguments), 1, 0)


@inlined
def _trace(m: Machine, op: OpRow) -> None:
    byte = m.probe - m.strides[0].place
    if op.governor and 0 <= byte < REPEAT:
        start = byte - byte % (REPEAT // op.lanes) + op.options[MASK_BYTE]
        if not is_active(m, m.strides[op.governor].place, start):
            if not op.options[MERGES]:
                probed(m, m.probe, 1)
            return
    trace_lanes(m, op, 0, 1)


@native
def activate_governed(m: Machine, mask_ref: int, width: int) -> None:
    """Makes active the lanes of `width` bytes that a mask register enables. The mask must hold no junk."""
    mask, starts = register(mask_ref), _LANE_STARTS[width]
    if not m.memory[mask] & DATA_INDEPENDENT:
        m.data_dependent = 1
    if m.checking and _register_is_suspect(m, mask):
        for byte in range(0, REPEAT, width):
            demand_sound(m, mask + byte, 1, mask_ref)
    byte = 0
    while byte < REPEAT and peek(address_of(m) + mask + byte, np.int64) & starts == starts:
        byte += 8
    activate_first(m, byte // width)
    for rest in range(byte, REPEAT, 8):
        for offset in range(8 if peek(address_of(m) + mask + rest, np.int64) & starts else 0):
            if starts >> 8 * offset & 1 and is_active(m, mask, rest + offset):
                activate(m, (rest + offset) // width)


@native
def store(m: Machine, op: OpRow, r: StoreRecord) -> None:
    if m.executing:
        if op.options[UNMASKED]:
            activate_first(m, op.lanes)
        else:
            activate_governed(m, r.mask, REPEAT // op.lanes)
        m.idle_bytes = REPEAT - (m.runs[2 * m.run_count - 1] * (REPEAT // op.lanes) if m.run_count else 0)
        if not m.run_count and m.checking:
            blame_idle_store(m, place_of(m, r.dst), op.lanes * op.bits[0] // 8, r.dst)
        elif m.run_count == 1 and op.bits[0] == op.bits[1]:
            start, stop = m.runs[0] * op.bits[0] // 8, m.runs[1] * op.bits[0] // 8
            place = locate(m, r.dst, 0, stop)
            if place != NOWHERE:
                move(m, r.dst, place + start, r.src, register(r.src) + start, stop - start)
        else:
            lay_out_densely(m, op, address_of(r))
            sweep(m, op, 1, 0)
    else:  # no mask has been computed
        touch(m, r.dst, WRITE, place_of(m, r.dst), op.lanes * op.bits[0] // 8, 0, 1)
    m.repeats = 1


@native
def first_lanes(m: Machine, op: OpRow, r: FirstLanesRecord) -> None:
    """Enables the first `count` lanes; of those, every nth if the op has that option."""
    mask, starts = register(r.mask), _LANE_STARTS[op.width]
    enabled = min(r.count * op.width, REPEAT)
    m.idle_bytes = REPEAT - enabled
    for byte in range(0, REPEAT, 8):
        bits = starts if byte + 8 <= enabled else starts & (1 << 8 * max(enabled - byte, 0)) - 1
        poke(address_of(m) + mask + byte, bits | DATA_INDEPENDENT * _EACH_BYTE)
    for lane in range(op.options[EVERY] and REPEAT // op.width):
        if lane % op.options[EVERY]:
            m.memory[mask + lane * op.width] = DATA_INDEPENDENT
    probed(m, mask, REPEAT)
    if m.checking and _register_is_suspect(m, mask):
        mark_sound(m, mask, REPEAT)
    m.repeats = 1


@native
def move_mask(m: Machine, op: OpRow, r: RegisterRecord) -> None:
    m.repeats = 1
    mask = register(r.register)
    produce(m, r.register, mask, REPEAT)
    for byte in range(REPEAT):
        lane = byte // op.width
        m.memory[mask + byte] = (m.mask_low if lane < 64 else m.mask_high) >> lane % 64 & 1 | DATA_INDEPENDENT


@native
def declare(m: Machine, op: OpRow, r: DeclareRecord) -> None:
    forget(m, register(r.register), 1)


@native
def forget(m: Machine, first: int, count: int) -> None:
    """Registers start out as junk."""
    set_bytes(address_of(m) + first, JUNK_BYTE, count * REPEAT)
    if m.checking:
        set_bytes(address_of(m) + SHADOW + first, 0xFF, count * REPEAT)
        set_bytes(address_of(m.suspect) + first // BLOCK, 1, count * REPEAT // BLOCK)
        set_bytes(address_of(m.origin) + first // BLOCK * 8, 0, count * REPEAT // BLOCK * 8)
