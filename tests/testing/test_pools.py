import os
import signal
import sys
import time
from contextlib import closing
from functools import partial

import pytest

from ascend_emu.errors import InputError
from ascend_emu.testing.suite.pools import DaskPool, LocalPool, Lost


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


@pytest.mark.parametrize("address", ["http://localhost:8787", "localhost:port"])
def test_a_malformed_address_is_refused_before_a_client_is_made(monkeypatch, address):
    monkeypatch.setattr(pytest.importorskip("distributed"), "Client", lambda *_, **__: pytest.fail("it was made"))
    with pytest.raises(InputError, match="no Dask scheduler"):
        DaskPool(address, 1)
