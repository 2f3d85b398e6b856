"""The model against published device measurements."""

import json
import re
from pathlib import Path
from statistics import median

import numpy as np
import pytest

import ascend_emu as ae
from ascend_emu.timing.ranges import RANGES
from bench.hardware import errors, threads
from bench.hardware.runs import FAMILIES, Run, load


@pytest.fixture(scope="module")
def judged():
    pytest.importorskip("ziglang", reason="some runs are in C++, and need the extra ascend-emu[cpp]")
    runs = [run for run in load() if not run.is_aside]
    return runs, {run.id: Run(run.row).times() for run in runs}  # copies, so that their streams are let go


def test_the_errors_are_within_their_targets(judged):
    task, vec = (np.abs(errors.errors(*judged, name)) for name in ("task", "vec"))
    assert len(task) == 108
    assert median(task) <= 0.06 and np.mean(task <= 0.15) >= 0.8 and max(task) <= 0.3
    assert median(vec) <= 0.15
    assert errors.misordered(*judged)[0] == []


def test_the_manual_states_the_present_errors(judged):
    page = (Path(__file__).parents[2] / "docs" / "timing.md").read_text("utf-8")
    for label, value in errors.summary(*judged).items():
        assert re.search(rf"^\| {re.escape(label)} \| {re.escape(value)} \|", page, re.MULTILINE), (label, value)


def test_the_figures_are_those_of_the_data_file(shared_data):
    lines = "".join((shared_data / name).read_text() for name in ("hardware_runs.jsonl", "more_runs.jsonl"))
    published = {
        row["id"]: row["measured_us"] | {name: count / 1650 for name, count in row.get("measured_cycles", {}).items()}
        for row in map(json.loads, lines.splitlines())
    }
    for run in (run for run in load() if not run.is_aside):
        assert run.measured == pytest.approx({name: published[run.id][name] for name in run.measured}, rel=1e-3)


def test_the_manual_states_the_present_ranges():
    page = (Path(__file__).parents[2] / "docs" / "timing.md").read_text("utf-8")
    assert all(f"{low:.2f} to {high:.2f}" in page for low, high in RANGES.values())


def test_threads_are_within_their_stated_error():
    sizes = [abs(threads.Run(row).error()) for row in threads.rows()[::4]]
    assert median(sizes) < 0.2 and max(sizes) < 0.6


def _softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)


def _gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


@pytest.mark.parametrize("name, reference", [("softmax-950-2", _softmax), ("gelu1-950-reg", _gelu)])
def test_the_kernels_are_real(name, reference):
    [run] = [run for run in load() if run.id == name]
    kernel, (x, y, row), _ = FAMILIES[run.family](run.row)
    x[...] = np.random.default_rng(0).normal(size=x.shape)
    ae.launch(kernel, x, y, row, block_dim=row["cores"], chip=run.chip)
    np.testing.assert_allclose(y, reference(x.astype(np.float64)), rtol=1e-4, atol=1e-6)
