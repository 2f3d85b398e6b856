"""Turns a function of Clang's IR, with all its calls inlined, into a thread's."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from ascend_emu.core.simt.code import Binding, ThreadCode, Variable, dtype_of
from ascend_emu.core.simt.plan import simplify
from ascend_emu.core.simt.state import DEFAULT_BOUND
from ascend_emu.core.stream.sites import UNKNOWN, Site
from ascend_emu.cpp import markers
from ascend_emu.cpp.source.sites import Sites
from ascend_emu.cpp.threads.calls import Calls, Stops
from ascend_emu.cpp.threads.showing import element_of, shown
from ascend_emu.cpp.threads.values import Scalars, leaves
from ascend_emu.cpp.translate.accesses import keep_pointers
from ascend_emu.cpp.translate.variables import UbVariables
from ascend_emu.dtypes import UNSIGNED_OF_BITS
from ascend_emu.errors import NotEmulated
from ascend_emu.ir import Constant, Function, Instruction, Local, Module, Type, Value
from ascend_emu.ir.debug import Location, SourceType
from ascend_emu.ir.graph import Graph
from ascend_emu.ir.syntax import ARITHMETIC, CASTS, DIVISIONS, FLOAT_ARITHMETIC
from ascend_emu.ir.types import I32, I64, VOID, array
from ascend_emu.isa.enums import RoundMode

_ELEMENTWISE = ARITHMETIC | FLOAT_ARITHMETIC | {"icmp", "fcmp", "fneg", "freeze", "select"}
_FLOATS = ("half", "bfloat", "float", "double")


class Lowering(Calls):
    """Its parameters are the scalars of the function's own, then `in_ub`, and then `globals`."""

    def __init__(
        self,
        module: Module,
        symbol: str,
        sites: Sites,
        variables: UbVariables,
        constants: Callable[[Location], dict[str, Any]],
    ) -> None:
        self.constants = constants
        self._source = source = module.functions[symbol].parse()
        node = None if source.subprogram is None else module.debug[source.subprogram]
        name, self._sites, self.objects = node.function if node else symbol, sites, {}
        bound = module.annotation_number(symbol, markers.BOUND) or DEFAULT_BOUND
        site, function = Site(node.file, node["line"], name) if node else UNKNOWN, Function(name, [], VOID, {})
        super().__init__(
            module, ThreadCode(name, site, function, self._locate, self._scopes, self._globals, bound=bound)
        )
        keep_pointers(source)
        self.in_ub: dict[str, Hashable] = variables.rewrite(source)
        for parameter in source.parameters:
            self.known[parameter.name] = [self.parameter(type) for _, type in leaves(parameter.type)]
        self.known |= {name: [self.parameter(I64)] for name in self.in_ub}
        self._users, self._numbers = source.users(), dict[str, int]()
        self._definitions = source.definitions()
        self._copy_structs()
        self._lower()
        simplify(self.code.function)

    def _locate(self, each: Instruction) -> list[Site]:
        return [site for _, site in self._sites.chain(each.location)]

    def _scopes(self, each: Instruction) -> list[list[Hashable]]:
        chain = self._sites.chain(each.location)
        return [[(scope.number, at.inlined_at) for scope in at.scope.scopes()] for at, _ in chain]

    def _globals(self, each: Instruction) -> list[dict[str, Any]]:
        return [self.constants(at) for at, _ in self._sites.chain(each.location)]

    def _is_only_read(self, name: str) -> bool:
        return all(
            self._is_only_read(each.name)
            if each.opcode == "getelementptr"
            else each.opcode in ("load", "dbg_declare", "dbg_value")
            or (each.callee.startswith("llvm.memcpy") and getattr(each.operands[1], "name", "") != name)
            for each in self._users.get(name, ())
        )

    def _is_in_struct(self, pointer: Value) -> bool:
        """Whether it points to a field of a struct that is an argument, such as tiling data."""
        is_field = False
        while isinstance(pointer, Local) and (each := self._definitions.get(pointer.name)):
            if each.opcode != "getelementptr" or (not is_field and isinstance(each.operands[1], Local)):
                return False
            pointer, is_field = each.operands[0], is_field or each.detail.kind == "struct"
        return is_field

    def _copy_structs(self) -> None:
        """Threads share one that is passed by value, unless they may change it."""
        for name, _, type in self._source.parameters:
            if type and not self._is_only_read(name):
                own = self.own(name, type.size)
                self.emit("copy", VOID, own, self.known[name][0], Constant(type.size, I64), detail=(8, 8))
                self.known[name] = [own]

    def _lower(self) -> None:
        blocks, order, phis = (
            self.code.function.blocks,
            Graph(self._source).order,
            list[tuple[Instruction, list[Instruction]]](),
        )
        blocks["prologue"], reached = self.prologue, {order[0]}
        for label in order:
            if label in reached:
                self.block = blocks[label] = []
                for each in self._source.blocks[label]:
                    if each.opcode == "phi":
                        self.known[each.name] = [self.emit("phi", type) for _, type in leaves(each.type)]
                        phis.append((each, self.block[len(self.block) - len(self.known[each.name]) :]))
                    elif not self._goes_on(each):
                        break
                reached.update(self.block[-1].labels)
        for source, made in phis:
            for label, value in zip(source.labels, source.operands, strict=True):
                for phi, x in (
                    zip(made, self.scalars(value), strict=True) if label in blocks and blocks[label][-1].labels else ()
                ):
                    phi.labels.append(label)
                    phi.operands.append(x)
        self.prologue.append(Instruction("br", labels=order[:1]))

    def _goes_on(self, each: Instruction) -> bool:
        self.location = each.location
        try:
            if each.name not in self.in_ub:
                self.known[each.name] = self.compute(each)
        except Stops as stop:
            self.emit("fail", VOID, detail=stop.code)
            self.emit("ret", VOID)
            return False
        except NotEmulated as error:
            site = next((site for site in self._locate(each) if not site.in_routine), None)
            raise NotEmulated(f"{site.file}:{site.line}: {error}" if site else str(error)) from None
        return True

    def compute(self, each: Instruction) -> Scalars:
        opcode, type, operands = each.opcode, each.type, each.operands
        if any(leaf.kind == "float" and leaf.name not in _FLOATS for _, leaf in type.leaves()):
            raise NotEmulated("long double is not emulated: the device has no such type")
        match opcode:
            case "call" if each.callee == markers.DECLARE:
                if (number := self._numbers.get(each.uses()[0])) is not None:
                    self.emit("declare", VOID, detail=number)
            case "call":
                return self.call(each)
            case "dbg_value" | "dbg_declare":
                self._bind(each)
            case "br" | "switch":
                self.emit(opcode, VOID, *map(self.scalar, operands))
                self.block[-1].labels = [*each.labels]
            case "ret" | "unreachable":
                self.emit("ret", VOID)
            case "alloca":
                return [self._allocate(each)]
            case "getelementptr":
                return [self.element_pointer(each)]
            case "load" if place := self.axis_at(operands[0]):
                axes = [self.axis(place[0], place[1] + at) for at in range(0, type.size, 4)]
                return self.reinterpreted(axes, array(len(axes), I32), type)
            case "load":
                flags = [*each.flags & {"volatile"}, *["argument"] * self._is_in_struct(operands[0])]
                return self.load(type, self.scalar(operands[0]), _alignment(each, type), flags)
            case "store":
                x, to = operands
                self.store(
                    x.type, self.scalars(x), self.scalar(to), _alignment(each, x.type), [*each.flags & {"volatile"}]
                )
            case "bitcast":
                return self.reinterpreted(self.scalars(operands[0]), operands[0].type, type)
            case _ if opcode in CASTS or opcode in _ELEMENTWISE:
                columns = [self.scalars(x) for x in operands]
                return [
                    self._scalar_operation(each, leaf, [column[k % len(column)] for column in columns])
                    for k, (_, leaf) in enumerate(leaves(type))
                ]
            case _:
                return self._rearrange(each)
        return []

    def _allocate(self, each: Instruction) -> Value:
        if each.operands and not isinstance(each.operands[0], Constant):
            raise NotEmulated("an array whose length is not constant is not emulated in a thread")
        self._numbers[each.name] = len(self.code.variables)
        if any(user.callee == markers.DECLARE for user in self._users.get(each.name, ())):
            return self.code.add(Variable(each.name, each.detail.size))
        return self.own(each.name, each.detail.size)

    def _scalar_operation(self, each: Instruction, type: Type, given: Scalars) -> Value:
        opcode, x = each.opcode, given[0]
        match opcode:
            case "ptrtoint":
                return self.resized(self.emit("flatten", I64, x), type)
            case "inttoptr":
                return self.emit("adopt", I64, self.resized(x, I64))
            case "frem":
                return self.plain_lane("fmod", type, *given)
            case "fpext" | "fptrunc":
                return self.plain_lane("convert", type, x, option=RoundMode.CAST_RINT)
            case "sitofp" | "uitofp":
                x = self.resized(x, I32 if x.type.bits <= 32 else I64, is_signed=opcode == "sitofp")
                source = dtype_of(x.type) if opcode == "sitofp" else UNSIGNED_OF_BITS[x.type.bits]
                return self.lane("convert", (dtype_of(type), source), x, option=RoundMode.CAST_RINT)
            case "fptosi" | "fptoui":
                whole = I32 if type.bits <= 32 else I64
                target = dtype_of(whole) if opcode == "fptosi" or type.bits < 32 else UNSIGNED_OF_BITS[whole.bits]
                made = self.lane("convert", (target, dtype_of(x.type)), x, option=RoundMode.CAST_TRUNC)
                return self.resized(made, type, is_signed=opcode == "fptosi")
            case _ if opcode in DIVISIONS and type.bits > 64:
                raise NotEmulated("a division of 128-bit integers is not emulated in a thread")
        return self.emit(opcode, type, *given, detail=each.detail if opcode.endswith("cmp") else None)

    def _rearrange(self, each: Instruction) -> Scalars:
        first, *rest = [self.scalars(x) for x in each.operands] or [[]]
        match each.opcode:
            case "extractelement":
                made = first[0]
                for k, x in enumerate(first[1:], 1):
                    made = self.choice(rest[0][0], k, x, made)
                return [made]
            case "insertelement":
                return [self.choice(rest[1][0], k, rest[0][0], x) for k, x in enumerate(first)]
            case "shufflevector":
                return [[*first, *rest[0]][getattr(index, "value", 0)] for index in rest[1]]
            case "extractvalue" | "insertvalue":
                start, stop = _span(each.operands[0].type, each.detail)
                return [*first[:start], *rest[0], *first[stop:]] if rest else first[start:stop]
        raise NotEmulated(f"`{each.opcode}` is not emulated in a thread")

    def _bind(self, each: Instruction) -> None:
        node, value = self.module.debug[each.detail[0]], each.operands[0]
        name = node["name"] or "__"
        if (
            name.startswith("__")
            or (isinstance(value, Local) and value.name not in self.known)
            or not isinstance(value, Local | Constant)
        ):
            return
        scope = node["scope"].number, self.module.debug.location(each.location or 0).inlined_at
        type, is_address, self.location = SourceType.of(node["type"]), each.opcode == "dbg_declare", None
        for (offset, _), x in zip(leaves(value.type), self.scalars(value), strict=True):
            binding = Binding(name, scope, partial(shown, type), each.detail[1] + offset, is_address, element_of(type))
            self.emit("bind", VOID, x, detail=binding)


def _alignment(access: Instruction, type: Type) -> int:
    """A variable may be known to lie more evenly than the access needs."""
    return min([*access.alignments, type.align])


def _span(type: Type, indices: Sequence[int]) -> tuple[int, int]:
    """Which of an aggregate's scalars make up a member."""
    start = 0
    for index in indices:
        parts = [part for _, part in type.parts()]
        start, type = start + sum(len(leaves(part)) for part in parts[:index]), parts[index]
    return start, start + len(leaves(type))
