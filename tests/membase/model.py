"""Plain models of how a call walks its lanes, and data with special values in it."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from harness import bits
from hypothesis import strategies as st

import ascend_emu as ae

BF16 = np.dtype(ml_dtypes.bfloat16)
BYTES = 6144  # room for any walk that is drawn here
seeds = st.integers(0, 2**32 - 1)


def is_float(dtype):
    return np.dtype(dtype).kind not in "iub"


def data(seed, dtype, count=None, special=0.1):
    """Floats of mixed size or integers of any, with a share of edge values."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    count = BYTES // dtype.itemsize if count is None else count
    if is_float(dtype):
        info = ml_dtypes.finfo(dtype)
        values = (rng.normal(size=count) * 2.0 ** rng.integers(-3, 5, count)).astype(dtype)
        edges = np.array([0, -0.0, np.inf, -np.inf, np.nan, info.max, info.min, info.smallest_subnormal, 1, -1], dtype)
    else:
        info = np.iinfo(dtype)
        values = rng.integers(info.min, info.max, count, dtype, endpoint=True)
        edges = np.array([0, 1, 2, info.min, info.max], dtype)
    return np.where(rng.random(count) < special, rng.choice(edges, count), values)


def same(actual, expected):
    np.testing.assert_array_equal(bits(actual), bits(np.asarray(expected, actual.dtype)))


@dataclass
class Walk:
    """A way to say which lanes work: `form` is "count", "length", "bits" or "counter"."""

    form: str
    mask: object
    repeatTime: int
    repeats: list  # the active lanes of each

    def call(self, function, *head, tail=(), **keywords):
        """`tail` is what follows `repeatTime`."""
        if self.form == "count":
            return function(*head, self.mask, **keywords)
        if self.form == "counter":
            ae.SetMaskCount()
        function(*head, [self.mask, 0] if self.form == "counter" else self.mask, self.repeatTime, *tail, **keywords)
        ae.SetMaskNorm()
        return ae.ResetMask()

    def indices(self, dtype, block, repeat, lanes):
        """The elements of each repeat. The count form is dense, whatever the strides say."""
        per_block = 32 // np.dtype(dtype).itemsize
        block, repeat = (1, lanes // per_block) if self.form == "count" else (block, repeat)
        return [
            (r * repeat + active // per_block * block) * per_block + active % per_block
            for r, active in enumerate(self.repeats)
        ]


@st.composite
def walks(draw, lanes, forms=("count", "length", "bits", "counter")):
    form, times = draw(st.sampled_from(forms)), draw(st.integers(1, 5))
    if form in ("count", "counter"):
        count = draw(st.integers(1, 5 * lanes) | st.just(times * lanes))
        return Walk(form, count, 1, [np.arange(min(lanes, count - first)) for first in range(0, count, lanes)])
    if form == "length":
        length = draw(st.integers(1, lanes) | st.just(lanes))
        return Walk(form, length, times, [np.arange(length)] * times)
    rng = np.random.default_rng(draw(seeds))
    chosen = np.repeat(rng.random(lanes) < 0.5, draw(st.sampled_from([1, 3, 20])))[:lanes]
    chosen[rng.integers(lanes)] = True
    word = sum(1 << int(lane) for lane in np.flatnonzero(chosen))
    return Walk(form, [word % 2**64, word >> 64], times, [np.flatnonzero(chosen)] * times)


source_strides = st.just((1, 8)) | st.tuples(st.integers(0, 3), st.integers(0, 24))
result_strides = st.just((1, 8)) | st.tuples(st.integers(1, 3), st.integers(0, 24))


def faults_of(run):
    """The kind and message of each fault that a run raises."""
    try:
        run()
    except ae.KernelFault as error:
        return [(fault.kind, fault.message) for fault in error.faults]
    return []
