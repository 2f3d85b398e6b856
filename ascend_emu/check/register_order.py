"""Order within a vector function: its loads and stores overtake each other, unless a register or LocalMemBar holds
them back."""

import numpy as np

from ascend_emu.check.stamps import AUTHOR_MASK, TIME_SHIFT, stamp_at
from ascend_emu.check.state import CheckerState
from ascend_emu.core.jit.intrinsics import item, peek
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.machine.state import (
    IN_REGISTERS,
    REGION_BITS,
    REGION_MASK,
    REGISTER_COUNT,
    REPEAT,
    WRITE,
    Access,
    Machine,
    OpRow,
)
from ascend_emu.core.program.guards import PORT, PORTS


@inlined
def _number(ref: int) -> int:
    """Of a register, from 1; 0 for any other operand."""
    return 0 if ref & REGION_MASK else (ref >> REGION_BITS) // REPEAT % REGISTER_COUNT + 1


@native
def follow_registers(m: Machine, w: CheckerState, op: OpRow, record: int) -> None:
    """Loads are taken to finish in order. A result, or a register being stored, waits for what any operand does."""
    fences, m.fences = m.fences, 0
    for k in range(4):
        if not w.inside or fences >> k & 1:
            w.fences[k] = w.now - 1
    awaited = w.now if m.access_count and m.accesses[0].kind != WRITE else 0
    ports, m.has_fused = op.options[PORTS] * m.has_fused, 0
    for k in range(ports):  # a fused loop counts as one instruction
        port = item(PORT, m.record + 32, k)
        if port.nbytes and not port.writes:
            awaited = max(awaited, w.awaited[_number(port.ref) - 1] if _number(port.ref) else w.now)
    for k in range(ports):
        port = item(PORT, m.record + 32, k)
        number = _number(port.ref) or _number(port.register)
        if port.writes and number:
            w.awaited[number - 1] = awaited
    stores = m.access_count > 0 and m.accesses[0].kind == WRITE
    for turn in range(2 if record else 0):
        for k in range(op.check_count):
            check = op.checks[k]
            number = _number(peek(record + 8 * check.word, np.int64)) if check.spaces & IN_REGISTERS else 0
            if number and turn and (check.writes or stores):
                w.awaited[number - 1], stores = awaited, False
            elif number:
                awaited = max(awaited, w.awaited[number - 1])


@native
def register_of(m: Machine, w: CheckerState, op: OpRow, access: Access) -> int:
    """The register that an access loads or stores."""
    if access.op != op.id:  # a fused loop stands for several instructions
        for k in range(op.options[PORTS]):
            port = item(PORT, m.record + 32, k)
            if port.site == access.site and port.op == access.op and port.ref & REGION_MASK == access.region:
                return _number(port.register)
        return 0
    for k in range(op.check_count):
        if op.checks[k].spaces == IN_REGISTERS:
            return _number(peek(m.record + 8 * op.checks[k].word, np.int64))
    return 0


@inlined
def follows(w: CheckerState, stamp: int, stores: int, plane: int, place: int) -> bool:
    """Whether registers order an access after the one that last touched a byte in the same vector function."""
    earlier = stamp_at(w, plane, place)
    this, other, time = (
        w.authors[stamp >> 1 & AUTHOR_MASK],
        w.authors[earlier >> 1 & AUTHOR_MASK],
        earlier >> TIME_SHIFT,
    )
    if this.register == other.register or this.site == other.site or not this.register * other.register:
        return True
    # A store waits for the loads that it is computed from, and so for any store that those came after.
    loaded_since = plane % 2 == 0 or time <= w.fences[2] or stamp_at(w, plane - 1, place) > earlier
    return stores != 0 and loaded_since and w.awaited[this.register - 1] >= time
