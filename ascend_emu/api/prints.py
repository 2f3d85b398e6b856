"""A kernel's prints, in the vendor's formats. They are no instructions: they take no time, and no check sees them."""

import math
import operator
import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from ascend_emu.api.params import within
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.registers import RegTensor
from ascend_emu.api.shapes import ShapeInfo
from ascend_emu.api.tensors import GlobalTensor, Tensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import GM, REGION_BITS, REPEAT
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import PARTS, REALS

_DEVICE_ROOM = 30 * 1024  # bytes that one call can print by default
_ROW = 30  # a plain dump breaks its line after each element whose index is a multiple of this
_CONVERSION = re.compile(r"%([-+ #0]*\d{0,3}(?:\.\d{0,3})?)(hh|h|ll|l|)(.?)", re.DOTALL)


def is_printing() -> bool:
    """Prints are silent in an estimate, and with ASCENDC_DUMP=0."""
    current().show()
    return current().grid.execution.executing and os.environ.get("ASCENDC_DUMP") != "0"


def printf(fmt: str, *args: Any) -> None:
    """Prints as C does, with %d %i %u %x %f %s and %p. Outside a vector function the core's number comes first."""
    core = current()
    if not isinstance(fmt, str):
        raise Misuse("parameter", f"printf takes a format first, not {type(fmt).__name__}")
    if is_printing():
        text = formatted(fmt, args)
        print(text if core.scope else f"[AIV Block {core.index}/{core.grid.block_dim}] {text}", end="")


PRINTF = printf


def formatted(fmt: str, args: Sequence[Any]) -> str:
    values, wanted = iter(args), sum(match[3] != "%" for match in _CONVERSION.finditer(fmt))
    if wanted != len(args):
        raise Misuse("parameter", f"printf: the format takes {wanted} values, and {len(args)} were given")
    return _CONVERSION.sub(lambda match: "%" if match[3] == "%" else _convert(match, next(values)), fmt)


def _convert(conversion: re.Match[str], value: Any) -> str:
    flags, length, letter = conversion.groups()
    try:
        match letter:
            case "d" | "i":
                return f"%{flags}d" % operator.index(int(value) if isinstance(value, np.bool_) else value)
            case "u" | "x":  # a negative number shows as its bits
                number = operator.index(value)
                bits = 64 if "l" in length or number < -(2**31) else 32
                return f"%{flags}{letter}" % (number % (1 << bits) if number < 0 else number)
            case "f" | "F":
                return f"%{flags}{letter}" % value
            case "s":
                return f"%{flags}s" % (value,)
            case "p":
                return hex(_address(value) if isinstance(value, Tensor | Pointer) else operator.index(value))
    except TypeError:
        raise Misuse("parameter", f"printf: %{length}{letter} cannot print a {type(value).__name__}") from None
    raise Misuse("parameter", f"printf has no conversion %{length}{letter}", "use %d, %i, %u, %x, %f, %s or %p")


def _address(tensor: Tensor | Pointer) -> int:
    """In GM it counts from the start of the array, so that it is the same in every run."""
    return int(current().grid.regions[tensor.ref].start % GM + (tensor.ref >> REGION_BITS))


def DumpTensor(tensor: Tensor, desc: int, dumpSize: int, shapeInfo: ShapeInfo | Sequence[int] | None = None) -> None:
    """Prints the first `dumpSize` elements of a local or global tensor. `desc` is a tag, such as the line number."""
    if not isinstance(tensor, Tensor):
        raise Misuse("parameter", f"DumpTensor takes a tensor, not {type(tensor).__name__}")
    if not 0 <= operator.index(desc) < 2**32:
        raise Misuse("parameter", f"DumpTensor: desc is {desc}, but its field holds 0 to {2**32 - 1}")
    if not 0 <= operator.index(dumpSize) <= tensor.count_left():
        raise Misuse(
            "bounds", f"DumpTensor: dumpSize is {dumpSize}, and the tensor holds {tensor.count_left()} elements"
        )
    if not is_printing():
        return
    if dumpSize * tensor.dtype.itemsize > _DEVICE_ROOM:
        misuse = Misuse("resource", "by default the device prints nothing of a dump above 30 KB", "dump it in parts")
        current().complain(misuse, warning=True)
    position = "GM" if isinstance(tensor, GlobalTensor) else "UB"
    shape = list(shapeInfo.shape if isinstance(shapeInfo, ShapeInfo) else shapeInfo or ())
    _dump(tensor.numpy()[:dumpSize], f"desc={desc}, addr={_address(tensor):#x}", position, shape)


def dump_register(register: RegTensor, desc: int, dumpSize: int) -> None:
    """The C API's asc_dump_reg."""
    within("asc_dump_reg: dump_size", dumpSize, REPEAT // register.dtype.itemsize)
    if is_printing():
        _dump(register.numpy()[:dumpSize], f"desc={desc}, addr=0x0", "REG", [])


def _dump(elements: Any, place: str, position: str, shape: list[int]) -> None:
    values = [_text(each) for each in elements]
    head = f"DumpTensor: {place}, data_type={elements.dtype.name}, position={position}, dump_size={len(values)}"
    print(head, *(_shaped(values, shape) if shape else [_plain(values)]), sep="\n")


def _text(value: Any) -> str:
    if value.dtype in PARTS:
        return f"{complex(value):f}"
    return f"{float(value):f}" if value.dtype in REALS else str(int(value))


def DumpAccChkPoint(tensor: Tensor, index: int, countOff: int, dumpSize: int) -> None:
    """DumpTensor from element `countOff` on."""
    DumpTensor(tensor[countOff], index, dumpSize)


def _plain(values: list[str]) -> str:
    gaps = (",\n" if k and not k % _ROW else ", " for k in range(len(values) - 1))
    return f"[{''.join(value + gap for value, gap in zip(values, chain(gaps, ['']), strict=False))}]"


def _shaped(values: list[str], shape: list[int]) -> Iterator[str]:
    size = math.prod(shape)
    if min(shape) < 1 or size > len(values) + _DEVICE_ROOM:
        raise Misuse("parameter", f"DumpTensor: the shape {shape} does not suit {len(values)} elements")
    if size != len(values):
        verdict = "data is not enough" if size > len(values) else "dumpSize is greater than shapeSize"
        yield f"shape is {shape}, dumpSize is {len(values)}, {verdict}."
    cells = chain(values, repeat("-"))

    def nested(axes: list[int]) -> str:
        parts = [nested(axes[1:]) if axes[1:] else next(cells) for _ in range(axes[0])]
        return "[" + (",\n" if axes[1:] else ",").join(parts) + "]"

    yield nested(shape)
