"""Runs the blocks of a call. Warps take turns in a fixed order, so a result never depends on the host."""

import ctypes

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, call, copy_bytes, item, load, set_bytes, trailing_zeros
from ascend_emu.core.jit.lists import reserve
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.diagnostics import NO_OPERAND, problem, report
from ascend_emu.core.machine.memory import announce
from ascend_emu.core.machine.shadow import mark_junk, review
from ascend_emu.core.machine.state import JUNK_BYTE, THREADS, Machine, OpRow
from ascend_emu.core.simt import problems
from ascend_emu.core.simt.problems import complain
from ascend_emu.core.simt.state import (
    ALL_LANES,
    BARRIER,
    BLOCK,
    DONE,
    ENDED,
    FINISH,
    LANES,
    MAX_THREADS,
    PROGRAM,
    QUANTUM,
    RESUME,
    RUNNING,
    SLOW,
    STALL_EFFORT,
    STALLED,
    START,
    WARP,
    WATCHER,
    Block,
)
from ascend_emu.core.simt.warps import fence
from ascend_emu.core.stream.ops import Record

CODE = 0  # the option of a call: its `Program`
_BLOCK_BYTES = ctypes.sizeof(Block)
_FIRST_PATIENCE = 1 << 15
_SAMPLED_ROUNDS = 1 << 12  # idle ones, of which every sixteenth is compared with an earlier one
_MOST_FAULTS = 1 << 18  # in a block, which by then has run off its arrays for good

NO_MEMORY = problem("resource", "{name}: the host has no {a} bytes for the variables of its threads", fatal=True)


@struct
class CallRecord(Record):
    """The arguments follow. One that points to a struct has its size and its bytes behind them all."""

    sites: int  # a table, by point
    starts: int
    whole_ub: int
    shared_bytes: int  # from the start of UB, that each block finds afresh
    may_wait: int  # for other cores, or the scalar unit
    threads_x: int
    threads_y: int
    threads_z: int
    blocks_x: int
    blocks_y: int
    blocks_z: int
    block: int
    end_block: int


@struct
class CarryOnRecord(Record):
    is_served: int  # by a store of the scalar unit, which may keep the threads busy for as long as it likes


_ARGUMENTS = ctypes.sizeof(CallRecord)


@native
def start(m: Machine, op: OpRow, r: CallRecord) -> None:
    """A checker sees a call before its threads run, and again after, since it must catch up with the copies."""
    if m.executing and (m.resume or _set_up(m, op, r)):
        _proceed(m, item(BLOCK, m.warps.address, 0))


@native
def carry_on(m: Machine, op: OpRow, r: CarryOnRecord) -> None:
    """Goes on with a call that has stalled to let others run."""
    b = item(BLOCK, m.warps.address, 0)
    if m.executing and m.warps.capacity and (m.resume or b.status == STALLED):
        if r.is_served and not m.resume:
            b.effort = 0
        _proceed(m, b)


@native
def _set_up(m: Machine, op: OpRow, r: CallRecord) -> bool:
    watcher = item(WATCHER, m.threads_watcher, 0)
    is_traced = m.threads_watcher and watcher.program
    program = item(PROGRAM, watcher.program if is_traced else op.options[CODE], 0)
    count, argument_bytes = r.threads_x * r.threads_y * r.threads_z, 8 * op.words - _ARGUMENTS
    nbytes = _BLOCK_BYTES + argument_bytes + 64 + (count + LANES - 1) // LANES * program.frame_bytes
    is_new = not m.warps.count
    if not (reserve(m.warps, nbytes) and reserve(m.thread_log, 4096)):
        report(m, NO_MEMORY, NO_OPERAND, nbytes, 0, 0, 0)
        m.faulted = 1
        return False
    b = item(BLOCK, m.warps.address, 0)
    set_bytes(address_of(b), 0, _BLOCK_BYTES if is_new else 0)
    m.warps.count = 1

    b.machine, b.program, b.points, b.sites = address_of(m), address_of(program), program.points, r.sites
    b.arguments, b.argument_count = address_of(b) + _BLOCK_BYTES, argument_bytes // 8
    copy_bytes(b.arguments, address_of(r) + _ARGUMENTS, argument_bytes)
    b.first_frame = b.arguments + argument_bytes + 63 & -64
    b.starts, b.whole_ub, b.shared_bytes, b.may_wait = r.starts, r.whole_ub, r.shared_bytes, r.may_wait
    if b.block_dim[0] != r.threads_x or b.block_dim[1] != r.threads_y or b.block_dim[2] != r.threads_z:
        for thread in range(MAX_THREADS):
            row = thread // r.threads_x
            b.indices[thread], b.indices[MAX_THREADS + thread] = thread % r.threads_x, row % r.threads_y
            b.indices[2 * MAX_THREADS + thread] = row // r.threads_y
    b.block_dim[0], b.block_dim[1], b.block_dim[2] = r.threads_x, r.threads_y, r.threads_z
    b.grid_dim[0], b.grid_dim[1], b.grid_dim[2] = r.blocks_x, r.blocks_y, r.blocks_z
    b.thread_count, b.block, b.end_block = count, r.block, r.end_block

    b.on_event, b.watcher = (watcher.on_event, watcher.state) if m.threads_watcher else (0, 0)
    b.traced_block, b.traced_thread = (watcher.block, watcher.thread) if is_traced else (-1, -1)
    b.status, b.is_begun, b.issued, m.thread_log.count = ENDED, 0, 0, 0
    m.data_dependent = 1
    return True


@native
def _proceed(m: Machine, b: Block) -> None:
    if b.status != RUNNING:
        b.status, b.is_resuming, b.probe_thread = RUNNING, b.is_begun, -1
        set_bytes(address_of(b.seen) + b.low, 0, max(b.high - b.low, 0))
        b.low, b.high = m.ub_bytes, 0
        if m.on_traffic:
            announce(m, THREADS, address_of(b), 0, 0, 0, -1, 0)
            m.resume = m.pause = 1
            return
    if b.is_resuming:
        b.is_resuming = 0
        fence(b, RESUME)
    while b.status == RUNNING and m.fuel > 0:
        if not b.is_begun:
            _begin(m, b)
        _run_warps(m, b)
        if b.next_warp * LANES >= b.thread_count:
            _end_round(m, b)
    m.resume = b.status == RUNNING
    if not m.resume:
        if m.checking and b.low < b.high:
            review(m, b.low, b.high - b.low)
        if m.on_traffic:
            announce(m, THREADS, address_of(b), 0, 0, 0, -1, 0)
            m.pause = 1


@inlined
def _begin(m: Machine, b: Block) -> None:
    row = b.block // b.grid_dim[0]
    b.block_index[0], b.block_index[1] = b.block % b.grid_dim[0], row % b.grid_dim[1]
    b.block_index[2] = row // b.grid_dim[1]
    set_bytes(address_of(b.frames), 0, 8 * ((b.thread_count + LANES - 1) // LANES))
    b.is_begun, b.free_frame, b.patience, b.progress = 1, b.first_frame, _FIRST_PATIENCE, b.progress + 1
    b.next_warp = b.has_failed = b.faults = b.has_changed = b.effort = b.idle = b.idle_rounds = 0
    set_bytes(address_of(m), JUNK_BYTE, b.shared_bytes)
    if m.checking:
        mark_junk(m, 0, b.shared_bytes, 0)
    fence(b, START)


@inlined
def _run_warps(m: Machine, b: Block) -> None:
    """A warp that ends in its first turn leaves its frame to the next."""
    program = item(PROGRAM, b.program, 0)
    while b.next_warp * LANES < b.thread_count and m.fuel > 0:
        number, frame = b.next_warp, b.frames[b.next_warp]
        b.next_warp, b.first_thread, b.quantum, is_new = number + 1, number * LANES, QUANTUM, frame == 0
        if is_new:
            frame = b.frames[number] = b.free_frame
            set_bytes(frame, 0, program.blank_bytes)
            item(WARP, frame, 0).lanes = _all_lanes(b, number)
        if frame == DONE or item(WARP, frame, 0).is_waiting:
            continue
        b.frame, issued, slow = frame, b.issued, b.divisions + b.functions
        call(program.code, b, frame, 0)
        b.effort += b.issued - issued + SLOW * (b.divisions + b.functions - slow)
        b.idle += QUANTUM - b.quantum
        m.fuel -= 1 + (b.issued - issued) // 16
        if item(WARP, frame, 0).resume == DONE:
            b.frames[number] = DONE
        elif is_new:
            b.free_frame += program.frame_bytes


@inlined
def _all_lanes(b: Block, warp: int) -> int:
    return (1 << min(b.thread_count - warp * LANES, LANES)) - 1


@native
def _end_round(m: Machine, b: Block) -> None:
    waiting = looping = -1  # the first such warp
    for number in range((b.thread_count + LANES - 1) // LANES - 1, -1, -1):
        if b.frames[number] != DONE:
            is_waiting = item(WARP, b.frames[number], 0).is_waiting
            waiting, looping = number if is_waiting else waiting, looping if is_waiting else number
    b.next_warp = 0
    if max(waiting, looping) < 0 or b.faults > _MOST_FAULTS:
        fence(b, FINISH)
        b.is_begun, b.block = 0, b.block + 1
        b.status = ENDED if b.block == b.end_block or b.faults > _MOST_FAULTS else RUNNING
        return
    _look_for_hang(m, b, looping if looping >= 0 else waiting)
    if looping < 0 and b.status != ENDED:
        _pass_barrier(m, b, item(WARP, b.frames[waiting], 0).point)


@inlined
def _pass_barrier(m: Machine, b: Block, point: int) -> None:
    absent, elsewhere, arrived = -1, -1, 0
    for number in range((b.thread_count + LANES - 1) // LANES):
        lanes, other = 0, -1
        if b.frames[number] != DONE:
            warp = item(WARP, b.frames[number], 0)
            lanes, other = (warp.lanes, -1) if warp.point == point else (0, warp.point)
            warp.is_waiting = 0
        missing = _all_lanes(b, number) & ~lanes
        if missing and absent < 0:
            absent, elsewhere = number * LANES + trailing_zeros(missing), other
        arrived += LANES if lanes == ALL_LANES else 0
        while lanes and lanes != ALL_LANES:
            arrived, lanes = arrived + 1, lanes & lanes - 1
    if absent >= 0 and not b.has_failed:
        complain(b, problems.SKIPPED, point, absent, 0, arrived, b.thread_count, elsewhere)
        b.has_failed = m.faulted = 1
    fence(b, BARRIER)


@inlined
def _look_for_hang(m: Machine, b: Block, number: int) -> None:
    """A block is stuck for certain once all its frames are as they were, with memory unchanged since (Brent's way)."""
    program, warp, is_circling = item(PROGRAM, b.program, 0), item(WARP, b.frames[number], 0), False
    if b.has_changed:
        b.has_changed = b.idle = b.idle_rounds = b.is_stuck = 0
        b.patience, b.progress = _FIRST_PATIENCE, b.progress + 1
    b.idle_rounds += 1
    if not b.idle_rounds % 16 and b.idle_rounds <= _SAMPLED_ROUNDS:
        fingerprint = _fingerprint(b)
        is_circling = b.idle_rounds > 16 and fingerprint == b.fingerprint
        b.fingerprint = b.fingerprint if b.idle_rounds & b.idle_rounds - 1 else fingerprint

    b.point, b.first_thread = warp.point, number * LANES + trailing_zeros(warp.lanes)
    b.is_stuck = is_circling or b.idle > program.idle_limit
    if b.may_wait and b.effort <= program.effort_limit and (b.is_stuck or b.idle > b.patience):
        fence(b, FINISH)
        b.status, b.patience, b.effort = STALLED, 2 * b.idle, b.effort + STALL_EFFORT
        b.idle_rounds = 0 if is_circling else b.idle_rounds
    elif b.is_stuck or b.effort > program.effort_limit:
        code = problems.SPINS if is_circling else problems.IDLES if b.is_stuck else problems.ENDLESS
        if not b.has_failed:
            complain(b, code, b.point, b.first_thread, 0, b.issued, 0, -1)
        b.status, m.hung, m.faulted = ENDED, 1, 1


@native
def _fingerprint(b: Block) -> int:
    found = 0
    for k in range((b.free_frame - b.first_frame) // 8):
        found = (found ^ found >> 29) * 0x2545F4914F6CDD1D + load(b.first_frame, k, np.int64)
    for number in range((b.thread_count + LANES - 1) // LANES):
        found += b.frames[number]
    return found
