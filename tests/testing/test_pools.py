import os
import signal
import sys
import time
from contextlib import closing
from functools import partial

from ascend_emu.testing.pools import LocalPool, Lost


def test_a_death_or_a_hang_is_charged_to_its_own_job_alone():
    harmful = [partial(os._exit, 0), partial(signal.raise_signal, signal.SIGKILL), partial(sys.exit, 0)]
    with closing(LocalPool(2, timeout=120)) as pool:
        found = dict(pool.map([partial(pow, 2, 3), *harmful, partial(pow, 2, 4)]))
        pool.timeout = 0.1
        assert list(pool.map([partial(time.sleep, 1000)])) == [(0, Lost("it did not finish in 0.1 s (--timeout)"))]
    assert (found[0], found[4]) == (8, 16)
    assert found[1] == Lost("its worker died: exit status 0")
    assert "Killed" in found[2].reason
    assert "SystemExit" in found[3].reason
