"""Runs every benchmark, each in a process of its own."""

import subprocess
import sys

for name in (
    "operators",
    "kernels",
    "startup",
    "checks",
    "instructions",
    "registers",
    "cpp",
    "threads",
    "examples",
    "debugger",
    "estimates",
    "tuning",
    "regress",
):
    subprocess.run([sys.executable, "-m", f"bench.{name}"], check=True)
