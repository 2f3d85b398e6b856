"""The project's own regression suite, run through the plugin: --ascend-chip and --ascend-seed apply."""

import pytest

import ascend_emu as ae
from ascend_emu.testing.generating import generate
from ascend_emu.testing.targets import Target
from ascend_emu.testing.ttk import read_cases


@pytest.mark.ascend_cases("silu", "silu_grad", "lerp", "pow", "relu_v2")
def test_generated(ascend_case):
    assert ascend_case.verify().status == "passed"


@pytest.mark.parametrize("name, keys", [("silu", 3), ("silu_grad", 18), ("lerp", 10), ("pow", 21), ("relu_v2", 7)])
def test_the_cases_reach_every_key(name, keys):
    suite = generate(Target.named(name), ae.chip())
    op = Target.named(name).load()
    assert len({op.tiling(*case.call.specs(), chip=ae.chip(cores=case.cores)).key for case in suite.cases}) == keys
    assert (len(suite.reached), suite.unreached, suite.notes) == (keys, {}, [])


def test_every_row_of_the_vendors_case_files_passes(shared_data):
    rows = [case for path in sorted((shared_data / "ttk").glob("*.csv")) for case in read_cases(path, ae.chip()).cases]
    notes = [note for case in rows for note in case.verify().notes]
    assert len(rows) == 91
    assert ["1024, but its inputs give" in note for note in notes] == [True] * 6
