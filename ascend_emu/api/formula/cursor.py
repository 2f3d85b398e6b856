"""A formula runs as a list of steps, long after its function has returned. This keeps its line and its variables."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ascend_emu.api.formula.program import Program, Step, lifetimes
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.core.stream.sites import graft
from ascend_emu.dtypes import BOOL, U8, DType


class Cursor:
    def __init__(self, program: Program, caller: int) -> None:
        self.program, self._caller = program, caller
        self.module = getattr(sys.modules.get(program.module), "__dict__", {})
        self.held: dict[int, Any] = {}  # the tensor or register of each slot
        self.loop: dict[str, Any] = {}  # other variables: `count`, and in registers `i` and `mask`
        self.move_to(None)

    def move_to(self, step: Step | None) -> None:
        """None is for the instructions around the steps."""
        self._step, self.site = step, graft((step or self.program).site, self._caller)

    def variables(self) -> dict[str, Any]:
        """The live values by name. One without a name is `_N`."""
        step, (first, last, slots) = self._step, lifetimes(self.program)
        now = first[step.result.number] if step else -1
        live = {each for each in self.held if self.program.in_registers or first.get(each, -1) <= now <= last[each]}
        named = {name: slot for name, slot in (step.names if step else ()) if slot.number in live}
        for number in live - {slot.number for slot in named.values()}:
            name, slot = slots[number]
            named[name if name and name not in named else f"_{abs(number)}"] = slot
        values = {name: self._seen_as(self.held[number], dtype) for name, (number, dtype) in named.items()}
        return values | {name: each for name, each in self.loop.items() if name not in values}

    def _seen_as(self, held: Any, dtype: DType) -> Any:
        if not isinstance(held, LocalTensor):
            return held if dtype in (BOOL, held.dtype) else held.ReinterpretCast(dtype)
        plane, count = held.ReinterpretCast(U8 if dtype == BOOL else dtype), self.loop["count"]
        plane.SetSize((count + 7) // 8 if dtype == BOOL else count)
        return plane


def cursor() -> Cursor:
    """That of the formula which is running."""
    running = current().inlined
    assert isinstance(running, Cursor)
    return running


@contextmanager
def running(program: Program, caller: int) -> Iterator[None]:
    core = current()
    core.inlined = Cursor(program, caller)
    try:
        yield
    except Misuse as misuse:
        misuse.site = misuse.site or core.here()
        raise
    finally:
        core.inlined = None
