"""Turns lane functions into SIMD loops.

A loop is called with the address of its arguments and a number of repeats. The arguments come in pairs: an
operand's address and its stride between repeats, or a scalar's bits and the number of the first repeat.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from llvmlite import ir
from numba.core import cgutils

from ascend_emu.core.jit.compiler import from_ir, host
from ascend_emu.core.jit.native import compile_once, digest
from ascend_emu.dtypes import BOOL, F32, F64, FLOATS, S64, U16, DType, as_stored
from ascend_emu.isa.lanes import HALVES, Lanes, Unit, bits_of, vector_type
from ascend_emu.isa.mode import Mode

AHEAD = 4  # arrays whose next bytes are fetched ahead
PREFETCHES = 4  # cache lines of each of them, for every repeat
_WORD = ir.IntType(64)


class Iteration:
    """One turn of a loop. It does a whole repeat at once, which keeps the host busy through long chains."""

    def __init__(self, unit: Unit, argument: Callable[[int], ir.Value], repeat: ir.Value) -> None:
        self.unit, self.argument, self.repeat = unit, argument, repeat

    def give(self, word: int, value: ir.Value) -> None:
        """Leaves a value among the arguments, for the caller."""
        builder = self.unit.builder
        builder.store(value, builder.gep(builder.inttoptr(builder.function.args[0], _WORD.as_pointer()), [_WORD(word)]))

    def _pointer(self, operand: int, kind: ir.Type, offset: int) -> ir.Value:
        builder = self.unit.builder
        within = builder.mul(self.repeat, self.argument(2 * operand + 1))
        base = builder.inttoptr(self.argument(2 * operand), ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(base, [builder.add(within, _WORD(offset))]), kind.as_pointer())

    def load(self, operand: int, dtype: DType, count: int, offset: int = 0) -> Lanes:
        if dtype == BOOL and count > 64:  # LLVM would take so wide an integer apart one bit at a time
            return self._bits_of_words(self.load(operand, U16, count // 16, offset))
        kind, builder, bits = vector_type(dtype, count), self.unit.builder, count * bits_of(dtype)
        pointer = self._pointer(operand, ir.IntType(bits) if bits_of(dtype) < 8 else kind, offset)
        return Lanes(self.unit, builder.bitcast(builder.load(pointer, align=1), kind), dtype)

    def _bits_of_words(self, words: Lanes) -> Lanes:
        lanes = range(16 * words.count)
        order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), [lane // 16 for lane in lanes])
        repeated = Lanes(self.unit, self.unit.builder.shuffle_vector(words.value, words.value, order), U16)
        own_bit = ir.Constant(repeated.value.type, [1 << lane % 16 for lane in lanes])
        return (repeated & Lanes(self.unit, own_bit, U16)).differs(0)

    def store(self, operand: int, lanes: Lanes, offset: int = 0) -> None:
        builder, bits, value = self.unit.builder, lanes.count * bits_of(lanes.dtype), lanes.canonical().value
        if bits_of(lanes.dtype) < 8:
            value = builder.bitcast(value, ir.IntType(bits))
        builder.store(value, self._pointer(operand, value.type, offset), align=1)

    def prefetch(self, first: int) -> None:
        """Has the host fetch this repeat's share of the runs of GM whose addresses and steps are arguments `first` on.

        Like the device's double buffering, this hides the next tile's trip from memory behind this tile's arithmetic.
        """
        builder, word = self.unit.builder, ir.IntType(32)
        byte = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        done = builder.mul(self.repeat, _WORD(PREFETCHES))
        for run in range(first, first + AHEAD):
            start = builder.inttoptr(
                builder.add(self.argument(2 * run), builder.mul(done, self.argument(2 * run + 1))), byte
            )
            for line in range(PREFETCHES):
                builder.call(fetch, [builder.gep(start, [_WORD(64 * line)]), word(0), word(2), word(1)])

    def scalar(self, operand: int, dtype: DType, count: int) -> Lanes:
        return self._splat(self.argument(2 * operand), dtype, count)

    def constant(self, word: int, dtype: DType, count: int) -> Lanes:
        return self._splat(_WORD(word), dtype, count)

    def _splat(self, word: ir.Value, dtype: DType, count: int) -> Lanes:
        """A record's scalar in every lane. A float is narrowed through float32, as a C literal would be."""
        builder, kind, zero = self.unit.builder, vector_type(S64, count), ir.IntType(32)(0)
        first = builder.insert_element(ir.Constant(kind, None), word, zero)
        words = Lanes(
            self.unit, builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(zero.type, count), None)), S64
        )
        if dtype not in FLOATS:
            return words.resize(as_stored(dtype))
        if dtype == F64:
            return words.view(F64)
        single = words.view(F64).emit("fptrunc", F32)
        return single.narrow(dtype) if dtype in HALVES else single


@dataclass(frozen=True)
class Loop:
    mode: Mode
    body: Callable[[Iteration], None]

    def address(self, label: str) -> int:
        module = self.emit()
        name = f"ae_loop_{digest(str(module))}"
        return compile_once(name, partial(from_ir, module, "loop", name), label)

    def emit(self) -> ir.Module:
        module = ir.Module()
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), [_WORD, _WORD, _WORD]), "loop")
        entry, builder = ir.IRBuilder(function.append_basic_block()), ir.IRBuilder(function.append_basic_block())
        arguments, start = entry.inttoptr(function.args[0], _WORD.as_pointer()), builder.block
        triple, _, features = host()
        unit = Unit(builder, self.mode, "+f16c" in features or triple.startswith(("aarch64", "arm64")))

        def argument(word: int) -> ir.Value:
            return entry.load(entry.gep(arguments, [_WORD(word)]))  # once, ahead of any store that might alias it

        with cgutils.for_range(builder, function.args[1]) as repeat:
            self.body(Iteration(unit, argument, repeat.index))
        builder.ret_void()
        entry.branch(start)
        return module
