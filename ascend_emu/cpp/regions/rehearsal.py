"""A run that issues nothing. It finds how each value that a loop carries changes, and which registers outlive what."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.python.symbols import Symbol
from ascend_emu.api.registers import Counter, Register, scope
from ascend_emu.core.machine.state import REGION_BITS, REPEAT
from ascend_emu.core.program.ir import INDEX, VARIABLE, Term
from ascend_emu.core.stream.ops import Op, Operand
from ascend_emu.cpp.regions.run import UNKNOWN, OpenLoop, Run
from ascend_emu.cpp.regions.symbolic import counted_down, increase, lowered
from ascend_emu.cpp.runtime.unset import Unset


class _Copy(NamedTuple):
    number: int
    target: int
    source: int
    original: Register
    copy: Register
    depth: int  # in loops
    time: int


class Rehearsal(Run):
    """It is also the scope and the listener of the scalar unit. Time counts instructions."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._copies: list[_Copy] = []
        self._time, self._leaves = 0, count()
        self._written: dict[int, list[int]] = {}  # by ref
        self._needed: dict[Register, float] = {}  # until when
        self._left_by: dict[int, set[int]] = {}  # for an address, the loops that were the last to assign it

    def _open(self, loop: OpenLoop) -> tuple[Any, ...]:
        loop.registers = dict(self.bound)
        for k, first in enumerate(loop.firsts[1:]):
            is_number = type(first) in (int, Symbol) and not getattr(first, "is_float", False)
            loop.probes.append(
                probe := scope().variable(0) if is_number else first if type(first) is Unset else UNKNOWN
            )
            if is_number:
                loop.watched[k] = Counter(probe)
                self._offer(loop.watched[k], probe)
        return (next(loop.turns), *loop.probes)

    def _close(self, loop: OpenLoop, lasts: Sequence[Any]) -> None:
        lessons = self.lessons
        for k, (probe, last) in enumerate(zip(loop.probes, lasts, strict=True)):
            if type(probe) is not Symbol or type(last) is not Symbol:
                continue
            if (step := increase(last.term, probe.term)) is not None:
                lessons.formulas[loop.number, k] = lambda first, done, step=step: first + done * step  # type: ignore[misc]
            elif (amount := counted_down(last.term, probe.term)) is not None:
                lessons.formulas[loop.number, k] = lambda first, done, by=amount: lowered(first, done * by)  # type: ignore[misc]
                lessons.falling.add((loop.number, k))
                if self._has_left(loop.watched[k], last):
                    lessons.counters.add((loop.number, k))
        for each in self._copies:
            if each.depth <= len(self.loops) and each.copy in loop.read:
                self._needed[each.copy] = max(self._needed[each.copy], self._time)
        for address, register in self.bound.items():
            if address not in loop.declared and register is not (before := loop.registers.get(address)):
                self._left_by.setdefault(address, set()).add(loop.number)
                if before in loop.read:
                    self._keep(address)

    def _keep(self, address: int) -> None:
        for number in self._left_by.pop(address, ()):
            self.lessons.kept.setdefault(number, set()).add(address)

    def declare(self, address: int) -> None:
        super().declare(address)
        self._left_by.pop(address, None)
        for loop in self.loops:
            loop.declared.add(address)

    def get(self, address: int) -> Register:
        self._keep(address)
        if address not in self.bound:
            self.lessons.used.add((address, self._declarations.get(address, -1)))
            for loop in self.loops:
                loop.registers.setdefault(address, super().get(address))
        register = super().get(address)
        self._needed[register] = max(self._needed.get(register, 0), self._time + 1)
        for loop in self.loops:
            loop.read.add(register)
        return register

    def bind(self, address: int, register: Register) -> None:
        super().bind(address, register)
        self._left_by.pop(address, None)
        self._needed[register] = math.inf

    def copy(self, target: int, source: int) -> None:
        number, is_new = next(self._numbers), target not in self.bound
        is_new &= all(target in loop.declared for loop in self.loops)
        super().copy(target, source)
        if is_new:
            self._copies.append(
                _Copy(number, target, source, self.get(source), self.get(target), len(self.loops), self._time)
            )

    def find_aliases(self) -> None:
        """A mask that is passed by value is a copy, and a real one would hide from fusion that the mask is full."""
        kept = set[int]().union(*self.lessons.kept.values())
        for each in reversed(self._copies):
            self._needed[each.original] = max(self._needed[each.original], self._needed[each.copy])
        for number, target, source, original, copy, _, time in self._copies:
            is_stable = not any(time < each <= self._needed[copy] for each in self._written.get(original.ref, ()))
            is_unchanged = self._written[copy.ref] == [time] and self._needed[copy] < math.inf
            if is_stable and is_unchanged and not kept & {source, target}:
                self.lessons.aliases.add(number)

    def hear(self, op: Op, site: int, fields: tuple[Any, ...]) -> bool:
        self._time += 1
        for ref, rule in zip(fields, op.rules[2:], strict=False):
            if isinstance(rule, Operand) and rule.writes and type(ref) is int:
                self._written.setdefault(ref, []).append(self._time)
        return True

    def allocate(self, register: Register) -> int:
        return next(self._leaves) * REPEAT << REGION_BITS

    def alias(self, register: Register) -> None:
        pass

    release = alias

    def variable(self, value: Any) -> Symbol:
        return Symbol(Term(VARIABLE, next(self._leaves)))

    snapshot = variable

    def count_down(self, variable: Symbol, by: int) -> Symbol:
        self.lessons.amounts.append(by)
        return variable

    def advance(self, pointer: Pointer, nbytes: Any) -> None:
        pointer.ref += nbytes * (1 << REGION_BITS)

    def loop(self, count: Any, *, once: bool = False) -> Iterator[Symbol]:
        return iter([Symbol(Term(INDEX, next(self._leaves)))])
