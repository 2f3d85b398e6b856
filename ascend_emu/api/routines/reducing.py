"""ReduceSum and its kin, along either axis of a matrix."""

from collections.abc import Sequence
from enum import IntEnum

from ascend_emu.api import elementwise
from ascend_emu.api.routines import reduce_planes, reduce_registers
from ascend_emu.api.routines.memory import Part, Scratch, claim
from ascend_emu.api.routines.overloads import RECENT, Form, has_registers, in_blocks, named, require_types, routine
from ascend_emu.api.routines.rows import Plane, run
from ascend_emu.api.tensors import LocalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.sizes.questions import floor_power
from ascend_emu.sizes.reductions import reduced_types

_COMBINED_BY = {"Sum": "Add", "Mean": "Add", "Prod": "Mul", "Max": "Max", "Min": "Min", "Any": "Max", "All": "Min"}
_RAGGED = ("Sum", "Mean", "Max", "Min")  # in registers, these take rows that are not whole blocks


class ReducePattern(IntEnum):
    """A is an axis that stays, and R the one that is reduced."""

    AR = 0
    RA = 1


class Pattern:
    Reduce = ReducePattern


def _in_registers(
    kind: str, dst: LocalTensor, src: LocalTensor, scratch: Scratch, rows: int, width: int, by_row: bool, reuse: bool
) -> None:
    name, dtype = f"Reduce{kind}", src.dtype
    if kind not in _RAGGED and width * dtype.itemsize % BLOCK and rows > 1 and not (by_row and width == 1):
        message = f"{name} is given rows of {width * dtype.itemsize} bytes, which is no multiple of {BLOCK}"
        raise Misuse("alignment", message, "pad each row with a neutral value, and give the padded shape")
    if by_row:
        needed = 0 if reuse else reduce_registers.row_scratch(rows, width, dtype, kind in _RAGGED)
    else:
        needed = 0 if reuse else reduce_registers.column_scratch(rows, width, dtype)
    work = claim(name, scratch, needed, Part("the source", src, rows * width)).ReinterpretCast(dtype).GetPhyAddr()
    operands = _COMBINED_BY[kind], dst.GetPhyAddr(), src.GetPhyAddr(), work if needed else None, rows, width
    if by_row:
        reduce_registers.reduce_each_row(*operands, ragged=kind in _RAGGED)
    else:
        reduce_registers.reduce_each_column(*operands)


def _over_ub(
    kind: str, dst: LocalTensor, src: Plane, scratch: Scratch, rows: int, width: int, by_row: bool, reuse: bool
) -> None:
    combine = getattr(elementwise, _COMBINED_BY[kind])
    if by_row:
        needed = reduce_planes.row_scratch(combine, rows, width, src.dtype, reuse)
    else:
        needed = 0 if reuse or rows == 1 else floor_power(rows - 1) * src.blocks * BLOCK
    space = claim(f"Reduce{kind}", scratch, needed, Part("the source", src.tensor, rows * src.pitch))
    method = reduce_planes.reduce_each_row if by_row else reduce_planes.reduce_each_column
    method(combine, dst, src, space, reuse, rows, width)


def _reduction(kind: str, what: str) -> Form:
    name = f"Reduce{kind}"

    def call(
        dstTensor: LocalTensor,
        srcTensor: LocalTensor,
        sharedTmpBuffer: Scratch,
        srcShape: Sequence[int],
        srcInnerPad: bool,
        *,
        pattern: ReducePattern,
        isReuseSource: bool = False,
    ) -> None:
        dtype = require_types(name, reduced_types(kind, current().ops.mode.arch), dstTensor, srcTensor)
        if not isinstance(pattern, ReducePattern):
            raise Misuse("parameter", f"{name}: the pattern is {pattern!r}", "use Pattern.Reduce.AR or RA")
        if len(srcShape) != 2 or min(srcShape) <= 0:
            raise Misuse("parameter", f"{name} takes a shape of two positive extents, not {list(srcShape)}")
        (rows, width), by_row = map(int, srcShape), pattern == ReducePattern.AR
        src = Plane(srcTensor, width if has_registers() else in_blocks(width, dtype))
        if (needed := (rows - 1) * src.pitch + width) > srcTensor.room():
            raise Misuse("bounds", f"{name}: the shape takes {needed} elements, but src holds {srcTensor.room()}")
        if has_registers():
            _in_registers(kind, dstTensor, srcTensor, sharedTmpBuffer, rows, width, by_row, isReuseSource)
        elif src.pitch != width and rows > 1 and not srcInnerPad:
            raise Misuse("parameter", f"{name} needs srcInnerPad on this chip", "pad each row to 32 bytes")
        else:
            _over_ub(kind, dstTensor, src, sharedTmpBuffer, rows, width, by_row, isReuseSource)
        if kind == "Mean":
            kept, reduced = (rows, width) if by_row else (width, rows)
            run(elementwise.Muls, dstTensor, dstTensor, 1 / reduced, kept)

    summary = f"""dst = {what} each row of src, with `pattern=Pattern.Reduce.AR`; or each column, with RA.

    On arch 2201 rows are padded to 32 bytes, and on 3510 they are dense. `isReuseSource` lets src be overwritten; on
    3510 it always is, if its rows are not whole blocks.
    """
    return routine(arches=RECENT, closes=kind == "Mean")(named(call, name, summary))


ReduceSum, ReduceMean = _reduction("Sum", "the sum of"), _reduction("Mean", "the mean of")
ReduceMax, ReduceMin = _reduction("Max", "the largest of"), _reduction("Min", "the smallest of")
ReduceProd = _reduction("Prod", "the product of")
ReduceAny = _reduction("Any", "whether there is a 1 among the 0s and 1s of")
ReduceAll = _reduction("All", "whether there is no 0 among the 0s and 1s of")
