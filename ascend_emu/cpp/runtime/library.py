"""The functions that a kernel may call without defining them: a little of the C library, and LLVM's intrinsics."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.cpp.runtime import floats, integers, texts
from ascend_emu.cpp.runtime.integers import unsigned
from ascend_emu.cpp.runtime.state import State
from ascend_emu.ir.types import Type

# Only those whose results IEEE 754 fixes, so that all hosts agree.
_MATHEMATICS: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "fabs": np.fabs,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "fmod": np.fmod,
    "copysign": np.copysign,
    "round": lambda x: np.trunc(x) + np.copysign(abs(x - np.trunc(x)) >= 0.5, x),
    **dict.fromkeys(("rint", "nearbyint", "roundeven"), np.rint),
    **dict.fromkeys(("fmin", "minnum"), np.fmin),
    **dict.fromkeys(("fmax", "maxnum"), np.fmax),
}
_CLASSES = (0x200, 0x100, 0x80, 0x40), (0x4, 0x8, 0x10, 0x20)  # infinite, normal, subnormal and zero, by sign
_SMALLEST_NORMAL = {"half": 2.0**-14, "bfloat": 2.0**-126, "float": 2.0**-126, "double": 2.0**-1022}


def _assert_fail(state: State, condition: int, *_: int) -> NoReturn:
    raise Misuse("parameter", f"the assertion `{state.text(condition)}` has failed")


def _abort(state: State, *_: Any) -> NoReturn:
    raise Misuse("parameter", "the kernel aborts")


def _trap(state: State) -> NoReturn:
    raise Misuse("parameter", "the kernel traps, as it does at the end of a function that must return a value")


def _copy(state: State, target: int, source: int, nbytes: int, *_: int) -> int:
    state.move(target, source, nbytes)
    return target


def _fill(state: State, target: int, byte: int, nbytes: int, *_: int) -> int:
    state.fill(target, byte, nbytes)
    return target


def _compare(state: State, a: int, b: int, nbytes: int) -> int:
    left, right = state.read(a, nbytes), state.read(b, nbytes)
    return (left > right) - (left < right)


def _is_in_class(name: str, value: float, mask: int) -> bool:
    if value != value:
        return bool(mask & 3)
    size = abs(value)
    kind = 0 if size == np.inf else 1 if size >= _SMALLEST_NORMAL[name] else 2 if size else 3
    return bool(mask & _CLASSES[int(np.signbit(value))][kind])


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **texts.FUNCTIONS,
    "memcmp": _compare,
    "memset": _fill,
    "__cxa_guard_acquire": lambda state, guard: 1,  # the caller has tested the guard
    "__cxa_guard_release": lambda state, guard: state.write(guard, b"\1"),
    **dict.fromkeys(("memcpy", "memmove"), _copy),
    "__assert_fail": _assert_fail,
    "trap": _trap,
    **dict.fromkeys(("abort", "debugtrap", "exit", "__cxa_pure_virtual"), _abort),
    **dict.fromkeys(("__cxa_atexit", "is.constant"), lambda *_: 0),
    "expect": lambda state, value, *_: value,
}


def library_function(symbol: str, operand: Type | None) -> Callable[..., Any] | None:
    """It takes the core's state first. `operand` is the type of its first argument."""
    name = re.sub(r"^llvm\.|\.inline|(\.(p0|[if]\d+|bf16))+$", "", symbol)
    if name in _FUNCTIONS or operand is None:
        return _FUNCTIONS.get(name)
    if operand.name in floats.ROUND:
        if name == "is.fpclass":
            return lambda state, value, mask: _is_in_class(operand.name, value, mask)
        if function := _MATHEMATICS.get(name) or _MATHEMATICS.get(name.removesuffix("f")):
            return lambda state, *values: floats.ROUND[operand.name](floats.with_numpy(function, *values))
        return None
    on_integers: dict[str, Callable[..., Any]] = {
        **dict.fromkeys(("abs", "labs", "llabs"), lambda a, *_: integers.signed(abs(a), operand.bits)),
        "smin": min,
        "smax": max,
        "umin": partial(min, key=lambda a: unsigned(a, operand.bits)),
        "umax": partial(max, key=lambda a: unsigned(a, operand.bits)),
        **dict.fromkeys(
            ("ctlz", "cttz", "ctpop", "bswap", "bitreverse"), lambda a, *_: integers.count_bits(name, a, operand.bits)
        ),
    }
    if name.endswith(".with.overflow"):
        return lambda state, a, b: integers.with_overflow(name[:4], a, b, operand.bits)
    return (lambda state, *values: on_integers[name](*values)) if name in on_integers else None
