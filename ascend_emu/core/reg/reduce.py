"""Register instructions with results that no single lane function gives: reductions, and pairs of results."""

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, call, copy_bytes, item, peek, poke, set_bytes
from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.memory import consume, covers, feed, produce
from ascend_emu.core.machine.shadow import copy_junk, is_suspect
from ascend_emu.core.machine.state import OP_ROW, REGION_BITS, REGISTERS, REPEAT, SCRATCH, STAGING, Machine, OpRow
from ascend_emu.core.reg.registers import LanesRecord, activate_governed, on_registers, register
from ascend_emu.core.stream.ops import InRegister, Record, ToRegister

GROUPS, RESULT_BYTES = 0, 1  # options of a reduction
FIRST_VALUE, CUMULATIVE = 0, 1  # options of a histogram
COMPANION = 3  # an option: the op that computes the second result

_LANES_RECORD = numba_type(LanesRecord)


@struct
class PairRecord(Record):
    dst: ToRegister
    a: InRegister
    b: InRegister
    c: InRegister
    d: InRegister
    scalar: int
    second: ToRegister


@native
def reduce(m: Machine, op: OpRow, r: LanesRecord) -> None:
    """`a` is the source and `b` the mask."""
    m.repeats = 1
    if not m.executing:
        return
    dst, src, mask = register(r.dst), register(r.a), register(r.b)
    m.run_count = 0
    if covers(dst, REPEAT, m.probe) or (m.checking and (is_suspect(m, src, REPEAT) or is_suspect(m, mask, REPEAT))):
        activate_governed(m, r.b, op.width)
    for run in range(m.run_count):
        consume(m, r.a, src + m.runs[2 * run] * op.width, (m.runs[2 * run + 1] - m.runs[2 * run]) * op.width)
    if produce(m, r.dst, dst, REPEAT):
        group, nbytes = (m.probe - dst) // op.options[RESULT_BYTES], REPEAT // op.options[GROUPS]
        for run in range(m.run_count):
            start = max(m.runs[2 * run] * op.width, group * nbytes)
            stop = min(m.runs[2 * run + 1] * op.width, (group + 1) * nbytes)
            if start < stop:
                feed(m, src + start, stop - start)
    m.arguments[0], m.arguments[2], m.arguments[4] = address_of(m) + dst, address_of(m) + src, address_of(m) + mask
    call(op.loop, address_of(m.arguments), 1, 0)


@native
def histogram(m: Machine, op: OpRow, r: LanesRecord) -> None:
    """`a` holds the counts so far, `b` is the source and `c` the mask."""
    m.repeats = 1
    if not m.executing:
        return
    dst, src, tallies = register(r.dst), register(r.b), address_of(m) + SCRATCH
    activate_governed(m, r.c, 1)
    consume(m, r.a, dst, REPEAT)
    set_bytes(tallies, 0, 8 * 256)
    for run in range(m.run_count):
        consume(m, r.b, src + m.runs[2 * run], m.runs[2 * run + 1] - m.runs[2 * run])
        for lane in range(m.runs[2 * run], m.runs[2 * run + 1]):
            at = tallies + 8 * np.int64(m.memory[src + lane])
            poke(at, peek(at, np.int64) + 1)
    if produce(m, r.dst, dst, REPEAT):
        feed(m, m.probe & -2, 2)
        for run in range(m.run_count):
            feed(m, src + m.runs[2 * run], m.runs[2 * run + 1] - m.runs[2 * run])
    first, total = op.options[FIRST_VALUE], 0
    for value in range(first + REPEAT // 2):
        total = total * op.options[CUMULATIVE] + peek(tallies + 8 * value, np.int64)
        if value >= first:
            at = address_of(m) + dst + 2 * (value - first)
            poke(at, np.uint16(peek(at, np.uint16) + total))


@native
def two_results(m: Machine, op: OpRow, r: PairRecord) -> None:
    """The second result waits in staging, since either may overwrite a source."""
    second, probe = register(r.second), m.probe
    staged = item(_LANES_RECORD, address_of(m) + SCRATCH, 0)
    copy_bytes(address_of(staged), address_of(r), 8 * (op.words - 1))
    staged.dst = STAGING - REGISTERS << REGION_BITS
    m.probe = STAGING + probe - second if covers(second, REPEAT, probe) else -1
    on_registers(m, item(OP_ROW, m.ops, op.options[COMPANION]), staged)
    m.probe = probe
    on_registers(m, op, item(_LANES_RECORD, address_of(r), 0))
    copy_bytes(address_of(m) + second, address_of(m) + STAGING, REPEAT)
    if m.checking:
        copy_junk(m, second, STAGING, REPEAT, r.a)
