"""The protocol's messages on a pair of byte streams."""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import IO, Any

from ascend_emu.errors import InputError

Json = dict[str, Any]
_MOST_BYTES = 16 << 20  # in a request


def requests_from(stream: IO[bytes]) -> Iterator[Json]:
    """Ends with the stream. After a broken frame nothing can be trusted, so that is an error."""
    length = -1
    while line := stream.readline(1024):
        name, _, value = line.partition(b":")
        if name.strip().lower() == b"content-length" and value.strip().isdigit():
            length = int(value)
        elif not line.strip():
            if not 0 <= length <= _MOST_BYTES:
                raise InputError(f"a message needs a Content-Length of at most {_MOST_BYTES} bytes")
            try:
                message, length = json.loads(stream.read(length)), -1
            except (ValueError, RecursionError) as error:
                raise InputError(f"a message is not JSON: {error}") from None
            if isinstance(message, dict) and message.get("type") == "request":
                yield message


class Client:
    """The editor. Any thread may send to it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._numbers, self._lock = stream, count(1), threading.Lock()

    def respond(self, request: Json, body: Json | None = None) -> None:
        self._reply(request, success=True, body=body or {})

    def refuse(self, request: Json, reason: str, *, loudly: bool = False) -> None:
        # The text is a variable, because an editor would expand any braces in the format itself.
        error = {"id": 1, "format": "{reason}", "variables": {"reason": reason}, "showUser": loudly}
        self._reply(request, success=False, message=reason, body={"error": error})

    def tell(self, event: str, **body: Any) -> None:
        self._send(type="event", event=event, body=body)

    def print(self, text: str, category: str = "console") -> None:
        if text:
            self.tell("output", category=category, output=text)

    def _reply(self, request: Json, **rest: Any) -> None:
        self._send(type="response", request_seq=request.get("seq", 0), command=request.get("command", ""), **rest)

    def _send(self, **message: Any) -> None:
        with self._lock, suppress(BrokenPipeError):  # the end of the input will follow
            content = json.dumps({"seq": next(self._numbers), **message}).encode()
            self._stream.write(b"Content-Length: %d\r\n\r\n%s" % (len(content), content))
            self._stream.flush()
