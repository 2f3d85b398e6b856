"""Case files and comparisons with narrow and complex types."""

import numpy as np
import pytest
from narrow import every, needs_en_dtypes, pairs

import ascend_emu as ae
from ascend_emu.cli import main
from ascend_emu.dtypes import C32, C64, E2M1, E4M3, F64, HIF8, RARE, Spec
from ascend_emu.testing import compare
from ascend_emu.testing.inputs.files import open_tensor
from ascend_emu.testing.inputs.values import Filled
from ascend_emu.testing.numerics.ulps import ulp_at


def copy(x, y, workspace, tiling):
    x, y = x.ReinterpretCast(np.uint8), y.ReinterpretCast(np.uint8)
    tile, bursts = ae.LocalTensor(ae.TPosition.VECIN, 0, 4096, np.uint8), (1, x.GetSize(), 0, 0)
    ae.DataCopyPad(tile, x, bursts)
    ae.PipeBarrier(ae.PIPE_ALL)
    ae.DataCopyPad(y, tile, bursts)


def operator(reference):
    def tiling(x, *, chip):
        return ae.Plan(key=0, block_dim=1)

    return ae.Operator("copy", outputs=lambda x: x, tiling=tiling, kernels={0: copy}, reference=reference)


right, wrong = operator(lambda x: x), operator(lambda x: x[::-1])


@pytest.mark.parametrize(("name", "status"), [("right", 0), ("wrong", 1)])
def test_a_case_file_with_every_type(tmp_path, capsys, name, status):
    rows = [f'{each},copy,"((3,21),)","(\'{each}\',)","((-6,6),)"' for each in RARE]
    (cases := tmp_path / "cases.csv").write_text(
        "\n".join(["testcase_name,op_name,input_shapes,input_dtypes,input_data_ranges", *rows])
    )
    assert main(["regress", str(cases), "--operator", f"copy={__file__}:{name}", "-j", "1"]) == status
    assert f"{len(RARE)} {'failed' if status else 'passed'}" in capsys.readouterr().out


@pytest.mark.parametrize("fill", ["", ":wide", ":special", ":-60000..60000", ":normal(0,1)"])
def test_every_fill_of_every_type_passes_through(fill):
    for dtype in RARE:
        x = Filled.parse(f"{dtype}:3x21{fill}").array(0, 0)
        assert len(np.unique(x.view(f"u{x.itemsize}"))) > 1
        for _ in range(3):  # often enough for a replay
            assert right(x).tobytes() == x.tobytes()
        assert compare(x, x, "exact")


def test_a_minifloat_may_be_one_step_off():
    expected = np.float32([1, 16, 0.5])
    assert compare(np.float32([1.125, 16, 0.5]).astype(E4M3), expected)
    assert not compare(np.float32([1.25, 16, 0.5]).astype(E4M3), expected)


@needs_en_dtypes
def test_the_steps_of_hifloat8_taper():
    values = np.sort(every(HIF8)[1:128].astype(F64))[:-1]
    np.testing.assert_array_equal(ulp_at(values[:-1], HIF8), np.diff(values))


@pytest.mark.parametrize("dtype", [C32, C64], ids=str)
def test_a_complex_result_is_judged_by_its_modulus(dtype):
    assert compare(np.array([1000 + 1e-5j], dtype), [1000])
    assert not compare(np.array([1000 + 4j], dtype), [1000])
    assert not compare(np.float32([1]), [1 + 1j])


def test_a_raw_file_holds_4_bit_elements_in_pairs(tmp_path):
    pairs(every(E2M1)).tofile(path := tmp_path / "x.bin")
    assert open_tensor(str(path), like=Spec((4, 4), E2M1)).array().tobytes() == every(E2M1).tobytes()
