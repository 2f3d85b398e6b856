"""Parses one line of IR. Attributes are skipped by their shape, so that those of later releases need no list."""

import re
import struct
from collections.abc import Callable
from typing import Any

from ascend_emu.errors import InputError
from ascend_emu.ir import types
from ascend_emu.ir.code import Constant, Global, Instruction, Local, Parameter, Value
from ascend_emu.ir.types import I1, I8, PTR, VOID, Type

_TOKEN = re.compile(r'[c%@$!]?"[^"]*"|[%@!#$]?[-\w.$+]+|\S')
_LOCATION = re.compile(r", !dbg !(\d+)")
_ALIGNMENT = re.compile(r" align (\d+)")
_RECORD = re.compile(r"#(dbg_\w+)\((.*), !(\d+), !DIExpression\((.*)\), !(\d+)\)")
_FRAGMENT = re.compile(r"DW_OP_LLVM_fragment, (\d+), (\d+)")
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")

DIVISIONS = ("udiv", "sdiv", "urem", "srem")
ARITHMETIC = frozenset({"add", "sub", "mul", *DIVISIONS, "shl", "lshr", "ashr", "and", "or", "xor"})
FLOAT_ARITHMETIC = frozenset({"fadd", "fsub", "fmul", "fdiv", "frem"})
CASTS = frozenset({"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"})
CASTS |= {"ptrtoint", "inttoptr", "bitcast", "addrspacecast"}
_EXPRESSIONS = ARITHMETIC | CASTS | {"getelementptr"}
_WORDS = {"true": 1, "false": 0, "null": 0, "zeroinitializer": 0, "undef": None, "poison": None}


class Unreadable(InputError):
    """IR that is cut short, or in a syntax that is not known."""


def unescaped(quoted: str) -> bytes:
    return _ESCAPE.sub(lambda found: b"\\" if found[1] == b"\\" else bytes([int(found[1], 16)]), quoted.encode())


def name_of(token: str) -> str:
    return token[1:].strip('"')


class Line:
    def __init__(self, text: str, named: Callable[[str], Type]) -> None:
        self.tokens, self.at, self._named = [*_TOKEN.findall(text), ""], 0, named
        self.byval: Type | None = None  # among the attributes last skipped

    @property
    def ahead(self) -> str:
        return str(self.tokens[self.at])

    def next(self) -> str:
        self.at += 1
        return str(self.tokens[self.at - 1])

    def take(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return bool(found)

    def listed(self, item: Callable[[], Any], closing: str) -> list[Any]:
        items = []
        while not self.take(closing):
            items.append(item())
            self.take(",")
        return items

    def _skip_attribute(self) -> str:
        word = self.next()
        if word == "align":
            self.next()
        elif self.take("("):
            if word == "byval":
                self.byval = self.type()
            self._skip_to_close()
        return word

    def _skip_to_close(self) -> None:
        depth = 1
        while depth:
            depth += {"(": 1, ")": -1}.get(self.next(), 0)

    def words(self) -> list[str]:
        """The flags and attributes before a type."""
        found = []
        while (token := self.ahead)[0] not in "%[{<" and token not in types.KEYWORDS and not _is_integer(token):
            found.append(self._skip_attribute())
        return found

    def type(self) -> Type:
        token = self.next()
        if token in types.KEYWORDS:
            return types.KEYWORDS[token]
        if token[0] == "i":
            return types.integer(int(token[1:]))
        if token[0] == "%":
            return self._named(token)
        if token == "{":
            return types.struct(tuple(self.listed(self.type, "}")))
        if self.take("{"):
            made = types.struct(tuple(self.listed(self.type, "}")), packed=True)
        else:
            count, _, element = int(self.next()), self.next(), self.type()
            made = (types.array if token == "[" else types.vector)(count, element)
        self.next()
        return made

    def operand(self) -> Value:
        return self.value(self.type())

    def value(self, type: Type) -> Value:
        while (token := self.ahead)[0].isalpha() and not (token in _WORDS or token in _EXPRESSIONS or '"' in token):
            if token == "splat":
                self.at += 2
                return Constant(tuple(self.listed(self.operand, ")")) * type.count, type)
            self._skip_attribute()
        self.at += 1
        first = token[0]
        if first == "%":
            return Local(name_of(token), type)
        if first == "@":
            return Global(name_of(token), type)
        if token in _WORDS:
            return Constant(_WORDS[token], type)
        if token in _EXPRESSIONS:
            return self._expression(token)
        if type.kind == "int":
            return Constant(int(token), type)
        if type.kind == "float":
            return Constant(_float_bits(token, type), type)
        if first == "c":
            return Constant(tuple(Constant((byte ^ 128) - 128, I8) for byte in unescaped(token[2:-1])), type)
        if first == "!":
            return Constant(None, type)
        is_packed = first == "<" and self.take("{")
        items = self.listed(self.operand, "}" if is_packed else {"[": "]", "{": "}", "<": ">"}[first])
        self.at += is_packed
        return Constant(tuple(items), type)

    def _expression(self, opcode: str) -> Instruction:
        while not self.take("("):
            if self.next() == "inrange":
                self.next()
                self._skip_to_close()
        made = Instruction(opcode)
        if opcode == "getelementptr":
            made.detail, made.type, _ = self.type(), PTR, self.next()
            made.operands = self.listed(self.operand, ")")
        elif opcode in CASTS:
            made.operands, _, made.type, _ = [self.operand()], self.next(), self.type(), self.next()
        else:
            made.operands = self.listed(self.operand, ")")
            made.type = made.operands[0].type
        return made

    def operands(self) -> list[Value]:
        """Up to the end, or to the first thing that is not one."""
        found = [self.operand()]
        while self.ahead == "," and (after := self.tokens[self.at + 1])[0] not in "!-0123456789" and after != "align":
            self.at += 1
            found.append(self.operand())
        return found

    def parameter(self) -> Parameter | None:
        if self.take("..."):
            return None
        type, self.byval = self.type(), None
        while self.ahead[0] not in "%,)":
            self._skip_attribute()
        return Parameter(name_of(self.next()) if self.ahead[0] == "%" else "", type, self.byval)

    def labels(self) -> list[str]:
        rest = self.tokens[self.at :]
        return [name_of(rest[k + 1]) for k, token in enumerate(rest) if token == "label"]

    def instruction(self) -> Instruction:
        name = ""
        if self.ahead[0] == "%":
            name, _ = name_of(self.next()), self.next()
        if self.ahead in ("tail", "musttail", "notail"):
            self.next()
        made = Instruction(opcode := self.next(), name)
        if opcode in _READERS:
            made.flags = frozenset(words := self.words())
            made.detail = words[-1] if words else None
            _READERS[opcode](self, made)
        return made


def _is_integer(token: str) -> bool:
    return token[0] == "i" and token[1:].isdigit()


def _float_bits(token: str, type: Type) -> int:
    """A float is written as the double of the same value; other types have a letter before their own bits."""
    if token.startswith("0x") and token[2] in "HRKL":
        return int(token[3:], 16)
    bits = int(token, 16) if token.startswith("0x") else struct.unpack("Q", struct.pack("d", float(token)))[0]
    if type is types.DOUBLE:
        return bits
    if bits >> 52 & 0x7FF == 0x7FF:  # converting would quieten a NaN
        return bits >> 32 & 1 << 31 | 0xFF << 23 | bits >> 29 & 0x7FFFFF
    return int(struct.unpack("I", struct.pack("f", struct.unpack("d", struct.pack("Q", bits))[0]))[0])


def _binary(line: Line, made: Instruction) -> None:
    left, _ = line.operand(), line.next()
    made.operands, made.type = [left, line.value(left.type)], I1 if made.opcode.endswith("cmp") else left.type


def _cast(line: Line, made: Instruction) -> None:
    made.operands, _, made.type = [line.operand()], line.next(), line.type()


def _typed(line: Line, made: Instruction) -> None:
    made.detail = line.type()
    made.type = made.detail if made.opcode == "load" else PTR
    made.operands = line.operands() if line.take(",") and line.ahead != "align" else []


def _plain(line: Line, made: Instruction) -> None:
    made.operands = [] if line.take("void") else line.operands()
    if made.opcode in ("extractvalue", "insertvalue"):
        made.detail = []
        while line.take(",") and line.ahead.isdigit():
            made.detail.append(int(line.next()))
    if made.name:
        made.type = made.operands[made.opcode == "select"].type
    if made.opcode.startswith("extract"):
        for index in made.detail or [0]:
            made.type = made.type.members[index if made.type.kind == "struct" else 0]
    elif made.opcode == "shufflevector":
        made.type = types.vector(made.operands[2].type.count, made.type.members[0])


def _phi(line: Line, made: Instruction) -> None:
    made.type = line.type()
    while line.take("["):
        made.operands.append(line.value(made.type))
        _, label, _ = line.next(), line.next(), line.next()
        made.labels.append(name_of(label))
        line.take(",")


def _branch(line: Line, made: Instruction) -> None:
    made.labels = line.labels()
    if line.ahead != "label":
        made.operands = [line.operand()]
    if made.opcode == "switch":
        line.at += 4
        while not line.take("]"):
            made.operands.append(line.operand())
            line.at += 3


def _call(line: Line, made: Instruction) -> None:
    made.type = line.type()
    if line.take("("):
        line._skip_to_close()
    if line.ahead == "asm":
        made.opcode, made.labels = "inline assembly", line.labels()[:1]
        return
    callee, _ = line.value(PTR), line.next()
    made.opcode, made.operands = "call", [callee, *line.listed(line.operand, ")")]
    made.labels = line.labels()[:1]  # an `invoke` carries on there


_READERS: dict[str, Callable[[Line, Instruction], None]] = {
    **dict.fromkeys(ARITHMETIC | FLOAT_ARITHMETIC | {"icmp", "fcmp"}, _binary),
    **dict.fromkeys(CASTS, _cast),
    **dict.fromkeys(("alloca", "load", "getelementptr"), _typed),
    **dict.fromkeys(("store", "ret", "fneg", "freeze", "select", "extractvalue", "insertvalue"), _plain),
    **dict.fromkeys(("extractelement", "insertelement", "shufflevector", "atomicrmw", "cmpxchg"), _plain),
    **dict.fromkeys(("br", "switch"), _branch),
    **dict.fromkeys(("call", "invoke"), _call),
    "phi": _phi,
}


def instruction(text: str, named: Callable[[str], Type]) -> Instruction | None:
    """None for a debug record that says nothing of a variable's value. An unknown opcode has no operands."""
    try:
        if text[0] != "#":
            made, location = Line(text, named).instruction(), _LOCATION.search(text)
            made.location = int(location[1]) if location else None
            made.alignments = tuple(map(int, _ALIGNMENT.findall(text)))
            return made
        if not (record := _RECORD.match(text)):
            return None
        opcode, operand, variable, expression, at = record.groups()
        fragment = _FRAGMENT.search(expression)
        is_plain = operand[0] != "!" and expression in ("", fragment and fragment[0])
        value = Line(operand, named).operand() if is_plain else Constant(None, VOID)
        offset, size = (int(fragment[1]) // 8, int(fragment[2]) // 8) if fragment else (0, 0)
        return Instruction(opcode, operands=[value], detail=(int(variable), offset, size), location=int(at))
    except (IndexError, KeyError, ValueError):
        raise Unreadable(f"this LLVM IR cannot be read: {text[:200]}") from None
