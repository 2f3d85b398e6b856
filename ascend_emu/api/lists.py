"""Arguments that are lists of tensors."""

from collections.abc import MutableSequence, Sequence
from typing import Any

from ascend_emu.api.pointer import Pointer
from ascend_emu.api.tensors import GlobalTensor
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.core.machine.state import GM
from ascend_emu.core.stream.scalar_unit import current
from ascend_emu.dtypes import as_dtype


class TensorDesc:
    """One tensor of a list, with its shape. `ListTensorDesc.GetDesc` fills it in."""

    _tensor: GlobalTensor

    def __init__(self, dtype: Any = None) -> None:
        self._dtype, self._index = dtype, 0
        self._shape: tuple[int, ...] = ()
        self._copy: MutableSequence[int] | None = None

    def SetShapeAddr(self, shapePtr: MutableSequence[int]) -> None:
        """Names a list that `GetDesc` also writes the shape into."""
        self._copy = shapePtr

    def GetDim(self) -> int:
        return len(self._shape)

    def GetIndex(self) -> int:
        return self._index

    def GetShape(self, offset: int) -> int:
        if not 0 <= offset < len(self._shape):
            raise Misuse("bounds", f"axis {offset} is asked of a tensor with {len(self._shape)} axes")
        return self._shape[offset]

    def GetDataObj(self) -> GlobalTensor:
        return self._tensor.ReinterpretCast(self._tensor.dtype if self._dtype is None else self._dtype)

    def GetDataPtr(self) -> Pointer:
        return self.GetDataObj().GetPhyAddr()


class ListTensorDesc:
    """Reads a kernel argument that was launched as a list of arrays."""

    def __init__(self, data: Sequence[GlobalTensor] = (), length: int | None = None, shapeSize: int | None = None):
        self.Init(data, length, shapeSize)

    def Init(self, data: Sequence[GlobalTensor], length: int | None = None, shapeSize: int | None = None) -> None:
        if not isinstance(data, list | tuple) or not all(isinstance(each, GlobalTensor) for each in data):
            raise Misuse(
                "parameter", "ListTensorDesc takes a list of tensors", "launch the kernel with a list of arrays"
            )
        self._tensors = data

    def GetSize(self) -> int:
        return len(self._tensors)

    def GetDataPtr(self, index: int, dtype: Any = None) -> Pointer:
        pointer = self._at(index).GetPhyAddr()
        return pointer if dtype is None else pointer.ReinterpretCast(as_dtype(dtype))

    def GetDesc(self, desc: TensorDesc, index: int) -> None:
        grid, desc._tensor, desc._index = current().grid, self._at(index), index
        desc._shape = grid.execution.arrays[grid.regions[desc._tensor.ref].start // GM - 1].shape
        if desc._copy is not None:
            desc._copy[: len(desc._shape)] = desc._shape

    def _at(self, index: int) -> GlobalTensor:
        if not 0 <= index < len(self._tensors):
            raise Misuse("bounds", f"tensor {index} is asked of a list of {len(self._tensors)}")
        return self._tensors[index]
