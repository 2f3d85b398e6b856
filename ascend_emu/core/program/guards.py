"""Runs the whole iterations of a vector function's loop as one compiled loop, where nothing could tell the difference.

The record comes before its loop and says how many iterations it `done`; the loop runs the rest. Whenever a check has
anything to say, none is done here, so that the instruction at fault reports it.
"""

from ctypes import Structure

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, call, item, peek
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.simd import AHEAD, PREFETCHES
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.memory import place_of, region_of, touch
from ascend_emu.core.machine.shadow import is_suspect, mark_sound
from ascend_emu.core.machine.state import IN_GM, IN_UB, READ, REGION_BITS, REGISTERS, WRITE, Machine, OpRow
from ascend_emu.core.stream.ops import Record

PORTS, INSTRUCTIONS = 0, 1  # options
WORTH_COMPILING = 50_000  # instructions run singly; about as long as loading the loop from disk takes


@struct
class FusedRecord(Record):
    done: int
    iterations: int


@struct
class Port(Structure):
    """What the loop reads or writes, in program order. A scalar has its bits for `ref`, and no bytes."""

    ref: int
    next_ref: int  # in the second iteration
    nbytes: int
    writes: int
    site: int
    op: int
    register: int  # that is loaded or stored
    alignment: int


PORT = numba_type(Port)


@inlined
def _port(r: FusedRecord, k: int) -> Port:
    return item(PORT, address_of(r) + 32, k)


@inlined
def _stride(port: Port) -> int:
    return port.next_ref - port.ref >> REGION_BITS


@inlined
def _is_ready(m: Machine, op: OpRow, count: int) -> bool:
    if not (m.fusing and m.executing and 0 < count <= 0xFFFF):
        return False
    if not op.loop:
        op.heat += count * op.options[INSTRUCTIONS]
        m.pause |= op.heat >= WORTH_COMPILING
    return op.loop != 0


@native
def run_nest(m: Machine, op: OpRow, r: FusedRecord) -> None:
    """See `nests`. The record ends with a ref into the tensor of each port."""
    r.done = 0
    if m.checking or m.observer or not _is_ready(m, op, r.iterations):
        return
    m.arguments[0], m.arguments[1] = address_of(r) + 16, address_of(m) + REGISTERS
    for k in range(op.options[PORTS]):
        region = region_of(m, peek(address_of(r) + 8 * (op.words - op.options[PORTS] + k), np.int64))
        if region.space != IN_UB or region.start < 0 or region.start + region.size > m.ub_bytes:
            return
        m.arguments[2 + 2 * k], m.arguments[3 + 2 * k] = address_of(m) + region.start, region.size
    call(op.loop, address_of(m.arguments), 1, 0)


@native
def run_fused(m: Machine, op: OpRow, r: FusedRecord) -> None:
    r.done, count = 0, r.iterations
    if not _is_ready(m, op, count):
        return
    if not _is_plain(m, op, r, count):
        count -= 1  # the last load often reaches into junk, or past its tensor
        if not count or not _is_plain(m, op, r, count):
            return
    for k in range(op.options[PORTS]):
        port = _port(r, k)
        m.arguments[2 * k], m.arguments[2 * k + 1] = port.ref, 0
        if port.nbytes:
            m.arguments[2 * k], m.arguments[2 * k + 1] = address_of(m) + place_of(m, port.ref), _stride(port)
            if m.checking or m.observer:
                _note(m, port, count)
    for run in range(AHEAD):
        k = op.options[PORTS] + run
        m.arguments[2 * k], m.arguments[2 * k + 1] = (
            m.ahead[2 * run],
            min(m.ahead[2 * run + 1] // (count * PREFETCHES), 64),
        )
        m.ahead[2 * run] += m.arguments[2 * k + 1] * count * PREFETCHES
        m.ahead[2 * run + 1] -= m.arguments[2 * k + 1] * count * PREFETCHES
    call(op.loop, address_of(m.arguments), count, 0)
    m.op, r.done, m.has_fused = op.id, count, 1


@native
def _is_plain(m: Machine, op: OpRow, r: FusedRecord, count: int) -> bool:
    for k in range(op.options[PORTS]):  # noqa: SIM110  (Numba compiles no generator expression)
        if _port(r, k).nbytes and not _port_is_plain(m, r, k, count):
            return False
    return True


@inlined
def _port_is_plain(m: Machine, r: FusedRecord, k: int, count: int) -> bool:
    """Whether a port is aligned, inside its tensor, free of junk, and clear of what the ports before it touch."""
    port = _port(r, k)
    region, place, stride = region_of(m, port.ref), place_of(m, port.ref), _stride(port)
    reach = (count - 1) * stride + port.nbytes
    if (
        not 0 <= stride < 1 << 32
        or (place | stride) & port.alignment - 1
        or region.space == IN_GM
        or m.freed[region.buffer]
    ):
        return False
    if place < region.start or place + reach > region.start + region.size:
        return False
    for each in range(count if stride > port.nbytes else 1):
        if (
            m.checking
            and not port.writes
            and is_suspect(m, place + each * stride, port.nbytes if stride > port.nbytes else reach)
        ):
            return False
    for j in range(k):
        other = _port(r, j)
        start = place_of(m, other.ref) if other.nbytes else 0
        if (
            other.nbytes
            and port.writes + other.writes
            and start < place + reach
            and place < start + (count - 1) * _stride(other) + other.nbytes
        ):
            in_place = start == place and _stride(other) == stride and other.nbytes == port.nbytes and not other.writes
            if not in_place or (0 < stride < port.nbytes) or (not stride and region.start < m.ub_bytes):
                return False
    return not port.writes or stride >= port.nbytes or region.start >= m.ub_bytes


@native
def _note(m: Machine, port: Port, count: int) -> None:
    place, nbytes, stride = place_of(m, port.ref), port.nbytes, _stride(port)
    if stride <= nbytes:
        nbytes, count = (count - 1) * stride + nbytes, 1
    m.site, m.op = port.site, port.op
    touch(m, port.ref, WRITE if port.writes else READ, place, nbytes, stride, count)
    for each in range(count if port.writes and m.checking else 0):
        mark_sound(m, place + each * stride, nbytes)
