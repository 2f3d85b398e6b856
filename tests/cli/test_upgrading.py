"""A project that has not changed stays green. The files in version_1/ are as that release wrote them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ascend_emu.testing.verdicts.digests import emulator, generator_of

TESTS = Path(__file__).parents[1]
RECORDED = TESTS / "testing" / "version_1"
OLD_TESTS = """
import numpy as np
import pytest
import user_ops

@pytest.mark.ascend_cases(user_ops.rms_norm)
def test_cases(ascend_case, ascend_baseline):
    ascend_baseline(ascend_case)

def test_arrays(ascend_baseline):
    ascend_baseline(user_ops.sqrt(np.float16([4, -1])), cycles=1000)
"""


@pytest.fixture
def suites(cli):
    """The records of baseline.json, which `save` writes back."""
    return json.loads(Path(shutil.copy(RECORDED / "regress.json", "baseline.json")).read_text())["suites"]


def save(suites):
    Path("baseline.json").write_text(json.dumps({"version": 1, "suites": suites}))


def with_status(result, status):
    return {case["name"] for case in result.json["cases"] if case["status"] == status}


def operator(compute="user_ops.sqrt.kernels[0]", declared=""):
    Path("mine.py").write_text(
        "import ascend_emu as ae, user_ops\n"
        f"op = user_ops.unary('sqrt', 'float16', None, user_ops.sqrt.reference, kernels={{0: {compute}}}, {declared})"
    )
    return "regress mine.py:op -j 1 --baseline baseline.json --json"


def test_each_old_case_is_run_whatever_its_cycles_and_the_new_ones_can_be_recorded(cli, suites):
    old = suites["sqrt on Ascend950PR"]
    for record in old.values():
        record["cycles"] = 1
    save(suites)
    line = "regress OPS:sqrt -j 1 --baseline baseline.json --json"
    result = cli(line)
    assert (result.status, with_status(result, "passed") > old.keys()) == (0, True)
    assert "older emulator" in (note := result.json["suites"][0]["notes"][-1]) and "--update" in note

    assert cli(f"{line} --update").status == 0
    now = json.loads(Path("baseline.json").read_text())["suites"]
    assert now["rms_norm on Ascend950PR"] == suites["rms_norm on Ascend950PR"]
    result = cli(line)
    assert (with_status(result, "passed"), result.json["suites"][0]["notes"]) == (now["sqrt on Ascend950PR"].keys(), [])


def test_changed_numbers_fail_and_say_that_an_older_emulator_recorded_them(cli, suites):
    suites["sqrt on Ascend950PR"]["float16:4099"]["digest"] = "0" * 16
    save(suites)
    result = cli("regress OPS:sqrt -j 1 --baseline baseline.json -k 4099")
    assert result.status == 1
    assert "0000000000000000; an older emulator recorded it" in result.out


def test_calls_that_an_operator_takes_by_accident_count_only_once_the_baseline_is_updated(cli, suites):
    line = "regress OPS:rms_norm -j 1 --baseline baseline.json --json"
    result = cli(line)
    assert (result.status, with_status(result, "passed") >= suites["rms_norm on Ascend950PR"].keys()) == (0, True)
    assert {name.partition(":")[0] for name in with_status(result, "skipped")} >= {"float16", "bfloat16"}
    assert cli(f"{line} -k float16:4x1 --update").status == 1


def test_a_new_failure_counts_at_once_if_the_same_generator_made_the_records(cli, suites):
    for record in suites["rms_norm on Ascend950PR"].values():
        record["emulator"] = f"0.0.1+00000000.{generator_of(emulator())}"
    save(suites)
    assert cli("regress OPS:rms_norm -j 1 --baseline baseline.json -k 67x9:-4..4,nan").status == 1


def test_an_update_drops_only_the_records_that_it_selects_and_says_so(cli, suites):
    suites["sqrt on Ascend950PR"] |= {name: {"digest": "00"} for name in ("float16:40990", "float16:77")}
    save(suites)
    assert "one is float16:40990" in cli("regress OPS:sqrt -j 1 --baseline baseline.json -k 4099 --update").out
    now = json.loads(Path("baseline.json").read_text())["suites"]["sqrt on Ascend950PR"]
    assert suites["sqrt on Ascend950PR"].keys() - now.keys() == {"float16:40990"}


def test_a_bug_in_a_longer_loop_counts_at_once(cli, suites):
    late = "lambda x, y, w, t: user_ops.sqrt.kernels[0](x, y, w, t.replace(tiles_per_core=min(t.tiles_per_core, 200)))"
    result = cli(operator(late))
    assert result.status == 1
    assert with_status(result, "failed").isdisjoint(suites["sqrt on Ascend950PR"])


def test_a_recorded_case_that_is_now_refused_fails(cli, suites):
    result = cli(
        operator(declared="outputs=lambda x: ae.Spec(x.shape, x.dtype if x.size != 4099 else 'none')") + " -k 4099"
    )
    assert (result.status, "float16:4099" in with_status(result, "error")) == (1, True)


def test_a_recorded_row_that_has_left_its_file_fails(cli):
    rows = ["testcase_name,op_name,input_shapes,input_dtypes", *(f'c{n},triple,"(({n},),)",float' for n in (5, 6))]
    line = "regress cases.csv --operator OPS:triple -j 1 --baseline baseline.json --json"
    Path("cases.csv").write_text("\n".join(rows))
    assert cli(f"{line} --update").status == 0
    Path("cases.csv").write_text("\n".join(rows[:2]))
    assert with_status(cli(line), "error") == {"c6"}
    assert (cli(f"{line} --update").status, cli(line).status) == (0, 0)


def test_the_same_holds_under_pytest(tmp_path):
    (tmp_path / "test_old.py").write_text(OLD_TESTS)
    (old,) = json.loads(Path(shutil.copy(RECORDED / "pytest.json", tmp_path / "test_old.baseline.json")).read_text())[
        "suites"
    ].values()
    command = [sys.executable, "-m", "pytest", "-rp", "-W", "error", "-p", "no:hypothesispytest"]
    environment = os.environ | {"PYTHONPATH": str(TESTS), "COLUMNS": "500"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert [name for name in old if f"PASSED test_old.py::{name}\n" not in done.stdout] == []
    assert "an older emulator recorded the baseline" in done.stdout and "--ascend-update" in done.stdout
