"""What the threads of a SIMT function can compute, beyond a language's own operators. The names are C's."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.dtypes import BF16, F16, F32, F64, S32, S64, U32, U64, UNSIGNED_OF_BITS, DType
from ascend_emu.isa import arithmetic
from ascend_emu.isa import mathematics as double
from ascend_emu.isa.convert import as_double, convert, narrow_float, round_to_whole
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.instruction import Instruction, Unit
from ascend_emu.isa.lanes import Lanes, bits_of, where
from ascend_emu.isa.mode import REGISTER_ARCH

SIMT_CALL = Instruction(
    "asc_vf_call.Simt", "runs a block of threads", "threads", arches=(REGISTER_ARCH,), unit=Unit.THREADS
)
SATURATING = 8  # added to a RoundMode, as the option of `convert`


class Call(NamedTuple):
    lane: Callable[..., Lanes]
    operands: int = 1
    is_long: bool = False  # its code is emitted once, and called


def _in_double(function: Callable[..., Lanes], operands: int = 1) -> Call:
    def lane(*given: Lanes) -> Lanes:
        wide = [as_double(x) if x.is_float else x.emit("sitofp", F64) for x in given]
        return narrow_float(function(*wide), given[0].dtype, RoundMode.CAST_RINT)

    return Call(lane, operands, is_long=True)


def _native(instruction: Callable[[Lanes], Lanes], otherwise: Callable[[Lanes], Lanes]) -> Call:
    """What the vector unit has an instruction for. It has no float64."""
    return Call(lambda x: otherwise(x) if x.dtype == F64 else instruction(x))


def _extreme(a: Lanes, b: Lanes, largest: bool) -> Lanes:
    """NaN only if both are."""
    winner = arithmetic.extreme(a, b, largest)
    return where(a.is_nan(), b, where(b.is_nan(), a, winner)) if a.is_float else winner


def _sign_bit(x: Lanes) -> int:
    return 1 << bits_of(x.dtype) - 1


def _copy_sign(size: Lanes, x: Lanes) -> Lanes:
    return (abs(size).bits | x.bits & _sign_bit(x)).view(x.dtype)


def _next_after(x: Lanes, y: Lanes) -> Lanes:
    step = where((y > x) ^ (x < 0), 1, x.bits.like(-1))
    moved = where(x.equals(0), y.bits & _sign_bit(x) | 1, x.bits + step).view(x.dtype)
    return where(x.is_nan() | y.is_nan(), np.nan, where(x.equals(y), y, moved))


def _is_regular(x: Lanes) -> Lanes:
    return x.differs(0) & (abs(x) < np.inf)


def _logb(x: Lanes) -> Lanes:
    return where(_is_regular(x), double.exponent(x), where(x.equals(0), -np.inf, abs(x)))


def _ilogb(x: Lanes) -> Lanes:
    return where(x.is_nan(), -(2**31), convert(_logb(as_double(x)), S32, RoundMode.CAST_TRUNC, True))


def _frexp(x: Lanes) -> tuple[Lanes, Lanes]:
    exponent = where(_is_regular(x), double.exponent(x) + 1, 0)
    return x * double.power_of_two(-exponent), exponent


def _ldexp(x: Lanes, n: Lanes) -> Lanes:
    return x * double.power_of_two(where(n > 600, 600, where(n < -600, -600, n)))


def _whole(x: Lanes) -> Lanes:
    return convert(x, S32, RoundMode.CAST_TRUNC, True)


def _high_product(a: Lanes, b: Lanes) -> Lanes:
    if (bits := bits_of(a.dtype)) < 64:
        wide = S64 if a.is_signed else U64
        return (a.resize(wide) * b.resize(wide) >> bits).resize(a.dtype)
    (a0, a1), (b0, b1) = ((x.bits & 0xFFFFFFFF, x.bits >> 32) for x in (a, b))
    middle = a1 * b0 + (a0 * b0 >> 32)
    high = (a1 * b1 + (middle >> 32) + (a0 * b1 + (middle & 0xFFFFFFFF) >> 32)).view(a.dtype)
    return high - (a >> 63 & b) - (b >> 63 & a) if a.is_signed else high


def _leading_zeros(x: Lanes) -> Lanes:
    spread = x.bits
    for step in range(bits_of(x.dtype).bit_length() - 1):
        spread = spread | spread >> (1 << step)
    return (~spread).call("ctpop")


def _is_in_class(x: Lanes, classes: int) -> Lanes:
    """As LLVM's `is.fpclass` numbers them."""
    size, negative = abs(x), (x.bits & _sign_bit(x)).differs(0)
    tiny = {F16: 2.0**-14, F64: 2.0**-1022}.get(x.dtype, 2.0**-126)
    rank = where(size.equals(np.inf), 3, where(size >= tiny, 2, where(size > 0, 1, x.like(0, U32))))
    number = where(x.is_nan(), 1, where(negative, -rank + 5, rank + 6))
    return (number.like(classes) >> number & 1).differs(0)


def cast(x: Lanes, dtype: DType, option: int) -> Lanes:
    """Floats always saturate on the way to an integer. A call may ask that for 16-bit floats, if CTRL lets it."""
    rounding, saturates = RoundMode(option % SATURATING), option >= SATURATING
    if dtype == x.dtype and x.is_float:
        return round_to_whole(x, rounding)
    if dtype.kind in "iu":
        wide = dtype if dtype.itemsize >= 4 else S32
        return convert(x, wide, rounding, True).resize(dtype) if x.is_float else x.resize(dtype)
    if x.dtype.itemsize == 1 and x.dtype.kind not in "iu":
        x = convert(x, F32, rounding)
        return narrow_float(x, dtype, RoundMode.CAST_RINT)
    if dtype == F64 and x.dtype != S64:
        return as_double(x) if x.is_float else x.emit("sitofp" if x.is_signed else "uitofp", F64)
    if dtype.itemsize == 1:
        return convert(narrow_float(x.widen(), F32, RoundMode.CAST_ODD), dtype, rounding, saturates)
    return convert(x, dtype, rounding, None if x.mode.overrides_cast_traits else saturates)


def _quotient(pair: tuple[Lanes, Lanes]) -> Lanes:
    return pair[0] / pair[1]


def _inverse(function: Callable[..., Lanes]) -> Callable[..., Lanes]:
    return lambda *given: given[0].like(1) / function(*given)


_ROUNDINGS = {"rint": "RINT", "nearbyint": "RINT", "floor": "FLOOR", "ceil": "CEIL", "round": "ROUND", "trunc": "TRUNC"}
_PLAIN = "expm1 log1p cbrt sinh cosh tanh asinh acosh atanh erf erfc erfcx erfinv erfcinv lgamma tgamma"

# Each takes floats of one type and gives that type, unless it says otherwise.
MATHEMATICS: dict[str, Call] = {
    "exp": _native(arithmetic.exp, double.exp),
    "log": _native(arithmetic.ln, double.log),
    "sqrt": _native(arithmetic.sqrt, lambda x: x.call("sqrt")),
    "rsqrt": _native(arithmetic.rsqrt, lambda x: x.like(1) / x.call("sqrt")),
    "fdivide": Call(lambda a, b: a / b if a.dtype == F64 else arithmetic.divide(a, b), 2),
    "fabs": Call(abs),
    "fma": Call(arithmetic.multiply_add, 3),
    "fmax": Call(partial(_extreme, largest=True), 2),
    "fmin": Call(partial(_extreme, largest=False), 2),
    "maximum": Call(partial(arithmetic.extreme, largest=True), 2),
    "minimum": Call(partial(arithmetic.extreme, largest=False), 2),
    "fdim": Call(lambda a, b: where(a <= b, 0, a - b), 2),
    "copysign": Call(_copy_sign, 2),
    "nextafter": Call(_next_after, 2),
    **{name: Call(partial(round_to_whole, rounding=RoundMode[f"CAST_{mode}"])) for name, mode in _ROUNDINGS.items()},
    **{name: _in_double(getattr(double, name)) for name in _PLAIN.split()},
    "exp2": _in_double(lambda x: double.exp(x * double.LN2)),
    "exp10": _in_double(lambda x: double.exp(x * double.LN10)),
    "log2": _in_double(lambda x: double.log(x) / double.LN2),
    "log10": _in_double(lambda x: double.log(x) / double.LN10),
    "pow": _in_double(double.power, 2),
    "rcbrt": _in_double(_inverse(double.cbrt)),
    "sin": _in_double(lambda x: double.sincos(x)[0]),
    "cos": _in_double(lambda x: double.sincos(x)[1]),
    "tan": _in_double(lambda x: _quotient(double.sincos(x))),
    "sinpi": _in_double(lambda x: double.sincospi(x)[0]),
    "cospi": _in_double(lambda x: double.sincospi(x)[1]),
    "tanpi": _in_double(lambda x: _quotient(double.sincospi(x))),
    "asin": _in_double(lambda x: double.atan2(x, double.other_side(x))),
    "acos": _in_double(lambda x: double.atan2(double.other_side(x), x)),
    "atan": _in_double(lambda x: double.atan2(x, x.like(1))),
    "atan2": _in_double(double.atan2, 2),
    "normcdf": _in_double(lambda x: double.erfc(x * -math.sqrt(0.5)) * 0.5),
    "normcdfinv": _in_double(lambda x: double.erfcinv(x * 2) * -math.sqrt(2) + 0.0),
    "cyl_bessel_i0": _in_double(partial(double.bessel_i, order=0)),
    "cyl_bessel_i1": _in_double(partial(double.bessel_i, order=1)),
    "j0": _in_double(lambda x: double.bessel_j_y(x, 0)[0]),
    "j1": _in_double(lambda x: double.bessel_j_y(x, 1)[0]),
    "y0": _in_double(lambda x: double.bessel_j_y(x, 0)[1]),
    "y1": _in_double(lambda x: double.bessel_j_y(x, 1)[1]),
    "fmod": _in_double(double.fmod, 2),
    "remainder": _in_double(lambda x, y: double.remquo(x, y)[0], 2),
    "logb": _in_double(_logb),
    **{name: _in_double(double.norm, k) for k, name in enumerate(("hypot", "norm3d", "norm4d"), 2)},
    **{name: _in_double(_inverse(double.norm), k) for k, name in enumerate(("rhypot", "rnorm3d", "rnorm4d"), 2)},
}

# Their results, and some operands, have other types.
CALLS: dict[str, Call] = {
    **MATHEMATICS,
    **dict.fromkeys(("ldexp", "scalbn", "scalbln"), _in_double(_ldexp, 2)),
    "mantissa": _in_double(lambda x: _frexp(x)[0]),
    "exponent": Call(lambda x: _whole(_frexp(as_double(x))[1])),
    "fraction": Call(
        lambda x: _copy_sign(where(abs(x).equals(np.inf), 0, x - round_to_whole(x, RoundMode.CAST_TRUNC)), x)
    ),
    "quotient": Call(lambda x, y: _whole(double.remquo(as_double(x), as_double(y))[1]), 2),
    "ilogb": Call(_ilogb),
    "isnan": Call(Lanes.is_nan),
    "isinf": Call(lambda x: abs(x).equals(np.inf)),
    "isfinite": Call(lambda x: abs(x) < np.inf),
    "signbit": Call(lambda x: (x.bits & _sign_bit(x)).differs(0)),
    # Of integers.
    "mulhi": Call(_high_product, 2),
    "popc": Call(lambda x: x.call("ctpop")),
    "clz": Call(_leading_zeros),
    "ctz": Call(lambda x: (~x & x - 1).call("ctpop")),
    "brev": Call(lambda x: x.call("bitreverse")),
    "bswap": Call(lambda x: x.call("bswap")),
}


def compute(name: str, operands: list[Lanes], result: DType, option: int) -> Lanes:
    if name == "convert":
        return cast(operands[0], result, option)
    found = _is_in_class(operands[0], option) if name == "fpclass" else CALLS[name].lane(*operands)
    return found if found.is_float or bits_of(found.dtype) == bits_of(result) else found.resize(result)


class Atomic(NamedTuple):
    lane: Callable[..., Lanes]  # of the old value, the call's value and, for `cas`, the new one
    types: frozenset[DType]
    commutes: int = 0  # on integers, as `Entry.commutes` has it


def _swap_if_equal(old: Lanes, expected: Lanes, new: Lanes) -> Lanes:
    whole = UNSIGNED_OF_BITS[bits_of(old.dtype) * old.count]
    return where(old.view(whole).equals(expected.view(whole)), new.view(whole), old.view(whole)).view(old.dtype)


_WORDS = frozenset({S32, U32, S64, U64})
_NUMBERS, _HALVES = _WORDS | {F32}, {F16, BF16}
ATOMICS: dict[str, Atomic] = {
    "add": Atomic(lambda old, value, _: old + value, _NUMBERS | _HALVES, 1),
    "sub": Atomic(lambda old, value, _: old - value, _NUMBERS, 1),
    "max": Atomic(lambda old, value, _: arithmetic.extreme(old, value, True), _NUMBERS | _HALVES, 2),
    "min": Atomic(lambda old, value, _: arithmetic.extreme(old, value, False), _NUMBERS | _HALVES, 3),
    "and": Atomic(lambda old, value, _: old & value, _WORDS, 4),
    "or": Atomic(lambda old, value, _: old | value, _WORDS, 5),
    "xor": Atomic(lambda old, value, _: old ^ value, _WORDS, 6),
    "exch": Atomic(lambda old, value, _: value, _NUMBERS),
    "cas": Atomic(_swap_if_equal, _NUMBERS),
    "inc": Atomic(lambda old, top, _: where(old >= top, 0, old + 1), frozenset({U32, U64})),
    "dec": Atomic(lambda old, top, _: where(old.equals(0) | (old > top), top, old - 1), frozenset({U32, U64})),
}

REDUCTIONS: dict[str, Callable[[Lanes, Lanes], Any]] = {
    "add": operator.add,
    "max": partial(arithmetic.extreme, largest=True),
    "min": partial(arithmetic.extreme, largest=False),
}


def source_lane(kind: str, lane: Lanes, by: Lanes, width: Lanes) -> Lanes:
    """Whose value a shuffle takes. Lanes form groups of `width`, and one that would leave its group keeps its own."""
    first = lane & -width
    if kind == "index":
        return first | by & width - 1
    if kind == "up":
        return where(by > lane - first, lane, lane - by)
    source = lane ^ by if kind == "xor" else where(by < width, lane + by, 32)
    return where(source >= first + width, lane, source)
