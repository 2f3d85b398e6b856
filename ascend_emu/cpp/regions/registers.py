"""What markers know as `registers`. In C++ a register is known by its address; this binds that to Python's register."""

from typing import Any

from ascend_emu.api import reg
from ascend_emu.api.reg.function import PlainScope
from ascend_emu.api.registers import Counter, Register, RegTensor, scope
from ascend_emu.cpp.runtime.pointers import STATE
from ascend_emu.dtypes import U8, DType


def view(register: Register, kind: type[Register] = RegTensor, dtype: DType | None = None) -> Any:
    made = object.__new__(kind)
    made.dtype, made.ref, made.owner = dtype or U8, register.ref, register  # type: ignore[assignment]
    return made


class RegisterFile:
    """For one plain call. A register is made when it is first used, as most are at once assigned another."""

    def __init__(self) -> None:
        self.bound: dict[int, Register] = {}

    def declare(self, address: int) -> None:
        self.bound.pop(address, None)

    def get(self, address: int) -> Register:
        if address not in self.bound:
            self.bound[address] = self._new(address)
        return self.bound[address]

    def _new(self, address: int) -> Register:
        """A variable is one register in every turn of a loop, and so its loads and stores keep their order."""
        if isinstance(inside := scope(), PlainScope):
            inside.name_after(address)
        return RegTensor(U8)

    def at(self, address: int, kind: type[Register], dtype: DType | None) -> Register:
        return view(self.get(address), kind, dtype)

    def bind(self, address: int, register: Register) -> None:
        self.bound[address] = register

    def take(self, target: int, source: int) -> None:
        """From a temporary, which needs no instruction."""
        register = self.get(source)
        del self.bound[source]
        self.bind(target, register)

    def copy(self, target: int, source: int) -> None:
        reg.Move(view(self.get(target)), view(self.get(source)))

    def counter(self, count: Any) -> Counter:
        return Counter(count)

    def left(self, counter: Counter) -> Any:
        return counter.left


class _Outside(RegisterFile):
    """Outside a region a register can be declared and passed about, but not used."""

    def copy(self, target: int, source: int) -> None:
        pass

    take = copy


class _Current:
    def __getattr__(self, name: str) -> Any:
        return getattr(STATE.get().registers or _Outside(), name)


CURRENT = _Current()
