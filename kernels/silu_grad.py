"""silu_grad(dy, x) = dy * s * (1 + x * (1 - s)), where s is the sigmoid of x."""

import ascend_emu as ae
from ascend_emu.kernels import references, tolerances
from ascend_emu.kernels.schedule import operator, run_tiles
from ascend_emu.tiling import silu_grad as host
from ascend_emu.tiling.keys import Route, Variant


@ae.Formula
def gradient(v: ae.Values, dy: ae.Value, x: ae.Value) -> ae.Value:
    x = v.Widen(x)
    exponential = v.Exp(v.Mul(x, -1))
    sigmoid = v.Div(1, v.Add(exponential, 1))
    rest = v.Sub(1, sigmoid)
    factor = v.Add(v.Mul(rest, x), 1)
    slope = v.Mul(sigmoid, factor)
    return v.Mul(v.Widen(dy), slope)


def kernel(
    route: Route,
    variant: Variant,
    dy: ae.GlobalTensor,
    x: ae.GlobalTensor,
    dx: ae.GlobalTensor,
    workspace: ae.GlobalTensor,
    tiling: ae.TilingData,
) -> None:
    run_tiles(gradient, route, variant, [dy, x], dx, tiling)


silu_grad = operator(host, kernel, references.silu_grad, tolerance=tolerances.silu_grad)
