"""Emits what a warp computes: each value of a thread is a vector of 32 lanes, with a word that says which are junk."""

from functools import reduce
from typing import Any, TypeAlias

from llvmlite import ir

from ascend_emu.core.jit.compiler import host
from ascend_emu.core.jit.native import Native
from ascend_emu.core.simt import memory, problems, warps
from ascend_emu.core.simt.code import BUILTINS, dtype_of, type_of
from ascend_emu.core.simt.plan import Plan, stored_bits
from ascend_emu.core.simt.state import IN_BLOCK, LANES, MAX_THREADS
from ascend_emu.dtypes import BOOL, U32, DType
from ascend_emu.ir import Constant, Instruction, Local, Type, Value
from ascend_emu.ir.syntax import DIVISIONS
from ascend_emu.ir.types import I32, I64
from ascend_emu.isa import threads
from ascend_emu.isa.lanes import Lanes, Unit, bits_of, vector_type, where
from ascend_emu.isa.mode import Mode

NATIVES = (
    *(memory.access, memory.copy, memory.declare, memory.adopt, memory.flatten),
    *(problems.branch_on_junk, problems.fail, problems.spoil),
    *(warps.shuffle, warps.divide, warps.fence, warps.print_values, warps.trace),
)
BIT, BYTE, MASK, WORD = map(ir.IntType, (1, 8, 32, 64))
ADDRESS = BYTE.as_pointer()
Junk: TypeAlias = ir.Value | None  # None where there can be none
_INTEGER = {"add": "add", "sub": "sub", "mul": "mul", "and": "and_", "or": "or_", "xor": "xor"}
_FLOAT = {"fadd": Lanes.__add__, "fsub": Lanes.__sub__, "fmul": Lanes.__mul__, "fdiv": Lanes.__truediv__}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def vector(element: ir.Type) -> ir.VectorType:
    return ir.VectorType(element, LANES)


def lanes_type(type: Type) -> ir.VectorType:
    return vector_type(dtype_of(type), LANES) if type.kind == "float" else vector(ir.IntType(type.bits))


class Values:
    """The instructions within a basic block. `mask` has the lanes that run it."""

    mask: ir.Value

    def __init__(self, plan: Plan, mode: Mode) -> None:
        self.plan, self.module = plan, ir.Module()
        self.function = ir.Function(self.module, ir.FunctionType(ir.VoidType(), [ADDRESS, ADDRESS, WORD]), "warp")
        self.block, self.frame, _ = self.function.args
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        triple, _, features = host()
        self.unit = Unit(self.builder, mode, "+f16c" in features or triple.startswith(("aarch64", "arm64")))
        self.known: dict[str, tuple[Lanes, Junk]] = {}  # within the basic block
        self._constants: dict[tuple[int, int], ir.Constant] = {}

    def at(self, base: ir.Value, offset: int | ir.Value, kind: ir.Type) -> ir.Value:
        index = WORD(offset) if isinstance(offset, int) else offset
        return self.builder.bitcast(self.builder.gep(base, [index]), kind.as_pointer())

    def get(self, base: ir.Value, offset: int | ir.Value, kind: ir.Type = WORD) -> ir.Value:
        return self.builder.load(self.at(base, offset, kind), align=1)

    def put(self, base: ir.Value, offset: int, value: ir.Value) -> None:
        self.builder.store(value, self.at(base, offset, value.type), align=1)

    def call(self, function: Native, *arguments: Any) -> Any:
        """With the block first. Masks are widened, and one that comes back is narrowed."""
        kind = ir.FunctionType(WORD if function.result else ir.VoidType(), [ADDRESS, *[WORD] * len(arguments)])
        declared = self.module.globals.get(function.symbol) or ir.Function(self.module, kind, function.symbol)
        words = [
            WORD(each or 0) if isinstance(each, int | None) else self.builder.zext(each, WORD) for each in arguments
        ]
        result = self.builder.call(declared, [self.block, *words])
        return function.result and self.builder.trunc(result, MASK)

    def constant(self, number: int, bits: int) -> ir.Constant:
        if (number, bits) not in self._constants:
            element = ir.IntType(bits)
            self._constants[number, bits] = ir.Constant(vector(element), [element(number)] * LANES)
        return self._constants[number, bits]

    def splat(self, value: ir.Value) -> ir.Value:
        first = self.builder.insert_element(ir.Constant(vector(value.type), None), value, MASK(0))
        return self.builder.shuffle_vector(first, first, ir.Constant(vector(MASK), None))

    def resized(self, value: ir.Value, bits: int, *, is_signed: bool = False) -> ir.Value:
        had, builder = value.type.element.width, self.builder
        change = builder.trunc if bits < had else builder.sext if is_signed else builder.zext
        return change(value, vector(ir.IntType(bits)))

    def typed(self, bits: ir.Value, type: Type) -> Lanes:
        """Integers as lanes of a type, which takes their low bits."""
        return Lanes(self.unit, self.builder.bitcast(self.resized(bits, type.bits), lanes_type(type)), dtype_of(type))

    def bits(self, lanes: Lanes) -> ir.Value:
        return lanes.bits.value if lanes.is_float else lanes.value

    def as_mask(self, lanes: Lanes) -> ir.Value:
        return self.builder.bitcast(lanes.value, MASK)

    def as_lanes(self, mask: ir.Value) -> ir.Value:
        return self.builder.bitcast(mask, vector(BIT))

    def hand_over(self, field: str, lanes: Lanes, *, is_signed: bool = False) -> None:
        self.put(self.block, IN_BLOCK[field], self.resized(self.bits(lanes), 64, is_signed=is_signed))

    def taken(self, type: Type) -> Lanes:
        return self.typed(self.get(self.block, IN_BLOCK["values"], vector(WORD)), type)

    def either(self, *junk: Junk) -> Junk:
        some: list[ir.Value] = list(dict.fromkeys(filter(None, junk)))
        return reduce(self.builder.or_, some) if some else None

    def blend(self, mask: ir.Value, chosen: Junk, other: Junk) -> Junk:
        builder = self.builder
        return self.either(chosen and builder.and_(chosen, mask), other and builder.and_(other, builder.not_(mask)))

    def value(self, value: Value) -> tuple[Lanes, Junk]:
        if isinstance(value, Constant):
            return self.typed(self.constant(value.value or 0, value.type.bits), value.type), None
        assert isinstance(value, Local)
        if value.name not in self.known:
            self.known[value.name] = self._fetch(*value)
        return self.known[value.name]

    def _fetch(self, name: str, type: Type) -> tuple[Lanes, Junk]:
        plan = self.plan
        if name in plan.parameters:
            word = self.get(self.get(self.block, IN_BLOCK["arguments"], ADDRESS), 8 * plan.parameters[name])
            return self.typed(self.splat(word), type), MASK(-1) if name in plan.unset else None
        if plan.is_remade(name):
            return self.compute(plan.definitions[name])
        slot, bits = plan.slots[name], stored_bits(type)
        kept = self.get(self.frame, slot.value, MASK if bits == 1 else vector(ir.IntType(bits)))
        junk = self.get(self.frame, slot.junk, MASK) if name in plan.tainted else None
        return self.typed(self.as_lanes(kept) if bits == 1 else kept, type), junk

    def keep(self, made: Instruction, lanes: Lanes, junk: Junk, mask: ir.Value) -> None:
        slot, bits = self.plan.slots[made.name], stored_bits(made.type)
        if bits == 1:
            self._keep_mask(slot.value, self.as_mask(lanes), mask if slot.is_blended else None)
        else:
            new = self.resized(self.bits(lanes), bits)
            if slot.is_blended:
                new = self.builder.select(self.as_lanes(mask), new, self.get(self.frame, slot.value, new.type))
            self.put(self.frame, slot.value, new)
        if made.name in self.plan.tainted:
            self._keep_mask(slot.junk, junk, mask if slot.is_blended else None)

    def _keep_mask(self, offset: int, new: Junk, mask: ir.Value | None) -> None:
        new = self.blend(mask, new, self.get(self.frame, offset, MASK)) if mask else new
        self.put(self.frame, offset, new or MASK(0))

    def demand(self, each: Instruction, junk: Junk) -> None:
        if junk:
            lanes = self.builder.and_(junk, self.mask)
            with self.builder.if_then(self.builder.icmp_unsigned("!=", lanes, MASK(0)), likely=False):
                self.call(problems.branch_on_junk, self.plan.point[each], lanes)

    def compute(self, each: Instruction) -> tuple[Lanes, Junk]:
        """An instruction that touches no memory."""
        pairs = [self.value(operand) for operand in each.operands]
        given, junk = [lanes for lanes, _ in pairs], self.either(*(junk for _, junk in pairs))
        match each.opcode:
            case "unset":
                return self.value(Constant(0, each.type))[0], MASK(-1)
            case "select":
                chosen = self.blend(self.as_mask(given[0]), pairs[1][1], pairs[2][1])
                return where(*given), self.either(pairs[0][1], chosen)
            case "ballot":
                self.demand(each, junk)
                return self.typed(self.splat(self.builder.and_(self.as_mask(given[0]), self.mask)), I32), None
            case "shuffle":
                lane, by, width = (x.view(U32) for x in (self._builtin("laneid", 0), *given[1:]))
                self.hand_over("addresses", threads.source_lane(each.detail, lane, by, width))
                self.hand_over("others", given[0])
                self.hand_over("values", width)
                moved = self.call(warps.shuffle, self.plan.point[each], self.mask, pairs[0][1])
                return self.taken(each.type), self.either(moved, pairs[1][1], pairs[2][1])
            case "reduce":
                is_spoilt = junk and self.builder.icmp_unsigned("!=", self.builder.and_(junk, self.mask), MASK(0))
                return self._reduce(given[0], *each.detail), junk and self.builder.sext(is_spoilt, MASK)
            case "adopt" | "flatten":
                self.hand_over("values", given[0])
                self.call(memory.adopt, self.mask) if each.opcode == "adopt" else self.call(memory.flatten)
                return self.taken(I64), junk
            case opcode if opcode in DIVISIONS and not self.plan.has_fixed_divisor(each):
                self.hand_over("values", given[0], is_signed=opcode[0] == "s")
                self.hand_over("others", given[1], is_signed=opcode[0] == "s")
                kind = warps.SIGNED * (opcode[0] == "s") + warps.REMAINDER * opcode.endswith("rem")
                zeros = self.call(warps.divide, self.plan.point[each], self.mask, kind)
                return self.taken(each.type), self.either(junk, zeros)
        return self._pure(each, *given), junk

    def _pure(self, each: Instruction, *given: Lanes) -> Lanes:
        opcode, type, builder = each.opcode, each.type, self.builder
        match opcode:
            case "builtin":
                return self._builtin(*each.detail)
            case "lane":
                return self._lane(given, *each.detail)
            case "freeze":
                return given[0]
            case "fneg":
                return -given[0]
            case "icmp":
                compare = builder.icmp_signed if each.detail[0] == "s" else builder.icmp_unsigned
                return self.typed(compare(_RELATIONS[each.detail[-2:]], given[0].value, given[1].value), type)
            case "fcmp":
                compare = builder.fcmp_ordered if each.detail[0] == "o" else builder.fcmp_unordered
                relation = _RELATIONS.get(each.detail[1:], each.detail)
                return self.typed(compare(relation, given[0].widen().value, given[1].widen().value), type)
            case "trunc" | "zext" | "sext" | "bitcast":
                return self.typed(self.resized(self.bits(given[0]), type.bits, is_signed=opcode == "sext"), type)
            case "shl" | "lshr" | "ashr":  # beyond the width, as the vector unit shifts
                top = self.constant(type.bits - 1, type.bits)
                is_far = builder.icmp_unsigned(">", given[1].value, top)
                shifted = getattr(builder, opcode)(given[0].value, builder.select(is_far, top, given[1].value))
                far = shifted if opcode == "ashr" else self.constant(0, type.bits)
                return self.typed(builder.select(is_far, far, shifted), type)
        if opcode in _FLOAT:
            return _FLOAT[opcode](*given)
        return self.typed(getattr(builder, _INTEGER.get(opcode, opcode))(given[0].value, given[1].value), type)

    def _builtin(self, name: str, axis: int) -> Lanes:
        if name == "laneid":
            return self.typed(ir.Constant(vector(MASK), list(range(LANES))), I32)
        if name == "clock":  # a loop that waits for it is not stuck
            self.put(self.block, IN_BLOCK["has_changed"], WORD(1))
            return self.typed(self.splat(self.get(self.block, IN_BLOCK["issued"])), I64)
        if name == "threadIdx":
            first = self.builder.mul(self.get(self.block, IN_BLOCK["first_thread"]), WORD(4))
            offset = self.builder.add(first, WORD(IN_BLOCK["indices"] + 4 * MAX_THREADS * axis))
            return self.typed(self.get(self.block, offset, vector(MASK)), I32)
        field = ("block_index", "block_dim", "grid_dim")[BUILTINS.index(name) - 1]
        return self.typed(self.splat(self.builder.trunc(self.get(self.block, IN_BLOCK[field] + 8 * axis), MASK)), I32)

    def _lane(self, given: tuple[Lanes, ...], name: str, option: int, dtypes: tuple[DType, ...]) -> Lanes:
        if name not in threads.CALLS or not threads.CALLS[name].is_long:
            operands = [Lanes(self.unit, x.value, dtype, x.raw_nan) for x, dtype in zip(given, dtypes[1:], strict=True)]
            made = threads.compute(name, operands, dtypes[0], option)
            return made if made.is_float else self.typed(made.value, type_of(dtypes[0]))
        symbol, values = ".".join([name, *(each.name for each in dtypes)]), [each.canonical().value for each in given]
        if symbol not in self.module.globals:
            function, unit = self._helper(symbol, vector_type(dtypes[0], LANES), [each.type for each in values])
            operands = [Lanes(unit, *each) for each in zip(function.args, dtypes[1:], strict=True)]
            unit.builder.ret(threads.compute(name, operands, dtypes[0], option).canonical().value)
        return Lanes(self.unit, self.builder.call(self.module.globals[symbol], values), dtypes[0])

    def _helper(self, symbol: str, result: ir.Type, parameters: list[ir.Type]) -> tuple[ir.Function, Unit]:
        function = ir.Function(self.module, ir.FunctionType(result, parameters), symbol)
        function.linkage = "internal"
        function.attributes.add("noinline")
        return function, Unit(ir.IRBuilder(function.append_basic_block()), self.unit.mode, self.unit.converts_halves)

    def combiner(self, type: Type, name: str, dtype: DType) -> ir.Value:
        """The address of what does one lane of an atomic, on `Block.operands`."""
        symbol, kind = f"atomic.{name}.{dtype.name}.{type.bits}", vector_type(dtype, type.bits // bits_of(dtype))
        if symbol not in self.module.globals:
            function, unit = self._helper(symbol, ir.VoidType(), [ADDRESS, WORD, WORD])
            builder = unit.builder
            places = [
                builder.bitcast(builder.gep(function.args[0], [WORD(8 * k)]), kind.as_pointer()) for k in range(3)
            ]
            made = threads.ATOMICS[name].lane(*(Lanes(unit, builder.load(each, align=1), dtype) for each in places))
            builder.store(made.canonical().value, places[0], align=1)
            builder.ret_void()
        return self.builder.ptrtoint(self.module.globals[symbol], WORD)

    def _reduce(self, x: Lanes, name: str, dtype: DType) -> Lanes:
        """A tree over neighbours, as the manual has it. Lanes that are not active are left out."""
        builder, x, has = self.builder, Lanes(self.unit, x.canonical().value, dtype), self.as_lanes(self.mask)
        for step in (1, 2, 4, 8, 16):
            order = ir.Constant(vector(MASK), [lane ^ step for lane in range(LANES)])
            other = Lanes(self.unit, builder.shuffle_vector(x.value, x.value, order), dtype, x.raw_nan)
            ours, theirs = Lanes(self.unit, has, BOOL), Lanes(self.unit, builder.shuffle_vector(has, has, order), BOOL)
            x, has = (
                where(ours & theirs, threads.REDUCTIONS[name](x, other), where(ours, x, other)),
                (ours | theirs).value,
            )
        return x
