"""C's integer rules, for the cases that generated code does not settle in line. An integer is held signed."""

import operator
from typing import Any, NoReturn

from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.cpp.runtime.unset import Unset

SIGNS = {"add": "+", "sub": "-", "mul": "*"}
OPERATIONS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}


def signed(value: Any, bits: int) -> Any:
    """The low bits. One bit is 0 or 1."""
    if type(value) is Unset:
        return value.mapped(lambda part: signed(part, bits))
    half = 1 << bits - 1 if bits > 1 else 0
    return (value + half & (1 << bits) - 1) - half


def unsigned(value: Any, bits: int) -> Any:
    return value & (1 << bits) - 1


def known(value: Any) -> Any:
    return value.fail() if type(value) is Unset else value


def to_integer(value: Any, bits: int) -> Any:
    """Of what a Python call has returned."""
    return signed(value if isinstance(value, int) else int(value), bits)


def overflow(opcode: str, a: int, b: int, bits: int) -> NoReturn:
    message = f"signed overflow: {a} {SIGNS[opcode]} {b} is {OPERATIONS[opcode](a, b)}, which int{bits}_t cannot hold"
    raise Misuse("parameter", message, "compute in a wider type" if bits < 64 else "")


def divide(opcode: str, a: int, b: int, bits: int) -> int:
    if b == 0:
        raise Misuse("parameter", "division by zero", "test the divisor first")
    if opcode[0] == "u":
        a, b = unsigned(a, bits), unsigned(b, bits)
    elif b == -1 and a == -1 << bits - 1:
        raise Misuse("parameter", f"signed overflow: {a} / -1 is {-a}, which int{bits}_t cannot hold")
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return +signed(quotient if opcode.endswith("div") else a - quotient * b, bits)


def shift(opcode: str, a: Any, by: int, bits: int) -> Any:
    if not 0 <= by < bits:
        message = f"a {bits}-bit integer is shifted by {by}, which is undefined"
        raise Misuse("parameter", message, f"shift by 0 to {bits - 1}, or widen the integer first")
    return signed(a << by if opcode == "shl" else (a if opcode == "ashr" else unsigned(a, bits)) >> by, bits)


def count_bits(name: str, value: int, bits: int) -> int:
    """LLVM's intrinsics on the bits of one integer."""
    digits = f"{known(unsigned(value, bits)):0{bits}b}"
    if name in ("ctlz", "cttz"):
        return bits - len(digits.lstrip("0") if name == "ctlz" else digits.rstrip("0"))
    if name == "ctpop":
        return digits.count("1")
    swapped = int.from_bytes(int(digits, 2).to_bytes(bits // 8), "little") if name == "bswap" else int(digits[::-1], 2)
    return int(signed(swapped, bits))


def with_overflow(name: str, a: int, b: int, bits: int) -> tuple[int, bool]:
    """`name` is such as "sadd" or "umul"."""
    view = signed if name[0] == "s" else unsigned
    exact = OPERATIONS[name[1:]](view(a, bits), view(b, bits))
    return signed(exact, bits), view(exact, bits) != exact
