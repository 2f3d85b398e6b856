"""The files of a profile, and the command that writes them."""

import csv
import json
from itertools import groupby, pairwise
from pathlib import Path

import pytest
from harness import A910, A950
from timed import streamed

from ascend_emu.cli import main
from ascend_emu.timing import files

_SCRIPT = """
import numpy as np, ascend_emu as ae
from ascend_emu.kernels import silu
assert silu(np.zeros(64, np.float32)).max() == 0
print("between")
silu(np.zeros(1 << 16, np.float32))
"""


def _rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.mark.parametrize("chip, row", [(A950, 0), (A910, 1)])
def test_the_columns_are_those_of_msopprof(chip, row):
    found, headers = streamed(chip=chip), Path(__file__).with_name("profiler_columns.txt").read_text().splitlines()
    assert files.pipe_utilization(found).splitlines()[0] == headers[row]
    basic = "Op Name,Op Type,Task Duration(us),Block Dim,Mix Block Dim,Device ID,PID,Current Freq,Rated Freq"
    assert files.basic_info(found).splitlines()[0] == basic


def test_the_tables_have_a_row_for_each_core(tmp_path):
    found = streamed(block_dim=4)
    found.name = "=cmd|'x',\"y\""
    found.save(tmp_path / "new")
    [info], cores = _rows(tmp_path / "new/OpBasicInfo.csv"), _rows(tmp_path / "new/PipeUtilization.csv")
    assert info["Op Name"] == "'" + found.name and info["Block Dim"] == "4"
    assert float(info["Task Duration(us)"]) == pytest.approx(found.task_us)
    assert [core["block_id"] for core in cores] == ["0", "1", "2", "3"]
    for core in cores:
        assert float(core["aiv_vec_time(us)"]) == pytest.approx(8 * 4 * (28 + 128) / 1850, rel=0.01)
        moved = float(core["aiv_mte2_active_bw(GB/s)"]) * float(core["aiv_mte2_time(us)"]) * 1000
        assert moved == pytest.approx(8 * 4096 * 4, rel=1e-4)


def test_slices_of_a_pipe_do_not_overlap_and_flags_lead_forwards():
    events = [each for each in json.loads(files.trace(streamed(block_dim=2)))["traceEvents"] if each["ph"] == "X"]
    assert sum(each["name"] == "DataCopy" for each in events) == 64
    for _, lane in groupby(sorted(events, key=lambda each: each["tid"]), lambda each: each["tid"]):
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-9 for a, b in pairwise(lane))
    sets = {each["bind_id"]: each for each in events if each.get("flow_out")}
    waits = [each for each in events if each.get("flow_in")]
    assert waits and all(sets[each["bind_id"]]["ts"] <= each["ts"] for each in waits)


def test_a_long_trace_is_cut_and_says_so(monkeypatch):
    monkeypatch.setattr(files, "MOST_TRACED", 100)
    trace = json.loads(files.trace(streamed(block_dim=2)))
    assert sum(each["ph"] == "X" and "flow_in" not in each for each in trace["traceEvents"]) == 100
    assert "holds 100 of" in trace["otherData"]["omitted"]


def test_the_command_profiles_an_operator(tmp_path, capsys):
    assert main(["profile", "silu", "float16:4096x1024", "-o", str(tmp_path)]) == 0
    text = capsys.readouterr().out
    assert all(word in text for word in ("cycles", "mte2", "64 of 64 cores", "silu.py:", "bound"))
    assert {each.name for each in tmp_path.iterdir()} == {
        "OpBasicInfo.csv",
        "PipeUtilization.csv",
        "trace.json",
        "profile.html",
    }
    assert main(["profile", "silu", "float16:8", "-o", str(tmp_path / "trace.json")]) == 2


def test_the_command_fills_the_inputs_of_a_kernel_that_reads_them(capsys):
    assert main(["profile", "pow", "float32:4096", "float32:1:2", "--json", "--clock-mhz", "1000"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["cycles"] == round(1000 * report["task_us"])


def test_the_command_profiles_each_launch_of_a_script(tmp_path, capsys):
    (script := tmp_path / "two.py").write_text(_SCRIPT)
    assert main(["profile", str(script), "--json", "-o", str(tmp_path)]) == 0
    small, large = json.loads(capsys.readouterr().out)["launches"]
    assert small["task_us"] < large["task_us"] and (tmp_path / "1" / "profile.html").exists()
    script.write_text("")
    assert main(["profile", str(script)]) == 2


def test_a_profiled_kernel_prints_once(tmp_path, capsys):
    (script := tmp_path / "loud.py").write_text("import ascend_emu as ae\nae.launch(lambda: print('hel' + 'lo'))\n")
    assert main(["profile", str(script)]) == 0
    assert capsys.readouterr().out.count("hello") == 1
