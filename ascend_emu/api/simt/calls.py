"""What the threads of a Python SIMT function can call. The names are those of the vendor's C."""

import builtins
import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ascend_emu.api import prints
from ascend_emu.api.simt.values import Address, Builder, Number, Refused, as_number, constant
from ascend_emu.core.simt.code import Print, type_of
from ascend_emu.core.simt.state import BLOCK_FENCE, FENCE, LANES
from ascend_emu.dtypes import BOOL, F16, F32, F64, FLOATS, S32, S64, U32, U64, DType, as_dtype, names
from ascend_emu.errors import EmulatorError
from ascend_emu.ir.types import I32, I64, VOID
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.threads import ATOMICS, MATHEMATICS, REDUCTIONS


class Axes(NamedTuple):
    """`threadIdx` and its kin, which have an `x`, a `y` and a `z` within a SIMT function."""

    name: str


threadIdx, blockIdx, blockDim, gridDim = map(Axes, ("threadIdx", "blockIdx", "blockDim", "gridDim"))
warpSize = LANES
MEANINGS: dict[Any, Callable[..., Any]] = {}  # by what is called; each takes the reader of the thread first


def _call(name: str, meaning: Callable[..., Any], summary: str) -> Callable[..., Any]:
    def stub(*_: Any, **__: Any) -> Any:
        raise EmulatorError(f"{name} belongs inside a SIMT function; mark one with @ae.simt_function")

    stub.__name__ = stub.__qualname__ = name
    stub.__doc__, MEANINGS[stub] = summary, meaning
    return stub


def _pointer(value: Any) -> Address:
    if not isinstance(value, Address):
        raise Refused("this call takes an address first, such as `counts + k`")
    return value


def _atomic(name: str, b: Builder, address: Any, *values: Any) -> Number:
    dtype = _pointer(address).dtype
    if dtype not in ATOMICS[name].types:
        raise Refused(f"asc_atomic_{name} does not take {dtype.name}; it takes {names(ATOMICS[name].types)}")
    if len(values) != 1 + (name == "cas"):
        raise Refused(f"asc_atomic_{name} takes an address and {'two values' if name == 'cas' else 'a value'}")
    operands = [b.cast(each, dtype).value for each in values]
    return Number(b.emit("atomic", type_of(dtype), address.value, *operands, detail=(name, dtype)), dtype)


def _shuffle(kind: str, b: Builder, value: Any, lane: Any, width: Any = LANES) -> Any:
    x, operands = value if isinstance(value, Address) else as_number(value), [b.cast(lane, S32), b.cast(width, S32)]
    return replace(x, value=b.emit("shuffle", x.value.type, x.value, *(each.value for each in operands), detail=kind))


def _ballot(b: Builder, condition: Any) -> Number:
    return Number(b.emit("ballot", I32, b.cast(condition, BOOL).value), U32)


def _reduce(name: str, b: Builder, value: Any) -> Number:
    x = as_number(value)
    x = b.cast(x, F32 if x.dtype in FLOATS else S32) if x.is_weak or x.dtype == BOOL else x
    if x.dtype not in (S32, U32, F16, F32):
        raise Refused(f"asc_reduce_{name} does not take {x.dtype.name}; it takes {names((S32, U32, F16, F32))}")
    return replace(x, value=b.emit("reduce", x.value.type, x.value, detail=(name, x.dtype)))


def _printf(b: Builder, format: Any, *values: Any) -> None:
    if not isinstance(format, str):
        raise Refused("printf takes a constant format first")
    given = [b.text(each) if isinstance(each, str) else each for each in values]  # type: ignore[attr-defined]
    numbers = [Number(each.value, U64) if isinstance(each, Address) else as_number(each) for each in given]
    dtypes = tuple(None if isinstance(each, str) else x.dtype for each, x in zip(values, numbers, strict=True))
    prints.formatted(format, ["" if dtype is None else dtype.type(0).item() for dtype in dtypes])
    b.emit("print", VOID, *(each.value for each in numbers), detail=Print(format, dtypes))


def _print(b: Builder, *values: Any, sep: str = " ", end: str = "\n") -> None:
    letters = ("%s" if isinstance(x, str) else "%f" if as_number(x).dtype in FLOATS else "%d" for x in values)
    _printf(b, sep.replace("%", "%%").join(letters) + end.replace("%", "%%"), *values)


def _array(place: str, b: Any, shape: Any, dtype: Any) -> Address:
    extents = shape if isinstance(shape, tuple) else (shape,)
    if not extents or not all(isinstance(each, int | np.integer) and each > 0 for each in extents):
        raise Refused(f"{place} takes a constant shape; a parameter is none, but a global or a closure's variable is")
    dtype = as_dtype(dtype)
    return Address(getattr(b, place)(int(math.prod(extents)) * dtype.itemsize), dtype, tuple(map(int, extents[1:])))


def _on_bits(name: str, b: Builder, value: Any) -> Number:
    x = as_number(value)
    if x.dtype.kind not in "iu" or x.dtype.itemsize < 4:
        raise Refused(f"{name} takes an integer of 32 or 64 bits, not {x.dtype.name}")
    if name == "ffs":
        return b.select(b.cast(x, BOOL), b.binary("add", b.lane("ctz", S32, x), 1), 0)
    return b.lane(name, x.dtype if name == "brev" else S32, x)


def _mathematics(name: str, b: Builder, *values: Any, dtype: DType | None = None) -> Number:
    if len(values) != MATHEMATICS[name].operands:
        raise Refused(f"{name} takes {MATHEMATICS[name].operands} numbers, not {len(values)}")
    given = [b.cast(each, dtype) for each in values] if dtype else b.promoted(*values, to_float=True)
    return replace(b.lane(name, given[0].dtype, *given), is_weak=given[0].is_weak)


def _test(name: str, b: Builder, value: Any) -> Number:
    return b.lane(name, BOOL, *b.promoted(value, to_float=True))


def _extreme(relation: str, b: Builder, *values: Any) -> Any:
    """As Python's: a later value must beat the first, which NaN never does."""
    values = values[0] if len(values) == 1 and isinstance(values[0], tuple) else values
    return reduce(lambda best, x: b.select(b.compare(relation, x, best), x, best), values)


def _of_numpy(name: str, b: Builder, left: Any, right: Any) -> Number:
    x, y = b.promoted(left, right)
    return b.lane(name, x.dtype, x, y)


def _divide(b: Builder, dividend: Any, magic: Any, shift: Any) -> Any:
    x, by, shift = (b.cast(each, as_number(magic).dtype) for each in (dividend, magic, shift))
    return b.binary("rshift", b.binary("add", b.lane("mulhi", x.dtype, x, by), x), shift)


def _absolute(b: Builder, value: Any) -> Number:
    x = as_number(value)
    return _mathematics("fabs", b, x) if x.dtype in FLOATS else b.select(b.compare("lt", x, 0), b.negate(x), x)


def _whole(rounding: RoundMode, b: Builder, value: Any) -> Number:
    x = as_number(value)
    return replace(b.lane("convert", S64, x, option=rounding) if x.dtype in FLOATS else b.cast(x, S64), is_weak=True)


def view(value: Any, b: Builder, dtype: Any) -> Number | Address:
    dtype = as_dtype(dtype)
    if isinstance(value, Address):
        return Address(value.value, dtype)
    if BOOL in (value.dtype, dtype) or value.dtype.itemsize != dtype.itemsize:
        raise Refused(f"{value.dtype.name} cannot be viewed as {dtype.name}")
    return Number(b.emit("bitcast", type_of(dtype), value.value), dtype)


def cast(dtype: Any, b: Builder, value: Any) -> Number:
    return b.cast(value, as_dtype(dtype), is_asked=True)


def _lane_mask(relation: str, b: Builder) -> Any:
    own = b.binary("lshift", constant(1, U32), b.cast(_laneid(b), U32))
    below = b.binary("sub", own, 1)
    mask = {"eq": own, "lt": below, "ge": below}.get(relation) or b.binary("or_", below, own)
    return b.binary("xor", mask, 2**32 - 1) if relation[0] == "g" else mask


def _laneid(b: Builder) -> Number:
    return Number(b.emit("builtin", I32, detail=("laneid", 0)), S32)


def _effect(opcode: str, detail: Any, b: Builder) -> None:
    b.emit(opcode, VOID, detail=detail)


def _inverted(b: Builder, condition: Any) -> Number:
    return b.compare("eq", condition, 0)


_SHUFFLES = {"asc_shfl": "index", "asc_shfl_up": "up", "asc_shfl_down": "down", "asc_shfl_xor": "xor"}
_ROWS: dict[str, tuple[Callable[..., Any], str]] = {
    "shared": (partial(_array, "shared"), "An array in UB for the threads of a block: `shared(shape, dtype)`."),
    "local": (partial(_array, "local"), "An array of each thread's own: `local(shape, dtype)`."),
    "asc_syncthreads": (partial(_effect, "barrier", None), "Waits for every thread of the block."),
    "asc_threadfence": (partial(_effect, "fence", FENCE), "Makes earlier stores visible to all before later ones."),
    "asc_threadfence_block": (partial(_effect, "fence", BLOCK_FENCE), "The same, within the block."),
    **{
        f"asc_atomic_{name}": (partial(_atomic, name), "Updates an address, and returns what it held.")
        for name in ATOMICS
    },
    **{
        name: (partial(_shuffle, kind), "Another lane's value: `(value, lane, width=32)`.")
        for name, kind in _SHUFFLES.items()
    },
    **{f"asc_reduce_{name}": (partial(_reduce, name), "Of the active lanes' values.") for name in REDUCTIONS},
    "asc_ballot": (_ballot, "A bit for each active lane whose condition holds."),
    "asc_activemask": (lambda b: _ballot(b, True), "A bit for each active lane."),
    "asc_any": (lambda b, x: b.cast(_ballot(b, x), BOOL), "Whether it holds for any active lane."),
    "asc_all": (lambda b, x: _inverted(b, _ballot(b, _inverted(b, x))), "Whether it holds for all active lanes."),
    "asc_ldcg": (lambda b, at: b.load(_pointer(at), "volatile"), "Loads past the cache, as a poll must."),
    "asc_ldca": (lambda b, at: b.load(_pointer(at)), "Loads through the cache."),
    **dict.fromkeys(("asc_stcg", "asc_stwt"), (lambda b, at, x: b.store(_pointer(at), x), "Stores a value.")),
    "laneid": (_laneid, "The thread's number within its warp."),
    **{
        f"lanemask_{each}": (partial(_lane_mask, each), "A bit for each lane that stands so to this one.")
        for each in ("eq", "lt", "le", "gt", "ge")
    },
    "clock": (lambda b: Number(b.emit("builtin", I64, detail=("clock", 0)), U64), "A count that only goes forward."),
    **{name: (partial(_on_bits, name), f"As C's __{name}.") for name in ("popc", "clz", "ffs", "brev")},
    "UintDiv": (_divide, "Divides by multiplying: `UintDiv(dividend, magic, shift)`."),
    "mulhi": (partial(_of_numpy, "mulhi"), "The upper half of a product."),
    **{name: (partial(_test, name), "Tests a float.") for name in ("isnan", "isinf", "isfinite", "signbit")},
    **{
        f"{name}f": (partial(_mathematics, name, dtype=F32), "As C's, in float32.")
        for name in MATHEMATICS
        if not name.endswith("imum")
    },
}
NAMES: dict[str, Any] = {name: _call(name, *row) for name, row in _ROWS.items()}
NAMES |= {each.name: each for each in (threadIdx, blockIdx, blockDim, gridDim)}
NAMES |= {"warpSize": warpSize, "printf": prints.printf}

_NUMPY = {name: re.sub("^a(?=sin|cos|tan)", "arc", name) for name in MATHEMATICS if not name.endswith("imum")}
_NUMPY |= {"pow": "power", "remainder": ""}  # NumPy's remainder is Python's %
MEANINGS |= {getattr(np, new): partial(_mathematics, name) for name, new in _NUMPY.items() if hasattr(np, new)}
MEANINGS |= {getattr(math, name): partial(_mathematics, name) for name in MATHEMATICS if hasattr(math, name)}
MEANINGS |= {
    getattr(where, name): partial(_test, name) for where in (math, np) for name in ("isnan", "isinf", "isfinite")
}
MEANINGS |= {
    prints.printf: _printf,
    builtins.print: _print,
    builtins.min: partial(_extreme, "lt"),
    builtins.max: partial(_extreme, "gt"),
    builtins.abs: _absolute,
    builtins.bool: partial(cast, BOOL),
    builtins.float: lambda b, x: replace(b.cast(x, F64), is_weak=True),
    builtins.int: partial(_whole, RoundMode.CAST_TRUNC),
    builtins.round: partial(_whole, RoundMode.CAST_RINT),
    builtins.pow: lambda b, x, y: b.binary("pow", x, y),
    builtins.divmod: lambda b, x, y: (b.binary("floordiv", x, y), b.binary("mod", x, y)),
    math.trunc: partial(_whole, RoundMode.CAST_TRUNC),
    math.floor: partial(_whole, RoundMode.CAST_FLOOR),
    math.ceil: partial(_whole, RoundMode.CAST_CEIL),
    math.gamma: partial(_mathematics, "tgamma"),
    np.abs: _absolute,
    np.round: partial(_mathematics, "rint"),
    np.signbit: partial(_test, "signbit"),
    np.maximum: partial(_of_numpy, "maximum"),
    np.minimum: partial(_of_numpy, "minimum"),
    np.clip: lambda b, x, low, high: _of_numpy("minimum", b, _of_numpy("maximum", b, x, low), high),
    np.where: lambda b, condition, x, y: b.select(b.cast(condition, BOOL), x, y),
}
