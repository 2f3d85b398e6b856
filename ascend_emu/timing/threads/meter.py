"""Counts what the warps of each block ask of the core and of memory."""

import ctypes
from ctypes import Structure, c_int32, c_int64
from typing import Annotated, Any

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, item, set_bytes, trailing_zeros
from ascend_emu.core.jit.lists import List, append
from ascend_emu.core.jit.native import native
from ascend_emu.core.jit.structs import allocate, numba_type, numpy_type, struct
from ascend_emu.core.machine.state import IN_UB, Machine
from ascend_emu.core.simt.state import (
    ATOMIC,
    BARRIER,
    FINISH,
    LANES,
    LOAD,
    MAX_WARPS,
    POINT,
    RESUME,
    START,
    Block,
    Point,
    Watcher,
    machine_of,
)
from ascend_emu.core.stream.regions import Array

SECTOR = 128  # bytes that the cache fetches at once
SUBBANKS, SUBBANK_BYTES = 32, 8  # of UB
_CACHE_SECTORS, _L2_SECTORS = 512, 1 << 20
_HOT_SECTORS, _SPOTS = 1 << 16, 1 << 14


@struct
class Counts(Structure):
    """Of a block. Each counts once for a whole warp, unless it says otherwise."""

    instructions: int
    divisions: int  # of integers, by a number that is not constant
    functions: int  # of the mathematical library
    passes: int  # over UB's subbanks, beyond the first of an access
    updates: int  # of UB by atomics: one for each lane
    sectors: int  # of GM, that accesses touch
    fetches: int  # those of them that L2 lacks
    waits: int  # for GM, by the warp that has most
    barriers: int
    answered: int  # atomic updates of GM whose results are used, and which so go one at a time
    posted: int  # and the others


@struct
class Row(Structure):
    core: int
    step: int  # of its call
    counts: Annotated[Any, Counts]


@struct
class Spot(Structure):
    """The same for one access or barrier in the source, over the whole launch."""

    op: int
    point: int
    accesses: int
    least: int  # sectors that they would touch if they were dense
    counts: Annotated[Any, Counts]


@struct
class State(Structure):
    rows: Annotated[Any, List]
    waits: Annotated[Any, c_int64 * MAX_WARPS]
    keys: Annotated[Any, c_int64 * LANES]  # the distinct ones of the access in hand
    lanes: Annotated[Any, c_int64 * LANES]  # and how many have each
    depths: Annotated[Any, c_int64 * SUBBANKS]
    cached: Annotated[Any, c_int64 * _CACHE_SECTORS]
    core: int  # whose cache that is
    in_l2: Annotated[Any, c_int32 * _L2_SECTORS]
    answered: Annotated[Any, c_int32 * _HOT_SECTORS]
    posted: Annotated[Any, c_int32 * _HOT_SECTORS]
    spots: Annotated[Any, Spot * _SPOTS]


STATE, ROW, ROW_BYTES = numba_type(State), numba_type(Row), ctypes.sizeof(Row)


@native
def hear(b: Block, event: int, lanes: int) -> None:
    s, m = item(STATE, b.watcher, 0), machine_of(b)
    if event in (START, RESUME):
        new = item(ROW, append(s.rows, ROW_BYTES), 0)
        set_bytes(address_of(new), 0, ROW_BYTES)
        set_bytes(address_of(s.waits), 0, 8 * MAX_WARPS)
        set_bytes(address_of(s.cached), 0, 8 * _CACHE_SECTORS * (s.core != m.core))
        new.core, new.step, s.core = m.core, m.step, m.core
    counts = item(ROW, s.rows.address, s.rows.count - 1).counts
    if event in (START, RESUME, FINISH):
        sign = 1 if event == FINISH else -1
        counts.instructions += sign * b.issued
        counts.divisions += sign * b.divisions
        counts.functions += sign * b.functions
    point = item(POINT, b.points, b.point)
    if event == BARRIER or (event <= ATOMIC and not point.is_part):
        spot = s.spots[(m.op * 0x9E3779B1 + b.point) % _SPOTS]
        spot.op, spot.point, spot.accesses = m.op, b.point, spot.accesses + 1
        if event == BARRIER:
            counts.barriers, spot.counts.barriers = counts.barriers + 1, spot.counts.barriers + 1
        elif b.space == IN_UB:
            _in_ub(s, b, counts, spot, event, lanes)
        else:
            _in_gm(s, b, counts, spot, point, lanes)


@native
def _distinct(s: State, b: Block, lanes: int, unit: int) -> int:
    """Fills `keys` and `lanes`, and returns how many keys there are."""
    count = 0
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        key, k = (b.place + b.offsets[lane]) // unit, count - 1
        while k >= 0 and s.keys[k] != key:
            k -= 1
        if k < 0:
            s.keys[count], s.lanes[count], k, count = key, 0, count, count + 1
        s.lanes[k] += 1
    return count


@native
def _in_ub(s: State, b: Block, counts: Counts, spot: Spot, kind: int, lanes: int) -> None:
    deepest = active = 0
    set_bytes(address_of(s.depths), 0, 8 * SUBBANKS)
    for k in range(_distinct(s, b, lanes, SUBBANK_BYTES)):
        s.depths[s.keys[k] % SUBBANKS] += 1
        deepest, active = max(deepest, s.depths[s.keys[k] % SUBBANKS]), active + s.lanes[k]
    for each in (counts, spot.counts):
        each.updates += active * (kind == ATOMIC)
        each.passes += (deepest - 1) * (kind != ATOMIC)


@native
def _in_gm(s: State, b: Block, counts: Counts, spot: Spot, point: Point, lanes: int) -> None:
    answered = posted = fetches = misses = active = 0
    if point.kind == ATOMIC:
        is_answered = point.is_used or b.width == 8
        for k in range(_distinct(s, b, lanes, b.width)):
            hot = _slot(s.keys[k] * b.width // SECTOR, _HOT_SECTORS)
            # Updates of different words by one warp go together, unless each needs its answer.
            turns = s.lanes[k] if is_answered or s.lanes[k] > 1 else not k
            s.answered[hot] += turns * is_answered
            s.posted[hot] += turns * (not is_answered)
            answered, posted = answered + turns * is_answered, posted + turns * (not is_answered)
    sectors = _distinct(s, b, lanes, SECTOR)
    for k in range(sectors):
        key, active = s.keys[k], active + s.lanes[k]
        tag = np.int32(key >> 20 ^ key >> 40 | 1 << 30)
        fetches += s.in_l2[_slot(key, _L2_SECTORS)] != tag
        s.in_l2[_slot(key, _L2_SECTORS)] = tag
        if point.kind == LOAD:
            misses += s.cached[_slot(key, _CACHE_SECTORS)] != key
            s.cached[_slot(key, _CACHE_SECTORS)] = key
    waits = point.is_awaited if misses or point.kind == ATOMIC else 0
    s.waits[b.first_thread // LANES] += waits
    counts.waits = max(counts.waits, s.waits[b.first_thread // LANES])
    spot.counts.waits += waits
    spot.least += (active * b.width + SECTOR - 1) // SECTOR
    for each in (counts, spot.counts):
        each.sectors, each.fetches = each.sectors + sectors, each.fetches + fetches
        each.answered, each.posted = each.answered + answered, each.posted + posted


@native
def _slot(sector: int, count: int) -> int:
    """Arrays lie at round addresses, so each is shifted by an amount of its own."""
    return (sector + (sector >> 30) * 0x9E3779B1) % count


class Meter:
    """For one launch, whose cores run one at a time."""

    def __init__(self) -> None:
        self._state = allocate(State)
        self._state.rows.open()
        self._watcher = Watcher(hear.address, ctypes.addressof(self._state))

    def __del__(self) -> None:
        self._state.rows.close()

    def attach(self, machine: Machine) -> None:
        machine.threads_watcher = ctypes.addressof(self._watcher)

    def read(self) -> tuple[Array, Array, Array]:
        """The rows, the spots, and for each sector its `answered` and `posted`."""
        state = self._state
        spots, hot = np.frombuffer(state.spots, numpy_type(Spot)), np.column_stack([state.answered, state.posted])
        return np.frombuffer(state.rows.take(ROW_BYTES), numpy_type(Row)), spots[spots["accesses"] > 0], hot[hot.any(1)]
