"""pow(base, exponent). An exponent of one element is read at run time, and some values take a shortcut."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import ascend_emu as ae
from ascend_emu.kernels import references, tolerances
from ascend_emu.kernels.schedule import Compute, operator, run_tiles
from ascend_emu.tiling import pow as host
from ascend_emu.tiling.keys import Route, Variant

_WHOLE_POWERS: dict[float, Callable[[ae.Values, ae.Value], ae.Value]] = {
    2: lambda v, x: v.Mul(x, x),
    3: lambda v, x: v.Mul(v.Mul(x, x), x),
}
_FLOAT_POWERS = _WHOLE_POWERS | {
    0.5: lambda v, x: v.Sqrt(x),
    -0.5: lambda v, x: v.Div(1, v.Sqrt(x)),
    -1: lambda v, x: v.Div(1, x, exact=True),
    -2: lambda v, x: v.Div(1, v.Mul(x, x), exact=True),
}


@ae.Formula
def shortcut(v: ae.Values, x: ae.Value, *, exponent: float) -> ae.Value:
    return x if exponent == 1 else _FLOAT_POWERS[exponent](v, v.Widen(x))


@ae.Formula
def fill(v: ae.Values, number: ae.Value) -> ae.Value:
    return v.Widen(number)


def kernel(
    route: Route,
    variant: Variant,
    base: ae.GlobalTensor,
    exponent: ae.GlobalTensor,
    y: ae.GlobalTensor,
    workspace: ae.GlobalTensor,
    tiling: ae.TilingData,
) -> None:
    if route not in (Route.SCALAR, Route.CONTIGUOUS_SCALAR):
        run_tiles(ae.portable_power, route, variant, [base, exponent], y, tiling)
        return
    b = exponent.GetValue(0)
    run_tiles(to_the_power(b), route, variant, [] if b == 0 else [base], y, tiling)


@lru_cache(maxsize=16, typed=True)  # so that all cores run one and the same function
def to_the_power(b: Any) -> Compute:
    shortcuts = _WHOLE_POWERS if isinstance(b, int) else _FLOAT_POWERS

    def compute(dst: ae.LocalTensor, *x: ae.LocalTensor, **extent: Any) -> None:
        if b == 0:
            fill(dst, 1, **extent)
        elif b == 1 or float(b) in shortcuts:
            shortcut(dst, *x, exponent=float(b), **extent)
        else:
            ae.portable_power(dst, x[0], b, **extent)

    return compute


pow = operator(host, kernel, references.pow, tolerance=tolerances.pow)
