"""The constants of the model, one table for each chip.

A *published* figure is the vendor's, or plain arithmetic on the vendor's. An *assumed* one has no measurement behind
it. A *fitted* one comes from `python -m bench.hardware.fit`, which starts from its `prior`: a nominal figure, a round
guess, or 0 for an effect that only the runs show.
"""

from ctypes import Structure, c_double
from typing import Annotated, Any, Literal, NamedTuple

from ascend_emu.chips import CHIPS, Chip
from ascend_emu.core.jit.structs import struct
from ascend_emu.errors import InputError

Real = Annotated[Any, c_double]


@struct
class Figures(Structure):
    """A table as compiled code reads it. GB/s are bytes a nanosecond."""

    launch_ns: Real  # scheduling and completion, outside any core
    dispatch_ns: Real  # from one core's start to the next one's
    set_up_ns: Real  # on the scalar unit, before a block's first instruction
    first_launch_ns: Real  # what a process's first launch adds

    call_cycles: Real  # for the scalar unit to issue a copy or a vector call
    flag_cycles: Real  # a flag, a barrier or a setting
    queue_cycles: Real  # a queue operation
    access_cycles: Real  # a GetValue or SetValue, with its share of the arithmetic around it
    handoff_cycles: Real  # from the vector pipe's last result until the scalar unit may touch UB
    sync_all_ns: Real  # from the last core's arrival until all go on

    overlap_cycles: Real  # between independent vector calls, whose start-ups overlap
    function_cycles: Real  # to start and to drain a vector function
    window: Real  # register instructions in flight

    copy_cycles: Real  # the least between two copies of one pipe
    core_gbs: Real  # one pipe of one core
    l2_gbs: Real  # all cores together
    hbm_gbs: Real
    l2_latency_ns: Real
    hbm_latency_ns: Real
    loaded_latency_ns: Real  # what a fully busy HBM adds to that
    store_latency_ns: Real
    write_back_cost: Real  # of a byte written to HBM, in bytes read
    l2_ways: Real  # chosen to give the published hit rates
    sector_bytes: Real  # the least that L2 fetches, and that a pipe moves for a burst
    burst_bytes: Real  # what a burst that misses L2 costs HBM beyond its data
    bypass_bytes: Real  # the same, for one that bypasses L2
    lockstep_bytes: Real  # more, if another core reads the same address at the same time


class Figure(NamedTuple):
    value: float
    status: Literal["published", "fitted", "assumed"]
    prior: float = 0


def published(value: float) -> Figure:
    return Figure(value, "published")


def assumed(value: float) -> Figure:
    return Figure(value, "assumed")


def fitted(value: float, prior: float) -> Figure:
    return Figure(value, "fitted", prior)


BOTH_CHIPS = {
    "launch_ns": published(460),  # for 910B
    "call_cycles": fitted(8.21, prior=5),
    "flag_cycles": published(1),
    "queue_cycles": assumed(8),
    "access_cycles": fitted(10.6, prior=10),
    "handoff_cycles": fitted(12, prior=20),
    "sync_all_ns": assumed(500),
    "l2_latency_ns": published(130),
}

ASCEND_910B = {
    **BOTH_CHIPS,
    "dispatch_ns": fitted(12, prior=11),
    "set_up_ns": fitted(704, prior=1000),
    "first_launch_ns": fitted(8390, prior=5000),
    "overlap_cycles": published(3),
    "copy_cycles": fitted(20.2, prior=27),
    "core_gbs": fitted(119, prior=158),
    "l2_gbs": fitted(4460, prior=5200),
    "hbm_gbs": fitted(1450, prior=1800),
    "hbm_latency_ns": fitted(221, prior=260),
    "loaded_latency_ns": fitted(556, prior=400),
    "store_latency_ns": fitted(106, prior=80),
    "write_back_cost": fitted(1.64, prior=1),
    "l2_ways": assumed(32),
    "sector_bytes": published(512),
    "burst_bytes": fitted(51, prior=0),
    "bypass_bytes": fitted(72.8, prior=0),
    "lockstep_bytes": fitted(128, prior=0),
}

ASCEND_950 = {
    **BOTH_CHIPS,
    "dispatch_ns": published(11),
    "set_up_ns": published(1000),
    "first_launch_ns": fitted(2400, prior=5000),
    "function_cycles": published(35),
    "window": fitted(114, prior=110),
    "copy_cycles": fitted(37.7, prior=27),
    "core_gbs": published(211),
    "l2_gbs": published(5200),
    "hbm_gbs": fitted(1620, prior=1600),
    "hbm_latency_ns": fitted(372, prior=260),
    "loaded_latency_ns": fitted(997, prior=400),
    "store_latency_ns": fitted(210, prior=165),
    "write_back_cost": fitted(1.45, prior=1),
    "l2_ways": assumed(8),
    "sector_bytes": published(128),
    "burst_bytes": fitted(13.1, prior=0),
    "bypass_bytes": assumed(0),
    "lockstep_bytes": assumed(0),
}

TABLES = {2201: ASCEND_910B, 3510: ASCEND_950}


def figures_of(chip: Chip, **changes: float) -> Figures:
    if chip.arch not in TABLES or chip.l2_mib is None:
        timed = ", ".join(each.name for each in CHIPS if each.arch in TABLES)
        raise InputError(f"there are no timing figures for {chip.name}; estimates are for {timed}")
    return Figures(**{name: figure.value for name, figure in TABLES[chip.arch].items()} | changes)
