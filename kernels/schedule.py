"""The loop that all five operators share: bring a tile of each input into UB, compute, send the result out."""

from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import ascend_emu as ae
from ascend_emu.kernels import tiles
from ascend_emu.kernels.streams import ByGather, ByNddma, Inbound, Outbound, reserve
from ascend_emu.tiling.keys import U8, Route, Variant

Compute = Callable[..., None]  # called as a Formula is

_SHARES: dict[Route, Callable[[Any], tiles.Share]] = {
    Route.NDDMA: tiles.broadcast,
    Route.NDDMA_LOOPS: tiles.broadcast,
    Route.SCALAR: tiles.with_scalar,
    Route.ELEMENTWISE: tiles.elementwise,
    Route.CONTIGUOUS: tiles.shared_evenly,
    Route.CONTIGUOUS_GATHER: tiles.shared_evenly,
    Route.CONTIGUOUS_SCALAR: tiles.shared_evenly,
}


def operator(
    tiling: ModuleType, kernel: Callable[..., None], reference: Callable[..., Any], **details: Any
) -> ae.Operator:
    """Each key runs `kernel` with the route and the dtypes that it stands for."""
    return ae.Operator(
        tiling.KEYS.name,
        outputs=tiling.outputs,
        tiling=tiling.tiling,
        kernels={key: partial(kernel, *parameters) for key, parameters in tiling.KEYS.table.items()},
        meanings=tiling.KEYS.meanings(),
        reference=reference,
        replay=True,
        recheck=False,  # Gather's offsets follow from the shapes
        **details,
    )


def run_tiles(
    compute: Compute,
    route: Route,
    variant: Variant,
    inputs: Sequence[ae.GlobalTensor],
    y: ae.GlobalTensor,
    tiling: Any,
    mask: ae.GlobalTensor | None = None,
) -> None:
    """Works from the core's first tile, because seen from there most cores' shares are alike."""
    share = _SHARES[route](tiling)
    origin, moved = share.origin(tiling), share.earliest_alike(tiling)
    sources = [gm[start] for gm, start in zip(inputs, origin, strict=False)]
    _run_share(
        compute, route, variant, tiling, moved, y[origin[-1]], None if mask is None else mask[origin[-1] // 8], *sources
    )


@ae.relocatable
def _run_share(
    compute: Compute,
    route: Route,
    variant: Variant,
    tiling: Any,
    share: tiles.Share,
    y: ae.GlobalTensor,
    mask: ae.GlobalTensor | None,
    *inputs: ae.GlobalTensor,
) -> None:
    pipe, elements = ae.TPipe(), tiling.ubFactor if route is Route.SCALAR else tiling.elemNum
    scratch = None if route.on_950 or not tiling.scratchBytes else reserve(pipe, U8, tiling.scratchBytes)
    readers: list[Inbound] = []
    for number, (gm, dtype) in enumerate(zip(inputs, variant.inputs, strict=False)):
        if route in (Route.NDDMA, Route.NDDMA_LOOPS) and _is_repeated(tiling, number):
            readers.append(ByNddma(pipe, gm, dtype, tiling, number))
        elif route is Route.CONTIGUOUS_GATHER and _is_repeated(tiling, number):
            assert scratch is not None
            readers.append(ByGather(pipe, gm, dtype, tiling, number, scratch))
        else:
            readers.append(Inbound(pipe, gm, dtype, elements))
    writer = Outbound(pipe, y, variant.output, elements)
    mask_writer = None if mask is None else Outbound(pipe, mask, U8, elements, packed=8)

    for tile in share.tiles(tiling):
        sources = [reader.take(start, tile) for reader, start in zip(readers, tile.starts, strict=False)]
        result = writer.open()
        if mask_writer:
            bits = mask_writer.open()
            compute((result, bits), *sources, count=tile.size, scratch=scratch)
            mask_writer.send(bits, tile)
        else:
            compute(result, *sources, count=tile.size, scratch=scratch)
        for reader, source in zip(readers, sources, strict=True):
            reader.release(source)
        writer.send(result, tile)


def _is_repeated(tiling: tiles.AxisTiling, number: int) -> bool:
    return tiling.inputStrides[number][tiling.ubSplitAxis] != tiling.outputStrides[tiling.ubSplitAxis]
