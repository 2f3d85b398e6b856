"""lerp(start, end, weight) = start + weight * (end - start)."""

import ascend_emu as ae
from ascend_emu.kernels import references, tolerances
from ascend_emu.kernels.schedule import operator, run_tiles
from ascend_emu.tiling import lerp as host
from ascend_emu.tiling.keys import Route, Variant


@ae.Formula
def interpolate(v: ae.Values, start: ae.Value, end: ae.Value, weight: ae.Value) -> ae.Value:
    """Measured from the nearer end, so that weights of 0 and 1 give the ends exactly."""
    start, end, weight = v.Widen(start), v.Widen(end), v.Widen(weight)
    is_nearer_start = weight < 0.5
    span = v.Sub(end, start)
    from_start = v.Fma(weight, span, start)
    from_end = v.Fma(v.Sub(weight, 1), span, end)
    return v.Select(is_nearer_start, from_start, from_end)


def kernel(
    route: Route,
    variant: Variant,
    start: ae.GlobalTensor,
    end: ae.GlobalTensor,
    weight: ae.GlobalTensor,
    y: ae.GlobalTensor,
    workspace: ae.GlobalTensor,
    tiling: ae.TilingData,
) -> None:
    run_tiles(interpolate, route, variant, [start, end, weight], y, tiling)


lerp = operator(host, kernel, references.lerp, tolerance=tolerances.lerp)
