"""What a C++ thread calls: the markers of its headers, LLVM's intrinsics, and the C library's mathematics."""

import re
from typing import Any

from ascend_emu.api import prints
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.simt.code import Print, dtype_of, failure
from ascend_emu.core.simt.state import BIAS, BLOCK_FENCE, FENCE, OWN, SHARED, WARP_FENCE, pointer
from ascend_emu.cpp import markers
from ascend_emu.cpp.declare.refusals import why_not
from ascend_emu.cpp.source.spelling import source_name
from ascend_emu.cpp.threads.values import Scalars, Values, leaves
from ascend_emu.dtypes import F32, U64, DType, as_dtype, names
from ascend_emu.errors import NotEmulated
from ascend_emu.ir import Constant, Instruction, Local, Type, Value
from ascend_emu.ir.types import FLOAT, I1, I8, I32, I64, PTR, VOID, integer
from ascend_emu.isa.enums import RoundMode
from ascend_emu.isa.threads import ATOMICS, CALLS

_FENCES = {"grid": FENCE, "block": BLOCK_FENCE, "warp": WARP_FENCE}
_SPACES = {"gm": (1, 1 << 63), "ub": (pointer(SHARED, 0), pointer(OWN, -BIAS)), "own": (pointer(OWN, -BIAS), 0)}
_IGNORED = ("lifetime", "var.annotation", "invariant", "assume", "prefetch", "experimental", "stack", "dbg")
_SPELLINGS = {"minnum": "fmin", "maxnum": "fmax", "roundeven": "rint", "fmuladd": "fma", "ctpop": "popc"}
_SPELLINGS |= {"ctlz": "clz", "cttz": "ctz", "bitreverse": "brev", "finite": "isfinite", "powi": "pow"}
_TO_WHOLE = {"lround": RoundMode.CAST_ROUND, "lrint": RoundMode.CAST_RINT}
_TO_WHOLE |= {f"l{name}": mode for name, mode in _TO_WHOLE.items()}
# What each returns, and what it stores through its last argument.
_TWO_RESULTS = {"modf": ("fraction", "trunc"), "frexp": ("mantissa", "exponent"), "remquo": ("remainder", "quotient")}
_WHOLE_BLOCK = {"ae.GetBlockIdx()": "blockIdx", "ae.GetBlockNum()": "gridDim"}
_CONVERSION = re.compile(r"%[^a-zA-Z%]*(?:hh|h|ll|l)?([^%])")
_PRINTED: dict[str, DType | None] = {"s": None, "p": U64}
_SUFFIX = re.compile(r"^llvm\.|\.inline|(\.(p0|(v\d+)?([if]\d+|bf16)))+$")


class Stops(Exception):
    """The thread ends here, with a fault that says this of it."""

    def __init__(self, message: str, cure: str = "") -> None:
        self.code = failure(message, cure)


class Calls(Values):
    objects: dict[str, Any]  # what a marker for the scalar unit has made: a number, a text or a dtype

    def call(self, each: Instruction) -> Scalars:
        symbol, arguments = each.callee, each.operands[1:]
        if not symbol or symbol in self.module.functions:
            what = "a function that calls itself" if symbol else "a call through a pointer"
            raise NotEmulated(f"{what} is not emulated in a thread: all its calls are inlined")
        if symbol.startswith(markers.UNSET):
            return [self.emit("unset", type) for _, type in leaves(each.type)]
        if (marker := markers.marker_of(symbol)) == "thread":
            what, letters = (self._text(text) for text in arguments[:2])
            return self._marker(each.type, what, [*map(markers.dtype_of, letters)], [*map(self.scalar, arguments[2:])])
        if marker:
            return self._of_scalar_unit(each, marker, arguments)
        name = _SUFFIX.sub("", symbol)
        if name.startswith(_IGNORED):
            return [Constant(0, type) for _, type in leaves(each.type)]
        match name:
            case "printf":
                self._print(*arguments)
                return [Constant(0, I32)]
            case "__assert_fail" | "__assert_rtn":
                raise Stops(f"fails the assertion `{self._text(arguments[3 * (name == '__assert_rtn')])}`")
            case "trap" | "abort" | "debugtrap":
                raise Stops("traps, as it does at the end of a function that must return a value")
            case "memcpy" | "memmove" | "memset":
                to, source, count = (self.resized(self.scalar(x), I64) for x in arguments[:3])
                first, second = (*each.alignments, 1, 1)[:2]
                self.emit(
                    *(("fill", VOID) if name == "memset" else ("copy", VOID)),
                    to,
                    source,
                    count,
                    detail=first if name == "memset" else (first, second),
                )
                return [to]
            case "clock":
                return [self.emit("builtin", I64, detail=("clock", 0))]
        columns = [self.scalars(x) for x in arguments]
        if name.endswith(".with.overflow"):
            return self._with_overflow(name[0] == "s", name[1:4], columns[0][0], columns[1][0])
        rows = [[column[k % len(column)] for column in columns] for k in range(len(columns[0]) if columns else 1)]
        result = leaves(each.type)[0][1] if each.type is not VOID else VOID
        return [x for row in rows for x in self._function(name, result, row, symbol)]

    def _text(self, value: Value) -> str:
        if (text := self.module.string(value)) is None:
            raise NotEmulated("a thread's text must be a string literal")
        return text

    def _marker(self, type: Type, what: str, dtypes: list[DType], given: Scalars) -> Scalars:
        opcode, _, detail = what.partition(" ")
        type = I64 if type is PTR else type
        match opcode:
            case "atomic" if dtypes[2] not in ATOMICS[detail].types and dtypes[2].itemsize == type.size:
                raise Stops(f"calls asc_atomic_{detail} on {dtypes[2].name}; it takes {names(ATOMICS[detail].types)}")
            case "atomic" | "reduce":
                return [self.emit(opcode, type, *given, detail=(detail, dtypes[2 if opcode == "atomic" else 1]))]
            case "shuffle" | "ballot" | "barrier" | "refresh":
                return [self.emit(opcode, type, *given, detail=detail or None)]
            case "fence":
                return [self.emit(opcode, type, detail=_FENCES[detail])]
            case "builtin":
                return [self.emit(opcode, type, detail=(detail, 0))]
            case "space":
                return [self.resized(self._is_in(detail, given[0]), type)]
            case "convert":
                assert isinstance(given[1], Constant)
                return [self.lane(opcode, dtypes[:2], given[0], option=given[1].value)]
            case "mulhi":
                return [self.lane(opcode, dtypes, *given)]
        return self._function(what, type, given, what)

    def _is_in(self, space: str, address: Value) -> Value:
        """Once it is a number, only a pointer into GM has lost its key."""
        low, high = _SPACES[space]
        offset = self.emit("sub", I64, self.emit("flatten", I64, address), Constant(low, I64))
        return self.emit("icmp", I1, offset, Constant(high - low, I64), detail="ult")

    def _function(self, name: str, result: Type, given: Scalars, symbol: str) -> Scalars:
        """By its name in C or LLVM."""
        name, x = name.lstrip("_"), given[0] if given else Constant(0, I1)
        if x.type is FLOAT and name.endswith("f") and name not in (*CALLS, *_TWO_RESULTS):
            name = name[:-1]
        name = _SPELLINGS.get(name, name)
        if name in ("abs", "labs", "llabs"):
            given, name = [x, self.emit("sub", x.type, Constant(0, x.type), x)], "smax"
        if name in ("smin", "smax", "umin", "umax"):
            holds = self.emit("icmp", I1, *given, detail=name[0] + ("lt" if name.endswith("min") else "gt"))
            return [self.emit("select", x.type, holds, *given)]
        if name in _TWO_RESULTS and result is x.type and given[-1].type is I64:
            (returned, stored), operands = _TWO_RESULTS[name], given[:-1]
            type = x.type if name == "modf" else I32
            self.store(type, [self.plain_lane(stored, type, *operands)], given[-1], type.size)
            return [self.plain_lane(returned, result, *operands)]
        match name:
            case "expect":
                return [x]
            case "is.constant":
                return [Constant(0, I1)]
            case "sincos":
                for function, to in zip(("sin", "cos"), given[1:], strict=True):
                    self.store(x.type, [self.plain_lane(function, x.type, x)], to, x.type.size)
                return []
            case "is.fpclass" if isinstance(given[1], Constant):
                return [self.plain_lane("fpclass", I1, x, option=given[1].value)]
            case _ if name in _TO_WHOLE:
                return [self.plain_lane("convert", result, x, option=_TO_WHOLE[name])]
            case "isnan" | "isinf" | "isfinite" | "signbit":
                return [self.resized(self.plain_lane(name, I1, x), result)]
            case _ if name in CALLS and len(given) >= CALLS[name].operands:
                return [self.plain_lane(name, result, *given[: CALLS[name].operands])]
        raise NotEmulated(f"{source_name(symbol)} is not emulated in a thread")

    def _with_overflow(self, is_signed: bool, opcode: str, a: Value, b: Value) -> Scalars:
        wide = integer(2 * a.type.bits)
        exact = self.emit(opcode, wide, *(self.resized(x, wide, is_signed=is_signed) for x in (a, b)))
        kept = self.resized(exact, a.type)
        return [kept, self.emit("icmp", I1, exact, self.resized(kept, wide, is_signed=is_signed), detail="ne")]

    def _print(self, format: Value, *values: Value) -> None:
        text, given = self._text(format), [*map(self.scalar, values)]
        letters = [*_CONVERSION.findall(text.replace("%%", "")), *"d" * len(given)]
        for k in (k for k, x in enumerate(given) if letters[k] == "p" and x.type is I64):
            given[k] = self.emit("flatten", I64, given[k])
        dtypes = tuple(_PRINTED.get(letter, dtype_of(x.type)) for x, letter in zip(given, letters, strict=False))
        try:
            prints.formatted(text, ["" if dtype is None else dtype.type(0).item() for dtype in dtypes])
        except Misuse as error:
            raise Stops(f"calls {error}") from None
        self.emit("print", VOID, *given, detail=Print(text, dtypes))

    def _of_scalar_unit(self, each: Instruction, marker: str, arguments: list[Value]) -> Scalars:
        """A few of its calls serve threads too: assertions, the block's number, and the casts of 8-bit floats."""
        if marker == "to_number":
            if not isinstance(x := self.objects.get(each.uses()[0]), Local | Constant):
                raise Stops("uses a value that only the scalar unit has", "pass it as an argument")
            return [self.resized(x, each.type) if each.type.kind == "int" else x]
        if marker == "from_text":
            self.objects[each.name] = self.module.string(arguments[0]) or ""
        elif marker.startswith("from_"):
            self.objects[each.name] = self.scalar(arguments[0])
        else:
            python = self._text(arguments[0]) if arguments else "__VEC_SCOPE__"
            self.objects[each.name] = self._python(marker, python, [self.objects.get(name) for name in each.uses()])
        return [Constant(0, I64)]

    def _python(self, marker: str, python: str, given: list[Any]) -> Any:
        if python in _WHOLE_BLOCK:
            return self.emit("builtin", I32, detail=(_WHOLE_BLOCK[python], 0))
        if found := re.fullmatch(r"(?:cpp\.|as_)dtype\('(\w+)'\)", python):
            return found[1]
        if python.startswith("cpp.failed"):
            raise Stops(f"fails the assertion `{given[0]}`")
        if python.startswith("refuse"):
            raise Stops(f"stops: {why_not(given[0])}")
        if python.startswith("float(cpp.from_bits"):
            return self.lane(
                "convert", (F32, as_dtype(given[1])), self.resized(given[0], I8), option=RoundMode.CAST_RINT
            )
        if python.startswith("cpp.to_bits") and (dtype := as_dtype(given[1])).kind not in "iu":
            mode = RoundMode.CAST_ROUND if dtype.name == "hifloat8" else RoundMode.CAST_RINT
            return self.lane("convert", (dtype, dtype_of(given[0].type)), given[0], option=mode)
        if python.startswith("ae.DataCacheCleanAndInvalid"):
            return self.emit("refresh", VOID)
        if marker == "pure":
            return None
        name = re.search(r"(\w+)\(", python)
        raise Stops(f"calls {name[1] if name else python}, which only the scalar unit can", "call it from the kernel")
