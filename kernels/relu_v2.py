"""relu_v2(x) = max(x, 0), and a mask with a bit for each x > 0."""

import ascend_emu as ae
from ascend_emu.kernels import references, tolerances
from ascend_emu.kernels.schedule import operator, run_tiles
from ascend_emu.tiling import relu_v2 as host
from ascend_emu.tiling.keys import Route, Variant


@ae.Formula
def rectify(v: ae.Values, x: ae.Value) -> tuple[ae.Value, ae.Condition]:
    is_positive = x > 0
    return v.Relu(x), is_positive


def kernel(
    route: Route,
    variant: Variant,
    x: ae.GlobalTensor,
    y: ae.GlobalTensor,
    mask: ae.GlobalTensor,
    workspace: ae.GlobalTensor,
    tiling: ae.TilingData,
) -> None:
    run_tiles(rectify, route, variant, [x], y, tiling, mask)


relu_v2 = operator(host, kernel, references.relu_v2, tolerance=tolerances.EXACT)
