"""silu(x) = x / (1 + exp(-x)), written out in the vendor's primitives. It gives the bits of `ae.Silu`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.kernels import references, tolerances
from ascend_emu.kernels.schedule import operator, run_tiles
from ascend_emu.tiling import silu as host
from ascend_emu.tiling.keys import BF16, Route, Variant

REPEAT_BYTES = 256  # in one repeat, and in one register
MAX_REPEATS = 255  # repeatTime has eight bits


def steps(unit: Any, y: Any, x: Any, *extent: Any, barrier: Callable[[], None] = lambda: None) -> None:
    """The arithmetic. `unit` is `ae` for tensors in UB or `Reg` for registers, and `extent` says which lanes."""
    unit.Muls(y, x, -1.0, *extent)
    barrier()
    unit.Exp(y, y, *extent)
    barrier()
    unit.Adds(y, y, 1.0, *extent)
    barrier()
    unit.Div(y, x, y, *extent)
    barrier()


def over_ub(y: ae.LocalTensor, x: ae.LocalTensor, count: int) -> None:
    """Groups of 255 whole repeats, then the remaining repeats, then one repeat under a tail mask."""
    lanes, barrier = REPEAT_BYTES // x.dtype.itemsize, partial(ae.PipeBarrier, ae.PIPE_V)
    repeats, tail = divmod(count, lanes)
    for first in range(0, repeats, MAX_REPEATS):
        steps(ae, y[first * lanes], x[first * lanes], lanes, min(MAX_REPEATS, repeats - first), barrier=barrier)
    if tail:
        steps(ae, y[count - tail], x[count - tail], tail, 1, barrier=barrier)
        ae.ResetMask()


@ae.vector_function
def register_loop(dst: ae.Pointer, src: ae.Pointer, count: int) -> None:
    """One register a turn. The mask counts the elements down, and so becomes the tail mask in the last turn."""
    lanes = REPEAT_BYTES // src.dtype.itemsize
    y, x, left = Reg.RegTensor(src.dtype), Reg.RegTensor(src.dtype), Reg.Counter(count)
    for i in Reg.range((count + lanes - 1) // lanes):
        mask = Reg.UpdateMask(left, src.dtype)
        Reg.LoadAlign(x, src + lanes * i)
        steps(Reg, y, x, mask)
        Reg.StoreAlign(dst + lanes * i, y, mask)


def in_registers(y: ae.LocalTensor, x: ae.LocalTensor, count: int) -> None:
    register_loop(y.GetPhyAddr(), x.GetPhyAddr(), count)


@ae.Formula
def convert(v: ae.Values, x: ae.Value) -> ae.Value:
    """A formula's result is cast to the dtype of its destination."""
    return x


def compute(
    form: Callable[..., None], y: ae.LocalTensor, x: ae.LocalTensor, *, count: int, scratch: ae.LocalTensor | None
) -> None:
    if x.dtype != BF16:
        return form(y, x, count)
    wide_x = ae.PopStackBuffer(np.float32) if scratch is None else scratch.ReinterpretCast(np.float32)
    wide_y = wide_x[x.GetSize()]
    convert(wide_x, x, count=count)
    form(wide_y, wide_x, count)
    convert(y, wide_y, count=count)


ON_950, ON_OLDER_CHIPS = partial(compute, in_registers), partial(compute, over_ub)


def kernel(
    route: Route,
    variant: Variant,
    x: ae.GlobalTensor,
    y: ae.GlobalTensor,
    workspace: ae.GlobalTensor,
    tiling: ae.TilingData,
) -> None:
    run_tiles(ON_950 if route.on_950 else ON_OLDER_CHIPS, route, variant, [x], y, tiling)


silu = operator(host, kernel, references.silu, tolerance=tolerances.silu)
