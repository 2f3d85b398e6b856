"""Assembles a traced vector function into the frame and the steps that the interpreter runs."""

import ctypes
from array import array

from ascend_emu.core.machine.state import FRAME_WORDS
from ascend_emu.core.program import interpreter
from ascend_emu.core.program.fuse import Fuser, is_repeatable
from ascend_emu.core.program.guards import Plan
from ascend_emu.core.program.ir import ADD, ARGUMENT, Assign, Block, Issue, Repeat, Term, Word
from ascend_emu.isa.mode import Mode


class Program:
    """With a mode, the loops that can be compiled will be, once they are hot. An op must keep its program alive."""

    def __init__(self, statements: Block, arguments: int, registers: int = 0, mode: Mode | None = None) -> None:
        self.frame, self.steps, self.plans = array("q", [0] * arguments), array("q"), list[Plan]()
        self._slots: dict[Word, int] = {Term(ARGUMENT, k): k for k in range(arguments)}
        self._fuser = mode and Fuser(statements, mode)
        self._assemble(statements)
        self._step(interpreter.STOP)
        if len(self.frame) > FRAME_WORDS:
            raise OverflowError("it unrolls to too many instructions; loop with Reg.range")
        self.options = {
            interpreter.STEPS: self.steps.buffer_info()[0],
            interpreter.FRAME: self.frame.buffer_info()[0],
            interpreter.FRAME_SIZE: len(self.frame),
            interpreter.REGISTERS_USED: registers,
            interpreter.IS_REPEATABLE: bool(mode) and is_repeatable(statements),
        }

    def _assemble(self, statements: Block) -> None:
        for statement in statements:
            match statement:
                case Issue(op, site, fields):
                    at = len(self.frame)
                    self.frame.extend([op.id, site, *(0 if isinstance(each, Term) else each for each in fields)])
                    for word, each in enumerate(fields, at + 2):
                        if isinstance(each, Term):
                            self._evaluate(each, word)
                    self._step(interpreter.RUN, at)
                case Assign(variable, value):
                    self._evaluate(value, self._slot(variable))
                case Repeat():
                    self._loop(statement)

    def _loop(self, loop: Repeat) -> None:
        index, limit = self._slot(loop.counter), self._evaluate(loop.limit, self._word())
        top = self._step(interpreter.ENTER, index, limit) + 1
        if plan := self._fuser and self._fuser.plan(loop, self._slot):
            self.plans.append(plan)
            self._step(interpreter.COMPILED, index, limit, ctypes.addressof(plan))
        test = self._step(interpreter.LEAVE, index, limit)
        self._assemble(loop.body)
        self.steps[4 * test + 3] = self._step(interpreter.AGAIN, index, 0, top) + 1

    def _evaluate(self, term: Word, into: int) -> int:
        if isinstance(term, Term) and term.action >= 0:
            self._step(term.action, into, self._slot(term.left), self._slot(term.right))
        else:
            self._step(ADD, into, self._slot(term), self._slot(0))
        return into

    def _slot(self, term: Word) -> int:
        """The word that holds a term's value."""
        if isinstance(term, Term) and term.action >= 0:
            return self._evaluate(term, self._word())
        if term not in self._slots:
            self._slots[term] = self._word(0 if isinstance(term, Term) else term)
        return self._slots[term]

    def _word(self, value: int = 0) -> int:
        if not -(2**63) <= value < 2**63:
            raise OverflowError("a constant is wider than 64 bits")
        self.frame.append(value)
        return len(self.frame) - 1

    def _step(self, action: int, a: int = 0, b: int = 0, c: int = 0) -> int:
        self.steps.extend((action, a, b, c))
        return len(self.steps) // 4 - 1
