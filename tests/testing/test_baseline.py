import hashlib
import json
from xml.etree import ElementTree

import numpy as np
import pytest

import ascend_emu as ae
from ascend_emu.testing.suite.junit import write_junit
from ascend_emu.testing.verdicts.baseline import Baseline, digest, section
from ascend_emu.testing.verdicts.results import Result

RECORD = {"key": 300000001001100, "digest": "00ff", "cycles": 1000}


@pytest.fixture
def path(tmp_path):
    baseline = Baseline(tmp_path / "baseline.json", may_be_missing=True)
    baseline.record("suite", 'b "\n', RECORD)
    baseline.record("suite", "a", RECORD)
    baseline.save()
    return baseline.path


def test_a_digest_covers_the_dtype_the_shape_and_every_bit():
    assert digest([np.float16([[1, -0.0]])]) == hashlib.sha256(b"float16:1x2;\x00\x3c\x00\x80").hexdigest()[:16]


def test_the_file_is_json_with_one_case_to_a_line_in_order(path):
    assert json.loads(path.read_text()) == {"version": 1, "suites": {"suite": {"a": RECORD, 'b "\n': RECORD}}}
    assert [line[3] for line in path.read_text().splitlines() if "digest" in line] == ["a", "b"]


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"cycles": 1050}, ""),
        ({"cycles": 10}, ""),
        ({"cycles": 1051}, "5.1% more"),
        ({"digest": "00fe"}, "digest"),
        ({"key": 3}, "tiling key is 3"),
    ],
)
def test_what_counts_as_drift(path, change, cause):
    found = Baseline(path).drift("suite", "a", RECORD | change)
    assert len(found) == bool(cause)
    assert cause in "".join(found)


def test_a_case_without_a_record_is_no_pass(path):
    assert "not in the baseline" in Baseline(path).drift("suite", "c", RECORD)[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_may_save_it_again(path, encoding):
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert Baseline(path).sections["suite"]["a"] == RECORD


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ('"version": 1', '"version": 2', "version 2"),
        ("\n }", "\n<<<<<<< HEAD", "damaged.*line 5"),
        ("1000", '"1000"', "damaged at suite: a"),
        ("cycles", "cycle", "damaged at suite: a"),
        ('  "a"', '"a": {}, "a"', "twice"),
        ("suites", "other", "not a baseline"),
    ],
)
def test_a_damaged_file_is_refused(path, old, new, cause):
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ae.InputError, match=cause):
        Baseline(path, may_be_missing=True)


def test_each_chip_and_seed_has_its_own_section():
    assert section("lerp", ae.chip(cores=8), 3) == "lerp on Ascend950PR, cores 8, seed 3"


def test_junit_counts_each_verdict_and_keeps_text_as_text(tmp_path):
    name = '</testcase> & "\x1b'
    verdicts = ["passed", "failed", "error", "skipped"]
    write_junit(tmp_path / "a.xml", [Result("s", name, status, [f"<{status}>"]) for status in verdicts])
    suite = ElementTree.parse(tmp_path / "a.xml").find("testsuite")
    assert [suite.get(each) for each in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert suite[0].get("name") == '</testcase> & "\\x1b'
    assert suite.find("testcase/failure").text == "<failed>"
