"""Hands iterations of a loop to its compiled code, where nothing could tell the difference.

The compiled code stops before an iteration that would stray from a tensor or overfill a field. With checks on, it is
also kept from those that load junk, and the observer is told what the others did. The interpreter runs the iterations
that are left out, and so reports their faults.
"""

from ctypes import Structure, c_int64
from typing import Annotated, Any

import numpy as np

from ascend_emu.core.jit.hot import HOT_LOOP
from ascend_emu.core.jit.intrinsics import address_of, call, item, peek
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.simd import AHEAD, PREFETCHES
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.memory import place_of, region_of, touch
from ascend_emu.core.machine.shadow import is_suspect, mark_sound
from ascend_emu.core.machine.state import (
    IN_UB,
    OP_ROW,
    OVER_READ,
    REGION_BITS,
    REGISTERS,
    REPEAT,
    SCRATCH,
    WRITE,
    Machine,
)
from ascend_emu.core.reg.registers import activate_governed, register

MOST_PORTS = MOST_SCALARS = 64
_MOST_WORK = 1 << 22  # instructions in the inner loops of one run, so that Ctrl-C is seen
_SPEEDUP = 64  # compiled instructions that burn as much fuel as one record


@struct
class Port(Structure):
    """An address in a loop. The compiled code gives its refs, and is then given its tensor."""

    ref: int  # in the next iteration
    next_ref: int  # in the one after
    start: int
    size: int
    base: int  # the address of the tensor


@struct
class Arguments(Structure):
    """What a compiled loop takes. It leaves `index`, `allowance` and `scalars` as they are where it stops."""

    ahead: Annotated[Any, c_int64 * (2 * AHEAD)]  # see `Iteration.prefetch`
    registers: int  # their address
    index: int
    limit: int
    allowance: int  # for the iterations of inner loops
    scalars: Annotated[Any, c_int64 * MOST_SCALARS]
    ports: Annotated[Any, Port * MOST_PORTS]


@struct
class Member(Structure):
    """An instruction of a loop that can be checked in bulk."""

    port: int  # that it loads or stores, or -1
    nbytes: int
    writes: int
    mask: int  # the ref of a store's mask, unless that is known to be full; or -1
    record: Annotated[Any, c_int64 * 9]


@struct
class Plan(Structure):
    """The arrays are given as an address and a length."""

    loop: int  # the address of a `HotLoop`
    weight: int  # instructions in the loop's text
    ports: int
    slots: Annotated[Any, c_int64 * 2]  # the words of the frame that hold the loop's scalars
    members: Annotated[Any, c_int64 * 2]  # none if the loop serves only unchecked runs
    incoming: Annotated[Any, c_int64 * 2]  # the registers that it reads before it writes them,
    outgoing: Annotated[Any, c_int64 * 2]  # and those that it leaves for later


ARGUMENTS, MEMBER, PLAN = map(numba_type, (Arguments, Member, Plan))


@inlined
def _word(array: Any, k: int) -> int:
    return peek(array[0] + 8 * k, np.int64)


@native
def run_compiled(m: Machine, plan: Plan, index: int, limit: int, allowance: int) -> None:
    """`index` is the word of the frame that counts the loop's iterations."""
    loop, first = item(HOT_LOOP, plan.loop, 0), m.frame[index]
    if not (m.fusing and m.executing and first < limit and (plan.members[1] if m.checking else not m.observer)):
        return
    if not loop.address:
        loop.patience -= plan.weight
        if loop.patience < 0:
            m.wanted, m.fuel = loop.number, 0
        return
    a = item(ARGUMENTS, address_of(m) + SCRATCH, 0)
    a.registers, a.index, a.limit = address_of(m) + REGISTERS, first, 0
    for k in range(plan.slots[1]):
        a.scalars[k] = m.frame[_word(plan.slots, k)]
    call(loop.address, address_of(a), 1, 0)  # no iterations, but the ports' refs
    for k in range(plan.ports):
        region = region_of(m, a.ports[k].ref)
        if region.space != IN_UB or m.freed[region.buffer] or not 0 <= region.start <= m.ub_bytes - region.size:
            return
        a.ports[k].start, a.ports[k].size, a.ports[k].base = region.start, region.size, address_of(m) + region.start
    count = _sound_iterations(m, plan, a, limit - first) if m.checking else limit - first
    if count <= 0:
        return
    for run in range(AHEAD):
        a.ahead[2 * run], a.ahead[2 * run + 1] = m.ahead[2 * run], min(m.ahead[2 * run + 1] // (count * PREFETCHES), 64)
    a.limit = first + count
    a.allowance = allowance = max(min(allowance, _MOST_WORK // plan.weight), 0)
    if m.on_loop:
        call(m.on_loop, m, plan, -1)
    call(loop.address, address_of(a), 1, 0)
    done, m.frame[index] = a.index - first, a.index
    if m.on_loop:
        call(m.on_loop, m, plan, done)
    for k in range(plan.slots[1]):
        m.frame[_word(plan.slots, k)] = a.scalars[k]
    for run in range(AHEAD):
        m.ahead[2 * run] += a.ahead[2 * run + 1] * done * PREFETCHES
        m.ahead[2 * run + 1] -= a.ahead[2 * run + 1] * done * PREFETCHES
    loop.iterations += done
    m.iterations_begun += allowance - a.allowance
    m.fuel -= (done + allowance - a.allowance) * plan.weight // _SPEEDUP
    if m.checking and done:
        _note(m, plan, a, done)


@inlined
def stride_of(port: Port) -> int:
    return port.next_ref - port.ref >> REGION_BITS


@inlined
def _stored_lanes(m: Machine, member: Member) -> int:
    """How many lanes a store's mask enables, or 0 if they are not the first."""
    activate_governed(m, member.mask, REPEAT // item(OP_ROW, m.ops, member.record[0]).lanes)
    return m.runs[1] if m.run_count == 1 and not m.runs[0] else 0


@native
def _sound_iterations(m: Machine, plan: Plan, a: Arguments, count: int) -> int:
    """How many of the next iterations meet no junk, and store the same bytes of their registers."""
    for k in range(plan.incoming[1]):
        if is_suspect(m, register(_word(plan.incoming, k)), REPEAT):
            return 0
    if m.observer and count * plan.weight > m.room:
        count = m.room // plan.weight
    for k in range(plan.members[1]):
        member = item(MEMBER, plan.members[0], k)
        if member.port < 0:
            continue
        place, stride = place_of(m, a.ports[member.port].ref), stride_of(a.ports[member.port])
        if not (0 <= place < m.ub_bytes and 0 <= stride < m.ub_bytes):
            return 0
        if member.mask >= 0 and not _stored_lanes(m, member):
            return 0
        if not member.writes and is_suspect(m, place, min((count - 1) * stride + member.nbytes, m.ub_bytes - place)):
            most, count = count, 0
            while count < most and place < m.ub_bytes and not is_suspect(m, place, member.nbytes):
                count, place = count + 1, place + stride
    return count


@native
def _note(m: Machine, plan: Plan, a: Arguments, done: int) -> None:
    """Shows the observer each instruction once, with the accesses of all its iterations."""
    for k in range(plan.outgoing[1]):
        mark_sound(m, register(_word(plan.outgoing, k)), REPEAT)
    m.iterations, m.period = done, plan.weight
    for k in range(plan.members[1]):
        member = item(MEMBER, plan.members[0], k)
        m.op, m.site, m.record = member.record[0], member.record[1], address_of(member.record)
        op = item(OP_ROW, m.ops, m.op)
        if member.port >= 0:
            ref, stride, nbytes = a.ports[member.port].ref, stride_of(a.ports[member.port]), member.nbytes
            place = place_of(m, ref)
            if member.mask >= 0:
                lanes = _stored_lanes(m, member)
                nbytes, m.idle_bytes = nbytes * lanes // op.lanes, REPEAT - REPEAT * lanes // op.lanes
            touch(m, ref, WRITE if member.writes else OVER_READ, place, nbytes, stride, done)
            if member.writes and is_suspect(m, place, (done - 1) * stride + nbytes):
                for run in range(done if stride > nbytes else 1):
                    mark_sound(m, place + run * stride, nbytes if stride > nbytes else (done - 1) * stride + nbytes)
        if m.observer:
            call(m.observer, m, op, m.record)
            m.access_count = 0
    m.period = 0
