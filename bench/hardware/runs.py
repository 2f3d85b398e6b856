"""Each row of runs.jsonl as a launch, and the model's times for it."""

import json
from functools import cache, cached_property
from pathlib import Path

import numpy as np

import ascend_emu as ae
from ascend_emu.runtime.launch import prepare_launch
from ascend_emu.runtime.settings import current_settings
from ascend_emu.timing import model
from ascend_emu.timing.events import PIPES, Kind
from ascend_emu.timing.figures import figures_of
from ascend_emu.timing.path import CriticalPath
from ascend_emu.timing.ranges import likeness
from bench.hardware import elementwise, register_loops, softmax

_CHIPS = {"910B": ae.chip("Ascend910B1"), "950": ae.chip("Ascend950PR", ub_bytes=262144)}  # two runs use all of UB
_SCALAR = (Kind.ACCESS, Kind.FETCH, Kind.COMPUTE)
_PART = 2048  # elements
_LISTED = (
    "window",
    "loop_cycles",
    "read_cycles",
    "write_cycles",
    "division_cycles",
    "uncounted_cycles",
)


def _add(row):
    """One core's thousands of like tiles, or its millions of scalar calls, are cut short."""
    rows = row["shape"][0] if row["cores"] > 1 else 1 if row["id"].endswith("-0") else 128
    arrays = [np.zeros((rows, row["shape"][1]), np.float16) for _ in range(3)]
    return elementwise.add, [*arrays, row, rows], row["shape"][0] / rows


def _copy_in(row):
    """So are the two million copies of a single row."""
    bands = row["shape"][0] // row["bursts"] // (1 if row["bypass"] else row["cores"])
    scale = 64 if row["bursts"] == 1 else 1
    slices, sweeps = {"5": (1, 4), "6": (4, 4)}.get(row["id"][-1], (1, 1))
    return elementwise.copy_in, [ae.Spec(row["shape"], "float16"), row, bands // scale, slices, sweeps], scale


def _gelu(row):
    kernel = elementwise.gelu if row["cores"] > 1 else elementwise.gelu_one_core
    return kernel, [np.zeros(row["shape"], np.float32), np.zeros(row["shape"], np.float32), row], 1


def _softmax(row):
    return softmax.softmax, [np.zeros(row["shape"], np.float32), np.zeros(row["shape"], np.float32), row], 1


def _mul_or_div(row):
    [count], segment = row["shape"], 1 if row["family"] == "mul" else 256
    split = np.array([-(-count // row["tile_elements"] // row["cores"])], np.int32)
    inputs = [np.ones(count, np.float16), np.ones(count // segment, np.float16)]
    for array in (*inputs, split):
        array.flags.writeable = False
    return elementwise.mul_or_div, [*inputs, np.zeros(count, np.float16), split, row], 1


@cache
def _in_cpp(name):
    return ae.cpp.kernel(Path(__file__).with_name("scalar_work.cpp"), name)


def _batches(row):
    return int(row["id"].rpartition("-b")[2])


def _negate(row):
    tiles = 12 * _batches(row)
    arrays = [np.zeros(8192 * tiles, np.uint8) for _ in range(2)]
    return _in_cpp("negate"), [*arrays, np.array([-(-tiles // row["cores"]), tiles], np.uint32)], 1


def _scalar_loop(row):
    """A part of one tile stands for all the tiles of the busiest of 20 cores."""
    flags = np.random.default_rng(0).integers(0, 2, _PART, np.uint8)
    arrays = [flags.astype(np.float16), np.ones(_PART, np.float16)]
    arrays = [flags, *arrays, arrays[1].copy()] if row["family"] == "choose" else [*arrays, flags]
    return _in_cpp(row["family"]), [*arrays, _PART], -(-12 * _batches(row) // 20) * 8192 / _PART


def _interleave(row):
    bits = int(row["id"][-2:])
    arrays = [np.zeros(_PART, f"uint{width}") for width in (bits, bits, 2 * bits)]
    return _in_cpp(f"interleave<uint{bits}_t, uint{2 * bits}_t>"), [*arrays, _PART], 2**24 / 40 / _PART


def _histogram(row):
    arrays = [np.random.default_rng(0).random(_PART, np.float32), np.zeros(100, np.int32)]
    return _in_cpp("histogram"), [*arrays, _PART, 100, 0.0, 1.0], 250_000 / _PART


def _row_by_row(row):
    rows, widths = 256 * min(_batches(row), 8), (384, 1) if row["family"] == "row_sum" else (1, 384)
    arrays = [np.ones((rows, width), np.float16) for width in widths]
    return _in_cpp(row["family"]), [*arrays, rows, 384], 256 * _batches(row) / rows


def _quantise(row):
    """Cores that go round many times are cut short to a few rounds. The clock is not stated, and is assumed."""
    total, is_single = int(row["id"].split("-")[2]), row["id"].endswith("single")
    whole = -(-total // 40)
    share = min(whole, 6 if is_single else 48)
    rows = total if share == whole else 40 * share
    batch = 1 if is_single else min(share, 12)
    arrays = [np.ones((rows, 512), np.float32), np.arange(16, dtype=np.float32), np.zeros((rows, 320), np.uint8)]
    return _in_cpp("quantise"), [*arrays, rows, share, batch], whole / share


def _in_registers(kernel):
    return lambda row: (kernel, [row["id"].rpartition("-")[2]], 1)


FAMILIES = {
    "add": _add,
    "copy_in": _copy_in,
    "gelu": _gelu,
    "softmax": _softmax,
    "gelu_one_core": _gelu,
    "broadcast_div": _mul_or_div,
    "mul": _mul_or_div,
    "negate": _negate,
    "unpack_bits": _scalar_loop,
    "choose": _scalar_loop,
    "interleave": _interleave,
    "histogram": _histogram,
    "row_sum": _row_by_row,
    "row_fill": _row_by_row,
    "quantise": _quantise,
    "short_softmax": _in_registers(register_loops.softmax),
    "register_broadcast": _in_registers(register_loops.broadcast),
    "register_reduce": _in_registers(register_loops.reduce),
}


class Run:
    """Keeps each stage of its estimate, so that a fit repeats only those that its constants change."""

    def __init__(self, row, is_aside=False):
        self.is_aside = is_aside
        self.row, self.id, self.family, self.measured = row, row["id"], row["family"], row["measured_us"]
        self.chip = ae.chip(_CHIPS[row["chip"]], cores=row["vector_cores"], clock_mhz=row["clock_mhz"])
        self._work = None

    @cached_property
    def _recorded(self):
        kernel, arguments, scale = FAMILIES[self.family](self.row)
        settings = current_settings(chip=self.chip)
        return model.record(prepare_launch(kernel, arguments, self.row["cores"], settings)), scale

    def _simulate(self, figures):
        (streams, _), mode = self._recorded, self.row["launch"]
        listed = [getattr(figures, name) for name in _LISTED]
        if self._work is None or (self._needs_listing and listed != self._listed):
            self._listed, self._work = listed, model.list_events(streams, figures)
            self._needs_listing = len(self._work.shares) or np.isin(self._work.events["kind"], _SCALAR).any()
            model.pass_through_l2(self._work, figures, warm=mode == "repeated")
        return model.run_pipes(self._work, figures, first=mode == "first")

    def times(self, **changes):
        """Microseconds of the task and of each pipe, with some of the chip's figures changed."""
        times, scale = self._simulate(figures := figures_of(self.chip, **changes)), self._recorded[1]
        once, set_up = times.task, figures.set_up_ns
        if scale > 1:
            set_up += figures.code_ns * self._work.events["is_new"].sum() / len(times.busy)
            once = times.starts[-1] + set_up
        busy = times.busy.mean(axis=0) * scale
        busy[0] -= (scale - 1) * set_up
        return {"task": (once + (times.task - once) * scale) / 1000, **dict(zip(PIPES, busy / 1000, strict=True))}

    def likeness(self):
        """Its key in `RANGES`."""
        if "task" not in self.measured:
            return "vec"
        path = CriticalPath(self._work, self._simulate(figures_of(self.chip))).ns
        return likeness(path | {"launch": path["launch"] / self._recorded[1]}, self._work, self.row["launch"])


def load():
    """The runs; then, set aside, the single first launch that was measured with some of them."""
    rows = [json.loads(line) for line in Path(__file__).with_name("runs.jsonl").read_text().splitlines()]
    firsts = [
        row | {"id": f"{row['id']} (first)", "launch": "first", "measured_us": {"task": row["first_launch_task_us"]}}
        for row in rows
        if "first_launch_task_us" in row
    ]
    return [*map(Run, rows), *(Run(row, is_aside=True) for row in firsts)]
