"""silu(x) = x / (1 + exp(-x))."""

import numpy as np

import ascend_emu as ae
from ascend_emu.kernels import references, tolerances
from ascend_emu.kernels.schedule import operator, run_tiles
from ascend_emu.tiling import silu as host
from ascend_emu.tiling.keys import BF16, Route, Variant


@ae.Formula
def convert(v: ae.Values, x: ae.Value) -> ae.Value:
    """A formula's result is cast to the dtype of its destination."""
    return x


def directly(y: ae.LocalTensor, x: ae.LocalTensor, *, count: int, scratch: ae.LocalTensor | None) -> None:
    ae.Silu(y, x, count)


def through_float32(y: ae.LocalTensor, x: ae.LocalTensor, *, count: int, scratch: ae.LocalTensor | None) -> None:
    wide_x = ae.PopStackBuffer(np.float32) if scratch is None else scratch.ReinterpretCast(np.float32)
    wide_y = wide_x[x.GetSize()]
    convert(wide_x, x, count=count)
    ae.Silu(wide_y, wide_x, count)
    convert(y, wide_y, count=count)


def kernel(
    route: Route,
    variant: Variant,
    x: ae.GlobalTensor,
    y: ae.GlobalTensor,
    workspace: ae.GlobalTensor,
    tiling: ae.TilingData,
) -> None:
    run_tiles(through_float32 if variant.output == BF16 else directly, route, variant, [x], y, tiling)


silu = operator(host, kernel, references.silu, tolerance=tolerances.silu)
