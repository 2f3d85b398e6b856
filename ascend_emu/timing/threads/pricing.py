"""From what a block has done to its cycles on the vector pipe."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ascend_emu.chips import Chip
from ascend_emu.core.simt.calls import CallOp
from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.regions import Array
from ascend_emu.core.stream.sites import intern
from ascend_emu.isa.instruction import Unit
from ascend_emu.timing.events import HBM, Kind
from ascend_emu.timing.figures import Figures, assumed, fitted
from ascend_emu.timing.threads.meter import SECTOR

# In cycles. `python -m bench.hardware.threads` fits them.
CONSTANTS = {
    "call": fitted(75.1, prior=250),  # beyond that of a vector function
    "instructions": assumed(0.25),  # each of four schedulers issues one in a cycle
    "divisions": fitted(5.33, prior=6),
    "functions": assumed(12),
    "passes": fitted(1.4, prior=1.5),
    "updates": fitted(1.19, prior=1.5),
    "sectors": fitted(2.71, prior=2.9),
    "waits": fitted(121, prior=540),
    "barriers": fitted(154, prior=200),
    "answered": fitted(407, prior=290),
    "posted": fitted(112, prior=100),
}
VALUES = {name: figure.value for name, figure in CONSTANTS.items()}
_IN_CORE = ("instructions", "divisions", "functions", "passes", "updates")


class Measured(NamedTuple):
    """See `Meter.read`."""

    rows: Array
    spots: Array
    hot: Array


def _sum(counts: Array, names: tuple[str, ...], values: Mapping[str, float]) -> Array:
    return np.sum([counts[name] * values[name] for name in names], axis=0)


def memory_ns(measured: Measured, chip: Chip, figures: Figures, warm: bool) -> tuple[float, float]:
    """For how long the threads keep L2 busy, and HBM."""
    moved, fetched = (int(measured.rows["counts"][name].sum()) * SECTOR for name in ("sectors", "fetches"))
    is_held = warm and fetched < (chip.l2_mib or 0) * 2**20
    return moved / figures.l2_gbs, 0 if is_held else fetched / figures.hbm_gbs


def _cycles_of_blocks(
    measured: Measured, chip: Chip, figures: Figures, warm: bool, values: Mapping[str, float]
) -> tuple[Array, Array]:
    """A block's own costs add up, unless what it shares with other cores is slower still. Also where that is HBM."""
    counts, cores = measured.rows["counts"], measured.rows["core"] % chip.cores

    def share_of(total: float, own: Array) -> Array:
        return total * own / max(np.bincount(cores, own).max(), 1)

    in_hbm = share_of(memory_ns(measured, chip, figures, warm)[1] * chip.clock_mhz / 1000, counts["fetches"])
    # The updates of one sector queue, whichever cores they come from.
    hottest = (measured.hot @ [values["answered"], values["posted"]]).max(initial=0)
    queued = share_of(hottest, _sum(counts, ("answered", "posted"), values))
    rest = np.maximum(_sum(counts, (*_IN_CORE, "sectors", "waits", "barriers"), values), queued)
    return np.maximum(rest, in_hbm), in_hbm > rest


def are_calls(events: Array) -> Array:
    return np.isin(events["op"], [op.id for op in OPS if op.unit is Unit.THREADS]) & (events["kind"] == Kind.VECTOR)


def price(
    events: Array, measured: Measured, chip: Chip, figures: Figures, warm: bool, values: Mapping[str, float] = VALUES
) -> None:
    """Sets the work of the events that are calls."""
    rows = measured.rows
    cycles, is_in_hbm = _cycles_of_blocks(measured, chip, figures, warm, values)
    keys = np.column_stack([rows["core"] % chip.cores, rows["core"], rows["step"]])
    _, calls, blocks = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    chosen = np.flatnonzero(are_calls(events))
    # A whole kernel has no call, but each of its further blocks is set up afresh.
    fixed = (
        np.where(events["site"][chosen] > 0, values["call"], 0)
        + (blocks - 1) * figures.set_up_ns * chip.clock_mhz / 1000
    )
    events["work"][chosen] = np.bincount(calls.ravel(), cycles) + fixed
    events["limit"][chosen] = HBM * (2 * np.bincount(calls.ravel(), cycles * is_in_hbm) > events["work"][chosen])
    events["stall"][chosen] = events["latency"][chosen] = 0


class Share(NamedTuple):
    """One access or barrier in the source; or the first line of a whole kernel, for its arithmetic."""

    site: int  # within its function
    call_site: int
    spot: Array
    nanoseconds: float  # on all cores


def shares(events: Array, measured: Measured | None) -> Iterator[Share]:
    """What is left of a call's time is arithmetic."""
    if measured is None:
        return
    calls, counts, everywhere = events[are_calls(events)], measured.rows["counts"], measured.spots
    wait = VALUES["waits"] * counts["waits"].sum() / max(everywhere["counts"]["waits"].sum(), 1)
    rest = _sum(counts, _IN_CORE[:3], VALUES).sum() / max(everywhere["accesses"].sum(), 1)
    for op in (OPS[each] for each in np.unique(calls["op"])):
        spots, own = everywhere[everywhere["op"] == op.id], calls[calls["op"] == op.id]
        if isinstance(op, CallOp) and len(spots):
            costs = _sum(spots["counts"], ("passes", "updates", "sectors", "barriers", "answered", "posted"), VALUES)
            costs = costs + spots["counts"]["waits"] * wait
            times = costs / (costs.sum() + rest * spots["accesses"].sum()) * own["busy"].sum()
            for spot, time in zip(spots, times.tolist(), strict=True):
                yield Share(op.compiled.sites(0)[spot["point"]], int(own["site"][0]), spot, time)
            if not own["site"][0]:
                yield Share(intern(op.compiled.code.site), 0, np.zeros_like(spots)[0], own["busy"].sum() - times.sum())
