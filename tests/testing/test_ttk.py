import csv
import io
import pickle

import numpy as np
import pytest
import stateful_ops

import ascend_emu as ae
from ascend_emu.testing import Close
from ascend_emu.testing.casefiles.reading import CaseFile
from ascend_emu.testing.inputs.targets import Target

ROW = {
    "testcase_name": "first",
    "op_name": "pow",
    "input_shapes": "((3, 70), ())",
    "input_dtypes": "('float',)",
    "output_shapes": "((3, 70),)",
    "output_dtypes": "('float',)",
    "attributes": "{}",
    "input_data_ranges": "((-1, 1, nan, -0.0, -inf), (2, 2))",
    "precision_tolerances": "((0.01, 0),)",
    "absolute_precision": "1e-05",
    "is_enabled": "True",
    "soc_series": "",
    "remark": "",
}
WORDS = ["float32:3x70:-1..1,nan,-0.0,-inf", "float32::2"]


def table(*changes, columns=tuple(ROW), **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, **dialect)
    writer.writeheader()
    writer.writerows(ROW | change for change in changes)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", encoding="utf-8-sig", **options):
        (tmp_path / "cases.csv").write_bytes(text.encode(saved_as))
        return CaseFile.open(tmp_path / "cases.csv", encoding).suite(ae.chip(), **options).cases

    return read


@pytest.mark.parametrize(
    "text",
    [
        table({}),
        table({}, columns=sorted(ROW)),
        table({}, delimiter="\t", quoting=csv.QUOTE_ALL, lineterminator="\r"),
        "\ufeff" + table({"is_enabled": "TRUE", "absolute_precision": "1.00E-05"}) + ",,,,\r\n\r\n",
        "sep=;\n" + table({"absolute_precision": "1,00E-05"}, delimiter=";"),
        "Cases for pow,,\n\n" + table({"remark": "two\nlines"}).replace("op_name", " Op Name "),
        table({"op_name": "Pow", "input_dtypes": "[\u2018fp32\u2019\uff0c fp32]", "is_enabled": "1"}),
    ],
    ids=["clean", "reordered", "tabs", "excel", "european", "titled", "typed"],
)
def test_a_file_means_the_same_however_it_was_saved(read, text):
    (case,) = read(text)
    assert (case.name, case.target.name, case.call.words()) == ("first", "pow", WORDS)
    assert case.rules == (Close(rtol=0.01, ptol=0, atol=1e-5),)


def test_another_encoding_must_be_named(read):
    text = table({"testcase_name": "用例"})
    with pytest.raises(ae.InputError, match="--encoding"):
        read(text, "gbk")
    assert read(text, "gbk", encoding="gbk")[0].name == "用例"


def test_formats_and_original_shapes_go_with_their_tensors(tmp_path):
    stated = {
        "input_shapes": "(((1, 2, 16), (5,)), None, ())",
        "input_formats": "('NC1HWC0', 'ND', 'nhwc')",
        "input_ori_formats": "(('NCHW', 'ND'), 'ND', 'NHWC')",
        "input_ori_shapes": "(((1, 20), (5,)), None, ())",
        "output_formats": "('NCHW',)",
        "output_ori_shapes": "((3, 70",
    }
    (listing,) = CaseFile(tmp_path / "cases.csv", table(stated, columns=tuple(ROW | stated))).listings(ae.chip())
    members = ("NC1HWC0", "NCHW", (1, 20)), ("NC1HWC0", "ND", (5,))
    assert listing.input_layouts == (*members, ("ND", "ND", None), ("NHWC", "NHWC", ()))
    assert listing.output_layouts == (("NCHW", "NCHW", None),)
    assert "(output_ori_shapes)" in listing.notes[0]


def test_empty_cells_take_the_vendors_defaults(read):
    (case,) = read(table(dict.fromkeys(list(ROW)[4:], "")))
    assert case.call.words() == ["float32:3x70:-2..2", "float32::-2..2"]
    assert case.rules == (Close(None, None, 1e-8),)


@pytest.mark.parametrize(
    "column, cell, cause",
    [
        ("op_name", "gelu", "unknown operator 'gelu'"),
        ("input_shapes", "((3, 70), (", "never closed"),
        ("input_shapes", "((3, -1), ())", "a shape for each tensor"),
        ("input_shapes", "", "a shape for each tensor"),
        ("input_shapes", "__import__('os').mkdir('made')", "not a plain literal"),
        ("input_shapes", "(" * 5000, "nested"),
        ("input_dtypes", "('float8',)", "unknown dtype"),
        ("input_dtypes", "", "unknown dtype"),
        ("input_data_ranges", "(('a', 1),)", "(low, high)"),
        ("precision_tolerances", "((nan, 0),)", "finite"),
        ("absolute_precision", "-1", "not negative"),
        ("attributes", "[1]", "a dict"),
        ("is_enabled", "perhaps", "True or False"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_cell_is_named_and_spoils_only_its_row(read, column, cell, cause):
    before, bad, after = read(table({"remark": "two\nlines"}, {column: cell}, {}))
    assert bad.status == "error"
    assert f"line 4, column {list(ROW).index(column) + 1} ({column})" in str(bad)
    assert cause in str(bad)
    assert before.call.words() == after.call.words() == WORDS
    assert after.name == "first #3"


def test_a_lost_quote_swallows_no_other_row(read):
    bad, after = read(table({}, {}).replace('0),)",', "0),),", 1))
    assert "line 2" in str(bad)
    assert after.call.words() == WORDS


@pytest.mark.parametrize(
    "change, runs",
    [
        ({"is_enabled": "FALSE"}, False),
        ({"soc_series": "('Ascend910B',)"}, False),
        ({"soc_series": "('-Ascend950',)"}, False),
        ({"soc_series": "('Ascend910B', 'Ascend950')"}, True),
        ({"soc_series": "('-Ascend310P',)"}, True),
    ],
)
def test_row_filters(read, change, runs):
    (case,) = read(table(change))
    assert getattr(case, "status", "runs") == ("runs" if runs else "skipped")


@pytest.mark.parametrize("text, cause", [("", "not a case file"), ("op_name,input_shapes\n", "no column input_dtypes")])
def test_a_file_without_the_header_is_refused(read, text, cause):
    with pytest.raises(ae.InputError, match=cause):
        read(text)


LISTS = {"op_name": "scale_all", "input_shapes": "(((3,), (2, 5)), (1,))", "output_shapes": "(((3,), (2, 5)),)"}
STATEFUL = {name: Target.of(getattr(stateful_ops, name)) for name in ("append", "scale_all")}


@pytest.mark.parametrize(
    "dtypes, ranges",
    [
        ("('float',)", "(((0, 1), (2, 3)), (4, 5))"),
        ("(('float', 'float'), 'float')", "((0, 1), (2, 3), (4, 5))"),
        ("('float', 'float', 'float')", "(((0, 1), (2, 3)), (4, 5))"),
    ],
)
def test_a_list_of_tensors_is_nested_or_spread(read, dtypes, ranges):
    (case,) = read(table(LISTS | {"input_dtypes": dtypes, "input_data_ranges": ranges}), operators=STATEFUL)
    assert case.call.words() == ["float32:3:0..1,float32:2x5:2..3", "float32:1:4..5"]
    assert case.verify().notes == []


def test_an_attribute_that_is_named_like_an_input_is_its_value(read):
    row = {"op_name": "append", "input_shapes": "((4, 3), (3,))", "attributes": "{'new': [7, 8, 9], 'row': 2, '!x': 1}"}
    case, short, unknown = read(
        table(row, row | {"attributes": "{'new': [7, 8]}"}, row | {"attributes": "{'col': 2}"}), operators=STATEFUL
    )
    assert (case.call.arrays(stateful_ops.append)[1].tolist(), case.call.attrs) == ([7, 8, 9], {"row": 2})
    case.verify()
    assert "expected 3 numbers" in str(short)
    assert "no place for 'col'; its attributes are row" in str(unknown)


@pytest.fixture
def binaries(tmp_path):
    x = np.arange(6, dtype=np.float32)
    x.tofile(tmp_path / "x.bin")
    np.save(tmp_path / "two.npy", np.float32(2))
    (x * x).tofile(tmp_path / "squares.bin")
    np.save(tmp_path / "cubes.npy", x.astype(np.float64) ** 3)
    return {
        "input_shapes": "((2, 3), ())",
        "output_shapes": "((2, 3),)",
        "manual_input_binaries": "('x.bin', 'two.npy')",
    }


BINARY_COLUMNS = (*ROW, "manual_input_binaries", "manual_golden_binaries")


def test_a_row_is_run_on_its_own_files_and_judged_by_its_goldens(read, binaries):
    rows = [binaries | {"manual_golden_binaries": name} for name in ("()", "('squares.bin',)", "'cubes.npy'")]
    plain, right, wrong = (pickle.loads(pickle.dumps(case)) for case in read(table(*rows, columns=BINARY_COLUMNS)))
    assert [each.tolist() for each in plain.call.arrays(plain.target.load())] == [[[0, 1, 2], [3, 4, 5]], 2]
    assert [case.run().status for case in (plain, right, wrong)] == ["passed", "passed", "failed"]
    assert "x.bin:float32:2x3" in wrong.run().command


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"manual_input_binaries": "('lost.bin', 'two.npy')"}, "no file lost.bin"),
        ({"manual_input_binaries": "('x.bin',)"}, "1 files for 2 tensors"),
        ({"manual_input_binaries": "('x.bin', 'cubes.npy')"}, "holds float64"),
        ({"input_shapes": "((2, 4), ())"}, "it has 24 bytes"),
    ],
)
def test_a_file_that_does_not_fit_its_row_is_named(read, binaries, change, cause):
    (bad,) = read(table(binaries | change, columns=BINARY_COLUMNS))
    assert "(manual_input_binaries)" in str(bad)
    assert cause in str(bad)


def test_a_relative_path_that_could_be_two_files_is_refused(read, binaries, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    (tmp_path / "here" / "x.bin").write_bytes(bytes(24))
    assert "x.bin could be" in str(read(table(binaries, columns=BINARY_COLUMNS))[0])
