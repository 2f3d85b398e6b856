"""Follows the tutorial: makes its edits, runs its commands, and compares the output that it shows."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
pytest.importorskip("ziglang", reason="needs the extra ascend-emu[cpp]")


def _edit(source, diff):
    before, after = ("".join(line[1:] for line in diff.splitlines(True) if line[0] != sign) for sign in "+-")
    assert source.read_text().count(before) == 1
    source.write_text(source.read_text().replace(before, after))


def _run(folder, transcript):
    """A line of three dots stands for any lines, and three dots within a line for any text."""
    command, *lines = transcript.splitlines()
    program, *arguments = shlex.split(command.removeprefix("$ "))
    typed = "".join(f"{line.removeprefix('(ae) ')}\n" for line in lines if line.startswith("(ae) "))
    module = [sys.executable, "-m", program.replace("-", "_"), *arguments]
    done = subprocess.run(module, cwd=folder, input=typed, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    patterns = ("(?:.*\n)*?" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + "\n" for line in lines)
    shown = re.sub("ascend-emu: building .*, once\n", "", done.stdout)  # said only while the cache is empty
    assert re.fullmatch("".join(patterns), shown.replace(f"{folder}/", "")), f"{command}\n{done.stdout}"


def _blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def test_the_tutorial(tmp_path):
    source = Path(shutil.copy(ROOT / "examples" / "twice.asc", tmp_path))
    for language, text in _blocks("docs/tutorial.md"):
        if language == "cpp":
            assert text in source.read_text()
        elif language == "diff":
            _edit(source, text)
        elif language == "python":
            (tmp_path / text.split()[1]).write_text(text)
        elif language == "console":
            _run(tmp_path, text)
    assert (tmp_path / "report" / "profile.html").exists()


@pytest.mark.parametrize("page", ["README.md", "README.zh.md"])
def test_the_readme_shows_the_real_report(page):
    [transcript] = [text for language, text in _blocks(page) if language == "console"]
    _run(ROOT, transcript)
