"""Tensors in files: .npy, .safetensors, the vendor's raw .bin, and PyTorch's .pt."""

import json
import os
import pickle
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ascend_emu.dtypes import BF16, C64, E4M3, E5M2, E8M0, PACKED, RARE, U8, DType, Spec, as_dtype
from ascend_emu.errors import InputError
from ascend_emu.packing import elements_of
from ascend_emu.runtime.arrays import as_on_device, contiguous, from_torch, is_torch
from ascend_emu.saving import check_writable, replacing
from ascend_emu.testing.inputs.memory import require_memory
from ascend_emu.testing.inputs.values import Array, parse_shape

WRITABLE = (".npy", ".safetensors", ".bin")
_NAMED = re.compile(r"(.+?\.(?:npy|safetensors|bin|pth?))(?::(.*))?", re.IGNORECASE)
_SAFETENSORS_KINDS = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex"}
_RARE_IN_SAFETENSORS = (E4M3, E5M2, E8M0, C64)


@dataclass(frozen=True)
class Stored:
    """A tensor in a file whose header has been read and found sound."""

    text: str
    spec: Spec
    read: Callable[[], Array]

    def __str__(self) -> str:
        return self.text

    @property
    def path(self) -> Path:
        named = _NAMED.fullmatch(self.text)
        return Path(named[1] if named else self.text)

    def array(self) -> Array:
        require_memory(self.spec.nbytes, self.text)
        with _naming(self.text):
            return self.read()

    def closed(self) -> "Stored":
        """The same tensor, which holds no file open and can be sent to a worker."""
        return replace(self, read=partial(load, self.text))


def is_file(text: str) -> bool:
    return _NAMED.fullmatch(text) is not None


def load(file: str | os.PathLike[str]) -> Array:
    """Read `x.npy[:DTYPE]`, `x.safetensors[:NAME]`, `x.pt[:NAME]` or `x.bin:DTYPE[:SHAPE]`."""
    return open_tensor(os.fspath(file)).array()


def open_tensor(text: str, *, name: str = "", like: Spec | None = None) -> Stored:
    """`name` chooses among several tensors, and `like` describes raw bytes, unless `text` itself does."""
    match = _NAMED.fullmatch(text)
    if not match:
        raise InputError(f"{text}: a tensor file ends in .npy, .safetensors, .bin or .pt")
    path, detail = Path(match[1]), match[2] or ""
    with _naming(match[1]):
        if not path.is_file():
            raise InputError("no such file")
        match path.suffix.lower():
            case ".npy":
                return _mapped(text, _open_npy(path, detail, like))
            case ".bin":
                return _open_bin(text, path, detail, like)
            case ".safetensors":
                return _open_safetensors(text, path, detail, name)
        return _open_pt(text, path, detail, name)


def save(file: str | os.PathLike[str], tensors: Array | Mapping[str, Array]) -> None:
    """Write a whole file or none. Only .safetensors holds names and more than one tensor."""
    path = Path(file)
    named = tensors if isinstance(tensors, Mapping) else {path.stem: tensors}
    arrays = {name: np.asarray(array, order="C") for name, array in named.items()}
    check_format(path, [each.dtype for each in arrays.values()])
    first = next(iter(arrays.values()))
    with replacing(path) as draft, draft.open("wb") as stream:
        match path.suffix.lower():
            case ".safetensors":
                stream.write(safetensors.numpy.save(arrays))
            case ".npy":
                is_nameless = first.dtype in RARE and first.dtype != C64  # NumPy would write what it cannot read
                np.save(stream, first.view(f"V{first.itemsize}") if is_nameless else first, allow_pickle=False)
            case _:
                stream.write(np.asarray(as_on_device(contiguous(first))).reshape(-1).view(U8).data)


def check_format(path: Path, dtypes: Sequence[DType]) -> None:
    """Whether such a file can hold a tensor of each dtype."""
    if path.suffix.lower() not in WRITABLE:
        raise InputError(f"{path}: the formats that can be written are {', '.join(WRITABLE)}")
    if path.suffix.lower() != ".safetensors":
        if len(dtypes) != 1:
            raise InputError(f"{path} holds one tensor, not {len(dtypes)}; name a file for each, or use .safetensors")
    elif lacking := [each for each in dtypes if each in RARE and each not in _RARE_IN_SAFETENSORS]:
        raise InputError(f"{path} cannot hold {lacking[0].name}; use .npy or .bin")
    check_writable(path)


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise InputError(f"{file} cannot be read: {error}") from None


def _mapped(text: str, array: Array) -> Stored:
    spec = Spec(array.shape, array.dtype.newbyteorder("=") if array.dtype != BF16 else BF16)
    return Stored(text, spec, lambda: np.array(array, spec.dtype, order="C"))


def _open_npy(path: Path, dtype: str, like: Spec | None) -> Array:
    try:
        array: Array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"not a complete .npy file of numbers ({error})") from None
    if array.dtype == "V2":  # NumPy has no name for bfloat16
        array = array.view(BF16)
    is_nameless = array.dtype in ("V1", "V4")
    if is_nameless and not (dtype := dtype or (like.dtype.name if like else "")):
        raise InputError(f"NumPy has no name for its dtype; give one, as in {path}:float8_e5m2")
    if not dtype or as_dtype(dtype) == array.dtype:
        return array
    if (array.dtype.kind in "iu" or is_nameless) and array.itemsize == as_dtype(dtype).itemsize:
        return np.asarray(array, array.dtype.newbyteorder("=")).view(as_dtype(dtype))
    raise InputError(f"it holds {array.dtype.name}, not {dtype}")


def _open_bin(text: str, path: Path, detail: str, like: Spec | None) -> Stored:
    size = path.stat().st_size
    dtype, has_shape, shape = detail.partition(":")
    if has_shape:
        spec = Spec(parse_shape(shape), dtype)
    elif like:
        spec = Spec(like.shape, dtype or like.dtype)
    elif dtype:
        spec = Spec(2 * size if as_dtype(dtype) in PACKED else size // as_dtype(dtype).itemsize, dtype)
    else:
        raise InputError(f"raw bytes have no dtype or shape; give them, as in {path}:float16:{size // 2}")
    if (nbytes := as_on_device(spec).nbytes) != size:
        width = size / spec.size if spec.size else 0
        hint = f"; that shape would fit a {8 * width:.0f}-bit dtype" if width in (1, 2, 4, 8) else ""
        raise InputError(f"it has {size} bytes, but {spec} takes {nbytes}{hint}")
    return Stored(text, spec, lambda: elements_of(np.fromfile(path, U8), spec.dtype)[: spec.size].reshape(spec.shape))


def _open_safetensors(text: str, path: Path, asked: str, usual: str) -> Stored:
    file: Any = safetensors.safe_open(path, "np")
    name = _choose(file.keys(), asked, usual)
    header = file.get_slice(name)
    dtype = re.sub(r"^(BF|F|I|U|C)(?=\d)", lambda kind: _SAFETENSORS_KINDS[kind[0]], header.get_dtype())
    spec = Spec(header.get_shape(), E4M3 if dtype == "float8_E4M3" else dtype)

    def read() -> Array:
        """The library has checked the header, but cannot give NumPy the 8-bit floats."""
        with path.open("rb") as stream:
            start, stop = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))[name]["data_offsets"]
            return np.fromfile(stream, U8, stop - start, offset=start).view(spec.dtype).reshape(spec.shape)

    return Stored(text, spec, read)


def _open_pt(text: str, path: Path, asked: str, usual: str) -> Stored:
    try:
        import torch
    except ImportError:
        raise InputError("reading it needs PyTorch: pip install torch") from None
    require_memory(path.stat().st_size, "it")
    try:
        found = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError("it holds more than plain tensors, or is damaged; loading it could run code") from None
    if isinstance(found, list | tuple):
        found = dict(enumerate(found))
    if isinstance(found, dict):
        tensors = {str(name): each for name, each in found.items() if torch.is_tensor(each)}
        found = tensors[_choose(list(tensors), asked, usual)]
    if not torch.is_tensor(found):
        raise InputError(f"it holds a {type(found).__name__}, not a tensor")
    return _mapped(text, as_array(found))


def _choose(names: list[str], asked: str, usual: str) -> str:
    if (asked or usual) in names:
        return asked or usual
    if len(names) == 1 and not asked:
        return names[0]
    listed = ", ".join(names[:20]) or "nothing"
    raise InputError(f"it has no tensor {asked!r}, only {listed}" if asked else f"add :NAME to choose from {listed}")


def as_array(value: Any) -> Array:
    """A NumPy view of an array, a number or a CPU torch tensor."""
    return from_torch(value) if is_torch(value) else np.asarray(value)
