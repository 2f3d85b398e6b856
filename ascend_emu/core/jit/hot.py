"""Loops that are compiled only once the work done without them would have paid for it."""

import threading
from collections.abc import Callable
from ctypes import Structure

from ascend_emu.core.jit.structs import numba_type, struct

WORTH_COMPILING = 50_000  # instructions run singly; about as long as loading a loop from disk takes


@struct
class HotLoop(Structure):
    number: int  # from 1
    address: int  # 0 until it is compiled
    patience: int  # compiled code counts this down, and then asks for the loop by its number
    iterations: int  # that it has run


HOT_LOOP = numba_type(HotLoop)
LOOPS: list[tuple[HotLoop, Callable[[], int]]] = []
_lock = threading.Lock()


def when_hot(compile_it: Callable[[], int]) -> HotLoop:
    """`compile_it` gives the address of the code."""
    with _lock:
        LOOPS.append((hot := HotLoop(len(LOOPS) + 1, patience=WORTH_COMPILING), compile_it))
    return hot


def compile_now(number: int) -> None:
    hot, compile_it = LOOPS[number - 1]
    with _lock:
        hot.address = hot.address or compile_it()
