"""An estimate as files: the vendor profiler's two tables, a trace for Perfetto, and the page."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ascend_emu.isa.mode import REGISTER_ARCH
from ascend_emu.saving import replacing
from ascend_emu.timing import timeline
from ascend_emu.timing.events import PIPES, Kind
from ascend_emu.timing.page import page
from ascend_emu.timing.result import Result

MOST_TRACED = 200_000
_LANES = ("SCALAR", "VECTOR", "MTE2", "MTE3")


def _columns(unit: str, pipes: str) -> list[str]:
    """A pipe with a * also has a bandwidth."""
    suffixes = ("time(us)", "ratio", "active_bw(GB/s)")
    return [f"{unit}_{pipe.strip('*')}_{suffix}" for pipe in pipes.split() for suffix in suffixes[: 2 + ("*" in pipe)]]


def _stalls(unit: str, causes: str) -> list[str]:
    return [f"{unit}_scalar_{cause}_time(us)" for cause in f"single dual {causes} wait_ib wait".split()]


_COLUMNS_950 = [
    *("block_id", "sub_block_id", "aic_time(us)", "aic_total_cycles"),
    *(*_columns("aic", "cube scalar mte1* mte2* mte3* fixpipe*"), "aic_icache_miss_rate"),
    *("aiv_time(us)", "aiv_total_cycles", *_columns("aiv", "vec scalar mte2* mte3*"), "aiv_icache_miss_rate"),
]
_COLUMNS_910B = [
    *("block_id", "sub_block_id", "aic_time(us)", "aic_total_cycles"),
    *(*_columns("aic", "cube mte1 mte2 mte3* fixpipe*"), "aic_icache_miss_rate", *_columns("aic", "scalar")),
    *_stalls("aic", "mte1_stall mte2_stall mte3_stall cube_stall"),
    *("aiv_time(us)", "aiv_total_cycles", *_columns("aiv", "vec mte2* mte3*"), "aiv_icache_miss_rate"),
    *(*_columns("aiv", "scalar"), *_stalls("aiv", "mte2_stall mte3_stall stall_by_ub vector_stall")),
]


def _table(columns: Iterable[str], rows: Iterable[dict[str, Any]]) -> str:
    """What the model does not know is NA, as it is where the vendor's profiler has no figure."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), restval="NA", lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: f"{x:.6f}" if isinstance(x, float) else x for name, x in row.items()} for row in rows)
    return text.getvalue()


def basic_info(estimate: Result) -> str:
    name, clock = estimate.name, round(estimate.chip.clock_mhz)
    row = {
        "Op Name": "'" + name if name.lstrip().startswith(("=", "+", "-", "@")) else name,  # else a formula
        "Op Type": "vector",
        "Task Duration(us)": estimate.task_us,
        "Block Dim": estimate.block_dim,
        **dict.fromkeys(("Mix Block Dim", "Device ID", "PID"), "NA"),
        "Current Freq": clock,
        "Rated Freq": clock,
    }
    return _table(row, [row])


def _core_rows(estimate: Result) -> Iterator[dict[str, Any]]:
    for core, (time, busy) in enumerate(zip(estimate.core_us, estimate.core_pipe_us, strict=True)):
        cycles, events = round(time * estimate.chip.clock_mhz), estimate.work.events[slice(*estimate.work.bounds[core])]
        row = {"block_id": core, "sub_block_id": "vector0", "aiv_time(us)": time, "aiv_total_cycles": cycles}
        for pipe, us in zip(PIPES, busy, strict=True):
            row |= {f"aiv_{pipe}_time(us)": us, f"aiv_{pipe}_ratio": us / time}
            if kind := {"mte2": Kind.LOAD, "mte3": Kind.STORE}.get(pipe):
                copies = events[events["kind"] == kind]
                nbytes = int(copies["nbytes"].astype(np.int64) @ copies["count"])
                row[f"aiv_{pipe}_active_bw(GB/s)"] = nbytes / us / 1000 if us else 0.0
        yield row


def pipe_utilization(estimate: Result) -> str:
    return _table(_COLUMNS_950 if estimate.chip.arch == REGISTER_ARCH else _COLUMNS_910B, _core_rows(estimate))


def _trace_events(core: int, slices: list[timeline.Slice]) -> Iterator[dict[str, Any]]:
    pid = core + 1  # Perfetto keeps 0 for the idle process
    yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": f"core {core}"}}
    yield {"ph": "M", "name": "process_sort_index", "pid": pid, "args": {"sort_index": core}}
    for pipe, lane in enumerate(_LANES):
        yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": 4 * pid + pipe, "args": {"name": lane}}
    causes = {each.cause for each in slices}
    for index, each in enumerate(slices):
        start, end = round(each.start), round(each.end)  # whole nanoseconds, or rounding could make slices overlap
        label = each.label
        event: dict[str, Any] = {"ph": "X", "name": label.name, "cat": "wait" if label.waits else "work", "pid": pid}
        event |= {"tid": 4 * pid + each.pipe, "ts": start / 1000, "dur": (end - start) / 1000}
        event["args"] = {"code": "{}:{}".format(*label.lines[0]) if label.lines else "", "detail": label.detail}
        if index in causes:
            event |= {"bind_id": hex(pid << 32 | index), "flow_out": True}
        yield event
        if each.cause >= 0:  # a flow must end at a slice that starts after its source, which a wait seldom does
            flow = {"bind_id": hex(pid << 32 | each.cause), "flow_in": True}
            yield event | {"name": "released", "ts": end / 1000, "dur": 0} | flow


def trace(estimate: Result) -> str:
    cores = timeline.shown(estimate.work, estimate.times, MOST_TRACED)
    events = [event for core in sorted(cores) for event in _trace_events(core, cores[core])]
    about = {"version": 1, "kernel": estimate.name, "omitted": timeline.omissions(estimate.work, cores)}
    return json.dumps({"displayTimeUnit": "ns", "otherData": about, "traceEvents": events}, separators=(",", ":"))


def save(estimate: Result, folder: Path) -> list[Path]:
    makers = {
        "OpBasicInfo.csv": basic_info,
        "PipeUtilization.csv": pipe_utilization,
        "trace.json": trace,
        "profile.html": page,
    }
    for name, make in makers.items():
        with replacing(folder / name) as draft:
            draft.write_text(make(estimate), encoding="utf-8", errors="backslashreplace")
    return [folder / name for name in makers]
