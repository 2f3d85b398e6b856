"""Where there is no reference, a candidate must leave the same results as the original."""

import re

import numpy as np

from ascend_emu.core.stream.ops import OPS
from ascend_emu.core.stream.regions import Array
from ascend_emu.dtypes import BF16, F16, FLOATS, U8
from ascend_emu.runtime.launch import Launch
from ascend_emu.testing.numerics.compare import compare
from ascend_emu.testing.numerics.report import Comparison
from ascend_emu.timing.estimate import Estimate
from ascend_emu.timing.events import Kind
from ascend_emu.tolerance import Tolerance

Results = dict[tuple[int, str], Array]  # what launches have changed, by their numbers and the arrays' names

_SCRATCH = re.compile(r"(?i:workspace)|(^|_)work(?![a-z])|Work(?![a-z])")
_PRECISION, _WIDE_PRECISION = {F16: 2.0**-9, BF16: 2.0**-6}, 2.0**-10  # other tiles may sum in another order


def as_written(launch: Launch, argument: int, estimate: Estimate) -> Array:
    """A copy of an array. A program's are only bytes, so they take the type of their stores, if those agree on one."""
    array: Array = launch.arguments[argument].copy()
    if array.dtype != U8:
        return array
    events = estimate.work.events
    stores = events["op"][(events["kind"] == Kind.STORE) & (events["region"] == launch.positions.index(argument) + 1)]
    dtype, *others = {OPS[each].dtype for each in np.unique(stores)} or {None}
    return (
        array.reshape(-1).view(dtype) if dtype in FLOATS and not others and not array.size % dtype.itemsize else array
    )


def against(expected: Results, results: Results) -> list[Comparison]:
    """A workspace may hold anything, unless it is all that there is."""
    keys = [key for key in expected if not _SCRATCH.search(key[1])] or expected
    return [_compared(key[1], results.get(key), expected[key]) for key in keys]


def _compared(name: str, got: Array | None, wanted: Array) -> Comparison:
    if got is None:
        return Comparison(name, ["it is not written"])
    if got.dtype != wanted.dtype and got.nbytes == wanted.nbytes:  # it stores the same bytes as another type
        got = got.reshape(-1).view(wanted.dtype).reshape(wanted.shape)
    if wanted.dtype not in FLOATS:
        return compare(got, wanted, name=name)
    precision = _PRECISION.get(wanted.dtype, _WIDE_PRECISION)
    return compare(got, wanted, Tolerance(rtol=precision, atol=precision * _usual_size(wanted), bias=False), name=name)


def _usual_size(values: Array) -> float:
    sizes = np.abs(values.reshape(-1)[:: values.size // 4096 | 1].astype(np.float64))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if len(sizes) else 0
