"""Loops that are compiled only once the work done without them would have paid for it."""

import threading
from ctypes import Structure

from ascend_emu.core.jit.simd import Loop
from ascend_emu.core.jit.structs import numba_type, struct

WORTH_COMPILING = 50_000  # instructions run singly; about as long as loading a loop from disk takes


@struct
class HotLoop(Structure):
    number: int  # from 1
    address: int  # 0 until it is compiled
    patience: int  # compiled code counts this down, and then asks for the loop by its number
    iterations: int  # that it has run


HOT_LOOP = numba_type(HotLoop)
LOOPS: list[tuple[HotLoop, Loop]] = []
_lock = threading.Lock()


def when_hot(loop: Loop) -> HotLoop:
    with _lock:
        LOOPS.append((hot := HotLoop(len(LOOPS) + 1, patience=WORTH_COMPILING), loop))
    return hot


def compile_now(number: int) -> None:
    hot, loop = LOOPS[number - 1]
    with _lock:
        hot.address = hot.address or loop.address("a vector function")
