"""Reductions against a tree of adjacent pairs."""

from functools import partial, reduce

import numpy as np
import pytest
from harness import A310B, A910, A950, on_core
from hypothesis import given
from hypothesis import strategies as st
from membase.model import data, faults_of, is_float, same, seeds, source_strides, walks

import ascend_emu as ae

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SUM, MAX, MIN = ae.ReduceType
Order = ae.ReduceOrder
FLOATS = ["float16", "float32"]


def tree(x):
    """Over the last axis."""
    while x.shape[-1] > 1:
        x = x[..., ::2] + x[..., 1::2]
    return x[..., 0]


def trees(x, lanes):
    """Of each `lanes` elements, then of those results, until one is left."""
    while len(x := tree(np.pad(x, (0, -len(x) % lanes)).reshape(-1, lanes))) > 1:
        pass
    return x[0]


def winner(values, kind):
    """The position of the first extreme. NaN beats all, and +0 is above -0."""
    sign = 1 if kind == MAX else -1
    keys = [(each != each, sign * each, sign * np.copysign(1, each)) for each in values.tolist()]
    return max(range(len(keys)), key=lambda k: (True,) if keys[k][0] else keys[k])


def laid_out(walk, x, strides, lanes):
    """A row for each repeat, with zeros in its inactive lanes."""
    rows = np.zeros((len(walk.repeats), lanes), x.dtype)
    for row, active, source in zip(rows, walk.repeats, walk.indices(x.dtype, *strides, lanes), strict=True):
        row[active] = x[source]
    return rows


@pytest.mark.parametrize("chip", [A910, A950, A310B])
@pytest.mark.parametrize("dtype", FLOATS)
@given(draw=st.data(), seed=seeds, stride=st.integers(0, 24), special=st.sampled_from([0, 0.004]))
def test_reduce_sum_adds_in_the_order_of_its_chip(chip, dtype, draw, seed, stride, special):
    lanes = 256 // np.dtype(dtype).itemsize
    walk, x = draw.draw(walks(lanes)), data(seed, dtype, special=special)
    rows = laid_out(walk, x, (1, stride), lanes)
    if chip == A910 and walk.form == "count":
        expected = reduce(np.add, tree(rows))
    elif chip == A950 and walk.form in ("count", "counter") and len(rows) <= 4:
        expected = tree(tree(np.pad(rows, ((0, 4 - len(rows)), (0, 0))).T))
    elif chip == A310B and walk.form == "count" and len(rows) > 1 and walk.mask % lanes:
        expected = trees(rows[:-1].ravel(), lanes) + trees(rows[-1], lanes)
    else:
        expected = trees(rows.ravel(), lanes)
    actual = on_core(lambda *t: walk.call(ae.ReduceSum, *t, tail=[stride]), x[:8], x, x, chip=chip, check=False)[0]
    np.testing.assert_array_equal(actual, [expected, *x[1:8]])


@pytest.mark.parametrize(("dtype", "count"), [("float32", 50001), ("float16", 99999), ("int32", 5000), ("int64", 777)])
def test_a_long_sum_has_three_levels(dtype, count):
    x = data(0, dtype, count, 0)
    actual = on_core(lambda dst, x: ae.ReduceSum(dst, x, x, count), x[:1], x, check=False)[0]
    same(actual, [trees(x, 256 // x.itemsize)])


@pytest.mark.parametrize("kind", [MAX, MIN])
@pytest.mark.parametrize(("chip", "dtype"), [(A910, "float16"), (A910, "float32"), (A950, "int16"), (A950, "uint32")])
@given(draw=st.data(), seed=seeds, stride=st.integers(0, 24), special=st.sampled_from([0, 0.01, 0.5]))
def test_the_extreme_and_its_first_index(kind, chip, dtype, draw, seed, stride, special):
    lanes = 256 // np.dtype(dtype).itemsize
    walk, x = draw.draw(walks(lanes)), data(seed, dtype, special=special)
    x, function = np.rint(x / 8) if is_float(dtype) else x, ae.ReduceMax if kind == MAX else ae.ReduceMin
    body = partial(walk.call, function, tail=[stride], calIndex=True)
    actual = on_core(body, x[:2], x, x, chip=chip, check=False)[0]
    sources = np.concatenate(walk.indices(dtype, 1, stride, lanes))
    index = sources[winner(x[sources], kind)]
    same(actual[:1], [x[index]])
    assert actual.view(f"u{x.itemsize}")[1] == index


def test_without_calIndex_only_the_value_is_written():
    x = data(0, "int64", 3000)

    def body(value, both, x):
        ae.ReduceMin(value, x, x, 3000)
        ae.ReduceMax(both, x, x, 3000, True)

    value, both, _ = on_core(body, x[:2], x[:2], x)
    assert (value.tolist(), both.tolist()) == ([x.min(), x[1]], [x.max(), x.argmax()])


@pytest.mark.parametrize("chip", [A910, A950])
@pytest.mark.parametrize("dtype", FLOATS)
@given(draw=st.data(), seed=seeds, strides=source_strides, apart=st.integers(0, 3), kind=st.sampled_from(ae.ReduceType))
def test_blocks_and_pairs(chip, dtype, draw, seed, strides, apart, kind):
    lanes, by_pair = 256 // np.dtype(dtype).itemsize, kind == SUM and draw.draw(st.booleans())
    walk, group = draw.draw(walks(lanes, ("length", "bits", "counter"))), 2 if by_pair else lanes // 8
    dst, x, function = data(seed, dtype), data(seed + 1, dtype), ae.ReducePairElem if by_pair else ae.ReduceDataBlock
    actual = on_core(lambda *t: walk.call(function, *t, tail=[apart, *strides], reduceType=kind), dst, x, chip=chip)[0]
    for repeat, (row, active) in enumerate(zip(laid_out(walk, x, strides, lanes), walk.repeats, strict=True)):
        for part in range(lanes // group):
            values, at = row[active[active // group == part]], repeat * apart * lanes // group + part
            if len(values):
                dst[at] = tree(row[part * group :][:group]) if kind == SUM else values[winner(values, kind)]
            elif chip == A950:
                dst[at] = {SUM: 0, MAX: -np.inf, MIN: np.inf}[kind]
    same(actual, dst)


@pytest.mark.parametrize(("chip", "dtype"), [(A910, "float16"), (A910, "float32"), (A950, "int16"), (A950, "uint16")])
@given(draw=st.data(), seed=seeds, strides=source_strides, apart=st.integers(0, 3))
def test_the_sum_of_each_repeat(chip, dtype, draw, seed, strides, apart):
    lanes, wide = 256 // np.dtype(dtype).itemsize, dtype.replace("int16", "int32")
    walk, x, dst = (
        draw.draw(walks(lanes, ("length", "bits", "counter"))),
        data(seed, dtype, special=0.01),
        data(0, wide),
    )
    actual = on_core(lambda *t: walk.call(ae.WholeReduceSum, *t, tail=[apart, *strides]), dst, x, chip=chip)[0]
    for repeat, total in enumerate(tree(laid_out(walk, x, strides, lanes).astype(wide))):
        dst[repeat * apart] = total
    same(actual, dst)


@pytest.mark.parametrize("order", Order)
@pytest.mark.parametrize("dtype", FLOATS)
@given(draw=st.data(), seed=seeds, strides=source_strides, apart=st.integers(0, 3), kind=st.sampled_from([MAX, MIN]))
def test_the_extreme_of_each_repeat(order, dtype, draw, seed, strides, apart, kind):
    lanes, unsigned = 256 // np.dtype(dtype).itemsize, dtype.replace("float", "uint")
    walk, x = draw.draw(walks(lanes, ("length", "bits", "counter"))), np.rint(data(seed, dtype, special=0.01))
    dst = data(0, "uint8", 256)

    def body(dst, x):
        walk.call(ae.ReduceRepeat, kind, dst.ReinterpretCast(dtype), x, tail=[apart, *strides, order])

    actual = on_core(body, dst, x, chip=A910)[0]
    for repeat, (row, active) in enumerate(zip(laid_out(walk, x, strides, lanes), walk.repeats, strict=True)):
        lane = active[winner(row[active], kind)]
        value, index = row[lane].tobytes(), np.array(lane, unsigned).tobytes()
        value = b"\xff" * (len(value) - 1) + b"\x7f" if np.isnan(row[lane]) else value
        result = [value + index, index + value, value, np.uint32(lane).tobytes()][order]
        dst[repeat * apart * len(result) :][: len(result)] = list(result)
    same(actual, dst)


def test_the_older_names_take_repeatTime_first():
    x = data(0, "float32", 64 * 255, 0)

    def body(x, blocks, peaks, pairs, repeats):
        ae.BlockReduceSum(blocks, x, 255, 64, 1, 1, 8)
        ae.BlockReduceMax(peaks, x, 255, 64, 1, 1, 8)
        ae.PairReduceSum(pairs, x, 255, 64, 1, 1, 8)
        ae.RepeatReduceSum(repeats, x, 255, 64, 0, 1, 1, 8)

    _, blocks, peaks, pairs, repeats = on_core(body, x, x[::8], x[::8], x[::2], x[::64], chip=A910)
    same(peaks, x.reshape(-1, 8).max(1))
    for actual in (blocks, pairs, repeats):
        same(actual, tree(x.reshape(len(actual), -1)))


def test_special_registers_keep_the_last_results():
    x = np.random.default_rng(0).integers(-99, 99, 64 * 100).astype("float32")
    x[[4321, 5000]] = 500

    def body(dst, x):
        ae.ReduceSum(dst, x, x, 6400)
        assert ae.GetReduceRepeatSumSpr(np.float32) == total
        ae.PipeBarrier(ae.PIPE_V)
        ae.WholeReduceMax(dst, x, 64, 100, 1, 1, 8)
        value, index = ae.GetReduceRepeatMaxMinSpr(np.float32)
        assert (value, index.view(np.uint32)) == (500, 4321)

    total = x.sum()
    on_core(body, x[:200], x, chip=A910)


def test_saturation_applies_at_each_level():
    def body(x):
        ae.SetSaturationFlag(ae.SaturationMode.FLOAT, True)
        ae.BlockReduceSum(x, x, 1, 4, 1, 1, 8)

    same(
        on_core(body, np.array([60000, 60000, -30000, 100], "float16"))[0][:1], [np.float16(65504) + np.float16(-29900)]
    )


def test_the_work_tensor_is_bounded_and_left_undefined():
    x = np.ones(2048, "float32")
    [(kind, message)] = faults_of(lambda: on_core(lambda d, x: ae.ReduceMax(d, x, x, 2048), x[:8], x, chip=A910))
    assert kind == "uninitialized"
    assert "left undefined" in message
    [(kind, message)] = faults_of(lambda: on_core(lambda x, w: ae.ReduceMax(x, x, w, 2048), x, x[:8], chip=A910))
    assert kind == "bounds"
    assert "sharedTmpBuffer" in message


@pytest.mark.parametrize(
    ("chip", "call", "kinds"), [(A910, "ReduceMax", []), (A950, "ReduceSum", []), (A950, "ReduceMax", ["race"])]
)
def test_a_result_that_passes_through_the_scalar_unit_needs_no_flag(chip, call, kinds):
    def kernel(y):
        x, work = (ae.LocalTensor(ae.TPosition.VECCALC, start, 512, np.float32) for start in (0, 2048))
        ae.Duplicate(x, 1.0, 512)
        getattr(ae, call)(x, x, work, 512)
        ae.DataCopy(y, x, 8)

    assert {kind for kind, _ in faults_of(lambda: ae.launch(kernel, np.zeros(8, "float32"), chip=chip))} == set(kinds)
