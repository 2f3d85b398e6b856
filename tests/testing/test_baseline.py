import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest

import ascend_emu as ae
from ascend_emu.testing import compare
from ascend_emu.testing.suite.junit import write_junit
from ascend_emu.testing.verdicts.baseline import Baseline, section
from ascend_emu.testing.verdicts.digests import digest, emulator, version_1_digests
from ascend_emu.testing.verdicts.drift import entry, hold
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
    assert json.loads(path.read_text()) == {"version": 2, "suites": {"suite": {"a": RECORD, 'b "\n': RECORD}}}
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
def test_what_counts_as_drift(change, cause):
    result = Result("suite", "a", **RECORD | change)
    hold(result, entry(Result("suite", "a", **RECORD)))
    assert (result.bad, len(result.problems)) == (bool(cause), bool(cause))
    assert cause in "".join(result.problems)
    assert "older" not in str(result)


@pytest.mark.parametrize("maker", [{}, {"emulator": "0.0.9+0123abcd"}])
def test_another_emulators_record_binds_the_numbers_but_not_the_cycles(maker):
    slower, changed = (Result("suite", "a", **RECORD | change) for change in ({"cycles": 9000}, {"digest": "00fe"}))
    hold(slower, RECORD | maker)
    hold(changed, RECORD | maker)
    assert (slower.status, changed.status) == ("passed", "failed")
    assert "an older emulator" in changed.headline


@pytest.mark.parametrize(
    "size, change, status",
    [
        (1, {}, "skipped"),
        (999, {}, "failed"),
        (1, {"digest": "00fe"}, "failed"),
        (1, {"emulator": emulator()}, "failed"),
    ],
)
def test_a_stricter_bound_only_tells_of_a_few_elements_that_have_not_changed(size, change, status):
    outputs = [compare(np.zeros(size, np.float32), np.full(size, 1e-9))]
    result = Result("suite", "a", "failed", outputs=outputs, **RECORD)
    hold(result, RECORD | change)
    assert result.status == status


def test_a_case_without_a_record_is_no_pass_and_nor_is_a_record_whose_case_is_skipped():
    new, skipped = Result("suite", "c", **RECORD), Result("suite", "a", "skipped", ["disabled"])
    hold(new, None)
    hold(skipped, RECORD | {"emulator": emulator()})
    assert (new.status, skipped.status) == ("failed", "failed")
    assert "not in the baseline" in new.headline


@pytest.mark.parametrize("dtype, then, now", [("f2", 0x7E00, 0x7FFF), ("f4", 0x7FC00000, 0x7FFFFFFF)])
def test_the_bits_of_a_nan_may_change_under_any_record(dtype, then, now):
    def outputs(*nans):
        return [np.array([1, *nans], dtype.replace("f", "u")).view(dtype)]

    def version_1(array):
        return hashlib.sha256(f"{array.dtype}:{array.size};".encode() + array.tobytes()).hexdigest()[:16]

    sign = 1 << 8 * np.dtype(dtype).itemsize - 1
    assert digest(outputs(now)) == digest(outputs(then | sign)) == version_1(*outputs(then))
    moved_and_negated = outputs(then + 5, now | sign)
    assert version_1(*outputs(then + 5, then | sign)) in version_1_digests(moved_and_negated)


def test_updates_at_the_same_time_keep_every_record_and_leave_no_file(path):
    shards = [Baseline(path) for _ in range(8)]
    for number, shard in enumerate(shards):
        shard.record("suite", str(number), RECORD)
    shards[0].record("suite", "a", None)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(Baseline.save, shards))
    assert set(Baseline(path).sections["suite"]) == {*"01234567", 'b "\n'}
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_may_save_it_again(path, encoding):
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert Baseline(path).sections["suite"]["a"] == RECORD


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ('"version": 2', '"version": 3', "version 3"),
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
