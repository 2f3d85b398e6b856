"""A call of a SIMT function, as compiled code sees it.

A thread's pointer is a *key* above 42 bits of biased offset. The key says which tensor, array or variable the pointer
was made from, and so what bounds it; the rest counts bytes, so that arithmetic and casts need no translation.
"""

from ctypes import Structure, c_int32, c_int64, c_uint8
from typing import Annotated, Any

import numpy as np

from ascend_emu.chips import MAX_UB_BYTES
from ascend_emu.core.jit.intrinsics import item, load
from ascend_emu.core.jit.native import inlined
from ascend_emu.core.jit.structs import numba_type, struct
from ascend_emu.core.machine.state import COMBINE, READ, WRITE, Machine

LANES = 32
ALL_LANES = (1 << LANES) - 1
MAX_THREADS, DEFAULT_BOUND = 2048, 1024
MAX_WARPS = MAX_THREADS // LANES
QUANTUM = 256  # turns of its loops, after which a warp lets the next one run
POLL_TURNS = 32  # that a turn counts for, if the loop waits for memory to change
SLOW, ATOMIC_EFFORT, STALL_EFFORT = 32, 128, 1 << 17  # beside 1 for most instructions; the first is also an access's

OFFSET_BITS = 42
BIAS = 1 << OFFSET_BITS - 1
# Keys, to which are added a region, the number of a variable, and the word at which an argument's bytes start.
SHARED, OWN, PASSED = -(1 << 21), -(1 << 20), -(1 << 19)
IN_FRAME, IN_CONSTANTS = 8, 16  # further spaces

# What a watcher hears of. A block also finishes when it stalls.
LOAD, STORE, ATOMIC = READ, WRITE, COMBINE
START, RESUME, BARRIER, FENCE, BLOCK_FENCE, WARP_FENCE, FINISH = range(4, 11)

NOTHING, FLAGS, ANYTHING = range(3)  # see `Point.watch`. A flag is an atomic, or a volatile or fenced store

RUNNING, ENDED, STALLED = range(3)  # a call's status
DONE = -1  # where a warp resumes, once all its threads have returned

Vector = Annotated[Any, c_int64 * LANES]
Triple = Annotated[Any, c_int64 * 3]


@inlined
def pointer(key: int, offset: int) -> int:
    """In UB the offset counts from the start of UB."""
    return (key << OFFSET_BITS) + BIAS + offset


@struct
class Point(Structure):
    """An instruction that can go wrong. The first four fields are those of an access."""

    kind: int
    width: int
    alignment: int
    watch: int  # what others' writes it is meant to meet
    is_copy: int  # it moves bytes of any type, padding among them
    commutes: int  # of an atomic; see `isa.threads.Atomic`
    replaces: int  # it is an atomic whose result owes nothing to the old value
    is_volatile: int
    is_part: int  # of a short vector, which the device moves with the part before
    is_used: int  # its result
    is_awaited: int  # no earlier load of its basic block is under way beside it
    unset: int  # the point that declares a variable which may reach it with no value, or -1


@struct
class Storage(Structure):
    """Where a `code.Variable` lies: within a frame, lane after lane and then their junk; or, if constant, anywhere."""

    start: int
    size: int
    is_constant: int
    point: int  # that declares it, or -1


@struct
class Program(Structure):
    code: int  # native (block, frame)
    frame_bytes: int
    blank_bytes: int  # that start at 0
    points: int
    variables: int
    variable_count: int
    idle_limit: int  # turns in a row that change no memory
    effort_limit: int


@struct
class Warp(Structure):
    """The head of a frame. Then come the lanes that each basic block waits to run, and the values that outlive one."""

    resume: int
    point: int  # at which it has stopped
    lanes: int  # that stopped there
    is_waiting: int  # at a barrier
    origins: Annotated[Any, c_int32 * LANES]  # for each lane, the cause of its latest junk and the point of that


@struct
class Watcher(Structure):
    """How the debugger or an estimate looks on."""

    on_event: int  # native (block, event, lanes), or 0
    state: int
    program: int  # one that logs what a thread does, or 0
    block: int  # and that thread
    thread: int


@struct
class Note(Structure):
    """An item of `Machine.thread_log`: a value that is printed, or the result of a step of the traced thread."""

    number: int
    bits: int
    is_junk: int
    clock: int  # `Block.issued`, `Block.probe_thread` and a shuffle's source, at the time
    writer: int
    lane: int


@struct
class Block(Structure):
    # The instruction in hand.
    addresses: Vector
    values: Vector
    others: Vector
    quantum: int
    issued: int  # instructions of warps
    divisions: int  # and of those, the slow ones
    functions: int
    first_thread: int  # of the warp
    frame: int
    point: int

    # The lanes of an access that share a key.
    offsets: Vector  # within their tensor, array or variable
    space: int
    region: int
    size: int
    host: int  # where offset 0 lies
    pitch: int  # from lane to lane
    place: int  # of offset 0
    width: int
    stride: int  # from each lane's offset to the next, if all lanes take part and none overlap; or 0
    changed: int  # the lanes that have altered memory
    spoilt: int  # and those that have read junk
    operands: Triple  # of one lane of an atomic

    # The copy in hand.
    targets: Vector
    sources: Vector
    counts: Vector
    copied: int

    # The call.
    machine: int
    program: int
    points: int
    sites: int
    arguments: int
    argument_count: int
    starts: int  # the address of each array, as a program sees it; or 0
    whole_ub: int  # a region
    shared_bytes: int
    may_wait: int
    block_dim: Triple
    grid_dim: Triple
    block_index: Triple
    thread_count: int
    block: int
    end_block: int
    on_event: int
    watcher: int  # its state
    traced_block: int
    traced_thread: int
    status: int
    probe_thread: int  # that last wrote the probe, as `named` gives it

    # The block in hand.
    is_begun: int
    is_resuming: int
    next_warp: int
    frames: Annotated[Any, c_int64 * MAX_WARPS]  # 0 until a warp starts, and DONE after it has ended
    first_frame: int
    free_frame: int
    has_failed: int
    faults: int
    has_changed: int  # memory, in this round
    effort: int  # a measure of the host's time, which is the same on every host
    idle: int
    idle_rounds: int
    patience: int  # idle turns, after which it lets other cores run
    fingerprint: int
    is_stuck: int
    progress: int  # rounds that have changed memory, and blocks that have begun

    # What the call has touched of UB.
    low: int
    high: int
    seen: Annotated[Any, c_uint8 * MAX_UB_BYTES]  # a bit for each kind of access
    indices: Annotated[Any, c_int32 * (3 * MAX_THREADS)]  # threadIdx, axis by axis


BLOCK, WARP, POINT, STORAGE, PROGRAM, WATCHER, NOTE, MACHINE = map(
    numba_type, (Block, Warp, Point, Storage, Program, Watcher, Note, Machine)
)
IN_BLOCK, IN_WARP = ({name: getattr(each, name).offset for name in each.__annotations__} for each in (Block, Warp))


@inlined
def machine_of(b: Block) -> Machine:
    return item(MACHINE, b.machine, 0)


@inlined
def site_of(b: Block, point: int) -> int:
    return load(b.sites, point, np.int64)


@inlined
def named(b: Block, thread: int) -> int:
    """A thread as `errors.Thread.unpacked` reads it."""
    return (
        b.block << 33
        | b.indices[2 * MAX_THREADS + thread] << 22
        | b.indices[MAX_THREADS + thread] << 11
        | b.indices[thread]
    )
