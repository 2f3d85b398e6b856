import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from ascend_emu.cli import main
from ascend_emu.core.stream import waivers
from ascend_emu.core.stream.sites import SOURCES


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder. OPS and STATEFUL stand for the files of users' operators."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(waivers, "_listed", set())  # a command has a process of its own, with no earlier waivers
    SOURCES.clear()
    waivers._comments.cache_clear()
    operators, stateful = (str(Path(__file__).parents[1] / name) for name in ("user_ops.py", "stateful_ops.py"))

    def run(line):
        status = main([word.replace("OPS", operators).replace("STATEFUL", stateful) for word in line.split()])
        out, err = capfd.readouterr()
        report = json.loads(out, parse_constant=pytest.fail) if "--json" in line else None
        return SimpleNamespace(status=status, out=out, err=err, json=report)

    return run
