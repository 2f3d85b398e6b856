"""A Formula runs as a list of steps, long after its function has returned. This recovers its line and variables."""

from collections.abc import Sequence
from functools import lru_cache
from types import FrameType
from typing import Any, NamedTuple

from ascend_emu.api.formula import planes, registers
from ascend_emu.api.formula.program import Program, Slot, Step
from ascend_emu.dtypes import BOOL, U8, DType

_OVER_PLANES = planes.run.__code__
RUNNERS = {id(_OVER_PLANES), id(registers.run.__wrapped__.__code__)}  # type: ignore[attr-defined]


class Held(NamedTuple):
    value: Any
    dtype: DType | None = None  # to see it as
    nbytes: int | None = None  # of a plane, which is part of a longer tensor


class _Slots(NamedTuple):
    slots: dict[int, Slot]
    names: dict[int, str]  # the first that each is given
    made: dict[int, int]  # the step that makes each
    last_uses: dict[int, int]


def is_stand_in(frame: FrameType) -> bool:
    """Whether this is a call that a formula makes in the name of one of its lines."""
    return frame.f_code.co_qualname == "<lambda>" != frame.f_code.co_name


@lru_cache(64)
def _slots_of(program: Program) -> _Slots:
    names = {slot.number: name for step in reversed(program.steps) for name, slot in step.names}
    slots = {slot.number: slot for slot in (*program.inputs, *(step.result for step in program.steps))}
    made = {step.result.number: index for index, step in enumerate(program.steps)}
    return _Slots(slots, names, made, program.last_uses())


def state_of(runner: FrameType, inner: Sequence[FrameType]) -> tuple[Any, dict[str, Held]]:
    """The function that stands for the current line, and the live values by name. One without a name is `_N`."""
    around = {name: value for frame in (runner, *inner[:3]) for name, value in frame.f_locals.items()}
    own, stand_in = runner.f_locals, next(filter(is_stand_in, inner), None)
    program: Any = own["program"]
    step: Step | None = around.get("step")
    if not (stand_in and isinstance(step, Step) and step.call.__code__ is stand_in.f_code):
        step = None
    known = _slots_of(program)
    if runner.f_code is _OVER_PLANES:
        now = known.made[step.result.number] if step else -1
        held = {
            number: tensor
            for number, tensor in own.get("tensors", {}).items()
            if known.made.get(number, -1) <= now <= known.last_uses[number]
        }
    else:
        held = {**own.get("constants", {}), **own.get("held", {})}
        if step and stand_in and step.result.number not in held:
            held[step.result.number] = stand_in.f_locals["operands"][0]
    named = {name: slot for name, slot in (step.names if step else ()) if slot.number in held}
    for number in held.keys() - {slot.number for slot in named.values()}:
        name = known.names.get(number)
        named[name if name and name not in named else f"_{abs(number)}"] = known.slots[number]
    count, variables = around["count"] if runner.f_code is _OVER_PLANES else None, {}
    for name, (number, dtype) in named.items():
        nbytes = None if count is None else (count + 7) // 8 if dtype == BOOL else count * dtype.itemsize
        variables[name] = Held(held[number], U8 if dtype == BOOL else dtype, nbytes)
    loop = {name: Held(own[name]) for name in ("i", "mask", "count") if name in own and name not in named}
    return (step or program).call, variables | loop
