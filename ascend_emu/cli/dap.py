"""Serve the Debug Adapter Protocol on standard input and output, for an editor.

The editor's `launch` request takes `program`, which is a target of `debug`, and `args`, the rest of its command line.
"""

import argparse
import codecs
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from ascend_emu.cli import debug, parsing
from ascend_emu.cli.session import session
from ascend_emu.errors import EmulatorError, InputError
from ascend_emu.testing.inputs.tracebacks import users_traceback

if TYPE_CHECKING:
    from ascend_emu.debug.dap.adapter import Adapter
    from ascend_emu.debug.dap.wire import Client
    from ascend_emu.debug.standards import Standard
    from ascend_emu.runtime.launch import Launch

_DRAINING = 0.5  # seconds, in case a process that the target has started still holds a pipe


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def execute(args: argparse.Namespace) -> int:
    from ascend_emu.debug.dap.adapter import Adapter
    from ascend_emu.debug.dap.inbox import Leave
    from ascend_emu.debug.dap.wire import Client, requests_from

    client, requests = Client(os.fdopen(os.dup(1), "wb")), requests_from(os.fdopen(os.dup(0), "rb"))
    os.dup2(os.open(os.devnull, os.O_RDWR), 0)
    adapter, status, error = Adapter(requests, client), 0, ""
    try:
        with _forwarded(1, "stdout", client), _forwarded(2, "stderr", client):
            _run(adapter, adapter.wait_for_launch())
    except (Leave, KeyboardInterrupt):
        pass
    except (Exception, SystemExit) as raised:
        status = 2 if isinstance(raised, InputError) else 1
        error = str(raised) if isinstance(raised, EmulatorError) else users_traceback(raised)
    adapter.finish(status, error)
    return 0


def _run(adapter: "Adapter", asked: dict[str, Any]) -> None:
    program, words = asked.get("program"), asked.get("args") or []
    if not isinstance(program, str) or not isinstance(words, list):
        raise InputError("`launch` needs `program`, a target of `ascend-emu debug`, and takes `args`, a list")
    if (folder := asked.get("cwd")) and not os.path.isdir(folder):
        raise InputError(f"there is no folder {folder} to work in")
    os.chdir(folder or ".")
    os.environ.update({name: str(value) for name, value in (asked.get("env") or {}).items()})
    args = parsing.arguments("debug", debug, [program, *map(str, words)])

    def take(launch: "Launch", limit: int, standard: "Standard") -> None:
        launch.run() if asked.get("noDebug") else adapter.debug(launch, limit, standard, args.commands)

    with session(args) as target:
        from ascend_emu.cli.recording import each_launch

        each_launch(target, args, take)


@contextmanager
def _forwarded(descriptor: int, category: str, client: "Client") -> Iterator[None]:
    """What the target or its child writes there becomes output events."""
    source, sink = os.pipe()
    os.dup2(sink, descriptor)
    os.close(sink)
    stream: Any = getattr(sys, category)
    stream.reconfigure(line_buffering=True)

    def pump() -> None:
        for text in codecs.iterdecode(iter(partial(os.read, source, 1 << 16), b""), "utf-8", "replace"):
            client.print(text, category)

    (thread := threading.Thread(target=pump, daemon=True)).start()
    try:
        yield
    finally:
        stream.flush()
        os.dup2(0, descriptor)
        thread.join(_DRAINING)
