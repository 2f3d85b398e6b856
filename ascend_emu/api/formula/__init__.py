"""Elementwise arithmetic that is written once, and runs in registers on arch 3510 and over UB planes elsewhere."""

from collections.abc import Callable, Hashable, Sequence
from functools import update_wrapper
from typing import Any

from ascend_emu.api.formula import planes, registers
from ascend_emu.api.formula.operands import Condition as Condition
from ascend_emu.api.formula.operands import Value as Value
from ascend_emu.api.formula.planes import Manner as Manner
from ascend_emu.api.formula.program import MOST_PROGRAMS, Argument, Program, Slot, pruned
from ascend_emu.api.formula.values import Values as Values
from ascend_emu.api.python.frames import call_as_root, site_of_function
from ascend_emu.api.python.keys import key_of
from ascend_emu.api.reuse import issue_or_recall
from ascend_emu.api.scratch import PopStackBuffer
from ascend_emu.api.tensors import LocalTensor, Tensor
from ascend_emu.chips import Chip
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import BOOL, U8, DType, as_dtype
from ascend_emu.isa.mode import REGISTER_ARCH

Sources = tuple[DType | None, ...]  # None stands for a number


class Formula:
    """Decorates `function(v, *values, **constants)`, which returns a Value or a Condition, or a tuple of them.

    The function is traced once for each set of dtypes, constants and values that it captures.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._programs: dict[Hashable, Program] = {}
        update_wrapper(self, function)

    def __call__(
        self,
        dst: LocalTensor | tuple[LocalTensor, ...],
        *sources: Any,
        count: int,
        scratch: LocalTensor | None = None,
        **constants: Hashable,
    ) -> None:
        """Computes `count` elements. A source is a tensor, or a number of the first tensor's dtype.

        A Value is narrowed to its destination's dtype; a Condition is stored as one bit an element. Over UB planes
        the intermediate values lie in `scratch`, or else in the free UB.
        """
        results, core = dst if type(dst) is tuple else (dst,), current()
        key = key_of((self._function, count, scratch, constants or None, len(results), *results, *sources))
        issue_or_recall(core, key, self.issue, results, sources, count, scratch, constants)

    def scratch_bits(self, chip: Chip, dst: Any, *sources: Any, **constants: Hashable) -> int:
        """The bits of scratch that an element takes, given the operands' dtypes, and None for a number.

        With less scratch than that, the formula runs in several rounds.
        """
        results = tuple(map(as_dtype, dst if type(dst) is tuple else (dst,)))
        dtypes = tuple(None if each is None else as_dtype(each) for each in sources)
        program = self._program(chip.arch, results, dtypes, False, constants)
        return 0 if program.in_registers else sum(planes.layout_of(program).bits)

    def issue(
        self,
        results: Sequence[LocalTensor],
        sources: Sequence[Any],
        count: int,
        scratch: LocalTensor | None,
        constants: dict[str, Hashable],
        manner: Manner | None = None,
    ) -> None:
        """A call that is not recalled. Routines give the `manner` in which the vendor's works over UB."""
        arch, name = current().ops.mode.arch, self._function.__name__
        tensors = [each for each in sources if isinstance(each, Tensor)]
        if not all(isinstance(each, LocalTensor) for each in (*results, *tensors)):
            raise Misuse("parameter", f"{name} works on tensors in UB", "bring GM data in with DataCopy")
        if count < 0:
            raise Misuse("parameter", f"{name}: the count is {count}, which is negative")
        if short := [each.room() for each in tensors if each.room() < count]:
            raise Misuse("bounds", f"{name}: the count is {count}, but a source holds {short[0]} elements")
        dtypes = tuple(each.dtype if isinstance(each, Tensor) else None for each in sources)
        program = self._program(arch, targets := tuple(each.dtype for each in results), dtypes, False, constants)
        if not program.in_registers and planes.overreads(program, None if manner else count, sources):
            program = self._program(arch, targets, dtypes, True, constants)
        if program.in_registers:
            pointers = (each.GetPhyAddr() if isinstance(each, Tensor) else each for each in (*results, *sources))
            registers.run(program, count, *pointers)
        else:
            planes.run(program, count, results, sources, PopStackBuffer(U8) if scratch is None else scratch, manner)

    def _program(
        self, arch: int, results: tuple[DType, ...], sources: Sources, copies: bool, constants: dict[str, Hashable]
    ) -> Program:
        key = key_of((self._function, arch, results, sources, copies, constants))
        if not (program := self._programs.get(key)):
            program = call_as_root(self._trace, arch, arch == REGISTER_ARCH, results, sources, copies, constants)
            if program.in_registers and any(result.dtype == BOOL for result in program.results):
                # Only the comparisons on UB pack their bits.
                program = call_as_root(self._trace, arch, False, results, sources, copies, constants)
            if len(self._programs) == MOST_PROGRAMS:
                self._programs.clear()
            if key:
                self._programs[key] = program
        return program

    def _trace(
        self,
        arch: int,
        in_registers: bool,
        results: tuple[DType, ...],
        sources: Sources,
        copies: bool,
        constants: dict[str, Hashable],
    ) -> Program:
        definition = site_of_function(self._function)
        v = Values(arch, in_registers, definition)
        inputs = {k: Slot(k, dtype) for k, dtype in enumerate(sources) if dtype is not None}
        of_numbers = next((slot.dtype for slot in inputs.values()), results[0])
        values = [
            Value(v, inputs[k]) if k in inputs else v.Duplicate(Argument(k), of_numbers) for k in range(len(sources))
        ]
        if copies:
            values = [v.Copy(value) if value.scalar is None else value for value in values]
        slots = _stored(v, self._function(v, *values, **constants), results)
        return pruned(Program(in_registers, definition, self.__module__, tuple(inputs.values()), tuple(v.steps), slots))


def _stored(v: Values, returned: Any, dtypes: Sequence[DType]) -> tuple[Slot, ...]:
    """The slots that go to the destinations."""
    results = returned if isinstance(returned, tuple) else (returned,)
    if len(results) != len(dtypes):
        raise TypeError(f"the formula gives {len(results)} results for {len(dtypes)} destination tensors")
    stored: list[Slot] = []
    for result, dtype in zip(results, dtypes, strict=True):
        if isinstance(result, Condition):
            value = result.mask if result.mask is not None else (v.Select(result, 1, 0) > 0).mask
        elif isinstance(result, Value):
            value = v.Narrow(result, dtype)
            while not v.in_registers and (value.slot.number >= 0 or value.slot.number in dict(stored)):
                value = v.Copy(value)  # over UB, a step of its own must write each destination
        else:
            raise TypeError(f"a formula must return values or conditions, not {result!r}")
        stored.append(value.slot)
    return tuple(stored)
