import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from ascend_emu.cli import COMMANDS


def test_help_imports_nothing_heavy():
    script = f"""
import sys
from ascend_emu.cli import main
assert [main([*command, "--help"]) for command in [[], *zip({COMMANDS})]] == [0] * {len(COMMANDS) + 1}
sys.exit(str({{"numpy", "numba", "rich"}} & set(sys.modules) or ""))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.strip() == ""


@pytest.mark.parametrize(
    "line, cause",
    [
        ("", "commands:"),
        ("walk", "invalid choice"),
        ("run gelu float16:4", "choose from lerp, pow, relu_v2, silu, silu_grad"),
        ("run OPS:nothing float16:4", "it has triple, "),
        ("run absent.py:op", "absent.py: No such file"),
        ("run absent.py", "no such file"),
        ("run OPS:triple", "also needs x"),
        ("run OPS:triple float32:4 float32:4", "only the inputs x"),
        ("run OPS:triple float64:4", "takes float32"),
        ("run OPS:triple 64x4", "not an input"),
        ("run OPS:triple float32:4 alpha=2", "alpha"),
        ("run OPS:triple float32:4 --chip Ascend1", "unknown chip"),
        ("run OPS:triple float32:1000000x1000000", "MiB of memory"),
        ("run OPS:triple float32:4 -o y.pt", "can be written"),
        ("run OPS float32:4", "launched no kernel"),
        ("tile OPS", "not a script"),
        ("regress OPS", ".py:NAME"),
        ("regress absent.csv", "No such file"),
        ("regress --shard 0/2", "count from 1"),
        ("regress --junit .", "not a regular file"),
        ("regress --update", "--baseline"),
        ("regress --update --baseline b.json --junit ./b.json", "overwrite"),
        ("regress --baseline absent.json", "--update"),
    ],
)
def test_a_bad_call_has_status_2_and_names_the_cause(cli, line, cause):
    result = cli(line)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert "Traceback" not in result.err


def test_a_wrong_option_is_reported_as_json_too(cli):
    result = cli("run silu float16:4 --seed=-1 --json")
    assert (result.status, result.json["ok"]) == (2, False)
    assert "--seed" in result.json["error"]


@pytest.mark.parametrize("command", ["run", "profile"])
def test_a_kernel_that_exits_has_not_passed(cli, command):
    source = (Path(__file__).parents[1] / "user_ops.py").read_text()
    Path("ops.py").write_text(
        f"{source}\nimport sys\nleaving = unary('leaving', 'float32', lambda *_: sys.exit(0), tripled)"
    )
    result = cli(f"{command} ops.py:leaving float32:8 --json")
    assert (result.status, result.json["type"]) == (1, "SystemExit")


def test_a_file_that_cannot_be_imported_shows_its_own_line(cli):
    Path("broken.py").write_text("import numpy\nnumpy.nothing\n")
    result = cli("run broken.py:op --json")
    assert (result.status, result.json["ok"]) == (2, False)
    assert 'broken.py", line 2' in result.json["error"]


@pytest.mark.parametrize(
    "line, shown", [("regress OPS:triple -j 1", "running cases"), ("run OPS:triple float32:9000", "triple: core")]
)
def test_progress_shows_on_a_terminal_only(cli, monkeypatch, line, shown):
    monkeypatch.setattr("ascend_emu.cli.progress._PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    assert cli(line).err == ""
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        with ThreadPoolExecutor(1) as reader:
            seen = reader.submit(read_all, screen)
            try:
                assert cli(line + " --json").json["ok"]
            finally:
                stderr.close()
    assert shown in seen.result()


def read_all(screen):
    chunks = []
    with suppress(OSError):  # Linux ends a closed terminal with an error
        while chunk := os.read(screen, 4096):
            chunks.append(chunk)
    os.close(screen)
    return b"".join(chunks).decode()
