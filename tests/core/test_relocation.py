import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ascend_emu as ae


def shifting(runs, reads=False):
    @ae.relocatable
    def share(x, y, count):
        runs.append(count)
        t = ae.LocalTensor(ae.TPosition.VECCALC, 0, 64, np.float32)
        ae.DataCopyPad(t, x, (1, 4 * count, 0, 0))
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.Adds(t, t, x.GetValue(0) if reads else 1, count)
        ae.PipeBarrier(ae.PIPE_ALL)
        ae.DataCopyPad(y, t, (1, 4 * count, 0, 0))

    def kernel(x, y, total):
        first = 50 * ae.GetBlockIdx()
        share(x[first], y[first], min(50, total - first))

    return kernel


def test_python_runs_once_for_each_kind_of_share():
    x, y, runs = np.arange(420, dtype=np.float32), np.zeros(420, np.float32), []
    ae.launch(shifting(runs), x, y, 420, block_dim=9)
    assert_array_equal(y, x + 1)
    assert runs == [50, 20]


def test_a_share_that_reads_a_value_is_not_reused():
    x, y = np.arange(200, dtype=np.float32), np.zeros(200, np.float32)
    x.flags.writeable = False
    ae.launch(shifting([], reads=True), x, y, 200, block_dim=4)
    assert_array_equal(y, x + x // 50 * 50)


def test_a_moved_share_is_still_checked():
    with pytest.raises(ae.KernelFault) as raised:
        ae.launch(shifting([]), np.zeros(150, np.float32), np.zeros(140, np.float32), 150, block_dim=3)
    [fault] = raised.value.faults
    assert (fault.kind, fault.core, fault.file) == ("bounds", 2, __file__)
