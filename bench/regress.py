"""Regression: the cost of a verdict against NumPy's, and of the default suite. Run as `python -m bench.regress`."""

import os
import subprocess
import sys
import time
from functools import partial

import numpy as np

from ascend_emu.testing import assert_close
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
    suite()
