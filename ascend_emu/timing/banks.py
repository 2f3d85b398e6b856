"""Bank conflicts in UB, from the addresses of the instruction in hand."""

from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.machine.state import BLOCK, REGION_MASK, REPEAT, Machine, OpRow
from ascend_emu.timing.events import Event

_GROUPS_910B, _BANK_SHIFT_910B = 16, 16
_GROUPS_950, _BANKS_950 = 8, 16


@inlined
def _blocks(op: OpRow, k: int) -> int:
    return max(1, op.lanes * op.bits[k] // 256)


@inlined
def _block(m: Machine, k: int, repeat: int, block: int) -> int:
    strides = m.strides[k]
    return (strides.place + repeat * strides.repeat + block * strides.block) // BLOCK


@inlined
def _bank_910b(block: int) -> int:
    return block % _GROUPS_910B + _GROUPS_910B * (block * BLOCK >> _BANK_SHIFT_910B & 3)


@inlined
def _counted(counts: int, slot: int) -> int:
    """Sixteen counters of four bits, with one of them raised."""
    return counts + (1 << 4 * slot) if counts >> 4 * slot & 15 < 15 else counts


@inlined
def _deepest(counts: int) -> int:
    deepest = 1
    for slot in range(16):
        deepest = max(deepest, counts >> 4 * slot & 15)
    return deepest


@inlined
def _blame(m: Machine, event: Event, first: int, second: int) -> None:
    event.region, event.other = m.strides[first].ref & REGION_MASK, m.strides[second].ref & REGION_MASK


@native
def _repeat_910b(m: Machine, op: OpRow, repeat: int, event: Event) -> int:
    """A group serves one read and one write a cycle, and not both from one bank."""
    reads = writes = written = 0
    for block in range(_blocks(op, 0) if m.strides[0].block else 1):
        at = _block(m, 0, repeat, block)
        writes, written = _counted(writes, at % _GROUPS_910B), written | 1 << _bank_910b(at)
    cycles, first = _deepest(writes), 0
    if cycles > 1:
        _blame(m, event, 0, 0)
    for k in range(1, op.operands):
        is_read = op.bits[k] > 1 and (repeat == 0 or m.strides[k].repeat != 0)
        for j in range(1, k):
            is_read &= _block(m, j, repeat, 0) != _block(m, k, repeat, 0)
        if not is_read:
            continue
        first, own, banks = first or k, 0, 0
        for block in range(_blocks(op, k) if m.strides[k].block else 1):
            at = _block(m, k, repeat, block)
            reads, own = _counted(reads, at % _GROUPS_910B), _counted(own, at % _GROUPS_910B)
            banks |= 1 << _bank_910b(at)
        if _deepest(reads) > cycles:
            cycles = _deepest(reads)
            _blame(m, event, k if _deepest(own) == cycles else first, k)
        if cycles == 1 and banks & written and banks != written:  # bank for bank, the write slips a repeat for free
            cycles = 2
            _blame(m, event, k, 0)
    return cycles


@inlined
def _depth_950(block: int, step: int, count: int, writes: bool) -> int:
    """A group serves two reads from different banks, or one write."""
    counts = 0
    for k in range(count if step else 1):
        counts = _counted(counts, (block + k * step) % (_GROUPS_950 if writes else _BANKS_950))
    return _deepest(counts)


@native
def _repeat_950(m: Machine, op: OpRow, repeat: int, event: Event) -> int:
    cycles = 1
    for k in range(op.operands):
        depth = _depth_950(_block(m, k, repeat, 0), m.strides[k].block // BLOCK, _blocks(op, k), k == 0)
        if depth > cycles:
            cycles = depth
            _blame(m, event, k, k)
    return cycles


@inlined
def conflict_factor(m: Machine, op: OpRow, event: Event) -> float:
    """How many times as long an instruction over UB takes for its conflicts. `event` is told whose they are."""
    period, cycles = 2, 0  # after so many repeats the operands have come round to the same groups
    for k in range(op.operands):
        is_dense = m.strides[k].repeat % REPEAT == 0 or op.bits[k] == 1
        period = max(period, 2 if is_dense else 4 if m.strides[k].repeat % (REPEAT // 2) == 0 else _GROUPS_910B)
    samples = min(m.repeats, period)
    skipped = 1 if m.repeats > period else 0  # only the first repeat reads an operand that stands still
    for repeat in range(skipped, skipped + samples):
        cycles += _repeat_950(m, op, repeat, event) if m.has_registers else _repeat_910b(m, op, repeat, event)
    return cycles / samples


@native
def register_depth(m: Machine) -> int:
    """The cycles for which a register's load or store holds UB, if it moves blocks that lie apart."""
    counts = 0
    for k in range(m.access_count):
        access = m.accesses[k]
        for run in range(min(access.count, 8) if access.nbytes <= BLOCK else 0):
            if access.pitch or not run:
                counts = _counted(counts, (access.place + run * access.pitch) // BLOCK % _GROUPS_950)
    return _deepest(counts)
