"""What each class of instruction costs, and from that the price of each op."""

from ctypes import Structure
from functools import cache
from typing import NamedTuple

from ascend_emu.core.jit.structs import allocate, struct
from ascend_emu.core.machine.state import BARRIER, IN_REGISTERS, SIGNAL, WAIT
from ascend_emu.core.reg import registers
from ascend_emu.core.stream.ops import MAX_OPS, OPS, Op, Operand
from ascend_emu.dtypes import FLOATS
from ascend_emu.isa import control
from ascend_emu.isa.enums import Pipe
from ascend_emu.isa.instruction import Unit
from ascend_emu.isa.mode import REGISTER_ARCH
from ascend_emu.isa.registers import LOAD, STORE
from ascend_emu.timing.events import Kind
from ascend_emu.timing.figures import Real


class Cost(NamedTuple):
    cycles: float  # for 256 bytes of 32-bit floats
    latency: int  # 910B: a call's start-up. 950: until a dependent instruction can issue
    narrow: float = 1  # the factor for narrower elements
    integer: float = 1
    single: bool = False  # 950: only one of the two slots takes it
    assumed: bool = False


# Published: cycles are from the manual's throughput tables, latencies from the graph compiler's cost model.
COSTS_910B = {
    "add": Cost(1, 22),
    "mul": Cost(1, 23),
    "muladd": Cost(1, 23),
    "max": Cost(1, 20),
    "abs": Cost(1, 20),
    "logic": Cost(1, 18),
    "reciprocal": Cost(1, 21),
    "div": Cost(2, 29, narrow=2),
    "exp": Cost(2, 28, narrow=2),
    "ln": Cost(2, 28, narrow=2),  # the start-up is assumed
    "sqrt": Cost(2, 29, narrow=2),
    "cast": Cost(1, 20),
    "compare": Cost(1, 21),
    "select": Cost(1, 44),
    "duplicate": Cost(1, 17),
    "move": Cost(1, 13),
    "transfer": Cost(1, 12),  # from UB to UB
    "transpose": Cost(1, 22),  # the start-up is assumed
    "gather": Cost(12.8, 15, narrow=2),
    "gather_blocks": Cost(3, 15),
    "gather_mask": Cost(2, 14),
    "sort": Cost(32, 22, narrow=2),  # the start-up is assumed
    "reduce": Cost(7, 32),
    "block_reduce": Cost(1, 17, narrow=7),
    "pair_reduce": Cost(1, 37),
    "reduce_all": Cost(7, 71, assumed=True),  # a reduction of each repeat, then one of their results
}

# Published likewise. Latencies are VfSimulator's, or where it has none the compiler's or the PTO manual's.
COSTS_950 = {
    "load": Cost(1, 6),
    "store": Cost(1, 9),
    "unaligned": Cost(2, 9, single=True),  # either of those at any element, which the vendor builds from two
    "strided": Cost(2, 9, single=True),  # either of those with a block stride; the latency is assumed
    "add": Cost(1, 3, integer=2),
    "mul": Cost(1, 4, integer=2),
    "muladd": Cost(1, 6, integer=2),
    "max": Cost(1, 2),
    "abs": Cost(1, 2, integer=2),
    "logic": Cost(1, 2),
    "reciprocal": Cost(4, 14, narrow=2, assumed=True),  # a division
    "div": Cost(4, 14, narrow=2),
    "exp": Cost(4, 13, narrow=2),
    "ln": Cost(4, 15, narrow=2),
    "sqrt": Cost(4, 14, narrow=2),
    "cast": Cost(1, 3, integer=2),
    "compare": Cost(1, 3),
    "select": Cost(1, 2),
    "mask": Cost(1, 3),
    "duplicate": Cost(1, 8),
    "move": Cost(1, 3),  # the latency is assumed
    "transfer": Cost(1, 0),
    "transpose": Cost(1, 8, single=True),  # the latency is assumed
    "shuffle": Cost(1, 8, single=True),
    "gather": Cost(8, 24, single=True),
    "gather_blocks": Cost(2, 18, single=True),
    "scatter": Cost(2, 17, single=True),
    "gather_mask": Cost(5, 15, single=True, assumed=True),  # a squeeze
    "squeeze": Cost(5, 15, single=True),
    "histogram": Cost(8, 15, single=True),  # the latency is assumed
    "sort": Cost(32, 20, narrow=2, single=True),  # the latency is assumed
    "reduce": Cost(1, 19, single=True),
    "block_reduce": Cost(1, 10, single=True),
    "pair_reduce": Cost(1, 10, single=True),  # the latency is assumed
    "reduce_all": Cost(3, 19, single=True, assumed=True),  # for each register, a reduction and an unaligned store
    "threads": Cost(1, 0),  # a SIMT function, whose work `threads.pricing` sets
}

COSTS = {2201: COSTS_910B, REGISTER_ARCH: COSTS_950}
THROUGH_REGISTERS = COSTS_950["load"].latency + COSTS_950["store"].latency
SCALAR_CLASSES = ("none", "sync", "mask", "scalar")  # the `Figures` price these
WIDE_DIVISION = 240  # cycles for a register of 64-bit quotients; published runs give 289, or 193 for a pair
WIDE_INTEGERS = 4  # assumed: 64-bit arithmetic is a sequence of this many instructions
INTEGER_DIVISION = 16  # assumed: and division of integers, of this many

_KINDS = {
    control.CALL: Kind.CALL,
    control.ENTER: Kind.ENTER,
    control.LEAVE: Kind.LEAVE,
    control.LOOP: Kind.LOOP,
    control.END: Kind.END,
    control.SYNC_ALL: Kind.MEET,
    control.POST: Kind.POST,
    control.TAKE: Kind.TAKE,
    control.L2_CACHE_HINT: Kind.HINT,
    control.ARITHMETIC: Kind.COMPUTE,
}
_QUEUE = (control.ALLOC_TENSOR, control.ENQUE, control.DEQUE, control.FREE_TENSOR, control.FREE_ALL_EVENT)
_UNMEASURED = (control.SYNC_ALL, control.TAKE, control.NDDMA)
_MOVES_ONLY = ("load", "store", "transfer", "move", "duplicate", "mask", "select", "logic", "cast")


@struct
class Price(Structure):
    kind: int
    queued: int  # it is a queue operation
    lanewise: int  # it walks its operands by `Machine.strides`
    cycles: Real
    latency: int
    single: int
    assumed: int
    merges: int  # the compiler follows it with a Select
    reads: int  # bit k: word k of the record names a register that it reads
    writes: int


def price_of(op: Op, arch: int) -> Price:
    price = Price(kind=_kind_of(op), queued=op.instruction in _QUEUE, lanewise=bool(op.lanes and op.instruction.lane))
    is_lanewise = op.handler is registers.on_registers and op.instruction.cost != "move"
    price.merges = is_lanewise and op.row.options[registers.MERGES]
    name = "unaligned" if op.instruction in (LOAD, STORE) else op.instruction.cost
    if cost := COSTS[arch].get("strided" if "dataBlockStride" in op.labels else name):
        price.cycles, price.latency, price.single = cost.cycles * _factor(op, cost), cost.latency, cost.single
        is_integer = op.dtype is not None and op.dtype not in FLOATS
        if is_integer and name == "div" and _is_wide(op):
            price.cycles, price.single = WIDE_DIVISION, True
        price.assumed = cost.assumed or (is_integer and (name == "div" or _is_wide(op)))
    price.assumed |= op.instruction in _UNMEASURED
    for word, (label, rule) in enumerate(zip(op.labels, op.rules, strict=True)):
        if label and isinstance(rule, Operand) and rule.spaces & IN_REGISTERS:
            if rule.writes:
                price.writes |= 1 << word
            else:
                price.reads |= 1 << word
    return price


def _factor(op: Op, cost: Cost) -> float:
    if op.dtype is None:
        return 1
    factor = cost.narrow if op.dtype.itemsize < 4 else 1
    if op.dtype in FLOATS:
        return factor
    if op.instruction.cost == "div":
        factor = INTEGER_DIVISION
    return factor * cost.integer * (WIDE_INTEGERS if _is_wide(op) else 1)


def _is_wide(op: Op) -> bool:
    return op.dtype is not None and op.dtype.itemsize == 8 and op.instruction.cost not in _MOVES_ONLY


def _kind_of(op: Op) -> Kind:
    instruction, cost, role = op.instruction, op.instruction.cost, op.row.role
    if instruction in _KINDS:
        return _KINDS[instruction]
    if op.unit is Unit.MARKER:
        return Kind.NOTHING
    if op.unit is Unit.REG:
        if cost in ("load", "gather", "gather_blocks") and _touches_ub(op):
            return Kind.REGISTER_LOAD
        if cost in ("store", "scatter"):
            return Kind.REGISTER_STORE
        return Kind.REGISTER_FENCE if cost == "sync" else Kind.REGISTER
    if role == BARRIER:
        return Kind.DRAIN if op.pipe in (Pipe.S, Pipe.ALL) else Kind.BARRIER
    if role in (SIGNAL, WAIT):
        return Kind.SIGNAL if role == SIGNAL else Kind.WAIT
    if cost in SCALAR_CLASSES:
        return Kind.ACCESS if cost == "scalar" else Kind.SETTING
    return {Pipe.MTE2: Kind.LOAD, Pipe.MTE3: Kind.STORE}.get(op.pipe, Kind.VECTOR)


def _touches_ub(op: Op) -> bool:
    rules = (rule for label, rule in zip(op.labels, op.rules, strict=True) if label)
    return any(isinstance(rule, Operand) and rule.spaces != IN_REGISTERS for rule in rules)


class PriceList:
    """A `Price` for each op, by its id."""

    def __init__(self, arch: int) -> None:
        self.arch, self.rows, self._known = arch, allocate(Price * MAX_OPS), 0

    def updated(self) -> "PriceList":
        for op in OPS[self._known :]:
            self.rows[op.id], self._known = price_of(op, self.arch), op.id + 1
        return self


price_list = cache(PriceList)
