import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from ascend_emu.cli import main


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder. OPS stands for the file of users' operators."""
    monkeypatch.chdir(tmp_path)
    operators = str(Path(__file__).parents[1] / "user_ops.py")

    def run(line):
        status = main([word.replace("OPS", operators) for word in line.split()])
        out, err = capfd.readouterr()
        report = json.loads(out, parse_constant=pytest.fail) if "--json" in line else None
        return SimpleNamespace(status=status, out=out, err=err, json=report)

    return run
