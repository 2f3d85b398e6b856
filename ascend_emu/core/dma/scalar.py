"""The scalar unit's own reads and writes."""

from typing import Annotated

from ascend_emu.core.dma.transfers import load_burst, may_write, store_burst
from ascend_emu.core.jit.intrinsics import address_of
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import struct
from ascend_emu.core.machine.memory import NOWHERE, announce, consume, locate, produce, read_bits, region_of, touch
from ascend_emu.core.machine.moves import store_element
from ascend_emu.core.machine.state import COMBINE, IN_GM, IN_UB, READ, SCRATCH, WRITE, Machine, OpRow
from ascend_emu.core.stream.ops import ELEMENT, Operand, Record

ATOMIC, UNCACHED = 0, 2  # options, beside COMMUTES: the access is half of an atomic update; it bypasses the cache
SIDES, BYPASSES = 0, 1  # options of a hint: its `CacheRwMode`, and whether those copies bypass L2
Element = Annotated[int, Operand(IN_UB | IN_GM, ELEMENT)]


@struct
class ReadRecord(Record):
    element: Element


@struct
class WriteRecord(Record):
    element: Annotated[int, Operand(IN_UB | IN_GM, ELEMENT, writes=True)]
    bits: int


@struct
class ExpectRecord(Record):
    bits: int


@struct
class HintRecord(Record):
    tensor: Annotated[int, Operand(IN_GM)]


@native
def hint(m: Machine, op: OpRow, r: HintRecord) -> None:
    """Changes only how long copies take."""


@struct
class ArithmeticRecord(Record):
    integers: int
    floats: int
    divisions: int


@native
def compute(m: Machine, op: OpRow, r: ArithmeticRecord) -> None:
    """Only takes time. The kernel has done the arithmetic itself."""


@native
def get_value(m: Machine, op: OpRow, r: ReadRecord) -> None:
    place, m.scalar = locate(m, r.element, 0, op.width), 0
    if place == NOWHERE:
        return
    if region_of(m, r.element).space == IN_GM:
        touch(m, r.element, COMBINE if op.options[ATOMIC] else READ, place, op.width, 0, 1)
        announce(m, READ, r.element, op.width, 0, 1, -1, 0)
        if m.executing:
            load_burst(m, SCRATCH, r.element, place, op.width)
        place = SCRATCH
    else:
        consume(m, r.element, place, op.width)
    m.scalar = read_bits(m, place, op.width)


@inlined
def _put(m: Machine, r: WriteRecord, place: int, width: int) -> None:
    produce(m, r.element, place, width)
    store_element(address_of(m) + place, r.bits, width)


@native
def set_value(m: Machine, op: OpRow, r: WriteRecord) -> None:
    place = locate(m, r.element, 0, op.width)
    if place == NOWHERE:
        return
    if region_of(m, r.element).space != IN_GM:
        _put(m, r, place, op.width)
    elif may_write(m, r.element):
        kind = COMBINE if op.options[ATOMIC] else WRITE
        touch(m, r.element, kind, place, op.width, 0, 1)
        _put(m, r, SCRATCH, op.width)
        announce(m, kind, r.element, op.width, 0, 1, SCRATCH, 0)
        if m.executing:
            store_burst(m, r.element, place, r.element, SCRATCH, op.width)


@native
def expect(m: Machine, op: OpRow, r: ExpectRecord) -> None:
    """Follows each read in a recording: the rest of the stream holds only for the value that Python saw."""
    if m.executing and m.scalar != r.bits:
        m.diverged = m.pause = 1
