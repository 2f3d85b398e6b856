"""Types, laid out as on 64-bit hosts and on the device."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal


@dataclass(frozen=True, eq=False)
class Type:
    """Equal types are one object."""

    kind: Literal["void", "int", "float", "ptr", "array", "vector", "struct"]
    name: str
    size: int = 0  # with padding
    align: int = 1
    bits: int = 0  # of a scalar
    members: tuple["Type", ...] = ()  # an array or a vector has one
    offsets: tuple[int, ...] = ()
    count: int = 0

    def __repr__(self) -> str:
        return self.name

    @property
    def is_scalar(self) -> bool:
        return self.bits > 0

    @property
    def width(self) -> int:
        """The bytes that a store writes."""
        return (self.bits + 7) // 8 or self.size

    def parts(self) -> list[tuple[int, "Type"]]:
        """The offset and type of each member or element."""
        if self.kind == "struct":
            return list(zip(self.offsets, self.members, strict=True))
        return [(k * self.members[0].size, self.members[0]) for k in range(self.count)]

    def leaves(self, start: int = 0) -> Iterator[tuple[int, "Type"]]:
        """The offset and type of each scalar within."""
        if self.is_scalar:
            yield start, self
        for offset, part in self.parts():
            yield from part.leaves(start + offset)


def _round_up(size: int, align: int) -> int:
    return -(-size // align) * align


@cache
def integer(bits: int) -> Type:
    align = min(1 << ((bits + 7) // 8 - 1).bit_length(), 16)
    return Type("int", f"i{bits}", _round_up((bits + 7) // 8, align), align, bits)


@cache
def array(count: int, element: Type) -> Type:
    return Type("array", f"[{count} x {element}]", count * element.size, element.align, 0, (element,), count=count)


@cache
def vector(count: int, element: Type) -> Type:
    size = 1 << (count * element.size - 1).bit_length()
    return Type("vector", f"<{count} x {element}>", size, size, 0, (element,), count=count)


@cache
def struct(members: tuple[Type, ...], packed: bool = False) -> Type:
    offsets, end = [], 0
    for member in members:
        offsets.append(end if packed else _round_up(end, member.align))
        end = offsets[-1] + member.size
    align = 1 if packed else max((member.align for member in members), default=1)
    return Type("struct", f"{{{len(members)} members}}", _round_up(end, align), align, 0, members, tuple(offsets))


VOID, PTR = Type("void", "void"), Type("ptr", "ptr", 8, 8, 64)
I1, I8, I16, I32, I64 = map(integer, (1, 8, 16, 32, 64))
HALF, BFLOAT, FLOAT, DOUBLE, X86_FP80, FP128 = (
    Type("float", name, size, size, 8 * size)
    for name, size in {"half": 2, "bfloat": 2, "float": 4, "double": 8, "x86_fp80": 16, "fp128": 16}.items()
)
KEYWORDS = {each.name: each for each in (VOID, PTR, HALF, BFLOAT, FLOAT, DOUBLE, X86_FP80, FP128)}
KEYWORDS |= {"label": VOID, "metadata": VOID, "token": VOID, "opaque": VOID}
