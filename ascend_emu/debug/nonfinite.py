"""Finds where an instruction makes a NaN or an infinity out of finite values.

Instructions work in place, so this keeps a copy of the core's memory as it was before each.
"""

from ctypes import Structure, c_int64
from typing import Annotated, Any

import numpy as np

from ascend_emu.core.jit.intrinsics import address_of, copy_bytes, item, peek
from ascend_emu.core.jit.native import inlined, native
from ascend_emu.core.jit.structs import allocate, numba_type, struct
from ascend_emu.core.machine.memory import field_of, place_of, read_bits, region_of
from ascend_emu.core.machine.state import (
    IN_REGISTERS,
    MAX_OPERANDS,
    READ,
    REGISTERS,
    REPEAT,
    SHADOW,
    WRITE,
    Machine,
    OpRow,
)
from ascend_emu.core.reg import registers
from ascend_emu.core.stream.ops import MAX_OPS, OPS, Op
from ascend_emu.core.ub import elementwise
from ascend_emu.core.ub.walk import lane_place
from ascend_emu.dtypes import BF16, F16, F32, F64, DType
from ascend_emu.isa.instruction import Family

IGNORED, OVER_UB, IN_LANES, REDUCTION = range(4)
_EXPONENTS: dict[DType | None, int] = {F16: 0x7C00, BF16: 0x7F80, F32: 0x7F800000, F64: 0x7FF << 52}


@struct
class Floats(Structure):
    """Where an op's floats are."""

    kind: int
    exponents: Annotated[Any, c_int64 * MAX_OPERANDS]  # the bits in a lane of each operand; 0 if it is no float
    scalar: int  # the word of a float scalar, or 0


FLOATS = numba_type(Floats)


def operand_types(op: Op) -> list[tuple[DType, int]]:
    """For an op that works lane by lane, each operand's element type and its byte within the lane. Else nothing."""
    if not op.lanes or op.handler not in (elementwise.by_count, elementwise.in_repeats, registers.on_registers):
        return []
    return [op.parts.get(k, (dtype, 0)) for k, dtype in enumerate(op.lanes.operands)]


def float_table() -> Any:
    """It has room for every op, since expanding a call makes more while it is in use. None of those computes."""
    table = allocate(Floats * MAX_OPS)
    for op, row in zip(OPS, table, strict=False):
        if types := operand_types(op):
            row.exponents[: len(types)] = [_EXPONENTS.get(dtype, 0) << 8 * byte for dtype, byte in types]
            row.kind, row.scalar = IN_LANES if op.handler is registers.on_registers else OVER_UB, op.codes.find("d")
        elif op.instruction.family is Family.REDUCE:
            row.kind, row.exponents[0] = REDUCTION, _EXPONENTS.get(op.dtype, 0)
        row.kind = row.kind if row.exponents[0] else IGNORED
    return table


@inlined
def _is_special(address: int, exponent: int) -> bool:
    return exponent != 0 and peek(address, np.int64) & exponent == exponent


@inlined
def _is_bad_result(m: Machine, place: int, exponent: int) -> bool:
    return _is_special(address_of(m) + place, exponent) and not read_bits(m, SHADOW + place, 8) & exponent


@inlined
def _register(m: Machine, op: OpRow, record: int, check: int) -> int:
    """The place of the operand that a check is about, if that is a register; else 0."""
    ref = peek(record + 8 * op.checks[check].word, np.int64)
    return place_of(m, ref) if op.checks[check].spaces and region_of(m, ref).space == IN_REGISTERS else 0


@native
def first_nonfinite(m: Machine, op: OpRow, record: int, table: int, before: int) -> int:
    """The place of the first such result of the record that has just run, or -1. Brings `before` up to date."""
    floats, found = item(FLOATS, table, op.id), -1
    if record and floats.kind == REDUCTION:
        found = _in_reduction(m, op, record, floats.exponents[0], before)
    elif record and floats.kind and (floats.scalar < 0 or np.isfinite(peek(record + 8 * floats.scalar, np.float64))):
        found = _in_lanes(m, op, record, floats, before)
    for k in range(m.access_count):
        access = m.accesses[k]
        for run in range(access.count if access.kind == WRITE and 0 <= access.place < REGISTERS else 0):
            place = access.place + run * access.pitch
            copy_bytes(before + place, address_of(m) + place, access.nbytes)
    for k in range(op.check_count if record else 0):
        place = _register(m, op, record, k)
        if place:
            copy_bytes(before + place, address_of(m) + place, REPEAT)
    return found


@inlined
def _lane(m: Machine, op: OpRow, record: int, in_registers: bool, k: int, repeat: int, lane: int) -> int:
    if in_registers:
        return registers.register(field_of(record, k)) + lane * op.bits[k] // 8
    return lane_place(m, op, k, repeat, lane)


@native
def _in_lanes(m: Machine, op: OpRow, record: int, floats: Floats, before: int) -> int:
    in_registers, exponent = floats.kind == IN_LANES, floats.exponents[0]
    if not in_registers and not m.access_count:
        return -1
    for repeat in range(m.repeats):
        for lane in range(op.lanes):
            place = _lane(m, op, record, in_registers, 0, repeat, lane)
            if not (in_registers or place < REGISTERS) or not _is_bad_result(m, place, exponent):
                continue
            inherited = not in_registers and not _is_written(m, place)
            for k in range(1, op.operands):
                source = _lane(m, op, record, in_registers, k, repeat, lane)
                inherited = inherited or _is_special(before + source, floats.exponents[k])
            if not inherited:
                return place
    return -1


@native
def _is_written(m: Machine, place: int) -> bool:
    for k in range(m.access_count):
        access = m.accesses[k]
        run = min((place - access.place) // max(access.pitch, 1), access.count - 1)
        if access.kind == WRITE and run >= 0 and place - access.place - run * access.pitch < access.nbytes:
            return True
    return False


@native
def _in_reduction(m: Machine, op: OpRow, record: int, exponent: int, before: int) -> int:
    """Any NaN or infinity that a reduction reads excuses all its results."""
    found = -1
    for k in range(m.access_count + op.check_count):
        if k < m.access_count:
            access = m.accesses[k]
            start, nbytes, pitch, count, kind = access.place, access.nbytes, access.pitch, access.count, access.kind
        else:
            start = _register(m, op, record, k - m.access_count)
            nbytes, pitch, count = REPEAT, 0, 1 if start else 0
            kind = WRITE if op.checks[k - m.access_count].writes else READ
        for run in range(count):
            for place in range(start + run * pitch, start + run * pitch + nbytes, op.width):
                if kind != WRITE and _is_special(before + place, exponent):
                    return -1
                if kind == WRITE and found < 0 and _is_bad_result(m, place, exponent):
                    found = place
    return found
