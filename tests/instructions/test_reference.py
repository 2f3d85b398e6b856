"""docs/instructions.md says what the table does. To renew it, run docs/write_instructions.py."""

import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def writer():
    return runpy.run_path(str(Path(__file__).resolve().parents[2] / "docs" / "write_instructions.py"))


def test_the_page_is_current(writer):
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"]()
