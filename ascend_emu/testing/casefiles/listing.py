"""A case as a file states it, before any operator has been looked at; and what all formats spell alike."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ascend_emu.dtypes import DType, Spec, as_dtype
from ascend_emu.errors import InputError
from ascend_emu.testing.inputs.distributions import Distribution
from ascend_emu.testing.inputs.files import Stored, open_tensor
from ascend_emu.testing.inputs.values import Array, Filled, Range
from ascend_emu.testing.numerics.bounds import Rule
from ascend_emu.testing.verdicts.results import Status
from ascend_emu.testing.verdicts.trial import Rules, Trial

_SHORT_DTYPES = {"fp16": "float16", "fp32": "float32", "bf16": "bfloat16", "fp64": "float64", "double": "float64"}
_SHORT_DTYPES |= {"hif8": "hifloat8", "hf8": "hifloat8", "fp8e4m3": "float8_e4m3fn", "fp8e5m2": "float8_e5m2"}


class Argument(NamedTuple):
    """A "tensor" is an input: one tensor, a TensorList or None. A "scalar" is an input or an attribute."""

    kind: Literal["tensor", "scalar", "attribute"]
    name: str
    value: Any


class Layout(NamedTuple):
    """How a tensor lies in memory, and how the framework saw it before it was packed."""

    format: str = "ND"
    ori_format: str = "ND"
    ori_shape: tuple[int, ...] | None = None  # None if that is its shape

    @classmethod
    def of(cls, format: Any, ori_format: Any, ori_shape: tuple[int, ...] | None) -> "Layout":
        own = str(format or "ND").strip().upper()
        return cls(own, str(ori_format or own).strip().upper(), ori_shape)


@dataclass(frozen=True)
class Listing:
    title: str
    where: str  # the file, and the place in it
    operators: Sequence[str]  # what its operator may be called, the likeliest first
    arguments: Sequence[Argument]
    outputs: tuple[Spec | None, ...] = ()  # with the members of each list in its place
    input_layouts: tuple[Layout, ...] = ()  # if it states any: one for each tensor, even if that is left out
    output_layouts: tuple[Layout, ...] = ()  # the same, for `outputs`
    rules: Rules | Mapping[DType, Rule] = None  # perhaps by the dtype of the first output
    lenient: bool = False  # the operator's own bound will do as well, since the file did not choose `rules`
    limit: Rule = None  # that even the elements which `rules` lets off must meet
    expected: Callable[[Trial], Sequence[Array]] | None = None  # in place of the operator's reference
    is_refused: bool = False  # the operator must not take it
    is_of_api: bool = False  # it calls the vendor's host API, which has other names and takes more dtypes
    in_place: tuple[int | None, ...] = ()  # for each of `outputs`, the number of the tensor that it is
    operator_where: str = ""  # if that is more exact than `where`
    notes: list[str] = field(default_factory=list)


class NoCase(NamedTuple):
    """A row that is bad, or left out."""

    title: str
    status: Status
    reason: str


class BadValue(Exception):
    """Its message names the place."""


@contextmanager
def naming(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        raise BadValue(f"{place}: {error}") from None


def dtype_of(name: Any) -> DType:
    return as_dtype(_SHORT_DTYPES.get(str(name).strip().lower(), name))


def amount(value: Any) -> float | None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value < math.inf):
        raise ValueError("a tolerance is a finite number that is not negative")
    return value


def flat(value: Any) -> list[Any]:
    """The leaves of nested lists."""
    return [leaf for each in value for leaf in flat(each)] if isinstance(value, list | tuple) else [value]


def holding(spec: Spec, value: Any) -> Filled:
    """A tensor whose elements are written out. One number stands for them all."""
    numbers = flat(value)
    if not all(isinstance(each, int | float) for each in numbers) or len(numbers) not in (1, spec.size):
        raise ValueError(f"expected {spec.size} numbers for {spec}, or one for them all")
    numbers = [int(n) if isinstance(n, int) and -(2**63) <= n < 2**64 else float(n) for n in numbers]
    if len(numbers) > 1:
        return Filled(spec, Distribution("values", tuple(numbers)))
    return Filled(spec, Range(numbers[0], numbers[0]) if numbers else "")


def locate(name: Any, folder: Path) -> Path:
    """A file that a case names. The vendor's tools disagree on what a relative path starts from."""
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"expected the name of a file, not {name!r}")
    path = Path(name.strip().replace("\\", "/"))
    try:
        found = [each for each in (folder / path, path) if each.is_file()]
    except OSError as error:
        raise InputError(f"{name[:200]}: {error.strerror}") from None
    if not found:
        raise InputError(f"there is no file {name}" + ("" if path.is_absolute() else " here, or beside the case file"))
    if not found[0].samefile(found[-1]):
        raise InputError(f"{name} could be {found[0]} or {found[1]}; remove one, or give the whole path")
    return found[0]


def stored(path: Path, spec: Spec) -> Stored:
    """A tensor in a file, which must be what the case says that it is."""
    details = {".bin": f":{spec}", ".npy": f":{spec.dtype.name}"}
    tensor = open_tensor(f"{path}{details.get(path.suffix.lower(), '')}")
    if tensor.spec != spec and (tensor.spec.dtype, tensor.spec.size, spec.size) != (spec.dtype, 1, 1):
        raise InputError(f"{path} holds {tensor.spec}, not {spec}")
    return tensor.closed()
