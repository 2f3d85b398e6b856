"""How launches run, where their own arguments do not say. Each thread and each asyncio task has its own settings."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack

from ascend_emu import chips
from ascend_emu.chips import Chip, whole_number
from ascend_emu.core.jit.ahead import CPUS
from ascend_emu.core.stream.waivers import Waiver
from ascend_emu.errors import InputError
from ascend_emu.runtime.waiver_files import Files, read_waivers

T = TypeVar("T")
Check = bool | Literal["warn"]


class Scoped(Generic[T]):
    """A value that a thread or task may replace for itself. The others see that of the process."""

    def __init__(self, value: T) -> None:
        self._of_process, self._own = value, ContextVar[T]("own")

    def get(self) -> T:
        return self._own.get(self._of_process)

    @contextmanager
    def holding(self, value: T, *, whole_process: bool = False) -> Iterator[None]:
        """`whole_process` is for a command or a pytest run, whose options must reach the threads of users' code."""
        token, before = self._own.set(value), self._of_process
        if whole_process:
            self._of_process = value
        try:
            yield
        finally:
            self._own.reset(token)
            if whole_process:
                self._of_process = before


class Options(TypedDict, total=False):
    """Changes to settings. None changes nothing."""

    chip: str | Chip | None
    check: Check | None
    threads: int | None
    auto_sync: bool | None
    deterministic: bool | None
    waivers: Files | None  # these are added


@dataclass(frozen=True)
class Settings:
    """Everything but the kernel and its arguments that decides how a launch goes. It can be hashed and pickled."""

    chip: Chip = field(default_factory=chips.chip)
    check: Check = True
    threads: int = CPUS
    auto_sync: bool | None = None  # None leaves it to the operator, and is otherwise on
    deterministic: bool | None = None  # None leaves it to the operator, and is otherwise off
    waivers: tuple[Waiver, ...] = ()
    is_chip_named: bool = False  # if not, a program may choose its own

    def __hash__(self) -> int:
        """Each replay asks for this, and few settings differ in anything else."""
        return hash((self.chip.name, self.check))

    def override(
        self,
        chip: str | Chip | None = None,
        check: Check | None = None,
        threads: int | None = None,
        auto_sync: bool | None = None,
        deterministic: bool | None = None,
        waivers: Files | None = None,
    ) -> "Settings":
        return Settings(
            self.chip if chip is None else chips.chip(chip),
            _one_of("check", check, self.check, True, False, "warn"),
            self.threads if threads is None else whole_number("threads", threads, 1, 256),
            _one_of("auto_sync", auto_sync, self.auto_sync, True, False),
            _one_of("deterministic", deterministic, self.deterministic, True, False),
            self.waivers if waivers is None else tuple(dict.fromkeys(self.waivers + read_waivers(waivers))),
            self.is_chip_named or chip is not None,
        )

    def words(self) -> list[str]:
        """The options that give a command these settings, beyond the chip."""
        auto_sync = [] if self.auto_sync is None else ["--auto-sync", "on" if self.auto_sync else "off"]
        files = dict.fromkeys(f"--waivers={each.origin}" for each in self.waivers)
        return [*auto_sync, *["--deterministic"] * bool(self.deterministic), *files]


def _one_of(name: str, value: Any, default: Any, *choices: Any) -> Any:
    if value is None:
        return default
    if value not in choices:
        raise InputError(f"{name} must be {', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}, not {value!r}")
    return choices[choices.index(value)]


SETTINGS = Scoped(Settings())
_PLAIN_OPTIONS = frozenset({str, int, bool, type(None)})
_overridden = lru_cache(64)(Settings.override)


def current_settings(**options: Unpack[Options]) -> Settings:
    """Those of this thread or task, with any changes."""
    if _PLAIN_OPTIONS.issuperset(map(type, options.values())) and "waivers" not in options:  # their files may change
        return _overridden(SETTINGS.get(), **options)  # type: ignore[arg-type]
    return SETTINGS.get().override(**options)


@contextmanager
def settings(**options: Unpack[Options]) -> Iterator[None]:
    """Changes the defaults of launches and operators in this thread or task, while it lasts.

    It takes `chip`, `check`, `threads`, `auto_sync`, `deterministic` and `waivers`, as `launch` does.
    """
    with SETTINGS.holding(current_settings(**options)):
        yield


def process_settings(**options: Unpack[Options]) -> AbstractContextManager[None]:
    """As `settings`, but also for every thread that has none of its own."""
    return SETTINGS.holding(current_settings(**options), whole_process=True)
