"""The values of a Python thread, and the IR that computes them. Types follow NumPy's rules."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from math import prod
from typing import Any

import numpy as np

from ascend_emu.core.simt.code import type_of
from ascend_emu.dtypes import ALL, BOOL, F32, F64, FLOATS, S8, S64, U64, UNSIGNED_OF_BITS, DType
from ascend_emu.ir import Constant, Instruction, Type, Value
from ascend_emu.ir.types import I1, I8, I64, VOID
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.lanes import bits_of

_FLOAT = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
_INTEGER = {"add": "add", "sub": "sub", "mul": "mul", "and_": "and", "or_": "or", "xor": "xor", "lshift": "shl"}


class Refused(Exception):
    """Python that no thread can run. It is said of the line in hand."""


@dataclass(frozen=True)
class Number:
    value: Value
    dtype: DType
    is_weak: bool = False  # it is Python's int or float, and so takes the type of what it meets


@dataclass(frozen=True)
class Address:
    value: Value
    dtype: DType
    shape: tuple[int, ...] = ()  # of the rows that it points to


def is_known(value: Any) -> bool:
    """Whether it is the same Python value for all threads."""
    return all(map(is_known, value)) if isinstance(value, tuple) else not isinstance(value, Number | Address)


def constant(value: Any, dtype: DType) -> Number:
    with np.errstate(over="ignore"):
        bits = np.array(value, dtype).view(UNSIGNED_OF_BITS[8 * dtype.itemsize])
    return Number(Constant(int(bits), type_of(dtype)), dtype)


def as_number(value: Any) -> Number:
    if isinstance(value, Number):
        return value
    if isinstance(value, np.generic | bool) and (dtype := np.dtype(type(value))) in ALL:
        return constant(value, dtype)
    if isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**64):
        dtype = F64 if isinstance(value, float) else S64 if value < 2**63 else U64
        return replace(constant(value, dtype), is_weak=True)
    raise Refused(
        f"a thread computes with numbers, not with {'a pointer' if isinstance(value, Address) else repr(value)}"
    )


def common(*given: Number) -> tuple[DType, bool]:
    """The type of a result, and whether it is weak."""
    strong = [each.dtype for each in given if not each.is_weak]
    weak = [each.dtype for each in given if each.is_weak]
    if not strong or (weak and {*strong} == {BOOL}):
        return F64 if F64 in weak else U64 if U64 in weak else S64, not strong
    try:
        dtype = np.result_type(*strong)
    except TypeError:  # bfloat16 meets another type
        dtype = F64 if any(each.itemsize > 2 and each != F32 for each in strong) else F32
    return F64 if F64 in weak and dtype not in FLOATS else dtype, False


class Builder:
    """Appends instructions to `block`."""

    def __init__(self) -> None:
        self.blocks: dict[str, list[Instruction]] = {"0": []}
        self.label: str | None = "0"  # None where no thread can be
        self.location: int | None = None
        self._names = count()

    def emit(self, opcode: str, type: Type, *operands: Value, detail: Any = None, flags: Sequence[str] = ()) -> Value:
        name = "" if type is VOID else f"v{next(self._names)}"
        made = Instruction(opcode, name, type, [*operands], [], detail, frozenset(flags), self.location)
        assert self.label
        self.blocks[self.label].append(made)
        return made.result

    def new_block(self) -> str:
        self.blocks[label := str(len(self.blocks))] = []
        return label

    def jump(self, *labels: str, condition: Value | None = None) -> None:
        assert self.label
        operands = [condition] if condition else []
        self.blocks[self.label].append(Instruction("br", operands=operands, labels=[*labels], location=self.location))
        self.label = None

    def lane(self, name: str, dtype: DType, *given: Number, option: int = 0) -> Number:
        detail = name, option, (dtype, *(each.dtype for each in given))
        return Number(self.emit("lane", type_of(dtype), *(each.value for each in given), detail=detail), dtype)

    def cast(self, value: Any, dtype: DType, *, is_asked: bool = False) -> Number:
        """Unless the cast `is_asked` for, a Python int must fit."""
        if isinstance(value, int) and dtype.kind in "iu" and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
            if not is_asked:
                raise Refused(f"{value} does not fit {dtype.name}; cast the other side to a wider type")
            value = np.array(value % 2**64, U64).astype(dtype)[()]
        if isinstance(value, int | float) and (dtype in FLOATS or isinstance(value, int)):
            return constant(value, dtype)
        x = as_number(value)
        if x.dtype == dtype:
            return Number(x.value, dtype)
        if dtype == BOOL:
            return self.compare("ne", x, 0)
        if x.dtype not in FLOATS and dtype not in FLOATS:
            return Number(self.emit("sext" if x.dtype.kind == "i" else "zext", type_of(dtype), x.value), dtype)
        rounding = RoundMode.CAST_RINT if dtype in FLOATS else RoundMode.CAST_TRUNC
        return self.lane("convert", dtype, self.cast(x, S8) if x.dtype == BOOL else x, option=rounding)

    def promoted(self, *given: Any, to_float: bool = False) -> list[Number]:
        dtype, is_weak = common(*map(as_number, given))
        dtype = F64 if to_float and dtype not in FLOATS else dtype
        return [replace(self.cast(each, dtype), is_weak=is_weak) for each in given]

    def select(self, condition: Number, chosen: Any, other: Any) -> Number:
        a, b = self.promoted(chosen, other)
        return replace(a, value=self.emit("select", a.value.type, condition.value, a.value, b.value))

    def compare(self, relation: str, left: Any, right: Any) -> Number:
        if isinstance(left, Address) and isinstance(right, Address):
            left, right = Number(left.value, S64), Number(right.value, S64)
        a, b = as_number(left), as_number(right)
        if a.dtype.kind in "iu" and b.dtype.kind in "iu" and a.dtype != b.dtype:  # exactly, as NumPy does
            wide = U64 if U64 in (a.dtype, b.dtype) else S64
            found = self.compare(relation, self.cast(a, wide), self.cast(b, wide))
            signed = next((x for x in (a, b) if x.dtype.kind == "i" and wide == U64), None)
            if signed is None:
                return found
            verdict = getattr(operator, relation)(*((-1, 0) if signed is a else (0, -1)))
            return self.select(self.compare("lt", signed, 0), verdict, found)
        a, b = self.promoted(left, right)
        if a.dtype in FLOATS:
            return Number(self.emit("fcmp", I1, a.value, b.value, detail="uo"[relation != "ne"] + relation), BOOL)
        sign = "" if relation in ("eq", "ne") else "s" if a.dtype.kind == "i" else "u"
        return Number(self.emit("icmp", I1, a.value, b.value, detail=sign + relation), BOOL)

    def _plain(self, opcode: str, a: Number, b: Number) -> Number:
        return replace(a, value=self.emit(opcode, a.value.type, a.value, b.value))

    def binary(self, name: str, left: Any, right: Any) -> Number | Address:
        """`name` is that of the module `operator`."""
        if isinstance(right, Address) and name == "add":
            left, right = right, left
        if isinstance(left, Address) and name in ("add", "sub"):
            if isinstance(right, int) and right == 0:  # so `p[0]` and `p` are seen to be one address
                return left
            step = self._plain("mul", self._index(right), constant(left.dtype.itemsize * prod(left.shape), S64))
            return replace(left, value=self.emit(name, I64, left.value, step.value))
        if name == "pow":
            return self._power(left, right)
        a, b = self.promoted(left, right, to_float=name == "truediv")
        if a.dtype == BOOL and name not in ("and_", "or_", "xor"):
            a, b = (replace(self.cast(x, S64), is_weak=True) for x in (a, b))
        if name in ("floordiv", "mod"):
            return self._floored(a, b)[name == "mod"]
        opcode = (_FLOAT if a.dtype in FLOATS else _INTEGER | {"rshift": "la"[a.dtype.kind == "i"] + "shr"}).get(name)
        if not opcode:
            raise Refused(f"{name.rstrip('_')} does not take {a.dtype.name}")
        return self._plain(opcode, a, b)

    def _power(self, base: Any, exponent: Any) -> Any:
        if isinstance(exponent, int) and 0 <= exponent <= (2 if as_number(base).dtype in FLOATS else 64):
            result = base if exponent else self.cast(1, as_number(base).dtype)
            for _ in range(exponent - 1):
                result = self.binary("mul", result, base)
            return result
        if common(as_number(base), as_number(exponent))[0] not in FLOATS:
            raise Refused("a power of integers needs a constant exponent from 0 to 64; shift, or cast to a float")
        a, b = self.promoted(base, exponent)
        return replace(self.lane("pow", a.dtype, a, b), is_weak=a.is_weak)

    def _floored(self, a: Number, b: Number) -> tuple[Number, Number]:
        """The quotient and the remainder, which has the divisor's sign."""
        if a.dtype.kind == "u":
            return self._plain("udiv", a, b), self._plain("urem", a, b)
        if a.dtype in FLOATS:
            return self._floored_floats(a, b)
        quotient = self._plain("sdiv", a, b)
        return self._rounded_down(quotient, self._plain("sub", a, self._plain("mul", quotient, b)), b)

    def _floored_floats(self, a: Number, b: Number) -> tuple[Number, Number]:
        """A zero has its sign too, and a division by zero gives what `/` does."""
        rest, exact = self.lane("fmod", a.dtype, a, b), self._plain("fdiv", a, b)
        whole = self.lane("rint", a.dtype, self._plain("fdiv", self._plain("fsub", a, rest), b))
        whole, rest = self._rounded_down(whole, rest, b)
        whole = self.select(self.compare("eq", b, 0), exact, self.lane("copysign", a.dtype, whole, exact))
        return replace(whole, is_weak=a.is_weak), replace(self.lane("copysign", a.dtype, rest, b), is_weak=a.is_weak)

    def _rounded_down(self, quotient: Number, rest: Number, b: Number) -> tuple[Number, Number]:
        """From a quotient that was rounded towards zero."""
        differs = self._plain("xor", self.compare("lt", rest, 0), self.compare("lt", b, 0))
        is_short = self._plain("and", differs, self.compare("ne", rest, 0))
        return (
            self.select(is_short, self.binary("sub", quotient, 1), quotient),
            self.select(is_short, self.binary("add", rest, b), rest),
        )

    def negate(self, value: Any) -> Any:
        if (x := as_number(value)).dtype in FLOATS:
            return replace(x, value=self.emit("fneg", x.value.type, x.value))
        return self.binary("sub", 0, x)

    def _index(self, value: Any) -> Number:
        if as_number(value).dtype in FLOATS:
            raise Refused(f"an index is a whole number, not {as_number(value).dtype.name}; divide with //")
        return self.cast(value, S64)

    def element(self, base: Any, index: Any) -> tuple[Address, bool]:
        """Its address, and whether it is a number rather than a row."""
        if not isinstance(base, Address):
            raise Refused("only a pointer can be indexed by a value that differs between threads")
        indices = index if isinstance(index, tuple) else (index,)
        if len(indices) > len(base.shape) + 1:
            raise Refused("a pointer takes one index: write `x[row * columns + column]`")
        is_number = len(indices) > len(base.shape)
        for each in indices:
            base = self.binary("add", base, each)
            base = replace(base, shape=base.shape[1:])
        return base, is_number

    def load(self, at: Address, *flags: str) -> Number:
        held = I8 if at.dtype == BOOL else type_of(at.dtype)
        value = self.emit("load", held, at.value, detail=at.dtype.itemsize, flags=flags)
        return self.compare("ne", Number(value, S8), 0) if at.dtype == BOOL else Number(value, at.dtype)

    def store(self, at: Address, value: Any) -> None:
        stored = self.cast(value, at.dtype)
        stored = self.cast(stored, S8) if bits_of(at.dtype) == 1 else stored
        self.emit("store", VOID, stored.value, at.value, detail=at.dtype.itemsize)
