"""The 950's out-of-order engine, which runs vector functions.

Each instruction takes the first cycle in which its sources are ready and a unit is free. It cannot start before the
instruction a window earlier has retired, which is what slows long chains down.
"""

from ctypes import Structure, c_int64, c_uint8
from typing import Annotated, Any

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, peek, set_bytes
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.state import REGION_BITS, REGION_MASK, REGISTER_COUNT, REPEAT, Machine
from ascend_emu.timing.banks import register_depth
from ascend_emu.timing.events import Kind
from ascend_emu.timing.prices import COSTS_950, Price

MAX_WINDOW = 200
_RING = 1 << 16  # cycles: more than a window of the slowest instructions can span
_LONGEST = 256
SLOTS, SLOW, PORTS = range(3)  # a cycle has two of each
SINGLE, LOADS, STORES, BANKS = range(3, 7)  # and one of each of these; there are two banks
_RESOURCES = 8
_SELECT_LATENCY = COSTS_950["select"].latency
_SLOW_FROM = 4  # an instruction with so long an interval holds only its own unit, and leaves the slot to others


@struct
class Engine(Structure):
    window: int
    loop_cycles: int
    issued: int
    front: int  # nothing more starts before this
    last_load: int
    retired: int  # the cycle by which all so far have ended
    fence: int  # no load or store starts before this
    cleared: int  # `used` is valid below this cycle
    loads: int  # since the last store
    ready: Annotated[Any, c_int64 * REGISTER_COUNT]
    retirements: Annotated[Any, c_int64 * MAX_WINDOW]
    used: Annotated[Any, c_uint8 * (_RING * _RESOURCES)]


@native
def begin(engine: Engine) -> None:
    engine.issued = engine.retired = engine.fence = engine.cleared = engine.loads = engine.front = engine.last_load = 0
    set_bytes(address_of(engine.ready), 0, 8 * REGISTER_COUNT)


@inlined
def _cell(engine: Engine, cycle: int, resource: int) -> int:
    while engine.cleared <= cycle:
        set_bytes(address_of(engine.used) + engine.cleared % _RING * _RESOURCES, 0, _RESOURCES)
        engine.cleared += 1
    return cycle % _RING * _RESOURCES + resource


@native
def _book(engine: Engine, cycle: int, shared: int, amount: int, own: int, cycles: int) -> int:
    """The first cycle from `cycle` on that has `amount` of one resource, and of another for `cycles`; now taken."""
    limit, held = 1 if own >= SINGLE else 2, 0
    while held < cycles:
        has_shared = held or own == shared or engine.used[_cell(engine, cycle, shared)] + amount <= 2
        if has_shared and engine.used[_cell(engine, cycle + held, own)] < limit:
            held += 1
        else:
            cycle, held = cycle + held + 1, 0
    if own != shared:
        engine.used[_cell(engine, cycle, shared)] += amount
    for each in range(cycle, cycle + cycles):
        engine.used[_cell(engine, each, own)] += 1
    return cycle


@inlined
def _register(record: int, word: int) -> int:
    """The number of the register that a word names, or -1."""
    ref = peek(record + 8 * word, np.int64)
    return -1 if ref & REGION_MASK else (ref >> REGION_BITS) // REPEAT % REGISTER_COUNT


@native
def schedule(engine: Engine, m: Machine, price: Price, record: int) -> None:
    if price.kind == Kind.REGISTER_FENCE:
        engine.fence = engine.retired
        return
    if price.kind == Kind.LOOP:
        engine.front = max(engine.front, engine.last_load) + engine.loop_cycles
        return
    cycle = engine.retirements[(engine.issued - engine.window) % MAX_WINDOW] if engine.issued >= engine.window else 0
    cycle = max(cycle, engine.front)
    for word in range(2, 12):
        if price.reads >> word & 1 and _register(record, word) >= 0:
            cycle = max(cycle, engine.ready[_register(record, word)])
    cycles = min(max(1, int(price.cycles)), _LONGEST)
    if price.kind == Kind.REGISTER_LOAD:
        cycles, bank = max(cycles, register_depth(m)), BANKS + m.accesses[0].place // REPEAT % 2
        cycle = _book(engine, max(cycle, engine.fence), PORTS, 1, LOADS if price.single else bank, cycles)
        engine.loads, engine.last_load = engine.loads + 1, cycle
    elif price.kind == Kind.REGISTER_STORE:
        cycles = max(cycles, register_depth(m))
        ports = 2 if engine.loads > 1 else 1  # two loads and a store always collide in a bank
        cycle = _book(engine, max(cycle, engine.fence), PORTS, ports, STORES, cycles)
        engine.loads = 0
    else:
        cycle = _book(
            engine, cycle, SLOTS, 1, SINGLE if price.single else SLOW if cycles >= _SLOW_FROM else SLOTS, cycles
        )
    end = cycle + max(price.latency, cycles)
    if price.merges:
        end = _book(engine, end, SLOTS, 1, SLOTS, 1) + _SELECT_LATENCY
        _retire(engine, end)
    for word in range(2, 12):
        if price.writes >> word & 1 and _register(record, word) >= 0:
            engine.ready[_register(record, word)] = end
    _retire(engine, end)


@inlined
def _retire(engine: Engine, end: int) -> None:
    engine.retired = max(engine.retired, end)
    engine.retirements[engine.issued % MAX_WINDOW] = engine.retired
    engine.issued += 1
