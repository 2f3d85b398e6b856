"""Tracebacks that show the user's own code."""

import traceback


def users_traceback(error: BaseException) -> str:
    """Without the emulator's frames that led there; but whole if the error is the emulator's own."""
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__)]
    users = [n for n, module in enumerate(modules) if not module.startswith(("ascend_emu.", "runpy"))]
    report = traceback.TracebackException.from_exception(error)
    if users:
        report.stack[:] = [each for n, each in enumerate(report.stack) if n in users or n > users[-1]]
    return "".join(report.format()).rstrip()
