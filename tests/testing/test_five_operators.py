"""The project's own regression suite, run through the plugin: --ascend-chip and --ascend-seed apply."""

import pytest

import ascend_emu as ae
from ascend_emu.testing.casefiles.reading import CaseFile
from ascend_emu.testing.generation.generating import generate
from ascend_emu.testing.inputs.targets import Target


@pytest.mark.ascend_cases("silu", "silu_grad", "lerp", "pow", "relu_v2")
def test_generated(ascend_case):
    assert ascend_case.verify().status == "passed"


@pytest.mark.parametrize("name, keys", [("silu", 3), ("silu_grad", 18), ("lerp", 10), ("pow", 21), ("relu_v2", 7)])
def test_the_cases_reach_every_key(name, keys):
    suite = generate(Target.named(name), ae.chip())
    op = Target.named(name).load()
    launched = [case for case in suite.cases if all(each.spec.size for each in case.call.tensors())]
    assert len({op.tiling(*case.call.specs(), chip=ae.chip(cores=case.cores)).key for case in launched}) == keys
    assert (len(suite.reached), suite.unreached, suite.notes) == (keys, {}, [])


def test_every_row_of_the_vendors_case_files_passes(shared_data):
    files = map(CaseFile.open, sorted((shared_data / "ttk").glob("*.csv")))
    rows = [case for file in files for case in file.suite(ae.chip()).cases]
    notes = [note for case in rows for note in case.verify().notes if "zeros would pass" not in note]
    assert len(rows) == 91
    assert ["1024, but its inputs give" in note for note in notes] == [True] * 6


def test_a_row_that_states_a_tolerance_is_held_to_it(tmp_path):
    """End - start overflows here, as it does in the vendor's float32 reference but not in ours."""
    call = 'lerp,float,"((9,), (9,), (9,))","((-3e38,), (3e38,), (0.25,))"'
    rows = [
        "op_name,input_dtypes,input_shapes,input_data_ranges,precision_tolerances,output_shapes,output_dtypes",
        call,
        f'{call},"((0.001, 0.001),)"',
        'relu_v2,half,"((0, 16),)",,,"((0, 16), (0, 16))","(half, uint1)"',
    ]
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    unstated, stated, empty = (case.run() for case in CaseFile.open(tmp_path / "cases.csv").suite(ae.chip()).cases)
    assert (unstated.status, stated.status, empty.status, empty.notes) == ("passed", "failed", "passed", [])
    assert "only with the operator's own atol" in unstated.notes[0]
