"""The heap of a build for CPU debugging, whose logs make strings. The device has none."""

from collections.abc import Callable
from typing import Any

from ascend_emu.cpp.runtime.integers import known, unsigned
from ascend_emu.cpp.runtime.state import State
from ascend_emu.cpp.runtime.storage import Variable, check_size


def _allocate(state: State, nbytes: int) -> int:
    if spare := state.spare[known(nbytes)]:
        return spare.pop()
    check_size(variable := Variable("", unsigned(nbytes, 64)))
    return state.storage.add(variable)


def _release(state: State, pointer: int, *_: int) -> None:
    if pointer:
        size = state.storage.find(pointer)[0].size
        state.forget(pointer, size)
        state.spare[size].append(pointer)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "_Znwm": _allocate,
    **dict.fromkeys(("_ZdlPv", "_ZdlPvm"), _release),
    # The constructors and destructors of std::allocator<char>, which libstdc++ has compiled already.
    **{f"_ZNSaIcE{each}": lambda *_: None for each in ("C1Ev", "C2Ev", "C1ERKS_", "C2ERKS_", "D1Ev", "D2Ev")},
}
