import shlex
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import ascend_emu as ae
from ascend_emu.cli import main

SCRIPT = """
import sys
import numpy as np
import ascend_emu as ae

def kernel(y):
    t = ae.LocalTensor(ae.TPosition.VECCALC, 0, 8, np.float32)
    ae.Duplicate(t, 1.0, int(sys.argv[-1]))

print("arguments", sys.argv[1:])
ae.launch(kernel, np.zeros(8, np.float32), block_dim=2)
"""


def test_json_says_who_wrote_a_wrong_element_and_who_called_that(cli):
    writer = cli("run OPS:bad_tail float32:200 --json").json["comparisons"][0]["worst"][0]["writer"]
    assert [each["function"] for each in (writer, *writer["stack"])] == ["copy", "walk", "kernel"]


def test_run_prints_the_key_the_split_and_the_error(cli):
    result = cli("run silu_grad float16:64x1000 float32:1000")
    assert result.status == 0
    # A tile of this key holds 12,672 elements: 12 rows, so the 64 rows make five whole tiles and one of 4.
    assert "500000001000100  " in result.out
    assert "cores 0 to 4: each 12,000 elements in 1 tile" in result.out
    assert "core 5: 4,000 elements in 1 tile" in result.out
    assert ": ok, max " in result.out


def test_tile_takes_shapes_that_could_never_be_allocated(cli):
    report = cli("tile OPS:triple --cores 10 float32:1024x1000000000 --json").json
    assert report["tiling"] == {"size": 1024 * 10**9, "tiles": 10**9, "tiles_per_core": 10**8}
    assert bytes.fromhex(report["tiling_hex"]) == struct.pack("<QII", 1024 * 10**9, 10**9, 10**8)
    assert "ubFormer" in cli("tile lerp float16:1000000x70000 float16:70000 0.5").out


def test_numbers_attributes_and_inputs_by_name(cli):
    assert cli("tile pow float32:9 -1e-3 --json").json["key"] == 3001
    report = cli("tile OPS:rms_norm gamma=float32:8 eps=0.5 float32:3x8 --json").json
    assert report["inputs"] == {"x": "float32:3x8", "gamma": "float32:8"}
    assert report["tiling"] == {"rows": 3, "cols": 8, "eps": 0.5}


def test_an_empty_tensor_launches_nothing(cli):
    assert cli("run silu float16:0x8 -o y.npy --json").json["block_dim"] == 0
    assert np.load("y.npy").shape == (0, 8)


def test_the_vendors_raw_files(cli):
    x = np.arange(12, dtype=np.float32)
    x.tofile("x.bin")
    (3 * x).tofile("golden.bin")
    assert cli("run OPS:triple x.bin:float32:3x4 -o out/y.bin --expect golden.bin").status == 0
    assert Path("out/y.bin").read_bytes() == Path("golden.bin").read_bytes()

    np.where(x == 7, np.nan, 3 * x).tofile("golden.bin")
    result = cli("run OPS:triple x.bin:float32:3x4 --expect golden.bin --json")
    (worst,) = result.json["comparisons"][0]["worst"]
    assert (result.status, worst["index"], worst["expected"], worst["inputs"]) == (1, [1, 3], "nan", {"x": 7})


@pytest.mark.parametrize(
    "golden, cause", [(np.ones(4, np.float16), "holds float16:4, but"), (np.ones((1, 4)), "holds float64:1x4, but")]
)
def test_an_expected_file_of_another_dtype_or_shape_is_a_bad_call(cli, golden, cause):
    np.save("golden.npy", golden)
    result = cli("run OPS:triple float32:4 --expect golden.npy")
    assert result.status == 2
    assert cause in result.err


def test_several_outputs_go_to_one_safetensors_or_to_a_file_each(cli):
    np.save("x.npy", np.array([1, -1, 2, 0, 0, 0, 0, 3], ml_dtypes.bfloat16))
    assert cli("run relu_v2 x.npy -o both.safetensors").status == 0
    assert safetensors.numpy.load_file("both.safetensors")["mask"].tolist() == [0b10000101]
    assert cli("run relu_v2 x.npy -o y.npy -o mask.bin --expect both.safetensors").status == 0
    assert cli("run relu_v2 x.npy --expect y.npy --expect mask.bin").status == 0
    assert cli("run relu_v2 x.npy -o y.npy").status == cli("run relu_v2 x.npy --expect y.npy").status == 2


def test_a_mismatch_names_the_core_and_a_command_that_reproduces_it(cli, capfd):
    result = cli("run OPS:bad_core float32:10000 --cores 2 --seed 5")
    assert result.status == 1
    assert "only core 1 of 2" in result.out
    assert "bad_core float32:10000 --chip Ascend950PR --cores 2 --seed 5 -ex continue -ex 'why y[" in result.out
    assert main(shlex.split(result.out.partition("reproduce: ascend-emu")[2])) == 0
    assert "3.1" in capfd.readouterr().out
    assert cli("run OPS:bad_core float32:10000 --no-compare").status == 0


def test_a_scripts_launches_take_the_chip_and_report_faults_as_data(cli):
    Path("script.py").write_text(SCRIPT)
    fine = cli("run script.py --chip ascend910b1 --json -- --flag 8")
    assert (fine.status, fine.err) == (0, "arguments ['--flag', '8']\n")
    assert fine.json["launches"] == [{"kernel": "kernel", "chip": "Ascend910B1", "block_dim": 2}]
    for options, status in (("", 1), ("--check warn", 0)):
        result = cli(f"run script.py 64 --json {options}")
        assert (result.status, [(f["kind"], f["line"]) for f in result.json["faults"]]) == (status, [("bounds", 8)])
    assert "script.py:8: error: bounds" in cli("run script.py 64").err


def test_a_traceback_goes_straight_from_the_script_to_its_kernel(cli):
    Path("script.py").write_text(SCRIPT)
    frames = [line.strip() for line in cli("run script.py many").err.splitlines() if line.startswith("  File")]
    assert frames == ['File "script.py", line 11, in <module>', 'File "script.py", line 8, in kernel']


def test_a_script_with_a_fault_can_be_profiled(cli):
    Path("script.py").write_text(SCRIPT)
    assert cli("profile script.py 64").status == 1
    with pytest.warns(ae.KernelWarning, match="bounds"):
        assert cli("profile script.py 64 --check warn --json").json["launches"][0]["task_us"] > 0


@pytest.mark.parametrize("source, status", [("raise SystemExit", 0), ("raise SystemExit(3)", 1), ("1 / 0", 1)])
def test_a_scripts_own_failure_is_the_commands(cli, source, status):
    Path("script.py").write_text(f"import ascend_emu\nascend_emu.launch(lambda: None)\n{source}")
    assert cli("run script.py").status == status


@pytest.mark.parametrize(
    "line",
    [
        "x.npy -o x.npy",
        "x.npy -o link.npy",
        "x.npy -o golden.npy --expect golden.npy",
        "data.safetensors:x -o ./data.safetensors",
    ],
)
def test_an_output_never_replaces_a_file_that_is_read(cli, line):
    np.save("x.npy", np.ones(8, np.float32))
    np.save("golden.npy", np.zeros(8, np.float32))
    safetensors.numpy.save_file({"x": np.ones(8, np.float32), "other": np.ones(3, np.float32)}, "data.safetensors")
    Path("link.npy").symlink_to("x.npy")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(f"run OPS:triple {line}")
    assert (result.status, "would overwrite" in result.err) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


UNORDERED = """
import numpy as np
import ascend_emu as ae

def kernel(y):
    t = ae.LocalTensor(ae.TPosition.VECCALC, 0, 8, np.float32)
    pipe = ae.TPipe()
    ae.Duplicate(t, 1.0, 8)
    ae.Adds(t, t, 1.0, 8)  # on the 910B, only the compiler's barrier orders the two

ae.launch(kernel, np.zeros(8, np.float32))
"""


@pytest.mark.parametrize("command", ["run", "profile", "debug -ex continue -ex continue --batch"])
def test_auto_sync_reaches_a_scripts_launches(cli, command):
    Path("unordered.py").write_text(UNORDERED)
    on, off = (cli(f"{command} unordered.py --chip Ascend910B1 --auto-sync {choice}") for choice in ("on", "off"))
    assert "race" not in on.out + on.err
    assert "race" in off.out + off.err


@pytest.mark.parametrize("command", ["run", "tile", "profile", "debug -ex continue --batch"])
@pytest.mark.parametrize("call", ["append float32:4x8 float32:8 row=2", "scale_all float32:5,float32:3x70 float32:1"])
def test_every_command_takes_updates_in_place_and_lists(cli, command, call):
    result = cli(f"{command} STATEFUL:{call}")
    assert (result.status, result.err) == (0, "")
    assert call.split()[0] in result.out


def test_an_input_that_is_updated_in_place_keeps_its_file(cli):
    np.save("cache.npy", np.zeros((4, 8), np.float32))
    assert cli("run STATEFUL:append cache.npy float32:8:5 row=2 -o old.npy -o new.npy").status == 0
    assert not np.load("cache.npy").any()
    assert np.load("new.npy")[:, 0].tolist() == [0, 0, 5, 0]
