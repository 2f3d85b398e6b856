"""What the default bound excuses for an operator, and what that costs. Outputs are made up, so no kernel runs."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import stateful_ops
import user_ops
from hypothesis import given, settings
from hypothesis import strategies as st

import ascend_emu as ae
from ascend_emu.testing import Close, assert_matches
from ascend_emu.testing.verdicts.trial import Trial

BF16 = ml_dtypes.bfloat16


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


FORMULAS = {
    "scale": lambda a, b: a * 1e-7,
    "product": lambda a, b: a * b,
    "quotient": lambda a, b: a / b,
    "cancelling": lambda a, b: a * 1.001 - a,
    "difference": lambda a, b: a - b,
    "softmax": lambda a, b: softmax(a),
    "softplus": lambda a, b: np.logaddexp(0, a - 12),
    "centred": lambda a, b: a - a.mean(-1, keepdims=True),
    "mean": lambda a, b: (a * b).mean(-1),
    "column sum": lambda a, b: a.sum(0),
    "centred columns": lambda a, b: a - a.mean(0),
}
MISTAKES = {"zeros": np.zeros_like, "wrong sign": np.negative, "NaN": lambda y: np.full_like(y, np.nan)}


def judged(formula, inputs, made_up, calls=None):
    """The verdict on `made_up(right result)`."""

    def reference(a, b):
        if calls is not None:
            calls.append(a.size)
        return formula(a.astype(float), b.astype(float))

    with np.errstate(all="ignore"):
        right = formula(*(each.astype(float) for each in inputs)).astype(inputs[0].dtype)
    op = ae.Operator(
        "op",
        outputs=lambda a, b: ae.Spec(right.shape, right.dtype),
        tiling=lambda a, b, *, chip: ae.Plan(0, 1),
        kernels={0: lambda a, b, y, workspace, t: None},
        reference=reference,
    )
    trial = Trial(op, inputs, {})
    trial.outputs["y"][...] = made_up(right)
    return right, lambda: trial.judge(trace=False)[0]


def uniform(shape, dtype, size=1.0, seed=0):
    return list((np.random.default_rng(seed).uniform(-4, 4, (2, *shape)) * size).astype(dtype))


@settings(max_examples=150)
@given(
    st.sampled_from(sorted(FORMULAS)),
    st.sampled_from([np.float16, BF16, np.float32]),
    st.floats(0, 1),
    st.sampled_from([(1, 1), (3, 7), (2, 3000)]),
    st.booleans(),
)
def test_no_default_allowance_excuses_zeros_the_wrong_sign_or_nan(name, dtype, position, shape, alike):
    info = ml_dtypes.finfo(dtype)
    low, high = np.log(float(info.smallest_subnormal)), np.log(float(info.max) / 8)
    a, b = uniform(shape, dtype, np.exp(low + position * (high - low)))
    inputs = [a, np.nextafter(a, b) if alike else b]
    right, judge = judged(FORMULAS[name], inputs, lambda y: y)
    assert judge().max_ulps <= 1
    telling = (right != 0) & ~np.isnan(right)
    for mistake, made_up in MISTAKES.items():
        if telling.any() or (mistake == "NaN" and not np.isnan(right).all()):
            assert not judged(FORMULAS[name], inputs, made_up)[1](), mistake
    if not right.any():
        assert judge().zeros_pass


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_nor_one_such_row_of_a_softmax_over_a_vocabulary(dtype, mistake):
    def made_up(y):
        y[1] = MISTAKES[mistake](y[1])
        return y

    assert not judged(FORMULAS["softmax"], uniform((2, 151_936), dtype), made_up)[1]()


def test_integers_beyond_their_range_may_saturate_or_wrap_but_not_vanish():
    inputs = [np.int8([100, 90, -100]), np.int8([3, 2, 2])]
    for given_result, ok in (([127, 127, -128], True), ([44, -76, 56], True), ([0, 0, 0], False)):
        assert judged(FORMULAS["product"], inputs, lambda y, z=given_result: z)[1]().ok == ok


@pytest.mark.parametrize(
    "value, rounded, ok", [(21.4999995, 22, True), (21.4999995, 21, True), (21.49, 22, False), (20.5, 21, False)]
)
def test_only_close_to_a_tie_may_an_integer_be_rounded_either_way(value, rounded, ok):
    inputs = [np.int8([1, 1]), np.int8([1, 1])]
    assert judged(lambda a, b: a * [value, 7], inputs, lambda y: [rounded, 7])[1]().ok == ok


@pytest.mark.parametrize("name, axis", [("centred", 1), ("centred columns", 0)])
def test_cancellation_is_excused_all_over_a_large_output_and_one_wrong_element_is_not(name, axis):
    a, b = (each + np.float32(1000) for each in uniform((300, 1000), np.float32))
    in_float32 = a - a.mean(axis, float, keepdims=True).astype(np.float32)
    found = judged(FORMULAS[name], [a, b], lambda y: in_float32)[1]()
    assert found.ok and found.max_ulps > 1000
    in_float32[250, 3] += 0.01
    found = judged(FORMULAS[name], [a, b], lambda y: in_float32)[1]()
    assert (found.outside, found.worst[0].index) == (1, (250, 3))


@pytest.mark.parametrize("rows", [40, 860, 4000])
@pytest.mark.parametrize("power", [1, 2])
def test_a_float32_sum_over_rows_may_add_them_in_turn_but_may_not_lose_one(rows, power):
    a, b = (each**power for each in uniform((rows, 200), np.float32))
    running = np.cumsum(a, axis=0)
    assert judged(FORMULAS["column sum"], [a, b], lambda y: running[-1])[1]()
    assert judged(FORMULAS["column sum"], [a, b], lambda y: running[-2])[1]().outside > 150


@pytest.mark.parametrize("name", ["product", "centred", "mean", "column sum", "centred columns"])
@pytest.mark.parametrize(
    "mistake", [np.negative, lambda y: y * 1.01, lambda y: y * 1.0001, lambda y: np.where(y == y[..., -1:], 9, y)]
)
def test_a_large_failure_costs_the_reference_at_most_as_much_again(name, mistake):
    inputs, calls = uniform((2048, 1024), np.float32), []
    assert not judged(FORMULAS[name], inputs, mistake, calls)[1]()
    assert sum(calls) <= 2.1 * inputs[0].size


def test_a_large_failure_needs_little_memory_beyond_the_reference():
    inputs = uniform((2048, 2048), BF16)
    peaks = []
    for made_up in (lambda y: y, np.negative):
        judge = judged(lambda a, b: a, inputs, made_up)[1]
        tracemalloc.start()
        judge()
        peaks.append(tracemalloc.get_traced_memory()[1] / inputs[0].size)
        tracemalloc.stop()
    assert max(peaks) < 2 * 8 + 2  # bytes an element: the reference widens both inputs


def test_a_tolerated_fraction_never_covers_what_was_not_written():
    def kernel(x, y, workspace, t):
        t.size -= 1
        user_ops.walk([x], y, t, user_ops.triple_tile)

    x = np.linspace(1, 2, 5000, dtype=np.float32)
    for declared in ({}, {"in_place": ["x"]}):
        op = user_ops.unary("short", "float32", None, user_ops.tripled, kernels={0: kernel}, **declared)
        with pytest.raises(AssertionError, match="1 elements were never written"):
            assert_matches(op, x, tolerance=Close(ptol=0.01), check=False)


def test_an_input_that_is_updated_in_place_is_judged_and_left_alone():
    cache, new = np.arange(32, dtype=np.float32).reshape(4, 8), np.full(8, -1, np.float32)
    assert [each.name for each in assert_matches(stateful_ops.append, cache, new=new, row=2)] == ["old", "cache"]
    assert cache.ravel().tolist() == list(range(32))


def test_each_member_of_a_list_is_judged_by_itself():
    calls = []

    def reference(xs, factor):
        calls.append(len(xs))
        return [x.astype(float) * (2 if x.size == 70 else 3) for x in xs]

    op = stateful_ops.scale_all
    parts = {"outputs": stateful_ops._scale_outputs, "tiling": op._tiling, "kernels": op.kernels, "lists": ["xs"]}
    xs = [np.linspace(1, 2, size, dtype=np.float32) for size in (5, 70, 0, 9)]
    with pytest.raises(
        AssertionError, match=r"^ys\[1\]: 70 of 70(.|\n)*for xs\[1\]=\S+ factor=3.0\n *written by core 1"
    ):
        assert_matches(ae.Operator("op", **parts, reference=reference), xs, np.float32([3]))
    assert set(calls[1:]) == {1}
