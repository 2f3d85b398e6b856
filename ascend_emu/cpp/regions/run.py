"""One run of a region's tracing function: what it takes from the prologue, and how it goes round hardware loops."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NoReturn

from ascend_emu.api.python.symbols import Untraceable
from ascend_emu.api.registers import Counter, Register, scope
from ascend_emu.cpp.regions.registers import RegisterFile
from ascend_emu.cpp.regions.symbolic import Numbers, lowered, term_of
from ascend_emu.cpp.runtime.unset import Unset


def _refuse() -> NoReturn:
    raise Untraceable("a loop carries a value that does not change by a steady step")


UNKNOWN = Unset(_refuse)
Formula = Callable[[Any, Any], Any]  # a carried value, from its first value and the number of iterations done
Counters = dict[Any, list[Counter]]  # by the term of what each has left


@dataclass
class Lessons:
    """Loops, declarations and copies are numbered in the order in which a run meets them."""

    formulas: dict[tuple[int, int], Formula] = field(default_factory=dict)  # by loop and value
    falling: set[tuple[int, int]] = field(default_factory=set)  # those that are lowered, and stop at 0
    counters: set[tuple[int, int]] = field(default_factory=set)  # those that one counter follows all the way round
    aliases: set[int] = field(default_factory=set)  # the copies that can share their original's register
    amounts: list[int] = field(default_factory=list)  # of each UpdateMask
    used: set[tuple[int, int]] = field(default_factory=set)  # addresses with their declarations, if not just assigned
    kept: dict[int, set[int]] = field(default_factory=dict)  # by loop, addresses that are assigned in it and outlive it


@dataclass
class OpenLoop:
    number: int
    count: Any
    firsts: tuple[Any, ...]
    step: int
    turns: Iterator[Any]
    counters: Counters  # of the code round it
    registers: dict[int, Register] = field(default_factory=dict)  # as they were bound on entry
    probes: list[Any] = field(default_factory=list)
    watched: dict[int, Counter] = field(default_factory=dict)  # by the value that each follows
    streams: list[int] = field(default_factory=list)  # their times on entry
    read: set[Register] = field(default_factory=set)
    declared: set[int] = field(default_factory=set)


class Run(Numbers, RegisterFile):
    """The argument of a tracing function, and its register file."""

    def __init__(self, words: Sequence[Any], path: Sequence[Any], counts: Sequence[Any], lessons: Lessons) -> None:
        Numbers.__init__(self)
        RegisterFile.__init__(self)
        self.word, self.decision, self._count = (iter(each).__next__ for each in (words, path, counts))
        self.lessons, self.loops, self._numbers = lessons, list[OpenLoop](), count()
        self._declarations: dict[int, int] = {}
        self._counters: Counters = {}
        self._lefts: dict[Counter, Any] = {}
        self._amounts, self._is_turning = iter(lessons.amounts), False

    def is_turning(self) -> bool:
        return self._is_turning

    def head(self, is_first: bool, step: int, *values: Any) -> tuple[Any, ...]:
        """On the way into a loop, gives what an iteration starts with; on coming round, what the loop leaves."""
        self._is_turning = False
        if not is_first:
            loop = self.loops.pop()
            self._close(loop, values[1:])
            next(loop.turns, None)
            self._counters = loop.counters
            return self._values(loop, loop.count)
        total = self._count()
        turns = scope().loop(0 if total is None else total, once=True)
        if total is None:
            return values
        self.loops.append(loop := OpenLoop(next(self._numbers), total, values, step, turns, self._counters))
        self._counters, self._is_turning = {}, True
        return self._open(loop)

    def _values(self, loop: OpenLoop, done: Any) -> tuple[Any, ...]:
        index, *others = loop.firsts
        formulas = [self.lessons.formulas.get((loop.number, k)) for k in range(len(others))]
        carried = (
            formula(first, done) if formula else UNKNOWN for formula, first in zip(formulas, others, strict=True)
        )
        return (index + done * loop.step, *carried)

    def _open(self, loop: OpenLoop) -> tuple[Any, ...]:
        raise NotImplementedError

    def _close(self, loop: OpenLoop, lasts: Sequence[Any]) -> None:
        raise NotImplementedError

    def declare(self, address: int) -> None:
        super().declare(address)
        self._declarations[address] = next(self._numbers)

    def counter(self, count: Any) -> Counter:
        """The one that has just that many left, if there is one: only a counter that a loop carries can be fused."""
        equal = self._counters.get(term_of(count))
        counter = equal.pop(0) if equal else Counter(count)
        self._lefts[counter] = count
        return counter

    def left(self, counter: Counter) -> Any:
        left = lowered(self._lefts[counter], next(self._amounts))
        self._offer(counter, left)
        return left

    def _offer(self, counter: Counter, left: Any) -> None:
        self._counters.setdefault(term_of(left), []).append(counter)

    def _has_left(self, counter: Counter, left: Any) -> bool:
        return counter in self._counters.get(term_of(left), ())
