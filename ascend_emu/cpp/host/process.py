"""Runs a program as a child of the emulator."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ascend_emu.chips import Chip
from ascend_emu.cpp.host.wire import VARIABLE, Channel
from ascend_emu.errors import EmulatorError, InputError, KernelFault


def run(executable: Path, argv: Sequence[str], choose_chip: Callable[[str], Chip]) -> None:
    """Raises unless it exits with 0 and has no fault. Its launches take the current settings and interceptor."""
    ours, theirs = socket.socketpair()
    sys.stdout.flush()
    with ours:
        with theirs:
            child = _start(executable, argv, theirs.fileno())
        try:
            from ascend_emu.cpp.host.device import Device  # which takes a second, while the program makes its data

            device = Device(choose_chip)
            device.serve(Channel(ours, lambda: child.poll() is None))
            ours.close()
            status = child.wait()
        finally:
            child.kill()
            child.wait()
    if refusals := [each for each in device.failures if not isinstance(each, KernelFault)]:
        raise refusals[0]
    if device.failures:
        raise KernelFault(fault for each in device.failures if isinstance(each, KernelFault) for fault in each.faults)
    if status < 0:
        raise EmulatorError(f"{argv[0]} was ended by a signal in its host code: {signal.strsignal(-status)}")
    if status:
        raise EmulatorError(f"{argv[0]} exited with {status}")


def _start(executable: Path, argv: Sequence[str], channel: int) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            argv,
            executable=executable.absolute(),
            stdout=2 if sys.stdout is sys.stderr else None,
            env={**os.environ, VARIABLE: str(channel)},
            pass_fds=[channel],
        )
    except OSError as error:
        raise InputError(f"{executable} cannot be started: {error.strerror}") from None
