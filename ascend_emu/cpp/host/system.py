"""The C++ library and linker of programs: the system's where it has g++, or else those that come with Clang."""

import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ascend_emu.cpp.diagnostics import CompileError
from ascend_emu.cpp.toolchain import host_target, library_flags, run, zig
from ascend_emu.errors import InputError


class System(NamedTuple):
    library: tuple[str, ...]  # Clang's flags that find its headers; none for the bundled one
    linker: tuple[str, ...]


@cache
def system() -> System:
    """With the system's library, objects link with whatever else was built here, such as gtest."""
    bundled = System((), (*zig(), "c++"))
    if sys.platform == "win32":
        raise InputError("a C++ program with a main() needs Linux or macOS; on Windows, use WSL")
    if sys.platform != "linux" or not (gcc := shutil.which("g++")):
        return bundled
    support, root = (run([gcc, question]).stdout.strip() for question in ("-print-libgcc-file-name", "-print-sysroot"))
    if not Path(support).is_absolute():
        return bundled
    return System((f"--gcc-install-dir={Path(support).parent}", *[f"--sysroot={root}"] * bool(root)), (gcc,))


def clang(*, with_headers: bool = False) -> list[str]:
    """The command that compiles for this host."""
    headers = library_flags(system().library, host_target()) if with_headers else []
    return [*zig(), "clang", f"--target={host_target()}", *headers]


def run_tool(command: Sequence[str | Path], text: str = "") -> str:
    """Gives what it printed, and raises that if it fails."""
    done = run([str(each) for each in command], text)
    if done.returncode:
        raise CompileError(done.stderr.strip() or f"{command[0]} failed with status {done.returncode}")
    return done.stdout + done.stderr
