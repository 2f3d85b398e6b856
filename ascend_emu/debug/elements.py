"""A tensor, or part of one, as the debugger's expressions see it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ascend_emu.core.stream.regions import Array
from ascend_emu.dtypes import BOOL, F32, PACKED, PARTS, REALS, U8, DType, as_dtype
from ascend_emu.errors import InputError
from ascend_emu.packing import elements_of


class Elements(NDArrayOperatorsMixin):
    """Live values, which know where they lie. One index counts flat elements and gives a value, not a tensor's rest.

    In arithmetic, and for attributes that it lacks, it is a NumPy array.
    """

    def __init__(
        self, name: str, place: int, memory: Array, junk: Array, dtype: DType, shape: tuple[int, ...] = ()
    ) -> None:
        count = len(memory) // dtype.itemsize
        self.name, self.origin, self.dtype, self.full_shape = name, place, dtype, shape or (count,)
        self._memory, self._junk = memory[: count * dtype.itemsize], junk[: count * dtype.itemsize]
        self._chosen: Array = self._memory.view(dtype)  # a view, whose address and strides say which they are
        self.is_part = self.is_mask = False

    def __getitem__(self, key: Any) -> Any:
        whole = self._chosen.reshape(self.full_shape) if isinstance(key, tuple) and not self.is_part else self._chosen
        keys = [
            int(each) if isinstance(each, Elements) else each for each in (key if isinstance(key, tuple) else (key,))
        ]
        if not all(isinstance(each, int | np.integer | slice) for each in keys):
            return self.numpy()[key]
        try:
            chosen = whole[(*keys, ...)]
        except IndexError:
            raise InputError(
                f"{self.name} has {'x'.join(map(str, whole.shape)) or 1} elements, and none at {key}"
            ) from None
        part = Elements(self.name, self.origin, self._memory, self._junk, self.dtype, self.full_shape)
        part._chosen, part.is_part, part.is_mask = chosen, True, self.is_mask
        return part

    GetValue = __call__ = __getitem__

    def ReinterpretCast(self, dtype: Any) -> "Elements":
        start, stop = self.span()
        name = f"{self.name}[{self.first}:]" if start else self.name
        return Elements(name, self.origin + start, self._memory[start:stop], self._junk[start:stop], as_dtype(dtype))

    view = ReinterpretCast

    def as_mask(self, width: int) -> "Elements":
        """A mask register's bytes as lanes, each of which goes by its lowest bit."""
        lanes = self.ReinterpretCast(f"uint{8 * width}")
        lanes.is_mask = True
        return lanes

    @property
    def whole_bytes(self) -> int:
        return len(self._memory)

    @property
    def ndim(self) -> int:
        return self._chosen.ndim if self.is_part else len(self.full_shape)

    def GetSize(self) -> int:
        return self._chosen.size

    __len__ = GetSize

    @property
    def first(self) -> int:
        """The flat index, in the whole tensor, of the first of these."""
        return int(self._chosen.ctypes.data - self._memory.ctypes.data) // self.dtype.itemsize if len(self) else 0

    def indices(self, which: Array) -> Array:
        """The same of any of these."""
        coordinates = np.unravel_index(which, self._chosen.shape or (1,))
        steps = (each * stride for each, stride in zip(coordinates, self._chosen.strides or (0,), strict=True))
        return np.asarray(self.first + sum(steps) // self.dtype.itemsize)

    def span(self) -> tuple[int, int]:
        """The bytes of the whole tensor that these lie within."""
        ends = self.indices(np.array([0, len(self) - 1])) if len(self) else np.array([0, -1])
        return int(ends.min()) * self.dtype.itemsize, (int(ends.max()) + 1) * self.dtype.itemsize

    def numpy(self) -> Array:
        """A copy of the values."""
        values = self._chosen if self.is_part else self._chosen.reshape(self.full_shape)
        return np.array(values.view(f"u{self.dtype.itemsize}") & 1, BOOL) if self.is_mask else values.copy()

    def is_junk(self) -> Array:
        """Which hold nothing that the kernel put there."""
        bits, offset = np.dtype(f"u{self.dtype.itemsize}"), self.first * self.dtype.itemsize
        junk: Array = np.ndarray(self._chosen.shape, bits, self._junk, offset, self._chosen.strides)
        return np.asarray(junk & 1 if self.is_mask else junk) != 0

    def texts(self, which: Array, style: str = "") -> list[str]:
        """Some of the values in words."""
        at = self.indices(which)
        bits = np.dtype(f"u{self.dtype.itemsize}")
        values, junk = self._memory.view(self.dtype)[at], self._junk.view(bits)[at]
        if self.is_mask:
            values, junk = values.view(bits) & 1, junk & 1
        return ["junk" if is_junk else number(value, style) for value, is_junk in zip(values, junk, strict=True)]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        with np.errstate(all="ignore"):
            return getattr(ufunc, method)(
                *(np.asarray(x) if isinstance(x, Elements) else x for x in inputs), **keywords
            )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a tensor has no attribute {name!r}")
        return getattr(self.numpy(), name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.numpy().reshape(-1))

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy().item())

    def __float__(self) -> float:
        return float(self.numpy().item())

    def __repr__(self) -> str:
        more = ", ..." if len(self) > 8 else ""
        listed = ", ".join(self.texts(np.arange(min(len(self), 8))))
        kind = "mask" if self.is_mask else self.dtype.name
        return f"{kind}[{len(self)}] = [{listed}{more}]" if self._chosen.ndim else listed


def number(value: Any, style: str = "") -> str:
    """The fewest digits that tell a value from its neighbours; or with style x or t its bits, in hex or binary."""
    if style in ("x", "t") and isinstance(value, int):
        return hex(value) if style == "x" else bin(value)
    array = np.asarray(value)
    if style in ("x", "t"):
        bits, width = array.view(f"u{array.itemsize}").item(), array.itemsize
        return f"0x{bits:0{2 * width}x}" if style == "x" else f"{bits:0{8 * width}b}"
    if array.dtype in PACKED:  # a byte holds two
        pair = elements_of(array.reshape(1).view(U8), array.dtype).astype(F32)
        return f"({number(pair[0])} {number(pair[1])})"
    if array.dtype not in REALS and array.dtype not in PARTS:
        return str(int(array))
    return str(array[()]).removesuffix(".0")
