import json
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from ascend_emu.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "soft_clip"
HERE = Path(__file__).parent


@pytest.fixture(autouse=True, scope="session")
def clang():
    if not find_spec("ziglang"):
        pytest.skip("needs the extra ascend-emu[cpp]")


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder. EXAMPLE stands for soft_clip, and HERE for this folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main([word.replace("EXAMPLE", str(EXAMPLE)).replace("HERE", str(HERE)) for word in shlex.split(line)])
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, json=json.loads(out) if "--json" in line else None)

    return run


@pytest.fixture
def copy(tmp_path):
    """A copy of the example in the scratch folder, in which `edit` replaces text."""
    path = shutil.copytree(EXAMPLE, tmp_path / "soft_clip")

    def edit(file, old, new):
        text = (path / file).read_text()
        assert old in text
        (path / file).write_text(text.replace(old, new))

    return SimpleNamespace(path=path, edit=edit)
