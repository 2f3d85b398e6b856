import json
import os
import struct
import sys
import tempfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ascend_emu import InputError
from ascend_emu.dtypes import ALL, RARE, Spec
from ascend_emu.saving import replacing
from ascend_emu.testing import load, save
from ascend_emu.testing.inputs.values import Filled

BF16 = ml_dtypes.bfloat16


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@given(st.builds(Spec, st.lists(st.integers(0, 4), max_size=3), st.sampled_from(ALL)))
def test_every_format_gives_back_every_bit(spec):
    values = Filled(spec, "wide").array(0, 0).T
    with tempfile.TemporaryDirectory() as folder:
        for name, detail in (("x.npy", ""), ("x.safetensors", ""), ("x.bin", f":{Spec(values.shape, values.dtype)}")):
            save(f"{folder}/{name}", values)
            back = load(f"{folder}/{name}{detail}")
            assert (back.dtype, back.shape, back.tobytes()) == (values.dtype, values.shape, values.tobytes())


def test_files_as_other_programs_write_them(tmp_path):
    values = np.array([[1, -2.5, 3], [4, 5, 6]])
    np.save("void.npy", values.astype(BF16))
    np.save("bits.npy", values.astype(BF16).view(np.uint16))
    np.save("big.npy", np.asfortranarray(values.astype(">f4")))
    values.astype(np.float16).tofile("raw.bin")
    header = json.dumps({"w": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]}}).encode()
    (tmp_path / "w.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + values.astype(BF16).tobytes())
    for text in ("void.npy", "bits.npy:bfloat16", "big.npy", "raw.bin:half:2x3", "w.safetensors", "w.safetensors:w"):
        assert load(text).astype(float).tolist() == values.tolist()
    assert load("raw.bin:float16").shape == (6,)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("raw.bin", "no dtype or shape"),
        ("raw.bin:float32:2x3", "12 bytes, but float32:2x3 takes 24; that shape would fit a 16-bit dtype"),
        ("raw.bin:float16:1000000x1000000", "12 bytes"),
        ("x.npy:float16", "holds float32, not float16"),
        ("cut.npy", "not a complete"),
        ("objects.npy", "not a complete .npy file of numbers"),
        ("complex.npy", "complex128"),
        ("two.safetensors", "add :NAME to choose from a, b"),
        ("two.safetensors:c", "no tensor 'c'"),
        ("cut.safetensors", "cannot be read"),
        ("absent.npy", "no such file"),
        ("x.txt", "ends in .npy"),
    ],
)
def test_a_wrong_file_names_the_cause(text, cause, tmp_path):
    np.ones(6, np.float16).tofile("raw.bin")
    np.save("x.npy", np.ones(600, np.float32))
    np.save("objects.npy", np.array([{}]))
    np.save("complex.npy", np.ones(2, np.complex128))
    save("two.safetensors", {"a": np.ones(9), "b": np.ones(9)})
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-8])
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "two.safetensors").read_bytes()[:-8])
    with pytest.raises(InputError, match=cause):
        load(text)


def test_pt_files_give_tensors_and_run_no_code():
    torch = pytest.importorskip("torch")

    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    torch.save({"w": torch.arange(6.0, requires_grad=True).bfloat16().reshape(2, 3).T, "step": 3}, "model.pt")
    assert load("model.pt").dtype == BF16
    assert load("model.pt:w").tolist() == [[0, 3], [1, 4], [2, 5]]
    torch.save(MakesFolder(), "code.pt")
    with pytest.raises(InputError, match="could run code"):
        load("code.pt")
    assert not os.path.exists("made")


def test_pt_files_without_torch_say_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "x.pt").touch()
    with pytest.raises(InputError, match="pip install torch"):
        load("x.pt")


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "kept") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept", "old")]


@pytest.mark.parametrize("order", "<>")
def test_bfloat16_is_read_from_integers_of_either_byte_order(tmp_path, order):
    np.save(tmp_path / "x.npy", np.array([0x3F80, 0x4000, 0x4040], f"{order}u2"))
    assert load(f"{tmp_path}/x.npy:bfloat16").astype(float).tolist() == [1, 2, 3]


@pytest.mark.parametrize("dtype", RARE, ids=str)
def test_a_rare_type_comes_back_or_is_refused_before_anything_is_written(dtype):
    values = np.arange(1, 8, dtype=np.float32).astype(dtype)
    for name, detail in (("x.npy", f":{dtype.name}"), ("x.bin", f":{dtype.name}:7"), ("x.safetensors", "")):
        if detail or dtype.name.startswith(("float8", "complex64")):
            save(name, values)
            back = load(name + detail)
            assert (back.dtype, back.tobytes()) == (dtype, values.tobytes())
        else:
            with pytest.raises(InputError, match=f"cannot hold {dtype.name}"):
                save(name, values)
