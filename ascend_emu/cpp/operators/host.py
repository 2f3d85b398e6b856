"""Puts requests to an operator's host code, which runs in a process of its own."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ascend_emu.chips import Chip
from ascend_emu.cpp.host import routines
from ascend_emu.cpp.host.platform import figures
from ascend_emu.cpp.host.wire import VARIABLE, Channel, Ended
from ascend_emu.cpp.operators.socs import short_name
from ascend_emu.errors import EmulatorError, InputError, Note

Field = bytes | str | int

TIME_LIMIT = 20  # seconds, for one call of a hook

_LOGGED = re.compile(r"\[([^\]]+):(\d+)\](?:\[[^\]]*\])* *(?:OpName:\[[^\]]*\] *)?(.*)", re.DOTALL)
_MOST_LINES, _MOST_PRINTED = 4, 1 << 16


class Refusal(InputError):
    """Host code has returned a failure."""


class HostCrash(EmulatorError):
    """Host code has crashed."""


class HostHang(HostCrash, TimeoutError):
    """Host code has not finished."""


@dataclass
class Answer:
    fields: list[bytes] = field(default_factory=list)
    wraps: list[Note] = field(default_factory=list)  # where an integer has lost its top bits
    refuser: str = ""  # the hook that has failed
    logs: list[str] = field(default_factory=list)
    reports: list[str] = field(default_factory=list)  # mostly the logs over again
    crashes: list[str] = field(default_factory=list)

    @property
    def said(self) -> list[str]:
        return list(dict.fromkeys(self.logs or self.reports))[:_MOST_LINES]


class Host:
    def __init__(self, name: str, executable: Path) -> None:
        self._name, self._executable, self._turn = name, executable, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._owner = 0

    def ask(self, topic: str, chip: Chip, *fields: Field) -> Answer:
        facts = [each for pair in _facts(chip).items() for each in pair]
        request = [
            each if isinstance(each, bytes) else str(each).encode() for each in (topic, len(facts), *facts, *fields)
        ]
        with self._turn:
            self._deadline, answer = time.monotonic() + TIME_LIMIT, Answer()
            try:
                if self._owner != os.getpid():
                    self._start()
                    self._listen(chip, answer)
                self._channel.send(request)
                status: int | None = self._listen(chip, answer)
            except Ended:
                status = self._stop()
            except BaseException:
                self._stop()
                raise
            printed = self._take_printed()
        if status != 0 or not (answer.fields or answer.refuser):
            lines = [self._ending(status), *answer.crashes[:1], *answer.said, *printed.splitlines()[-_MOST_LINES:]]
            raise (HostHang if status is None else HostCrash)("\n  ".join(lines))
        sys.stdout.write(printed)
        if answer.refuser:
            reasons = "\n  ".join(answer.said) or "it gives no reason"
            raise Refusal(f"the {answer.refuser} of {self._name} refuses the call: {reasons}")
        return answer

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._printed.close)
        with theirs:
            process = self._process = subprocess.Popen(
                [self._executable],
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._printed,
                env={**os.environ, VARIABLE: str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._end = weakref.finalize(self, _end, process, os.getpid(), ours)
        this = weakref.proxy(self)
        self._channel = Channel(ours, lambda: process.poll() is None and time.monotonic() < this._deadline)
        self._owner = os.getpid()

    def _stop(self) -> int | None:
        """Gives its status, or None if it has run out of time."""
        if not self._process:
            return None
        is_late, self._owner = time.monotonic() >= self._deadline, 0
        self._end()
        return None if is_late else self._process.returncode

    def _listen(self, chip: Chip, answer: Answer) -> int:
        while time.monotonic() < self._deadline:
            topic, *fields = self._channel.receive()
            if topic == b"done":
                answer.fields = fields
                continue
            texts = [each.decode(errors="replace") for each in fields]
            if topic == b"ended":
                return int(texts[0])
            if topic == b"question":
                self._channel.send([_reply(texts, chip, answer).encode()])
            elif topic == b"wrap":
                answer.wraps.append(Note(os.path.normpath(texts[0]), int(texts[1]), texts[2]))
            elif topic == b"crash":
                answer.crashes.append("{}:{}: {}".format(*texts))
            elif topic == b"refused":
                answer.refuser = texts[0]
            elif topic == b"log":
                answer.logs.append(_LOGGED.sub(r"\1:\2: \3", texts[0].strip(), count=1))
            else:
                answer.reports.append(texts[0].strip())
        raise Ended

    def _take_printed(self) -> str:
        if not os.fstat(self._printed.fileno()).st_size:
            return ""
        text = os.pread(self._printed.fileno(), _MOST_PRINTED, 0)
        self._printed.truncate(0)
        os.lseek(self._printed.fileno(), 0, os.SEEK_SET)
        return text.decode(errors="replace")

    def _ending(self, status: int | None) -> str:
        if status is None:
            return f"the host code of {self._name} did not finish in {TIME_LIMIT} s"
        how = f"crashed: {signal.strsignal(-status)}" if status < 0 else f"exited with {status}"
        return f"the host code of {self._name} {how}"


def _end(process: "subprocess.Popen[bytes]", owner: int, end: socket.socket) -> None:
    """With the child that is serving a request, if there is one."""
    if owner == os.getpid() and process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    end.close()


def _facts(chip: Chip) -> dict[str, Field]:
    """Under the names that the vendor's platform files give them."""
    known = figures(chip)
    return {
        "SoC_version": chip.name,
        "Short_SoC_version": short_name(chip),
        "NpuArch": chip.arch,
        "ai_core_cnt": known["cube_cores"],
        "cube_core_cnt": known["cube_cores"],
        "vector_core_cnt": known["vector_cores"],
        "ub_size": chip.ub_bytes,
        "ubblock_size": 32,
        "l2_size": known["l2_bytes"],
    }


def _reply(question: Sequence[str], chip: Chip, answer: Answer) -> str:
    file, line, topic, given = *question[:3], json.loads(question[3])
    if topic == "figure":
        return str(figures(chip)[given[1]])
    if topic == "short_buffer":
        raise HostCrash(f"{file}:{line}: " + "SaveToBuffer has {} bytes to save, and room for {}".format(*given))
    try:
        return " ".join(str(int(each)) for each in routines.answer(topic, given, chip))
    except InputError as error:  # the vendor's function only logs it, and writes nothing
        answer.logs.append(f"{file}:{line}: {error}")
        return "0"
