"""SIMT functions in Python."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, update_wrapper, wraps
from typing import Any, overload

import numpy as np

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.python.keys import token
from ascend_emu.api.python.symbols import Untraceable
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.simt.starting import DATA_CACHE, Grid, dim3, start, thread_pointer
from ascend_emu.api.simt.statements import Reader, read
from ascend_emu.api.simt.values import Address, Number, as_number, constant
from ascend_emu.api.tensors import Tensor
from ascend_emu.chips import whole_number
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.core.simt.state import DEFAULT_BOUND, MAX_THREADS
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import ALL, S64
from ascend_emu.errors import InputError
from ascend_emu.ir import Constant
from ascend_emu.ir.types import I64

_read: dict[Any, Reader] = {}
_MOST_KEPT = 1024


class SimtFunction:
    __wrapped__: Any
    __name__: str
    needs_threads = True

    def __init__(self, function: Callable[..., None], launch_bounds: int) -> None:
        if not inspect.isfunction(function) or inspect.isgeneratorfunction(function):
            raise InputError(f"a SIMT function is a plain function, not {function!r}")
        update_wrapper(self, function)
        self.launch_bounds = whole_number("launch_bounds", launch_bounds, 1, MAX_THREADS)

    def __call__(self, *arguments: Any) -> None:
        raise InputError(
            f"{self.__name__} is a SIMT function: in a kernel, start it with "
            f"asc_vf_call({self.__name__}, dim3(threads), ...); or launch it with block_threads="
        )

    def __on_grid__(self, grid: Grid) -> Callable[..., None]:
        """As a whole kernel."""
        return wraps(self.__wrapped__)(lambda *arguments: self.start(grid, arguments))

    def start(self, threads: dim3 | Grid, arguments: Sequence[Any]) -> None:
        passed = [_passed(each) for each in arguments]
        reader = self._reader(tuple(kind for kind, _ in passed))
        words = [word for _, word in passed if word is not None]
        start(reader.code, threads, [*words, *_placed(reader.arrays, is_whole=isinstance(threads, Grid))])

    def _reader(self, kinds: tuple[Any, ...]) -> Reader:
        try:
            key: Any = (
                token(self.__wrapped__),
                self.launch_bounds,
                *(each if type(each) in (Number, Address) else token(each) for each in kinds),
            )
        except Untraceable:
            key = object()
        if key not in _read:
            if len(_read) >= _MOST_KEPT:
                _read.clear()
            _read[key] = read(self.__wrapped__, kinds)
            _read[key].code.bound = self.launch_bounds
        return _read[key]


def _passed(value: Any) -> tuple[Any, int | None]:
    """What the function is compiled for, and the word that it is given. Numbers and pointers are not compiled in."""
    if isinstance(value, Tensor | Pointer):
        if value.dtype not in ALL:
            raise Misuse("parameter", f"a Python thread takes no pointer to {value.dtype.name}", "view it as uint8")
        return Address(Constant(0, I64), value.dtype), thread_pointer(value.ref)
    if not isinstance(value, int | float | np.generic):
        return value, None
    number = as_number(value)
    if number.dtype == S64 and not -(2**31) <= int(value) < 2**31:
        number = constant(value, S64)
    assert isinstance(number.value, Constant)
    return replace(number, value=Constant(0, number.value.type)), (number.value.value + 2**63) % 2**64 - 2**63


def _placed(arrays: Sequence[tuple[str, int]], is_whole: bool) -> list[int]:
    """Beside a kernel's buffers, shared arrays lie at the far end of what threads leave of UB."""
    core, sizes = current(), [-(-nbytes // BLOCK) * BLOCK for _, nbytes in arrays]
    room = core.grid.chip.ub_bytes - DATA_CACHE
    if sizes and core.free_ub + sum(sizes) > room:
        message = f"the shared arrays need {sum(sizes)} bytes of UB, and {max(room - core.free_ub, 0)} are free"
        raise Misuse("resource", message, f"threads take {DATA_CACHE} bytes as their cache; use smaller arrays")
    at, words = 0 if is_whole else room - sum(sizes), []
    for (name, nbytes), size in zip(arrays, sizes, strict=True):
        words.append(thread_pointer(core.region(at, nbytes, f"the array {name}")))
        at += size
    core.static_top = at if is_whole else core.static_top
    return words


@overload
def simt_function(function: Callable[..., None], *, launch_bounds: int = ...) -> SimtFunction: ...
@overload
def simt_function(*, launch_bounds: int = ...) -> Callable[[Callable[..., None]], SimtFunction]: ...
def simt_function(function: Any = None, *, launch_bounds: int = DEFAULT_BOUND) -> Any:
    """Marks what each thread of a block runs. `launch_bounds` is the most threads that a block may have.

    Its source is compiled for each set of argument types. Start it with `asc_vf_call`, or `launch` it as a kernel.
    """
    return (
        partial(SimtFunction, launch_bounds=launch_bounds)
        if function is None
        else SimtFunction(function, launch_bounds)
    )


def asc_vf_call(function: Callable[..., Any], *arguments: Any) -> None:
    """Calls a function as a vector function; or, with a `dim3` first, starts so many threads of it."""
    if isinstance(function, SimtFunction) and arguments:
        function.start(arguments[0], arguments[1:])
    elif arguments and isinstance(arguments[0], dim3):
        SimtFunction(function, DEFAULT_BOUND).start(arguments[0], arguments[1:])
    else:
        vector_function(getattr(function, "__wrapped__", function))(*arguments)
