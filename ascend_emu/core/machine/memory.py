"""How a handler touches memory. An instruction written with these is bounded, checked and traceable for free.

`locate` an operand first; every other function trusts the places that it is given.
"""

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, call, copy_bytes, item, peek, set_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.simd import AHEAD
from ascend_emu.core.machine.diagnostics import problem, report
from ascend_emu.core.machine.shadow import CLOBBERED, copy_junk, demand_sound, mark_junk, mark_sound, origin_here
from ascend_emu.core.machine.state import (
    GM,
    IN_GM,
    IN_REGISTERS,
    IN_UB,
    JUNK_BYTE,
    MAX_ACCESSES,
    MAX_FEEDS,
    MEMORY_BYTES,
    OP_ROW,
    READ,
    REGION,
    REGION_BITS,
    REGION_MASK,
    REGISTER_COUNT,
    REGISTERS,
    REPEAT,
    WRITE,
    Machine,
    OpRow,
    Region,
)

NOWHERE = -(1 << 62)

PAST_TENSOR = problem(
    "bounds",
    "{name}: {operand} needs bytes {low} to {high} of {tensor}, which holds {size}",
    "buffers are sized in bytes and counts in elements: enlarge the buffer, or reduce the count, offset or strides",
    ranged=True,
)
PAST_UB = problem(
    "bounds",
    "{name}: {operand} needs bytes {low} to {high} of {tensor}, which holds {size}, and so leaves the {c} bytes of UB",
    "reduce the count, offset or strides",
    ranged=True,
    fatal=True,
)
PAST_ARRAY = problem(
    "bounds",
    "{name}: {operand} needs bytes {low} to {high} of {tensor}, an array of {size} bytes; {c} lie outside it",
    "copy only the bytes that exist: DataCopyPad takes any length",
    ranged=True,
    fatal=True,
)


@inlined
def field_of(record: int, index: int) -> int:
    """A record's field by position, after its op and its site."""
    return peek(record + 16 + 8 * index, np.int64)


@inlined
def is_stale(m: Machine, ref: int) -> bool:
    """Whether it names a region that this launch lacks."""
    return ref & REGION_MASK >= m.region_count


@inlined
def region_of(m: Machine, ref: int) -> Region:
    return item(REGION, m.regions, 0 if is_stale(m, ref) else ref & REGION_MASK)


@inlined
def place_of(m: Machine, ref: int) -> int:
    return region_of(m, ref).start + (ref >> REGION_BITS)


@inlined
def host_of(m: Machine, place: int) -> int:
    """Where a byte of GM lies in this process."""
    return peek(m.hosts + 8 * (place // GM - 1), np.int64) + place % GM


@inlined
def expect_next(m: Machine, place: int, nbytes: int) -> None:
    """Guesses that as many bytes again, straight after these of GM, will move next. A wrong guess costs only time."""
    run = place // GM % AHEAD
    m.ahead[2 * run], m.ahead[2 * run + 1] = host_of(m, place) + nbytes, nbytes


@inlined
def covers(place: int, nbytes: int, byte: int) -> bool:
    return place <= byte < place + nbytes


@native
def locate(m: Machine, ref: int, low: int, high: int) -> int:
    """The place of an operand whose bytes `low` to `high` are needed, or NOWHERE if they leave the core's memory.

    Bytes outside the tensor are reported. In GM the place is given even so, and `transfers` keeps to the array.
    """
    region = region_of(m, ref)
    offset = ref >> REGION_BITS
    place = region.start + offset
    if high <= low or (offset + low >= 0 and offset + high <= region.size):
        return place
    m.faulted = 1
    if region.space == IN_GM:
        inside = max(0, min(offset + high, region.size) - max(offset + low, 0))
        report(m, PAST_ARRAY, ref, place + low, place + high, high - low - inside, 0)
        return place
    if region.space == IN_UB and place + low >= 0 and place + high <= m.ub_bytes:
        report(m, PAST_TENSOR, ref, place + low, place + high, 0, 0)
        return place
    report(m, PAST_UB, ref, place + low, place + high, m.ub_bytes, 0)
    return NOWHERE


@native
def touch(m: Machine, ref: int, kind: int, place: int, nbytes: int, pitch: int, count: int) -> None:
    """Tells the observer of `count` runs of bytes. The core's own registers and scratch are no concern of its."""
    if not m.observer or nbytes <= 0 or count <= 0 or REGISTERS <= place < MEMORY_BYTES:
        return
    region = ref & REGION_MASK
    if count == 1:
        for k in range(max(0, m.access_count - 4), m.access_count):
            last = m.accesses[k]
            if (
                last.count == 1
                and last.kind == kind
                and last.region == region
                and last.place <= place <= last.place + last.nbytes
            ):
                last.nbytes = max(last.nbytes, place + nbytes - last.place)
                return
    if m.access_count == MAX_ACCESSES:
        call(m.observer, m, item(OP_ROW, m.ops, m.op), 0)
        m.access_count = 0
    new = m.accesses[m.access_count]
    m.access_count += 1
    new.place, new.nbytes, new.pitch, new.count = place, nbytes, pitch, count
    new.kind, new.region, new.site, new.op = kind, region, m.site, m.op


@native
def announce(
    m: Machine, kind: int, ref: int, nbytes: int, pitch: int, count: int, local: int, local_pitch: int
) -> None:
    """Tells the checker of `Traffic`, even where it does not observe the core."""
    if m.on_traffic:
        t = m.traffic
        t.kind, t.ref, t.nbytes, t.pitch, t.count = kind, ref, nbytes, pitch, count
        t.local, t.local_pitch = local, local_pitch
        call(m.on_traffic, m, t, 0)


@native
def feed(m: Machine, place: int, nbytes: int) -> None:
    """Names bytes that went into the probed one. Call it only for a write that `covers` the probe."""
    if m.feed_count < MAX_FEEDS:
        m.feeds[m.feed_count].place = place
        m.feeds[m.feed_count].nbytes = nbytes
        m.feed_count += 1


@inlined
def probed(m: Machine, place: int, nbytes: int) -> bool:
    """Whether a write covers the probe. If so, what fed the probe before is forgotten."""
    if not covers(place, nbytes, m.probe):
        return False
    m.probe_hit = 1
    m.feed_count = 0
    return True


@native
def move(m: Machine, to_ref: int, to: int, from_ref: int, source: int, nbytes: int) -> None:
    """Copies bytes within the core, junk and all."""
    touch(m, from_ref, READ, source, nbytes, 0, 1)
    touch(m, to_ref, WRITE, to, nbytes, 0, 1)
    if probed(m, to, nbytes):
        feed(m, source + m.probe - to, 1)
    if m.checking:
        copy_junk(m, to, source, nbytes, from_ref)
    if m.executing:
        copy_bytes(address_of(m) + to, address_of(m) + source, nbytes)


@native
def consume(m: Machine, ref: int, place: int, nbytes: int) -> None:
    """Declares that the values of these bytes are used, as by a reduction or as an address."""
    touch(m, ref, READ, place, nbytes, 0, 1)
    if m.checking:
        demand_sound(m, place, nbytes, ref)


@native
def produce(m: Machine, ref: int, place: int, nbytes: int) -> bool:
    """Declares that the handler writes these bytes itself. If this returns true, it should `feed` their sources."""
    touch(m, ref, WRITE, place, nbytes, 0, 1)
    if m.checking:
        mark_sound(m, place, nbytes)
    return probed(m, place, nbytes)


@inlined
def clear(m: Machine, ref: int, place: int, nbytes: int) -> None:
    produce(m, ref, place, nbytes)
    set_bytes(address_of(m) + place, 0, nbytes)


@native
def spoil(m: Machine, ref: int, place: int, nbytes: int, cause: int) -> None:
    """Overwrites bytes with nothing that a kernel may rely on."""
    touch(m, ref, WRITE, place, nbytes, 0, 1)
    probed(m, place, nbytes)
    set_bytes(address_of(m) + place, JUNK_BYTE, max(nbytes, 0))
    if m.checking:
        mark_junk(m, place, nbytes, origin_here(m, cause, ref))


@native
def abandon(m: Machine, op: OpRow, record: int) -> None:
    """An instruction cannot be done. Its result registers become junk, whatever an earlier iteration left there."""
    m.faulted = 1
    for k in range(op.check_count):
        if op.checks[k].writes and op.checks[k].spaces == IN_REGISTERS:
            number = (peek(record + 8 * op.checks[k].word, np.int64) >> REGION_BITS) // REPEAT % REGISTER_COUNT
            spoil(m, 0, REGISTERS + number * REPEAT, REPEAT, CLOBBERED)


@inlined
def read_bits(m: Machine, place: int, width: int) -> int:
    """An element's bits, without sign."""
    word = peek(address_of(m) + place, np.int64)
    return word if width == 8 else word & (1 << 8 * width) - 1
