"""The bursts that copy a slice of a many-dimensional tensor between GM and UB."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ascend_emu.api.params import DataCopyExtParams, as_struct
from ascend_emu.api.tensors import GlobalTensor, Tensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import BLOCK

_MOST_AXES, _MOST_ROWS = 8, 1536  # the vendor's code lists the rows in an array of that size


@dataclass(slots=True)
class SliceInfo:
    """One axis, in elements, with `endIndex` included. `stride` is the gap between two pieces.

    On the first axis, the innermost, a piece is `burstLen` blocks; on the others it is one row. Without a
    `shapeValue`, the axis is as long as the tensor's ShapeInfo says.
    """

    startIndex: int = 0
    endIndex: int = BLOCK - 1
    stride: int = 0
    burstLen: int = BLOCK
    shapeValue: int = 0


def _axes(given: Sequence[Any], rank: int) -> list[SliceInfo]:
    axes = [as_struct(SliceInfo, each) for each in given[:rank]]
    if not 1 <= len(axes) == rank <= _MOST_AXES or any(axis.burstLen != 1 for axis in axes[1:]):
        message = f"a slice has dimValue axes, at most {_MOST_AXES}, and a burstLen of 1 on all but the first"
        raise Misuse("parameter", message)
    if any(not 0 <= axis.startIndex <= axis.endIndex or axis.stride < 0 or axis.burstLen < 1 for axis in axes):
        raise Misuse(
            "parameter", "a slice's axis needs 0 <= startIndex <= endIndex, a gap of 0 or more, and a burstLen"
        )
    return axes


def _rows(tensor: Tensor, axes: list[SliceInfo]) -> list[int]:
    """The element at which each row of the slice starts."""
    shape = [axis.shapeValue for axis in axes] if axes[0].shapeValue else tensor.GetShapeInfo().shape
    if len(shape) < len(axes) - 1:
        raise Misuse("parameter", "a slice needs a shapeValue on each axis, or a tensor with a ShapeInfo")
    starts, step = [axes[0].startIndex], 1
    for axis, inner in zip(axes[1:], shape, strict=False):
        step *= inner
        indices = range(axis.startIndex, axis.endIndex + 1, axis.stride + 1)
        if len(indices) * len(starts) > _MOST_ROWS:
            raise Misuse("parameter", f"a slice has at most {_MOST_ROWS} rows")
        starts = [index * step + start for index in indices for start in starts]
    return starts


def bursts_of(
    dst: Tensor, src: Tensor, to: Sequence[Any], source: Sequence[Any], rank: int
) -> Iterator[tuple[Tensor, Tensor, DataCopyExtParams]]:
    """The arguments of one DataCopyPad for each row."""
    dst_axes, src_axes, width = _axes(to, rank), _axes(source, rank), src.dtype.itemsize
    dst_rows, src_rows, row = _rows(dst, dst_axes), _rows(src, src_axes), src_axes[0]
    if len(dst_rows) != len(src_rows) or dst_axes[0].burstLen != row.burstLen:
        raise Misuse("parameter", "the two slices must have as many rows, and the same burstLen")
    gaps = []
    for tensor, axis in ((src, row), (dst, dst_axes[0])):
        unit = 1 if isinstance(tensor, GlobalTensor) else BLOCK
        if axis.stride * width % unit:
            raise Misuse("alignment", f"a slice in UB has a gap of {axis.stride * width} bytes, not whole blocks")
        gaps.append(axis.stride * width // unit)
    pieces = (row.endIndex - row.startIndex + 1 + row.stride) // (row.burstLen * BLOCK // width + row.stride)
    for target, start in zip(dst_rows, src_rows, strict=True):
        yield dst[target], src[start], DataCopyExtParams(pieces, row.burstLen * BLOCK, *gaps)
