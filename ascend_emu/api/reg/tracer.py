"""Traces a vector function once, with symbols for its numbers and addresses, or refuses to.

A loop's body is run twice with one symbolic index. It can stand for every iteration only if both runs issue the same
records and leave Python's variables the same, and if nothing made inside the loop is used after it.
"""

import dis
import struct
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import islice, takewhile
from types import FrameType
from typing import Any, NoReturn

import ml_dtypes
import numpy as np

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.captures import Fingerprinter, token
from ascend_emu.api.reg.values import Register
from ascend_emu.core import symbols
from ascend_emu.core.core import CURRENT
from ascend_emu.core.fusion import fuse
from ascend_emu.core.handlers import program
from ascend_emu.core.machine import REGION_BITS, REGISTER_COUNT, REPEAT
from ascend_emu.core.ops import Op, Ops
from ascend_emu.core.sites import here, outward
from ascend_emu.core.symbols import Symbol, Term, Untraceable
from ascend_emu.core.trace import Assign, Issue, Program, Repeat, Statement, float_bits
from ascend_emu.isa import control
from ascend_emu.isa.mode import Mode

FLOAT_TYPES = (float, np.floating, ml_dtypes.bfloat16)


def loop_op(mode: Mode) -> Op:
    return Op(control.LOOP, program.enter_loop)


class Call(Op):
    """A traced vector function, as the op of one record."""

    def __init__(self, name: str, codes: str, statements: list[Statement], registers: int, mode: Mode) -> None:
        self.statements, self.program = statements, Program(fuse(statements, mode), len(codes))
        steps, frame = self.program.steps, self.program.frame
        options = (steps.buffer_info()[0], frame.buffer_info()[0], len(frame), registers)
        super().__init__(control.CALL, program.run_program, name=name, options=options, extra=codes)


def trace(
    function: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any], fixed: frozenset[int], ops: Ops
) -> Call:
    """Pointers and numbers become symbols, numbered in order, but for those in `fixed`."""
    stand_ins, codes = [], ""
    for argument in arguments:
        kind = type(argument)
        if kind in (Pointer, int) or isinstance(argument, FLOAT_TYPES):
            symbol = Symbol(Term(symbols.ARGUMENT, len(codes)), is_float=kind not in (Pointer, int))
            if len(codes) not in fixed:
                argument = Pointer(symbol, argument.dtype) if kind is Pointer else symbol
            codes += "d" if symbol.is_float else "q"
        stand_ins.append(argument)
    tracer, before = Tracer(ops), token((function, *arguments))
    previous = CURRENT.set(tracer)  # type: ignore[arg-type]
    try:
        function(*stand_ins, **keywords)
    except Exception as error:  # a plain run will meet it too, with real values to show, if it is real
        raise Untraceable(f"tracing it raised {error!r}", frozenset(range(len(codes)))) from None
    finally:
        CURRENT.reset(previous)
    if tracer.open_loops:
        raise Untraceable("it leaves a Reg.range loop early")
    if token((function, *arguments)) != before or tracer.ops is not ops:
        raise Untraceable("it changes state outside itself")
    return Call(function.__name__, codes, tracer.block, tracer.registers_made, ops.mode)


class Tracer:
    """Stands in for the core, and is the scope, while a function is traced."""

    def __init__(self, ops: Ops) -> None:
        self.ops, self.scope = ops, self
        self.block: list[Statement] = []
        self.open_loops = self.registers_made = 0
        self._registers: list[Register] = []
        self._live: list[Term] = []  # the indices and variables that are in scope
        self._made = 0  # how many there have been

    def __getattr__(self, name: str) -> NoReturn:
        raise Untraceable("it asks something of the core; pass that in as an argument")

    def issue(self, op: Op, *fields: Any) -> int:
        if not op.name.startswith("Reg."):
            raise Untraceable(f"it calls {op.name}, which is no register instruction")
        numbers = op.coerce([0 if type(each) is Symbol else each for each in fields])
        words = [
            self._word(field, number, code) for field, number, code in zip(fields, numbers, op.codes[2:], strict=True)
        ]
        self.block.append(Issue(op, site := here(), tuple(words)))
        return site

    def _word(self, field: Any, number: Any, code: str) -> Term | int:
        if type(field) is not Symbol:
            return float_bits(number) if code == "d" else number
        if field.is_float != (code == "d"):
            field.refuse()
        return self._term(field)

    def _term(self, value: Any) -> Term | int:
        if type(value) is not Symbol:
            return int(struct.unpack("q", struct.pack("q", value))[0])
        if value.is_float:
            value.refuse()
        if self._is_stale(value):
            raise Untraceable("a value made in one iteration of a Reg.range loop is used in another, or after the loop")
        return value.term

    def _is_stale(self, value: Symbol) -> bool:
        return any(leaf.action != symbols.ARGUMENT and leaf not in self._live for leaf in symbols.leaves(value.term))

    def _leaf(self, kind: int) -> Term:
        self._made += 1
        self._live.append(Term(kind, self._made))
        return self._live[-1]

    def allocate(self, register: Register) -> int:
        if self.registers_made == REGISTER_COUNT:
            raise Untraceable("it makes too many registers")
        self._registers.append(register)
        self.registers_made += 1
        return (self.registers_made - 1) * REPEAT << REGION_BITS

    def alias(self, register: Register) -> None:
        self._registers.append(register)

    def release(self, ref: Any) -> None:
        """A trace gives no register out twice."""

    def variable(self, value: Any) -> Symbol:
        term = self._term(value)
        self.block.append(Assign(made := self._leaf(symbols.VARIABLE), term))
        return Symbol(made)

    snapshot = variable

    def count_down(self, variable: Symbol, by: int) -> Symbol:
        self.block.append(Assign(variable.term, self._term((variable - by).at_least(0))))
        return variable

    def advance(self, pointer: Pointer, nbytes: Any) -> None:
        raise Untraceable("it advances a pointer")

    def loop(self, count: Any) -> Iterator[Symbol]:
        caller = sys._getframe(2)
        following = (each.opname for each in dis.get_instructions(caller.f_code) if each.offset > caller.f_lasti)
        if [name for name in islice(following, 3) if name != "EXTENDED_ARG"][:2] != ["GET_ITER", "FOR_ITER"]:
            raise Untraceable("Reg.range is not the direct subject of a for statement")
        self.issue(self.ops[loop_op,], count)
        return self._iterate(self._term(count))

    def _iterate(self, count: Term | int) -> Iterator[Symbol]:
        outer, registers, live, made = self.block, len(self._registers), len(self._live), self._made
        first_register = self.registers_made
        before, passes = _variables(sys._getframe(1)), []
        self.open_loops += 1
        for _ in range(2):
            self.block, self._made, self.registers_made = [], made, first_register
            index = self._leaf(symbols.INDEX)
            yield Symbol(index)
            passes.append((self.block, _prints(_variables(sys._getframe(1)))))
            del self._live[live:]
            for register in self._registers[registers:]:
                register.ref = _RETIRED
            del self._registers[registers:]
        if passes[0] != passes[1]:
            raise Untraceable("a Python variable is carried round a Reg.range loop; compute it from the index")
        for name, (fingerprint, parts) in _variables(sys._getframe(1)).items():
            if name in before and before[name][0] != fingerprint and not any(map(self._is_stale, parts)):
                raise Untraceable(
                    f"the loop changes the Python variable {name[1]}, which it would not if it ran no times"
                )
        self.open_loops -= 1
        self.block = [*outer, Repeat(index, count, self.block)]


_RETIRED = Symbol(Term(symbols.VARIABLE, 0))  # never live


def _variables(frame: FrameType) -> dict[tuple[int, str], tuple[Hashable, list[Symbol]]]:
    """The fingerprint of each local of the frames under the trace, with the symbols that it holds."""
    found = {}
    for depth, (each, _) in enumerate(takewhile(lambda pair: pair[0].f_code is not trace.__code__, outward(frame))):
        for name, value in each.f_locals.items():
            fingerprinter = Fingerprinter()
            found[depth, name] = (fingerprinter(value), fingerprinter.symbols)
    return found


def _prints(variables: dict[tuple[int, str], tuple[Hashable, list[Symbol]]]) -> dict[tuple[int, str], Hashable]:
    return {name: fingerprint for name, (fingerprint, _) in variables.items()}
