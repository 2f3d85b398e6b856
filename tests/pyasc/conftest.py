import pytest

from ascend_emu import pyasc


@pytest.fixture
def asc():
    with pyasc.installed():
        import asc

        yield asc
