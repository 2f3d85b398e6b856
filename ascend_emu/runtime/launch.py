"""Launching a kernel on arrays."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np

from ascend_emu import chips
from ascend_emu.api.tensors import GlobalTensor
from ascend_emu.check.checker import Checker
from ascend_emu.chips import Chip, whole_number
from ascend_emu.core.machine.state import JUNK_BYTE
from ascend_emu.core.stream.faults import merge
from ascend_emu.core.stream.regions import Array, Regions
from ascend_emu.core.stream.runner import Execution, Observer
from ascend_emu.core.stream.scalar_unit import ScalarUnit, is_debugging
from ascend_emu.dtypes import U8, Spec
from ascend_emu.errors import Fault, InputError, KernelFault, KernelWarning
from ascend_emu.runtime.arrays import as_global_memory, from_torch, is_torch, written_back
from ascend_emu.runtime.lists import spread, spread_names, taking_spread
from ascend_emu.runtime.recording import Recording
from ascend_emu.runtime.scheduler import Scheduler

F = TypeVar("F", bound=Callable[..., Any])
Check = bool | Literal["warn"]
MAX_BLOCK_DIM = 65535


def kernel(function: F) -> F:
    """Marks a kernel: the function that each core runs. It stays an ordinary Python function."""
    if not callable(function) or inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        raise InputError(f"a kernel is a plain function, not {function!r}")
    return function


@dataclass(frozen=True)
class Settings:
    chip: Chip = field(default_factory=chips.chip)
    check: Check = True
    threads: int = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    def override(self, chip: str | Chip | None, check: Check | None, threads: int | None) -> "Settings":
        if chip is None and check is None and threads is None:
            return self
        if check not in (None, True, False, "warn"):
            raise InputError(f"check must be True, False or 'warn', not {check!r}")
        return Settings(
            self.chip if chip is None else chips.chip(chip),
            self.check if check is None else check,
            self.threads if threads is None else whole_number("threads", threads, 1, 256),
        )


defaults = [Settings()]  # the last applies
interceptors: list[Callable[["Launch"], None]] = []


@contextmanager
def settings(
    *, chip: str | Chip | None = None, check: Check | None = None, threads: int | None = None
) -> Iterator[None]:
    """Changes the defaults of launches and operators, for the whole process, while it lasts."""
    defaults.append(defaults[-1].override(chip, check, threads))
    try:
        yield
    finally:
        defaults.pop()


@contextmanager
def intercept(handler: Callable[["Launch"], None]) -> Iterator[None]:
    """Hands each launch, an operator's too, to `handler`, which must see to it that the launch is run."""
    interceptors.append(handler)
    try:
        yield
    finally:
        interceptors.pop()


class Workspace(GlobalTensor):
    """Filled with junk when a kernel first names it. Most never do, and it can be large."""

    __slots__ = ("unused",)

    def __init__(self, ref: int, array: Array | Spec) -> None:
        self.unused: tuple[int, Array | Spec] | None = (ref, array)
        self.dtype, self.traits = U8, None

    def __getattr__(self, name: str) -> int:
        if name != "ref" or self.unused is None:
            raise AttributeError(name)
        (self.ref, array), self.unused = self.unused, None
        if isinstance(array, np.ndarray):
            array.fill(JUNK_BYTE)
        return self.ref


@dataclass
class Outcome:
    execution: Execution
    recording: Recording | None  # if one was asked for, and it fitted
    faults: list[Fault]
    error: Exception | None = None  # what ended the kernel early


@dataclass
class Launch:
    """A kernel with its arguments, ready to run, to be recorded or to be watched."""

    name: str
    kernel: Callable[..., Any]
    arguments: list[Any]  # contiguous arrays, or Specs, where the kernel takes GlobalTensors
    names: list[str]
    block_dim: int
    settings: Settings
    auto_sync: bool = True
    outputs: Sequence[int] = ()  # the arguments that must be written in full
    workspace: int | None = None
    plan: Any = None  # an operator's
    dry: bool = False  # compute nothing, even on real arrays

    def __post_init__(self) -> None:
        self.positions = [k for k, each in enumerate(self.arguments) if isinstance(each, np.ndarray | Spec)]
        self.arrays: list[Array | Spec] = [self.arguments[k] for k in self.positions]
        self.used_workspace = False

    def regions(self) -> Regions:
        return Regions(self.arrays, [self.names[k] for k in self.positions])

    def execution(
        self, regions: Regions, observer: Observer | None = None, arrays: Sequence[Array] | None = None
    ) -> Execution:
        """Checks are on as the settings say; but another observer takes the place of the one that finds races."""
        chip, checking = self.settings.chip, bool(self.settings.check)
        execution = Execution(chip, regions, arrays or self.arrays, checking=checking, observer=observer, dry=self.dry)
        if execution.checking and not observer:
            outputs = [self.positions.index(k) for k in self.outputs]
            workspace = None if self.workspace is None else self.positions.index(self.workspace)
            execution.observer = Checker(
                execution, self.kernel, self.auto_sync, outputs, workspace, eager=is_debugging()
            )
        return execution

    def attempt(
        self,
        observer: Observer | None = None,
        *,
        keep_bytes: float = 0,
        prepare: Callable[[ScalarUnit], None] | None = None,
    ) -> Outcome:
        """Runs the kernel, and returns what went wrong rather than raising it. `prepare` sees each new core."""
        execution, check = self.execution(self.regions(), observer), self.settings.check
        # Under "warn" cores may race, and must still give the same bits each time.
        threads = 1 if check == "warn" else self.settings.threads
        scheduler = Scheduler(
            self.name, execution, self.block_dim, threads, stops=check != "warn", keep_bytes=keep_bytes
        )
        scheduler.prepare, arguments, error = prepare, list(self.arguments), None
        for region, k in enumerate(self.positions, 1):
            array = arguments[k]
            arguments[k] = Workspace(region, array) if k == self.workspace else GlobalTensor.at(region, array.dtype)
        try:
            scheduler.run(partial(self.kernel, *arguments))
            execution.faults += execution.observer.finish() if execution.observer else []
        except Exception as raised:
            error = raised
        self.used_workspace = self.workspace is not None and arguments[self.workspace].unused is None
        return Outcome(
            execution, scheduler.recording if scheduler.keeps_records else None, merge(execution.faults), error
        )

    def conclude(self, outcome: Outcome) -> None:
        """Raises or warns, as the settings say."""
        if outcome.error:
            raise outcome.error
        errors = [fault for fault in outcome.faults if fault.severity == "error" and self.settings.check != "warn"]
        if errors:
            raise KernelFault(errors)
        for fault in outcome.faults:
            warnings.warn_explicit(KernelWarning([fault]), KernelWarning, fault.file, fault.line)

    def run(self) -> None:
        self.conclude(self.attempt())

    def start(self) -> None:
        """Runs it, unless someone has asked to intercept launches."""
        (interceptors[-1] if interceptors else Launch.run)(self)


def bind(
    name: str, function: Callable[..., Any] | inspect.Signature, /, *arguments: Any, **keywords: Any
) -> inspect.BoundArguments:
    """The arguments by name; or an InputError that shows what the user's function takes."""
    signature = function if isinstance(function, inspect.Signature) else inspect.signature(function)
    try:
        return signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(
            f"{name} cannot take these arguments: {error}; it takes ({', '.join(signature.parameters)})"
        ) from None


def prepare_launch(
    function: Callable[..., Any], arguments: Sequence[Any], block_dim: int, chosen: Settings, auto_sync: bool = True
) -> Launch:
    name = getattr(getattr(kernel(function), "func", function), "__name__", "kernel")
    names = [*bind(name, function, *arguments).arguments]
    if len(names) < len(arguments):  # the last takes the rest
        names[-1:] = [f"{names[-1]}[{k}]" for k in range(len(arguments) - len(names) + 1)]
    function, names = taking_spread(function, arguments), spread_names(names, arguments)
    values = [from_torch(each) if is_torch(each) else each for each in spread(arguments)]
    values = as_global_memory(values)
    return Launch(
        name, function, values, names, whole_number("block_dim", block_dim, 1, MAX_BLOCK_DIM), chosen, auto_sync
    )


def launch(
    kernel: Callable[..., Any],
    *arguments: Any,
    block_dim: int = 1,
    chip: str | Chip | None = None,
    check: Check | None = None,
    threads: int | None = None,
    auto_sync: bool = True,
) -> None:
    """Runs a kernel on `block_dim` cores. Arrays and CPU torch tensors become GlobalTensors, and are written in place.

    By default the chip is Ascend950PR, checks are on and all host threads are used. `check="warn"` reports faults
    and carries on. `auto_sync` is the ordering that the vendor's compiler inserts.
    """
    given = spread(arguments)
    if any(isinstance(each, Spec) for each in given):
        raise InputError("a Spec holds no data to run on; pass an array, or ask for an estimate")
    ready = prepare_launch(kernel, arguments, block_dim, defaults[-1].override(chip, check, threads), auto_sync)
    originals = [from_torch(given[k]) if is_torch(given[k]) else given[k] for k in ready.positions]
    with written_back(originals, ready.arrays):  # type: ignore[arg-type]
        ready.start()
