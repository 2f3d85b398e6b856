import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ascend_emu import InputError
from ascend_emu.testing import Close, Tolerance, assert_close, compare

BF16 = ml_dtypes.bfloat16
FLOATS = [np.float16, BF16, np.float32]


def stepped(values, steps):
    """That many representable values further from zero."""
    return (values.view(f"i{values.itemsize}") + steps).astype(f"i{values.itemsize}").view(values.dtype)


def rounded(exact, dtype, way):
    """Positive values rounded up or down."""
    nearest = exact.astype(dtype)
    return stepped(nearest, way * (way * (nearest.astype(np.float64) - exact) < 0))


@pytest.mark.parametrize("dtype, ulps", [(np.float16, 3), (BF16, 2), (np.float32, 8), (np.int32, 0), (np.int64, 0)])
def test_one_element_in_many_decides_at_the_documented_bound(dtype, ulps):
    expected = np.full(100_000, 100, dtype)
    actual = expected.copy()
    actual[70_000:70_001] = stepped(expected[:1], ulps)
    assert_close(actual, expected)
    actual[70_000:70_001] = stepped(expected[:1], ulps + 1)
    with pytest.raises(AssertionError, match=rf"1 of 100,000(.|\n)*actual\[70000\].*\+{ulps + 1} ulp"):
        assert_close(actual, expected)


@given(st.floats(), st.sampled_from([np.float16, np.float32]))
def test_exact_means_correctly_rounded(value, dtype):
    with np.errstate(over="ignore"):
        nearest = np.array([value]).astype(dtype)
    assert compare(nearest, [value], "exact").ok
    if not np.isnan(value):
        assert not compare(stepped(nearest, 1 if np.isfinite(nearest[0]) else -1), [value], "exact").ok


@pytest.mark.parametrize("rule", [None, "mixed", "relative", "close", Tolerance(rtol=10, atol=1e30)])
@pytest.mark.parametrize(
    "actual, expected, ok",
    [
        (np.nan, np.nan, True),
        (np.inf, np.inf, True),
        (np.inf, 1e6, True),  # float16 overflows
        (np.nan, 1, False),
        (1, np.nan, False),
        (np.inf, -np.inf, False),
        (-np.inf, 1e6, False),
        (np.inf, 65504, False),
        (65504, np.inf, False),
        (65504, 1e6, False),
        (np.nan, np.inf, False),
    ],
)
def test_nan_and_inf_must_match(actual, expected, ok, rule):
    assert compare(np.float16([actual]), np.float64([expected]), rule).ok == ok


def test_zeros_differ_in_sign_only_on_request():
    assert compare(np.float32([0.0]), [-0.0]).ok
    assert not compare(np.float32([0.0]), [-0.0], Tolerance(signed_zeros=True)).ok


def test_wide_integers_are_compared_beyond_float64():
    assert not compare(np.int64([2**62 + 1]), np.int64([2**62])).ok


def test_tiny_values_are_not_excused_for_being_tiny():
    assert not compare(np.zeros(8, np.float32), np.full(8, 1e-9)).ok
    assert not compare(np.zeros(8, np.float16), np.full(8, 0.009)).ok


def test_shapes_never_broadcast_and_a_coarser_dtype_is_named():
    assert "shape is (4,), but (1,)" in str(compare(np.ones(4), np.ones(1)))
    assert "float32, but float16" in str(compare(np.ones(4, np.float32), np.ones(4, np.float16)))
    with pytest.raises(InputError, match="only numbers"):
        assert_close(np.ones(1), None)


@pytest.mark.parametrize("precise", [True, False])
@pytest.mark.parametrize("way, word", [(1, "up"), (-1, "down")])
def test_a_wrong_rounding_mode_fails_though_it_passes_the_vendors_rtol(way, word, precise):
    exact = np.sqrt(np.arange(1, 0x7C00, dtype=np.uint16).view(np.float16).astype(np.float64))
    expected, actual = exact if precise else exact.astype(np.float16), rounded(exact, np.float16, way)
    assert compare(actual, expected, "close").ok
    found = compare(actual, expected)
    assert f"all {word}" in found.reasons[0]
    assert found.mean_ulps == pytest.approx(0.49 * way, abs=0.02)
    assert found.histogram["<= 1 ulp"] / found.size == pytest.approx(0.49, abs=0.02)
    assert_close(actual, expected, bias=False)


@pytest.mark.parametrize("dtype", FLOATS)
def test_truncation_fails_though_its_mean_error_is_zero(dtype):
    size, sign = np.random.default_rng(0).uniform(1, 50, 500), np.resize([1, -1], 500)
    assert "toward zero" in str(compare((rounded(size, dtype, -1) * sign).astype(dtype), size * sign))


@given(st.floats(0.1, 10), st.sampled_from([np.float16, np.float32]))
def test_a_rounded_constant_is_not_taken_for_a_rounding_mode(constant, dtype):
    x = np.random.default_rng(0).uniform(1, 4, 3000).astype(dtype)
    assert_close(x * dtype(constant), x.astype(np.float64) * constant)


@given(st.integers(3, 20000), st.sampled_from([(-4, 4), (1, 2), (100, 101)]), st.sampled_from(FLOATS))
def test_a_mean_by_a_rounded_reciprocal_is_not_taken_for_a_rounding_mode(count, span, dtype):
    total = np.random.default_rng(count).uniform(*span, 2000).astype(np.float32)
    assert_close((total * np.float32(1 / count)).astype(dtype), total.astype(np.float64) / count)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("low, high", [(0.01, 4), (1, 2), (700, 1100)])
def test_a_mean_that_is_rounded_one_way_still_fails(dtype, way, low, high):
    exact = np.random.default_rng(0).uniform(low, high, 2000) / 768
    assert "check the rounding mode" in str(compare(rounded(exact, dtype, way), exact))


def test_a_comparison_is_true_only_if_it_passes():
    assert compare(np.ones(4, np.float32), np.ones(4))
    assert not compare(np.zeros(4, np.float32), np.ones(4))
    assert not compare(np.ones(3, np.float32), np.ones(4))


@pytest.mark.parametrize("rule", ["close", "mixed", Close(ptol=0.5)])
@pytest.mark.parametrize("side", [0, 1])
def test_a_tolerated_fraction_never_covers_nan(rule, side):
    pair = np.ones((2, 10_000), np.float32)
    pair[side, 77] = 1.005
    assert compare(*pair, rule)
    pair[side, 77] = np.nan
    assert "which no tolerated fraction covers" in str(compare(*pair, rule))


@pytest.mark.parametrize(
    "value, rule, weak",
    [
        (1e-9, None, False),
        (0, None, True),
        (1e-9, "close", True),
        (1e-9, Tolerance(atol=1e-6), True),
        (1, "mixed", False),
    ],
)
def test_it_says_when_zeros_would_pass(value, rule, weak):
    found = compare(np.full(9, value, np.float32), np.full(9, value, np.float32), rule)
    assert (found.ok, found.zeros_pass, "zeros would pass" in str(found)) == (True, weak, weak)


@given(st.integers(0, 39_999))
def test_a_bound_for_each_element_may_be_worked_out_in_pieces(place):
    rows, columns = np.arange(200.0)[:, None], np.arange(200.0)
    rule = Tolerance.per_element(lambda row, column: Tolerance(atol=row + column), rows, columns)
    actual = (rows + columns).astype(np.float32)
    assert compare(actual, np.zeros((200, 200)), rule)
    actual.flat[place] += 1
    assert [each.flat for each in compare(actual, np.zeros((200, 200)), rule).worst] == [place]


def test_the_vendors_criteria_keep_their_blind_spots():
    expected = np.ones(100_000, np.float32)
    tail = np.where(np.arange(100_000) < 99_992, expected, 1.005).astype(np.float32)
    assert [compare(tail, expected, rule).ok for rule in ("close", "mixed", "relative", None)] == [1, 1, 0, 0]
    assert not compare(tail, expected, Close(ptol=7e-5)).ok
    assert compare(tail, expected, Close(rtol=0.01, ptol=0)).ok
    tail[-1] = 1.02
    assert "more than 0.01" in str(compare(tail, expected, "mixed"))
    assert "mean relative" in str(compare(expected * np.float32(1 + 2**-12), expected, "relative"))
    with pytest.raises(InputError, match="mixed, relative, close"):
        compare(tail, expected, "loose")


def test_a_bound_may_vary_by_element_and_excuse_some():
    actual = np.float32([[1.5, np.nan], [1.5, 7]])
    assert_close(actual, np.ones((2, 2)), atol=np.array([0.5, np.inf]))
    assert compare(actual, np.ones((2, 2)), Tolerance(atol=np.array([0.4, np.inf]))).outside == 2
    with pytest.raises(InputError, match="negative or NaN"):
        Tolerance(atol=np.nan)


@pytest.mark.parametrize(
    "where, pattern",
    [
        (np.s_[-1, -8:], "only the tail: the last 8 of 12,800 elements"),
        (np.s_[:, -3:], "only the tail of each row: the last 3 of 128 columns"),
        (np.s_[0, :9], "only the first 9 elements"),
        (np.s_[10:12], "only elements 1,280 to 1,535"),
        (np.s_[:, 5::64], "only lanes 5 to 5"),
        (np.s_[:], "every element"),
    ],
)
def test_a_failure_names_where_the_wrong_elements_lie(where, pattern):
    actual = np.ones((100, 128), np.float32)
    actual[where] = 0
    found = compare(actual, np.ones((100, 128))).patterns
    assert pattern in found[0]
    assert found[1] == "every wrong result is 0"


def test_a_failure_shows_the_inputs_and_what_they_share():
    x = np.random.default_rng(0).uniform(-1, 1, 1000).astype(np.float32)
    x[[3, 400, 990]] = np.nan
    with pytest.raises(AssertionError, match=r"only where x is NaN(.|\n)*expected 2.0.* for x=nan, dy=2.0"):
        assert_close(np.float32(2) * (x > 0), 2.0 * ~(x <= 0), inputs={"x": x, "dy": 2.0, "other": np.ones(7)})


def test_one_wrong_column_says_nothing_about_the_weight_of_that_column():
    actual, gamma = np.ones((100, 128), np.float32), np.linspace(-1, 1, 128)
    actual[:, 3] = 0
    assert not [
        each for each in compare(actual, np.ones((100, 128)), inputs={"gamma": gamma}).patterns if "gamma" in each
    ]


def test_tuples_and_torch_tensors():
    torch = pytest.importorskip("torch")
    ones = torch.ones(3, dtype=torch.bfloat16)
    assert_close((ones, np.uint8([1])), (np.ones(3), np.uint8([1])))
    with pytest.raises(AssertionError, match="output1"):
        assert_close((ones, np.uint8([1])), (np.ones(3), np.uint8([2])))


def test_byte_order_does_not_count():
    assert compare(np.array([1, 2], ">f4"), np.array([1, 2], ">f8"))
    assert not compare(np.array([1, 2], ">f4"), np.array([1, 3], "<f4"))
