"""How the scalar unit starts the threads of a C++ function, and hands them its arguments."""

from typing import Any, NoReturn

from ascend_emu.api.simt.starting import Grid, dim3, start, thread_pointer
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import REGION_BITS, REGION_MASK
from ascend_emu.core.simt.state import PASSED, pointer
from ascend_emu.cpp.runtime.integers import signed, unsigned
from ascend_emu.cpp.runtime.memory import BYTE
from ascend_emu.cpp.runtime.pointers import STATE, VARIABLES, Address, in_use
from ascend_emu.cpp.runtime.state import State
from ascend_emu.cpp.runtime.unset import Unset
from ascend_emu.cpp.threads.lowering import Lowering
from ascend_emu.cpp.translate.constants import Constants, pieces_of
from ascend_emu.ir import Type
from ascend_emu.ir.types import PTR

_WHOLE = 4096  # bytes of a variable that are passed even if they were never set


def announce(x: int, y: int, z: int) -> None:
    """The call that follows is to start so many threads."""
    STATE.get().threads = dim3(x, y, z)


def conclude() -> None:
    if STATE.get().threads:
        raise Misuse("parameter", "this starts threads of a function that is no SIMT function", "mark it __simt_vf__")


def misplaced(what: str) -> NoReturn:
    message = f"only a thread has {what}, and this code runs on the scalar unit"
    raise Misuse("parameter", message, "put it in a __simt_vf__ function, and start that with asc_vf_call")


class Starter:
    """Stands for the function in translated code."""

    def __init__(self, lowered: Lowering, types: list[Type], constants: Constants) -> None:
        self._code, self._types, self._in_ub = lowered.code, types, [*lowered.in_ub.values()]
        self._globals = [constants.address(name) for name in lowered.globals]

    def __call__(self, state: State, *arguments: Any) -> None:
        threads, state.threads = state.threads, None
        if not isinstance(threads, dim3 | Grid):
            message = f"{self._code.name} is a SIMT function, and is called like any other"
            raise Misuse("parameter", message, f"start it with asc_vf_call<{self._code.name}>(dim3(threads), ...)")
        given = [piece[1:] for pair in zip(self._types, arguments, strict=True) for piece in pieces_of(*pair)]
        given += [(PTR, state.in_ub[key]) for key in self._in_ub] + [(PTR, address) for address in self._globals]
        packer = _Packer(state, len(given))
        packer.words[: len(given)] = [packer.word(*each) for each in given]
        unset = frozenset(k for k, (_, value) in enumerate(given) if isinstance(value, Unset))
        start(self._code, threads, packer.words, unset, state.addresses.table)


class _Packer:
    """Threads cannot reach the scalar unit's variables, so a copy of each that they point to follows the arguments."""

    def __init__(self, state: State, count: int) -> None:
        self._state, self.words, self._places = state, [0] * count, dict[int, int]()

    def word(self, type: Type, value: Any) -> int:
        if isinstance(value, Unset):
            return signed(value.bits, 64)
        if isinstance(value, Address) and isinstance(value.pointer, int):  # it keeps its tensor's bounds
            type, value = PTR, value.pointer
        if type is not PTR:
            return int(signed(self._state.to_bits(value, type), 64))
        if not isinstance(value, int):  # a tensor or a queue, of which a thread can make no use
            return 0
        if value & REGION_MASK:
            return thread_pointer(in_use(value))
        return self._copied(value) if value >> REGION_BITS >= VARIABLES else signed(value >> REGION_BITS, 64)

    def _copied(self, address: int) -> int:
        variable, _, offset = self._state.storage.find(address)
        if (first := address - offset * BYTE) not in self._places:
            cells = self._state.cells(first, variable.size)
            size = max([min(variable.size, _WHOLE), *(at + type.width for at, type, _ in cells)])
            data, place = bytearray(-(-size // 8) * 8), len(self.words) + 1
            self._places[first] = place
            self.words += [size, *[0] * (len(data) // 8)]
            for at, type, value in cells:
                bits = self.word(type, value) if type.bits <= 64 or isinstance(value, Unset) else value
                data[at : at + type.width] = unsigned(bits, 8 * type.width).to_bytes(type.width, "little")
            self.words[place : place + len(data) // 8] = memoryview(data).cast("q")
        return pointer(PASSED + self._places[first], offset)
