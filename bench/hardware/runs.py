"""Each row of runs.jsonl as a launch, and the model's times for it."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np

import ascend_emu as ae
from ascend_emu.runtime.launch import prepare_launch
from ascend_emu.runtime.settings import current_settings
from ascend_emu.timing import model
from ascend_emu.timing.events import PIPES
from ascend_emu.timing.figures import figures_of
from bench.hardware import elementwise, softmax

_CHIPS = {"910B": ae.chip("Ascend910B1"), "950": ae.chip("Ascend950PR", ub_bytes=262144)}  # two runs use all of UB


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


FAMILIES = {
    "add": _add,
    "copy_in": _copy_in,
    "gelu": _gelu,
    "softmax": _softmax,
    "gelu_one_core": _gelu,
    "broadcast_div": _mul_or_div,
    "mul": _mul_or_div,
}


class Run:
    """Keeps each stage of its estimate, so that a fit repeats only those that its constants change."""

    def __init__(self, row, is_aside=False):
        self.is_aside = is_aside
        self.row, self.id, self.family, self.measured = row, row["id"], row["family"], row["measured_us"]
        self.chip = ae.chip(_CHIPS[row["chip"]], cores=row["vector_cores"], clock_mhz=row["clock_mhz"])
        self._work = self._window = None

    @cached_property
    def _recorded(self):
        kernel, arguments, scale = FAMILIES[self.family](self.row)
        settings = current_settings(chip=self.chip)
        return model.record(prepare_launch(kernel, arguments, self.row["cores"], settings)), scale

    def times(self, **changes):
        """Microseconds of the task and of each pipe, with some of the chip's figures changed."""
        figures, (streams, scale), mode = figures_of(self.chip, **changes), self._recorded, self.row["launch"]
        if self._work is None or (len(self._work.shares) and self._window != figures.window):
            self._window, self._work = figures.window, model.list_events(streams, figures)
            model.pass_through_l2(self._work, figures, warm=mode == "repeated")
        times = model.run_pipes(self._work, figures, first=mode == "first")
        once = times.starts[-1] + figures.set_up_ns
        busy = times.busy.mean(axis=0) * scale
        busy[0] -= (scale - 1) * figures.set_up_ns
        return {"task": (once + (times.task - once) * scale) / 1000, **dict(zip(PIPES, busy / 1000, strict=True))}


def load():
    """The runs; then, set aside, the single first launch that was measured with some of them."""
    rows = [json.loads(line) for line in Path(__file__).with_name("runs.jsonl").read_text().splitlines()]
    firsts = [
        row | {"id": f"{row['id']} (first)", "launch": "first", "measured_us": {"task": row["first_launch_task_us"]}}
        for row in rows
        if "first_launch_task_us" in row
    ]
    return [*map(Run, rows), *(Run(row, is_aside=True) for row in firsts)]
