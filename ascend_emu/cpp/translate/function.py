"""Writes the Python of one function."""

from itertools import filterfalse, pairwise
from typing import Any, NoReturn

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import REGION_BITS
from ascend_emu.cpp import markers
from ascend_emu.cpp.runtime.arithmetic import ONE
from ascend_emu.cpp.runtime.pointers import VARIABLES
from ascend_emu.cpp.runtime.storage import STACK, Variable, check_size, warn_of_size
from ascend_emu.cpp.translate import accesses, arithmetic, calls, hot_loops, scalars
from ascend_emu.cpp.translate.body import VARIES, Body
from ascend_emu.cpp.translate.context import GENERATED, Code, Context
from ascend_emu.cpp.translate.flow import MOST_LOOPS, Flow, Statement
from ascend_emu.cpp.translate.liveness import is_debug_record, prune
from ascend_emu.errors import NotEmulated
from ascend_emu.ir import Constant, Function, Instruction, Local
from ascend_emu.ir.debug import SourceType, is_constant
from ascend_emu.ir.graph import Loop
from ascend_emu.ir.types import I64, PTR

_WRITERS = scalars.WRITERS | accesses.WRITERS | {"call": calls.write_call}
_FREE = ("phi", "alloca", "zext", "sext", "trunc", "bitcast", "getelementptr", "python", "dbg_value", "dbg_declare")
_EXPLANATIONS = {"atomicrmw": "an atomic operation of C++", "cmpxchg": "an atomic operation of C++", "va_arg": "va_arg"}


def _cost(each: Instruction) -> int:
    return each.opcode not in _FREE and markers.marker_of(each.callee) in ("", "effect")


def refuse(text: str) -> NoReturn:
    raise NotEmulated(text)


class FunctionWriter(Body):
    """Besides LLVM's opcodes there are "region", and "python", whose detail has a {} for each operand."""

    def __init__(
        self,
        context: Context,
        function: Function,
        constants: dict[str, Any] | None = None,
        *,
        declared: dict[str, Instruction] | None = None,
        is_counted: bool = True,
    ) -> None:
        """`constants` are values that are known already, and `declared` the records that name its variables."""
        self.graph = prune(function)
        super().__init__(context, function, constants or {})
        self._declared, self._is_counted = declared or {}, is_counted
        self._bindings: dict[str, Instruction] = {}
        self._frame = context.new_frame()
        self._leaving: list[str] = []  # what it does before it returns

    def code(self) -> Code:
        function = self.function
        self.instruction = Instruction("", location=function.subprogram)
        parameters = ", ".join(["_", *(self.variable(each.name) for each in function.parameters)])
        self.statements.append(Statement(0, f"def {GENERATED}({parameters}):", self.instruction))
        try:
            if not self.graph.is_reducible:
                raise NotEmulated("a goto or a case label that leads into a loop is not emulated")
            if any(loop.depth > MOST_LOOPS for loop in self.graph.loops.values()):
                raise NotEmulated(f"loops that nest more than {MOST_LOOPS} deep are not emulated")
            self._enter()
        except (NotEmulated, Misuse) as error:
            self._raise(error)
        else:
            Flow(function, self.graph, self).write()
        lines = self.statements  # a jump's `pass` is needed only where it is the last of its branch
        kept = [each for each, after in pairwise([*lines, lines[0]]) if each.text != "pass" or after.depth < each.depth]
        return Code(function, kept, self._bindings)

    def _raise(self, error: Exception) -> None:
        arguments = (error.kind, error.message, error.cure) if isinstance(error, Misuse) else error.args
        self.write(f"raise {self.literal(type(error))}(*{self.literal(arguments)})")

    def _enter(self) -> None:
        function, context = self.function, self.context
        if any(each.callee in context.module.functions for each in function.instructions()):
            self.write("if _.fuel < 0: _.refuel()")
        allocas = [each for each in function.instructions() if each.opcode == "alloca"]
        copied = [each for each in function.parameters if each.byval]
        if not (allocas or copied):
            return
        depth = "_depth" * context.may_recur(function.name)
        if depth:
            self.write("_depth = _.descend()")
            self._leaving.append("_.depth -= 1")
        self._leaving.append(f"_.update(_.frames[{' + '.join(filter(None, (depth, str(self._frame))))}])")
        for each in allocas:
            count = each.operands[0] if each.operands else Constant(1, I64)
            if type(count) is not Constant:
                self.instruction = each if each.location else self.instruction
                raise NotEmulated("an array whose length is not a constant is not emulated: the device has none")
            self.define_address(each, depth, self._place(each.name, count.value * each.detail.size))
        for parameter in copied:
            assert parameter.byval
            name, address = self.variable(parameter.name), self._place(parameter.name, parameter.byval.size)
            self.write(f"_.move({depth or 0} + {address}, {name}, {parameter.byval.size})")
            self.write(f"{name} = {depth or 0} + {address}")

    def _place(self, name: str, size: int) -> int:
        variable = Variable("", size, frame=self._frame)
        if record := self._declared.get(name):
            node = self.context.module.debug[record.detail[0]]
            variable.name, variable.type = node["name"] or "", SourceType.of(node["type"])
            variable.site = self.context.sites.declaration(record.location)
            if size > STACK and not is_constant(node["type"]):  # a constant table need not lie on the stack
                self.write(f"{self.literal(warn_of_size)}({self.literal(variable)})")
        check_size(variable)
        return self.context.constants.storage.add(variable)

    def block(self, label: str, spent: int) -> int:
        debug = self.context.module.debug
        for each in self.function.blocks[label]:
            if is_debug_record(each):
                self._bind(each)
                continue
            if each.location is not None and debug[each.location]["line"] and each.opcode != "phi":
                self.instruction = each
            spent += _cost(each)
            if each.opcode == "ret" or each.callee in self.context.module.functions:
                self.count(spent)
                spent = 0
            if self.context.for_estimate and self._is_counted:
                self._count_arithmetic(each)
            try:
                self._instruction(each)
            except NotEmulated as error:
                self._raise(error)
        return spent

    def _count_arithmetic(self, each: Instruction) -> None:
        if name := arithmetic.class_of(self, each):
            self.write(f"_.computed += {ONE[name]}")
        elif (
            each.opcode == "region"
            or markers.marker_of(each.callee) == "effect"
            or (each.opcode == "ret" and self.function.name in self.context.module.annotated(markers.KERNEL))
        ):
            self.write("if _.computed: _.report()")

    def _instruction(self, each: Instruction) -> None:
        if each.opcode in _WRITERS:
            _WRITERS[each.opcode](self, each)
        elif each.opcode == "python":
            self.assign(each, calls.filled(each.detail, [*map(self.value, each.operands)]))
        elif each.opcode == "region":
            self._region(each)
        elif each.opcode == "ret":
            result = "".join(map(self.value, each.operands))
            for line in [*self._leaving, f"return {result}"]:
                self.write(line)
        elif each.opcode == "unreachable":
            message = "the kernel has come to a place that it declares unreachable"
            self._raise(Misuse("parameter", message))
        elif each.opcode not in ("phi", "alloca", "br", "switch", "fence"):
            what = _EXPLANATIONS.get(each.opcode) or (each.opcode if " " in each.opcode else f"LLVM's `{each.opcode}`")
            raise NotEmulated(f"{what} is not emulated")

    def _region(self, each: Instruction) -> None:
        """A small constant address means a place in UB, which only the launch can turn into a ref."""
        known = {value.name: self.constant(value) for value in each.operands if type(value) is Local}
        is_small = {
            value.name
            for value in each.operands
            if type(value) is Local and value.type is PTR and type(known[value.name]) is int
            if known[value.name] < VARIABLES << REGION_BITS
        }
        constants = {name: value for name, value in known.items() if value is not VARIES and name not in is_small}
        own = {name for name in known if name in self.definitions and self.all_users[name] == [each]}
        region = self.context.region(each.detail, constants, {n for n in own if self.definitions[n].opcode == "alloca"})
        inputs = [self.value(value) for value in each.operands if type(value) is Local and value.name not in constants]
        self.assign(each, f"{self.literal(region)}({', '.join(['_', *inputs])})")

    def _bind(self, record: Instruction) -> None:
        if self.context.for_debugger:
            inlined_at = self.context.module.debug.location(record.location or 0).inlined_at
            self._bindings.setdefault(name := "_d{}_{}_{}".format(*record.detail[:2], inlined_at), record)
            self.write(f"{name} = {self.value(record.operands[0])}")

    def _phis(self, label: str) -> list[Instruction]:
        return [each for each in self.function.blocks[label] if each.opcode == "phi"]

    def edge(self, source: str, target: str) -> None:
        branch = self.function.blocks[source][-1]
        if branch.location is not None and self.context.module.debug[branch.location]["line"]:
            self.instruction = branch
        if phis := self._phis(target):
            values = [each.operands[each.labels.index(source)] for each in phis]
            self.write(f"{', '.join(self.variable(each.name) for each in phis)} = {', '.join(map(self.value, values))}")

    def count(self, spent: int) -> None:
        if spent and self._is_counted:
            self.write(f"_.fuel -= {spent}")

    def start_turn(self, loop: Loop) -> None:
        if self._is_counted:
            self.instruction = self.function.blocks[loop.latches[-1]][-1]
            blocks = self.function.blocks
            if not (self.context.for_debugger or self.context.for_estimate):
                costs = {label: sum(map(_cost, filterfalse(is_debug_record, blocks[label]))) for label in loop.blocks}
                hot_loops.offer(self, self.graph, loop, costs)
            carried, outer = list[Local](), loop
            while outer:
                carried += [each.result for each in self._phis(outer.header)]
                outer = outer.parent  # type: ignore[assignment]
            self.write(f"if _.fuel < 0: _.refuel({', '.join(map(self.value, carried))})")
