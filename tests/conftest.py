import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell's background job ignores SIGINT, and so would every process that a test of Ctrl-C starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def always_traced(monkeypatch):
    """A vector function that runs plainly fails the test, however short its loops are."""
    monkeypatch.setattr("ascend_emu.api.reg.function._SLOW_ITERATIONS", 1)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of vendor-derived data that lies beside the checkout and may not be copied into it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data, which is not part of the project")
    return folder
