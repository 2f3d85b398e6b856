"""Tells an estimate what the scalar unit has computed between two calls."""

import inspect
from functools import cache

from ascend_emu.core.dma import scalar
from ascend_emu.core.stream.ops import Op
from ascend_emu.core.stream.scalar_unit import ScalarUnit
from ascend_emu.isa import control

_BITS = 40  # for each count, which are packed into one number
ONE = {name: 1 << _BITS * k for k, name in enumerate(inspect.get_annotations(scalar.ArithmeticRecord))}


@cache
def _op() -> Op:
    return Op(control.ARITHMETIC, scalar.compute)


def issue(core: ScalarUnit, counts: int) -> None:
    core.issue(_op(), *(counts // one % (1 << _BITS) for one in ONE.values()))
