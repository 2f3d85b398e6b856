"""A vector function that runs for long can be interrupted, and one that would never end is a fault."""

import _thread
import threading

import numpy as np
import pytest
from check.kit import faults, ub
from reg.registers import cold, run, store

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.dtypes import F32


@ae.vector_function
def count(y, rows, cols, stride=0):
    v, full = Reg.RegTensor(F32), Reg.CreateMask(F32)
    Reg.Duplicate(v, 0.0)
    for _ in Reg.range(rows):
        for _ in Reg.range(cols):
            for _ in Reg.range(cols):
                Reg.Adds(v, v, 1.0, full)
            store(y + stride, v)


def kernel(x, *counts):
    count(ub(0, 64).GetPhyAddr(), *counts)


X = np.zeros(1 << 20, np.uint8)  # large enough for threads
WAYS = {
    "checked": lambda *counts: ae.launch(kernel, X, *counts),
    "unchecked": lambda *counts: ae.launch(kernel, X, *counts, check=False),
    "threads": lambda *counts: ae.launch(kernel, X, *counts, block_dim=4, threads=3),
    "estimate": lambda *counts: ae.estimate(kernel, X, *counts),
}


@pytest.mark.parametrize("way", WAYS)
def test_ctrl_c_stops_a_call_and_the_next_is_right(way):
    WAYS[way](60, 60)
    timer = threading.Timer(0.05, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            WAYS[way](65535, 65535)
    finally:
        timer.cancel()
    assert run(count, np.zeros(64, F32), scalars=(30, 70))[0][0] == 30 * 70 * 70


def test_a_suspended_call_goes_on_where_it_was():
    with cold():
        assert run(count, np.zeros(64, F32), scalars=(30, 70))[0][0] == 30 * 70 * 70


def test_an_estimate_of_a_long_call_grows_with_it():
    short, long = (ae.estimate(kernel, X, rows, 100).task_us for rows in (1, 101))
    assert long - short == pytest.approx(2 * (ae.estimate(kernel, X, 51, 100).task_us - short), rel=1e-3)


def test_wrong_counts_that_overrun_a_tensor_do_not_keep_the_user_waiting():
    assert [each.kind for each in faults(kernel, X, 65535, 65535, 64)] == ["bounds", "resource"]
