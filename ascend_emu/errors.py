"""Everything the emulator raises or warns about."""

import linecache
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

Kind = Literal["bounds", "alignment", "parameter", "overlap", "uninitialized", "race", "sync", "resource"]


@dataclass(frozen=True)
class Note:
    """Another source line that a fault involves."""

    file: str
    line: int
    message: str


@dataclass(frozen=True)
class Fault:
    """One cause of trouble in a kernel, with the number of times that it struck."""

    kind: Kind
    message: str
    file: str
    line: int
    core: int
    cure: str = ""
    tensor: str = ""
    bytes: tuple[int, int] | None = None  # half-open, from the start of UB or of the GM array
    notes: tuple[Note, ...] = ()
    count: int = 1
    severity: Literal["error", "warning"] = "error"
    step: int = -1  # how many of its records the core had finished when it first struck

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        times = f", {self.count} times" if self.count > 1 else ""
        headline = f"{self.severity}: {self.kind}: {self.message} (core {self.core}{times})"
        lines = [_quote(self.file, self.line, headline)]
        lines += [_quote(note.file, note.line, f"note: {note.message}") for note in self.notes]
        return "\n".join([*lines, f"  fix: {self.cure}"] if self.cure else lines)


def _quote(file: str, line: int, message: str) -> str:
    source = linecache.getline(file, line).strip()
    return f"{file}:{line}: {message}" + (f"\n    {source}" if source else "")


class EmulatorError(Exception):
    """The base of the emulator's errors."""


class InputError(EmulatorError, ValueError):
    """A bad call: a dtype, shape, chip or tiling key that is not accepted."""


class NeedsData(InputError):
    """A kernel asked for a value in a run that computes none."""


class NotEmulated(InputError, AttributeError):
    """A name that the vendor has and the emulator lacks."""


class _Faults(Exception):
    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class KernelFault(_Faults, EmulatorError):
    """A bug in a kernel. `faults` lists each cause."""


class KernelWarning(_Faults, UserWarning):
    """Something legal but suspect, or a fault under `check="warn"`. `faults` holds it as data."""
