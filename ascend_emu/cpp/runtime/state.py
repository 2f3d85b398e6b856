"""All that translated code keeps for one core. Every generated function takes it as its first argument."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NoReturn

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import REGION_BITS, REGION_MASK
from ascend_emu.core.stream.scalar_unit import ScalarUnit
from ascend_emu.cpp.runtime import arithmetic
from ascend_emu.cpp.runtime.integers import OPERATIONS, SIGNS, known, signed, unsigned
from ascend_emu.cpp.runtime.memory import Memory
from ascend_emu.cpp.runtime.pointers import VARIABLES, AddressMap, stray
from ascend_emu.cpp.runtime.storage import DEPTH_STEP, MOST_DEPTH, Storage
from ascend_emu.ir.types import Type

IDLE_LIMIT = 1 << 27  # scalar instructions in a row with nothing issued
TOTAL_LIMIT = 1 << 30  # on one core
READING_LIMIT = 1 << 22  # between two equal states of a loop that reads tensors
_FIRST_LOOK, _LATER_LOOKS = 1 << 18, 1 << 13
_MOST_STATES = 1 << 14
_CURE = "see that the loop's condition can become false, and that its counter is wide enough"
Place = tuple[str, str]  # a function, and the name of an instruction in it


class State(Memory):
    __slots__ = (
        "_busy",
        "_granted",
        "_issued",
        "_seen",
        "blame",
        "computed",
        "core",
        "depth",
        "fuel",
        "idle",
        "in_ub",
        "questions",
        "registers",
        "rereads",
        "spare",
        "threads",
        "wraps",
    )

    def __init__(self, storage: Storage, blame: Callable[..., Any]) -> None:
        """`blame(core, wraps, fault)` gives the fault with notes."""
        super().__init__(storage)
        self.blame = blame
        self.spare = defaultdict[int, list[int]](list)  # by size, what has gone back to the heap

    def start(self, core: ScalarUnit, addresses: AddressMap, in_ub: dict[Hashable, int]) -> None:
        self.core, self.addresses, self.in_ub = core, addresses, in_ub
        self.fuel = self._granted = _FIRST_LOOK  # each block takes its instructions from the fuel
        self.computed = 0  # packed counts of the arithmetic that an estimate has yet to be told of
        self.depth = self.questions = self._busy = self._issued = 0
        self.is_sealed = False
        self.idle: dict[int, Any] = {}  # by region, a workspace that is not yet filled with junk
        self.registers: Any = None  # those of the region that is running
        self.rereads = Counter[Hashable]()  # how often a compiled loop has started on the same data
        self.threads: Any = None  # that the next call of a SIMT function is to start
        self.wraps: dict[Place, tuple[int, str]] = {}  # the first at each place, with how many records came before
        self._seen: dict[Hashable, Any] = {}

    @property
    def instructions(self) -> int:
        """How many scalar instructions the core has run, as the IR counts them, up to its last join or call."""
        return self._granted - self.fuel

    def refuel(self, *variables: Any) -> None:
        """Looks for an endless loop. `variables` are those that the loops round the caller's line carry."""
        core, spent = self.core, self.instructions
        if (issued := core.handed_in + len(core.records)) != self._issued:
            self._issued, self._busy = issued, spent
            if spent % _FIRST_LOOK < _LATER_LOOKS:
                core.grid.settle(core)  # a loop that has run off its tensor ends with that fault
        if spent - self._busy > IDLE_LIMIT:
            message = f"endless loop: the core has run {IDLE_LIMIT} scalar instructions without issuing one to a pipe"
            raise Misuse("resource", message, _CURE)
        if spent > TOTAL_LIMIT:
            raise Misuse("resource", f"endless loop: the core has run {TOTAL_LIMIT} scalar instructions", _CURE)
        self._watch(variables)
        # With an even step, a 16-bit counter would take 65,536 looks to be seen at one value again.
        self.fuel = _LATER_LOOKS // 2 + hash((spent,)) % _LATER_LOOKS
        self._granted = spent + self.fuel

    def _watch(self, variables: tuple[Any, ...]) -> None:
        """A loop never ends if it comes back to the same variables and memory, having learnt nothing meanwhile.

        One that reads tensors may be waiting for another core, or keep its count there, and so is given more time.
        """
        frame, spent = sys._getframe(2), self.instructions
        key = (frame, frame.f_lasti, *map(_comparable, variables))
        if len(self._seen) > _MOST_STATES:
            self._seen.clear()
        if key not in self._seen:
            self._seen[key] = {}
        elif len(self) < _LATER_LOOKS:
            memory = hash(tuple(map(_comparable, self.values())))
            questions, first = self._seen[key].get(memory, (None, spent))
            if questions == self.questions or spent - first > READING_LIMIT:
                message = "endless loop: it has come back to the same values of all its variables"
                raise Misuse("resource", message, _CURE)
            self._seen[key][memory] = self.questions, first

    def report(self) -> None:
        """Arithmetic within a vector function is the vector pipe's, and is dropped."""
        if self.core.scope is None:
            arithmetic.issue(self.core, self.computed)
        self.computed = 0

    def _load_element(self, pointer: int, type: Type) -> Any:
        self.questions += 1
        return super()._load_element(pointer, type)

    def finish(self) -> None:
        self._seen, self.idle = {}, {}
        del self.core, self.in_ub

    def descend(self) -> int:
        """What a function that may be running already adds to the addresses of its variables."""
        self.depth += 1
        if self.depth > MOST_DEPTH:
            raise RecursionError
        return self.depth * DEPTH_STEP

    def function_at(self, pointer: int) -> Callable[..., Any]:
        function = None if known(pointer) & REGION_MASK else self.storage.find(pointer)[0].function
        if function is None:
            raise stray(pointer)
        return function

    def overrun(self, array: int, index: int, count: int) -> NoReturn:
        name, notes = "an array", ()
        if not array & REGION_MASK and array >> REGION_BITS >= VARIABLES:
            variable, _, offset = self.storage.find(array)
            if path := variable.path(offset).partition("[")[0]:
                name, notes = f"`{path}`", ((variable.site(), f"{variable} is declared here"),)  # type: ignore[assignment]
        message = f"index {index} is outside {name}, which has {count} elements"
        raise Misuse("bounds", message, f"keep the index from 0 to {count - 1}", notes)

    def wrap(self, opcode: str, a: int, b: int, bits: int, place: Place) -> int:
        """Unsigned arithmetic. Wrapping is legal, and is noted only in case it leads to a fault."""
        a, b = unsigned(a, bits), unsigned(b, bits)
        exact = OPERATIONS[opcode](a, b)
        if exact >> bits and place not in self.wraps:
            self._note(place, f"{a} {SIGNS[opcode]} {b} wraps round to {unsigned(exact, bits)} in {bits} bits")
        return +signed(exact, bits)

    def narrow(self, value: Any, bits: int, is_signed: bool | None, place: Place) -> Any:
        """`is_signed` is None where the IR does not tell."""
        result = signed(value, bits)
        if isinstance(value, int) and place not in self.wraps:
            meant = result if is_signed or (is_signed is None and value < 0) else unsigned(result, bits)
            if meant != value:
                self._note(place, f"{value} is narrowed to {bits} bits, and becomes {meant}")
        return result

    def _note(self, place: Place, text: str) -> None:
        core = self.core
        if not self.wraps:
            core.grid.execution.faults.annotators.append(partial(self.blame, core.index, self.wraps))
        self.wraps[place] = core.handed_in + len(core.records), text


def _comparable(value: Any) -> Hashable:
    """Python's objects are told apart only by the memory that they name."""
    if isinstance(value, tuple):
        return tuple(map(_comparable, value))
    try:
        return repr(value) if isinstance(value, int | float) else object.__getattribute__(value, "ref")
    except AttributeError:
        return None
