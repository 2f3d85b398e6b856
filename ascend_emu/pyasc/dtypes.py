"""pyasc's element types."""

import struct
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from ascend_emu.dtypes import ALL, BF16, BOOL, DType
from ascend_emu.errors import InputError


def _wrapping(dtype: DType) -> Callable[[Any], int]:
    low, span = int(np.iinfo(dtype).min), 1 << 8 * dtype.itemsize

    def wrap(value: Any) -> int:
        return (int(value) - low) % span + low

    return wrap


def _rounding(dtype: DType) -> Callable[[Any], float]:
    layout = struct.Struct(f"={dtype.char}")

    def round_to(value: Any) -> float:
        try:
            return float(layout.unpack(layout.pack(value))[0])
        except OverflowError:
            return float(value * np.inf)

    return round_to


class DataType:
    """Compares by name: `DataType("int32")` is `int32`."""

    name: str
    native: DType
    convert: Callable[[Any], Any]  # as a C cast would

    def __new__(cls, name: str) -> "DataType":
        if name not in _BY_NAME:
            raise InputError(f"pyasc has no data type {name!r}; it has {', '.join(_BY_NAME)}")
        return _BY_NAME[name]

    def sizeof(self) -> int:
        return self.native.itemsize

    @property
    def bitwidth(self) -> int:
        return 1 if self.native == BOOL else 8 * self.sizeof()

    def is_float(self) -> bool:
        return self.native.kind == "f"

    def is_int(self) -> bool:
        return self.native.kind != "f"

    def is_signed(self) -> bool:
        return self.native.kind in "ib"

    def is_unsigned(self) -> bool:
        return self.native.kind == "u"

    def is_numeric(self) -> bool:
        return True

    def __repr__(self) -> str:
        return self.name


def _define(dtype: DType) -> DataType:
    made = object.__new__(DataType)
    made.name, made.native = "int1" if dtype == BOOL else dtype.name, dtype
    made.convert = bool if dtype == BOOL else _rounding(dtype) if dtype.kind == "f" else _wrapping(dtype)
    return made


OF_NATIVE = {dtype: _define(dtype) for dtype in ALL if dtype != BF16}
_BY_NAME = {each.name: each for each in OF_NATIVE.values()}
_ALIASES = {
    "bit": "int1",
    "bool_": "int8",
    "int_": "int32",
    "half": "float16",
    "float_": "float32",
    "double": "float64",
}
KnownTypes = SimpleNamespace(**_BY_NAME, **{alias: _BY_NAME[name] for alias, name in _ALIASES.items()})

globals().update(vars(KnownTypes))
__all__ = ["DataType", "KnownTypes", *vars(KnownTypes)]
