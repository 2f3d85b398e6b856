"""Forwards copies between GM and UB, on a core whose UB nobody checks or observes.

A *loan* says that some bytes of UB are, for now, those at an address in GM. A copy in makes one in place of copying,
and a compiled loop then loads from GM. A loop whose results are about to be copied out stores them in GM at once, and
leaves a loan too. Before anything else can look at those bytes of UB, or change those of GM, the loan is settled.
"""

from ctypes import Structure
from typing import Annotated, Any

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, copy_bytes, item, peek
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.dispatch import perform
from ascend_emu.core.machine.memory import expect_next, host_of, place_of
from ascend_emu.core.machine.state import (
    BARRIER,
    FLAG_BYTES,
    GM,
    IN_REGISTERS,
    OP_ROW,
    READ,
    REGISTERS,
    REPEAT,
    SCRATCH,
    SIGNAL,
    WAIT,
    WRITE,
    Machine,
    OpRow,
)
from ascend_emu.core.program.guards import ARGUMENTS, MEMBER, Arguments, Member, Plan, stride_of
from ascend_emu.isa.enums import Pipe

_MOST_LOANS, _MOST_COPIES_OUT = 16, 4
_MTE3 = int(Pipe.MTE3)


@struct
class Loan(Structure):
    place: int
    nbytes: int
    host: int


@struct
class Loans(Structure):
    count: int
    loans: Annotated[Any, Loan * _MOST_LOANS]
    upcoming: int  # the address of the record after the one in hand,
    end: int  # and of the end of the stream
    copies_out: Annotated[Any, Loan * _MOST_COPIES_OUT]  # that follow the loop in hand
    kinds: int  # an address: a byte for each op, which is COPY for those that only copy bytes
    copy: Annotated[Any, Loan]  # what `_decode` has found,
    in_gm: int  # and the place of its bytes in GM; negative if it is a copy out
    seer: int  # the address of `_see_copy`


LOANS = numba_type(Loans)
COPY = 1


@inlined
def _loans(m: Machine) -> Loans:
    return item(LOANS, address_of(m.shortcuts), 0)


@inlined
def _overlap(start: int, nbytes: int, other: int, other_nbytes: int) -> bool:
    return start < other + other_nbytes and other < start + nbytes


@native
def _release(m: Machine, start: int, stop: int, is_overwritten: bool) -> None:
    """Takes these bytes of UB out of all loans. Unless they are about to be overwritten, UB gets their values."""
    s = _loans(m)
    for k in range(s.count - 1, -1, -1):
        loan = s.loans[k]
        if not _overlap(start, stop - start, loan.place, loan.nbytes):
            continue
        if is_overwritten and start <= loan.place:
            lost = min(stop - loan.place, loan.nbytes)
            loan.place, loan.host, loan.nbytes = loan.place + lost, loan.host + lost, loan.nbytes - lost
        else:
            kept = max(start - loan.place, 0)
            first = min(stop - loan.place, loan.nbytes) if is_overwritten else kept
            copy_bytes(address_of(m) + loan.place + first, loan.host + first, loan.nbytes - first)
            loan.nbytes = kept
        if not loan.nbytes:
            s.count -= 1
            loan.place, loan.nbytes, loan.host = s.loans[s.count].place, s.loans[s.count].nbytes, s.loans[s.count].host


@native
def settle(m: Machine, start: int, stop: int) -> None:
    _release(m, start, stop, False)


@inlined
def settle_register_access(m: Machine, op: OpRow, record: int) -> None:
    for k in range(op.check_count):
        if op.checks[k].spaces > IN_REGISTERS:
            place = place_of(m, peek(record + 8 * op.checks[k].word, np.int64))
            settle(m, place, place + 2 * REPEAT)


@inlined
def _lend(m: Machine, place: int, nbytes: int, host: int) -> None:
    s = _loans(m)
    if s.count == _MOST_LOANS:
        settle(m, 0, REGISTERS)
    s.loans[s.count].place, s.loans[s.count].nbytes, s.loans[s.count].host = place, nbytes, host
    s.count += 1


@inlined
def _within(table: Any, count: int, place: int, nbytes: int) -> int:
    """The address in GM of these bytes of UB, if one entry of a table has them all; else 0."""
    for k in range(count):
        if table[k].place <= place and place + nbytes <= table[k].place + table[k].nbytes:
            return table[k].host + place - table[k].place
    return 0


@native
def _see_copy(m: Machine, op: OpRow, record: int) -> None:
    s, source, target = _loans(m), m.accesses[0], m.accesses[1]
    nbytes = source.nbytes * source.count
    if m.access_count != 2 or source.kind != READ or target.kind != WRITE or nbytes != target.nbytes * target.count:
        return
    if m.repeats != source.count or (source.count > 1 and not source.pitch == source.nbytes == target.pitch):
        return
    if min(source.place, target.place) < GM // 2 <= max(source.place, target.place):
        s.in_gm = source.place if source.place > target.place else -target.place
        s.copy.place, s.copy.nbytes, s.copy.host = (
            min(source.place, target.place),
            nbytes,
            host_of(m, max(s.in_gm, -s.in_gm)),
        )


@native
def _decode(m: Machine, record: int) -> bool:
    """Whether a record is a faultless copy of one stretch of bytes. Its handler tells, by being run dry."""
    s, faulted, on_traffic = _loans(m), m.faulted, m.on_traffic
    if m.report_count or peek(s.kinds + peek(record, np.int64), np.uint8) != COPY:
        return False
    s.in_gm, m.executing, m.observer, m.on_traffic = 0, 0, s.seer, 0
    perform(m, record)
    is_plain = s.in_gm != 0 and not m.report_count
    m.executing, m.observer, m.report_count, m.faulted, m.on_traffic = 1, 0, 0, faulted, on_traffic
    return is_plain


@inlined
def _announce(m: Machine, record: int, data: int) -> None:
    """Has the copy's handler tell the checker of it."""
    if m.on_traffic:
        m.executing, m.lent = 0, data
        perform(m, record)
        m.executing, m.lent = 1, 0


@native
def forward_copy(m: Machine, record: int) -> bool:
    """False if the record is to be performed as ever."""
    if not _decode(m, record):
        return False
    s = _loans(m)
    place, nbytes, host = s.copy.place, s.copy.nbytes, s.copy.host
    expect_next(m, max(s.in_gm, -s.in_gm), nbytes)
    if s.in_gm > 0:
        _announce(m, record, 0)
        _release(m, place, place + nbytes, True)
        _lend(m, place, nbytes, host)
        return True
    for k in range(s.count - 1, -1, -1):
        loan = s.loans[k]
        if _overlap(host, nbytes, loan.host, loan.nbytes) and loan.host - loan.place != host - place:
            settle(m, loan.place, loan.place + loan.nbytes)
    source = _within(s.loans, s.count, place, nbytes)
    if not source:
        settle(m, place, place + nbytes)
    _announce(m, record, source)
    if source != host:
        copy_bytes(host, source or address_of(m) + place, nbytes)
    return True


@inlined
def _reach(m: Machine, a: Arguments, member: Member, iterations: int) -> tuple[int, int]:
    """The place and the length of what a load or store goes through."""
    port = a.ports[member.port]
    return place_of(m, port.ref), (iterations - 1) * stride_of(port) + member.nbytes


@inlined
def _fills(a: Arguments, member: Member) -> bool:
    return (
        member.port >= 0 and member.writes != 0 and member.mask < 0 and stride_of(a.ports[member.port]) == member.nbytes
    )


@native
def around_loop(m: Machine, plan: Plan, done: int) -> None:
    """Comes before a compiled loop, with -1, and may point its ports at GM. Comes again with the iterations done.

    With 0 it settles all loans.
    """
    a = item(ARGUMENTS, address_of(m) + SCRATCH, 0)
    if done < 0:
        _before_loop(m, plan, a)
    elif not done:
        settle(m, 0, REGISTERS)
    for lends in range(2 if done > 0 else 0):
        for k in range(plan.members[1]):
            member = item(MEMBER, plan.members[0], k)
            if _fills(a, member):
                place, nbytes = _reach(m, a, member, done)
                address = a.ports[member.port].base + place - a.ports[member.port].start
                if not lends:
                    _release(m, place, place + nbytes, True)
                elif address != address_of(m) + place:
                    _lend(m, place, nbytes, address)


@inlined
def _before_loop(m: Machine, plan: Plan, a: Arguments) -> None:
    is_steady, count = plan.members[1] > 0, a.limit - a.index
    for k in range(plan.ports):
        is_steady &= 0 <= stride_of(a.ports[k]) < REGISTERS
    if not is_steady:
        settle(m, 0, REGISTERS)
        return
    s, copies = _loans(m), -1
    for writes in range(2):
        for k in range(plan.members[1]):
            member = item(MEMBER, plan.members[0], k)
            if member.port < 0 or member.writes != writes:
                continue
            port, (place, nbytes) = a.ports[member.port], _reach(m, a, member, count)
            if _fills(a, member):  # what it overwrites is released afterwards
                if _within(s.loans, s.count, place - 1, 2):  # cut then, its far end would land on other results
                    settle(m, place, place + 1)
                copies = _find_copies_out(m) if copies < 0 else copies
                address = _within(s.copies_out, copies, place, nbytes)
                for j in range(s.count if address else 0):
                    address = 0 if _overlap(address, nbytes, s.loans[j].host, s.loans[j].nbytes) else address
            else:
                address = 0 if writes else _within(s.loans, s.count, place, nbytes)
            if address and not _clashes(m, plan, k, place, nbytes, address):
                port.base = address - place + port.start
            elif not _fills(a, member):
                settle(m, place, place + nbytes)
                port.base = address_of(m) + port.start  # a shorter load may have the same port


@native
def _clashes(m: Machine, plan: Plan, own: int, place: int, nbytes: int, address: int) -> bool:
    """Whether another member shares these bytes, in UB or at their address in GM, and one of the two is a store."""
    a, writes = item(ARGUMENTS, address_of(m) + SCRATCH, 0), item(MEMBER, plan.members[0], own).writes
    for k in range(plan.members[1]):
        other = item(MEMBER, plan.members[0], k)
        if k != own and other.port >= 0 and other.writes + writes:
            port, (start, reach) = a.ports[other.port], _reach(m, a, other, a.limit - a.index)
            if _overlap(place, nbytes, start, reach) or _overlap(
                address, nbytes, port.base + start - port.start, reach
            ):
                return True
    return False


@native
def _find_copies_out(m: Machine) -> int:
    """Lists those that come next, with nothing but signals between, and returns their number."""
    s, count = _loans(m), 0
    record = s.upcoming
    while record < s.end and count < _MOST_COPIES_OUT:
        op = item(OP_ROW, m.ops, peek(record, np.int64))
        if op.role not in (SIGNAL, WAIT, BARRIER):
            if op.pipe != _MTE3 or not _decode(m, record) or s.in_gm > 0:
                break
            if m.on_traffic and s.copy.nbytes <= FLAG_BYTES:  # the checker keeps what it overwrites
                break
            copy = s.copies_out[count]
            copy.place, copy.nbytes, copy.host, count = s.copy.place, s.copy.nbytes, s.copy.host, count + 1
        record += 8 * op.words
    return count


def attach(machine: Machine) -> None:
    machine.on_loop, machine.shortcuts[Loans.seer.offset // 8] = around_loop.address, _see_copy.address  # type: ignore[attr-defined]
