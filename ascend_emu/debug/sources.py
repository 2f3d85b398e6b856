"""Handlers speak of bytes. This makes typed elements of them, by what an instruction's row says of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ascend_emu.core.machine.state import REGION_BITS
from ascend_emu.core.stream.ops import Op, Operand
from ascend_emu.debug.checkpoints import Feed
from ascend_emu.debug.nonfinite import operand_types
from ascend_emu.debug.scope import Scope
from ascend_emu.dtypes import BOOL, U8, UNSIGNED_OF_BITS, DType
from ascend_emu.isa import control
from ascend_emu.isa.instruction import Family


class Element(NamedTuple):
    place: int
    dtype: DType
    bit: int | None = None  # if only one bit of a packed mask matters

    @property
    def byte(self) -> int:
        """The one to probe."""
        return self.place + (self.bit or 0) // 8


def _reduces(op: Op) -> bool:
    return op.instruction.family is Family.REDUCE


def as_written(op: Op, wanted: Element, byte: int) -> Element:
    """The element that an instruction wrote over a byte of the wanted one. A mere move has no type of its own."""
    types, dtype = operand_types(op), wanted.dtype
    if types and not (op.instruction.family is Family.MOVE and types[0][0].itemsize == dtype.itemsize):
        dtype = U8 if types[0][0] == BOOL else types[0][0]
    elif _reduces(op) or op.instruction is control.SET_VALUE:
        dtype = min(dtype, dtype if op.dtype is None else op.dtype, key=lambda each: each.itemsize)
    elif op.lanes and op.lanes.operands[0].itemsize < dtype.itemsize:
        dtype = op.lanes.operands[0]
    else:
        return wanted
    place = byte - byte % dtype.itemsize
    return Element(place, dtype, None if wanted.bit is None else wanted.bit + 8 * (wanted.place - place))


def sources_of(scope: Scope, op: Op, fields: dict[str, int], result: Element, feeds: Sequence[Feed]) -> list[Element]:
    """The elements in the bytes that fed a result; of a lane function, one for each source."""
    if operand_types(op):
        return list(_in_lanes(scope, op, fields, result, feeds))
    if len(feeds) == 1 and op.lanes and not _reduces(op):  # a register's load or store, which may change the width
        place, nbytes = feeds[0]
        dtype = result.dtype if nbytes >= result.dtype.itemsize or op.dtype is None else op.dtype
        return [result._replace(place=place, dtype=dtype)]
    return list(dict.fromkeys(each for feed in feeds for each in _in_bytes(scope, op, result, *feed)))


def _in_lanes(
    scope: Scope, op: Op, fields: dict[str, int], result: Element, feeds: Sequence[Feed]
) -> Iterator[Element]:
    types, family = operand_types(op), op.instruction.family
    if types[0][0] == BOOL and result.bit is not None and not len(feeds) % 8:  # a byte of a mask is eight lanes
        feeds = feeds[result.bit * len(feeds) // 8 :][: len(feeds) // 8]
    refs = [
        fields.get(label or "", 0) for label, rule in zip(op.labels, op.rules, strict=True) if isinstance(rule, Operand)
    ]
    starts = [scope.regions[ref].start + (ref >> REGION_BITS) for ref in refs]
    for place, nbytes in feeds:
        fitting = [k for k in range(1, len(types)) if starts[k] <= place and max(op.row.bits[k] // 8, 1) == nbytes]
        k = max(fitting, key=starts.__getitem__, default=0)
        dtype, byte = types[k]
        if dtype == BOOL:
            yield Element(place, U8, result.place // result.dtype.itemsize % 8)
        elif family is Family.MOVE and k != op.row.selector and dtype.itemsize == result.dtype.itemsize:
            yield result._replace(place=place)
        else:
            yield Element(place + byte, dtype, result.bit if family is Family.BITWISE else None)


def _in_bytes(scope: Scope, op: Op, result: Element, place: int, nbytes: int) -> Iterator[Element]:
    if nbytes == 1 and not _reduces(op):  # a move names the one byte
        yield result._replace(place=place - (result.byte - result.place))
        return
    held = scope.holder(place, op.dtype)
    dtype = op.dtype if _reduces(op) or not held else held.view.dtype
    if dtype is None or nbytes % dtype.itemsize:
        dtype = UNSIGNED_OF_BITS.get(8 * nbytes, U8)
    yield from (Element(each, dtype) for each in range(place, place + nbytes, dtype.itemsize))
