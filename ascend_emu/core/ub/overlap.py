"""The vendor's rule for operands that share memory.

Within a repeat, source and destination are the same or disjoint, and no repeat reads what an earlier one wrote.
"""

from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.machine.diagnostics import problem, report
from ascend_emu.core.machine.state import BLOCK, Machine, OpRow

# Options of an op that sweeps, each the number of an operand or 0.
OLD_RESULT = 0  # the destination itself, read as a source
ACCUMULATOR = 1  # may be the destination when either has a repeat stride of 0

PARTLY = problem(
    "overlap",
    "{name}: the destination partly overlaps a source ({tensor}), at its bytes {low} to {high}",
    "use the very same tensor and strides for both, or keep them apart",
    ranged=True,
)
WIDENS_OVER = problem(
    "overlap",
    "{name} widens over its own source ({tensor}), at its bytes {low} to {high}; the vendor's operators do so, "
    "but the manual does not promise the result",
    "keep the narrow values in memory of their own",
    ranged=True,
    severity="warning",
)
ACROSS_REPEATS = problem(
    "overlap",
    "{name}: repeat {c} reads bytes {low} to {high} of {operand} ({tensor}), which an earlier repeat has overwritten",
    "give the destination memory of its own",
    ranged=True,
)


@inlined
def _active_blocks(m: Machine, op: OpRow, k: int, tail: int) -> int:
    if tail:
        return (1 << (tail * op.bits[k] + 255) // 256) - 1
    blocks = 0
    for run in range(m.run_count):
        blocks |= (1 << (m.runs[2 * run + 1] * op.bits[k] + 255) // 256) - (1 << m.runs[2 * run] * op.bits[k] // 256)
    return blocks


@inlined
def _end(m: Machine, op: OpRow, k: int, repeats: int, tail: int) -> int:
    """Of an operand's last active block. Tensors often adjoin, and then need no closer look."""
    strides, lanes = m.strides[k], m.runs[2 * m.run_count - 1]
    whole = (repeats - 1) * strides.repeat + (lanes * op.bits[k] - 1) // 256 * strides.block if repeats else 0
    last = repeats * strides.repeat + (tail * op.bits[k] - 1) // 256 * strides.block if tail else 0
    return strides.place + max(whole, last) + BLOCK


@native
def check_overlap(m: Machine, op: OpRow, repeats: int, tail: int) -> None:
    dst, dst_end = m.strides[0], _end(m, op, 0, repeats, tail)
    for k in range(1, op.operands):
        src = m.strides[k]
        if src.place >= dst_end or dst.place >= _end(m, op, k, repeats, tail):
            continue
        aligned = src.place == dst.place and src.block == dst.block and op.bits[k] >= op.bits[0]
        if k == op.options[OLD_RESULT] or (aligned and k == op.options[ACCUMULATOR] and not src.repeat * dst.repeat):
            continue
        if aligned and src.repeat == dst.repeat and dst.repeat >= op.lanes * op.bits[0] // 256 * dst.block:
            continue
        _compare_blocks(m, op, k, repeats, tail)


@native
def _compare_blocks(m: Machine, op: OpRow, k: int, repeats: int, tail: int) -> None:
    dst, src = m.strides[0], m.strides[k]
    first = m.stamp + 1
    m.stamp += repeats + 1
    for repeat in range(repeats + (tail > 0)):
        lanes, now = tail if repeat == repeats else 0, first + repeat
        reads, writes = _active_blocks(m, op, k, lanes), _active_blocks(m, op, 0, lanes)
        source, target = src.place + repeat * src.repeat, dst.place + repeat * dst.repeat
        for block in range(8):
            place = source + block * src.block
            if reads >> block & 1 and first <= m.stamps[place // BLOCK] < now:
                report(m, ACROSS_REPEATS, src.ref, place, place + BLOCK, repeat, 0)
                return
        for block in range(8):
            if writes >> block & 1:
                m.stamps[(target + block * dst.block) // BLOCK] = now
        if source == target and src.block == dst.block and op.bits[k] >= op.bits[0]:
            continue
        # The writes never pass the reads, if the narrow values lie at the far end of the wide ones.
        trails = op.bits[k] < op.bits[0] and src.block == dst.block == BLOCK and source > target
        trails = trails and reads << min((source - target) // BLOCK, 8) >= (writes + 1) >> 1
        trails = trails or (op.bits[k] < op.bits[0] and source == target and repeats + (tail > 0) == 1)
        for block in range(8):
            place = source + block * src.block
            if reads >> block & 1 and m.stamps[place // BLOCK] == now:
                if trails:
                    report(m, WIDENS_OVER, src.ref, place, place + BLOCK, 0, 0)
                    break
                report(m, PARTLY, src.ref, place, place + BLOCK, 0, 0)
                return
