"""The three functions that are made of a region.

The *prologue* runs at each call. It computes the steady values, and lists those that register instructions need, with
the way that each branch went and the count of each hardware loop. The *tracing* function takes these back in the same
order, as symbols, and runs the rest. The *plain* function does all at once, for the calls that have no trace.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ascend_emu.core.machine.state import REGION_MASK
from ascend_emu.cpp.markers import marker_of
from ascend_emu.cpp.regions.outline import python
from ascend_emu.cpp.regions.staging import Counted, Staging, is_effect
from ascend_emu.cpp.translate.constants import steps_of
from ascend_emu.cpp.translate.liveness import is_debug_record
from ascend_emu.ir import Block, Constant, Function, Instruction, Local, Parameter, Value
from ascend_emu.ir.syntax import ARITHMETIC
from ascend_emu.ir.types import I1, I64, PTR

WORDS, PATH, COUNTS, TRACE = (Local(f"region.{name}", PTR) for name in ("words", "path", "counts", "trace"))
_TERMINATORS = ("br", "switch", "unreachable")


def copy_of(function: Function) -> Function:
    blocks = {
        label: [replace(each, operands=list(each.operands), labels=list(each.labels)) for each in block]
        for label, block in function.blocks.items()
    }
    return replace(function, parameters=list(function.parameters), blocks=blocks)


def _returning(values: list[Value], at: int | None) -> Block:
    whole = python("({*},)", *values, name="region.results", at=at)
    return [whole, Instruction("ret", operands=[whole.result])]


def _count(counted: Counted) -> str:
    """An expression of the start and the limit."""
    bits = counted.phi.type.bits, counted.limit.type.bits
    rule = (counted.step, counted.relation, counted.is_signed, counted.compares_signed, *bits)
    return f"_regions.iterations({{1}}, {{2}}, {rule})"


def _first_turn(counted: Counted) -> Instruction:
    values: list[Value] = [Constant(label not in counted.loop.blocks, I1) for label in counted.phi.labels]
    return Instruction("phi", f"{counted.phi.name}.first", I1, values, list(counted.phi.labels))


def plain(function: Function, loops: dict[str, Counted]) -> Function:
    made = copy_of(function)
    for header, counted in loops.items():
        made.blocks[header].insert(0, first := _first_turn(counted))
        form, at = f"{{0}} and _regions.start_loop({_count(counted)})", counted.comparison.location
        made.blocks[counted.test].insert(-1, python(form, first.result, counted.start, counted.limit, at=at))
    for block in made.blocks.values():
        if block[-1].opcode == "ret":
            block[-1:] = _returning(block[-1].operands, block[-1].location)
    return made


class Split:
    def __init__(self, staging: Staging, constants: dict[str, Any], *, for_debugger: bool) -> None:
        self._staging, self._function, self._constants = staging, staging.function, constants
        self._tests = {counted.comparison: counted for counted in staging.loops.values()}
        self._traced: set[Instruction] = set()
        self._late: set[str] = set()  # Python's objects that are made of numbers alone, and so in the trace
        for each in self._function.instructions():
            if self._is_late(each):
                self._late.add(each.name)
            is_shown = is_debug_record(each) and (for_debugger or staging.sources(each.operands))
            if is_shown or is_effect(each) or each.name in staging.varying or each.name in self._late:
                self._traced.add(each)
        wanted = (name for each in self._traced if each.name not in constants for name in each.uses())
        self._passed = set(wanted) - staging.varying.keys() - self._late - constants.keys()

    def _is_late(self, each: Instruction) -> bool:
        if marker_of(each.callee) != "pure" or each.name in self._constants:
            return False
        if self._staging.form_of(each).startswith("pointer("):
            return True
        sources = {name: self._staging.definitions.get(name) for name in each.uses()}
        return all(
            name in self._late or name in self._constants or (source and marker_of(source.callee).startswith("from_"))
            for name, source in sources.items()
        )

    def _ordered(self, block: Block) -> Iterator[tuple[Instruction, list[Local]]]:
        """Each instruction, with the values that are passed after it. Those of phis wait for the last."""
        waiting: list[Local] = []
        for each, following in zip(block, [*block[1:], None], strict=True):
            waiting += [each.result] * (each.name in self._passed)
            if following and following.opcode == "phi":
                yield each, []
            else:
                yield each, waiting
                waiting = []

    def _inputs(self) -> list[Local]:
        return [Local(*each[:2]) for each in self._function.parameters if each.name in self._passed]

    def _is_decision(self, each: Instruction) -> bool:
        is_test = bool(each.operands) and any(each.operands[0] == test.result for test in self._tests)
        return each.opcode in ("br", "switch") and bool(each.operands) and not is_test

    def prologue(self) -> Function:
        staging, blocks = self._staging, dict[str, Block]()
        for label, block in self._function.blocks.items():
            made = blocks[label] = [] if blocks else [*map(self._push, self._inputs())]
            if label in staging.loops:
                made.append(_first_turn(staging.loops[label]))
            for each, passed in self._ordered(block):
                if counted := self._tests.get(each):
                    first = _first_turn(counted).result
                    form = f"{{0}} and ({{3}}.append({_count(counted)}) or {{3}}[-1])"
                    made.append(python(form, first, counted.start, counted.limit, COUNTS, name=each.name))
                elif each.opcode == "ret":
                    made += _returning([Constant(0, I64) if staging.sources([v]) else v for v in each.operands], None)
                elif not (is_effect(each) or each.name in staging.varying or staging.sources(each.operands)):
                    if self._is_decision(each):
                        made.append(python("{}.append({})", PATH, each.operands[0]))
                    if each is block[-1] and label in staging.graph.loops and label not in staging.loops:
                        made.append(python("_regions.limit({}, {})", PATH, WORDS))
                    made.append(replace(each, operands=list(each.operands)))
                made += map(self._push, passed)
        lists = [Parameter(*each) for each in (WORDS, PATH, COUNTS)]
        return replace(self._function, parameters=lists + self._function.parameters, blocks=blocks)

    def _push(self, value: Local) -> Instruction:
        source = self._staging.definitions.get(value.name)
        marker, word = marker_of(source.callee) if source else "", "{1}"
        if source and marker == "from_unsigned" and source.operands[1].type.bits >= 64:
            word = "_regions.wide({1})"
        elif value.type is PTR and not marker.startswith("from_"):
            word = f"{{1}} if {{1}}.__class__ is int and {{1}} & {REGION_MASK} else _regions.word({{1}})"
        return python(f"{{0}}.append({word})", PATH if value.type is I1 else WORDS, value)

    def _take(self, value: Local) -> Instruction:
        return python("{}.decision()" if value.type is I1 else "{}.word()", TRACE, name=value.name)

    def tracing(self) -> Function:
        blocks: dict[str, Block] = {}
        for label, block in self._function.blocks.items():
            made = blocks[label] = [] if blocks else [*map(self._take, self._inputs())]
            if counted := self._staging.loops.get(label):
                made += self._head(counted, [each for each in block if each.opcode == "phi"])
            for each, passed in self._ordered(block):
                if each in self._tests:
                    made.append(python("{}.is_turning()", TRACE, name=each.name))
                elif each.opcode == "ret":
                    made += _returning(
                        [v if self._staging.sources([v]) else Constant(0, I64) for v in each.operands], None
                    )
                elif self._is_decision(each):
                    made.append(way := python("{}.decision()", TRACE, name=f"{label}.way"))
                    made.append(replace(each, operands=[Local(way.name, each.operands[0].type), *each.operands[1:]]))
                elif each.opcode in _TERMINATORS:
                    made.append(each)
                elif (
                    each in self._traced and each.name not in self._constants and not (counted and each.opcode == "phi")
                ):
                    made.append(self._symbolic(each))
                made += map(self._take, passed)
        return replace(self._function, parameters=[Parameter(*TRACE)], blocks=blocks)

    def _head(self, counted: Counted, phis: Block) -> Block:
        """The trace is told what the loop carries, and answers with symbols."""
        phis = [counted.phi, *(each for each in phis if each is not counted.phi)]
        arriving = [replace(each, name=f"{each.name}.arriving") for each in phis]
        first, at = _first_turn(counted), counted.comparison.location
        form = f"{{}}.head({{}}, {counted.step}, {{*}})"
        head = python(form, TRACE, first.result, *(each.result for each in arriving), name=f"{first.name}.head", at=at)
        taken = [python(f"{{}}[{k}]", head.result, name=each.name) for k, each in enumerate(phis)]
        return [first, *arriving, head, *taken]

    def _symbolic(self, each: Instruction) -> Instruction:
        """The same, for operands that may be symbols."""
        marker, operands = marker_of(each.callee), each.operands
        if each.opcode in ARITHMETIC and each.type is not I1:
            form = f"{{}}.compute({each.opcode!r}, {{}}, {{}}, {each.type.bits}, {'nsw' in each.flags})"
        elif each.opcode in ("zext", "sext") and operands[0].type is not I1:
            form = f"{{}}.read({{}}, {operands[0].type.bits}, {each.opcode == 'sext'})"
        elif marker in ("from_signed", "from_unsigned") and operands[1].type is not I1:
            form, operands = f"{{}}.read({{}}, {operands[1].type.bits}, {marker == 'from_signed'})", operands[1:]
        elif (each.opcode == "trunc" or marker == "to_number") and each.type.kind == "int" and each.type is not I1:
            form, operands = f"{{}}.cut({{}}, {each.type.bits})", operands[-1:]
        elif each.opcode == "getelementptr":
            steps = list(steps_of(each))
            parts = [f"({stride}, {'{}' if index else 1}, {count})" for stride, index, count in steps]
            form = f"{{}}.step({{}}, {', '.join(parts)})"
            operands = [operands[0], *(index for _, index, _ in steps if index)]
        else:
            return replace(each, operands=list(operands))
        return python(form, TRACE, *operands, name=each.name, at=each.location)
