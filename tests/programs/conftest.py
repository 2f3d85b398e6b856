import json
import subprocess
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from ascend_emu.cli import main


@pytest.fixture(scope="session")
def clang():
    if not find_spec("ziglang"):
        pytest.skip("needs the extra ascend-emu[cpp]")


@pytest.fixture
def cli(clang, capfd, tmp_path, monkeypatch):
    """Writes any files and runs a command line, in a scratch folder. A lone core's prefix is dropped."""
    monkeypatch.chdir(tmp_path)

    def run(line, files=None):
        for name, text in (files or {}).items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
        status = main(line.split())
        out, err = (text.replace("[AIV Block 0/1] ", "") for text in capfd.readouterr())
        return SimpleNamespace(status=status, out=out, err=err, json=json.loads(out) if "--json" in line else None)

    return run


@pytest.fixture
def alone():
    """Runs a command with no emulator round it."""
    return lambda *words: subprocess.run(words, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="session")
def scenes(clang, tmp_path_factory):
    """The executable of scenes.asc."""
    path = tmp_path_factory.mktemp("built") / "scenes"
    assert main(["cc", str(Path(__file__).with_name("scenes.asc")), "-o", str(path), "--npu-arch=dav-2201"]) == 0
    return path
