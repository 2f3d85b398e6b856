import os
from pathlib import Path

import pytest

from ascend_emu.errors import InputError
from ascend_emu.saving import check_outputs


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.npy").write_text("")
    Path("old.npy").write_text("")
    Path("sub").mkdir()
    Path("soft.npy").symlink_to("in.npy")
    os.link("in.npy", "hard.npy")


@pytest.mark.parametrize("name", ["in.npy", "sub/../in.npy", "soft.npy", "hard.npy"])
def test_an_input_is_no_output_under_any_name(name):
    with pytest.raises(InputError, match=r"-o would overwrite in\.npy, which is read"):
        check_outputs({"-o": [Path("new.npy"), Path(name)]}, ["in.npy"])


def test_two_outputs_are_two_files():
    check_outputs({"-o": [Path("old.npy"), Path("new.npy")], "--trace": None}, [Path("in.npy")])
    with pytest.raises(InputError, match=r"--trace would overwrite new\.npy, which -o writes"):
        check_outputs({"-o": Path("new.npy"), "--trace": Path("sub/../new.npy")})


def test_an_imported_module_counts_as_read():
    with pytest.raises(InputError, match="which is read"):
        check_outputs({"-o": Path(__file__)})
