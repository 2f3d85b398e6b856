import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import os
import numpy as np
import pytest
import ascend_emu as ae
import user_ops

@pytest.mark.ascend_cases(user_ops.triple)
def test_cases(ascend_case, ascend_baseline):
    assert ascend_case.chip.name == "Ascend910B1"
    ascend_baseline(ascend_case)

def test_arrays(ascend_baseline):
    ascend_baseline(np.ones(3), cycles=100)
    ascend_baseline(np.float32([os.environ["VALUE"]]))

def test_defaults(ascend_chip):
    with pytest.warns(ae.KernelWarning, match="bounds"):
        user_ops.overrun(np.ones(8, np.float32))
    assert user_ops.triple.prepare(np.ones(8, np.float32)).settings.chip == ascend_chip == ae.chip("Ascend910B1")
"""


@pytest.fixture
def run_pytest(tmp_path):
    def run(line, value="1"):
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "VALUE": value}
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *line.split()]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    return run


def test_it_is_loaded_on_install_and_imports_nothing_heavy(run_pytest, tmp_path):
    check = "'ascend_emu.testing.plugin' in sys.modules and not {'numpy', 'numba', 'rich'} & set(sys.modules)"
    (tmp_path / "test_other.py").write_text(f"import sys\ndef test_other():\n    assert {check}")
    assert "1 passed" in run_pytest("")


def test_options_cases_and_baselines_under_xdist(run_pytest, tmp_path):
    (tmp_path / "test_mine.py").write_text(TESTS)
    options = "--ascend-chip ascend910b1 --ascend-check warn"
    output = run_pytest(f"{options} -n 2 --ascend-update")
    (records,) = json.loads((tmp_path / "test_mine.baseline.json").read_text())["suites"].values()
    assert output.splitlines()[-1].startswith(f"{len(records)} passed"), output
    assert len(records) > 20

    output = run_pytest(options, value="1.0000001")
    assert f"1 failed, {len(records) - 1} passed" in output
    assert "digest of the outputs" in output


def test_a_row_that_has_left_its_file_fails_until_an_update_drops_it(run_pytest, tmp_path):
    def listing(*names):
        entries = [
            {"case_name": name, "op": "triple", "input_desc": [{"type": "float", "shape": [8]}]} for name in names
        ]
        refused = {"op": "triple", "expect": "failed", "input_desc": [{"type": "int8", "shape": [8]}]}
        (tmp_path / "cases.json").write_text(json.dumps([*entries, refused]))

    (tmp_path / "test_mine.py").write_text(
        "import pytest, user_ops\n@pytest.mark.ascend_cases('cases.json', operators=[user_ops.triple])\n"
        "def test_rows(ascend_case, ascend_baseline):\n    ascend_baseline(ascend_case)\n"
    )
    listing("用例", "gone")
    run_pytest("--ascend-update")
    listing("用例")
    assert "2 passed, 1 error" in (output := run_pytest("")) and "it is in the baseline, but cannot run" in output
    run_pytest("--ascend-update")
    (records,) = json.loads((tmp_path / "test_mine.baseline.json").read_text())["suites"].values()
    assert list(records) == ["test_rows[cases.json \\u7528\\u4f8b]"]


def test_each_mark_may_name_its_chip(run_pytest, tmp_path):
    marks = {"append": "Ascend910B1", "scale_all": "Ascend950PR"}
    (tmp_path / "test_mine.py").write_text(
        "import pytest, stateful_ops\n"
        + "".join(
            f"@pytest.mark.ascend_cases(stateful_ops.{name}, chip={chip!r})\n"
            f"def test_{name}(ascend_case):\n    assert ascend_case.chip.name == {chip!r}\n    ascend_case.verify()\n"
            for name, chip in marks.items()
        )
    )
    summary = run_pytest("").splitlines()[-1]
    assert "passed" in summary
    assert "failed" not in summary and "error" not in summary
