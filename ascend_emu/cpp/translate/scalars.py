"""Arithmetic, comparisons and conversions. The common case is written in line, and a call deals with the others."""

from collections.abc import Callable
from typing import Any

from ascend_emu.cpp.runtime import floats
from ascend_emu.cpp.runtime.integers import SIGNS, signed
from ascend_emu.cpp.translate.body import Body
from ascend_emu.errors import NotEmulated
from ascend_emu.ir import Instruction, Type
from ascend_emu.ir.debug import SourceType
from ascend_emu.ir.syntax import DIVISIONS
from ascend_emu.ir.types import PTR

_SMALL = (1 << 30) - 1
_BITWISE = {"and": "&", "or": "|", "xor": "^"}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"lt": ">=", "le": ">", "gt": "<=", "ge": "<"}


def _range(bits: int) -> tuple[int, int]:
    return (-1 << bits - 1, (1 << bits - 1) - 1) if bits > 1 else (0, 1)


def _outside(value: str, low: int, high: int) -> str:
    """Python compares small ints twice as fast, so those are tried first."""
    test = f"not {low} <= {value} <= {high}"
    return test if high <= _SMALL else f"not {max(low, -_SMALL)} <= {value} <= {_SMALL} and {test}"


def float_name(type: Type) -> str:
    if type.name not in floats.ROUND:
        raise NotEmulated(f"arithmetic on {'long double' if type.is_scalar else 'short vectors'} is not emulated")
    return type.name


def _bits(type: Type) -> int:
    if not type.is_scalar:
        raise NotEmulated("arithmetic on short vectors is not emulated")
    return type.bits


def _sum_or_product(body: Body, each: Instruction) -> None:
    (a, b), opcode, bits = map(body.value, each.operands), each.opcode, _bits(each.type)
    if opcode == "add" and b == "(-1)":
        opcode, b = "sub", "(1)"  # Clang's `--`
    result, (low, high) = body.variable(each.name), _range(bits)
    body.write(f"{result} = {a} {SIGNS[opcode]} {b}")
    if "nsw" in each.flags:
        body.write(f"if {_outside(result, low, high)}: _integers.overflow({opcode!r}, {a}, {b}, {bits})")
    else:
        body.write(
            f"if {_outside(result, 0, high)}: {result} = _.wrap({opcode!r}, {a}, {b}, {bits}, {body.place(each)})"
        )


def _division(body: Body, each: Instruction) -> None:
    (a, b), divisor = map(body.value, each.operands), body.constant(each.operands[1])
    test = f"{a} >= 0" if type(divisor) is int and divisor > 0 else f"{a} >= 0 < {b}"
    slow = f"_integers.divide({each.opcode!r}, {a}, {b}, {_bits(each.type)})"
    body.assign(each, f"{a} {'//' if each.opcode.endswith('div') else '%'} {b} if {test} else {slow}")


def _shift(body: Body, each: Instruction) -> None:
    (a, b), by, bits = map(body.value, each.operands), body.constant(each.operands[1]), _bits(each.type)
    if type(by) is not int or not 0 < by < bits:
        body.assign(each, f"_integers.shift({each.opcode!r}, {a}, {b}, {bits})")
    elif each.opcode != "shl":
        body.define(each, f"{a if each.opcode == 'ashr' else body.unsigned(each.operands[0])} >> {by}")
    elif not body.fold(each, lambda: signed(body.constant(each.operands[0]) << by, bits)):
        _narrowed(body, each, f"{a} << {by}", _range(bits), f"_integers.signed({{}}, {bits})")


def _narrowed(body: Body, each: Instruction, text: str, limits: tuple[int, int], slow: str) -> None:
    result = body.variable(each.name)
    body.write(f"{result} = {text}")
    test = f"{result}.__class__ is not int or {_outside(result, *limits)}"
    body.write(f"if {test}: {result} = {slow.format(result)}")


def _bitwise(body: Body, each: Instruction) -> None:
    _bits(each.type)
    body.define(each, f" {_BITWISE[each.opcode]} ".join(map(body.value, each.operands)))


def _truncation(body: Body, each: Instruction) -> None:
    source, bits = each.operands[0], _bits(each.type)
    constant, (low, high) = body.constant(source), _range(bits)
    if bits == 1:
        body.define(each, f"{body.value(source)} & 1")
    elif type(constant) is int and low <= constant <= high:
        body.define_constant(each, constant)
    elif ".extract." in each.name:  # SROA's, and no narrowing
        _narrowed(body, each, body.value(source), (low, high), f"_integers.signed({{}}, {bits})")
    else:
        sign = is_signed(body, each)
        slow = f"_.narrow({{}}, {bits}, {sign}, {body.place(each)})"
        _narrowed(body, each, body.value(source), (0 if sign is False else low, high), slow)


def is_signed(body: Body, each: Instruction) -> bool | None:
    """As the variable that takes the value says, or the way in which it is widened again."""
    for user in body.all_users.get(each.name, ()):
        kind = {"sext": "signed", "zext": "unsigned"}.get(user.opcode)
        if user.opcode == "dbg_value":
            kind = SourceType.of(body.context.module.debug[user.detail[0]]["type"]).kind
        if kind in ("signed", "unsigned"):
            return kind == "signed"
    return None


def _extension(body: Body, each: Instruction) -> None:
    source = each.operands[0]
    if _bits(source.type) == 1:
        body.define(each, f"{body.value(source)} & 1" if each.opcode == "zext" else f"-{body.value(source)}")
    else:
        body.define(each, body.unsigned(source) if each.opcode == "zext" else body.value(source))
    if each.opcode == "zext":
        body.natural.add(each.name)


def _comparison(body: Body, each: Instruction) -> None:
    (left, right), sign = each.operands, COMPARISONS[each.detail[-2:]]
    _bits(left.type)
    if left.type is not PTR:
        (a, b), (wide_a, wide_b) = map(body.value, each.operands), map(body.unsigned, each.operands)
        if each.detail[0] != "u" or (a, b) == (wide_a, wide_b):
            body.define(each, f"{a} {sign} {b}")
        else:
            body.define(each, f"{a} {sign} {b} if {a} >= 0 <= {b} else {wide_a} {sign} {wide_b}")
    elif sign in ("==", "!=") and body.value(right) == "(0)":
        body.define(each, f"{'not ' * (sign == '!=')}_pointers.is_null({body.value(left)})")
    else:
        body.define(each, f"_.addresses.order({body.value(left)}, {body.value(right)}) {sign} 0")


def _float_comparison(body: Body, each: Instruction) -> None:
    (a, b), predicate = map(body.value, each.operands), each.detail
    float_name(each.operands[0].type)
    ordered, apart = f"({a} == {a} and {b} == {b})", f"({a} < {b} or {a} > {b})"
    odd = {"ord": ordered, "uno": f"not {ordered}", "one": apart, "ueq": f"not {apart}", "une": f"{a} != {b}"}
    if text := (odd | {"true": "True", "false": "False"}).get(predicate):
        body.define(each, text)
    elif predicate[0] == "o":
        body.define(each, f"{a} {COMPARISONS[predicate[1:]]} {b}")
    else:
        body.define(each, f"not {a} {_OPPOSITES[predicate[1:]]} {b}")


def _float_arithmetic(body: Body, each: Instruction) -> None:
    a, b = map(body.value, each.operands)
    texts = {
        "fdiv": f"{a} / {b} if {b} else _floats.with_numpy(np.divide, {a}, {b})",
        "frem": f"_floats.with_numpy(np.fmod, {a}, {b})",
    }
    text = texts.get(each.opcode) or f"{a} {SIGNS[each.opcode[1:]]} {b}"
    body.define(each, f"_to_{float_name(each.type)}({text})")


def _float_conversion(body: Body, each: Instruction) -> None:
    source = each.operands[0]
    if each.opcode in ("fptosi", "fptoui"):
        float_name(source.type)
        body.define(each, f"_floats.truncate({body.value(source)}, {each.type.bits}, {each.opcode == 'fptosi'})")
    elif each.opcode in ("sitofp", "uitofp"):
        number = body.unsigned(source) if each.opcode == "uitofp" else body.value(source)
        body.define(each, f"_floats.from_integer({number}, {float_name(each.type)!r})")
    else:
        body.define(each, f"_to_{float_name(each.type)}({body.value(source)})")


def _bitcast(body: Body, each: Instruction) -> None:
    source = each.operands[0]
    types = ", ".join(map(body.literal, (source.type, each.type)))
    body.define(each, f"_reinterpret({body.value(source)}, {types})")


def reinterpret(value: Any, old: Type, new: Type) -> Any:
    """The bits of a number or of a short vector, as another such type."""
    bits: Any = 0
    for part, (offset, type) in zip((value,) if old.is_scalar else value, old.leaves(), strict=True):
        word = floats.to_bits(part, type.name) if type.kind == "float" else part
        bits |= (word & (1 << type.bits) - 1) << 8 * offset
    words = [(signed(bits >> 8 * offset, type.bits), type) for offset, type in new.leaves()]
    parts = tuple(floats.from_bits(word, type.name) if type.kind == "float" else word for word, type in words)
    return parts[0] if new.is_scalar else parts


def _select(body: Body, each: Instruction) -> None:
    body.define(each, "{1} if {0} else {2}".format(*map(body.value, each.operands)))


def _extract(body: Body, each: Instruction) -> None:
    whole, *indices = map(body.value, each.operands)
    body.define(each, whole + "".join(f"[{index}]" for index in each.detail or indices))


def _insert(body: Body, each: Instruction) -> None:
    whole, part, *indices = map(body.value, each.operands)
    body.define(each, f"_inserted({whole}, {part}, {', '.join(map(str, each.detail or indices))})")


def inserted(whole: tuple[Any, ...], part: Any, index: int, *deeper: int) -> tuple[Any, ...]:
    return (*whole[:index], inserted(whole[index], part, *deeper) if deeper else part, *whole[index + 1 :])


def _shuffle(body: Body, each: Instruction) -> None:
    a, b, order = each.operands
    picks = [index if type(index) is int else 0 for index in body.constant(order)]
    body.define(each, f"tuple(map(({body.value(a)} + {body.value(b)}).__getitem__, {picks}))")


def _unary(form: str) -> Callable[[Body, Instruction], None]:
    return lambda body, each: body.define(each, form.format(body.value(each.operands[0])))


WRITERS: dict[str, Callable[[Body, Instruction], None]] = {
    **dict.fromkeys(SIGNS, _sum_or_product),
    **dict.fromkeys(DIVISIONS, _division),
    **dict.fromkeys(("shl", "lshr", "ashr"), _shift),
    **dict.fromkeys(_BITWISE, _bitwise),
    **dict.fromkeys(("zext", "sext"), _extension),
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "frem"), _float_arithmetic),
    **dict.fromkeys(("fptosi", "fptoui", "sitofp", "uitofp", "fptrunc", "fpext"), _float_conversion),
    **dict.fromkeys(("extractvalue", "extractelement"), _extract),
    **dict.fromkeys(("insertvalue", "insertelement"), _insert),
    **dict.fromkeys(("freeze", "addrspacecast"), _unary("{}")),
    "fneg": _unary("-{}"),
    "trunc": _truncation,
    "icmp": _comparison,
    "fcmp": _float_comparison,
    "bitcast": _bitcast,
    "select": _select,
    "shufflevector": _shuffle,
}
