"""Vectors of lanes. A lane function computes with these, and doing so emits its machine code.

The same function thus serves the UB form, the register form and fused loops, always as SIMD code. Each operation
rounds to the lanes' dtype, and a float result that is NaN is stored as the device's: every bit set but the sign.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from llvmlite import ir

from ascend_emu.dtypes import (
    BF16,
    BOOL,
    F16,
    F32,
    F64,
    FLOATS,
    PACKED,
    PARTS,
    S4,
    U4,
    U16,
    U32,
    UNSIGNED_OF_BITS,
    DType,
)
from ascend_emu.isa.mode import Mode

HALVES = (F16, BF16)


def bits_of(dtype: DType) -> int:
    """The width of a lane. Boolean lanes are the packed bits of a compare mask."""
    return 1 if dtype == BOOL else 4 if dtype in PACKED or dtype == U4 else 8 * dtype.itemsize


def vector_type(dtype: DType, count: int) -> ir.VectorType:
    """16-bit floats are held as their bits, since hosts differ in what they can do with them."""
    element = {F32: ir.FloatType(), F64: ir.DoubleType()}.get(dtype) or ir.IntType(bits_of(dtype))
    return ir.VectorType(element, count)


@dataclass(frozen=True)
class Unit:
    """Where code is emitted, and for what."""

    builder: ir.IRBuilder
    mode: Mode
    converts_halves: bool  # the host has instructions for it

    def constant(self, value: Any, dtype: DType, count: int) -> Lanes:
        if dtype in FLOATS and np.isnan(value):
            value = np.array((1 << bits_of(dtype) - 1) - 1, UNSIGNED_OF_BITS[bits_of(dtype)]).view(dtype)[()]
        if dtype in HALVES:
            value = np.array(value, dtype).view(U16)
        number = float(dtype.type(value)) if dtype in (F32, F64) else int(value)
        kind = vector_type(dtype, count)
        return Lanes(self, ir.Constant(kind, [ir.Constant(kind.element, number)] * count), dtype)


@dataclass(frozen=True, eq=False)
class Lanes:
    unit: Unit
    value: ir.Value
    dtype: DType
    raw_nan: bool = False  # may hold any NaN; made canonical only when its bits are wanted

    @property
    def count(self) -> int:
        return int(self.value.type.count)

    @property
    def mode(self) -> Mode:
        return self.unit.mode

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS

    @property
    def is_signed(self) -> bool:
        return self.dtype.kind == "i" or self.dtype == S4

    def like(self, value: Any, dtype: DType | None = None) -> Lanes:
        """As many lanes, each holding a number. Lanes pass through."""
        return value if isinstance(value, Lanes) else self.unit.constant(value, dtype or self.dtype, self.count)

    def canonical(self) -> Lanes:
        if not self.raw_nan:
            return self
        return Lanes(
            self.unit, self.unit.builder.select(self.is_nan().value, self.like(np.nan).value, self.value), self.dtype
        )

    def view(self, dtype: DType) -> Lanes:
        """The same bits as another dtype, in more or fewer lanes if its width differs."""
        if dtype == self.dtype:
            return self
        count = self.count * bits_of(self.dtype) // bits_of(dtype)
        return self.canonical().emit("bitcast", dtype, count)

    @property
    def bits(self) -> Lanes:
        return self.view(UNSIGNED_OF_BITS[bits_of(self.dtype)])

    def emit(self, conversion: str, dtype: DType, count: int | None = None) -> Lanes:
        """One of LLVM's conversions, such as `sitofp`."""
        kind = vector_type(dtype, count or self.count)
        return Lanes(self.unit, getattr(self.unit.builder, conversion)(self.value, kind), dtype)

    def resize(self, dtype: DType) -> Lanes:
        """Integers or booleans as other integers, extended by their own sign or cut to the low bits."""
        if bits_of(dtype) < bits_of(self.dtype):
            return self.emit("trunc", dtype)
        return self.emit("sext" if self.is_signed else "zext", dtype)

    def call(self, intrinsic: str, *others: Any) -> Lanes:
        """One of LLVM's exactly specified intrinsics, such as `sqrt`, with operands of this type."""
        kind, builder = self.value.type, self.unit.builder
        name = f"llvm.{intrinsic}.v{self.count}{kind.element.intrinsic_name}"
        operands = [self.value, *(self.like(other).value for other in others)]
        declared = builder.module.globals.get(name)
        function = declared or ir.Function(builder.module, ir.FunctionType(kind, [kind] * len(operands)), name)
        return Lanes(self.unit, builder.call(function, operands), self.dtype, self.is_float)

    def widen(self) -> Lanes:
        """16-bit floats as float32, exactly. Other types pass through."""
        if self.dtype == BF16:
            wide = (self.bits.resize(U32) << 16).view(F32)
        elif self.dtype != F16:
            return self
        elif self.unit.converts_halves:
            halves = self.unit.builder.bitcast(self.value, ir.VectorType(ir.HalfType(), self.count))
            wide = Lanes(self.unit, halves, F16).emit("fpext", F32)
        else:
            bits = self.bits.resize(U32)
            shifted = (bits & 0x7FFF) << 13
            finite = (shifted.view(F32) * 2.0**112).bits
            wide = (where(shifted >= 0x7C00 << 13, shifted | 0x7F800000, finite) | (bits & 0x8000) << 16).view(F32)
        return Lanes(self.unit, wide.value, F32, raw_nan=True)

    def narrow(self, dtype: DType) -> Lanes:
        """float32 as a 16-bit float, to nearest with ties to even."""
        wide = Lanes(self.unit, self.value, F32)
        if dtype == F16 and self.unit.converts_halves:
            builder = self.unit.builder
            halves = builder.fptrunc(self.value, ir.VectorType(ir.HalfType(), self.count))
            return Lanes(self.unit, builder.bitcast(halves, vector_type(F16, self.count)), F16, raw_nan=True)
        bits = wide.bits
        if dtype == BF16:
            return where(wide.is_nan(), 0x7FFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).resize(U16).view(BF16)
        size = bits & 0x7FFFFFFF
        normal = (size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13
        subnormal = (size.view(F32) + 0.5).bits - 0x3F000000  # the addition rounds at float16's last place
        half = where(size < 113 << 23, subnormal, normal.call("umin", 0x7C00)) | bits >> 16 & 0x8000
        return where(wide.is_nan(), 0x7FFF, half).resize(U16).view(F16)

    def rounded(self, dtype: DType) -> Lanes:
        """A result computed in float32 as `dtype`, under the core's saturation mode, which spares bfloat16."""
        if dtype not in HALVES:
            return self
        return (self.clamped(dtype) if dtype == F16 and self.mode.saturates_floats else self).narrow(dtype)

    def saturated(self) -> Lanes:
        """A result that needs no rounding, under the core's saturation mode."""
        return self.widen().rounded(F16) if self.dtype == F16 and self.mode.saturates_floats else self

    def clamped(self, dtype: DType) -> Lanes:
        """Limited to the finite range of a float type, with 0 for NaN."""
        top = float(ml_dtypes.finfo(dtype).max)
        return where(self.is_nan(), 0, where(self > top, top, where(self < -top, -top, self)))

    def is_nan(self) -> Lanes:
        wide = self.widen().value
        return Lanes(self.unit, self.unit.builder.fcmp_unordered("uno", wide, wide), BOOL)

    def _integer(self, name: str, other: Any) -> Lanes:
        return Lanes(self.unit, getattr(self.unit.builder, name)(self.value, self.like(other).value), self.dtype)

    def _arithmetic(self, name: str, other: Any) -> Lanes:
        if not self.is_float:
            return self._integer(name, other)
        left, right = self.widen(), self.like(other).widen()
        value = getattr(self.unit.builder, f"f{name}")(left.value, right.value)
        return Lanes(self.unit, value, left.dtype, raw_nan=True).rounded(self.dtype)

    def _compare(self, relation: str, other: Any) -> Lanes:
        builder = self.unit.builder
        compare = (
            builder.fcmp_ordered if self.is_float else builder.icmp_signed if self.is_signed else builder.icmp_unsigned
        )
        return Lanes(self.unit, compare(relation, self.widen().value, self.like(other).widen().value), BOOL)

    def __add__(self, other: Any) -> Lanes:
        return self._arithmetic("add", other)

    def __sub__(self, other: Any) -> Lanes:
        return self._arithmetic("sub", other)

    def __mul__(self, other: Any) -> Lanes:
        return self._arithmetic("mul", other)

    def __truediv__(self, other: Any) -> Lanes:
        """Integers divide towards zero; the caller keeps zero and overflow away."""
        if self.is_float:
            return self._arithmetic("div", other)
        return self._integer("sdiv" if self.is_signed else "udiv", other)

    def __neg__(self) -> Lanes:
        if self.dtype in HALVES:
            return (self.bits ^ 0x8000).view(self.dtype)
        if self.is_float:
            return Lanes(self.unit, self.unit.builder.fneg(self.canonical().value), self.dtype)
        return self.like(0) - self

    def __abs__(self) -> Lanes:
        if self.dtype in HALVES:
            return (self.bits & 0x7FFF).view(self.dtype)
        return self.call("fabs") if self.is_float else where(self < 0, -self, self)

    def __and__(self, other: Any) -> Lanes:
        return self._integer("and_", other)

    def __or__(self, other: Any) -> Lanes:
        return self._integer("or_", other)

    def __xor__(self, other: Any) -> Lanes:
        return self._integer("xor", other)

    def __invert__(self) -> Lanes:
        return self ^ -1

    def __lshift__(self, other: Any) -> Lanes:
        return self._integer("shl", other)

    def __rshift__(self, other: Any) -> Lanes:
        return self._integer("ashr" if self.is_signed else "lshr", other)

    def __lt__(self, other: Any) -> Lanes:
        return self._compare("<", other)

    def __le__(self, other: Any) -> Lanes:
        return self._compare("<=", other)

    def __gt__(self, other: Any) -> Lanes:
        return self._compare(">", other)

    def __ge__(self, other: Any) -> Lanes:
        return self._compare(">=", other)

    def equals(self, other: Any) -> Lanes:
        return self._compare("==", other)

    def differs(self, other: Any) -> Lanes:
        """False where either side is NaN."""
        return self._compare("!=", other)

    def __bool__(self) -> bool:
        raise TypeError("a lane function cannot branch on its lanes; use `where`")


def where(condition: Lanes, chosen: Any, other: Any) -> Lanes:
    model = chosen if isinstance(chosen, Lanes) else other
    sides = [model.like(chosen), model.like(other)]
    # A NaN that was merely moved keeps its payload, so it must not be made canonical along with the other side.
    if any(not side.raw_nan and not isinstance(side.value, ir.Constant) for side in sides):
        sides = [side.canonical() for side in sides]
    value = model.unit.builder.select(condition.value, sides[0].value, sides[1].value)
    return Lanes(model.unit, value, model.dtype, sides[0].raw_nan or sides[1].raw_nan)


def parts(z: Lanes) -> list[Lanes]:
    """Of complex numbers: the real part, which lies in the low half, and the imaginary one."""
    width = bits_of(z.dtype) // 2
    return [(z.bits >> by).resize(UNSIGNED_OF_BITS[width]).view(PARTS[z.dtype]) for by in (0, width)]


def joined(halves: Sequence[Lanes], dtype: DType) -> Lanes:
    real, imaginary = (each.bits.resize(UNSIGNED_OF_BITS[bits_of(dtype)]) for each in halves)
    return (real | imaginary << bits_of(dtype) // 2).view(dtype)
