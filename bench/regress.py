"""Regression: the cost of a verdict against NumPy's, and of the default suite. Run as `python -m bench.regress`."""

import os
import subprocess
import sys
import time
import tracemalloc
from functools import partial

import numpy as np

import ascend_emu as ae
from ascend_emu.testing import assert_close
from ascend_emu.testing.inputs.values import Filled
from ascend_emu.testing.verdicts.trial import Trial
from bench.measure import best, once, show


def comparing() -> None:
    rows = []
    for dtype, rtol in (("float16", 1e-3), ("float32", 1e-6)):
        for size in (64, 65_536, 4_000_000):
            expected = np.random.default_rng(0).uniform(1, 4, size)
            actual = expected.astype(dtype)
            ours = best(partial(assert_close, actual, expected))
            numpys = best(partial(np.testing.assert_allclose, actual, expected, rtol))
            rows.append((dtype, f"{size:,}", 1e9 * ours / size, ours / numpys))
    show("assert_close", ("dtype", "elements", "ns an element", "times assert_allclose"), rows)


def failing() -> None:
    """An operator's verdict on 8192 x 7168 bfloat16, with its reference and without its kernel."""
    x = Filled.parse("bfloat16:8192x7168").array(0, 0)
    expected = x.astype(np.float64) * 1.1
    op = ae.Operator(
        "scale",
        outputs=lambda x: x,
        tiling=lambda x, *, chip: ae.Plan(0, 1),
        kernels={0: lambda x, y, workspace, tiling: None},
        reference=lambda some: expected if some is x else some.astype(np.float64) * 1.1,
    )
    trial, right, rows = Trial(op, [x], {}), expected.astype(x.dtype), []
    one_column = np.where(np.arange(7168) == 7, 0, right)
    for name, output in {"right": right, "one column": one_column, "zeros": 0, "NaN": np.nan}.items():
        trial.outputs["y"][...] = output
        seconds = once(partial(trial.judge, trace=False), time.process_time)
        tracemalloc.start()
        trial.judge(trace=False)
        rows.append((name, seconds, tracemalloc.get_traced_memory()[1] >> 20))
        tracemalloc.stop()
    table = [(name, seconds / rows[0][1], peak) for name, seconds, peak in rows]
    show("a verdict on 8192 x 7168 bfloat16", ("output", "times a pass", "MiB beyond the arrays"), table)


def suite() -> None:
    def run(jobs: int) -> None:
        command = [sys.executable, "-m", "ascend_emu", "regress", "-j", str(jobs)]
        subprocess.run(command, check=True, capture_output=True)

    run(2)  # compiles
    rows = []
    for jobs in (1, 2):
        before = sum(os.times()[2:4])
        rows.append((jobs, once(partial(run, jobs), time.perf_counter), sum(os.times()[2:4]) - before))
    show("ascend-emu regress, all five operators", ("processes", "seconds", "CPU seconds"), rows)


if __name__ == "__main__":
    comparing()
    failing()
    suite()
