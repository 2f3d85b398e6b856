"""The editor's requests. A thread reads them, so that a pause or a wish to leave can interrupt work in hand."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from ascend_emu.debug.dap.wire import Client, Json
from ascend_emu.errors import InputError

_LEAVING = ("disconnect", "terminate")
_PATIENCE = 1.0  # seconds for work in hand, once the editor wants to leave


class Leave(BaseException):
    """Ends the target. Not an Exception, so that a script's own handlers cannot swallow it."""


class Paused(KeyboardInterrupt):
    """The editor has paused a move."""


class Inbox:
    def __init__(self, requests: Iterable[Json], client: Client) -> None:
        self.has_left = False
        self.wants_stop = False  # at the next launch's first instruction, since host code cannot be stepped
        self._client, self._queue = client, SimpleQueue[Json | None]()
        self._is_pausable = self._is_pausing = False
        self._impatience = threading.Timer(_PATIENCE, _interrupt)
        self._impatience.daemon = True
        signal.signal(signal.SIGINT, self._on_signal)
        threading.Thread(target=self._listen, args=(requests,), daemon=True).start()

    def take(self) -> Json:
        """Waits for the next request. If that is to leave, it is answered, and Leave is raised."""
        request = self._queue.get()
        if request is not None and request.get("command") not in _LEAVING:
            return request
        self.has_left = request is None or request["command"] == "disconnect"
        self.rest()
        if request:
            self._client.respond(request)
        raise Leave

    def rest(self) -> None:
        """No work is in hand any more."""
        self._impatience.cancel()

    @contextmanager
    def pausable(self) -> Iterator[None]:
        self._is_pausable = threading.current_thread() is threading.main_thread()
        try:
            yield
        finally:
            self._is_pausable = False

    def _listen(self, requests: Iterable[Json]) -> None:
        try:
            for request in requests:
                if request.get("command") == "pause":
                    self._pause(request)
                    continue
                self._queue.put(request)
                if request.get("command") in _LEAVING:
                    self._hurry()
        except InputError as error:
            self._client.print(f"ascend-emu: error: {error}\n", "stderr")
        finally:
            self._queue.put(None)
            self._hurry()

    def _hurry(self) -> None:
        with suppress(RuntimeError):  # it has been started before
            self._impatience.start()

    def _pause(self, request: Json) -> None:
        self._client.respond(request)
        self.wants_stop = True
        if self._is_pausable:
            self._is_pausing = True
            _interrupt()

    def _on_signal(self, *_: object) -> None:
        is_pause, self._is_pausing = self._is_pausing, False
        if not is_pause:
            raise KeyboardInterrupt
        if self._is_pausable:  # or else the move has ended meanwhile
            raise Paused


def _interrupt() -> None:
    """A real signal, which also ends a sleep or a wait for a child."""
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
