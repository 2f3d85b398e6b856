"""Structs that a program defines, to pass to its kernels."""

from typing import Any, ClassVar, Self

from ascend_emu.errors import InputError
from ascend_emu.pyasc.dtypes import DataType
from ascend_emu.pyasc.numbers import number
from ascend_emu.pyasc.session import in_kernel

__all__ = ["Field", "Struct", "StructField"]

_REQUIRED = object()


class Field:
    def __init__(
        self, dtype: DataType, default: Any = _REQUIRED, name: str | None = None, enum: str | None = None
    ) -> None:
        self.dtype, self.default = dtype, default

    def hold(self, value: Any, run_time: bool) -> Any:
        held = number(value, self.dtype)
        return held if run_time else held.native


class StructField(Field):
    def __init__(self, struct_cls: type["Struct"], default: Any = None, name: str | None = None) -> None:
        self.default = struct_cls() if default is None else default

    def hold(self, value: "Struct", run_time: bool) -> "Struct":
        return value.copy(run_time)


class Struct:
    """On the host its fields are plain numbers. In a kernel, which has a copy of its own, they are run-time values."""

    struct_fields: ClassVar[dict[str, Field]]
    _run_time: bool

    def __init_subclass__(cls, pack: int = 8) -> None:
        cls.struct_fields = {name: value for name, value in vars(cls).items() if isinstance(value, Field)}

    def __init__(self, **given: Any) -> None:
        self._run_time = in_kernel()
        values = {name: field.default for name, field in self.struct_fields.items()} | given
        for name, value in values.items():
            if value is _REQUIRED and not self._run_time:
                raise InputError(f"{type(self).__name__} needs a value for {name}")
            setattr(self, name, 0 if value is _REQUIRED else value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "_run_time" and name not in self.struct_fields:
            raise InputError(f"{type(self).__name__} has no field {name}; it has {', '.join(self.struct_fields)}")
        vars(self)[name] = value if name == "_run_time" else self.struct_fields[name].hold(value, self._run_time)

    def copy(self, run_time: bool) -> Self:
        twin = object.__new__(type(self))
        twin._run_time = run_time
        for name in self.struct_fields:
            setattr(twin, name, getattr(self, name))
        return twin

    def create_local(self) -> Self:
        return self.copy(run_time=True)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)}' for name in self.struct_fields)})"
