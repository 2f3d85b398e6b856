"""Addresses, loads and stores."""

from collections.abc import Callable

from ascend_emu.core.machine.state import REGION_BITS
from ascend_emu.cpp.runtime.memory import BYTE, TAGS
from ascend_emu.cpp.translate.body import Body
from ascend_emu.cpp.translate.constants import steps_of
from ascend_emu.errors import NotEmulated
from ascend_emu.ir import Function, Instruction, Local, Type, Value
from ascend_emu.ir.types import I8, I64


def _element_pointer(body: Body, each: Instruction) -> None:
    base, offset = body.split(each.operands[0])
    terms = [base] if base else []
    is_used = any(user.opcode in ("load", "store") and user.operands[-1] == each.result for user in body.users(each))
    for stride, index, count in steps_of(each):
        constant = 1 if index is None else body.constant(index)
        if index is not None and count > 1 and not (type(constant) is int and 0 <= constant < count):
            array, test = (
                " + ".join([*terms, str(offset)]),
                f"0 <= {body.value(index)} {'<' if is_used else '<='} {count}",
            )
            body.write(f"if not {test}: _.overrun({array}, {body.value(index)}, {count})")
        if type(constant) is int:
            offset += constant * stride << REGION_BITS
        elif index is not None:
            terms.append(f"{body.value(index)} * {stride << REGION_BITS}")
    if len(terms) > bool(base):
        base = body.variable(each.name)
        body.write(f"{base} = {' + '.join(terms)}")
    body.define_address(each, base, offset)


def _tag(type: Type) -> int:
    if type not in TAGS:
        raise NotEmulated("long double is not emulated: the device has no such type")
    return TAGS[type]


def _is_packed(access: Instruction, type: Type, offset: int) -> bool:
    """Whether a part of what it moves may lie at any address."""
    return any(each % type.align for each in (*access.alignments, offset))


def _loaded(body: Body, load: Instruction, type: Type, offset: int) -> str:
    if type.is_scalar:
        key = body.address(load.operands[0], offset * BYTE + _tag(type))
        return f"_.load_packed({key})" if _is_packed(load, type, offset) else f"_[{key}]"
    return f"({''.join(_loaded(body, load, part, offset + at) + ', ' for at, part in type.parts())})"


def _load(body: Body, each: Instruction) -> None:
    pointer = body.constant(each.operands[0])
    is_fixed = type(pointer) is int and each.type.is_scalar
    if is_fixed and (value := body.context.constants.load(pointer + _tag(each.type), pointer)) is not None:
        body.define_constant(each, value)
    else:
        body.assign(each, _loaded(body, each, each.type, 0))


def _stored(body: Body, store: Instruction, type: Type, offset: int, value: str) -> None:
    if type.is_scalar:
        key = body.address(store.operands[1], offset * BYTE + _tag(type))
        body.write(f"if (_key := {key}) in _.blank: _[_key] = {value}")
        body.write(f"else: _.store(_key, {value}, {_is_packed(store, type, offset)})")
    for k, (at, part) in enumerate(type.parts()):
        _stored(body, store, part, offset + at, f"{value}[{k}]")


def _store(body: Body, each: Instruction) -> None:
    value = each.operands[0]
    _stored(body, each, value.type, 0, body.value(value))


def _to_integer(body: Body, each: Instruction) -> None:
    number = f"_.addresses.to_integer({body.value(each.operands[0])})"
    body.define(each, number if each.type is I64 else f"_integers.signed({number}, {each.type.bits})")


def _to_pointer(body: Body, each: Instruction) -> None:
    source = each.operands[0]
    if type(constant := body.constant(source)) is int and constant < 1 << 32:
        body.define_constant(each, constant << REGION_BITS)
    else:
        body.define(
            each, f"_.addresses.to_pointer({body.value(source) if source.type is I64 else body.unsigned(source)})"
        )


def keep_pointers(function: Function) -> None:
    """A pointer that is cast to an integer and back, perhaps with an addition between, stays a pointer throughout."""
    definitions = function.definitions()

    def cast_from(value: Value) -> Value | None:
        source = definitions.get(value.name) if type(value) is Local and value.type is I64 else None
        return source.operands[0] if source and source.opcode == "ptrtoint" else None

    for each in function.instructions():
        if each.opcode == "inttoptr" and type(number := each.operands[0]) is Local:
            source = definitions.get(number.name)
            a, b = source.operands if source and source.opcode == "add" else (number, None)
            if pointer := cast_from(a):
                each.opcode, each.detail, each.operands = "getelementptr", I8, [pointer, *[b] * bool(b)]  # type: ignore[list-item]
            elif b and (pointer := cast_from(b)):
                each.opcode, each.detail, each.operands = "getelementptr", I8, [pointer, a]


WRITERS: dict[str, Callable[[Body, Instruction], None]] = {
    "getelementptr": _element_pointer,
    "load": _load,
    "store": _store,
    "ptrtoint": _to_integer,
    "inttoptr": _to_pointer,
}
