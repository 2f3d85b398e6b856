"""How long a new process takes to answer. Run as `python -m bench.startup`."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from bench.measure import once, show

RUN = "-m ascend_emu run silu_grad float16:64x1000 float32:1000"
COMMANDS = {
    "an empty interpreter": "-c pass",
    "importing NumPy and Numba": "-c __import__('numba')",
    "ascend-emu --help": "-m ascend_emu --help",
    "ascend-emu tile": "-m ascend_emu tile lerp float16:1000000x70000 float16:70000 float16:1",
    "ascend-emu run": RUN,
}


def seconds(arguments: str, **environment: str) -> float:
    """CPU time of the child."""
    command = [sys.executable, *arguments.split()]
    start = partial(subprocess.run, command, check=True, capture_output=True, env=os.environ | environment)
    return once(start, lambda: sum(os.times()[2:4]))


def main() -> None:
    with tempfile.TemporaryDirectory() as empty:
        # An installed package has its bytecode, whatever this checkout and environment do about it.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=f"{empty}/bytecode")
        times = {name: min(seconds(arguments) for _ in range(5)) for name, arguments in COMMANDS.items()}
        times["ascend-emu run, compiling"] = seconds(RUN, NUMBA_CACHE_DIR=f"{empty}/numba")
    numba = times["importing NumPy and Numba"]
    rows = [(name, each, each / numba) for name, each in times.items()]
    show("Start-up", ("command", "CPU seconds", "times importing Numba"), rows)


if __name__ == "__main__":
    main()
