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
    code_ns: Real  # to fetch the code of a call that a core comes to for the first time
    first_launch_ns: Real  # what a process's first launch adds

    call_cycles: Real  # for the scalar unit to issue a copy or a vector call
    flag_cycles: Real  # a flag, a barrier or a setting
    queue_cycles: Real  # a queue operation
    read_cycles: Real  # until a GetValue has its result; reads in a row overlap
    write_cycles: Real
    integer_cycles: Real  # for each operation or branch that C++ counts
    float_cycles: Real
    division_cycles: Real  # or a square root
    uncounted_cycles: Real  # in Python, which counts none, the arithmetic that goes with a GetValue or SetValue
    handoff_cycles: Real  # from the vector pipe's last result until the scalar unit may touch UB
    sync_all_ns: Real  # from the last core's arrival until all go on

    overlap_cycles: Real  # between independent vector calls, whose start-ups overlap
    function_cycles: Real  # to start and to drain a vector function
    least_function_cycles: Real
    loop_cycles: Real  # to set a hardware loop up
    window: Real  # register instructions in flight

    copy_cycles: Real  # the least between two copies of one pipe
    core_gbs: Real  # one pipe of one core
    l2_gbs: Real  # all cores together
    hbm_gbs: Real
    l2_latency_ns: Real
    hbm_latency_ns: Real
    loaded_latency_ns: Real  # what a fully busy HBM adds to that
    store_latency_ns: Real
    line_ns: Real  # between short copies of different cores that touch one line of L2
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
    "call_cycles": fitted(7.25, prior=5),
    "flag_cycles": published(1),
    "queue_cycles": fitted(9.4, prior=8),
    "read_cycles": fitted(17.6, prior=15),
    "write_cycles": fitted(2.04, prior=5),
    "integer_cycles": assumed(0.5),  # it issues two at once
    "float_cycles": assumed(4),  # as long as a product takes in a vector register
    "division_cycles": fitted(13, prior=20),
    "uncounted_cycles": fitted(3.77, prior=5),
    "handoff_cycles": fitted(2, prior=20),
    "sync_all_ns": assumed(500),
    "code_ns": fitted(33.3, prior=40),
    "l2_latency_ns": published(130),
}

ASCEND_910B = {
    **BOTH_CHIPS,
    "dispatch_ns": fitted(11.6, prior=11),
    "set_up_ns": fitted(658, prior=1000),
    "first_launch_ns": fitted(8300, prior=5000),
    "overlap_cycles": published(3),
    "line_ns": fitted(42.6, prior=40),
    "copy_cycles": fitted(20.3, prior=27),
    "core_gbs": fitted(123, prior=158),
    "l2_gbs": fitted(4370, prior=5200),
    "hbm_gbs": fitted(1440, prior=1800),
    "hbm_latency_ns": fitted(228, prior=260),
    "loaded_latency_ns": fitted(553, prior=400),
    "store_latency_ns": fitted(119, prior=80),
    "write_back_cost": fitted(1.62, prior=1),
    "l2_ways": assumed(32),
    "sector_bytes": published(512),
    "burst_bytes": fitted(47, prior=0),
    "bypass_bytes": fitted(72.5, prior=0),
    "lockstep_bytes": fitted(126, prior=0),
}

ASCEND_950 = {
    **BOTH_CHIPS,
    "dispatch_ns": published(11),
    "set_up_ns": published(1000),
    "first_launch_ns": fitted(2500, prior=5000),
    "function_cycles": fitted(18.1, prior=20),
    "least_function_cycles": published(49),  # the mean of 896 short calls
    "loop_cycles": fitted(5.42, prior=5),
    "window": fitted(107, prior=110),
    "copy_cycles": fitted(37.9, prior=27),
    "core_gbs": published(211),
    "l2_gbs": published(5200),
    "hbm_gbs": fitted(1630, prior=1600),
    "hbm_latency_ns": fitted(373, prior=260),
    "loaded_latency_ns": fitted(884, prior=400),
    "store_latency_ns": fitted(211, prior=165),
    "write_back_cost": fitted(1.46, prior=1),
    "l2_ways": assumed(8),
    "sector_bytes": published(128),
    "burst_bytes": fitted(13.6, prior=0),
    "line_ns": assumed(0),
    "bypass_bytes": assumed(0),
    "lockstep_bytes": assumed(0),
}

TABLES = {2201: ASCEND_910B, 3510: ASCEND_950}


def figures_of(chip: Chip, **changes: float) -> Figures:
    if chip.arch not in TABLES or chip.l2_mib is None:
        timed = ", ".join(each.name for each in CHIPS if each.arch in TABLES)
        raise InputError(f"there are no timing figures for {chip.name}; estimates are for {timed}")
    return Figures(**{name: figure.value for name, figure in TABLES[chip.arch].items()} | changes)
