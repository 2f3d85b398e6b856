import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from ascend_emu.cli import main

HEADER = "testcase_name,op_name,input_shapes,input_dtypes,output_shapes,output_dtypes\n"
SCHEDULER = {"allowed_failures": 0, "dashboard_address": "127.0.0.1:0"}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": SCHEDULER, "silence_logs": 50}


def verdicts(*results):
    cases = [case for result in results for case in result.json["cases"]]
    return sorted((each["suite"], each["name"], each["status"], each["key"], each["digest"]) for each in cases)


def test_failures_are_explained_shrunk_and_counted(cli):
    result = cli("regress OPS:bad_tail OPS:triple_with_keys -j 1 --junit report.xml")
    assert result.status == 1
    assert "only the tail" in result.out
    assert "shrunk to float32:200\n" in result.out
    assert "2 of 3 keys reached\n  never reached: key 2  for nothing" in result.out
    bad, good = ElementTree.parse("report.xml").getroot()
    assert int(bad.get("failures")) == len(bad.findall("testcase/failure")) == result.out.count("FAILED bad_tail") > 0
    assert (good.get("failures"), good.get("tests")) == ("0", str(len(good)))


def test_a_pool_shards_and_dask_agree_and_a_dead_worker_is_no_pass(cli):
    distributed = pytest.importorskip("distributed")
    line = "regress OPS:bad_tail OPS:dying --json"
    local = cli(f"{line} -j 2")
    assert [name for _, name, status, *_ in verdicts(local) if status == "error"] == ["float32:65"]
    assert {status for _, _, status, *_ in verdicts(local)} == {"passed", "failed", "error"}
    assert verdicts(cli(f"{line} -j 1 --shard 1/2"), cli(f"{line} -j 1 --shard 2/2")) == verdicts(local)

    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster:
        remote = cli(f"{line} --scheduler {cluster.scheduler_address}")
    assert (remote.status, verdicts(remote)) == (1, verdicts(local))


def test_an_operator_that_ends_its_process_while_it_is_probed_is_no_pass(cli):
    Path("ends.py").write_text("import os\nos._exit(0)")
    result = cli("regress ends.py:op -k none --shard 2/2")
    assert result.status == 1
    assert "its worker died" in result.out


@pytest.mark.parametrize("line", ["regress empty.csv", "regress OPS:unreferenced -j 1"])
def test_it_fails_when_no_case_was_judged(cli, line):
    Path("empty.csv").write_text(HEADER)
    result = cli(line)
    assert result.status == 1
    assert "no case ran" in result.out


def test_bad_rows_are_named_and_the_others_run(cli):
    rows = [
        'good,triple,"((3, 70),)",float,"((3, 71),)",float',
        'unreadable,triple,"((3, 70",float,,',
        'refused,triple,"((3, 70),)",int8,,',
        'huge,triple,"((1000000, 1000000),)",float,,',
    ]
    Path("cases.csv").write_text(HEADER + "\n".join(rows))
    result = cli("regress cases.csv --operator OPS:triple -j 1")
    assert result.status == 1
    assert "cases.csv: 1 passed, 3 in error" in result.out
    assert "line 2: it declares the output float32:3x71, but its inputs give float32:3x70" in result.out
    assert "line 3, column 3 (input_shapes)" in result.out
    assert "line 4: triple takes float32" in result.out
    assert "line 5: this call needs about" in result.out


def test_a_baseline_catches_one_bit_and_a_slowdown(cli):
    def operator(compute):
        Path("mine.py").write_text(
            "import ascend_emu as ae, user_ops\n"
            f"op = user_ops.unary('op', 'float32', lambda y, x, n: {compute}, user_ops.tripled)"
        )

    line = "regress mine.py:op -k 4099 -j 1 --baseline baseline.json"
    operator("ae.Muls(y, x, 3.0, n)")
    assert cli(f"{line} --update").status == 0
    recorded = Path("baseline.json").read_text()
    assert set(json.loads(recorded)["suites"]["op on Ascend950PR"]["float32:4099"]) >= {"key", "digest", "cycles"}
    assert cli(line).status == 0

    operator("ae.Muls(y, x, 3.0000002, n)")
    drifted = cli(line)
    assert (drifted.status, "digest of the outputs" in drifted.out, "outside" in drifted.out) == (1, True, False)
    operator("[ae.Muls(y, x, 3.0, n) for _ in range(200)]")
    slower = cli(line)
    assert (slower.status, "more than the baseline" in slower.out, "digest" in slower.out) == (1, True, False)
    operator("ae.Muls(y, x, 4.0, n)")
    assert cli(f"{line} --update").status == 1
    assert Path("baseline.json").read_text() == recorded


def test_a_cluster_without_workers_is_no_pass_and_no_hang(cli):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        result = cli(f"regress OPS:triple --scheduler {cluster.scheduler_address} --timeout 2")
    assert (result.status, "finished nothing" in result.out) == (1, True)


def test_one_run_holds_several_chips_and_operators_with_lists_or_updates(cli):
    stateful = Path(__file__).parents[1] / "stateful_ops.py"
    report = cli(f"regress {stateful}:append@Ascend910B1 {stateful}:scale_all --shard 1/5 --json -j 1").json
    assert report["ok"]
    assert {case["suite"] for case in report["cases"]} == {"append@Ascend910B1", "scale_all"}
    assert " on Ascend910B1 in " in cli(f"regress {stateful}:append@Ascend910B1 --shard 1/5 -j 1").out


def test_a_report_replaces_no_file_that_a_case_reads(cli):
    Path("x.bin").write_bytes(bytes(32))
    x = {"type": "float", "shape": [8], "value": "x.bin"}
    Path("cases.json").write_text(text := json.dumps([{"op": "Thrice", "input_desc": [x]}]))
    line = "regress cases.json --operator Thrice=OPS:triple -j 1 --junit"
    assert [cli(f"{line} {name}").status for name in ("x.bin", "cases.json", "report", "report")] == [2, 2, 0, 0]
    assert (Path("x.bin").read_bytes(), Path("cases.json").read_text()) == (bytes(32), text)


def test_an_example_may_name_a_file(cli):
    np.save("x.npy", np.ones(40, np.float32))
    Path("mine.py").write_text(
        "from user_ops import *\nop = unary('op', 'float32', triple_tile, tripled, examples=['x.npy'])"
    )
    assert "PASSED: 1 passed" in cli("regress mine.py:op -k x.npy -j 1").out


def test_the_debugger_starts_from_what_an_updated_input_holds(capfd):
    append = f"{Path(__file__).parents[1] / 'stateful_ops.py'}:append"
    assert main(["debug", append, "float32:4x8:7", "float32:8", "-ex", "continue", "-ex", "why old[3]", "--batch"]) == 0
    assert re.search(r"cache\[3\] = 7\S* +input", capfd.readouterr().out)
