"""Arrays as users have them, made fit for global memory."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ascend_emu.core.stream.regions import Array
from ascend_emu.dtypes import BF16, F32, FLOATS, S16, DType, Spec, as_dtype
from ascend_emu.errors import InputError


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def from_torch(tensor: Any) -> Array:
    """A view of the same memory."""
    torch = sys.modules["torch"]
    if tensor.device.type != "cpu" or tensor.layout != torch.strided:
        raise InputError(f"a torch tensor must be dense and on the CPU, not {tensor.layout} on {tensor.device}")
    dtype, tensor = as_dtype(tensor.dtype), tensor.detach().resolve_neg()
    return np.asarray(tensor.view(torch.int16).numpy().view(BF16) if dtype == BF16 else tensor.numpy())


def to_torch(array: Array) -> Any:
    torch = sys.modules["torch"]
    return torch.from_numpy(array.view(S16)).view(torch.bfloat16) if array.dtype == BF16 else torch.from_numpy(array)


def contiguous(array: Array) -> Array:
    """The array itself if it can serve as GM; else a copy that can."""
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    return np.asarray(array, as_dtype(dtype), order="C")


def as_global_memory(values: Sequence[Any]) -> list[Any]:
    """With each array made contiguous. One view given twice stays one piece of memory."""
    made: dict[Any, Array] = {}

    def once(array: Array) -> Array:
        view = (array.ctypes.data, array.shape, array.strides, array.dtype, array.flags.writeable)
        if view not in made:
            made[view] = contiguous(array)
            if not array.flags.writeable:
                made[view].flags.writeable = False
        return made[view]

    return [once(each) if isinstance(each, np.ndarray) else each for each in values]


@contextmanager
def written_back(originals: Sequence[Array], arrays: Sequence[Array]) -> Iterator[None]:
    """Carries changes to copies over to their originals. Only changes, since the originals may overlap."""
    pairs = zip(originals, arrays, strict=True)
    copies = [(to, copy, copy.copy()) for to, copy in pairs if to.flags.writeable and not np.may_share_memory(to, copy)]
    try:
        yield
    finally:
        for to, copy, before in copies:
            bits = f"u{copy.itemsize}"
            np.copyto(to, copy, where=copy.view(bits) != before.view(bits))


def operands(inputs: Sequence[Any]) -> list[Any]:
    """An operator's inputs as arrays, Specs or None. A Python number takes the dtype of the first that has one."""
    if all(type(each) is np.ndarray for each in inputs):
        return list(inputs)
    given = [
        each if each is None or isinstance(each, np.ndarray | Spec | int | float) else _as_array(each)
        for each in inputs
    ]
    dtype = next((each.dtype for each in given if isinstance(each, np.ndarray | Spec)), F32)
    return [_from_number(each, dtype) if isinstance(each, int | float) else each for each in given]


def _as_array(value: Any) -> Array:
    if is_torch(value):
        return from_torch(value)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"an input must be an array, a tensor or a number: {error}") from None


def _from_number(number: float, dtype: DType) -> Array:
    try:
        with np.errstate(all="ignore"):
            array = np.array(float(number) if dtype in FLOATS else number, dtype)
        if dtype in FLOATS or array == number:
            return array
    except (OverflowError, ValueError):
        pass
    raise InputError(f"the number {number} is taken as {dtype.name}, like the other inputs, which cannot hold it")


def spec_of(operand: Array | Spec | None) -> Spec | None:
    if operand is None or isinstance(operand, Spec):
        return operand
    return Spec(operand.shape, operand.dtype if operand.dtype.isnative else operand.dtype.newbyteorder())


def read_only(array: Array) -> Array:
    view = contiguous(array).view()
    view.flags.writeable = False
    return view
