"""SoftMax and its kin on chips with registers. Each row is read again, where the vendor's keeps it in scratch."""

from typing import Any

from ascend_emu.api import reg
from ascend_emu.api.pointer import Pointer
from ascend_emu.api.reg.function import vector_function
from ascend_emu.api.routines.lanes import Row, Term, first_lanes, of, store, widened
from ascend_emu.core.machine.state import BLOCK
from ascend_emu.sizes.questions import FRACTAL

LOG10_E = 0.4342944819032518
Optional = Pointer | None


class _Statistics:
    """A row's place in the tensors that have a block for each row or, if `dense`, an element."""

    def __init__(self, along: Row, row: Any, dense: bool = False) -> None:
        self.along, self.row, self.dense = along, row, dense

    def _at(self, tensor: Pointer) -> Pointer:
        return tensor + self.row * (1 if self.dense else BLOCK // tensor.dtype.itemsize)

    def read(self, tensor: Pointer) -> Any:
        return self.along.get(self._at(tensor))

    def write(self, tensor: Optional, x: Any) -> None:
        if tensor is not None and self.dense:
            self.along.put(self._at(tensor), x)
        elif tensor is not None:
            store(self._at(tensor), x, first_lanes(BLOCK // tensor.dtype.itemsize))


def _exponentials(src: Pointer, top: Any) -> Term:
    return lambda at, mask: of(reg.Exp, of(reg.Sub, widened(src + at, mask), top, mask), mask)


@vector_function
def softmax(
    dst: Pointer,
    src: Pointer,
    sums: Optional,
    maxima: Optional,
    scales: Optional,
    old_sums: Optional,
    old_maxima: Optional,
    own_maxima: Optional,
    rows: int,
    width: int,
    pitch: int,
    strip: int,
    divides: bool,
    is_log: bool,
    dense: bool,
) -> None:
    along, pitch = Row(width, strip), FRACTAL if strip else pitch

    def one(row: Any) -> None:
        every, kept, top = along.every, _Statistics(along, row, dense), along.max(src + row * pitch)
        if old_maxima is not None:
            kept.write(own_maxima, top)
            reg.Max(top, top, old_top := kept.read(old_maxima), every)
        exponential = _exponentials(src + row * pitch, top)

        def stored(at: Any, mask: reg.MaskReg) -> Any:
            store(dst + row * pitch + at, e := exponential(at, mask), mask)
            return e

        def share(at: Any, mask: reg.MaskReg) -> Any:
            p = of(reg.Div, exponential(at, mask), total, mask)
            return of(reg.Muls, of(reg.Ln, p, mask), LOG10_E, mask) if is_log else p

        total = along.sum(exponential if divides else stored)
        if old_sums is not None:
            scale = of(reg.Exp, of(reg.Sub, old_top, top, every), every)
            carried = of(reg.Mul, scale, old_sum := kept.read(old_sums), every)
            if divides:
                reg.MulAddDst(total, scale, old_sum, every)
            else:
                reg.Add(total, total, carried, every)
            kept.write(scales, of(reg.Div, carried, total, every) if divides else scale)
        kept.write(maxima, top)
        kept.write(sums, total)
        if divides:
            along.write(dst + row * pitch, share)

    for row in reg.range(rows):
        one(row)


@vector_function
def simple(dst: Pointer, src: Pointer, sums: Pointer, maxima: Pointer, rows: int, pitch: int, strip: int) -> None:
    along, pitch = Row(pitch, strip), FRACTAL if strip else pitch

    def one(row: Any) -> None:
        kept = _Statistics(along, row)
        exponential, total = _exponentials(src + row * pitch, kept.read(maxima)), kept.read(sums)
        along.write(dst + row * pitch, lambda at, mask: of(reg.Div, exponential(at, mask), total, mask))

    for row in reg.range(rows):
        one(row)


@vector_function
def gradient(
    dst: Pointer, grad: Pointer, src: Pointer, rows: int, width: int, pitch: int, strip: int, front: bool
) -> None:
    along, pitch = Row(width, strip), FRACTAL if strip else pitch

    def one(row: Any) -> None:
        g, y = grad + row * pitch, src + row * pitch
        dot = along.sum(lambda at, mask: of(reg.Mul, widened(g + at, mask), widened(y + at, mask), mask))

        def term(at: Any, mask: reg.MaskReg) -> Any:
            return of(reg.Mul, widened(y + at, mask), of(reg.Sub, widened(g + at, mask), dot, mask), mask)

        if front:
            _Statistics(along, row).write(dst, dot)
        else:
            along.write(dst + row * pitch, term)

    for row in reg.range(rows):
        one(row)
