"""Arrays as users have them, made fit for global memory."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ascend_emu.core.stream.regions import Array
from ascend_emu.dtypes import PACKED, Spec, as_dtype
from ascend_emu.errors import InputError
from ascend_emu.packing import packed


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def from_torch(tensor: Any) -> Array:
    """A view of the same memory."""
    torch = sys.modules["torch"]
    if tensor.device.type != "cpu" or tensor.layout != torch.strided:
        raise InputError(f"a torch tensor must be dense and on the CPU, not {tensor.layout} on {tensor.device}")
    dtype, tensor = as_dtype(tensor.dtype), tensor.detach().resolve_neg().resolve_conj()
    return np.asarray(tensor.view(getattr(torch, f"int{8 * dtype.itemsize}")).numpy().view(dtype))


def to_torch(array: Array) -> Any:
    """It stays an array if torch lacks its type."""
    torch = sys.modules["torch"]
    if array.dtype in PACKED or not hasattr(torch, array.dtype.name):
        return array
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


def is_tensor(value: Any) -> bool:
    """Whether it holds data for global memory."""
    return isinstance(value, np.ndarray) or is_torch(value)


def contiguous(array: Array) -> Array:
    """The array itself if it can serve as GM; else a copy that can."""
    dtype = as_dtype(array.dtype if array.dtype.isnative else array.dtype.newbyteorder())
    relabelled = array.view(dtype) if array.itemsize == 1 and array.dtype != dtype else array  # of another library
    return np.asarray(relabelled, dtype, order="C")


def as_on_device(array: Array | Spec) -> Array | Spec:
    """For 4-bit elements, a flat copy in which each item is a byte with two of them."""
    if array.dtype not in PACKED:
        return array
    if isinstance(array, Spec):
        return Spec(-(-array.size // 2), array.dtype)
    pairs = packed(array).view(array.dtype)
    pairs.flags.writeable = array.flags.writeable
    return pairs


def as_global_memory(values: Sequence[Any]) -> list[Any]:
    """With each array made contiguous. One view given twice stays one piece of memory."""
    made: dict[Any, Array] = {}

    def once(array: Array) -> Array:
        if array.flags.c_contiguous and array.dtype.isnative:
            return contiguous(array)
        view = (array.ctypes.data, array.shape, array.strides, array.dtype, array.flags.writeable)
        if view not in made:
            made[view] = contiguous(array)
            if not array.flags.writeable:
                made[view].flags.writeable = False
        return made[view]

    return [once(each) if isinstance(each, np.ndarray) else each for each in values]


@contextmanager
def written_back(originals: Sequence[Array], arrays: Sequence[Array], names: Sequence[str]) -> Iterator[None]:
    """Carries changes to copies over to their originals.

    A copy is cut off from the arguments that its original overlaps, so a write to what they share is refused.
    """
    copied = [k for k, original in enumerate(originals) if not np.may_share_memory(original, arrays[k])]
    near = [
        k
        for k, original in enumerate(originals)
        if any(arrays[j] is not arrays[k] and np.may_share_memory(original, originals[j]) for j in copied)
    ]
    changeable = [(originals[k], arrays[k], arrays[k].copy()) for k in copied if originals[k].flags.writeable]
    try:
        yield
    finally:
        seen = {k: arrays[k].copy() for k in near} | {k: arrays[k] for k in copied}
        for original, copy, before in changeable:
            np.copyto(original, copy, where=_bits(copy) != _bits(before))
    for k, array in seen.items():
        if not np.array_equal(_bits(contiguous(originals[k])), _bits(array)):
            others = [names[j] for j, each in enumerate(originals) if j != k and np.shares_memory(each, originals[k])]
            raise InputError(
                f"the kernel wrote to memory that {names[k]} shares with {' and '.join(others) or 'itself'}, which "
                "views that are not contiguous cannot do as they would on a device; pass contiguous views, or a copy"
            )


def _bits(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def as_array(value: Any, name: str) -> Array:
    """A plain array with the same values; a view, where there can be one."""
    if type(value) is not np.ndarray and isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise InputError(f"{name} is a masked array, and a kernel would not see its mask; pass {name}.filled(...)")
    try:
        array = from_torch(value) if is_torch(value) else np.asarray(value)
        as_dtype(array.dtype if array.dtype.isnative else array.dtype.newbyteorder())
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except ValueError as error:
        raise InputError(f"{name} must be an array, a tensor or a number: {error}") from None
    return array


def spec_of(operand: Array | Spec | None) -> Spec | None:
    if not isinstance(operand, np.ndarray):
        return operand
    return Spec(operand.shape, operand.dtype if operand.dtype.isnative else operand.dtype.newbyteorder())


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
