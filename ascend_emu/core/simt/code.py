"""What a front end makes of a thread's function: scalar IR, with everything inlined.

A pointer is a 64-bit integer, as `state` describes. Of LLVM's opcodes there are arithmetic, comparisons, casts,
`select`, `phi`, `br`, `switch` and `ret`. These are the others, with their operands and then their `detail`.

    load     pointer                     its alignment; the flag "volatile" lets it poll.
                                         "argument" and, on a store too, "rest" are hints for estimates
    store    value, pointer              its alignment; "volatile" makes it a flag for others
    atomic   pointer, value, new value   a name in `isa.threads.ATOMICS`, and a dtype, which a pair holds twice
    copy     to, source, bytes           the two alignments
    fill     to, byte, bytes             its alignment
    adopt    address                     gives the pointer for a number; `flatten` is the reverse
    builtin                              "threadIdx" or the like, and an axis; or "laneid" or "clock"
    lane     operands                    a name in `isa.threads.CALLS`, its option, the dtypes of result and operands
    ballot   condition
    shuffle  value, lane, width          "index", "up", "down" or "xor"
    reduce   value                       a name in `isa.threads.REDUCTIONS`, and a dtype
    barrier
    fence                                one of the events of `state`
    refresh                              drops the cache, so the loads of a loop round it may poll
    print    values                      a `Print`
    fail                                 a problem's code; the thread ends
    unset                                gives the value of a variable that has none yet
    declare                              the number of a `Variable`, which now holds nothing
    bind     value                       a `Binding`, for the debugger
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ascend_emu.core.machine.diagnostics import problem
from ascend_emu.core.simt.state import DEFAULT_BOUND, OWN, pointer
from ascend_emu.core.stream.sites import Site
from ascend_emu.dtypes import BF16, BOOL, F16, F32, F64, S8, S16, S32, S64, U8, DType
from ascend_emu.ir import Constant, Function, Instruction, Type
from ascend_emu.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, I1, I8, I16, I32, I64, integer
from ascend_emu.isa.lanes import bits_of

_FLOATS = {F16: HALF, BF16: BFLOAT, F32: FLOAT, F64: DOUBLE}
_DTYPES = {I1: BOOL, I8: S8, I16: S16, I32: S32} | {type: dtype for dtype, type in _FLOATS.items()}
FREE = ("phi", "bind", "freeze", "bitcast", "zext", "sext", "trunc", "unset", "declare", "adopt", "flatten")
BUILTINS = ("threadIdx", "blockIdx", "blockDim", "gridDim")


def type_of(dtype: DType) -> Type:
    return _FLOATS.get(dtype) or integer(bits_of(dtype))


def dtype_of(type: Type) -> DType:
    """Integers are signed."""
    return _DTYPES.get(type, S64)


def failure(message: str, cure: str = "") -> int:
    """The problem of a thread that stops, such as by an assertion."""
    return problem("parameter", "{thread} " + message.replace("{", "{{").replace("}", "}}"), cure, fatal=True)


class Variable(NamedTuple):
    """Memory that only threads know: one of each thread's own, or a constant."""

    name: str
    size: int
    data: bytes | None = None  # of a constant


class Print(NamedTuple):
    format: str
    dtypes: tuple[DType | None, ...]  # None for a string


class Binding(NamedTuple):
    """From here on a variable has this value, from some byte of it; or lies at this address.

    `show(read, pointer)` makes a Python value. `read(offset, nbytes)` gives its bytes: none if they are junk, and None
    if they are not kept. `pointer(word, dtype, whole)` shows what a pointer leads to, where `whole` is like `show`.
    """

    name: str
    scope: Any  # the call that it belongs to, as `ThreadCode.scopes` gives it
    show: Callable[..., Any]
    offset: int = 0
    is_address: bool = False
    dtype: DType = U8  # of its elements, if it lies in UB


@dataclass(eq=False)
class ThreadCode:
    name: str
    site: Site  # its first line
    function: Function
    locate: Callable[[Instruction], Sequence[Site]]  # its line, and those that it was inlined into
    scopes: Callable[[Instruction], Sequence[Sequence[Any]]]  # for each of those, the scopes whose variables it sees
    globals: Callable[[Instruction], Sequence[dict[str, Any]]]  # and the names round those
    variables: list[Variable] = field(default_factory=list)
    bound: int = DEFAULT_BOUND  # the most threads in a block

    def add(self, variable: Variable) -> Constant:
        """Its address."""
        self.variables.append(variable)
        return Constant(pointer(OWN + len(self.variables) - 1, 0), I64)
