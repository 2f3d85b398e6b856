"""Calls: of markers, which become the Python that they name; of the library; and of the user's own functions."""

import re
from itertools import count

from ascend_emu.cpp import markers
from ascend_emu.cpp.runtime.integers import to_integer
from ascend_emu.cpp.runtime.unset import Unset
from ascend_emu.cpp.translate.body import VARIES, Body
from ascend_emu.cpp.translate.scalars import float_name
from ascend_emu.errors import NotEmulated
from ascend_emu.ir import Instruction

_FIELD = re.compile(r"\{(\d*|\*)\}")
_IGNORED = (
    "llvm.var.annotation",
    "llvm.lifetime.",
    "llvm.invariant.",
    "llvm.assume",
    "llvm.prefetch",
    "llvm.experimental.noalias",
)


def filled(form: str, arguments: list[str]) -> str:
    """Each {} takes the next argument, {2} the third, and {*} all the rest."""
    numbers = count()

    def argument(field: re.Match[str]) -> str:
        return ", ".join(arguments[next(numbers) :]) if field[1] == "*" else arguments[int(field[1] or next(numbers))]

    return _FIELD.sub(argument, form).replace("(,)", "()")


def _marker(body: Body, each: Instruction, marker: str) -> None:
    first = each.operands[1]
    if marker in ("effect", "pure"):
        if type(address := body.constant(first)) is not int:
            raise NotEmulated("a header's Python is not a string literal")
        text = filled(body.context.text_at(address), [*map(body.value, each.operands[2:])])
        if marker == "effect" or not body.fold(each, lambda: body.context.evaluate(text)):
            body.assign(each, text)
    elif marker == "thread":
        _of_threads(body, each)
    elif marker == "from_text":
        if not body.fold(each, lambda: body.context.text_at(body.constant(first))):
            body.assign(each, f"_.text({body.value(first)})")
    elif marker == "to_number":
        if body.constant(first) is VARIES:
            body.write("_.questions += 1")
        _to_number(body, each, body.value(first))
    elif first.type.bits == 1:
        body.define(each, f"not not {body.value(first)}")
    elif marker == "from_unsigned":
        body.define(each, f"+{body.unsigned(first)}")
    else:
        body.define(each, f"+{body.value(first)}")  # the sign refuses a value that was never set


def _of_threads(body: Body, each: Instruction) -> None:
    """Of the calls that threads make, the scalar unit has only the atomics."""
    what, letters = (body.context.text_at(body.constant(text)) for text in each.operands[1:3])
    kind, _, update = what.partition(" ")
    if kind != "atomic":
        body.assign(each, f"threads.misplaced({f'`{what}`'!r})")
        return
    dtype, (address, *values) = markers.dtype_of(letters[2]), each.operands[3:]
    pointer = f"cpp.in_gm(global_pointer({body.value(address)}, as_dtype({dtype.name!r})))"
    numbers = "".join(f", +{body.unsigned(x) if dtype.kind == 'u' else body.value(x)}" for x in values)
    old, bits = f"raw.update_atomically({update.title()!r}, {pointer}{numbers})", each.type.bits
    body.assign(each, f"float({old})" if each.type.kind == "float" else f"_integers.to_integer({old}, {bits})")


def _to_number(body: Body, each: Instruction, value: str) -> None:
    if each.type.kind == "float":
        body.define(each, f"_to_{float_name(each.type)}(float({value}))")
    elif (bits := each.type.bits) == 1:
        body.define(each, f"not not {value}")
    else:
        fits = f"{value}.__class__ is int and 0 <= {value} < {1 << min(bits - 1, 29)}"
        if not body.fold(each, lambda: to_integer(body.constant(each.operands[1]), bits)):
            body.assign(each, f"{value} if {fits} else _integers.to_integer({value}, {bits})")


def write_call(body: Body, each: Instruction) -> None:
    context, (callee, *arguments) = body.context, each.operands
    if (marker := markers.marker_of(each.callee)) in ("enter", "leave") or each.callee.startswith(_IGNORED):
        return
    if marker:
        _marker(body, each, marker)
    elif each.callee.startswith(markers.UNSET):
        name, place = each.callee.rpartition(".")[2], context.sites.declaration(each.location)
        body.define_constant(each, Unset(lambda: (name, place())))
    else:
        operand = arguments[0].type if arguments else None
        function = context.function(each.callee, operand) if each.callee else f"_.function_at({body.value(callee)})"
        body.assign(each, f"{function}({', '.join(['_', *map(body.value, arguments)])})")
