"""Element types, and the stand-in for an array that holds no data."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ascend_emu.errors import InputError

DType = np.dtype[Any]

BOOL = np.dtype(np.bool_)
F16, BF16, F32, F64 = map(np.dtype, (np.float16, ml_dtypes.bfloat16, np.float32, np.float64))
S8, S16, S32, S64 = map(np.dtype, (np.int8, np.int16, np.int32, np.int64))
U8, U16, U32, U64 = map(np.dtype, (np.uint8, np.uint16, np.uint32, np.uint64))
# These are only cast and moved. int4 lies two to a byte; uint4 stands for its bits.
E4M3, E5M2, S4, U4 = map(np.dtype, (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.int4, ml_dtypes.uint4))
NARROW: tuple[DType, ...] = (E4M3, E5M2, S4)
FLOATS = frozenset({F16, BF16, F32, F64})
INTEGERS = frozenset({S8, S16, S32, S64, U8, U16, U32, U64})
UNSIGNED_OF_BITS: dict[int, DType] = {1: BOOL, 4: U4, 8: U8, 16: U16, 32: U32, 64: U64}

# A tuple keeps the order in which messages list them.
ALL: tuple[DType, ...] = (F16, BF16, F32, F64, S8, U8, S16, U16, S32, U32, S64, U64, BOOL)

# As in the vendor's C++, `float` is 32 bits wide.
_SPELLINGS: dict[object, DType] = {"half": F16, "float": F32, float: F32, int: S32}
_SPELLINGS |= {spelling: dtype for dtype in (*ALL, *NARROW) for spelling in (dtype, dtype.type, dtype.name)}


def as_dtype(dtype: Any) -> DType:
    """The element type meant by a NumPy dtype, a scalar type or a name."""
    try:
        return _SPELLINGS[dtype]
    except (KeyError, TypeError):
        name = str(dtype).strip().lower().removeprefix("torch.")
    if name not in _SPELLINGS:
        raise InputError(f"unknown dtype {name!r}; choose from {names(ALL)}")
    return _SPELLINGS[name]


def names(dtypes: Iterable[DType]) -> str:
    chosen = set(dtypes)
    return ", ".join(dtype.name for dtype in (*ALL, *NARROW) if dtype in chosen)


@dataclass(frozen=True, init=False)
class Spec:
    """The shape and dtype of an array, without its data."""

    shape: tuple[int, ...]
    dtype: DType

    def __init__(self, shape: int | Iterable[int], dtype: Any) -> None:
        try:
            extents = tuple(map(operator.index, shape if isinstance(shape, Iterable) else (shape,)))
        except TypeError:
            raise InputError(f"a shape is made of whole numbers, not {shape!r}") from None
        if extents and min(extents) < 0:
            raise InputError(f"the shape {extents} has a negative extent")
        object.__setattr__(self, "shape", extents)
        object.__setattr__(self, "dtype", as_dtype(dtype))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __str__(self) -> str:
        """The command line's spelling, such as `float16:64x1024`."""
        return f"{self.dtype.name}:{'x'.join(map(str, self.shape))}"
