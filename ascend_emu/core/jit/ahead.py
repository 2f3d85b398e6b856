"""Helper processes that fill the compile cache from the far end of a list, while this process works from the near end.

Nothing waits for them. Whatever a helper has not stored in time is compiled here, so losing one only costs time.
"""

import atexit
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_HELPERS = 3  # each takes a second to start, and a first launch has only some seconds of work
_PATIENCE = 0.05  # seconds for a helper to finish storing a file
_helpers: list[subprocess.Popen[bytes]] = []


def share_out(names: Sequence[str], *, may_start: bool) -> None:
    """Each name is `module:function`."""
    for ended in [helper for helper in _helpers if helper.poll() is not None]:
        _end(ended)
    with suppress(OSError):
        while may_start and len(_helpers) < min(_idle_cpus(), _MOST_HELPERS):
            _helpers.append(_start())
        for k, helper in enumerate(_helpers):
            assert helper.stdin
            helper.stdin.write("".join(f"{name}\n" for name in names[::-1][k :: len(_helpers)]).encode())


def _idle_cpus() -> int:
    import psutil

    return min(CPUS - 1, round((os.cpu_count() or 1) - psutil.getloadavg()[0] + 0.5))


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "ascend_emu.core.jit.helper"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _end(helper: subprocess.Popen[bytes]) -> None:
    _helpers.remove(helper)
    with helper, suppress(subprocess.TimeoutExpired):
        assert helper.stdin
        helper.stdin.close()
        try:
            helper.wait(_PATIENCE)
        finally:
            helper.kill()


@atexit.register
def _end_all() -> None:
    for helper in list(_helpers):
        _end(helper)
