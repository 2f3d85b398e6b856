import pytest


@pytest.fixture(autouse=True)
def _traced(always_traced):
    pass
