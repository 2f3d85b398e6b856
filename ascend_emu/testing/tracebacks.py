"""Tracebacks that start in the user's own code."""

import traceback


def users_traceback(error: BaseException) -> str:
    """Without the emulator's frames that led there; but whole if the error is the emulator's own."""
    entry = error.__traceback__
    while entry and str(entry.tb_frame.f_globals.get("__name__")).startswith(("ascend_emu.", "runpy")):
        entry = entry.tb_next
    return "".join(traceback.format_exception(type(error), error, entry or error.__traceback__)).rstrip()
